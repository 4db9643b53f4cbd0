/* Expressions of named dimensions, numbers, + - * / //, min, max and parentheses, in exact
 * fractions. */
#pragma once

#include "base/fraction.h"

#include <json-glib/json-glib.h>

/* Names and their values. Wherever one is asked for, NULL stands for none. */
typedef struct _FbDims FbDims;

FbDims *fb_dims_new (void);
/* Names that it lacks are looked up in @outer, which it keeps alive. */
FbDims *fb_dims_new_within (const FbDims *outer);
void fb_dims_free (FbDims *dims);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbDims, fb_dims_free)
void fb_dims_set (FbDims *dims, const char *name, FbFraction value);
gboolean fb_dims_get (const FbDims *dims, const char *name, FbFraction *value);
/* Leaves @name without a value, whatever the outer dimensions say, until it is set. */
void fb_dims_hide (FbDims *dims, const char *name);
/* Sets each member of @written that has no value yet, and can be worked out from the others. */
void fb_dims_resolve (FbDims *dims, JsonObject *written);
/* Its own, in the order they were first set, ending in NULL. */
const char *const *fb_dims_names (const FbDims *dims);
/* The name that @name may be a slip for, or NULL. A hidden name gives itself. */
const char *fb_dims_suggest (const FbDims *dims, const char *name);
/* A name is letters and digits of any script and _, starts with no digit, and is not inf or nan. */
gboolean fb_dims_check_name (const char *name, GError **error);

/* An error quotes the text and says what is wrong with it; prefix it with whose text that is. */
gboolean fb_expr_evaluate (const char *text, const FbDims *dims, FbFraction *value, GError **error);
/* @text with each name replaced by the expression that @look_up gives for it, unless that is NULL.
 * NULL if there is none to replace. */
typedef const char *(*FbLookUp) (const char *name, gpointer data);
char *fb_expr_substitute (const char *text, FbLookUp look_up, gpointer data);
gboolean fb_expr_mentions (const char *text, const char *name);
/* @text with the dimension @from called @to, or NULL if it does not mention @from. */
char *fb_expr_rename (const char *text, const char *from, const char *to);

/* These read a JSON number or a string that holds an expression. A decimal counts as written, so
 * that 0.1 is 1/10. */
gboolean fb_expr_read_fraction (JsonNode *node, const FbDims *dims, FbFraction *value,
                                GError **error);
gboolean fb_expr_read_whole (JsonNode *node, const FbDims *dims, gint64 *value, GError **error);
/* Also takes "inf", "-inf" and "nan", and numbers too large or small for a fraction. */
gboolean fb_expr_read_real (JsonNode *node, const FbDims *dims, double *value, GError **error);

/* Expressions of named dimensions, numbers, + - * / and parentheses, in exact fractions. */
#pragma once

#include "base/fraction.h"

#include <json-glib/json-glib.h>

/* Names and their values. Wherever one is asked for, NULL stands for none. */
typedef struct _FbDims FbDims;

FbDims *fb_dims_new (void);
void fb_dims_free (FbDims *dims);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbDims, fb_dims_free)
void fb_dims_set (FbDims *dims, const char *name, FbFraction value);
gboolean fb_dims_get (const FbDims *dims, const char *name, FbFraction *value);
/* In the order they were first set, ending in NULL. */
const char *const *fb_dims_names (const FbDims *dims);
/* A name is letters and digits of any script and _, starts with no digit, and is not inf or nan. */
gboolean fb_dims_check_name (const char *name, GError **error);

/* An error quotes the text and says what is wrong with it; prefix it with whose text that is. */
gboolean fb_expr_evaluate (const char *text, const FbDims *dims, FbFraction *value, GError **error);
/* @text with the dimension @from called @to, or NULL if it does not mention @from. */
char *fb_expr_rename (const char *text, const char *from, const char *to);

/* These read a JSON number or a string that holds an expression. A decimal counts as written, so
 * that 0.1 is 1/10. */
gboolean fb_expr_read_fraction (JsonNode *node, const FbDims *dims, FbFraction *value,
                                GError **error);
gboolean fb_expr_read_whole (JsonNode *node, const FbDims *dims, gint64 *value, GError **error);
/* Also takes "inf", "-inf" and "nan", and numbers too large or small for a fraction. */
gboolean fb_expr_read_real (JsonNode *node, const FbDims *dims, double *value, GError **error);

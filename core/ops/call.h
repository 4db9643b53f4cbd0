/* What an op's two functions work with. Before either runs, the attributes have been read and the
 * required inputs found; before expand, infer has passed. */
#pragma once

#include "base/json.h"
#include "ops/op.h"

#include <inttypes.h>

#define FB_MAX_ATTRS 10
#define FB_MAX_ELEMENTS ((gint64)1 << 40)

/* An attribute's value, or its default. */
typedef struct {
  gboolean written;
  JsonNode *json; /* if written */
  gint64 whole;   /* a flag, whole number, axis or dtype, or the place of a choice */
  double real;
  const char *text;
  int count; /* of @list; a value that is no list counts as one entry */
  FbFraction list[FB_MAX_RANK];
} FbArg;

struct _FbCall {
  const FbOpNode *node;
  FbArg args[FB_MAX_ATTRS]; /* in the order of the op's declaration */
  FbOperand *out;
  FbDiagnostic *problem;
  GPtrArray *texts;
};

/* The attribute of every op that computes. */
#define FB_DTYPE_ATTR                                                                              \
  {                                                                                                \
    "dtype", FB_ATTR_DTYPE, "Converts the first output. The operands stay as they are.",           \
      .unset = "follows the operands", .shown = TRUE                                               \
  }

#define FB_EPSILON_ATTR                                                                            \
  {                                                                                                \
    "epsilon", FB_ATTR_REAL, "Keeps the divisor above zero.", "1e-5"                               \
  }

const FbArg *fb_arg (const FbCall *call, const char *name);
/* The type of an input, or NULL if it is not wired. */
const FbType *fb_in (const FbCall *call, int slot);

/* Errors. All give FALSE, so that they chain: return fb_refuse (…) || fb_offer_attr (…). */

gboolean fb_refuse (FbCall *call, const char *fix, const char *format, ...) G_GNUC_PRINTF (3, 4);
/* These two also say which attribute or input is at fault. */
gboolean fb_refuse_attr (FbCall *call, const char *attr, const char *fix, const char *format, ...)
  G_GNUC_PRINTF (4, 5);
gboolean fb_refuse_input (FbCall *call, int slot, const char *fix, const char *format, ...)
  G_GNUC_PRINTF (4, 5);
/* Takes @value. NULL offers to remove the attribute. */
gboolean fb_offer_attr (FbCall *call, const char *attr, JsonNode *value);
/* Has the fix whose button says @label give the graph's dimension @name that @value. */
void fb_offer_dimension (FbCall *call, const char *label, const char *name, gint64 value);
/* Offers a node of @op before an input, with @attr set to @value, which it takes, unless NULL. */
gboolean fb_offer_insert (FbCall *call, int slot, const char *op, const char *attr,
                          JsonNode *value);

/* Words for messages, which last as long as the call. */

const char *fb_keep (FbCall *call, char *text);
const char *fb_say (FbCall *call, const char *format, ...) G_GNUC_PRINTF (2, 3);
const char *fb_say_shape (FbCall *call, const FbType *type);
const char *fb_say_port (FbCall *call, int slot);
/* "a is [2, 3]". */
const char *fb_say_input (FbCall *call, int slot);

/* Checks, which refuse the node when they fail. Those of an input pass if it is not wired. */

/* Sets an output to the dtype and shape of @type, row-major, if it is within the limits. */
gboolean fb_give (FbCall *call, int slot, const FbType *type);
/* The same, in the axis order of @model. */
gboolean fb_give_like (FbCall *call, int slot, const FbType *type, const FbType *model);
gboolean fb_need_size (FbCall *call, const char *what, const FbType *type);
/* @form says what is wanted: "[N, C, H, W]". */
gboolean fb_need_rank (FbCall *call, int slot, int low, int high, const char *form);
/* i32 or i64. */
gboolean fb_need_indices (FbCall *call, int slot);
/* One axis of extent @length, or of any extent for -1, and otherwise extents of 1. */
gboolean fb_need_vector (FbCall *call, int slot, gint64 length, const char *per);
/* Has the shape of @model, which is called @what. */
gboolean fb_need_shape (FbCall *call, int slot, const FbType *model, const char *what);
/* Broadcasts to the shape of @full, which is called @what, and does not widen it. */
gboolean fb_need_fit (FbCall *call, int slot, const FbType *full, const char *what);
gboolean fb_need_at_least (FbCall *call, const char *attr, gint64 low);
/* An i32 can count the cells along @axis. */
gboolean fb_need_countable (FbCall *call, int slot, int axis);
gboolean fb_need_probability (FbCall *call, const char *attr);
/* @written, from the attribute @attr, as an axis of the first input that counts from 0. */
gboolean fb_need_axis (FbCall *call, const char *attr, gint64 written, int *axis);
/* The attribute "axis", once it has passed fb_need_axis. */
int fb_call_axis (const FbCall *call);

/* Dtypes. */

/* The promotion of the inputs from @first to @last that are wired. */
FbDtype fb_call_promote (const FbCall *call, int first, int last);
FbScalar fb_dtype_kind (FbDtype dtype);
/* f32 for integers and bool, else @dtype. */
FbDtype fb_dtype_real (FbDtype dtype);
/* What sums of products give: i32 for i8 and u8, else @dtype. */
FbDtype fb_dtype_product (FbDtype dtype);
/* What arithmetic on real numbers of @dtype is done in: f64 or f32. */
FbDtype fb_dtype_arithmetic (FbDtype dtype);

/* For expansions. */

/* @value in the dtype of the first output. That happens by itself to whatever an expansion gives;
 * do it earlier only before a view, whose source would else lie in memory in the wide dtype. */
FbValue *fb_settle (FbCall *call, FbBuilder *b, FbValue *value);

/* Reading attributes. */

/* Reads @object, which may be NULL, into an FbArg for each of @attrs. @owner is "softmax" or "a
 * normal fill", and @within is NULL or the attribute that holds @object. */
gboolean fb_args_read (FbCall *call, const FbAttr *attrs, JsonObject *object, const char *owner,
                       const char *within, FbArg *args);
/* Refuses the node with @error, a complaint about the attribute @attr. */
gboolean fb_refuse_value (FbCall *call, const char *attr, const GError *error);

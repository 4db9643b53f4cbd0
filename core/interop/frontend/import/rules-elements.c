/* Rules for the nodes that map, fold or move elements. */
#include "interop/common/views.h"
#include "interop/common/vocabulary.h"
#include "interop/frontend/import/translate.h"

#include <float.h>
#include <math.h>

static FbPart *
set_unless (FbPart *part, const char *attr, double value, double usual)
{
  return fb_part_set (part, attr, value == usual ? NULL : fb_json_real (value));
}

static double
upper_clip (FbTranslation *t)
{
  double upper = fb_rule_f32 (t, "relu_upper_clip", INFINITY);

  return upper >= fb_shortest_f32 (FLT_MAX) || upper >= FLT_MAX ? INFINITY : upper;
}

/* Below the lower clip cuDNN gives lower + slope · (x − lower). */
static FbPart *
relu (FbTranslation *t, FbPart *x)
{
  double lower = fb_rule_f32 (t, "relu_lower_clip", 0);
  double upper = upper_clip (t);
  double slope = fb_rule_f32 (t, "relu_lower_clip_slope", 0);

  if (lower != 0 && slope == 0) {
    FbPart *raised = fb_part_binary (t, "max", x, fb_part_number (t, lower));
    return isinf (upper) ? raised : fb_part_binary (t, "min", raised, fb_part_number (t, upper));
  }

  FbPart *shift = lower == 0 ? NULL : fb_part_number (t, lower);
  FbPart *y = fb_part_unary (t, "relu", shift ? fb_part_binary (t, "sub", x, shift) : x);
  set_unless (set_unless (y, "slope", slope, 0), "max", upper - lower, INFINITY);
  return shift ? fb_part_binary (t, "add", y, shift) : y;
}

static FbPart *
activation (FbTranslation *t, const FbFrontendFunction *function, FbPart *x)
{
  double swish_beta = fb_rule_f32 (t, "swish_beta", 1);

  if (function->fn == FB_FN_RELU)
    return relu (t, x);
  if (function->fn == FB_FN_SILU && swish_beta != 1) {
    FbPart *scaled = fb_part_binary (t, "mul", x, fb_part_number (t, swish_beta));
    return fb_part_binary (t, "mul", x, fb_part_unary (t, "sigmoid", scaled));
  }

  FbPart *y = fb_part_unary (t, function->op, x);
  if (function->fn == FB_FN_ELU)
    set_unless (y, "alpha", fb_rule_f32 (t, "elu_alpha", 1), 1);
  if (function->fn == FB_FN_SOFTPLUS)
    set_unless (y, "beta", fb_rule_f32 (t, "softplus_beta", 1), 1);
  return y;
}

/* The activation that @mode is the backward pass of, or NULL. */
static const FbFrontendFunction *
find_forward (const char *mode)
{
  g_autofree char *stem =
    g_str_has_suffix (mode, "_BWD") ? g_strndup (mode, strlen (mode) - 3) : NULL;
  g_autofree char *forward = g_strconcat (stem ? stem : "", "FWD", NULL);

  return fb_frontend_find_function (forward);
}

/* A lower clip shifts x, and swish's beta scales it, and neither changes the slope there. */
static FbPart *
activation_backward (FbTranslation *t, const FbFrontendFunction *function)
{
  double lower = function->fn == FB_FN_RELU ? fb_rule_f32 (t, "relu_lower_clip", 0) : 0;
  double beta = function->fn == FB_FN_SILU ? fb_rule_f32 (t, "swish_beta", 1) : 1;
  FbPart *x = fb_rule_input (t, "IN_1"), *dx;

  x = lower == 0 ? x : fb_part_binary (t, "sub", x, fb_part_number (t, lower));
  x = beta == 1 ? x : fb_part_binary (t, "mul", x, fb_part_number (t, beta));
  dx = fb_part_new (t, "activation_backward", "x", x, "dy", fb_rule_input (t, "IN_0"), NULL);
  fb_part_set (dx, "function", fb_json_string (function->op));
  if (function->fn == FB_FN_RELU) {
    set_unless (dx, "slope", fb_rule_f32 (t, "relu_lower_clip_slope", 0), 0);
    set_unless (dx, "max", upper_clip (t) - lower, INFINITY);
  }
  if (function->fn == FB_FN_ELU)
    set_unless (dx, "alpha", fb_rule_f32 (t, "elu_alpha", 1), 1);
  if (function->fn == FB_FN_SOFTPLUS)
    set_unless (dx, "beta", fb_rule_f32 (t, "softplus_beta", 1), 1);
  return dx;
}

/* An operand may keep a repeated axis at extent 1 where another one spans that axis. */
static FbPart *
operand (FbTranslation *t, const char *port)
{
  FbType own = fb_rule_input_type (t, port);
  guint spanned = 0;

  FB_EACH (FbForeignPort, other, t->node->inputs)
    for (int i = 0; other->tensor->type.rank == own.rank && i < own.rank; i++)
      if (other->tensor->type.shape[i] > 1 && !(other->tensor->repeated_axes >> i & 1))
        spanned |= 1U << i;
  return fb_part_broadcast (fb_rule_input (t, port), spanned);
}

void
fb_rule_pointwise (FbTranslation *t)
{
  const char *mode = fb_rule_word (t, "mode");
  const FbFrontendFunction *function = fb_frontend_find_function (mode);
  FbPart *a = operand (t, "IN_0"), *y = NULL;

  /* Every node has these keys, and only its own mode's count. */
  fb_rule_ignore (t, "axis", "relu_lower_clip", "relu_upper_clip", "relu_lower_clip_slope",
                  "swish_beta", "elu_alpha", "softplus_beta", NULL);
  if (g_str_equal (mode, "GEN_INDEX")) {
    y = fb_part_copy (t, fb_part_unary (t, "index", a), "axis", "axis");
  } else if (find_forward (mode)) {
    y = activation_backward (t, find_forward (mode));
  } else if (!function) {
    fb_rule_lack (t, "pointwise function of this mode");
  } else if (fb_function_arity (function->fn) == 1) {
    y = activation (t, function, a);
  } else {
    y = fb_part_binary (t, function->op, a, operand (t, "IN_1"));
    FbPart *cond = function->fn == FB_FN_SELECT ? operand (t, "IN_2") : NULL;
    fb_part_wire (y, "cond", cond ? fb_part_cast (t, cond, FB_BOOL) : NULL);
  }
  fb_rule_give (t, "OUT_0", y);
}

/* The frontend has no list of axes: the result's shape says which are reduced. */
void
fb_rule_reduction (FbTranslation *t)
{
  FbType from = fb_rule_input_type (t, "X"), to = fb_rule_output_type (t, "Y");
  const char *theirs = fb_rule_word (t, "mode");
  const char *mode = fb_frontend_our_word (fb_frontend_reductions, theirs);
  FbPart *x = fb_rule_input (t, "X");
  guint single = 0, shortened = 0;

  fb_rule_ignore (t, "is_deterministic", NULL);
  if (g_str_equal (theirs, "MUL_NO_ZEROS")) {
    FbPart *is_zero = fb_part_binary (t, "eq", x, fb_part_number (t, 0));
    x = fb_part_new (t, "select", "a", fb_part_number (t, 1), "b", x, "cond", is_zero, NULL);
    mode = "prod";
  }
  for (int i = 0; i < to.rank; i++) {
    gboolean shrinks = from.rank != to.rank || from.shape[i] != to.shape[i];
    single |= (guint)(to.shape[i] == 1) << i;
    shortened |= (guint)(to.shape[i] == 1 && shrinks) << i;
    if (to.shape[i] > 1 && shrinks && from.rank == to.rank)
      fb_rule_lack (t, "reduction that leaves more than one entry of an axis");
  }
  if (!mode)
    fb_rule_lack (t, "reduction of this mode");
  if (to.rank == 0)
    fb_rule_lack (t, "way to tell what is reduced, since the result has no shape");
  if (!single)
    fb_rule_lack (t, "reduction over no axis");
  /* An axis that had extent 1 before would only clutter the list. */
  fb_rule_give (t, "Y", fb_part_reduce (t, mode, x, shortened ? shortened : single & -single));
}

void
fb_rule_slice (FbTranslation *t)
{
  JsonArray *ranges = fb_json_as_array (fb_rule_key (t, "slices"));
  JsonArray *steps = fb_json_as_array (fb_rule_key (t, "slice_strides"));
  FbType x = fb_rule_input_type (t, "X");
  FbPart *y = fb_part_unary (t, "slice", fb_rule_input (t, "X"));

  for (guint i = 0; i < fb_json_length (ranges); i++) {
    JsonArray *bounds = fb_json_as_array (fb_json_at (ranges, i));
    gint64 range[] = { fb_json_as_int (fb_json_at (bounds, 0), 0),
                       fb_json_as_int (fb_json_at (bounds, 1), 0),
                       fb_json_as_int (fb_json_at (steps, i), 1) };
    gboolean is_all = (int)i < x.rank && range[0] == 0 && range[1] == x.shape[i] && range[2] == 1;
    fb_json_push (y->attrs, "slices",
                  is_all ? fb_json_null () : fb_json_ints (range, range[2] == 1 ? 2 : 3));
  }
  fb_rule_give (t, "Y", y);
}

void
fb_rule_transpose (FbTranslation *t)
{
  FbPart *y = fb_part_unary (t, "transpose", fb_rule_input (t, "X"));
  fb_rule_give (t, "Y", fb_part_copy (t, y, "perm", "permutation"));
}

/* Unless it is LOGICAL, the frontend's reshape lays other strides over the same memory, which is
 * also how its users transpose. */
void
fb_rule_reshape (FbTranslation *t)
{
  const FbForeignTensor *result = fb_foreign_output (t->node, "Y");
  FbType from = fb_rule_input_type (t, "X"), to = fb_rule_output_type (t, "Y");
  gboolean is_logical = g_str_equal (fb_rule_word (t, "reshape_mode"), "LOGICAL");
  g_autoptr (JsonArray) views = json_array_new ();
  FbPart *y = fb_rule_input (t, "X");

  fb_rule_ignore (t, "dim", "stride", NULL);
  to.dtype = from.dtype;
  if (!is_logical && to.rank > 0 && result->has_strides && from.rank > 0 && fb_type_is_dense (&from)
      && fb_type_is_dense (&to))
    fb_views_between (views, &from, &to);

  FB_JSON_EACH_OBJECT (view, views) {
    y = fb_part_unary (t, g_intern_string (fb_json_get_string (view, "op", NULL)), y);
    fb_json_merge (y->attrs, fb_json_get_object (view, "attrs"));
  }
  if (fb_json_length (views) == 0) {
    y = fb_part_copy (t, fb_part_unary (t, "reshape", y), "shape", "dim");
    if (to.rank > 0)
      fb_part_set (y, "shape", fb_json_ints (to.shape, to.rank));
  }
  fb_rule_give (t, "Y", y);
}

void
fb_rule_concat (FbTranslation *t)
{
  FbPart *y = fb_part_copy (t, fb_part_new (t, "concat", NULL), "axis", "axis");

  fb_rule_ignore (t, "in_place_index", NULL);
  for (guint i = 0; i < t->node->inputs->len; i++) {
    g_autofree char *ours = g_strdup_printf ("x%u", i);
    fb_part_wire (y, g_intern_string (ours), fb_rule_input (t, ours + 1));
  }
  fb_rule_give (t, "Y", y);
}

#include "ops/call.h"

static gboolean
give_normalised (FbCall *call)
{
  FbType y = *fb_in (call, 0);

  y.dtype = fb_dtype_real (fb_call_promote (call, 0, 0));
  return fb_give_like (call, 0, &y, &y);
}

static gboolean
row_norm_infer (FbCall *call)
{
  const FbType *x = fb_in (call, 0);
  int axis;

  return fb_need_axis (call, "axis", fb_arg (call, "axis")->whole, &axis)
         && fb_need_fit (call, 1, x, "x") && fb_need_fit (call, 2, x, "x")
         && give_normalised (call);
}

static void
row_norm_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  guint axes = (1U << in[0]->type.rank) - (1U << fb_call_axis (call));

  *out =
    fb_norm (b, in[0], in[1], in[2], axes, call->node->op->variant, fb_arg (call, "epsilon")->real);
}

static const FbPort row_inputs[] = {
  { "x", "Any tensor." },
  { "scale", "Broadcasts to x; 1 if absent.", .optional = TRUE },
  { "bias", "Broadcasts to x; 0 if absent.", .optional = TRUE },
  { NULL },
};
static const FbPort outputs[] = { { "y", "In the dtype, shape and layout of x." }, { NULL } };
static const FbAttr row_attrs[] = {
  { "axis", FB_ATTR_AXIS, "A row is this axis and all after it.", "-1", .shown = TRUE },
  FB_EPSILON_ATTR,
  FB_DTYPE_ATTR,
  { NULL },
};

const FbOp fb_op_layer_norm = {
  .name = "layer_norm",
  .category = "Norms and sums",
  .summary = "Gives each row a mean of 0 and a variance of 1.",
  .formula = "y = (x − mean(x)) / √(var(x) + epsilon) · scale + bias",
  .keywords = "LayerNorm ln normalize",
  .inputs = row_inputs,
  .outputs = outputs,
  .attrs = row_attrs,
  .variant = TRUE,
  .infer = row_norm_infer,
  .expand = row_norm_expand,
};

const FbOp fb_op_rms_norm = {
  .name = "rms_norm",
  .category = "Norms and sums",
  .summary = "Divides each row by its root mean square.",
  .formula = "y = x / √(mean(x²) + epsilon) · scale + bias",
  .keywords = "RMSNorm normalize llama",
  .inputs = row_inputs,
  .outputs = outputs,
  .attrs = row_attrs,
  .variant = FALSE,
  .infer = row_norm_infer,
  .expand = row_norm_expand,
};

enum { X, MEAN, VAR, SCALE, BIAS };

static gboolean
batch_norm_infer (FbCall *call)
{
  if (!fb_need_rank (call, X, 2, FB_MAX_RANK, "[N, C, …]"))
    return FALSE;
  for (int slot = MEAN; slot <= BIAS; slot++)
    if (!fb_need_vector (call, slot, fb_in (call, X)->shape[1], "channel of x"))
      return FALSE;
  return give_normalised (call);
}

/* Folds the four vectors into a factor and a term, which a convolution's epilogue can apply. */
static void
batch_norm_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  int rank = in[X]->type.rank;
  FbValue *epsilon =
    fb_real (b, fb_dtype_arithmetic (in[X]->type.dtype), fb_arg (call, "epsilon")->real);
  FbValue *mean = fb_along (b, in[MEAN], rank, 1), *var = fb_along (b, in[VAR], rank, 1);
  FbValue *scale = fb_along (b, in[SCALE], rank, 1), *bias = fb_along (b, in[BIAS], rank, 1);

  FbValue *factor = fb_unary (b, FB_FN_RSQRT, fb_binary (b, FB_FN_ADD, var, epsilon));
  if (scale)
    factor = fb_binary (b, FB_FN_MUL, factor, scale);
  FbValue *shift = fb_binary (b, FB_FN_MUL, mean, factor);
  FbValue *term = bias ? fb_binary (b, FB_FN_SUB, bias, shift) : fb_unary (b, FB_FN_NEG, shift);
  *out = fb_binary (b, FB_FN_ADD, fb_binary (b, FB_FN_MUL, in[X], factor), term);
}

const FbOp fb_op_batch_norm = {
  .name = "batch_norm",
  .category = "Norms and sums",
  .summary = "Normalises each channel by stored statistics, as in inference.",
  .formula = "y = (x − mean) / √(var + epsilon) · scale + bias",
  .keywords = "BatchNorm2d bn batchnorm_inference running_mean",
  .inputs = FB_PORTS ({ "x", "[N, C, …]" }, { "mean", "[C]" }, { "var", "[C]" },
                      { "scale", "[C]; 1 if absent.", .optional = TRUE },
                      { "bias", "[C]; 0 if absent.", .optional = TRUE }),
  .outputs = outputs,
  .attrs = FB_ATTRS (FB_EPSILON_ATTR, FB_DTYPE_ATTR),
  .infer = batch_norm_infer,
  .expand = batch_norm_expand,
};

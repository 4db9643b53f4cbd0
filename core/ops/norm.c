#include "ir/backward.h"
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
enum { OUT_MEAN = 1, OUT_VAR, OUT_INV_STD };

static gboolean
need_statistics (FbCall *call)
{
  for (int slot = MEAN; slot <= VAR; slot++)
    if (!fb_in (call, slot))
      return fb_refuse_input (call, slot, "Wire it, or set training to take the batch's own.",
                              "the input %s is not connected.", fb_say_port (call, slot));
  return TRUE;
}

static gboolean
batch_norm_infer (FbCall *call)
{
  if (!fb_need_rank (call, X, 2, FB_MAX_RANK, "[N, C, …]"))
    return FALSE;
  for (int slot = MEAN; slot <= BIAS; slot++)
    if (!fb_need_vector (call, slot, fb_in (call, X)->shape[1], "channel of x"))
      return FALSE;
  if (!fb_arg (call, "training")->whole)
    return need_statistics (call) && give_normalised (call);

  FbType vector = FB_TYPE (fb_dtype_arithmetic (fb_in (call, X)->dtype), fb_in (call, X)->shape[1]);
  for (int slot = OUT_MEAN; slot <= OUT_INV_STD; slot++)
    fb_give (call, slot, &vector);
  return give_normalised (call);
}

/* cuDNN does not give the variance, and 1 / inv_std² − epsilon would lose a small one. */
static void
expand_training (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  int rank = in[X]->type.rank;
  FbParams params = { .row = { ((1U << rank) - 1) & ~2U, .centered = TRUE, .per_channel = TRUE,
                               .epsilon = fb_arg (call, "epsilon")->real } };
  FbValue *operands[] = { in[X], fb_along (b, in[SCALE], rank, 1),
                          fb_along (b, in[BIAS], rank, 1) };
  FbValue *const *given = fb_norm_training (b, operands, &params)->outputs;
  FbValue *deviation = fb_binary (b, FB_FN_SUB, in[X], given[FB_NORM_MEAN]);

  out[0] = given[FB_NORM_Y];
  out[OUT_MEAN] = given[FB_NORM_MEAN];
  out[OUT_VAR] =
    fb_reduce (b, FB_REDUCE_MEAN, fb_binary (b, FB_FN_MUL, deviation, deviation), params.row.axes);
  out[OUT_INV_STD] = given[FB_NORM_INV_STD];
  for (int slot = OUT_MEAN; slot <= OUT_INV_STD; slot++)
    out[slot] = fb_along (b, out[slot], 1, 0);
}

/* Folds the four vectors into a factor and a term, which a convolution's epilogue can apply. */
static void
expand_inference (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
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

static void
batch_norm_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  (fb_arg (call, "training")->whole ? expand_training : expand_inference) (call, b, in, out);
}

const FbOp fb_op_batch_norm = {
  .name = "batch_norm",
  .category = "Norms and sums",
  .summary = "Normalises each channel by stored statistics, or in training by the batch's.",
  .formula = "y = (x − mean) / √(var + epsilon) · scale + bias",
  .keywords = "BatchNorm2d bn batchnorm_inference running_mean",
  .inputs = FB_PORTS (
    { "x", "[N, C, …]" }, { "mean", "[C]; needed, but in training not read.", .optional = TRUE },
    { "var", "Likewise.", .optional = TRUE }, { "scale", "[C]; 1 if absent.", .optional = TRUE },
    { "bias", "[C]; 0 if absent.", .optional = TRUE }),
  .outputs = FB_PORTS ({ "y", "In the dtype, shape and layout of x." },
                       { "mean", "In training: [C], the batch's mean." },
                       { "var", "Likewise its biased variance." },
                       { "inv_std", "Likewise 1 / √(var + epsilon)." }),
  .attrs = FB_ATTRS ({ "training", FB_ATTR_FLAG, "Takes mean and var from x, over all axes but C.",
                       "false", .shown = TRUE },
                     FB_EPSILON_ATTR, FB_DTYPE_ATTR),
  .infer = batch_norm_infer,
  .expand = batch_norm_expand,
};

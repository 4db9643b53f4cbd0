#include "ops/call.h"

static gboolean
read_axes (FbCall *call, guint *axes)
{
  const FbArg *arg = fb_arg (call, "axes");

  *axes = arg->written ? 0 : (1U << fb_in (call, 0)->rank) - 1;
  if (arg->written && arg->count == 0)
    return fb_refuse_attr (call, "axes", "Name an axis, or leave axes out to reduce all of them.",
                           "axes is an empty list.")
           || fb_offer_attr (call, "axes", NULL);
  for (int i = 0, axis; i < arg->count; i++) {
    if (!fb_need_axis (call, "axes", arg->list[i].num, &axis))
      return FALSE;
    if (*axes & 1U << axis)
      return fb_refuse_attr (call, "axes", "Name each axis once.", "axes names axis %d twice.",
                             axis);
    *axes |= 1U << axis;
  }
  return TRUE;
}

static FbDtype
result_dtype (FbReduceMode mode, FbDtype x)
{
  if (mode == FB_REDUCE_SUM || mode == FB_REDUCE_PROD)
    return fb_dtype_is_float (x) ? x : FB_I64;
  return fb_reduce_traits (mode).needs_real ? fb_dtype_real (x) : x;
}

static gboolean
reduce_infer (FbCall *call)
{
  const FbType *x = fb_in (call, 0);
  FbType y = { result_dtype (fb_arg (call, "mode")->whole, fb_call_promote (call, 0, 0)) };
  guint axes;

  if (!read_axes (call, &axes))
    return FALSE;
  for (int i = 0; i < x->rank; i++)
    if (!(axes & 1U << i))
      y.shape[y.rank++] = x->shape[i];
    else if (fb_arg (call, "keep_dims")->whole)
      y.shape[y.rank++] = 1;
  if (y.rank == 0)
    y.shape[y.rank++] = 1;
  return fb_give (call, 0, &y);
}

static void
reduce_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  const FbType *y = &call->out[0].type;
  guint axes;

  read_axes (call, &axes);
  FbValue *reduced = fb_reduce (b, fb_arg (call, "mode")->whole, in[0], axes);
  *out = fb_shaped (b, fb_settle (call, b, reduced), y->rank, y->shape);
}

const FbOp fb_op_reduce = {
  .name = "reduce",
  .category = "Norms and sums",
  .summary = "Folds axes into a sum, a mean, an extreme or a norm.",
  .formula = "amax = max |x|\nnorm1 = Σ |x|\nnorm2 = √(Σ x²)",
  .help = "A NaN among the values gives NaN. On integers, sum and prod give i64, and the mean and "
          "the norms f32.",
  .keywords = "sum mean average prod min max amax norm reduction global_avg_pool",
  .inputs = FB_PORTS ({ "x", "Any tensor." }),
  .outputs = FB_PORTS ({ "y", "One value for each position of the other axes." }),
  .attrs = FB_ATTRS (
    { "mode", FB_ATTR_CHOICE, "What to compute.", .required = TRUE, .shown = TRUE,
      .choices =
        FB_CHOICES ([FB_REDUCE_SUM] = "sum", [FB_REDUCE_PROD] = "prod", [FB_REDUCE_MIN] = "min",
                    [FB_REDUCE_MAX] = "max", [FB_REDUCE_AMAX] = "amax", [FB_REDUCE_MEAN] = "mean",
                    [FB_REDUCE_NORM1] = "norm1", [FB_REDUCE_NORM2] = "norm2") },
    { "axes", FB_ATTR_WHOLES, "The axes to fold.", .unset = "all", .shown = TRUE },
    { "keep_dims", FB_ATTR_FLAG, "Whether the folded axes stay, with extent 1.", "true" },
    FB_DTYPE_ATTR),
  .starter = "{\"mode\": \"sum\", \"axes\": [-1]}",
  .infer = reduce_infer,
  .expand = reduce_expand,
};

#include "ops/call.h"

/* The modes after those of FbReduceMode. */
enum { ARGMAX = FB_REDUCE_NORM2 + 1, ARGMIN };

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
result_dtype (gint64 mode, FbDtype x)
{
  if (mode == ARGMAX || mode == ARGMIN)
    return FB_I64;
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

/* Where @x first reaches its @extreme, counted in row-major order over @axes. */
static FbValue *
locate (FbBuilder *b, FbReduceMode extreme, FbValue *x, guint axes)
{
  FbValue *position = NULL;
  gint64 count = 1;

  for (int axis = 0; axis < x->type.rank; axis++)
    if (axes >> axis & 1) {
      FbValue *along = fb_positions (b, &x->type, axis);

      if (position)
        along =
          fb_binary (b, FB_FN_ADD, along,
                     fb_binary (b, FB_FN_MUL, position, fb_whole (b, FB_I64, x->type.shape[axis])));
      position = along;
      count *= x->type.shape[axis];
    }

  /* Both reductions must see the same values, and the ties that the dtype makes. */
  if (x->base != x || !fb_prim_is_source (x->prim)) {
    FbType type = x->type;

    fb_type_follow (&type, &x->type);
    x = fb_copy (b, x, &type);
    x->rounded = TRUE;
  }
  FbValue *is_best = fb_binary (b, FB_FN_EQ, x, fb_reduce (b, extreme, x, axes));
  if (fb_dtype_is_float (x->type.dtype))
    is_best = fb_binary (b, FB_FN_OR, is_best, fb_binary (b, FB_FN_NE, x, x));
  return fb_reduce (b, FB_REDUCE_MIN,
                    fb_select (b, is_best, position, fb_whole (b, FB_I64, count - 1)), axes);
}

static void
reduce_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  const FbType *y = &call->out[0].type;
  gint64 mode = fb_arg (call, "mode")->whole;
  guint axes;

  read_axes (call, &axes);
  FbValue *reduced = mode == ARGMAX   ? locate (b, FB_REDUCE_MAX, in[0], axes)
                     : mode == ARGMIN ? locate (b, FB_REDUCE_MIN, in[0], axes)
                                      : fb_reduce (b, mode, in[0], axes);
  *out = fb_shaped (b, fb_settle (call, b, reduced), y->rank, y->shape);
}

const FbOp fb_op_reduce = {
  .name = "reduce",
  .category = "Norms and sums",
  .summary = "Folds axes into a sum, a mean, a norm, an extreme or its position.",
  .formula = "amax = max |x|\nnorm1 = Σ |x|\nnorm2 = √(Σ x²)",
  .help = "A NaN among the values gives NaN. On integers, sum and prod give i64, and the mean and "
          "the norms f32. argmax and argmin give the i64 position of the first extreme or NaN, "
          "counted in row-major order over the folded axes.",
  .keywords = "sum mean average prod min max amax argmax argmin norm reduction global_avg_pool",
  .inputs = FB_PORTS ({ "x", "Any tensor." }),
  .outputs = FB_PORTS ({ "y", "One value for each position of the other axes." }),
  .attrs = FB_ATTRS (
    { "mode", FB_ATTR_CHOICE, "What to compute.", .required = TRUE, .shown = TRUE,
      .choices =
        FB_CHOICES ([FB_REDUCE_SUM] = "sum", [FB_REDUCE_PROD] = "prod", [FB_REDUCE_MIN] = "min",
                    [FB_REDUCE_MAX] = "max", [FB_REDUCE_AMAX] = "amax", [FB_REDUCE_MEAN] = "mean",
                    [FB_REDUCE_NORM1] = "norm1", [FB_REDUCE_NORM2] = "norm2", [ARGMAX] = "argmax",
                    [ARGMIN] = "argmin") },
    { "axes", FB_ATTR_WHOLES, "The axes to fold.", .unset = "all", .shown = TRUE },
    { "keep_dims", FB_ATTR_FLAG, "Whether the folded axes stay, with extent 1.", "true" },
    FB_DTYPE_ATTR),
  .starter = "{\"mode\": \"sum\", \"axes\": [-1]}",
  .infer = reduce_infer,
  .expand = reduce_expand,
};

/* Reductions, softmax and norms. */
#include "interop/onnx-writer/writer.h"

#include <math.h>

static const char *
fold (FbOnnxWriter *w, const char *op, const char *x, guint axes)
{
  gint64 list[FB_MAX_RANK] = { 0 }, count = 0;

  for (int axis = 0; axis < FB_MAX_RANK; axis++)
    if (axes >> axis & 1)
      list[count++] = axis;
  return count > 0 ? EMIT (w, op, x, fb_onnx_emit_list (w, list, count)) : x;
}

/* ONNX does not say whether NaN wins. */
static const char *
extreme (FbOnnxWriter *w, const char *op, const char *x, guint axes)
{
  const char *y = fold (w, op, x, axes);

  if (w->prim->compute == FB_I64)
    return y;
  return EMIT (
    w, "Add", y,
    fold (w, "ReduceSum", EMIT (w, "Where", EMIT (w, "IsNaN", x), x, NUMBER (w, 0)), axes));
}

static const char *
reduce (FbOnnxWriter *w, FbReduceMode mode, const char *x, guint axes)
{
  switch (mode) {
  case FB_REDUCE_SUM:
    return fold (w, "ReduceSum", x, axes);
  case FB_REDUCE_PROD:
    return fold (w, "ReduceProd", x, axes);
  case FB_REDUCE_MIN:
    return extreme (w, "ReduceMin", x, axes);
  case FB_REDUCE_MAX:
    return extreme (w, "ReduceMax", x, axes);
  case FB_REDUCE_AMAX:
    return extreme (w, "ReduceMax", EMIT (w, "Abs", x), axes);
  case FB_REDUCE_MEAN:
    return fold (w, "ReduceMean", x, axes);
  case FB_REDUCE_NORM1:
    return fold (w, "ReduceSum", EMIT (w, "Abs", x), axes);
  case FB_REDUCE_NORM2:
    return axes ? fold (w, "ReduceL2", x, axes) : EMIT (w, "Abs", x);
  }
  g_assert_not_reached ();
}

void
fb_onnx_write_reduce (FbOnnxWriter *w)
{
  const FbParams *params = &w->prim->params;

  fb_onnx_give (w, 0, reduce (w, params->row.mode, fb_onnx_operand (w, 0), params->row.axes),
                w->prim->compute);
}

/* @y, but @instead where @x is @value. */
static const char *
unless (FbOnnxWriter *w, const char *y, const char *x, double value, double instead)
{
  return EMIT (w, "Where", EMIT (w, "Equal", x, NUMBER (w, value)), NUMBER (w, instead), y);
}

void
fb_onnx_emit_softmax (FbOnnxWriter *w, const char *x, const char *sink, int axis, gboolean may_hide,
                      const char **outputs)
{
  const char *top = fold (w, "ReduceMax", x, 1U << axis);

  if (sink)
    top = EMIT (w, "Max", top, sink);

  const char *shift = unless (w, top, top, -INFINITY, 0);
  const char *e = EMIT (w, "Exp", EMIT (w, "Sub", x, shift));
  const char *sum = fold (w, "ReduceSum", e, 1U << axis);
  if (sink) {
    sum = EMIT (w, "Add", sum, EMIT (w, "Exp", EMIT (w, "Sub", sink, shift)));
    outputs[0] = EMIT (w, "Div", e, unless (w, sum, sum, 0, 1));
  } else {
    /* ONNX's gives NaN for a row that is all -inf, and ours zeros. */
    const char *y = fb_onnx_with (w, EMIT (w, "Softmax", x), "axis", axis);

    outputs[0] = may_hide ? unless (w, y, x, -INFINITY, 0) : y;
  }
  outputs[1] = EMIT (w, "Add", top, EMIT (w, "Log", sum));
  outputs[2] = top;
  outputs[3] = sum;
}

void
fb_onnx_write_softmax (FbOnnxWriter *w)
{
  const char *outputs[4];

  fb_onnx_emit_softmax (w, fb_onnx_operand (w, 0), fb_onnx_operand (w, 1),
                        g_bit_nth_lsf (w->prim->params.row.axes, -1), TRUE, outputs);
  for (int slot = 0; slot < 4; slot++)
    fb_onnx_give (w, slot, outputs[slot], w->prim->compute);
}

/* Whether ONNX's own operator says it: over the last axis, with parameters of just that shape. */
static gboolean
is_layer_normalization (const FbPrim *prim)
{
  const FbType *x = &prim->operands[0]->type;
  FbType row = fb_type (x->dtype, 1, &x->shape[x->rank - 1]);
  const FbValue *scale = fb_prim_operand (prim, 1), *bias = fb_prim_operand (prim, 2);

  return prim->params.row.centered && prim->compute == FB_F32
         && prim->params.row.axes == 1U << (x->rank - 1) && scale
         && fb_type_same_shape (&scale->type, &row)
         && (!bias || fb_type_same_shape (&bias->type, &row));
}

void
fb_onnx_write_norm (FbOnnxWriter *w)
{
  const FbParams *params = &w->prim->params;
  const char *x = fb_onnx_operand (w, 0), *scale = fb_onnx_operand (w, 1);
  const char *bias = fb_onnx_operand (w, 2);

  if (is_layer_normalization (w->prim)) {
    x = EMIT (w, "LayerNormalization", x, scale, bias);
    fb_onnx_give (w, 0, fb_onnx_with_real (w, x, "epsilon", params->row.epsilon), FB_F32);
    return;
  }
  if (params->row.centered)
    x = EMIT (w, "Sub", x, fold (w, "ReduceMean", x, params->row.axes));

  const char *power = fold (w, "ReduceMean", EMIT (w, "Pow", x, NUMBER (w, 2)), params->row.axes);
  x = EMIT (w, "Div", x, EMIT (w, "Sqrt", EMIT (w, "Add", power, NUMBER (w, params->row.epsilon))));
  if (scale)
    x = EMIT (w, "Mul", x, scale);
  if (bias)
    x = EMIT (w, "Add", x, bias);
  fb_onnx_give (w, 0, x, w->prim->compute);
}

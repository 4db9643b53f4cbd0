/* Convolution, pooling and interpolation. */
#include "base/error.h"
#include "interop/onnx-writer/writer.h"
#include "tensor/scalar.h"

#include <math.h>

static int
count_spatial (const FbOnnxWriter *w)
{
  return w->prim->operands[0]->type.rank - 2;
}

/* Gives the latest node the attributes of @window. */
static void
set_window (FbOnnxWriter *w, const FbStencil *window)
{
  int n = count_spatial (w);
  gint64 pads[2 * FB_MAX_SPATIAL] = { 0 };

  for (int i = 0; i < n; i++) {
    pads[i] = window->pre[i];
    pads[n + i] = window->post[i];
  }
  fb_onnx_draft_set_ints (w->draft, "kernel_shape", window->size, n);
  fb_onnx_draft_set_ints (w->draft, "strides", window->stride, n);
  fb_onnx_draft_set_ints (w->draft, "pads", pads, 2 * n);
  if (fb_prim_is_product (w->prim)) {
    fb_onnx_draft_set_ints (w->draft, "dilations", window->dilation, n);
    fb_onnx_draft_set_int (w->draft, "group", w->prim->params.conv.groups);
  }
}

static const char *
conv_transpose (FbOnnxWriter *w, const char *x, const char *filters)
{
  const FbType *in = &w->prim->operands[0]->type, *out = &w->prim->outputs[0]->type;
  FbStencil window = w->prim->params.conv.window;
  gint64 pads[2 * FB_MAX_RANK] = { 0 };
  gboolean grows = FALSE;

  /* The padding is cut from the full result, and zeros make up what the output wants beyond it. */
  for (int i = 0; i < count_spatial (w); i++) {
    gint64 full =
      (in->shape[i + 2] - 1) * window.stride[i] + (window.size[i] - 1) * window.dilation[i] + 1;
    gint64 surplus = full - window.pre[i] - out->shape[i + 2];

    window.post[i] = MAX (surplus, 0);
    pads[out->rank + 2 + i] = MAX (-surplus, 0);
    grows |= surplus < 0;
  }

  const char *y = EMIT (w, "ConvTranspose", x, filters);
  set_window (w, &window);
  return grows ? EMIT (w, "Pad", y, fb_onnx_emit_list (w, pads, (gint64)2 * out->rank)) : y;
}

static gboolean
is_byte (FbDtype dtype)
{
  return dtype == FB_I8 || dtype == FB_U8;
}

gboolean
fb_onnx_write_conv (FbOnnxWriter *w, GError **error)
{
  const FbPrim *prim = w->prim;
  FbDtype dtype = fb_onnx_product_dtype (prim);
  FbDtype of_x = prim->operands[0]->type.dtype, of_filters = prim->operands[1]->type.dtype;
  const char *y;

  if (dtype == FB_I64) {
    if (prim->kind != FB_PRIM_CONV || !is_byte (of_x) || !is_byte (of_filters))
      return fb_fail (error, FB_ERROR_REFUSED,
                      "%s: ONNX has no %s of %s and %s. Cast them to a float.", prim->node,
                      fb_prim_name (prim), fb_dtype_name (of_x), fb_dtype_name (of_filters));
    dtype = FB_I32;
    y = EMIT (w, "ConvInteger", fb_onnx_operand_as (w, 0, of_x),
              fb_onnx_operand_as (w, 1, of_filters));
    set_window (w, &prim->params.conv.window);
  } else if (prim->kind == FB_PRIM_CONV) {
    y = EMIT (w, "Conv", fb_onnx_operand_as (w, 0, dtype), fb_onnx_operand_as (w, 1, dtype));
    set_window (w, &prim->params.conv.window);
  } else {
    y = conv_transpose (w, fb_onnx_operand_as (w, 0, dtype), fb_onnx_operand_as (w, 1, dtype));
  }
  fb_onnx_give (w, 0, y, dtype);
  return TRUE;
}

/* Whether MaxPool or AveragePool says it. */
static gboolean
is_usual_pool (const FbOnnxWriter *w)
{
  const FbParams *params = &w->prim->params;
  const FbStencil *window = &params->pool.window;
  gboolean pads_alike =
    params->pool.mode == FB_POOL_AVG_EXCLUDE
      ? params->pool.padding != FB_PAD_EDGE
      : params->pool.padding == (params->pool.mode == FB_POOL_MAX ? FB_PAD_NEG_INF : FB_PAD_ZERO);

  for (int i = 0; i < count_spatial (w); i++) {
    gint64 pad = MAX (window->pre[i], window->post[i]);

    if (pad >= window->size[i] || (pad > 0 && !pads_alike))
      return FALSE;
  }
  return w->prim->compute == FB_F32 && !w->prim->outputs[1];
}

/* The cells under each window, as [N, C, outputs…, taps], with the nearest in place of padding.
 * @is_inside gets a bool that broadcasts to that, and is false for padding. */
static const char *
unfold (FbOnnxWriter *w, const char **is_inside)
{
  const FbStencil *window = &w->prim->params.pool.window;
  const gint64 *in = w->prim->operands[0]->type.shape, *out = fb_prim_output (w->prim)->type.shape;
  const char *cell = WHOLE (w, 0), *inside = NULL;
  int n = count_spatial (w);
  gint64 taps = 1;

  for (int i = 0; i < n; i++)
    taps *= window->size[i];

  g_autofree gint64 *offsets = g_new (gint64, taps);
  gint64 later_taps = taps;
  for (int i = 0; i < n; i++) {
    later_taps /= window->size[i];
    for (gint64 tap = 0; tap < taps; tap++)
      offsets[tap] = tap / later_taps % window->size[i] - window->pre[i];

    const char *start = EMIT (w, "Mul", fb_onnx_emit_positions (w, out[i + 2], i, n + 1),
                              WHOLE (w, window->stride[i]));
    const char *unclamped = EMIT (w, "Add", start, fb_onnx_emit_list (w, offsets, taps));

    const char *place = fb_onnx_emit_clamp (w, unclamped, 0, in[i + 2] - 1);
    const char *is_same = EMIT (w, "Equal", place, unclamped);
    inside = inside ? EMIT (w, "And", inside, is_same) : is_same;
    cell = EMIT (w, "Add", EMIT (w, "Mul", cell, WHOLE (w, in[i + 2])), place);
  }
  *is_inside = inside;
  return fb_onnx_emit_gather (w, RESHAPE (w, fb_onnx_operand (w, 0), in[0], in[1], -1), cell, 2);
}

static const char *
fold_taps (FbOnnxWriter *w, const char *op, const char *cells)
{
  return fb_onnx_with (w, EMIT (w, op, cells, INTS (w, -1)), "keepdims", 0);
}

static void
give_largest (FbOnnxWriter *w, const char *cells)
{
  FbDtype compute = w->prim->compute;
  const char *tap =
    fb_onnx_with (w, EMIT (w, "ArgMax", fb_onnx_emit_sort_keys (w, cells)), "axis", -1);
  const char *y = fb_onnx_with (w, EMIT (w, "GatherElements", cells, tap), "axis", -1);

  /* Padding of -inf loses to every integer, and by itself gives the least one of the dtype. */
  if (compute == FB_I64) {
    FbDtype dtype = w->prim->operands[0]->type.dtype;

    y = EMIT (w, "Where", EMIT (w, "Equal", y, NUMBER (w, -INFINITY)),
              WHOLE (w, dtype == FB_BOOL ? 0 : fb_f64_to_integer (-INFINITY, dtype)), y);
  }
  fb_onnx_give (w, 0, EMIT (w, "Squeeze", y, INTS (w, -1)), compute);
  fb_onnx_give (w, 1, EMIT (w, "Squeeze", tap, INTS (w, -1)), FB_I64);
}

void
fb_onnx_write_pool (FbOnnxWriter *w)
{
  FbPoolMode mode = w->prim->params.pool.mode;
  FbPadding padding = w->prim->params.pool.padding;
  FbDtype compute = w->prim->compute;
  gboolean excludes = mode == FB_POOL_AVG_EXCLUDE && padding != FB_PAD_EDGE;

  if (is_usual_pool (w)) {
    const char *y =
      EMIT (w, mode == FB_POOL_MAX ? "MaxPool" : "AveragePool", fb_onnx_operand (w, 0));

    set_window (w, &w->prim->params.pool.window);
    if (mode == FB_POOL_AVG_INCLUDE)
      fb_onnx_draft_set_int (w->draft, "count_include_pad", 1);
    fb_onnx_give (w, 0, y, compute);
    return;
  }

  const char *is_inside, *cells = unfold (w, &is_inside);
  if (padding != FB_PAD_EDGE)
    cells = EMIT (w, "Where", is_inside, cells,
                  NUMBER (w, padding == FB_PAD_NEG_INF && !excludes ? -INFINITY : 0));
  if (mode == FB_POOL_MAX) {
    give_largest (w, cells);
  } else if (excludes) {
    const char *count =
      fold_taps (w, "ReduceSum", fb_onnx_emit_cast (w, is_inside, FB_BOOL, compute));

    count = EMIT (w, "Max", count, NUMBER (w, 1));
    fb_onnx_give (w, 0, EMIT (w, "Div", fold_taps (w, "ReduceSum", cells), count), compute);
  } else {
    fb_onnx_give (w, 0, fold_taps (w, "ReduceMean", cells), compute);
  }
}

/* By tables, since Resize can say only some origins, and rounds its positions as floats. */
static const char *
resample_axis (FbOnnxWriter *w, const char *x, int axis)
{
  const FbType *out = &w->prim->outputs[0]->type;
  FbSampling sampling = fb_prim_sampling (w->prim, axis - 2);
  gint64 count = out->shape[axis], last = w->prim->operands[0]->type.shape[axis] - 1;
  gint64 shape[] = { count, 1, 1 };
  FbType type = fb_type (w->prim->compute, out->rank - axis, shape);
  g_autofree gint64 *before = g_new (gint64, count), *after = g_new (gint64, count);
  g_autofree void *shares = g_malloc0_n (count, sizeof (double));

  for (gint64 o = 0; o < count; o++) {
    gint64 at = CLAMP (sampling.origin + o * sampling.step, 0, last * sampling.unit);

    before[o] = at / sampling.unit;
    after[o] = before[o] + (at % sampling.unit > 0);
    fb_store_f64 (shares, o, type.dtype, (double)(at % sampling.unit) / (double)sampling.unit);
  }

  const char *a = fb_onnx_emit_gather (w, x, fb_onnx_emit_list (w, before, count), axis);
  if (w->prim->params.interpolate.mode != FB_SAMPLE_LINEAR)
    return a;

  const char *b = fb_onnx_emit_gather (w, x, fb_onnx_emit_list (w, after, count), axis);
  const char *share = fb_onnx_draft_add_constant (w->draft, &type, shares);
  const char *mixed = EMIT (w, "Add", EMIT (w, "Mul", a, EMIT (w, "Sub", NUMBER (w, 1), share)),
                            EMIT (w, "Mul", b, share));
  /* A cell without weight may hold an infinity. */
  return EMIT (w, "Where", EMIT (w, "Equal", share, NUMBER (w, 0)), a, mixed);
}

void
fb_onnx_write_interpolate (FbOnnxWriter *w)
{
  const char *x = fb_onnx_operand (w, 0);

  for (int i = 0; i < count_spatial (w); i++)
    x = resample_axis (w, x, i + 2);
  fb_onnx_give (w, 0, x, w->prim->compute);
}

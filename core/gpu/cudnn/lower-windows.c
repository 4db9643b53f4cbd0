/* cuDNN's convolutions and resampling. */
#include "gpu/cudnn/lowering.h"

/* The precompiled engines read these in the type of the arithmetic, whatever type they were set
 * with. */
#define FACTOR(name, value)                                                                        \
  FB_LIST (name, DOUBLE, prim->compute == FB_F64, (double[]){ value }),                            \
    FB_LIST (name, FLOAT, prim->compute != FB_F64, (float[]){ value })

FbDescriptor
fb_lower_conv (FbLowering *l)
{
  const FbPrim *prim = l->prim;
  const FbStencil *window = &prim->params.conv.window;
  int n = prim->outputs[0]->type.rank - 2;
  FbDescriptor how = FB_DESCRIPTOR (
    l->s, CONVOLUTION, FB_ENUM (CONVOLUTION_COMP_TYPE, DATA_TYPE, fb_lower_precision (prim)),
    FB_ENUM (CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION),
    FB_INT (CONVOLUTION_SPATIAL_DIMS, n),
    FB_LIST (CONVOLUTION_FILTER_STRIDES, INT64, n, window->stride),
    FB_LIST (CONVOLUTION_DILATIONS, INT64, n, window->dilation),
    FB_LIST (CONVOLUTION_PRE_PADDINGS, INT64, n, window->pre),
    FB_LIST (CONVOLUTION_POST_PADDINGS, INT64, n, window->post));

  if (prim->kind == FB_PRIM_CONV)
    return FB_DESCRIPTOR (l->s, OPERATION_CONVOLUTION_FORWARD,
                          FB_PART (OPERATION_CONVOLUTION_FORWARD_CONV_DESC, how),
                          FB_PART (OPERATION_CONVOLUTION_FORWARD_X, l->in[0]),
                          FB_PART (OPERATION_CONVOLUTION_FORWARD_W, l->in[1]),
                          FB_PART (OPERATION_CONVOLUTION_FORWARD_Y, l->out[0]),
                          FACTOR (OPERATION_CONVOLUTION_FORWARD_ALPHA, 1),
                          FACTOR (OPERATION_CONVOLUTION_FORWARD_BETA, 0));
  if (prim->kind == FB_PRIM_CONV_WEIGHTS)
    return FB_DESCRIPTOR (l->s, OPERATION_CONVOLUTION_BACKWARD_FILTER,
                          FB_PART (OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, how),
                          FB_PART (OPERATION_CONVOLUTION_BWD_FILTER_X, l->in[0]),
                          FB_PART (OPERATION_CONVOLUTION_BWD_FILTER_DY, l->in[1]),
                          FB_PART (OPERATION_CONVOLUTION_BWD_FILTER_DW, l->out[0]),
                          FACTOR (OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, 1),
                          FACTOR (OPERATION_CONVOLUTION_BWD_FILTER_BETA, 0));
  /* A transposed convolution is the gradient of a convolution with respect to its input. */
  return FB_DESCRIPTOR (l->s, OPERATION_CONVOLUTION_BACKWARD_DATA,
                        FB_PART (OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, how),
                        FB_PART (OPERATION_CONVOLUTION_BWD_DATA_DY, l->in[0]),
                        FB_PART (OPERATION_CONVOLUTION_BWD_DATA_W, l->in[1]),
                        FB_PART (OPERATION_CONVOLUTION_BWD_DATA_DX, l->out[0]),
                        FACTOR (OPERATION_CONVOLUTION_BWD_DATA_ALPHA, 1),
                        FACTOR (OPERATION_CONVOLUTION_BWD_DATA_BETA, 0));
}

static cudnnFraction_t
fraction (gint64 num, gint64 den)
{
  FbFraction f = fb_fraction (num, den);

  return (cudnnFraction_t){ f.num, f.den };
}

FbDescriptor
fb_lower_resample (FbLowering *l)
{
  static const cudnnResampleMode_t pools[] = {
    [FB_POOL_MAX] = CUDNN_RESAMPLE_MAXPOOL,
    [FB_POOL_AVG_INCLUDE] = CUDNN_RESAMPLE_AVGPOOL_INCLUDE_PADDING,
    [FB_POOL_AVG_EXCLUDE] = CUDNN_RESAMPLE_AVGPOOL_EXCLUDE_PADDING,
  };
  static const cudnnPaddingMode_t paddings[] = { [FB_PAD_ZERO] = CUDNN_ZERO_PAD,
                                                 [FB_PAD_NEG_INF] = CUDNN_NEG_INF_PAD,
                                                 [FB_PAD_EDGE] = CUDNN_EDGE_VAL_PAD };
  const FbPrim *prim = l->prim;
  const FbType *x = &prim->operands[0]->type, *y = &prim->outputs[0]->type;
  gboolean is_pool = prim->kind != FB_PRIM_INTERPOLATE;
  int n = y->rank - 2;
  cudnnFraction_t size[FB_MAX_SPATIAL], stride[FB_MAX_SPATIAL], pre[FB_MAX_SPATIAL],
    post[FB_MAX_SPATIAL];
  cudnnResampleMode_t mode = is_pool ? pools[prim->params.pool.mode]
                             : prim->params.interpolate.mode == FB_SAMPLE_LINEAR
                               ? CUDNN_RESAMPLE_BILINEAR
                               : CUDNN_RESAMPLE_NEAREST;
  FbDescriptor how;

  for (int i = 0; i < n && is_pool; i++) {
    const FbStencil *window = &prim->params.pool.window;

    size[i] = fraction (window->size[i], 1);
    stride[i] = fraction (window->stride[i], 1);
    pre[i] = fraction (window->pre[i], 1);
    post[i] = fraction (window->post[i], 1);
  }
  /* A window of 2 samples at o * stride - pre + 1/2, and the padding after it makes the extent
   * right. */
  for (int i = 0; i < n && !is_pool; i++) {
    FbSampling s = fb_prim_sampling (prim, i);
    gint64 before = s.unit / 2 - s.origin;

    size[i] = fraction (2, 1);
    stride[i] = fraction (s.step, s.unit);
    pre[i] = fraction (before, s.unit);
    post[i] =
      fraction ((y->shape[2 + i] - 1) * s.step + (2 - x->shape[2 + i]) * s.unit - before, s.unit);
  }
  how = FB_DESCRIPTOR (l->s, RESAMPLE, FB_ENUM (RESAMPLE_MODE, RESAMPLE_MODE, mode),
                       FB_ENUM (RESAMPLE_COMP_TYPE, DATA_TYPE, fb_lower_precision (prim)),
                       FB_ENUM (RESAMPLE_NAN_PROPAGATION, NAN_PROPOGATION, CUDNN_PROPAGATE_NAN),
                       FB_ENUM (RESAMPLE_PADDING_MODE, PADDING_MODE,
                                paddings[is_pool ? prim->params.pool.padding : FB_PAD_EDGE]),
                       FB_INT (RESAMPLE_SPATIAL_DIMS, n),
                       FB_LIST (RESAMPLE_WINDOW_DIMS, FRACTION, n, size),
                       FB_LIST (RESAMPLE_STRIDES, FRACTION, n, stride),
                       FB_LIST (RESAMPLE_PRE_PADDINGS, FRACTION, n, pre),
                       FB_LIST (RESAMPLE_POST_PADDINGS, FRACTION, n, post));
  if (prim->kind == FB_PRIM_POOL_BACKWARD)
    return FB_DESCRIPTOR (l->s, OPERATION_RESAMPLE_BWD, FB_PART (OPERATION_RESAMPLE_BWD_DESC, how),
                          FB_DOUBLE (OPERATION_RESAMPLE_BWD_ALPHA, 1),
                          FB_DOUBLE (OPERATION_RESAMPLE_BWD_BETA, 0),
                          FB_PART (OPERATION_RESAMPLE_BWD_DYDESC, l->in[0]),
                          FB_PART (OPERATION_RESAMPLE_BWD_IDXDESC, l->in[1]),
                          FB_PART (OPERATION_RESAMPLE_BWD_DXDESC, l->out[0]));
  return FB_DESCRIPTOR (l->s, OPERATION_RESAMPLE_FWD, FB_PART (OPERATION_RESAMPLE_FWD_DESC, how),
                        FB_DOUBLE (OPERATION_RESAMPLE_FWD_ALPHA, 1),
                        FB_DOUBLE (OPERATION_RESAMPLE_FWD_BETA, 0),
                        FB_PART (OPERATION_RESAMPLE_FWD_XDESC, l->in[0]),
                        FB_PART (OPERATION_RESAMPLE_FWD_YDESC, l->out[0]),
                        FB_PART (OPERATION_RESAMPLE_FWD_IDXDESC, l->out[1]));
}

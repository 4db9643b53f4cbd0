/* What the files that lower primitives to cuDNN's operations share. */
#pragma once

#include "gpu/cudnn/lower.h"

typedef struct {
  FbOpGraph *graph;
  FbScope *s;
  FbDescriptor *tensors; /* for each value */
  gint64 next_uid;
  int n_products;
  const FbPrim *prim;
  FbDescriptor in[5], out[3]; /* the tensors of @prim */
} FbLowering;

cudnnDataType_t fb_lower_precision (const FbPrim *prim);
/* A convolution, or either of its gradients. */
FbDescriptor fb_lower_conv (FbLowering *l);
/* Pooling, its gradient, or an interpolation. */
FbDescriptor fb_lower_resample (FbLowering *l);

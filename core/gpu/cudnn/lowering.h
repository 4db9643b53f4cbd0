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
/* The tensor of @value, seen as @type, and with @ragged_offsets unless that is NULL. */
FbDescriptor fb_lower_tensor (FbLowering *l, const FbValue *value, const FbType *type,
                              FbDescriptor ragged_offsets);
/* Describes anew those tensors of @prim that pages or offsets change, if it is an access. */
void fb_lower_access_tensors (FbLowering *l, const FbPrim *prim);
FbDescriptor fb_lower_paged_load (FbLowering *l);

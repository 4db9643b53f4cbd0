#pragma once

#include "cpu/step.h"

/* Multiplies matrices of any dtypes and strides in the step's compute dtype. It works in blocks,
 * which bounds both its scratch memory and the wait after a cancel. Start with { step }. */
typedef struct {
  FbStep *step;
  FbTensor *buffers[3];
} FbGemm;

/* c = a · b, for tensors of rank 2. */
void fb_gemm (FbGemm *gemm, FbTensor c, FbTensor a, FbTensor b);

/* The last two axes of @tensor, from @offset on. It borrows the memory. */
FbTensor fb_matrix (const FbTensor *tensor, gint64 offset);

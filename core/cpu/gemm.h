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
/* Adds @from, whose rows are dense, to @to. Both are f32 or f64. A stride of 0 in @to sums along
 * that axis. */
void fb_matrix_add (FbTensor to, FbTensor from);

/* A product of two FP8 matrices with an f32 scale for each 128 terms, as cuBLASLt takes it on
 * Hopper: one operand has a scale for each line, and the other too, or one for each 128 lines. */
#pragma once

#include "gpu/products/part.h"
#include "gpu/products/problem.h"

typedef struct {
  const FbValue *input; /* that holds them; NULL if the product has none */
  /* [lines or their blocks, blocks of terms], as they lie in @input, and as the library reads them.
   */
  FbType given, wanted;
  gboolean is_square;
} FbBlockScales;

/* Makes @problem that of the narrow matrices, and fills in the @scales of a and of b. FALSE, with
 * no change, for any other product. */
gboolean fb_problem_take_block_scales (FbProblem *problem, FbBlockScales *scales);

/* Copies @scales to how the library reads them. */
FbPart *fb_block_scales_arrange (FbGpu *gpu, const FbProgram *program, const FbBlockScales *scales);

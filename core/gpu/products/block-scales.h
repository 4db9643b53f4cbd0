/* Products of FP8 matrices whose scales change only after 128 terms, and so can multiply the sums.
 */
#pragma once

#include "gpu/products/part.h"
#include "gpu/products/problem.h"

/* Makes @problem that of the narrow matrices, and sets their @scaled and @scaling. FALSE, with no
 * change, for any other product, and for one with batches. */
gboolean fb_problem_scale_sums (FbProblem *problem);
/* For such a problem: the columns, up to 128, in each aligned run that has one scale. */
int fb_problem_column_grain (const FbProblem *problem);

/* As cuBLASLt takes them on Hopper: in f32, for 128 terms. One operand has a scale for each line,
 * and the other too, or one for each 128 lines. */
typedef struct {
  const FbValue *input; /* that holds them; NULL if the product has none */
  /* [lines or their blocks, blocks of terms], as they lie in @input, and as the library reads them.
   */
  FbType given, wanted;
  gboolean is_square;
} FbBlockScales;

/* fb_problem_scale_sums for the library, which also fills in the @scales of a and of b. */
gboolean fb_problem_take_block_scales (FbProblem *problem, FbBlockScales *scales);

/* Copies @scales to how the library reads them. */
FbPart *fb_block_scales_arrange (FbGpu *gpu, const FbProgram *program, const FbBlockScales *scales);

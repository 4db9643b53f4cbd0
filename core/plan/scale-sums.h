#pragma once

#include "plan/rewriter.h"

/* Repeats the matmul @old on its new @operands, if both are dequantised to bf16, with the scales
 * that do not vary along K applied to its sums. FP8 with no other scales is then multiplied as it
 * is. FALSE, with nothing done, if there is no such scale, or that gains nothing. */
gboolean fb_scale_sums (FbRewriter *r, const FbPrim *old, FbValue *const *operands);

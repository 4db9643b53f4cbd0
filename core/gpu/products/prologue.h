/* Recognises the maps in front of an operand that a kernel can apply in its loads:
 *
 *   operand = (narrow - zero) * factors[0] * factors[1]
 *
 * with any casts between them that lose nothing, and a last one to the tensor cores' dtype. */
#pragma once

#include "ir/program.h"

typedef struct {
  const FbValue *narrow; /* an input in i8, u8, FP8 or 4 bits, of the operand's shape */
  /* Each is NULL, or varies along at most one of the matrices' two axes, or is spread over blocks.
   */
  const FbValue *zero, *factors[2];
  gboolean has_whole_zero; /* absent, or a value of the narrow integer dtype */
  gboolean is_packed;      /* arithmetic in the wide dtype gives the same as in f32 */
  gboolean has_blocks;     /* @narrow has 4 bits, or something is spread */
} FbPrologue;

/* FALSE, with no @narrow, if @operand is made in another way. @wide is f16 or bf16. */
gboolean fb_prologue_match (const FbValue *operand, FbDtype wide, FbPrologue *prologue);

/* Whether @value, which may be NULL, varies along the axis that is @from_end places from the end.
 */
gboolean fb_value_varies (const FbValue *value, int from_end);
/* The largest power of two, up to @most, such that the zero point and the factors are the same for
 * each aligned run of so many cells along that axis. */
int fb_prologue_grain (const FbPrologue *prologue, int from_end, int most);

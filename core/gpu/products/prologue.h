/* Recognises the maps in front of an operand that a kernel can apply in its loads:
 *
 *   operand = (narrow - zero) * factors[0] * factors[1]
 *
 * with any casts between them that lose nothing, and a last one to the tensor cores' dtype. */
#pragma once

#include "ir/program.h"

typedef struct {
  const FbValue *narrow; /* an input in i8, u8 or FP8, of the operand's shape */
  /* Each is NULL, or varies along at most one of the matrices' two axes. */
  const FbValue *zero, *factors[2];
  gboolean has_whole_zero; /* absent, or a value of the narrow integer dtype */
  gboolean is_packed;      /* arithmetic in the wide dtype gives the same as in f32 */
} FbPrologue;

/* FALSE, with no @narrow, if @operand is made in another way. @wide is f16 or bf16. */
gboolean fb_prologue_match (const FbValue *operand, FbDtype wide, FbPrologue *prologue);

/* Whether @value, which may be NULL, varies along the axis that is @from_end places from the end.
 */
gboolean fb_value_varies (const FbValue *value, int from_end);

/* Describes operands to the copy engine (TMA). */
#pragma once

#include "gpu/products/problem.h"

/* For boxes of @lines lines, or pixels, of 128 bytes. What lies outside is read as zeros. With
 * @fetches_ahead, the L2 cache fetches the next 128 bytes of a line with them. */
gboolean fb_encode_tensor_map (const FbProblem *problem, const FbProductOperand *operand, int lines,
                               gboolean fetches_ahead, CUdeviceptr address, CUtensorMap *map,
                               GError **error);

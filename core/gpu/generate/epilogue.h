/* Generates what follows a product in its group, for the kernels that compute the product. */
#pragma once

#include "gpu/generate/emit.h"

typedef struct {
  const FbPrim *product;
  /* NULL, or a second product that differs from the first in operand b alone, as in a gate. */
  const FbPrim *partner;
  /* Places among the program's results. @result has the product's shape, and any dtype and strides.
   * @amax is -1, or one f32 cell that takes the largest magnitude of some value of the epilogue. */
  int result, amax;
  gboolean has_more_results; /* of the product's shape, which the generated code stores itself */
  gboolean is_empty;         /* the product's own output is the only result */
  /* The caller's choice: fb_epilogue then takes V neighbouring rows of one column, where V divides
   * the extent of the last axis that the rows count. */
  gboolean runs_down;
} FbEpilogue;

/* FALSE unless @program is one product in f32 arithmetic or such a pair, with maps in front of the
 * operands and such an epilogue. */
gboolean fb_epilogue_find (const FbProgram *program, FbEpilogue *epilogue);

/* Appends the include of fb_emit_prologue, and then:
 *
 *   struct FbArgs { const void *in[inputs]; void *out[results]; };
 *
 *   template <int V> __device__ void
 *   fb_epilogue (const FbArgs &args, long long batch, long long row, long long column,
 *                float (&cells)[V], const float *partners, float &amax);
 *
 * It turns the sums in @cells, V neighbouring columns that all lie within the result and start at a
 * multiple of V, into the values that the kernel converts and stores, and raises @amax, which
 * starts at 0 and stays NaN once it is. The kernel gathers those, say with atomicMax on the bits of
 * a cell that it has zeroed. @batch counts the batch axes in row-major order. In a grouped matmul
 * @row is the result's, after scattering. In a convolution @batch is 0, @row counts N and the
 * spatial axes in row-major order and @column is the channel. @partners has the V sums of the
 * second product, if there is one. */
void fb_epilogue_emit (const FbProgram *program, const FbEpilogue *epilogue, GString *source);

/* Appends, behind the epilogue:
 *
 *   __device__ float @name (const FbArgs &args, long long batch, long long row, long long column);
 *
 * It computes one cell of @value, such as a scale, which comes from maps of inputs and broadcasts
 * to the matrices of type @matrices. */
void fb_epilogue_emit_cell (const FbProgram *program, const FbValue *value, const FbType *matrices,
                            const char *name, GString *source);

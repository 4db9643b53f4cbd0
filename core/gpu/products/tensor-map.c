#include "gpu/products/tensor-map.h"

/* TFLOAT32 rounds as it loads, where the tensor cores would cut off. */
static CUtensorMapDataType
map_type (int size)
{
  return size == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
         : size == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                     : CU_TENSOR_MAP_DATA_TYPE_TFLOAT32;
}

/* Fetching more than was asked for costs a fifth of the time where lines straddle cache lines. */
static CUtensorMapL2promotion
promotion (cuuint64_t pitch, gboolean fetches_ahead)
{
  return pitch % 128 || !fetches_ahead ? CU_TENSOR_MAP_L2_PROMOTION_L2_128B
                                       : CU_TENSOR_MAP_L2_PROMOTION_L2_256B;
}

static gboolean
encode_image (const FbProblem *problem, const FbType *type, int pixels, gboolean fetches_ahead,
              CUdeviceptr address, CUtensorMap *map, GError **error)
{
  const FbGridAxis *grid = problem->grid;
  int size = fb_dtype_size (type->dtype);
  const int axes[] = { type->rank - 1, type->rank == 4 ? 2 : -1, 0 };
  cuuint64_t shape[4] = { type->shape[1] }, strides[3];
  cuuint32_t steps[] = { 1, grid[1].step, grid[0].step, 1 };
  int lower[] = { (int)grid[1].lower, (int)grid[0].lower };
  int upper[] = { (int)grid[1].upper, (int)grid[0].upper };

  /* Even a stride that is never taken must be aligned. */
  for (int i = 0; i < 3; i++) {
    shape[i + 1] = axes[i] < 0 ? 1 : type->shape[axes[i]];
    strides[i] =
      shape[i + 1] > 1 ? type->strides[axes[i]] * size : fb_round_up (fb_type_span (type), 16);
  }
  return FB_CUDA (
    cuTensorMapEncodeIm2col (map, map_type (size), 4, (void *)address, shape, strides, lower, upper,
                             128 / size, pixels, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                             CU_TENSOR_MAP_SWIZZLE_128B, promotion (strides[0], fetches_ahead),
                             CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
    error);
}

gboolean
fb_encode_tensor_map (const FbProblem *problem, const FbProductOperand *operand, int lines,
                      gboolean fetches_ahead, CUdeviceptr address, CUtensorMap *map, GError **error)
{
  if (operand->is_image)
    return encode_image (problem, &operand->type, lines, fetches_ahead, address, map, error);

  /* Cells of 4 bits go as bytes. They lie along K. */
  FbDtype dtype = operand->type.dtype;
  int size = MAX (fb_dtype_bits (dtype) / 8, 1);
  gint64 extent = operand == &problem->a ? problem->m : problem->n;
  gint64 terms = fb_ceil_div (problem->k * fb_dtype_bits (dtype), 8 * size);
  cuuint64_t shape[] = { operand->along_k ? terms : extent, operand->along_k ? extent : terms,
                         operand->batch_units };
  cuuint64_t strides[] = { fb_dtype_bytes (dtype, operand->pitch),
                           fb_round_up (fb_dtype_bytes (dtype, operand->batch_unit), 16) };
  cuuint32_t box[] = { 128 / size, lines, 1 }, steps[] = { 1, 1, 1 };

  /* As corner_at in boxes.cu has it. */
  if (problem->has_ragged_terms) {
    shape[1] = lines;
    shape[2] = terms;
    strides[1] = strides[0];
  }
  return FB_CUDA (cuTensorMapEncodeTiled (
                    map, map_type (size), 3, (void *)address, shape, strides, box, steps,
                    CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                    promotion (strides[0], fetches_ahead), CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
                  error);
}

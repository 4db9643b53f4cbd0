/* From sums to the result: the epilogue, the stores and the amax. */
#pragma once

#include "gpu/products/instructions.cu"

template <int V>
DEVICE void
activate_cells (const FbArgs &args, int batch, int row, int column, float (&cells)[V], float &amax)
{
  if constexpr (FOLDED_ROWS > 0)
    fb_epilogue (args, unsigned (row) / FOLDED_ROWS, unsigned (row) % FOLDED_ROWS, column, cells,
                 amax);
  else
    fb_epilogue (args, GROUPS ? 0 : batch, row, column, cells, amax);
}

/* V is 1, or 8 if the result lies IN_RUNS. */
template <int V>
DEVICE void
finish_cells (const FbArgs &args, int batch, int row, int column, float (&cells)[V], float &amax)
{
  activate_cells (args, batch, row, column, cells, amax);
  fb_store<FbDtype (RESULT_DTYPE), 1, 16> (
    args.out[RESULT],
    result_batch_offset (batch) + result_row_offset (row) + column * COLUMN_STRIDE, cells);
}

/* Eight columns from a multiple of eight on, of which the last may lie past the result. */
DEVICE void
finish_run (const FbArgs &args, int batch, int row, int column, float (&run)[8], float &amax)
{
  if constexpr (IN_RUNS) {
    finish_cells (args, batch, row, column, run, amax);
  } else {
    UNROLL
    for (int i = 0; i < 8; i++) {
      float cell[] = { run[i] };
      if (column + i < N)
        finish_cells (args, batch, row, column + i, cell, amax);
    }
  }
}

/* Whole warps call this. Magnitudes order as their bits do, with NaN above all. */
DEVICE void
finish_amax (const FbArgs &args, float amax)
{
  if constexpr (AMAX >= 0) {
    unsigned bits = __reduce_max_sync (ALL_LANES, __float_as_uint (amax) & 0x7fffffff);
    if (threadIdx.x % 32 == 0)
      atomicMax ((unsigned *)args.out[AMAX < 0 ? 0 : AMAX], bits);
  }
}

constexpr int STAGING_PITCH = 72, STAGING_BYTES = 8 * STAGING_PITCH * 4;

/* Where a cell of 8 rows by 64 columns is staged, so that no access meets a bank twice. */
DEVICE int
staged (int row, int column)
{
  return row * STAGING_PITCH + (column ^ column / 32 * 4);
}

/* Lane @first + i has the result row of the staged row i in @target. Neighbouring lanes take cells
 * that are neighbours in memory. */
DEVICE void
finish_staged (const FbArgs &args, int batch, int target, int first, int left, const float *staging,
               float &amax)
{
  int lane = threadIdx.x % 32;

  if constexpr (IN_RUNS) {
    UNROLL
    for (int half = 0; half < 2; half++) {
      int local = half * 4 + lane / 8, column = lane % 8 * 8;
      int row = __shfl_sync (ALL_LANES, target, first + local);
      float4 low = *(const float4 *)&staging[staged (local, column)];
      float4 high = *(const float4 *)&staging[staged (local, column + 4)];
      float run[8] = { low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w };
      if (row >= 0 && left + column < N)
        finish_cells (args, batch, row, left + column, run, amax);
    }
  } else {
#pragma unroll 8
    for (int i = 0; i < 16; i++) {
      int local = COLUMN_STRIDE == 1 ? i / 2 : lane % 8;
      int column = COLUMN_STRIDE == 1 ? i % 2 * 32 + lane : i * 4 + lane / 8;
      int row = __shfl_sync (ALL_LANES, target, first + local);
      float cell[] = { staging[staged (local, column)] };
      if (row >= 0 && left + column < N)
        finish_cells (args, batch, row, left + column, cell, amax);
    }
  }
}

/* Finishes a warp's sums: SLABS times 16 rows by COLUMNS from @left on, as the tensor cores leave
 * them. They pass through @staging piece by piece, so that each store fills whole cache lines. Lane
 * 16 * slab + i has in @target the result row of that slab's row i, or -1. */
template <int SLABS, int COLUMNS, int UNROLLED>
DEVICE void
finish_sums (const FbArgs &args, int batch, int target, int left, float (&sums)[SLABS][COLUMNS / 2],
             float *staging, float &amax)
{
  constexpr int ACROSS = COLUMNS / 64, PIECES = SLABS * 2 * ACROSS;
  int lane = threadIdx.x % 32;

#pragma unroll UNROLLED
  for (int piece = 0; piece < PIECES; piece++) {
    int first = piece / ACROSS * 8;
    if (GROUPS && __shfl_sync (ALL_LANES, target, first) < 0)
      break;

    __syncwarp ();
    /* Registers can only be named by constants, whether or not the outer loop is unrolled. */
    UNROLL
    for (int p = 0; p < PIECES; p++)
      if (p == piece) {
        const float *from = &sums[p / ACROSS / 2][p % ACROSS * 32 + p / ACROSS % 2 * 2];
        UNROLL
        for (int j = 0; j < 8; j++)
          *(float2 *)&staging[lane / 4 * STAGING_PITCH + j * 8 + (lane % 4 * 2 ^ j / 4 * 4)] =
            make_float2 (from[j * 4], from[j * 4 + 1]);
      }
    __syncwarp ();
    finish_staged (args, batch, target, first, left + piece % ACROSS * 64, staging, amax);
  }
}

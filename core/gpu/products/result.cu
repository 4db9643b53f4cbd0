/* From sums to the result: the epilogue, the stores and the amax. */
#pragma once

#include "gpu/products/instructions.cu"

/* For @row and @column of the product as the graph has it. */
template <int V>
DEVICE void
run_epilogue (const FbArgs &args, int batch, int row, int column, float (&cells)[V], float &amax,
              const float *partners)
{
  if constexpr (FOLDED_ROWS > 0)
    fb_epilogue (args, unsigned (row) / FOLDED_ROWS, unsigned (row) % FOLDED_ROWS, column, cells,
                 partners, amax);
  else
    fb_epilogue (args, GROUPED ? 0 : batch, row, column, cells, partners, amax);
}

/* Here and below, @partners are the second product's sums, if there is one. */
template <int V>
DEVICE void
activate_cells (const FbArgs &args, int batch, int row, int column, float (&cells)[V], float &amax,
                const float *partners = nullptr)
{
  if constexpr (TRANSPOSED) {
    UNROLL
    for (int i = 0; i < V; i++) {
      float cell[] = { cells[i] };
      run_epilogue (args, batch, column + i, row, cell, amax, nullptr);
      cells[i] = cell[0];
    }
  } else {
    run_epilogue (args, batch, row, column, cells, amax, partners);
  }
}

/* V is 1, or 8 if the result lies IN_RUNS. */
template <int V>
DEVICE void
finish_cells (const FbArgs &args, int batch, int row, int column, float (&cells)[V], float &amax,
              const float *partners)
{
  activate_cells (args, batch, row, column, cells, amax, partners);

  long long offset = result_batch_offset (batch) + result_row_offset (row) + column * COLUMN_STRIDE;
#if ANY_SHAPE
  if (RESULT_DTYPE == FB_BF16)
    fb_store<FB_BF16, 1, 16> (args.out[RESULT], offset, cells);
  else if (RESULT_DTYPE == FB_F16)
    fb_store<FB_F16, 1, 16> (args.out[RESULT], offset, cells);
  else
    fb_store<FB_F32, 1, 16> (args.out[RESULT], offset, cells);
#else
  fb_store<FbDtype (RESULT_DTYPE), 1, 16> (args.out[RESULT], offset, cells);
#endif
}

/* Eight columns from a multiple of eight on, of which the last may lie past the result. */
DEVICE void
finish_run (const FbArgs &args, int batch, int row, int column, float (&run)[8], float &amax,
            const float *partners = nullptr)
{
  if constexpr (IN_RUNS) {
    finish_cells (args, batch, row, column, run, amax, partners);
  } else {
    UNROLL
    for (int i = 0; i < 8; i++) {
      float cell[] = { run[i] };
      if (column + i < N)
        finish_cells (args, batch, row, column + i, cell, amax, partners + i);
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

/* A piece has 8 rows of this many columns from each product, side by side. */
constexpr int PIECE = 64 / PRODUCTS;

/* Where a cell of a piece is staged, so that no access meets a bank twice. */
DEVICE int
staged (int row, int column)
{
  return row * STAGING_PITCH + (column ^ column / 32 * 4);
}

/* Lane @first + i has in @target the result row of the staged row i, of which there are @rows.
 * Neighbouring lanes take cells that are neighbours in memory. One that lies past the @columns
 * repeats the last row or column: branches would keep the cells' long chains from overlapping. */
DEVICE void
finish_staged (const FbArgs &args, int batch, int target, int first, int rows, int left,
               int columns, const float *staging, float &amax)
{
  constexpr int V = IN_RUNS ? 8 : 1;
  const int LANES = IN_RUNS ? PIECE / 8 : COLUMN_STRIDE == 1 ? 32 : 4;
  const int ACROSS = PIECE / (V * LANES), DOWN = 32 / LANES;
  int lane = threadIdx.x % 32;

#pragma unroll 8
  for (int i = 0; i < PIECE / 4 / V; i++) {
    int local = min (i / ACROSS * DOWN + lane / LANES, rows - 1);
    int row = __shfl_sync (ALL_LANES, target, first + local);
    int column = min ((i % ACROSS * LANES + lane % LANES) * V, columns - V);
    float cells[PRODUCTS][V];

    UNROLL
    for (int p = 0; p < PRODUCTS; p++) {
      UNROLL
      for (int j = 0; j < V; j += 4) {
        using Word = typename FbWord<IN_RUNS ? 16 : 4>::Type;
        Word word = *(const Word *)&staging[staged (local, p * PIECE + column + j)];
        memcpy (cells[p] + j, &word, sizeof word);
      }
    }
    finish_cells (args, batch, row, left + column, cells[0], amax, cells[PRODUCTS - 1]);
  }
}

/* Finishes a warp's sums: SLABS times 16 rows by COLUMNS from @left on, as the tensor cores leave
 * them; in a gate, half of those columns are each product's. They pass through @staging piece by
 * piece, so that each store fills whole sectors. Lane 16 * slab + i has in @target the result row
 * of that slab's row i, or -1. */
template <int SLABS, int COLUMNS, int UNROLLED>
DEVICE void
finish_sums (const FbArgs &args, int batch, int target, int left, float (&sums)[SLABS][COLUMNS / 2],
             float *staging, float &amax)
{
  constexpr int OWN = COLUMNS / PRODUCTS, ACROSS = ceil_div (OWN, PIECE);
  constexpr int PIECES = SLABS * 2 * ACROSS;
  int lane = threadIdx.x % 32;
  unsigned present = __ballot_sync (ALL_LANES, target >= 0);

#pragma unroll UNROLLED
  for (int piece = 0; piece < PIECES; piece++) {
    int first = piece / ACROSS * 8, column = left + piece % ACROSS * PIECE;
    int rows = __popc (present >> first & 0xff);
    int columns = OWN % PIECE || N % PIECE ? min (left + OWN, N) - column : PIECE;
    if (rows == 0 || column >= N)
      continue;

    __syncwarp ();
    /* Registers can only be named by constants, whether or not the outer loop is unrolled. */
    UNROLL
    for (int p = 0; p < PIECES; p++)
      if (p == piece) {
        UNROLL
        for (int j = 0; j < 8; j++) {
          int own = p % ACROSS * PIECE + j * 8 % PIECE;
          int at = (j * 8 / PIECE * OWN + own) / 2 + p / ACROSS % 2 * 2;
          if (own < OWN)
            *(float2 *)&staging[lane / 4 * STAGING_PITCH + j * 8 + (lane % 4 * 2 ^ j / 4 * 4)] =
              make_float2 (sums[p / ACROSS / 2][at], sums[p / ACROSS / 2][at + 1]);
        }
      }
    __syncwarp ();
    finish_staged (args, batch, target, first, rows, column, columns, staging, amax);
  }
}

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
  else if constexpr (IMAGE_ROWS > 0)
    fb_epilogue (args, 0, (long long)batch * IMAGE_ROWS + row, column, cells, partners, amax);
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
    for (int i = 0; i < V; i += EPILOGUE_RUN)
      run_epilogue (args, batch, column + i, row, (float (&)[EPILOGUE_RUN])cells[i], amax, nullptr);
  } else {
    run_epilogue (args, batch, row, column, cells, amax, partners);
  }
}

DEVICE long long
result_offset (int batch, int row, int column)
{
  return result_batch_offset (batch) + result_row_offset (row) + result_column_offset (column);
}

/* Has the L2 cache fetch what the epilogue will add to COLUMNS cells of a row, while the sums are
 * still being made: the epilogue keeps too few loads in flight to wait for memory. */
template <int COLUMNS>
DEVICE void
prefetch_addends (const FbArgs &args, int batch, int row, int left)
{
  const int LINE = RESULT_DTYPE == FB_F32 ? 32 : 64;

  UNROLL
  for (int column = 0; column < COLUMNS; column += LINE)
    if (COLUMNS_ADJOIN && left + column < N)
      each_addend (args, result_offset (batch, row, left + column), left + column,
                   [] (const char *at) { asm volatile("prefetch.global.L2 [%0];" ::"l"(at)); });
}

/* Left to itself, the compiler splits some wide stores into words. */
template <FbDtype D>
DEVICE void
store_run (void *result, long long offset, const float (&cells)[RUN], bool is_real)
{
  constexpr int CELL = sizeof (typename FbCell<D>::Type), BYTES = RUN * CELL;

  if constexpr (BYTES < 8) {
    if (is_real)
      fb_store<D, 1, 16> (result, offset, cells);
  } else {
    uint4 words[ceil_div (BYTES, 16)] = {};
    fb_store<D, 1, 16> (words, 0, cells);
#define STORE(what)                                                                                \
  asm volatile("{ .reg .pred real; setp.ne.b32 real, %5, 0; @real st.global." what                 \
               "; }" ::"l"((char *)result + offset * CELL + i * 16),                               \
               "r"(words[i].x), "r"(words[i].y), "r"(words[i].z), "r"(words[i].w),                 \
               "r"(int (is_real)))
    UNROLL
    for (int i = 0; i * 16 < BYTES; i++)
      if constexpr (BYTES == 8)
        STORE ("v2.b32 [%0], {%1, %2}");
      else
        STORE ("v4.b32 [%0], {%1, %2, %3, %4}");
  }
}

/* RUN is as many columns as one store can write. Unless @is_real, the cells are not stored. */
DEVICE void
finish_cells (const FbArgs &args, int batch, int row, int column, float (&cells)[RUN], float &amax,
              const float *partners, bool is_real = true)
{
  activate_cells (args, batch, row, column, cells, amax, partners);

  long long offset = result_offset (batch, row, column);
#if ANY_SHAPE
  if (RESULT_DTYPE == FB_BF16)
    store_run<FB_BF16> (args.out[RESULT], offset, cells, is_real);
  else if (RESULT_DTYPE == FB_F16)
    store_run<FB_F16> (args.out[RESULT], offset, cells, is_real);
  else
    store_run<FB_F32> (args.out[RESULT], offset, cells, is_real);
#else
  store_run<FbDtype (RESULT_DTYPE)> (args.out[RESULT], offset, cells, is_real);
#endif
}

/* V columns from a multiple of V on, of which the last may lie past the result. */
template <int V>
DEVICE void
finish_run (const FbArgs &args, int batch, int row, int column, float (&run)[V], float &amax,
            const float *partners = nullptr)
{
  UNROLL
  for (int i = 0; i < V; i += RUN)
    if (i == 0 || column + i < N)
      finish_cells (args, batch, row, column + i, (float (&)[RUN])run[i], amax, partners + i);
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
               int columns, const float *staging, float &amax, bool is_real)
{
  constexpr int V = RUN;
  const int LANES = V > 1 ? PIECE / V : COLUMNS_ADJOIN ? 32 : 4;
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
        using Word = typename FbWord < V<4 ? V * 4 : 16>::Type;
        Word word = *(const Word *)&staging[staged (local, p * PIECE + column + j)];
        memcpy (cells[p] + j, &word, sizeof word);
      }
    }
    finish_cells (args, batch, row, left + column, cells[0], amax, cells[PRODUCTS - 1], is_real);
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
  /* Without branches, a piece's loads can start while the pieces before it are finished. One that
   * lies outside the result then repeats the first, but for the stores. */
  constexpr bool IS_STRAIGHT = UNROLLED >= PIECES && RESULTS == 1;

  if (present == 0 || left >= N)
    return;
#pragma unroll(UNROLLED)
  for (int piece = 0; piece < PIECES; piece++) {
    int first = piece / ACROSS * 8, column = left + piece % ACROSS * PIECE;
    int rows = __popc (present >> first & 0xff);
    bool is_real = rows > 0 && column < N;
    if (!is_real && !IS_STRAIGHT)
      continue;
    if (!is_real)
      first = 0, rows = 1, column = left;
    int columns = OWN % PIECE || N % PIECE ? min (left + OWN, N) - column : PIECE;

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
    finish_staged (args, batch, target, first, rows, column, columns, staging, amax, is_real);
  }
}

/* A product for every GPU from sm_80 on: cp.async fills a ring of stages, each with 128 bytes of
 * terms for TILE_M rows and TILE_N columns, and each warp multiplies 32 rows by 64 columns. It
 * takes operands that lie either way and are aligned to as little as A_WORD and B_WORD bytes. */

#include "gpu/products/tiles.cu"

constexpr int THREADS = TILE_M / 32 * (TILE_N / 64) * 32, LINES = THREADS / 8;
constexpr int TERMS = 128 / SIZE;
constexpr int STAGE = (TILE_M + TILE_N) * 128;

/* Whether no multiplication of 32 bytes ever takes a stage's terms from @first on. */
DEVICE bool
is_past_terms (int first)
{
  return !ANY_SHAPE && first * SIZE >= ceil_div (K * SIZE, 32) * 32;
}

/* In a gate, each 64 columns are a piece of one product and then the same piece of the other. */
DEVICE void
load_stage (const Operands &operands, const Tile &tile, const Row *rows, unsigned stage, int k)
{
  int end_term = tile.first_term + tile.terms;

  UNROLL
  for (int i = 0; i < TILE_M / LINES; i++) {
    if (!A_ALONG_K && is_past_terms (i * LINES % TERMS))
      continue;
    Chunk<A_ALONG_K> chunk (threadIdx.x / 8 + i * LINES, k);
    if constexpr (A_ALONG_K)
      rows[i].copy<A_WORD> (operands, stage + swizzle (chunk.line, threadIdx.x % 8), chunk.term);
    else
      chunk.copy<A_WORD> (stage, operands.a + a_batch_offset (tile.batch) * SIZE, A_PITCH,
                          tile.row + chunk.place, tile.row_end, end_term);
  }
  UNROLL
  for (int i = 0; i < TILE_N / LINES; i++) {
    if (!B_ALONG_K && is_past_terms (i * LINES % TERMS))
      continue;
    Chunk<B_ALONG_K> chunk (threadIdx.x / 8 + i * LINES, k);
    const char *b = chunk.place % 64 < PIECE ? operands.b[0] : operands.b[1];
    chunk.copy<B_WORD> (stage + TILE_M * 128, b + b_batch_offset (tile.batch) * SIZE, B_PITCH,
                        tile.column + chunk.place / 64 * PIECE + chunk.place % PIECE, N, end_term);
  }
}

/* 32 bytes of terms of 16 rows or columns: first the low terms of each eight, then the high. */
template <bool ALONG_K>
DEVICE uint4
load_sixteen (unsigned lines, int first, int part)
{
  int lane = threadIdx.x % 32;
  uint4 v;

  if constexpr (ALONG_K) {
    v = load_fragments<false> (lines + swizzle (first + lane % 16, part * 2 + lane / 16));
  } else if constexpr (SIZE == 2) {
    v = load_fragments<true> (lines
                              + swizzle (first / 64 * 64 + part * 16 + lane / 16 * 8 + lane % 8,
                                         first % 64 / 8 + lane / 8 % 2));
  } else {
    UNROLL
    for (int i = 0; i < 4; i++) {
      int place = first % 32 + i % 2 * 8 + lane / 4;
      int line = first / 32 * 32 + part * 8 + i / 2 * 4 + lane % 4;
      (&v.x)[i] = shared_at<unsigned> (lines + swizzle (line, place / 4))[place % 4];
    }
  }
  return round_operand<SIZE> (v);
}

DEVICE void
multiply_stage (float (&sums)[2][32], unsigned stage, int top, int left)
{
  UNROLL
  for (int part = 0; part < 4; part++) {
    if (is_past_terms (part * 32 / SIZE))
      break;

    uint4 rows[2];
    UNROLL
    for (int i = 0; i < 2; i++)
      rows[i] = load_sixteen<A_ALONG_K> (stage, top + i * 16, part);
    UNROLL
    for (int j = 0; j < 4; j++) {
      uint4 columns = load_sixteen<B_ALONG_K> (stage + TILE_M * 128, left + j * 16, part);
      UNROLL
      for (int i = 0; i < 2; i++) {
        mma (&sums[i][j * 8], rows[i], columns.x, columns.z);
        mma (&sums[i][j * 8 + 4], rows[i], columns.y, columns.w);
      }
    }
  }
}

extern "C" __global__ void
__launch_bounds__ (THREADS, 512 / THREADS)
  product (const Operands operands, const __grid_constant__ FbArgs args)
{
  int warp = threadIdx.x / 32, top = warp % (TILE_M / 32) * 32, left = warp / (TILE_M / 32) * 64;
  unsigned base = shared_base ();
  TileWalk<TILE_M, TILE_N / PRODUCTS> walk;
  Tile tile;

  fb_await_previous ();
  if (!walk.find (operands, blockIdx.x, tile))
    return;

  Row rows[TILE_M / LINES];
  UNROLL
  for (int i = 0; i < TILE_M / LINES; i++)
    rows[i].seek (operands, tile, tile.row + threadIdx.x / 8 + i * LINES);

  float sums[2][32] = {};
  int steps = ceil_div (tile.terms, TERMS);
#pragma unroll 1
  for (int step = 1 - STAGES; step < steps; step++) {
    int ahead = step + STAGES - 1;
    asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    __syncthreads ();
    if (ahead < steps)
      load_stage (operands, tile, rows, base + ahead % STAGES * STAGE,
                  tile.first_term + ahead * TERMS);
    asm volatile("cp.async.commit_group;" ::: "memory");
    if (step >= 0 && tile.row + top < tile.row_end)
      multiply_stage (sums, base + step % STAGES * STAGE, top, left);
  }
  __syncthreads ();

  int row = tile.row + top + threadIdx.x % 32;
  float amax = 0;
  int target = row < tile.row_end ? result_row (operands, tile, row) : -1;
  finish_sums<2, 64, 1> (args, tile.batch, target, tile.column + left / PRODUCTS, sums,
                         shared_at<float> (base + warp * STAGING_BYTES), amax);
  finish_amax (args, amax);
}

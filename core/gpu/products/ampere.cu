/* A product for every GPU from sm_80 on: cp.async fills a ring of stages, each with 128 bytes of
 * terms for TILE_M rows and TILE_N columns, and each warp multiplies 32 rows by 64 columns. */

#include "gpu/products/tiles.cu"

constexpr int THREADS = TILE_M / 32 * (TILE_N / 64) * 32, LINES = THREADS / 8;
constexpr int TERMS = 128 / SIZE, CHUNK = 16 / SIZE;
constexpr int STAGE = (TILE_M + TILE_N) * 128;

/* A line of b's part of a stage is a column's terms or, if b runs along N, 64 columns of a term.
 * In a gate, each 64 are a piece of one product and then the same piece of the other. */
DEVICE void
load_stage (const Operands &operands, const Tile &tile, const Row *rows, unsigned stage, int k)
{
  int first = threadIdx.x / 8, chunk = threadIdx.x % 8;

  UNROLL
  for (int i = 0; i < TILE_M / LINES; i++)
    rows[i].copy (operands, stage + swizzle (first + i * LINES, chunk), k + chunk * CHUNK);
  UNROLL
  for (int i = 0; i < TILE_N / LINES; i++) {
    int line = first + i * LINES;
    int place = B_ALONG_K ? line : line / 64 * 64 + chunk * CHUNK;
    int column = tile.column + place / 64 * PIECE + place % PIECE;
    const char *b =
      (place % 64 < PIECE ? operands.b[0] : operands.b[1]) + b_batch_offset (tile.batch) * SIZE;
    int term = k + (B_ALONG_K ? chunk * CHUNK : line % 64);
    int bytes = B_ALONG_K ? chunk_bytes (term) : min (16, (N - column) * SIZE);
    long long offset = B_ALONG_K ? column * B_PITCH + term : term * B_PITCH + column;
    bool inside = column < N && term < K;
    copy_async (stage + TILE_M * 128 + swizzle (line, chunk), b + (inside ? offset * SIZE : 0),
                inside ? bytes : 0);
  }
}

DEVICE void
multiply_stage (float (&sums)[2][32], unsigned a, unsigned b)
{
  int lane = threadIdx.x % 32;

  UNROLL
  for (int part = 0; part < 4; part++) {
    uint4 rows[2];
    UNROLL
    for (int i = 0; i < 2; i++)
      rows[i] = round_operand<SIZE> (
        load_fragments<false> (a + swizzle (i * 16 + lane % 16, part * 2 + lane / 16)));
    UNROLL
    for (int j = 0; j < 4; j++) {
      uint4 columns = load_fragments<!B_ALONG_K> (
        b
        + (B_ALONG_K ? swizzle (j * 16 + lane / 16 * 8 + lane % 8, part * 2 + lane / 8 % 2)
                     : swizzle (part * 16 + lane % 16, j * 2 + lane / 16)));
      columns = round_operand<SIZE> (columns);
      UNROLL
      for (int i = 0; i < 2; i++) {
        mma (&sums[i][j * 8], rows[i], columns.x, columns.y);
        mma (&sums[i][j * 8 + 4], rows[i], columns.z, columns.w);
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

  await_inputs ();
  if (!walk.find (operands, blockIdx.x, tile))
    return;

  Row rows[TILE_M / LINES];
  UNROLL
  for (int i = 0; i < TILE_M / LINES; i++)
    rows[i].seek (operands, tile, tile.row + threadIdx.x / 8 + i * LINES);

  float sums[2][32] = {};
#pragma unroll 1
  for (int step = 1 - STAGES; step < STEPS; step++) {
    int ahead = step + STAGES - 1;
    asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    __syncthreads ();
    if (ahead < STEPS)
      load_stage (operands, tile, rows, base + ahead % STAGES * STAGE, ahead * TERMS);
    asm volatile("cp.async.commit_group;" ::: "memory");
    if (step >= 0 && tile.row + top < tile.row_end) {
      unsigned stage = base + step % STAGES * STAGE;
      multiply_stage (sums, stage + top * 128, stage + (TILE_M + left) * 128);
    }
  }
  __syncthreads ();

  int row = tile.row + top + threadIdx.x % 32;
  float amax = 0;
  int target = row < tile.row_end ? result_row (operands, row) : -1;
  finish_sums<2, 64, 1> (args, tile.batch, target, tile.column + left / PRODUCTS, sums,
                         shared_at<float> (base + warp * STAGING_BYTES), amax);
  finish_amax (args, amax);
}

/* A product with few rows, whose time is that of reading b once. The warps of a block split the
 * terms of one narrow tile, and load straight into the tensor cores' registers: a sum may take its
 * terms in any order, so 16 neighbouring bytes can stand for those that a lane ought to hold. */

#include "gpu/products/tiles.cu"

constexpr int SLABS = TILE_M / 16, STRIPS = TILE_N / 8, CHUNK = 16 / SIZE;
/* In a gate, half of the columns are each product's. */
constexpr int PITCH = TILE_N + 8, OWN_STRIPS = STRIPS / PRODUCTS;

/* The 16 bytes from term @k on, with zeros past the row's end. */
template <int ALIGNMENT, bool ONCE>
DEVICE uint4
load_chunk (const char *row, int k)
{
  constexpr int BITS = ALIGNMENT | K * SIZE, WORD = BITS & -BITS;
  using Word = typename FbWord<WORD>::Type;
  const Word *from = (const Word *)(row + k * SIZE);
  union {
    uint4 chunk;
    Word words[16 / WORD];
  } v = {};

  UNROLL
  for (int i = 0; i < 16 / WORD; i++)
    if (k + i * WORD / SIZE < K)
      v.words[i] = ONCE && WORD == 16 ? __ldcs (from + i) : __ldg (from + i);
  return v.chunk;
}

DEVICE void
multiply (const Operands &operands, const Tile &tile, float (&sums)[SLABS][STRIPS][4])
{
  int lane = threadIdx.x % 32;
  Row rows[SLABS * 2];
  const char *columns[STRIPS];
  UNROLL
  for (int i = 0; i < SLABS * 2; i++)
    rows[i].seek (operands, tile, tile.row + i * 8 + lane / 4);
  UNROLL
  for (int j = 0; j < STRIPS; j++)
    columns[j] = operands.b[j / OWN_STRIPS]
                 + (b_batch_offset (tile.batch)
                    + min (tile.column + j % OWN_STRIPS * 8 + lane / 4, N - 1) * B_PITCH)
                     * SIZE;

  constexpr int RUN = DEPTH * 4 * CHUNK;
#pragma unroll 1
  for (int first = threadIdx.x / 32 * RUN; first < K; first += WARPS * RUN) {
    uint4 a[DEPTH][SLABS * 2], b[DEPTH][STRIPS];
    int k = first + lane % 4 * CHUNK;
    UNROLL
    for (int i = 0; i < STRIPS * DEPTH; i++)
      b[i % DEPTH][i / DEPTH] =
        load_chunk<B_ALIGNMENT, true> (columns[i / DEPTH], k + i % DEPTH * 4 * CHUNK);
    UNROLL
    for (int i = 0; i < SLABS * 2 * DEPTH; i++)
      a[i % DEPTH][i / DEPTH] =
        load_chunk<A_ALIGNMENT, false> (rows[i / DEPTH].start, k + i % DEPTH * 4 * CHUNK);

    UNROLL
    for (int i = 0; i < DEPTH * SLABS * STRIPS; i++) {
      int d = i / (SLABS * STRIPS), slab = i / STRIPS % SLABS, strip = i % STRIPS;
      uint4 upper = round_operand<SIZE> (a[d][slab * 2]);
      uint4 lower = round_operand<SIZE> (a[d][slab * 2 + 1]);
      uint4 terms = round_operand<SIZE> (b[d][strip]);
      mma (sums[slab][strip], make_uint4 (upper.x, lower.x, upper.y, lower.y), terms.x, terms.y);
      mma (sums[slab][strip], make_uint4 (upper.z, lower.z, upper.w, lower.w), terms.z, terms.w);
    }
  }
}

extern "C" __global__ void
__launch_bounds__ (WARPS * 32, 1)
  product (const Operands operands, const __grid_constant__ FbArgs args)
{
  auto partial = (float (*)[TILE_M][PITCH])shared_memory;
  int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  TileWalk<TILE_M, TILE_N / PRODUCTS> walk;
  Tile tile;

  await_inputs ();
  if (!walk.find (operands, blockIdx.x, tile))
    return;

  float sums[SLABS][STRIPS][4] = {};
  multiply (operands, tile, sums);
  UNROLL
  for (int i = 0; i < SLABS * 2 * STRIPS; i++) {
    const float *pair = &sums[i / STRIPS / 2][i % STRIPS][i / STRIPS % 2 * 2];
    *(float2 *)&partial[warp][i / STRIPS * 8 + lane / 4][i % STRIPS * 8 + lane % 4 * 2] =
      make_float2 (pair[0], pair[1]);
  }
  __syncthreads ();

  float amax = 0;
  for (int at = threadIdx.x; at < TILE_M * OWN_STRIPS; at += WARPS * 32) {
    int down = at / OWN_STRIPS, across = at % OWN_STRIPS * 8;
    float runs[PRODUCTS][8] = {};
    UNROLL
    for (int i = 0; i < WARPS * PRODUCTS * 2; i++) {
      int product = i / 2 % PRODUCTS, left = product * OWN_STRIPS * 8 + across + i % 2 * 4;
      float4 part = *(const float4 *)&partial[i / 2 / PRODUCTS][down][left];
      float *to = runs[product] + i % 2 * 4;
      to[0] += part.x, to[1] += part.y, to[2] += part.z, to[3] += part.w;
    }
    if (tile.row + down < tile.row_end && tile.column + across < N)
      finish_run (args, tile.batch, result_row (operands, tile.row + down), tile.column + across,
                  runs[0], amax, runs[PRODUCTS - 1]);
  }
  finish_amax (args, amax);
}

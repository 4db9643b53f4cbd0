/* A product with few rows, whose time is that of reading b once. The warps of a block split the
 * terms of one narrow tile, and load straight into the tensor cores' registers: a sum may take its
 * terms in any order, so 16 neighbouring bytes can stand for those that a lane ought to hold. */

#include "gpu/products/tiles.cu"
#include "gpu/products/widen.cu"

constexpr int SLABS = TILE_M / 16, STRIPS = TILE_N / 8;
/* In a gate, half of the columns are each product's. */
constexpr int PITCH = TILE_N + 8, OWN_STRIPS = STRIPS / PRODUCTS;
/* The terms in 16 bytes of b, and the chunks of 16 bytes that they fill once they are wide. */
constexpr int CHUNK = 128 / B_BITS, WIDE = SIZE * 8 / B_BITS;

/* The 16 bytes from term @k on, with zeros past the row's end. */
template <int BITS, int ALIGNMENT, bool ONCE>
DEVICE uint4
load_chunk (const char *row, int k)
{
  constexpr int SIZES = ALIGNMENT | int (K * (i64)BITS / 8), WORD = SIZES & -SIZES;
  using Word = typename FbWord<WORD>::Type;
  const Word *from = (const Word *)(row + to_bytes<BITS> (k));
  union {
    uint4 chunk;
    Word words[16 / WORD];
  } v = {};

  UNROLL
  for (int i = 0; i < 16 / WORD; i++)
    if (k + i * WORD * 8 / BITS < K)
      v.words[i] = ONCE && WORD == 16 ? __ldcs (from + i) : __ldg (from + i);
  return v.chunk;
}

struct Column {
  const char *start;
#if NARROW
  Scaler scaler;
#endif

  DEVICE void seek (const Operands &operands, const FbArgs &args, int product, int batch, int at)
  {
    i64 offset = b_batch_offset (batch) + min (at, N - 1) * B_PITCH;

    start = operands.b[product] + to_bytes<B_BITS> (offset);
#if NARROW
    scaler.seek (args, product, batch, at);
#endif
  }

  /* The @nth 16 bytes that the tensor cores take, of a @chunk that starts at term @k. */
  DEVICE uint4 convert (const FbArgs &args, uint4 chunk, int nth, int k) const
  {
#if NARROW
    unsigned low = nth ? chunk.z : chunk.x, high = nth ? chunk.w : chunk.y;
    auto scaling = [&] (int i) {
      int term = nth * 8 + i * 2;
      return GRAIN > 1 ? scaler.of_run (args, k + term / GRAIN * GRAIN)
                       : scaler.at<false> (args, k + term);
    };
    if constexpr (B_BITS == 4)
      return widen_nibbles ((&chunk.x)[nth], scaling (0));
    return { widen<0, 1> (low, scaling (0)), widen<2, 3> (low, scaling (1)),
             widen<0, 1> (high, scaling (2)), widen<2, 3> (high, scaling (3)) };
#else
    return round_operand<SIZE> (chunk);
#endif
  }
};

DEVICE void
multiply (const Operands &operands, const FbArgs &args, const Tile &tile,
          float (&sums)[SLABS][STRIPS][4])
{
  int lane = threadIdx.x % 32;
  Row rows[SLABS * 2];
  Column columns[STRIPS];
  UNROLL
  for (int i = 0; i < SLABS * 2; i++)
    rows[i].seek (operands, tile, tile.row + i * 8 + lane / 4);
  UNROLL
  for (int j = 0; j < STRIPS; j++)
    columns[j].seek (operands, args, j / OWN_STRIPS, tile.batch,
                     tile.column + j % OWN_STRIPS * 8 + lane / 4);

  constexpr int SPAN = DEPTH * 4 * CHUNK;
#pragma unroll 1
  for (int first = threadIdx.x / 32 * SPAN; first < K; first += WARPS * SPAN) {
    uint4 a[DEPTH * WIDE][SLABS * 2], b[DEPTH][STRIPS];
    auto term = [&] (int depth) { return first + (depth * 4 + lane % 4) * CHUNK; };
    UNROLL
    for (int i = 0; i < STRIPS * DEPTH; i++)
      b[i % DEPTH][i / DEPTH] =
        load_chunk<B_BITS, B_ALIGNMENT, true> (columns[i / DEPTH].start, term (i % DEPTH));
    UNROLL
    for (int i = 0; i < SLABS * 2 * DEPTH * WIDE; i++) {
      int part = i % (DEPTH * WIDE), row = i / (DEPTH * WIDE);
      a[part][row] = load_chunk<SIZE * 8, A_ALIGNMENT, false> (
        rows[row].start, term (part / WIDE) + part % WIDE * (16 / SIZE));
      if constexpr (B_BITS == 4)
        a[part][row] = pair_as_nibbles (a[part][row]);
    }

    UNROLL
    for (int i = 0; i < DEPTH * WIDE * STRIPS; i++) {
      int part = i / STRIPS, strip = i % STRIPS;
      uint4 terms =
        columns[strip].convert (args, b[part / WIDE][strip], part % WIDE, term (part / WIDE));
      UNROLL
      for (int slab = 0; slab < SLABS; slab++) {
        uint4 upper = round_operand<SIZE> (a[part][slab * 2]);
        uint4 lower = round_operand<SIZE> (a[part][slab * 2 + 1]);
        mma (sums[slab][strip], make_uint4 (upper.x, lower.x, upper.y, lower.y), terms.x, terms.y);
        mma (sums[slab][strip], make_uint4 (upper.z, lower.z, upper.w, lower.w), terms.z, terms.w);
      }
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

  fb_await_previous ();
  if (!walk.find (operands, blockIdx.x, tile))
    return;

  float sums[SLABS][STRIPS][4] = {};
  if (threadIdx.x < TILE_M && tile.row + threadIdx.x < tile.row_end)
    prefetch_addends<TILE_N / PRODUCTS> (
      args, tile.batch, result_row (operands, tile, tile.row + threadIdx.x), tile.column);
  multiply (operands, args, tile, sums);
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
      finish_run (args, tile.batch, result_row (operands, tile, tile.row + down),
                  tile.column + across, runs[0], amax, runs[PRODUCTS - 1]);
  }
  finish_amax (args, amax);
}

/* A product with the operands' places swapped: the columns of b are the tensor cores' 64 rows, and
 * the rows of a are their columns, of which there may be as few as 8. Since b passes through
 * registers, it may lie either way and be narrower than a.
 *
 * A block takes one tile, and one of SPLITS ranges of its terms. One warp fills a ring of
 * stages, and with REORDERS_A another passes each on to those that multiply. */

#include "gpu/products/boxes.cu"
#include "gpu/products/reorder.cu"
#include "gpu/products/swap-ab-sums.cu"

/* Only a whole warpgroup can give its registers to the others. */
constexpr bool LENDS_REGISTERS = THREADS == CONSUMERS + 128;
/* a has more than one line of 128 bytes for each of b's if b is narrower. */
constexpr int A_LINES = PARTS / 4, A_BYTES = TILE_M * 128, B_BYTES = TILE_N * 128;
constexpr int STAGE = PRODUCTS * B_BYTES + A_LINES * A_BYTES;
constexpr bool BY_ROWS = GATHER || !HAS_TMA;
constexpr unsigned long long B_POLICY = EVICTS_B_FIRST ? EVICT_FIRST : EVICT_NORMAL;

struct Ring {
  unsigned base;
  int slot = 0, parity = 0;

  DEVICE unsigned b (int product) const { return base + slot * STAGE + product * B_BYTES; }

  DEVICE unsigned a (int line) const { return b (PRODUCTS) + line * A_BYTES; }

  DEVICE unsigned full (int at) const { return base + RING_BYTES + at * 8; }

  DEVICE unsigned empty (int at) const { return full (STAGES + at); }

  /* For the consumers. */
  DEVICE unsigned ready (int at) const { return full (REORDERS_A * 2 * STAGES + at); }

  DEVICE void advance ()
  {
    slot = slot + 1 == STAGES ? 0 : slot + 1;
    parity ^= slot == 0;
  }

  DEVICE void release (int at) const
  {
    /* Without wgmma, nothing has waited for the last loads. */
    if constexpr (HAS_TMA && !WGMMA)
      fence_async_proxy ();
    __syncwarp ();
    if (threadIdx.x % 32 == 0)
      barrier_arrive (empty (at));
  }
};

/* The first term of this block's range or, with 1, of the next one's. */
DEVICE int
first_term (const Tile &tile, int next)
{
  long long steps = ceil_div (count_terms (tile), TERMS);
  return int (steps * (blockIdx.x % SPLITS + next) / SPLITS) * TERMS;
}

/* What the ring will hold first can be on its way while the kernel before this one ends. */
DEVICE void
prefetch (const TensorMaps &maps, const Tile &tile)
{
  int k = first_term (tile, 0) + threadIdx.x % 32 * TERMS;

  if (threadIdx.x % 32 < STAGES && k < first_term (tile, 1)) {
    UNROLL
    for (int i = 0; i < PRODUCTS * TILE_N / BOX_COLUMNS; i++)
      prefetch_box (maps.b[i % PRODUCTS],
                    corner_at<SIDE_B> (tile, tile.column + i / PRODUCTS * BOX_COLUMNS, k),
                    B_POLICY);
  }
}

DEVICE void
load_boxes (const TensorMaps &maps, const Tile &tile, const Ring &ring, int k)
{
  constexpr int A_BOXES = A_ALONG_K ? 1 : TILE_M / 64;
  unsigned full = ring.full (ring.slot);

  barrier_expect (full, GATHER ? PRODUCTS * B_BYTES : STAGE);
  UNROLL
  for (int i = 0; i < PRODUCTS * TILE_N / BOX_COLUMNS; i++)
    load_operand<SIDE_B> (maps.b[i % PRODUCTS], tile, tile.column + i / PRODUCTS * BOX_COLUMNS, k,
                          ring.b (i % PRODUCTS) + i / PRODUCTS * BOX_BYTES, full, B_POLICY);
  UNROLL
  for (int i = 0; i < (GATHER ? 0 : A_LINES * A_BOXES); i++)
    load_operand<SIDE_A> (maps.a, tile, tile.row + i / A_LINES * 64, k + i % A_LINES * (128 / SIZE),
                          ring.a (i % A_LINES) + i / A_LINES * SLAB, full);
}

DEVICE void
copy_b (const Operands &operands, const Tile &tile, const Ring &ring, int k)
{
  UNROLL
  for (int i = 0; i < PRODUCTS * TILE_N / 4; i++) {
    Chunk<B_ALONG_K, B_BITS> chunk (i / PRODUCTS * 4 + threadIdx.x % 32 / 8, k);
    chunk.copy (ring.b (i % PRODUCTS),
                operands.b[i % PRODUCTS] + to_bytes<B_BITS> (b_batch_offset (tile.batch)), B_PITCH,
                tile.column + chunk.place, N);
  }
}

/* Rows past the tile's end are not copied: rubbish there spoils only their own sums. */
DEVICE void
copy_rows (const Operands &operands, const Tile &tile, const Row *rows, const Ring &ring, int k)
{
  int lane = threadIdx.x % 32;

  UNROLL
  for (int i = 0; i < TILE_M / 4 * A_LINES; i++) {
    int row = i / A_LINES * 4 + lane / 8, line = i % A_LINES;
    if (tile.row + row < tile.row_end)
      rows[i / A_LINES].copy (operands, ring.a (line) + swizzle (row, lane % 8),
                              k + (line * 8 + lane % 8) * (16 / SIZE));
  }
}

DEVICE void
produce (const TensorMaps &maps, const Operands &operands, const Tile &tile, Ring ring)
{
  int lane = threadIdx.x % 32;
  Row rows[TILE_M / 4];

  UNROLL
  for (int i = 0; i < (BY_ROWS ? TILE_M / 4 : 0); i++)
    rows[i].seek (operands, tile, tile.row + i * 4 + lane / 8);
#pragma unroll 1
  for (int k = first_term (tile, 0), end = first_term (tile, 1); k < end;
       k += TERMS, ring.advance ()) {
    barrier_wait (ring.empty (ring.slot), ring.parity ^ 1);
    if constexpr (!HAS_TMA)
      copy_b (operands, tile, ring, k);
    else if (lane == 0)
      load_boxes (maps, tile, ring, k);
    if constexpr (BY_ROWS) {
      copy_rows (operands, tile, rows, ring, k);
      barrier_arrive_after_copies (ring.full (ring.slot));
    }
    __syncwarp ();
  }
  if constexpr (BY_ROWS)
    asm volatile("cp.async.wait_all;" ::: "memory");
}

#if REORDERS_A
DEVICE void
reorder (const Tile &tile, Ring ring)
{
#pragma unroll 1
  for (int k = first_term (tile, 0), end = first_term (tile, 1); k < end;
       k += TERMS, ring.advance ()) {
    barrier_wait (ring.full (ring.slot), ring.parity);
    reorder_terms<A_LINES * TILE_M> (ring.a (0));
    barrier_arrive (ring.ready (ring.slot));
  }
}
#endif

/* The fragments of half a stage or less. With wgmma, one such batch is read and converted while the
 * one before it is multiplied. */
constexpr int BATCH = PARTS > 8 ? 4 : PARTS / 2;
/* The fragments that add to the same sums. */
constexpr int RUN_PARTS = SCALED_RUNS ? PARTS / SCALED_RUNS : PARTS;

DEVICE void
multiply_batch (Sums &sums, uint4 (&b)[PRODUCTS][BATCH], const Ring &ring, int first)
{
#if WGMMA
  UNROLL
  for (int i = 0; i < PRODUCTS * BATCH * 4; i++)
    asm volatile("" : "+r"((&b[i / 4 / BATCH][i / 4 % BATCH].x)[i % 4]));
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  UNROLL
  for (int i = 0; i < BATCH * PRODUCTS; i++) {
    int part = first + i / PRODUCTS;
    wgmma (sums[i % PRODUCTS], b[i % PRODUCTS][i / PRODUCTS],
           describe<A_ALONG_K> (ring.a (part / 4), part % 4), !SCALED_RUNS || part % RUN_PARTS > 0);
  }
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
#else
  int lane = threadIdx.x % 32;
  UNROLL
  for (int i = 0; i < BATCH / 2 * TILE_M / 8; i++) {
    int eight = i % (TILE_M / 8), pair = i / (TILE_M / 8) * 2, part = first + pair;
    uint4 a = load_fragments<false> (ring.a (part / 4)
                                     + swizzle (eight * 8 + lane % 8, part % 4 * 2 + lane / 8));
    UNROLL
    for (int p = 0; p < PRODUCTS; p++) {
      mma (&sums[p][eight * 4], b[p][pair], a.x, a.y);
      mma (&sums[p][eight * 4], b[p][pair + 1], a.z, a.w);
    }
  }
#endif
}

DEVICE void
await_sums (Sums &sums)
{
#if WGMMA
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  UNROLL
  for (int i = 0; i < PRODUCTS * TILE_M / 2; i++)
    asm volatile("" : "+f"(sums[i / (TILE_M / 2)][i % (TILE_M / 2)])::"memory");
#endif
}

DEVICE void
add_run (Sums &sums, Sums &run, int nth, const Fragments *fragments)
{
  await_sums (run);
  UNROLL
  for (int i = 0; i < PRODUCTS * 2; i++) {
    float scale = fragments[i / 2].run_scale (nth, i % 2);

    UNROLL
    for (int j = 0; j < TILE_M / 4; j++) {
      int at = j / 2 * 4 + i % 2 * 2 + j % 2;
      sums[i / 2][at] += run[i / 2][at] * scale;
    }
  }
}

DEVICE void
consume (const FbArgs &args, const Tile &tile, Ring ring, int warp, Sums &sums)
{
  /* With few rows it matters more to refill a stage soon than to keep the tensor cores busy. */
  constexpr bool DRAINS = !WGMMA || TILE_M <= 64;
  Fragments fragments[PRODUCTS];
  uint4 b[2][PRODUCTS][BATCH];
  Sums runs[PARTS / RUN_PARTS] = {};
  int previous = -1;

  UNROLL
  for (int p = 0; p < PRODUCTS; p++)
    fragments[p].seek (args, p, tile.batch, tile.column + warp * 16, first_term (tile, 0));
#pragma unroll 1
  for (int k = first_term (tile, 0), end = first_term (tile, 1); k < end;
       k += TERMS, ring.advance ()) {
    UNROLL
    for (int p = 0; p < PRODUCTS; p++)
      fragments[p].enter (args, k);
    barrier_wait (ring.ready (ring.slot), ring.parity);
    UNROLL
    for (int nth = 0; nth < PARTS / BATCH; nth++) {
      UNROLL
      for (int i = 0; i < PRODUCTS * BATCH; i += 2)
        fragments[i / BATCH].load_two (args, ring.b (i / BATCH), warp, k, nth * BATCH + i % BATCH,
                                       &b[nth % 2][i / BATCH][i % BATCH]);
      multiply_batch (SCALED_RUNS ? runs[nth * BATCH / RUN_PARTS] : sums, b[nth % 2], ring,
                      nth * BATCH);
      if (!DRAINS && nth == 0 && previous >= 0)
        ring.release (previous);
    }
    previous = ring.slot;
    if constexpr (DRAINS) {
      await_sums (sums);
      ring.release (previous);
    }
    UNROLL
    for (int nth = 0; nth < SCALED_RUNS; nth++)
      add_run (sums, runs[nth], nth, fragments);
  }
  await_sums (sums);
}

extern "C" __global__ void
__launch_bounds__ (THREADS, RESIDENT)
  product (const Operands operands, const __grid_constant__ FbArgs args,
           const __grid_constant__ TensorMaps maps)
{
  Ring ring = { (shared_base () + 1023) & ~1023 };
  int warp = __shfl_sync (ALL_LANES, threadIdx.x / 32, 0);
  TileWalk<TILE_M, TILE_N> walk;
  Tile tile;

  if (threadIdx.x < STAGES) {
    barrier_init (ring.full (threadIdx.x), BY_ROWS * 32 + HAS_TMA);
    barrier_init (ring.empty (threadIdx.x), WARPS);
    if (REORDERS_A)
      barrier_init (ring.ready (threadIdx.x), 32);
    barrier_publish ();
  }
  if (HAS_TMA && threadIdx.x / 32 == 1 && threadIdx.x % 32 < PRODUCTS + !GATHER)
    prefetch_map (threadIdx.x % 32 < PRODUCTS ? maps.b[threadIdx.x % 32] : maps.a);
  if (HAS_TMA && !GROUPED && !IS_IMAGE<SIDE_B> && warp == WARPS
      && walk.find (operands, blockIdx.x / SPLITS, tile))
    prefetch (maps, tile);
  __syncthreads ();
  fb_await_previous ();
  if (!walk.find (operands, blockIdx.x / SPLITS, tile))
    return;

  if (warp >= WARPS) {
    if constexpr (LENDS_REGISTERS)
      asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(GATHER ? 104 : 40));
    if (warp == WARPS)
      produce (maps, operands, tile, ring);
#if REORDERS_A
    if (warp == WARPS + 1)
      reorder (tile, ring);
#endif
  } else {
    if constexpr (LENDS_REGISTERS)
      asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(GATHER ? 200 : 232));

    for (int row = tile.row + threadIdx.x;
         ENDS_HERE && blockIdx.x % SPLITS == 0 && row < min (tile.row + TILE_M, tile.row_end);
         row += CONSUMERS)
      prefetch_addends<TILE_N> (args, tile.batch, result_row (operands, tile, row), tile.column);

    Sums sums = {};
    consume (args, tile, ring, warp, sums);
    if constexpr (ENDS_HERE) {
      /* The sums take the ring's place. */
      sync_consumers ();
      store_sums (sums, tile, warp, shared_at<float> (ring.base));
      finish_tile (operands, args, tile, shared_at<float> (ring.base));
    } else {
      store_sums (sums, tile, warp, operands.partials + (long long)blockIdx.x * SUMS);
    }
  }
}

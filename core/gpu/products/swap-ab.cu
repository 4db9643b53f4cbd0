/* A product with the operands' places swapped: the columns of b are the tensor cores' 64 rows, and
 * the rows of a are their columns, of which there may be as few as 8. Since b passes through
 * registers, it may lie either way and be narrower than a.
 *
 * A block takes one tile, and one of SPLITS ranges of its terms. One warp fills a ring of
 * stages. The ranges' sums meet in the shared memory of a cluster or, unless CLUSTERED, in the
 * workspace, where the kernel "finish" adds them. Either way their order is fixed. */

#include "gpu/products/boxes.cu"
#include "gpu/products/fragments.cu"

/* Whole warpgroups multiply, so the columns past TILE_N are made of rubbish, and never stored. */
constexpr int PADDED_N = ceil_div (TILE_N, 64) * 64, WARPS = PADDED_N / 16, CONSUMERS = WARPS * 32;
/* Only a whole warpgroup can give its registers to the others. */
constexpr bool LENDS_REGISTERS = THREADS == CONSUMERS + 128;
/* a has more than one line of 128 bytes for each of b's if b is narrower. */
constexpr int A_LINES = PARTS / 4, A_BYTES = TILE_M * 128, B_BYTES = TILE_N * 128;
constexpr int STAGE = PRODUCTS * B_BYTES + A_LINES * A_BYTES;
constexpr bool BY_ROWS = GATHER || !HAS_TMA;
constexpr bool ENDS_HERE = SPLITS == 1 || CLUSTERED;
constexpr int PITCH = ENDS_HERE ? PADDED_N + 4 : PADDED_N, SUMS = PRODUCTS * TILE_M * PITCH;

using Sums = float[PRODUCTS][TILE_M / 2];

struct Ring {
  unsigned base;
  int slot = 0, parity = 0;

  DEVICE unsigned b (int product) const { return base + slot * STAGE + product * B_BYTES; }

  DEVICE unsigned a (int line) const { return b (PRODUCTS) + line * A_BYTES; }

  DEVICE unsigned full (int at) const { return base + RING_BYTES + at * 8; }

  DEVICE unsigned empty (int at) const { return full (STAGES + at); }

  DEVICE void advance ()
  {
    slot = slot + 1 == STAGES ? 0 : slot + 1;
    parity ^= slot == 0;
  }

  DEVICE void release (int at) const
  {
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

DEVICE unsigned long long
b_policy (const Operands &operands)
{
  return operands.evicts_b_first ? EVICT_FIRST : EVICT_NORMAL;
}

/* What the ring will hold first can be on its way while the kernel before this one ends. */
DEVICE void
prefetch (const TensorMaps &maps, const Operands &operands, const Tile &tile)
{
  int k = first_term (tile, 0) + threadIdx.x % 32 * TERMS;

  if (threadIdx.x % 32 < STAGES && k < first_term (tile, 1)) {
    UNROLL
    for (int i = 0; i < PRODUCTS * TILE_N / BOX_COLUMNS; i++)
      prefetch_box (maps.b[i % PRODUCTS],
                    corner_at<SIDE_B> (tile, tile.column + i / PRODUCTS * BOX_COLUMNS, k),
                    b_policy (operands));
  }
}

DEVICE void
load_boxes (const TensorMaps &maps, const Operands &operands, const Tile &tile, const Ring &ring,
            int k)
{
  constexpr int A_BOXES = A_ALONG_K ? 1 : TILE_M / 64;
  unsigned full = ring.full (ring.slot);

  barrier_expect (full, GATHER ? PRODUCTS * B_BYTES : STAGE);
  UNROLL
  for (int i = 0; i < PRODUCTS * TILE_N / BOX_COLUMNS; i++)
    load_operand<SIDE_B> (maps.b[i % PRODUCTS], tile, tile.column + i / PRODUCTS * BOX_COLUMNS, k,
                          ring.b (i % PRODUCTS) + i / PRODUCTS * BOX_BYTES, full,
                          b_policy (operands));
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
    Chunk<B_ALONG_K, B_BITS / 8> chunk (i / PRODUCTS * 4 + threadIdx.x % 32 / 8, k);
    chunk.copy (ring.b (i % PRODUCTS),
                operands.b[i % PRODUCTS] + b_batch_offset (tile.batch) * (B_BITS / 8), B_PITCH,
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
      load_boxes (maps, operands, tile, ring, k);
    if constexpr (BY_ROWS) {
      copy_rows (operands, tile, rows, ring, k);
      barrier_arrive_after_copies (ring.full (ring.slot));
    }
    __syncwarp ();
  }
  if constexpr (BY_ROWS)
    asm volatile("cp.async.wait_all;" ::: "memory");
}

/* Half a stage. With wgmma, one half is read and converted while the other is multiplied. */
constexpr int BATCH = PARTS / 2;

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
           describe<A_ALONG_K> (ring.a (part / 4), part % 4), true);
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
consume (const FbArgs &args, const Tile &tile, Ring ring, int warp, Sums &sums)
{
  /* With few rows it matters more to refill a stage soon than to keep the tensor cores busy. */
  constexpr bool DRAINS = !WGMMA || TILE_M <= 64;
  Fragments fragments[PRODUCTS];
  uint4 b[2][PRODUCTS][BATCH];
  int previous = -1;

  UNROLL
  for (int p = 0; p < PRODUCTS; p++)
    fragments[p].seek (args, p, tile.batch, tile.column + warp * 16);
#pragma unroll 1
  for (int k = first_term (tile, 0), end = first_term (tile, 1); k < end;
       k += TERMS, ring.advance ()) {
    barrier_wait (ring.full (ring.slot), ring.parity);
    UNROLL
    for (int half = 0; half < 2; half++) {
      UNROLL
      for (int i = 0; i < PRODUCTS * BATCH; i += 2)
        fragments[i / BATCH].load_two (args, ring.b (i / BATCH), warp, k, half * BATCH + i % BATCH,
                                       &b[half][i / BATCH][i % BATCH]);
      multiply_batch (sums, b[half], ring, half * BATCH);
      if (!DRAINS && half == 0 && previous >= 0)
        ring.release (previous);
    }
    previous = ring.slot;
    if constexpr (DRAINS) {
      await_sums (sums);
      ring.release (previous);
    }
  }
  await_sums (sums);
}

/* As [product][row][PITCH]. */
DEVICE void
store_sums (const Sums &sums, const Tile &tile, int warp, float *to)
{
  int top = threadIdx.x % 4 * 2;

  UNROLL
  for (int i = 0; i < PRODUCTS * TILE_M / 2; i++) {
    int product = i / (TILE_M / 2), at = i % (TILE_M / 2), row = top + at / 4 * 8 + at % 2;
    if (ENDS_HERE || tile.row + row < tile.row_end)
      to[(product * TILE_M + row) * PITCH + warp * 16 + own_column (at / 2 % 2)] =
        sums[product][at];
  }
}

/* V columns of a row. Neighbouring threads take runs that are neighbours in the result. */
struct Run {
  static constexpr int V = ENDS_HERE && COLUMNS_ADJOIN ? RUN : 8;
  static constexpr int ACROSS = TILE_N / V, COUNT = TILE_M * ACROSS;
  int row, column;
  float cells[PRODUCTS][V] = {};

  DEVICE Run (int at)
      : row (COLUMNS_ADJOIN ? at / ACROSS : at % TILE_M),
        column ((COLUMNS_ADJOIN ? at % ACROSS : at / TILE_M) * V)
  {
  }

  DEVICE bool is_in (const Tile &tile) const
  {
    return tile.row + row < tile.row_end && tile.column + column < N;
  }

  DEVICE void add (const float *sums)
  {
    constexpr int WIDTH = V < 4 ? V : 4;
    using Word = typename FbWord<WIDTH * 4>::Type;

    UNROLL
    for (int i = 0; i < PRODUCTS * V; i += WIDTH) {
      Word word = *(const Word *)&sums[(i / V * TILE_M + row) * PITCH + column + i % V];
      UNROLL
      for (int j = 0; j < WIDTH; j++)
        cells[i / V][i % V + j] += __uint_as_float (((unsigned *)&word)[j]);
    }
  }

  DEVICE void finish (const Operands &operands, const FbArgs &args, const Tile &tile, float &amax)
  {
    finish_run (args, tile.batch, result_row (operands, tile, tile.row + row), tile.column + column,
                cells[0], amax, cells[PRODUCTS - 1]);
  }
};

DEVICE void
sync_consumers ()
{
  asm volatile("bar.sync 1, %0;" ::"n"(CONSUMERS) : "memory");
}

/* A cluster's barrier does not wait for the threads that have ended. */
DEVICE void
sync_splits ()
{
  if constexpr (SPLITS > 1)
    cluster_sync ();
  else
    sync_consumers ();
}

/* The blocks of a cluster share the tile's runs. */
DEVICE void
finish_tile (const Operands &operands, const FbArgs &args, const Tile &tile, const float *sums)
{
  constexpr int UNROLLED = Run::COUNT >= 4 * SPLITS * CONSUMERS ? 4 : 1;
  float amax = 0;

  sync_splits ();
#pragma unroll UNROLLED
  for (int at = (threadIdx.x / 32 * SPLITS + blockIdx.x % SPLITS) * 32 + threadIdx.x % 32;
       at < Run::COUNT; at += SPLITS * CONSUMERS) {
    Run run (at);
    if (!run.is_in (tile))
      continue;
    UNROLL
    for (int split = 0; split < SPLITS; split++) {
      const float *theirs = sums;
      if constexpr (SPLITS > 1)
        asm("mapa.u64 %0, %1, %2;" : "=l"(theirs) : "l"(sums), "r"(split));
      run.add (theirs);
    }
    run.finish (operands, args, tile, amax);
  }
  finish_amax (args, amax);
  /* The others may still be reading this block's sums. */
  if constexpr (SPLITS > 1)
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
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
    barrier_publish ();
  }
  if (HAS_TMA && threadIdx.x / 32 == 1 && threadIdx.x % 32 < PRODUCTS + !GATHER)
    prefetch_map (threadIdx.x % 32 < PRODUCTS ? maps.b[threadIdx.x % 32] : maps.a);
  if (HAS_TMA && !GROUPED && !IS_IMAGE<SIDE_B> && warp == WARPS
      && walk.find (operands, blockIdx.x / SPLITS, tile))
    prefetch (maps, operands, tile);
  __syncthreads ();
  fb_await_previous ();
  if (!walk.find (operands, blockIdx.x / SPLITS, tile))
    return;

  if (warp >= WARPS) {
    if constexpr (LENDS_REGISTERS)
      asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(GATHER ? 104 : 40));
    if (warp == WARPS)
      produce (maps, operands, tile, ring);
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

#if FINISH_LANES
/* FINISH_LANES threads add up each run, and a tile has gridDim.y blocks. */
extern "C" __global__ void __launch_bounds__ (256)
  finish (const Operands operands, const __grid_constant__ FbArgs args)
{
  TileWalk<TILE_M, TILE_N> walk;
  Tile tile;

  fb_await_previous ();
  if (!walk.find (operands, blockIdx.x, tile))
    return;

  int at = (blockIdx.y * 256 + threadIdx.x) / FINISH_LANES, first = threadIdx.x % FINISH_LANES;
  Run run (at);
  bool is_real = at < Run::COUNT && run.is_in (tile);
  float amax = 0;

#pragma unroll 8
  for (int split = first; split < first + ceil_div (SPLITS, FINISH_LANES) * FINISH_LANES;
       split += FINISH_LANES)
    if (is_real && split < SPLITS)
      run.add (operands.partials + ((long long)blockIdx.x * SPLITS + split) * SUMS);
  UNROLL
  for (int lanes = 1; lanes < FINISH_LANES; lanes *= 2) {
    UNROLL
    for (int i = 0; i < PRODUCTS * 8; i++)
      run.cells[i / 8][i % 8] += __shfl_xor_sync (ALL_LANES, run.cells[i / 8][i % 8], lanes);
  }
  if (is_real && first == 0)
    run.finish (operands, args, tile, amax);
  finish_amax (args, amax);
}
#endif

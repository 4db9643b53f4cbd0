/* A persistent product for sm_90a. One warpgroup fills a ring of stages; two multiply from it.
 *
 * A stage holds 128 bytes of terms for TILE_M rows of a in slabs of 64, and for TILE_N columns of
 * b in boxes of B_BOX. In a gate, half of those columns are each product's.
 *
 * With TAKE_TURNS each of the two warpgroups has a tile of its own, and runs its epilogue while the
 * other multiplies; otherwise they share one larger tile. Two blocks in a cluster work on
 * neighbouring tiles, and each loads half of the operand that they have in common. */

#include "gpu/products/boxes.cu"

constexpr int TERMS = 128 / SIZE, A_SLABS = TILE_M / 64, STAGE = (TILE_M + TILE_N) * 128;
constexpr int B_BOXES = TILE_N / B_BOX, RESULT_COLUMNS = TILE_N / PRODUCTS;
constexpr int SHARERS = TAKE_TURNS ? 1 : 2, OWN_SLABS = A_SLABS / SHARERS;
constexpr int CLUSTER = CLUSTER_M * CLUSTER_N;
/* The copy engine takes boxes alone, so threads copy rows that lie apart. */
constexpr bool BY_ROWS = GATHER || WINDOWS;

/* The tiles that have been claimed, and the clusters that have found none left. The last of those
 * clears both for the next launch. */
__device__ unsigned claimed_tiles, idle_clusters;

struct Ring {
  unsigned base;
  int slot = 0, parity = 0;

  DEVICE unsigned stage () const { return base + slot * STAGE; }

  DEVICE unsigned staging (int warp) const { return base + STAGES * STAGE + warp * STAGING_BYTES; }

  DEVICE unsigned full (int at) const { return staging (8) + at * 8; }

  DEVICE unsigned empty (int at) const { return full (STAGES + at); }

  DEVICE unsigned turn (int warpgroup) const { return full (2 * STAGES + warpgroup); }

  DEVICE unsigned posts () const { return turn (2); }

  DEVICE void advance (int count)
  {
    slot += count % STAGES;
    parity ^= (count / STAGES + (slot >= STAGES)) & 1;
    slot -= slot >= STAGES ? STAGES : 0;
  }

  /* Tells every block that writes to the slot that this warp is done with it. */
  DEVICE void release (int at) const
  {
    int lane = threadIdx.x % 32;
    if (CLUSTER == 1 && lane == 0)
      barrier_arrive (empty (at));
    if (CLUSTER > 1 && lane < CLUSTER)
      asm volatile("{ .reg .b32 there; mapa.shared::cluster.u32 there, %0, %1;"
                   "mbarrier.arrive.shared::cluster.b64 _, [there]; }" ::"r"(empty (at)),
                   "r"(lane)
                   : "memory");
  }
};

/* This block's tiles, in order.
 *
 * Those of a grouped matmul take unequal times. If they were dealt out beforehand, the blocks that
 * share an expert's weights would drift apart until each read them from memory by itself. So one
 * thread of a cluster claims the next tile when it is needed, and posts its number to the others.
 */
struct Schedule {
  static constexpr int POSTS = 16; /* more than the tiles that the ring can span */
  unsigned posts;
  TileWalk<TILE_M * CLUSTER_M, RESULT_COLUMNS * CLUSTER_N> walk;

  static DEVICE bool claims () { return GROUPED && threadIdx.x == 0 && blockIdx.x % CLUSTER == 0; }

  DEVICE void post (int nth, unsigned number) const
  {
    UNROLL
    for (int block = 0; block < CLUSTER; block++)
      asm volatile(
        "{ .reg .b32 there; mapa.shared::cluster.u32 there, %0, %1;"
        "st.relaxed.cluster.shared::cluster.b64 [there], %2; }" ::"r"(posts + nth % POSTS * 8),
        "r"(block), "l"((unsigned long long)nth << 32 | number)
        : "memory");
  }

  DEVICE int number (int nth) const
  {
    if (!GROUPED || nth == 0)
      return blockIdx.x / CLUSTER + nth * (gridDim.x / CLUSTER);

    unsigned long long found;
    while ((found = shared_at<volatile unsigned long long> (posts)[nth % POSTS]) >> 32 != nth)
      __nanosleep (20);
    return __shfl_sync (ALL_LANES, int (found), 0);
  }

  DEVICE bool find (const Operands &operands, int nth, Tile &tile)
  {
    if (!walk.find (operands, number (nth), tile))
      return false;
    tile.row += blockIdx.x % CLUSTER_M * TILE_M;
    tile.column += blockIdx.x % CLUSTER_N * RESULT_COLUMNS;
    /* The copy engine is slow to fill in zeros, so the last tile overlaps the one before it where
     * its boxes stay aligned. Both then store the same cells. */
    if (!GROUPED && M >= TILE_M && (A_ALONG_K || M % 8 == 0))
      tile.row = min (tile.row, M - TILE_M);
    if (!SCALES_SUMS && N >= RESULT_COLUMNS && (B_ALONG_K || N % 8 == 0))
      tile.column = min (tile.column, N - RESULT_COLUMNS);
    return true;
  }
};

/* The slabs of a that hold any row of @tile. The others are neither loaded nor multiplied. */
DEVICE int
live_slabs (const Tile &tile)
{
  if constexpr (!GROUPED)
    return A_SLABS;
  return max (0, min (A_SLABS, (tile.row_end - tile.row + 63) >> 6));
}

/* The @nth box of an operand that READERS blocks need. */
template <Side SIDE, int READERS>
DEVICE void
share_box (const TensorMap &map, const Tile &tile, int first, int k, unsigned to, unsigned barrier,
           int nth)
{
  if (READERS == 1 || nth % 2 == blockIdx.x % 2)
    load_operand<SIDE, (READERS > 1)> (map, tile, first, k, to, barrier);
}

DEVICE void
produce (const TensorMaps &maps, const Operands &operands, Ring ring)
{
  Schedule schedule = { ring.posts () };
  Tile tile;
  int thread = threadIdx.x, nth = 0;

  while (schedule.find (operands, nth++, tile)) {
    unsigned claimed = 0;
    int live = live_slabs (tile);
    Row rows[TILE_M / 16];
    if constexpr (BY_ROWS) {
      UNROLL
      for (int i = 0; i < TILE_M / 16; i++)
        rows[i].seek (operands, tile, tile.row + i * 16 + thread / 8);
    }

#pragma unroll 1
    for (int k = 0, end = count_terms (tile); k < end; k += TERMS, ring.advance (1)) {
      unsigned full = ring.full (ring.slot);
      if (schedule.claims () && k == max (0, STEPS - 2) * TERMS)
        claimed = atomicAdd (&claimed_tiles, 1);
      barrier_wait (ring.empty (ring.slot), ring.parity ^ 1);
      if (thread == 0) {
        barrier_expect (full, TILE_N * 128 + (BY_ROWS ? 0 : live) * SLAB);
        UNROLL
        for (int i = 0; i < B_BOXES; i++)
          share_box<SIDE_B, CLUSTER_M> (maps.b[i * B_BOX / RESULT_COLUMNS], tile,
                                        tile.column + i * B_BOX % RESULT_COLUMNS, k,
                                        ring.stage () + (TILE_M + i * B_BOX) * 128, full, i);
        UNROLL
        for (int i = 0; i < A_SLABS; i++)
          if (!BY_ROWS && i < live)
            share_box<SIDE_A, CLUSTER_N> (maps.a, tile, tile.row + i * 64, k,
                                          ring.stage () + i * SLAB, full, i);
      }
      if constexpr (BY_ROWS) {
        UNROLL
        for (int i = 0; i < TILE_M / 16; i++)
          if (i / 4 < live)
            rows[i].copy (operands, ring.stage () + i * 16 * 128 + swizzle (thread / 8, thread % 8),
                          k + thread % 8 * (16 / SIZE));
        barrier_arrive_after_copies (full);
      }
      __syncwarp ();
    }
    if (schedule.claims ())
      schedule.post (nth, gridDim.x / CLUSTER + claimed);
    __syncwarp ();
  }
  /* The warpgroup whose turn it is not must hear of the end too. */
  if (schedule.claims ()) {
    unsigned last = gridDim.x / CLUSTER - 1;

    schedule.post (nth, 0x7fffffff);
    __threadfence ();
    if (atomicInc (&idle_clusters, last) == last)
      atomicExch (&claimed_tiles, 0);
  }
  if constexpr (BY_ROWS)
    asm volatile("cp.async.wait_all;" ::: "memory");
}

DEVICE int
count_steps (const Tile &tile)
{
  return ceil_div (count_terms (tile), TERMS);
}

using Sums = float[OWN_SLABS][TILE_N / 2];

/* Takes a tile's stages from the ring, and multiplies the first @live of this warpgroup's slabs.
 * A branch among the wgmmas would make them wait for each other, so each count has its own loop. */
template <int LIVE>
DEVICE void
multiply (Sums &sums, Ring &ring, int warpgroup, int live, int steps)
{
  if constexpr (GROUPED && LIVE > 0)
    if (live < LIVE)
      return multiply<LIVE - 1> (sums, ring, warpgroup, live, steps);

  int previous = 0;
#pragma unroll 1
  for (int step = 0; step < steps; step++) {
    unsigned a = ring.stage () + warpgroup % SHARERS * SLAB, b = ring.stage () + A_SLABS * SLAB;
    barrier_wait (ring.full (ring.slot), ring.parity);
    if constexpr (LIVE > 0) {
      asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
      UNROLL
      for (int part = 0; part < 4; part++) {
        UNROLL
        for (int i = 0; i < LIVE; i++)
          wgmma (sums[i], describe<A_ALONG_K> (a + i * SHARERS * SLAB, part),
                 describe<B_ALONG_K> (b, part), step > 0 || part > 0);
      }
      asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::
                     : "memory");
    }
    if (step > 0)
      ring.release (previous);
    previous = ring.slot;
    ring.advance (1);
  }

  if (TAKE_TURNS && threadIdx.x % 32 == 0)
    barrier_arrive (ring.turn (warpgroup ^ 1));
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  UNROLL
  for (int i = 0; i < LIVE * TILE_N / 2; i++)
    asm volatile("" : "+f"(sums[i / (TILE_N / 2)][i % (TILE_N / 2)])::"memory");
  ring.release (previous);
}

#if SCALES_SUMS
/* The scales of a thread's sums in one stage: of its two rows in each slab, and of each product. */
struct StageScales {
  float rows[OWN_SLABS][2], columns[PRODUCTS];

  DEVICE void fetch (const FbArgs &args, const Tile &tile, const int *sources, int step)
  {
    int k = min (step * TERMS, K - 1);

    UNROLL
    for (int i = 0; i < OWN_SLABS * 2; i++)
      rows[i / 2][i % 2] = a_scale (args, sources[i], k);
    UNROLL
    for (int p = 0; p < PRODUCTS; p++)
      columns[p] = b_scale (args, p, tile.batch, k, min (tile.column, N - 1));
  }
};

/* Like multiply, for FP8 with block scales. A stage is one block of terms: its sums are made apart,
 * and join the others with their scales. Meanwhile the other warpgroup has the tensor cores. */
DEVICE void
multiply_blocks (const Operands &operands, const FbArgs &args, const Tile &tile, Sums &sums,
                 Ring &ring, int warp, int live)
{
  int share = warp / 4 % SHARERS, sources[OWN_SLABS * 2];
  StageScales coming;

  UNROLL
  for (int i = 0; i < OWN_SLABS * 2; i++) {
    int row = (i / 2 * SHARERS + share) * 64 + warp % 4 * 16 + i % 2 * 8 + threadIdx.x % 32 / 4;
    sources[i] = source_row (operands, tile, tile.row + row);
  }
  UNROLL
  for (int i = 0; i < OWN_SLABS * TILE_N / 2; i++)
    sums[i / (TILE_N / 2)][i % (TILE_N / 2)] = 0;
  coming.fetch (args, tile, sources, 0);
#pragma unroll 1
  for (int step = 0; step < STEPS; step++, ring.advance (1)) {
    unsigned a = ring.stage () + share * SLAB, b = ring.stage () + A_SLABS * SLAB;
    StageScales scales = coming;

    coming.fetch (args, tile, sources, step + 1);
    barrier_wait (ring.full (ring.slot), ring.parity);
    UNROLL
    for (int i = 0; i < OWN_SLABS && i < live; i++) {
      float block[TILE_N / 2];

      asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
      UNROLL
      for (int part = 0; part < 4; part++)
        wgmma (block, describe<true> (a + i * SHARERS * SLAB, part), describe<true> (b, part),
               part > 0);
      asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::
                     : "memory");
      UNROLL
      for (int j = 0; j < TILE_N / 2; j++) {
        asm volatile("" : "+f"(block[j])::"memory");
        sums[i][j] +=
          block[j] * (scales.rows[i][j / 2 % 2] * scales.columns[j * 2 / RESULT_COLUMNS]);
      }
    }
    ring.release (ring.slot);
  }
  if (TAKE_TURNS && threadIdx.x % 32 == 0)
    barrier_arrive (ring.turn (warp / 4 ^ 1));
}
#endif

DEVICE void
consume (const Operands &operands, const FbArgs &args, Ring ring, int warp)
{
  int warpgroup = warp / 4, lane = threadIdx.x % 32, share = warpgroup % SHARERS;
  Schedule schedule = { ring.posts () };
  Tile tile;
  float amax = 0;

  for (int nth = TAKE_TURNS ? warpgroup : 0; schedule.find (operands, nth, tile);
       nth += TAKE_TURNS ? 2 : 1) {
    int row = tile.row + (lane / 16 % OWN_SLABS * SHARERS + share) * 64 + warp % 4 * 16 + lane % 16;
    int target = row < tile.row_end ? result_row (operands, tile, row) : -1;
    Sums sums;

    if (target >= 0)
      prefetch_addends<RESULT_COLUMNS> (args, tile.batch, target, tile.column);
    if (TAKE_TURNS && nth > 0) {
      Tile other = tile;
      if constexpr (!EQUAL_DEPTHS)
        schedule.find (operands, nth - 1, other);
      ring.advance (count_steps (other));
    }
    if constexpr (TAKE_TURNS)
      barrier_wait (ring.turn (warpgroup), (nth / 2 ^ warpgroup ^ 1) & 1);

    int live = (live_slabs (tile) + SHARERS - 1 - share) / SHARERS;
#if SCALES_SUMS
    multiply_blocks (operands, args, tile, sums, ring, warp, live);
#else
    multiply<OWN_SLABS> (sums, ring, warpgroup, live, count_steps (tile));
#endif
    finish_sums<OWN_SLABS, TILE_N, UNROLLED> (args, tile.batch, target, tile.column, sums,
                                              shared_at<float> (ring.staging (warp)), amax);
  }
  finish_amax (args, amax);
}

extern "C" __global__ void __launch_bounds__ (384, 1) __cluster_dims__ (CLUSTER, 1, 1)
  product (const Operands operands, const __grid_constant__ FbArgs args,
           const __grid_constant__ TensorMaps maps)
{
  constexpr int PRODUCER_REGISTERS = WINDOWS ? 120 : GATHER ? 56 : 40;
  constexpr int CONSUMER_REGISTERS = (504 - PRODUCER_REGISTERS) / 2;
  Ring ring = { (shared_base () + 1023) & ~1023 };
  int warp = __shfl_sync (ALL_LANES, threadIdx.x / 32, 0);

  if (threadIdx.x == 0) {
    for (int slot = 0; slot < STAGES; slot++) {
      barrier_init (ring.full (slot), BY_ROWS ? 129 : 1);
      barrier_init (ring.empty (slot), 4 * SHARERS * CLUSTER);
    }
    barrier_init (ring.turn (0), 4);
    barrier_init (ring.turn (1), 4);
    barrier_publish ();
  }
  if (warp == 1 && threadIdx.x % 32 < PRODUCTS + !BY_ROWS)
    prefetch_map (threadIdx.x % 32 < PRODUCTS ? maps.b[threadIdx.x % 32] : maps.a);
  if (threadIdx.x < Schedule::POSTS)
    shared_at<unsigned long long> (ring.posts ())[threadIdx.x] = 0;
  cluster_sync ();
  fb_await_previous ();

  if (warp < 4) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(PRODUCER_REGISTERS));
    if (BY_ROWS || warp == 0)
      produce (maps, operands, ring);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(CONSUMER_REGISTERS));
    consume (operands, args, ring, warp - 4);
  }

  /* The other block may still be signalling this one's barriers. */
  if constexpr (CLUSTER > 1)
    cluster_sync ();
}

/* Attention of 16-bit floats for sm_90a. A block stays, and takes piece after piece. One warpgroup
 * fills rings of queries, keys and values; each of the others has 64 rows.
 *
 * While the tensor cores multiply a warpgroup's previous weights with their values, it works out
 * the next weights. */
#include "gpu/attention/results.cuh"
#include "gpu/products/pipeline.cu"

constexpr int WARPGROUPS = TILE_M / 64;

/* A tile is LINES lines, in slabs that hold 64 cells of each. */
template <int LINES, int WIDTH, int SLOTS, int TILES_AT, int BARRIERS_AT> struct Ring {
  static constexpr int SLAB_BYTES = LINES * 128, BYTES = ceil_div (WIDTH, 64) * SLAB_BYTES;
  static constexpr int TILES_END = TILES_AT + SLOTS * BYTES,
                       BARRIERS_END = BARRIERS_AT + SLOTS * 16;
  int slot = 0, parity = 0;

  static DEVICE unsigned base () { return (shared_base () + 1023) & ~1023; }

  DEVICE unsigned tile () const { return base () + 1024 + TILES_AT + slot * BYTES; }

  DEVICE unsigned full () const { return base () + BARRIERS_AT + slot * 16; }

  DEVICE unsigned empty () const { return full () + 8; }

  static DEVICE void initialise ()
  {
    for (Ring ring; ring.slot < SLOTS; ring.slot++) {
      barrier_init (ring.full (), LOADERS);
      barrier_init (ring.empty (), 4 * WARPGROUPS);
    }
  }

  DEVICE void advance ()
  {
    parity ^= slot == SLOTS - 1;
    slot = slot == SLOTS - 1 ? 0 : slot + 1;
  }

  /* For copy_lines, which moves on by multiples of eight lines and eight chunks. */
  static constexpr int distance (int lines, int chunks)
  {
    return lines * 128 + chunks / 8 * SLAB_BYTES;
  }

  DEVICE unsigned place (int line, int chunk) const { return tile () + swizzle (line, chunk); }

  template <typename Copy> DEVICE void fill (Copy copy)
  {
    barrier_wait (empty (), parity ^ 1);
    copy (*this);
    barrier_arrive_after_copies (full ());
    advance ();
  }

  DEVICE void wait () const { barrier_wait (full (), parity); }

  DEVICE void release ()
  {
    if (threadIdx.x % 32 == 0)
      barrier_arrive (empty ());
    advance ();
  }

  /* Tells wgmma of the cells from @offset bytes into the tile on. */
  DEVICE unsigned long long describe (int offset) const
  {
    constexpr unsigned long long SWIZZLE_128 = 1ull << 62, EIGHT_LINES = 1024ull / 16 << 32;

    return SWIZZLE_128 | EIGHT_LINES
           | ((tile () & 0x3ffff) / 16 + (SLAB_BYTES / 16 << 16) + offset / 16);
  }

  /* The 16 cells of each line from @cell on. */
  DEVICE unsigned long long across (int cell, int first_line) const
  {
    return describe (cell / 64 * SLAB_BYTES + cell % 64 * SIZE + first_line * 128);
  }
};

typedef Ring<TILE_M, FULL_DEPTH, QUERY_STAGES, 0, 0> Queries;
typedef Ring<TILE_N, FULL_DEPTH, STAGES, Queries::TILES_END, Queries::BARRIERS_END> Keys;
typedef Ring<TILE_N, FULL_WIDTH, STAGES, Keys::TILES_END, Keys::BARRIERS_END> Values;

/* Pieces are dealt out back and forth, which evens out their falling lengths. */
DEVICE int
nth_piece (int n)
{
  return n * gridDim.x + (n % 2 ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
}

DEVICE void
produce (const Pointers &pointers)
{
  Queries queries;
  Keys keys;
  Values values;

#pragma unroll 1
  for (int n = 0; nth_piece (n) < PIECES; n++) {
    const Work work (pointers, nth_piece (n));

    if (work.start < work.end)
      queries.fill ([&] (auto target) { copy_queries (pointers, work, target); });
#pragma unroll 1
    for (int start = work.start; start < work.end; start += TILE_N) {
      keys.fill ([&] (auto target) { copy_keys (pointers, work, start, target); });
      values.fill ([&] (auto target) { copy_values (pointers, work, start, target); });
    }
  }
  asm volatile("cp.async.wait_all;" ::: "memory");
}

/* Keeps the compiler from moving what reads or writes @sums across this place. */
template <int N>
DEVICE void
pin (float (&sums)[N])
{
  UNROLL
  for (int i = 0; i < N; i++)
    asm volatile("" : "+f"(sums[i])::"memory");
}

/* Waits until no more than LEFT of the products that were started still run. */
template <int LEFT, int N>
DEVICE void
await_product (float (&sums)[N])
{
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(LEFT) : "memory");
  pin (sums);
}

struct Consumer {
  const int warpgroup;
  Queries queries;
  Keys keys;
  Values values;
  Softmax softmax;
  float x[CELLS], y[FULL_WIDTH / 2];
  uint4 weights[TILE_N / 16];

  DEVICE void start_scores ()
  {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    UNROLL
    for (int cell = 0; cell < FULL_DEPTH; cell += 16)
      multiply_keys (x, queries.across (cell, warpgroup * 64), keys.across (cell, 0), cell > 0);
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  }

  DEVICE void start_values ()
  {
    softmax.rescale (y);
    pin (y);
    values.wait ();
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    UNROLL
    for (int k = 0; k < TILE_N / 16; k++)
      multiply_values (y, weights[k], values.describe (k * 16 * 128), true);
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  }

  DEVICE void keep_weights ()
  {
    UNROLL
    for (int k = 0; k < TILE_N / 16; k++)
      weights[k] = pack_weights (x + 8 * k);
  }

  DEVICE void attend (const Pointers &pointers, const Work &work)
  {
    const Modifiers first = softmax.load (pointers, work, work.start);

    queries.wait ();
    keys.wait ();
    start_scores ();
    await_product<0> (x);
    keys.release ();
    softmax.weigh (x, first, work.start);
    keep_weights ();
    if (work.start + TILE_N < work.end)
      keys.wait ();

#pragma unroll 1
    for (int start = work.start + TILE_N; start < work.end; start += TILE_N) {
      const Modifiers given = softmax.load (pointers, work, start);

      start_scores ();
      start_values ();
      await_product<1> (x);
      keys.release ();
      softmax.weigh (x, given, start);
      pin (x);
      /* This wait is a loop, which keeps the assembler from moving the next before the softmax. */
      if (start + TILE_N < work.end)
        keys.wait ();
      await_product<0> (y);
      values.release ();
      keep_weights ();
    }

    queries.release ();
    start_values ();
    await_product<0> (y);
    values.release ();
  }

  DEVICE void consume (const Pointers &pointers)
  {
#pragma unroll 1
    for (int n = 0; nth_piece (n) < PIECES; n++) {
      const Work work (pointers, nth_piece (n));

      softmax.begin (work, (threadIdx.x - LOADERS) / 32 * 16);
      UNROLL
      for (int i = 0; i < FULL_WIDTH / 2; i++)
        y[i] = 0;
      if (work.start < work.end)
        attend (pointers, work);
      write_results (pointers, work, softmax, y);
    }
  }
};

extern "C" __global__ void
__launch_bounds__ (LOADERS + 2 * TILE_M, 1) attend (const __grid_constant__ Pointers pointers)
{
  const int warpgroup = __shfl_sync (ALL_LANES, threadIdx.x / 128, 0);

  if (threadIdx.x == 0) {
    Queries::initialise ();
    Keys::initialise ();
    Values::initialise ();
  }
  __syncthreads ();
  fb_await_previous ();

  if (warpgroup == 0) {
    if constexpr (WARPGROUPS > 1)
      asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(PRODUCER_REGISTERS));
    produce (pointers);
  } else {
    if constexpr (WARPGROUPS > 1)
      asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(CONSUMER_REGISTERS));
    Consumer{ warpgroup - 1 }.consume (pointers);
  }
}

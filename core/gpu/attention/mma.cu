/* Attention with mma.sync, for sm_80 and later: 16-bit floats, and f32 as TF32. A block of four
 * warps takes one piece. For prefill each warp has rows of its own. For decoding, where there are
 * few rows, KEY_WARPS warps have the same rows and each a part of every tile of keys. */
#include "gpu/attention/results.cuh"

constexpr int KEY_WARPS = TILE_N / WARP_KEYS, SLABS = TILE_M / 16 / (4 / KEY_WARPS);
/* Lines are an odd number of 16 bytes apart, so that eight of them meet no bank twice. */
constexpr int KEY_PITCH = FULL_DEPTH * SIZE + 16, VALUE_PITCH = FULL_WIDTH * SIZE + 16;
constexpr int STAGE = TILE_N * (KEY_PITCH + VALUE_PITCH);

DEVICE uint4
rounded (uint4 x)
{
  return EXACT ? x : round_operand<SIZE> (x);
}

/* What TF32 keeps of an f32, and the rest. */
DEVICE void
split (unsigned x, unsigned &high, unsigned &low)
{
  high = x & 0xffffe000;
  low = __float_as_uint (__uint_as_float (x) - __uint_as_float (high));
}

/* With EXACT, three products in TF32 give one in f32. They are summed apart from the others, since
 * the tensor cores truncate their sums. */
DEVICE void
multiply (float *sums, uint4 a, unsigned b0, unsigned b1)
{
  if constexpr (!EXACT) {
    mma (sums, a, b0, b1);
  } else {
    uint4 high, low;
    unsigned b_low[2];
    float part[4] = {};

    split (a.x, high.x, low.x);
    split (a.y, high.y, low.y);
    split (a.z, high.z, low.z);
    split (a.w, high.w, low.w);
    split (b0, b0, b_low[0]);
    split (b1, b1, b_low[1]);
    mma (part, low, b0, b1);
    mma (part, high, b_low[0], b_low[1]);
    mma (part, high, b0, b1);
    UNROLL
    for (int i = 0; i < 4; i++)
      sums[i] += part[i];
  }
}

DEVICE void
multiply_keys (float (&x)[SLABS][CELLS], unsigned queries, unsigned keys)
{
  const int lane = threadIdx.x % 32;

  queries += lane % 16 * KEY_PITCH + lane / 16 * 16;
  keys += (lane % 8 + lane / 16 * 8) * KEY_PITCH + lane / 8 % 2 * 16;
#pragma unroll(EXACT ? 1 : 16)
  for (int at = 0; at < FULL_DEPTH * SIZE; at += 32) {
    uint4 a[SLABS];

    UNROLL
    for (int m = 0; m < SLABS; m++)
      a[m] = rounded (load_fragments<false> (queries + m * 16 * KEY_PITCH + at));
    UNROLL
    for (int n = 0; n < WARP_KEYS / 16; n++) {
      const uint4 b = rounded (load_fragments<false> (keys + n * 16 * KEY_PITCH + at));

      UNROLL
      for (int m = 0; m < SLABS; m++) {
        multiply (x[m] + 8 * n, a[m], b.x, b.y);
        multiply (x[m] + 8 * n + 4, a[m], b.z, b.w);
      }
    }
  }
}

DEVICE void
multiply_values (float (&y)[SLABS][FULL_WIDTH / 2], const float (&x)[SLABS][CELLS], unsigned values)
{
  const int lane = threadIdx.x % 32;
  uint4 a[SLABS];

  if constexpr (SIZE == 2) {
    values += lane % 16 * VALUE_PITCH + lane / 16 * 16;
    UNROLL
    for (int k = 0; k < WARP_KEYS / 16; k++) {
      UNROLL
      for (int m = 0; m < SLABS; m++)
        a[m] = pack_weights (x[m] + 8 * k);
      UNROLL
      for (int n = 0; n < FULL_WIDTH / 16; n++) {
        const uint4 b = load_fragments<true> (values + k * 16 * VALUE_PITCH + n * 32);

        UNROLL
        for (int m = 0; m < SLABS; m++) {
          multiply (y[m] + 8 * n, a[m], b.x, b.y);
          multiply (y[m] + 8 * n + 4, a[m], b.z, b.w);
        }
      }
    }
  } else {
    /* The terms of a sum may come in any order, so a thread's two keys serve as it holds them. */
    const unsigned *first = shared_at<unsigned> (values + lane % 4 * 2 * VALUE_PITCH) + lane / 4;

    UNROLL
    for (int k = 0; k < WARP_KEYS / 8; k++) {
      UNROLL
      for (int m = 0; m < SLABS; m++)
        a[m] = rounded ({ __float_as_uint (x[m][4 * k]), __float_as_uint (x[m][4 * k + 2]),
                          __float_as_uint (x[m][4 * k + 1]), __float_as_uint (x[m][4 * k + 3]) });
      UNROLL
      for (int n = 0; n < FULL_WIDTH / 16; n++) {
        const unsigned *even = first + k * 8 * VALUE_PITCH / 4 + n * 16,
                       *odd = even + VALUE_PITCH / 4;
        const uint4 b = rounded ({ even[0], odd[0], even[8], odd[8] });

        UNROLL
        for (int m = 0; m < SLABS; m++) {
          multiply (y[m] + 8 * n, a[m], b.x, b.y);
          multiply (y[m] + 8 * n + 4, a[m], b.z, b.w);
        }
      }
    }
  }
}

/* Where copy_lines puts a chunk of a line. */
template <int PITCH> struct Pitched {
  unsigned start;

  static constexpr int distance (int lines, int chunks) { return lines * PITCH + chunks * 16; }

  DEVICE unsigned place (int line, int chunk) const { return start + distance (line, chunk); }
};

DEVICE void
load_stage (const Pointers &pointers, const Work &work, int start, unsigned stage)
{
  if (start < work.end) {
    copy_keys (pointers, work, start, Pitched<KEY_PITCH>{ stage });
    copy_values (pointers, work, start, Pitched<VALUE_PITCH>{ stage + TILE_N * KEY_PITCH });
  }
  asm volatile("cp.async.commit_group;" ::: "memory");
}

DEVICE void
merge_warps (const Pointers &pointers, const Work &work, const Softmax &softmax,
             const float (&y)[FULL_WIDTH / 2], int part)
{
  float *partials = shared_at<float> (shared_base ());

  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads ();
  write_partials (softmax, y, [&] (int row) {
    return work.has (row) ? partials + (part * TILE_M + row) * PARTIAL : nullptr;
  });
  __syncthreads ();
  for (int i = threadIdx.x; i < TILE_M * QUADS && work.has (i / QUADS); i += LOADERS) {
    const int row = i / QUADS, quad = i % QUADS;
    Quad own;

    UNROLL
    for (int other = 0; other < KEY_WARPS; other++)
      own.merge (partials + (other * TILE_M + row) * PARTIAL, quad);
    if (SPLITS == 1)
      own.write_result (pointers, work.position (row), quad);
    else
      own.write_partial (partial_in_memory (pointers, work.position (row), work.split), quad);
  }
}

extern "C" __global__ void
__launch_bounds__ (LOADERS, BLOCKS) attend (const __grid_constant__ Pointers pointers)
{
  fb_await_previous ();

  const Work work (pointers, blockIdx.x);
  const int warp = threadIdx.x / 32, part = warp % KEY_WARPS,
            first_row = warp / KEY_WARPS * SLABS * 16;
  const unsigned queries = shared_base (), stages = queries + TILE_M * KEY_PITCH;
  Softmax softmax[SLABS];
  float y[SLABS][FULL_WIDTH / 2] = {};

  if (work.start < work.end)
    copy_queries (pointers, work, Pitched<KEY_PITCH>{ queries });
#pragma unroll 1
  for (int i = 0; i < STAGES - 1; i++)
    load_stage (pointers, work, work.start + i * TILE_N, stages + i * STAGE);
  UNROLL
  for (int m = 0; m < SLABS; m++)
    softmax[m].begin (work, first_row + 16 * m);

#pragma unroll 1
  for (int start = work.start, slot = 0; start < work.end; start += TILE_N) {
    const unsigned stage = stages + slot * STAGE;
    const int own_start = start + part * WARP_KEYS;
    float x[SLABS][CELLS] = {};

    asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    __syncthreads ();
    load_stage (pointers, work, start + (STAGES - 1) * TILE_N,
                stages + (slot ? slot - 1 : STAGES - 1) * STAGE);
    slot = slot + 1 < STAGES ? slot + 1 : 0;
    if (!__any_sync (ALL_LANES,
                     softmax[0].sees_any (own_start) || softmax[SLABS - 1].sees_any (own_start)))
      continue;

    const Modifiers given = softmax[0].load (pointers, work, own_start);
    multiply_keys (x, queries + first_row * KEY_PITCH, stage + part * WARP_KEYS * KEY_PITCH);
    UNROLL
    for (int m = 0; m < SLABS; m++) {
      softmax[m].weigh (x[m], m ? softmax[m].load (pointers, work, own_start) : given, own_start);
      softmax[m].rescale (y[m]);
    }
    multiply_values (y, x, stage + TILE_N * KEY_PITCH + part * WARP_KEYS * VALUE_PITCH);
  }

  if constexpr (KEY_WARPS > 1) {
    merge_warps (pointers, work, softmax[0], y[0], part);
  } else {
    UNROLL
    for (int m = 0; m < SLABS; m++)
      write_results (pointers, work, softmax[m], y[m]);
  }
}

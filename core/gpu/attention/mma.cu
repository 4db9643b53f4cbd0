/* Attention with mma.sync, for sm_80 and later: 16-bit floats, and f32 as TF32. A block of four
 * warps takes one piece. For prefill each warp has rows of its own. For decoding, where there are
 * few rows, KEY_WARPS warps have the same rows and each a part of every tile of keys. */
#include "gpu/attention/results.cuh"
#include "gpu/attention/warp-products.cuh"

constexpr int KEY_WARPS = TILE_N / WARP_KEYS, SLABS = TILE_M / 16 / (4 / KEY_WARPS);
constexpr int STAGE = TILE_N * (KEY_PITCH + VALUE_PITCH);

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
    multiply_keys<FULL_DEPTH> (x, queries + first_row * KEY_PITCH,
                               stage + part * WARP_KEYS * KEY_PITCH);
    UNROLL
    for (int m = 0; m < SLABS; m++) {
      softmax[m].weigh (x[m], m ? softmax[m].load (pointers, work, own_start) : given, own_start);
      softmax[m].rescale (y[m]);
    }
    multiply_values<FULL_WIDTH> (y, x, stage + TILE_N * KEY_PITCH + part * WARP_KEYS * VALUE_PITCH);
  }

  if constexpr (KEY_WARPS > 1) {
    merge_warps (pointers, work, softmax[0], y[0], part);
  } else {
    UNROLL
    for (int m = 0; m < SLABS; m++)
      write_results (pointers, work, softmax[m], y[m]);
  }
}

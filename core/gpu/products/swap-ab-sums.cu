/* From the sums of swap-ab.cu to the result. Those of a tile's SPLITS blocks meet in the shared
 * memory of a cluster or, unless CLUSTERED, in the workspace, where the kernel "finish" adds them.
 * Either way their order is fixed. */
#pragma once

#include "gpu/products/fragments.cu"
#include "gpu/products/pipeline.cu"
#include "gpu/products/tiles.cu"

/* Whole warpgroups multiply, so the columns past TILE_N are made of rubbish, and never stored. */
constexpr int PADDED_N = ceil_div (TILE_N, 64) * 64, WARPS = PADDED_N / 16, CONSUMERS = WARPS * 32;
constexpr bool ENDS_HERE = SPLITS == 1 || CLUSTERED;
constexpr int PITCH = ENDS_HERE ? PADDED_N + 4 : PADDED_N, SUMS = PRODUCTS * TILE_M * PITCH;

using Sums = float[PRODUCTS][TILE_M / 2];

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

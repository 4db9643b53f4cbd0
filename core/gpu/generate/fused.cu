/* The entry of a generated kernel. The generator defines the constants and run_row. */

extern "C" __global__ void
__launch_bounds__ (THREADS) fused (const __grid_constant__ FbArgs args, void *partials, int phase)
{
  FB_UNROLL
  for (int repeat = 0; repeat < REPEATS; repeat++) {
    Index row = ((Index)blockIdx.x * REPEATS + repeat) * Team::TEAMS + Team::team ();

    /* Threads past the end repeat the last row, so that they reach the barriers too. */
    run_row (args, partials, phase, row < ROWS ? row : ROWS - 1, row < ROWS);
  }
}

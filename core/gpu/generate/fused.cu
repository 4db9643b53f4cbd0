/* The entry of a generated kernel. The generator defines THREADS and run_block. */

extern "C" __global__ void
__launch_bounds__ (THREADS) fused (const __grid_constant__ FbArgs args, void *partials, int phase)
{
#ifdef FB_OVERLAPS_PREVIOUS
  fb_await_previous ();
#endif
  run_block (args, partials, phase);
}

#include "gpu/call/edges.h"

#define FIRST ((FbExtent)blockIdx.x * blockDim.x + threadIdx.x)
#define STEP ((FbExtent)gridDim.x * blockDim.x)

extern "C" __global__ void
copy_cells (const __grid_constant__ FbCopyArgs args)
{
  fb_copy_cells (&args, FIRST, STEP);
}

/* Offsets get a single block. */
extern "C" __global__ void
guard_indices (const __grid_constant__ FbGuardArgs args)
{
  if (!__syncthreads_or (fb_guard_clamp (&args, FIRST, STEP)))
    return;
  if (args.are_offsets)
    fb_guard_clear (&args, FIRST, STEP);
  /* The host must see the value before the flag. */
  __threadfence_system ();
  __syncthreads ();
  if (threadIdx.x == 0)
    args.faults[0] = args.number;
}

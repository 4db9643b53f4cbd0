#include "gpu/runtime/launch.h"

/* The first driver that can capture an overlapped launch in a graph. */
#define OVERLAPPING_DRIVER 12030

gboolean
fb_launch_grid (const FbGpu *gpu, CUfunction kernel, const FbGrid *grid, CUstream stream,
                void **arguments, GError **error)
{
  CUlaunchAttribute attributes[2];
  CUlaunchConfig config = {
    grid->blocks[0], MAX (grid->blocks[1], 1), 1, grid->threads, 1, 1, grid->shared_bytes, stream,
    attributes
  };
  int driver = 0;

  cuDriverGetVersion (&driver);
  if (grid->overlaps && gpu->arch >= 90 && driver >= OVERLAPPING_DRIVER)
    attributes[config.numAttrs++] =
      (CUlaunchAttribute){ CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                           .value.programmaticStreamSerializationAllowed = 1 };
  if (grid->cluster[0] > 1 || grid->cluster[1] > 1)
    attributes[config.numAttrs++] =
      (CUlaunchAttribute){ CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                           .value.clusterDim = { MAX (grid->cluster[0], 1),
                                                 MAX (grid->cluster[1], 1), 1 } };
  return FB_CUDA (cuLaunchKernelEx (&config, kernel, arguments, NULL), error);
}

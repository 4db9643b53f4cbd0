#pragma once

#include "gpu/runtime/device.h"

typedef struct {
  gint64 blocks[2];
  int threads;
  int shared_bytes;
  int cluster[2]; /* blocks in a cluster; 0 counts as 1 */
  /* The kernel calls fb_await_previous before it touches memory. Where the GPU allows, it may then
   * start while the one before it is still running (programmatic dependent launch). */
  gboolean overlaps;
} FbGrid;

gboolean fb_launch_grid (const FbGpu *gpu, CUfunction kernel, const FbGrid *grid, CUstream stream,
                         void **arguments, GError **error);

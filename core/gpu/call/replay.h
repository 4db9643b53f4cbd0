/* Launches work as a CUDA graph once its addresses come back, as they do in a loop over a caching
 * allocator. The host then pays for one launch, however many kernels there are. */
#pragma once

#include "gpu/runtime/device.h"

typedef struct FbReplays FbReplays;

/* Queues the same work whenever the addresses are the same. It may neither wait nor allocate. */
typedef gboolean (*FbQueue) (gpointer data, CUstream stream, GError **error);

FbReplays *fb_replays_new (FbGpu *gpu, guint n_addresses, FbQueue queue, gpointer data);
void fb_replays_free (FbReplays *self);

/* The caller holds the GPU's lock, and @stream is not being captured. */
gboolean fb_replays_launch (FbReplays *self, const CUdeviceptr *addresses, CUstream stream,
                            GError **error);

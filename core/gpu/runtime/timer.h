/* Times work on the GPU: events around replays of a CUDA graph, with the L2 cache flushed before
 * each. */
#pragma once

#include "gpu/runtime/device.h"

typedef struct {
  double median, min; /* µs */
  int runs;
} FbTime;

/* Queues the work on the GPU's stream, under capture. It must have run once before. */
typedef gboolean (*FbWork) (gpointer data, GError **error);

/* Replays @work @most_runs times, or fewer if they would take more than @budget_us. */
gboolean fb_time (FbGpu *gpu, FbWork work, gpointer data, int most_runs, double budget_us,
                  FbTime *time, GError **error);

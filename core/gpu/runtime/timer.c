#include "gpu/runtime/timer.h"

#define MAX_RUNS 100

typedef struct {
  CUgraph graph;
  CUgraphExec replay;
  CUevent events[2 * MAX_RUNS];
  GBytes *flush;
} Timer;

static void
timer_clear (Timer *t)
{
  for (int i = 0; i < 2 * MAX_RUNS && t->events[i]; i++)
    cuEventDestroy (t->events[i]);
  if (t->replay)
    cuGraphExecDestroy (t->replay);
  if (t->graph)
    cuGraphDestroy (t->graph);
  g_bytes_unref (t->flush);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Timer, timer_clear)

static gboolean
capture (FbGpu *gpu, Timer *t, FbWork work, gpointer data, GError **error)
{
  gboolean is_queued;

  /* Relaxed, since other threads load modules meanwhile. */
  if (!FB_CUDA (cuStreamBeginCapture (gpu->stream, CU_STREAM_CAPTURE_MODE_RELAXED), error))
    return FALSE;
  is_queued = work (data, error);
  return FB_CUDA (cuStreamEndCapture (gpu->stream, &t->graph), is_queued ? error : NULL)
         && is_queued && FB_CUDA (cuGraphInstantiateWithFlags (&t->replay, t->graph, 0), error);
}

/* The flush also keeps the GPU busy while the host queues the replay, so no launch latency is
 * timed. */
static gboolean
replay (FbGpu *gpu, Timer *t, int runs, double *times, GError **error)
{
  for (int i = 0; i < 2 * runs; i++)
    if (!t->events[i] && !FB_CUDA (cuEventCreate (&t->events[i], CU_EVENT_DEFAULT), error))
      return FALSE;
  for (int i = 0; i < runs; i++)
    if (!FB_CUDA (
          cuMemsetD32Async (fb_address (t->flush), 0, g_bytes_get_size (t->flush) / 4, gpu->stream),
          error)
        || !FB_CUDA (cuEventRecord (t->events[2 * i], gpu->stream), error)
        || !FB_CUDA (cuGraphLaunch (t->replay, gpu->stream), error)
        || !FB_CUDA (cuEventRecord (t->events[2 * i + 1], gpu->stream), error))
      return FALSE;
  if (!fb_gpu_wait (gpu, error))
    return FALSE;
  for (int i = 0; i < runs; i++) {
    float milliseconds = 0;

    if (!FB_CUDA (cuEventElapsedTime (&milliseconds, t->events[2 * i], t->events[2 * i + 1]),
                  error))
      return FALSE;
    times[i] = round (milliseconds * 1e5) / 100;
  }
  return TRUE;
}

static int
ascending (const void *a, const void *b)
{
  double x = *(const double *)a, y = *(const double *)b;

  return (x > y) - (x < y);
}

gboolean
fb_time (FbGpu *gpu, FbWork work, gpointer data, int most_runs, double budget_us, FbTime *time,
         GError **error)
{
  FB_GPU_LOCK (gpu);
  g_auto (Timer) t = { .flush = fb_gpu_alloc (gpu, 4 * gpu->l2_bytes, error) };
  double times[MAX_RUNS] = { 0 };
  int runs;

  if (!t.flush || !capture (gpu, &t, work, data, error))
    return FALSE;
  fb_gpu_exclude_others (gpu);
  /* The first replay uploads the graph, so it only tells how many more there is time for. */
  if (!replay (gpu, &t, 1, times, error))
    return FALSE;
  runs = (int)CLAMP (budget_us / times[0], 1, MIN (most_runs, MAX_RUNS));
  if (!replay (gpu, &t, runs, times, error))
    return FALSE;
  qsort (times, runs, sizeof *times, ascending);
  *time = (FbTime){ times[runs / 2], times[0], runs };
  return TRUE;
}

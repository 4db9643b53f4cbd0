#include "cpu/step.h"

#include <stdatomic.h>

/* Elements in a share of work: some tens of µs, which is what waking a thread costs. */
#define SHARE ((gint64)1 << 16)

typedef struct {
  const FbStep *step;
  FbRangeFunc func;
  gpointer data;
  gint64 count, share;
  _Atomic gint64 next;
  GMutex lock;
  GCond idle;
  gint64 helpers;
} Job;

static void
work (Job *job)
{
  while (!fb_step_stopped (job->step)) {
    gint64 begin = atomic_fetch_add (&job->next, job->share);

    if (begin >= job->count)
      return;
    job->func (begin, MIN (begin + job->share, job->count), job->data);
  }
}

static void
help (gpointer data, gpointer unused)
{
  Job *job = data;

  work (job);
  g_mutex_lock (&job->lock);
  job->helpers--;
  g_cond_signal (&job->idle);
  g_mutex_unlock (&job->lock);
}

GThreadPool *
fb_cpu_threads_new (void)
{
  return g_thread_pool_new (help, NULL, (int)g_get_num_processors () - 1, FALSE, NULL);
}

void
fb_step_parallel (FbStep *step, gint64 count, gint64 cost, FbRangeFunc func, gpointer data)
{
  Job job = { step, func, data, count, MAX (SHARE / MAX (cost, 1), 1) };
  gint64 shares = (count + job.share - 1) / job.share;
  gint64 helpers = MIN (shares / 4, g_thread_pool_get_max_threads (step->threads));

  if (helpers == 0) {
    work (&job);
    return;
  }
  g_mutex_init (&job.lock);
  g_cond_init (&job.idle);
  job.helpers = helpers;
  for (gint64 i = 0; i < helpers; i++)
    g_thread_pool_push (step->threads, &job, NULL);
  work (&job);
  g_mutex_lock (&job.lock);
  while (job.helpers > 0)
    g_cond_wait (&job.idle, &job.lock);
  g_mutex_unlock (&job.lock);
  g_cond_clear (&job.idle);
  g_mutex_clear (&job.lock);
}

typedef struct {
  const FbType *types;
  int n_types;
  FbTileFunc func;
  gpointer data;
  gint64 size[FB_MAX_RANK]; /* a tile's extents */
  int order[FB_MAX_RANK];
} Tiling;

static void
visit_tiles (gint64 begin, gint64 end, gpointer data)
{
  const Tiling *tiling = data;
  const FbType *whole = tiling->types;

  for (gint64 tile = begin; tile < end; tile++) {
    FbType tiles[FB_WALK_TYPES];
    gint64 offsets[FB_WALK_TYPES] = { 0 }, rest = tile;

    memcpy (tiles, tiling->types, tiling->n_types * sizeof *tiles);
    for (int i = whole->rank - 1; i >= 0; i--) {
      int axis = tiling->order[i];
      gint64 size = tiling->size[axis], across = (whole->shape[axis] + size - 1) / size;
      gint64 start = rest % across * size;

      rest /= across;
      for (int t = 0; t < tiling->n_types; t++) {
        tiles[t].shape[axis] = MIN (size, whole->shape[axis] - start);
        offsets[t] += start * tiles[t].strides[axis];
      }
    }
    tiling->func (tiles, offsets, tiling->data);
  }
}

void
fb_step_tiles (FbStep *step, const FbType *types, int n_types, FbTileFunc func, gpointer data)
{
  Tiling tiling = { types, n_types, func, data };
  gint64 elements = 1, count = 1;

  fb_type_axis_order (types, tiling.order);
  for (int i = types->rank - 1; i >= 0; i--) {
    int axis = tiling.order[i];
    gint64 size = tiling.size[axis] = MIN (types->shape[axis], SHARE / elements);

    elements *= size;
    count *= (types->shape[axis] + size - 1) / size;
  }
  fb_step_parallel (step, count, elements, visit_tiles, &tiling);
}

static void
copy_tile (const FbType *tiles, const gint64 *offsets, gpointer data)
{
  const FbTensor **ends = data;

  fb_tensor_assign (&(FbTensor){ tiles[0], fb_cpu_at (ends[0], offsets[0]) },
                    &(FbTensor){ tiles[1], fb_cpu_at (ends[1], offsets[1]) });
}

void
fb_step_copy (FbStep *step, const FbTensor *to, const FbTensor *from)
{
  const FbTensor *ends[] = { to, from };

  fb_step_tiles (step, (FbType[]){ to->type, from->type }, 2, copy_tile, ends);
}

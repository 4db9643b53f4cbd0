#include "cpu/step.h"

#include <stdatomic.h>

/* Elements in a share of work: some tens of µs, which is what waking a thread costs. */
#define SHARE ((gint64)1 << 16)

/* OpenBLAS has buffers for this many callers at once. */
#define MAX_THREADS 64

/* Counted by reference: on a busy machine a helper may start only after the work is done, and is
 * then not waited for. */
typedef struct {
  const FbStep *step;
  FbRangeFunc func;
  gpointer data;
  gint64 count, share;
  _Atomic gint64 next;
  GMutex lock;
  GCond idle;
  int helpers; /* at work */
  gboolean done;
} Job;

static void
job_clear (gpointer data)
{
  Job *job = data;

  g_cond_clear (&job->idle);
  g_mutex_clear (&job->lock);
}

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

  g_mutex_lock (&job->lock);
  if (!job->done) {
    job->helpers++;
    g_mutex_unlock (&job->lock);
    work (job);
    g_mutex_lock (&job->lock);
    job->helpers--;
    g_cond_signal (&job->idle);
  }
  g_mutex_unlock (&job->lock);
  g_atomic_rc_box_release_full (job, job_clear);
}

GThreadPool *
fb_cpu_threads_new (void)
{
  return g_thread_pool_new (help, NULL, (int)MIN (g_get_num_processors (), MAX_THREADS) - 1, FALSE,
                            NULL);
}

int
fb_step_count_threads (const FbStep *step)
{
  return g_thread_pool_get_max_threads (step->threads) + 1;
}

void
fb_step_parallel (FbStep *step, gint64 count, gint64 cost, FbRangeFunc func, gpointer data)
{
  Job alone = { step, func, data, count, MAX (SHARE / MAX (cost, 1), 1) };
  double worthwhile = MIN ((double)count * (double)cost / (4 * SHARE), (double)count - 1);
  int helpers = worthwhile < 1 ? 0 : (int)MIN (worthwhile, fb_step_count_threads (step) - 1);

  if (helpers == 0) {
    work (&alone);
    return;
  }

  Job *job = g_atomic_rc_box_dup (sizeof alone, &alone);
  g_mutex_init (&job->lock);
  g_cond_init (&job->idle);
  for (int i = 0; i < helpers; i++)
    g_thread_pool_push (step->threads, g_atomic_rc_box_acquire (job), NULL);
  work (job);
  g_mutex_lock (&job->lock);
  job->done = TRUE;
  while (job->helpers > 0)
    g_cond_wait (&job->idle, &job->lock);
  g_mutex_unlock (&job->lock);
  g_atomic_rc_box_release_full (job, job_clear);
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
  /* Two threads must not write the halves of one byte. */
  if (fb_dtype_is_packed (types->dtype))
    for (gint64 tile = 0; tile < count && !fb_step_stopped (step); tile++)
      visit_tiles (tile, tile + 1, &tiling);
  else
    fb_step_parallel (step, count, elements, visit_tiles, &tiling);
}

static void
copy_tile (const FbType *tiles, const gint64 *offsets, gpointer data)
{
  const FbTensor **ends = data;
  FbTensor to = fb_tensor_borrow (ends[0], &tiles[0], offsets[0]);
  FbTensor from = fb_tensor_borrow (ends[1], &tiles[1], offsets[1]);

  fb_tensor_assign (&to, &from);
}

void
fb_step_copy (FbStep *step, const FbTensor *to, const FbTensor *from)
{
  const FbTensor *ends[] = { to, from };

  fb_step_tiles (step, (FbType[]){ to->type, from->type }, 2, copy_tile, ends);
}

/* Pooling and interpolation, a pixel at a time. */
#include "cpu/image.h"
#include "tensor/scalar.h"

typedef struct {
  const FbStep *step;
  FbImage x, y;
  gint32 *index;         /* or NULL */
  const guint8 *padding; /* a pixel of it */
} Work;

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type. */
#define KEEP_LARGER(name, T)                                                                       \
  FB_VECTORISED static void name (T *restrict best, gint32 *restrict index, const T *x,            \
                                  gint64 count, gint32 cell)                                       \
  {                                                                                                \
    for (gint64 i = 0; i < count; i++) {                                                           \
      int wins = !(x[i] <= best[i]) & !isnan ((double)best[i]);                                    \
      best[i] = wins ? x[i] : best[i];                                                             \
      index[i] = wins ? cell : index[i];                                                           \
    }                                                                                              \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

KEEP_LARGER (keep_larger_f32, float)
KEEP_LARGER (keep_larger_f64, double)
KEEP_LARGER (keep_larger_i64, gint64)

FB_VECTORISED static void
add_weighted (double *restrict sum, const void *x, gint64 count, FbDtype compute, double weight)
{
  if (compute == FB_F32)
    for (gint64 i = 0; i < count; i++)
      sum[i] += weight * ((const float *)x)[i];
  else
    for (gint64 i = 0; i < count; i++)
      sum[i] += weight * ((const double *)x)[i];
}

/* The cell under @tap, or NULL for padding that has a value of its own. */
static const guint8 *
find_cell (const Work *w, gint64 entry, const gint64 *place, const gint64 *tap)
{
  const FbStencil *window = &w->step->prim->params.pool.window;
  gint64 from[FB_MAX_SPATIAL] = { 0 };

  for (int i = 0; i < fb_image_axes (&w->x); i++) {
    from[i] = place[i] * window->stride[i] - window->pre[i] + tap[i];
    if (w->step->prim->params.pool.padding == FB_PAD_EDGE)
      from[i] = CLAMP (from[i], 0, w->x.shape[i] - 1);
  }
  return fb_image_pixel (&w->x, entry, from);
}

static void
pool_max (gint64 begin, gint64 end, gpointer data)
{
  const Work *w = data;
  FbDtype compute = w->step->compute;
  gint64 n = w->x.channels, lowest = fb_f64_to_integer (-INFINITY, w->step->in[0]->type.dtype);
  g_autofree gint32 *unwanted = w->index ? NULL : g_new (gint32, n);

  for (gint64 pixel = begin; pixel < end; pixel++) {
    gint64 place[FB_MAX_SPATIAL] = { 0 }, tap[FB_MAX_SPATIAL] = { 0 };
    gint64 entry = fb_image_locate (&w->y, pixel, place);
    void *best = w->y.data + pixel * w->y.pixel_bytes;
    gint32 *index = w->index ? w->index + pixel * n : unwanted;
    const void *x = find_cell (w, entry, place, tap);

    memcpy (best, x ? x : w->padding, w->y.pixel_bytes);
    memset (index, 0, n * sizeof *index);
    for (gint32 cell = 1; fb_window_next (&w->step->prim->params.pool.window, w->x.n_axes, tap);
         cell++) {
      x = find_cell (w, entry, place, tap);
      x = x ? x : w->padding;
      if (compute == FB_F32)
        keep_larger_f32 (best, index, x, n, cell);
      else if (compute == FB_F64)
        keep_larger_f64 (best, index, x, n, cell);
      else
        keep_larger_i64 (best, index, x, n, cell);
    }
    /* Padding of -inf loses to every integer, and by itself gives the least one of the dtype. */
    for (gint64 i = 0; compute == FB_I64 && i < n; i++)
      if (((gint64 *)best)[i] == G_MININT64)
        ((gint64 *)best)[i] = w->step->in[0]->type.dtype == FB_BOOL ? 0 : lowest;
  }
}

static void
pool_average (gint64 begin, gint64 end, gpointer data)
{
  const Work *w = data;
  const FbParams *params = &w->step->prim->params;
  gint64 n = w->x.channels;
  g_autofree double *sum = g_new (double, n);

  for (gint64 pixel = begin; pixel < end; pixel++) {
    gint64 place[FB_MAX_SPATIAL] = { 0 }, tap[FB_MAX_SPATIAL] = { 0 }, cells = 0;
    gint64 entry = fb_image_locate (&w->y, pixel, place);

    memset (sum, 0, n * sizeof *sum);
    do {
      const guint8 *x = find_cell (w, entry, place, tap);

      if (x || params->pool.mode == FB_POOL_AVG_INCLUDE) {
        add_weighted (sum, x ? x : w->padding, n, w->step->compute, 1);
        cells++;
      }
    } while (fb_window_next (&params->pool.window, w->x.n_axes, tap));
    for (gint64 i = 0; cells > 0 && i < n; i++)
      sum[i] /= (double)cells;
    fb_row_store_f64 (w->y.data + pixel * w->y.pixel_bytes, sum, 0, 1, n, w->step->compute);
  }
}

void
fb_cpu_pool (FbStep *step)
{
  const FbParams *params = &step->prim->params;
  const FbTensor *x = fb_step_stage (step, step->in[0], step->compute, FB_CHANNELS_LAST);
  FbTensor *y = fb_step_draft (step, 0, step->compute, FB_CHANNELS_LAST);
  FbTensor *index = fb_step_draft (step, 1, FB_I32, FB_CHANNELS_LAST);
  FbType type = fb_prim_output (step->prim)->type, pixel = FB_TYPE (step->compute, type.shape[1]);
  FbTensor *padding = fb_step_scratch (step, &pixel);
  gint64 cost = type.shape[1];

  type = fb_type (step->compute, type.rank, type.shape);
  if (!step->out[0])
    y = fb_step_scratch (step, &type);
  if (step->error)
    return;
  for (gint64 i = 0; i < type.shape[1]; i++)
    fb_tensor_set (padding, i, params->pool.padding == FB_PAD_NEG_INF ? -INFINITY : 0);
  for (int i = 0; i < type.rank - 2; i++)
    cost = MIN (cost, G_MAXINT32) * params->pool.window.size[i];

  Work w = { step, fb_image (x), fb_image (y), index ? (gint32 *)index->data : NULL,
             padding->data };
  fb_step_parallel (step, w.y.pixels, cost,
                    params->pool.mode == FB_POOL_MAX ? pool_max : pool_average, &w);
}

/* The cell at or before where output @o of @axis samples, and in @beyond how far past it that is.
 */
static gint64
sample (const Work *w, int axis, gint64 o, double *beyond)
{
  const FbParams *params = &w->step->prim->params;
  FbFraction origin = params->interpolate.origin[axis], step = params->interpolate.step[axis];
  gint64 den = origin.den * step.den, num = origin.num * step.den + o * step.num * origin.den;
  gint64 cell = num / den, rest = num % den, last = w->x.shape[axis] - 1;

  *beyond = 0;
  if (num < 0 || cell >= last)
    return num < 0 ? 0 : last;
  if (params->interpolate.mode == FB_SAMPLE_LINEAR)
    *beyond = (double)rest / (double)den;
  return cell + (params->interpolate.mode == FB_SAMPLE_ROUND && 2 * rest >= den);
}

static void
interpolate (gint64 begin, gint64 end, gpointer data)
{
  const Work *w = data;
  gint64 n = w->x.channels;
  g_autofree double *sum = g_new (double, n);

  for (gint64 pixel = begin; pixel < end; pixel++) {
    gint64 place[FB_MAX_SPATIAL] = { 0 }, entry = fb_image_locate (&w->y, pixel, place);
    guint8 *y = w->y.data + pixel * w->y.pixel_bytes;
    double beyond[FB_MAX_SPATIAL];

    for (int i = 0; i < fb_image_axes (&w->x); i++)
      place[i] = sample (w, i, place[i], &beyond[i]);
    if (w->step->prim->params.interpolate.mode != FB_SAMPLE_LINEAR) {
      memcpy (y, fb_image_pixel (&w->x, entry, place), w->y.pixel_bytes);
      continue;
    }

    memset (sum, 0, n * sizeof *sum);
    for (int corner = 0; corner < 1 << w->x.n_axes; corner++) {
      gint64 from[FB_MAX_SPATIAL] = { 0 };
      double weight = 1;

      for (int i = 0; i < fb_image_axes (&w->x); i++) {
        from[i] = place[i] + (corner >> i & 1);
        weight *= corner >> i & 1 ? beyond[i] : 1 - beyond[i];
      }
      /* A corner without weight may lie outside, or hold an infinity. */
      if (weight > 0)
        add_weighted (sum, fb_image_pixel (&w->x, entry, from), n, w->step->compute, weight);
    }
    fb_row_store_f64 (y, sum, 0, 1, n, w->step->compute);
  }
}

void
fb_cpu_interpolate (FbStep *step)
{
  const FbTensor *x = fb_step_stage (step, step->in[0], step->compute, FB_CHANNELS_LAST);
  const FbTensor *y = fb_step_draft (step, 0, step->compute, FB_CHANNELS_LAST);

  if (step->error)
    return;

  Work w = { step, fb_image (x), fb_image (y) };
  fb_step_parallel (step, w.y.pixels, 4 * w.y.channels, interpolate, &w);
}

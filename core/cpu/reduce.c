/* Reductions and norms. Sums of floats are kept in f64, so that long rows lose nothing. */
#include "cpu/rows.h"

#define LANES 32

static double
neutral_real (FbReduceMode mode)
{
  if (mode == FB_REDUCE_MIN || mode == FB_REDUCE_MAX)
    return mode == FB_REDUCE_MIN ? INFINITY : -INFINITY;
  return mode == FB_REDUCE_PROD;
}

static inline double
fold_real (FbReduceMode mode, double total, double x)
{
  FbReduceTraits traits = fb_reduce_traits (mode);

  return fb_apply_f64 (traits.step, total, traits.takes_magnitudes ? fabs (x) : x, 0, 0, 0);
}

/* Folds each of @x into a total of its own. */
static inline void
fold_columns (FbReduceMode mode, double *restrict totals, const double *x, gint64 count)
{
#define FOLD(MODE)                                                                                 \
  case MODE:                                                                                       \
    for (gint64 i = 0; i < count; i++)                                                             \
      totals[i] = fold_real (MODE, totals[i], x[i]);                                               \
    break

  switch (mode) {
    FOLD (FB_REDUCE_SUM);
    FOLD (FB_REDUCE_PROD);
    FOLD (FB_REDUCE_MIN);
    FOLD (FB_REDUCE_MAX);
    FOLD (FB_REDUCE_AMAX);
    FOLD (FB_REDUCE_MEAN);
    FOLD (FB_REDUCE_NORM1);
    FOLD (FB_REDUCE_NORM2);
  }
}

/* Folds all of @x into one total, by way of several, so that the processor can work side by side.
 */
FB_VECTORISED static double
fold_reals (FbReduceMode mode, double total, const double *x, gint64 count)
{
  double lanes[LANES];
  gint64 done = 0;

  if (count >= 2 * LANES) {
    for (int i = 0; i < LANES; i++)
      lanes[i] = neutral_real (mode);
    for (; done + LANES <= count; done += LANES)
      fold_columns (mode, lanes, x + done, LANES);
    for (int i = 0; i < LANES; i++)
      total = fold_real (mode == FB_REDUCE_NORM2 ? FB_REDUCE_SUM : mode, total, lanes[i]);
  }
  for (; done < count; done++)
    total = fold_real (mode, total, x[done]);
  return total;
}

static gint64
fold_whole (FbReduceMode mode, gint64 total, gint64 x)
{
  FbReduceTraits traits = fb_reduce_traits (mode);

  return fb_apply_i64 (traits.step, total,
                       traits.takes_magnitudes ? fb_apply_i64 (FB_FN_ABS, x, 0, 0, 0, 0) : x, 0, 0,
                       0);
}

typedef struct {
  const FbStep *step;
  FbRows x, y, scale, bias;
} Work;

static FbDtype
start_totals (const Work *w, FbRun *totals, gint64 count)
{
  FbReduceMode mode = w->step->prim->params.row.mode;
  FbDtype wide = w->step->compute == FB_I64 ? FB_I64 : FB_F64;
  double neutral = neutral_real (mode);

  fb_cpu_load (totals, wide, &(FbTensor){ { FB_F64 }, (guint8 *)&neutral }, 0, 0, count);
  return wide;
}

static void
finish_totals (const Work *w, FbRun *totals, gint64 count)
{
  FbReduceMode mode = w->step->prim->params.row.mode;

  for (gint64 i = 0; mode == FB_REDUCE_MEAN && i < count; i++)
    totals->f64[i] /= (double)w->x.length;
  for (gint64 i = 0; mode == FB_REDUCE_NORM2 && i < count; i++)
    totals->f64[i] = sqrt (totals->f64[i]);
}

static void
reduce_rows (gint64 begin, gint64 end, gpointer data)
{
  const Work *w = data;
  FbReduceMode mode = w->step->prim->params.row.mode;
  FbRun run, total;

  for (gint64 row = begin; row < end; row++) {
    gint64 start = fb_rows_start (&w->x, row);
    FbDtype wide = start_totals (w, &total, 1);

    for (FbWalk walk = w->x.along; fb_walk_next (&walk) && !fb_step_stopped (w->step);) {
      fb_cpu_load (&run, wide, w->x.tensor, start + walk.offset[1], walk.stride[1], walk.count);
      for (gint64 i = 0; wide == FB_I64 && i < walk.count; i++)
        total.i64[0] = fold_whole (mode, total.i64[0], run.i64[i]);
      if (wide == FB_F64)
        total.f64[0] = fold_reals (mode, total.f64[0], run.f64, walk.count);
    }
    finish_totals (w, &total, 1);
    fb_rows_store (&w->y, row, &total, wide);
  }
}

/* Neighbouring rows at once, for when they lie closer together than a row's own elements. */
FB_VECTORISED static void
reduce_columns (const FbType *tiles, const gint64 *offsets, gpointer data)
{
  const Work *w = data;
  FbReduceMode mode = w->step->prim->params.row.mode;
  FbRun run, totals;

  for (FbWalk rows = fb_walk (tiles, 2); fb_walk_next (&rows);) {
    FbDtype wide = start_totals (w, &totals, rows.count);

    for (FbWalk walk = w->x.along; fb_walk_next (&walk) && !fb_step_stopped (w->step);)
      for (gint64 term = 0; term < walk.count; term++) {
        fb_cpu_load (&run, wide, w->x.tensor,
                     offsets[0] + rows.offset[0] + walk.offset[1] + term * walk.stride[1],
                     rows.stride[0], rows.count);
        for (gint64 i = 0; wide == FB_I64 && i < rows.count; i++)
          totals.i64[i] = fold_whole (mode, totals.i64[i], run.i64[i]);
        if (wide == FB_F64)
          fold_columns (mode, totals.f64, run.f64, rows.count);
      }
    finish_totals (w, &totals, rows.count);
    fb_cpu_store (w->y.tensor, offsets[1] + rows.offset[1], rows.stride[1], rows.count, &totals,
                  wide);
  }
}

void
fb_cpu_reduce (FbStep *step)
{
  guint axes = step->prim->params.row.axes;
  Work w = { step, fb_rows (step->in[0], &step->in[0]->type, axes),
             fb_rows (step->out[0], &step->out[0]->type, axes) };

  if (w.x.count >= 8 && fb_walk (&w.x.across, 1).stride[0] < w.x.along.stride[1])
    fb_step_tiles (step, (FbType[]){ w.x.across, step->out[0]->type }, 2, reduce_columns, &w);
  else
    fb_step_parallel (step, w.x.count, w.x.length, reduce_rows, &w);
}

FB_VECTORISED static void
normalise_rows (gint64 begin, gint64 end, gpointer data)
{
  const Work *w = data;
  const FbParams *params = &w->step->prim->params;
  gint64 n = w->x.length;
  g_autofree double *x = g_new (double, 2 * n);
  double *other = x + n;

  for (gint64 row = begin; row < end; row++) {
    fb_rows_load (&w->x, row, x, FB_F64);

    double mean = params->row.centered ? fold_reals (FB_REDUCE_SUM, 0, x, n) / (double)n : 0;
    for (gint64 i = 0; i < n; i++)
      x[i] -= mean;
    double factor =
      1 / sqrt (fold_reals (FB_REDUCE_NORM2, 0, x, n) / (double)n + params->row.epsilon);
    for (gint64 i = 0; i < n; i++)
      x[i] *= factor;

    if (w->scale.tensor) {
      fb_rows_load (&w->scale, row, other, FB_F64);
      for (gint64 i = 0; i < n; i++)
        x[i] *= other[i];
    }
    if (w->bias.tensor) {
      fb_rows_load (&w->bias, row, other, FB_F64);
      for (gint64 i = 0; i < n; i++)
        x[i] += other[i];
    }
    fb_rows_store (&w->y, row, x, FB_F64);
  }
}

void
fb_cpu_norm (FbStep *step)
{
  const FbType *full = &step->in[0]->type;
  guint axes = step->prim->params.row.axes;
  Work w = { step, fb_rows (step->in[0], full, axes), fb_rows (step->out[0], full, axes),
             fb_rows (step->in[1], full, axes), fb_rows (step->in[2], full, axes) };

  if (fb_rows_claim (step, &w.x, 16 * w.x.length))
    fb_step_parallel (step, w.x.count, w.x.length, normalise_rows, &w);
}

/* Reductions and norms. Sums of floats are kept in f64, so that long rows lose nothing. */
#include "cpu/rows.h"

FB_VECTORISED static double
fold_reals (FbReduceMode mode, double total, const double *x, gint64 count)
{
  switch (mode) {
  case FB_REDUCE_SUM:
  case FB_REDUCE_MEAN:
#pragma omp simd reduction(+ : total)
    for (gint64 i = 0; i < count; i++)
      total += x[i];
    break;
  case FB_REDUCE_NORM1:
#pragma omp simd reduction(+ : total)
    for (gint64 i = 0; i < count; i++)
      total += fabs (x[i]);
    break;
  case FB_REDUCE_NORM2:
#pragma omp simd reduction(+ : total)
    for (gint64 i = 0; i < count; i++)
      total += x[i] * x[i];
    break;
  case FB_REDUCE_PROD:
    for (gint64 i = 0; i < count; i++)
      total *= x[i];
    break;
  default:
    for (gint64 i = 0; i < count; i++)
      total = fb_apply_f64 (mode == FB_REDUCE_MIN ? FB_FN_MIN : FB_FN_MAX, total,
                            mode == FB_REDUCE_AMAX ? fabs (x[i]) : x[i], 0, 0, 0);
  }
  return total;
}

static gint64
fold_wholes (FbReduceMode mode, gint64 total, const gint64 *x, gint64 count)
{
  static const FbFunction steps[] = { FB_FN_ADD, FB_FN_MUL, FB_FN_MIN, FB_FN_MAX, FB_FN_MAX };

  for (gint64 i = 0; i < count; i++) {
    gint64 value = mode == FB_REDUCE_AMAX ? fb_apply_i64 (FB_FN_ABS, x[i], 0, 0, 0, 0) : x[i];

    total = fb_apply_i64 (steps[mode], total, value, 0, 0, 0);
  }
  return total;
}

typedef struct {
  const FbStep *step;
  FbRows x, y, scale, bias;
} Work;

static void
reduce_rows (gint64 begin, gint64 end, gpointer data)
{
  const Work *w = data;
  FbReduceMode mode = w->step->prim->params.row.mode;
  FbDtype wide = w->step->compute == FB_I64 ? FB_I64 : FB_F64;
  FbRun run;

  for (gint64 row = begin; row < end; row++) {
    gint64 start = fb_rows_start (&w->x, row), whole = mode == FB_REDUCE_PROD;
    double real = (double)whole;

    if (mode == FB_REDUCE_MIN)
      real = INFINITY, whole = G_MAXINT64;
    else if (mode == FB_REDUCE_MAX)
      real = -INFINITY, whole = G_MININT64;
    for (FbWalk walk = w->x.along; fb_walk_next (&walk) && !fb_step_stopped (w->step);) {
      fb_cpu_load (&run, wide, w->x.tensor, start + walk.offset[1], walk.stride[1], walk.count);
      if (wide == FB_I64)
        whole = fold_wholes (mode, whole, run.i64, walk.count);
      else
        real = fold_reals (mode, real, run.f64, walk.count);
    }
    if (mode == FB_REDUCE_MEAN)
      real /= (double)w->x.length;
    else if (mode == FB_REDUCE_NORM2)
      real = sqrt (real);
    fb_rows_store (&w->y, row, wide == FB_I64 ? (void *)&whole : &real, wide);
  }
}

void
fb_cpu_reduce (FbStep *step)
{
  guint axes = step->prim->params.row.axes;
  Work w = { step, fb_rows (step->in[0], &step->in[0]->type, axes),
             fb_rows (step->out[0], &step->out[0]->type, axes) };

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

#include "tensor/summary.h"

#include "tensor/row.h"

#include <float.h>

/* Loads the runs of a tensor in memory order. The walk's second type counts row-major positions. */
static FbWalk
walk_positions (const FbTensor *tensor)
{
  FbType types[] = { tensor->type, fb_type (FB_F64, tensor->type.rank, tensor->type.shape) };

  return fb_walk (types, 2);
}

static void
load_run (double *values, const FbTensor *tensor, const FbWalk *run)
{
  fb_tensor_read (tensor, run->offset[0], run->stride[0], run->count, values);
}

static void
count_odd_value (gint64 *count, gint64 *first, gint64 position)
{
  if ((*count)++ == 0 || position < *first)
    *first = position;
}

void
fb_tensor_stats (const FbTensor *tensor, FbStats *stats)
{
  FbDtype dtype = tensor->type.dtype;
  double top = fb_dtype_is_float (dtype) ? fb_dtype_max (dtype) : NAN;
  double values[FB_WALK_RUN], mean = 0, squares = 0, seen = 0;
  FbStats s = { .min = INFINITY, .max = -INFINITY, .first_nan = -1, .first_inf = -1 };

  for (FbWalk run = walk_positions (tensor); fb_walk_next (&run);) {
    double sum = 0, run_squares = 0;
    int finite = 0;

    load_run (values, tensor, &run);
    for (gint64 i = 0; i < run.count; i++) {
      double value = values[i];

      if (G_LIKELY (fabs (value) <= DBL_MAX)) {
        values[finite++] = value;
        sum += value / FB_WALK_RUN; /* cannot overflow */
        s.min = MIN (s.min, value);
        s.max = MAX (s.max, value);
        s.zero += value == 0;
        s.saturated += fabs (value) == top;
      } else if (isnan (value)) {
        count_odd_value (&s.nan, &s.first_nan, run.offset[1] + i * run.stride[1]);
      } else {
        count_odd_value (&s.inf, &s.first_inf, run.offset[1] + i * run.stride[1]);
      }
    }
    if (finite == 0)
      continue;

    /* Merging each run's own moments keeps a small deviation about a large mean. */
    double run_mean = sum / finite * FB_WALK_RUN, gap = run_mean - mean;
    double share = finite / (seen + finite);

    for (int i = 0; i < finite; i++)
      run_squares += (values[i] - run_mean) * (values[i] - run_mean);
    squares += run_squares + seen * share * gap * gap;
    mean += gap * share;
    seen += finite;
  }
  s.mean = CLAMP (mean, s.min, s.max);
  s.deviation = s.min == s.max ? 0 : sqrt (squares / seen);
  if (seen == 0)
    s.min = s.max = s.mean = s.deviation = NAN;
  *stats = s;
}

void
fb_tensor_histogram (const FbTensor *tensor, const FbStats *stats, FbHistogram *histogram)
{
  /* Halved, since the whole range of f64 overflows. */
  double low = stats->min / 2, range = stats->max / 2 - low, values[FB_WALK_RUN];

  *histogram = (FbHistogram){ 0 };
  for (FbWalk run = walk_positions (tensor); fb_walk_next (&run);) {
    load_run (values, tensor, &run);
    for (gint64 i = 0; i < run.count; i++) {
      guint64 bits;

      if (!isfinite (values[i]))
        continue;
      memcpy (&bits, &values[i], sizeof bits);

      int linear = range > 0 ? (int)((values[i] / 2 - low) / range * FB_HISTOGRAM_BINS) : 0;
      int octave = (int)(bits >> 52 & 0x7ff) - 1023 - FB_HISTOGRAM_LOW_EXPONENT;

      histogram->linear[CLAMP (linear, 0, FB_HISTOGRAM_BINS - 1)]++;
      histogram->log2[CLAMP (octave, 0, FB_HISTOGRAM_BINS - 1)] += values[i] != 0;
    }
  }
}

static inline float
worse (float kept, float value)
{
  return fabsf (value) > fabsf (kept) || isnan (value) ? value : kept;
}

/* @run lies along one row or one column of cells, from @start on. */
static void
shrink_run (const double *values, gint64 count, gint64 start, gint64 block, float *pixels,
            gint64 step)
{
  for (gint64 i = 0; i < count;) {
    gint64 pixel = (start + i) / block, end = MIN (count, (pixel + 1) * block - start);
    float worst = pixels[pixel * step];

    /* A finite f64 must not show as an infinity. */
    for (; i < end; i++)
      worst = worse (worst, isinf (values[i]) ? values[i] : CLAMP (values[i], -FLT_MAX, FLT_MAX));
    pixels[pixel * step] = worst;
  }
}

void
fb_tensor_shrink (const FbTensor *tensor, gint64 block_rows, gint64 block_columns, float *pixels)
{
  const FbType *type = &tensor->type;
  int row_axis = type->rank - 2;
  const gint64 *shape = type->shape + row_axis, *strides = type->strides + row_axis;
  const gint64 block[] = { block_rows, block_columns };
  const gint64 step[] = { (shape[1] + block_columns - 1) / block_columns, 1 };
  int along = shape[1] == 1 || (shape[0] > 1 && strides[0] < strides[1]) ? 0 : 1, across = !along;
  FbType planes = *type;
  double values[FB_WALK_RUN];

  planes.rank = row_axis;
  memset (pixels, 0, (shape[0] + block_rows - 1) / block_rows * step[0] * sizeof *pixels);
  for (gint64 plane = 0, n_planes = fb_type_count (&planes); plane < n_planes; plane++) {
    gint64 origin = fb_type_offset (&planes, plane);

    for (gint64 line = 0; line < shape[across]; line++)
      for (gint64 start = 0; start < shape[along]; start += FB_WALK_RUN) {
        gint64 count = MIN (FB_WALK_RUN, shape[along] - start);

        fb_tensor_read (tensor, origin + line * strides[across] + start * strides[along],
                        strides[along], count, values);
        shrink_run (values, count, start, block[along],
                    pixels + line / block[across] * step[across], step[along]);
      }
  }
}

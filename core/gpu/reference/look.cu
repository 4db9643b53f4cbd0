/* Answers the viewer. tensor/summary.h says what each figure means. */
#include "gpu/generate/rows.cuh"
#include "gpu/reference/plain.cuh"

typedef FbTeam<256, 256, 1, 1, false> Block;

/* Leaves each block's part in @parts. The sum is scaled, so that it cannot overflow. */
extern "C" __global__ void
stats (const __grid_constant__ FbPlainTensor t, i64 count, double most, FbPartialStats *parts)
{
  const double scale = 1.0 / count;
  double low = FB_INF, high = -FB_INF, sum = 0;
  i64 nan = 0, inf = 0, zero = 0, saturated = 0, first_nan = count, first_inf = count;

  FB_EACH_POSITION (i, count)
  {
    double x = fb_read<double> (t, fb_offset (t, i));

    if (isfinite (x)) {
      low = fmin (low, x);
      high = fmax (high, x);
      sum += x * scale;
      zero += x == 0;
      saturated += fabs (x) == most;
    } else if (x != x) {
      first_nan = nan++ ? first_nan : i;
    } else {
      first_inf = inf++ ? first_inf : i;
    }
  }

  FbPartialStats part = {
    Block::share<FbLeast<double>> (low),   Block::share<FbMost<double>> (high),
    Block::share<FbSum<double>> (sum),     Block::share<FbSum<i64>> (nan),
    Block::share<FbSum<i64>> (inf),        Block::share<FbSum<i64>> (zero),
    Block::share<FbSum<i64>> (saturated),  Block::share<FbLeast<i64>> (first_nan),
    Block::share<FbLeast<i64>> (first_inf)
  };

  if (threadIdx.x == 0)
    parts[blockIdx.x] = part;
}

/* Adds to the two histograms, and leaves in each block's sum the squared deviations, in units of
 * @range, which like @low and @mean is halved so that it cannot overflow. */
extern "C" __global__ void
spread (const __grid_constant__ FbPlainTensor t, i64 count, double low, double range, double mean,
        int low_exponent, unsigned long long *bins, FbPartialStats *parts)
{
  constexpr int BINS = 128;
  __shared__ unsigned own[2 * BINS];
  double squares = 0;

  own[threadIdx.x] = 0;
  __syncthreads ();
  FB_EACH_POSITION (i, count)
  {
    double x = fb_read<double> (t, fb_offset (t, i));

    if (!isfinite (x))
      continue;

    double deviation = range > 0 ? (x / 2 - mean) / range : 0;

    squares += deviation * deviation;
    if (!bins)
      continue;
    atomicAdd (&own[range > 0 ? fb_clamp ((int)((x / 2 - low) / range * BINS), BINS - 1) : 0], 1);
    if (x != 0)
      atomicAdd (
        &own[BINS + fb_clamp ((__double2hiint (x) >> 20 & 0x7ff) - 1023 - low_exponent, BINS - 1)],
        1);
  }
  squares = Block::share<FbSum<double>> (squares);
  if (threadIdx.x == 0)
    parts[blockIdx.x].sum = squares;
  if (bins)
    atomicAdd (&bins[threadIdx.x], own[threadIdx.x]);
}

/* A pixel's bits are rotated left by one, which orders them by magnitude with NaN above all. */
extern "C" __global__ void
shrink (const __grid_constant__ FbPlainTensor t, i64 count, i64 block_rows, i64 block_columns,
        int first, unsigned *pixels)
{
  const i64 rows = t.shape[t.rank - 2], columns = t.shape[t.rank - 1],
            across = (columns + block_columns - 1) / block_columns;

  FB_EACH_POSITION (i, count)
  {
    double x = fb_read<double> (t, first + fb_offset (t, i));
    unsigned bits =
      __float_as_uint (isfinite (x) ? fmin (fmax (x, -3.4028234e38), 3.4028234e38) : x);
    unsigned *pixel =
      &pixels[i / columns % rows / block_rows * across + i % columns / block_columns];

    bits = bits << 1 | bits >> 31;
    if (bits > *pixel)
      atomicMax (pixel, bits);
  }
}

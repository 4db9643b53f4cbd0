/* The reference for reductions, softmax and the norms: a block for each row. Every tensor has the
 * shape of x, with the row's axes last, from @axis on. Sums are kept in f64. */
#include "gpu/generate/rows.cuh"
#include "gpu/reference/plain.cuh"

template <typename U> struct Sum {
  typedef double Type;
};
template <> struct Sum<i64> {
  typedef i64 Type;
};
typedef Sum<T>::Type Wide;

template <typename Combine, typename U>
static __device__ __noinline__ U
share (U x)
{
  __shared__ U parts[32];

  x = FbTeam<32, 32, 1, 1, false>::share<Combine> (x);
  __syncthreads ();
  parts[threadIdx.x / 32] = x;
  __syncthreads ();
  x = parts[0];
  for (int part = 1; part < blockDim.x / 32; part++)
    x = Combine::with (x, parts[part]);
  return x;
}

/* One row of one tensor. */
struct Row {
  const FbPlainTensor &t;
  const int axis;
  const i64 start;

  Row (const FbPlainTensor &tensor, int first, i64 row)
      : t (tensor), axis (first), start (tensor.data ? fb_offset (tensor, row, 0, first) : 0)
  {
  }
  i64 at (i64 i) const
  {
    return start + (axis + 1 == t.rank ? i * t.strides[axis] : fb_offset (t, i, axis, t.rank));
  }
  T value (i64 i, T absent = 0) const { return t.data ? fb_read<T> (t, at (i)) : absent; }
  float bound (i64 i) const { return t.bound ? t.bound[at (i)] : 0; }
  void put (i64 i, T y, float bound) const
  {
    if (t.data)
      fb_write (t, at (i), y, bound);
  }
};

#define EACH_CELL for (i64 i = threadIdx.x; i < args.length; i += blockDim.x)

FB_INLINE float
sum_error (const FbPlainArgs &args)
{
  return FbWide<T>::EPSILON * (32 + 2 * sqrtf (sqrtf (args.length)));
}

FB_INLINE void
reduce (const FbPlainArgs &args, const Row &x, const Row &y)
{
  const int mode = args.variant;
  Wide sum = 0, product = 1, most = FbMost<Wide>::start (), least = FbLeast<Wide>::start (), result;
  double sizes = 0, bounds = 0, widest = 0;

  EACH_CELL
  {
    Wide value = x.value (i);
    float bound = x.bound (i);

    if (fb_reduce_traits ((FbReduceMode)mode).takes_magnitudes)
      value = fb_abs (value);
    sum = FbSum<Wide>::with (sum, mode == FB_REDUCE_NORM2 ? value * value : value);
    product = FbProduct<Wide>::with (product, value);
    most = FbMost<Wide>::with (most, value);
    least = FbLeast<Wide>::with (least, value);
    sizes += fb_size (value);
    bounds += mode == FB_REDUCE_PROD && bound > 0 ? bound / fb_size (value) : bound;
    widest = fmax (widest, (double)bound);
  }
  bounds = share<FbSum<double>> (bounds);
  if (mode == FB_REDUCE_PROD) {
    result = share<FbProduct<Wide>> (product);
    bounds = bounds < 1
               ? fb_size (result) * expm1 (bounds + FbWide<T>::EPSILON * (double)args.length)
               : FB_INF;
  } else if (mode == FB_REDUCE_MIN || mode == FB_REDUCE_MAX || mode == FB_REDUCE_AMAX) {
    result = mode == FB_REDUCE_MIN ? share<FbLeast<Wide>> (least) : share<FbMost<Wide>> (most);
    bounds = share<FbMost<double>> (widest);
  } else {
    result = share<FbSum<Wide>> (sum);
    sizes = share<FbSum<double>> (sizes);
    if (mode == FB_REDUCE_NORM2)
      sizes = result = sqrt ((double)result);
    if (FbWide<T>::EPSILON && bounds < FB_INF)
      bounds = fb_step_bound (fb_size (result), bounds + sum_error (args) * sizes);
    if (mode == FB_REDUCE_MEAN)
      result /= args.length, bounds /= args.length;
  }
  if (threadIdx.x == 0)
    y.put (0, (T)result, bounds + (mode == FB_REDUCE_PROD && FbWide<T>::EPSILON ? 1e-37f : 0));
}

#if REAL
FB_INLINE void
softmax (const FbPlainArgs &args, i64 row)
{
  const Row x (args.in[0], args.axis, row), sinks (args.in[1], args.axis, row),
    y (args.out[0], args.axis, row);
  const T sink = sinks.value (0, -FB_INF);
  double top = sink, widest = sinks.bound (0), sum = 0;

  EACH_CELL
  {
    top = fb_max (top, (double)x.value (i));
    widest = fmax (widest, (double)x.bound (i));
  }
  top = share<FbMost<double>> (top);
  widest = share<FbMost<double>> (widest);

  const T shift = top == -FB_INF ? 0 : top;
  const float common = widest + sum_error (args) + 4 * FbWide<T>::EPSILON * fb_size (shift);

  EACH_CELL sum += exp (x.value (i) - shift);
  sum = share<FbSum<double>> (sum) + exp (sink - shift);
  if (y.t.data)
    EACH_CELL
    {
      T value = x.value (i), weight = sum == 0 ? 0 : exp (value - shift) / (T)sum;
      float error =
        common + x.bound (i) + 4 * FbWide<T>::EPSILON * fminf (fb_size (value - shift), 1000);

      y.put (i, weight, error > 1 ? FB_INF : fb_step_bound (weight, weight * expm1f (error)));
    }
  if (threadIdx.x == 0) {
    T stats = top + log (sum);

    Row (args.out[1], args.axis, row).put (0, stats, fb_step_bound (fb_size (stats), 2 * common));
    Row (args.out[2], args.axis, row).put (0, top, widest);
    Row (args.out[3], args.axis, row).put (0, sum, fb_step_bound (sum, sum * expm1f (2 * common)));
  }
}

FB_INLINE void
norm (const FbPlainArgs &args, i64 row)
{
  const Row x (args.in[0], args.axis, row), scales (args.in[1], args.axis, row),
    biases (args.in[2], args.axis, row);
  const Row y (args.out[0], args.axis, row);
  double mean = 0, variance = 0, widest = 0;

  if (args.mode == FB_PLAIN_LAYER_NORM) {
    EACH_CELL mean += x.value (i);
    mean = share<FbSum<double>> (mean) / args.length;
  }
  EACH_CELL
  {
    double deviation = x.value (i) - mean;

    variance += deviation * deviation;
    widest = fmax (widest, (double)x.bound (i));
  }
  variance = share<FbSum<double>> (variance) / args.length;
  widest = share<FbMost<double>> (widest);

  const double inverse = 1 / sqrt (variance + args.p);
  /* The variance may be taken as the mean square less the squared mean. */
  const float common =
    2 * widest * inverse + sum_error (args) * (1 + mean * mean * inverse * inverse);

  EACH_CELL
  {
    double unit = (x.value (i) - mean) * inverse, scale = scales.value (i, 1),
           bias = biases.value (i);
    T result = unit * scale + bias;
    float bound = (1 + fabs (unit)) * (common * fabs (scale) + scales.bound (i)) + biases.bound (i)
                  + 4 * FbWide<T>::EPSILON * fabs (bias);

    y.put (i, result, common > 0.5f ? FB_INF : fb_step_bound (fb_size (result), bound));
  }
}
#endif

extern "C" __global__ void __launch_bounds__ (1024) rows (const __grid_constant__ FbPlainArgs args)
{
  for (i64 row = blockIdx.x; row < args.count; row += gridDim.x) {
    if (args.mode == FB_PLAIN_REDUCE)
      reduce (args, Row (args.in[0], args.axis, row), Row (args.out[0], args.axis, row));
#if REAL
    else if (args.mode == FB_PLAIN_SOFTMAX)
      softmax (args, row);
    else
      norm (args, row);
#endif
  }
}

/* The reference for primitives that pick cells by their position. */
#include "gpu/reference/plain.cuh"

#define FOR_OUTPUT(k) if (args.out[k].data)

/* A constant's value is in @p, or for integers in @extent. */
FB_PLAIN_KERNEL (constant)
{
  FB_EACH_POSITION (i, 1)
  fb_write (args.out[0], 0, FbWide<T>::EPSILON ? (T)args.p : (T)args.extent, 0);
}

/* The strides of in[0] turn a position into its coordinate. */
FB_PLAIN_KERNEL (index)
{
  FB_EACH_POSITION (i, args.count)
  fb_write (args.out[0], fb_offset (args.out[0], i), (T)fb_offset (args.in[0], i), 0);
}

/* x and the indices have the result's shape, x with stride 0 along the indices' axes and @length
 * along the gathered one. */
FB_PLAIN_KERNEL (gather)
{
  FB_EACH_POSITION (i, args.count)
  {
    i64 index = fb_read<i64> (args.in[1], fb_offset (args.in[1], i));

    index = fb_clamp (index < 0 ? index + args.extent : index, args.extent - 1);
    index = fb_offset (args.in[0], i) + index * args.length;
    fb_write (args.out[0], fb_offset (args.out[0], i), fb_read<T> (args.in[0], index),
              fb_read_bound (args.in[0], index));
  }
}

/* Splits a position of the result into its spatial coordinates and the offset of its plane in x. */
FB_INLINE i64
locate (const FbPlainArgs &args, const FbPlainTensor &y, i64 position, i64 (&at)[FB_MAX_SPATIAL])
{
  for (int axis = y.rank - 1; axis >= 2; axis--) {
    at[axis - 2] = position % y.shape[axis];
    position /= y.shape[axis];
  }
  return fb_offset (args.in[0], position, 0, 2);
}

FB_PLAIN_KERNEL (pool)
{
  const FbPlainTensor &x = args.in[0], &y = args.out[args.out[0].data ? 0 : 1];
  const FbStencil &window = args.window;
  const T lowest = FbWide<T>::EPSILON   ? (T)-FB_INF
                   : x.dtype == FB_BOOL ? 0
                                        : (T)fb_f64_to_integer (-FB_INF, (FbDtype)x.dtype);
  /* Padding of -inf loses even to the least integer of the dtype, which it gives by itself. */
  const T below = FbWide<T>::EPSILON ? lowest : (T)fb_f64_to_integer (-FB_INF, FB_I64);
  const T padding = args.variant == FB_PAD_ZERO ? 0 : below;

  FB_EACH_POSITION (i, args.count)
  {
    i64 at[FB_MAX_SPATIAL], plane = locate (args, y, i, at), best = 0, counted = 0;
    T most = 0;
    double sum = 0, sizes = 0;
    float inherited = 0;

    for (i64 cell = 0; cell < args.length; cell++) {
      i64 offset = plane, rest = cell;
      bool is_inside = true;

      for (int s = x.rank - 3; s >= 0; s--) {
        i64 wanted = at[s] * window.stride[s] - window.pre[s] + rest % window.size[s];
        i64 nearest = fb_clamp (wanted, x.shape[2 + s] - 1);

        rest /= window.size[s];
        offset += nearest * x.strides[2 + s];
        is_inside &= wanted == nearest;
      }

      T value = is_inside || args.variant == FB_PAD_EDGE ? fb_read<T> (x, offset) : padding;

      if (cell == 0 || fb_beats (value, most))
        most = value, best = cell;
      inherited = fmaxf (inherited, fb_read_bound (x, offset));
      sum += value;
      sizes += fb_size (value);
      counted += is_inside || args.mode != FB_POOL_AVG_EXCLUDE;
    }

    float bound = FbWide<T>::EPSILON * (8 + sqrtf (args.length)) * sizes / max (counted, 1LL);
    T mean = sum / max (counted, 1LL);

    most = most < lowest ? lowest : most;
    FOR_OUTPUT (0)
    fb_write (args.out[0], fb_offset (args.out[0], i), args.mode == FB_POOL_MAX ? most : mean,
              inherited + (args.mode == FB_POOL_MAX ? 0 : fb_step_bound (fb_size (mean), bound)));
    FOR_OUTPUT (1) fb_write (args.out[1], fb_offset (args.out[1], i), (T)best, 0);
  }
}

FB_PLAIN_KERNEL (interpolate)
{
  const FbPlainTensor &x = args.in[0];
  const bool is_linear = args.mode == FB_SAMPLE_LINEAR;

  FB_EACH_POSITION (i, args.count)
  {
    i64 at[FB_MAX_SPATIAL], plane = locate (args, args.out[0], i, at);
    FbSample<i64, double> samples[FB_MAX_SPATIAL];
    double sum = 0, sizes = 0;
    T value = 0;
    float inherited = 0;

    for (int s = 0; s < x.rank - 2; s++)
      samples[s] = fb_sample<i64, double> (at[s], args.sampling[s].origin, args.sampling[s].step,
                                           args.sampling[s].unit, x.shape[2 + s]);
    for (int corner = 0; corner < (is_linear ? 1 << (x.rank - 2) : 1); corner++) {
      i64 offset = plane;
      double weight = 1;

      for (int s = 0; s < x.rank - 2; s++) {
        offset += samples[s].cell[corner >> s & 1] * x.strides[2 + s];
        weight *= samples[s].weight[corner >> s & 1];
      }
      value = fb_read<T> (x, offset);
      inherited = fmaxf (inherited, fb_read_bound (x, offset));
      sum += weight * value;
      sizes += fb_size (value);
    }
    fb_write (args.out[0], fb_offset (args.out[0], i), is_linear ? (T)sum : value,
              inherited
                + (is_linear ? fb_step_bound (fb_size (sum), 8 * FbWide<T>::EPSILON * sizes) : 0));
  }
}

/* A thread for each score finds its rank among the token's. in[1] takes each token's @extent
 * choices. */
FB_PLAIN_KERNEL (choose)
{
  const FbPlainTensor &scores = args.in[0];
  const i64 experts = scores.shape[1];

  FB_EACH_POSITION (i, args.count)
  {
    i64 token = i / experts, expert = i % experts, row = token * scores.strides[0], rank = 0;
    T own = fb_read<T> (scores, row + expert * scores.strides[1]);

    for (i64 other = 0; other < experts && rank < args.extent; other++) {
      T rival = fb_read<T> (scores, row + other * scores.strides[1]);

      rank += fb_beats (rival, own) || (other < expert && !fb_beats (own, rival));
    }
    if (rank < args.extent) {
      ((int *)args.in[1].data)[token * args.extent + rank] = expert;
      FOR_OUTPUT (3)
      fb_write (args.out[3], token * args.out[3].strides[0] + rank * args.out[3].strides[1], own,
                0);
      FOR_OUTPUT (4)
      fb_write (args.out[4], fb_offset (args.out[4], token * args.extent + rank), expert, 0);
    }
  }
}

/* A block for each expert lists the choices that name it. Each warp takes one stretch of the
 * @length. */
FB_PLAIN_KERNEL (route)
{
  __shared__ int before[32], own[32];
  const int *choices = (const int *)args.in[1].data;
  const int expert = blockIdx.x, warp = threadIdx.x / 32, lane = threadIdx.x % 32,
            warps = blockDim.x / 32;
  const i64 stretch = (args.length + warps - 1) / warps, start = warp * stretch,
            end = min (start + stretch, args.length);
  int lower = 0, equal = 0, row = 0;

  for (i64 i = start + lane; i < end; i += 32)
    lower += choices[i] < expert, equal += choices[i] == expert;
  for (int distance = 16; distance; distance /= 2)
    lower += __shfl_xor_sync (~0U, lower, distance),
      equal += __shfl_xor_sync (~0U, equal, distance);
  if (lane == 0)
    before[warp] = lower, own[warp] = equal;
  __syncthreads ();
  for (int w = 0; w < warps; w++)
    row += before[w] + (w < warp ? own[w] : 0);
  if (threadIdx.x == 0)
    FOR_OUTPUT (0) fb_write (args.out[0], expert * args.out[0].strides[0], (i64)row, 0);

  for (i64 i = start + lane; i - lane < end; i += 32) {
    bool is_mine = i < end && choices[i] == expert;
    unsigned votes = __ballot_sync (~0U, is_mine);
    i64 place = row + __popc (votes & ((1U << lane) - 1));

    if (is_mine) {
      FOR_OUTPUT (1) fb_write (args.out[1], place * args.out[1].strides[0], i / args.extent, 0);
      FOR_OUTPUT (2) fb_write (args.out[2], place * args.out[2].strides[0], i % args.extent, 0);
    }
    row += __popc (votes);
  }
}

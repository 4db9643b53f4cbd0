/* The reference for products: each is a matrix product of rows and columns that it finds in its own
 * way. A block takes one tile of the result. */
#include "gpu/reference/plain.cuh"

#define EACH(i) FB_UNROLL for (int i = 0; i < 4; i++)

template <int SIDE> struct Place {
  i64 batch, row, column;

  Place (i64 rows, i64 columns)
  {
    i64 across = (columns + SIDE - 1) / SIDE, down = (rows + SIDE - 1) / SIDE;

    column = blockIdx.x % across * SIDE;
    row = blockIdx.x / across % down * SIDE;
    batch = blockIdx.x / across / down;
  }
};

/* The relative error allowed to each of @depth terms. */
FB_INLINE float
term_error (const FbPlainArgs &args, i64 depth)
{
  return FbWide<T>::EPSILON * (8 + sqrtf (depth)) + args.term_error;
}

/* @terms is the sum of the terms' errors. */
FB_INLINE float
sum_bound (const FbPlainArgs &args, T sum, float terms)
{
  /* Tensor cores truncate their running sums, so that error does not cancel. */
  const float drift = (FbWide<T>::EPSILON / 8 + args.step_error) * args.length,
              size = fb_size (sum);

  return FbWide<T>::EPSILON ? fb_step_bound (size, terms + fminf (drift, 0.05f) * size) : 0;
}

#if NARROW
#include "gpu/reference/plain-narrow-tile.cuh"
#else
#include "gpu/reference/plain-tile.cuh"
#endif

FB_INLINE i64
entry (const FbPlainTensor &list, i64 i)
{
  return fb_read<i64> (list, i * list.strides[0]);
}

#define PRODUCT_KERNEL                                                                             \
  extern "C" __global__ void __launch_bounds__ (THREADS)                                           \
    product (const __grid_constant__ FbPlainArgs args)

#if PRODUCT == 0 /* FB_PLAIN_MATMUL */

static __device__ __noinline__ i64
batch_offset (const FbPlainTensor &t, const FbPlainTensor &y, i64 batch)
{
  i64 offset = 0;

  for (int axis = y.rank - 3; axis >= 0; axis--) {
    offset += batch % y.shape[axis] / (y.shape[axis] / t.shape[axis]) * t.strides[axis];
    batch /= y.shape[axis];
  }
  return offset;
}

PRODUCT_KERNEL
{
  const FbPlainTensor &a = args.in[0], &b = args.in[1], &y = args.out[0];
  const int r = y.rank - 2, c = r + 1;
  Tile tile (y.shape[r], y.shape[c]);
  const i64 a_start = batch_offset (a, y, tile.batch), b_start = batch_offset (b, y, tile.batch),
            y_start = batch_offset (y, y, tile.batch);
  i64 limits[3] = { y.shape[r], y.shape[c], args.length };

  FB_UNROLL
  for (int i = 0; i < 3; i++)
    if (args.in[2 + i].data)
      limits[i] = min (limits[i],
                       fb_read<i64> (args.in[2 + i], batch_offset (args.in[2 + i], y, tile.batch)));
  tile.add_lines (
    args, limits[2], [&] (i64 m) { return m < y.shape[r] ? a_start + m * a.strides[r] : -1; },
    a.strides[c], [&] (i64 n) { return n < y.shape[c] ? b_start + n * b.strides[c] : -1; },
    b.strides[r]);
  tile.finish (args, [&] (i64 m, i64 n, T sum, float bound) {
    bool is_padding = m >= limits[0] || n >= limits[1];

    if (m < y.shape[r] && n < y.shape[c])
      fb_write (y, y_start + m * y.strides[r] + n * y.strides[c], is_padding ? (T)args.p : sum,
                is_padding ? 0 : bound);
  });
}

#elif PRODUCT == 1 /* FB_PLAIN_GROUPED */

PRODUCT_KERNEL
{
  const FbPlainTensor &token = args.in[0], &weight = args.in[1], &offsets = args.in[2],
                      &y = args.out[0];
  const i64 rows = y.shape[0], groups = offsets.shape[0];
  const Place<TILE> place (rows, y.shape[1]);
  i64 g = 0;

  /* Finds the last group that starts at or before the tile, if any does. */
  for (i64 past = groups; past - g > 1;) {
    const i64 middle = (g + past) / 2;

    (entry (offsets, middle) <= place.row ? g : past) = middle;
  }
  for (; g < groups && entry (offsets, g) < place.row + TILE; g++) {
    Tile tile (rows, y.shape[1]);
    const i64 first = max (entry (offsets, g), tile.row);
    const i64 end =
      min (g + 1 < groups ? min (entry (offsets, g + 1), rows) : rows, tile.row + TILE);
    const auto token_line = [&] (i64 r) -> i64 {
      if (r < first || r >= end)
        return -1;
      if (args.mode == FB_GROUPED_GATHER)
        r = fb_clamp (entry (args.in[3], r), token.shape[0] - 1);
      return r * token.strides[0];
    };
    const auto weight_line = [&] (i64 n) {
      return n < y.shape[1] ? g % weight.shape[0] * weight.strides[0] + n * weight.strides[2] : -1;
    };

    if (first >= end)
      continue;
    tile.add_lines (args, args.length, token_line, token.strides[1], weight_line,
                    weight.strides[1]);
    tile.finish (args, [&] (i64 r, i64 n, T sum, float bound) {
      if (r < first || r >= end || n >= y.shape[1])
        return;
      if (args.mode == FB_GROUPED_SCATTER)
        r = fb_clamp (entry (args.in[3], r) * args.extent + entry (args.in[4], r), rows - 1);
      fb_write (y, r * y.strides[0] + n * y.strides[1], sum, bound);
    });
  }
}

#elif PRODUCT == 4 /* FB_PLAIN_CONV_WEIGHTS */

/* A row is a channel and a tap, a column a filter, and a term a pixel of dy. */
PRODUCT_KERNEL
{
  const FbPlainTensor &x = args.in[0], &dy = args.in[1], &dw = args.out[0];
  const FbStencil &window = args.window;
  const i64 taps = dw.shape[2] * dw.shape[3] * dw.shape[4], rows = dw.shape[1] * taps;
  const i64 filters = dw.shape[0] / args.extent;
  Tile tile (rows, filters);
  i64 starts[4], origins[4][3];

  EACH (i)
  {
    i64 rest = tile.row + Tile::line (i);

    starts[i] = rest < rows ? (tile.batch * dw.shape[1] + rest / taps) * x.strides[1] : -1;
    FB_UNROLL
    for (int s = 2; s >= 0; s--) {
      origins[i][s] = rest % dw.shape[2 + s] * window.dilation[s] - window.pre[s];
      rest /= dw.shape[2 + s];
    }
  }
  tile.add (args, args.length, [&] (i64 k, i64 *from_a, i64 *from_b) {
    i64 pixel[3], pixel_offset = 0;

    FB_UNROLL
    for (int s = 2; s >= 0; s--) {
      pixel[s] = k % dy.shape[2 + s];
      pixel_offset += pixel[s] * dy.strides[2 + s];
      k /= dy.shape[2 + s];
    }
    EACH (i)
    {
      i64 n = tile.column + Tile::line (i), offset = starts[i] + k * x.strides[0];
      bool is_inside = starts[i] >= 0;

      FB_UNROLL
      for (int s = 0; s < 3; s++) {
        const i64 at = origins[i][s] + pixel[s] * window.stride[s];

        is_inside &= at >= 0 && at < x.shape[2 + s];
        offset += at * x.strides[2 + s];
      }
      if (is_inside)
        from_a[i] = offset;
      if (n < filters)
        from_b[i] = k * dy.strides[0] + (tile.batch * filters + n) * dy.strides[1] + pixel_offset;
    }
  });
  tile.finish (args, [&] (i64 r, i64 n, T sum, float bound) {
    if (r < rows && n < filters)
      fb_write (dw, (tile.batch * filters + n) * dw.strides[0] + fb_offset (dw, r, 1, 5), sum,
                bound);
  });
}

#elif PRODUCT == 5 /* FB_PLAIN_GROUPED_WEIGHTS */

/* A batch is a group, and a term one of its rows. */
PRODUCT_KERNEL
{
  const FbPlainTensor &token = args.in[0], &dy = args.in[1], &offsets = args.in[2],
                      &dw = args.out[0];
  Tile tile (dw.shape[1], dw.shape[2]);
  const i64 first = fb_clamp (entry (offsets, tile.batch), args.length);
  const i64 end =
    tile.batch + 1 < dw.shape[0] ? min (entry (offsets, tile.batch + 1), args.length) : args.length;

  tile.add_lines (
    args, max (end - first, 0LL),
    [&] (i64 k) { return k < dw.shape[1] ? k * token.strides[0] + first * token.strides[1] : -1; },
    token.strides[1],
    [&] (i64 n) { return n < dw.shape[2] ? n * dy.strides[1] + first * dy.strides[0] : -1; },
    dy.strides[0]);
  tile.finish (args, [&] (i64 k, i64 n, T sum, float bound) {
    if (k < dw.shape[1] && n < dw.shape[2])
      fb_write (dw, tile.batch * dw.strides[0] + k * dw.strides[1] + n * dw.strides[2], sum, bound);
  });
}

#else /* the convolutions, whose tensors all have three spatial axes; a batch is a group of        \
         channels */

PRODUCT_KERNEL
{
  constexpr bool TRANSPOSED = PRODUCT == FB_PLAIN_CONV_TRANSPOSE;
  const FbPlainTensor &x = args.in[0], &w = args.in[1], &y = args.out[0];
  const FbStencil &window = args.window;
  const i64 plane = y.shape[2] * y.shape[3] * y.shape[4], rows = y.shape[0] * plane;
  const i64 inputs = x.shape[1] / args.extent, outputs = y.shape[1] / args.extent;
  Tile tile (rows, outputs);
  i64 starts[4], origins[4][3];

  EACH (i)
  {
    i64 rest = tile.row + Tile::line (i);

    starts[i] = rest < rows ? rest / plane * x.strides[0] : -1;
    FB_UNROLL
    for (int s = 2; s >= 0; s--) {
      i64 at = rest % y.shape[2 + s];

      origins[i][s] = TRANSPOSED ? at + window.pre[s] : at * window.stride[s] - window.pre[s];
      rest /= y.shape[2 + s];
    }
  }
  tile.add (
    args, inputs * w.shape[2] * w.shape[3] * w.shape[4], [&] (i64 k, i64 *from_a, i64 *from_b) {
      const i64 c = k % inputs, channel = tile.batch * inputs + c;
      i64 taps[3], tap_offset = 0;

      k /= inputs;
      FB_UNROLL
      for (int s = 2; s >= 0; s--) {
        taps[s] = k % w.shape[2 + s];
        tap_offset += taps[s] * w.strides[2 + s];
        k /= w.shape[2 + s];
      }
      EACH (i)
      {
        i64 n = tile.column + Tile::line (i), offset = starts[i] + channel * x.strides[1];
        bool is_inside = starts[i] >= 0;

        FB_UNROLL
        for (int s = 0; s < 3; s++) {
          i64 at = origins[i][s] + (TRANSPOSED ? -1 : 1) * taps[s] * window.dilation[s];

          if (TRANSPOSED)
            at = at >= 0 && at % window.stride[s] == 0 ? at / window.stride[s] : -1;
          is_inside &= at >= 0 && at < x.shape[2 + s];
          offset += at * x.strides[2 + s];
        }
        if (is_inside)
          from_a[i] = offset;
        if (n < outputs)
          from_b[i] = tap_offset
                      + (TRANSPOSED ? channel * w.strides[0] + n * w.strides[1]
                                    : (tile.batch * outputs + n) * w.strides[0] + c * w.strides[1]);
      }
    });
  tile.finish (args, [&] (i64 r, i64 n, T sum, float bound) {
    if (r < rows && n < outputs)
      fb_write (y,
                r / plane * y.strides[0] + (tile.batch * outputs + n) * y.strides[1]
                  + fb_offset (y, r % plane, 2, 5),
                sum, bound);
  });
}

#endif

/* The reference for products: each is a matrix product of rows and columns that it finds in its own
 * way. A block of 256 threads takes a tile, and each thread 4 by 4 of its cells. */
#include "gpu/kernels/plain.cuh"

constexpr int TILE = FB_PLAIN_TILE, STEP = 16;

#define EACH(i) FB_UNROLL for (int i = 0; i < 4; i++)

struct Tile {
  i64 batch, row, column;
  T sums[4][4] = {};
  float sizes[4][4] = {}; /* of the terms, each times its relative error */

  Tile (i64 rows, i64 columns)
  {
    i64 across = (columns + TILE - 1) / TILE, down = (rows + TILE - 1) / TILE;

    column = blockIdx.x % across * TILE;
    row = blockIdx.x / across % down * TILE;
    batch = blockIdx.x / across / down;
  }

  /* The i-th of the rows, or columns, of the operands that this thread loads. */
  static int line (int i) { return threadIdx.x / STEP + i * (TILE / 4); }

  /* @locate (k, a, b) gives the offsets of this thread's cells of term k, and leaves -1 for a zero.
   */
  template <typename Locate>
  __device__ __forceinline__ void add (const FbPlainArgs &args, i64 depth, Locate locate)
  {
    __shared__ __align__ (16) T left[STEP][TILE + 4], right[STEP][TILE + 4];
    __shared__ __align__ (16) float left_error[STEP][TILE + 4];
    const float error = FbWide<T>::EPSILON * (8 + sqrtf (depth)) + args.term_error;
    const int k = threadIdx.x % STEP, down = threadIdx.x / 16 * 4, across = threadIdx.x % 16 * 4;

    for (i64 start = 0; start < depth; start += STEP) {
      i64 a[4] = { -1, -1, -1, -1 }, b[4] = { -1, -1, -1, -1 };

      if (start + k < depth)
        locate (start + k, a, b);
      __syncthreads ();
      EACH (i)
      {
        T x = a[i] < 0 ? 0 : load (args.in[0], a[i]);

        left[k][line (i)] = x;
        left_error[k][line (i)] =
          fb_size (x) * error + (a[i] < 0 ? 0 : fb_read_bound (args.in[0], a[i]));
        right[k][line (i)] = b[i] < 0 ? 0 : load (args.in[1], b[i]);
      }
      __syncthreads ();
      FB_UNROLL
      for (int s = 0; s < STEP; s++)
        EACH (i) EACH (j) sums[i][j] += left[s][down + i] * right[s][across + j];
      if (args.out[0].bound) {
        FB_UNROLL
        for (int s = 0; s < STEP; s++)
          EACH (i) EACH (j) sizes[i][j] += left_error[s][down + i] * fb_size (right[s][across + j]);
      }
    }
  }

  static T load (const FbPlainTensor &t, i64 offset)
  {
    return t.dtype == FB_BF16 ? (T)fb_load_f32 (t.data, offset, FB_BF16) : fb_read<T> (t, offset);
  }

  /* Calls @store (row, column, sum, bound) for this thread's cells. */
  template <typename Store>
  __device__ __forceinline__ void finish (const FbPlainArgs &args, Store store)
  {
    /* Tensor cores truncate their running sums, so that error does not cancel. */
    const float drift = (FbWide<T>::EPSILON / 8 + args.step_error) * args.length;

    EACH (i) EACH (j)
    {
      float size = fb_size (sums[i][j]);

      store (row + threadIdx.x / 16 * 4 + i, column + threadIdx.x % 16 * 4 + j, sums[i][j],
             FbWide<T>::EPSILON ? fb_step_bound (size, sizes[i][j] + fminf (drift, 0.05f) * size)
                                : 0);
    }
  }
};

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

FB_PLAIN_KERNEL (product)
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
  tile.add (args, limits[2], [&] (i64 k, i64 *from_a, i64 *from_b) {
    EACH (i)
    {
      i64 m = tile.row + Tile::line (i), n = tile.column + Tile::line (i);

      if (m < y.shape[r])
        from_a[i] = a_start + m * a.strides[r] + k * a.strides[c];
      if (n < y.shape[c])
        from_b[i] = b_start + k * b.strides[r] + n * b.strides[c];
    }
  });
  tile.finish (args, [&] (i64 m, i64 n, T sum, float bound) {
    bool is_padding = m >= limits[0] || n >= limits[1];

    if (m < y.shape[r] && n < y.shape[c])
      fb_write (y, y_start + m * y.strides[r] + n * y.strides[c], is_padding ? (T)args.p : sum,
                is_padding ? 0 : bound);
  });
}

#elif PRODUCT == 1 /* FB_PLAIN_GROUPED */

FB_INLINE i64
entry (const FbPlainTensor &list, i64 i)
{
  return fb_read<i64> (list, i * list.strides[0]);
}

FB_PLAIN_KERNEL (product)
{
  const FbPlainTensor &token = args.in[0], &weight = args.in[1], &offsets = args.in[2],
                      &y = args.out[0];
  const i64 rows = y.shape[0], groups = offsets.shape[0];

  for (i64 g = 0; g < groups; g++) {
    Tile tile (rows, y.shape[1]);
    const i64 first = max (entry (offsets, g), tile.row);
    const i64 end =
      min (g + 1 < groups ? min (entry (offsets, g + 1), rows) : rows, tile.row + TILE);
    i64 starts[4];

    if (first >= end)
      continue;
    EACH (i)
    {
      i64 r = tile.row + Tile::line (i);

      if (r < first || r >= end)
        starts[i] = -1;
      else
        starts[i] =
          token.strides[0]
          * (args.mode == FB_GROUPED_GATHER ? fb_clamp (entry (args.in[3], r), token.shape[0] - 1)
                                            : r);
    }
    tile.add (args, args.length, [&] (i64 k, i64 *from_a, i64 *from_b) {
      EACH (i)
      {
        i64 n = tile.column + Tile::line (i);

        if (starts[i] >= 0)
          from_a[i] = starts[i] + k * token.strides[1];
        if (n < y.shape[1])
          from_b[i] =
            g % weight.shape[0] * weight.strides[0] + k * weight.strides[1] + n * weight.strides[2];
      }
    });
    tile.finish (args, [&] (i64 r, i64 n, T sum, float bound) {
      if (r < first || r >= end || n >= y.shape[1])
        return;
      if (args.mode == FB_GROUPED_SCATTER)
        r = fb_clamp (entry (args.in[3], r) * args.extent + entry (args.in[4], r), rows - 1);
      fb_write (y, r * y.strides[0] + n * y.strides[1], sum, bound);
    });
  }
}

#else /* the convolutions, whose tensors all have three spatial axes; a batch is a group of        \
         channels */

FB_PLAIN_KERNEL (product)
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

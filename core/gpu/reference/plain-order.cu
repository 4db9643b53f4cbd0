/* The reference for primitives that work along one axis of tensors in memory. That axis is the last
 * of each tensor here, and @count rows lie along it. The last input is scratch memory. */
#include "gpu/reference/plain.cuh"

#define SCRATCH(type) ((type *)args.in[4].data)

FB_INLINE i64
locate (const FbPlainTensor &t, i64 row, i64 cell)
{
  return fb_offset (t, row, 0, t.rank - 1) + cell * t.strides[t.rank - 1];
}

/* A merge sort of positions, which lie in two arrays by turns. This pass makes runs of twice
 * @extent from the array @variant, by looking for each cell's place in the neighbouring run. */
FB_PLAIN_KERNEL (merge)
{
  const i64 n = args.length, run = args.extent, cells = args.count * n;
  const FbPlainTensor &x = args.in[0];

  FB_EACH_POSITION (i, cells)
  {
    const i64 row = i / n, place = i % n, start = locate (x, row, 0), step = x.strides[x.rank - 1];
    const int *from = SCRATCH (int) + args.variant * cells + row * n;
    const i64 own = run > 1 ? from[place] : place, neighbour = (place / run ^ 1) * run;
    const T value = fb_read<T> (x, start + own * step);
    i64 low = neighbour, high = min (neighbour + run, n);

    while (low < high) {
      const i64 middle = (low + high) / 2, other = run > 1 ? from[middle] : middle;
      const T rival = fb_read<T> (x, start + other * step);
      const bool is_above = fb_beats (rival, value), is_below = fb_beats (value, rival);

      if (is_above || is_below ? is_above == (bool)args.mode : other < own)
        low = middle + 1;
      else
        high = middle;
    }
    SCRATCH (int)
    [!args.variant * cells + row * n + place / (2 * run) * 2 * run + place % run + low -
      neighbour] = own;
  }
}

/* Writes the first @extent of each sorted row. */
FB_PLAIN_KERNEL (take_sorted)
{
  FB_EACH_POSITION (i, args.count * args.extent)
  {
    const i64 row = i / args.extent, place = i % args.extent;
    const i64 position = SCRATCH (int)[(args.variant * args.count + row) * args.length + place];

    if (args.out[0].data)
      fb_write (args.out[0], locate (args.out[0], row, place),
                fb_read<T> (args.in[0], locate (args.in[0], row, position)), 0);
    if (args.out[1].data)
      fb_write (args.out[1], locate (args.out[1], row, place), position, 0);
  }
}

#if REAL
typedef double Sum;
#else
typedef unsigned long long Sum;
#endif

FB_INLINE void
write_sum (const FbPlainTensor &y, i64 offset, Sum sum, float sizes, i64 terms)
{
  const float bound = FbWide<T>::EPSILON * (8 + sqrtf (terms)) * sizes;

  fb_write (y, offset, (T)sum, REAL ? fb_step_bound (fb_size (sum), bound) : 0);
}

/* A block of up to 256 threads for each row, and a stretch of it for each thread. */
FB_PLAIN_KERNEL (scan)
{
  __shared__ Sum sums[256];
  __shared__ float all_sizes[256];
  const i64 stretch = (args.length + blockDim.x - 1) / blockDim.x, first = threadIdx.x * stretch;
  const i64 end = min (first + stretch, args.length);

  for (i64 row = blockIdx.x; row < args.count; row += gridDim.x)
    for (int pass = 0; pass < 2; pass++) {
      Sum sum = 0;
      float sizes = 0;

      for (int before = 0; pass && before < threadIdx.x; before++)
        sum += sums[before], sizes += all_sizes[before];
      for (i64 i = first; i < end; i++) {
        const T term = fb_read<T> (args.in[0], locate (args.in[0], row, i));

        sum += term, sizes += fb_size (term);
        if (pass)
          write_sum (args.out[0], locate (args.out[0], row, i), sum, sizes, i + 1);
      }
      if (!pass)
        sums[threadIdx.x] = sum, all_sizes[threadIdx.x] = sizes;
      __syncthreads ();
    }
}

/* What a scatter has noted of each cell of x, from zeros. With set it is one more than the number
 * of the last update. */
struct Added {
  Sum sum;
  float sizes;
  int terms;
};

/* in[3] has the shape of the updates, and strides that count the cells of x in row-major order. */
FB_PLAIN_KERNEL (note_updates)
{
  FB_EACH_POSITION (i, args.count * args.length)
  {
    const i64 row = i / args.length, place = i % args.length;
    const i64 index = fb_read<i64> (args.in[1], locate (args.in[1], row, place));
    const i64 cell =
      locate (args.in[3], row, fb_clamp (index < 0 ? index + args.extent : index, args.extent - 1));

    if (!args.mode) {
      atomicMax (SCRATCH (unsigned long long) + cell, i + 1);
      continue;
    }

    const T term = fb_read<T> (args.in[2], fb_offset (args.in[2], i));
    atomicAdd (&SCRATCH (Added)[cell].sum, (Sum)term);
    atomicAdd (&SCRATCH (Added)[cell].sizes, fb_size (term));
    atomicAdd (&SCRATCH (Added)[cell].terms, 1);
  }
}

FB_PLAIN_KERNEL (apply_updates)
{
  FB_EACH_POSITION (i, args.count)
  {
    const T x = fb_read<T> (args.in[0], fb_offset (args.in[0], i));
    const i64 offset = fb_offset (args.out[0], i);

    if (args.mode) {
      const Added added = SCRATCH (Added)[i];

      write_sum (args.out[0], offset, added.sum + (Sum)x,
                 added.terms ? added.sizes + fb_size (x) : 0, added.terms);
    } else {
      const i64 last = SCRATCH (i64)[i];

      fb_write (args.out[0], offset,
                last ? fb_read<T> (args.in[2], fb_offset (args.in[2], last - 1)) : x, 0);
    }
  }
}

/* Moves @count bytes. An element of x has @length of them, and one of y @extent. */
FB_PLAIN_KERNEL (bitcast)
{
  FB_EACH_POSITION (i, args.count)
  {
    const i64 from = fb_offset (args.in[0], i / args.length),
              to = fb_offset (args.out[0], i / args.extent);

    const char *bytes = (const char *)args.in[0].data;
    i64 cell, source = from * args.length + i % args.length;
    const i64 target = to * args.extent + i % args.extent;

    /* A constant is held in the dtype of the arithmetic. */
    if (args.in[0].dtype != args.in[0].own_dtype) {
      fb_put (&cell, 0, (FbDtype)args.in[0].own_dtype, fb_read<double> (args.in[0], from));
      bytes = (const char *)&cell;
      source = i % args.length;
    }
    if (args.mode == 4)
      fb_put_nibble (args.out[0].data, target, fb_load_nibble (bytes, source));
    else
      ((char *)args.out[0].data)[target] = bytes[source];
    if (args.out[0].bound)
      args.out[0].bound[to] = 0;
  }
}

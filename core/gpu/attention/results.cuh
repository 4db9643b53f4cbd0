/* Writes rows of the result. Where warps or blocks have split a row's keys, each leaves a partial
 * result, and those are merged: the weighted values, then the top score and the sum of weights. */
#pragma once

#include "gpu/attention/softmax.cuh"

constexpr int PARTIAL = FULL_WIDTH + 4, QUADS = FULL_WIDTH / 4;

template <typename T>
DEVICE void
write_figure (const Pointers &pointers, Position at, float figure)
{
  if (T::IS_THERE)
    *T::row (pointers, at) = fb_encode<T::DTYPE> (figure);
}

/* Magnitudes order as their bits do, with NaN above all. Looking first spares most of the atomics.
 */
template <typename T>
DEVICE void
raise_amax (const Pointers &pointers, float x)
{
  unsigned *amax = (unsigned *)T::row (pointers, {}), bits = __float_as_uint (x) & 0x7fffffff;

  if (T::IS_THERE && bits > __ldcg (amax))
    atomicMax (amax, bits);
}

/* Takes in the sink, writes the row's figures if asked to, and returns the factor on its values.
 * @largest is the magnitude of those that this thread has. */
DEVICE float
finish_row (const Pointers &pointers, Position at, float top, float sum, float largest,
            bool writes_figures)
{
  float factor = 1;

  if (Sink::IS_THERE) {
    const float sink = Sink::first (pointers, at, 0.f), most = fmaxf (top, sink);
    const float shift = most == -FB_INF ? 0 : most;

    factor = __expf (top - shift);
    sum = fmaf (sum, factor, __expf (sink - shift));
    top = most;
  }
  if (writes_figures) {
    write_figure<Stats> (pointers, at, top + logf (sum));
    write_figure<Max> (pointers, at, sum == sum ? top : sum);
    write_figure<SumExp> (pointers, at, sum);
  }
  factor = sum == 0 ? 0 : __fdividef (factor, sum);
  if (writes_figures)
    raise_amax<AmaxS> (pointers, factor);
  factor *= ValueScale::first (pointers, {}, 1.f);
  raise_amax<AmaxO> (pointers, largest * factor);
  return factor * ResultScale::first (pointers, {}, 1.f);
}

/* The four threads of a row swap their pairs, until each has eight neighbouring cells. */
DEVICE uint4
transpose_pairs (unsigned (&pairs)[4])
{
  UNROLL
  for (int bit = 1; bit <= 2; bit *= 2) {
    UNROLL
    for (int i = 0; i < 4; i += 3 - bit) {
      if (i & bit)
        continue;
      const bool is_upper = threadIdx.x & bit;
      const unsigned got = __shfl_xor_sync (ALL_LANES, is_upper ? pairs[i] : pairs[i + bit], bit);

      pairs[i] = is_upper ? got : pairs[i];
      pairs[i + bit] = is_upper ? pairs[i + bit] : got;
    }
  }
  return { pairs[0], pairs[1], pairs[2], pairs[3] };
}

DEVICE void
write_rows (const Pointers &pointers, const Work &work, const Softmax &softmax,
            const float (&y)[FULL_WIDTH / 2])
{
  constexpr bool IS_PACKED =
    (Y::DTYPE == FB_BF16 || Y::DTYPE == FB_F16) && Y::COLUMN == 1 && Y::ALIGN == 16;
  constexpr int WIDE_END = IS_PACKED ? VALUE_DEPTH / 32 * 32 : 0;
  const int lane = threadIdx.x % 4;

  UNROLL
  for (int half = 0; half < 2; half++) {
    const bool is_there = work.has (softmax.row + 8 * half);
    const Position at = work.position (softmax.row + 8 * half);
    float largest = 0;

    UNROLL
    for (int i = 0; AmaxO::IS_THERE && i < FULL_WIDTH / 4; i++)
      largest = fb_max (largest, is_there ? fabsf (y[i / 2 * 4 + 2 * half + i % 2]) : 0);

    const float factor = finish_row (pointers, at, softmax.top[half] * UNIT, softmax.total (half),
                                     largest, is_there && lane == 0);
    const auto cell = [&] (int column, int i) { return y[column / 2 + 2 * half + i] * factor; };
    Y::Cell *row = Y::row (pointers, at);

    UNROLL
    for (int column = 0; column < WIDE_END; column += 32) {
      unsigned pairs[4];

      UNROLL
      for (int i = 0; i < 4; i++)
        pairs[i] = pack_pair<Y::DTYPE> (cell (column + 8 * i, 0), cell (column + 8 * i, 1));
      const uint4 cells = transpose_pairs (pairs);
      if (is_there)
        *(uint4 *)(row + column + 8 * lane) = cells;
    }
    UNROLL
    for (int column = WIDE_END; Y::IS_THERE && column < VALUE_DEPTH; column += 8)
      if (is_there)
        write_cells<Y, VALUE_DEPTH> (row, column + 2 * lane,
                                     { cell (column, 0), cell (column, 1) });
  }
}

/* @place (row) gives where that row's partial result goes, or NULL. */
template <typename Place>
DEVICE void
write_partials (const Softmax &softmax, const float (&y)[FULL_WIDTH / 2], Place place)
{
  UNROLL
  for (int half = 0; half < 2; half++) {
    float2 *to = (float2 *)place (softmax.row + 8 * half);
    const float total = softmax.total (half);

    if (!to)
      continue;
    UNROLL
    for (int i = 0; i < FULL_WIDTH / 8; i++)
      to[4 * i + threadIdx.x % 4] = { y[4 * i + 2 * half], y[4 * i + 2 * half + 1] };
    to[FULL_WIDTH / 2] = { softmax.top[half] * UNIT, total };
  }
}

DEVICE float *
partial_in_memory (const Pointers &pointers, Position at, int split)
{
  return pointers.workspace
         + (((i64 (at.batch) * HEADS + at.head) * QUERIES + at.query) * SPLITS + split) * PARTIAL;
}

/* For a warp that has had all of the piece's keys. */
DEVICE void
write_results (const Pointers &pointers, const Work &work, const Softmax &softmax,
               const float (&y)[FULL_WIDTH / 2])
{
  if constexpr (SPLITS == 1)
    write_rows (pointers, work, softmax, y);
  else
    write_partials (softmax, y, [&] (int row) {
      return work.has (row) ? partial_in_memory (pointers, work.position (row), work.split)
                            : nullptr;
    });
}

/* Four columns of a partial result. */
struct Quad {
  float y[4] = {}, top = -FB_INF, sum = 0;

  DEVICE void merge (const float *partial, int quad)
  {
    const float4 other = ((const float4 *)partial)[quad];
    const float2 figures = ((const float2 *)partial)[FULL_WIDTH / 2];
    const float most = fmaxf (top, figures.x), shift = most == -FB_INF ? 0 : most;
    const float own_factor = __expf (top - shift), factor = __expf (figures.x - shift);

    y[0] = y[0] * own_factor + other.x * factor;
    y[1] = y[1] * own_factor + other.y * factor;
    y[2] = y[2] * own_factor + other.z * factor;
    y[3] = y[3] * own_factor + other.w * factor;
    sum = sum * own_factor + figures.y * factor;
    top = most;
  }

  DEVICE void write_partial (float *partial, int quad) const
  {
    ((float4 *)partial)[quad] = { y[0], y[1], y[2], y[3] };
    if (quad == 0)
      ((float2 *)partial)[FULL_WIDTH / 2] = { top, sum };
  }

  DEVICE void write_result (const Pointers &pointers, Position at, int quad) const
  {
    const float largest =
      fb_max (fb_max (fabsf (y[0]), fabsf (y[1])), fb_max (fabsf (y[2]), fabsf (y[3])));
    const float factor = finish_row (pointers, at, top, sum, largest, quad == 0);

    if (Y::IS_THERE)
      write_cells<Y, VALUE_DEPTH> (Y::row (pointers, at), 4 * quad,
                                   { y[0] * factor, y[1] * factor, y[2] * factor, y[3] * factor });
  }
};

#if SPLITS > 1
/* A block for each row, in which each of MERGERS threads takes some of the splits of a quad. */
extern "C" __global__ void
__launch_bounds__ (QUADS *MERGERS) merge_splits (const __grid_constant__ Pointers pointers)
{
  __shared__ __align__ (16) float merged[MERGERS][PARTIAL];
  const Position at = { int (blockIdx.x / QUERIES / HEADS), int (blockIdx.x / QUERIES % HEADS),
                        int (blockIdx.x % QUERIES) };
  const int quad = threadIdx.x % QUADS, merger = threadIdx.x / QUADS;
  Quad own;

  fb_await_previous ();
#pragma unroll 8
  for (int first = 0; first < SPLITS; first += MERGERS)
    if (SPLITS % MERGERS == 0 || first + merger < SPLITS)
      own.merge (partial_in_memory (pointers, at, first + merger), quad);
  if constexpr (MERGERS > 1) {
    own.write_partial (merged[merger], quad);
    __syncthreads ();
    if (merger > 0)
      return;
    UNROLL
    for (int other = 1; other < MERGERS; other++)
      own.merge (merged[other], quad);
  }
  own.write_result (pointers, at, quad);
}
#endif

/* Attention's two kinds of product, by one warp with mma.sync: in 16-bit floats, and in f32 as
 * TF32. */
#pragma once

#include "gpu/attention/lines.cuh"
#include "gpu/attention/weights.cuh"

/* Lines are an odd number of 16 bytes apart, so that eight of them meet no bank twice. */
constexpr int
pitch_of (int width)
{
  return width * SIZE + 16;
}

constexpr int KEY_PITCH = pitch_of (FULL_DEPTH), VALUE_PITCH = pitch_of (FULL_WIDTH);

DEVICE uint4
rounded (uint4 x)
{
  return EXACT ? x : round_operand<SIZE> (x);
}

/* What TF32 keeps of an f32, and the rest. */
DEVICE void
split (unsigned x, unsigned &high, unsigned &low)
{
  high = x & 0xffffe000;
  low = __float_as_uint (__uint_as_float (x) - __uint_as_float (high));
}

/* With EXACT, three products in TF32 give one in f32. They are summed apart from the others, since
 * the tensor cores truncate their sums. */
DEVICE void
multiply (float *sums, uint4 a, unsigned b0, unsigned b1)
{
  if constexpr (!EXACT) {
    mma (sums, a, b0, b1);
  } else {
    uint4 high, low;
    unsigned b_low[2];
    float part[4] = {};

    split (a.x, high.x, low.x);
    split (a.y, high.y, low.y);
    split (a.z, high.z, low.z);
    split (a.w, high.w, low.w);
    split (b0, b0, b_low[0]);
    split (b1, b1, b_low[1]);
    mma (part, low, b0, b1);
    mma (part, high, b_low[0], b_low[1]);
    mma (part, high, b0, b1);
    UNROLL
    for (int i = 0; i < 4; i++)
      sums[i] += part[i];
  }
}

/* Adds to @x the dot products of SLABS times 16 lines at @queries with those at @keys. Both have
 * WIDTH cells. */
template <int WIDTH, int SLABS, int CELLS>
DEVICE void
multiply_keys (float (&x)[SLABS][CELLS], unsigned queries, unsigned keys)
{
  constexpr int PITCH = pitch_of (WIDTH);
  const int lane = threadIdx.x % 32;

  queries += lane % 16 * PITCH + lane / 16 * 16;
  keys += (lane % 8 + lane / 16 * 8) * PITCH + lane / 8 % 2 * 16;
#pragma unroll(EXACT ? 1 : 16)
  for (int at = 0; at < WIDTH * SIZE; at += 32) {
    uint4 a[SLABS];

    UNROLL
    for (int m = 0; m < SLABS; m++)
      a[m] = rounded (load_fragments<false> (queries + m * 16 * PITCH + at));
    UNROLL
    for (int n = 0; n < CELLS / 8; n++) {
      const uint4 b = rounded (load_fragments<false> (keys + n * 16 * PITCH + at));

      UNROLL
      for (int m = 0; m < SLABS; m++) {
        multiply (x[m] + 8 * n, a[m], b.x, b.y);
        multiply (x[m] + 8 * n + 4, a[m], b.z, b.w);
      }
    }
  }
}

/* Adds to @y the lines at @values, weighted by @x. */
template <int WIDTH, int SLABS, int CELLS>
DEVICE void
multiply_values (float (&y)[SLABS][WIDTH / 2], const float (&x)[SLABS][CELLS], unsigned values)
{
  constexpr int PITCH = pitch_of (WIDTH);
  const int lane = threadIdx.x % 32;
  uint4 a[SLABS];

  if constexpr (SIZE == 2) {
    values += lane % 16 * PITCH + lane / 16 * 16;
    UNROLL
    for (int k = 0; k < CELLS / 8; k++) {
      UNROLL
      for (int m = 0; m < SLABS; m++)
        a[m] = pack_weights (x[m] + 8 * k);
      UNROLL
      for (int n = 0; n < WIDTH / 16; n++) {
        const uint4 b = load_fragments<true> (values + k * 16 * PITCH + n * 32);

        UNROLL
        for (int m = 0; m < SLABS; m++) {
          multiply (y[m] + 8 * n, a[m], b.x, b.y);
          multiply (y[m] + 8 * n + 4, a[m], b.z, b.w);
        }
      }
    }
  } else {
    /* The terms of a sum may come in any order, so a thread's two keys serve as it holds them. */
    const unsigned *first = shared_at<unsigned> (values + lane % 4 * 2 * PITCH) + lane / 4;

    UNROLL
    for (int k = 0; k < CELLS / 4; k++) {
      UNROLL
      for (int m = 0; m < SLABS; m++)
        a[m] = rounded ({ __float_as_uint (x[m][4 * k]), __float_as_uint (x[m][4 * k + 2]),
                          __float_as_uint (x[m][4 * k + 1]), __float_as_uint (x[m][4 * k + 3]) });
      UNROLL
      for (int n = 0; n < WIDTH / 16; n++) {
        const unsigned *even = first + k * 8 * PITCH / 4 + n * 16, *odd = even + PITCH / 4;
        const uint4 b = rounded ({ even[0], odd[0], even[8], odd[8] });

        UNROLL
        for (int m = 0; m < SLABS; m++) {
          multiply (y[m] + 8 * n, a[m], b.x, b.y);
          multiply (y[m] + 8 * n + 4, a[m], b.z, b.w);
        }
      }
    }
  }
}

/* Where copy_lines puts a chunk of a line. */
template <int PITCH> struct Pitched {
  unsigned start;

  static constexpr int distance (int lines, int chunks) { return lines * PITCH + chunks * 16; }

  DEVICE unsigned place (int line, int chunk) const { return start + distance (line, chunk); }
};

/* The running softmax of 16 rows, as a warp holds them: a thread has parts of two rows, and its
 * cell i is in the row i / 2 % 2 of them. */
#pragma once

#include "gpu/attention/weights.cuh"
#include "gpu/attention/work.cuh"

constexpr int CELLS = WARP_KEYS / 2;
constexpr float LAST_FACTOR = SOFTCAP != 0 ? SOFTCAP : SCALE;
/* Where it can, the last factor on the scores waits until it joins that of the exponential. */
constexpr bool DEFERS = !Bias::IS_THERE && !MASKS_WITH_NUMBER && LAST_FACTOR > 0;
constexpr float UNIT = DEFERS ? LAST_FACTOR : 1;

/* The hardware's tanh has the precision of a 16-bit float. */
DEVICE float
cap (float x)
{
  if constexpr (SIZE == 4 || sizeof (Y::Cell) > 2)
    return tanhf (x);
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

/* How far a thread's cell @i lies from its first key. */
constexpr int
key_of_cell (int i)
{
  return key_in_column (i / 4 * 8 + i % 2);
}

/* This thread's cells of a tensor that broadcasts to the scores. */
template <typename T> struct Cells {
  static constexpr int CELL = sizeof (typename T::Cell), RUN_BYTES = RUN * CELL;
  static constexpr int WORD = T::COLUMN != 1 ? CELL : RUN_BYTES < T::ALIGN ? RUN_BYTES : T::ALIGN;
  unsigned words[2][CELLS / 2 * CELL / 4] = {};

  DEVICE Cells (const Pointers &pointers, const Work &work, int row, int key)
  {
    key += work.key_start;
    UNROLL
    for (int half = 0; T::IS_THERE && half < 2; half++) {
      const auto *first = T::row (pointers, work.position (row + 8 * half)) + key * T::COLUMN;

      UNROLL
      for (int at = 0; at < CELLS / 2 * CELL; at += WORD) {
        const int offset = at / RUN_BYTES * 4 * RUN + at % RUN_BYTES / CELL;
        typename FbWord<WORD>::Type word = {};

        if (T::COLUMN == 0 || offset < KEYS - key)
          word = __ldg ((const decltype (word) *)(first + offset * T::COLUMN));
        if constexpr (WORD >= 4)
          memcpy (&words[half][at / 4], &word, WORD);
        else
          words[half][at / 4] |= unsigned (word) << at % 4 * 8;
      }
    }
  }

  DEVICE float operator[] (int i) const
  {
    const int at = (i / 4 * 2 + i % 2) * CELL;
    const unsigned word = words[i / 2 % 2][at / 4];

    if (T::DTYPE == FB_F32)
      return __uint_as_float (word);
    if (T::DTYPE == FB_BF16)
      return __uint_as_float (at % 4 ? word & 0xffff0000 : word << 16);
    return fb_decode<T::DTYPE, float> (word >> at % 4 * 8);
  }
};

/* Loaded before the products are, so that the wait for them hides the loads. */
struct Modifiers {
  Cells<ScoreScale> score_scale;
  Cells<Bias> bias;
  Cells<Mask> mask;
  Cells<WeightScale> weight_scale;
};

struct Softmax {
  int row; /* the first of this thread's, in the piece */
  int first_key[2], end_key[2];
  float top[2], sum[2]; /* the sums are this thread's share */
  float shrink[2];      /* the factor that the latest keys put on all before them */

  DEVICE void begin (const Work &work, int first_row)
  {
    row = first_row + threadIdx.x % 32 / 4;
    UNROLL
    for (int half = 0; half < 2; half++) {
      const int query = unsigned (work.first_row + row + 8 * half) / GROUP;

      first_key[half] = fb_first_key (work.seen, query);
      end_key[half] = fb_end_key (work.seen, query);
      top[half] = -FB_INF;
      sum[half] = 0;
    }
  }

  DEVICE bool sees_any (int start) const
  {
    return start < max (end_key[0], end_key[1]) && start + WARP_KEYS > first_key[0];
  }

  DEVICE Modifiers load (const Pointers &pointers, const Work &work, int start) const
  {
    const int key = start + threadIdx.x % 4 * RUN;

    return { { pointers, work, row, key },
             { pointers, work, row, key },
             { pointers, work, row, key },
             { pointers, work, row, key } };
  }

  DEVICE void finish_scores (float (&x)[CELLS], const Modifiers &given, int start) const
  {
    UNROLL
    for (int i = 0; i < CELLS; i++) {
      if (ScoreScale::IS_THERE)
        x[i] *= given.score_scale[i];
      if (SOFTCAP != 0)
        x[i] = cap (x[i] * (SCALE / LAST_FACTOR));
      if (!DEFERS)
        x[i] = fmaf (x[i], LAST_FACTOR, given.bias[i]);
      if (Mask::IS_THERE && given.mask[i] == 0)
        x[i] = MASKS_WITH_NUMBER ? MASKED_SCORE : -FB_INF;
    }

    const int key = start + threadIdx.x % 4 * RUN;
    if (BAND_FIRST != -FB_UNLIMITED && __any_sync (ALL_LANES, start < first_key[1])) {
      UNROLL
      for (int i = 0; i < CELLS; i++)
        x[i] = key_of_cell (i) < first_key[i / 2 % 2] - key ? -FB_INF : x[i];
    }
    if (__any_sync (ALL_LANES, start + WARP_KEYS > min (end_key[0], end_key[1]))) {
      UNROLL
      for (int i = 0; i < CELLS; i++)
        x[i] = key_of_cell (i) >= end_key[i / 2 % 2] - key ? -FB_INF : x[i];
    }
  }

  /* Turns the products with the keys from @start on into weights, yet to be divided by the sum. A
   * NaN passes the maximum by, and reaches the result through the sum. */
  DEVICE void weigh (float (&x)[CELLS], const Modifiers &given, int start)
  {
    finish_scores (x, given, start);
    UNROLL
    for (int half = 0; half < 2; half++) {
      float most[2] = { top[half], top[half] }, part[2] = {};

      UNROLL
      for (int i = 0; i < CELLS / 2; i++)
        most[i % 2] = fmaxf (most[i % 2], x[i / 2 * 4 + half * 2 + i % 2]);
      float shift = fmaxf (most[0], most[1]);
      shift = fmaxf (shift, __shfl_xor_sync (ALL_LANES, shift, 1));
      shift = fmaxf (shift, __shfl_xor_sync (ALL_LANES, shift, 2));

      const float before = top[half];
      top[half] = shift;
      shift = shift == -FB_INF ? 0 : shift;
      shrink[half] = power_of_two ((before - shift) * (UNIT * LOG2_E));
      UNROLL
      for (int i = 0; i < CELLS / 2; i++) {
        const int at = i / 2 * 4 + half * 2 + i % 2;

        /* A bias may be so large that its product with log2 e overflows. */
        x[at] = power_of_two (DEFERS ? fmaf (x[at], UNIT * LOG2_E, -shift * (UNIT * LOG2_E))
                                     : (x[at] - shift) * LOG2_E);
        part[i % 2] = i < 2 ? x[at] : part[i % 2] + x[at];
        if (WeightScale::IS_THERE && x[at] != 0)
          x[at] *= given.weight_scale[at];
      }
      sum[half] = fmaf (sum[half], shrink[half], part[0] + part[1]);
    }
  }

  DEVICE void rescale (float (&y)[FULL_WIDTH / 2]) const
  {
    UNROLL
    for (int i = 0; i < FULL_WIDTH / 2; i++)
      y[i] *= shrink[i / 2 % 2];
  }

  DEVICE float total (int half) const
  {
    const float pair = sum[half] + __shfl_xor_sync (ALL_LANES, sum[half], 1);

    return pair + __shfl_xor_sync (ALL_LANES, pair, 2);
  }
};

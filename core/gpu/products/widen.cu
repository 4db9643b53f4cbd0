/* Turns narrow elements of b into the tensor cores' dtype, with their zero points and scales.
 * operations.c writes the constants and the functions b_zero and b_scale that this file reads. */
#pragma once

#include "gpu/products/instructions.cu"

/* Eight terms of 16 bits in the order that widen_nibbles gives. */
DEVICE uint4
pair_as_nibbles (uint4 v)
{
  return { __byte_perm (v.x, v.z, 0x5410), __byte_perm (v.x, v.z, 0x7632),
           __byte_perm (v.y, v.w, 0x5410), __byte_perm (v.y, v.w, 0x7632) };
}

#if NARROW
DEVICE unsigned
subtract_pairs (unsigned a, unsigned b)
{
  constexpr unsigned MINUS_ONES = WIDE_DTYPE == FB_F16 ? 0xbc00bc00 : 0xbf80bf80;
  return fma_pairs (b, MINUS_ONES, a);
}

DEVICE unsigned
multiply_pairs (unsigned a, unsigned b)
{
  constexpr unsigned MINUS_ZEROS = 0x80008000;
  return fma_pairs (a, b, MINUS_ZEROS);
}

/* The zero point and the scale of two neighbouring terms. */
struct Scaling {
  float2 zero, scale;
};

/* Integers become floats by taking the low bits of a float whose last place is 1. The signed ones
 * are made unsigned first, by adding BIAS. */
constexpr int BIAS = NARROW_DTYPE == FB_I8 ? 128 : 0;

/* prmt takes one immediate. Given two constants, the compiler moves one into a register anew for
 * each use; threadIdx.z is 0, but it cannot know. */
DEVICE unsigned
in_register (unsigned constant)
{
  return constant + threadIdx.z;
}

template <int LOW, int HIGH>
DEVICE unsigned
fp8_to_f16 (unsigned word)
{
  unsigned pair = __byte_perm (word, 0, HIGH << 12 | LOW << 4 | 0x0404);

  if constexpr (NARROW_DTYPE == FB_F8E4M3) {
#if __CUDA_ARCH__ >= 890
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;"
        : "=r"(pair)
        : "h"((unsigned short)(HIGH == 1 ? word : __byte_perm (word, 0, HIGH << 4 | LOW))));
#else
    /* With its exponent's bits in place, an f16 is 256 times too small. All ones must become NaN.
     */
    unsigned magnitudes = (pair & 0x7f007f00) >> 1;
    unsigned nans = (magnitudes + 0x00800080) & 0x40004000;
    pair = multiply_halves ((pair & 0x80008000) | magnitudes | nans, 0x5c005c00);
#endif
  }
  return pair;
}

/* Two cells at a time, where prologue.c has found that only the last step can round. */
template <int LOW, int HIGH>
DEVICE unsigned
widen_packed (unsigned word, Scaling s)
{
  constexpr int SPREAD = HIGH << 8 | LOW | 0x4040;
  unsigned pair;

  if constexpr (IS_FP8) {
    pair = fp8_to_f16<LOW, HIGH> (word);
  } else if constexpr (WIDE_DTYPE == FB_F16) {
    pair = subtract_pairs (__byte_perm (word ^ BIAS * 0x01010101u, in_register (0x64), SPREAD),
                           pack (1024 + BIAS + s.zero.x, 1024 + BIAS + s.zero.y));
  } else {
    /* bf16 has room for seven bits, on top of 128. The eighth makes that 128 or 256. */
    pair = __byte_perm (word, in_register (0x43), SPREAD);
    pair = subtract_pairs (pair & 0xff7fff7f, (pair & 0xff80ff80) ^ (BIAS ? 0 : 0x00800080));
    if (HAS_ZERO || !BIAS)
      pair = subtract_pairs (pair, pack (s.zero.x + (BIAS - 128), s.zero.y + (BIAS - 128)));
  }
  return HAS_SCALE ? multiply_pairs (pair, pack (s.scale.x, s.scale.y)) : pair;
}

template <int BYTE>
DEVICE float
centre (unsigned word, float zero)
{
  constexpr float ANCHOR = 0x1p23f + BIAS;
  float x = __uint_as_float (
    __byte_perm (word ^ BIAS * 0x01010101u, in_register (0x4b000000), 0x7440 | BYTE));
  return WHOLE_ZERO ? x - (ANCHOR + zero) : x - ANCHOR - zero;
}

/* The bytes LOW and HIGH of @word, as two cells of the wide dtype. */
template <int LOW, int HIGH>
DEVICE unsigned
widen (unsigned word, Scaling s)
{
  if constexpr (PACKED) {
    return widen_packed<LOW, HIGH> (word, s);
  } else if constexpr (IS_FP8) {
    unsigned pair = fp8_to_f16<LOW, HIGH> (word);
    return pack ((fb_f16_to_f32 (pair) - s.zero.x) * s.scale.x,
                 (fb_f16_to_f32 (pair >> 16) - s.zero.y) * s.scale.y);
  } else {
    return pack (centre<LOW> (word, s.zero.x) * s.scale.x,
                 centre<HIGH> (word, s.zero.y) * s.scale.y);
  }
}

/* (@x & MASK) ^ @bits in one instruction, which the compiler spends two on for two constants. */
template <unsigned MASK>
DEVICE unsigned
mask_and_flip (unsigned x, unsigned bits)
{
#ifdef __CUDA_ARCH__
  asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(x) : "n"(MASK), "r"(bits));
  return x;
#else
  return (x & MASK) ^ bits;
#endif
}

constexpr bool IS_HALF = WIDE_DTYPE == FB_F16;
/* Makes 4-bit integers unsigned. */
constexpr unsigned NIBBLE_BIAS = NARROW_DTYPE == FB_I4 ? 8 : 0;

/* The 4-bit cells from bit AT on, which is 0 or 4, in each half of @cells. They share @s. */
template <int AT = 0>
DEVICE unsigned
widen_nibble_pair (unsigned cells, Scaling s)
{
  constexpr float ANCHOR = (IS_HALF ? 1024 : 128) + NIBBLE_BIAS;
  constexpr unsigned ANCHORS = ((IS_HALF ? 0x6400 : 0x4300) | NIBBLE_BIAS) * 0x00010001;
  float whole = WHOLE_ZERO ? s.zero.x : 0, rest = WHOLE_ZERO ? 0 : s.zero.x;
  unsigned x;

  if constexpr (NARROW_DTYPE == FB_F4E2M1) {
    /* With its exponent's bits in place, it is too small by the difference of the biases. For bf16,
     * one product makes two copies of a cell: one for its sign, and one for the rest. */
    x = IS_HALF ? (cells << 12 - AT & 0x80008000) | (cells << 9 - AT & 0x0e000e00)
                : (cells & 0x000f000f << AT) * (0x1040 >> AT) & 0x81c081c0;
    x = multiply_pairs (x, IS_HALF ? 0x74007400 : 0x7e807e80);
  } else {
    x = mask_and_flip<0x000f000f> (cells >> AT, in_register (ANCHORS));
    x = subtract_pairs (x, pack (ANCHOR + whole, ANCHOR + whole));
  }
  if constexpr (PACKED) {
    return HAS_SCALE ? multiply_pairs (x, pack (s.scale.x, s.scale.x)) : x;
  } else if constexpr (IS_HALF || MUST_ROUND || !WHOLE_ZERO) {
    float low = IS_HALF ? fb_f16_to_f32 (x) : __uint_as_float (x << 16);
    float high = IS_HALF ? fb_f16_to_f32 (x >> 16) : __uint_as_float (x & 0xffff0000);

    return pack ((low - rest) * s.scale.x, (high - rest) * s.scale.x);
  } else {
    /* The scale as the sum of two bf16 takes fewer steps, and misses only near a tie. */
    float head = fb_round_f32 (s.scale.x, FB_BF16), tail = s.scale.x - head;

    return fma_pairs (x, pack (head, head), multiply_pairs (x, pack (tail, tail)));
  }
}

/* The eight 4-bit cells of @word as the pairs (0, 4), (1, 5), (2, 6) and (3, 7). */
DEVICE uint4
widen_nibbles (unsigned word, Scaling s)
{
  return { widen_nibble_pair (word, s), widen_nibble_pair<4> (word, s),
           widen_nibble_pair (word >> 8, s), widen_nibble_pair<4> (word >> 8, s) };
}

constexpr float NIBBLE_UNIT = IS_HALF ? 0x1p-9f : 0x1p-6f;

/* As widen_nibbles for integers with a whole @zero, but times NIBBLE_UNIT and not their scale.
 * Where they lie, they are subnormal numbers, which the largest power of two lifts that far. */
DEVICE uint4
centre_nibbles (unsigned word, float zero)
{
  constexpr unsigned LOW = IS_HALF ? 0x78007800 : 0x7f007f00,
                     HIGH = IS_HALF ? 0x68006800 : 0x7d007d00;
  float shift = (NIBBLE_BIAS + zero) * -NIBBLE_UNIT;
  unsigned shifts = pack (shift, shift);
  uint4 pairs;

  UNROLL
  for (int i = 0; i < 4; i += 2) {
    unsigned cells = word >> i * 4;

    (&pairs.x)[i] = fma_pairs (
      mask_and_flip<0x000f000f> (cells, in_register (NIBBLE_BIAS * 0x00010001)), LOW, shifts);
    (&pairs.x)[i + 1] = fma_pairs (
      mask_and_flip<0x00f000f0> (cells, in_register (NIBBLE_BIAS * 0x00100010)), HIGH, shifts);
  }
  return pairs;
}

/* One column of one product's b. What does not vary along K is read once. */
struct Scaler {
  int product, batch, column;
  float zero, scale;

  DEVICE void seek (const FbArgs &args, int which, int tile_batch, int at)
  {
    product = which;
    batch = b_batch_index (tile_batch);
    column = min (at, N - 1);
    zero = ZERO_VARIES ? 0 : b_zero (args, product, batch, 0, column);
    scale = SCALE_VARIES ? 1 : b_scale (args, product, batch, 0, column);
  }

  /* Of the GRAIN terms from @k on. */
  DEVICE Scaling of_run (const FbArgs &args, int k) const
  {
    float own_zero = ZERO_VARIES ? b_zero (args, product, batch, min (k, K - 1), column) : zero;
    float own_scale = SCALE_VARIES ? b_scale (args, product, batch, min (k, K - 1), column) : scale;

    return { { own_zero, own_zero }, { own_scale, own_scale } };
  }

  /* Has the L2 cache fetch what of_run will read. */
  DEVICE void prefetch (const FbArgs &args, int k) const
  {
    if (ZERO_VARIES)
      prefetch_b_zero (args, product, batch, min (k, K - 1), column);
    if (SCALE_VARIES)
      prefetch_b_scale (args, product, batch, min (k, K - 1), column);
  }

  /* Of the terms @k and @k + 1, which lie within the column if IS_INSIDE. */
  template <bool IS_INSIDE> DEVICE Scaling at (const FbArgs &args, int k) const
  {
    int low = IS_INSIDE ? k : min (k, K - 1), high = IS_INSIDE ? k + 1 : min (k + 1, K - 1);
    Scaling s = { { zero, zero }, { scale, scale } };

    if (ZERO_VARIES)
      s.zero = { b_zero (args, product, batch, low, column),
                 b_zero (args, product, batch, high, column) };
    if (SCALE_VARIES)
      s.scale = { b_scale (args, product, batch, low, column),
                  b_scale (args, product, batch, high, column) };
    return s;
  }
};
#endif

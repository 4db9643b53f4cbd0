/* Reads b from shared memory into the registers of the tensor cores' first operand, whichever way
 * it lies, and converts narrow elements on the way. prologue.c writes what it needs for that.
 *
 * A stage holds TERMS terms of each column, in boxes of 128-byte lines. A warp takes 16 columns,
 * and a lane holds terms of two of them. */
#pragma once

#include "gpu/products/instructions.cu"

constexpr int TERMS = 1024 / B_BITS, PARTS = TERMS * SIZE / 32;
/* A box that runs along N is square. */
constexpr int BOX_COLUMNS = B_ALONG_K ? TILE_N : TERMS, BOX_BYTES = BOX_COLUMNS * 128;

/* Which of the warp's columns is this lane's first or second. ldmatrix moves 16-bit cells, so where
 * it transposes bytes, a lane gets two neighbouring columns. */
DEVICE int
own_column (int which)
{
  int group = threadIdx.x % 32 / 4;
  return !B_ALONG_K && B_BITS == 8 ? group * 2 + which : group + which * 8;
}

#if NARROW
DEVICE unsigned
pack (float low, float high)
{
  unsigned pair;
  asm("cvt.rn." WIDE_PAIR ".f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

DEVICE unsigned
subtract_pairs (unsigned a, unsigned b)
{
  asm("sub.rn." WIDE_PAIR " %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}

DEVICE unsigned
multiply_pairs (unsigned a, unsigned b)
{
  asm("mul.rn." WIDE_PAIR " %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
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

DEVICE unsigned
load_two_bytes (unsigned address)
{
  unsigned word;
  asm volatile("ld.shared.u16 %0, [%1];" : "=r"(word) : "r"(address) : "memory");
  return word;
}

template <int LOW, int HIGH>
DEVICE unsigned
fp8_to_f16 (unsigned word)
{
  unsigned pair = __byte_perm (word, 0, HIGH << 12 | LOW << 4 | 0x0404);
  if (NARROW_DTYPE == FB_F8E4M3)
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;"
        : "=r"(pair)
        : "h"((unsigned short)(HIGH == 1 ? word : __byte_perm (word, 0, HIGH << 4 | LOW))));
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

/* One product's b, as a lane sees it. What does not vary along K is read once. */
struct Fragments {
  int product, batch, columns[2];
  float zeros[2], scales[2];

  DEVICE void seek (const FbArgs &args, int which, int tile_batch, int left)
  {
    product = which;
    batch = b_batch_index (tile_batch);
    UNROLL
    for (int i = 0; i < 2; i++) {
      columns[i] = min (left + own_column (i), N - 1);
      zeros[i] = ZERO_VARIES ? 0 : b_zero (args, product, batch, 0, columns[i]);
      scales[i] = SCALE_VARIES ? 1 : b_scale (args, product, batch, 0, columns[i]);
    }
  }

  /* For register @i of the fragment whose terms start at @k. */
  DEVICE Scaling scaling (const FbArgs &args, int k, int i) const
  {
    int first = k + i / 2 * 8 + threadIdx.x % 4 * 2, column = columns[i % 2];
    int low = K % TERMS ? min (first, K - 1) : first;
    int high = K % TERMS ? min (first + 1, K - 1) : first + 1;
    Scaling s = { { zeros[i % 2], zeros[i % 2] }, { scales[i % 2], scales[i % 2] } };

    if (ZERO_VARIES)
      s.zero = { b_zero (args, product, batch, low, column),
                 b_zero (args, product, batch, high, column) };
    if (SCALE_VARIES)
      s.scale = { b_scale (args, product, batch, low, column),
                  b_scale (args, product, batch, high, column) };
    return s;
  }

  /* The fragments @part and @part + 1 of @warp, from the stage at @boxes that starts at term @k. */
  DEVICE void load_two (const FbArgs &args, unsigned boxes, int warp, int k, int part,
                        uint4 *to) const
  {
    int lane = threadIdx.x % 32;
    uint4 lines;

    if constexpr (!B_ALONG_K)
      lines = load_fragments<true> (boxes + swizzle (part * 16 + lane, warp));
    UNROLL
    for (int i = 0; i < 8; i++) {
      Scaling s = scaling (args, k + (part + i / 4) * 16, i % 4);
      unsigned &pair = (&to[i / 4].x)[i % 4];

      if constexpr (B_ALONG_K) {
        unsigned first = boxes + swizzle (warp * 16 + lane / 4, 0) + lane % 4 * 2;
        unsigned chunk = first ^ (part + i / 4) * 16;
        pair = widen<0, 1> (load_two_bytes (chunk + i % 2 * 8 * 128 + i / 2 % 2 * 8), s);
      } else {
        pair = i % 2 ? widen<1, 3> ((&lines.x)[i / 2], s) : widen<0, 2> ((&lines.x)[i / 2], s);
      }
    }
  }
};
#else
struct Fragments {
  DEVICE void seek (const FbArgs &, int, int, int) {}

  static DEVICE uint4 load (unsigned boxes, int warp, int part)
  {
    int lane = threadIdx.x % 32;
    uint4 v;

    if constexpr (B_ALONG_K) {
      v = load_fragments<false> (boxes + swizzle (warp * 16 + lane % 16, part * 2 + lane / 16));
    } else if constexpr (SIZE == 2) {
      v = load_fragments<true> (
        boxes + warp / 4 * BOX_BYTES
        + swizzle (part * 16 + lane / 16 * 8 + lane % 8, warp % 4 * 2 + lane / 8 % 2));
    } else if constexpr (SIZE == 1) {
      /* Two matrices together give a lane four terms in a row, of two columns. */
      int term = lane / 16 * 16 + lane % 8 / 2 * 4 + lane / 8 % 2 * 2 + lane % 2;
      uint4 w = load_fragments<true> (boxes + swizzle (part * 32 + term, warp));
      v = { __byte_perm (w.x, w.y, 0x6420), __byte_perm (w.x, w.y, 0x7531),
            __byte_perm (w.z, w.w, 0x6420), __byte_perm (w.z, w.w, 0x7531) };
    } else {
      UNROLL
      for (int i = 0; i < 4; i++) {
        int column = warp % 2 * 16 + own_column (i % 2);
        (&v.x)[i] =
          shared_at<unsigned> (boxes + warp / 2 * BOX_BYTES
                               + swizzle (part * 8 + i / 2 * 4 + lane % 4, column / 4))[column % 4];
      }
    }
    return v;
  }

  DEVICE void load_two (const FbArgs &, unsigned boxes, int warp, int, int part, uint4 *to) const
  {
    to[0] = load (boxes, warp, part);
    to[1] = load (boxes, warp, part + 1);
  }
};
#endif

/* Reads b from shared memory into the registers of the tensor cores' first operand, whichever way
 * it lies, and converts narrow elements on the way.
 *
 * A stage holds TERMS terms of each column, in boxes of 128-byte lines. A warp takes 16 columns,
 * and a lane holds terms of two of them. */
#pragma once

#include "gpu/products/widen.cu"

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
load_two_bytes (unsigned address)
{
  unsigned word;
  asm volatile("ld.shared.u16 %0, [%1];" : "=r"(word) : "r"(address) : "memory");
  return word;
}

/* One product's b, as a lane sees it. */
struct Fragments {
  Scaler columns[2];

  DEVICE void seek (const FbArgs &args, int product, int batch, int left)
  {
    UNROLL
    for (int i = 0; i < 2; i++)
      columns[i].seek (args, product, batch, left + own_column (i));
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
      Scaling s =
        columns[i % 2].at<K % TERMS == 0> (args, k + part * 16 + i / 2 * 8 + lane % 4 * 2);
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

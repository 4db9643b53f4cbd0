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

/* The zero points and scales of a lane's two columns, where they change after every 16 terms or
 * more. The four lanes that have the same columns each fetch a quarter of a stage's, one stage
 * ahead, so that none waits for memory. */
struct BlockScalings {
  static constexpr bool IS_USED = (ZERO_VARIES || SCALE_VARIES) && GRAIN >= 16;
  static constexpr int SPAN = IS_USED && GRAIN < TERMS ? GRAIN : TERMS;
  static constexpr int OWN = ceil_div (TERMS / SPAN, 2);
  /* One stage is less than the memory's latency, so the L2 cache gets them earlier still. */
  static constexpr int STAGES_AHEAD = 3;
  Scaler column;
  Scaling present[OWN], coming[OWN], held[2];

  static DEVICE int first_run (int k) { return k + threadIdx.x % 4 / 2 * SPAN % TERMS; }

  DEVICE void fetch (const FbArgs &args, int k)
  {
    UNROLL
    for (int i = 0; i < OWN; i++)
      coming[i] = column.of_run (args, first_run (k) + i * 2 * SPAN);
  }

  DEVICE void start (const FbArgs &args, int k)
  {
    fetch (args, k);
    UNROLL
    for (int stage = 1; stage < STAGES_AHEAD; stage++)
      column.prefetch (args, first_run (k + stage * TERMS));
  }

  DEVICE void enter (const FbArgs &args, int k)
  {
    UNROLL
    for (int i = 0; i < OWN; i++)
      present[i] = coming[i];
    fetch (args, k + TERMS);
    column.prefetch (args, first_run (k + STAGES_AHEAD * TERMS));
  }

  /* Of the stage's fragment @part, in the lane's column @which. */
  DEVICE Scaling find (int part, int which) const
  {
    int run = part * 16 / SPAN, owner = run % 2 * 2 + which;
    float zero = HAS_ZERO ? __shfl_sync (ALL_LANES, present[run / 2].zero.x, owner, 4) : 0;
    float scale = __shfl_sync (ALL_LANES, present[run / 2].scale.x, owner, 4);

    return { { zero, zero }, { scale, scale } };
  }

  /* Sets @held for the stage's fragment @part. The parts must come in order. */
  DEVICE void select (int part)
  {
    UNROLL
    for (int i = 0; i < 2 && part * 16 % SPAN == 0; i++)
      held[i] = find (part, i);
  }
};

/* Long runs of 4-bit integers are multiplied without their scale, which the run's sums get. */
constexpr int SCALED_RUNS = REORDERS_A && NARROW_DTYPE != FB_F4E2M1 && SCALE_VARIES && WHOLE_ZERO
                                && !MUST_ROUND && GRAIN >= 128
                              ? TERMS / BlockScalings::SPAN
                              : 0;

/* One product's b, as a lane sees it. */
struct Fragments {
  Scaler columns[2];
  BlockScalings blocks;
  uint4 words; /* with REORDERS_A, of two columns and of two times 32 terms */

  /* The warp's columns start at @left, and its terms at @k. */
  DEVICE void seek (const FbArgs &args, int product, int batch, int left, int k)
  {
    UNROLL
    for (int i = 0; i < 2; i++)
      columns[i].seek (args, product, batch, left + own_column (i));
    if constexpr (BlockScalings::IS_USED) {
      blocks.column.seek (args, product, batch, left + own_column (threadIdx.x % 2));
      blocks.start (args, k);
    }
  }

  /* Comes before the stage that starts at term @k. */
  DEVICE void enter (const FbArgs &args, int k)
  {
    if constexpr (BlockScalings::IS_USED)
      blocks.enter (args, k);
  }

  /* What the sums of one of the stage's SCALED_RUNS lack, in the lane's column @which. */
  DEVICE float run_scale (int run, int which) const
  {
    return blocks.find (run * BlockScalings::SPAN / 16, which).scale.x / NIBBLE_UNIT;
  }

  /* As load_two, in the order of reorder.cu. */
  DEVICE void load_words (const FbArgs &args, unsigned boxes, int warp, int k, int part, uint4 *to)
  {
    int lane = threadIdx.x % 32;
    uint4 pairs[2];

    if (part % 4 == 0)
      words =
        load_fragments<false> ((boxes + swizzle (warp * 16 + lane % 16, lane / 16)) ^ part * 8);
    if (BlockScalings::IS_USED)
      blocks.select (part);
    UNROLL
    for (int i = 0; i < 2; i++) {
      Scaling s = BlockScalings::IS_USED ? blocks.held[i] : columns[i].of_run (args, k);
      unsigned word = (&words.x)[part % 4 + i];

      pairs[i] = SCALED_RUNS ? centre_nibbles (word, s.zero.x) : widen_nibbles (word, s);
    }
    to[0] = { pairs[0].x, pairs[1].x, pairs[0].y, pairs[1].y };
    to[1] = { pairs[0].z, pairs[1].z, pairs[0].w, pairs[1].w };
  }

  /* The fragments @part and @part + 1 of @warp, from the stage at @boxes that starts at term @k. */
  DEVICE void load_two (const FbArgs &args, unsigned boxes, int warp, int k, int part, uint4 *to)
  {
    int lane = threadIdx.x % 32;
    uint4 lines[2];

    if constexpr (REORDERS_A) {
      load_words (args, boxes, warp, k, part, to);
      return;
    } else if constexpr (B_BITS == 4) {
      UNROLL
      for (int i = 0; i < 2; i++)
        lines[i] = *shared_at<uint4> (((boxes + swizzle (warp * 16 + lane / 4, 0)) ^ part * 8)
                                      + i * 8 * 128);
    } else if constexpr (!B_ALONG_K) {
      lines[0] = load_fragments<true> (boxes + swizzle (part * 16 + lane, warp));
    }
    UNROLL
    for (int i = 0; i < 8; i++) {
      if (BlockScalings::IS_USED && i % 4 == 0)
        blocks.select (part + i / 4);

      Scaling s =
        BlockScalings::IS_USED
          ? blocks.held[i % 2]
          : columns[i % 2].at<K % TERMS == 0> (args, k + part * 16 + i / 2 * 8 + lane % 4 * 2);
      unsigned &pair = (&to[i / 4].x)[i % 4];

      if constexpr (B_BITS == 4) {
        /* A byte is a pair. The product puts its second cell into the upper half. */
        unsigned byte = __byte_perm ((&lines[i % 2].x)[i / 2], 0, 0x4440 | lane % 4);
        pair = widen_nibble_pair (byte * 0x1001, s);
      } else if constexpr (B_ALONG_K) {
        unsigned first = boxes + swizzle (warp * 16 + lane / 4, 0) + lane % 4 * 2;
        unsigned chunk = first ^ (part + i / 4) * 16;
        pair = widen<0, 1> (load_two_bytes (chunk + i % 2 * 8 * 128 + i / 2 % 2 * 8), s);
      } else {
        unsigned word = (&lines[0].x)[i / 2];
        pair = i % 2 ? widen<1, 3> (word, s) : widen<0, 2> (word, s);
      }
    }
  }
};
#else
constexpr int SCALED_RUNS = 0;

struct Fragments {
  DEVICE void seek (const FbArgs &, int, int, int, int) {}

  DEVICE void enter (const FbArgs &, int) {}

  DEVICE float run_scale (int, int) const { return 1; }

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

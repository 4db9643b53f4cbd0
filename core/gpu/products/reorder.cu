/* The eight 4-bit cells of a word are cheapest to widen in pairs that lie four apart. A sum may
 * take its terms in any order, so where a has few rows, one warp puts them into that order in
 * shared memory, and each lane of the others widens whole words of b. */
#pragma once

#include "gpu/products/widen.cu"

#if REORDERS_A
/* The reverse of load_fragments. */
DEVICE void
store_fragments (unsigned address, uint4 v)
{
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1,%2,%3,%4};" ::"r"(address),
               "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w)
               : "memory");
}

/* So that two neighbouring groups of lanes, which load together, meet no bank twice. */
DEVICE int
spread_row (int group)
{
  return group / 2 + group % 2 * 4;
}

/* The warp reorders each 32 terms of the @LINES lines of 128 bytes from @start on. */
template <int LINES>
DEVICE void
reorder_terms (unsigned start)
{
  int lane = threadIdx.x % 32;
  unsigned from = start + swizzle (spread_row (lane / 4), lane % 4);
  unsigned to = start + swizzle (spread_row (lane % 8), lane / 8);

  UNROLL
  for (int line = 0; line < LINES; line += 16) {
    uint4 chunks[4];

    UNROLL
    for (int i = 0; i < 4; i++)
      chunks[i] = *shared_at<uint4> ((from ^ i % 2 * 64) + (line + i / 2 * 8) * 128);
    UNROLL
    for (int i = 0; i < 4; i++)
      store_fragments ((to ^ i % 2 * 64) + (line + i / 2 * 8) * 128, pair_as_nibbles (chunks[i]));
  }
  fence_async_proxy ();
}
#endif

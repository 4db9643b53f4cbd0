/* V cells of a 16-bit float dtype, kept two to a register. One instruction takes the maximum of
 * both, where widening them first would take four. */
#pragma once

#include "gpu/generate/common.cuh"

template <FbDtype D, int V> struct FbPairs {
  static constexpr int N = (V + 1) / 2;
  unsigned pairs[N];

  /* Each cell becomes the larger of the two, or NaN if either is. */
  __device__ __forceinline__ void raise (const FbPairs &other)
  {
    FB_UNROLL
    for (int i = 0; i < N; i++) {
#if __CUDA_ARCH__ >= 800
      if (D == FB_BF16)
        asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(pairs[i]) : "r"(other.pairs[i]));
      else
        asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(pairs[i]) : "r"(other.pairs[i]));
#else
      unsigned low = fb_encode<D> (fb_max ((*this)[2 * i], other[2 * i]));
      unsigned high = fb_encode<D> (fb_max ((*this)[2 * i + 1], other[2 * i + 1]));

      pairs[i] = low | high << 16;
#endif
    }
  }

  __device__ __forceinline__ float operator[] (int j) const
  {
    return fb_decode<D, float> (pairs[j / 2] >> j % 2 * 16);
  }
};

template <FbDtype D, i64 STRIDE, int ALIGN, int V>
FB_INLINE void
fb_load (const void *base, i64 offset, FbPairs<D, V> &x)
{
  const FbPacket<D, V, ALIGN> packet = fb_load_packet<D, STRIDE, ALIGN, V> (base, offset);

  FB_UNROLL
  for (int i = 0; i < x.N; i++)
    x.pairs[i] = V == 1 ? packet.cells[0] : packet.pairs[i];
}

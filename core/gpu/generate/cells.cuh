/* What the emitter's code for single cells calls. */
#pragma once

#include "gpu/generate/common.cuh"

#define FB_LOOP(name, turns) _Pragma ("unroll 1") for (Index name = 0; name < turns; name++)

/* The cells from FIRST on of the aligned word at @word, if they are @wanted. */
template <FbDtype D, int FIRST, int COUNT> struct FbLoaded {
  typedef FbPacket<D, COUNT, 16> Packet;
  Packet packet;

  __device__ __forceinline__ FbLoaded (const typename Packet::Cell *word, bool wanted)
  {
    const typename Packet::Word *from = (const typename Packet::Word *)(word + FIRST);

    packet.words[0] = {};
    if (wanted)
#ifdef FB_OVERLAPS_PREVIOUS
      /* A load that is declared read-only may be moved before the wait for the previous kernel. */
      packet.words[0] = *from;
#else
      packet.words[0] = __ldg (from);
#endif
  }

  template <typename T, int PLACE> __device__ __forceinline__ T cell () const
  {
    constexpr int I = PLACE - FIRST;

    if constexpr (D == FB_BF16 && COUNT > 1)
      return __uint_as_float (I & 1 ? packet.pairs[I / 2] & 0xffff0000 : packet.pairs[I / 2] << 16);
    else
      return fb_decode<D, T> (packet.cells[I]);
  }
};

/* In the place of FbLoaded, it only has the L2 cache fetch the word. */
template <FbDtype D, int FIRST, int COUNT> struct FbPrefetched {
  __device__ __forceinline__ FbPrefetched (const typename FbCell<D>::Type *word, bool wanted)
  {
#ifdef __CUDA_ARCH__
    if (wanted)
      asm volatile("prefetch.global.L2 [%0];" ::"l"(word + FIRST));
#endif
  }

  template <typename T, int PLACE> __device__ __forceinline__ T cell () const { return 0; }
};

template <FbFunction FN, typename T>
FB_INLINE T
fb_function (T a, T b, T c, double p, double q)
{
  return fb_apply (FN, a, b, c, p, q);
}

/* The entry that a gather's @index names on an axis of @extent. */
FB_INLINE i64
fb_entry (i64 index, i64 extent)
{
  return fb_clamp (index < 0 ? index + extent : index, extent - 1);
}

/* The weight of the next cell at @rest / @unit behind one. On a cell both sides are that cell. */
template <typename T, typename Index>
FB_INLINE T
fb_share (Index rest, i64 unit)
{
  return rest ? (T)rest * (T)(1.0 / unit) : (T)0.5;
}

/* The address of a 4-bit element. */
struct FbNibbles {
  const void *base;
  i64 offset;

  __device__ __forceinline__ FbNibbles operator+ (i64 step) const
  {
    return { base, offset + step };
  }
  __device__ __forceinline__ unsigned char *byte () const
  {
    return (unsigned char *)base + (offset >> 1);
  }
};

/* FbLoaded for those. Only a word of one cell may start within a byte. */
template <FbDtype D, int FIRST, int COUNT> struct FbLoadedNibbles {
  FbLoaded<FB_U8, 0, (COUNT + 1) / 2> bytes;
  int shift;

  __device__ __forceinline__ FbLoadedNibbles (FbNibbles word, bool wanted)
      : bytes ((word + FIRST).byte (), wanted),
        shift (COUNT > 1 ? 0 : (int)((word.offset + FIRST) & 1) * 4)
  {
  }

  template <typename T, int PLACE> __device__ __forceinline__ T cell () const
  {
    constexpr int I = PLACE - FIRST;

    return fb_decode<D, T> (bytes.packet.cells[I / 2] >> (shift + I % 2 * 4));
  }
};

/* V cells from @first on, which is aligned to all of them. */
template <FbDtype D, typename T, int V>
FB_INLINE void
fb_store_nibbles (FbNibbles first, const T (&x)[V])
{
  if constexpr (V == 1) {
    fb_put_nibble ((void *)first.base, first.offset, fb_encode<D> (x[0]));
  } else {
    FbPacket<FB_U8, V / 2, 16> packet;

    FB_UNROLL
    for (int j = 0; j < V; j += 2)
      packet.cells[j / 2] = fb_encode<D> (x[j]) | fb_encode<D> (x[j + 1]) << 4;
    *(typename FbWord<V / 2>::Type *)first.byte () = packet.words[0];
  }
}

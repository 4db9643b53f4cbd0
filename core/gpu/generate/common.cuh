/* What every generated kernel uses: typed loads and stores of V cells at once. */
#pragma once

#include "ir/pointwise.h"
#include "tensor/scalar.h"

#define FB_UNROLL _Pragma ("unroll")
#define FB_EACH_LANE FB_UNROLL for (int j = 0; j < V; j++)
#define FB_INF __int_as_float (0x7f800000)
#define FB_NAN __int_as_float (0x7fffffff)

typedef long long i64;

/* Waits until the kernel before this one has finished, and lets the next one start. See
 * gpu/runtime/launch.h. */
FB_INLINE void
fb_await_previous ()
{
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

template <int BYTES> struct FbWord;
template <> struct FbWord<1> {
  typedef unsigned char Type;
};
template <> struct FbWord<2> {
  typedef unsigned short Type;
};
template <> struct FbWord<4> {
  typedef unsigned Type;
};
template <> struct FbWord<8> {
  typedef uint2 Type;
};
template <> struct FbWord<16> {
  typedef uint4 Type;
};

/* How an element lies in memory, or two of 4 bits. */
template <FbDtype D> struct FbCell {
  typedef typename FbWord<(fb_dtype_bits (D) + 7) / 8>::Type Type;
};
template <> struct FbCell<FB_F64> {
  typedef double Type;
};
template <> struct FbCell<FB_F32> {
  typedef float Type;
};
template <> struct FbCell<FB_I64> {
  typedef i64 Type;
};
template <> struct FbCell<FB_I32> {
  typedef int Type;
};

/* The three kinds of arithmetic. */
template <typename T> struct FbWide;
template <> struct FbWide<float> {
  static constexpr FbDtype DTYPE = FB_F32;
  static constexpr float EPSILON = 0x1p-23f;
};
template <> struct FbWide<double> {
  static constexpr FbDtype DTYPE = FB_F64;
  static constexpr float EPSILON = 0x1p-52f;
};
template <> struct FbWide<i64> {
  static constexpr FbDtype DTYPE = FB_I64;
  static constexpr float EPSILON = 0;
};

/* Loads and stores of any dtype, chosen by the arithmetic's type. */
FB_INLINE void
fb_get (const void *p, i64 i, FbDtype d, float &x)
{
  x = fb_load_f32 (p, i, d);
}
FB_INLINE void
fb_get (const void *p, i64 i, FbDtype d, double &x)
{
  x = fb_load_f64 (p, i, d);
}
FB_INLINE void
fb_get (const void *p, i64 i, FbDtype d, i64 &x)
{
  x = fb_load_i64 (p, i, d);
}
FB_INLINE void
fb_put (void *p, i64 i, FbDtype d, float x)
{
  fb_store_f32 (p, i, d, x);
}
FB_INLINE void
fb_put (void *p, i64 i, FbDtype d, double x)
{
  fb_store_f64 (p, i, d, x);
}
FB_INLINE void
fb_put (void *p, i64 i, FbDtype d, i64 x)
{
  fb_store_i64 (p, i, d, x);
}

/* Stores 4 bits while other threads may be storing those around them. */
FB_INLINE void
fb_put_nibble (void *base, i64 index, unsigned bits)
{
  unsigned long long byte = (unsigned long long)base + (index >> 1);
  unsigned *word = (unsigned *)(byte & ~3ULL);
  int shift = (int)(byte & 3) * 8 + (int)(index & 1) * 4;

  atomicAnd (word, ~((~bits & 15) << shift));
  atomicOr (word, (bits & 15) << shift);
}

FB_INLINE float
fb_apply (FbFunction fn, float a, float b, float c, double p, double q)
{
  return fb_apply_f32 (fn, a, b, c, (float)p, (float)q);
}

FB_INLINE double
fb_apply (FbFunction fn, double a, double b, double c, double p, double q)
{
  return fb_apply_f64 (fn, a, b, c, p, q);
}

FB_INLINE i64
fb_apply (FbFunction fn, i64 a, i64 b, i64 c, double p, double q)
{
  return fb_apply_i64 (fn, a, b, c, p, q);
}

/* The larger, or NaN if either is. */
template <typename T>
FB_INLINE T
fb_max (T a, T b)
{
  return a > b || a != a ? a : b;
}

#if __CUDA_ARCH__ >= 800
FB_INLINE float
fb_max (float a, float b)
{
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif

/* Whether @a takes the lead from @b: the first NaN does, and keeps it. */
template <typename T>
FB_INLINE bool
fb_beats (T a, T b)
{
  return a > b || (a != a && b == b);
}

template <typename T>
FB_INLINE T
fb_abs (T x)
{
  return fb_apply (FB_FN_ABS, x, x, x, 0, 0);
}

template <typename T>
FB_INLINE T
fb_clamp (T x, T last)
{
  return x < 0 ? 0 : x > last ? last : x;
}

/* The cells on both sides of a sampled position. */
template <typename Index, typename T> struct FbSample {
  Index cell[2];
  T weight[2];
};

/* See FbSampling. On a cell, both sides are that cell, so no infinity meets a weight of 0. */
template <typename Index, typename T>
FB_INLINE FbSample<Index, T>
fb_sample (Index output, Index origin, Index step, Index unit, Index extent)
{
  Index position = fb_clamp<Index> (origin + output * step, (extent - 1) * unit);
  Index cell = position / unit, rest = position - cell * unit;
  T share = rest ? (T)rest / (T)unit : (T)0.5;

  return { { cell, cell + (rest != 0) }, { 1 - share, share } };
}

template <FbDtype D, typename T>
FB_INLINE T
fb_decode (typename FbCell<D>::Type cell)
{
  T x;

  fb_get (&cell, 0, D, x);
  return x;
}

template <FbDtype D, typename T>
FB_INLINE typename FbCell<D>::Type
fb_encode (T x)
{
  typename FbCell<D>::Type cell = {};

  fb_put (&cell, 0, D, x);
  return cell;
}

/* @x as it would come back from memory of dtype D. */
template <FbDtype D, typename To, typename From>
FB_INLINE To
fb_through (From x)
{
  return fb_decode<D, To> (fb_encode<D> (x));
}

/* V cells that lie side by side, moved in words of the largest size that ALIGN bytes allow. */
template <FbDtype D, int V, int ALIGN> struct FbPacket {
  typedef typename FbCell<D>::Type Cell;
  static constexpr int BYTES = V * sizeof (Cell), WORD = BYTES < ALIGN ? BYTES : ALIGN;
  typedef typename FbWord<WORD>::Type Word;

  union {
    Cell cells[V];
    Word words[BYTES / WORD];
    unsigned pairs[(BYTES + 3) / 4];
  };
};

/* Cell j goes to @offset + j * STRIDE, and the first is aligned to ALIGN bytes. */
template <FbDtype D, i64 STRIDE, int ALIGN, typename T, int V>
FB_INLINE void
fb_store (void *base, i64 offset, const T (&x)[V])
{
  typedef FbPacket<D, V, ALIGN> Packet;
  typename Packet::Cell *first = (typename Packet::Cell *)base + offset;
  Packet packet;

#if __CUDA_ARCH__ >= 800
  /* A conversion takes as long as eight additions, and these do two cells each. */
  if constexpr (STRIDE == 1 && sizeof (T) == 4 && V > 1 && (D == FB_BF16 || D == FB_F16)) {
    FB_UNROLL
    for (int j = 0; j < V; j += 2)
      if (D == FB_BF16)
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(packet.pairs[j / 2]) : "f"(x[j + 1]), "f"(x[j]));
      else
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(packet.pairs[j / 2]) : "f"(x[j + 1]), "f"(x[j]));
  } else
#endif
    FB_EACH_LANE packet.cells[j] = fb_encode<D> (x[j]);

  if constexpr (STRIDE == 1) {
    FB_UNROLL
    for (int w = 0; w < Packet::BYTES / Packet::WORD; w++)
      ((typename Packet::Word *)first)[w] = packet.words[w];
  } else {
    FB_UNROLL
    for (int j = 0; j < (STRIDE ? V : 1); j++)
      first[j * STRIDE] = packet.cells[j];
  }
}

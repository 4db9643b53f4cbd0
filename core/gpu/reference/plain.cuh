/* What the reference kernels share. Each computes a value and, when asked, a bound on how far any
 * right implementation may stray from it; docs/gpu.md gives the rules. T is the arithmetic's type.
 */
#pragma once

#include "gpu/generate/common.cuh"
#include "gpu/reference/plain-args.h"

#define FB_PLAIN_KERNEL(name)                                                                      \
  extern "C" __global__ void name (const __grid_constant__ FbPlainArgs args)
#define FB_EACH_POSITION(i, count)                                                                 \
  for (i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x; i < (count);                            \
       i += (i64)gridDim.x * blockDim.x)

/* Of the cell at a row-major position over the axes from @first to before @end. */
static __device__ __noinline__ i64
fb_offset (const FbPlainTensor &t, i64 position, int first, int end)
{
  i64 offset = 0;

  for (int axis = end - 1; axis > first; axis--) {
    i64 above = position / t.shape[axis];

    offset += (position - above * t.shape[axis]) * t.strides[axis];
    position = above;
  }
  return end > first ? offset + position * t.strides[first] : 0;
}

FB_INLINE i64
fb_offset (const FbPlainTensor &t, i64 position)
{
  return t.rank == 1 ? position * t.strides[0] : fb_offset (t, position, 0, t.rank);
}

template <typename T>
static __device__ __noinline__ T
fb_fetch (const void *data, i64 offset, int dtype)
{
  T x;

  fb_get (data, offset, (FbDtype)dtype, x);
  return x;
}

template <typename T>
FB_INLINE T
fb_read (const FbPlainTensor &t, i64 offset)
{
  if (t.dtype == FbWide<T>::DTYPE)
    return ((const T *)t.data)[offset];
  return fb_fetch<T> (t.data, offset, t.dtype);
}

FB_INLINE float
fb_read_bound (const FbPlainTensor &t, i64 offset)
{
  return t.bound ? t.bound[offset] : 0;
}

template <typename T>
FB_INLINE float
fb_size (T x)
{
  return fabsf ((float)x);
}

/* Equal infinities and two NaNs are no distance apart. */
template <typename T>
FB_INLINE float
fb_distance (T a, T b)
{
  if (a == b || (a != a && b != b))
    return 0;
  return a != a || b != b ? FB_INF
                          : fmaxf (fabs ((double)a - (double)b), FbWide<T>::EPSILON ? 1e-45f : 1);
}

template <typename T>
FB_INLINE T
fb_shifted (T x, float distance)
{
  return x + (T)distance;
}

/* The bound of an arithmetic step whose result has the size @y. Overflow needs no allowance. */
FB_INLINE float
fb_step_bound (float y, float bound)
{
  return !isfinite (y) ? 0 : bound == bound ? bound + 1e-37f : FB_INF;
}

template <typename T>
static __device__ __noinline__ void
fb_write (const FbPlainTensor &t, i64 offset, T y, float bound)
{
  if (fb_dtype_is_packed ((FbDtype)t.dtype)) {
    i64 cell = 0;

    fb_put (&cell, 0, (FbDtype)t.dtype, y);
    fb_put_nibble (t.data, offset, fb_load_nibble (&cell, 0));
  } else {
    fb_put (t.data, offset, (FbDtype)t.dtype, y);
  }
  if (!t.bound)
    return;
  if (t.rounding == FB_ROUND_MAYBE && isfinite (fb_size (y))) {
    bound = fb_size (y) + bound > t.most ? FB_INF
                                         : bound + (fb_size (y) + bound) * t.epsilon / 2 + t.tiny;
  } else if (t.rounding == FB_ROUND_ALWAYS && bound > 0 && bound < FB_INF && FbWide<T>::EPSILON) {
    FbDtype dtype = (FbDtype)t.own_dtype;
    double rounded = fb_round_f64 (y, dtype), low = (double)y - bound, high = (double)y + bound;

    if (dtype == FB_BOOL)
      bound = low <= 0 && high >= 0;
    else if (dtype == FB_F8E8M0 && low <= 0 && high >= 0) /* it drops the sign */
      bound = fb_round_f64 (fmax (-low, high), dtype);
    else
      bound = fmaxf (fb_distance (fb_round_f64 (low, dtype), rounded),
                     fb_distance (fb_round_f64 (high, dtype), rounded));
  } else if (t.rounding == FB_ROUND_ALWAYS && bound > 0 && t.own_dtype != FB_I64) {
    bound = t.own_dtype == FB_BOOL ? 1 : FB_INF; /* it might wrap */
  }
  t.bound[offset] = bound;
}

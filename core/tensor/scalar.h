/* One element at a time: the conversions between dtypes. Portable; see portable.h.
 *
 * Floats round to nearest even, once. FP8 saturates, infinities too, and keeps NaN; f4e2m1
 * saturates and has none. A float becomes an integer by truncating and saturating, NaN giving 0.
 * Integers wrap. Nonzero is true. */
#pragma once

#include "tensor/portable.h"

FB_INLINE unsigned
fb_f32_bits (float value)
{
#ifdef __CUDACC__
  return __float_as_uint (value);
#else
  unsigned bits;

  memcpy (&bits, &value, sizeof bits);
  return bits;
#endif
}

FB_INLINE float
fb_f32_from_bits (unsigned bits)
{
#ifdef __CUDACC__
  return __uint_as_float (bits);
#else
  float value;

  memcpy (&value, &bits, sizeof value);
  return value;
#endif
}

/* The magnitude of a finite float of @mantissa bits, whose exponent has @bias. */
FB_INLINE float
fb_widen_magnitude (unsigned bits, int mantissa, int bias)
{
  unsigned wide = (bits << (23 - mantissa)) + ((unsigned)(127 - bias) << 23);
  float least_normal = fb_f32_from_bits ((unsigned)(128 - bias) << 23);
  float subnormal = fb_f32_from_bits (wide + (1U << 23)) - least_normal;

  return bits >> mantissa ? fb_f32_from_bits (wide) : subnormal;
}

/* The reverse, from the bits of an f32's magnitude. The result may pass the format's largest. */
FB_INLINE unsigned
fb_narrow_magnitude (unsigned bits, int mantissa, int bias)
{
  int cut = 23 - mantissa;
  unsigned rebiased = bits - ((unsigned)(127 - bias) << 23);
  unsigned normal = (rebiased + (1U << (cut - 1)) - 1 + ((bits >> cut) & 1)) >> cut;
  /* Adding a power of two whose last place is the subnormals' spacing lets the adder round. */
  unsigned anchor = (unsigned)(128 - bias + cut) << 23;
  unsigned subnormal = fb_f32_bits (fb_f32_from_bits (bits) + fb_f32_from_bits (anchor)) - anchor;

  return bits < (unsigned)(128 - bias) << 23 ? subnormal : normal;
}

FB_INLINE float
fb_f16_to_f32 (unsigned bits)
{
#ifdef __CUDACC__
  float value;

  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((unsigned short)bits));
  return value;
#else
  unsigned rest = bits & 0x7fff;
  unsigned finite = fb_f32_bits (fb_widen_magnitude (rest, 10, 15));

  return fb_f32_from_bits ((rest >= 0x7c00 ? 0x7f800000 | rest << 13 : finite)
                           | (bits & 0x8000) << 16);
#endif
}

FB_INLINE unsigned
fb_f32_to_f16 (float value)
{
#ifdef __CUDACC__
  unsigned short bits;

  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  unsigned bits = fb_f32_bits (value), rest = bits & 0x7fffffff;
  unsigned narrow = fb_narrow_magnitude (rest, 10, 15);

  return rest > 0x7f800000 ? 0x7fff : (narrow > 0x7c00 ? 0x7c00 : narrow) | (bits >> 16 & 0x8000);
#endif
}

FB_INLINE float
fb_bf16_to_f32 (unsigned bits)
{
  return fb_f32_from_bits (bits << 16);
}

FB_INLINE unsigned
fb_f32_to_bf16 (float value)
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  unsigned short bits;

  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  unsigned bits = fb_f32_bits (value);

  return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

FB_INLINE unsigned
fb_narrow_fp8 (float value, int mantissa, int bias, unsigned largest)
{
  unsigned bits = fb_f32_bits (value), rest = bits & 0x7fffffff;
  unsigned narrow = fb_narrow_magnitude (rest, mantissa, bias);

  return rest > 0x7f800000 ? 0x7f : (narrow > largest ? largest : narrow) | (bits >> 24 & 0x80);
}

FB_INLINE float
fb_f8e4m3_to_f32 (unsigned bits)
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  unsigned pair;

  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"((unsigned short)bits));
  return fb_f16_to_f32 (pair);
#else
  unsigned rest = bits & 0x7f;
  unsigned finite = fb_f32_bits (fb_widen_magnitude (rest, 3, 7));

  return fb_f32_from_bits ((rest == 0x7f ? 0x7fc00000 : finite) | (bits & 0x80) << 24);
#endif
}

FB_INLINE unsigned
fb_f32_to_f8e4m3 (float value)
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  unsigned short pair;

  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(0.0F), "f"(value));
  return pair;
#else
  return fb_narrow_fp8 (value, 3, 7, 0x7e);
#endif
}

FB_INLINE float
fb_f8e5m2_to_f32 (unsigned bits)
{
  return fb_f16_to_f32 (bits << 8);
}

FB_INLINE unsigned
fb_f32_to_f8e5m2 (float value)
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  unsigned short pair;

  asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(0.0F), "f"(value));
  return pair;
#else
  return fb_narrow_fp8 (value, 2, 15, 0x7b);
#endif
}

FB_INLINE float
fb_f4e2m1_to_f32 (unsigned bits)
{
  return fb_f32_from_bits (fb_f32_bits (fb_widen_magnitude (bits & 7, 1, 1)) | (bits & 8) << 28);
}

/* NaN becomes -0, as in ml_dtypes. */
FB_INLINE unsigned
fb_f32_to_f4e2m1 (float value)
{
  unsigned bits = fb_f32_bits (value), rest = bits & 0x7fffffff;
  unsigned narrow = fb_narrow_magnitude (rest, 1, 1);

  return rest > 0x7f800000 ? 8 : (narrow > 7 ? 7 : narrow) | (bits >> 28 & 8);
}

FB_INLINE float
fb_f8e8m0_to_f32 (unsigned bits)
{
  return fb_f32_from_bits (bits << 23 | (bits == 0 || bits == 255 ? 1U << 22 : 0));
}

/* As in PyTorch: the sign is dropped, a tie rounds up, 0 becomes 2^-127, and overflow NaN. */
FB_INLINE unsigned
fb_f32_to_f8e8m0 (float value)
{
  unsigned rest = fb_f32_bits (value) & 0x7fffffff;

  return rest >= 0x7f800000 ? 255 : rest < 3U << 21 ? 0 : (rest + (1U << 22)) >> 23;
}

FB_INLINE unsigned
fb_load_nibble (const void *base, long long index)
{
  return ((const unsigned char *)base)[index >> 1] >> (index & 1) * 4 & 15;
}

/* Reads and writes the whole byte, so no other thread may be writing its other half. */
FB_INLINE void
fb_store_nibble (void *base, long long index, unsigned bits)
{
  unsigned char *byte = (unsigned char *)base + (index >> 1);
  int shift = (int)(index & 1) * 4;

  *byte = (unsigned char)((*byte & 0xf0 >> shift) | (bits & 15) << shift);
}

FB_INLINE int
fb_i4_to_int (unsigned bits)
{
  return (int)(bits ^ 8) - 8;
}

/* Rounds to odd, after which rounding to a narrower float gives what rounding @value would. */
FB_INLINE float
fb_f64_to_odd (double value)
{
  float nearest = (float)value;
  double back = nearest;
  unsigned away = value < 0 ? back < value : back > value;

  return fb_f32_from_bits ((fb_f32_bits (nearest) - away) | (back < value || back > value));
}

FB_INLINE float
fb_i64_to_odd (long long value)
{
  /* Past 2^53 a double would round too, so the low bits become one sticky bit first. */
  if ((value > 1LL << 53 || value < -(1LL << 53)) && (value & 0x7ff))
    value = (value & ~0x7ffLL) | 0x800;
  return fb_f64_to_odd ((double)value);
}

/* @dtype is an integer type or bool. */
FB_INLINE long long
fb_f64_to_integer (double value, FbDtype dtype)
{
  int is_signed = fb_dtype_number_kind (dtype) == FB_KIND_SIGNED;
  int digits = fb_dtype_bits (dtype) - is_signed;
  long long high = digits > 0 ? (long long)(~0ULL >> (64 - digits)) : 0;
  long long low = is_signed ? -high - 1 : 0;

  if (dtype == FB_BOOL)
    return value != 0;
  if (value >= (double)high)
    return high;
  if (value > (double)low)
    return (long long)value;
  return value <= (double)low ? low : 0;
}

FB_INLINE float
fb_load_f32 (const void *base, long long index, FbDtype dtype)
{
  switch (dtype) {
  case FB_F64:
    return (float)((const double *)base)[index];
  case FB_F32:
    return ((const float *)base)[index];
  case FB_F16:
    return fb_f16_to_f32 (((const unsigned short *)base)[index]);
  case FB_BF16:
    return fb_bf16_to_f32 (((const unsigned short *)base)[index]);
  case FB_F8E4M3:
    return fb_f8e4m3_to_f32 (((const unsigned char *)base)[index]);
  case FB_F8E5M2:
    return fb_f8e5m2_to_f32 (((const unsigned char *)base)[index]);
  case FB_F4E2M1:
    return fb_f4e2m1_to_f32 (fb_load_nibble (base, index));
  case FB_F8E8M0:
    return fb_f8e8m0_to_f32 (((const unsigned char *)base)[index]);
  case FB_I4:
    return (float)fb_i4_to_int (fb_load_nibble (base, index));
  case FB_U4:
    return (float)fb_load_nibble (base, index);
  case FB_I64:
    return (float)((const long long *)base)[index];
  case FB_I32:
    return (float)((const int *)base)[index];
  case FB_I8:
    return ((const signed char *)base)[index];
  case FB_U8:
    return ((const unsigned char *)base)[index];
  case FB_BOOL:
    break;
  }
  return ((const unsigned char *)base)[index] != 0;
}

FB_INLINE double
fb_load_f64 (const void *base, long long index, FbDtype dtype)
{
  switch (dtype) {
  case FB_F64:
    return ((const double *)base)[index];
  case FB_I64:
    return (double)((const long long *)base)[index];
  case FB_I32:
    return ((const int *)base)[index];
  /* f32 holds these. */
  case FB_F32:
  case FB_F16:
  case FB_BF16:
  case FB_F8E4M3:
  case FB_F8E5M2:
  case FB_F4E2M1:
  case FB_F8E8M0:
  case FB_I4:
  case FB_U4:
  case FB_I8:
  case FB_U8:
  case FB_BOOL:
    break;
  }
  return fb_load_f32 (base, index, dtype);
}

FB_INLINE long long
fb_load_i64 (const void *base, long long index, FbDtype dtype)
{
  switch (dtype) {
  case FB_I64:
    return ((const long long *)base)[index];
  case FB_I32:
    return ((const int *)base)[index];
  case FB_I8:
    return (long long)((const signed char *)base)[index];
  case FB_U8:
    return ((const unsigned char *)base)[index];
  case FB_I4:
    return fb_i4_to_int (fb_load_nibble (base, index));
  case FB_U4:
    return fb_load_nibble (base, index);
  case FB_BOOL:
    return ((const unsigned char *)base)[index] != 0;
  case FB_F64:
  case FB_F32:
  case FB_F16:
  case FB_BF16:
  case FB_F8E4M3:
  case FB_F8E5M2:
  case FB_F4E2M1:
  case FB_F8E8M0:
    break;
  }
  return fb_f64_to_integer (fb_load_f64 (base, index, dtype), FB_I64);
}

/* @dtype is an integer type or bool. */
FB_INLINE void
fb_store_integer (void *base, long long index, FbDtype dtype, long long value)
{
  switch (dtype) {
  case FB_I64:
    ((long long *)base)[index] = value;
    break;
  case FB_I32:
    ((unsigned *)base)[index] = (unsigned)value;
    break;
  case FB_I8:
  case FB_U8:
  case FB_BOOL:
    ((unsigned char *)base)[index] = dtype == FB_BOOL ? value != 0 : (unsigned char)value;
    break;
  case FB_I4:
  case FB_U4:
    fb_store_nibble (base, index, (unsigned)value);
    break;
  case FB_F64:
  case FB_F32:
  case FB_F16:
  case FB_BF16:
  case FB_F8E4M3:
  case FB_F8E5M2:
  case FB_F4E2M1:
  case FB_F8E8M0:
    break;
  }
}

FB_INLINE void
fb_store_f32 (void *base, long long index, FbDtype dtype, float value)
{
  switch (dtype) {
  case FB_F64:
    ((double *)base)[index] = value;
    break;
  case FB_F32:
    ((float *)base)[index] = value;
    break;
  case FB_F16:
    ((unsigned short *)base)[index] = (unsigned short)fb_f32_to_f16 (value);
    break;
  case FB_BF16:
    ((unsigned short *)base)[index] = (unsigned short)fb_f32_to_bf16 (value);
    break;
  case FB_F8E4M3:
    ((unsigned char *)base)[index] = (unsigned char)fb_f32_to_f8e4m3 (value);
    break;
  case FB_F8E5M2:
    ((unsigned char *)base)[index] = (unsigned char)fb_f32_to_f8e5m2 (value);
    break;
  case FB_F4E2M1:
    fb_store_nibble (base, index, fb_f32_to_f4e2m1 (value));
    break;
  case FB_F8E8M0:
    ((unsigned char *)base)[index] = (unsigned char)fb_f32_to_f8e8m0 (value);
    break;
  case FB_I4:
  case FB_U4:
  case FB_I64:
  case FB_I32:
  case FB_I8:
  case FB_U8:
  case FB_BOOL:
    fb_store_integer (base, index, dtype, fb_f64_to_integer (value, dtype));
  }
}

FB_INLINE void
fb_store_f64 (void *base, long long index, FbDtype dtype, double value)
{
  if (dtype == FB_F64)
    ((double *)base)[index] = value;
  else if (dtype == FB_F32)
    ((float *)base)[index] = (float)value;
  else if (fb_dtype_is_float (dtype))
    fb_store_f32 (base, index, dtype, fb_f64_to_odd (value));
  else
    fb_store_integer (base, index, dtype, fb_f64_to_integer (value, dtype));
}

FB_INLINE void
fb_store_i64 (void *base, long long index, FbDtype dtype, long long value)
{
  if (dtype == FB_F64)
    ((double *)base)[index] = (double)value;
  else if (dtype == FB_F32)
    ((float *)base)[index] = (float)value;
  else if (fb_dtype_is_float (dtype))
    fb_store_f32 (base, index, dtype, fb_i64_to_odd (value));
  else
    fb_store_integer (base, index, dtype, value);
}

/* What storing @value as @dtype and loading it again gives. */
FB_INLINE float
fb_round_f32 (float value, FbDtype dtype)
{
  switch (dtype) {
  case FB_F64:
  case FB_F32:
    return value;
  case FB_F16:
    return fb_f16_to_f32 (fb_f32_to_f16 (value));
  case FB_BF16:
    return fb_bf16_to_f32 (fb_f32_to_bf16 (value));
  case FB_F8E4M3:
    return fb_f8e4m3_to_f32 (fb_f32_to_f8e4m3 (value));
  case FB_F8E5M2:
    return fb_f8e5m2_to_f32 (fb_f32_to_f8e5m2 (value));
  case FB_F4E2M1:
    return fb_f4e2m1_to_f32 (fb_f32_to_f4e2m1 (value));
  case FB_F8E8M0:
    return fb_f8e8m0_to_f32 (fb_f32_to_f8e8m0 (value));
  case FB_I4:
  case FB_U4:
  case FB_I64:
  case FB_I32:
  case FB_I8:
  case FB_U8:
  case FB_BOOL:
    break;
  }
  return (float)fb_f64_to_integer (value, dtype);
}

FB_INLINE double
fb_round_f64 (double value, FbDtype dtype)
{
  if (dtype == FB_F64)
    return value;
  if (dtype == FB_F32)
    return (float)value;
  if (fb_dtype_is_float (dtype))
    return fb_round_f32 (fb_f64_to_odd (value), dtype);
  return (double)fb_f64_to_integer (value, dtype);
}

/* Headers that include this one are compiled twice: as C for the host, and as CUDA C++ by NVRTC,
 * which has no system headers. They use the language's own types alone. */
#pragma once

#ifdef __CUDACC__
#define FB_INLINE static __device__ __forceinline__
#else
#include <math.h>
#include <string.h>
#define FB_INLINE static inline
#endif

#ifdef __cplusplus
#define FB_CONSTANT FB_INLINE constexpr
#else
#define FB_CONSTANT FB_INLINE
#endif

#define FB_MAX_RANK 8

/* The dtypes: name; kind; bits in memory; the gap between 1 and the next value, or 0 for integers;
 * the smallest positive value; and the largest finite one. Their order means nothing. Whatever
 * differs between them is a column here or a switch without a default, so that one that is added
 * here and left out there does not compile. */
#define FB_DTYPES(X)                                                                               \
  X (F64, FLOAT, 64, 0x1p-52, 0x1p-1074, 0x1.fffffffffffffp1023)                                   \
  X (F32, FLOAT, 32, 0x1p-23, 0x1p-149, 0x1.fffffep127)                                            \
  X (F16, FLOAT, 16, 0x1p-10, 0x1p-24, 65504)                                                      \
  X (BF16, FLOAT, 16, 0x1p-7, 0x1p-133, 0x1.fep127)                                                \
  X (F8E4M3, FLOAT, 8, 0x1p-3, 0x1p-9, 448)                                                        \
  X (F8E5M2, FLOAT, 8, 0x1p-2, 0x1p-16, 57344)                                                     \
  X (I64, SIGNED, 64, 0, 1, 0x1p63)                                                                \
  X (I32, SIGNED, 32, 0, 1, 2147483647)                                                            \
  X (I8, SIGNED, 8, 0, 1, 127)                                                                     \
  X (U8, UNSIGNED, 8, 0, 1, 255)                                                                   \
  X (BOOL, TRUTH, 8, 0, 1, 1)                                                                      \
  X (F4E2M1, FLOAT, 4, 0x1p-1, 0x1p-1, 6)                                                          \
  X (F8E8M0, FLOAT, 8, 1, 0x1p-127, 0x1p127)                                                       \
  X (I4, SIGNED, 4, 0, 1, 7)                                                                       \
  X (U4, UNSIGNED, 4, 0, 1, 15)

#define FB_DTYPE_CONSTANT(NAME, ...) FB_##NAME,
typedef enum { FB_DTYPES (FB_DTYPE_CONSTANT) } FbDtype;

#define FB_DTYPE_COUNTER(NAME, ...) FB_DTYPES_BEFORE_##NAME,
enum { FB_DTYPES (FB_DTYPE_COUNTER) FB_DTYPE_COUNT };
#define FB_N_DTYPES ((int)FB_DTYPE_COUNT)

typedef enum { FB_KIND_FLOAT, FB_KIND_SIGNED, FB_KIND_UNSIGNED, FB_KIND_TRUTH } FbNumberKind;

#define FB_DTYPE_KIND(NAME, kind, ...) | (dtype == FB_##NAME) * FB_KIND_##kind
#define FB_DTYPE_BITS(NAME, kind, bits, ...) ^(dtype == FB_##NAME) * ((bits) ^ 8)

FB_CONSTANT FbNumberKind
fb_dtype_number_kind (FbDtype dtype)
{
  return (FbNumberKind)(0 FB_DTYPES (FB_DTYPE_KIND));
}

FB_CONSTANT int
fb_dtype_bits (FbDtype dtype)
{
  /* Starts from 8, so that clang-tidy finds no dtype of 0 bits to divide by. */
  return 8 FB_DTYPES (FB_DTYPE_BITS);
}

FB_CONSTANT int
fb_dtype_is_float (FbDtype dtype)
{
  return fb_dtype_number_kind (dtype) == FB_KIND_FLOAT;
}

/* Whether two elements share a byte. That of the even offset has the low half. */
FB_CONSTANT int
fb_dtype_is_packed (FbDtype dtype)
{
  return fb_dtype_bits (dtype) < 8;
}

/* Whether it is a storage dtype: one that only pointwise primitives, views and bitcasts touch. */
FB_CONSTANT int
fb_dtype_is_storage (FbDtype dtype)
{
  return fb_dtype_is_packed (dtype) || dtype == FB_F8E8M0;
}

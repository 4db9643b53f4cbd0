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

#define FB_MAX_RANK 8

typedef enum {
  FB_F64,
  FB_F32,
  FB_F16,
  FB_BF16,
  FB_F8E4M3,
  FB_F8E5M2,
  FB_I64,
  FB_I32,
  FB_I8,
  FB_U8,
  FB_BOOL, /* a byte, 0 or 1 */
  FB_N_DTYPES,
} FbDtype;

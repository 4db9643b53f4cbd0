/* The choices within primitives. Portable; see tensor/portable.h. */
#pragma once

#include "ir/pointwise.h"

#ifdef __CUDACC__
typedef long long FbExtent;
#else
#include <stdint.h>
typedef int64_t FbExtent;
#endif

/* The numbers of these choices are part of a group's key, which saved pins name. */
typedef enum {
  FB_REDUCE_SUM = 0,
  FB_REDUCE_PROD = 1,
  FB_REDUCE_MIN = 2,
  FB_REDUCE_MAX = 3,
  FB_REDUCE_AMAX = 4,
  FB_REDUCE_MEAN = 5,
  FB_REDUCE_NORM1 = 6,
  FB_REDUCE_NORM2 = 7,
} FbReduceMode;
typedef enum { FB_GROUPED_NONE = 0, FB_GROUPED_GATHER = 1, FB_GROUPED_SCATTER = 2 } FbGroupedMode;
typedef enum { FB_POOL_MAX = 0, FB_POOL_AVG_INCLUDE = 1, FB_POOL_AVG_EXCLUDE = 2 } FbPoolMode;
typedef enum { FB_PAD_ZERO = 0, FB_PAD_NEG_INF = 1, FB_PAD_EDGE = 2 } FbPadding;
typedef enum { FB_SAMPLE_FLOOR = 0, FB_SAMPLE_ROUND = 1, FB_SAMPLE_LINEAR = 2 } FbSampleMode;

typedef struct {
  FbFunction step;      /* joins a term to the total */
  int takes_magnitudes; /* whether the terms are absolute values */
  int needs_real;       /* whether it gives a float even of integers */
} FbReduceTraits;

FB_INLINE FbReduceTraits
fb_reduce_traits (FbReduceMode mode)
{
  FbReduceTraits traits = { FB_FN_ADD, 0, 0 };

  switch (mode) {
  case FB_REDUCE_SUM:
    break;
  case FB_REDUCE_PROD:
    traits.step = FB_FN_MUL;
    break;
  case FB_REDUCE_MIN:
    traits.step = FB_FN_MIN;
    break;
  case FB_REDUCE_MAX:
    traits.step = FB_FN_MAX;
    break;
  case FB_REDUCE_AMAX:
    traits.step = FB_FN_MAX;
    traits.takes_magnitudes = 1;
    break;
  case FB_REDUCE_MEAN:
    traits.needs_real = 1;
    break;
  case FB_REDUCE_NORM1:
    traits.takes_magnitudes = traits.needs_real = 1;
    break;
  case FB_REDUCE_NORM2:
    traits.step = FB_FN_ADD_SQUARE;
    traits.takes_magnitudes = traits.needs_real = 1;
    break;
  }
  return traits;
}

#define FB_MAX_SPATIAL 3

/* An entry for each spatial axis. */
typedef struct {
  FbExtent size[FB_MAX_SPATIAL], stride[FB_MAX_SPATIAL], dilation[FB_MAX_SPATIAL];
  FbExtent pre[FB_MAX_SPATIAL], post[FB_MAX_SPATIAL];
} FbStencil;

/* Output o of an interpolation samples at (origin + o * step) / unit. Half a cell has been added
 * for FB_SAMPLE_ROUND, so the nearest cell is always the floor. */
typedef struct {
  FbExtent origin, step, unit;
} FbSampling;

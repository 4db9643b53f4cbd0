/* The choices within primitives. Portable; see tensor/portable.h. */
#pragma once

#include "tensor/portable.h"

#ifdef __CUDACC__
typedef long long FbExtent;
#else
#include <stdint.h>
typedef int64_t FbExtent;
#endif

typedef enum {
  FB_REDUCE_SUM,
  FB_REDUCE_PROD,
  FB_REDUCE_MIN,
  FB_REDUCE_MAX,
  FB_REDUCE_AMAX,
  FB_REDUCE_MEAN,
  FB_REDUCE_NORM1,
  FB_REDUCE_NORM2,
} FbReduceMode;

typedef enum { FB_GROUPED_NONE, FB_GROUPED_GATHER, FB_GROUPED_SCATTER } FbGroupedMode;
typedef enum { FB_POOL_MAX, FB_POOL_AVG_INCLUDE, FB_POOL_AVG_EXCLUDE } FbPoolMode;
typedef enum { FB_PAD_ZERO, FB_PAD_NEG_INF, FB_PAD_EDGE } FbPadding;
typedef enum { FB_SAMPLE_FLOOR, FB_SAMPLE_ROUND, FB_SAMPLE_LINEAR } FbSampleMode;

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

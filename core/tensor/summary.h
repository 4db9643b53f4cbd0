/* What the viewer asks of a tensor. Each back end answers where the tensor lies. */
#pragma once

#include "tensor/tensor.h"

#define FB_HISTOGRAM_BINS 128
/* Bin i of the logarithmic histogram counts magnitudes from 2^(i + FB_HISTOGRAM_LOW_EXPONENT) to
 * twice that. The first and the last also take what lies beyond; zeros are in none. */
#define FB_HISTOGRAM_LOW_EXPONENT (-64)

typedef struct {
  double min, max, mean, deviation; /* of the finite values; NaN if there are none */
  gint64 nan, inf, zero;
  gint64 saturated;            /* values whose magnitude is fb_dtype_max, in a float dtype */
  gint64 first_nan, first_inf; /* row-major positions, or -1 */
} FbStats;

/* Of the finite values. The linear bins divide the range from min to max evenly. */
typedef struct {
  gint64 linear[FB_HISTOGRAM_BINS];
  gint64 log2[FB_HISTOGRAM_BINS];
} FbHistogram;

void fb_tensor_stats (const FbTensor *tensor, FbStats *stats);
void fb_tensor_histogram (const FbTensor *tensor, const FbStats *stats, FbHistogram *histogram);

/* Shrinks a tensor of rank 2 or more to rows by columns pixels, row-major. A pixel stands for a
 * block of @block_rows by @block_columns cells of the last two axes, across all of the others, and
 * holds the worst of them: a NaN, else the value of the largest magnitude. The blocks cover the
 * tensor: rows is ceil (extent / block_rows), and columns likewise. */
void fb_tensor_shrink (const FbTensor *tensor, gint64 block_rows, gint64 block_columns,
                       float *pixels);

/* Runs of elements on the host, converted at the speed of the processor's vector unit. */
#pragma once

#include "tensor/type.h"

/* Compiles a hot loop for AVX2 too, and lets the loader choose. */
#if defined(__x86_64__) && !defined(__clang__)
#define FB_VECTORISED __attribute__ ((target_clones ("avx2", "default"), flatten))
#else
#define FB_VECTORISED
#endif

/* Each moves @count elements between a dense array and those of @dtype that lie @stride elements
 * apart from element @first on, by the rules of scalar.h. The two must not overlap. A load's stride
 * may be 0. */
void fb_row_load_f32 (float *to, const void *from, gint64 first, gint64 stride, gint64 count,
                      FbDtype dtype);
void fb_row_load_f64 (double *to, const void *from, gint64 first, gint64 stride, gint64 count,
                      FbDtype dtype);
void fb_row_load_i64 (gint64 *to, const void *from, gint64 first, gint64 stride, gint64 count,
                      FbDtype dtype);
void fb_row_store_f32 (void *to, const float *from, gint64 first, gint64 stride, gint64 count,
                       FbDtype dtype);
void fb_row_store_f64 (void *to, const double *from, gint64 first, gint64 stride, gint64 count,
                       FbDtype dtype);
void fb_row_store_i64 (void *to, const gint64 *from, gint64 first, gint64 stride, gint64 count,
                       FbDtype dtype);
/* Rounds each of @values to @dtype, in place. */
void fb_row_round_f32 (float *values, gint64 count, FbDtype dtype);

#define FB_WALK_TYPES 4
/* No run is longer, so that one fits a buffer on the stack. */
#define FB_WALK_RUN 1024

/* Visits the elements of up to FB_WALK_TYPES types of one shape together, a run at a time:
 *   for (FbWalk walk = fb_walk (types, 2); fb_walk_next (&walk);) */
typedef struct {
  gint64 count;                 /* the run's length */
  gint64 offset[FB_WALK_TYPES]; /* where it starts in each type, in elements */
  gint64 stride[FB_WALK_TYPES];

  /* private */
  int rank;
  gint64 shape[FB_MAX_RANK], index[FB_MAX_RANK], strides[FB_MAX_RANK][FB_WALK_TYPES];
} FbWalk;

/* Goes in the memory order of the first type. */
FbWalk fb_walk (const FbType *types, int n_types);
gboolean fb_walk_next (FbWalk *walk);

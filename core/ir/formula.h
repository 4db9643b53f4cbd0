/* Shorthand for the builder, in which a formula reads as one. */
#pragma once

#include "ir/builder.h"

#define FB_BINARY_SHORTHAND(name, fn)                                                              \
  static inline FbValue *name (FbBuilder *b, FbValue *x, FbValue *y)                               \
  {                                                                                                \
    return y ? fb_binary (b, fn, x, y) : x;                                                        \
  }

/* Each gives @x itself if @y is NULL. */
FB_BINARY_SHORTHAND (fb_plus, FB_FN_ADD)
FB_BINARY_SHORTHAND (fb_minus, FB_FN_SUB)
FB_BINARY_SHORTHAND (fb_times, FB_FN_MUL)
FB_BINARY_SHORTHAND (fb_over, FB_FN_DIV)

/* @fn of the integers @x and a number. */
static inline FbValue *
fb_with_whole (FbBuilder *b, FbFunction fn, FbValue *x, gint64 number)
{
  gboolean is_idle = fn == FB_FN_ADD || fn == FB_FN_SUB         ? number == 0
                     : fn == FB_FN_MUL || fn == FB_FN_FLOOR_DIV ? number == 1
                                                                : FALSE;

  return is_idle ? x : fb_binary (b, fn, x, fb_whole (b, FB_I64, number));
}

/* 0 to @extent - 1 along @axis of @rank axes, and the extent 1 on the others. */
static inline FbValue *
fb_count_along (FbBuilder *b, int rank, int axis, gint64 extent)
{
  gint64 shape[FB_MAX_RANK];
  FbType type;

  for (int i = 0; i < rank; i++)
    shape[i] = i == axis ? extent : 1;
  type = fb_type (FB_I32, rank, shape);
  return fb_index (b, &type, axis);
}

/* @x where @is_kept, and else 0, even for a NaN. */
static inline FbValue *
fb_or_zero (FbBuilder *b, FbValue *is_kept, FbValue *x)
{
  return fb_select (b, is_kept, x, fb_real (b, fb_dtype_compute (x->type.dtype), 0));
}

/* The axes of @full along which @part repeats, or has the extent 1. */
static inline guint
fb_repeated_axes (const FbType *part, const FbType *full)
{
  guint axes = 0;

  for (int axis = 0, own = part->rank - full->rank; axis < full->rank; axis++, own++)
    axes |= (guint)(own < 0 || part->shape[own] == 1) << axis;
  return axes;
}

/* Integers would be multiplied as such. */
static inline FbValue *
fb_as_real (FbBuilder *b, FbValue *x)
{
  return fb_dtype_is_float (x->type.dtype) ? x : fb_convert (b, x, FB_F32, FALSE);
}

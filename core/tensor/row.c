#include "tensor/row.h"

#include "tensor/scalar.h"

/* With the dtype a constant in each case, the conversion's own switch folds away. */
#define CASE(DTYPE, step)                                                                          \
  case DTYPE: {                                                                                    \
    const FbDtype known = DTYPE;                                                                   \
    for (gint64 i = 0; i < count; i++)                                                             \
      (step);                                                                                      \
    break;                                                                                         \
  }

#define FOR_DTYPE(step)                                                                            \
  switch (dtype) {                                                                                 \
    CASE (FB_F64, step)                                                                            \
    CASE (FB_F32, step)                                                                            \
    CASE (FB_F16, step)                                                                            \
    CASE (FB_BF16, step)                                                                           \
    CASE (FB_F8E4M3, step)                                                                         \
    CASE (FB_F8E5M2, step)                                                                         \
    CASE (FB_I64, step)                                                                            \
    CASE (FB_I32, step)                                                                            \
    CASE (FB_I8, step)                                                                             \
    CASE (FB_U8, step)                                                                             \
    CASE (FB_F4E2M1, step)                                                                         \
    CASE (FB_F8E8M0, step)                                                                         \
    CASE (FB_I4, step)                                                                             \
    CASE (FB_U4, step)                                                                             \
    CASE (FB_BOOL, step)                                                                           \
  }

FB_VECTORISED void
fb_row_load_f32 (float *restrict to, const void *from, gint64 first, gint64 stride, gint64 count,
                 FbDtype dtype)
{
  FOR_DTYPE (to[i] = fb_load_f32 (from, first + i * stride, known));
}

FB_VECTORISED void
fb_row_load_f64 (double *restrict to, const void *from, gint64 first, gint64 stride, gint64 count,
                 FbDtype dtype)
{
  FOR_DTYPE (to[i] = fb_load_f64 (from, first + i * stride, known));
}

void
fb_row_load_i64 (gint64 *restrict to, const void *from, gint64 first, gint64 stride, gint64 count,
                 FbDtype dtype)
{
  FOR_DTYPE (to[i] = fb_load_i64 (from, first + i * stride, known));
}

FB_VECTORISED void
fb_row_store_f32 (void *restrict to, const float *from, gint64 first, gint64 stride, gint64 count,
                  FbDtype dtype)
{
  FOR_DTYPE (fb_store_f32 (to, first + i * stride, known, from[i]));
}

void
fb_row_store_f64 (void *restrict to, const double *from, gint64 first, gint64 stride, gint64 count,
                  FbDtype dtype)
{
  FOR_DTYPE (fb_store_f64 (to, first + i * stride, known, from[i]));
}

void
fb_row_store_i64 (void *restrict to, const gint64 *from, gint64 first, gint64 stride, gint64 count,
                  FbDtype dtype)
{
  FOR_DTYPE (fb_store_i64 (to, first + i * stride, known, from[i]));
}

FB_VECTORISED void
fb_row_round_f32 (float *values, gint64 count, FbDtype dtype)
{
  FOR_DTYPE (values[i] = fb_round_f32 (values[i], known));
  /* GCC 12 turns a conversion to an integer and back into trunc, which keeps the sign of a zero. */
  for (gint64 i = 0; !fb_dtype_is_float (dtype) && i < count; i++)
    values[i] += 0.0F;
}

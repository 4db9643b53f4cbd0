#include "tensor/dtype.h"

#include <float.h>

static const struct {
  const char *names[6]; /* ours first */
  int size;
  double epsilon, max, tiny;
} dtypes[FB_N_DTYPES] = {
  [FB_F64] = { { "f64", "float64", "double", "fp64" }, 8, DBL_EPSILON, DBL_MAX, DBL_TRUE_MIN },
  [FB_F32] = { { "f32", "float32", "float", "fp32", "single" }, 4, 0x1p-23, FLT_MAX, 0x1p-149 },
  [FB_F16] = { { "f16", "float16", "half", "fp16" }, 2, 0x1p-10, 65504, 0x1p-24 },
  [FB_BF16] = { { "bf16", "bfloat16" }, 2, 0x1p-7, 0x1.fep127, 0x1p-133 },
  [FB_F8E4M3] = { { "f8e4m3", "float8_e4m3fn", "fp8_e4m3", "f8_e4m3", "e4m3" },
                  1,
                  0x1p-3,
                  448,
                  0x1p-9 },
  [FB_F8E5M2] = { { "f8e5m2", "float8_e5m2", "fp8_e5m2", "f8_e5m2", "e5m2" },
                  1,
                  0x1p-2,
                  57344,
                  0x1p-16 },
  [FB_I64] = { { "i64", "int64", "long" }, 8, 0, 0x1p63, 1 },
  [FB_I32] = { { "i32", "int32" }, 4, 0, G_MAXINT32, 1 },
  [FB_I8] = { { "i8", "int8" }, 1, 0, 127, 1 },
  [FB_U8] = { { "u8", "uint8" }, 1, 0, 255, 1 },
  [FB_BOOL] = { { "bool", "boolean", "bool_" }, 1, 0, 1, 1 },
};

const char *
fb_dtype_name (FbDtype dtype)
{
  return dtypes[dtype].names[0];
}

gboolean
fb_dtype_parse (const char *name, FbDtype *dtype)
{
  static const char *const prefixes[] = { "torch.", "np.", "numpy.", "cudnn_data_" };

  for (guint i = 0; i < G_N_ELEMENTS (prefixes); i++)
    if (g_ascii_strncasecmp (name, prefixes[i], strlen (prefixes[i])) == 0)
      name += strlen (prefixes[i]);
  for (FbDtype known = 0; known < FB_N_DTYPES; known++)
    for (const char *const *spelling = dtypes[known].names; *spelling; spelling++)
      if (g_ascii_strcasecmp (name, *spelling) == 0) {
        *dtype = known;
        return TRUE;
      }
  return FALSE;
}

int
fb_dtype_size (FbDtype dtype)
{
  return dtypes[dtype].size;
}

gboolean
fb_dtype_is_float (FbDtype dtype)
{
  return dtype < FB_I64;
}

gboolean
fb_dtype_is_fp8 (FbDtype dtype)
{
  return dtype == FB_F8E4M3 || dtype == FB_F8E5M2;
}

FbDtype
fb_dtype_promote (FbDtype a, FbDtype b)
{
  a = fb_dtype_is_fp8 (a) ? FB_BF16 : a;
  b = fb_dtype_is_fp8 (b) ? FB_BF16 : b;

  /* The enum runs from the widest, so the earlier wins unless neither holds the other. */
  FbDtype wide = MIN (a, b), narrow = MAX (a, b);

  if (wide == FB_F16 && narrow == FB_BF16)
    return FB_F32;
  if (wide == FB_I8 && narrow == FB_U8)
    return FB_I32; /* for PyTorch's int16, which is not among ours */
  return wide;
}

double
fb_dtype_epsilon (FbDtype dtype)
{
  return dtypes[dtype].epsilon;
}

double
fb_dtype_max (FbDtype dtype)
{
  return dtypes[dtype].max;
}

double
fb_dtype_tiny (FbDtype dtype)
{
  return dtypes[dtype].tiny;
}

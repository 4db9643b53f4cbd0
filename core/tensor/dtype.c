#include "tensor/dtype.h"

/* Ours first. */
#define NAMES_F64 "f64", "float64", "double", "fp64"
#define NAMES_F32 "f32", "float32", "float", "fp32", "single"
#define NAMES_F16 "f16", "float16", "half", "fp16"
#define NAMES_BF16 "bf16", "bfloat16"
#define NAMES_F8E4M3 "f8e4m3", "float8_e4m3fn", "fp8_e4m3", "f8_e4m3", "e4m3"
#define NAMES_F8E5M2 "f8e5m2", "float8_e5m2", "fp8_e5m2", "f8_e5m2", "e5m2"
#define NAMES_I64 "i64", "int64", "long"
#define NAMES_I32 "i32", "int32"
#define NAMES_I8 "i8", "int8"
#define NAMES_U8 "u8", "uint8"
#define NAMES_BOOL "bool", "boolean", "bool_"
#define NAMES_F4E2M1 "f4e2m1", "float4_e2m1fn", "fp4_e2m1", "fp4", "e2m1"
#define NAMES_F8E8M0 "f8e8m0", "float8_e8m0fnu", "fp8_e8m0", "f8_e8m0", "e8m0"
#define NAMES_I4 "i4", "int4"
#define NAMES_U4 "u4", "uint4"

static const struct {
  const char *names[6];
  int bits;
  double epsilon, tiny, max;
} dtypes[] = {
#define ENTRY(NAME, kind, ...) [FB_##NAME] = { { NAMES_##NAME }, __VA_ARGS__ },
  FB_DTYPES (ENTRY)
#undef ENTRY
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

gint64
fb_dtype_bytes (FbDtype dtype, gint64 count)
{
  return (count * dtypes[dtype].bits + 7) >> 3;
}

double
fb_dtype_mean_size (FbDtype dtype)
{
  return dtypes[dtype].bits / 8.0;
}

int
fb_dtype_size (FbDtype dtype)
{
  g_assert (dtypes[dtype].bits % 8 == 0);
  return dtypes[dtype].bits / 8;
}

gboolean
fb_dtype_is_fp8 (FbDtype dtype)
{
  return dtype == FB_F8E4M3 || dtype == FB_F8E5M2;
}

FbDtype
fb_dtype_unpacked (FbDtype dtype)
{
  if (!fb_dtype_is_storage (dtype))
    return dtype;
  return fb_dtype_is_float (dtype) ? FB_BF16 : dtype == FB_I4 ? FB_I8 : FB_U8;
}

/* Whether every value of @b is one of @a. A float counts as holding every integer. */
static gboolean
holds (FbDtype a, FbDtype b)
{
  if (fb_dtype_is_float (a) != fb_dtype_is_float (b))
    return fb_dtype_is_float (a);
  return dtypes[a].max >= dtypes[b].max && dtypes[a].epsilon <= dtypes[b].epsilon
         && (fb_dtype_number_kind (a) == FB_KIND_SIGNED
             || fb_dtype_number_kind (b) != FB_KIND_SIGNED);
}

FbDtype
fb_dtype_promote (FbDtype a, FbDtype b)
{
  a = fb_dtype_is_fp8 (a) ? FB_BF16 : fb_dtype_unpacked (a);
  b = fb_dtype_is_fp8 (b) ? FB_BF16 : fb_dtype_unpacked (b);
  if (holds (a, b) || holds (b, a))
    return holds (a, b) ? a : b;
  return fb_dtype_is_float (a) ? FB_F32 : FB_I32; /* for PyTorch's int16, which is not among ours */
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

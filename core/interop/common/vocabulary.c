#include "interop/common/vocabulary.h"

static const FbFrontendFunction functions[] = {
  { FB_FN_IDENTITY, "identity", "IDENTITY", "identity" },
  { FB_FN_ABS, "abs", "ABS", "abs" },
  { FB_FN_NEG, "neg", "NEG", "neg" },
  { FB_FN_CEIL, "ceil", "CEIL", "ceil" },
  { FB_FN_FLOOR, "floor", "FLOOR", "floor" },
  { FB_FN_EXP, "exp", "EXP", "exp" },
  { FB_FN_LOG, "log", "LOG", "log" },
  { FB_FN_SQRT, "sqrt", "SQRT", "sqrt" },
  { FB_FN_RSQRT, "rsqrt", "RSQRT", "rsqrt" },
  { FB_FN_RECIPROCAL, "reciprocal", "RECIPROCAL", "reciprocal" },
  { FB_FN_SIN, "sin", "SIN", "sin" },
  { FB_FN_COS, "cos", "COS", "cos" },
  { FB_FN_TAN, "tan", "TAN", "tan" },
  { FB_FN_ERF, "erf", "ERF", "erf" },
  { FB_FN_TANH, "tanh", "TANH_FWD", "tanh" },
  { FB_FN_SIGMOID, "sigmoid", "SIGMOID_FWD", "sigmoid" },
  { FB_FN_SILU, "silu", "SWISH_FWD", "swish" },
  { FB_FN_GELU, "gelu", "GELU_FWD", "gelu" },
  { FB_FN_GELU_TANH, "gelu_tanh", "GELU_APPROX_TANH_FWD", "gelu_approx_tanh" },
  { FB_FN_NOT, "not", "LOGICAL_NOT", "logical_not" },
  { FB_FN_RELU, "relu", "RELU_FWD", "relu" },
  { FB_FN_ELU, "elu", "ELU_FWD", "elu" },
  { FB_FN_SOFTPLUS, "softplus", "SOFTPLUS_FWD", "softplus" },
  { FB_FN_ADD, "add", "ADD", "add" },
  { FB_FN_SUB, "sub", "SUB", "sub" },
  { FB_FN_MUL, "mul", "MUL", "mul" },
  { FB_FN_DIV, "div", "DIV", "div" },
  { FB_FN_POW, "pow", "POW", "pow" },
  { FB_FN_MOD, "mod", "MOD", "mod" },
  { FB_FN_MAX, "max", "MAX", "max" },
  { FB_FN_MIN, "min", "MIN", "min" },
  { FB_FN_ADD_SQUARE, "add_square", "ADD_SQUARE", "add_square" },
  { FB_FN_EQ, "eq", "CMP_EQ", "cmp_eq" },
  { FB_FN_NE, "ne", "CMP_NEQ", "cmp_neq" },
  { FB_FN_LT, "lt", "CMP_LT", "cmp_lt" },
  { FB_FN_LE, "le", "CMP_LE", "cmp_le" },
  { FB_FN_GT, "gt", "CMP_GT", "cmp_gt" },
  { FB_FN_GE, "ge", "CMP_GE", "cmp_ge" },
  { FB_FN_AND, "and", "LOGICAL_AND", "logical_and" },
  { FB_FN_OR, "or", "LOGICAL_OR", "logical_or" },
  { FB_FN_SELECT, "select", "BINARY_SELECT", "binary_select" },
};

const FbFrontendWord fb_frontend_reductions[] = {
  [FB_REDUCE_SUM] = { "sum", "ADD" },
  [FB_REDUCE_PROD] = { "prod", "MUL" },
  [FB_REDUCE_MIN] = { "min", "MIN" },
  [FB_REDUCE_MAX] = { "max", "MAX" },
  [FB_REDUCE_AMAX] = { "amax", "AMAX" },
  [FB_REDUCE_MEAN] = { "mean", "AVG" },
  [FB_REDUCE_NORM1] = { "norm1", "NORM1" },
  [FB_REDUCE_NORM2] = { "norm2", "NORM2" },
  { NULL },
};

const FbFrontendWord fb_frontend_poolings[] = {
  [FB_POOL_MAX] = { "max", "MAXPOOL" },
  [FB_POOL_AVG_INCLUDE] = { "avg_include_padding", "AVGPOOL_INCLUDE_PADDING" },
  [FB_POOL_AVG_EXCLUDE] = { "avg_exclude_padding", "AVGPOOL_EXCLUDE_PADDING" },
  { NULL },
};

const FbFrontendWord fb_frontend_paddings[] = {
  [FB_PAD_ZERO] = { "zero", "ZERO_PAD" },
  [FB_PAD_NEG_INF] = { "neg_inf", "NEG_INF_PAD" },
  [FB_PAD_EDGE] = { "edge", "EDGE_VAL_PAD" },
  { NULL },
};

const FbFrontendWord fb_frontend_grouped_modes[] = {
  [FB_GROUPED_NONE] = { "none", "NONE" },
  [FB_GROUPED_GATHER] = { "gather", "GATHER" },
  [FB_GROUPED_SCATTER] = { "scatter", "SCATTER" },
  { NULL },
};

const char *
fb_frontend_dtype (FbDtype dtype)
{
  switch (dtype) {
  case FB_F64:
    return "DOUBLE";
  case FB_F32:
    return "FLOAT";
  case FB_F16:
    return "HALF";
  case FB_BF16:
    return "BFLOAT16";
  case FB_F8E4M3:
    return "FP8_E4M3";
  case FB_F8E5M2:
    return "FP8_E5M2";
  case FB_I64:
    return "INT64";
  case FB_I32:
    return "INT32";
  case FB_I8:
    return "INT8";
  case FB_U8:
    return "UINT8";
  case FB_BOOL:
    return "BOOLEAN";
  case FB_F4E2M1:
    return "FP4_E2M1";
  case FB_F8E8M0:
    return "FP8_E8M0";
  case FB_I4:
    return "INT4";
  case FB_U4:
    return "UINT4";
  }
  g_assert_not_reached ();
}

gboolean
fb_frontend_parse_dtype (const char *name, FbDtype *dtype)
{
  if (g_strcmp0 (name, "BYTE_BOOLEAN") == 0)
    name = fb_frontend_dtype (FB_BOOL);
  for (FbDtype each = 0; each < FB_N_DTYPES; each++)
    if (g_strcmp0 (name, fb_frontend_dtype (each)) == 0) {
      *dtype = each;
      return TRUE;
    }
  return FALSE;
}

const FbFrontendFunction *
fb_frontend_function (FbFunction fn)
{
  for (gsize i = 0; i < G_N_ELEMENTS (functions); i++)
    if (functions[i].fn == fn)
      return &functions[i];
  return NULL;
}

const FbFrontendFunction *
fb_frontend_find_function (const char *mode)
{
  for (gsize i = 0; i < G_N_ELEMENTS (functions); i++)
    if (g_strcmp0 (functions[i].mode, mode) == 0)
      return &functions[i];
  return NULL;
}

const char *
fb_frontend_our_word (const FbFrontendWord *words, const char *theirs)
{
  while (words->ours && g_strcmp0 (words->theirs, theirs) != 0)
    words++;
  return words->ours;
}

typedef union {
  float value;
  guint32 bits;
} Single;

JsonNode *
fb_frontend_write_f32 (double value)
{
  return fb_json_take_string (g_strdup_printf ("%08X", (Single){ .value = (float)value }.bits));
}

double
fb_frontend_read_f32 (JsonNode *node, double fallback)
{
  const char *digits = fb_json_as_string (node, "");
  guint64 bits;
  if (!g_ascii_string_to_unsigned (digits, 16, 0, G_MAXUINT32, &bits, NULL))
    return fb_json_as_real (node, fallback);
  return fb_shortest_f32 ((Single){ .bits = (guint32)bits }.value);
}

double
fb_shortest_f32 (float value)
{
  for (int precision = 1; precision < 9; precision++) {
    char format[8], text[G_ASCII_DTOSTR_BUF_SIZE];
    g_snprintf (format, sizeof format, "%%.%dg", precision);
    double decimal = g_ascii_strtod (g_ascii_formatd (text, sizeof text, format, value), NULL);
    if ((float)decimal == value)
      return decimal;
  }
  return value;
}

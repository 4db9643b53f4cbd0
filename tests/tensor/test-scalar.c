#include "tensor/row.h"
#include "tensor/scalar.h"
#include "tensor/tests.h"

static const struct {
  FbDtype dtype;
  int mantissa, bias;
  unsigned largest;
} formats[] = {
  { FB_F16, 10, 15, 0x7bff }, { FB_BF16, 7, 127, 0x7f7f }, { FB_F8E4M3, 3, 7, 0x7e },
  { FB_F8E5M2, 2, 15, 0x7b }, { FB_F4E2M1, 1, 1, 7 },
};

static double
by_definition (unsigned bits, int mantissa, int bias)
{
  int exponent = (int)(bits >> mantissa), fraction = (int)(bits & ((1U << mantissa) - 1));

  return ldexp (fraction + (exponent ? 1 << mantissa : 0), MAX (exponent, 1) - bias - mantissa);
}

static unsigned
encode (double value, FbDtype dtype)
{
  union {
    double room;
    guint16 bits;
  } cell = { 0 };

  fb_store_f64 (&cell, 0, dtype, value);
  return cell.bits;
}

/* Every value, every tie, and the doubles next to each tie, which a detour through f32 would get
 * wrong. */
static void
test_every_narrow_value (void)
{
  for (guint f = 0; f < G_N_ELEMENTS (formats); f++) {
    FbDtype dtype = formats[f].dtype;
    unsigned sign = 1U << (MIN (fb_dtype_bits (dtype), 32) - 1);

    g_assert_cmpfloat (by_definition (formats[f].largest, formats[f].mantissa, formats[f].bias), ==,
                       fb_dtype_max (dtype));
    g_assert_cmpfloat (by_definition (1, formats[f].mantissa, formats[f].bias), ==,
                       fb_dtype_tiny (dtype));
    for (unsigned bits = 0; bits < formats[f].largest; bits++) {
      double value = by_definition (bits, formats[f].mantissa, formats[f].bias);
      double tie = (value + by_definition (bits + 1, formats[f].mantissa, formats[f].bias)) / 2;

      g_assert_cmpfloat (fb_load_f64 ((guint16[4]){ bits }, 0, dtype), ==, value);
      g_assert_cmpfloat (fb_load_f64 ((guint16[4]){ bits | sign }, 0, dtype), ==, -value);
      g_assert_cmphex (encode (-value, dtype), ==, bits | sign);
      g_assert_cmphex (encode (tie, dtype), ==, bits + (bits & 1));
      g_assert_cmphex (encode (nextafter (tie, 0), dtype), ==, bits);
      g_assert_cmphex (encode (nextafter (-tie, -INFINITY), dtype), ==, (bits + 1) | sign);
    }
  }
}

static void
test_edges (void)
{
  static const struct {
    FbDtype dtype;
    double value, rounded;
  } cases[] = {
    { FB_F16, 65519.9, 65504 },
    { FB_F16, 65520, INFINITY },
    { FB_F16, -1e300, -INFINITY },
    { FB_BF16, 1e39, INFINITY },
    { FB_BF16, 1e-300, 0 },
    { FB_F8E4M3, 465, 448 },
    { FB_F8E4M3, -INFINITY, -448 },
    { FB_F8E5M2, 61440, 57344 },
    { FB_F8E5M2, INFINITY, 57344 },
    { FB_F4E2M1, -INFINITY, -6 },
    { FB_F4E2M1, NAN, 0 },
    { FB_F8E8M0, 0, 0x1p-127 },
    { FB_F8E8M0, -5.9, 4 },
    { FB_I4, -9.5, -8 },
    { FB_U4, 15.9, 15 },
    { FB_I8, -2.9, -2 },
    { FB_I8, 300, 127 },
    { FB_I8, -INFINITY, -128 },
    { FB_U8, -1, 0 },
    { FB_I32, NAN, 0 },
    { FB_I32, 3e9, 2147483647 },
    { FB_I64, -1e30, -0x1p63 },
    { FB_BOOL, 0.25, 1 },
    { FB_BOOL, NAN, 1 },
    { FB_BOOL, -0.0, 0 },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    g_assert_cmpfloat (fb_round_f64 (cases[i].value, cases[i].dtype), ==, cases[i].rounded);
  for (FbDtype dtype = 0; dtype < FB_N_DTYPES; dtype++)
    if (fb_dtype_is_float (dtype) && dtype != FB_F4E2M1)
      g_assert_true (isnan (fb_round_f64 (NAN, dtype)));
  g_assert_true (isinf (fb_f8e5m2_to_f32 (0x7c)));
}

static void
test_integers (void)
{
  gint64 cell = 0;

  fb_store_i64 (&cell, 0, FB_I8, 200);
  g_assert_cmpint (fb_load_i64 (&cell, 0, FB_I8), ==, -56);
  fb_store_i64 (&cell, 0, FB_BOOL, 256);
  g_assert_cmpint (fb_load_i64 (&cell, 0, FB_BOOL), ==, 1);
  /* One above a tie, by less than a double can tell. */
  fb_store_i64 (&cell, 0, FB_BF16, (1LL << 60) + (1LL << 52) + 1);
  g_assert_cmpfloat (fb_bf16_to_f32 (cell & 0xffff), ==, 0x1p60 + 0x1p53);
}

/* The vectorised loops against the plain conversions, at each stride and with a ragged end. */
static void
test_rows (void)
{
  enum { COUNT = 203 };
  float values[COUNT] = { NAN, INFINITY, -INFINITY, -0.0F }, back[COUNT], rounded[COUNT];

  for (int i = 4; i < COUNT; i++)
    values[i] = ldexpf ((float)g_test_rand_double_range (-1, 1), i / 4 - 30);
  for (FbDtype dtype = 0; dtype < FB_N_DTYPES; dtype++)
    for (gint64 stride = 1; stride <= 3; stride += 2) {
      g_autofree void *row = g_new0 (double, 3 * COUNT), *expected = g_new0 (double, 3 * COUNT);

      for (int i = 0; i < COUNT; i++)
        fb_store_f32 (expected, i * stride, dtype, values[i]);
      fb_row_store_f32 (row, values, 0, stride, COUNT, dtype);
      g_assert_cmpmem (row, 24 * COUNT, expected, 24 * COUNT);

      memcpy (rounded, values, sizeof values);
      fb_row_round_f32 (rounded, COUNT, dtype);
      fb_row_load_f32 (back, row, 0, stride, COUNT, dtype);
      for (int i = 1; i < COUNT; i++) {
        g_assert_cmphex (fb_f32_bits (back[i]), ==, fb_f32_bits (fb_round_f32 (values[i], dtype)));
        g_assert_cmphex (fb_f32_bits (rounded[i]), ==, fb_f32_bits (back[i]));
      }
    }
}

void
add_scalar_tests (void)
{
  g_test_add_func ("/scalar/every-narrow-value", test_every_narrow_value);
  g_test_add_func ("/scalar/edges", test_edges);
  g_test_add_func ("/scalar/integers", test_integers);
  g_test_add_func ("/scalar/rows", test_rows);
}

#include "tensor/summary.h"
#include "tensor/tests.h"

static FbTensor *
sample (FbLayout layout)
{
  static const double values[] = { 1, -3, NAN, 0, INFINITY, 65504, NAN, 2, 0.5, -4, 0, 1 };
  FbType type = FB_TYPE (FB_F16, 3, 4);

  fb_type_set_layout (&type, layout);

  FbTensor *tensor = fb_tensor_new (&type, NULL);
  for (int i = 0; i < 12; i++)
    fb_tensor_set (tensor, i, values[i]);
  return tensor;
}

static void
test_stats (void)
{
  for (FbLayout layout = FB_ROW_MAJOR; layout <= FB_COL_MAJOR; layout++) {
    g_autoptr (FbTensor) tensor = sample (layout);
    FbHistogram histogram;
    FbStats s;

    fb_tensor_stats (tensor, &s);
    g_assert_cmpfloat (s.min, ==, -4);
    g_assert_cmpfloat (s.max, ==, 65504);
    g_assert_cmpfloat_with_epsilon (s.mean, 65501.5 / 9, 1e-9);
    g_assert_cmpfloat_with_epsilon (s.deviation,
                                    sqrt ((65504.0 * 65504 + 31.25) / 9 - s.mean * s.mean), 1e-6);

    const gint64 counts[] = { s.nan, s.inf, s.zero, s.saturated, s.first_nan, s.first_inf };
    g_assert_cmpmem (counts, sizeof counts, ((gint64[]){ 2, 1, 2, 1, 2, 4 }), sizeof counts);

    fb_tensor_histogram (tensor, &s, &histogram);
    g_assert_cmpint (histogram.linear[0], ==, 8);
    g_assert_cmpint (histogram.linear[FB_HISTOGRAM_BINS - 1], ==, 1);
    g_assert_cmpmem (histogram.log2 - FB_HISTOGRAM_LOW_EXPONENT - 1, 32, ((gint64[]){ 1, 2, 2, 1 }),
                     32);
    g_assert_cmpint (histogram.log2[0], ==, 0);
  }
}

static void
test_large_mean (void)
{
  FbType type = FB_TYPE (FB_F64, 5000);
  g_autoptr (FbTensor) tensor = fb_tensor_new (&type, NULL);
  FbStats stats;

  for (int i = 0; i < 5000; i++)
    fb_tensor_set (tensor, i, 1e12 + (i < 2500 ? -1 : 1));
  fb_tensor_stats (tensor, &stats);
  g_assert_cmpfloat_with_epsilon (stats.deviation, 1, 1e-3);
}

static void
test_shrink (void)
{
  for (FbLayout layout = FB_ROW_MAJOR; layout <= FB_COL_MAJOR; layout++) {
    g_autoptr (FbTensor) tensor = sample (layout);
    float pixels[4];

    fb_tensor_shrink (tensor, 2, 3, pixels);
    g_assert_true (isnan (pixels[0]));
    g_assert_cmpmem (pixels + 1, 12, ((float[]){ 2, -4, 1 }), 12);

    /* As [3, 1, 4], a pixel gathers all three rows. */
    tensor->type =
      (FbType){ FB_F16, 3, { 3, 1, 4 }, { tensor->type.strides[0], 1, tensor->type.strides[1] } };
    fb_tensor_shrink (tensor, 1, 1, pixels);
    g_assert_true (isinf (pixels[0]) && pixels[1] == 65504 && isnan (pixels[2]) && pixels[3] == 2);
  }
}

void
add_summary_tests (void)
{
  g_test_add_func ("/summary/stats", test_stats);
  g_test_add_func ("/summary/large-mean", test_large_mean);
  g_test_add_func ("/summary/shrink", test_shrink);
}

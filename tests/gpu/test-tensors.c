/* Fills and the viewer's figures on the GPU, against the host's. */
#include "gpu/reference/tensors.h"
#include "graphs.h"

static void
test_fills (void)
{
  FbGpu *gpu = fb_test_gpu (TRUE);

  for (int i = 0; gpu && i < 2 * FB_N_DTYPES; i++) {
    FbType type = FB_TYPE (i / 2, 3, 65, 129), packed = type;
    FbFill fill = {
      i % 2 ? FB_FILL_NORMAL : FB_FILL_UNIFORM, 0, type.dtype == FB_BOOL ? 2 : 7, { 11, i }
    };
    g_autoptr (FbTensor) expected = fb_fill_make (&fill, &packed, NULL), device = NULL,
                         found = NULL;

    fb_type_set_layout (&type, FB_COL_MAJOR);
    device = fb_gpu_tensor_new (gpu, &type, NULL);
    g_assert_true (fb_gpu_fill (gpu, &fill, &type, (CUdeviceptr)device->data, NULL));
    found = fb_gpu_download (gpu, &type, (CUdeviceptr)device->data, NULL);
    g_assert_cmpmem (found->data, fb_type_span (&packed), expected->data, fb_type_span (&packed));
  }
}

static void
test_summary (void)
{
  FbGpu *gpu = fb_test_gpu (TRUE);
  FbType type = FB_TYPE (FB_F16, 3, 701, 903);
  g_autoptr (FbTensor) host = NULL, device = NULL;
  FbStats found, expected;
  FbHistogram found_bins, expected_bins;
  float found_pixels[8 * 15], expected_pixels[8 * 15];

  if (!gpu)
    return;
  fb_type_set_layout (&type, FB_CHANNELS_LAST);
  host = fb_fill_make (&(FbFill){ FB_FILL_UNIFORM, 1, 50 }, &type, NULL);
  fb_tensor_set (host, 1234567, NAN);
  fb_tensor_set (host, 1500000, NAN);
  fb_tensor_set (host, 99, -INFINITY);
  fb_tensor_set (host, 400, 0);
  fb_tensor_set (host, 500, -65504);
  device = fb_gpu_tensor_new (gpu, &type, NULL);
  g_assert_true (
    fb_gpu_write (gpu, (CUdeviceptr)device->data, host->data, fb_type_span (&type), NULL));

  fb_tensor_stats (host, &expected);
  fb_tensor_histogram (host, &expected, &expected_bins);
  g_assert_true (fb_gpu_summarise (gpu, device, &found, &found_bins, NULL));
  g_assert_cmpint (found.first_nan, ==, 1234567);
  g_assert_cmpfloat (found.min, ==, -65504);
  g_assert_cmpfloat (found.max, ==, expected.max);
  g_assert_cmpfloat_with_epsilon (found.mean, expected.mean, 1e-9);
  g_assert_cmpfloat_with_epsilon (found.deviation, expected.deviation, 1e-9);
  g_assert_cmpmem (&found.nan, 6 * sizeof (gint64), &expected.nan, 6 * sizeof (gint64));
  g_assert_cmpmem (&found_bins, sizeof found_bins, &expected_bins, sizeof expected_bins);

  fb_tensor_shrink (host, 100, 64, expected_pixels);
  g_assert_true (fb_gpu_shrink (gpu, device, 100, 64, found_pixels, NULL));
  for (gsize i = 0; i < G_N_ELEMENTS (found_pixels); i++)
    g_assert_true (found_pixels[i] == expected_pixels[i]
                   || (isnan (found_pixels[i]) && isnan (expected_pixels[i])));
}

void
fb_add_tensor_tests (void)
{
  if (!fb_test_in_shard (1))
    return;
  g_test_add_func ("/gpu/tensors/fills", test_fills);
  g_test_add_func ("/gpu/tensors/summary", test_summary);
}

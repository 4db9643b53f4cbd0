#include "gpu/tune/peaks.h"
#include "graphs.h"

/* How fast is for the benchmarks. Here each arithmetic that the card has must have been measured.
 */
static void
test_every_dtype (void)
{
  FbGpu *gpu = fb_test_gpu (TRUE);

  if (!gpu)
    return;
  fb_measure_peaks (gpu);
  g_assert_cmpfloat (gpu->peak_bytes_per_s, >, 0);
  for (FbRate rate = 0; rate < FB_N_RATES; rate++) {
    int oldest = rate == FB_RATE_FP8 ? 89 : rate == FB_RATE_TF32 || rate == FB_RATE_BF16 ? 80 : 0;

    g_assert_cmpint (gpu->rates[rate] > 0, ==, gpu->arch >= oldest);
  }
}

void
fb_add_peaks_tests (void)
{
  g_test_add_func ("/gpu/peaks/every-dtype", test_every_dtype);
}

/* Profiles that were saved before cuDNN wanted the bus width, and before each dtype had a rate. */
#include "gpu/runtime/profile.h"
#include "graphs.h"

typedef struct {
  const char *name;
  int version, multiprocessors, sm_khz, memory_khz;
  double bf16, copy;
  /* From NVIDIA's data sheets. */
  int bus_width;
  double f32, f64;
} Card;

static const Card cards[] = {
  { "h200", 900, 132, 1980000, 3201000, 788e12, 4.31e12, 6144, 67e12, 67e12 },
  { "h100", 900, 132, 1980000, 2619000, 750e12, 3.0e12, 5120, 67e12, 67e12 },
  { "a100", 800, 108, 1410000, 1215000, 270e12, 1.38e12, 5120, 19.5e12, 19.5e12 },
  { "rtx-4090", 890, 128, 2520000, 10501000, 165e12, 0.92e12, 384, 82.6e12, 1.29e12 },
  { "t4", 750, 40, 1590000, 5001000, 45e12, 0.27e12, 256, 8.1e12, 0.25e12 },
};

static void
read_profile (FbGpu *gpu, JsonObject *taken)
{
  g_autoptr (JsonObject) json = taken;
  g_autofree char *text = fb_json_format_object (json, FB_JSON_LINE);

  g_assert_true (fb_gpu_read_profile (gpu, text, NULL));
  g_free (gpu->name);
}

static void
test_older (gconstpointer data)
{
  const Card *c = data;
  FbGpu gpu = { 0 };

  read_profile (&gpu,
                fb_test_object ("{'deviceVer': %d, 'multiProcessorCount': %d, 'smClockRateKHz': "
                                "%d, 'memClockRateKHz': %d, 'peak_flops': %.0f, "
                                "'peak_bytes_per_s': %.0f}",
                                c->version, c->multiprocessors, c->sm_khz, c->memory_khz, c->bf16,
                                c->copy));

  g_autoptr (JsonObject) for_cudnn = fb_json_parse_object (gpu.profile, -1, NULL);
  g_assert_cmpint (fb_json_get_int (for_cudnn, "memoryBusWidth", 0), ==, c->bus_width);
  g_assert_cmpfloat (fb_gpu_get_rate (&gpu, FB_F16, FALSE), ==, c->bf16);
  g_assert_cmpfloat (fb_gpu_get_rate (&gpu, FB_F8E4M3, FALSE), ==,
                     c->version >= 890 ? 2 * c->bf16 : c->bf16);
  g_assert_cmpfloat_with_epsilon (fb_gpu_get_rate (&gpu, FB_F32, FALSE) / c->f32, 1, 0.03);
  g_assert_cmpfloat_with_epsilon (fb_gpu_get_rate (&gpu, FB_F64, FALSE) / c->f64, 1, 0.03);
  g_free (gpu.profile);
}

/* Turing's, which has neither TF32, bf16 nor FP8. */
static void
test_rates (void)
{
  FbGpu gpu = { 0 };

  read_profile (
    &gpu, fb_test_object ("{'deviceVer': 750, 'multiProcessorCount': 40, 'peak_flops': 40, "
                          "'peak_flops_by_dtype': {'f64': 1, 'f32': 8, 'f16': 40, 'i8': 70}}"));
  g_assert_cmpfloat (fb_gpu_get_rate (&gpu, FB_F64, TRUE), ==, 1);
  g_assert_cmpfloat (fb_gpu_get_rate (&gpu, FB_F32, TRUE), ==, 8);
  g_assert_cmpfloat (fb_gpu_get_rate (&gpu, FB_BF16, FALSE), ==, 8);
  g_assert_cmpfloat (fb_gpu_get_rate (&gpu, FB_F8E5M2, FALSE), ==, 40);
  g_assert_cmpfloat (fb_gpu_get_rate (&gpu, FB_U8, FALSE), ==, 70);
  g_free (gpu.profile);
}

void
fb_add_profile_tests (void)
{
  for (const Card *c = cards; c < cards + G_N_ELEMENTS (cards); c++) {
    g_autofree char *path = g_strconcat ("/gpu/profile/older-", c->name, NULL);

    g_test_add_data_func (path, c, test_older);
  }
  g_test_add_func ("/gpu/profile/rates", test_rates);
}

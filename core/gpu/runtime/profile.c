#include "gpu/runtime/profile.h"

#include "base/json.h"

/* The share of the memory's nominal rate that a copy reaches, at most. */
#define COPY_EFFICIENCY 0.95

/* Those with HBM, and tensor cores for f64. */
static gboolean
is_for_data_centres (int arch)
{
  return arch == 80 || arch == 90 || arch == 100;
}

/* In bits: the narrowest bus that is built and could carry the measured rate. */
static int
estimate_bus_width (const FbGpu *gpu, JsonObject *json)
{
  static const int widths[] = { 64,  96,  128,  160,  192,  256,  320, 352,
                                384, 512, 3072, 4096, 5120, 6144, 8192 };
  double transfers_per_s = 2e3 * fb_json_get_real (json, "memClockRateKHz", 0);
  guint i = 0;

  if (gpu->peak_bytes_per_s <= 0 || transfers_per_s <= 0)
    return is_for_data_centres (gpu->arch) ? 5120 : 256;
  while (i + 1 < G_N_ELEMENTS (widths)
         && COPY_EFFICIENCY * transfers_per_s * widths[i] / 8 < gpu->peak_bytes_per_s)
    i++;
  return widths[i];
}

/* From the measured rate of bf16, by the ratios of NVIDIA's tensor cores, and from the clock. */
static void
estimate_rates (FbGpu *gpu, JsonObject *json)
{
  int lanes = gpu->arch <= 80 ? 64 : 128;
  double f32 = 2e3 * lanes * gpu->multiprocessors * fb_json_get_real (json, "smClockRateKHz", 0);
  double *rates = gpu->rates;

  rates[FB_RATE_F64] = is_for_data_centres (gpu->arch) ? f32 : f32 / (gpu->arch < 80 ? 32 : 64);
  rates[FB_RATE_F32] = f32;
  rates[FB_RATE_TF32] = gpu->arch >= 80 ? gpu->peak_flops / 2 : 0;
  rates[FB_RATE_F16] = rates[FB_RATE_BF16] = gpu->peak_flops;
  rates[FB_RATE_FP8] = gpu->arch >= 89 ? 2 * gpu->peak_flops : 0;
  rates[FB_RATE_I8] = 2 * gpu->peak_flops;
}

gboolean
fb_gpu_read_profile (FbGpu *gpu, const char *text, GError **error)
{
  g_autoptr (JsonObject) json = fb_json_parse_object (text, -1, error);

  if (!json)
    return FALSE;
  if (fb_json_get_int (json, "deviceVer", 0) <= 0
      || fb_json_get_int (json, "multiProcessorCount", 0) <= 0)
    return fb_fail (error, FB_ERROR_INVALID,
                    "this is no device profile: it lacks deviceVer or multiProcessorCount. Save "
                    "one with `fuseboard doctor --profile FILE`");
  gpu->name = g_strdup (fb_json_get_string (json, "deviceName", "unnamed GPU"));
  gpu->arch = (int)fb_json_get_int (json, "deviceVer", 0) / 10;
  gpu->multiprocessors = (int)fb_json_get_int (json, "multiProcessorCount", 0);
  gpu->shared_bytes = (int)fb_json_get_int (json, "maxSharedMemoryPerBlockOptin", 0);
  gpu->l2_bytes = fb_json_get_int (json, "l2CacheSize", 0);
  gpu->memory = fb_json_get_int (json, "totalGlobalMem", 0);
  fb_gpu_read_rates (gpu, json);
  if (gpu->peak_flops > 0 && !fb_json_get (json, "peak_flops_by_dtype"))
    estimate_rates (gpu, json);
  /* cuDNN 9.19 does not write it, and 9.29 refuses a profile without it. */
  if (!fb_json_get (json, "memoryBusWidth"))
    fb_json_set (json, "memoryBusWidth", fb_json_int (estimate_bus_width (gpu, json)));
  gpu->profile = fb_json_format_object (json, FB_JSON_LINE);
  return TRUE;
}

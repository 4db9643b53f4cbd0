#include "gpu/runtime/rates.h"

#include "base/json.h"
#include "gpu/runtime/device.h"

#include <math.h>

static const struct {
  const char *name;
  FbRate wider; /* which holds its values exactly; or itself */
} arithmetics[FB_N_RATES] = {
  [FB_RATE_F64] = { "f64", FB_RATE_F64 },    [FB_RATE_F32] = { "f32", FB_RATE_F32 },
  [FB_RATE_TF32] = { "tf32", FB_RATE_F32 },  [FB_RATE_F16] = { "f16", FB_RATE_TF32 },
  [FB_RATE_BF16] = { "bf16", FB_RATE_TF32 }, [FB_RATE_FP8] = { "fp8", FB_RATE_F16 },
  [FB_RATE_I8] = { "i8", FB_RATE_F16 },
};

static FbRate
arithmetic_of (FbDtype dtype, gboolean tf32)
{
  if (!fb_dtype_is_float (dtype))
    return dtype == FB_I64 || dtype == FB_I32 ? FB_RATE_F32 : FB_RATE_I8;
  if (dtype == FB_F32)
    return tf32 ? FB_RATE_TF32 : FB_RATE_F32;
  return dtype == FB_F64    ? FB_RATE_F64
         : dtype == FB_F16  ? FB_RATE_F16
         : dtype == FB_BF16 ? FB_RATE_BF16
                            : FB_RATE_FP8;
}

double
fb_gpu_get_rate (const FbGpu *gpu, FbDtype dtype, gboolean tf32)
{
  FbRate which = arithmetic_of (dtype, tf32);
  double rate = gpu->rates[which];

  while (arithmetics[which].wider != which) {
    which = arithmetics[which].wider;
    rate = MAX (rate, gpu->rates[which]);
  }
  return rate;
}

static JsonNode *
rounded (double rate)
{
  return rate > 0 ? fb_json_real (round (rate / 1e9) * 1e9) : NULL;
}

void
fb_gpu_write_rates (const FbGpu *gpu, JsonObject *json)
{
  g_autoptr (JsonObject) each = json_object_new ();

  for (int i = 0; i < FB_N_RATES; i++)
    fb_json_set (each, arithmetics[i].name, rounded (gpu->rates[i]));
  fb_json_set (json, "peak_flops", rounded (gpu->peak_flops));
  if (json_object_get_size (each))
    fb_json_set (json, "peak_flops_by_dtype", fb_json_from_object (g_steal_pointer (&each)));
  fb_json_set (json, "peak_bytes_per_s", rounded (gpu->peak_bytes_per_s));
}

void
fb_gpu_read_rates (FbGpu *gpu, JsonObject *json)
{
  for (int i = 0; i < FB_N_RATES; i++)
    gpu->rates[i] =
      fb_json_get_real (fb_json_get_object (json, "peak_flops_by_dtype"), arithmetics[i].name, 0);
  gpu->peak_flops = fb_json_get_real (json, "peak_flops", 0);
  gpu->peak_bytes_per_s = fb_json_get_real (json, "peak_bytes_per_s", 0);
}

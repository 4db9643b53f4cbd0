/* A GPU's peak rates, from which floors are worked out. */
#pragma once

#include "tensor/dtype.h"

#include <json-glib/json-glib.h>

/* The arithmetics that a card may have a rate of its own for. */
typedef enum {
  FB_RATE_F64,
  FB_RATE_F32,
  FB_RATE_TF32,
  FB_RATE_F16,
  FB_RATE_BF16,
  FB_RATE_FP8,
  FB_RATE_I8,
  FB_N_RATES,
} FbRate;

typedef struct FbGpu FbGpu;

/* The FLOP/s of a product whose operands have @dtype, where @tf32 allows TF32 for f32. A card that
 * lacks the dtype has the rate of the fastest that holds its values. 0 if that is not known. */
double fb_gpu_get_rate (const FbGpu *gpu, FbDtype dtype, gboolean tf32);

/* Sets "peak_flops", "peak_flops_by_dtype" and "peak_bytes_per_s" in @json, where they are known.
 */
void fb_gpu_write_rates (const FbGpu *gpu, JsonObject *json);
void fb_gpu_read_rates (FbGpu *gpu, JsonObject *json);

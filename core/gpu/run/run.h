#pragma once

#include "gpu/run/inputs.h"
#include "gpu/tune/tuner.h"
#include "ir/value-cache.h"

/* Carries out the tuner's request. @inputs is NULL for a profile. */
gboolean fb_gpu_run (FbTuner *tuner, FbInputs *inputs, FbValueCache *cache, GError **error);

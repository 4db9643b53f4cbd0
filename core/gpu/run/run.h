#pragma once

#include "gpu/run/inputs.h"
#include "gpu/tune/tuner.h"

/* Carries out the tuner's request. @inputs is NULL for a profile. */
gboolean fb_gpu_run (FbTuner *tuner, FbInputs *inputs, GError **error);

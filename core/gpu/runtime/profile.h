/* Device profiles: cuDNN's JSON of a GPU's properties, with our measured rates beside them. */
#pragma once

#include "gpu/runtime/device.h"

/* Fills in @gpu from the profile's @text. What an older profile lacks is estimated from the rest.
 */
gboolean fb_gpu_read_profile (FbGpu *gpu, const char *text, GError **error);

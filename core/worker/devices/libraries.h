/* Loads NVIDIA's libraries into this process, globally and for good. */
#pragma once

#include <json-glib/json-glib.h>

/* Loads the driver, cuDNN and NVRTC, and with @need_driver also cuBLASLt if there is one; without,
 * a library of ours may stand in for the driver. Fails with FB_ERROR_DEVICE, saying what is
 * missing and how to get it. Calling it again is harmless. */
gboolean fb_libraries_load (gboolean need_driver, GError **error);

/* Loads all that it can, and gives doctor's "libraries": under "driver", "cudnn", "nvrtc" and
 * "cublas", {found, version, path, origin, others} or {found, why, fix}. */
JsonObject *fb_libraries_survey (void);

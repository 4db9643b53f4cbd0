/* Loads NVIDIA's libraries into this process, globally and for good. */
#pragma once

#include "worker/devices/driver.h"

/* Loads the driver, and the set of cuDNN, NVRTC and cuBLASLt that choose.h picks. Unless
 * @need_driver, a library of ours may stand in for the driver. Fails with FB_ERROR_DEVICE, saying
 * what is missing and how to get it. Calling it again is harmless. */
gboolean fb_libraries_load (gboolean need_driver, GError **error);

/* Doctor's "libraries". Under "driver", "cudnn", "nvrtc" and "cublas" stand {found, version, path,
 * origin} or {found, why, fix}, perhaps with "others", the paths of the copies that were not taken,
 * and "unsuitable", the reason under the path of each that would not do. */
JsonObject *fb_libraries_survey (void);
/* As fb_libraries_load with @need_driver, for the libraries of a survey. */
gboolean fb_libraries_load_surveyed (JsonObject *libraries, GError **error);

/* Whether @card can be used with the loaded libraries. Fails with FB_ERROR_DEVICE. */
gboolean fb_libraries_check_card (const FbCard *card, GError **error);

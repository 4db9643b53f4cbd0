/* Opens a back end in this process. The worker does, and so may tests. */
#pragma once

#include "plan/backend.h"
#include "worker/devices/device-name.h"

/* @name is "cpu", "cuda", "cuda:N", "auto" (the first usable GPU, else the CPU), or "profile:" and
 * then a built-in profile's name ("h200"), a file's path, or a profile's own text. If "auto" falls
 * back to the CPU, *@why says why; @why may be NULL. Fails with FB_ERROR_USAGE for any other name,
 * and with FB_ERROR_DEVICE if the device cannot be had. */
FbBackend *fb_device_open (const char *name, char **why, GError **error);
/* The same for calls on another program's tensors. @name is "cpu", "cuda" or "cuda:N". */
FbRunner *fb_device_open_runner (const char *name, GError **error);

/* Loads NVIDIA's libraries globally, and then the GPU back end, which stays loaded. Unless
 * @need_driver, a library of ours may stand in for the driver: enough to plan and to compile. */
const FbGpuModule *fb_gpu_module_load (gboolean need_driver, GError **error);

/* This host's "devices", "unusable" cards, "libraries" and "profiles", as `doctor` reports them. */
JsonObject *fb_device_survey (void);
/* The text of the profile of the GPU that @name, "auto" or "cuda[:N]", stands for. */
char *fb_device_read_profile (const char *name, GError **error);

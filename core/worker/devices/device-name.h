/* The names of devices and profiles. Clients use these and no back end, so that they link no BLAS.
 */
#pragma once

#include <json-glib/json-glib.h>

typedef enum { FB_DEVICE_AUTO, FB_DEVICE_CPU, FB_DEVICE_CUDA, FB_DEVICE_PROFILE } FbDeviceKind;

/* These take the names that fb_device_open does, and fail with FB_ERROR_USAGE. */
gboolean fb_device_parse_name (const char *name, FbDeviceKind *kind, int *ordinal, GError **error);
gboolean fb_device_check_name (const char *name, GError **error);
/* What follows "profile:" in @name, or NULL if it is a real device's. */
const char *fb_device_get_target (const char *name);

/* The text of the profile that @target names. */
char *fb_profile_read (const char *target, GError **error);
/* The names of the built-in profiles. */
JsonArray *fb_profile_list (void);

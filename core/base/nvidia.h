/* Opens NVIDIA's libraries, wherever they lie. */
#pragma once

#include <glib.h>

/* Opens the library at @path globally and for good, after the parts in its folder: cuDNN's engines,
 * or NVRTC's builtins. It would open those later by name, and then take another installation's or
 * find none. Gives dlopen's handle, or fails with FB_ERROR_DEVICE. */
void *fb_nvidia_open (const char *path, GError **error);

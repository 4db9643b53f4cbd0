#pragma once

#include <glib.h>

#define FB_ERROR (fb_error_quark ())

typedef enum {
  FB_ERROR_INVALID,     /* the graph, a file or a result is wrong */
  FB_ERROR_USAGE,       /* the command line is wrong */
  FB_ERROR_DEVICE,      /* the device or the worker cannot be had */
  FB_ERROR_DEVICE_LOST, /* the device faulted, and only a new process can use it again */
  FB_ERROR_NO_MEMORY,
  FB_ERROR_REFUSED, /* a library declines the work */
} FbError;

GQuark fb_error_quark (void);

/* Sets @error and returns FALSE, so that a failure is one statement. */
gboolean fb_fail (GError **error, FbError code, const char *format, ...) G_GNUC_PRINTF (3, 4);

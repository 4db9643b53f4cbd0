#include "base/error.h"

GQuark
fb_error_quark (void)
{
  return g_quark_from_static_string ("fb-error");
}

gboolean
fb_fail (GError **error, FbError code, const char *format, ...)
{
  va_list args;

  va_start (args, format);
  g_propagate_error (error, g_error_new_valist (FB_ERROR, code, format, args));
  va_end (args);
  return FALSE;
}

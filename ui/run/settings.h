/* The user's last choices of "device", "engines" and "live", for the next document. */
#pragma once

#include <glib.h>

char *fb_run_setting_load (const char *key, const char *fallback);
/* A choice that cannot be remembered is not worth an error. */
void fb_run_setting_save (const char *key, const char *value);

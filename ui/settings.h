/* What the editor remembers of the user's choices, as key files in ~/.config/fuseboard. A file that
 * cannot be read or written only means that they are forgotten. */
#pragma once

#include <glib.h>

GKeyFile *fb_settings_load (const char *name);
void fb_settings_save (const char *name, GKeyFile *settings);

/* One key of run.ini. */
char *fb_run_setting_load (const char *key, const char *fallback);
void fb_run_setting_save (const char *key, const char *value);

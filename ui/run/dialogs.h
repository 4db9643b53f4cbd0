/* Dialogs about running. Each opens over the application's active window. */
#pragma once

#include "run/runner.h"

GtkWindow *fb_active_window (void);

/* Asks for a file to open or, given a @name to suggest, one to save. Calls back only if one is
 * chosen while @owner, a GObject, lives. */
void fb_choose_file (const char *title, const char *name,
                     void (*chosen) (gpointer owner, const char *path), gpointer owner);

void fb_hosts_dialog_show (FbRunner *runner);

/* These ask for a file, and say in a notice how it went. */
void fb_save_outputs (FbRunner *runner);
void fb_save_tensor (FbRunner *runner, FbHandle *handle, const char *name);

/* Dialogs about running. Each opens over the application's active window. */
#pragma once

#include "chooser.h"
#include "run/runner.h"

void fb_hosts_dialog_show (FbRunner *runner);

/* These ask for a file, and say in a notice how it went. */
void fb_save_outputs (FbRunner *runner);
void fb_save_tensor (FbRunner *runner, FbHandle *handle, const char *name);

/* The widgets that the window embeds. Each references its runner. Their style sheet is the resource
 * /app/fuseboard/Fuseboard/viewer/style.css. */
#pragma once

#include "run/runner.h"

/* For the header bar: the device menu, Live and Run. */
GtkWidget *fb_run_controls_new (FbRunner *runner);
GtkWidget *fb_status_bar_new (FbRunner *runner);

/* They do their work only while mapped, and are best at 280 pixels of height or more. */
GtkWidget *fb_tensor_page_new (FbRunner *runner);
GtkWidget *fb_timings_page_new (FbRunner *runner);
GtkWidget *fb_sweep_page_new (FbRunner *runner);

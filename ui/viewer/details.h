/* What stands beside the table of groups. The first five append to a vertical box. */
#pragma once

#include "run/control.h"

/* The whole run: its time, cuDNN's verdicts, each refusal and cut, and the rewrites. */
void fb_run_overview (GtkWidget *box, FbRunner *runner);
/* One group: why it is what it is, and its candidates. */
void fb_group_details (GtkWidget *box, FbRunner *runner, const FbRunGroup *group);
/* Why cuDNN does not run @group and why it ends, with the fixes; nothing if there is no reason. */
void fb_group_reasons (GtkWidget *box, FbRunner *runner, const FbRunGroup *group);
/* The tensors that are alive at the peak of memory. */
void fb_peak_memory (GtkWidget *box, FbRunner *runner);
/* The whole run against the baseline; nothing if none is kept. */
void fb_baseline_card (GtkWidget *box, FbRunner *runner);

/* Makes @label say "−12%" in green, or "none" for a change within the share @noise or too
 * small for fb_is_change. */
void fb_change_show (GtkWidget *label, double now, double before, double noise);
GtkWidget *fb_roofline_new (FbRunner *runner);

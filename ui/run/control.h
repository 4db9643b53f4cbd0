/* The part of the runner that its own widgets use, and that the window has no need of. */
#pragma once

#include "run/runner.h"

/* Another after each change of device. Never NULL. */
FbClient *fb_runner_get_client (FbRunner *self);
/* What that client was made with. */
const char *fb_runner_get_device (FbRunner *self);
const char *fb_runner_get_via (FbRunner *self);
/* The saved host that it runs on, or NULL. */
const char *fb_runner_get_host (FbRunner *self);
/* Whether the device is a profile, which gives floors and no tensors. */
gboolean fb_runner_only_plans (FbRunner *self);

/* How the graph with @text is to be run. It points to both strings. */
FbJob fb_runner_make_job (FbRunner *self, const char *text, const char *folder);
/* While held, edits start no run, so that a sweep has the device to itself. */
void fb_runner_hold (FbRunner *self, gboolean held);
/* What the run in flight is doing, or what the next waits for; or NULL. */
const char *fb_runner_get_activity (FbRunner *self);
/* Whether a run or a survey is in flight. @fraction gets how far that activity is, or NaN. */
gboolean fb_runner_is_busy (FbRunner *self, double *fraction);

/* The report in one line, or NULL. */
const char *fb_runner_get_summary (FbRunner *self);
/* Counts the runs that have reported. */
guint fb_runner_get_serial (FbRunner *self);
/* The whole graph's time before the last edit, or NaN. */
double fb_runner_get_time_before (FbRunner *self);

/* Each of these is an undo step of the document. A NULL @engine unpins. */
void fb_runner_pin (FbRunner *self, const char *group, const char *engine);
void fb_runner_drop_foreign_pins (FbRunner *self);
/* How many of the graph's pins were made on other hardware, and so are not used. */
guint fb_runner_count_foreign_pins (FbRunner *self);

/* Shows what a candidate of the group with the key @group computed, in place of the probe. Emits
 * "probe-changed". The next edit or probe ends it. */
void fb_runner_inspect (FbRunner *self, const char *group, const char *candidate);
/* That candidate's id, or NULL. */
const char *fb_runner_get_inspected (FbRunner *self, const char **group);
/* The node of the probe, or NULL. */
FbNode *fb_runner_get_probed_node (FbRunner *self);

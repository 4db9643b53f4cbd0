/* Times a graph at every combination of some named dimensions, on workers of its own.
 *
 * Signals, on the thread-default main context:
 *   void changed (FbSweep *sweep, gpointer data)   a point ended, or the status changed
 *   void finished (FbSweep *sweep, gpointer data)  once, also after a cancel or a failure
 *   void notice (FbSweep *sweep, const char *text, gpointer data)  a worker is queued or lost */
#pragma once

#include "worker/protocol/job.h"

#define FB_MAX_SWEEP_POINTS 100000

#define FB_TYPE_SWEEP (fb_sweep_get_type ())
G_DECLARE_FINAL_TYPE (FbSweep, fb_sweep, FB, SWEEP, GObject)

/* Copies @job. @device and @via are as for fb_client_new. */
FbSweep *fb_sweep_new (const FbJob *job, const char *device, const char *via);
/* @values is a list with commas, of numbers and ranges: "16,32", "128..1024+128" or "1..4096*2".
 * The dimension added last varies fastest. Fails with FB_ERROR_USAGE. */
gboolean fb_sweep_add_dim (FbSweep *self, const char *name, const char *values, GError **error);
/* On local GPUs, no more workers start than there are GPUs, since they would spoil the times. */
void fb_sweep_start (FbSweep *self, int n_workers);
void fb_sweep_cancel (FbSweep *self);

/* An object for every point, from the start on: "dims", "ok", "device" (a name), "time_us",
 * "floor_us" and "diagnostics". One that has not ended has "pending": true. One that failed has
 * "ok" false and a null time. On a profile there are floors alone. */
JsonArray *fb_sweep_get_points (FbSweep *self);
guint fb_sweep_count_done (FbSweep *self);
/* What it is doing or waiting for, in words. */
const char *fb_sweep_get_status (FbSweep *self);
/* Why it ended early, or NULL: no worker could be had. */
const GError *fb_sweep_get_error (FbSweep *self);
char *fb_sweep_format_csv (FbSweep *self);

/* Questions about every node of a run. The worker evaluates the graph again, a stage at a time, and
 * a newer run or a probe may take its turn between two stages. The client's "progress" tells how
 * far it is, for as long as the run is the newest. Answers come as those of handles do. */
#pragma once

#include "worker/client/handle.h"

/* A run that stays known to the worker after later ones. It holds no tensor. */
typedef struct _FbKeptRun FbKeptRun;

/* The newest run. With FB_PROBE_IDLE, questions about it wait for tuning to end. */
FbKeptRun *fb_kept_run_new (FbClient *client, FbProbeUrgency urgency);
void fb_kept_run_free (FbKeptRun *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbKeptRun, fb_kept_run_free)

/* Gives the report's "health" and "first_bad", and in "diagnostics" a warning on that node. */
void fb_survey_health (FbKeptRun *run, GCancellable *cancellable, GAsyncReadyCallback callback,
                       gpointer data);
/* Gives "nodes", "only_a", "only_b" and "reshaped" of `fuseboard compare`, for @b against @a. */
void fb_survey_differences (FbKeptRun *a, FbKeptRun *b, GCancellable *cancellable,
                            GAsyncReadyCallback callback, gpointer data);
/* Gives "nodes" in the same form, for each node against its value in f64. */
void fb_survey_errors (FbKeptRun *run, GCancellable *cancellable, GAsyncReadyCallback callback,
                       gpointer data);
JsonObject *fb_survey_finish (GAsyncResult *result, GError **error);

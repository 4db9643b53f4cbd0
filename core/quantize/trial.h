/* One run of a graph in a worker, waited for. */
#pragma once

#include "graph/graph.h"
#include "worker/client/survey.h"

typedef struct {
  FbGraph *graph;
  JsonObject *report;
  FbKeptRun *run;
  GHashTable *outputs; /* from an id to its FbHandle */
} FbTrialRun;

/* These iterate the thread-default main context, and fail once @cancellable is cancelled. */

/* @job has no graph or folder. */
FbTrialRun *fb_trial_run_new (FbClient *client, FbGraph *graph, FbJob job,
                              GCancellable *cancellable, GError **error);
void fb_trial_run_free (FbTrialRun *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbTrialRun, fb_trial_run_free)
/* The "outputs" and the "nodes" of `fuseboard compare`, for @b against @a. */
JsonObject *fb_trial_compare_outputs (const FbTrialRun *a, const FbTrialRun *b,
                                      GCancellable *cancellable, GError **error);
JsonObject *fb_trial_compare_nodes (const FbTrialRun *a, const FbTrialRun *b,
                                    GCancellable *cancellable, GError **error);

/* The time that the report @b saves against @a, from the groups that only one of them has. The
 * noise of all the others would drown it. */
double fb_report_find_saving (JsonObject *a, JsonObject *b);

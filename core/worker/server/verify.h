/* Holds a run's results against the same program in f64. */
#pragma once

#include "worker/protocol/job.h"
#include "worker/server/stages.h"

/* Adds each output's "error" to @report, and a diagnostic for each miss, which counts in @n_misses
 * and is no failure. @tensors are the results of @program, on the back end. */
gboolean fb_verify (const FbEvaluator *evaluator, FbReferencePlace place, const FbProgram *program,
                    GPtrArray *tensors, GCancellable *cancellable, JsonObject *report,
                    int *n_misses, GError **error);

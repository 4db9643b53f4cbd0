/* How far each node of one graph lies from its namesake in another, or from its own value in f64.
 */
#pragma once

#include "worker/server/stages.h"
#include "worker/server/work.h"

/* A report with "nodes", "only_a", "only_b" and "reshaped", of @b against @a. */
JsonObject *fb_compare_nodes (FbWork *a, FbWork *b, const FbEvaluator *evaluator, GError **error);
/* A report with "nodes": each as its dtype rounds it, against the f64 reference with nothing
 * rounded to FP8. */
JsonObject *fb_measure_errors (FbWork *work, const FbEvaluator *evaluator, GError **error);

/* How far each node of one graph lies from its namesake in another. */
#pragma once

#include "worker/server/stages.h"
#include "worker/server/work.h"

/* A report with "nodes", "only_a", "only_b" and "reshaped", of @b against @a. */
JsonObject *fb_compare_nodes (FbWork *a, FbWork *b, const FbEvaluator *evaluator, GError **error);

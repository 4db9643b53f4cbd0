/* The range of every wire, and the node at which a result's NaN or infinity begins. */
#pragma once

#include "worker/server/stages.h"
#include "worker/server/work.h"

/* A report with "health", "first_bad" and "diagnostics". */
JsonObject *fb_check_health (FbWork *work, const FbEvaluator *evaluator, GError **error);
/* Adds "min", "max", "mean", "nan" and "inf" to @object, and returns it. */
JsonObject *fb_stats_to_json (const FbStats *stats, JsonObject *object);

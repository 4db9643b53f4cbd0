/* The device's part of the report that docs/report.md describes. */
#pragma once

#include "gpu/run/execution.h"
#include "gpu/run/lineup.h"

/* "groups", "rewrites" and "diagnostics". Without @execution there are no times, and each group is
 * reported with its likeliest candidate. Unless @is_final, finding fixes is left out. */
JsonObject *fb_report_new (FbTuner *tuner, const FbLineup *lineup, const FbExecution *execution,
                           gboolean is_final);
void fb_report_set_time (JsonObject *report, const FbTime *time, gboolean is_tuned);

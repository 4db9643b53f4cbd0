/* The device's part of the report that docs/report.md describes. */
#pragma once

#include "gpu/run/execution.h"
#include "gpu/run/tuned-plan.h"

/* "groups", "rewrites" and "diagnostics". Without @execution there are no times, and each group is
 * reported with its likeliest candidate. Unless @is_final, finding fixes is left out. */
JsonObject *fb_report_new (FbTuner *tuner, const FbTunedPlan *tuned, const FbExecution *execution,
                           gboolean is_final);
void fb_report_set_time (JsonObject *report, const FbTime *time, gboolean is_tuned);
/* Says that `fastest` would take about @time_us, if that is much less than the time. 0 is unknown.
 */
void fb_report_set_faster (JsonObject *report, double time_us);

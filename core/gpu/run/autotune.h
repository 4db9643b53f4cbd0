/* Finds the plan to run. A program can be grouped in three ways (FbGrouping), and each region takes
 * the way that costs least. Tuning goes furthest where the most time is to be gained. */
#pragma once

#include "gpu/run/tuned-plan.h"

/* The plan that looks best for the request's mode before anything is timed. */
FbTunedPlan *fb_plan_by_estimate (FbTuner *tuner, gint64 ask_us, GError **error);

/* Tries candidates until each group has a verified one. *@plan may be replaced. */
gboolean fb_verify_first (FbTuner *tuner, FbTunedPlan **plan, GError **error);

/* Races the candidates of one plan, with no other grouping. *@plan may be replaced. */
gboolean fb_tune_alone (FbTuner *tuner, FbTunedPlan **plan, GError **error);

/* The plans that compete for a mode. Making it starts their builds. */
typedef struct FbAutotune FbAutotune;

FbAutotune *fb_autotune_new (FbTuner *tuner, FbEngines engines, GError **error);
void fb_autotune_free (FbAutotune *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbAutotune, fb_autotune_free)
/* Times them, and hands over the best mixture. */
FbTunedPlan *fb_autotune_finish (FbAutotune *self, GError **error);

/* What @plan would take with our own kernels and cuBLASLt too, as a share of what it takes now,
 * from a short tuning. */
gboolean fb_try_other_providers (FbTuner *tuner, const FbTunedPlan *plan, double *share,
                                 GError **error);

/* The sum of the groups' times. */
double fb_tuned_plan_time (const FbTunedPlan *plan);

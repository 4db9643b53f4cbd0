/* What it takes to make a tuned plan again in another process, with no trial and no timing. The
 * worker leaves it in the cache, whose scope keeps it from other cards and libraries. */
#pragma once

#include "gpu/cudnn/engines.h"
#include "plan/backend.h"
#include "plan/plan.h"

/* The groupings that won the race for the request's program. With the candidates' verdicts, they
 * spare a later worker the race. The caller frees the exceptions. */
void fb_groupings_save (FbGpu *gpu, const FbRequest *request, const FbGroupings *groupings);
gboolean fb_groupings_load (FbGpu *gpu, const FbRequest *request, FbGroupings *groupings);

/* @chosen has for each of the plan's groups the id of its candidate, or NULL if it runs nothing. */
void fb_plan_save (FbGpu *gpu, const FbRequest *request, const FbPlan *plan,
                   const char *const *chosen);

typedef struct {
  FbPlan *plan;
  FbCandidate **chosen;  /* for each group, or NULL; equal groups share one */
  GPtrArray *candidates; /* owns them */
} FbSavedPlan;

/* The candidates are not built. Fails with FB_ERROR_REFUSED unless the very plan can be made. */
FbSavedPlan *fb_saved_plan_load (FbGpu *gpu, FbCudnn *cudnn, const FbRequest *request,
                                 GError **error);
void fb_saved_plan_free (FbSavedPlan *saved);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbSavedPlan, fb_saved_plan_free)

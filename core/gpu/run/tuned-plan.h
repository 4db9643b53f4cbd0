/* A plan, and for each of its groups the choice of who runs it. */
#pragma once

#include "gpu/tune/tuner.h"
#include "plan/work.h"

typedef struct {
  FbPlan *plan;
  FbEngines engines; /* the mode that decides who may run a group */
  GArray *choices;   /* of FbChoice, one for each key */
  int *choice_of;    /* for each group its place in @choices, or -1 if it runs nothing */
} FbTunedPlan;

#define FB_ASK_NOTHING 0
#define FB_ASK_ALL G_MAXINT32

/* Plans the request's program. After @ask_us microseconds cuDNN is not asked anything new, and is
 * taken to accept it. Fails if the request is cancelled, or cuDNN refuses a graph as it is written.
 */
FbTunedPlan *fb_tuned_plan_new (FbTuner *tuner, FbEngines engines, const FbGroupings *groupings,
                                gint64 ask_us, GError **error);
void fb_tuned_plan_free (FbTunedPlan *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbTunedPlan, fb_tuned_plan_free)

/* Fails where the mode is cudnn-only, and a group is not cuDNN's. */
gboolean fb_tuned_plan_check (const FbTunedPlan *self, GError **error);

/* NULL for a group that runs nothing. */
FbChoice *fb_tuned_plan_choice (const FbTunedPlan *self, guint group);
/* NULL while the group has none. */
FbCandidate *fb_tuned_plan_best (const FbTunedPlan *self, guint group);
/* Whether every group has a best candidate that is built. */
gboolean fb_tuned_plan_is_ready (const FbTunedPlan *self);
/* Whether a group was made for cuDNN, all of whose engines have failed since. */
gboolean fb_tuned_plan_is_stale (const FbTunedPlan *self);

/* The tuning of a group from fb_group_whole. One that is written as it is normalised shares it. */
FbTuning *fb_tuner_whole_tuning (FbTuner *tuner, const FbGroup *group);

/* The larger of the times for the bytes and for the products, or 0 if the rates are unknown. */
double fb_floor_us (const FbGpu *gpu, const FbNeeded *needed, gboolean tf32);

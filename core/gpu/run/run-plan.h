/* A run in progress, and the stages of run.c that find its first plan and the memory for it. */
#pragma once

#include "gpu/run/autotune.h"
#include "gpu/run/run.h"

/* Why a run has its groupings. */
typedef enum {
  FB_BY_RACE,     /* they are an estimate's, until tuning has compared all */
  FB_BY_RECALL,   /* they have won an earlier race */
  FB_BY_NECESSITY /* only the widest groups fit in memory */
} FbBasis;

typedef struct {
  FbTuner *tuner;
  const FbRequest *request;
  FbInputs *inputs;
  FbValueCache *cache;
  gint64 start;

  FbTunedPlan *plan; /* the best so far */
  FbBasis basis;
  FbAutotune *autotune;  /* from the start of tuning */
  gboolean shows_early;  /* it is live, and there is memory for results beside the final ones */
  gboolean keeps_values; /* it shows early results, and the graph is heavy */
  gboolean has_first_time;
  double other_providers; /* the share of the time that they would take, or 0 */
} FbRun;

/* Takes @plan, and returns whether there is one. */
gboolean fb_run_replace_plan (FbRun *run, FbTunedPlan *plan);

/* With the groupings that an earlier race found, or else by an estimate, without asking cuDNN. */
gboolean fb_run_plan_first (FbRun *run, GError **error);
/* Replaces an estimate's plan with one that cuDNN accepts. */
gboolean fb_run_plan_asked (FbRun *run, GError **error);
/* Turns to a plan that needs less memory if it must, and refuses a graph that is too large before
 * anything is allocated. */
gboolean fb_run_make_room (FbRun *run, GError **error);

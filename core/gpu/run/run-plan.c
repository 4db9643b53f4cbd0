#include "gpu/run/run-plan.h"

#include "gpu/call/saved-plan.h"
#include "gpu/run/execution.h"
#include "gpu/tune/trial.h"

/* A graph beyond either takes long enough to run and check that its values are worth keeping. */
#define HEAVY_FLOOR_US 1000
#define HEAVY_GROUPS 64

gboolean
fb_run_replace_plan (FbRun *run, FbTunedPlan *plan)
{
  g_clear_pointer (&run->plan, fb_tuned_plan_free);
  run->plan = plan;
  return plan != NULL;
}

static gboolean
plan_with (FbRun *run, FbBasis basis, FbEngines engines, const FbGroupings *groupings,
           GError **error)
{
  run->basis = basis;
  return fb_run_replace_plan (
    run, fb_tuned_plan_new (run->tuner, engines, groupings, FB_ASK_ALL, error));
}

static gboolean
plan_unasked (FbRun *run, GError **error)
{
  run->basis = FB_BY_RACE;
  return fb_run_replace_plan (run, fb_plan_by_estimate (run->tuner, FB_ASK_NOTHING, error));
}

gboolean
fb_run_plan_first (FbRun *run, GError **error)
{
  FbGroupings groupings;

  if (!run->inputs) {
    fb_fail (error, FB_ERROR_DEVICE, "a device profile can plan a graph, but not run it");
    return FALSE;
  }
  if (run->request->effort != FB_EFFORT_TUNED
      || !fb_groupings_load (run->tuner->gpu, run->request, &groupings))
    return plan_unasked (run, error);

  g_autoptr (GHashTable) exceptions G_GNUC_UNUSED = groupings.exceptions;
  return plan_with (run, FB_BY_RECALL, run->request->engines, &groupings, error);
}

gboolean
fb_run_plan_asked (FbRun *run, GError **error)
{
  return run->basis != FB_BY_RACE
         || fb_run_replace_plan (run, fb_plan_by_estimate (run->tuner, FB_ASK_ALL, error));
}

/* A trial has inputs of its own, and leaves a quarter of @room to workspaces and the reference. */
static gboolean
trials_fit (const FbPlan *plan, gint64 room)
{
  FB_EACH (FbGroup, group, plan->groups)
    if (group->program && fb_trial_size (group->program) > room - room / 4)
      return FALSE;
  return TRUE;
}

static gboolean
is_heavy (const FbGpu *gpu, const FbPlan *plan)
{
  FbNeeded needed = fb_plan_needs (plan, NULL);

  return plan->groups->len > HEAVY_GROUPS
         || fb_floor_us (gpu, &needed, plan->program->tf32) > HEAVY_FLOOR_US;
}

static gboolean
fit_plan (FbRun *run, GError **error)
{
  FbGpu *gpu = run->tuner->gpu;
  const FbPlan *plan = run->plan->plan;
  gint64 size = fb_execution_size (plan),
         needed = size + fb_inputs_trim (run->inputs, plan->program, gpu->memory / 16);
  gint64 room = fb_gpu_available (gpu) + fb_value_cache_get_size (run->cache);
  gboolean is_roomy = needed < room / 2 && size < room / 8 && trials_fit (plan, room - needed);

  run->shows_early = run->request->live && is_roomy;
  run->keeps_values =
    run->shows_early && run->request->engines != FB_ENGINES_AS_WRITTEN && is_heavy (gpu, plan);
  fb_value_cache_set_budget (run->cache, is_roomy ? (room - needed) / 8 : 0);
  if (!is_roomy) {
    if (run->request->effort != FB_EFFORT_VALUES && !trials_fit (plan, fb_gpu_available (gpu)))
      fb_inputs_forget (run->inputs);
    needed = size + fb_inputs_trim (run->inputs, plan->program, 0);
  }
  return needed <= fb_gpu_available (gpu) || fb_gpu_lacks (gpu, "the graph", needed, error);
}

/* A recalled plan may hold copies of weights, and cuDNN's groups may store values that wider ones
 * do not. */
gboolean
fb_run_make_room (FbRun *run, GError **error)
{
  FbEngines engines = run->request->engines;

  if (run->basis == FB_BY_RECALL) {
    if (fit_plan (run, NULL))
      return TRUE;
    if (!plan_unasked (run, error))
      return FALSE;
  }
  if (engines != FB_ENGINES_CUDNN && engines != FB_ENGINES_FASTEST)
    return fit_plan (run, error);
  return fit_plan (run, NULL)
         || (plan_with (run, FB_BY_NECESSITY, FB_ENGINES_FASTEST,
                        &(FbGroupings){ FB_GROUPING_WIDEST }, error)
             && fit_plan (run, error));
}

#include "gpu/run/tuned-plan.h"

#include "base/json.h"
#include "gpu/cudnn/faults.h"
#include "gpu/runtime/rates.h"
#include "plan/group.h"

typedef struct {
  FbTuner *tuner;
  gint64 end;
} Inquiry;

static gboolean
accepts_in_time (const FbGroup *group, gpointer data, GError **error)
{
  const Inquiry *inquiry = data;
  FbTuner *tuner = inquiry->tuner;
  const FbTuning *tuning = g_hash_table_lookup (tuner->tunings, group->key);

  if (g_cancellable_set_error_if_cancelled (tuner->request->cancellable, error)
      || fb_is_fatal_to_cudnn (tuner->gpu, group->program, error))
    return FALSE;
  return (!(tuning && tuning->is_asked) && g_get_monotonic_time () >= inquiry->end)
         || fb_tuning_has_cudnn (fb_tuner_tuning (tuner, group, "", FB_INVITE_CUDNN), error);
}

FbTuning *
fb_tuner_whole_tuning (FbTuner *tuner, const FbGroup *group)
{
  g_autoptr (FbProgram) normal = fb_cudnn_form (group->program, FALSE, NULL);
  g_autofree char *text = fb_program_format (group->cudnn),
                  *normal_text = normal ? fb_program_format (normal) : NULL;

  return fb_tuner_tuning (tuner, group, g_strcmp0 (text, normal_text) ? FB_AS_WRITTEN : "",
                          FB_INVITE_CUDNN);
}

static FbPlan *
plan_as_written (FbTuner *tuner, GError **error)
{
  const FbProgram *program = tuner->request->program;
  g_autoptr (FbGroup) group = fb_group_whole (program, TRUE);
  const FbTuning *tuning = group->cudnn ? fb_tuner_whole_tuning (tuner, group) : NULL;

  if (group->program && (!tuning || tuning->refusal)) {
    fb_fail (error, FB_ERROR_INVALID,
             "cuDNN does not take the graph as it is written: %s. `--engines cudnn` rewrites it, "
             "and says how",
             tuning ? tuning->refusal : group->why);
    return NULL;
  }
  return fb_plan_of_group (program, g_steal_pointer (&group));
}

static FbChoice
make_choice (FbTuner *tuner, FbEngines engines, const FbGroup *group)
{
  FbFilter filter = { .cudnn = group->cudnn != NULL,
                      .others = !group->cudnn || engines == FB_ENGINES_FASTEST,
                      .reference_alone = group->is_prepared,
                      .first_pick = engines == FB_ENGINES_AS_WRITTEN,
                      .pin = fb_json_get_string (tuner->request->pins, group->key, NULL) };

  return (FbChoice){ filter.first_pick ? fb_tuner_whole_tuning (tuner, group)
                                       : fb_tuner_tuning (tuner, group, "", FB_INVITE_KERNELS),
                     filter };
}

FbTunedPlan *
fb_tuned_plan_new (FbTuner *tuner, FbEngines engines, const FbGroupings *groupings, gint64 ask_us,
                   GError **error)
{
  Inquiry inquiry = { tuner, g_get_monotonic_time () + ask_us };
  FbPlan *plan =
    engines == FB_ENGINES_AS_WRITTEN
      ? plan_as_written (tuner, error)
      : fb_plan_new_mixed (tuner->request->program, groupings, accepts_in_time, &inquiry);
  /* By key, for the groups that are timed and for the prepared ones. */
  g_autoptr (GHashTable) timed = g_hash_table_new (g_str_hash, g_str_equal),
                         prepared = g_hash_table_new (g_str_hash, g_str_equal);
  g_autoptr (FbTunedPlan) self = NULL;

  if (!plan)
    return NULL;
  self = g_memdup2 (&(FbTunedPlan){ plan, engines, g_array_new (FALSE, FALSE, sizeof (FbChoice)),
                                    g_new (int, plan->groups->len) },
                    sizeof *self);
  if (g_cancellable_set_error_if_cancelled (tuner->request->cancellable, error))
    return NULL;
  for (guint i = 0; i < plan->groups->len; i++) {
    const FbGroup *group = plan->groups->pdata[i];
    GHashTable *places = group->is_prepared ? prepared : timed;

    if (group->program && !g_hash_table_contains (places, group->key)) {
      FbChoice choice = make_choice (tuner, engines, group);

      g_hash_table_insert (places, group->key, GINT_TO_POINTER (self->choices->len));
      g_array_append_val (self->choices, choice);
    }
    self->choice_of[i] =
      group->program ? GPOINTER_TO_INT (g_hash_table_lookup (places, group->key)) : -1;
  }
  return g_steal_pointer (&self);
}

void
fb_tuned_plan_free (FbTunedPlan *self)
{
  fb_plan_free (self->plan);
  g_array_unref (self->choices);
  g_free (self->choice_of);
  g_free (self);
}

gboolean
fb_tuned_plan_check (const FbTunedPlan *self, GError **error)
{
  FB_EACH (FbGroup, group, self->plan->groups)
    if (self->engines == FB_ENGINES_CUDNN_ONLY && group->program && !group->cudnn
        && !group->is_prepared)
      return fb_fail (error, FB_ERROR_INVALID,
                      "%s: cuDNN cannot run this, and the mode is cudnn-only: %s",
                      ((FbPrim *)group->prims->pdata[group->prims->len - 1])->node, group->why);
  return TRUE;
}

FbChoice *
fb_tuned_plan_choice (const FbTunedPlan *self, guint group)
{
  return self->choice_of[group] < 0
           ? NULL
           : &g_array_index (self->choices, FbChoice, self->choice_of[group]);
}

FbCandidate *
fb_tuned_plan_best (const FbTunedPlan *self, guint group)
{
  const FbChoice *choice = fb_tuned_plan_choice (self, group);

  return choice ? fb_tuning_best (choice->tuning, &choice->filter) : NULL;
}

gboolean
fb_tuned_plan_is_ready (const FbTunedPlan *self)
{
  for (FB_IN (FbChoice, choice, self->choices)) {
    const FbCandidate *best = fb_tuning_best (choice->tuning, &choice->filter);

    if (!best || !best->is_built)
      return FALSE;
  }
  return TRUE;
}

gboolean
fb_tuned_plan_is_stale (const FbTunedPlan *self)
{
  for (FB_IN (FbChoice, choice, self->choices))
    if (choice->filter.cudnn && !choice->filter.first_pick
        && !fb_tuning_has_cudnn (choice->tuning, NULL))
      return TRUE;
  return FALSE;
}

double
fb_floor_us (const FbGpu *gpu, const FbNeeded *needed, gboolean tf32)
{
  double seconds = 0;

  if (gpu->peak_bytes_per_s <= 0)
    return 0;
  for (int dtype = 0; dtype < FB_N_DTYPES; dtype++) {
    double rate = needed->flops[dtype] > 0 ? fb_gpu_get_rate (gpu, dtype, tf32) : 0;

    seconds += rate > 0 ? needed->flops[dtype] / rate : 0;
  }
  return round (1e9 * MAX (seconds, needed->bytes / gpu->peak_bytes_per_s)) / 1000;
}

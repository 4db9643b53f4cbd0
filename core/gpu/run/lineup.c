#include "gpu/run/lineup.h"

#include "base/json.h"
#include "gpu/cudnn/faults.h"
#include "plan/group.h"

gboolean
fb_tuner_accepts (const FbGroup *group, gpointer data, GError **error)
{
  FbTuner *tuner = data;

  return !g_cancellable_set_error_if_cancelled (tuner->request->cancellable, error)
         && !fb_is_fatal_to_cudnn (tuner->gpu, group->program, error)
         && fb_contest_has_cudnn (fb_tuner_contest (tuner, group, "", FB_INVITE_CUDNN), error);
}

typedef struct {
  FbTuner *tuner;
  gint64 end;
} Inquiry;

static gboolean
accepts_in_time (const FbGroup *group, gpointer data, GError **error)
{
  const Inquiry *inquiry = data;
  FbTuner *tuner = inquiry->tuner;
  const FbContest *contest = g_hash_table_lookup (tuner->contests, group->key);

  return (contest && contest->is_asked) || g_get_monotonic_time () < inquiry->end
           ? fb_tuner_accepts (group, tuner, error)
           : !fb_is_fatal_to_cudnn (tuner->gpu, group->program, error);
}

FbContest *
fb_tuner_whole_contest (FbTuner *tuner, const FbGroup *group)
{
  g_autoptr (FbProgram) normal = fb_cudnn_form (group->program, FALSE, NULL);
  g_autofree char *text = fb_program_format (group->cudnn),
                  *normal_text = normal ? fb_program_format (normal) : NULL;

  return fb_tuner_contest (tuner, group, g_strcmp0 (text, normal_text) ? FB_AS_WRITTEN : "",
                           FB_INVITE_CUDNN);
}

static FbPlan *
plan_as_written (FbTuner *tuner, GError **error)
{
  const FbProgram *program = tuner->request->program;
  g_autoptr (FbGroup) group = fb_group_whole (program, TRUE);
  const FbContest *contest = group->cudnn ? fb_tuner_whole_contest (tuner, group) : NULL;

  if (group->program && (!contest || contest->refusal)) {
    fb_fail (error, FB_ERROR_INVALID,
             "cuDNN does not take the graph as it is written: %s. `--engines cudnn` rewrites it, "
             "and says how",
             contest ? contest->refusal : group->why);
    return NULL;
  }
  return fb_plan_of_group (program, g_steal_pointer (&group));
}

static FbRace
choose_heat (FbTuner *tuner, const FbGroup *group)
{
  const FbRequest *request = tuner->request;
  FbField field = { .cudnn = group->cudnn != NULL,
                    .others = !group->cudnn || request->engines == FB_ENGINES_FASTEST,
                    .pin = fb_json_get_string (request->pins, group->key, NULL) };

  if (request->engines != FB_ENGINES_AS_WRITTEN || request->effort == FB_EFFORT_VALUES)
    return (FbRace){ fb_tuner_contest (tuner, group, "", FB_INVITE_KERNELS), field };
  field.first_pick = TRUE;
  return (FbRace){ fb_tuner_whole_contest (tuner, group), field };
}

FbLineup *
fb_lineup_new (FbTuner *tuner, FbGrouping grouping, gint64 ask_us, GError **error)
{
  const FbRequest *request = tuner->request;
  FbEngines engines = request->effort == FB_EFFORT_VALUES ? FB_ENGINES_CUDNN : request->engines;
  Inquiry inquiry = { tuner, g_get_monotonic_time () + ask_us };
  FbPlan *plan = engines == FB_ENGINES_AS_WRITTEN
                   ? plan_as_written (tuner, error)
                   : fb_plan_new_full (request->program, grouping, accepts_in_time, &inquiry);
  g_autoptr (GHashTable) places = g_hash_table_new (NULL, NULL);
  g_autoptr (FbLineup) lineup = NULL;

  if (!plan)
    return NULL;
  lineup = g_memdup2 (&(FbLineup){ plan, g_array_new (FALSE, FALSE, sizeof (FbRace)),
                                   g_new (int, plan->groups->len) },
                      sizeof *lineup);
  if (g_cancellable_set_error_if_cancelled (request->cancellable, error))
    return NULL;
  for (guint i = 0; i < plan->groups->len; i++) {
    const FbGroup *group = plan->groups->pdata[i];
    FbRace heat;

    lineup->heat_of[i] = -1;
    if (!group->program)
      continue;
    if (engines == FB_ENGINES_CUDNN_ONLY && !group->cudnn) {
      fb_fail (error, FB_ERROR_INVALID, "%s: cuDNN cannot run this, and the mode is cudnn-only: %s",
               ((FbPrim *)group->prims->pdata[group->prims->len - 1])->node, group->why);
      return NULL;
    }
    heat = choose_heat (tuner, group);
    if (!g_hash_table_contains (places, heat.contest)) {
      g_hash_table_insert (places, heat.contest, GINT_TO_POINTER (lineup->heats->len));
      g_array_append_val (lineup->heats, heat);
    }
    lineup->heat_of[i] = GPOINTER_TO_INT (g_hash_table_lookup (places, heat.contest));
  }
  return g_steal_pointer (&lineup);
}

void
fb_lineup_free (FbLineup *lineup)
{
  fb_plan_free (lineup->plan);
  g_array_unref (lineup->heats);
  g_free (lineup->heat_of);
  g_free (lineup);
}

const FbRace *
fb_lineup_heat (const FbLineup *lineup, guint group)
{
  return lineup->heat_of[group] < 0
           ? NULL
           : &g_array_index (lineup->heats, FbRace, lineup->heat_of[group]);
}

FbCandidate *
fb_lineup_winner (const FbLineup *lineup, guint group)
{
  const FbRace *heat = fb_lineup_heat (lineup, group);

  return heat ? fb_contest_winner (heat->contest, &heat->field) : NULL;
}

double
fb_lineup_time (const FbLineup *lineup)
{
  double total = 0;

  for (guint i = 0; i < lineup->plan->groups->len; i++) {
    const FbCandidate *winner = fb_lineup_winner (lineup, i);

    total += winner ? winner->time_us : fb_lineup_heat (lineup, i) ? INFINITY : 0;
  }
  return total;
}

gboolean
fb_lineup_is_ready (const FbLineup *lineup)
{
  for (guint i = 0; i < lineup->heats->len; i++) {
    const FbRace *heat = &g_array_index (lineup->heats, FbRace, i);
    const FbCandidate *winner = fb_contest_winner (heat->contest, &heat->field);

    if (!winner || !winner->is_built)
      return FALSE;
  }
  return TRUE;
}

gboolean
fb_lineup_is_stale (const FbLineup *lineup)
{
  for (guint i = 0; i < lineup->heats->len; i++) {
    const FbRace *heat = &g_array_index (lineup->heats, FbRace, i);

    if (heat->field.cudnn && !heat->field.first_pick && !fb_contest_has_cudnn (heat->contest, NULL))
      return TRUE;
  }
  return FALSE;
}

/* The course of a run. A live one publishes up to three times: the reference's numbers at once,
 * those of the first verified candidates with a first time, and then the tuned and checked ones. */
#include "gpu/run/run.h"

#include "base/json.h"
#include "gpu/reference/reference.h"
#include "gpu/run/explain.h"
#include "gpu/run/report.h"

#define FIRST_RUNS 5
#define FINAL_RUNS 35
/* How long the first numbers wait for cuDNN's heuristics. */
#define EARLY_ASK_US 15000
#define HEAD_START_US 250000

typedef struct {
  FbTuner *tuner;
  const FbRequest *request;
  FbInputs *inputs;
} Run;

/* With @stand_ins, the reference runs each group whose winner is not ready. */
static FbExecution *
prepare (Run *run, const FbLineup *lineup, gboolean stand_ins, GError **error)
{
  g_autofree FbCandidate **candidates = g_new0 (FbCandidate *, lineup->plan->groups->len + 1);

  if (run->tuner->is_memory_suspect)
    fb_inputs_forget (run->inputs);
  run->tuner->is_memory_suspect = FALSE;
  for (guint i = 0; i < lineup->plan->groups->len; i++) {
    const FbRace *heat = fb_lineup_heat (lineup, i);
    const FbGroup *group = lineup->plan->groups->pdata[i];

    candidates[i] = fb_lineup_winner (lineup, i);
    if (!heat || (candidates[i] && candidates[i]->is_built))
      continue;
    if (!stand_ins) {
      const FbCandidate *failed =
        heat->contest->candidates
          ->pdata[heat->field.others ? heat->contest->candidates->len - 1 : 0];

      fb_fail (error, FB_ERROR_INVALID, "%s: nothing could run this. With %s, %s",
               ((FbPrim *)group->prims->pdata[0])->node, failed->id, failed->why);
      return NULL;
    }
    candidates[i] = fb_contest_find (heat->contest, FB_REFERENCE_ID);
  }
  return fb_execution_new (run->tuner->gpu, run->inputs, lineup->plan, candidates, error);
}

static void
publish (Run *run, JsonObject *report, const FbExecution *execution, gboolean is_final)
{
  g_autoptr (GPtrArray) tensors = execution ? fb_execution_results (execution) : NULL;

  run->request->publish (report, tensors, is_final, run->request->data);
  json_object_unref (report);
}

/* Refuses a graph that is too large before anything is allocated. Sets *@is_roomy if it fits many
 * times. */
static gboolean
make_room (Run *run, const FbPlan *plan, gboolean *is_roomy, GError **error)
{
  FbGpu *gpu = run->tuner->gpu;
  gint64 size = fb_execution_size (plan),
         needed = size + fb_inputs_trim (run->inputs, plan->program, gpu->memory / 16);

  *is_roomy = needed < fb_gpu_available (gpu) / 8;
  if (!*is_roomy)
    fb_inputs_trim (run->inputs, plan->program, 0);
  return needed <= fb_gpu_available (gpu) || fb_gpu_lacks (gpu, "the graph", needed, error);
}

/* Numbers from whatever is ready, with a time if no stand-in is among it. */
static gboolean
publish_early (Run *run, const FbLineup *lineup, GError **error)
{
  g_autoptr (GError) failure = NULL;
  g_autoptr (FbExecution) execution = prepare (run, lineup, TRUE, &failure);
  gboolean is_timed = TRUE;
  JsonObject *report;
  FbTime time;

  for (guint i = 0; execution && i < lineup->plan->groups->len; i++)
    is_timed &= execution->steps[i].candidate == fb_lineup_winner (lineup, i);
  if (!execution
      || !fb_execution_run (execution, FB_PASS_PLAIN, run->request->cancellable, &failure)
      || (is_timed && !fb_execution_time (execution, FIRST_RUNS, &time, &failure))) {
    /* The reference needs more memory than fused kernels do, and the run can do without it. */
    if (g_error_matches (failure, FB_ERROR, FB_ERROR_NO_MEMORY))
      return TRUE;
    g_propagate_error (error, g_steal_pointer (&failure));
    return FALSE;
  }
  report = fb_report_new (run->tuner, lineup, execution, FALSE);
  if (is_timed)
    fb_report_set_time (report, &time,
                        run->request->engines != FB_ENGINES_FASTEST
                          && fb_tuner_is_settled (lineup->heats, TRUE));
  publish (run, report, execution, FALSE);
  return TRUE;
}

/* Plans anew whenever all of cuDNN's engines for a group have failed, since a smaller group may do.
 */
static gboolean
settle (Run *run, FbLineup **lineup, FbGrouping grouping, gboolean race, GError **error)
{
  do {
    if (*lineup && fb_lineup_is_stale (*lineup))
      g_clear_pointer (lineup, fb_lineup_free);
    if (!*lineup)
      *lineup = fb_lineup_new (run->tuner, grouping, FB_ASK_ALL, error);
    if (!*lineup || !fb_tuner_settle (run->tuner, (*lineup)->heats, race, error))
      return FALSE;
  } while (fb_lineup_is_stale (*lineup));
  return TRUE;
}

/* Heats that whichever candidate is built first may win. Most of cuDNN's take a second. */
static GArray *
hasten (const Run *run, const FbLineup *lineup)
{
  GArray *heats = g_array_copy (lineup->heats);

  for (guint i = 0; i < heats->len; i++) {
    FbField *field = &g_array_index (heats, FbRace, i).field;

    field->hasty = TRUE;
    field->others |= run->request->engines == FB_ENGINES_CUDNN;
  }
  return heats;
}

/* Has the candidates for a first time compile while the GPU works out the reference's numbers. */
static void
start_building (Run *run, const FbLineup *unasked)
{
  g_autoptr (GArray) heats = hasten (run, unasked);
  g_autoptr (FbLineup) asked = NULL;

  fb_tuner_prefetch (run->tuner, heats, FALSE);
  asked = fb_lineup_new (run->tuner, FB_GROUPING_CUDNN, EARLY_ASK_US, NULL);
  if (!asked)
    return;
  g_array_unref (heats);
  heats = hasten (run, asked);
  fb_tuner_prefetch (run->tuner, heats, FALSE);
}

static gboolean
publish_hasty (Run *run, const FbLineup *lineup, GError **error)
{
  g_autoptr (GArray) heats = hasten (run, lineup);
  FbLineup hasty = { lineup->plan, heats, lineup->heat_of };

  return fb_tuner_settle (run->tuner, heats, FALSE, error) && publish_early (run, &hasty, error);
}

/* Groups that were cut back for cuDNN race against the widest ones. */
static gboolean
race (Run *run, FbLineup **lineup, GError **error)
{
  g_autoptr (FbLineup) widest = NULL;

  if (run->request->engines != FB_ENGINES_FASTEST)
    return settle (run, lineup, FB_GROUPING_CUDNN, TRUE, error);
  widest = fb_lineup_new (run->tuner, FB_GROUPING_WIDEST, FB_ASK_ALL, error);
  if (!widest)
    return FALSE;
  fb_tuner_prefetch (run->tuner, widest->heats, TRUE);
  if (!settle (run, &widest, FB_GROUPING_WIDEST, TRUE, error)
      || !settle (run, lineup, FB_GROUPING_CUDNN, TRUE, error))
    return FALSE;
  if (fb_lineup_time (widest) < fb_lineup_time (*lineup)) {
    fb_lineup_free (*lineup);
    *lineup = g_steal_pointer (&widest);
  }
  return TRUE;
}

/* Tens of milliseconds of tensor-core work take a card to its power limit, and it then lowers its
 * clock by a tenth. A race must not slow the timing that follows it. */
static void
rest_after_race (const FbLineup *lineup, GCancellable *cancellable)
{
  double busy_us = FINAL_RUNS * fb_lineup_time (lineup);
  gint64 end = g_get_monotonic_time () + (busy_us > 10000 ? (gint64)MIN (8 * busy_us, 400000) : 0);

  while (g_get_monotonic_time () < end && !g_cancellable_is_cancelled (cancellable))
    g_usleep (2000);
}

static gboolean
finish (Run *run, const FbLineup *lineup, const FbWhole *whole, GError **error)
{
  const FbRequest *request = run->request;
  gboolean is_tuned = request->effort == FB_EFFORT_TUNED;
  g_autoptr (FbExecution) execution = prepare (run, lineup, FALSE, error);
  JsonObject *report;
  FbTime time;

  if (!execution || !fb_execution_run (execution, FB_PASS_TIME, request->cancellable, error))
    return FALSE;
  if (is_tuned)
    rest_after_race (lineup, request->cancellable);
  if (!fb_execution_time (execution, is_tuned ? FINAL_RUNS : FIRST_RUNS, &time, error)
      || !fb_execution_run (
        execution, request->engines == FB_ENGINES_AS_WRITTEN ? FB_PASS_CHECK : FB_PASS_CORRECT,
        request->cancellable, error))
    return FALSE;
  report = fb_report_new (run->tuner, lineup, execution, TRUE);
  fb_whole_report (whole, run->tuner, report);
  fb_report_set_time (report, &time, is_tuned);
  publish (run, report, execution, TRUE);
  return TRUE;
}

static gboolean
run_plan (Run *run, GError **error)
{
  g_autoptr (FbLineup) lineup = fb_lineup_new (run->tuner, FB_GROUPING_CUDNN, FB_ASK_ALL, error);
  g_autoptr (FbWhole) whole = lineup ? fb_whole_new (run->tuner, lineup->plan) : NULL;
  JsonObject *report;

  if (!lineup)
    return FALSE;
  report = fb_report_new (run->tuner, lineup, NULL, TRUE);
  fb_whole_report (whole, run->tuner, report);
  publish (run, report, NULL, TRUE);
  return TRUE;
}

gboolean
fb_gpu_run (FbTuner *tuner, FbInputs *inputs, GError **error)
{
  const FbRequest *request = tuner->request;
  Run run = { tuner, request, inputs };
  g_autoptr (FbLineup) lineup = NULL;
  g_autoptr (FbWhole) whole = NULL;
  gint64 start = g_get_monotonic_time ();
  gboolean is_roomy, is_live, is_ready;

  if (request->effort == FB_EFFORT_PLAN)
    return run_plan (&run, error);
  if (!inputs)
    return fb_fail (error, FB_ERROR_DEVICE, "a device profile can plan a graph, but not run it");

  lineup = fb_lineup_new (tuner, FB_GROUPING_CUDNN, FB_ASK_NOTHING, error);
  if (!lineup || !make_room (&run, lineup->plan, &is_roomy, error))
    return FALSE;
  if (request->effort == FB_EFFORT_VALUES) {
    g_autoptr (FbExecution) execution = prepare (&run, lineup, TRUE, error);

    if (!execution || !fb_execution_run (execution, FB_PASS_PLAIN, request->cancellable, error))
      return FALSE;
    publish (&run, json_object_new (), execution, TRUE);
    return TRUE;
  }

  is_live = request->live && is_roomy;
  is_ready = fb_lineup_is_ready (lineup);
  if (is_live && !is_ready && request->effort == FB_EFFORT_TUNED)
    start_building (&run, lineup);
  if (is_live && !publish_early (&run, lineup, error))
    return FALSE;
  fb_lineup_free (lineup);
  lineup = fb_lineup_new (tuner, FB_GROUPING_CUDNN, FB_ASK_ALL, error);
  if (!lineup)
    return FALSE;
  if (request->effort == FB_EFFORT_FIRST) {
    if (!settle (&run, &lineup, FB_GROUPING_CUDNN, FALSE, error))
      return FALSE;
    whole = fb_whole_new (tuner, lineup->plan);
    return finish (&run, lineup, whole, error);
  }

  /* The race's builds would slow those for a first time, but do not wait long for them. */
  fb_builders_pause (tuner->builders, start + HEAD_START_US);
  fb_tuner_prefetch (tuner, lineup->heats, TRUE);
  if (is_live && !is_ready && !publish_hasty (&run, lineup, error))
    return FALSE;
  fb_builders_pause (tuner->builders, 0);
  whole = fb_whole_new (tuner, lineup->plan);
  fb_tuner_prefetch (tuner, whole->heats, TRUE);
  if (!fb_tuner_settle (tuner, whole->heats, FALSE, error) || !race (&run, &lineup, error))
    return FALSE;
  /* Its groups point into the plan, which racing may have replaced. */
  fb_whole_free (whole);
  whole = fb_whole_new (tuner, lineup->plan);
  return finish (&run, lineup, whole, error);
}

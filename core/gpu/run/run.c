/* The course of a run, as a list of stages. A live one publishes up to three times: the reference's
 * numbers at once, those of the first verified candidates with a first time, and then the tuned and
 * checked ones. */
#include "gpu/run/run.h"

#include "base/diagnostic.h"
#include "base/json.h"
#include "gpu/call/saved-plan.h"
#include "gpu/reference/reference.h"
#include "gpu/run/explain.h"
#include "gpu/run/report.h"
#include "gpu/run/run-plan.h"

#define FIRST_RUNS 5
#define FINAL_RUNS 35
/* How long the first numbers wait for cuDNN's heuristics, and tuning for the first time. */
#define EARLY_ASK_US 15000
#define HEAD_START_US 250000

/* Fails only if the run is over. */
typedef gboolean (*Stage) (FbRun *run, GError **error);

/* With @stand_ins, the reference runs each group whose best candidate is not ready. */
static FbExecution *
prepare (FbRun *run, const FbTunedPlan *plan, gboolean stand_ins, GError **error)
{
  g_autofree FbCandidate **candidates = g_new0 (FbCandidate *, plan->plan->groups->len + 1);

  if (run->tuner->is_memory_suspect) {
    fb_inputs_forget (run->inputs);
    fb_value_cache_clear (run->cache);
  }
  run->tuner->is_memory_suspect = FALSE;
  for (guint i = 0; i < plan->plan->groups->len; i++) {
    const FbChoice *choice = fb_tuned_plan_choice (plan, i);
    const FbGroup *group = plan->plan->groups->pdata[i];

    candidates[i] = fb_tuned_plan_best (plan, i);
    if (!choice || (candidates[i] && candidates[i]->is_built))
      continue;
    if (!stand_ins) {
      const GPtrArray *all = choice->tuning->candidates;
      const FbCandidate *failed = all->pdata[choice->filter.others ? all->len - 1 : 0];

      fb_fail (error, FB_ERROR_INVALID, "%s: nothing could run this. With %s, %s",
               ((FbPrim *)group->prims->pdata[0])->node, failed->id, failed->why);
      return NULL;
    }
    candidates[i] = fb_tuning_find (choice->tuning, FB_REFERENCE_ID);
  }
  return fb_execution_new (run->tuner->gpu, run->inputs, plan->plan, candidates, error);
}

/* Takes @report. */
static void
publish (FbRun *run, JsonObject *report, const FbExecution *execution, gboolean is_final)
{
  g_autoptr (GPtrArray) tensors = execution ? fb_execution_results (execution) : NULL;

  run->request->publish (report, tensors, is_final, run->request->data);
  json_object_unref (report);
}

/* The reference needs more memory than fused kernels do, and a run can do without early results. */
static gboolean
is_bearable (const GError *failure, GError **error)
{
  if (g_error_matches (failure, FB_ERROR, FB_ERROR_NO_MEMORY))
    return TRUE;
  g_propagate_error (error, g_error_copy (failure));
  return FALSE;
}

/* Numbers from whatever is ready, with a time if no stand-in is among it. */
static gboolean
publish_early (FbRun *run, const FbTunedPlan *plan, GError **error)
{
  g_autoptr (GError) failure = NULL;
  g_autoptr (FbExecution) execution = prepare (run, plan, TRUE, &failure);
  JsonObject *report;
  FbTime time;

  run->has_first_time = TRUE;
  for (guint i = 0; execution && i < plan->plan->groups->len; i++)
    run->has_first_time &= execution->steps[i].candidate == fb_tuned_plan_best (plan, i);
  if (!execution || !fb_execution_run (execution, FB_PASS_PLAIN, NULL, run->request, &failure)
      || (run->has_first_time && !fb_execution_time (execution, FIRST_RUNS, &time, &failure)))
    return is_bearable (failure, error);
  report = fb_report_new (run->tuner, plan, execution, FALSE);
  if (run->has_first_time)
    fb_report_set_time (report, &time, FALSE);
  publish (run, report, execution, FALSE);
  return TRUE;
}

/* Numbers without a time, for which only the groups run that an edit has changed. */
static gboolean
publish_changes (FbRun *run, GError **error)
{
  g_autoptr (GError) failure = NULL;
  g_autoptr (FbExecution) execution = prepare (run, run->plan, TRUE, &failure);
  g_autoptr (FbReuse) reuse = fb_reuse_new (run->tuner->gpu, run->cache, run->plan->plan);
  guint n_reused = fb_reuse_skip_known (reuse);
  g_autoptr (JsonObject) report = NULL;

  if (!execution || !fb_execution_start (execution, FB_PASS_PLAIN, reuse, run->request, &failure))
    return is_bearable (failure, error);
  report = fb_report_new (run->tuner, run->plan, execution, FALSE);
  fb_json_set (report, "reused", n_reused ? fb_json_int (n_reused) : NULL);
  if (!fb_execution_wait (execution, error))
    return FALSE;
  publish (run, g_steal_pointer (&report), execution, FALSE);
  return TRUE;
}

/* The plan's choices, but with whichever candidate is built first. Most of cuDNN's take a second.
 */
static GArray *
take_first_built (const FbTunedPlan *plan)
{
  GArray *choices = g_array_copy (plan->choices);

  for (FB_IN (FbChoice, choice, choices)) {
    choice->filter.first_built = TRUE;
    choice->filter.others |= plan->engines == FB_ENGINES_CUDNN;
  }
  return choices;
}

static void
build_first (FbRun *run, const FbTunedPlan *plan)
{
  g_autoptr (GArray) choices = plan ? take_first_built (plan) : NULL;

  if (choices)
    fb_tuner_prefetch (run->tuner, choices, FALSE);
}

/* The stages. */

/* They come from the cache, and so sooner than the reference's numbers would. */
static gboolean
build_recalled (FbRun *run, GError **error)
{
  run->has_first_time = run->basis == FB_BY_RECALL;
  return run->basis != FB_BY_RECALL || fb_verify_first (run->tuner, &run->plan, error);
}

/* The candidates for a first time compile while the GPU works out the reference's numbers. */
static gboolean
show_first_numbers (FbRun *run, GError **error)
{
  if (!run->shows_early)
    return TRUE;

  gboolean builds = run->request->effort == FB_EFFORT_TUNED && !fb_tuned_plan_is_ready (run->plan);

  if (builds)
    build_first (run, run->plan);
  if (run->keeps_values)
    return publish_changes (run, error);
  if (builds) {
    g_autoptr (FbTunedPlan) asked = fb_plan_by_estimate (run->tuner, EARLY_ASK_US, NULL);

    build_first (run, asked);
  }
  return publish_early (run, run->plan, error);
}

static gboolean
show_first_time (FbRun *run, GError **error)
{
  if (!run->shows_early || run->has_first_time)
    return TRUE;
  if (!fb_run_plan_asked (run, error))
    return FALSE;

  g_autoptr (GArray) choices = take_first_built (run->plan);
  FbTunedPlan quick = *run->plan;

  quick.choices = choices;
  /* The other builds would slow these, but do not wait long for them. */
  fb_builders_pause (run->tuner->builders, run->start + HEAD_START_US);
  return fb_tuner_settle (run->tuner, choices, FALSE, error) && publish_early (run, &quick, error);
}

static gboolean
verify_first (FbRun *run, GError **error)
{
  return fb_verify_first (run->tuner, &run->plan, error);
}

static gboolean
start_tuning (FbRun *run, GError **error)
{
  fb_builders_pause (run->tuner->builders, 0);
  if (run->basis != FB_BY_RACE)
    return TRUE;
  run->autotune = fb_autotune_new (run->tuner, run->request->engines, error);
  return run->autotune != NULL;
}

/* Learns whether cuDNN's first pick for the whole graph gives the right numbers. */
static gboolean
verify_whole (FbRun *run, GError **error)
{
  g_autoptr (FbWhole) whole = fb_whole_new (run->tuner, run->plan->plan);

  return fb_tuner_settle (run->tuner, whole->choices, FALSE, error);
}

/* The fastest plan may hold copies of weights that there is no room for. */
static gboolean
race_groupings (FbRun *run, GError **error)
{
  FbGpu *gpu = run->tuner->gpu;
  g_autoptr (FbTunedPlan) tuned = fb_autotune_finish (run->autotune, error);
  gint64 size = tuned ? fb_execution_size (tuned->plan) : 0;

  if (tuned && size > fb_execution_size (run->plan->plan)
      && size + fb_inputs_trim (run->inputs, tuned->plan->program, gpu->memory / 16)
           > fb_gpu_available (gpu))
    return fb_run_plan_asked (run, error) && verify_first (run, error);
  if (tuned)
    fb_groupings_save (gpu, run->request, &tuned->plan->groupings);
  return fb_run_replace_plan (run, g_steal_pointer (&tuned));
}

static gboolean
tune (FbRun *run, GError **error)
{
  return run->basis == FB_BY_RACE ? race_groupings (run, error)
                                  : fb_tune_alone (run->tuner, &run->plan, error);
}

static gboolean
try_other_providers (FbRun *run, GError **error)
{
  return run->plan->engines != FB_ENGINES_CUDNN
         || fb_try_other_providers (run->tuner, run->plan, &run->other_providers, error);
}

/* Tens of milliseconds of tensor-core work take a card to its power limit, and it then lowers its
 * clock by a tenth. Tuning must not slow the timing that follows it. */
static gboolean
time_after_rest (FbRun *run, FbExecution *execution, FbTime *time, GError **error)
{
  FbGpu *gpu = run->tuner->gpu;
  double busy_us = FINAL_RUNS * fb_tuned_plan_time (run->plan);
  /* Other processes must rest too. Without them, the window's probes may go on meanwhile. */
  g_autoptr (FbGpuLocker) turn = gpu->lock_file >= 0 ? fb_gpu_lock (gpu) : NULL;
  gint64 end;

  if (turn)
    fb_gpu_exclude_others (turn);
  end = g_get_monotonic_time () + (busy_us > 10000 ? (gint64)MIN (8 * busy_us, 400000) : 0);
  while (g_get_monotonic_time () < end && !g_cancellable_is_cancelled (run->request->cancellable))
    g_usleep (2000);
  return fb_execution_time (execution, FINAL_RUNS, time, error);
}

static JsonObject *
final_report (FbRun *run, const FbExecution *execution)
{
  g_autoptr (FbWhole) whole = fb_whole_new (run->tuner, run->plan->plan);
  JsonObject *report = fb_report_new (run->tuner, run->plan, execution, TRUE);

  fb_whole_report (whole, run->tuner, report);
  if (run->basis == FB_BY_NECESSITY && run->request->engines == FB_ENGINES_CUDNN)
    fb_report_add_diagnostic (
      report, FB_SEVERITY_NOTE, NULL,
      "cuDNN's groups need more memory than is free, so this ran as with `--engines fastest`.");
  return report;
}

/* A step that was wrong on the graph's own data is left to the reference there too. */
static void
save_plan (const FbRun *run, const FbExecution *execution)
{
  const FbPlan *plan = execution->plan;
  g_autofree const char **chosen = g_new0 (const char *, plan->groups->len + 1);

  for (guint i = 0; i < plan->groups->len; i++)
    if (execution->steps[i].candidate)
      chosen[i] =
        execution->steps[i].mismatch ? FB_REFERENCE_ID : execution->steps[i].candidate->id;
  fb_plan_save (run->tuner->gpu, run->request, plan, chosen);
}

static gboolean
show_results (FbRun *run, GError **error)
{
  const FbRequest *request = run->request;
  gboolean is_tuned = request->effort == FB_EFFORT_TUNED;
  g_autoptr (FbExecution) execution = prepare (run, run->plan, FALSE, error);
  g_autoptr (FbReuse) reuse =
    run->keeps_values ? fb_reuse_new (run->tuner->gpu, run->cache, run->plan->plan) : NULL;
  JsonObject *report;
  FbTime time;

  if (!execution || !fb_execution_run (execution, FB_PASS_TIME, NULL, request, error))
    return FALSE;
  if (!(is_tuned && run->basis != FB_BY_RECALL
          ? time_after_rest (run, execution, &time, error)
          : fb_execution_time (execution, is_tuned ? FINAL_RUNS : FIRST_RUNS, &time, error))
      || !fb_execution_run (
        execution, request->engines == FB_ENGINES_AS_WRITTEN ? FB_PASS_CHECK : FB_PASS_CORRECT,
        reuse, request, error))
    return FALSE;
  if (!request->live && request->engines != FB_ENGINES_AS_WRITTEN)
    save_plan (run, execution);
  report = final_report (run, execution);
  fb_report_set_time (report, &time, is_tuned);
  fb_report_set_faster (report, run->other_providers * time.median);
  publish (run, report, execution, TRUE);
  return TRUE;
}

static gboolean
show_values (FbRun *run, GError **error)
{
  g_autoptr (FbExecution) execution = prepare (run, run->plan, TRUE, error);

  if (!execution || !fb_execution_run (execution, FB_PASS_PLAIN, NULL, run->request, error))
    return FALSE;
  publish (run, json_object_new (), execution, TRUE);
  return TRUE;
}

static gboolean
show_plan (FbRun *run, GError **error)
{
  publish (run, final_report (run, NULL), NULL, TRUE);
  return TRUE;
}

static const Stage *
list_stages (FbEffort effort)
{
  static const Stage plan[] = { fb_run_plan_asked, show_plan, NULL };
  static const Stage values[] = { fb_run_plan_first, fb_run_make_room, show_values, NULL };
  static const Stage first[] = { fb_run_plan_first,
                                 fb_run_make_room,
                                 show_first_numbers,
                                 fb_run_plan_asked,
                                 verify_first,
                                 show_results,
                                 NULL };
  static const Stage tuned[] = { fb_run_plan_first,
                                 fb_run_make_room,
                                 build_recalled,
                                 show_first_numbers,
                                 show_first_time,
                                 start_tuning,
                                 verify_whole,
                                 tune,
                                 try_other_providers,
                                 show_results,
                                 NULL };

  switch (effort) {
  case FB_EFFORT_PLAN:
    return plan;
  case FB_EFFORT_VALUES:
    return values;
  case FB_EFFORT_FIRST:
    return first;
  case FB_EFFORT_TUNED:
    break;
  }
  return tuned;
}

gboolean
fb_gpu_run (FbTuner *tuner, FbInputs *inputs, FbValueCache *cache, GError **error)
{
  FbRun run = { tuner, tuner->request, inputs, cache, g_get_monotonic_time () };
  const Stage *stage = list_stages (run.request->effort);

  if (inputs)
    fb_inputs_report_to (inputs, run.request);
  while (*stage && (*stage) (&run, error))
    stage++;
  if (inputs)
    fb_inputs_report_to (inputs, NULL);
  fb_run_replace_plan (&run, NULL);
  g_clear_pointer (&run.autotune, fb_autotune_free);
  return !*stage;
}

#include "gpu/run/report.h"

#include "base/diagnostic.h"
#include "base/json.h"
#include "gpu/reference/reference.h"
#include "gpu/run/explain.h"
#include "plan/group.h"
#include "plan/peak.h"
#include "plan/training.h"

/* How many times faster another mode must be for the report to say so. */
#define WORTH_SAYING 1.2

static JsonNode *
positive (double value)
{
  return value > 0 ? fb_json_real (value) : NULL;
}

static JsonNode *
candidate_json (const FbCandidate *c)
{
  gboolean has_run = c->state == FB_CANDIDATE_OK || c->state == FB_CANDIDATE_WRONG;

  return fb_json_from_object (fb_json_object (
    "id", fb_json_string (c->id), "by", fb_json_string (c->klass->by), "engine",
    fb_candidate_is_cudnn (c) ? fb_json_int (c->engine) : NULL, "state",
    fb_json_string (fb_candidate_state_name (c->state)), "knobs",
    fb_json_from_object (fb_json_copy (c->knobs)), "notes",
    fb_json_strings ((const char *const *)c->notes->pdata, (int)c->notes->len), "time_us",
    has_run ? positive (c->time_us) : NULL, "workspace",
    has_run ? fb_json_int (c->workspace) : NULL, "error", has_run ? fb_json_real (c->error) : NULL,
    "why", fb_json_string (c->why), NULL));
}

static void
warn (JsonObject *report, const FbGroup *group, FbDiagnostic *diagnostic)
{
  diagnostic->node = g_strdup (((FbPrim *)group->prims->pdata[group->prims->len - 1])->node);
  fb_json_push (report, "diagnostics", fb_json_from_object (fb_diagnostic_to_json (diagnostic)));
  fb_diagnostic_free (diagnostic);
}

#define WARN(...)                                                                                  \
  warn (report, step->group, fb_diagnostic_new (FB_SEVERITY_WARNING, NULL, __VA_ARGS__))

static void
add_warnings (JsonObject *report, const FbChoice *choice, const FbPlanStep *step)
{
  const FbCandidate *c = step->candidate,
                    *pinned = fb_tuning_find (choice->tuning, choice->filter.pin);

  if (c->state == FB_CANDIDATE_WRONG)
    WARN ("These results are wrong. cuDNN accepted the graph and chose %s, but on test data %s.",
          c->id, c->why);
  else if (step->mismatch)
    WARN ("%s passed on test data, but on this graph's own data %s.%s", c->id, step->mismatch,
          choice->filter.first_pick ? "" : " The values shown are the reference's.");
  else if (c->state == FB_CANDIDATE_OK && c->why)
    warn (report, step->group,
          fb_diagnostic_new (FB_SEVERITY_NOTE, NULL, "%s differs from Fuseboard on other data: %s.",
                             c->id, c->why));
  if (choice->tuning->unchecked)
    WARN ("%s is neither verified nor tuned: %s.", c->id, choice->tuning->unchecked);
  if (choice->filter.pin && pinned != c)
    WARN ("The pinned candidate %s is not used: %s.", choice->filter.pin,
          pinned && pinned->why ? pinned->why : "it is not on offer here");
}

static char *
why_not_cudnn (const FbGroup *group, const FbChoice *choice, const FbCandidate *chosen)
{
  const FbCandidate *rival = fb_tuning_best (choice->tuning, &(FbFilter){ .cudnn = TRUE });
  double gain = rival && chosen->time_us > 0 ? 100 * (rival->time_us / chosen->time_us - 1) : -1;

  if (group->why)
    return fb_explain_group (group);
  if (g_strcmp0 (chosen->id, choice->filter.pin) == 0)
    return g_strdup ("The graph pins this candidate");
  if (chosen->state != FB_CANDIDATE_OK || gain < 0)
    return g_strdup ("It stands in until cuDNN's engines are built");
  return gain < 1 ? g_strdup ("It is as fast as cuDNN's best engine")
                  : g_strdup_printf ("It is faster than cuDNN's best engine, by %.0f%%", gain);
}

static const FbCandidate *
likeliest (const FbChoice *choice)
{
  g_autoptr (GPtrArray) eligible = fb_tuning_eligible (choice->tuning, &choice->filter);
  const FbCandidate *best = fb_tuning_best (choice->tuning, &choice->filter);

  return best ? best : eligible->len ? eligible->pdata[0] : choice->tuning->candidates->pdata[0];
}

static void
describe_group (JsonObject *json, const FbGpu *gpu, const FbGroup *group, const FbChoice *choice,
                const FbPlanStep *step, GHashTable *shares)
{
  const FbCandidate *c = step ? step->candidate : likeliest (choice);
  gboolean is_provisional = step && c != fb_tuning_best (choice->tuning, &choice->filter);
  FbNeeded needed = fb_group_needs (group, shares);

  fb_json_set (json, "by", fb_json_string (c->klass->by));
  fb_json_set (json, "key", fb_json_string (group->key));
  fb_json_set (json, "engine", fb_json_string (c->id));
  if (!fb_candidate_is_cudnn (c))
    fb_json_set (json, "why", fb_json_take_string (why_not_cudnn (group, choice, c)));
  if (step) {
    fb_json_set (json, "time_us",
                 is_provisional ? NULL : positive (step->time_us > 0 ? step->time_us : c->time_us));
    fb_json_set (json, "verified", fb_json_bool (c->state == FB_CANDIDATE_OK && !is_provisional));
    fb_json_set (json, "provisional", is_provisional ? fb_json_bool (TRUE) : NULL);
    fb_json_set (json, "workspace", fb_json_int (c->workspace));
  }
  fb_json_set (json, "pinned", g_strcmp0 (c->id, choice->filter.pin) ? NULL : fb_json_bool (TRUE));
  fb_json_set (json, "prepared", group->is_prepared ? fb_json_bool (TRUE) : NULL);
  if (group->grouping != FB_GROUPING_CUDNN)
    fb_json_set (json, "grouping", fb_json_string (fb_grouping_name (group->grouping)));
  fb_json_set (json, "flops", fb_json_number (fb_needed_flops (&needed)));
  fb_json_set (json, "bytes", fb_json_number (needed.bytes));
  fb_json_set (json, "floor_us", positive (fb_floor_us (gpu, &needed, group->program->tf32)));
  fb_json_set (json, "cut", fb_json_string (group->cut));
}

static JsonArray *
list_candidates (const FbChoice *choice)
{
  JsonArray *list = json_array_new ();

  FB_EACH (FbCandidate, candidate, choice->tuning->candidates)
    if (!choice->filter.first_pick || fb_candidate_is_cudnn (candidate))
      json_array_add_element (list, candidate_json (candidate));
  return list;
}

static void
warn_of_idle_pins (JsonObject *report, JsonObject *pins, const FbPlan *plan)
{
  g_autoptr (GHashTable) keys = g_hash_table_new (g_str_hash, g_str_equal);
  guint idle;

  FB_EACH (FbGroup, group, plan->groups)
    if (group->key && fb_json_get (pins, group->key))
      g_hash_table_add (keys, group->key);
  idle = (pins ? json_object_get_size (pins) : 0) - g_hash_table_size (keys);
  if (!idle)
    return;
  fb_report_add_diagnostic (
    report, FB_SEVERITY_WARNING, NULL,
    idle == 1
      ? "%u pinned engine is for a group that this plan does not have. The pin stays in the file."
      : "%u pinned engines are for groups that this plan does not have. The pins stay in the file.",
    idle);
}

/* A plan that has not run knows no workspaces. */
static void
add_peak (JsonObject *report, const FbPlan *plan, const FbExecution *execution)
{
  g_autofree gint64 *workspaces = g_new0 (gint64, plan->groups->len + 1);

  for (guint i = 0; execution && i < plan->groups->len; i++)
    if (execution->steps[i].candidate)
      workspaces[i] = execution->steps[i].candidate->workspace;

  g_auto (FbPeak) peak = fb_plan_find_peak (plan, workspaces);
  fb_json_set (report, "live_memory", execution ? fb_json_int (peak.bytes) : NULL);
  fb_json_set (report, "peak", fb_json_from_object (fb_peak_to_json (&peak)));
}

JsonObject *
fb_report_new (FbTuner *tuner, const FbTunedPlan *tuned, const FbExecution *execution,
               gboolean is_final)
{
  const FbPlan *plan = tuned->plan;
  GHashTable *shares = execution ? execution->shares : NULL;
  FbNeeded needed = fb_plan_needs (plan, shares);
  JsonObject *report = fb_json_object ("rewrites", fb_json_from_array (json_array_new ()), "groups",
                                       fb_json_from_array (json_array_new ()), NULL);
  g_autoptr (GPtrArray) lists = g_ptr_array_new_with_free_func ((GDestroyNotify)json_array_unref);

  for (FB_IN (FbChoice, choice, tuned->choices))
    g_ptr_array_add (lists, list_candidates (choice));
  FB_EACH (FbRewrite, rewrite, plan->rewrites)
    fb_json_push (
      report, "rewrites",
      fb_json_from_object (fb_json_object ("node", fb_json_string (rewrite->node), "message",
                                           fb_json_string (rewrite->message), NULL)));
  for (guint i = 0; i < plan->groups->len; i++) {
    const FbGroup *group = plan->groups->pdata[i];
    const FbChoice *choice = fb_tuned_plan_choice (tuned, i);
    const FbPlanStep *step = execution ? &execution->steps[i] : NULL;
    g_autoptr (GPtrArray) nodes = fb_group_nodes (group);
    JsonObject *json =
      fb_json_object ("nodes", fb_json_strings ((const char *const *)nodes->pdata, (int)nodes->len),
                      "by", fb_json_string ("view"), NULL);

    if (choice) {
      describe_group (json, tuner->gpu, group, choice, step, shares);
      fb_json_set (json, "candidates",
                   fb_json_from_array (json_array_ref (lists->pdata[tuned->choice_of[i]])));
    } else if (step) {
      fb_json_set (json, "time_us", fb_json_int (0));
      fb_json_set (json, "verified", fb_json_bool (TRUE));
    }
    if (choice && step && is_final)
      add_warnings (report, choice, step);
    if (choice && group->why && group->is_offered && is_final)
      fb_explain_fixes (tuner, group, FALSE, json);
    fb_json_push (report, "groups", fb_json_from_object (json));
  }
  fb_report_add_passes (report, plan->program, plan->groups);
  fb_report_add_nondeterminism (report, plan->program, plan->groups);
  fb_json_set (report, "floor_us",
               positive (fb_floor_us (tuner->gpu, &needed, plan->program->tf32)));
  if (is_final) {
    warn_of_idle_pins (report, tuner->request->pins, plan);
    add_peak (report, plan, execution);
  }
  if (execution)
    fb_json_set (report, "memory", fb_json_int (execution->bytes));
  return report;
}

void
fb_report_set_time (JsonObject *report, const FbTime *time, gboolean is_tuned)
{
  JsonObject *only = NULL;
  int n_kernels = 0;

  fb_json_set (report, "time_us",
               fb_json_from_object (fb_json_object (
                 "median", fb_json_real (time->median), "min", fb_json_real (time->min), "runs",
                 fb_json_int (time->runs), "tuned", fb_json_bool (is_tuned), NULL)));
  /* Two measurements of one thing would differ a little, and only puzzle. */
  FB_JSON_EACH_OBJECT (group, fb_json_get_array (report, "groups"))
    if (fb_json_get (group, "key") && !fb_json_get (group, "prepared") && !n_kernels++)
      only = group;
  if (n_kernels == 1)
    fb_json_set (only, "time_us", fb_json_real (time->median));
}

void
fb_report_set_faster (JsonObject *report, double time_us)
{
  double median = fb_json_get_real (fb_json_get_object (report, "time_us"), "median", 0);

  if (time_us > 0 && median >= WORTH_SAYING * time_us)
    fb_json_set (
      report, "faster",
      fb_json_from_object (fb_json_object ("engines", fb_json_string ("fastest"), "time_us",
                                           fb_json_real (round (time_us * 10) / 10), NULL)));
}

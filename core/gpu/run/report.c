#include "gpu/run/report.h"

#include "base/diagnostic.h"
#include "base/json.h"
#include "gpu/reference/reference.h"
#include "gpu/run/explain.h"
#include "plan/group.h"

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
add_warnings (JsonObject *report, const FbRace *heat, const FbPlanStep *step)
{
  const FbCandidate *c = step->candidate,
                    *pinned = fb_contest_find (heat->contest, heat->field.pin);

  if (c->state == FB_CANDIDATE_WRONG)
    WARN ("These results are wrong. cuDNN accepted the graph and chose %s, but on test data %s.",
          c->id, c->why);
  else if (step->mismatch)
    WARN ("%s passed on test data, but on this graph's own data %s.%s", c->id, step->mismatch,
          heat->field.first_pick ? "" : " The values shown are the reference's.");
  if (heat->contest->unchecked)
    WARN ("%s is neither verified nor tuned: %s.", c->id, heat->contest->unchecked);
  if (heat->field.pin && pinned != c)
    WARN ("The pinned candidate %s is not used: %s.", heat->field.pin,
          pinned && pinned->why ? pinned->why : "it is not on offer here");
}

static char *
why_not_cudnn (const FbGroup *group, const FbRace *heat, const FbCandidate *chosen)
{
  const FbCandidate *rival = fb_contest_winner (heat->contest, &(FbField){ .cudnn = TRUE });

  if (group->why)
    return fb_explain_group (group);
  if (g_strcmp0 (chosen->id, heat->field.pin) == 0)
    return g_strdup ("The graph pins this candidate");
  if (rival && chosen->state == FB_CANDIDATE_OK && rival->time_us >= chosen->time_us)
    return g_strdup_printf ("It is faster than cuDNN's best engine, by %.0f%%",
                            100 * (rival->time_us / chosen->time_us - 1));
  return g_strdup ("It stands in until cuDNN's engines are built");
}

static const FbCandidate *
likeliest (const FbRace *heat)
{
  g_autoptr (GPtrArray) entrants = fb_contest_entrants (heat->contest, &heat->field);
  const FbCandidate *winner = fb_contest_winner (heat->contest, &heat->field);

  return winner ? winner : entrants->len ? entrants->pdata[0] : heat->contest->candidates->pdata[0];
}

static void
describe_group (JsonObject *json, const FbGpu *gpu, const FbGroup *group, const FbRace *heat,
                const FbPlanStep *step)
{
  const FbCandidate *c = step ? step->candidate : likeliest (heat);
  gboolean is_provisional = step && c != fb_contest_winner (heat->contest, &heat->field);
  double flops = fb_program_flops (group->program), bytes = fb_program_bytes (group->program),
         rate = gpu->peak_flops;

  FB_EACH (FbPrim, prim, group->program->prims)
    if (fb_prim_is_product (prim))
      rate = fb_gpu_get_rate (gpu, prim->operands[0]->type.dtype, group->program->tf32);
  fb_json_set (json, "by", fb_json_string (c->klass->by));
  fb_json_set (json, "key", fb_json_string (group->key));
  fb_json_set (json, "engine", fb_json_string (c->id));
  if (!fb_candidate_is_cudnn (c))
    fb_json_set (json, "why", fb_json_take_string (why_not_cudnn (group, heat, c)));
  if (step) {
    fb_json_set (json, "time_us",
                 is_provisional ? NULL : positive (step->time_us > 0 ? step->time_us : c->time_us));
    fb_json_set (json, "verified", fb_json_bool (c->state == FB_CANDIDATE_OK && !is_provisional));
    fb_json_set (json, "provisional", is_provisional ? fb_json_bool (TRUE) : NULL);
    fb_json_set (json, "workspace", fb_json_int (c->workspace));
  }
  fb_json_set (json, "pinned", g_strcmp0 (c->id, heat->field.pin) ? NULL : fb_json_bool (TRUE));
  fb_json_set (json, "flops", fb_json_number (flops));
  fb_json_set (json, "bytes", fb_json_number (bytes));
  if (rate > 0 && gpu->peak_bytes_per_s > 0)
    fb_json_set (
      json, "floor_us",
      fb_json_real (round (1e9 * MAX (flops / rate, bytes / gpu->peak_bytes_per_s)) / 1000));
  fb_json_set (json, "cut", fb_json_string (group->cut));
  FB_EACH (FbCandidate, candidate, heat->contest->candidates)
    if (!heat->field.first_pick || fb_candidate_is_cudnn (candidate))
      fb_json_push (json, "candidates", candidate_json (candidate));
}

JsonObject *
fb_report_new (FbTuner *tuner, const FbLineup *lineup, const FbExecution *execution,
               gboolean is_final)
{
  const FbPlan *plan = lineup->plan;
  JsonObject *report = fb_json_object ("rewrites", fb_json_from_array (json_array_new ()), "groups",
                                       fb_json_from_array (json_array_new ()), NULL);

  FB_EACH (FbRewrite, rewrite, plan->rewrites)
    fb_json_push (
      report, "rewrites",
      fb_json_from_object (fb_json_object ("node", fb_json_string (rewrite->node), "message",
                                           fb_json_string (rewrite->message), NULL)));
  for (guint i = 0; i < plan->groups->len; i++) {
    const FbGroup *group = plan->groups->pdata[i];
    const FbRace *heat = fb_lineup_heat (lineup, i);
    const FbPlanStep *step = execution ? &execution->steps[i] : NULL;
    g_autoptr (GPtrArray) nodes = fb_group_nodes (group);
    JsonObject *json =
      fb_json_object ("nodes", fb_json_strings ((const char *const *)nodes->pdata, (int)nodes->len),
                      "by", fb_json_string ("view"), NULL);

    if (heat) {
      describe_group (json, tuner->gpu, group, heat, step);
    } else if (step) {
      fb_json_set (json, "time_us", fb_json_int (0));
      fb_json_set (json, "verified", fb_json_bool (TRUE));
    }
    if (heat && step && is_final)
      add_warnings (report, heat, step);
    if (heat && group->why && is_final)
      fb_explain_fixes (tuner, group, FALSE, json);
    fb_json_push (report, "groups", fb_json_from_object (json));
  }
  if (execution) {
    fb_json_set (report, "memory", fb_json_int (execution->bytes));
    fb_json_set (report, "live_memory", fb_json_int (execution->live_bytes));
  }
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
    if (fb_json_get (group, "key") && !n_kernels++)
      only = group;
  if (n_kernels == 1)
    fb_json_set (only, "time_us", fb_json_real (time->median));
}

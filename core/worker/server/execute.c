#include "worker/server/execute.h"

#include "base/error.h"
#include "worker/protocol/candidates.h"
#include "worker/server/health.h"
#include "worker/server/insights.h"
#include "worker/server/losses.h"
#include "worker/server/verify.h"

#include <math.h>
#include <string.h>

/* What a kernel takes beyond its floor, among others in a CUDA graph: docs/report.md. */
#define LAUNCH_US 2.0
#define MOST_CANDIDATES 20000

/* What the callbacks of one request see. */
typedef struct {
  const FbStation *station;
  const FbJobRun *execution; /* NULL for a probe */
  const FbProgram *program;
  JsonObject *device;
  guint n_foreign_pins;
  GPtrArray *warnings; /* of FbDiagnostic, or NULL */
  JsonObject *report;  /* the final one, like @tensors */
  GPtrArray *tensors;
} Call;

static void
call_clear (Call *call)
{
  g_clear_pointer (&call->device, json_object_unref);
  g_clear_pointer (&call->warnings, g_ptr_array_unref);
  g_clear_pointer (&call->report, json_object_unref);
  g_clear_pointer (&call->tensors, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Call, call_clear)

FbTensor *
fb_tensor_share (const FbTensor *tensor)
{
  return fb_tensor_view (tensor, &tensor->type, 0);
}

void
fb_station_send_report (const FbStation *station, FbWork *work, JsonObject *report, gboolean final,
                        const GError *error)
{
  fb_sender_send (station->sender, "report",
                  fb_json_object ("job", fb_json_int (work->id), "final", fb_json_bool (final),
                                  "report", fb_json_from_object (report), "error",
                                  fb_error_to_json (error), NULL),
                  NULL);
}

void
fb_station_send_progress (const FbStation *station, FbWork *work, const char *text, int done,
                          int total)
{
  fb_sender_send (station->sender, "progress",
                  fb_json_object ("job", fb_json_int (work->id), "text", fb_json_string (text),
                                  "done", fb_json_int (done), "total", fb_json_int (total), NULL),
                  NULL);
}

static void
on_progress (const char *text, int done, int total, gpointer data)
{
  const Call *call = data;

  if (call->execution)
    fb_station_send_progress (call->station, call->execution->work, text, done, total);
}

static void
on_trial (const char *trial, gboolean open, gpointer data)
{
  const Call *call = data;
  fb_watchdog_note_trial (call->station->watchdog, trial, open);
}

static JsonObject *
describe_outputs (const Call *call, GPtrArray *tensors, GError **error)
{
  FbBackend *backend = call->station->backend;
  g_autoptr (JsonObject) outputs = json_object_new ();

  for (guint i = 0; i < tensors->len; i++) {
    const FbResult *result = call->program->results->pdata[i];
    const FbTensor *tensor = tensors->pdata[i];
    FbStats stats;

    if (!backend->summarise (backend, tensor, &stats, NULL, error))
      return NULL;
    JsonObject *output =
      fb_json_object ("dtype", fb_json_string (fb_dtype_name (tensor->type.dtype)), "shape",
                      fb_json_ints (tensor->type.shape, tensor->type.rank), NULL);
    json_object_set_object_member (outputs, result->name, fb_stats_to_json (&stats, output));
  }
  return g_steal_pointer (&outputs);
}

/* A huge graph's lists would pass the limits on a message's JSON. */
static void
limit_candidates (JsonObject *report)
{
  g_autoptr (JsonArray) groups = json_array_new ();
  guint n_listed = 0, n_bare = 0;

  FB_JSON_EACH_OBJECT (group, fb_json_get_array (report, "groups")) {
    n_listed += fb_json_length (fb_json_get_array (group, "candidates"));
    gboolean is_bare = n_listed > MOST_CANDIDATES && fb_json_get (group, "candidates");
    JsonObject *kept = is_bare ? fb_json_copy (group) : json_object_ref (group);

    if (is_bare)
      fb_json_set (kept, "candidates", NULL);
    n_bare += is_bare;
    json_array_add_object_element (groups, kept);
  }
  if (n_bare == 0)
    return;
  fb_json_set (report, "groups", fb_json_from_array (g_steal_pointer (&groups)));
  fb_report_add_diagnostic (report, FB_SEVERITY_NOTE, NULL,
                            "The candidates of the last %u groups are not listed.", n_bare);
}

static gboolean
is_profile (JsonObject *device)
{
  return fb_json_get_bool (device, "profile", FALSE);
}

/* A floor leaves out that each kernel must start and end, which is most of a small one's time. */
static void
add_estimates (JsonObject *report)
{
  double sum = 0;

  FB_JSON_EACH_OBJECT (group, fb_json_get_array (report, "groups")) {
    if (g_str_equal (fb_json_get_string (group, "by", ""), "view")
        || fb_json_get_bool (group, "prepared", FALSE))
      continue;
    double estimate = fb_json_get_real (group, "floor_us", 0) + LAUNCH_US;
    fb_json_set (group, "estimate_us", fb_json_real (round (estimate * 1000) / 1000));
    sum += estimate;
  }
  fb_json_set (report, "estimate_us", sum > 0 ? fb_json_real (round (sum * 1000) / 1000) : NULL);
}

/* The back end's keys, and ours. */
static JsonObject *
complete_report (const Call *call, JsonObject *given, GPtrArray *tensors, GError **error)
{
  g_autoptr (JsonObject) report =
    fb_json_object ("ok", fb_json_bool (TRUE), "diagnostics", fb_json_null (), "device",
                    fb_json_from_object (json_object_ref (call->device)), NULL);

  fb_json_merge (report, given);
  fb_json_set (report, "diagnostics", fb_json_from_array (json_array_new ()));
  FB_JSON_EACH (diagnostic, fb_json_get_array (given, "diagnostics"))
    fb_json_push (report, "diagnostics", json_node_copy (diagnostic));
  FB_EACH (FbDiagnostic, warning, call->warnings)
    fb_json_push (report, "diagnostics", fb_json_from_object (fb_diagnostic_to_json (warning)));
  fb_report_list_candidates_once (report, FALSE);
  limit_candidates (report);
  if (is_profile (call->device))
    add_estimates (report);
  if (call->n_foreign_pins > 0)
    fb_report_add_diagnostic (
      report, FB_SEVERITY_NOTE, NULL,
      "%u pinned %s chosen on other hardware, and %s left out on %s.", call->n_foreign_pins,
      call->n_foreign_pins == 1 ? "engine was" : "engines were",
      call->n_foreign_pins == 1 ? "is" : "are", fb_json_get_string (call->device, "name", "this"));

  if (tensors) {
    JsonObject *outputs = describe_outputs (call, tensors, error);
    if (!outputs)
      return NULL;
    json_object_set_object_member (report, "outputs", outputs);
  }
  return g_steal_pointer (&report);
}

static void
on_publish (JsonObject *report, GPtrArray *tensors, gboolean final, gpointer data)
{
  Call *call = data;
  const FbJobRun *execution = call->execution;

  if (execution && tensors)
    execution->published (call->program, tensors, final, execution->data);
  if (final) {
    call->report = fb_json_copy (report);
    call->tensors = tensors ? g_ptr_array_ref (tensors) : NULL;
  } else if (execution && !g_cancellable_is_cancelled (execution->cancellable)) {
    g_autoptr (GError) error = NULL;
    JsonObject *whole = complete_report (call, report, tensors, &error);

    fb_exit_if_device_lost (error);
    if (whole)
      fb_station_send_report (call->station, execution->work, whole, FALSE, NULL);
  }
}

static FbRequest
make_request (Call *call, GCancellable *cancellable)
{
  return (FbRequest){
    .program = call->program,
    .effort = FB_EFFORT_VALUES,
    .suspects = (const char *const *)call->station->suspects,
    .banned = (const char *const *)call->station->banned,
    .cancellable = cancellable,
    .publish = on_publish,
    .progress = on_progress,
    .trial = on_trial,
    .data = call,
  };
}

static gboolean
run_request (Call *call, const FbRequest *request, GError **error)
{
  FbBackend *backend = call->station->backend;
  g_autoptr (GError) problem = NULL;

  backend->run (backend, request, &problem);
  fb_exit_if_device_lost (problem);
  if (call->report && !problem)
    return TRUE;
  if (problem)
    g_propagate_error (error, g_steal_pointer (&problem));
  else
    fb_fail (error, FB_ERROR_DEVICE, "The run ended without a result.");
  return FALSE;
}

GPtrArray *
fb_station_evaluate (const FbStation *station, const FbProgram *program, GCancellable *cancellable,
                     GError **error)
{
  g_auto (Call) call = { station, NULL, program, station->backend->describe (station->backend) };
  FbRequest request = make_request (&call, cancellable);

  if (is_profile (call.device)) {
    fb_fail (error, FB_ERROR_DEVICE,
             "A device profile only plans. Choose the CPU or a GPU to see values.");
    return NULL;
  }
  return run_request (&call, &request, error) ? g_steal_pointer (&call.tensors) : NULL;
}

FbTensor *
fb_station_reproduce (const FbStation *station, FbWork *work, const char *group,
                      const char *candidate, gboolean expected, GCancellable *cancellable,
                      GError **error)
{
  FbBackend *backend = station->backend;
  if (!backend->reproduce) {
    fb_fail (error, FB_ERROR_DEVICE, "Only a GPU has candidates to reproduce.");
    return NULL;
  }

  g_autoptr (FbProgram) program = fb_work_expand (work, NULL, error);
  g_auto (Call) call = { station, NULL, program };
  g_autoptr (FbTensor) found = NULL;
  g_autoptr (FbTensor) reference = NULL;
  FbRequest request = make_request (&call, cancellable);

  request.engines = work->job.engines;
  request.effort = FB_EFFORT_FIRST;
  if (!program
      || !backend->reproduce (backend, &request, group, candidate, &found, &reference, error))
    return NULL;
  return expected ? g_steal_pointer (&reference) : g_steal_pointer (&found);
}

static GPtrArray *
evaluate_for (const FbProgram *program, gpointer data, GError **error)
{
  const Call *call = data;
  return fb_station_evaluate (call->station, program, call->execution->cancellable, error);
}

static gboolean
verify (Call *call, JsonObject *report, int *n_misses, GError **error)
{
  FbEvaluator evaluator = { call->station->backend, evaluate_for, on_progress, call };

  return fb_verify (&evaluator, call->execution->work->job.reference, call->program, call->tensors,
                    call->execution->cancellable, report, n_misses, error);
}

/* They are extras, so a run that has no room for them still counts. */
static gboolean
add_insights (Call *call, JsonObject *report, FbInsights *insights, GError **error)
{
  g_autoptr (GError) problem = NULL;
  GCancellable *cancellable = call->execution->cancellable;

  on_progress ("Looking at FP8 ranges and experts", 0, 0, call);
  g_autoptr (GPtrArray) tensors =
    fb_station_evaluate (call->station, fb_insights_get_program (insights), cancellable, &problem);
  if (tensors)
    fb_insights_report (insights, call->station->backend, tensors, report, &problem);
  if (problem)
    fb_report_add_diagnostic (report, FB_SEVERITY_NOTE, NULL,
                              "The FP8 and expert figures are left out. %s", problem->message);
  fb_exit_if_device_lost (problem);
  return !g_cancellable_set_error_if_cancelled (cancellable, error);
}

static JsonObject *
finish (Call *call, GError **error)
{
  FbWork *work = call->execution->work;
  g_autoptr (JsonObject) report = complete_report (call, call->report, call->tensors, error);
  if (!report || !call->tensors)
    return g_steal_pointer (&report);

  g_autoptr (FbInsights) insights =
    work->job.insights ? fb_insights_new (work, call->program) : NULL;
  int n_misses = 0;

  if (work->job.live && (insights || work->job.verify))
    fb_station_send_report (call->station, work, json_object_ref (report), FALSE, NULL);
  if ((insights && !add_insights (call, report, insights, error))
      || (work->job.verify && !verify (call, report, &n_misses, error)))
    return NULL;

  if (work->job.engines == FB_ENGINES_AS_WRITTEN
      && !fb_json_get_bool (fb_json_get_object (report, "as_written"), "correct", TRUE)) {
    fb_report_add_diagnostic (
      report, FB_SEVERITY_ERROR, NULL,
      "These outputs are wrong: cuDNN accepts the graph as written, and miscomputes it.");
    n_misses++;
  }
  if (n_misses > 0) {
    fb_json_set (report, "ok", fb_json_bool (FALSE));
    fb_fail (error, FB_ERROR_INVALID, "A result is wrong.");
  }
  return g_steal_pointer (&report);
}

JsonObject *
fb_execute (const FbJobRun *execution, GError **error)
{
  FbWork *work = execution->work;
  FbBackend *backend = execution->station->backend;
  g_autoptr (FbProgram) program = fb_work_expand (work, NULL, error);
  FbGraph *graph = program ? fb_work_lock (work, error) : NULL;
  if (!graph)
    return NULL;

  g_auto (Call) call = { execution->station, execution, program, backend->describe (backend) };
  g_autoptr (JsonObject) pins =
    fb_graph_get_pins (graph, fb_json_get_string (call.device, "name", ""), &call.n_foreign_pins);
  call.warnings = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_diagnostic_free);
  fb_find_constant_losses (graph, call.warnings);
  fb_work_unlock (work);

  FbRequest request = make_request (&call, execution->cancellable);
  request.engines = work->job.engines;
  request.effort = is_profile (call.device) ? FB_EFFORT_PLAN : work->job.effort;
  request.live = work->job.live && !execution->resumed;
  request.pins = pins;
  if (request.effort != FB_EFFORT_PLAN)
    fb_find_input_losses (program, execution->station->losses, call.warnings);

  if (program->results->len == 0) {
    call.report = fb_json_object ("groups", fb_json_from_array (json_array_new ()), NULL);
    call.tensors = request.effort == FB_EFFORT_PLAN ? NULL : g_ptr_array_new ();
  } else if (!run_request (&call, &request, error)) {
    return NULL;
  }
  return finish (&call, error);
}

JsonObject *
fb_execute_explain (FbWork *work, const GError *error)
{
  const char *colon = strstr (error->message, ": ");
  g_autofree char *id = colon ? g_strndup (error->message, colon - error->message) : NULL;
  FbGraph *graph = id ? fb_work_lock (work, NULL) : NULL;
  gboolean names_node = graph && fb_graph_find (graph, id);

  if (graph)
    fb_work_unlock (work);
  if (!names_node)
    return fb_report_new_failed (error);

  JsonObject *report = fb_json_object ("ok", fb_json_bool (FALSE), NULL);
  fb_report_add_diagnostic (report, FB_SEVERITY_ERROR, id, "%s", colon + strlen (": "));
  return report;
}

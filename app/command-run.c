#include "base/error.h"
#include "base/file.h"
#include "print-report.h"
#include "session.h"
#include "tensor/file.h"
#include "worker/client/survey.h"
#include "worker/client/totals.h"

#include <errno.h>
#include <stdio.h>

static FbTensor *
download (FbSession *session, const char *id, GError **error)
{
  g_autoptr (FbHandle) handle = fb_handle_new (session->client, id, FB_PROBE_SOON);
  g_autoptr (GAsyncResult) result = NULL;
  g_autofree char *text = g_strconcat ("Saving ", id, NULL);

  fb_session_show_progress (session, text, 0, 0);
  fb_handle_download (handle, NULL, fb_session_keep_result, &result);
  return fb_handle_read_finish (fb_session_wait (session, &result), error);
}

static gboolean
save_in_file (FbSession *session, const char *path, const char *const *ids, guint count,
              GError **error)
{
  g_autoptr (GPtrArray) tensors = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free);

  for (guint i = 0; i < count; i++) {
    FbTensor *tensor = download (session, ids[i], error);
    if (!tensor)
      return FALSE;
    g_ptr_array_add (tensors, tensor);
  }
  if (!fb_tensor_file_save (path, ids, (const FbTensor *const *)tensors->pdata, count, error))
    return FALSE;
  fb_json_push (session->cli->report, "saved",
                fb_json_take_string (g_filename_display_name (path)));
  return TRUE;
}

static gboolean
save (FbSession *session, const char *target, GError **error)
{
  gboolean is_file =
    fb_tensor_file_has_suffix (target) && !g_file_test (target, G_FILE_TEST_IS_DIR);
  g_autofree char *folder = is_file ? g_path_get_dirname (target) : g_strdup (target);
  g_autoptr (GPtrArray) ids = g_ptr_array_new ();

  FB_JSON_EACH_MEMBER (id, output, fb_json_get_object (session->cli->report, "outputs"))
    g_ptr_array_add (ids, (char *)id);
  if (g_mkdir_with_parents (folder, 0777) != 0)
    return fb_fail (error, FB_ERROR_INVALID, "--save: the folder %s cannot be made: %s.", folder,
                    g_strerror (errno));
  if (is_file)
    return save_in_file (session, target, (const char *const *)ids->pdata, ids->len, error);

  FB_EACH (const char, id, ids) {
    g_autofree char *name = g_strconcat (id, ".npy", NULL);
    g_autofree char *path = g_build_filename (folder, name, NULL);
    if (!save_in_file (session, path, &id, 1, error))
      return FALSE;
  }
  return TRUE;
}

/* What it finds is a warning, and so is its failure: the run has succeeded. */
static void
check_health (FbSession *session)
{
  g_autoptr (FbKeptRun) run = fb_kept_run_new (session->client, FB_PROBE_SOON);
  g_autoptr (GAsyncResult) result = NULL;
  g_autoptr (GError) error = NULL;

  fb_survey_health (run, NULL, fb_session_keep_result, &result);
  g_autoptr (JsonObject) health = fb_survey_finish (fb_session_wait (session, &result), &error);
  if (health)
    fb_cli_report (session->cli, health);
  else
    fb_cli_add_diagnostic (session->cli,
                           fb_diagnostic_new (FB_SEVERITY_WARNING, NULL,
                                              "The health check is left out. %s", error->message));
}

static gboolean
has_bad_output (JsonObject *report)
{
  FB_JSON_EACH_MEMBER (id, node, fb_json_get_object (report, "outputs"))
    if (fb_json_get_int (fb_json_as_object (node), "nan", 0) > 0
        || fb_json_get_int (fb_json_as_object (node), "inf", 0) > 0)
      return TRUE;
  return FALSE;
}

static gboolean
write_trace (FbCli *cli, const char *path, GError **error)
{
  g_autoptr (JsonObject) trace = fb_report_make_trace (cli->graph, cli->report);
  g_autofree char *text = fb_json_format_object (trace, FB_JSON_LINE);

  if (!fb_file_write (path, text, -1, error))
    return FALSE;
  fb_json_push (cli->report, "saved", fb_json_take_string (g_filename_display_name (path)));
  return TRUE;
}

static gboolean
parse_reference (const char *name, FbJob *job, GError **error)
{
  static const char *const names[] = {
    [FB_REFERENCE_AUTO] = "auto", [FB_REFERENCE_CPU] = "cpu", [FB_REFERENCE_DEVICE] = "device"
  };

  job->verify = TRUE;
  for (job->reference = 0; job->reference < G_N_ELEMENTS (names); job->reference++)
    if (g_ascii_strcasecmp (name, names[job->reference]) == 0)
      return TRUE;
  return fb_fail (error, FB_ERROR_USAGE, "--reference takes auto, cpu or device, and not \"%s\".",
                  name);
}

static gboolean
run_run (FbCli *cli, GError **error)
{
  g_auto (FbSession) session = { 0 };
  g_autofree char *target = NULL, *trace = NULL, *reference = NULL;
  FbJob job = { .insights = TRUE };
  gboolean health = FALSE, quick = FALSE, candidates = FALSE;
  const GOptionEntry entries[] = {
    { "save", 0, 0, G_OPTION_ARG_FILENAME, &target,
      "Write each output as DIR/ID.npy, or all in a .safetensors or .npz file", "DIR|FILE" },
    { "verify", 0, 0, G_OPTION_ARG_NONE, &job.verify, "Compare each output with an f64 run" },
    { "reference", 0, 0, G_OPTION_ARG_FILENAME, &reference,
      "Verify, with the f64 run on the CPU or on the run's device", "auto|cpu|device" },
    { "health", 0, 0, G_OPTION_ARG_NONE, &health,
      "Give every tensor's range, and find where a NaN or an infinity begins" },
    { "trace", 0, 0, G_OPTION_ARG_FILENAME, &trace, "Write the groups' times for Perfetto",
      "FILE" },
    { "quick", 0, 0, G_OPTION_ARG_NONE, &quick,
      "Take each group's first verified candidate, without tuning" },
    { "candidates", 0, 0, G_OPTION_ARG_NONE, &candidates, "List every group's candidates" },
    { NULL },
  };

  if (!fb_session_parse (&session, cli, FB_SESSION_GRAPH | FB_SESSION_GRAD, entries, error)
      || (reference && !parse_reference (reference, &job, error)))
    return FALSE;
  if (trace && fb_file_is_same (trace, cli->path))
    return fb_fail (error, FB_ERROR_USAGE, "--trace names the graph, which would be lost.");
  job.effort = quick ? FB_EFFORT_FIRST : FB_EFFORT_TUNED;

  gboolean ok = fb_session_run (&session, job, error);
  gboolean has_run = fb_json_get (cli->report, "outputs") != NULL;
  if (health && has_run)
    check_health (&session);
  if (!cli->json)
    fb_print_report (cli->report, candidates);
  if (!cli->json && !health && has_bad_output (cli->report))
    printf ("An output holds a NaN or an infinity. --health finds where that begins.\n");
  /* Wrong outputs are saved too, for a closer look. */
  if (has_run
      && ((target && !save (&session, target, error))
          || (trace && !write_trace (cli, trace, error))))
    return FALSE;
  if (!cli->json && fb_json_get (cli->report, "saved")) {
    g_autofree char *names = fb_format_names (fb_json_get_array (cli->report, "saved"));
    printf ("Saved %s\n", names);
  }
  return ok;
}

const FbCommand fb_command_run = {
  .name = "run",
  .operand = "GRAPH",
  .summary = "Run it, and print outputs, groups and times",
  .run = run_run,
};

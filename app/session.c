#include "session.h"

#include "base/error.h"
#include "graph/file.h"
#include "graph/gradients.h"
#include "print.h"
#include "worker/client/hosts.h"
#include "worker/client/launch.h"
#include "worker/client/totals.h"
#include "worker/devices/device-name.h"
#include "worker/protocol/candidates.h"

#include <stdio.h>
#include <unistd.h>

#define BAR_WIDTH 20
#define QUIET_SECONDS 2

/* A saved host's name stands for its command. */
static gboolean
resolve_via (FbSession *session, GError **error)
{
  g_autoptr (GError) problem = NULL;
  g_autoptr (GPtrArray) hosts = fb_hosts_load (&problem);

  if (problem)
    fb_cli_add_diagnostic (session->cli, fb_diagnostic_new (FB_SEVERITY_WARNING, NULL,
                                                            "The saved hosts cannot be read. %s",
                                                            problem->message));
  for (guint i = 0; hosts && i < hosts->len; i++) {
    const FbHost *host = hosts->pdata[i];
    if (g_str_equal (host->name, session->via)) {
      g_free (session->via);
      session->via = g_strdup (host->via);
      break;
    }
  }
  g_auto (GStrv) words = fb_launch_parse (session->via, error);
  return words != NULL;
}

gboolean
fb_session_parse (FbSession *session, FbCli *cli, FbSessionFlags flags, const GOptionEntry *entries,
                  GError **error)
{
  g_autofree char *engines = NULL, *target = NULL;
  const GOptionEntry shared[] = {
    { "device", 0, 0, G_OPTION_ARG_FILENAME, &session->device,
      "auto (the first GPU, else the CPU), cpu, cuda or cuda:N", "DEVICE" },
    { "via", 0, 0, G_OPTION_ARG_FILENAME, &session->via,
      "Start the worker behind this, as in 'ssh gpubox', or a saved host", "COMMAND" },
  };
  const GOptionEntry for_target = { "target",   0,
                                    0,          G_OPTION_ARG_FILENAME,
                                    &target,    "Plan for a device profile, with no GPU",
                                    "h200|FILE" };
  const GOptionEntry for_engines = {
    "engines", 0,
    0,         G_OPTION_ARG_FILENAME,
    &engines,  "cudnn (the default), fastest, cudnn-only or as-written",
    "MODE"
  };
  const GOptionEntry for_grad = { "grad",
                                  0,
                                  0,
                                  G_OPTION_ARG_FILENAME,
                                  &session->grad,
                                  "Add its gradient by each float input, as the result grad.INPUT",
                                  "OUTPUT" };
  g_autoptr (GArray) all = g_array_new (TRUE, TRUE, sizeof (GOptionEntry));

  session->cli = cli;
  session->started = g_get_monotonic_time ();
  for (; entries->long_name; entries++)
    g_array_append_vals (all, entries, 1);
  g_array_append_vals (all, &for_grad, flags & FB_SESSION_GRAD ? 1 : 0);
  g_array_append_vals (all, &for_target, flags & FB_SESSION_TARGET ? 1 : 0);
  g_array_append_vals (all, &for_engines, flags & FB_SESSION_GRAPH ? 1 : 0);
  g_array_append_vals (all, shared, G_N_ELEMENTS (shared));
  if (!fb_cli_parse (cli, flags & FB_SESSION_GRAPH ? FB_CLI_OVERRIDES : FB_CLI_PLAIN,
                     &g_array_index (all, GOptionEntry, 0), error))
    return FALSE;

  if (engines && !fb_engines_parse (engines, &session->engines))
    return fb_fail (error, FB_ERROR_USAGE,
                    "--engines takes cudnn, fastest, cudnn-only or as-written, and not \"%s\".",
                    engines);
  if (target && session->device && g_ascii_strcasecmp (session->device, "auto") != 0)
    return fb_fail (error, FB_ERROR_USAGE,
                    "--target plans without a device. Leave out either it or --device.");
  if (target || !session->device) {
    g_free (session->device);
    session->device = target ? g_strconcat ("profile:", target, NULL) : g_strdup ("auto");
  }
  return fb_device_check_name (session->device, error)
         && (!session->via || resolve_via (session, error));
}

static gboolean
draw_progress (gpointer data)
{
  const FbSession *session = data;
  gint64 seconds = (g_get_monotonic_time () - session->started) / G_USEC_PER_SEC;

  /* Wrapping is off meanwhile, so that a long line stays one that can be overwritten. */
  fputs ("\r\033[K\033[?7l", stderr);
  if (session->line && seconds >= QUIET_SECONDS)
    fprintf (stderr, "%d:%02d ", (int)(seconds / 60), (int)(seconds % 60));
  fprintf (stderr, "%s\033[?7h", session->line ? session->line : "");
  return G_SOURCE_CONTINUE;
}

void
fb_session_show_share (FbSession *session, const char *text, double share)
{
  if (!isatty (STDERR_FILENO) || g_strcmp0 (g_getenv ("TERM"), "dumb") == 0
      || (!text && !session->line))
    return;

  g_autofree char *bar = share >= 0 ? fb_format_bar (share, BAR_WIDTH, "░") : NULL;
  g_autofree char *plain = fb_format_plain (text ? text : "");
  g_clear_pointer (&session->line, g_free);
  if (text)
    session->line = bar ? g_strconcat (bar, " ", plain, NULL) : g_strdup (plain);
  draw_progress (session);

  /* The clock shows that work goes on while the worker has nothing new to say. */
  if (!text)
    g_clear_handle_id (&session->clock, g_source_remove);
  else if (!session->clock)
    session->clock = g_timeout_add_seconds (1, draw_progress, session);
}

void
fb_session_show_progress (FbSession *session, const char *text, int done, int total)
{
  g_autofree char *counted =
    text && total > 0 ? g_strdup_printf ("%s, %d of %d", text, done, total) : NULL;

  fb_session_show_share (session, counted ? counted : text, counted ? (double)done / total : -1);
}

void
fb_session_announce (FbSession *session, const char *text)
{
  if (g_strcmp0 (text, session->said) == 0)
    return;

  g_autofree char *plain = fb_format_plain (text);
  fb_session_show_progress (session, NULL, 0, 0);
  fprintf (stderr, "%s\n", plain);
  g_free (session->said);
  session->said = g_strdup (text);
}

static void
on_changed (FbClient *client, gpointer data)
{
  FbClientState state = fb_client_get_state (client);

  if (state == FB_CLIENT_QUEUED || state == FB_CLIENT_LOST)
    fb_session_announce (data, fb_client_get_status (client));
  else if (state == FB_CLIENT_READY)
    fb_session_show_progress (data, fb_client_get_status (client), 0, 0);
}

static void
on_progress (FbClient *client, const char *text, int done, int total, gpointer data)
{
  fb_session_show_progress (data, text, done, total);
}

void
fb_session_connect (FbSession *session, const char *device)
{
  if (session->client)
    g_object_run_dispose (G_OBJECT (session->client));
  g_clear_object (&session->client);
  session->client = fb_client_new (device, session->via);
  g_signal_connect (session->client, "changed", G_CALLBACK (on_changed), session);
  g_signal_connect (session->client, "progress", G_CALLBACK (on_progress), session);
  /* A launcher may ask for a password, on this line. */
  if (!session->via)
    fb_session_show_progress (session, fb_client_get_status (session->client), 0, 0);
}

static void
on_report (FbClient *client, JsonObject *report, gboolean final, gpointer data)
{
  if (final)
    *(JsonObject **)data = json_object_ref (report);
}

gboolean
fb_session_run_graph (FbSession *session, FbGraph *graph, FbJob job, JsonObject **report,
                      GError **error)
{
  g_autofree char *text = job.graph ? NULL : fb_graph_serialize (graph);

  job.graph = text ? text : job.graph;
  job.folder = fb_graph_get_folder (graph);
  job.engines = session->engines;
  job.strict = TRUE;
  if (!session->client)
    fb_session_connect (session, session->device);
  gulong handler = g_signal_connect (session->client, "report", G_CALLBACK (on_report), report);
  fb_client_run (session->client, &job);
  while (fb_client_is_running (session->client))
    g_main_context_iteration (NULL, TRUE);
  g_signal_handler_disconnect (session->client, handler);
  fb_session_show_progress (session, NULL, 0, 0);

  /* The report tells what is wrong with the graph. The rest goes by way of the exit code. */
  const GError *failure = fb_client_get_error (session->client);
  if (g_error_matches (failure, FB_ERROR, FB_ERROR_DEVICE)
      || g_error_matches (failure, FB_ERROR, FB_ERROR_USAGE)) {
    g_clear_pointer (report, json_object_unref);
    g_propagate_error (error, g_error_copy (failure));
    return FALSE;
  }
  fb_report_list_candidates_once (*report, TRUE);
  if (fb_json_get (*report, "groups"))
    json_object_set_object_member (*report, "totals", fb_report_make_totals (graph, *report));
  return !failure;
}

gboolean
fb_session_run (FbSession *session, FbJob job, GError **error)
{
  g_autoptr (FbGraph) graph = fb_cli_load_graph (session->cli, error);
  g_autoptr (JsonObject) report = NULL;
  /* The worker adds the gradients too, since a file cannot always say which the results are. */
  g_autofree char *as_written = graph && session->grad ? fb_graph_serialize (graph) : NULL;

  job.graph = as_written;
  job.grad = session->grad;
  if (as_written && !fb_graph_has_errors (graph)
      && !fb_graph_add_gradients (graph, job.grad, error))
    return FALSE;
  if (!graph || !fb_cli_report_graph (session->cli, graph))
    return FALSE;

  gboolean ok = fb_session_run_graph (session, graph, job, &report, error);
  fb_cli_report (session->cli, report);
  return ok;
}

void
fb_session_keep_result (GObject *source, GAsyncResult *result, gpointer data)
{
  *(GAsyncResult **)data = g_object_ref (result);
}

GAsyncResult *
fb_session_wait (FbSession *session, GAsyncResult **result)
{
  while (!g_atomic_pointer_get (result))
    g_main_context_iteration (NULL, TRUE);
  fb_session_show_progress (session, NULL, 0, 0);
  return *result;
}

void
fb_session_clear (FbSession *session)
{
  fb_session_show_progress (session, NULL, 0, 0);
  if (session->client)
    g_object_run_dispose (G_OBJECT (session->client));
  g_clear_object (&session->client);
  g_free (session->device);
  g_free (session->via);
  g_free (session->said);
  g_free (session->grad);
}

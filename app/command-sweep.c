#include "base/error.h"
#include "graph/file.h"
#include "print-report.h"
#include "print.h"
#include "session.h"
#include "table.h"
#include "worker/sweep/sweep-points.h"
#include "worker/sweep/sweep.h"

#include <glib-unix.h>
#include <math.h>
#include <stdio.h>

#define MOST_JOBS 256
#define BAR_WIDTH 24

static double
length_of (JsonObject *point)
{
  return fb_json_get_real (point, "time_us", fb_json_get_real (point, "estimate_us", 0));
}

static char *
describe_outcome (JsonObject *point, gboolean with_host)
{
  g_autofree char *gap = fb_sweep_explain_gap (point);
  const char *device = fb_json_get_string (point, "device", "");
  g_autofree char *text =
    fb_json_get_bool (point, "pending", FALSE) ? g_strdup ("not run")
    : gap                                      ? g_strconcat ("failed: ", gap, NULL)
    : with_host ? g_strconcat (device, " on ", fb_json_get_string (point, "host", "?"), NULL)
                : g_strdup (device);
  return fb_format_plain (text);
}

static void
print_points (JsonArray *points, gboolean with_host)
{
  g_autoptr (FbTable) table = fb_table_new (NULL, NULL);
  gboolean has_times = FALSE, has_floors = FALSE;
  double longest = 0;

  FB_JSON_EACH_OBJECT (point, points) {
    has_times |= fb_json_is_number (fb_json_get (point, "time_us"));
    has_floors |= fb_json_is_number (fb_json_get (point, "floor_us"));
    longest = MAX (longest, length_of (point));
  }
  FB_JSON_EACH_MEMBER (name, value,
                       fb_json_get_object (fb_json_as_object (fb_json_at (points, 0)), "dims")) {
    g_autofree char *heading = g_strconcat (">", name, NULL);
    fb_table_add_column (table, heading);
  }
  if (has_times)
    fb_table_add_column (table, ">time");
  if (has_floors)
    fb_table_add_column (table, ">floor");
  if (has_floors)
    fb_table_add_column (table, has_times ? ">of peak" : ">with launches");
  fb_table_add_column (table, "");
  fb_table_add_column (table, "device");

  FB_JSON_EACH_OBJECT (point, points) {
    FB_JSON_EACH_MEMBER (name, value, fb_json_get_object (point, "dims"))
      fb_table_take (table, fb_json_format (value, FB_JSON_LINE));
    if (has_times)
      fb_table_take (table, fb_format_time_at (point, "time_us"));
    if (has_floors)
      fb_table_take (table, fb_format_time_at (point, "floor_us"));
    if (!has_times && has_floors)
      fb_table_take (table, fb_format_time_at (point, "estimate_us"));
    if (has_times && has_floors)
      fb_table_take (table, fb_format_share (fb_json_get_real (point, "floor_us", NAN)
                                             / fb_json_get_real (point, "time_us", NAN)));
    fb_table_take (table, fb_format_bar (length_of (point) / longest, BAR_WIDTH, ""));
    fb_table_take (table, describe_outcome (point, with_host));
  }
  fb_table_print (table);
}

static void
on_changed (FbSweep *sweep, gpointer data)
{
  fb_session_show_progress (data, fb_sweep_get_status (sweep), (int)fb_sweep_count_done (sweep),
                            (int)fb_json_length (fb_sweep_get_points (sweep)));
}

static gboolean
on_interrupt (gpointer sweep)
{
  fb_sweep_cancel (sweep);
  return G_SOURCE_CONTINUE;
}

static void
run_to_end (FbSession *session, FbSweep *sweep, int n_jobs)
{
  g_autoptr (GMainLoop) loop = g_main_loop_new (NULL, FALSE);
  /* Ctrl+C still gives the points that are done. */
  guint interrupt = g_unix_signal_add (SIGINT, on_interrupt, sweep);

  g_signal_connect (sweep, "changed", G_CALLBACK (on_changed), session);
  g_signal_connect_swapped (sweep, "notice", G_CALLBACK (fb_session_announce), session);
  g_signal_connect_swapped (sweep, "finished", G_CALLBACK (g_main_loop_quit), loop);
  fb_sweep_start (sweep, n_jobs);
  g_main_loop_run (loop);
  g_source_remove (interrupt);
  fb_session_show_progress (session, NULL, 0, 0);
}

static gboolean
add_dims (FbSweep *sweep, char **arguments, GError **error)
{
  for (; *arguments; arguments++) {
    g_auto (GStrv) parts = g_strsplit (*arguments, "=", 2);
    if (g_strv_length (parts) != 2 || !*g_strstrip (parts[0]))
      return fb_fail (error, FB_ERROR_USAGE,
                      "--dim takes NAME=VALUES, such as M=128,256,512, and not \"%s\".",
                      *arguments);
    if (!fb_sweep_add_dim (sweep, parts[0], parts[1], error))
      return FALSE;
  }
  return TRUE;
}

/* A gap does not fail the sweep, unless there is nothing else. */
static gboolean
judge (FbCli *cli, FbSweep *sweep, GError **error)
{
  JsonArray *points = fb_sweep_get_points (sweep);
  guint total = fb_json_length (points), n_ok = 0;

  FB_JSON_EACH_OBJECT (point, points)
    n_ok += fb_json_get_bool (point, "ok", FALSE);
  if (fb_sweep_get_error (sweep)) {
    g_propagate_error (error, g_error_copy (fb_sweep_get_error (sweep)));
    return FALSE;
  }
  if (fb_sweep_count_done (sweep) < total)
    return fb_fail (error, FB_ERROR_INVALID, "%s", fb_sweep_get_status (sweep));
  if (n_ok == 0) {
    g_autofree char *gap = fb_sweep_explain_gap (fb_json_as_object (fb_json_at (points, 0)));
    return fb_fail (error, FB_ERROR_INVALID, "Every point failed. The first: %s", gap ? gap : "");
  }
  if (n_ok < total)
    fb_cli_add_diagnostic (cli, fb_diagnostic_new (FB_SEVERITY_WARNING, NULL,
                                                   "%u of %u points failed.", total - n_ok, total));
  return TRUE;
}

static gboolean
run_sweep (FbCli *cli, GError **error)
{
  g_auto (FbSession) session = { 0 };
  gboolean csv = FALSE, verify = FALSE, quick = FALSE;
  int n_jobs = 1;
  const GOptionEntry entries[] = {
    { "csv", 0, 0, G_OPTION_ARG_NONE, &csv, "Print the points as CSV" },
    { "jobs", 'j', 0, G_OPTION_ARG_INT, &n_jobs,
      "Spread the points over N workers: GPUs, or jobs behind --via", "N" },
    { "verify", 0, 0, G_OPTION_ARG_NONE, &verify,
      "Compare each point's outputs with an f64 run on the CPU" },
    { "quick", 0, 0, G_OPTION_ARG_NONE, &quick,
      "Take each group's first verified candidate, without tuning" },
    { NULL },
  };

  if (!fb_session_parse (&session, cli, FB_SESSION_GRAPH | FB_SESSION_TARGET, entries, error))
    return FALSE;
  g_auto (GStrv) dims = g_steal_pointer (&cli->dims);
  if (!dims)
    return fb_fail (error, FB_ERROR_USAGE,
                    "Say what to sweep, as in --dim M=128,256,512 or --dim 'M=16..4096*2'.");
  if (csv && cli->json)
    return fb_fail (error, FB_ERROR_USAGE, "Choose one of --csv and --json.");
  if (n_jobs < 1 || n_jobs > MOST_JOBS)
    return fb_fail (error, FB_ERROR_USAGE, "--jobs takes 1 to %d, and not %d.", MOST_JOBS, n_jobs);

  g_autoptr (FbGraph) graph = fb_cli_load_graph (cli, error);
  if (!graph)
    return FALSE;

  g_autofree char *text = fb_graph_serialize (graph);
  FbJob job = { text, fb_graph_get_folder (graph), session.engines,
                quick ? FB_EFFORT_FIRST : FB_EFFORT_TUNED, .verify = verify };
  g_autoptr (FbSweep) sweep = fb_sweep_new (&job, session.device, session.via);
  if (!add_dims (sweep, dims, error))
    return FALSE;

  run_to_end (&session, sweep, n_jobs);
  json_object_set_array_member (cli->report, "points",
                                json_array_ref (fb_sweep_get_points (sweep)));
  if (fb_sweep_count_done (sweep) > 0 && !cli->json) {
    g_autofree char *table = csv ? fb_sweep_format_csv (sweep) : NULL;
    if (table)
      fputs (table, stdout);
    else
      print_points (fb_sweep_get_points (sweep), session.via != NULL);
  }
  return judge (cli, sweep, error);
}

const FbCommand fb_command_sweep = {
  .name = "sweep",
  .operand = "GRAPH",
  .summary = "Time it at each value of --dim NAME=128,256,512",
  .run = run_sweep,
};

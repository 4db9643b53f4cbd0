#include "base/error.h"
#include "graph/file.h"
#include "graph/override.h"
#include "print-report.h"
#include "session.h"
#include "worker/client/survey.h"

#include <math.h>

/* One of the two graphs, once it has run. */
typedef struct {
  const char *letter;
  char *path;
  FbGraph *graph;
  JsonObject *report;
  FbKeptRun *run;
  GHashTable *outputs; /* from an id to its FbHandle */
} Side;

static void
side_clear (Side *side)
{
  g_clear_pointer (&side->outputs, g_hash_table_unref);
  g_clear_pointer (&side->run, fb_kept_run_free);
  g_clear_pointer (&side->report, json_object_unref);
  g_clear_object (&side->graph);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Side, side_clear)

/* Each diagnostic says which of the graphs it is about. */
static void
take_diagnostics (FbCli *cli, const Side *side, JsonObject *report)
{
  FB_JSON_EACH_OBJECT (diagnostic, fb_json_get_array (report, "diagnostics")) {
    JsonObject *copy = fb_json_copy (diagnostic);
    fb_json_set (copy, "file", fb_json_take_string (g_filename_display_name (side->path)));
    fb_json_push (cli->report, "diagnostics", fb_json_from_object (copy));
  }
}

static gboolean
check_side (FbCli *cli, const Side *side)
{
  g_autoptr (JsonObject) report = fb_graph_report (side->graph);

  take_diagnostics (cli, side, report);
  return fb_json_get_bool (report, "ok", FALSE);
}

/* --dim holds for whichever graph has that dimension. The other overrides are for A's inputs, which
 * B then shares. */
static gboolean
load_sides (FbCli *cli, Side *a, Side *b, GError **error)
{
  g_auto (GStrv) dims = g_steal_pointer (&cli->dims);

  if (!(a->graph = fb_cli_load_graph (cli, error)) || !(b->graph = fb_graph_load (b->path, error)))
    return FALSE;
  for (char **dim = dims; dim && *dim; dim++) {
    gboolean is_taken = fb_graph_override_dim (b->graph, *dim, NULL);
    if (!fb_graph_override_dim (a->graph, *dim, is_taken ? NULL : error) && !is_taken)
      return FALSE;
  }
  fb_graph_override_like (b->graph, a->graph);

  gboolean is_sound = check_side (cli, a);
  return check_side (cli, b) && is_sound;
}

static gboolean
run_side (FbSession *session, Side *side, FbEffort effort, GError **error)
{
  gboolean ok =
    fb_session_run_graph (session, side->graph, (FbJob){ .effort = effort }, &side->report, error);

  take_diagnostics (session->cli, side, side->report);
  if (!ok)
    return FALSE;
  side->run = fb_kept_run_new (session->client, FB_PROBE_SOON);
  side->outputs = g_hash_table_new_full (g_str_hash, g_str_equal, NULL, g_object_unref);
  FB_JSON_EACH_MEMBER (id, output, fb_json_get_object (side->report, "outputs"))
    g_hash_table_insert (side->outputs, (char *)id,
                         fb_handle_new (session->client, id, FB_PROBE_SOON));
  return TRUE;
}

/* These are the outputs of the timed runs themselves, fused as they were. */
static gboolean
compare_outputs (FbSession *session, const Side *a, const Side *b, GError **error)
{
  JsonObject *outputs = json_object_new ();

  json_object_set_object_member (session->cli->report, "outputs", outputs);
  FB_JSON_EACH_MEMBER (id, output, fb_json_get_object (a->report, "outputs")) {
    FbHandle *found = g_hash_table_lookup (b->outputs, id);
    g_autoptr (GAsyncResult) result = NULL;
    FbDifference difference;

    if (!found || !fb_json_get (fb_json_get_object (session->cli->report, "nodes"), id))
      continue;
    fb_handle_compare (found, g_hash_table_lookup (a->outputs, id), NULL, fb_session_keep_result,
                       &result);
    if (!fb_handle_compare_finish (fb_session_wait (session, &result), &difference, error))
      return FALSE;

    double worst = difference.worst[FB_MEASURE_ABSOLUTE].error;
    json_object_set_object_member (
      outputs, id,
      fb_json_object ("rel_l2", fb_json_real (difference.unlike ? INFINITY : difference.rel_l2),
                      "max_abs", fb_json_real (difference.unlike ? INFINITY : worst), NULL));
  }
  if (json_object_get_size (outputs) == 0)
    fb_cli_add_diagnostic (session->cli,
                           fb_diagnostic_new (FB_SEVERITY_WARNING, NULL,
                                              "The graphs have no output of one id and shape."));
  return TRUE;
}

static void
add_pair (JsonObject *report, const char *key, const Side *side, JsonNode *value)
{
  if (!fb_json_get (report, key))
    json_object_set_object_member (report, key, json_object_new ());
  fb_json_set (fb_json_get_object (report, key), side->letter,
               value ? json_node_copy (value) : fb_json_null ());
}

static void
add_costs (JsonObject *report, const Side *side)
{
  JsonObject *time = fb_json_get_object (side->report, "time_us");

  add_pair (report, "time_us", side, fb_json_get (time, "median"));
  add_pair (report, "fastest_us", side, fb_json_get (time, "min"));
  add_pair (report, "memory", side, fb_json_get (side->report, "memory"));
  add_pair (report, "totals", side, fb_json_get (side->report, "totals"));
}

static gboolean
run_compare (FbCli *cli, GError **error)
{
  g_auto (FbSession) session = { 0 };
  g_auto (Side) a = { "a" }, b = { "b" };
  g_autoptr (GAsyncResult) result = NULL;
  gboolean quick = FALSE;
  const GOptionEntry entries[] = {
    { "quick", 0, 0, G_OPTION_ARG_NONE, &quick,
      "Take each group's first verified candidate, without tuning" },
    { NULL },
  };

  if (!fb_session_parse (&session, cli, FB_SESSION_GRAPH, entries, error))
    return FALSE;
  a.path = cli->path;
  b.path = cli->second_path;

  FbEffort effort = quick ? FB_EFFORT_FIRST : FB_EFFORT_TUNED;
  if (!load_sides (cli, &a, &b, error) || !run_side (&session, &a, effort, error)
      || !run_side (&session, &b, effort, error))
    return FALSE;

  fb_survey_differences (a.run, b.run, NULL, fb_session_keep_result, &result);
  g_autoptr (JsonObject) nodes = fb_survey_finish (fb_session_wait (&session, &result), error);
  if (!nodes)
    return FALSE;
  fb_json_set (cli->report, "device", json_node_copy (fb_json_get (a.report, "device")));
  add_costs (cli->report, &a);
  add_costs (cli->report, &b);
  fb_cli_report (cli, nodes);
  if (!compare_outputs (&session, &a, &b, error))
    return FALSE;
  if (!cli->json)
    fb_print_comparison (cli->report);
  return TRUE;
}

const FbCommand fb_command_compare = {
  .name = "compare",
  .operand = "A B",
  .summary = "Run two graphs on the same inputs, and compare numbers, time and memory",
  .run = run_compare,
};

#include "quantize/trial.h"

#include "graph/file.h"
#include "worker/client/totals.h"

#include <math.h>

static gboolean
wake (GCancellable *cancellable, gpointer unused)
{
  return G_SOURCE_REMOVE;
}

/* Until *@answer is set. */
static gboolean
wait_for (gpointer *answer, GCancellable *cancellable, GError **error)
{
  g_autoptr (GSource) source = g_cancellable_source_new (cancellable);
  GMainContext *context = g_main_context_get_thread_default ();

  g_source_set_callback (source, G_SOURCE_FUNC (wake), NULL, NULL);
  g_source_attach (source, context);
  while (!g_atomic_pointer_get (answer) && !g_cancellable_is_cancelled (cancellable))
    g_main_context_iteration (context, TRUE);
  g_source_destroy (source);
  return !g_cancellable_set_error_if_cancelled (cancellable, error);
}

static void
on_report (FbClient *client, JsonObject *report, gboolean final, gpointer data)
{
  if (final)
    ((FbTrialRun *)data)->report = json_object_ref (report);
}

FbTrialRun *
fb_trial_run_new (FbClient *client, FbGraph *graph, FbJob job, GCancellable *cancellable,
                  GError **error)
{
  g_autoptr (FbTrialRun) self = g_new0 (FbTrialRun, 1);
  g_autofree char *text = fb_graph_serialize (graph);
  gulong handler = g_signal_connect (client, "report", G_CALLBACK (on_report), self);

  self->graph = g_object_ref (graph);
  self->outputs = g_hash_table_new_full (g_str_hash, g_str_equal, NULL, g_object_unref);
  job.graph = text;
  job.folder = fb_graph_get_folder (graph);
  job.strict = TRUE;
  fb_client_run (client, &job);

  gboolean has_ended = wait_for ((gpointer *)&self->report, cancellable, error);
  g_signal_handler_disconnect (client, handler);
  if (!has_ended)
    return NULL;
  if (fb_client_get_error (client)) {
    g_propagate_error (error, g_error_copy (fb_client_get_error (client)));
    return NULL;
  }
  self->run = fb_kept_run_new (client, FB_PROBE_SOON);
  FB_JSON_EACH_MEMBER (id, output, fb_json_get_object (self->report, "outputs"))
    g_hash_table_insert (self->outputs, (char *)id, fb_handle_new (client, id, FB_PROBE_SOON));
  return g_steal_pointer (&self);
}

void
fb_trial_run_free (FbTrialRun *run)
{
  g_hash_table_unref (run->outputs);
  g_clear_pointer (&run->run, fb_kept_run_free);
  g_clear_pointer (&run->report, json_object_unref);
  g_object_unref (run->graph);
  g_free (run);
}

/* A question that is cancelled is answered at once. */
static void
keep_result (GObject *source, GAsyncResult *result, gpointer data)
{
  *(GAsyncResult **)data = g_object_ref (result);
}

JsonObject *
fb_trial_compare_outputs (const FbTrialRun *a, const FbTrialRun *b, GCancellable *cancellable,
                          GError **error)
{
  g_autoptr (JsonObject) outputs = json_object_new ();

  FB_JSON_EACH_MEMBER (id, output, fb_json_get_object (a->report, "outputs")) {
    FbHandle *found = g_hash_table_lookup (b->outputs, id);
    g_autoptr (GAsyncResult) result = NULL;
    FbDifference difference;

    if (!found)
      continue;
    fb_handle_compare (found, g_hash_table_lookup (a->outputs, id), cancellable, keep_result,
                       &result);
    wait_for ((gpointer *)&result, NULL, NULL);
    if (!fb_handle_compare_finish (result, &difference, error))
      return NULL;

    double worst = difference.worst[FB_MEASURE_ABSOLUTE].error;
    json_object_set_object_member (
      outputs, id,
      fb_json_object ("rel_l2", fb_json_real (difference.unlike ? INFINITY : difference.rel_l2),
                      "max_abs", fb_json_real (difference.unlike ? INFINITY : worst), NULL));
  }
  return g_steal_pointer (&outputs);
}

JsonObject *
fb_trial_compare_nodes (const FbTrialRun *a, const FbTrialRun *b, GCancellable *cancellable,
                        GError **error)
{
  g_autoptr (GAsyncResult) result = NULL;

  fb_survey_differences (a->run, b->run, cancellable, keep_result, &result);
  wait_for ((gpointer *)&result, NULL, NULL);

  g_autoptr (JsonObject) answer = fb_survey_finish (result, error);
  return answer ? fb_json_copy (fb_json_get_object (answer, "nodes")) : NULL;
}

/* The time of the groups of @report that are left once each group of @other has met its like. */
static double
sum_unmet (JsonObject *report, JsonObject *other)
{
  g_autoptr (GHashTable) counts = g_hash_table_new (g_str_hash, g_str_equal);
  double sum = 0;

  FB_JSON_EACH_OBJECT (group, fb_json_get_array (other, "groups")) {
    char *key = (char *)fb_json_get_string (group, "key", "");
    guint count = GPOINTER_TO_UINT (g_hash_table_lookup (counts, key));

    if (!fb_json_get_bool (group, "prepared", FALSE))
      g_hash_table_insert (counts, key, GUINT_TO_POINTER (count + 1));
  }
  FB_JSON_EACH_OBJECT (group, fb_json_get_array (report, "groups")) {
    char *key = (char *)fb_json_get_string (group, "key", "");
    guint count = GPOINTER_TO_UINT (g_hash_table_lookup (counts, key));

    if (fb_json_get_bool (group, "prepared", FALSE))
      continue;
    if (count > 0)
      g_hash_table_insert (counts, key, GUINT_TO_POINTER (count - 1));
    else
      sum += fb_group_get_time (group);
  }
  return sum;
}

double
fb_report_find_saving (JsonObject *a, JsonObject *b)
{
  return sum_unmet (a, b) - sum_unmet (b, a);
}

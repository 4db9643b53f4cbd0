#include "base/fold-path.h"
#include "base/text.h"
#include "run/groups.h"
#include "viewer/details.h"
#include "viewer/parts.h"
#include "worker/client/totals.h"

/* A model has hundreds of each, and the table leads to them all. */
#define MAX_LISTED 12

static void
on_fix (GtkButton *button, FbRunner *runner)
{
  /* The edit rebuilds the button. */
  g_autoptr (JsonObject) fix = json_object_ref (g_object_get_data (G_OBJECT (button), "fix"));

  fb_document_apply_fix (fb_runner_get_document (runner), NULL, fix);
}

static void
add_fixes (GtkWidget *card, FbRunner *runner, JsonObject *owner)
{
  FB_JSON_EACH_OBJECT (fix, fb_json_get_array (owner, "fixes")) {
    GtkWidget *button = fb_button_new (fb_json_get_string (fix, "label", "Fix"), NULL, NULL);

    g_object_set (button, "name", "fix", "sensitive", !fb_runner_is_stale (runner), "tooltip-text",
                  "cuDNN accepted the graph after this change", "margin-top", 3, NULL);
    gtk_widget_add_css_class (button, "suggested-action");
    g_object_set_data_full (G_OBJECT (button), "fix", json_object_ref (fix),
                            (GDestroyNotify)json_object_unref);
    g_signal_connect (fb_box_add (card, button), "clicked", G_CALLBACK (on_fix), runner);
  }
}

static GtkWidget *
add_card (GtkWidget *box, const char *style, const char *title, const char *text)
{
  GtkWidget *card = fb_box_add (box, fb_column_new (2));

  gtk_widget_add_css_class (card, "result-card");
  gtk_widget_add_css_class (card, style);
  fb_box_add (card, fb_prose_new (title, "heading"));
  if (text && *text)
    fb_box_add (card, fb_prose_new (text, NULL));
  return card;
}

static void
add_reasons (GtkWidget *box, FbRunner *runner, const FbRunGroup *group, const char *nodes)
{
  const char *pass = fb_run_group_is_backward (group) ? "the backward pass of " : "";
  g_autofree char *refused = g_strconcat ("cuDNN does not run ", pass, nodes, NULL);
  g_autofree char *cut = g_strconcat ("Fusion ends after ", pass, nodes, NULL);

  if (group->why)
    add_fixes (add_card (box, "doubtful", refused, group->why), runner, group->json);
  if (group->cut)
    add_fixes (add_card (box, "plain", cut, group->cut), runner, group->why ? NULL : group->json);
}

static char *
name_nodes (const FbRunGroup *group)
{
  return group->nodes[0] && strchr (group->nodes[0], '/')
           ? fb_run_group_name (group)
           : fb_format_list ((const char *const *)group->nodes, -1, "and");
}

void
fb_group_reasons (GtkWidget *box, FbRunner *runner, const FbRunGroup *group)
{
  g_autofree char *nodes = name_nodes (group);

  add_reasons (box, runner, group, nodes);
}

static void
on_show_nodes (GtkButton *button, FbRunner *runner)
{
  const char *const *ids = g_object_get_data (G_OBJECT (button), "nodes");

  fb_document_reveal (fb_runner_get_document (runner), ids[0]);
  fb_document_select (fb_runner_get_document (runner), ids);
}

static void
add_culprits (GtkWidget *card, FbRunner *runner, JsonArray *nodes)
{
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();

  if (fb_json_length (nodes) == 0)
    return;
  FB_JSON_EACH (node, nodes)
    g_strv_builder_add (builder, fb_json_as_string (node, ""));

  GStrv ids = g_strv_builder_end (builder);
  g_autofree char *list = fb_format_list ((const char *const *)ids, -1, "and");
  g_autofree char *label = g_strconcat ("Show ", list, NULL);
  GtkWidget *button = fb_box_add (card, fb_button_new (label, NULL, NULL));

  g_object_set (button, "tooltip-text", "The smallest part that cuDNN refuses", "margin-top", 3,
                NULL);
  g_object_set_data_full (G_OBJECT (button), "nodes", ids, (GDestroyNotify)g_strfreev);
  g_signal_connect (button, "clicked", G_CALLBACK (on_show_nodes), runner);
}

static void
add_verdict (GtkWidget *box, FbRunner *runner, JsonObject *verdict, const char *form)
{
  gboolean accepted = fb_json_get_bool (verdict, "accepted", FALSE);
  gboolean wrong = accepted && !fb_json_get_bool (verdict, "correct", TRUE);
  gboolean right = accepted && fb_json_get_bool (verdict, "correct", FALSE);
  g_autofree char *title = g_strdup_printf ("cuDNN %s the whole graph %s%s",
                                            right      ? "runs"
                                            : accepted ? "accepts"
                                                       : "refuses",
                                            form, wrong ? ", but its first engine is wrong" : "");
  const char *caution =
    "That form has not been run, and cuDNN accepts some graphs that it computes wrongly.";
  GtkWidget *card = add_card (
    box,
    wrong   ? "bad"
    : right ? "good"
            : "plain",
    title, fb_json_get_string (verdict, "why", accepted && !right && !wrong ? caution : NULL));

  add_culprits (card, runner, fb_json_get_array (verdict, "nodes"));
  add_fixes (card, runner, verdict);
}

static void
add_rest (GtkWidget *box, guint count, const char *tail)
{
  g_autofree char *text = g_strdup_printf ("… and %u more%s", count - MAX_LISTED, tail);

  if (count > MAX_LISTED)
    fb_box_add (box, fb_prose_new (text, "dim-label"));
}

/* The groups that differ only in their pass. */
typedef struct {
  const FbRunGroup *first;
  guint count;
  double time_us;
} Kin;

static int
slowest_first (gconstpointer a, gconstpointer b)
{
  double x = (*(Kin *const *)a)->time_us, y = (*(Kin *const *)b)->time_us;

  return (x < y) - (x > y);
}

/* A long list starts with those that take the most time. */
static void
add_all_reasons (GtkWidget *box, FbRunner *runner)
{
  g_autoptr (GHashTable) by_name = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr (GPtrArray) kins = g_ptr_array_new_with_free_func (g_free);

  FB_EACH (FbRunGroup, group, fb_runner_get_groups (runner)) {
    if ((!group->why && !group->cut) || fb_json_get_bool (group->json, "prepared", FALSE))
      continue;

    g_autofree char *name = fb_fold_path (group->identity);
    Kin *kin = g_hash_table_lookup (by_name, name);
    if (!kin) {
      kin = g_memdup2 (&(Kin){ group }, sizeof *kin);
      g_ptr_array_add (kins, kin);
      g_hash_table_insert (by_name, g_steal_pointer (&name), kin);
    }
    kin->count++;
    kin->time_us += fb_group_get_time (group->json);
  }
  if (kins->len > MAX_LISTED / 2)
    g_ptr_array_sort (kins, slowest_first);
  for (guint i = 0; i < MIN (kins->len, MAX_LISTED); i++) {
    const Kin *kin = kins->pdata[i];
    g_autofree char *nodes = name_nodes (kin->first), *folded = fb_fold_path (nodes);

    add_reasons (box, runner, kin->first, kin->count > 1 ? folded : nodes);
  }
  add_rest (box, kins->len, ": choose a group to read its reasons.");
}

static void
add_verdicts (GtkWidget *box, FbRunner *runner, JsonObject *report)
{
  JsonObject *written = fb_json_get_object (report, "as_written");
  JsonObject *whole = fb_json_get_object (report, "whole_graph");
  JsonArray *rewrites = fb_json_get_array (report, "rewrites");
  guint count = 0;

  if (written)
    add_verdict (box, runner, written, "as written");
  if (whole && (fb_json_length (rewrites) > 0 || !written)
      && !(fb_json_get_bool (written, "accepted", FALSE)
           && fb_json_get_bool (written, "correct", TRUE)))
    add_verdict (box, runner, whole, "once rewritten");
  if (fb_json_length (rewrites) == 0)
    return;

  GtkWidget *card = add_card (box, "plain", "Rewritten for cuDNN", NULL);
  g_autoptr (GHashTable) seen = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  FB_JSON_EACH_OBJECT (rewrite, rewrites) {
    g_autofree char *text =
      g_strdup_printf ("%s: %s", fb_json_get_string (rewrite, "node", "graph"),
                       fb_json_get_string (rewrite, "message", ""));

    if (g_hash_table_add (seen, fb_fold_path (text)) && count++ < MAX_LISTED)
      fb_box_add (card, fb_prose_new (text, NULL));
  }
  add_rest (card, count, "");
}

static void
add_passes (GtkWidget *figures, FbRunner *runner)
{
  double times[2] = { 0 };

  FB_EACH (FbRunGroup, group, fb_runner_get_groups (runner))
    if (!fb_json_get_bool (group->json, "prepared", FALSE))
      times[fb_run_group_is_backward (group)] += fb_group_get_time (group->json);
  for (int i = 0; i < 2 && times[0] + times[1] > 0; i++)
    fb_widget_set_tip (
      fb_figures_add (figures, i ? "Backward" : "Forward", fb_format_time (times[i])),
      "The sum of its groups' times. Each is timed alone, so the two passes may add up to more "
      "than the median");
}

static void
add_nondeterminism (GtkWidget *box, JsonArray *results)
{
  g_autoptr (GPtrArray) ids = g_ptr_array_new ();

  FB_JSON_EACH (id, results)
    g_ptr_array_add (ids, (char *)fb_json_as_string (id, ""));

  g_autofree char *list = fb_format_list ((const char *const *)ids->pdata, (int)ids->len, "and");
  g_autofree char *text = g_strdup_printf (
    "The last bits of %s, since a kernel adds its terms in whatever order they come.", list);
  add_card (box, "plain", "May differ from run to run", text);
}

static void
add_totals (GtkWidget *box, FbRunner *runner, JsonObject *report)
{
  double time = fb_report_time (report), floor_us = fb_report_floor (report);
  double estimate = fb_json_get_real (report, "estimate_us", 0);
  double before = fb_runner_get_time_before (runner);
  double memory = fb_report_memory (report);
  JsonObject *passes = fb_json_get_object (report, "passes");
  JsonObject *times = fb_json_get_object (report, "time_us");
  GtkWidget *figures = fb_box_add (box, fb_figures_new (2));

  if (passes)
    add_passes (figures, runner);
  if (time > 0 && fb_json_get_int (times, "runs", 0) == 1) {
    gtk_widget_set_tooltip_text (fb_figures_add (figures, "Time", fb_format_time (time)),
                                 "Of one run");
  } else if (time > 0) {
    g_autofree char *runs = g_strdup_printf ("The median of %" G_GINT64_FORMAT " runs",
                                             fb_json_get_int (times, "runs", 0));

    gtk_widget_set_tooltip_text (fb_figures_add (figures, "Median", fb_format_time (time)), runs);
    fb_figures_add (figures, "Fastest", fb_format_time (fb_json_get_real (times, "min", time)));
  }
  if (estimate > 0)
    gtk_widget_set_tooltip_text (fb_figures_add (figures, "Estimate", fb_format_time (estimate)),
                                 "The floor and the launch of each kernel. Expect more");
  if (floor_us > 0)
    gtk_widget_set_tooltip_text (fb_figures_add (figures, "Floor", fb_format_time (floor_us)),
                                 "The least that any plan could take at the device's peak rates");
  if (memory > 0)
    gtk_widget_set_tooltip_text (fb_figures_add (figures, "Peak memory", fb_format_bytes (memory)),
                                 "Inputs, results, intermediates and workspace. The Memory tab "
                                 "lists those that are alive at once.");
  if (passes)
    fb_widget_set_tip (
      fb_figures_add (figures, "Kept between",
                      fb_format_bytes (fb_json_get_real (passes, "saved_bytes", 0))),
      "What the forward pass writes and the backward pass reads");
  if (time > 0 && before > 0)
    fb_figures_add (figures, "Before the edit", fb_format_time (before));
  if (fb_json_length (fb_json_get_array (report, "nondeterministic")) > 0)
    add_nondeterminism (box, fb_json_get_array (report, "nondeterministic"));
}

void
fb_run_overview (GtkWidget *box, FbRunner *runner)
{
  JsonObject *report = fb_runner_get_report (runner);

  fb_baseline_card (box, runner);
  add_totals (box, runner, report);
  if (fb_runner_count_foreign_pins (runner) > 0) {
    GtkWidget *card = add_card (box, "doubtful", "Pins from other hardware are not used",
                                "They stay in the file for the device that they were made on.");

    g_signal_connect_swapped (fb_box_add (card, fb_button_new ("Remove Them", NULL, NULL)),
                              "clicked", G_CALLBACK (fb_runner_drop_foreign_pins), runner);
  }
  add_all_reasons (box, runner);
  add_verdicts (box, runner, report);
  if (fb_runner_only_plans (runner))
    fb_box_add (box, fb_prose_new ("Planned from a device profile: nothing was run, and "
                                   "estimates stand in place of times.",
                                   "dim-label"));
  if (g_str_equal (fb_json_get_string (fb_json_get_object (report, "device"), "kind", ""), "cpu"))
    fb_box_add (box, fb_prose_new ("To see how cuDNN would fuse this graph, choose a GPU or a "
                                   "device profile in the header bar.",
                                   "dim-label"));
}

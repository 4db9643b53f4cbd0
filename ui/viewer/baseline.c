/* The whole run beside the baseline. */
#include "base/text.h"
#include "run/analysis.h"
#include "run/groups.h"
#include "viewer/details.h"
#include "viewer/parts.h"

#define MAX_OUTPUTS 6

void
fb_change_show (GtkWidget *label, double now, double before, double noise)
{
  gboolean changed = now > 0 && before > 0 && fabs (now / before - 1) > noise;
  g_autofree char *text = changed ? fb_format_change (now, before) : NULL;

  gtk_label_set_text (GTK_LABEL (label), text ? text : "none");
  fb_widget_set_class (label, "success", text && now < before);
  fb_widget_set_class (label, "error", text && now > before);
  fb_widget_set_class (label, "dim-label", !text);
}

static void
add_cost (GtkWidget *figures, const char *name, char *(*format) (double), double now, double before,
          double noise)
{
  if (now <= 0 || before <= 0)
    return;

  g_autofree char *from = format (before), *to = format (now);
  g_autofree char *title = g_strdup_printf ("%s: %s → %s", name, from, to);
  g_autofree char *id = g_strconcat (name, " change", NULL);
  GtkWidget *label = fb_figures_add (figures, title, NULL);

  gtk_widget_set_name (label, id);
  fb_change_show (label, now, before, noise);
}

static char *
describe_output (JsonObject *answer, const char *id)
{
  JsonObject *entry = fb_json_get_object (fb_json_get_object (answer, "nodes"), id);
  double difference = fb_json_get_real (entry, "rel_l2", 0);
  g_autofree char *number = fb_format_real (difference, 3);

  if (!entry)
    return g_strdup ("new, or of another shape");
  return difference == 0 ? g_strdup ("equal") : g_strconcat ("relative L2 ", number, NULL);
}

static void
add_values (GtkWidget *card, GtkWidget *figures, FbRunner *runner)
{
  const FbSurvey *survey = fb_runner_get_differences (runner);
  guint count = 0;

  if (survey->failure)
    fb_box_add (card, fb_prose_new (survey->failure, "error"));
  else if (survey->run && !survey->answer)
    fb_box_add (card, fb_label_new ("Comparing the values…", "dim-label"));
  if (!survey->answer)
    return;
  FB_JSON_EACH_MEMBER (id, output, fb_json_get_object (fb_runner_get_report (runner), "outputs"))
    if (count++ < MAX_OUTPUTS)
      fb_figures_add (figures, id, describe_output (survey->answer, id));
  fb_box_add (card, fb_button_new ("Colour What Changed", "run.colour", "difference"));
}

void
fb_baseline_card (GtkWidget *box, FbRunner *runner)
{
  const FbBaseline *baseline = fb_runner_get_baseline (runner);

  if (!baseline)
    return;

  gboolean comparing = fb_runner_is_comparing (runner);
  GtkWidget *card = fb_box_add (box, fb_column_new (2)), *head = fb_box_add (card, fb_row_new (6));
  const char *title = comparing ? "Against the baseline" : "This run is the baseline";

  gtk_widget_add_css_class (card, "result-card");
  gtk_widget_set_hexpand (fb_box_add (head, fb_label_new (title, "heading")), TRUE);
  fb_box_add (head, fb_button_new ("Drop", "run.drop-baseline", NULL));
  if (!comparing) {
    fb_box_add (card, fb_prose_new ("Edit the graph to see what changes.", "dim-label"));
    return;
  }

  GtkWidget *figures = fb_box_add (card, fb_figures_new (1));
  g_autoptr (FbCost) costs = fb_costs_new (runner, FB_COSTS_BY_BLOCK);

  fb_costs_compare (costs, baseline->costs[FB_COSTS_BY_BLOCK]);
  add_cost (figures, "Time", fb_format_time, fb_runner_get_time (runner), baseline->time_us,
            fb_cost_changed_by_chance (costs) ? INFINITY : fb_runner_get_noise (runner));
  add_cost (figures, "Memory", fb_format_bytes, fb_report_memory (fb_runner_get_report (runner)),
            baseline->memory, 0);
  add_values (card, figures, runner);
}

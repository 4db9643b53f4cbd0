#include "viewer/panels.h"

#include "base/text.h"
#include "viewer/chart.h"
#include "viewer/parts.h"
#include "viewer/plane.h"

static GtkWidget *
jump_button_new (const char *label, gint64 position)
{
  GtkWidget *button = fb_button_new (label, NULL, NULL);

  gtk_actionable_set_action_target (GTK_ACTIONABLE (button), "x", position);
  gtk_actionable_set_action_name (GTK_ACTIONABLE (button), "tensor.jump");
  return button;
}

/* Returns the row for its buttons. */
static GtkWidget *
add_alarm (GtkWidget *box, gint64 count, const char *one, const char *many, const char *style)
{
  GtkWidget *card = fb_box_add (box, fb_column_new (4));
  g_autofree char *number = fb_format_count (count);
  g_autofree char *text = g_strdup_printf ("%s %s", number, count == 1 ? one : many);

  gtk_widget_add_css_class (card, "result-card");
  gtk_widget_add_css_class (card, style);
  fb_box_add (card, fb_label_new (text, "heading"));
  return fb_box_add (card, fb_row_new (6));
}

void
fb_health_panel (GtkWidget *box, const FbSummary *summary, gboolean traceable)
{
  const FbStats *stats = &summary->stats;
  const char *const names[] = { "Min", "Max", "Mean", "Deviation" };
  const double values[] = { stats->min, stats->max, stats->mean, stats->deviation };

  if (stats->nan > 0) {
    GtkWidget *buttons = add_alarm (box, stats->nan, "NaN", "NaNs", "bad");

    fb_box_add (buttons, jump_button_new ("Go to First", stats->first_nan));
    if (traceable)
      fb_box_add (buttons, fb_button_new ("Find Source", "tensor.trace", NULL));
  }
  if (stats->inf > 0) {
    GtkWidget *buttons = add_alarm (box, stats->inf, "infinity", "infinities", "doubtful");

    fb_box_add (buttons, jump_button_new ("Go to First", stats->first_inf));
    if (traceable && stats->nan == 0)
      fb_box_add (buttons, fb_button_new ("Find Source", "tensor.trace", NULL));
  }

  GtkWidget *figures = fb_box_add (box, fb_figures_new (1));
  for (guint i = 0; i < G_N_ELEMENTS (names); i++)
    fb_figures_add (figures, names[i],
                    isnan (values[i]) ? g_strdup ("–") : fb_format_rounded (values[i], 6));
  fb_figures_add (figures, "Zeros", fb_format_count (stats->zero));
  if (!fb_dtype_is_float (summary->type.dtype))
    return;
  gtk_widget_set_tooltip_text (
    fb_figures_add (figures, "Saturated", fb_format_count (stats->saturated)),
    "Values of the largest magnitude that the dtype holds");
  if (stats->nan == 0 || stats->inf == 0)
    fb_figures_add (figures,
                    stats->nan   ? "Infinities"
                    : stats->inf ? "NaNs"
                                 : "NaN or inf",
                    g_strdup ("0"));
}

static void
add_worst (GtkWidget *box, FbStudy *study, FbMeasure measure)
{
  static const char *const names[] = { "Worst absolute", "Worst relative", "Worst in ULPs" };
  const __typeof__ (*study->difference.worst) *worst = &study->difference.worst[measure];
  GtkWidget *row = fb_box_add (box, fb_row_new (8));
  g_autofree char *error = fb_format_rounded (worst->error, 3);

  gtk_widget_set_hexpand (fb_box_add (row, fb_label_new (names[measure], "dim-label")), TRUE);
  gtk_widget_set_name (fb_box_add (row, fb_label_new (error, "numeric")), names[measure]);
  if (worst->error == 0)
    return;

  g_autofree char *index = fb_format_position (&study->found.summary.type, worst->position);
  g_autofree char *found = fb_format_rounded (worst->found, 9);
  g_autofree char *expected = fb_format_rounded (worst->expected, 9);
  g_autofree char *tooltip = g_strdup_printf ("At %s: %s in place of %s", index, found, expected);
  GtkWidget *button = fb_box_add (row, jump_button_new (NULL, worst->position));

  gtk_button_set_icon_name (GTK_BUTTON (button), "find-location-symbolic");
  gtk_widget_add_css_class (button, "flat");
  gtk_widget_set_tooltip_text (button, tooltip);
  fb_widget_set_label (button, tooltip);
}

static void
add_difference (GtkWidget *panel, FbStudy *study)
{
  const FbDifference *difference = &study->difference;

  if (difference->unlike > 0)
    fb_box_add (add_alarm (panel, difference->unlike, "cell is finite in just one",
                           "cells are finite in just one", "bad"),
                jump_button_new ("Go to First", difference->first_unlike));
  if (difference->worst[FB_MEASURE_ABSOLUTE].position < 0)
    return;
  if (difference->worst[FB_MEASURE_ABSOLUTE].error == 0) {
    fb_box_add (
      panel, fb_label_new (difference->unlike ? "The other cells are equal" : "Every cell is equal",
                           "success"));
    return;
  }

  GtkWidget *rows = fb_box_add (panel, fb_column_new (0));
  gtk_widget_add_css_class (rows, "figures");
  for (FbMeasure measure = 0; measure < FB_N_MEASURES; measure++)
    add_worst (rows, study, measure);
  fb_figures_add (fb_box_add (rows, fb_figures_new (1)), "Relative L2, in all",
                  fb_format_rounded (difference->rel_l2, 3));
}

void
fb_comparison_panel (GtkWidget *box, FbStudy *study)
{
  const char *problem = study->expected.problem ? study->expected.problem : study->error.problem;

  const char *keeps = study->against == FB_AGAINST_REFERENCE
                        ? "It keeps the inputs as stored and written dtypes of 16 bits or more, "
                          "and rounds nothing to FP8."
                      : study->against == FB_AGAINST_ROUNDED
                        ? "It keeps the inputs as stored, written dtypes, and each rounding to FP8."
                        : NULL;

  if (!study->expected.handle)
    return;

  GtkWidget *panel = fb_box_add (box, fb_column_new (4));
  g_autofree char *title = g_strconcat ("Against ", study->against_name, NULL);

  gtk_widget_set_tooltip_text (fb_box_add (panel, fb_label_new (title, "heading")), title);
  if (problem)
    fb_box_add (panel, fb_prose_new (problem, "error"));
  else if (study->compared)
    add_difference (panel, study);
  else
    fb_box_add (panel, fb_label_new ("Comparing…", "dim-label"));
  if (keeps && !fb_runner_get_inspected (study->runner, NULL))
    fb_box_add (panel, fb_prose_new (keeps, "caption dim-label"));
}

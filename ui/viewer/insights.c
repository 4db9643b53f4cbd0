/* The FP8 and MoE panels. */

#include "base/text.h"
#include "graph/flatten.h"
#include "run/gradients.h"
#include "run/groups.h"
#include "viewer/chart.h"
#include "viewer/panels.h"
#include "viewer/parts.h"

static gboolean
is_op (const FbNode *node, const char *name)
{
  return node && node->op && !node->bypass && g_str_equal (node->op->name, name);
}

/* The last node with an entry that @probed is, or reads. */
static const FbNode *
find_nearest (FbGraph *graph, JsonObject *entries, FbNode *probed)
{
  FbNode *best = NULL;

  FB_JSON_EACH_MEMBER (id, entry, entries) {
    FbNode *node = fb_graph_find (graph, id);

    if (node && fb_graph_depends_on (graph, probed, node)
        && (!best || fb_graph_depends_on (graph, node, best)))
      best = node;
  }
  return best;
}

static GtkWidget *
add_panel (GtkWidget *box, const char *title, const char *id)
{
  GtkWidget *panel = fb_box_add (box, fb_column_new (4));
  g_autofree char *text = g_strdup_printf ("%s %s", title, id);

  fb_box_add (panel, fb_label_new (text, "heading"));
  return panel;
}

static void
add_fp8 (GtkWidget *box, const FbNode *node, JsonObject *insight)
{
  GtkWidget *panel = add_panel (box, "FP8 in", node->id),
            *figures = fb_box_add (panel, fb_figures_new (1));
  double saturated = fb_json_get_real (insight, "saturated", 0);
  double scale = fb_json_get_real (insight, "scale", NAN);

  fb_widget_set_class (fb_figures_add (figures, "Share saturated", fb_format_share (saturated)),
                       "warning", saturated > 0.001);
  fb_figures_add (figures, "Flushed to zero",
                  fb_format_share (fb_json_get_real (insight, "flushed", 0)));
  gtk_widget_set_tooltip_text (
    fb_figures_add (figures, "Error, relative L2",
                    fb_format_real (fb_json_get_real (insight, "rel_l2", NAN), 3)),
    "Against the same values before they are rounded to FP8");
  fb_figures_add (figures, "amax", fb_format_figure (fb_json_get_real (insight, "amax", NAN)));
  if (!(scale > 0) || !(is_op (node, "cast") || is_op (node, "matmul_fp8")))
    return;

  g_autofree char *number = fb_format_figure (scale);
  g_autofree char *tooltip =
    g_strdup_printf ("Multiply by %s, so that the largest value just fits", number);

  gtk_widget_set_tooltip_text (
    fb_box_add (panel, fb_button_new ("Set Scale from amax", "tensor.set-scale", node->id)),
    tooltip);
}

#define BARS_LEFT 36

static void
draw_experts (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer rows)
{
  g_auto (FbPlot) plot = fb_plot (GTK_WIDGET (area), cr);
  guint count = fb_json_length (rows);
  double pitch = (double)(width - BARS_LEFT) / count, gap = pitch > 5 ? MAX (1, pitch / 6) : 0;
  double total = 0;
  FbAxis y = { 0, 1, height - 16, 6 };

  FB_JSON_EACH (entry, rows) {
    y.high = MAX (y.high, fb_json_as_real (entry, 0));
    total += fb_json_as_real (entry, 0);
  }
  for (guint i = 0, step = (guint)MAX (fb_round_step (22 / pitch), 1); i < count; i++) {
    double top = fb_axis_place (&y, fb_json_as_real (fb_json_at (rows, i), 0));
    g_autofree char *label = i % step ? NULL : g_strdup_printf ("%u", i);

    fb_plot_series (&plot, 0, 0.9);
    cairo_rectangle (cr, BARS_LEFT + i * pitch + gap / 2, top, pitch - gap, y.from - top);
    cairo_fill (cr);
    fb_plot_ink (&plot, 0.6);
    if (label)
      fb_plot_text (&plot, label, BARS_LEFT + (i + 0.5) * pitch, y.from + 2, 0.5, 0);
  }

  g_autofree char *most = g_strdup_printf ("%.0f", y.high);
  double mean = fb_axis_place (&y, total / count);

  fb_plot_text (&plot, most, BARS_LEFT - 4, y.to, 1, 0.5);
  if (mean - y.to > 11)
    fb_plot_text (&plot, "mean", BARS_LEFT - 4, mean, 1, 0.5);
  fb_plot_line (&plot, BARS_LEFT, y.from, width, y.from);
  fb_plot_dash (&plot, TRUE);
  fb_plot_line (&plot, BARS_LEFT, mean, width, mean);
}

static gboolean
on_expert_tooltip (GtkWidget *area, int x, int y, gboolean keyboard, GtkTooltip *tooltip,
                   JsonArray *rows)
{
  guint expert = MAX (x - BARS_LEFT, 0) * fb_json_length (rows)
                 / MAX (gtk_widget_get_width (area) - BARS_LEFT, 1);
  g_autofree char *count = fb_format_count (fb_json_as_int (fb_json_at (rows, expert), 0));
  g_autofree char *text = g_strdup_printf ("Expert %u: %s rows", expert, count);

  gtk_tooltip_set_text (tooltip, text);
  return x >= BARS_LEFT;
}

static void
add_moe (GtkWidget *box, const FbNode *node, JsonObject *insight)
{
  JsonArray *rows = fb_json_get_array (insight, "rows");

  if (fb_json_length (rows) == 0)
    return;

  GtkWidget *panel = add_panel (box, "Rows per expert in", node->id);
  GtkWidget *area = fb_box_add (
    panel, g_object_new (GTK_TYPE_DRAWING_AREA, "content-height", 80, "has-tooltip", TRUE, NULL));
  GtkWidget *figures = fb_box_add (panel, fb_figures_new (2));
  g_autofree char *imbalance = fb_format_real (fb_json_get_real (insight, "imbalance", NAN), 3);

  fb_widget_set_label (area, "Rows per expert");
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (area), draw_experts, json_array_ref (rows),
                                  (GDestroyNotify)json_array_unref);
  g_signal_connect (area, "query-tooltip", G_CALLBACK (on_expert_tooltip), rows);
  gtk_widget_set_tooltip_text (
    fb_figures_add (figures, "Imbalance", g_strconcat (imbalance, "×", NULL)),
    "The busiest expert's rows over the mean");
  fb_figures_add (figures, "Empty", fb_format_count (fb_json_get_int (insight, "empty", 0)));
}

void
fb_insight_panels (GtkWidget *box, FbRunner *runner)
{
  static const struct {
    const char *key;
    void (*add) (GtkWidget *box, const FbNode *node, JsonObject *insight);
  } kinds[] = { { "fp8", add_fp8 }, { "moe", add_moe } };
  FbGraph *root = fb_document_get_graph (fb_runner_get_document (runner));
  const char *probe = fb_runner_get_inspected (runner, NULL) || fb_runner_get_probed_loss (runner)
                        ? NULL
                        : fb_runner_get_probe (runner);

  for (guint i = 0; probe && i < G_N_ELEMENTS (kinds); i++) {
    JsonObject *entries = fb_json_get_object (fb_runner_get_report (runner), kinds[i].key);
    FbGraph *flat = entries ? fb_graph_get_flat (root) : NULL;
    FbNode *probed = flat ? fb_graph_find_port (flat, probe, &(int){ 0 }, NULL) : NULL;
    const FbNode *node = probed ? find_nearest (flat, entries, probed) : NULL;

    if (node)
      kinds[i].add (box, node, fb_json_get_object (entries, node->id));
  }
}

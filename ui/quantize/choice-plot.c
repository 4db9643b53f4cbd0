#include "quantize/choice-plot.h"

#include "base/text.h"
#include "viewer/chart.h"
#include "widgets.h"

#include <string.h>

/* Errors further below the largest are drawn at the axis. */
#define MOST_DECADES 4
#define REACH 14
#define ACCENT 0
#define ALARM 1

struct _FbChoicePlot {
  GtkDrawingArea parent_instance;

  GArray *points;
  FbChoicePoint baseline; /* its figures are 0 until it is measured */
  int marked;             /* or -1 */
  double budget;
  gboolean uses_bytes;
};

G_DEFINE_FINAL_TYPE (FbChoicePlot, fb_choice_plot, GTK_TYPE_DRAWING_AREA)

char *
fb_format_error (double error)
{
  g_autofree char *number = fb_format_rounded (error * 100, 3);

  return isfinite (error) ? g_strconcat (number, "%", NULL) : g_strdup ("not finite");
}

static int
find_point (FbChoicePlot *self, const FbQuantRecipe *recipe, GPtrArray *products)
{
  for (guint i = 0; products && i < self->points->len; i++) {
    const FbChoicePoint *point = &g_array_index (self->points, FbChoicePoint, i);

    if (point->recipe == recipe && point->products->len == products->len
        && memcmp (point->products->pdata, products->pdata, products->len * sizeof (gpointer)) == 0)
      return (int)i;
  }
  return -1;
}

void
fb_choice_plot_reset (FbChoicePlot *self, double budget)
{
  g_array_set_size (self->points, 0);
  self->baseline = (FbChoicePoint){ 0 };
  self->marked = -1;
  self->budget = budget;
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

void
fb_choice_plot_add (FbChoicePlot *self, JsonObject *report, GPtrArray *products,
                    double bytes_elsewhere)
{
  const FbQuantRecipe *recipe =
    fb_quant_recipe_find (fb_json_get_string (report, "recipe", ""), NULL);

  FB_JSON_EACH_OBJECT (choice, fb_json_get_array (report, "choices")) {
    g_autoptr (GPtrArray) picked = fb_choice_list_products (choice, products);
    int known = find_point (self, recipe, picked);
    FbChoicePoint point = { recipe,
                            NULL,
                            g_str_equal (fb_json_get_string (choice, "kind", ""), "part"),
                            fb_json_get_real (choice, "rel_l2", 0),
                            fb_json_get_real (choice, "time_us", 0),
                            fb_json_get_real (choice, "weight_bytes", 0) + bytes_elsewhere };

    if (picked->len == 0) {
      self->baseline = point;
    } else if (known >= 0) {
      g_array_index (self->points, FbChoicePoint, known).time_us = point.time_us;
    } else {
      point.products = g_steal_pointer (&picked);
      g_array_append_val (self->points, point);
    }
  }
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

void
fb_choice_plot_mark (FbChoicePlot *self, const FbQuantRecipe *recipe, GPtrArray *products)
{
  self->marked = find_point (self, recipe, products);
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

void
fb_choice_plot_use_bytes (FbChoicePlot *self, gboolean uses_bytes)
{
  self->uses_bytes = uses_bytes;
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

GArray *
fb_choice_plot_get_points (FbChoicePlot *self)
{
  return self->points;
}

/* Bytes are plotted as a share of the baseline's, which has round ticks at any size. */
static double
cost_of (FbChoicePlot *self, const FbChoicePoint *point)
{
  return self->uses_bytes ? point->weight_bytes / self->baseline.weight_bytes : point->time_us;
}

static void
measure (FbChoicePlot *self, FbAxis *x, FbAxis *y)
{
  GtkWidget *widget = GTK_WIDGET (self);
  double low = self->budget > 0 ? self->budget : INFINITY,
         high = self->budget > 0 ? self->budget : 0;

  *x = (FbAxis){ cost_of (self, &self->baseline),
                 cost_of (self, &self->baseline),
                 58,
                 gtk_widget_get_width (widget) - 16,
                 0,
                 self->uses_bytes ? fb_format_error : fb_format_time };
  for (FB_IN (FbChoicePoint, point, self->points)) {
    x->low = MIN (x->low, cost_of (self, point));
    x->high = MAX (x->high, cost_of (self, point));
    if (point->error > 0 && isfinite (point->error)) {
      low = MIN (low, point->error);
      high = MAX (high, point->error);
    }
  }

  double margin = MAX (x->high - x->low, x->high / 10) / 8;
  x->low = MAX (x->low - margin, 0);
  x->high += margin;
  high = high > 0 ? pow (10, ceil (log10 (high * 1.3))) : 0.1;
  low = CLAMP (pow (10, floor (log10 (low / 1.3))), high / pow (10, MOST_DECADES), high / 10);
  *y = (FbAxis){ low, high, gtk_widget_get_height (widget) - 22, 10, 10, fb_format_error };
}

static graphene_point_t
place (FbChoicePlot *self, const FbAxis *x, const FbAxis *y, const FbChoicePoint *point)
{
  return GRAPHENE_POINT_INIT (fb_axis_place (x, cost_of (self, point)),
                              fb_axis_place (y, CLAMP (point->error, y->low, y->high)));
}

graphene_point_t
fb_choice_plot_locate (FbChoicePlot *self, const FbChoicePoint *point)
{
  FbAxis x, y;

  measure (self, &x, &y);
  return place (self, &x, &y, point);
}

static void
draw_guides (FbChoicePlot *self, const FbPlot *plot, const FbAxis *x, const FbAxis *y)
{
  double at = fb_axis_place (x, cost_of (self, &self->baseline));
  gboolean is_left = at < (x->from + x->to) / 2;

  fb_plot_dash (plot, TRUE);
  if (self->budget > 0) {
    double level = fb_axis_place (y, MAX (self->budget, y->low));

    fb_plot_series (plot, ALARM, 0.07);
    cairo_rectangle (plot->cr, x->from, y->to, x->to - x->from, level - y->to);
    cairo_fill (plot->cr);
    fb_plot_series (plot, ALARM, 1);
    fb_plot_line (plot, x->from, level, x->to, level);
    fb_plot_text (plot, "over the budget", (x->from + x->to) / 2, y->to + 2, 0.5, 0);
  }
  fb_plot_ink (plot, 0.55);
  fb_plot_line (plot, at, y->from, at, y->to);
  fb_plot_text (plot, "as it is", at + (is_left ? -5 : 5), y->to + 2, is_left, 0);
  fb_plot_dash (plot, FALSE);
}

static void
draw_point (FbChoicePlot *self, const FbPlot *plot, const FbChoicePoint *point, graphene_point_t at)
{
  gboolean is_marked = point - (FbChoicePoint *)self->points->data == self->marked;

  if (point->is_part && !is_marked)
    fb_plot_ink (plot, 0.3);
  else
    fb_plot_series (plot, point->error > self->budget ? ALARM : ACCENT, 1);
  cairo_arc (plot->cr, at.x, at.y, point->is_part && !is_marked ? 3 : 4.5, 0, 2 * G_PI);
  cairo_fill (plot->cr);
  if (is_marked) {
    cairo_set_line_width (plot->cr, 2);
    cairo_arc (plot->cr, at.x, at.y, 8.5, 0, 2 * G_PI);
    cairo_stroke (plot->cr);
  }
}

/* To the right of its point, or wherever else no other name or point is. */
static void
draw_name (const FbPlot *plot, const char *name, graphene_point_t at, GArray *taken)
{
  float width = (float)fb_plot_measure (plot, name), height = 13;
  const graphene_rect_t tries[] = {
    GRAPHENE_RECT_INIT (at.x + 12, at.y - height / 2, width, height),
    GRAPHENE_RECT_INIT (at.x - 12 - width, at.y - height / 2, width, height),
    GRAPHENE_RECT_INIT (at.x - width / 2, at.y - 10 - height, width, height),
    GRAPHENE_RECT_INIT (at.x - width / 2, at.y + 10, width, height),
  };

  for (gsize i = 0; i < G_N_ELEMENTS (tries); i++) {
    gboolean is_free = TRUE;

    for (FB_IN (graphene_rect_t, other, taken))
      is_free &= !graphene_rect_intersection (other, &tries[i], NULL);
    if (is_free) {
      fb_plot_ink (plot, 0.85);
      fb_plot_text (plot, name, tries[i].origin.x, tries[i].origin.y + height / 2, 0, 0.5);
      g_array_append_val (taken, tries[i]);
      return;
    }
  }
}

static void
draw (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  FbChoicePlot *self = FB_CHOICE_PLOT (area);
  g_auto (FbPlot) plot = fb_plot (GTK_WIDGET (area), cr);
  g_autoptr (GArray) taken = g_array_new (FALSE, FALSE, sizeof (graphene_rect_t));
  FbAxis x, y;

  if (self->baseline.weight_bytes == 0) {
    fb_plot_ink (&plot, 0.55);
    fb_plot_text (&plot, "Each choice that is measured appears here", width / 2.0, height / 2.0,
                  0.5, 0.5);
    return;
  }
  measure (self, &x, &y);
  fb_plot_axes (&plot, &x, &y);
  draw_guides (self, &plot, &x, &y);
  for (int is_part = TRUE; is_part >= FALSE; is_part--)
    for (FB_IN (FbChoicePoint, point, self->points)) {
      graphene_point_t at = place (self, &x, &y, point);

      if (point->is_part != is_part)
        continue;
      draw_point (self, &plot, point, at);
      g_array_append_vals (taken, &GRAPHENE_RECT_INIT (at.x - 5, at.y - 5, 10, 10), 1);
    }
  g_array_append_vals (taken, &GRAPHENE_RECT_INIT (width, 0, width, height), 1);
  for (FB_IN (FbChoicePoint, point, self->points))
    if (isnan (self->budget))
      draw_name (&plot, point->recipe->name, place (self, &x, &y, point), taken);
}

static const FbChoicePoint *
find_near (FbChoicePlot *self, double px, double py)
{
  const FbChoicePoint *nearest = NULL;
  double least = REACH;
  FbAxis x, y;

  measure (self, &x, &y);
  for (FB_IN (FbChoicePoint, point, self->points)) {
    graphene_point_t at = place (self, &x, &y, point);
    double distance = hypot (at.x - px, at.y - py);

    if (distance < least) {
      least = distance;
      nearest = point;
    }
  }
  return nearest;
}

static gboolean
query_tooltip (GtkWidget *widget, int x, int y, gboolean keyboard, GtkTooltip *tooltip)
{
  const FbChoicePoint *point = find_near (FB_CHOICE_PLOT (widget), x, y);

  if (!point)
    return FALSE;

  const char *first = ((FbProduct *)point->products->pdata[0])->path;
  g_autofree char *what = point->products->len == 1
                            ? g_strdup (first)
                            : g_strdup_printf ("%s and %u more", first, point->products->len - 1);
  g_autofree char *error = fb_format_error (point->error), *time = fb_format_time (point->time_us);
  g_autofree char *bytes = fb_format_bytes (point->weight_bytes);
  g_autofree char *text =
    g_strdup_printf ("%s for %s\nError %s · %s · %s of weights\nClick to choose it",
                     point->recipe->name, what, error, time, bytes);
  gtk_tooltip_set_text (tooltip, text);
  return TRUE;
}

static void
on_released (GtkGestureClick *click, int count, double x, double y, FbChoicePlot *self)
{
  const FbChoicePoint *point = find_near (self, x, y);

  if (point)
    g_signal_emit_by_name (self, "picked", point);
}

static void
fb_choice_plot_finalize (GObject *object)
{
  g_array_unref (FB_CHOICE_PLOT (object)->points);
  G_OBJECT_CLASS (fb_choice_plot_parent_class)->finalize (object);
}

static void
fb_choice_plot_class_init (FbChoicePlotClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = fb_choice_plot_finalize;
  GTK_WIDGET_CLASS (klass)->query_tooltip = query_tooltip;
  g_signal_new ("picked", FB_TYPE_CHOICE_PLOT, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE,
                1, G_TYPE_POINTER);
}

static void
point_clear (FbChoicePoint *point)
{
  g_ptr_array_unref (point->products);
}

static void
fb_choice_plot_init (FbChoicePlot *self)
{
  GtkGesture *click = gtk_gesture_click_new ();

  self->points = g_array_new (FALSE, FALSE, sizeof (FbChoicePoint));
  g_array_set_clear_func (self->points, (GDestroyNotify)point_clear);
  fb_choice_plot_reset (self, NAN);
  g_signal_connect (click, "released", G_CALLBACK (on_released), self);
  gtk_widget_add_controller (GTK_WIDGET (self), GTK_EVENT_CONTROLLER (click));
  gtk_widget_set_has_tooltip (GTK_WIDGET (self), TRUE);
  fb_widget_set_label (GTK_WIDGET (self), "Error of the choices");
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self), draw, NULL, NULL);
}

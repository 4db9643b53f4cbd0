#include "viewer/sweep-plot.h"

#include "base/json.h"
#include "base/text.h"
#include "run/groups.h"
#include "viewer/chart.h"
#include "viewer/parts.h"

/* An axis whose values span more than this factor is logarithmic. */
#define WIDE 24
/* There are no more colours than this. */
#define MAX_LEGEND 6
/* For the entries that follow the curves' own. */
#define LEGEND_SPARE 70

typedef struct {
  double x, time, floor;
  guint curve;
  gboolean failed;
  JsonObject *json;
} Point;

struct _FbSweepPlot {
  GtkDrawingArea parent_instance;

  char *dim;
  GArray *points;    /* by curve, then by x */
  GPtrArray *curves; /* their names */
};

G_DEFINE_FINAL_TYPE (FbSweepPlot, fb_sweep_plot, GTK_TYPE_DRAWING_AREA)

/* The dimension with the most values. */
static char *
choose_dim (JsonArray *points)
{
  JsonObject *first = fb_json_get_object (fb_json_as_object (fb_json_at (points, 0)), "dims");
  const char *chosen = "";
  guint most = 0;

  FB_JSON_EACH_MEMBER (name, value, first) {
    g_autoptr (GHashTable) values = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);

    FB_JSON_EACH_OBJECT (point, points)
      g_hash_table_add (
        values,
        fb_format_real (fb_json_get_real (fb_json_get_object (point, "dims"), name, 0), 15));
    if (g_hash_table_size (values) > most) {
      most = g_hash_table_size (values);
      chosen = name;
    }
  }
  return g_strdup (chosen);
}

/* "M = 4, K = 8", leaving out @but. */
static char *
format_dims (JsonObject *point, const char *but)
{
  GString *text = g_string_new (NULL);

  FB_JSON_EACH_MEMBER (name, value, fb_json_get_object (point, "dims")) {
    g_autofree char *number = fb_format_real (fb_json_as_real (value, NAN), 15);

    if (!g_str_equal (name, but))
      g_string_append_printf (text, "%s%s = %s", text->len ? ", " : "", name, number);
  }
  return g_string_free (text, FALSE);
}

static int
compare_points (gconstpointer first, gconstpointer second)
{
  const Point *a = first, *b = second;

  return a->curve != b->curve ? (a->curve > b->curve ? 1 : -1) : (a->x > b->x) - (a->x < b->x);
}

void
fb_sweep_plot_show (FbSweepPlot *self, JsonArray *points)
{
  g_autoptr (GHashTable) curves = g_hash_table_new (g_str_hash, g_str_equal);

  g_free (self->dim);
  self->dim = choose_dim (points);
  g_array_set_size (self->points, 0);
  g_ptr_array_set_size (self->curves, 0);
  FB_JSON_EACH_OBJECT (json, points) {
    g_autofree char *name = format_dims (json, self->dim);

    if (!g_hash_table_contains (curves, name)) {
      g_ptr_array_add (self->curves, g_strdup (name));
      g_hash_table_insert (curves, self->curves->pdata[self->curves->len - 1],
                           GUINT_TO_POINTER (self->curves->len - 1));
    }

    Point point = {
      .x = fb_json_get_real (fb_json_get_object (json, "dims"), self->dim, 0),
      .time = fb_json_get_real (json, "time_us", NAN),
      .floor = fb_json_get_real (json, "floor_us", NAN),
      .curve = GPOINTER_TO_UINT (g_hash_table_lookup (curves, name)),
      .failed = !fb_json_get_bool (json, "pending", FALSE) && !fb_json_get_bool (json, "ok", FALSE),
      .json = json_object_ref (json),
    };
    g_array_append_val (self->points, point);
  }
  g_array_sort (self->points, compare_points);
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

static char *
format_whole (double value)
{
  return fb_format_real (value, 9);
}

static char *
format_duration (double us)
{
  double unit = us >= 1e6 ? 1e6 : us >= 1e3 ? 1e3 : 1;
  g_autofree char *number = fb_format_figure (us / unit);

  return g_strconcat (number,
                      us == 0       ? NULL
                      : unit == 1   ? " µs"
                      : unit == 1e3 ? " ms"
                                    : " s",
                      NULL);
}

static void
measure (FbSweepPlot *self, FbAxis *x, FbAxis *y)
{
  GtkWidget *widget = GTK_WIDGET (self);

  *x = (FbAxis){ INFINITY, -INFINITY, 64, gtk_widget_get_width (widget) - 28, 0, format_whole };
  *y = (FbAxis){ INFINITY, 0, gtk_widget_get_height (widget) - 38, 30, 0, format_duration };
  for (guint i = 0; i < self->points->len; i++) {
    const Point *point = &g_array_index (self->points, Point, i);

    x->low = MIN (x->low, point->x);
    x->high = MAX (x->high, point->x);
    y->low = fmin (y->low, fmin (point->time, point->floor > 0 ? point->floor : NAN));
    y->high = fmax (y->high, fmax (point->time, point->floor));
  }

  /* Evenly spaced values read best on an even axis, however wide, and doublings on the other. */
  const Point *first = &g_array_index (self->points, Point, 0);
  gboolean even = self->points->len > 2 && first[2].x - first[1].x == first[1].x - first[0].x;
  gboolean doubling =
    self->points->len > 2 && first[1].x == 2 * first[0].x && first[2].x == 2 * first[1].x;

  x->base = !even && x->low > 0 && (doubling || x->high > WIDE * x->low) ? 2 : 0;
  x->anchor = doubling ? first[0].x : 0;
  y->base = x->base > 0 && y->low > 0 && y->high > WIDE * y->low ? 10 : 0;
  y->low = y->base > 0 ? y->low / 1.5 : 0;
  y->high = y->high > 0 ? y->high * (y->base > 0 ? 1.5 : 1.05) : 1;
}

static void
draw_lines (FbSweepPlot *self, const FbPlot *plot, const FbAxis *x, const FbAxis *y,
            gboolean floors)
{
  const Point *points = (const Point *)self->points->data;

  fb_plot_dash (plot, floors);
  cairo_set_line_width (plot->cr, floors ? 1.25 : 2);
  for (guint i = 0; i < self->points->len; i++) {
    double value = floors ? points[i].floor : points[i].time;

    if (value > 0)
      cairo_line_to (plot->cr, fb_axis_place (x, points[i].x), fb_axis_place (y, value));
    if (!(value > 0) || i + 1 == self->points->len || points[i + 1].curve != points[i].curve) {
      fb_plot_series (plot, points[i].curve, floors ? 0.7 : 1);
      cairo_stroke (plot->cr);
    }
  }
}

static void
draw_cross (const FbPlot *plot, double x, double y)
{
  fb_plot_series (plot, 4, 1);
  fb_plot_line (plot, x - 4, y - 4, x + 4, y + 4);
  fb_plot_line (plot, x - 4, y + 4, x + 4, y - 4);
}

/* Each returns where the next entry starts. */
static double
draw_legend_text (const FbPlot *plot, double x, const char *name)
{
  fb_plot_ink (plot, 0.8);
  fb_plot_text (plot, name, x + 24, 14, 0, 0.5);
  return x + 40 + fb_plot_measure (plot, name);
}

static double
draw_legend_line (const FbPlot *plot, double x, const char *name, gboolean dashed)
{
  fb_plot_dash (plot, dashed);
  fb_plot_line (plot, x, 14, x + 18, 14);
  fb_plot_dash (plot, FALSE);
  return draw_legend_text (plot, x, name);
}

/* Names the curves, as many as fit before @end. */
static double
draw_legend (FbSweepPlot *self, const FbPlot *plot, double at, double end)
{
  for (guint i = 0; i < self->curves->len; i++) {
    const char *name = self->curves->len > 1 ? self->curves->pdata[i] : "Time";

    if (i == MAX_LEGEND || (i > 0 && at + fb_plot_measure (plot, name) > end)) {
      g_autofree char *rest = g_strdup_printf ("and %u more", self->curves->len - i);

      return draw_legend_text (plot, at - 24, rest);
    }
    fb_plot_series (plot, i, 1);
    at = draw_legend_line (plot, at, name, FALSE);
  }
  return at;
}

static void
draw (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  FbSweepPlot *self = FB_SWEEP_PLOT (area);
  g_auto (FbPlot) plot = fb_plot (GTK_WIDGET (area), cr);
  gboolean failed = FALSE, timed = FALSE, floored = FALSE;
  FbAxis x, y;

  if (self->points->len == 0)
    return;
  measure (self, &x, &y);
  fb_plot_axes (&plot, &x, &y);
  fb_plot_ink (&plot, 0.8);
  fb_plot_text (&plot, self->dim, (x.from + x.to) / 2, height - 4, 0.5, 1);
  draw_lines (self, &plot, &x, &y, TRUE);
  draw_lines (self, &plot, &x, &y, FALSE);
  for (guint i = 0; i < self->points->len; i++) {
    const Point *point = &g_array_index (self->points, Point, i);

    failed |= point->failed;
    timed |= point->time > 0;
    floored |= point->floor > 0;
    if (point->failed) {
      draw_cross (&plot, fb_axis_place (&x, point->x), y.from - 7);
    } else if (point->time > 0) {
      fb_plot_series (&plot, point->curve, 1);
      cairo_arc (cr, fb_axis_place (&x, point->x), fb_axis_place (&y, point->time), 3.5, 0,
                 2 * G_PI);
      cairo_fill (cr);
    }
  }

  double at = x.from;
  if (timed || self->curves->len > 1)
    at = draw_legend (self, &plot, at, x.to - LEGEND_SPARE * (1 + floored + failed));
  fb_plot_ink (&plot, 0.6);
  if (floored)
    at = draw_legend_line (&plot, at, timed ? "Floor" : "Floor, not measured", TRUE);
  if (failed) {
    draw_cross (&plot, at + 12, 14);
    draw_legend_text (&plot, at, "Failed");
  }
}

static char *
describe (const Point *point)
{
  g_autofree char *dims = format_dims (point->json, ""),
                  *failure = fb_report_first_error (point->json);
  g_autofree char *time = fb_format_time (point->time), *floor_us = fb_format_time (point->floor);
  GString *text = g_string_new (dims);

  if (point->failed)
    g_string_append_printf (text, "\n%s", failure ? failure : "Failed");
  if (point->time > 0)
    g_string_append_printf (text, "\n%s on %s", time,
                            fb_json_get_string (point->json, "device", ""));
  if (point->floor > 0)
    g_string_append_printf (text, "\nFloor %s", floor_us);
  return g_string_free (text, FALSE);
}

static gboolean
query_tooltip (GtkWidget *widget, int px, int py, gboolean keyboard, GtkTooltip *tooltip)
{
  FbSweepPlot *self = FB_SWEEP_PLOT (widget);
  const Point *nearest = NULL;
  double least = 30;
  FbAxis x, y;

  if (self->points->len == 0)
    return FALSE;
  measure (self, &x, &y);
  for (guint i = 0; i < self->points->len; i++) {
    const Point *point = &g_array_index (self->points, Point, i);
    double value = fmax (point->time, point->floor);
    double distance = hypot (fb_axis_place (&x, point->x) - px,
                             (value > 0 ? fb_axis_place (&y, value) : y.from) - py);

    if (distance < least) {
      least = distance;
      nearest = point;
    }
  }

  g_autofree char *text = nearest ? describe (nearest) : NULL;
  gtk_tooltip_set_text (tooltip, text);
  return text != NULL;
}

static void
fb_sweep_plot_finalize (GObject *object)
{
  FbSweepPlot *self = FB_SWEEP_PLOT (object);

  g_free (self->dim);
  g_array_unref (self->points);
  g_ptr_array_unref (self->curves);
  G_OBJECT_CLASS (fb_sweep_plot_parent_class)->finalize (object);
}

static void
fb_sweep_plot_class_init (FbSweepPlotClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = fb_sweep_plot_finalize;
  GTK_WIDGET_CLASS (klass)->query_tooltip = query_tooltip;
}

static void
point_clear (gpointer data)
{
  json_object_unref (((Point *)data)->json);
}

static void
fb_sweep_plot_init (FbSweepPlot *self)
{
  self->points = g_array_new (FALSE, FALSE, sizeof (Point));
  g_array_set_clear_func (self->points, point_clear);
  self->curves = g_ptr_array_new_with_free_func (g_free);
  gtk_widget_set_has_tooltip (GTK_WIDGET (self), TRUE);
  fb_widget_set_label (GTK_WIDGET (self), "Sweep plot");
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self), draw, NULL, NULL);
}

/* Each group's rate of arithmetic against its arithmetic per byte, under the device's two limits.
 */

#include "base/text.h"
#include "viewer/chart.h"
#include "viewer/details.h"
#include "viewer/parts.h"

typedef struct {
  double flops, bytes; /* the device's peak rates */
  FbAxis x, y;
} Roof;

static char *
format_rate (double value)
{
  g_autofree char *text = fb_format_si (value, "");
  GString *whole = g_string_new (text);

  /* The ticks are powers of ten. */
  g_string_replace (whole, ".00", "", 1);
  g_string_replace (whole, ".0", "", 1);
  return g_string_free (whole, FALSE);
}

/* A group that was only planned stands on the roof. */
static gboolean
get_point (const FbRunGroup *group, double *intensity, double *rate)
{
  double flops = fb_json_get_real (group->json, "flops", 0);
  double time = group->time_us > 0 ? group->time_us : fb_json_get_real (group->json, "floor_us", 0);

  *intensity = flops / fb_json_get_real (group->json, "bytes", 0);
  *rate = flops / time * 1e6;
  return *intensity > 0 && isfinite (*intensity) && *rate > 0 && isfinite (*rate);
}

static Roof
measure (GtkWidget *area, FbRunner *runner)
{
  JsonObject *device = fb_json_get_object (fb_runner_get_report (runner), "device");
  Roof roof = { fb_json_get_real (device, "peak_flops", 0),
                fb_json_get_real (device, "peak_bytes_per_s", 0) };
  double ridge = roof.flops > 0 && roof.bytes > 0 ? roof.flops / roof.bytes : 10, intensity, rate;

  roof.x =
    (FbAxis){ ridge / 100, ridge * 8, 52, gtk_widget_get_width (area) - 16, 10, fb_format_figure };
  roof.y = (FbAxis){ roof.flops > 0 ? roof.flops / 100 : INFINITY,
                     roof.flops * 3,
                     gtk_widget_get_height (area) - 34,
                     6,
                     10,
                     format_rate };
  FB_EACH (FbRunGroup, group, fb_runner_get_groups (runner))
    if (get_point (group, &intensity, &rate)) {
      roof.x.low = MIN (roof.x.low, intensity / 2);
      roof.x.high = MAX (roof.x.high, intensity * 2);
      roof.y.low = MIN (roof.y.low, rate / 3);
      roof.y.high = MAX (roof.y.high, rate * 3);
    }
  return roof;
}

static void
draw_roof (const FbPlot *plot, const Roof *roof)
{
  double start = MAX (roof->x.low, roof->y.low / roof->bytes);
  double ridge = fb_axis_place (&roof->x, roof->flops / roof->bytes),
         top = fb_axis_place (&roof->y, roof->flops);
  g_autofree char *flops = fb_format_si (roof->flops, "FLOP/s"),
                  *bytes = fb_format_si (roof->bytes, "B/s");
  double x = fb_axis_place (&roof->x, start), y = fb_axis_place (&roof->y, start * roof->bytes);

  fb_plot_ink (plot, 0.65);
  cairo_set_line_width (plot->cr, 1.5);
  cairo_move_to (plot->cr, x, y);
  cairo_line_to (plot->cr, ridge, top);
  cairo_line_to (plot->cr, roof->x.to, top);
  cairo_stroke (plot->cr);
  fb_plot_text (plot, flops, roof->x.to, top - 4, 1, 1);
  fb_plot_text (plot, bytes, (x + ridge) / 2 - 6, (y + top) / 2 - 2, 1, 1);
}

/* Whether no other group's point is near enough for their names to collide. */
static gboolean
stands_alone (const Roof *roof, GPtrArray *groups, const FbRunGroup *group, double x, double y)
{
  double intensity, rate;

  FB_EACH (FbRunGroup, other, groups)
    if (other != group && get_point (other, &intensity, &rate)
        && fabs (fb_axis_place (&roof->x, intensity) - x) < 44
        && fabs (fb_axis_place (&roof->y, rate) - y) < 20)
      return FALSE;
  return TRUE;
}

static void
draw (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer runner)
{
  g_auto (FbPlot) plot = fb_plot (GTK_WIDGET (area), cr);
  Roof roof = measure (GTK_WIDGET (area), runner);
  GPtrArray *groups = fb_runner_get_groups (runner);
  double intensity, rate;

  fb_plot_ink (&plot, 0.6);
  if (!(roof.y.low < roof.y.high)) {
    fb_plot_text (&plot, "No group has a rate of arithmetic", width / 2.0, height / 2.0, 0.5, 0.5);
    return;
  }
  fb_plot_text (&plot, "FLOP per byte", (roof.x.from + roof.x.to) / 2, height - 2, 0.5, 1);
  fb_plot_text (&plot, "FLOP/s", roof.x.from + 4, roof.y.to, 0, 0);
  fb_plot_axes (&plot, &roof.x, &roof.y);
  if (roof.flops > 0 && roof.bytes > 0)
    draw_roof (&plot, &roof);
  for (int i = 0; i < (int)groups->len; i++) {
    const FbRunGroup *group = groups->pdata[i];
    gboolean selected = i == fb_runner_get_selected_group (runner);

    if (!get_point (group, &intensity, &rate))
      continue;

    double x = fb_axis_place (&roof.x, intensity), y = fb_axis_place (&roof.y, rate);
    fb_plot_series (&plot, selected, 0.9);
    cairo_arc (cr, x, y, selected ? 6 : 4, 0, 2 * G_PI);
    (group->time_us > 0 ? cairo_fill : cairo_stroke) (cr);
    fb_plot_ink (&plot, 0.8);
    if ((selected || stands_alone (&roof, groups, group, x, y)) && group->nodes[0])
      fb_plot_text (&plot, group->nodes[0], x, y + 6, x > width - 60 ? 1 : 0.5, 0);
  }
}

static int
find_group (GtkWidget *area, FbRunner *runner, double x, double y)
{
  Roof roof = measure (area, runner);
  GPtrArray *groups = fb_runner_get_groups (runner);
  double nearest = 12, intensity, rate;
  int found = -1;

  for (int i = 0; i < (int)groups->len; i++) {
    if (!get_point (groups->pdata[i], &intensity, &rate))
      continue;

    double distance =
      hypot (fb_axis_place (&roof.x, intensity) - x, fb_axis_place (&roof.y, rate) - y);
    if (distance < nearest) {
      nearest = distance;
      found = i;
    }
  }
  return found;
}

static gboolean
on_query_tooltip (GtkWidget *area, int x, int y, gboolean keyboard, GtkTooltip *tooltip,
                  FbRunner *runner)
{
  int index = find_group (area, runner, x, y);

  if (index < 0)
    return FALSE;

  const FbRunGroup *group = fb_runner_get_groups (runner)->pdata[index];
  g_autofree char *nodes = g_strjoinv (", ", group->nodes);
  g_autofree char *text = g_strconcat (nodes, "\n", group->caption, NULL);

  gtk_tooltip_set_text (tooltip, text);
  return TRUE;
}

static void
on_pressed (GtkEventController *click, int n_presses, double x, double y, FbRunner *runner)
{
  fb_runner_select_group (runner,
                          find_group (gtk_event_controller_get_widget (click), runner, x, y));
}

GtkWidget *
fb_roofline_new (FbRunner *runner)
{
  GtkWidget *area =
    g_object_new (GTK_TYPE_DRAWING_AREA, "has-tooltip", TRUE, "content-height", 100, NULL);
  GtkGesture *click = gtk_gesture_click_new ();

  fb_widget_set_label (area, "Roofline");
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (area), draw, fb_widget_keep (area, runner),
                                  NULL);
  g_signal_connect (area, "query-tooltip", G_CALLBACK (on_query_tooltip), runner);
  g_signal_connect (click, "pressed", G_CALLBACK (on_pressed), runner);
  gtk_widget_add_controller (area, GTK_EVENT_CONTROLLER (click));
  return area;
}

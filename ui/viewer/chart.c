#include "viewer/chart.h"

#include "base/text.h"
#include "viewer/colours.h"

FbPlot
fb_plot (GtkWidget *widget, cairo_t *cr)
{
  FbPlot plot = { cr, gtk_widget_create_pango_layout (widget, NULL) };
  g_autoptr (PangoAttrList) attributes = pango_attr_list_new ();

  pango_attr_list_insert (attributes, pango_attr_scale_new (0.76));
  pango_attr_list_insert (attributes, pango_attr_font_features_new ("tnum"));
  pango_layout_set_attributes (plot.layout, attributes);
  gtk_style_context_get_color (gtk_widget_get_style_context (widget), &plot.ink);
  cairo_set_line_width (cr, 1);
  return plot;
}

void
fb_plot_clear (FbPlot *plot)
{
  g_clear_object (&plot->layout);
}

void
fb_plot_ink (const FbPlot *plot, double alpha)
{
  cairo_set_source_rgba (plot->cr, plot->ink.red, plot->ink.green, plot->ink.blue, alpha);
}

void
fb_plot_series (const FbPlot *plot, guint series, double alpha)
{
  static const guint32 on_light[] = { 0x1c71d8, 0xe66100, 0x26a269, 0x9141ac, 0xc01c28, 0x865e3c };
  static const guint32 on_dark[] = { 0x62a0ea, 0xffa348, 0x57e389, 0xdc8add, 0xf66151, 0xcdab8f };
  GdkRGBA colour =
    fb_colour_rgba ((plot->ink.red > 0.5 ? on_dark : on_light)[series % G_N_ELEMENTS (on_dark)]);

  cairo_set_source_rgba (plot->cr, colour.red, colour.green, colour.blue, alpha);
}

double
fb_plot_measure (const FbPlot *plot, const char *text)
{
  int width;

  pango_layout_set_text (plot->layout, text, -1);
  pango_layout_get_pixel_size (plot->layout, &width, NULL);
  return width;
}

void
fb_plot_text (const FbPlot *plot, const char *text, double x, double y, double xalign,
              double yalign)
{
  int width, height;

  pango_layout_set_text (plot->layout, text, -1);
  pango_layout_get_pixel_size (plot->layout, &width, &height);
  cairo_move_to (plot->cr, round (x - width * xalign), round (y - height * yalign));
  pango_cairo_show_layout (plot->cr, plot->layout);
  cairo_new_path (plot->cr);
}

void
fb_plot_line (const FbPlot *plot, double x0, double y0, double x1, double y1)
{
  cairo_move_to (plot->cr, floor (x0) + 0.5, floor (y0) + 0.5);
  cairo_line_to (plot->cr, floor (x1) + 0.5, floor (y1) + 0.5);
  cairo_stroke (plot->cr);
}

void
fb_plot_dash (const FbPlot *plot, gboolean dashed)
{
  cairo_set_dash (plot->cr, (double[]){ 4, 3 }, dashed ? 2 : 0, 0);
}

double
fb_axis_place (const FbAxis *axis, double value)
{
  double fraction = axis->base > 0 ? log (value / axis->low) / log (axis->high / axis->low)
                                   : (value - axis->low) / (axis->high - axis->low);

  return axis->from + (axis->to - axis->from) * (isfinite (fraction) ? fraction : 0.5);
}

double
fb_round_step (double least)
{
  double power = pow (10, floor (log10 (least)));

  return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

#define MAX_TICKS 64

/* At least @gap pixels apart. */
static int
find_ticks (const FbAxis *axis, double gap, double *ticks)
{
  gboolean logarithmic = axis->base > 0;
  double unit = axis->anchor > 0 ? axis->anchor : 1;
  double low = logarithmic ? log (axis->low / unit) / log (axis->base) : axis->low;
  double high = logarithmic ? log (axis->high / unit) / log (axis->base) : axis->high;
  double least = (high - low) * gap / fabs (axis->to - axis->from);
  double step = logarithmic ? ceil (least) : fb_round_step (least);
  int count = 0;

  for (; count < MAX_TICKS; count++) {
    double tick = (ceil (low / step - 1e-9) + count) * step + 0.0;

    if (!(tick <= high + step * 1e-9))
      break;
    ticks[count] = logarithmic ? unit * pow (axis->base, tick) : tick;
  }
  return count;
}

void
fb_plot_axes (const FbPlot *plot, const FbAxis *x, const FbAxis *y)
{
  double ticks[MAX_TICKS];

  for (int i = 0, n = find_ticks (x, MIN (56, (x->to - x->from) / 5.5), ticks); i < n; i++) {
    g_autofree char *label = x->format (ticks[i]);
    double at = fb_axis_place (x, ticks[i]);

    fb_plot_ink (plot, 0.07);
    fb_plot_line (plot, at, y->from, at, y->to);
    fb_plot_ink (plot, 0.6);
    fb_plot_text (plot, label, at, y->from + 3, 0.5, 0);
  }
  for (int i = 0, n = y->format ? find_ticks (y, 24, ticks) : 0; i < n; i++) {
    g_autofree char *label = y->format (ticks[i]);
    double at = fb_axis_place (y, ticks[i]);

    fb_plot_ink (plot, 0.07);
    fb_plot_line (plot, x->from, at, x->to, at);
    fb_plot_ink (plot, 0.6);
    fb_plot_text (plot, label, x->from - 6, at, 1, 0.5);
  }
  fb_plot_ink (plot, 0.3);
  fb_plot_line (plot, x->from, y->from, x->to, y->from);
}

char *
fb_format_rounded (double value, int digits)
{
  if (fabs (value) >= pow (10, digits - 1) && fabs (value) < 1e6)
    return g_strdup_printf ("%.0f", value);
  return fb_format_real (value, digits);
}

char *
fb_format_figure (double value)
{
  return fb_format_rounded (value, 4);
}

#include "viewer/histogram.h"

#include "base/text.h"
#include "viewer/chart.h"
#include "viewer/parts.h"

#define MARGIN 14
#define RANGE_HEIGHT 12

struct _FbHistogramView {
  GtkBox parent_instance;

  FbSummary summary;
  GtkWidget *area, *linear, *logarithmic;
  gboolean chosen; /* the user has picked one of the two */
};

G_DEFINE_FINAL_TYPE (FbHistogramView, fb_histogram_view, GTK_TYPE_BOX)

static const FbDtype marked[] = { FB_F16, FB_F8E5M2, FB_F8E4M3 };

typedef struct {
  gboolean octaves;
  const gint64 *counts;
  double start, step; /* of the bins, along @x */
  FbAxis x;
} Bins;

static char *
format_octave (double exponent)
{
  static const char *const digits[] = { "⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹" };
  int size = (int)fabs (exponent);

  return g_strconcat ("2", exponent < 0 ? "⁻" : "", size > 9 ? digits[size / 10 % 10] : "",
                      digits[size % 10], NULL);
}

static Bins
get_bins (FbHistogramView *self)
{
  const FbStats *stats = &self->summary.stats;
  Bins bins = {
    .octaves = gtk_toggle_button_get_active (GTK_TOGGLE_BUTTON (self->logarithmic)),
    .counts = self->summary.histogram.linear,
    .start = stats->min,
    .step = stats->max / FB_HISTOGRAM_BINS - stats->min / FB_HISTOGRAM_BINS,
    .x = { stats->min, stats->max, MARGIN, gtk_widget_get_width (self->area) - MARGIN, 0,
           fb_format_figure },
  };

  if (bins.octaves) {
    bins.counts = self->summary.histogram.log2;
    bins.start = FB_HISTOGRAM_LOW_EXPONENT;
    bins.step = 1;
    bins.x = (FbAxis){ -26, 18, bins.x.from, bins.x.to, 0, format_octave };
    for (int i = 0; i < FB_HISTOGRAM_BINS; i++)
      if (bins.counts[i] > 0) {
        bins.x.low = MIN (bins.x.low, bins.start + i);
        bins.x.high = MAX (bins.x.high, bins.start + i + 1);
      }
  } else if (bins.step == 0) {
    double spread = MAX (1, fabs (stats->min) / 2);

    bins.x.low -= spread;
    bins.x.high += spread;
    bins.step = spread / 32;
  }
  return bins;
}

static void
draw_ranges (const FbPlot *plot, const Bins *bins, double bottom)
{
  for (guint i = 0; i < G_N_ELEMENTS (marked); i++) {
    double from = fb_axis_place (&bins->x, log2 (fb_dtype_tiny (marked[i])));
    double to = fb_axis_place (&bins->x, log2 (fb_dtype_max (marked[i])));
    double top = i * (RANGE_HEIGHT + 1);

    fb_plot_series (plot, i + 1, 0.22);
    cairo_rectangle (plot->cr, floor (from), top, floor (to) - floor (from), RANGE_HEIGHT);
    cairo_fill (plot->cr);
    fb_plot_series (plot, i + 1, 0.5);
    fb_plot_line (plot, from, top, from, bottom);
    fb_plot_line (plot, to, top, to, bottom);
    fb_plot_ink (plot, 0.8);
    fb_plot_text (plot, fb_dtype_name (marked[i]), from + 4, top + RANGE_HEIGHT / 2.0, 0, 0.5);
  }
}

static void
draw (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  FbHistogramView *self = data;
  g_auto (FbPlot) plot = fb_plot (GTK_WIDGET (area), cr);
  Bins bins = get_bins (self);
  FbAxis y = { 0, 0, height - 18,
               bins.octaves ? G_N_ELEMENTS (marked) * (RANGE_HEIGHT + 1) + 2 : 2 };

  if (isnan (self->summary.stats.min)) {
    fb_plot_ink (&plot, 0.6);
    fb_plot_text (&plot, "No value is finite", width / 2.0, height / 2.0, 0.5, 0.5);
    return;
  }
  for (int i = 0; i < FB_HISTOGRAM_BINS; i++)
    y.high = MAX (y.high, (double)bins.counts[i]);
  fb_plot_axes (&plot, &bins.x, &y);
  if (bins.octaves)
    draw_ranges (&plot, &bins, y.from);
  fb_plot_series (&plot, 0, 0.9);
  for (int i = 0; i < FB_HISTOGRAM_BINS; i++) {
    double left = fb_axis_place (&bins.x, bins.start + i * bins.step);
    double right = fb_axis_place (&bins.x, bins.start + (i + 1) * bins.step);
    /* A lone outlier still gets a mark. */
    double tall = MAX (y.from - fb_axis_place (&y, (double)bins.counts[i]), 2);

    if (bins.counts[i] > 0)
      cairo_rectangle (cr, left, y.from - tall, right - left, tall);
  }
  cairo_fill (cr);
}

static gboolean
on_query_tooltip (FbHistogramView *self, int x, int y, gboolean keyboard, GtkTooltip *tooltip)
{
  Bins bins = get_bins (self);
  double at =
    bins.x.low + (bins.x.high - bins.x.low) * (x - bins.x.from) / (bins.x.to - bins.x.from);
  double bin = floor ((at - bins.start) / bins.step);

  if (!(bin >= 0 && bin < FB_HISTOGRAM_BINS))
    return FALSE;

  g_autofree char *count = fb_format_count (bins.counts[(int)bin]);
  g_autofree char *from = bins.x.format (bins.start + bin * bins.step);
  g_autofree char *to = bins.x.format (bins.start + (bin + 1) * bins.step);
  g_autofree char *text = g_strdup_printf ("%s from %s to %s", count, from, to);

  gtk_tooltip_set_text (tooltip, text);
  return TRUE;
}

void
fb_histogram_view_show (FbHistogramView *self, const FbSummary *summary)
{
  gint64 total = 0, most = 0;

  for (int i = 0; i < FB_HISTOGRAM_BINS; i++) {
    total += summary->histogram.linear[i];
    most = MAX (most, summary->histogram.linear[i]);
  }

  /* Values that span many octaves, as probabilities do, would be a single bar. */
  gboolean crowded = most - summary->stats.zero > total / 2 && most < total;

  self->summary = *summary;
  if (!self->chosen)
    gtk_toggle_button_set_active (GTK_TOGGLE_BUTTON (crowded ? self->logarithmic : self->linear),
                                  TRUE);
  gtk_widget_queue_draw (self->area);
}

static void
on_clicked (FbHistogramView *self)
{
  self->chosen = TRUE;
}

static void
fb_histogram_view_class_init (FbHistogramViewClass *klass)
{
}

static void
fb_histogram_view_init (FbHistogramView *self)
{
  GtkWidget *box = GTK_WIDGET (self), *header = fb_box_add (box, fb_row_new (0));
  GtkWidget *linear = self->linear = gtk_toggle_button_new_with_label ("Linear");

  g_object_set (self, "orientation", GTK_ORIENTATION_VERTICAL, "spacing", 4, NULL);
  self->summary.stats.min = NAN;
  self->logarithmic = gtk_toggle_button_new_with_label ("Log₂");
  gtk_toggle_button_set_group (GTK_TOGGLE_BUTTON (self->logarithmic), GTK_TOGGLE_BUTTON (linear));
  gtk_toggle_button_set_active (GTK_TOGGLE_BUTTON (linear), TRUE);
  gtk_widget_set_tooltip_text (self->logarithmic, "Magnitudes, with the Ranges of f16 and FP8");
  gtk_widget_add_css_class (header, "result-bar");
  gtk_widget_set_hexpand (fb_box_add (header, fb_label_new ("Histogram", "heading")), TRUE);
  gtk_widget_add_css_class (fb_box_add (header, linear), "flat");
  gtk_widget_add_css_class (fb_box_add (header, self->logarithmic), "flat");

  self->area = fb_box_add (box, g_object_new (GTK_TYPE_DRAWING_AREA, "content-height", 110,
                                              "vexpand", TRUE, "has-tooltip", TRUE, NULL));
  fb_widget_set_label (self->area, "Histogram");
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self->area), draw, self, NULL);
  g_signal_connect_swapped (self->area, "query-tooltip", G_CALLBACK (on_query_tooltip), self);
  g_signal_connect_swapped (linear, "clicked", G_CALLBACK (on_clicked), self);
  g_signal_connect_swapped (self->logarithmic, "clicked", G_CALLBACK (on_clicked), self);
  g_signal_connect_swapped (self->logarithmic, "toggled", G_CALLBACK (gtk_widget_queue_draw),
                            self->area);
}

/* Text, axes and colours for the plots, drawn with cairo in the widget's own font and ink. */
#pragma once

#include <adwaita.h>

typedef struct {
  cairo_t *cr;
  PangoLayout *layout;
  GdkRGBA ink;
} FbPlot;

FbPlot fb_plot (GtkWidget *widget, cairo_t *cr);
void fb_plot_clear (FbPlot *plot);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (FbPlot, fb_plot_clear)

/* These two set the source. Series 0 has the accent colour. */
void fb_plot_ink (const FbPlot *plot, double alpha);
void fb_plot_series (const FbPlot *plot, guint series, double alpha);
double fb_plot_measure (const FbPlot *plot, const char *text);
/* In the current source. The alignments, from 0 to 1, say which point of the text is at @x, @y. */
void fb_plot_text (const FbPlot *plot, const char *text, double x, double y, double xalign,
                   double yalign);
void fb_plot_line (const FbPlot *plot, double x0, double y0, double x1, double y1);
void fb_plot_dash (const FbPlot *plot, gboolean dashed);

typedef struct {
  double low, high;
  double from, to; /* where those lie, in pixels */
  double base;     /* of a logarithmic axis; else 0 */
  char *(*format) (double value);
  double anchor; /* a value that a logarithmic axis has a tick at; 0 means 1 */
} FbAxis;

double fb_axis_place (const FbAxis *axis, double value);
/* 1, 2 or 5 times a power of ten, and at least @least. */
double fb_round_step (double least);
/* Grid lines at round values, with their labels to the left and below. */
void fb_plot_axes (const FbPlot *plot, const FbAxis *x, const FbAxis *y);
/* To @digits, or to four, but with no exponent for a whole part below a million. */
char *fb_format_rounded (double value, int digits);
char *fb_format_figure (double value);

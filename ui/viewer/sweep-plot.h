#pragma once

#include "worker/sweep/sweep.h"

#include <gtk/gtk.h>

/* Time against one dimension, beside the floor, with a curve for each combination of the others. A
 * point that failed is a cross on the axis, and a gap in its curve. */
#define FB_TYPE_SWEEP_PLOT (fb_sweep_plot_get_type ())
G_DECLARE_FINAL_TYPE (FbSweepPlot, fb_sweep_plot, FB, SWEEP_PLOT, GtkDrawingArea)

/* Copies what it needs of @points, those of fb_sweep_get_points. */
void fb_sweep_plot_show (FbSweepPlot *self, JsonArray *points);

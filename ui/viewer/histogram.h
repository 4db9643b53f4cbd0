#pragma once

#include "worker/client/handle.h"

#include <gtk/gtk.h>

/* The distribution of a tensor's values, or of their magnitudes by octave beside the ranges that
 * f16 and FP8 can hold. */
#define FB_TYPE_HISTOGRAM_VIEW (fb_histogram_view_get_type ())
G_DECLARE_FINAL_TYPE (FbHistogramView, fb_histogram_view, FB, HISTOGRAM_VIEW, GtkBox)

void fb_histogram_view_show (FbHistogramView *self, const FbSummary *summary);

/* Error against time, or against the bytes of weights, for the choices that have been measured.
 *
 * Signal: picked (const FbChoicePoint *point), for a click. The point lasts until the plot changes.
 */
#pragma once

#include "quantize/search.h"

#include <gtk/gtk.h>

#define FB_TYPE_CHOICE_PLOT (fb_choice_plot_get_type ())
G_DECLARE_FINAL_TYPE (FbChoicePlot, fb_choice_plot, FB, CHOICE_PLOT, GtkDrawingArea)

typedef struct {
  const FbQuantRecipe *recipe;
  GPtrArray *products; /* of FbProduct, which it does not own */
  gboolean is_part;    /* one that was only measured for its own error */
  double error, time_us, weight_bytes;
} FbChoicePoint;

/* Removes all points. @budget is NaN if there is none; the points then bear their recipes' names.
 */
void fb_choice_plot_reset (FbChoicePlot *self, double budget);
/* Adds the "choices" of a search among @products, in place of their like. @bytes_elsewhere are
 * those of the weights that it left out. */
void fb_choice_plot_add (FbChoicePlot *self, JsonObject *report, GPtrArray *products,
                         double bytes_elsewhere);
/* Rings the point of @products under @recipe. They may be NULL. */
void fb_choice_plot_mark (FbChoicePlot *self, const FbQuantRecipe *recipe, GPtrArray *products);
void fb_choice_plot_use_bytes (FbChoicePlot *self, gboolean uses_bytes);
/* Of FbChoicePoint, and where one of them is drawn. */
GArray *fb_choice_plot_get_points (FbChoicePlot *self);
graphene_point_t fb_choice_plot_locate (FbChoicePlot *self, const FbChoicePoint *point);
/* A relative error as "1.25%". */
char *fb_format_error (double error);

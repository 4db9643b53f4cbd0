/* A heat map that fetches just what is in view, so its memory does not grow with the tensor. The
 * wheel or + and - zoom, a drag or the arrow keys pan, a double click goes to a cell, and Home
 * fits.
 */
#pragma once

#include "viewer/heat-paint.h"

#define FB_TYPE_HEAT_MAP (fb_heat_map_get_type ())
G_DECLARE_FINAL_TYPE (FbHeatMap, fb_heat_map, FB, HEAT_MAP, GtkDrawingArea)

/* A NULL @handle empties it. The view stays if the plane's extents are the same, and so does the
 * old picture until the new one has come. @stats give the colours their range. */
void fb_heat_map_show (FbHeatMap *self, FbHandle *handle, const FbPlane *plane,
                       const FbStats *stats, gboolean logarithmic);
/* Zooms in on @cell, and outlines it. */
void fb_heat_map_focus (FbHeatMap *self, const gint64 cell[2]);
void fb_heat_map_fit (FbHeatMap *self);
/* The two then pan and zoom together. */
void fb_heat_map_link (FbHeatMap *self, FbHeatMap *other);

const FbHeat *fb_heat_map_get_heat (FbHeatMap *self);
/* What the tooltip says of @cell, or NULL if that has not come. */
char *fb_heat_map_describe (FbHeatMap *self, const gint64 cell[2]);

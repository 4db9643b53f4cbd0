/* Rectangles and wires written straight into an opaque image. They look nearly as cairo's do, and
 * thousands of them take the time of dozens of those. Coordinates are pixels, and may lie outside.
 */
#pragma once

#include "draw/curve.h"

typedef struct {
  guint32 *pixels;
  int width, height, stride;
  cairo_surface_t *surface;
} FbRaster;

/* Cairo must leave @surface alone between these two. */
FbRaster fb_raster_begin (cairo_surface_t *surface);
void fb_raster_end (FbRaster *raster);

/* Covers at least one pixel. */
void fb_raster_rect (FbRaster *raster, FbRect rect, FbColor color);
/* A point p of @curve lands on the pixel (p - @origin) * @scale. */
void fb_raster_curve (FbRaster *raster, const FbCurve *curve, FbPoint origin, double scale,
                      FbColor color, double thickness);

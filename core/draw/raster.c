#include "draw/raster.h"

#include <math.h>

FbRaster
fb_raster_begin (cairo_surface_t *surface)
{
  cairo_surface_flush (surface);
  return (FbRaster){
    .pixels = (guint32 *)cairo_image_surface_get_data (surface),
    .width = cairo_image_surface_get_width (surface),
    .height = cairo_image_surface_get_height (surface),
    .stride = cairo_image_surface_get_stride (surface) / 4,
    .surface = surface,
  };
}

void
fb_raster_end (FbRaster *raster)
{
  cairo_surface_mark_dirty (raster->surface);
}

void
fb_raster_rect (FbRaster *raster, FbRect rect, FbColor color)
{
  double right = rect.x + MAX (rect.width, 1), bottom = rect.y + MAX (rect.height, 1);
  int x0 = CLAMP (rect.x + 0.5, 0, raster->width), x1 = CLAMP (right + 0.5, 0, raster->width);
  int y0 = CLAMP (rect.y + 0.5, 0, raster->height), y1 = CLAMP (bottom + 0.5, 0, raster->height);

  for (int y = y0; y < y1; y++)
    for (int x = x0; x < x1; x++)
      raster->pixels[y * raster->stride + x] = 0xff000000 | color;
}

static inline void
blend (guint32 *pixel, FbColor color, guint32 share)
{
  guint32 rest = 256 - share;
  guint32 red_blue = ((*pixel & 0xff00ff) * rest + (color & 0xff00ff) * share) >> 8 & 0xff00ff;
  guint32 green = ((*pixel & 0xff00) * rest + (color & 0xff00) * share) >> 8 & 0xff00;

  *pixel = 0xff000000 | red_blue | green;
}

/* Steps along the longer axis, u, and covers a span of the other, v, at each step. */
static void
draw_segment (FbRaster *raster, FbPoint a, FbPoint b, FbColor color, double thickness)
{
  gboolean steep = fabs (b.y - a.y) > fabs (b.x - a.x);
  double u0 = steep ? a.y : a.x, v0 = steep ? a.x : a.y;
  double u1 = steep ? b.y : b.x, v1 = steep ? b.x : b.y;
  int u_limit = steep ? raster->height : raster->width;
  int v_limit = steep ? raster->width : raster->height;
  int u_step = steep ? raster->stride : 1, v_step = steep ? 1 : raster->stride;
  double low = MIN (u0, u1) + 0.5, high = MAX (u0, u1) + 0.5;
  int first = CLAMP (low, 0, u_limit), end = CLAMP (high, 0, u_limit);
  double slope, half;

  if (first >= end || MAX (v0, v1) < -thickness || MIN (v0, v1) > v_limit + thickness)
    return;
  slope = (v1 - v0) / (u1 - u0);
  half = thickness / 2 * sqrt (1 + slope * slope);
  for (int u = first; u < end; u++) {
    double v = v0 + (u + 0.5 - u0) * slope;
    double top = MAX (v - half, 0), bottom = MIN (v + half, v_limit);

    if (top >= bottom)
      continue;
    for (int i = top; i < bottom; i++)
      blend (&raster->pixels[u * u_step + i * v_step], color,
             256 * (MIN (i + 1, bottom) - MAX (i, top)));
  }
}

void
fb_raster_curve (FbRaster *raster, const FbCurve *curve, FbPoint origin, double scale,
                 FbColor color, double thickness)
{
  double rise = fabs (curve->to.y - curve->from.y) * scale;
  int steps = CLAMP (1.5 * sqrt (rise), 1, 32);
  FbPoint a = { (curve->from.x - origin.x) * scale, (curve->from.y - origin.y) * scale };

  for (int i = 1; i <= steps; i++) {
    FbPoint b = i == steps ? curve->to : fb_curve_point (curve, (double)i / steps);

    b = (FbPoint){ (b.x - origin.x) * scale, (b.y - origin.y) * scale };
    draw_segment (raster, a, b, color, thickness);
    a = b;
  }
}

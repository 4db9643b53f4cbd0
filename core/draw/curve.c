#include "draw/curve.h"

#include <math.h>

#define DISTANCE_STEPS 32

static double
reach (FbCurve curve)
{
  double run = curve.to.x - curve.from.x, rise = fabs (curve.to.y - curve.from.y);

  if (run < 0)
    return MIN (40 - run / 2, 160);
  return MAX (run * 0.6, MIN (40, rise / 2));
}

FbPoint
fb_curve_point (FbCurve curve, double t)
{
  double s = 1 - t, blend = t * t * (3 - 2 * t);

  return (FbPoint){
    curve.from.x + (curve.to.x - curve.from.x) * blend + 3 * s * t * (s - t) * reach (curve),
    curve.from.y + (curve.to.y - curve.from.y) * blend,
  };
}

FbRect
fb_curve_bounds (FbCurve curve)
{
  FbRect bounds = fb_rect_between (curve.from, curve.to);

  /* It swings out by less than a third of its longest reach. */
  bounds.x -= 50;
  bounds.width += 100;
  return bounds;
}

double
fb_curve_distance (FbCurve curve, FbPoint point)
{
  FbPoint a = curve.from;
  double nearest = INFINITY;

  for (int i = 1; i <= DISTANCE_STEPS; i++) {
    FbPoint b = fb_curve_point (curve, (double)i / DISTANCE_STEPS);
    double dx = b.x - a.x, dy = b.y - a.y;
    double t = ((point.x - a.x) * dx + (point.y - a.y) * dy) / (dx * dx + dy * dy + 1e-9);

    t = CLAMP (t, 0, 1);
    nearest = fmin (nearest, hypot (a.x + t * dx - point.x, a.y + t * dy - point.y));
    a = b;
  }
  return nearest;
}

void
fb_curve_draw (FbCurve curve, FbPen *pen, FbColor color, double alpha, double width)
{
  double r = reach (curve);

  cairo_move_to (pen->cr, curve.from.x, curve.from.y);
  cairo_curve_to (pen->cr, curve.from.x + r, curve.from.y, curve.to.x - r, curve.to.y, curve.to.x,
                  curve.to.y);
  fb_pen_color (pen, color, alpha);
  cairo_set_line_width (pen->cr, width);
  cairo_stroke (pen->cr);
}

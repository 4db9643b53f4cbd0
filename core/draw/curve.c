#include "draw/curve.h"

#include <math.h>

/* A curve is measured as this many straight pieces. */
#define STEPS 32

FbCurve
fb_curve_line (FbPoint from, FbPoint to)
{
  return (FbCurve){ from, from, to, to };
}

static FbCurve
level_curve (FbPoint from, FbPoint to, double reach)
{
  return (FbCurve){ from, { from.x + reach, from.y }, { to.x - reach, to.y }, to };
}

/* A steep one needs longer handles, or its corners would look sharp. */
FbCurve
fb_curve_step (FbPoint from, FbPoint to)
{
  double run = to.x - from.x, slope = fabs (to.y - from.y) / fmax (fabs (run), 1);

  return level_curve (from, to, run * fmin (0.5 + 0.1 * slope, 0.7));
}

FbCurve
fb_curve_plain (FbPoint from, FbPoint to)
{
  double run = to.x - from.x, rise = fabs (to.y - from.y);

  return level_curve (from, to,
                      run < 0 ? fmin (40 - run / 2, 160) : fmax (run * 0.6, fmin (40, rise / 2)));
}

FbPoint
fb_curve_point (const FbCurve *curve, double t)
{
  double s = 1 - t, a = s * s * s, b = 3 * s * s * t, c = 3 * s * t * t, d = t * t * t;

  return (FbPoint){ a * curve->from.x + b * curve->out.x + c * curve->in.x + d * curve->to.x,
                    a * curve->from.y + b * curve->out.y + c * curve->in.y + d * curve->to.y };
}

/* Grown, since a rectangle without width would count as empty. */
FbRect
fb_curve_bounds (const FbCurve *curve)
{
  return fb_rect_union (fb_rect_grow (fb_rect_between (curve->from, curve->out), 1),
                        fb_rect_grow (fb_rect_between (curve->in, curve->to), 1));
}

static gboolean
is_line (const FbCurve *curve)
{
  return curve->from.x == curve->to.x || curve->from.y == curve->to.y;
}

void
fb_curves_draw (const FbCurve *curves, guint count, FbPen *pen, FbColor color, double alpha,
                double width)
{
  cairo_move_to (pen->cr, curves->from.x, curves->from.y);
  for (const FbCurve *c = curves; c < curves + count; c++)
    cairo_curve_to (pen->cr, c->out.x, c->out.y, c->in.x, c->in.y, c->to.x, c->to.y);
  fb_pen_color (pen, color, alpha);
  cairo_set_line_width (pen->cr, width);
  cairo_set_line_join (pen->cr, CAIRO_LINE_JOIN_ROUND);
  cairo_stroke (pen->cr);
}

FbRect
fb_path_bounds (const GArray *path)
{
  FbRect bounds = { 0 };

  for (FB_IN (FbCurve, curve, path))
    bounds = fb_rect_union (bounds, fb_curve_bounds (curve));
  return bounds;
}

double
fb_curves_distance (const FbCurve *curves, guint count, FbPoint point)
{
  double nearest = INFINITY;

  for (const FbCurve *curve = curves; curve < curves + count; curve++) {
    FbPoint a = curve->from;

    for (int i = 1; i <= STEPS; i++) {
      FbPoint b = fb_curve_point (curve, (double)i / STEPS);
      double dx = b.x - a.x, dy = b.y - a.y;
      double t = ((point.x - a.x) * dx + (point.y - a.y) * dy) / (dx * dx + dy * dy + 1e-9);

      t = CLAMP (t, 0, 1);
      nearest = fmin (nearest, hypot (a.x + t * dx - point.x, a.y + t * dy - point.y));
      a = b;
    }
  }
  return nearest;
}

gboolean
fb_path_crosses (const GArray *path, FbRect rect)
{
  for (FB_IN (FbCurve, curve, path)) {
    int steps = is_line (curve) ? 1 : STEPS;
    FbPoint a = curve->from;

    if (!fb_rect_overlaps (fb_curve_bounds (curve), rect))
      continue;
    for (int i = 1; i <= steps; i++) {
      FbPoint b = fb_curve_point (curve, (double)i / steps);

      if (fb_rect_overlaps (fb_rect_between (a, b), rect))
        return TRUE;
      a = b;
    }
  }
  return FALSE;
}

void
fb_path_draw (const GArray *path, FbPen *pen, FbColor color, double alpha, double width)
{
  fb_curves_draw ((const FbCurve *)path->data, path->len, pen, color, alpha, width);
}

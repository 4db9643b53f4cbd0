/* Cubic curves, and the paths of wires: a GArray of FbCurve, each of which starts where the one
 * before it ends. */
#pragma once

#include "base/each.h"
#include "draw/pen.h"

typedef struct {
  FbPoint from, out, in, to; /* its ends, and the control points between them */
} FbCurve;

FbCurve fb_curve_line (FbPoint from, FbPoint to);
/* Leaves and arrives level, and stays in the rectangle between its ends. */
FbCurve fb_curve_step (FbPoint from, FbPoint to);
/* A wire that minds nothing in its way: it leaves and arrives heading right. */
FbCurve fb_curve_plain (FbPoint from, FbPoint to);
/* @t runs from 0 to 1. */
FbPoint fb_curve_point (const FbCurve *curve, double t);
FbRect fb_curve_bounds (const FbCurve *curve);
/* These take @count curves that follow each other. */
double fb_curves_distance (const FbCurve *curves, guint count, FbPoint point);
void fb_curves_draw (const FbCurve *curves, guint count, FbPen *pen, FbColor color, double alpha,
                     double width);

FbRect fb_path_bounds (const GArray *path);
gboolean fb_path_crosses (const GArray *path, FbRect rect);
void fb_path_draw (const GArray *path, FbPen *pen, FbColor color, double alpha, double width);

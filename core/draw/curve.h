/* The path of a wire: a cubic that leaves and arrives level. */
#pragma once

#include "draw/pen.h"

typedef struct {
  FbPoint from, to;
} FbCurve;

/* @t runs from 0 to 1. */
FbPoint fb_curve_point (FbCurve curve, double t);
FbRect fb_curve_bounds (FbCurve curve);
double fb_curve_distance (FbCurve curve, FbPoint point);
void fb_curve_draw (FbCurve curve, FbPen *pen, FbColor color, double alpha, double width);

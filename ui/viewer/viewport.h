/* The part of a plane that a heat map has in view. Arrays go by FbDirection.
 *
 * At zoom 1 the plane is stretched to fill the room. Zooming in brings the cells of each direction
 * up to the size that holds a number, and no further. */
#pragma once

#include "viewer/plane.h"

typedef struct {
  gint64 extent[2];
  double room[2]; /* pixels */
  gboolean square;
  double zoom;
  double origin[2]; /* the cell, and the fraction of one, at the top left corner */
} FbViewport;

/* Pixels to a cell. */
double fb_viewport_cell (const FbViewport *view, FbDirection direction);
/* From cells to pixels, and back. */
double fb_viewport_place (const FbViewport *view, FbDirection direction, double cell);
double fb_viewport_find (const FbViewport *view, FbDirection direction, double pixel);

/* Brings the zoom and the origin within their bounds, after any field has changed. */
void fb_viewport_settle (FbViewport *view);
/* What is at the pixel @about stays there. */
void fb_viewport_zoom (FbViewport *view, double factor, const double about[2]);
/* Zooms all the way in, with @cell in the middle. */
void fb_viewport_focus (FbViewport *view, const gint64 cell[2]);
/* What is in view, in whole blocks that are each at least a pixel large. */
FbRegion fb_viewport_region (const FbViewport *view, const FbPlane *plane);

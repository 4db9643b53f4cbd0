/* Paints a view of a scene into one image, in a time that does not grow with what is out of view.
 */
#pragma once

#include "draw/callout.h"
#include "draw/outline.h"

typedef struct {
  FbPoint origin; /* the point of the graph at the top left corner */
  double zoom;
  int width, height; /* in the widget's pixels */
  int density;       /* device pixels for each of those */
} FbView;

FbRect fb_view_area (const FbView *view);
FbPoint fb_view_to_graph (const FbView *view, FbPoint pixel);
FbPoint fb_view_to_pixel (const FbView *view, FbPoint point);
/* Centres @rect and zooms so that it fits with @margin pixels around it, but no further in than
 * @max_zoom. */
void fb_view_fit (FbView *view, FbRect rect, double margin, double max_zoom);

typedef struct {
  FbScene *scene;
  FbPen *pen;
  GPtrArray *outlines;       /* of FbOutline */
  const FbWire *hidden_wire; /* one that is being dragged off, or NULL */
  /* Called for a figure with a thumbnail when it is about to be drawn anew. */
  void (*fetch_thumbnail) (FbFigure *figure, gpointer data);
  gpointer data;

  /* What the last paint showed. */
  GPtrArray *visible; /* of FbFigure */
  GArray *callouts;   /* of FbCallout, measured but left for the caller to draw on top */
} FbPainter;

/* Paints on the image behind pen->cr, and leaves that context in the graph's coordinates. Figures
 * are drawn anew for a few milliseconds at most, and the rest are stretched from how they last
 * looked: FALSE asks for another paint. */
gboolean fb_paint (FbPainter *painter, const FbView *view);
/* Wires and blocks alone, for a minimap. */
void fb_paint_overview (FbScene *scene, const FbTheme *theme, const FbView *view,
                        cairo_surface_t *image);

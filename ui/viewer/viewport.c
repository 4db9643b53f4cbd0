#include "viewer/viewport.h"

static const double number_size[2] = { 26, 76 };
static const double largest_size[2] = { 44, 120 };
#define LARGEST_SQUARE 32

static double
fitted_cell (const FbViewport *view, FbDirection direction)
{
  double down = MAX (view->room[FB_DOWN], 1) / view->extent[FB_DOWN];
  double across = MAX (view->room[FB_ACROSS], 1) / view->extent[FB_ACROSS];

  if (view->square)
    return MIN (down, across);
  return MIN (direction == FB_DOWN ? down : across, largest_size[direction]);
}

static double
closest_cell (const FbViewport *view, FbDirection direction)
{
  return MAX (fitted_cell (view, direction),
              view->square ? LARGEST_SQUARE : number_size[direction]);
}

double
fb_viewport_cell (const FbViewport *view, FbDirection direction)
{
  return MIN (fitted_cell (view, direction) * view->zoom, closest_cell (view, direction));
}

double
fb_viewport_place (const FbViewport *view, FbDirection direction, double cell)
{
  return (cell - view->origin[direction]) * fb_viewport_cell (view, direction);
}

double
fb_viewport_find (const FbViewport *view, FbDirection direction, double pixel)
{
  return view->origin[direction] + pixel / fb_viewport_cell (view, direction);
}

void
fb_viewport_settle (FbViewport *view)
{
  double most = MAX (closest_cell (view, FB_DOWN) / fitted_cell (view, FB_DOWN),
                     closest_cell (view, FB_ACROSS) / fitted_cell (view, FB_ACROSS));

  view->zoom = CLAMP (view->zoom, 1, most);
  for (int d = 0; d < 2; d++) {
    double hidden = view->extent[d] - view->room[d] / fb_viewport_cell (view, d);

    view->origin[d] = hidden < 1e-6 ? MIN (hidden, 0) / 2 : CLAMP (view->origin[d], 0, hidden);
  }
}

static void
hold (FbViewport *view, const double cell[2], const double pixel[2])
{
  fb_viewport_settle (view);
  for (int d = 0; d < 2; d++)
    view->origin[d] = cell[d] - pixel[d] / fb_viewport_cell (view, d);
  fb_viewport_settle (view);
}

void
fb_viewport_zoom (FbViewport *view, double factor, const double about[2])
{
  double cell[2];

  for (int d = 0; d < 2; d++)
    cell[d] = fb_viewport_find (view, d, about[d]);
  view->zoom *= factor;
  hold (view, cell, about);
}

void
fb_viewport_focus (FbViewport *view, const gint64 cell[2])
{
  view->zoom = INFINITY;
  hold (view, (double[]){ cell[0] + 0.5, cell[1] + 0.5 },
        (double[]){ view->room[0] / 2, view->room[1] / 2 });
}

FbRegion
fb_viewport_region (const FbViewport *view, const FbPlane *plane)
{
  FbRegion region = fb_plane_region (plane);
  gint64 first[2], count[2], block[2];
  /* Blocks of a single pixel would make a heat map glitter. */
  double least = view->square ? 1 : 2;

  for (int d = 0; d < 2; d++) {
    double cell = fb_viewport_cell (view, d);
    gint64 end = (gint64)ceil (fb_viewport_find (view, d, view->room[d]));

    block[d] = cell >= 1 ? 1 : (gint64)ceil (least / cell);
    first[d] = CLAMP ((gint64)view->origin[d], 0, view->extent[d] - 1) / block[d] * block[d];
    count[d] = MAX ((end - first[d] + block[d] - 1) / block[d], 1) * block[d];
    count[d] = MIN (count[d], view->extent[d] - first[d]);
  }
  region.row = first[FB_DOWN];
  region.column = first[FB_ACROSS];
  region.rows = count[FB_DOWN];
  region.columns = count[FB_ACROSS];
  region.block_rows = block[FB_DOWN];
  region.block_columns = block[FB_ACROSS];
  return region;
}

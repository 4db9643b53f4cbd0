/* The last step of the layout: columns side by side, in bands, and the parts beside each other. */
#include "draw/corridor.h"
#include "draw/layers.h"
#include "draw/layout.h"

#include <math.h>

/* A part that is wider could not be read on a laptop's screen, and is wrapped into bands, like
 * lines of text. */
#define WRAP_FROM 2400.0
/* The shape of bands is judged by this many columns. */
#define SAMPLE 160
/* Up to that many, a part stays in one piece rather than send more wires back to the next band. */
#define MAX_WIRES_BACK 2
#define BAND_WIDTH 1800.0
#define ASPECT 1.7
#define MAX_GUTTER 200.0

/* The more the wires out of @column rise or fall, and the more ports have steep ones, the more room
 * they get. */
static double
measure_gutter (GPtrArray *column)
{
  double most = 0, steep = 0;

  FB_EACH (FbCell, cell, column) {
    double port = NAN;

    for (FB_IN (FbEdge, edge, cell->edges[FB_RIGHT])) {
      double fall = fabs (edge->other->y + edge->other_y - cell->y - edge->own_y);

      most = fmax (most, fall);
      if (fall > 2 * FB_FIGURE_ROW && edge->own_y != port) {
        steep++;
        port = edge->own_y;
      }
    }
  }
  return ceil (fmin (fmin (most / 4, 20) + MAX (steep - 1, 0) * 1.3 * FB_TRACK_PITCH, MAX_GUTTER)
               / 10)
         * 10;
}

/* Places the columns from @first up to @end side by side, with their top at @top. */
static FbRect
place_band (GPtrArray *columns, guint first, guint end, double top)
{
  double x = 0, low = INFINITY, high = -INFINITY;

  for (guint i = first; i < end; i++)
    FB_EACH (FbCell, cell, (GPtrArray *)columns->pdata[i]) {
      low = MIN (low, cell->y);
      high = MAX (high, cell->y + cell->height);
    }
  for (guint i = first; i < end; i++) {
    double stride = 0;

    FB_EACH (FbCell, cell, (GPtrArray *)columns->pdata[i])
      if (cell->figure) {
        cell->figure->rect.x = x;
        cell->figure->rect.y = round (top + cell->y - low);
        stride = fmax (stride, fb_layout_stride (cell->figure));
      }
    x += stride + measure_gutter (columns->pdata[i]);
  }
  return (FbRect){ 0, top, MAX (x, 1), high - low };
}

static guint
count_wires_after (GPtrArray *columns, guint end)
{
  guint count = 0;

  FB_EACH (FbCell, cell, (GPtrArray *)columns->pdata[end - 1])
    count += cell->edges[FB_RIGHT]->len;
  return count;
}

/* Near @wanted, a band ends where few wires must go back to the start of the next. */
static guint
find_band_end (GPtrArray *columns, guint wanted, guint slack)
{
  guint best = wanted;

  if (wanted + slack >= columns->len)
    return columns->len;
  for (guint step = 1; step <= 2 * slack; step++) {
    guint end = step % 2 ? wanted + (step + 1) / 2 : wanted - step / 2;

    if (MAX (count_wires_after (columns, end), MAX_WIRES_BACK) < count_wires_after (columns, best))
      best = end;
  }
  return best;
}

/* Returns the size of the part, which it leaves at the origin. */
static FbRect
place_part (GPtrArray *columns)
{
  FbRect bounds = place_band (columns, 0, columns->len, 0), sample;
  guint n_sampled = MIN (columns->len, SAMPLE), n_bands, per_band;

  if (bounds.width <= WRAP_FROM)
    return bounds;
  sample = place_band (columns, 0, n_sampled, 0);
  n_bands = (guint)lround (sqrt (bounds.width / ASPECT / (sample.height + 2 * FB_PART_GAP)));
  n_bands = CLAMP (n_bands, 1, (guint)ceil (bounds.width / BAND_WIDTH));
  per_band = (columns->len + n_bands - 1) / n_bands;
  bounds = (FbRect){ 0, 0, 0, -2 * FB_PART_GAP };
  for (guint first = 0, end; first < columns->len; first = end) {
    end = find_band_end (columns, first + per_band, per_band / 3);
    if (columns->len <= SAMPLE && end < columns->len
        && count_wires_after (columns, end) > MAX_WIRES_BACK)
      return place_band (columns, 0, columns->len, 0);
    bounds =
      fb_rect_union (bounds, place_band (columns, first, end, bounds.height + 2 * FB_PART_GAP));
  }
  return bounds;
}

/* Stacks the parts, and starts a new stack where one would grow too tall for the screen's shape. */
void
fb_layers_place (GPtrArray *parts, FbPoint corner)
{
  g_autofree FbRect *sizes = g_new (FbRect, parts->len);
  double area = 0, stack_width = 0, height_limit;
  FbPoint at = { 0, 0 };

  for (guint i = 0; i < parts->len; i++) {
    sizes[i] = place_part (parts->pdata[i]);
    area += sizes[i].width * (sizes[i].height + FB_PART_GAP);
  }
  height_limit = fmax (sqrt (area / ASPECT), 700);
  for (guint i = 0; i < parts->len; i++) {
    if (at.y > height_limit) {
      at = (FbPoint){ at.x + stack_width + FB_PART_GAP, 0 };
      stack_width = 0;
    }
    FB_EACH (GPtrArray, column, (GPtrArray *)parts->pdata[i])
      FB_EACH (FbCell, cell, column)
        if (cell->figure) {
          cell->figure->rect.x += round (corner.x + at.x);
          cell->figure->rect.y += round (corner.y + at.y);
        }
    at.y += sizes[i].height + FB_PART_GAP;
    stack_width = MAX (stack_width, sizes[i].width);
  }
}

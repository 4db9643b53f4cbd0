/* What the steps of the layout share: one connected graph whose edges all join neighbouring
 * columns. A longer wire passes through a lane in each column between its ends. */
#pragma once

#include "draw/scene.h"

#define FB_PART_GAP 70.0

typedef struct _FbCell FbCell;

typedef struct {
  FbCell *other;
  float own_y, other_y; /* of the ports, from the tops of the cells */
} FbEdge;

enum { FB_LEFT, FB_RIGHT };

struct _FbCell {
  FbFigure *figure; /* NULL for a lane */
  int column;
  guint row;
  double y, height;
  GArray *edges[2]; /* of FbEdge, to the left and to the right */
  double key;       /* scratch */
  gboolean seen;
};

/* Both take a GPtrArray of columns, each a GPtrArray of FbCell. */
void fb_layers_order (GPtrArray *columns);
void fb_layers_align (GPtrArray *columns);
/* Moves the figures of @parts, each such an array of columns, with the whole at @corner. */
void fb_layers_place (GPtrArray *parts, FbPoint corner);

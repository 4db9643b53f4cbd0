/* The search for a wire's way among rectangles.
 *
 * Upright lines from their corners cut the free space into cells, which are rectangles too. A way
 * is the list of the gates between the cells that it passes. */
#pragma once

#include "base/each.h"
#include "draw/rect.h"

/* Between wires that run side by side. */
#define FB_TRACK_PITCH 9.0

/* A level stretch that another wire has taken. */
typedef struct {
  double left, right, y;
} FbTrack;

/* The same for an upright one. */
typedef struct {
  double x, top, bottom;
  gboolean kindred; /* it comes from the same port, and so is better joined than avoided */
} FbRiser;

/* Another wire, which is better not crossed: level but for a riser at @x. */
typedef struct {
  FbPoint from, to;
  double x;
} FbFence;

/* The rectangles' edges are whole numbers, so that those which meet compare equal. */
typedef struct {
  FbPoint start, goal; /* on the right edge of one obstacle, and on the left edge of another */
  FbRect window;       /* which the way stays in */
  GArray *obstacles;   /* of FbRect; they may overlap */
  GArray *tracks;      /* of FbTrack */
  GArray *risers;      /* of FbRiser */
  GArray *fences;      /* of FbFence */
} FbTerrain;

typedef struct {
  double x, top, bottom;
  int heading;  /* 1 is to the right, and -1 to the left */
  double depth; /* the width of the cell before it */
} FbGate;

/* Of FbGate: a short way with few turns and crossings, whose first gate is the start and whose last
 * is the goal. NULL if there is none, or if it takes long to find. */
GArray *fb_corridor_find (const FbTerrain *terrain);
gboolean fb_track_passes (const FbTrack *track, const FbGate *gate);

/* The shape of a wire along its way: level runs, as few as the gates allow, joined by bends. */
#pragma once

#include "draw/corridor.h"
#include "draw/curve.h"

typedef struct {
  FbPoint from, to;       /* the ports, level with the terrain's start and goal */
  int from_row, to_row;   /* wires of neighbouring ports bend one after the other */
  int from_rows, to_rows; /* how many ports there are */
} FbRouteEnds;

/* A path, or NULL if there is no way. */
GArray *fb_route (const FbTerrain *terrain, const FbRouteEnds *ends);

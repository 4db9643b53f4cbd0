/* Which cells a node reads: the range on each axis of a slice, or the first windows or sample
 * points of a resample. They are taken from the node's expansion, so they are what runs. */
#pragma once

#include "draw/pen.h"
#include "graph/graph.h"

/* 0 if @node has no diagram. */
int fb_diagram_height (const FbNode *node);
void fb_diagram_draw (FbGraph *graph, const FbNode *node, FbPen *pen, double width);

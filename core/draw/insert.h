/* Finds places for nodes that an edit has put between placed ones. */
#pragma once

#include "graph/graph.h"

/* An edit. Each node of @graph that has no position goes in front of the first placed node that it
 * feeds, in a column that opens there: what lies to the right
 * moves over, and frames grow. A graph in which nothing is placed stays so. */
void fb_layout_insert (FbGraph *graph);

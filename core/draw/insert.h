/* Finds places for nodes that an edit has put between placed ones. */
#pragma once

#include "graph/graph.h"

/* An edit of the whole document. Each node that has no position goes in front of the first placed
 * node that it feeds, in a column that opens there: what lies to the right moves over, and frames
 * grow. A definition in which nothing is placed is laid out, unless nothing at the top is either.
 */
void fb_layout_insert (FbGraph *root);

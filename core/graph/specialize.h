/* Prepares an edit that is meant for only some of the instances and passes that share a node. */
#pragma once

#include "graph/graph.h"

typedef struct {
  FbNode *node;
  gconstpointer mark;
} FbMarked;

/* An edit of a document without errors. @marks leads from paths to pointers. Afterwards all the
 * paths that one node stands for have the same mark, or all have none:
 *
 * - Instances that differ get copies of their definition, whose names end in @suffix.
 * - Of a repeat whose passes differ, the longest run of equal ones stays. Each other pass becomes
 * an instance such as "layers.3", whose id goes into @parted unless that is NULL.
 *
 * Flat names and results stay as they are. Returns FbMarked for the nodes that have a mark. */
GArray *fb_graph_specialize (FbGraph *graph, GHashTable *marks, const char *suffix,
                             GPtrArray *parted);

/* Makes a graph take a quantised checkpoint as it is. */
#pragma once

#include "graph/graph.h"

/* The merge key of its undo step, which the filling of the inputs and the placing of nodes join. */
#define FB_LOADING_STEP "load"

/* An edit. Each wide weight that @archives, a list of paths, hold in one of the schemes of
 * docs/low-precision.md is replaced by inputs with the checkpoint's names and the nodes that
 * dequantise them. Filling those inputs is left to the caller. Keys that have been read and that no
 * input needs are added to the set @spent. A graph with errors is left as it is. */
gboolean fb_graph_adapt_to_checkpoint (FbGraph *graph, GPtrArray *archives, GHashTable *spent,
                                       GError **error);

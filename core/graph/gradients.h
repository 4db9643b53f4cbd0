/* What the document knows of gradients. ir/gradient.h works them out. */
#pragma once

#include "graph/graph.h"

/* In "mm:y@loss", the gradient of loss by the wire mm:y. See fb_graph_expand_ports. */
#define FB_GRADIENT_MARK '@'

/* What follows that mark for the backward pass of @node, a node of a flat graph: the source of its
 * y, or with a dy the path of the first `grad` that shares the pass. NULL if it is no valid `grad`.
 */
char *fb_node_name_loss (const FbNode *node);
/* That name for each backward pass of @graph. Free the array. */
GPtrArray *fb_graph_list_losses (FbGraph *graph);

/* Adds a result "grad.FLAT_NAME" for each float input: the gradient of the result @output. The
 * list of results is fixed from then on, so this is for a run, and not for the editor. */
gboolean fb_graph_add_gradients (FbGraph *graph, const char *output, GError **error);

/* What the document knows of gradients. ir/gradient.h works them out. */
#pragma once

#include "graph/graph.h"

/* In "mm:y@loss", the gradient of loss by the wire mm:y. See fb_graph_expand_ports. */
#define FB_GRADIENT_MARK '@'

/* What may follow that mark for the backward passes that @graph has: the path of one valid `grad`
 * node of each. Free the array. */
GPtrArray *fb_graph_list_losses (FbGraph *graph);

/* Adds a result "grad.FLAT_NAME" for each float input: the gradient of the result @output. The
 * list of results is fixed from then on, so this is for a run, and not for the editor. */
gboolean fb_graph_add_gradients (FbGraph *graph, const char *output, GError **error);

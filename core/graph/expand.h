/* From a graph to a program. Only valid nodes take part, so the sound branches of a graph with
 * errors still run. Blocks are flattened, and their nodes go by their paths. The program does not
 * refer to the graph. */
#pragma once

#include "graph/graph.h"
#include "ir/program.h"

/* A result for each valid node of fb_graph_list_outputs, under its id. There may be none. Fails
 * only if the file of a fill has changed since inference. */
FbProgram *fb_graph_expand (FbGraph *graph, GError **error);
/* A result for each of @sources, under that very name: "node" or "node:port", where the id of an
 * `output` node means its result. The list ends in NULL. Fails if one has no type.
 *
 * "WIRE@Y" is the gradient by that wire of Y, which is another such source; or, if Y is a `grad`
 * node, that of its y and dy. It fails if either is no float, or a node between has no gradient. */
FbProgram *fb_graph_expand_ports (FbGraph *graph, const char *const *sources, GError **error);

/* The same graph without blocks. */
#pragma once

#include "graph/graph.h"

/* For running and exporting: the valid nodes of every pass, with their paths as ids. Its
 * fb_graph_list_outputs are the document's, and fb_graph_find_port also takes the ports of
 * instances. It is the root itself if that has no instance, and else lasts until the next edit. */
FbGraph *fb_graph_get_flat (FbGraph *graph);
/* A new document with flat names as ids, which gives the same numbers. Fails on errors. */
FbGraph *fb_graph_flatten (FbGraph *graph, GError **error);

/* The command line's overrides. They are ordinary edits, so fb_graph_serialize includes them. A
 * malformed argument or an unknown name is FB_ERROR_USAGE. */
#pragma once

#include "graph/graph.h"

/* "NAME=N". */
gboolean fb_graph_override_dim (FbGraph *graph, const char *argument, GError **error);
gboolean fb_graph_override_seed (FbGraph *graph, const char *argument, GError **error);
/* "ID=FILE" or "ID=FILE:KEY", with FILE relative to the current folder. ID may be a path or a flat
 * name. */
gboolean fb_graph_override_input (FbGraph *graph, const char *argument, GError **error);
/* Fills each input whose flat name is a key of the archive @path, and fails if there is none. The
 * inputs and keys left over become a note among the graph's diagnostics. */
gboolean fb_graph_override_inputs (FbGraph *graph, const char *path, GError **error);

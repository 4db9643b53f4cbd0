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
/* Fills each input whose flat name is a key in one of @paths, the last one winning, and fails if
 * there is none. @paths ends in NULL, and each is as fb_tensor_file_list_shards takes it. The
 * inputs and keys left over become a note among the graph's diagnostics. Weights that the files
 * hold quantised are first rewritten as graph/checkpoint-schemes.h says. */
gboolean fb_graph_override_inputs (FbGraph *graph, const char *const *paths, GError **error);
/* Gives @graph the seed of @model, and each input the fill of its namesake there, if the two have
 * one shape and both hold floats or both do not. A note lists the fills that this changes. */
void fb_graph_override_like (FbGraph *graph, FbGraph *model);

/* Lets the named dimensions follow the tensors that a caller has. */
#pragma once

#include "graph/graph.h"

/* Sets the dimensions in @dims, an object of numbers or NULL. Then sets those others that the
 * inputs' shapes mention, so that each input in @shapes has the extents listed under its flat name.
 * A dimension that is written as an expression of others follows those. These are ordinary edits.
 * Fails with FB_ERROR_USAGE, naming the input, unless the graph then has those shapes and no error.
 */
gboolean fb_graph_fit (FbGraph *graph, JsonObject *dims, JsonObject *shapes, GError **error);

/* All that can be added to a graph: ops, the document's blocks, and those of the library. */
#pragma once

#include "graph/edit.h"

/* The strings are interned. */
typedef struct {
  const char *key; /* an op's name, "block:NAME" or "library:NAME" */
  const char *title, *summary, *category;
  const FbOp *op; /* fb_op_block for a block */
  gboolean has_inputs, has_outputs;
  const char *outputs; /* those of a block, separated by spaces */
} FbOffer;

/* Of FbOffer: the best answer to @query first, or with a blank one all in the palette's order.
 * @graph is where it would be added, and NULL leaves out the document's own blocks. @library is
 * from fb_library_list. */
GArray *fb_catalogue_search (FbGraph *graph, GPtrArray *library, const char *query);

/* Adds a node, without a position. @query is what found @key, or NULL. */
FbNode *fb_catalogue_add (FbGraph *graph, const char *key, const char *query, GError **error);

/* Finding ops by what people call them, and by what a wire could be joined to. */
#pragma once

#include "graph/graph.h"

/* How well @word, in lower case, is found among @words: 3 for a whole word, 2 for the start of one,
 * 1 for any other part, and else 0. */
int fb_match_word (const char *words, const char *word);
/* Of FbOp, the best answer first. A blank query gives all. */
GPtrArray *fb_op_search (const char *query);
/* The attributes that a new node of @op starts with, or NULL. They include what the @query that
 * found it implies, as "avg_pool" does a mode; it may be NULL. */
JsonObject *fb_op_starter (const FbOp *op, const char *query);

/* Whether inference would accept @type at input @slot of @node, with the wires that it has. */
gboolean fb_node_accepts (FbGraph *graph, const FbNode *node, int slot, const FbType *type);
/* The same for the first input of a new node of @op. In both, @type may be NULL for any. */
gboolean fb_op_accepts (FbGraph *graph, const FbOp *op, const FbType *type);

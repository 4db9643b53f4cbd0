/* Finding ops by what people call them, and by what a wire could be joined to. */
#pragma once

#include "graph/graph.h"

/* 0 if @op does not answer @query; otherwise more for a better answer. A blank query gives 1. */
int fb_op_score (const FbOp *op, const char *query);
/* Of FbOp, the best answer first. */
GPtrArray *fb_op_search (const char *query);
/* The attributes that a new node of @op starts with, or NULL. */
JsonObject *fb_op_starter (const FbOp *op);

/* Whether inference would accept @type at input @slot of @node, with the wires that it has. */
gboolean fb_node_accepts (FbGraph *graph, const FbNode *node, int slot, const FbType *type);
/* The same for the first input of a new node of @op. In both, @type may be NULL for any. */
gboolean fb_op_accepts (FbGraph *graph, const FbOp *op, const FbType *type);

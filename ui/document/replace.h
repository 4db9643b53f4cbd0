#pragma once

#include "graph/edit.h"

/* Gives each of @nodes, of FbNode, the op @op, in one undo step. A wire stays if @op has its port,
 * or a required one to spare. The attributes that @op has too are kept, over those of @starter,
 * which may be NULL. An id that only named the old op names the new one. */
void fb_replace_op (FbGraph *graph, GPtrArray *nodes, const FbOp *op, JsonObject *starter);

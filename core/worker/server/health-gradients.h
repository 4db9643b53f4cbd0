/* The part of the health check that follows a NaN or an infinity through a backward pass. */
#pragma once

#include "graph/graph.h"
#include "tensor/summary.h"

/* Every "path:port@Y" that a backward pass of @flat works out. */
GPtrArray *fb_list_gradient_wires (FbGraph *flat);
/* For a `grad` node that gives a NaN or an infinity from clean operands: where in its backward pass
 * that begins, or NULL if that cannot be told. @stats has an FbStats under each of those names. */
FbDiagnostic *fb_blame_backward (const FbNode *grad, const char *result, GHashTable *stats);

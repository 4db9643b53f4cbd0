/* The names of tensors' axes, [B, S, D], followed from the shapes that are written through the ops
 * that read them. A name is an expression of the graph's dimensions that equals the extent. */
#pragma once

#include "graph/graph.h"

typedef struct _FbAxisNames FbAxisNames;

/* @graph must outlive them. */
FbAxisNames *fb_axis_names_new (FbGraph *graph);
void fb_axis_names_free (FbAxisNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbAxisNames, fb_axis_names_free)

/* Follows an edit. Returns the nodes whose names are now others; free the array. */
GPtrArray *fb_axis_names_update (FbAxisNames *names, const FbChange *change);

/* For output @slot of @node; NULL if that axis has no name. In both, @names may be NULL. */
const char *fb_axis_names_get (const FbAxisNames *names, const FbNode *node, int slot, int axis);
/* "[B, S, 64]", or NULL if the output has no type. */
char *fb_axis_names_format (const FbAxisNames *names, const FbNode *node, int slot);

/* Blocks: definitions, their instances, and the paths that lead into them.
 *
 * The document is the root graph. Each definition is a graph of its own, which the root owns, and
 * which keeps its address through removal and undo. All of graph/graph.h and graph/edit.h works on
 * it. The history, the file, the seed, tf32, the pins and the folder are the root's. */
#pragma once

#include "graph/graph.h"

#define FB_MAX_LEVELS 32
#define FB_MAX_BLOCKS 20000

FbGraph *fb_graph_get_root (FbGraph *graph);
/* Of FbGraph: the document's definitions, in the file's order. The array is the root's. */
GPtrArray *fb_graph_get_blocks (FbGraph *graph);
FbGraph *fb_graph_find_block (FbGraph *graph, const char *name);
/* NULL for the root, and for a definition that has been removed. */
const char *fb_block_get_name (FbGraph *block);
/* Of FbNode, in any of the document's graphs. Free the array. */
GPtrArray *fb_block_list_instances (FbGraph *block);
/* How often the definition stands in the flat graph. */
gint64 fb_block_count_passes (FbGraph *block);

/* Whether its op is `block`, also if it names no definition. */
gboolean fb_node_is_instance (const FbNode *node);
/* The numbers of an instance's passes. FALSE unless it has "repeat", and can be looked into. */
gboolean fb_node_get_passes (const FbNode *node, gint64 *first, gint64 *count);
/* The elements of a weight, or of all the weights in all the passes of an instance. */
gint64 fb_node_count_parameters (const FbNode *node);

/* A node in one pass of one instance. It lasts until the next edit. */
typedef struct {
  const char *path;
  FbNode *node; /* its own types and state may be those of another pass */
  FbNodeState state;
  const FbDims *dims;
  gconstpointer typing; /* private */
} FbPlace;

/* Finds "up" or "layers/3/up" in @graph, and ignores a ":port". The error says where the path
 * goes astray. */
gboolean fb_graph_locate (FbGraph *graph, const char *path, FbPlace *place, GError **error);
const FbType *fb_place_get_type (const FbPlace *place, int slot);
/* As fb_node_get_passes. */
gboolean fb_place_get_passes (const FbPlace *place, gint64 *first, gint64 *count);
/* Visits each node after those that it reads, and after an instance the nodes of its passes. The
 * place lasts for the call, and @func must not edit. */
typedef void (*FbPlaceFunc) (const FbPlace *place, gpointer data);
void fb_graph_walk (FbGraph *graph, FbPlaceFunc func, gpointer data);
/* The node that a path ends at, whatever its numbers of passes, or NULL. It needs no inference. */
FbNode *fb_graph_find_path (FbGraph *graph, const char *path);
/* The flat name of @path. */
char *fb_path_flatten (const char *path);
/* The path of the node with the flat name @name, or NULL. */
char *fb_graph_find_flat_name (FbGraph *graph, const char *name);

/* The types, states, diagnostics and dimensions of a definition are those of one pass of one
 * instance: the first, until this picks another. @path names an instance, with the number of a pass
 * if it has "repeat": "layers/17" or "layers/17/attn". The definitions on the way follow. Returns
 * the last of them, the root for "", or NULL if there is no such pass. It is no edit. */
FbGraph *fb_graph_show (FbGraph *graph, const char *path);
/* What makes a path of an id of @graph, as it is shown: "layers/17/attn/", or "" for the root and
 * for a definition without a pass. */
const char *fb_graph_get_prefix (FbGraph *graph);

/* Edits, as in graph/edit.h. A name that is wanted is made valid and unique. */

/* An empty definition. */
FbGraph *fb_graph_add_block (FbGraph *graph, const char *name);
/* Fails if that would make a block contain itself. @id may be NULL. */
FbNode *fb_graph_add_instance (FbGraph *graph, FbGraph *block, const char *id, GError **error);
/* The instances follow. Fails if @name is taken or not valid. */
gboolean fb_block_rename (FbGraph *block, const char *name, GError **error);
/* Gives @instance a copy of its definition, and returns that. Nested ones stay shared. */
FbGraph *fb_graph_make_unique (FbGraph *graph, FbNode *instance);
void fb_graph_remove_unused_blocks (FbGraph *graph);

/* Moves @nodes, but for outputs and arguments, into a new definition, and returns its instance.
 * Inputs get new flat names, so they keep their files but draw other random values. Fails if a
 * wire leaves them and comes back. @name may be NULL. */
FbNode *fb_graph_group (FbGraph *graph, FbNode *const *nodes, guint n_nodes, const char *name,
                        GError **error);
/* Puts the nodes of each pass in place of @instance, and returns them; free the array. Inputs keep
 * their flat names. The definition goes with its last instance. */
GPtrArray *fb_graph_dissolve (FbGraph *graph, FbNode *instance, GError **error);

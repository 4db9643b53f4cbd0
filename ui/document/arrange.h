/* Edits that decide where nodes lie. */
#pragma once

#include "draw/rect.h"
#include "graph/edit.h"

/* Lays out the nodes that have no position, below the others. */
void fb_arrange_unplaced (FbGraph *graph);
/* The same in the root of @graph and in every definition. */
void fb_arrange_all_unplaced (FbGraph *graph);
/* Lays out @nodes, of FbNode, where a node that took up @old has been. The others give way. */
void fb_arrange_in_place_of (FbGraph *graph, GPtrArray *nodes, FbRect old);
/* Lays out @nodes, of FbNode, where they are. Frames follow the nodes that they held. */
void fb_arrange_tidy (FbGraph *graph, GPtrArray *nodes);
/* Pushes all that reads @node to the right, as far as it takes to show the wires from it. */
void fb_arrange_make_room (FbGraph *graph, FbNode *node);
/* Puts a new node that is wired level with the port that it reads, or else before the node that it
 * feeds. The last two are as for fb_graph_begin. */
void fb_arrange_added (FbGraph *graph, FbNode *node, const char *label, const char *merge_key);
/* Inlines the weights and constants that are among @nodes or read by them; if all are inlined,
 * pulls them out. FALSE if there are none. */
gboolean fb_arrange_toggle_inlined (FbGraph *graph, GPtrArray *nodes);
/* Applies @fix, and puts each node that it adds before its user, all in one undo step. */
gboolean fb_arrange_fix (FbGraph *graph, JsonObject *fix, GError **error);

/* The set of @node and all that it reads, or with @downstream all that reads it. */
GHashTable *fb_node_reach (FbNode *node, gboolean downstream);

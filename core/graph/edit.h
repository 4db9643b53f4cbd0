/* Edits. Each is one undo step, brings inference up to date and emits "changed", unless it changes
 * nothing. An edit may leave the graph with errors; those that can fail change nothing then. */
#pragma once

#include "graph/graph.h"

/* Makes the edits until fb_graph_end one step, which menus call @label. Pairs nest, and the
 * outermost counts. Within one, a node's own fields and fb_graph_find follow each edit, while the
 * ends of wires, uses, types and diagnostics wait for the end.
 *
 * A step joins the one before if both have the same @merge_key, which may be NULL, and no save,
 * undo or fb_graph_seal came between: so a drag or a typed value is one step. */
void fb_graph_begin (FbGraph *graph, const char *label, const char *merge_key);
void fb_graph_end (FbGraph *graph);
void fb_graph_seal (FbGraph *graph);

/* The oldest steps are forgotten once all together change more nodes than this. Each costs about a
 * kilobyte, and one step may move every node. */
#define FB_MAX_HISTORY 250000

gboolean fb_graph_undo (FbGraph *graph);
gboolean fb_graph_redo (FbGraph *graph);
/* NULL if there is no such step. */
const char *fb_graph_get_undo_label (FbGraph *graph);
const char *fb_graph_get_redo_label (FbGraph *graph);
/* Forgets all steps, and counts the graph as saved. For after laying out a file just opened. */
void fb_graph_clear_history (FbGraph *graph);
/* Whether it differs from what was last read or saved. Undoing back to that makes it FALSE. */
gboolean fb_graph_is_modified (FbGraph *graph);
void fb_graph_set_modified (FbGraph *graph, gboolean modified);

/* The id is @id, or with NULL the op's name, made valid and unique. Takes @attrs, or NULL. */
FbNode *fb_graph_add (FbGraph *graph, const char *op, const char *id, JsonObject *attrs);
/* Removes @nodes and the wires from them. With @rejoin, what read a removed node's first output
 * reads instead what a bypass of it would hand on. */
void fb_graph_remove (FbGraph *graph, FbNode *const *nodes, guint n_nodes, gboolean rejoin);
/* The wires from it follow. Fails if @id is taken or not valid. */
gboolean fb_graph_rename (FbGraph *graph, FbNode *node, const char *id, GError **error);
gboolean fb_check_id (const char *id, GError **error);

/* Wires output @from_slot of @from to the input @port of @to, in place of any wire there. Fails if
 * that would make a cycle. */
gboolean fb_graph_connect (FbGraph *graph, FbNode *from, int from_slot, FbNode *to,
                           const char *port, GError **error);
/* The same from @source, which may be a path. */
gboolean fb_graph_connect_source (FbGraph *graph, const char *source, FbNode *to, const char *port,
                                  GError **error);
void fb_graph_disconnect (FbGraph *graph, FbNode *to, const char *port);
/* Puts @node into the wire that ends at @port of @to, by its first free input and first output. */
gboolean fb_graph_splice (FbGraph *graph, FbNode *node, FbNode *to, const char *port,
                          GError **error);

/* These take @value, and NULL removes the key. */
void fb_graph_set_attr (FbGraph *graph, FbNode *node, const char *name, JsonNode *value);
/* For "label", "note" and "op". */
void fb_graph_set_node_key (FbGraph *graph, FbNode *node, const char *key, JsonNode *value);
/* For "title", "note", "seed" and "tf32". */
void fb_graph_set_key (FbGraph *graph, const char *key, JsonNode *value);
/* Fails if @name cannot be a dimension's. */
gboolean fb_graph_set_dim (FbGraph *graph, const char *name, JsonNode *value, GError **error);

/* The expressions that mention it follow. Fails if @to is taken or not valid. */
gboolean fb_graph_rename_dim (FbGraph *graph, const char *from, const char *to, GError **error);
void fb_graph_set_bypass (FbGraph *graph, FbNode *node, gboolean bypass);
/* Positions are rounded to whole numbers. */
void fb_graph_move (FbGraph *graph, FbNode *node, double x, double y);

/* An @index at the count appends, and a NULL @box removes. */
void fb_graph_set_box (FbGraph *graph, FbBoxKind kind, guint index, const FbBox *box);
/* Pins @engine, a candidate's id, for the group with @key on @device. A NULL @engine unpins. */
void fb_graph_set_pin (FbGraph *graph, const char *key, const char *engine, const char *device);
/* Removes the pins that were not made on @device. */
void fb_graph_drop_foreign_pins (FbGraph *graph, const char *device);

/* Applies a fix, {label, edits}, from a diagnostic or a report, as one step or not at all. The
 * kinds of edit are those of fb_diagnostic_offer. */
gboolean fb_graph_apply_fix (FbGraph *graph, JsonObject *fix, GError **error);
gboolean fb_graph_apply_edits (FbGraph *graph, const char *label, JsonArray *edits, GError **error);

/* A graph file that holds @nodes, and the definitions and dimensions that they use. */
char *fb_graph_copy (FbGraph *graph, FbNode *const *nodes, guint n_nodes);
/* Adds the nodes of the graph file @text, moved by @dx and @dy, and the dimensions that @graph
 * lacks. Ids that are taken are changed. A wire from outside @text stays if @graph has its source.
 * Its instances share a definition that the document has already, or else bring theirs.
 * Returns the new nodes; free the array. */
GPtrArray *fb_graph_paste (FbGraph *graph, const char *text, double dx, double dy, GError **error);

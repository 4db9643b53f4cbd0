/* What the files of core/graph share about blocks. It comes with graph/private.h. */
#pragma once

#include "graph/block.h"
#include "graph/typing.h"

/* block.c */

/* A definition that is absent until it is given a name. */
FbGraph *fb_block_new (FbGraph *root);
/* Without history. NULL makes it absent. */
void fb_block_install_name (FbGraph *block, const char *name);
/* The root, and then the definitions. Free the array. */
GPtrArray *fb_graph_list_all (FbGraph *graph);
/* Brings the ports of all definitions, and their instances, up to date. */
void fb_graph_bind (FbGraph *graph);
/* The definition that the node's attribute "block" names, or NULL. */
FbGraph *fb_node_find_block (const FbNode *node);
/* Whether it is an argument or an output of a definition. */
gboolean fb_node_is_port (const FbNode *node);

/* nesting.c */

/* Links and checks the definitions, counts them, and drops the bodies that edits have outdated. */
void fb_graph_survey (FbGraph *root);
/* After inference: finds the diagnostics about blocks that belong to no node's typing. */
void fb_graph_check_blocks (FbGraph *root);
/* Whether @block is @other, or uses it at any depth. */
gboolean fb_block_contains (FbGraph *block, FbGraph *other);
/* Appends to @blocks each other definition that they use at any depth. */
void fb_blocks_add_nested (GPtrArray *blocks);

/* show.c */

void fb_graph_show_blocks (FbGraph *root);
/* With a NULL @body its nodes wait. */
void fb_block_show (FbGraph *block, Body *body, const char *prefix);

/* path.c */

/* The node whose id is the first @length bytes of @text. */
FbNode *fb_graph_find_start (FbGraph *graph, const char *text, gsize length);
/* Whether a path can name @node, and can mean no other. */
gboolean fb_node_has_own_id (const FbNode *node);
/* Moves @path, which follows the id of @node, past "/" or "/3/", and gives the definition that the
 * rest lies in. NULL if it leads into none. */
FbGraph *fb_path_enter (const FbNode *node, const char **path);

/* fills.c */

/* New attributes for an input in the pass with @prefix, if "fills" has an entry for it. */
JsonObject *fb_input_get_attrs (const FbNode *node, const char *prefix);
void fb_graph_check_fills (FbGraph *root, GPtrArray *diagnostics);
/* An edit. A null among @changes removes that entry. */
void fb_graph_set_fills (FbGraph *graph, JsonObject *changes);
/* Adds to @changes what keeps the fill of the input at @place once it is at @path. With @keep_key
 * that includes the tensor which it takes from an archive by its flat name. */
void fb_input_follow (const FbPlace *place, const char *path, gboolean keep_key,
                      JsonObject *changes);

/* symbols.c */

/* What the names in one pass stand for. Outside all passes, only @root is set. */
typedef struct {
  FbGraph *root;
  GHashTable *texts;
  JsonObject *declared;
  const FbDims *values;
  char pass[24];           /* its number, or "" */
  gboolean has_outer_pass; /* one encloses it, and stays `pass` */
  GHashTable *hidden;      /* the names of the root's dimensions that cannot be used outside */
  int depth;
} Symbols;

/* Sets up @self for the pass at @index of the instance @node, which stands in @caller. */
void fb_symbols_enter (Symbols *self, Symbols *caller, const FbNode *node, const Typing *typing,
                       guint index);
void fb_symbols_clear (Symbols *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Symbols, fb_symbols_clear)
/* A new record for @node, whose attributes mean outside what they do in the pass with @prefix. */
JsonObject *fb_symbols_copy_record (Symbols *self, const FbNode *node, const char *prefix);

/* rewire.c */

/* What has to follow a change to the nodes of @graph. */
typedef struct {
  FbGraph *graph;
  GArray *wires;
  JsonObject *fills; /* as fb_graph_set_fills takes them */
} Rewirings;

/* Replaces the end of a source, from the id of @node on; @rest is what follows that id. NULL keeps
 * the source, and "" removes its wire. */
typedef char *(*Redirect) (const FbNode *node, const char *rest, gpointer data);

Rewirings *fb_rewirings_new (FbGraph *graph);
void fb_rewirings_free (Rewirings *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (Rewirings, fb_rewirings_free)
/* Takes @source. NULL removes the wire. */
void fb_rewirings_add (Rewirings *self, FbNode *to, const char *port, char *source);
/* For the paths that lead into the graph from others and, with @inside, for its own wires. */
void fb_rewirings_redirect (Rewirings *self, gboolean inside, Redirect redirect, gpointer data);
/* For the inputs whose flat names change. See fb_input_follow. */
void fb_rewirings_redirect_fills (Rewirings *self, gboolean keep_keys, Redirect redirect,
                                  gpointer data);
/* For the wires at the instances' @port, an argument or output that becomes @id, or goes for NULL.
 */
void fb_rewirings_rename_port (Rewirings *self, const FbNode *port, const char *id);
void fb_rewirings_apply (Rewirings *self);
/* The same for their attribute "carry", as an edit. */
void fb_block_rename_carried (FbGraph *block, const FbNode *port, const char *id);

/* block-edit.c */

void fb_block_remove (FbGraph *block);
/* An edit that adds a definition like @shared, under @name or the like of it. */
FbGraph *fb_block_copy (FbGraph *shared, const char *name);
/* Fails if @graph cannot hold an instance of @block. */
gboolean fb_graph_check_instance (FbGraph *graph, FbGraph *block, GError **error);
/* The set of the dimensions that a definition declares, or that one of its instances gives. */
GHashTable *fb_graph_list_local_dims (FbGraph *graph);

/* What the files of core/graph share.
 *
 * The document is JSON: a header, and a record for each node. Neither is ever changed in place. An
 * edit swaps one for another that shares its unchanged parts, so undo needs only the two pointers,
 * and whatever we do not understand is kept. Everything else here is derived from them. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "graph/edit.h"

typedef struct {
  FbNode base;
  char *id;
  guint serial;     /* orders the nodes as the file does */
  gboolean shadows; /* another node may have its id, and take over when it goes */

  /* From linking. */
  guint index;                       /* in the graph's nodes */
  gboolean is_rewired;               /* since the last time, which a new id or op counts as too */
  gboolean is_duplicate, is_tangled; /* tangled: in or behind a cycle */
  char *cycle;                       /* "a → b → a", if one of its wires closes that */
  int depth, next_wire;              /* of the search for the order */

  /* From inference. */
  gboolean needs_check, needs_types;
  gboolean is_malformed; /* it has an error whatever its inputs are */
  /* Its attributes as text, the same pointer for the same text. NULL if they are long. */
  const char *signature;
  JsonObject *shared_attrs; /* equal to its own, and likelier to be in the processor's cache */
  FbOperand *outputs;
  int n_outputs;

  /* For the next "changed" signal. */
  gboolean is_noted, was_present, has_changed;
} Node;

#define NODE(node) ((Node *)(node))
/* A GPtrArray of strings as the two arguments of base/text.h. */
#define NAMES(array) (const char *const *)(array)->pdata, (int)(array)->len

/* A swap of records. A NULL @node means the header, and a NULL record an absent node. */
typedef struct {
  Node *node;
  JsonObject *before, *after;
} Swap;

typedef struct {
  char *label, *merge_key;
  GArray *swaps; /* of Swap, at most one for each node */
} Step;

struct _FbGraph {
  GObject parent;
  char *folder;
  guint revision; /* counts the records installed */

  JsonObject *header;
  FbDims *dims;
  gint64 seed;
  GPtrArray *diagnostics; /* the header's */
  GPtrArray *remarks;     /* diagnostics from overrides */

  GPtrArray *owned; /* every node that it ever had */
  GPtrArray *nodes, *order;
  GHashTable *by_id; /* the first node with each id */
  GPtrArray *uses;   /* every node's, one after another */
  gboolean needs_linking, needs_inference;
  GHashTable *signatures; /* to the JsonNode of the first attributes that had each */
  GPtrArray *old_wires;   /* still pointed to by @uses */

  GPtrArray *steps;
  guint n_done;
  guint n_swaps; /* in all the steps */
  int saved_at;  /* @n_done when it was saved, or -1 */
  gboolean is_sealed;
  int n_open;
  Step *open; /* its swaps are in order, and may repeat a node */

  GPtrArray *noted;
  FbChangeFlags flags;
};

/* graph.c */

FbGraph *fb_graph_new_in (const char *folder);
/* A node that is absent until it is given a record. */
Node *fb_graph_new_node (FbGraph *graph);
/* Makes @record current, without history, and takes a reference to it. */
void fb_graph_install (FbGraph *graph, Node *node, JsonObject *record);
/* Lists @node in the next "changed" signal. */
void fb_graph_note (FbGraph *graph, Node *node);
/* Links, infers and emits "changed". */
void fb_graph_settle (FbGraph *graph);

/* history.c */

/* Takes @record, and installs it as a step or a part of the open one. */
void fb_graph_swap (FbGraph *graph, Node *node, JsonObject *record, const char *label);
/* Takes back the open step's swaps after the first @count. */
void fb_graph_roll_back (FbGraph *graph, guint count);
void fb_step_free (Step *step);

/* header.c */

extern const char *const fb_header_keys[]; /* in the order they are saved in */
void fb_graph_read_header (FbGraph *graph);

/* node.c */

extern const char *const fb_node_keys[]; /* likewise */
void fb_node_free (Node *node);
/* Reads all fields but the id and the wires from the record. */
void fb_node_read (Node *node);
void fb_node_read_wires (Node *node);
/* How a wire names output @slot: the id alone for the first. */
char *fb_node_format_source (const FbNode *node, int slot);
/* The key of the node's "inputs" that stands for @port, which is @port if none does. */
const char *fb_node_find_key (const FbNode *node, const char *port);
/* What the input @port is wired to, as written, or NULL. */
const char *fb_node_get_source (const FbNode *node, const char *port);

/* link.c */

/* Brings the ends of wires, the uses and the order up to date. */
void fb_graph_link (FbGraph *graph);
/* The node that "node" or "node:port" names, or NULL. @slot gets -1 if it has no such output. */
FbNode *fb_graph_resolve (FbGraph *graph, const char *source, int *slot);

/* check.c */

/* Fills the node's diagnostics with what is wrong whatever the types of its inputs. */
void fb_graph_check_node (FbGraph *graph, Node *node);
/* Warns of the keys of @object that are not among @known. */
void fb_check_keys (GPtrArray *diagnostics, const char *id, JsonObject *object,
                    const char *const *known);
/* Says why @from has no output @port, where NULL means the first. */
char *fb_explain_missing_output (const FbNode *from, const char *port);

/* infer.c */

void fb_graph_infer (FbGraph *graph);
/* These two mark what has to be inferred again. The second takes the dimensions as they were. */
void fb_graph_attrs_changed (FbGraph *graph, Node *node);
void fb_graph_dims_changed (FbGraph *graph, const FbDims *old);
/* @node as its op sees it. The operands are kept in @inputs, an array of FbOperand. */
FbOpNode fb_graph_describe (FbGraph *graph, const FbNode *node, GArray *inputs);
/* Whether the node's results depend on @wire, which they may not if it is bypassed. */
gboolean fb_wire_is_live (const FbWire *wire);

/* record.c: these return new objects, and take @value. */

gboolean fb_json_same (JsonNode *a, JsonNode *b);
/* @object with @key set to @value, or without it for NULL. */
JsonObject *fb_record_with (JsonObject *object, const char *key, JsonNode *value);
/* The same for a key of the object under @section, which is dropped when empty. */
JsonObject *fb_record_with_entry (JsonObject *object, const char *section, const char *key,
                                  JsonNode *value);

/* The path of the node's file fill as written, or NULL. */
const char *fb_record_get_path (JsonObject *record);
JsonObject *fb_record_with_path (JsonObject *record, JsonNode *value);
/* The node's attributes with the dimension @from called @to, or NULL if none mentions it. */
JsonObject *fb_node_rename_dim (const FbNode *node, const char *from, const char *to);

/* edit.c */

/* @wanted if it is valid and free, or else the like of it. */
char *fb_graph_make_id (FbGraph *graph, const char *wanted);
/* Wires @port of @to from @source, or unwires it for NULL, without any check. */
void fb_graph_set_source (FbGraph *graph, FbNode *to, const char *port, const char *source);

/* file.c */

/* The text of a file with @header and @records, an array of JsonObject. */
char *fb_format_graph (JsonObject *header, GPtrArray *records);

/* What the files of core/graph share.
 *
 * The document is JSON: a header, and a record for each node. Neither is ever changed in place. An
 * edit swaps one for another that shares its unchanged parts, so undo needs only the two pointers,
 * and whatever we do not understand is kept. Everything else here is derived from them. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "graph/block-private.h"
#include "graph/edit.h"
#include "graph/file.h"
#include "graph/typing.h"

/* The name in expressions of the innermost pass's number. */
#define FB_PASS "pass"

struct _Node {
  FbNode base;

  /* For the next "changed" signal. */
  gboolean is_noted, was_present, has_changed;

  /* From inference, which is quicker with these side by side. */
  gboolean needs_check, needs_types;
  gboolean is_malformed; /* it has an error whatever its inputs are */
  /* Its attributes as text, the same pointer for the same text. NULL if they are long. */
  const char *signature;
  Typing own;               /* in the root; elsewhere it stays empty */
  gboolean is_over_limit;   /* an instance that did not fit when it was last inferred */
  gboolean reads_path;      /* an input in a definition, whose fill is found by its flat name */
  JsonObject *shared_attrs; /* equal to its own, and likelier to be in the processor's cache */
  GPtrArray *findings;      /* the diagnostics that hold whatever its inputs are, or NULL */
  FbDiagnostic *obstacle;   /* says that a backward pass cannot cross it, or NULL */
  const Typing *typing;     /* what its public fields show */

  char *id;
  guint serial;     /* orders the nodes as the file does */
  gboolean shadows; /* another node may have its id, and take over when it goes */

  /* From linking. */
  guint index;                       /* in the graph's nodes */
  gboolean is_rewired;               /* since the last time, which a new id or op counts as too */
  gboolean is_duplicate, is_tangled; /* tangled: in or behind a cycle */
  char *cycle;                       /* "a → b → a", if one of its wires closes that */
  int depth, next_wire;              /* of the search for the order */

  /* From binding. */
  int port_slot;       /* of an argument or an output in a definition */
  guint ports_version; /* of an instance's definition, when its wires were read */
};

#define NODE(node) ((Node *)(node))
/* A GPtrArray of strings as the two arguments of base/text.h. */
#define NAMES(array) (const char *const *)(array)->pdata, (int)(array)->len

/* A swap of records. A NULL @node means the header or, with @is_name, {name} of a definition. A
 * NULL record means an absent node or definition. */
typedef struct {
  FbGraph *graph;
  Node *node;
  gboolean is_name;
  JsonObject *before, *after;
} Swap;

typedef struct {
  char *label, *merge_key;
  GArray *swaps; /* of Swap, at most one for each node */
} Step;

/* What the types in a definition depend on, besides arguments and dimensions. */
typedef struct {
  gboolean reads_pass;
  gboolean reads_path; /* an input's fill is found by its flat name */
} Traits;

struct _FbGraph {
  GObject parent;
  FbGraph *root; /* itself, unless it is a definition */

  JsonObject *header;
  FbDims *dims;           /* empty in a definition, whose bodies have theirs */
  GPtrArray *diagnostics; /* the header's */

  GPtrArray *owned; /* every node that it ever had */
  GPtrArray *nodes, *order;
  GPtrArray *instances;  /* among the nodes */
  GPtrArray *extensions; /* the nodes whose id is an instance's, a dot and more */
  GHashTable *by_id;     /* the first node with each id */
  GPtrArray *uses;       /* every node's, one after another */
  gboolean needs_linking, needs_inference;
  GPtrArray *old_wires; /* still pointed to by @uses */

  GPtrArray *noted;
  FbChangeFlags flags;

  /* The root's. */
  char *folder;
  guint revision; /* counts the records installed */
  gint64 seed;
  GPtrArray *remarks;     /* diagnostics from overrides */
  GHashTable *signatures; /* to the JsonNode of the first attributes that had each */
  GPtrArray *owned_blocks, *blocks;
  GPtrArray *block_order; /* each definition after those that it uses */
  GHashTable *by_name;
  GPtrArray *block_diagnostics;
  GSList *obstacles;    /* the nodes that have one */
  GHashTable *verdicts; /* see path-check.c */
  gboolean needs_binding;
  FbGraph *flat;   /* made when it is first asked for */
  char *last_copy; /* a digest of what was last copied from it */

  GPtrArray *steps;
  guint n_done;
  guint n_swaps; /* in all the steps */
  int saved_at;  /* @n_done when it was saved, or -1 */
  gboolean is_sealed;
  int n_open;
  Step *open; /* its swaps are in order, and may repeat a node */

  /* Those of a flat graph, whose ids are paths. See flatten.c. */
  GHashTable *aliases;
  GPtrArray *results;

  /* A definition's. */
  char *name;
  FbOp op;            /* of its instances */
  GArray *ports;      /* of FbPort, which @op points into */
  GPtrArray *outputs; /* its output nodes, by slot */
  guint ports_version;
  gboolean needs_ports;
  GHashTable *bodies; /* by signature */
  Body *shown;        /* or NULL */
  char *prefix;       /* of the pass that is shown */
  char *chosen;       /* the prefix that fb_graph_show asked for */
  gboolean is_placed;

  /* From the survey. */
  gboolean is_stale; /* its bodies were dropped, and its nodes have yet to show the new ones */
  gboolean is_used;  /* by the root, through any number of others */
  Traits own_traits, traits;
  Size own_size, least_size; /* without its instances, and with each repeat at its least */
  guint levels;
  char *cycle; /* a GRefString that describes one that it reaches */
  gboolean closes_cycle, had_cycle;
  int depth;
  guint next_instance;
};

/* graph.c and install.c */

FbGraph *fb_graph_new_in (const char *folder);
/* A node that is absent until it is given a record. */
Node *fb_graph_new_node (FbGraph *graph);
/* Makes @record current, without history, and takes a reference to it. */
void fb_graph_install (FbGraph *graph, Node *node, JsonObject *record);
/* Reads an instance again, whose definition or its ports have changed. */
void fb_graph_rebind (FbGraph *graph, Node *node);
/* Lists @node in the next "changed" signal. */
void fb_graph_note (FbGraph *graph, Node *node);
/* Links, infers and emits "changed", throughout the document. */
void fb_graph_settle (FbGraph *graph);

/* history.c */

/* Takes @record, and installs it as a step or a part of the open one. */
void fb_graph_swap (FbGraph *graph, Node *node, JsonObject *record, const char *label);
/* The same for the name of @block. */
void fb_graph_swap_name (FbGraph *block, JsonObject *record, const char *label);
/* Begins a step, and returns the place in it that fb_graph_roll_back goes back to. */
guint fb_graph_begin_trial (FbGraph *graph, const char *label);
void fb_graph_roll_back (FbGraph *graph, guint mark);
void fb_step_free (Step *step);

/* header.c */

extern const char *const fb_header_keys[]; /* in the order they are saved in */
extern const char *const fb_block_keys[];  /* those of a definition */
void fb_graph_read_header (FbGraph *graph);

/* node.c */

extern const char *const fb_node_keys[]; /* likewise */
void fb_node_free (Node *node);
/* Reads all fields but the id and the wires from the record. */
void fb_node_read (Node *node);
void fb_node_read_wires (Node *node);
/* The slot of the output that @source ends in, after its colon or else the first; or -1. */
int fb_node_find_output (const FbNode *node, const char *source);
/* Whether its op or definition is known, and with that its ports. */
gboolean fb_node_has_ports (const FbNode *node);
/* How a wire names output @slot: the id alone for the first. */
char *fb_node_format_source (const FbNode *node, int slot);
/* The key of the node's "inputs" that stands for @port, which is @port if none does. */
const char *fb_node_find_key (const FbNode *node, const char *port);
/* What the input @port is wired to, as written, or NULL. */
const char *fb_node_get_source (const FbNode *node, const char *port);

/* link.c */

/* Brings the ends of wires, the uses and the order up to date. */
void fb_graph_link (FbGraph *graph);
/* What follows the first instance of a path, or NULL if @source is no path. */
const char *fb_graph_split_path (FbGraph *graph, const char *source);
/* The node that "node" or "node:port" names or a path starts at, or NULL. @slot gets -1 for a path,
 * and if it has no such output. */
FbNode *fb_graph_resolve (FbGraph *graph, const char *source, int *slot);

/* check.c */

/* Fills the node's findings with what is wrong whatever the types of its inputs. */
void fb_graph_check_node (FbGraph *graph, Node *node);
/* Warns of the keys of @object that are not among @known. */
void fb_check_keys (GPtrArray *diagnostics, const char *id, JsonObject *object,
                    const char *const *known);
/* A new error on @node. */
FbDiagnostic *fb_node_error (const FbNode *node, const char *format, ...) G_GNUC_PRINTF (2, 3);

/* check-wires.c */

/* The error of the node's first broken wire, or of a cycle that it closes; or NULL. */
FbDiagnostic *fb_graph_check_wires (FbGraph *graph, const Node *node);
/* The names of @ports, or the first few of a variadic one. */
GPtrArray *fb_list_ports (const FbPort *ports);
/* The id that @id may be a slip for, near @reader unless that is NULL; or NULL. */
const char *fb_graph_suggest_id (FbGraph *graph, const char *id, const FbNode *reader);
/* Says why @from has no output @port, where NULL means the first. */
char *fb_explain_missing_output (const FbNode *from, const char *port);

/* infer.c and scope.c */

void fb_graph_infer (FbGraph *root);
/* These two mark what has to be inferred again. The second takes the dimensions as they were. */
void fb_graph_attrs_changed (FbGraph *graph, Node *node);
void fb_graph_dims_changed (FbGraph *graph, const FbDims *old);
/* The same for the inputs that are filled from files. */
void fb_graph_files_changed (FbGraph *root);
/* A node of the root as its op sees it. The operands are kept in @inputs, an array of FbOperand. */
FbOpNode fb_graph_describe (FbGraph *graph, const FbNode *node, GArray *inputs);
/* Whether the node's results depend on @wire, which they may not if it is bypassed. */
gboolean fb_wire_is_live (const FbWire *wire);

/* updates.c */

/* The path that an output's attribute "updates" holds, or NULL. */
const char *fb_node_get_updated (const FbNode *node);
void fb_graph_check_updates (FbGraph *root, GPtrArray *diagnostics);

/* gradients.c, obstacles.c and expand.c */

/* Whether it is a `grad` that is not bypassed. */
gboolean fb_node_is_grad (const FbNode *node);
/* Puts an error on each node that has no gradient where one is needed. It ends inference. */
void fb_graph_check_gradients (FbGraph *root);
/* Those errors, by path, for a graph without instances. */
GPtrArray *fb_graph_find_obstacles (FbGraph *flat);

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
/* A new reference to @record with that path absolute, or relative to @to unless that is NULL. It
 * was relative to @from. */
JsonObject *fb_record_rebase (JsonObject *record, const char *from, const char *to);
/* The same for the "fills" of a header. */
JsonObject *fb_header_rebase (JsonObject *header, const char *from, const char *to);

/* A new text for an expression, or NULL to keep it. */
typedef char *(*ExprMap) (const char *text, gpointer data);
/* These two map each expression, and give NULL if all are kept. */
JsonObject *fb_attrs_map (JsonObject *attrs, const FbAttr *declared, ExprMap map, gpointer data);
JsonObject *fb_dims_map (JsonObject *dims, ExprMap map, gpointer data);
/* These two call the dimension @from @to, and give NULL if nothing mentions it. */
JsonObject *fb_node_rename_dim (const FbNode *node, const char *from, const char *to);
JsonObject *fb_dims_rename (JsonObject *dims, const char *from, const char *to);
gboolean fb_node_mentions (const FbNode *node, const char *name);
gboolean fb_dims_mention (JsonObject *dims, const char *name);

/* edit.c */

/* @wanted if it is a valid id and no key of @names, or else the like of it. */
char *fb_make_name (GHashTable *names, const char *wanted);
char *fb_graph_make_id (FbGraph *graph, const char *wanted);
/* Wires @port of @to from @source, or unwires it for NULL, without any check. */
void fb_graph_set_source (FbGraph *graph, FbNode *to, const char *port, const char *source);

/* clipboard.c and paste.c */

/* As fb_graph_copy, and with the definition @block too unless that is NULL. */
char *fb_graph_format_clip (FbGraph *graph, FbNode *const *nodes, guint n_nodes, FbGraph *block);
/* Edits. Gives the definition in @graph's document that is like @original, one of another
 * document, and adds it if need be, with the definitions and dimensions that it uses. */
FbGraph *fb_graph_adopt_block (FbGraph *graph, FbGraph *original, GError **error);

/* write.c */

/* Takes @header. */
FbSnapshot *fb_snapshot_new (JsonObject *header);
/* Adds @block, with the paths of its fills relative to @folder, or absolute for NULL. */
void fb_snapshot_add_block (FbSnapshot *snapshot, FbGraph *block, const char *folder);

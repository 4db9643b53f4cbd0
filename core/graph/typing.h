/* What inference finds. The root's nodes keep theirs from edit to edit. A definition is inferred
 * whole, once for each distinct signature, into a body that all passes with that signature share.
 */
#pragma once

#include "graph/graph.h"

typedef struct _Node Node;

/* What something expands to. */
typedef struct {
  gint64 nodes; /* of the flat graph */
  gint64 steps; /* these, and the instances and ports on the way to them */
} Size;

/* Of one node. */
typedef struct {
  FbNodeState state;
  int n_outputs;
  FbOperand *outputs;
  GPtrArray *diagnostics; /* errors first, or NULL; an instance has those inside it, by path */
  gint64 parameters;

  /* Of an instance. */
  GPtrArray *passes; /* of Body, or NULL if it cannot be looked into */
  gint64 first;
  gboolean repeats;  /* "repeat" is written */
  gboolean is_whole; /* no pass is missing */
  Size size;
} Typing;

/* Counts references, and never changes once it is made. */
typedef struct {
  FbGraph *block;
  FbDims *dims;
  Typing *typings; /* by the serials of the nodes */
  guint n_typings;
  GPtrArray *diagnostics; /* of all the nodes, by path from here */
  Size size;
  gint64 parameters;
  GHashTable *cache; /* which lists it under @signature for as long as it lives */
  GBytes *signature;
} Body;

#define N_MODELS 512

/* Where nodes are being inferred: in the root, or in a body. */
typedef struct {
  FbGraph *graph;
  Body *body; /* NULL in the root */
  const FbDims *dims;
  const char *prefix;         /* of the paths here */
  gboolean is_generic;        /* for any path; see path-check.c */
  gint64 pass;                /* the innermost one's number, or -1 */
  const FbOperand *arguments; /* by slot */
  Size *tally;                /* of all that has been inferred so far */
  GArray *inputs;             /* of FbOperand: room for those of one node */
  /* In the root: N_MODELS valid nodes, by hash. A large graph repeats its layers, and a node with
   * the same op, attributes and operands as one of these takes its types without asking the op. */
  const Node **models;
} Scope;

/* A node in one pass. */
typedef struct {
  Node *node;
  const Typing *typing;
  const Body *body; /* NULL in the root */
} Spot;

/* typing.c */

void fb_typing_clear (Typing *typing);
/* Takes @diagnostic. */
void fb_typing_report (Typing *typing, FbDiagnostic *diagnostic);
/* NULL if that output has no type. */
const FbOperand *fb_typing_get (const Typing *typing, int slot);
/* Whether readers would find no difference. */
gboolean fb_typing_same (const Typing *a, const Typing *b);
gboolean fb_operand_same (const FbOperand *a, const FbOperand *b);
/* Of @node in @body, or in the root for NULL. */
const Typing *fb_typing_of (const Body *body, const Node *node);
/* Makes @typing the one that the node's public fields show. */
void fb_node_show (Node *node, const Typing *typing);
/* Adds @times of @more, and saturates. */
void fb_size_add (Size *size, Size more, gint64 times);
gboolean fb_size_is_over (Size size);

/* scope.c */

/* Fills in @typing, which is empty. What @node reads has been inferred. */
void fb_scope_infer (Scope *scope, const Node *node, Typing *typing);
/* What flows on @wire, or NULL; then @error, unless it is NULL or the wire only waits, says why. */
const FbOperand *fb_scope_read (const Scope *scope, const FbWire *wire, FbDiagnostic **error);

/* instance.c */

void fb_instance_infer (Scope *scope, const Node *node, Typing *typing);

/* carry.c */

/* NULL if that output of the block has no type. */
const FbOperand *fb_body_get_output (const Body *body, int slot);
/* Turns the @arguments of @body into those of the next pass. @changed says whether they differ. */
FbDiagnostic *fb_instance_carry (const FbNode *node, const Body *body, const int *feeds,
                                 FbOperand *arguments, gboolean *changed);
/* Sets, for each argument, the output that feeds it in the next pass, or -1. */
FbDiagnostic *fb_instance_read_carry (const FbNode *node, int *feeds);

/* body.c */

/* A reference to the body of @block for one pass. @given has the instance's dimensions, and
 * @inner its prefix, pass, arguments and tally. NULL if the tally passes the limits. */
Body *fb_body_get (FbGraph *block, const FbDims *given, Scope *inner);
Body *fb_body_ref (Body *body);
void fb_body_unref (Body *body);
/* Appends copies of @from to @to, as seen from outside the instance @id, whose pass has @prefix.
 * @seen, a set of strings or NULL, keeps out those that another pass has given. */
void fb_diagnostics_lift (GPtrArray *to, GPtrArray *from, const char *id, const char *prefix,
                          GHashTable *seen);

/* path-check.c */

GHashTable *fb_verdicts_new (void);
/* New attributes for an input in a generic body, or NULL if its own will do. */
JsonObject *fb_input_get_generic_attrs (const FbNode *node);
/* Whether the generic @body is right for the pass with @prefix. */
gboolean fb_body_confirm (const Body *body, GString *prefix);

/* path.c */

/* Moves @spot from an instance to the node that @inner, such as "3/up:y", names in it. */
gboolean fb_spot_descend (Spot *spot, const char *inner, GError **error);
/* The pass that @path starts with, which moves on past its number. NULL if there is none. */
Body *fb_typing_find_pass (const Typing *typing, const char **path, char separator);
/* Appends "id/" or "id/3/" for the pass at @index. */
void fb_prefix_append (GString *prefix, const FbNode *node, const Typing *typing, guint index);
/* Appends an error for each node of @graph whose flat name another has too. */
void fb_graph_find_clashes (FbGraph *graph, const Body *body, GPtrArray *diagnostics);

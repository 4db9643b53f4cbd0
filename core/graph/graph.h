/* A graph as its file has it, errors and all, with every type inferred. See also graph/edit.h,
 * graph/file.h, graph/block.h and graph/expand.h. One thread at a time may use a graph. */
#pragma once

#include "base/diagnostic.h"
#include "base/each.h"
#include "base/expr.h"
#include "base/json.h"
#include "ops/op.h"

#define FB_FORMAT_VERSION 1
#define FB_MAX_NODES 100000

typedef struct _FbGraph FbGraph;
typedef struct _FbNode FbNode;

/* An entry of a node's "inputs". */
typedef struct {
  FbNode *to;
  const char *port;   /* as written */
  int slot;           /* among the op's inputs, or -1 if it has no such port */
  const char *source; /* as written: "node", "node:port", or a path such as "layers/3/up:y" */
  FbNode *from;      /* NULL if there is no such node; for a path, the instance that it starts at */
  int from_slot;     /* among the outputs of @from, or -1 if it has no such port or for a path */
  const char *inner; /* the rest of a path, "3/up:y", or NULL */
} FbWire;

typedef enum {
  FB_NODE_VALID,
  FB_NODE_ERROR,   /* one of its diagnostics says why */
  FB_NODE_WAITING, /* behind a node with an error */
} FbNodeState;

/* Read-only. A node keeps its address for as long as the graph lives, through renaming, removal and
 * undo. What it points to lasts until the next edit. */
struct _FbNode {
  JsonObject *record; /* the node as written, which the next fields are read from */
  const char *id;     /* "" if it has none; in a file with errors two nodes may share one */
  const char *op_name;
  const FbOp *op;           /* NULL if unknown. An instance's has the ports of its definition */
  FbGraph *graph;           /* that it stands in */
  FbGraph *block;           /* an instance's definition, or NULL */
  JsonObject *attrs;        /* as written, or NULL */
  const char *label, *note; /* or NULL */
  gboolean bypass;
  gboolean has_position;
  double x, y;
  guint line; /* in the file as it was read, or 0 */
  FbWire *wires;
  int n_wires;

  gboolean removed;
  FbWire **uses; /* the wires that come from it */
  int n_uses;
  FbNodeState state;
  GPtrArray *diagnostics; /* of FbDiagnostic, errors first; never NULL. See graph/block.h */
};

/* The type of output @slot, or NULL if that has none just now. An `output` node has, in slot 0, the
 * type of its result. An instance with an error inside has those that the error does not reach. */
const FbType *fb_node_get_type (const FbNode *node, int slot);
/* The wire into input @slot, or NULL. */
const FbWire *fb_node_get_wire (const FbNode *node, int slot);
/* The type on @wire, or NULL. */
const FbType *fb_wire_get_type (const FbWire *wire);
/* The attribute as written, in any letter case, or NULL. */
JsonNode *fb_node_get_attr (const FbNode *node, const char *name);
/* Whether it has "weight": true. */
gboolean fb_node_is_weight (const FbNode *node);
/* "mm:y". */
char *fb_node_format_port (const FbNode *node, int slot);

typedef enum {
  FB_CHANGE_LAYOUT = 1 << 0,  /* positions */
  FB_CHANGE_WIRES = 1 << 1,   /* nodes came or went, or wires changed */
  FB_CHANGE_RESULTS = 1 << 2, /* a run might now give other results or times */
  FB_CHANGE_HEADER = 1 << 3,  /* title, note, dims, seed, tf32, pins, frames or notes */
  FB_CHANGE_BLOCKS = 1 << 4,  /* on the root: a definition came, went or was edited */
} FbChangeFlags;

/* What an edit, a group of edits, an undo or a redo did. The arrays are of FbNode. */
typedef struct {
  FbChangeFlags flags;
  GPtrArray *added, *removed;
  GPtrArray *moved;   /* those of which only the position changed */
  GPtrArray *changed; /* those whose record, wires, types, state or diagnostics may have */
} FbChange;

/* Its one signal is "changed": void (FbGraph *, const FbChange *, gpointer). Inference is then up
 * to date. A handler may edit. */
#define FB_TYPE_GRAPH (fb_graph_get_type ())
G_DECLARE_FINAL_TYPE (FbGraph, fb_graph, FB, GRAPH, GObject)

FbGraph *fb_graph_new (void);

/* Of FbNode, in the file's order. Both arrays are the graph's. */
GPtrArray *fb_graph_get_nodes (FbGraph *graph);
/* The same nodes, each after those that it reads; nodes in or behind a cycle come last. */
GPtrArray *fb_graph_get_order (FbGraph *graph);
FbNode *fb_graph_find (FbGraph *graph, const char *id);
/* Resolves "node" or "node:port", where the node may be a path. The error names the nearest node or
 * port. */
FbNode *fb_graph_find_port (FbGraph *graph, const char *source, int *slot, GError **error);
/* Of FbNode: the `output` nodes, or else every node whose first output is unused. Free the array.
 */
GPtrArray *fb_graph_list_outputs (FbGraph *graph);
/* Whether @node is @source, or reads it through any chain of wires. */
gboolean fb_graph_depends_on (FbGraph *graph, FbNode *node, FbNode *source);

/* The file's keys other than "nodes" and "blocks", as written: "title", "note", "dims" and so on.
 * Read-only. */
JsonObject *fb_graph_get_header (FbGraph *graph);
const FbDims *fb_graph_get_dims (FbGraph *graph);
gint64 fb_graph_get_seed (FbGraph *graph);
gboolean fb_graph_get_tf32 (FbGraph *graph);
/* The absolute folder that the paths of file fills are relative to. */
const char *fb_graph_get_folder (FbGraph *graph);

/* The engines pinned on @device, as FbRequest takes them: a new object. @n_foreign, unless NULL,
 * gets the number of pins that were made on other hardware and are left out. */
JsonObject *fb_graph_get_pins (FbGraph *graph, const char *device, guint *n_foreign);

/* What the canvas shows besides nodes: a titled rectangle behind them, or a piece of text. */
typedef enum { FB_BOX_FRAME, FB_BOX_NOTE } FbBoxKind;

typedef struct {
  const char *text; /* lasts until the next edit */
  double x, y, width, height;
} FbBox;

guint fb_graph_count_boxes (FbGraph *graph, FbBoxKind kind);
FbBox fb_graph_get_box (FbGraph *graph, FbBoxKind kind, guint index);

/* Of FbDiagnostic: the graph's own, then each node's. Free the array alone. */
GPtrArray *fb_graph_list_diagnostics (FbGraph *graph);
gboolean fb_graph_has_errors (FbGraph *graph);
/* TRUE without errors; else @error has the first, with its node. */
gboolean fb_graph_check (FbGraph *graph, GError **error);
/* A new report with "ok", "diagnostics" and "tensors". */
JsonObject *fb_graph_report (FbGraph *graph);
/* {dtype, shape, strides}. */
JsonObject *fb_type_to_json (const FbType *type);

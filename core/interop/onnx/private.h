#pragma once

#include "interop/model/foreign.h"
#include "interop/onnx/onnx.h"
#include "interop/onnx/onnx.pb-c.h"

/* An absent text is NULL, and means the same as an empty one. */
#define FB_ONNX_TEXT(text) ((text) ? (text) : "")

/* The file. */

typedef struct {
  char *path;
  FbOnnxModel *model;
  GHashTable *graphs; /* the nested ones that were read so far, by their attribute */
} FbOnnxFile;

gpointer fb_onnx_open (const char *path, GError **error);
void fb_onnx_close (gpointer file);
/* NULL if @attribute holds none, or a damaged one. */
const FbOnnxGraph *fb_onnx_get_graph (FbOnnxFile *file, const FbOnnxAttribute *attribute);
const char *fb_onnx_find_pair (FbOnnxPair *const *pairs, gsize count, const char *key);
gboolean fb_onnx_read_dtype (gint64 number, FbDtype *dtype);
/* @name is NULL for a constant. One of a dtype that we lack is a marked node. */
FbSym *fb_onnx_read_tensor (const FbOnnxFile *file, FbModel *model, const FbOnnxTensor *tensor,
                            const char *name, GError **error);

/* Graphs. */

typedef struct {
  FbOnnxFile *file;
  FbModel *model;
  const FbModelImport *import;
  GHashTable *dimensions; /* of FbSymInt, by the names in the inputs' shapes */
  GHashTable *guessed;    /* the terms whose shapes rest on a marked node's, which is not known */
  int depth;
  guint n_nodes;
} FbOnnxReading;

/* The names that a graph or a function's body sees. */
typedef struct _FbOnnxFrame FbOnnxFrame;
struct _FbOnnxFrame {
  FbOnnxReading *reading;
  FbOnnxFrame *outer;    /* whose names it sees too, or NULL */
  GHashTable *values;    /* of FbSym */
  GHashTable *sequences; /* of GPtrArray */
  GHashTable *types;     /* of FbOnnxTensorType, where the file has them */
  GHashTable *given;     /* in a function: its FbOnnxAttributes, by name; else NULL */
  int opset;
};

void fb_onnx_frame_init (FbOnnxFrame *frame, FbOnnxReading *reading, FbOnnxFrame *outer);
void fb_onnx_frame_clear (FbOnnxFrame *frame);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (FbOnnxFrame, fb_onnx_frame_clear)
FbSym *fb_onnx_frame_find (const FbOnnxFrame *frame, const char *name);

/* The version of the standard set of ops among @opsets, or @fallback. */
int fb_onnx_find_opset (FbOnnxOpset *const *opsets, gsize count, int fallback);
/* Whether an exporter made @name up, since the model's code had none. */
gboolean fb_onnx_is_made_up (const char *name);
/* Reads the initializers and the nodes. The inputs are in @frame already. */
gboolean fb_onnx_read_graph (FbOnnxFrame *frame, const FbOnnxGraph *graph, GError **error);
gboolean fb_onnx_read_nodes (FbOnnxFrame *frame, FbOnnxNode *const *nodes, gsize count,
                             GError **error);
/* @attribute, or the function's that it refers to, or NULL. */
const FbOnnxAttribute *fb_onnx_resolve (const FbOnnxFrame *frame, const FbOnnxAttribute *attribute);
/* These two give the results of @node to @op: an If, and a call of one of the model's functions. */
gboolean fb_onnx_read_if (FbOnnxFrame *frame, const FbOnnxNode *node, FbForeignOp *op,
                          GError **error);
gboolean fb_onnx_read_call (FbOnnxFrame *frame, const FbOnnxNode *node,
                            const FbOnnxFunction *function, FbForeignOp *op, GError **error);
const FbOnnxFunction *fb_onnx_find_function (const FbOnnxModel *model, const FbOnnxNode *node);
/* The module that @node belongs to, by what exporters leave in its metadata or its name. */
FbModuleCall *fb_onnx_find_scope (FbModel *model, FbModuleCall *outer, const FbOnnxNode *node);
/* FALSE if @type does not give every extent. */
gboolean fb_onnx_read_shape (FbOnnxReading *reading, const FbOnnxTensorType *type, FbShape *shape);

/* Rules. A port that ends in … takes the rest of the inputs as a list. Results of a rule whose
 * text is "sequence" are one sequence. Ops of other domains are "DOMAIN.Op". */
extern const FbForeignRule fb_onnx_pointwise[], fb_onnx_shapes[], fb_onnx_indexing[],
  fb_onnx_reductions[], fb_onnx_layers[], fb_onnx_attention[], fb_onnx_windows[],
  fb_onnx_quantization[];

/* The dtype that the attribute @name has the number of, or else @fallback. */
FbDtype fb_onnx_get_dtype (FbForeignOp *op, const char *name, FbDtype fallback);
int fb_onnx_get_axis (FbForeignOp *op, gint64 fallback);

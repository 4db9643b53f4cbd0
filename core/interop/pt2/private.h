#pragma once

#include "interop/model/foreign.h"
#include "interop/pt2/pt2.h"

/* The archive. */

typedef struct {
  char *path;
  JsonObject *program;
  JsonObject *weights, *constants; /* what each tensor's file is, by the tensor's name */
  GHashTable *members;
} FbPt2Archive;

gpointer fb_pt2_open (const char *path, GError **error);
void fb_pt2_close (gpointer archive);
/* The parameter, buffer or constant @name. A dtype that we lack gives a rank of -1. @member gets
 * what tensors that share their memory have in common, or NULL. */
gboolean fb_pt2_find_tensor (const FbPt2Archive *archive, const char *name, FbStored *stored,
                             gconstpointer *member, GError **error);

/* Types. */

gboolean fb_pt2_read_dtype (gint64 number, FbDtype *dtype);
/* A SymInt, in the @symbols known so far. NULL if it has others, or functions that we lack. */
const FbSymInt *fb_pt2_read_size (JsonNode *size, FbSymIntPool *pool, GHashTable *symbols);
/* Its value at export, or @fallback. */
gint64 fb_pt2_read_hint (JsonNode *size, gint64 fallback);
/* The name, if the SymInt is a lone symbol. */
char *fb_pt2_read_symbol (JsonNode *size);
/* The type at export, with its strides. Rank 0 if it has none, or it is not known. */
FbType fb_pt2_read_layout (JsonObject *meta);

/* Values, which may be views of each other and be written to. */

typedef struct _FbPt2Value FbPt2Value;
struct _FbPt2Value {
  FbSym *term; /* as it was when the root had had @version writes */
  guint version;
  FbPt2Value *base; /* what it is a view of, or NULL for a root */
  FbForeignOp *op;  /* that made the view, as result @index */
  guint index;
  int depth;
  gboolean overlaps; /* a root that shares its memory with another */
};

FbSym *fb_pt2_value_read (FbPt2Value *value);
/* Refuses the model if it cannot trace the view. */
void fb_pt2_value_write (FbPt2Value *value, FbSym *term);
/* After an op that we could not follow wrote to @value. */
void fb_pt2_value_spoil (FbPt2Value *value, FbSym *marked);
/* Stops the gradients of those @results that share no memory with the @operands. */
void fb_pt2_values_detach (const GPtrArray *results, const GPtrArray *operands);
/* Whether the results of @op, the aten op @name, share the memory of its first argument. The metas
 * are those of that argument and of the first result. */
gboolean fb_pt2_is_view (const char *name, FbForeignOp *op, JsonObject *of_x,
                         JsonObject *of_result);

/* Graphs. */

typedef struct {
  FbModel *model;
  const FbModelImport *import;
  GHashTable *symbols; /* of FbSymInt */
  GPtrArray *ops;
  int depth;
} FbPt2Reading;

FbPt2Value *fb_pt2_value_new (FbModel *model, FbSym *term);
/* The name in an argument that stands for a tensor or a symbolic number, or NULL. */
const char *fb_pt2_get_name (JsonNode *argument);
/* Unknown extents are their values at export. FALSE if there were any. */
gboolean fb_pt2_read_shape (FbPt2Reading *reading, JsonObject *meta, FbShape *shape);
/* Sets the argument @name of @op. FALSE if it names a value that does not exist. */
gboolean fb_pt2_read_argument (FbForeignOp *op, const char *name, JsonNode *argument,
                               GHashTable *values);
/* From an FbPt2Value for each input to one for each output. Any may be NULL, if it is no tensor. */
GPtrArray *fb_pt2_read_graph (FbPt2Reading *reading, JsonObject *graph, GPtrArray *inputs,
                              GError **error);

/* Rules, by the ops' names without overloads. The first argument is "x". */
extern const FbForeignRule fb_aten_pointwise[], fb_aten_shapes[], fb_aten_sources[],
  fb_aten_indexing[], fb_aten_reductions[], fb_aten_layers[], fb_aten_fused[], fb_aten_windows[],
  fb_aten_backward[];
/* In all of those. @name is such as "addmm". */
const FbForeignRule *fb_pt2_find_rule (const char *name);

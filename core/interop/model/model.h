/* A model on its way in. Readers translate foreign ops to terms, FbSyms, which are values in our
 * ops with symbolic shapes. Terms are simplified as they are made, and equal ones are the same
 * term.
 *
 * No function that makes a term fails. One that cannot do its work refuses the model, and from then
 * on all give a dummy, until the reader takes the refusal and marks the foreign node. */
#pragma once

#include "base/each.h"
#include "base/json.h"
#include "interop/model/size.h"
#include "ops/op.h"
#include "tensor/tensor.h"

/* Results of constants with at most this many elements are worked out at once. */
#define FB_MAX_FOLDED 16

typedef struct _FbModel FbModel;
typedef struct _FbTerm FbSym;

/* Unlike an FbType it may have rank 0, and extents of 0. */
typedef struct {
  int rank;
  const FbSymInt *at[FB_MAX_RANK];
} FbShape;

/* One call of a module. */
typedef struct _FbModuleCall FbModuleCall;
struct _FbModuleCall {
  FbModuleCall *parent;
  char *path;       /* "model.layers.0"; empty for the model itself */
  char *class_name; /* "LlamaDecoderLayer", or NULL */
  int depth;
  GHashTable *children;
};

/* Where a tensor's elements are: in memory, in a file, or with neither, nowhere. */
typedef struct {
  FbType type;
  GBytes *bytes;
  const char *path;
  gint64 offset;
} FbStored;

/* Integers that are base + Σ step · position, such as a range and its views. */
typedef struct {
  const FbSymInt *base, *step[FB_MAX_RANK];
} FbRamp;

typedef enum {
  FB_SYM_EMPTY,   /* without elements, so that only concat can take it */
  FB_SYM_INPUT,   /* of the model */
  FB_SYM_STORED,  /* a parameter, a buffer or a large constant */
  FB_SYM_LITERAL, /* a few values, written out */
  FB_SYM_NODE,    /* the first output of one of our ops */
  FB_SYM_PORT,    /* another output of the node in[0] */
  FB_SYM_FOREIGN, /* an op that could not be translated */
} FbSymKind;

struct _FbTerm {
  FbModel *model;
  guint id;    /* above those of the terms that it reads */
  guint order; /* its place in the file: the id of the term that it replaces, or its own */
  FbSymKind kind;
  FbModuleCall *scope;
  FbDtype dtype;
  FbShape shape;
  gboolean varies;        /* with the model's inputs */
  gboolean has_weights;   /* it depends on a named FB_SYM_STORED */
  gboolean requires_grad; /* floats lead to it from an input or a parameter, which is no buffer */
  FbSym *replacement;     /* what its readers get instead */

  const char *op;
  JsonObject *attrs;
  int n_in;
  FbSym **in;
  const char **ports; /* where each of @in is wired */
  const char *name;   /* of an input, a stored tensor (or NULL) or a port */
  const char *note;   /* why a foreign op is not translated */

  FbStored stored;
  gboolean channels_last; /* of an input */
  const FbSymInt **cells; /* a literal's integers or truth values, */
  double *reals;          /* or its floats */
  gboolean is_weak;       /* a literal that promotes as a number does in Python */
  FbRamp *ramp;           /* or NULL */

  int axis;                           /* of the ops that have one */
  int perm[FB_MAX_RANK];              /* of transpose */
  const FbSymInt *start[FB_MAX_RANK]; /* of slice */
  gint64 step[FB_MAX_RANK];
};

typedef struct {
  const char *name;
  FbSym *term;
  FbSym *updates; /* the input or stored tensor whose next value it is, or NULL */
} FbModelOutput;

struct _FbModel {
  FbSymIntPool *sizes;
  const FbSymInt *zero, *one;
  GPtrArray *inputs;   /* of FbSym */
  GArray *outputs;     /* of FbModelOutput */
  GPtrArray *warnings; /* of text */
  const char *note;    /* for the graph, or NULL */
  FbModuleCall *root;
  FbModuleCall *scope; /* where new terms belong */
  char *refusal;

  /* private */
  FbSym *dummy;
  GHashTable *by_key;
  GPtrArray *terms, *memory, *scopes;
  guint next_id;
  int depth;
};

FbModel *fb_model_new (FbSymIntPool *sizes);
void fb_model_free (FbModel *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbModel, fb_model_free)

/* Takes @memory, and frees it with the model. */
gpointer fb_model_keep (FbModel *model, gpointer memory);
/* The first reason stands. It completes "cannot be imported: ". Gives the dummy. */
FbSym *fb_model_refuse (FbModel *model, const char *format, ...) G_GNUC_PRINTF (2, 3);
void fb_model_warn (FbModel *model, const char *format, ...) G_GNUC_PRINTF (2, 3);
/* Whether a reader should stop: the model is too large, or must be read again with other sizes. */
gboolean fb_model_is_spent (const FbModel *model);
void fb_model_add_output (FbModel *model, const char *name, FbSym *term, FbSym *updates);
const FbSymInt *fb_model_size (FbModel *model, gint64 value);

/* The call of the module at @path within @parent. @key tells several calls of it apart. */
FbModuleCall *fb_module_call_enter (FbModel *model, FbModuleCall *parent, const char *key,
                                    const char *path, const char *class_name);
FbModuleCall *fb_module_call_common (FbModuleCall *a, FbModuleCall *b);

/* Shapes. */

/* Entries past the rank are 1, so that none is ever NULL. */
FbShape fb_shape_new (FbModel *model, int rank, const FbSymInt *const *extents);
#define FB_SHAPE(model, ...)                                                                       \
  fb_shape_new (model, G_N_ELEMENTS (((const FbSymInt *[]){ __VA_ARGS__ })),                       \
                (const FbSymInt *[]){ __VA_ARGS__ })
FbShape fb_shape_from_type (FbModel *model, const FbType *type);
/* With @count axes from @axis on taken out, and the @n_new @extents in their place. */
FbShape fb_shape_splice (FbModel *model, FbShape shape, int axis, int count, int n_new,
                         const FbSymInt *const *extents);
FbShape fb_shape_broadcast (FbModel *model, FbShape a, FbShape b);
/* Of the extents from @first to before @end. */
const FbSymInt *fb_shape_product (FbModel *model, FbShape shape, int first, int end);
gboolean fb_shape_equal (FbShape a, FbShape b);
gboolean fb_shape_is_fixed (FbShape shape);
/* At the dimensions' present values. Rank 0 becomes [1]. */
FbType fb_shape_to_type (FbShape shape, FbDtype dtype);
JsonNode *fb_shape_to_json (FbShape shape);
/* "[2, T]", which lasts as long as the model. */
const char *fb_shape_format (FbModel *model, FbShape shape);

/* Sources. */

FbSym *fb_sym_input (FbModel *model, const char *name, FbDtype dtype, FbShape shape);
/* Shares the bytes of @stored. Without a @name it is a constant, and a small one is a literal. */
FbSym *fb_sym_stored (FbModel *model, const char *name, FbShape shape, const FbStored *stored);
FbSym *fb_sym_empty (FbModel *model, FbDtype dtype, FbShape shape);
/* A constant with the values of @tensor, which must be dense. */
FbSym *fb_sym_tensor (FbModel *model, const FbTensor *tensor, FbShape shape);
FbSym *fb_sym_cells (FbModel *model, FbDtype dtype, FbShape shape, const FbSymInt *const *cells);
FbSym *fb_sym_reals (FbModel *model, FbDtype dtype, FbShape shape, const double *reals);
/* Weak literals of rank 0. */
FbSym *fb_sym_real (FbModel *model, double value);
FbSym *fb_sym_whole (FbModel *model, gint64 value);
FbSym *fb_sym_flag (FbModel *model, gboolean value);
FbSym *fb_sym_size (FbModel *model, const FbSymInt *size);
/* A number, or nested lists of them. */
JsonNode *fb_sym_literal_to_json (const FbSym *literal);
/* @term as such a literal, if it is a literal with one element. */
FbSym *fb_sym_weaken (FbSym *term);

/* Nodes. A draft gets its wires and fields, and is then finished. */

/* Takes @attrs, which may be NULL. */
FbSym *fb_sym_draft (FbModel *model, const char *op, FbShape shape, JsonObject *attrs);
/* Does nothing for a @source of NULL. */
void fb_sym_wire (FbSym *draft, const char *port, FbSym *source);
/* Checks it by the op's own inference, and gives it or what it simplifies to. */
FbSym *fb_sym_finish (FbSym *draft);
/* All three steps. Ports and terms by turns, of which the first is not NULL, and then NULL. */
FbSym *fb_sym_make (const char *op, FbShape shape, JsonObject *attrs, const char *port,
                    FbSym *first, ...) G_GNUC_NULL_TERMINATED;
/* Another output of the op whose first output @node is. */
FbSym *fb_sym_port (FbSym *node, const char *port, FbDtype dtype, FbShape shape);
/* Finishes @draft as a marked node, which nothing simplifies. */
FbSym *fb_sym_finish_foreign (FbSym *draft, FbDtype dtype, const char *note);

/* Looking. */

/* FALSE for NULL. */
static inline gboolean
fb_sym_is (const FbSym *term, const char *op)
{
  return term && term->kind == FB_SYM_NODE && g_str_equal (term->op, op);
}
/* What is wired to @port, or NULL. */
FbSym *fb_sym_get (const FbSym *term, const char *port);
/* Saturates. */
gint64 fb_sym_count (const FbSym *term);
/* Counts @axis from the end if it is negative. Refuses one that @rank lacks, and then gives 0. */
int fb_model_axis (FbModel *model, gint64 axis, int rank);
const FbSymInt *fb_sym_extent (const FbSym *term, int axis);
/* The weak literal that every element equals, or NULL. */
FbSym *fb_sym_uniform (FbSym *term);
/* The same as a number that no dimension changes. */
gboolean fb_sym_get_number (FbSym *term, double *value);
gboolean fb_sym_is_number (FbSym *term, double value);

/* Values. */

/* Runs on the CPU what leads to @term. NULL if that needs the model's inputs, or is too large.
 * With @may_fix it fixes the dimensions on the way, and else gives NULL if there are any. */
FbTensor *fb_sym_evaluate (FbSym *term, gboolean may_fix);
/* @term as a literal. Refuses what depends on the model's inputs, calling it @what. */
FbSym *fb_sym_to_literal (FbSym *term, const char *what);
FbTensor *fb_stored_load (const FbStored *stored, GError **error);

/* One foreign op with its arguments, as a reader's table of rules sees it. Tensors, numbers and
 * lists of numbers are all terms, whether they came as inputs or as attributes. An argument that
 * the rule does not read refuses the op, since it might have changed the result. */
#pragma once

#include "interop/model/build.h"

typedef struct _FbForeignOp FbForeignOp;

typedef struct {
  const char *name;
  void (*translate) (FbForeignOp *op);
  const char *text;  /* a formula, or whatever else tells apart the rules that share a function */
  const char *ports; /* ONNX: the names of its inputs, with spaces between; "x" if NULL */
} FbForeignRule;

typedef struct {
  const char *name;
  FbSym *term;
  GPtrArray *terms; /* a list of tensors, some of which may be NULL */
  const char *text;
  gboolean is_read;
} FbForeignArg;

struct _FbForeignOp {
  FbModel *model;
  const char *name; /* "aten.add.Tensor", "onnx.Add" */
  const FbForeignRule *rule;
  GArray *args;
  FbSym *x;           /* the argument "x", or the dummy */
  GPtrArray *results; /* of FbSym; NULL for one that the rule does not give */
  int n_results;      /* that the file names */
  int version;        /* ONNX: of the op's set */
  const char *writer; /* ONNX: the program that wrote the file, or NULL */
  FbDtype dtype;      /* PyTorch: of the first result */
  FbType layout;      /* PyTorch: the type of "x", with its strides; rank 0 if not known */
};

/* @name is copied. */
FbForeignOp *fb_foreign_op_new (FbModel *model, const char *name);
void fb_foreign_op_free (FbForeignOp *op);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbForeignOp, fb_foreign_op_free)

/* Adds or replaces an argument. Takes its list, and borrows its texts. */
void fb_foreign_set (FbForeignOp *op, FbForeignArg arg);
/* In a NULL-terminated list of tables, each of which ends with a rule without a name. */
const FbForeignRule *fb_foreign_rule_find (const FbForeignRule *const *tables, const char *name);
/* Fills in the results, or refuses the model. */
void fb_foreign_translate (FbForeignOp *op);
/* Takes the model's refusal, and gives a marked node that reads all the tensors of @op. */
FbSym *fb_foreign_mark (FbForeignOp *op, FbDtype dtype, FbShape shape);

/* Reading arguments. */

gboolean fb_foreign_has (FbForeignOp *op, const char *name);
/* Counts the arguments in @names, with spaces between, as read. */
void fb_foreign_ignore (FbForeignOp *op, const char *names);
/* The first of @names that it has, or NULL. */
FbSym *fb_foreign_find (FbForeignOp *op, const char *names);
/* These refuse an op that lacks it. */
FbSym *fb_foreign_term (FbForeignOp *op, const char *names);
GPtrArray *fb_foreign_terms (FbForeignOp *op, const char *names);
const char *fb_foreign_text (FbForeignOp *op, const char *name, const char *fallback);
/* The place of the text among @choices, with spaces between. The first is the default. */
int fb_foreign_choice (FbForeignOp *op, const char *name, const char *choices);

/* Numbers must be known beforehand. One number counts as a list. */
typedef struct {
  int count; /* 0 if the argument is absent */
  const FbSymInt *const *at;
} FbSymIntList;

FbSymIntList fb_foreign_sizes (FbForeignOp *op, const char *names);
/* NULL if absent. */
const FbSymInt *fb_foreign_size (FbForeignOp *op, const char *names);
FbShape fb_foreign_shape (FbForeignOp *op, const char *names);
gint64 fb_foreign_int (FbForeignOp *op, const char *names, gint64 fallback);
double fb_foreign_real (FbForeignOp *op, const char *names, double fallback);
/* Overwrites the @count @values if it has them, or one for all. */
void fb_foreign_ints (FbForeignOp *op, const char *names, int count, gint64 *values);
void fb_foreign_reals (FbForeignOp *op, const char *names, int count, double *values);
/* A bit for each of the listed axes, of @rank. */
guint fb_foreign_axes (FbForeignOp *op, const char *names, int rank);

void fb_foreign_give (FbForeignOp *op, FbSym *result);
/* Parts of "x" with these extents along @axis, or with none as many of @each as it takes. */
void fb_foreign_give_parts (FbForeignOp *op, gint64 axis, FbSymIntList extents,
                            const FbSymInt *each);
/* "x" with its axes in the order of the argument. */
FbSym *fb_foreign_permute (FbForeignOp *op, const char *names);

typedef struct {
  gboolean is_nearest, repeats_edge, aligns_corners;
} FbGridSampling;

/* "x" at the places in "grid", as torch.nn.functional.grid_sample has it. */
FbSym *fb_foreign_sample_grid (FbForeignOp *op, const FbGridSampling *how);

/* A formula has numbers, + - * /, parentheses, the op's arguments by name, with `alpha?1` for a
 * default, and calls such as `relu(x, slope=0.1)`: of our pointwise ops, or of those that
 * formula.c defines. */
FbSym *fb_foreign_compute (FbForeignOp *op, const char *formula);
/* The rule whose text is a formula. */
void fb_foreign_formula (FbForeignOp *op);

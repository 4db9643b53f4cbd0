/* ONNX's reductions, scans, products and losses. */
#include "interop/onnx/private.h"

#include <string.h>

static FbSym *
fold (FbForeignOp *op, FbSym *x, const char *mode)
{
  guint axes = fb_foreign_axes (op, "axes", x->shape.rank);

  if (!fb_foreign_int (op, "noop_with_empty_axes", 0) && !axes)
    axes = FB_ALL_AXES (x);
  return fb_sym_cast (fb_sym_reduce (x, mode, axes, fb_foreign_int (op, "keepdims", 1) != 0),
                      op->x->dtype);
}

static void
reduce (FbForeignOp *op)
{
  fb_foreign_give (op, fold (op, op->x, op->rule->text));
}

static void
sum_squares (FbForeignOp *op)
{
  fb_foreign_give (op, fold (op, fb_sym_binary ("mul", op->x, op->x), "sum"));
}

static void
log_sum (FbForeignOp *op)
{
  fb_foreign_give (op, fb_sym_unary ("log", fold (op, op->x, "sum")));
}

static void
find_position (FbForeignOp *op)
{
  int axis = fb_onnx_get_axis (op, 0);
  gboolean takes_last = fb_foreign_int (op, "select_last_index", 0) != 0;
  FbSym *found = fb_sym_reduce (takes_last ? fb_sym_flip (op->x, axis) : op->x, op->rule->text,
                                1U << axis, fb_foreign_int (op, "keepdims", 1) != 0);

  if (takes_last)
    found = fb_sym_binary (
      "sub", fb_sym_size (op->model, fb_symint_plus (op->x->shape.at[axis], -1)), found);
  fb_foreign_give (op, fb_sym_cast (found, FB_I64));
}

/* Before opset 13, a row is the axis and all after it. */
static void
along_rows (FbForeignOp *op)
{
  int axis = fb_onnx_get_axis (op, op->version < 13 && op->x->shape.rank > 1 ? 1 : -1);
  FbSym *x = op->version < 13 ? fb_sym_flatten (op->x, axis, -1) : op->x;

  if (op->rule->text)
    x = fb_sym_along_axis (op->rule->text, x, axis);
  else
    x = fb_sym_binary ("eq", fb_sym_reduce (x, "argmax", 1U << axis, TRUE),
                       fb_sym_positions (op->model, x->shape, axis));
  fb_foreign_give (op, fb_sym_reshape (fb_sym_cast (x, op->x->dtype), op->x->shape));
}

static void
cumsum (FbForeignOp *op)
{
  int axis = fb_onnx_get_axis (op, 0);
  gboolean backwards = fb_foreign_int (op, "reverse", 0) != 0;
  FbSym *x = backwards ? fb_sym_flip (op->x, axis) : op->x;

  if (fb_foreign_int (op, "exclusive", 0)) {
    FbShape first = x->shape;

    first.at[axis] = op->model->one;
    x = fb_sym_join (fb_sym_full (fb_sym_whole (op->model, 0), x->dtype, first),
                     fb_sym_slice (x, axis, NULL, fb_model_size (op->model, -1), 1), axis);
  }
  x = fb_sym_cast (fb_sym_along_axis ("cumsum", x, axis), x->dtype);
  fb_foreign_give (op, backwards ? fb_sym_flip (x, axis) : x);
}

/* Exporters transpose a linear layer's weight and drop its name. This gives it both back. */
static FbSym *
restore_weight (FbSym *b)
{
  FbModel *model = b->model;
  const FbModuleCall *module = model->scope;

  if (b->kind != FB_SYM_STORED || b->name || b->shape.rank != 2 || !*module->path
      || (module->class_name && !g_str_has_suffix (module->class_name, "Linear")))
    return b;

  g_autofree char *name = g_strconcat (module->path, ".weight", NULL);
  FbStored stored = b->stored;

  for (int i = 0; i < 2; i++) {
    stored.type.shape[i] = b->stored.type.shape[1 - i];
    stored.type.strides[i] = b->stored.type.strides[1 - i];
  }
  if (!b->replacement)
    b->replacement = fb_sym_swap (
      fb_sym_stored (model, name, fb_shape_from_type (model, &stored.type), &stored), 0, 1);
  return b->replacement;
}

static void
matmul (FbForeignOp *op)
{
  fb_foreign_give (
    op,
    fb_sym_cast (fb_sym_matmul (op->x, restore_weight (fb_foreign_term (op, "b"))), op->x->dtype));
}

static void
gemm (FbForeignOp *op)
{
  FbSym *a = op->x, *b = fb_foreign_term (op, "b");

  a = fb_foreign_int (op, "transA", 0) ? fb_sym_swap (a, -1, -2) : a;
  b = fb_foreign_int (op, "transB", 0) ? fb_sym_swap (b, -1, -2) : b;
  fb_foreign_ignore (op, "broadcast beta c");
  fb_foreign_set (op, (FbForeignArg){ "product", fb_sym_matmul (a, b) });

  gboolean adds = fb_foreign_has (op, "c") && fb_foreign_real (op, "beta", 1) != 0;
  fb_foreign_give (op, fb_sym_cast (fb_foreign_compute (op, adds ? "product * alpha?1 + c * beta?1"
                                                                 : "product * alpha?1"),
                                    a->dtype));
}

/* @name as i32, without its zero point. */
static FbSym *
centre (FbForeignOp *op, const char *name, const char *zero_name, int n_behind)
{
  FbSym *x = fb_sym_cast (fb_foreign_term (op, name), FB_I32),
        *zero = fb_foreign_find (op, zero_name);

  return zero ? fb_sym_binary (
           "sub", x,
           fb_sym_cast (zero->shape.rank == 1 ? fb_sym_along (zero, 0, n_behind + 1) : zero,
                        FB_I32))
              : x;
}

static void
matmul_integers (FbForeignOp *op)
{
  FbSym *a = centre (op, "x", "x_zero", 1);

  fb_foreign_give (op, fb_sym_cast (fb_sym_matmul (a, centre (op, "b", "b_zero", 0)), FB_I32));
}

static void
einsum (FbForeignOp *op)
{
  GPtrArray *operands = fb_foreign_terms (op, "inputs");
  FbSym *y = fb_sym_einsum (op->model, fb_foreign_text (op, "equation", ""),
                            (FbSym **)operands->pdata, (int)operands->len);

  fb_foreign_give (op, operands->len ? fb_sym_cast (y, ((FbSym *)operands->pdata[0])->dtype) : y);
}

static void
class_loss (FbForeignOp *op)
{
  FbSym *x = op->rule->text ? fb_sym_along_axis ("log_softmax", op->x, 1) : op->x;
  FbSym *targets = fb_foreign_term (op, "target");

  fb_foreign_give (op, fb_sym_nll_loss (x, targets, fb_foreign_find (op, "weight"),
                                        fb_foreign_find (op, "ignore_index"),
                                        fb_foreign_text (op, "reduction", "mean")));
  fb_foreign_give (op, x);
}

const FbForeignRule fb_onnx_reductions[] = {
  { "ReduceSum", reduce, "sum", "x axes" },
  { "ReduceMean", reduce, "mean", "x axes" },
  { "ReduceProd", reduce, "prod", "x axes" },
  { "ReduceMax", reduce, "max", "x axes" },
  { "ReduceMin", reduce, "min", "x axes" },
  { "ReduceL1", reduce, "norm1", "x axes" },
  { "ReduceL2", reduce, "norm2", "x axes" },
  { "ReduceLogSumExp", reduce, "logsumexp", "x axes" },
  { "ReduceSumSquare", sum_squares, NULL, "x axes" },
  { "ReduceLogSum", log_sum, NULL, "x axes" },
  { "ArgMax", find_position, "argmax" },
  { "ArgMin", find_position, "argmin" },
  { "Softmax", along_rows, "softmax" },
  { "LogSoftmax", along_rows, "log_softmax" },
  { "Hardmax", along_rows },
  { "CumSum", cumsum, NULL, "x axis" },
  { "MatMul", matmul, NULL, "x b" },
  { "Gemm com.microsoft.FusedMatMul", gemm, NULL, "x b c" },
  { "MatMulInteger", matmul_integers, NULL, "x b x_zero b_zero" },
  { "Einsum", einsum, NULL, "…" },
  { "NegativeLogLikelihoodLoss", class_loss, NULL, "x target weight" },
  { "SoftmaxCrossEntropyLoss", class_loss, "of logits", "x target weight" },
  { NULL },
};

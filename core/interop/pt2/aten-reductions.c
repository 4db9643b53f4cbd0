/* PyTorch's reductions, scans, products and losses. */
#include "interop/pt2/private.h"

#include <math.h>

/* No axes means all of them. */
static guint
get_axes (FbForeignOp *op)
{
  guint axes = fb_foreign_axes (op, "dim", op->x->shape.rank);

  return axes ? axes : FB_ALL_AXES (op->x);
}

static gboolean
keeps (FbForeignOp *op)
{
  return fb_foreign_int (op, "keepdim", 0) != 0;
}

static FbSym *
get_operand (FbForeignOp *op)
{
  return fb_foreign_has (op, "dtype") ? fb_sym_cast (op->x, op->dtype) : op->x;
}

static void
reduce (FbForeignOp *op)
{
  fb_foreign_give (op, fb_sym_reduce (get_operand (op), op->rule->text, get_axes (op), keeps (op)));
}

static void
find_extreme (FbForeignOp *op)
{
  gboolean is_max = g_str_equal (op->rule->text, "max");

  if (fb_foreign_has (op, "other")) {
    fb_foreign_give (op, fb_sym_binary (op->rule->text, op->x, fb_foreign_term (op, "other")));
    return;
  }
  reduce (op);
  if (op->n_results > 1)
    fb_foreign_give (
      op, fb_sym_reduce (op->x, is_max ? "argmax" : "argmin", get_axes (op), keeps (op)));
}

static void
find_position (FbForeignOp *op)
{
  if (fb_foreign_has (op, "dim")) {
    reduce (op);
    return;
  }

  FbSym *position = fb_sym_reduce (fb_sym_flatten (op->x, 0, -1), op->rule->text, 1, FALSE);
  fb_foreign_give (op, fb_sym_raise (position, keeps (op) ? op->x->shape.rank : 0));
}

static void
variance (FbForeignOp *op)
{
  FbSym *var = fb_sym_variance (op->x, get_axes (op), keeps (op),
                                fb_foreign_real (op, "correction unbiased", 1));

  fb_foreign_give (op, op->rule->text ? fb_sym_unary ("sqrt", var) : var);
  if (op->n_results > 1)
    fb_foreign_give (op, fb_sym_reduce (op->x, "mean", get_axes (op), keeps (op)));
}

static FbSym *
take_norm (FbSym *x, double order, guint axes, gboolean keep)
{
  FbModel *model = x->model;
  const char *mode = order == 1          ? "norm1"
                     : order == 2        ? "norm2"
                     : order == INFINITY ? "amax"
                                         : NULL;

  if (mode)
    return fb_sym_reduce (x, mode, axes, keep);
  if (order == 0)
    return fb_sym_reduce (fb_sym_binary ("ne", x, fb_sym_whole (model, 0)), "sum", axes, keep);
  x = fb_sym_unary ("abs", x);
  if (order == -INFINITY)
    return fb_sym_reduce (x, "min", axes, keep);
  x = fb_sym_reduce (fb_sym_binary ("pow", x, fb_sym_real (model, order)), "sum", axes, keep);
  return fb_sym_binary ("pow", x, fb_sym_real (model, 1 / order));
}

static void
norm (FbForeignOp *op)
{
  guint axes = get_axes (op);

  if (op->rule->text && fb_foreign_has (op, "ord") && __builtin_popcount (axes) > 1)
    fb_model_refuse (op->model, "it is the norm of a matrix");
  fb_foreign_give (
    op, take_norm (get_operand (op), fb_foreign_real (op, "ord p", 2), axes, keeps (op)));
}

static void
cosine_similarity (FbForeignOp *op)
{
  FbSym *x[] = { fb_foreign_term (op, "x1"), fb_foreign_term (op, "x2") };
  FbSym *least = fb_foreign_compute (op, "eps?1e-8");
  FbShape shape = fb_shape_broadcast (op->model, x[0]->shape, x[1]->shape);
  guint axis = 1U << fb_model_axis (op->model, fb_foreign_int (op, "dim", 1), shape.rank);

  for (int i = 0; i < 2; i++) {
    x[i] = fb_sym_expand (x[i], shape);
    x[i] =
      fb_sym_binary ("div", x[i], fb_sym_binary ("max", take_norm (x[i], 2, axis, TRUE), least));
  }
  fb_foreign_give (op, fb_sym_reduce (fb_sym_binary ("mul", x[0], x[1]), "sum", axis, FALSE));
}

static void
distances (FbForeignOp *op)
{
  FbSym *a = fb_sym_unsqueeze (fb_foreign_term (op, "x1"), -2);
  FbSym *gaps = fb_sym_binary ("sub", a, fb_sym_unsqueeze (fb_foreign_term (op, "x2"), -3));

  fb_foreign_ignore (op, "compute_mode");
  fb_foreign_give (
    op, take_norm (gaps, fb_foreign_real (op, "p", 2), 1U << MAX (gaps->shape.rank - 1, 0), FALSE));
}

static void
along_axis (FbForeignOp *op)
{
  FbSym *x =
    fb_foreign_int (op, "half_to_float", 0) ? fb_sym_cast (op->x, FB_F32) : get_operand (op);

  fb_foreign_give (op, fb_sym_along_axis (op->rule->text, x, fb_foreign_int (op, "dim", -1)));
}

static void
reduce_formula (FbForeignOp *op)
{
  fb_foreign_give (
    op, fb_sym_reduce (fb_foreign_compute (op, op->rule->text), "sum", get_axes (op), keeps (op)));
}

static void
difference (FbForeignOp *op)
{
  FbSym *x = op->x, *before = fb_foreign_find (op, "prepend"),
        *after = fb_foreign_find (op, "append");
  gint64 axis = fb_foreign_int (op, "dim", -1);

  x = before ? fb_sym_join (before, x, axis) : x;
  x = after ? fb_sym_join (x, after, axis) : x;
  for (gint64 i = fb_foreign_int (op, "n", 1);
       i > 0 && !op->model->refusal && x->kind != FB_SYM_EMPTY; i--)
    x = fb_sym_binary (x->dtype == FB_BOOL ? "ne" : "sub",
                       fb_sym_slice (x, axis, op->model->one, NULL, 1),
                       fb_sym_slice (x, axis, NULL, fb_model_size (op->model, -1), 1));
  fb_foreign_give (op, x);
}

static void
histogram (FbForeignOp *op)
{
  fb_foreign_give (op, fb_sym_histogram (op->x, fb_foreign_int (op, "bins", 100),
                                         fb_foreign_real (op, "min", 0),
                                         fb_foreign_real (op, "max", 0)));
}

static void
matmul (FbForeignOp *op)
{
  fb_foreign_give (op, fb_sym_matmul (op->x, fb_foreign_term (op, "other mat2 vec tensor")));
}

static void
add_product (FbForeignOp *op)
{
  FbSym *a = fb_foreign_term (op, "mat1 batch1 mat"), *b = fb_foreign_term (op, "mat2 batch2 vec");

  fb_foreign_set (op, (FbForeignArg){ "product", fb_sym_matmul (a, b) });
  /* With a beta of 0, even NaN in x has no effect. */
  fb_foreign_give (op, fb_foreign_compute (op, fb_foreign_real (op, "beta", 1) == 0
                                                 ? "product * alpha?1"
                                                 : "product * alpha?1 + x * beta?1"));
}

static void
outer (FbForeignOp *op)
{
  fb_foreign_give (
    op, fb_sym_binary ("mul", fb_sym_unsqueeze (op->x, 1), fb_foreign_term (op, "vec2")));
}

static void
einsum (FbForeignOp *op)
{
  GPtrArray *operands = fb_foreign_terms (op, "tensors");

  fb_foreign_ignore (op, "path");
  if (g_ptr_array_find (operands, NULL, NULL))
    fb_model_refuse (op->model, "it lacks an operand");
  else
    fb_foreign_give (op, fb_sym_einsum (op->model, fb_foreign_text (op, "equation", ""),
                                        (FbSym **)operands->pdata, (int)operands->len));
}

static void
tensordot (FbForeignOp *op)
{
  FbSym *operands[] = { op->x, fb_foreign_term (op, "other") };
  FbSymIntList mine = fb_foreign_sizes (op, "dims_self"),
               others = fb_foreign_sizes (op, "dims_other");
  g_autofree char *a = g_strndup ("abcdefgh", op->x->shape.rank),
                  *b = g_strndup ("ijklmnop", operands[1]->shape.rank);

  for (int i = 0; i < MIN (mine.count, others.count) && *a && *b; i++)
    b[fb_model_axis (op->model, others.at[i]->value, operands[1]->shape.rank)] =
      a[fb_model_axis (op->model, mine.at[i]->value, op->x->shape.rank)];

  g_autofree char *equation = g_strconcat (a, ",", b, NULL);
  fb_foreign_give (op, fb_sym_einsum (op->model, equation, operands, 2));
}

static void
grouped_matmul (FbForeignOp *op)
{
  FbSym *weights = fb_foreign_term (op, "weight mat2");

  fb_foreign_give (op, fb_foreign_has (op, "offs")
                         ? fb_sym_grouped_matmul (op->x, weights, fb_foreign_term (op, "offs"))
                         : fb_sym_matmul (op->x, weights));
}

static const char *
get_reduction (FbForeignOp *op)
{
  static const char *const names[] = { "none", "mean", "sum" };

  return names[(guint64)fb_foreign_int (op, "reduction", 1) % 3];
}

static void
class_loss (FbForeignOp *op)
{
  FbSym *x =
    op->rule->text ? fb_sym_along_axis ("log_softmax", op->x, op->x->shape.rank > 1) : op->x;
  FbSym *targets = fb_foreign_term (op, "target");

  if (fb_foreign_real (op, "label_smoothing", 0) != 0 || fb_dtype_is_float (targets->dtype))
    fb_model_refuse (op->model, "its targets are smoothed, or are probabilities");
  fb_foreign_give (op, fb_sym_nll_loss (x, targets, fb_foreign_find (op, "weight"),
                                        fb_foreign_compute (op, "ignore_index?-100"),
                                        get_reduction (op)));
}

static void
pointwise_loss (FbForeignOp *op)
{
  FbSym *losses = fb_foreign_compute (op, op->rule->text);
  const char *mode = get_reduction (op);

  fb_foreign_give (op, g_str_equal (mode, "none")
                         ? losses
                         : fb_sym_reduce (losses, mode, FB_ALL_AXES (losses), FALSE));
}

const FbForeignRule fb_aten_reductions[] = {
  { "sum", reduce, "sum" },
  { "mean", reduce, "mean" },
  { "prod", reduce, "prod" },
  { "amax", reduce, "max" },
  { "amin", reduce, "min" },
  { "any", reduce, "any" },
  { "all", reduce, "all" },
  { "logsumexp", reduce, "logsumexp" },
  { "count_nonzero", reduce_formula, "ne(x, 0)" },
  { "nansum", reduce_formula, "select(is_nan(x), 0, x)" },
  { "max", find_extreme, "max" },
  { "min", find_extreme, "min" },
  { "argmax", find_position, "argmax" },
  { "argmin", find_position, "argmin" },
  { "var var_mean", variance },
  { "std std_mean", variance, "root" },
  { "norm linalg_vector_norm frobenius_norm", norm },
  { "linalg_norm", norm, "perhaps of a matrix" },
  { "cosine_similarity", cosine_similarity },
  { "cdist _cdist_forward", distances },
  { "softmax _softmax _safe_softmax special_softmax", along_axis, "softmax" },
  { "log_softmax _log_softmax special_log_softmax", along_axis, "log_softmax" },
  { "cumsum", along_axis, "cumsum" },
  { "diff", difference },
  { "histc", histogram },
  { "matmul linalg_matmul mm bmm mv dot _int_mm", matmul },
  { "addmm baddbmm addmv", add_product },
  { "outer ger", outer },
  { "einsum", einsum },
  { "tensordot", tensordot },
  { "_grouped_mm transformers.grouped_mm_fallback", grouped_matmul },
  { "nll_loss nll_loss_nd nll_loss_forward nll_loss2d nll_loss2d_forward", class_loss },
  { "cross_entropy_loss", class_loss, "of logits" },
  { "mse_loss", pointwise_loss, "pow(x - target, 2)" },
  { "l1_loss", pointwise_loss, "abs(x - target)" },
  { "binary_cross_entropy_with_logits", pointwise_loss,
    "weight?1 * ((1 - target) * x + (1 + (pos_weight?1 - 1) * target) * softplus(-x))" },
  { NULL },
};

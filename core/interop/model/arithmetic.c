/* Pointwise ops, reductions and products. */
#include "interop/model/build.h"

#include <math.h>

gboolean
fb_sym_is_pointwise (const FbSym *term)
{
  static const char *const categories[] = { "Activations", "Arithmetic", "Functions", "Logic",
                                            NULL };

  return fb_sym_is (term, "cast")
         || (term->kind == FB_SYM_NODE && term->n_in <= 3
             && g_strv_contains (categories, fb_op_find (term->op)->category));
}

static FbSym *
strengthen (FbSym *x)
{
  if (!x->is_weak)
    return x;
  return x->cells ? fb_sym_cells (x->model, x->dtype, x->shape, x->cells)
                  : fb_sym_reals (x->model, FB_F64, x->shape, x->reals);
}

static gboolean
is_expression (const FbSym *x)
{
  return x->is_weak && x->cells && !x->cells[0]->is_fixed;
}

/* Arithmetic on numbers alone is Python's. */
static FbSym *
apply_to_numbers (const char *op, FbSym **x, int count, JsonObject *attrs)
{
  gboolean is_fixed = TRUE;

  for (int i = 0; i < count; i++)
    is_fixed &= !is_expression (x[i]);
  for (int i = 0; i < count; i++)
    x[i] = x[i]->reals && !is_fixed ? fb_sym_cast (x[i], FB_F32) : strengthen (x[i]);

  FbSym *result = fb_sym_apply (op, x, count, attrs ? json_object_ref (attrs) : NULL);
  if (is_fixed && result->dtype == FB_F32) {
    for (int i = 0; i < count; i++)
      x[i] = fb_sym_cast (x[i], FB_F64);
    result = fb_sym_apply (op, x, count, attrs ? json_object_ref (attrs) : NULL);
  }
  return fb_sym_weaken (result);
}

/* Makes each operand as small as broadcasting allows, and a plain number where that changes no
 * dtype. The values start at @first, behind any condition. */
static void
shrink_operands (FbSym **x, int first, int count)
{
  gboolean has_tensor = FALSE;
  FbDtype dtype = FB_I64;

  for (int i = 0; i < count; i++) {
    if (fb_sym_is (x[i], "expand"))
      x[i] = x[i]->in[0];
    if (i >= first && !fb_sym_uniform (x[i])) {
      has_tensor = TRUE;
      dtype = x[i]->dtype;
    }
  }
  for (int i = 0; i < count; i++) {
    FbSym *number = fb_sym_uniform (x[i]);

    if (number && has_tensor && dtype == x[i]->dtype)
      x[i] = number;
    else if (number && fb_sym_count (x[i]) > 1)
      x[i] = fb_sym_cast (number, x[i]->dtype);
    /* In the file an expression is a float, unless it has a dtype. */
    if (is_expression (x[i]) && !fb_dtype_is_float (dtype))
      x[i] = fb_sym_cast (x[i], dtype == FB_I32 ? FB_I32 : FB_I64);
  }
}

FbSym *
fb_sym_apply (const char *op, FbSym *const *operands, int count, JsonObject *attrs)
{
  static const char *const ports[][3] = { { "x" }, { "a", "b" }, { "cond", "a", "b" } };
  g_autoptr (JsonObject) owned = attrs;
  FbModel *model = operands[0]->model;
  FbShape full = operands[0]->shape, small = fb_shape_new (model, 0, NULL);
  gboolean are_numbers = TRUE;
  FbSym *x[3] = { model->dummy, model->dummy, model->dummy };

  if (model->refusal)
    return model->dummy;
  for (int i = 0; i < count; i++) {
    x[i] = operands[i];
    full = fb_shape_broadcast (model, full, x[i]->shape);
    are_numbers &= x[i]->is_weak;
  }
  if (are_numbers)
    return apply_to_numbers (op, x, count, attrs);
  shrink_operands (x, count == 3, count);
  for (int i = 0; i < count; i++)
    small = fb_shape_broadcast (model, small, x[i]->shape);

  FbSym *draft = fb_sym_draft (model, op, small, g_steal_pointer (&owned));
  for (int i = 0; i < count; i++)
    fb_sym_wire (draft, ports[count - 1][i], x[i]);
  return fb_sym_expand (fb_sym_finish (draft), full);
}

FbSym *
fb_sym_unary (const char *op, FbSym *x)
{
  return fb_sym_apply (op, &x, 1, NULL);
}

FbSym *
fb_sym_binary (const char *op, FbSym *a, FbSym *b)
{
  return fb_sym_apply (op, (FbSym *[]){ a, b }, 2, NULL);
}

FbSym *
fb_sym_select (FbSym *cond, FbSym *a, FbSym *b)
{
  return fb_sym_apply ("select", (FbSym *[]){ cond, a, b }, 3, NULL);
}

FbSym *
fb_sym_scale (FbSym *x, double factor)
{
  return fb_sym_binary ("mul", x, fb_sym_real (x->model, factor));
}

FbSym *
fb_sym_cast (FbSym *x, FbDtype dtype)
{
  x = strengthen (x);
  if (x->dtype == dtype || x->model->refusal)
    return x;
  if (x->kind == FB_SYM_EMPTY)
    return fb_sym_empty (x->model, dtype, x->shape);
  if (x->reals && dtype == FB_F32)
    return fb_sym_reals (x->model, dtype, x->shape, x->reals);
  return fb_sym_apply ("cast", &x, 1,
                       fb_json_object ("dtype", fb_json_string (fb_dtype_name (dtype)), NULL));
}

FbSym *
fb_sym_clamp (FbSym *x, FbSym *low, FbSym *high)
{
  double least = -INFINITY, most = INFINITY;

  if (!fb_dtype_is_float (x->dtype) || (low && !fb_sym_get_number (low, &least))
      || (high && !fb_sym_get_number (high, &most)) || (low && fb_sym_count (low) > 1)
      || (high && fb_sym_count (high) > 1) || !(least < most)) {
    x = low ? fb_sym_binary ("max", x, low) : x;
    return high ? fb_sym_binary ("min", x, high) : x;
  }

  JsonObject *attrs =
    fb_json_object ("min", isinf (least) || least == 0 ? NULL : fb_json_number (least), "max",
                    isinf (most) ? NULL : fb_json_number (most), NULL);
  return fb_sym_apply (least == 0 ? "relu" : "clamp", &x, 1, attrs);
}

guint
fb_sym_get_axes (const FbSym *reduce)
{
  guint axes = 0;

  FB_JSON_EACH (entry, fb_json_get_array (reduce->attrs, "axes")) {
    gint64 axis = fb_json_as_int (entry, 0);

    axes |= 1U << (axis < 0 ? axis + reduce->in[0]->shape.rank : axis);
  }
  return axes;
}

static FbSym *
log_sum_exp (FbSym *x, guint axes, gboolean keep)
{
  FbModel *model = x->model;
  FbSym *top = fb_sym_reduce (x, "max", axes, TRUE);
  FbSym *is_finite = fb_sym_binary ("lt", fb_sym_unary ("abs", top), fb_sym_real (model, INFINITY));
  FbSym *shift = fb_sym_select (is_finite, top, fb_sym_whole (model, 0));
  FbSym *sum =
    fb_sym_reduce (fb_sym_unary ("exp", fb_sym_binary ("sub", x, shift)), "sum", axes, keep);

  return fb_sym_binary ("add", fb_sym_unary ("log", sum), fb_sym_reshape (shift, sum->shape));
}

FbSym *
fb_sym_reduce (FbSym *x, const char *mode, guint axes, gboolean keep)
{
  FbModel *model = x->model;
  FbShape shape = x->shape;
  gint64 written[FB_MAX_RANK];
  int count = 0;

  if (model->refusal)
    return model->dummy;
  if (g_str_equal (mode, "any") || g_str_equal (mode, "all"))
    return fb_sym_reduce (fb_sym_cast (x, FB_BOOL), mode[1] == 'n' ? "max" : "min", axes, keep);
  if (g_str_equal (mode, "logsumexp"))
    return log_sum_exp (x, axes, keep);
  if ((axes & FB_ALL_AXES (x)) == 0)
    return fb_sym_reshape (fb_sym_reduce (fb_sym_unsqueeze (x, 0), mode, 1, FALSE), shape);
  for (int i = 0; i < x->shape.rank; i++)
    if (axes & 1U << i)
      written[count++] = i;
  for (int i = count - 1; i >= 0; i--)
    shape = fb_shape_splice (model, shape, (int)written[i], 1, keep ? 1 : 0, NULL);
  if (count == 1 && written[0] == x->shape.rank - 1)
    written[0] = -1;
  return fb_sym_make ("reduce", shape,
                      fb_json_object ("mode", fb_json_string (mode), "axes",
                                      fb_json_ints (written, count), "keep_dims",
                                      keep ? NULL : fb_json_bool (FALSE), NULL),
                      "x", x, NULL);
}

FbSym *
fb_sym_variance (FbSym *x, guint axes, gboolean keep, double correction)
{
  FbModel *model = x->model;
  FbSym *centred = fb_sym_binary ("sub", x, fb_sym_reduce (x, "mean", axes, TRUE));
  FbSym *squares = fb_sym_binary ("pow", centred, fb_sym_whole (model, 2));
  const FbSymInt *count = model->one;

  if (correction == 0)
    return fb_sym_reduce (squares, "mean", axes, keep);
  for (int i = 0; i < x->shape.rank; i++)
    if (axes & 1U << i)
      count = fb_symint_mul (count, x->shape.at[i]);

  FbSym *freedom =
    fb_sym_binary ("sub", fb_sym_size (model, count), fb_sym_real (model, correction));
  return fb_sym_binary ("div", fb_sym_reduce (squares, "sum", axes, keep),
                        fb_sym_binary ("max", freedom, fb_sym_whole (model, 0)));
}

FbSym *
fb_sym_along_axis (const char *op, FbSym *x, gint64 axis)
{
  int at = fb_model_axis (x->model, axis, x->shape.rank);
  gboolean is_last = at >= x->shape.rank - 1;
  FbSym *draft = fb_sym_draft (x->model, op, x->shape,
                               fb_json_object ("axis", fb_json_int (is_last ? -1 : at), NULL));

  draft->axis = at;
  fb_sym_wire (draft, "x", x);
  return fb_sym_finish (draft);
}

/* @x without an expansion of its batch axes, which a product makes by itself. */
static FbSym *
shrink_batch (FbSym *x)
{
  FbSym *source = fb_sym_is (x, "expand") ? x->in[0] : x;

  if (source->shape.rank < 2 || fb_sym_extent (source, -1) != fb_sym_extent (x, -1)
      || fb_sym_extent (source, -2) != fb_sym_extent (x, -2))
    return x;
  return source;
}

static FbShape
product_shape (const FbSym *a, const FbSym *b)
{
  FbModel *model = a->model;
  FbShape batch =
    fb_shape_broadcast (model, fb_shape_splice (model, a->shape, a->shape.rank - 2, 2, 0, NULL),
                        fb_shape_splice (model, b->shape, b->shape.rank - 2, 2, 0, NULL));

  return fb_shape_splice (model, batch, batch.rank, 0, 2,
                          (const FbSymInt *[]){ fb_sym_extent (a, -2), fb_sym_extent (b, -1) });
}

FbSym *
fb_sym_matmul (FbSym *a, FbSym *b)
{
  if (a->shape.rank == 0 || b->shape.rank == 0 || a->model->refusal)
    return fb_model_refuse (a->model, "a product needs operands with an axis");
  if (b->shape.rank == 1)
    return fb_sym_squeeze (fb_sym_matmul (a, fb_sym_unsqueeze (b, 1)), -1);
  if (a->shape.rank == 1)
    return fb_sym_squeeze (fb_sym_matmul (fb_sym_unsqueeze (a, 0), b), -2);

  FbShape full = product_shape (a, b);
  fb_symint_unify (fb_sym_extent (a, -1), fb_sym_extent (b, -2));
  a = shrink_batch (a);
  b = shrink_batch (b);
  return fb_sym_expand (fb_sym_make ("matmul", product_shape (a, b), NULL, "a", a, "b", b, NULL),
                        full);
}

FbSym *
fb_sym_linear (FbSym *x, FbSym *weight, FbSym *bias)
{
  FbSym *y = fb_sym_matmul (x, weight->shape.rank == 1 ? weight : fb_sym_swap (weight, -1, -2));

  return bias ? fb_sym_binary ("add", y, bias) : y;
}

FbSym *
fb_sym_nll_loss (FbSym *x, FbSym *targets, FbSym *weights, FbSym *ignored, const char *reduction)
{
  FbModel *model = x->model;
  FbSym *zero = fb_sym_whole (model, 0);
  FbSym *counts = ignored ? fb_sym_binary ("ne", targets, ignored) : fb_sym_flag (model, TRUE);
  FbSym *classes = fb_sym_expand (fb_sym_select (counts, targets, zero), targets->shape);
  int axis = x->shape.rank > 1;
  FbSym *picked =
    fb_sym_squeeze (fb_sym_gather_elements (x, fb_sym_unsqueeze (classes, axis), axis), axis);
  FbSym *shares = weights ? fb_sym_gather (weights, classes, 0)
                          : fb_sym_full (fb_sym_whole (model, 1), x->dtype, targets->shape);
  FbSym *losses =
    fb_sym_select (counts, fb_sym_binary ("mul", fb_sym_unary ("neg", picked), shares), zero);
  FbSym *sum = fb_sym_reduce (losses, "sum", FB_ALL_AXES (losses), FALSE);

  if (g_str_equal (reduction, "none") || g_str_equal (reduction, "sum"))
    return reduction[0] == 'n' ? losses : sum;
  if (!g_str_equal (reduction, "mean"))
    return fb_model_refuse (model, "the reduction is \"%s\"", reduction);
  shares = fb_sym_select (counts, shares, zero);
  return fb_sym_binary ("div", sum, fb_sym_reduce (shares, "sum", FB_ALL_AXES (shares), FALSE));
}

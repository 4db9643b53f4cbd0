/* Reshaping, transposing and expanding, with chains of them made one. */
#include "interop/model/build.h"

#include <math.h>

static FbShape
resolve_rest (FbSym *x, FbShape shape)
{
  FbModel *model = x->model;
  const FbSymInt *all = fb_shape_product (model, x->shape, 0, x->shape.rank);

  for (int i = 0; i < shape.rank; i++)
    if (fb_symint_is (shape.at[i], -1)) {
      shape.at[i] = model->one;
      shape.at[i] = fb_symint_div (all, fb_shape_product (model, shape, 0, shape.rank));
      return shape;
    }
  if (!fb_symint_unify (all, fb_shape_product (model, shape, 0, shape.rank)))
    fb_model_refuse (model, "%s cannot be reshaped to %s", fb_shape_format (model, x->shape),
                     fb_shape_format (model, shape));
  return shape;
}

/* The shape that expands to @shape as the source of @expanded does to that, if @shape merely has
 * other axes of extent 1. */
static gboolean
reshape_before_expanding (const FbSym *expanded, FbShape shape, FbShape *small)
{
  const FbShape *from = &expanded->shape, *source = &expanded->in[0]->shape;
  const FbSymInt *one = expanded->model->one;
  int at = 0, lead = from->rank - source->rank;

  *small = shape;
  for (int i = 0; i < shape.rank; i++) {
    if (shape.at[i] == one)
      continue;
    while (at < from->rank && from->at[at] == one)
      at++;
    if (at == from->rank || from->at[at] != shape.at[i])
      return FALSE;
    small->at[i] = at < lead ? one : source->at[at - lead];
    at++;
  }
  return TRUE;
}

FbSym *
fb_sym_reshape (FbSym *x, FbShape shape)
{
  FbShape small;

  shape = resolve_rest (x, shape);
  if (fb_sym_is (x, "reshape"))
    x = x->in[0];
  if (fb_shape_equal (x->shape, shape) || x->model->refusal)
    return x;
  if (x->is_weak)
    x = fb_sym_cast (x, x->dtype);
  if (fb_sym_is (x, "expand") && fb_sym_uniform (x))
    return fb_sym_full (fb_sym_uniform (x), x->dtype, shape);
  if (fb_sym_is (x, "expand") && reshape_before_expanding (x, shape, &small))
    return fb_sym_expand (fb_sym_reshape (x->in[0], small), shape);
  return fb_sym_make ("reshape", shape, fb_json_object ("shape", fb_shape_to_json (shape), NULL),
                      "x", x, NULL);
}

FbSym *
fb_sym_unsqueeze (FbSym *x, gint64 axis)
{
  int at = fb_model_axis (x->model, axis, x->shape.rank + 1);

  return fb_sym_reshape (x, fb_shape_splice (x->model, x->shape, at, 0, 1, NULL));
}

FbSym *
fb_sym_squeeze (FbSym *x, gint64 axis)
{
  int at = fb_model_axis (x->model, axis, x->shape.rank);

  return fb_sym_reshape (x, fb_shape_splice (x->model, x->shape, at, 1, 0, NULL));
}

FbSym *
fb_sym_flatten (FbSym *x, gint64 first, gint64 last)
{
  FbModel *model = x->model;
  int from = fb_model_axis (model, first, x->shape.rank);
  int end = fb_model_axis (model, last, x->shape.rank) + 1;
  const FbSymInt *merged = fb_shape_product (model, x->shape, from, end);

  return fb_sym_reshape (x, fb_shape_splice (model, x->shape, from, end - from, 1, &merged));
}

FbSym *
fb_sym_raise (FbSym *x, int rank)
{
  return fb_sym_reshape (
    x, fb_shape_splice (x->model, x->shape, 0, 0, MAX (rank - x->shape.rank, 0), NULL));
}

FbSym *
fb_sym_along (FbSym *vector, int axis, int rank)
{
  if (!vector)
    return NULL;

  FbShape shape = fb_shape_new (vector->model, MAX (rank - axis, 1), NULL);
  shape.at[0] = fb_model_size (vector->model, -1);
  return fb_sym_reshape (vector, shape);
}

FbSym *
fb_sym_transpose (FbSym *x, const int *perm)
{
  FbModel *model = x->model;
  int rank = x->shape.rank, order[FB_MAX_RANK] = { 0 };
  gint64 written[FB_MAX_RANK];
  gboolean is_same = TRUE, is_usual = TRUE;
  FbShape shape = x->shape;

  if (model->refusal)
    return model->dummy;
  for (int i = 0; i < rank; i++) {
    shape.at[i] = x->shape.at[perm[i]];
    written[i] = order[i] = fb_sym_is (x, "transpose") ? x->perm[perm[i]] : perm[i];
    is_same &= order[i] == i;
    is_usual &= order[i] == (i < rank - 2 ? i : 2 * rank - 3 - i);
  }
  if (fb_sym_is (x, "transpose"))
    x = x->in[0];
  if (is_same)
    return x;
  if (fb_sym_is (x, "expand"))
    return fb_sym_expand (fb_sym_transpose (fb_sym_raise (x->in[0], rank), order), shape);

  FbSym *draft =
    fb_sym_draft (model, "transpose", shape,
                  is_usual ? NULL : fb_json_object ("perm", fb_json_ints (written, rank), NULL));
  for (int i = 0; i < rank; i++)
    draft->perm[i] = order[i];
  fb_sym_wire (draft, "x", x);
  return fb_sym_finish (draft);
}

FbSym *
fb_sym_swap (FbSym *x, gint64 a, gint64 b)
{
  int perm[FB_MAX_RANK] = { 0, 1, 2, 3, 4, 5, 6, 7 };
  int first = fb_model_axis (x->model, a, x->shape.rank);
  int second = fb_model_axis (x->model, b, x->shape.rank);

  perm[first] = second;
  perm[second] = first;
  return fb_sym_transpose (x, perm);
}

FbSym *
fb_sym_move_axis (FbSym *x, gint64 from, gint64 to)
{
  int source = fb_model_axis (x->model, from, x->shape.rank);
  int target = fb_model_axis (x->model, to, x->shape.rank), perm[FB_MAX_RANK] = { 0 };

  for (int i = 0, next = 0; i < FB_MAX_RANK; i++) {
    next += next == source;
    perm[i] = i == target ? source : next++;
  }
  return fb_sym_transpose (x, perm);
}

FbSym *
fb_sym_expand (FbSym *x, FbShape shape)
{
  FbModel *model = x->model;

  shape = fb_shape_broadcast (model, shape, x->shape);
  if (x->is_weak)
    x = fb_sym_cast (x, x->dtype);
  if (fb_sym_is (x, "expand"))
    x = x->in[0];
  if (fb_shape_product (model, shape, 0, shape.rank)
      == fb_shape_product (model, x->shape, 0, x->shape.rank))
    return fb_sym_reshape (x, shape);
  if (fb_sym_count (x) > 1 && fb_sym_uniform (x))
    x = fb_sym_cast (fb_sym_uniform (x), x->dtype);
  return fb_sym_make ("expand", shape, fb_json_object ("shape", fb_shape_to_json (shape), NULL),
                      "x", x, NULL);
}

FbSym *
fb_sym_full (FbSym *value, FbDtype dtype, FbShape shape)
{
  if (fb_sym_count (value) == 1)
    value = fb_sym_reshape (fb_sym_cast (value, dtype), fb_shape_new (value->model, 0, NULL));
  return fb_sym_expand (fb_sym_cast (value, dtype), shape);
}

FbSym *
fb_sym_iota (FbModel *model, const FbSymInt *count)
{
  FbShape shape = FB_SHAPE (model, count);
  FbSym *draft =
    fb_sym_draft (model, "index", shape,
                  fb_json_object ("axis", fb_json_int (0), "dtype", fb_json_string ("i64"), NULL));

  fb_sym_wire (draft, "x", fb_sym_full (fb_sym_whole (model, 0), FB_I64, shape));
  return fb_sym_finish (draft);
}

FbSym *
fb_sym_positions (FbModel *model, FbShape shape, int axis)
{
  axis = fb_model_axis (model, axis, shape.rank);
  return fb_sym_along (fb_sym_iota (model, shape.at[axis]), axis, shape.rank);
}

/* Real bounds that are whole, or hold a dimension, as sizes. */
static const FbSymInt *
as_size (FbSym *bound)
{
  double value = 0;

  if (fb_sym_is (bound, "cast") && bound->in[0]->cells)
    bound = bound->in[0];
  if (bound->cells)
    return bound->cells[0];
  return fb_sym_get_number (bound, &value) && value == floor (value) && fabs (value) < 0x1p53
           ? fb_model_size (bound->model, (gint64)value)
           : NULL;
}

FbSym *
fb_sym_range (FbSym *start, FbSym *end, FbSym *step, FbDtype dtype)
{
  FbModel *model = start->model;
  const FbSymInt *first = as_size (start), *last = as_size (end), *stride = as_size (step), *count;
  double bounds[3] = { 0 };

  if (first && last && stride && stride->value != 0) {
    count = fb_symint_sub (last, first);
    count = fb_symint_fix (stride) > 0 ? fb_symint_ceil_over (count, stride->value)
                                       : fb_symint_ceil_over (fb_symint_times (count, -1),
                                                              fb_symint_times (stride, -1)->value);
    if (count->value < 0)
      count = fb_model_size (model, MAX (fb_symint_fix (count), 0));
    return fb_sym_cast (
      fb_sym_binary ("add",
                     fb_sym_binary ("mul", fb_sym_iota (model, count), fb_sym_size (model, stride)),
                     fb_sym_size (model, first)),
      dtype);
  }
  for (int i = 0; i < 3; i++) {
    FbSym *bound = fb_sym_to_literal ((FbSym *[]){ start, end, step }[i], "the range");

    if (!fb_sym_get_number (bound, &bounds[i]) && bound->cells)
      bounds[i] = (double)fb_symint_fix (bound->cells[0]);
  }

  double steps = ceil ((bounds[1] - bounds[0]) / bounds[2]);
  if (!(steps < 0x1p40))
    return fb_model_refuse (model, "the range has no end");
  count = fb_model_size (model, (gint64)MAX (steps, 0));
  return fb_sym_cast (
    fb_sym_binary ("add",
                   fb_sym_scale (fb_sym_cast (fb_sym_iota (model, count), FB_F64), bounds[2]),
                   fb_sym_real (model, bounds[0])),
    dtype);
}

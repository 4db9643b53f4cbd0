/* Folding: shape arithmetic on literals, which may hold dimensions, and other small constants. */
#include "interop/model/build.h"
#include "interop/model/private.h"

#include <string.h>

/* The cell of @source that broadcasts to @index, a position in @rank axes. */
static const FbSymInt *
cell_at (const FbSym *source, int rank, const gint64 *index)
{
  gint64 position = 0;

  for (int i = 0; i < source->shape.rank; i++) {
    gint64 extent = source->shape.at[i]->value;

    position = position * extent + (extent == 1 ? 0 : index[rank - source->shape.rank + i]);
  }
  return source->cells[position];
}

/* The answer of the comparison @op, given whether a may be below, at or above b. NULL if open. */
static const FbSymInt *
decide (FbModel *model, const char *op, gboolean below, gboolean at, gboolean above)
{
  static const struct {
    const char *op;
    gboolean below, at, above;
  } tests[] = { { "lt", 1, 0, 0 }, { "le", 1, 1, 0 }, { "eq", 0, 1, 0 },
                { "ne", 1, 0, 1 }, { "ge", 0, 1, 1 }, { "gt", 0, 0, 1 } };

  for (gsize i = 0; i < G_N_ELEMENTS (tests); i++) {
    gboolean occurs[2] = { FALSE, FALSE };

    occurs[tests[i].below] |= below;
    occurs[tests[i].at] |= at;
    occurs[tests[i].above] |= above;
    if (strcmp (op, tests[i].op) == 0 && occurs[FALSE] != occurs[TRUE])
      return occurs[TRUE] ? model->one : model->zero;
  }
  return NULL;
}

static const FbSymInt *
compare_ramp (FbModel *model, const char *op, const FbRamp *gap, FbShape shape)
{
  return decide (model, op, !fb_ramp_at_least (gap, shape, 1, 0),
                 !fb_ramp_at_least (gap, shape, 1, 1) && !fb_ramp_at_least (gap, shape, -1, 1),
                 !fb_ramp_at_least (gap, shape, -1, 0));
}

static const FbSymInt *
compare (FbModel *model, const char *op, const FbSymInt *a, const FbSymInt *b)
{
  if (a->is_fixed && b->is_fixed)
    return decide (model, op, a->value<b->value, a == b, a->value> b->value);
  return compare_ramp (model, op, &(FbRamp){ fb_symint_sub (a, b) }, fb_shape_new (model, 0, NULL));
}

static const FbSymInt *
fold_pointwise (const FbSym *draft, const FbSymInt *const *x)
{
  static const struct {
    const char *op;
    const FbSymInt *(*apply) (const FbSymInt *, const FbSymInt *);
  } arithmetic[] = { { "add", fb_symint_add }, { "sub", fb_symint_sub },
                     { "mul", fb_symint_mul }, { "floor_div", fb_symint_div },
                     { "min", fb_symint_min }, { "max", fb_symint_max } };
  FbModel *model = draft->model;

  if (draft->dtype == FB_BOOL && draft->n_in == 2)
    return compare (model, draft->op, x[0], x[1]);
  if (fb_sym_is (draft, "select"))
    return x[0]->is_fixed ? x[x[0]->value ? 1 : 2] : NULL;
  /* Narrower integers wrap, and the CPU knows how. */
  if (draft->dtype != FB_I64 && (draft->dtype != FB_I32 || (x[0]->is_fixed && x[1]->is_fixed)))
    return NULL;
  for (gsize i = 0; i < G_N_ELEMENTS (arithmetic); i++)
    if (fb_sym_is (draft, arithmetic[i].op) && !(i == 3 && x[1]->value == 0))
      return arithmetic[i].apply (x[0], x[1]);
  if (fb_sym_is (draft, "cast"))
    return x[0];
  if (fb_sym_is (draft, "neg"))
    return fb_symint_times (x[0], -1);
  if (fb_sym_is (draft, "abs") && fb_symint_at_least (x[0], 0))
    return x[0];
  if (fb_sym_is (draft, "mod") && fb_symint_at_least (x[0], 0) && fb_symint_at_least (x[1], 1))
    return fb_symint_mod (x[0], x[1]);
  return NULL;
}

static const FbSymInt *
fold_gather (const FbSym *draft, gint64 position)
{
  const FbSym *x = draft->in[0], *indices = draft->in[1];
  gint64 inner = fb_shape_product (x->model, x->shape, draft->axis + 1, x->shape.rank)->value;
  gint64 extent = x->shape.at[draft->axis]->value, count = fb_sym_count (indices);
  const FbSymInt *picked = indices->cells[position / inner % count];

  if (!picked->is_fixed || picked->value < -extent || picked->value >= extent)
    return NULL;
  return x->cells[(position / inner / count * extent + (picked->value + extent) % extent) * inner
                  + position % inner];
}

static const FbSymInt *
fold_cell (const FbSym *draft, gint64 position)
{
  FbType type = fb_shape_to_type (draft->shape, draft->dtype);
  const FbSym *x = draft->in[0];
  gint64 index[FB_MAX_RANK], from[FB_MAX_RANK] = { 0 };
  int rank = draft->shape.rank;

  fb_type_unravel (&type, position, index);
  if (fb_sym_is (draft, "reshape"))
    return x->cells[position];
  if (fb_sym_is (draft, "expand"))
    return cell_at (x, rank, index);
  if (fb_sym_is (draft, "gather"))
    return fold_gather (draft, position);
  if (fb_sym_is (draft, "transpose")) {
    for (int i = 0; i < rank; i++)
      from[draft->perm[i]] = index[i];
    return cell_at (x, rank, from);
  }
  if (fb_sym_is (draft, "slice")) {
    for (int i = 0; i < rank; i++)
      from[i] = fb_symint_fix (draft->start[i]) + index[i] * draft->step[i];
    return cell_at (x, rank, from);
  }
  if (fb_sym_is (draft, "concat")) {
    for (int i = 1; index[draft->axis] >= x->shape.at[draft->axis]->value; x = draft->in[i++])
      index[draft->axis] -= x->shape.at[draft->axis]->value;
    return cell_at (x, rank, index);
  }
  if (fb_sym_is (draft, "reduce") && fb_sym_count (draft) == 1) {
    const char *mode = fb_json_get_string (draft->attrs, "mode", "");
    gboolean is_sum = g_str_equal (mode, "sum");
    const FbSymInt *all = is_sum || g_str_equal (mode, "prod") ? x->cells[0] : NULL;

    for (gint64 i = 1; all && i < fb_sym_count (x); i++)
      all = (is_sum ? fb_symint_add : fb_symint_mul) (all, x->cells[i]);
    return all;
  }
  if (!fb_sym_is_pointwise (draft))
    return NULL;

  const FbSymInt *operands[] = { x->model->zero, x->model->zero, x->model->zero };
  for (int i = 0; i < draft->n_in; i++)
    operands[i] = cell_at (draft->in[i], rank, index);
  return fold_pointwise (draft, operands);
}

static FbSym *
fold_cells (FbSym *draft)
{
  const FbSymInt *cells[FB_MAX_FOLDED];

  for (int i = 0; i < draft->n_in; i++)
    if (!draft->in[i]->cells)
      return NULL;
  for (gint64 i = 0; i < fb_sym_count (draft); i++)
    if (fb_dtype_is_float (draft->dtype) || !(cells[i] = fold_cell (draft, i)))
      return NULL;
  return fb_sym_cells (draft->model, draft->dtype, draft->shape, cells);
}

/* What is the same everywhere, such as the difference of two ranges, or whether one is negative. */
static FbSym *
fold_level_ramp (FbSym *draft)
{
  FbModel *model = draft->model;
  const FbSymInt *answer = NULL;
  FbRamp gap;

  if (draft->dtype == FB_BOOL && draft->n_in == 2
      && fb_ramp_subtract (draft->in[0], draft->in[1], draft->shape.rank, &gap)
      && (answer = compare_ramp (model, draft->op, &gap, draft->shape)))
    return fb_sym_full (fb_sym_flag (model, answer == model->one), FB_BOOL, draft->shape);
  if (!draft->ramp || fb_sym_is (draft, "expand"))
    return NULL;
  for (int i = 0; i < draft->shape.rank; i++)
    if (draft->ramp->step[i] != model->zero)
      return NULL;
  return fb_sym_full (fb_sym_size (model, draft->ramp->base), draft->dtype, draft->shape);
}

FbSym *
fb_sym_fold (FbSym *draft)
{
  gboolean is_small = fb_shape_is_fixed (draft->shape) && fb_sym_count (draft) <= FB_MAX_FOLDED;
  FbSym *folded = is_small ? fold_cells (draft) : NULL;

  /* Only an op's first output could be folded. */
  if (folded || (folded = fold_level_ramp (draft)) || !is_small || fb_sym_is (draft, "sort")
      || fb_sym_is (draft, "top_k") || fb_sym_is (draft, "resample")
      || fb_sym_is (draft, "moe_routing"))
    return folded;
  for (int i = 0; i < draft->n_in; i++)
    if (!fb_sym_uniform (draft->in[i]) && draft->in[i]->kind != FB_SYM_LITERAL)
      return NULL;

  g_autoptr (FbTensor) values = fb_sym_evaluate (draft, FALSE);
  return values ? fb_sym_tensor (draft->model, values, draft->shape) : NULL;
}

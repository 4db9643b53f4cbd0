/* Picking elements by their positions, and writing to them. */
#include "interop/model/build.h"
#include "interop/model/private.h"

static FbSym *
make_on_axis (const char *op, FbShape shape, FbSym *x, int axis, FbSym *indices, FbSym *updates,
              gboolean add)
{
  FbSym *draft = fb_sym_draft (
    x->model, op, shape,
    fb_json_object ("axis", fb_json_int (axis), "mode", add ? fb_json_string ("add") : NULL, NULL));

  draft->axis = axis;
  fb_sym_wire (draft, "x", x);
  fb_sym_wire (draft, "indices", indices->dtype == FB_I8 ? fb_sym_cast (indices, FB_I32) : indices);
  fb_sym_wire (draft, "updates", updates);
  return fb_sym_finish (draft);
}

FbSym *
fb_sym_gather (FbSym *x, FbSym *indices, gint64 axis)
{
  FbModel *model = x->model;
  int at = fb_model_axis (model, axis, x->shape.rank);

  if (indices->shape.rank == 0 && indices->cells)
    return fb_sym_pick (x, at, indices->cells[0]);
  if (indices->shape.rank == 0 && !model->refusal)
    return fb_sym_squeeze (fb_sym_gather (x, fb_sym_raise (indices, 1), at), at);
  return make_on_axis (
    "gather", fb_shape_splice (model, x->shape, at, 1, indices->shape.rank, indices->shape.at), x,
    at, indices, NULL, FALSE);
}

/* @x cut back to the extents of @shape on all axes but @axis. */
static FbSym *
crop (FbSym *x, FbShape shape, int axis)
{
  for (int i = 0; i < MIN (x->shape.rank, shape.rank); i++)
    if (i != axis)
      x = fb_sym_narrow (x, i, x->model->zero, shape.at[i], 1);
  return x;
}

FbSym *
fb_sym_gather_elements (FbSym *x, FbSym *indices, gint64 axis)
{
  int at = fb_model_axis (x->model, axis, x->shape.rank);

  return make_on_axis ("gather_elements", indices->shape, crop (x, indices->shape, at), at, indices,
                       NULL, FALSE);
}

FbSym *
fb_sym_scatter (FbSym *x, FbSym *indices, FbSym *updates, gint64 axis, gboolean add)
{
  int at = fb_model_axis (x->model, axis, x->shape.rank);
  FbShape shape = x->shape;

  if (indices->kind == FB_SYM_EMPTY)
    return x;
  indices = fb_sym_raise (indices, 1);
  shape.at[at] = indices->shape.at[0];
  return make_on_axis ("scatter", x->shape, x, at, indices, fb_sym_full (updates, x->dtype, shape),
                       add);
}

FbSym *
fb_sym_scatter_elements (FbSym *x, FbSym *indices, FbSym *updates, gint64 axis, gboolean add)
{
  return make_on_axis (
    "scatter_elements", x->shape, x, fb_model_axis (x->model, axis, x->shape.rank), indices,
    fb_sym_full (crop (updates, indices->shape, -1), x->dtype, indices->shape), add);
}

static FbSym *
count_from_start (FbSym *index, const FbSymInt *extent)
{
  FbModel *model = index->model;
  FbSym *is_negative = fb_sym_binary ("lt", index, fb_sym_whole (model, 0));

  return fb_sym_select (is_negative, fb_sym_binary ("add", index, fb_sym_size (model, extent)),
                        index);
}

/* Several indices as one, into a view whose indexed axes are merged. */
typedef struct {
  int perm[FB_MAX_RANK], axis;
  FbShape moved; /* the shape after @perm */
  FbSym *merged, *index;
} Lookup;

static gboolean
merge_indices (FbSym *x, FbSym *const *indices, int count, Lookup *lookup)
{
  FbModel *model = x->model;
  int axes[FB_MAX_RANK], n = 0, placed = 0;

  for (int i = 0; i < count && count <= x->shape.rank; i++)
    if (indices[i]) {
      axes[n++] = i;
      if (indices[i]->dtype == FB_BOOL || indices[i]->dtype == FB_U8)
        fb_model_refuse (model, "a mask as an index gives a shape that depends on its values");
    }
  if (n == 0)
    fb_model_refuse (model, "its indices do not fit %s", fb_shape_format (model, x->shape));
  if (n == 0 || model->refusal)
    return FALSE;

  /* As in NumPy, indices that do not stand together go to the front. */
  lookup->axis = axes[n - 1] - axes[0] == n - 1 ? axes[0] : 0;
  for (; placed < lookup->axis; placed++)
    lookup->perm[placed] = placed;
  for (int i = 0; i < n; i++)
    lookup->perm[placed++] = axes[i];
  for (int i = lookup->axis; i < x->shape.rank; i++)
    if (i >= count || !indices[i])
      lookup->perm[placed++] = i;

  FbSym *moved = fb_sym_transpose (x, lookup->perm);
  lookup->moved = moved->shape;
  lookup->merged = fb_sym_flatten (moved, lookup->axis, lookup->axis + n - 1);
  lookup->index = n == 1 ? indices[axes[0]] : fb_sym_whole (model, 0);
  for (int i = 0; n > 1 && i < n; i++) {
    const FbSymInt *extent = x->shape.at[axes[i]];

    lookup->index =
      fb_sym_binary ("add", fb_sym_binary ("mul", lookup->index, fb_sym_size (model, extent)),
                     count_from_start (fb_sym_cast (indices[axes[i]], FB_I64), extent));
  }
  return !model->refusal;
}

/* An index that counts through the whole of its axis ties the two extents together. That is all
 * that a model shows of its attention mask having the batch of its tokens. */
static void
tie_extents (const FbSym *index, const FbSymInt *extent)
{
  const FbSymInt *length = NULL;

  if (!index->ramp || !fb_symint_is (index->ramp->base, 0))
    return;
  for (int axis = 0; axis < index->shape.rank; axis++)
    if (!length && fb_symint_is (index->ramp->step[axis], 1))
      length = index->shape.at[axis];
    else if (!fb_symint_is (index->ramp->step[axis], 0))
      return;
  if (length && !length->is_fixed && !extent->is_fixed && length->value == extent->value)
    fb_symint_unify (length, extent);
}

FbSym *
fb_sym_index (FbSym *x, FbSym *const *indices, int count)
{
  Lookup lookup;

  for (int i = 0; i < MIN (count, x->shape.rank); i++)
    if (indices[i])
      tie_extents (indices[i], x->shape.at[i]);
  return merge_indices (x, indices, count, &lookup)
           ? fb_sym_gather (lookup.merged, lookup.index, lookup.axis)
           : x->model->dummy;
}

static FbSym *
untranspose (FbSym *x, const int *perm)
{
  int inverse[FB_MAX_RANK] = { 0 };

  for (int i = 0; i < x->shape.rank; i++)
    inverse[perm[i]] = i;
  return fb_sym_transpose (x, inverse);
}

static FbSym *
put_by_mask (FbSym *x, FbSym *mask, int axis, FbSym *value, gboolean add)
{
  int n_behind = x->shape.rank - axis - mask->shape.rank;

  mask = fb_sym_reshape (
    mask, fb_shape_splice (x->model, mask->shape, mask->shape.rank, 0, MAX (n_behind, 0), NULL));
  value = fb_sym_cast (value, x->dtype);
  return fb_sym_select (mask, add ? fb_sym_binary ("add", x, value) : value, x);
}

FbSym *
fb_sym_index_put (FbSym *x, FbSym *const *indices, int count, FbSym *values, gboolean add)
{
  FbModel *model = x->model;
  int first = 0;
  Lookup lookup;

  while (first < count && !indices[first])
    first++;
  if (first == count - 1 && indices[first]->dtype == FB_BOOL
      && (fb_sym_count (values) == 1
          || values->shape.rank <= x->shape.rank - first - indices[first]->shape.rank))
    return put_by_mask (x, indices[first], first, values, add);
  if (!merge_indices (x, indices, count, &lookup))
    return model->dummy;

  FbShape of_index = lookup.index->shape, merged = lookup.merged->shape;
  FbShape picked = fb_shape_splice (model, merged, lookup.axis, 1, of_index.rank, of_index.at);
  const FbSymInt *n = fb_shape_product (model, of_index, 0, of_index.rank);
  FbSym *updates = fb_sym_reshape (fb_sym_full (values, x->dtype, picked),
                                   fb_shape_splice (model, merged, lookup.axis, 1, 1, &n));
  FbSym *result = fb_sym_scatter (lookup.merged, fb_sym_reshape (lookup.index, FB_SHAPE (model, n)),
                                  updates, lookup.axis, add);

  return untranspose (fb_sym_reshape (result, lookup.moved), lookup.perm);
}

FbSym *
fb_sym_stand_in (FbSym *x)
{
  FbSym *term = fb_sym_new (x->model, FB_SYM_INPUT, x->dtype, x->shape);

  term->varies = TRUE;
  return term;
}

/* The chain of views @view, taken of @x. */
static FbSym *
replay (FbSym *x, FbSym *view)
{
  if (view->kind != FB_SYM_NODE)
    return x;
  x = replay (x, view->in[0]);
  if (fb_sym_is (view, "transpose"))
    return fb_sym_transpose (x, view->perm);
  if (!fb_sym_is (view, "slice"))
    return fb_sym_reshape (x, view->shape);
  for (int i = 0; i < view->shape.rank; i++)
    x = fb_sym_narrow (x, i, view->start[i], view->shape.at[i], view->step[i]);
  return x;
}

static FbSym *
put_slice (FbSym *x, const FbSym *slice, int axis, FbSym *values)
{
  FbModel *model = x->model;

  if (axis == slice->shape.rank || model->refusal)
    return values;

  const FbSymInt *start = slice->start[axis], *count = slice->shape.at[axis];
  const FbSymInt *end = fb_symint_add (start, count);
  FbSym *old = fb_sym_narrow (x, axis, start, count, slice->step[axis]);

  values = put_slice (old, slice, axis + 1, values);
  if (old == x)
    return values;
  /* A cache that is written by scatter can stay where it is. */
  if (slice->step[axis] > 1 || x->kind == FB_SYM_INPUT || x->kind == FB_SYM_STORED) {
    FbSym *steps =
      fb_sym_binary ("mul", fb_sym_iota (model, count), fb_sym_whole (model, slice->step[axis]));

    return fb_sym_scatter (x, fb_sym_binary ("add", steps, fb_sym_size (model, start)), values,
                           axis, FALSE);
  }
  return fb_sym_concat (
    model,
    (FbSym *[]){ fb_sym_narrow (x, axis, model->zero, start, 1), values,
                 fb_sym_narrow (x, axis, end, fb_symint_sub (x->shape.at[axis], end), 1) },
    3, axis);
}

FbSym *
fb_sym_put (FbSym *x, FbSym *view, FbSym *values)
{
  if (view->kind == FB_SYM_EMPTY)
    return x;
  values = fb_sym_full (values, x->dtype, view->shape);
  for (; view->kind == FB_SYM_NODE; view = view->in[0])
    if (fb_sym_is (view, "reshape"))
      values = fb_sym_reshape (values, view->in[0]->shape);
    else if (fb_sym_is (view, "transpose"))
      values = untranspose (values, view->perm);
    else if (fb_sym_is (view, "slice"))
      values = put_slice (replay (x, view->in[0]), view, 0, values);
    else
      return fb_model_refuse (x->model, "it writes to a view that cannot be traced to its source");
  return values;
}

FbSym *
fb_sym_triangle (FbSym *x, FbSym *offset, gboolean upper)
{
  FbModel *model = x->model;
  FbSym *diagonal = fb_sym_binary ("add", fb_sym_positions (model, x->shape, -2), offset);
  FbSym *inside =
    fb_sym_binary (upper ? "ge" : "le", fb_sym_positions (model, x->shape, -1), diagonal);

  return x->dtype == FB_BOOL ? fb_sym_binary ("and", inside, x)
                             : fb_sym_select (inside, x, fb_sym_whole (model, 0));
}

FbSym *
fb_sym_sort (FbSym *x, gint64 axis, const FbSymInt *count, gboolean descending, FbSym **indices)
{
  FbModel *model = x->model;
  int at = fb_model_axis (model, axis, x->shape.rank);
  gboolean is_top = count && descending;
  FbShape shape = x->shape;

  if (is_top)
    shape.at[at] = count;

  FbSym *draft = fb_sym_draft (
    model, is_top ? "top_k" : "sort", shape,
    fb_json_object ("axis", fb_json_int (at), "k", is_top ? fb_symint_to_json (count) : NULL,
                    "descending", descending && !is_top ? fb_json_bool (TRUE) : NULL, NULL));
  draft->axis = at;
  fb_sym_wire (draft, "x", x);

  FbSym *y = fb_sym_finish (draft);
  *indices = fb_sym_cast (fb_sym_port (y, "indices", FB_I64, shape), FB_I64);
  if (!count)
    return y;
  *indices = fb_sym_narrow (*indices, at, model->zero, count, 1);
  return fb_sym_narrow (y, at, model->zero, count, 1);
}

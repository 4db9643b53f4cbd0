/* The gradients of the primitives that move cells: each goes back to where its cell came from. */
#include "ir/gradient-rules.h"

enum { X, INDICES, UPDATES };

FbValue *
fb_zeros (FbBuilder *b, FbDtype dtype, const FbType *like)
{
  return fb_expand (b, fb_real (b, dtype, 0), like->rank, like->shape);
}

/* What only moves cells gives them in the dtype that they came in. */
static FbValue *
moved (FbBuilder *b, FbValue *result, const FbValue *source)
{
  return fb_convert (b, result, source->type.dtype, FALSE);
}

static int
compare_pieces (gconstpointer left, gconstpointer right)
{
  const FbPiece *x = left, *y = right;

  return x->axis != y->axis ? x->axis - y->axis : (x->start > y->start) - (x->start < y->start);
}

/* Takes the first of @pieces and all that fit beside it, with zeros in the gaps. */
static FbValue *
join_row (FbBuilder *b, GArray *pieces, const FbType *type)
{
  g_autoptr (GPtrArray) parts = g_ptr_array_new ();
  int axis = g_array_index (pieces, FbPiece, 0).axis;
  FbDtype dtype = g_array_index (pieces, FbPiece, 0).gradient->type.dtype;
  FbType gap = *type;
  gint64 end = 0;
  guint kept = 0;

  for (guint i = 0; i < pieces->len; i++) {
    FbPiece piece = g_array_index (pieces, FbPiece, i);

    if (piece.axis != axis || piece.start < end) {
      g_array_index (pieces, FbPiece, kept++) = piece;
      continue;
    }
    if (piece.gradient->type.dtype != dtype)
      dtype = fb_dtype_promote (dtype, piece.gradient->type.dtype);
    gap.shape[axis] = piece.start - end;
    if (gap.shape[axis] > 0)
      g_ptr_array_add (parts, fb_zeros (b, dtype, &gap));
    g_ptr_array_add (parts, piece.gradient);
    end = piece.start + piece.gradient->type.shape[axis];
  }
  g_array_set_size (pieces, kept);
  gap.shape[axis] = type->shape[axis] - end;
  if (gap.shape[axis] > 0)
    g_ptr_array_add (parts, fb_zeros (b, dtype, &gap));
  return fb_convert (b, fb_concat (b, (FbValue **)parts->pdata, (int)parts->len, axis),
                     fb_is_wide_float (type->dtype) && type->dtype != FB_F32 ? type->dtype : dtype,
                     FALSE);
}

FbValue *
fb_join_pieces (FbBuilder *b, GArray *pieces, const FbType *type)
{
  FbValue *sum = NULL;

  g_array_sort (pieces, compare_pieces);
  while (pieces->len > 0)
    sum = fb_sum_of (b, sum, join_row (b, pieces, type));
  return sum;
}

static gboolean
skips_entries (const FbPrim *slice, int axis)
{
  return slice->params.view.step[axis] > 1 && slice->outputs[0]->type.shape[axis] > 1;
}

int
fb_view_cut_axis (const FbPrim *prim)
{
  const FbType *x = &prim->operands[X]->type, *y = &prim->outputs[0]->type;
  int cut = -1;

  for (int axis = 0; prim->params.view.kind == FB_VIEW_SLICE && axis < x->rank; axis++) {
    if (x->shape[axis] == y->shape[axis])
      continue;
    if (cut >= 0 || skips_entries (prim, axis))
      return -1;
    cut = axis;
  }
  return cut;
}

/* Puts @step − 1 zeros between the entries of @axis. */
static FbValue *
dilate (FbBuilder *b, FbValue *x, int axis, gint64 step)
{
  FbType line = FB_TYPE (FB_I32, (x->type.shape[axis] - 1) * step + 1);
  FbValue *at = fb_index (b, &line, 0);
  FbValue *repeated =
    fb_gather (b, x, fb_with_whole (b, FB_FN_FLOOR_DIV, at, step), axis, FB_INDICES_VALID);
  FbValue *rest = fb_with_whole (b, FB_FN_MOD, fb_positions (b, &repeated->type, axis), step);

  return moved (b, fb_or_zero (b, fb_with_whole (b, FB_FN_EQ, rest, 0), repeated), x);
}

static FbValue *
slice_gradient (FbBuilder *b, const FbPrim *slice, FbValue *dy)
{
  g_autoptr (GArray) pieces = g_array_new (FALSE, FALSE, sizeof (FbPiece));
  const FbType *x = &slice->operands[X]->type;

  for (int axis = 0; axis < x->rank; axis++) {
    FbType wider = dy->type;

    if (skips_entries (slice, axis))
      dy = dilate (b, dy, axis, slice->params.view.step[axis]);
    if (dy->type.shape[axis] == x->shape[axis])
      continue;
    wider.shape[axis] = x->shape[axis];
    g_array_append_vals (pieces, &(FbPiece){ dy, axis, slice->params.view.start[axis] }, 1);
    dy = fb_join_pieces (b, pieces, &wider);
  }
  return dy;
}

void
fb_view_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads)
{
  const FbType *x = &forward->operands[X]->type;
  int inverse[FB_MAX_RANK] = { 0 };

  switch (forward->params.view.kind) {
  case FB_VIEW_SLICE:
    grads[X] = slice_gradient (b, forward, d[0]);
    break;
  case FB_VIEW_TRANSPOSE:
    for (int axis = 0; axis < x->rank; axis++)
      inverse[forward->params.view.perm[axis]] = axis;
    grads[X] = fb_transpose (b, d[0], inverse);
    break;
  case FB_VIEW_RESHAPE:
    grads[X] = fb_shaped (b, d[0], x->rank, x->shape);
    break;
  case FB_VIEW_EXPAND:
    grads[X] = fb_sum_to (b, d[0], x);
    break;
  }
}

void
fb_concat_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads)
{
  int axis = forward->params.axis;
  gint64 start = 0;

  for (int slot = 0; slot < forward->n_operands; slot++) {
    gint64 extent = forward->operands[slot]->type.shape[axis];

    grads[slot] = fb_narrow (b, d[0], axis, start, 1, extent);
    start += extent;
  }
}

/* A scatter of @updates over zeros, in the shape of the first operand of @forward. */
static FbValue *
put_back (FbBuilder *b, const FbPrim *forward, FbValue *indices, FbValue *updates, int axis,
          gboolean adds, FbIndexRule rule)
{
  const FbType *x = &forward->operands[X]->type;

  if (adds && (x->dtype == FB_F32 || !fb_is_wide_float (updates->type.dtype)))
    updates = fb_convert (b, updates, FB_F32, FALSE);
  return fb_scatter (b, fb_zeros (b, updates->type.dtype, x), indices, updates, axis, adds, rule);
}

void
fb_gather_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads)
{
  FbType rows = forward->operands[X]->type;
  int axis = forward->params.axis;
  FbValue *indices = fb_along (b, forward->operands[INDICES], rows.rank, axis);

  rows.shape[axis] = indices->type.shape[axis];
  grads[X] = put_back (b, forward, indices, fb_shaped (b, d[0], rows.rank, rows.shape), axis, TRUE,
                       forward->params.rule);
}

void
fb_gather_elements_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d,
                              FbValue **grads)
{
  FbValue *indices = forward->operands[INDICES];
  FbType row = forward->operands[X]->type;
  int axis = forward->params.axis;
  gint64 extent = row.shape[axis];

  row.shape[axis] = 1;
  if (!fb_type_same_shape (&row, &indices->type)) {
    grads[X] = put_back (b, forward, indices, d[0], axis, TRUE, forward->params.rule);
    return;
  }

  /* One cell of each row, as a loss takes: a comparison, which fuses where a scatter would not. */
  FbValue *at = fb_positions (b, &forward->operands[X]->type, axis);
  if (forward->params.rule != FB_INDICES_CLASSES) {
    FbValue *is_from_end = fb_with_whole (b, FB_FN_LT, indices, 0);

    indices = fb_select (b, is_from_end, fb_with_whole (b, FB_FN_ADD, indices, extent), indices);
  }
  grads[X] = fb_or_zero (b, fb_binary (b, FB_FN_EQ, at, indices), d[0]);
}

/* The cells of @table that the updates of @scatter go to. */
static FbValue *
look_up (FbBuilder *b, const FbPrim *scatter, FbValue *table, const FbType *shape)
{
  FbValue *indices = fb_expand (b, scatter->operands[INDICES], shape->rank, shape->shape);
  FbValue *cells = fb_gather_elements (b, table, indices, scatter->params.axis);

  cells->prim->params.rule = scatter->params.rule;
  return moved (b, cells, table);
}

/* Whether each index is the last of those equal to it. */
static FbValue *
find_winners (FbBuilder *b, const FbPrim *scatter)
{
  FbValue *indices = scatter->operands[INDICES];
  int axis = scatter->params.axis;
  FbValue *order = fb_index (b, &indices->type, axis);
  FbType cells = indices->type;

  cells.shape[axis] = scatter->operands[X]->type.shape[axis];
  FbValue *last =
    fb_scatter (b, fb_zeros (b, FB_I32, &cells), indices, order, axis, FALSE, scatter->params.rule);
  return fb_binary (b, FB_FN_EQ, look_up (b, scatter, moved (b, last, order), &indices->type),
                    order);
}

void
fb_scatter_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads)
{
  const FbType *updates = &forward->operands[UPDATES]->type;

  grads[X] = d[0];
  grads[UPDATES] = look_up (b, forward, d[0], updates);
  if (forward->params.adds)
    return;
  grads[UPDATES] = fb_or_zero (b, find_winners (b, forward), grads[UPDATES]);
  grads[X] =
    fb_scatter (b, d[0], forward->operands[INDICES], fb_zeros (b, d[0]->type.dtype, updates),
                forward->params.axis, FALSE, forward->params.rule);
}

static FbValue *
reverse (FbBuilder *b, FbValue *x, int axis)
{
  FbType line = FB_TYPE (FB_I32, x->type.shape[axis]);
  FbValue *at = fb_index (b, &line, 0);

  at = fb_binary (b, FB_FN_SUB, fb_whole (b, FB_I64, line.shape[0] - 1), at);
  return fb_gather (b, x, at, axis, FB_INDICES_VALID);
}

void
fb_scan_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads)
{
  int axis = forward->params.axis;

  grads[X] = reverse (b, fb_scan (b, moved (b, reverse (b, d[0], axis), d[0]), axis), axis);
}

void
fb_choice_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads)
{
  gboolean is_routing = forward->kind == FB_PRIM_ROUTING;
  int values = is_routing ? 3 : 0;

  if (d[values])
    grads[X] = put_back (b, forward, forward->outputs[values + 1], d[values],
                         is_routing ? 1 : forward->params.axis, FALSE, FB_INDICES_VALID);
}

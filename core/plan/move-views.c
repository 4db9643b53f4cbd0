#include "plan/group.h"
#include "plan/passes.h"
#include "plan/rewriter.h"

/* How far a search goes through pointwise primitives. */
#define MAX_DEPTH 6

/* Whether pointwise primitives of one shape lead from a product to @value. */
static gboolean
follows_product (const FbValue *value, int depth)
{
  const FbPrim *prim = value->prim;

  for (int slot = 0; depth && prim->kind == FB_PRIM_POINTWISE && slot < prim->n_operands; slot++)
    if (fb_type_same_shape (&prim->operands[slot]->type, &value->type)
        && follows_product (prim->operands[slot], depth - 1))
      return TRUE;
  return fb_prim_is_product (prim);
}

static gboolean
is_view (const FbValue *value, FbViewKind kind)
{
  return value->prim->kind == FB_PRIM_VIEW && value->prim->params.view.kind == kind;
}

/* A copy of the pointwise primitive @old on other operands, which give it its shape and order. */
static FbValue *
repeat_on (FbBuilder *b, const FbPrim *old, FbValue *const *operands)
{
  FbValue *y = fb_builder_repeat (b, old, operands)->outputs[0];

  y->type = FB_TYPE (y->type.dtype, 1);
  for (int slot = 0; slot < old->n_operands; slot++)
    fb_type_broadcast (&y->type, &operands[slot]->type);
  for (int slot = old->n_operands; slot-- > 0;)
    if (fb_type_same_shape (&y->type, &operands[slot]->type))
      fb_type_follow (&y->type, &operands[slot]->type);
  return y;
}

/* The shape in which @x broadcasts to @source as it does to @full, a reshape of that. */
static gboolean
reshape_operand (const FbType *x, const FbType *full, const FbType *source, FbType *reshaped)
{
  FbType dense = fb_type (x->dtype, x->rank, x->shape), stretched = fb_type_stretch (&dense, full),
         unused;

  if (!fb_type_reshape (&stretched, source->rank, source->shape, reshaped))
    return FALSE;
  for (int axis = 0; axis < source->rank; axis++)
    if (!reshaped->strides[axis])
      reshaped->shape[axis] = 1;
  return fb_type_reshape (x, reshaped->rank, reshaped->shape, &unused);
}

/* @x at @rank, with unit axes in front. */
static FbValue *
raise_rank (FbBuilder *b, FbValue *x, int rank)
{
  gint64 shape[FB_MAX_RANK];

  for (int axis = 0, added = rank - x->type.rank; axis < rank; axis++)
    shape[axis] = axis < added ? 1 : x->type.shape[axis - added];
  return x->type.rank < rank ? fb_reshape (b, x, rank, shape) : x;
}

/* What gives the operand @x once @view, which has the shape of its reader, is taken of it. NULL if
 * that needs a copy. */
static FbValue *
undo_view (FbBuilder *b, FbValue *x, const FbPrim *view)
{
  const FbType *full = &view->outputs[0]->type, *source = &view->operands[0]->type;
  int back[FB_MAX_RANK];
  FbType reshaped;

  if (x->prim == view)
    return view->operands[0];
  if (view->params.view.kind == FB_VIEW_TRANSPOSE) {
    if (is_view (x, FB_VIEW_TRANSPOSE) && x->type.rank == full->rank
        && memcmp (x->prim->params.view.perm, view->params.view.perm, full->rank * sizeof (int))
             == 0)
      return x->prim->operands[0];
    for (int axis = 0; axis < full->rank; axis++)
      back[view->params.view.perm[axis]] = axis;
    return fb_type_count (&x->type) > 1 ? fb_transpose (b, raise_rank (b, x, full->rank), back) : x;
  }
  if (!reshape_operand (&x->type, full, source, &reshaped))
    return NULL;
  if (is_view (x, FB_VIEW_RESHAPE) && fb_type_same_shape (&x->prim->operands[0]->type, &reshaped))
    return x->prim->operands[0];
  return fb_type_count (&x->type) > 1 || x->type.rank > source->rank
           ? fb_reshape (b, x, source->rank, reshaped.shape)
           : x;
}

/* Runs a pointwise primitive before the reshape or the transpose of a product that it reads. Of
 * several products, only the last can have it in its epilogue. */
static gboolean
repeat_before_view (FbRewriter *r, const FbPrim *old)
{
  g_autofree FbValue **operands = fb_rewriter_operands (r, old);
  const FbPrim *view = NULL;
  FbValue *y;

  for (int slot = 0; slot < old->n_operands; slot++) {
    const FbValue *x = operands[slot];

    if ((is_view (x, FB_VIEW_RESHAPE) || is_view (x, FB_VIEW_TRANSPOSE))
        && fb_type_same_shape (&x->type, &old->outputs[0]->type)
        && follows_product (x->prim->operands[0], MAX_DEPTH)
        && (!view || x->prim->operands[0]->id > view->operands[0]->id))
      view = x->prim;
  }
  /* A plain copy is the layout pass's to place. */
  if (!view
      || (old->params.pointwise.fn == FB_FN_IDENTITY
          && operands[0]->type.dtype == old->outputs[0]->type.dtype))
    return FALSE;
  for (int slot = 0; slot < old->n_operands; slot++)
    if (!(operands[slot] = undo_view (r->b, operands[slot], view)))
      return FALSE;
  y = repeat_on (r->b, old, operands);
  fb_type_follow (&y->type, &view->operands[0]->type);
  fb_rewriter_set (
    r, old->outputs[0],
    view->params.view.kind == FB_VIEW_TRANSPOSE
      ? fb_transpose (r->b, y, view->params.view.perm)
      : fb_reshape (r->b, y, view->outputs[0]->type.rank, view->outputs[0]->type.shape));
  return TRUE;
}

static gint64
columns_of (const FbValue *value)
{
  return value->type.shape[value->type.rank - 1];
}

static gboolean
is_read_once (const FbValue *value)
{
  return value->users->len == 1 && !value->is_result;
}

/* Whether each column of @value comes from that column of a product, which nothing else reads. */
static gboolean
has_product_columns (const FbValue *value, int depth)
{
  const FbPrim *prim = value->prim;
  gboolean is_passage = prim->kind == FB_PRIM_POINTWISE || is_view (value, FB_VIEW_RESHAPE);

  for (int slot = 0; depth && is_passage && slot < prim->n_operands; slot++) {
    const FbValue *x = prim->operands[slot];

    if (is_read_once (x) && columns_of (x) == columns_of (value)
        && fb_type_count (&x->type) == fb_type_count (&value->type)
        && has_product_columns (x, depth - 1))
      return TRUE;
  }
  return prim->kind == FB_PRIM_GROUPED_MATMUL
         || (prim->kind == FB_PRIM_MATMUL && !fb_prim_operand (prim, 3));
}

/* Whether two slices of a product, each with half of its columns, are all that read @whole. */
static gboolean
is_halved (const FbValue *whole)
{
  if (whole->users->len != 2 || whole->is_result || !has_product_columns (whole, MAX_DEPTH))
    return FALSE;
  FB_EACH (FbPrim, user, whole->users) {
    const FbValue *half = fb_prim_output (user);

    if (!is_view (half, FB_VIEW_SLICE) || half->is_result
        || 2 * columns_of (half) != columns_of (whole)
        || 2 * fb_type_count (&half->type) != fb_type_count (&whole->type)
        || ((FbPrim *)half->users->pdata[0])->kind != FB_PRIM_POINTWISE)
      return FALSE;
  }
  return TRUE;
}

/* The columns of @old that @slice takes, computed by themselves. */
static FbValue *
take_columns (FbRewriter *r, const FbValue *old, const FbPrim *slice, gboolean is_computed)
{
  const FbPrim *prim = old->prim;
  gint64 start[FB_MAX_RANK] = { 0 }, step[FB_MAX_RANK] = { 1, 1, 1, 1, 1, 1, 1, 1 };
  int last = old->type.rank - 1, sliced = slice->outputs[0]->type.rank - 1;
  g_autofree FbValue **operands = fb_rewriter_operands (r, prim);
  FbType type = old->type;
  FbValue *y;

  if (type.shape[last] == 1)
    return fb_rewriter_get (r, old);
  type.shape[last] = columns_of (slice->outputs[0]);
  if (!is_computed) {
    start[last] = slice->params.view.start[sliced];
    step[last] = slice->params.view.step[sliced];
    fb_builder_set_node (r->b, slice->node);
    return fb_slice (r->b, fb_rewriter_get (r, old), start, step, type.shape);
  }
  for (int slot = 0; slot < prim->n_operands; slot++) {
    const FbValue *x = prim->operands[slot];

    if (fb_prim_is_product (prim) && slot != 1)
      continue;
    operands[slot] = take_columns (r, x, slice,
                                   !fb_prim_is_product (prim) && is_read_once (x)
                                     && has_product_columns (x, MAX_DEPTH));
  }
  if (prim->kind == FB_PRIM_VIEW)
    return fb_reshape (r->b, operands[0], type.rank, type.shape);
  y = fb_builder_repeat (r->b, prim, operands)->outputs[0];
  y->type = fb_type (type.dtype, type.rank, type.shape);
  return y;
}

/* The transpose of @old, taken of what a conversion reads and not of what it gives. */
static FbValue *
transpose_narrow (FbRewriter *r, const FbValue *old, const FbPrim *transpose)
{
  const FbType *full = &transpose->operands[0]->type;
  FbValue *x = fb_rewriter_get (r, old), *operands[3];

  if (fb_type_count (&old->type) == 1)
    return x;
  if (fb_type_same_shape (&old->type, full) && is_read_once (old) && fb_converts_narrow (old)) {
    for (int slot = 0; slot < old->prim->n_operands; slot++)
      operands[slot] = transpose_narrow (r, old->prim->operands[slot], transpose);
    return repeat_on (r->b, old->prim, operands);
  }
  fb_builder_set_node (r->b, transpose->node);
  return fb_transpose (r->b, raise_rank (r->b, x, full->rank), transpose->params.view.perm);
}

/* Adds unit axes in front of what a conversion reads, and not of what it gives. */
static FbValue *
raise_narrow (FbRewriter *r, FbValue *x, int rank, int depth)
{
  FbValue *operands[3];

  if (depth && fb_converts_narrow (x)) {
    for (int slot = 0; slot < x->prim->n_operands; slot++)
      operands[slot] = raise_narrow (r, x->prim->operands[slot], rank, depth - 1);
    return repeat_on (r->b, x->prim, operands);
  }
  return raise_rank (r->b, x, rank);
}

static gboolean
leads_to_product (const FbValue *value)
{
  const FbPrim *user = is_read_once (value) ? value->users->pdata[0] : NULL;

  return user
         && (fb_prim_is_product (user)
             || (user->kind == FB_PRIM_VIEW && leads_to_product (user->outputs[0])));
}

/* What stands for the output of the view @old, if the view can be moved. */
static FbValue *
move_view (FbRewriter *r, const FbPrim *old, FbGrouping grouping)
{
  const FbValue *x = old->operands[0], *y = old->outputs[0];
  int added = y->type.rank - x->type.rank;

  if (is_view (y, FB_VIEW_SLICE))
    return grouping == FB_GROUPING_WIDEST && is_halved (x) ? take_columns (r, x, old, TRUE) : NULL;
  if (!is_read_once (x) || !leads_to_product (y) || !fb_converts_narrow (fb_rewriter_get (r, x)))
    return NULL;
  if (is_view (y, FB_VIEW_TRANSPOSE))
    return transpose_narrow (r, x, old);
  if (is_view (y, FB_VIEW_RESHAPE) && added > 0
      && memcmp (y->type.shape + added, x->type.shape, x->type.rank * sizeof (gint64)) == 0)
    return raise_narrow (r, fb_rewriter_get (r, x), y->type.rank, MAX_DEPTH);
  return NULL;
}

FbProgram *
fb_move_views (const FbProgram *program, const FbGroupings *groupings)
{
  g_autoptr (FbRewriter) r = fb_rewriter_new (program);

  FB_EACH (FbPrim, old, program->prims) {
    FbValue *moved = NULL;

    fb_builder_set_node (r->b, old->node);
    if (old->kind == FB_PRIM_VIEW)
      moved = move_view (r, old, fb_grouping_of (groupings, old->operands[0]->prim));
    if (moved)
      fb_rewriter_set (r, old->outputs[0], moved);
    else if (old->kind != FB_PRIM_POINTWISE || !repeat_before_view (r, old))
      fb_rewriter_keep (r, old);
  }
  fb_rewriter_arrange_results (r);
  return fb_rewriter_finish (r);
}

#include "plan/conversion.h"
#include "plan/group.h"
#include "plan/passes.h"
#include "plan/rewriter.h"
#include "plan/scale-sums.h"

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

/* What broadcasts to the output of @view as @x does to its operand. */
static FbValue *
take_view (FbBuilder *b, FbValue *x, const FbPrim *view)
{
  const FbType *full = &view->operands[0]->type, *y = &view->outputs[0]->type;
  FbParams params = view->params;
  FbType part = *y;

  fb_builder_set_node (b, view->node);
  if (fb_type_count (&x->type) == 1 && x->type.rank <= y->rank && fb_type_count (full) > 1)
    return x;
  if (params.view.kind == FB_VIEW_RESHAPE)
    return reshape_operand (&x->type, full, y, &part)
             ? fb_reshape (b, x, part.rank, part.shape)
             : fb_reshape (b, fb_expand (b, x, full->rank, full->shape), y->rank, y->shape);
  x = raise_rank (b, x, full->rank);
  if (params.view.kind == FB_VIEW_TRANSPOSE)
    return fb_transpose (b, x, params.view.perm);
  for (int axis = 0; axis < full->rank; axis++)
    if (x->type.shape[axis] == 1) {
      params.view.start[axis] = 0;
      params.view.step[axis] = part.shape[axis] = 1;
    }
  return fb_slice (b, x, params.view.start, params.view.step, part.shape);
}

/* The same again for @reader alone, from the expanded entries on. */
static FbValue *
repeat_spread (FbBuilder *b, FbValue *x, const FbPrim *reader)
{
  FbValue *source = x->prim->operands[0], *y;

  if (x->base != x) {
    y = fb_builder_repeat_view (b, x->prim, repeat_spread (b, source, reader));
  } else {
    if (source->base != source)
      source = fb_builder_repeat_view (b, source->prim, source->prim->operands[0]);
    y = fb_builder_repeat (b, x->prim, &source)->outputs[0];
  }
  /* Simplifying may have merged it with that of the node which quantised. */
  if (!y->port)
    y->prim->node = reader->node;
  return y;
}

/* The conversion @x once more, with @view, if there is one, taken of what it reads. */
static FbValue *
repeat_conversion (FbBuilder *b, const FbValue *x, const FbPrim *view)
{
  FbValue *operands[3];

  for (int slot = 0; slot < x->prim->n_operands; slot++) {
    FbValue *own = x->prim->operands[slot];

    if (fb_type_same_shape (&own->type, &x->type) && fb_converts_narrow (own)) {
      operands[slot] = repeat_conversion (b, own, view);
      continue;
    }
    own = fb_is_spread (own) ? repeat_spread (b, own, x->prim) : own;
    operands[slot] = view ? take_view (b, own, view) : own;
  }
  return repeat_on (b, x->prim, operands);
}

/* If @x is a conversion or a view of one: a conversion of its own, of views of the narrow tensor.
 */
static FbValue *
convert_last (FbBuilder *b, FbValue *x)
{
  if (!fb_converts_narrow (x->base) || fb_type_repeats (&x->type))
    return x;
  if (x->base == x)
    return repeat_conversion (b, x, NULL);

  FbValue *source = convert_last (b, x->prim->operands[0]);
  return fb_converts_narrow (source) ? repeat_conversion (b, source, x->prim) : x;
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
  if (fb_prim_is_product (prim))
    operands[1] = convert_last (r->b, operands[1]);
  y = fb_builder_repeat (r->b, prim, operands)->outputs[0];
  y->type = fb_type (type.dtype, type.rank, type.shape);
  return y;
}

static gboolean
is_private (const FbValue *value)
{
  return is_read_once (value) && (value->base == value || is_private (value->prim->operands[0]));
}

/* Each product converts its narrow operands by itself. Ours cannot do that with a in their loads,
 * so they may as well share it. */
static void
repeat_product (FbRewriter *r, const FbPrim *old, FbGrouping grouping)
{
  g_autofree FbValue **operands = fb_rewriter_operands (r, old);

  for (int slot = 0; slot < 2; slot++)
    if (is_private (old->operands[slot]) || grouping == FB_GROUPING_CUDNN
        || (grouping == FB_GROUPING_WIDEST && slot == 1))
      operands[slot] = convert_last (r->b, operands[slot]);
  /* With the scales on the sums nothing is converted, so there is nothing to share. */
  if (grouping == FB_GROUPING_WIDEST && old->is_backward && old->kind == FB_PRIM_MATMUL
      && fb_scale_sums (r, old, (FbValue *[]){ convert_last (r->b, operands[0]), operands[1] }))
    return;
  if (!fb_scale_sums (r, old, operands))
    fb_rewriter_repeat (r, old, operands);
}

static gboolean
halves_product (const FbPrim *old, const FbGroupings *groupings)
{
  return is_view (fb_prim_output (old), FB_VIEW_SLICE)
         && fb_grouping_of (groupings, old->operands[0]->prim) == FB_GROUPING_WIDEST
         && is_halved (old->operands[0]);
}

FbProgram *
fb_move_views (const FbProgram *program, const FbGroupings *groupings)
{
  g_autoptr (FbRewriter) r = fb_rewriter_new (program);

  FB_EACH (FbPrim, old, program->prims) {
    fb_builder_set_node (r->b, old->node);
    if (halves_product (old, groupings))
      fb_rewriter_set (r, old->outputs[0], take_columns (r, old->operands[0], old, TRUE));
    else if (old->kind == FB_PRIM_MATMUL || old->kind == FB_PRIM_GROUPED_MATMUL)
      repeat_product (r, old, fb_grouping_of (groupings, old));
    else if (old->kind != FB_PRIM_POINTWISE || !repeat_before_view (r, old))
      fb_rewriter_keep (r, old);
  }
  fb_rewriter_arrange_results (r);
  return fb_rewriter_finish (r);
}

#include "plan/join.h"

/* A dequantize with all of its operands has about half as many. */
#define MAX_STEPS 48

/* In place of an operand's axis. */
enum { SHARED = -1, NO_AXIS = -2 };

static gint64
count_before (const FbType *type, int axis)
{
  gint64 count = 1;

  for (int i = 0; i < axis; i++)
    count *= type->shape[i];
  return count;
}

/* The axis along which operand @slot must be joined for the result to be joined along @axis. */
static int
trace_axis (const FbPrim *prim, int slot, int axis)
{
  const FbType *x = &prim->operands[slot]->type, *y = &prim->outputs[0]->type;
  int own = axis - (y->rank - x->rank);

  if (prim->kind == FB_PRIM_POINTWISE || prim->params.view.kind == FB_VIEW_EXPAND)
    return own >= 0 && x->shape[own] == y->shape[axis] ? own : SHARED;
  if (prim->params.view.kind == FB_VIEW_TRANSPOSE)
    return prim->params.view.perm[axis];
  if (prim->params.view.kind == FB_VIEW_SLICE)
    return x->shape[axis] == y->shape[axis] && prim->params.view.step[axis] == 1 ? axis : NO_AXIS;
  for (own = x->rank; own-- > 0;)
    if (count_before (x, own) == count_before (y, axis))
      return own;
  return NO_AXIS;
}

static gboolean
is_alike (const FbValue *a, const FbValue *b, int axis)
{
  FbType type = a->type;

  type.shape[axis] = b->type.shape[axis];
  return fb_type_same_shape (&type, &b->type) && type.dtype == b->type.dtype
         && a->rounded == b->rounded;
}

static gboolean
can_join (const FbValue *a, const FbValue *b, int axis, const gboolean *is_prepared, int *steps)
{
  const FbPrim *p = a->prim, *q = b->prim;

  if (!is_alike (a, b, axis) || is_prepared[p->id] != is_prepared[q->id] || ++*steps > MAX_STEPS)
    return FALSE;
  if (is_prepared[p->id])
    return TRUE;
  if ((p->kind != FB_PRIM_POINTWISE && p->kind != FB_PRIM_VIEW) || !fb_prim_does_same (p, q))
    return FALSE;
  for (int slot = 0; slot < p->n_operands; slot++) {
    const FbValue *x = p->operands[slot], *y = q->operands[slot];
    int own = trace_axis (p, slot, axis);

    if (own == NO_AXIS || own != trace_axis (q, slot, axis)
        || (own == SHARED ? x != y : !can_join (x, y, own, is_prepared, steps)))
      return FALSE;
  }
  return TRUE;
}

gboolean
fb_weights_can_join (const FbValue *a, const FbValue *b, int axis, const gboolean *is_prepared)
{
  int steps = 0;

  return can_join (a, b, axis, is_prepared, &steps);
}

/* In the dtype and layout of the first. */
static FbValue *
concatenate (FbRewriter *r, const GPtrArray *parts, int axis)
{
  const FbValue *first = fb_rewriter_get (r, parts->pdata[0]);
  FbDtype unpacked = fb_dtype_unpacked (first->type.dtype);
  g_autofree FbValue **values = g_new (FbValue *, parts->len);

  for (guint i = 0; i < parts->len; i++)
    values[i] = fb_convert (r->b, fb_rewriter_get (r, parts->pdata[i]), unpacked, FALSE);

  FbValue *all = fb_concat (r->b, values, (int)parts->len, axis);
  all->type.dtype = unpacked;
  fb_type_follow (&all->type, &first->type);
  return fb_convert (r->b, all, first->type.dtype, FALSE);
}

FbValue *
fb_weights_join (FbRewriter *r, const GPtrArray *parts, int axis, const gboolean *is_prepared)
{
  const FbValue *first = parts->pdata[0];
  const FbPrim *old = first->prim;
  FbType type = first->type;

  if (is_prepared[old->id])
    return concatenate (r, parts, axis);

  g_autofree FbValue **operands = fb_rewriter_operands (r, old);
  for (int slot = 0; slot < old->n_operands; slot++) {
    g_autoptr (GPtrArray) inner = g_ptr_array_new ();
    int own = trace_axis (old, slot, axis);

    FB_EACH (FbValue, part, parts)
      g_ptr_array_add (inner, part->prim->operands[slot]);
    fb_builder_set_node (r->b, old->node);
    if (own != SHARED)
      operands[slot] = fb_weights_join (r, inner, own, is_prepared);
  }
  type.shape[axis] = 0;
  FB_EACH (FbValue, part, parts)
    type.shape[axis] += part->type.shape[axis];
  if (old->kind == FB_PRIM_VIEW)
    return fb_builder_repeat_view_as (r->b, old, operands[0], type.shape);

  FbValue *all = fb_builder_repeat (r->b, old, operands)->outputs[0];
  all->type = type;
  all->port = NULL;
  fb_type_follow (&all->type, &first->type);
  FB_EACH (FbValue, part, parts)
    fb_builder_absorb (r->b, all->prim, part->prim->node);
  return all;
}

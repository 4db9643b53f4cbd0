#include "ir/attention.h"
#include "plan/conversion.h"
#include "plan/index/section.h"
#include "plan/passes.h"
#include "plan/rewriter.h"

#define WHY_CHANNELS "copied to channels_last, the layout of cuDNN's convolutions and resampling"
#define WHY_UNIT_STRIDE "copied, since a matmul needs stride 1 along its rows or its columns"
#define WHY_WEIGHT "copied once, to the layout that the tensor cores read"
#define WHY_TAPS "copied, so that a depthwise convolution reads the channels of a tap together"
#define WHY_HEADS "copied, since attention needs one dtype and stride 1 along each head"
#define WHY_ROWS "copied, since attention reads aligned rows faster"
#define WHY_DTYPE "converted, since the operands of a product must have one dtype"
#define WHY_RESHAPE "copied to row_major, since it is reshaped"
#define WHY_RESULT "copied to the layout of the output"

typedef struct {
  FbRewriter *r;
  const FbGroupings *groupings;
  GHashTable *copies; /* the latest copy of each new value, for its next user */
  const gboolean *is_prepared;
  FbType *wishes; /* for each old value, the layout that would save a copy, or rank 0 */
  GHashTable
    *narrow_weights; /* those of products with block scales, by the primitive that reads each */
} Layouter;

static FbValue *
arrange (Layouter *l, FbValue *x, const FbType *type, const char *why)
{
  FbValue *copy = g_hash_table_lookup (l->copies, x);

  if (fb_type_equal (&x->type, type))
    return x;
  if (!copy || !fb_type_equal (&copy->type, type)) {
    copy = fb_copy (l->r->b, x, type);
    copy->prim->inserted = why;
    g_hash_table_insert (l->copies, x, copy);
  }
  return copy;
}

static FbValue *
arrange_as (Layouter *l, FbValue *x, FbDtype dtype, FbLayout layout, const char *why)
{
  FbType type = fb_type (dtype, x->type.rank, x->type.shape);

  fb_type_set_layout (&type, layout);
  return arrange (l, x, &type, x->type.dtype == dtype ? why : WHY_DTYPE);
}

/* A dtype that holds both operands of a product exactly, or the operand's own if none is needed. */
static FbDtype
operand_dtype (const FbPrim *prim, int slot)
{
  FbDtype a = prim->operands[0]->type.dtype, b = prim->operands[1]->type.dtype;
  FbDtype real = fb_dtype_is_float (a) ? a : b, other = real == a ? b : a;

  if (a == b || prim->compute == FB_I64 || (fb_dtype_is_fp8 (a) && fb_dtype_is_fp8 (b)))
    return slot ? b : a;
  return fb_dtype_is_float (other) || fb_dtype_size (other) == 1 ? fb_dtype_promote (real, other)
                                                                 : prim->compute;
}

static gboolean
is_unit_stride (const FbType *type, int axis)
{
  return type->strides[axis] == 1 || type->shape[axis] == 1;
}

static gboolean
is_matrix (const FbType *type)
{
  return is_unit_stride (type, type->rank - 1) || is_unit_stride (type, type->rank - 2);
}

/* Lines that start at multiples of 16 bytes. */
static FbValue *
arrange_weight (Layouter *l, FbValue *x, int slot, gboolean along_k)
{
  int terms = x->type.rank - 1 - slot, other = 2 * x->type.rank - 3 - terms;
  int inner = along_k || !is_unit_stride (&x->type, other) ? terms : other;
  gint64 unit = 128 / fb_dtype_bits (x->type.dtype), extent = x->type.shape[inner];
  FbType type = x->type;

  if (is_unit_stride (&type, inner) && type.strides[terms + other - inner] % unit == 0)
    return x;
  type.shape[inner] = (extent + unit - 1) / unit * unit;
  fb_type_set_layout (&type, inner == type.rank - 1 ? FB_ROW_MAJOR : FB_COL_MAJOR);
  type.shape[inner] = extent;
  return arrange (l, x, &type, WHY_WEIGHT);
}

static FbValue *
arrange_matrix (Layouter *l, const FbPrim *old, FbValue *x, int slot)
{
  FbType type = fb_type (operand_dtype (old, slot), x->type.rank, x->type.shape);

  if (x->type.dtype == type.dtype && l->is_prepared[old->operands[slot]->prim->id]
      && !l->is_prepared[old->id])
    return arrange_weight (l, x, slot, fb_dtype_is_fp8 (type.dtype));
  if (!is_matrix (&x->type))
    return arrange_as (l, x, type.dtype, slot ? FB_COL_MAJOR : FB_ROW_MAJOR, WHY_UNIT_STRIDE);
  fb_type_follow (&type, &x->type);
  return x->type.dtype == type.dtype ? x : arrange (l, x, &type, WHY_DTYPE);
}

/* Whether @old, which has a window, is to run in the layout that its image has. */
static gboolean
keeps_layout (const Layouter *l, const FbPrim *old)
{
  switch (fb_grouping_of (l->groupings, old)) {
  case FB_GROUPING_CUDNN:
    return old->kind == FB_PRIM_INTERPOLATE && old->params.interpolate.mode != FB_SAMPLE_LINEAR;
  case FB_GROUPING_WIDEST:
    return fb_prim_is_generated (old);
  case FB_GROUPING_PLAIN:
    break;
  }
  return TRUE;
}

/* A depthwise filter with the channels of each tap side by side, as the image has them. */
static FbValue *
arrange_taps (Layouter *l, FbValue *w, FbDtype dtype)
{
  FbType type = fb_type (dtype, w->type.rank, w->type.shape);

  for (int axis = 0; axis < type.rank; axis++)
    type.strides[axis] = axis ? type.strides[axis] * type.shape[0] : 1;
  return arrange (l, w, &type, WHY_TAPS);
}

static void
arrange_images (Layouter *l, const FbPrim *old, FbValue **operands)
{
  gboolean is_last =
    !keeps_layout (l, old) || fb_type_has_layout (&operands[0]->type, FB_CHANNELS_LAST);

  for (int slot = 0; slot < old->n_operands && operands[slot]; slot++) {
    FbValue *x = operands[slot];
    FbType type = fb_type (fb_prim_is_product (old) ? operand_dtype (old, slot) : x->type.dtype,
                           x->type.rank, x->type.shape);

    fb_type_follow (&type, &x->type);
    if (!keeps_layout (l, old)
        || (slot && is_last && fb_grouping_of (l->groupings, old) == FB_GROUPING_PLAIN))
      operands[slot] = arrange_as (l, x, type.dtype, FB_CHANNELS_LAST, WHY_CHANNELS);
    else if (slot && is_last)
      operands[slot] = arrange_taps (l, x, type.dtype);
    else if (type.dtype != x->type.dtype)
      operands[slot] = arrange (l, x, &type, WHY_DTYPE);
  }
}

static void
arrange_operands (Layouter *l, const FbPrim *old, FbValue **operands)
{
  if (fb_prim_has_window (old)) {
    arrange_images (l, old, operands);
  } else if (fb_prim_is_product (old)) {
    for (int slot = 0; slot < 2; slot++)
      operands[slot] = arrange_matrix (l, old, operands[slot], slot);
  } else if (g_hash_table_contains (l->narrow_weights, old)) {
    for (int slot = 0; slot < old->n_operands; slot++)
      if (old->operands[slot] == g_hash_table_lookup (l->narrow_weights, old))
        operands[slot] = arrange_weight (l, operands[slot], 1, TRUE);
  } else if (fb_prim_is_attention (old)) {
    for (int slot = 0; slot < old->n_operands; slot++)
      if (operands[slot]) {
        FbType type = fb_attention_wants (old, slot, &operands[slot]->type);

        operands[slot] =
          arrange (l, operands[slot], &type, fb_attention_is_matrix (slot) ? WHY_HEADS : WHY_ROWS);
      }
  }
}

/* An operand in which the axes are the result's own, and whose layout this pass has changed. */
static const FbValue *
find_changed (const FbPrim *prim, const FbPrim *old)
{
  const FbValue *y = prim->outputs[0];

  if (prim->kind != FB_PRIM_POINTWISE && prim->kind != FB_PRIM_CONCAT && !fb_prim_is_row (prim)
      && !fb_prim_is_norm (prim))
    return NULL;
  for (int slot = 0; y && slot < prim->n_operands; slot++) {
    const FbValue *x = prim->operands[slot];

    if (x && (prim->kind == FB_PRIM_CONCAT || fb_type_same_shape (&x->type, &y->type))
        && !fb_type_equal (&x->type, &old->operands[slot]->type))
      return x;
  }
  return NULL;
}

/* A concat is row-major as it is written, but should not turn images that are channels-last. */
static gboolean
joins_images (const FbPrim *prim, const FbPrim *old)
{
  const FbType *first = prim->kind == FB_PRIM_CONCAT ? &prim->operands[0]->type : NULL;

  return first && first->rank >= 4 && !old->outputs[0]->is_result
         && fb_type_has_layout (first, FB_CHANNELS_LAST)
         && !fb_type_has_layout (first, FB_ROW_MAJOR);
}

/* What follows a product or a window lies as that does, so that it can be fused. */
static void
choose_layout (Layouter *l, FbPrim *prim, const FbPrim *old)
{
  FbValue *y = prim->outputs[0];
  const FbValue *changed = find_changed (prim, old);
  const FbType *wish = y ? &l->wishes[old->outputs[0]->id] : NULL;

  if (fb_prim_has_window (prim)) {
    gboolean follows_image =
      keeps_layout (l, old) && fb_grouping_of (l->groupings, old) != FB_GROUPING_CUDNN;

    for (int slot = 0; slot < prim->n_outputs; slot++)
      if (prim->outputs[slot] && follows_image)
        fb_type_follow (&prim->outputs[slot]->type, &prim->operands[0]->type);
      else if (prim->outputs[slot])
        fb_type_set_layout (&prim->outputs[slot]->type, FB_CHANNELS_LAST);
  } else if (prim->kind == FB_PRIM_ATTENTION_BACKWARD) {
    for (int slot = FB_ATTENTION_DQ; slot <= FB_ATTENTION_DV; slot++)
      if (prim->outputs[slot] && !is_unit_stride (&prim->outputs[slot]->type, 3))
        fb_type_set_layout (&prim->outputs[slot]->type, FB_ROW_MAJOR);
  } else if (changed) {
    fb_type_follow (&y->type, &changed->type);
  } else if (joins_images (prim, old)) {
    fb_type_set_layout (&y->type, FB_CHANNELS_LAST);
  } else if (y && wish->rank && is_unit_stride (wish, wish->rank - 1) && !old->outputs[0]->is_result
             && !fb_prim_is_source (prim)) {
    fb_type_follow (&y->type, wish);
  } else if (y
             && (prim->kind == FB_PRIM_ATTENTION
                   ? !is_unit_stride (&y->type, 3)
                   : prim->kind == FB_PRIM_MATMUL && !is_matrix (&y->type))) {
    fb_type_set_layout (&y->type, FB_ROW_MAJOR);
  }
}

static gboolean
only_moves (const FbPrim *prim)
{
  const FbValue *x = fb_prim_operand (prim, 0), *y = prim->outputs[0];

  return prim->kind == FB_PRIM_POINTWISE && prim->params.pointwise.fn == FB_FN_IDENTITY
         && x->type.dtype == y->type.dtype && x->rounded >= y->rounded;
}

/* Takes the layout of each copy back through transposes and reshapes, to what could write it. */
static FbType *
find_wishes (const FbProgram *program)
{
  FbType *wishes = g_new0 (FbType, program->values->len + 1);

  for (guint i = program->prims->len; i-- > 0;) {
    const FbPrim *prim = program->prims->pdata[i];
    const FbValue *x = fb_prim_operand (prim, 0), *y = fb_prim_output (prim);
    const FbType *wish = &wishes[y->id];

    if (only_moves (prim) && x->base != x) {
      wishes[x->id] = y->type;
    } else if (prim->kind != FB_PRIM_VIEW || !wish->rank) {
      continue;
    } else if (prim->params.view.kind == FB_VIEW_RESHAPE) {
      fb_type_reshape (wish, x->type.rank, x->type.shape, &wishes[x->id]);
    } else if (prim->params.view.kind == FB_VIEW_TRANSPOSE) {
      wishes[x->id] = x->type;
      for (int axis = 0; axis < wish->rank; axis++)
        wishes[x->id].strides[prim->params.view.perm[axis]] = wish->strides[axis];
    }
  }
  return wishes;
}

static GHashTable *
find_narrow_weights (const FbProgram *program, const gboolean *is_prepared)
{
  GHashTable *weights = g_hash_table_new (NULL, NULL);
  FbConversion c;

  FB_EACH (FbPrim, prim, program->prims)
    if ((prim->kind == FB_PRIM_MATMUL || prim->kind == FB_PRIM_GROUPED_MATMUL)
        && !is_prepared[prim->id] && fb_conversion_match (prim->operands[1], &c) && c.has_blocks
        && is_prepared[c.first->operands[c.slot]->prim->id]
        && c.first->operands[c.slot]->type.rank >= 2)
      g_hash_table_insert (weights, (gpointer)c.first, c.first->operands[c.slot]);
  return weights;
}

/* Whether the copy @old is needless: its operand now lies as it would, or it was made for a
 * reshape, which asks for another if it must. */
static gboolean
is_idle_copy (const FbPrim *old, const FbValue *x)
{
  const FbValue *y = old->outputs[0];

  if (!only_moves (old))
    return FALSE;
  if (!y->port && !y->is_result)
    return TRUE;
  return fb_type_equal (&x->type, &y->type) && !fb_type_equal (&x->type, &old->operands[0]->type);
}

static FbValue *
repeat_view (Layouter *l, const FbPrim *old, FbValue *x)
{
  const FbType *type = &old->outputs[0]->type;
  FbType view;

  if (old->params.view.kind == FB_VIEW_RESHAPE
      && !fb_type_reshape (&x->type, type->rank, type->shape, &view))
    x = arrange_as (l, x, x->type.dtype, FB_ROW_MAJOR, WHY_RESHAPE);
  return fb_builder_repeat_view (l->r->b, old, x);
}

/* A pooling of whole planes has too few results to fill the GPU, unless threads share each. */
static FbValue *
pool_by_reducing (Layouter *l, const FbPrim *old, FbValue *x)
{
  const FbValue *y = old->outputs[0];

  if (old->kind != FB_PRIM_POOL || old->outputs[1] || old->compute == FB_I64
      || fb_grouping_of (l->groupings, old) != FB_GROUPING_WIDEST)
    return NULL;
  for (int axis = 2; axis < x->type.rank; axis++)
    if (y->type.shape[axis] > 1 || old->params.pool.window.pre[axis - 2]
        || old->params.pool.window.size[axis - 2] != x->type.shape[axis])
      return NULL;
  x = fb_reduce (l->r->b, old->params.pool.mode == FB_POOL_MAX ? FB_REDUCE_MAX : FB_REDUCE_MEAN, x,
                 (1U << x->type.rank) - 4);
  return fb_convert (l->r->b, x, y->type.dtype, y->rounded);
}

static void
lay_out_prim (Layouter *l, const FbPrim *old)
{
  g_autofree FbValue **operands = fb_rewriter_operands (l->r, old);
  FbValue *y;

  fb_builder_set_node (l->r->b, old->node);
  y = old->kind == FB_PRIM_VIEW         ? repeat_view (l, old, operands[0])
      : is_idle_copy (old, operands[0]) ? operands[0]
                                        : pool_by_reducing (l, old, operands[0]);
  if (y) {
    fb_rewriter_set (l->r, old->outputs[0], y);
    return;
  }
  arrange_operands (l, old, operands);
  choose_layout (l, fb_rewriter_repeat (l->r, old, operands), old);
}

FbProgram *
fb_lay_out (const FbProgram *program, const FbGroupings *groupings)
{
  g_autoptr (FbRewriter) r = fb_rewriter_new (program);
  g_autoptr (GHashTable) copies = g_hash_table_new (NULL, NULL);
  g_autofree gboolean *is_prepared = fb_find_prepared (program);
  g_autofree FbType *wishes = find_wishes (program);
  g_autoptr (GHashTable) narrow_weights = find_narrow_weights (program, is_prepared);
  Layouter l = { r, groupings, copies, is_prepared, wishes, narrow_weights };

  FB_EACH (FbPrim, old, program->prims)
    lay_out_prim (&l, old);
  FB_EACH (FbResult, result, program->results) {
    FbValue *old = result->value;

    fb_builder_set_node (r->b, old->prim->node);
    fb_rewriter_set (r, old, arrange (&l, fb_rewriter_get (r, old), &old->type, WHY_RESULT));
  }
  return fb_rewriter_finish (r);
}

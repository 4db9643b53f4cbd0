#include "plan/normalise.h"

#include "ir/attention.h"
#include "plan/rewriter.h"

#define WHY_CHANNELS "copied to channels_last, the layout of cuDNN's convolutions and resampling"
#define WHY_UNIT_STRIDE "copied, since a matmul needs stride 1 along its rows or its columns"
#define WHY_DEPTH "copied, since attention needs one dtype, and stride 1 along D"
#define WHY_ROWS "copied, since attention reads aligned rows faster"
#define WHY_DTYPE "converted, since the operands of a product must have one dtype"
#define WHY_RESHAPE "copied to row_major, since it is reshaped"
#define WHY_RESULT "copied to the layout of the output"

typedef struct {
  FbRewriter *r;
  GHashTable *copies; /* the latest copy of each new value, for its next user */
} Normaliser;

static FbValue *
arrange (Normaliser *n, FbValue *x, const FbType *type, const char *why)
{
  FbValue *copy = g_hash_table_lookup (n->copies, x);

  if (fb_type_equal (&x->type, type))
    return x;
  if (!copy || !fb_type_equal (&copy->type, type)) {
    copy = fb_copy (n->r->b, x, type);
    copy->prim->inserted = why;
    g_hash_table_insert (n->copies, x, copy);
  }
  return copy;
}

static FbValue *
arrange_as (Normaliser *n, FbValue *x, FbDtype dtype, FbLayout layout, const char *why)
{
  FbType type = fb_type (dtype, x->type.rank, x->type.shape);

  fb_type_set_layout (&type, layout);
  return arrange (n, x, &type, x->type.dtype == dtype ? why : WHY_DTYPE);
}

/* A dtype that holds both operands of a product exactly, or the operand's own if none is needed. */
static FbDtype
operand_dtype (const FbPrim *prim, int slot)
{
  FbDtype a = prim->operands[0]->type.dtype, b = prim->operands[1]->type.dtype;

  if (a == b || prim->compute == FB_I64 || (fb_dtype_is_fp8 (a) && fb_dtype_is_fp8 (b)))
    return slot ? b : a;
  return fb_dtype_is_float (a) && fb_dtype_is_float (b) ? fb_dtype_promote (a, b) : prim->compute;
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

static FbValue *
arrange_matrix (Normaliser *n, FbValue *x, FbDtype dtype, FbLayout layout)
{
  if (x->type.dtype == dtype && is_matrix (&x->type))
    return x;
  return arrange_as (n, x, dtype, layout, WHY_UNIT_STRIDE);
}

static gboolean
wants_channels_last (const FbPrim *prim)
{
  return fb_prim_has_window (prim)
         && (prim->kind != FB_PRIM_INTERPOLATE
             || prim->params.interpolate.mode == FB_SAMPLE_LINEAR);
}

static void
arrange_operands (Normaliser *n, const FbPrim *old, FbValue **operands)
{
  if (fb_prim_is_product (old)) {
    for (int slot = 0; slot < 2; slot++) {
      FbDtype dtype = operand_dtype (old, slot);

      operands[slot] =
        fb_prim_has_window (old)
          ? arrange_as (n, operands[slot], dtype, FB_CHANNELS_LAST, WHY_CHANNELS)
          : arrange_matrix (n, operands[slot], dtype, slot ? FB_COL_MAJOR : FB_ROW_MAJOR);
    }
  } else if (old->kind == FB_PRIM_ATTENTION) {
    for (int slot = 0; slot < old->n_operands; slot++)
      if (operands[slot]) {
        FbType type = fb_attention_wants (old, slot, &operands[slot]->type);

        operands[slot] =
          arrange (n, operands[slot], &type, fb_attention_is_matrix (slot) ? WHY_DEPTH : WHY_ROWS);
      }
  } else if (wants_channels_last (old)) {
    operands[0] =
      arrange_as (n, operands[0], operands[0]->type.dtype, FB_CHANNELS_LAST, WHY_CHANNELS);
  }
}

/* Pointwise results follow a product or a window that comes before them, so that they can be fused.
 */
static void
choose_layout (FbPrim *prim, const FbPrim *old)
{
  FbValue *y = prim->outputs[0];

  for (int slot = 0; fb_prim_has_window (prim) && slot < prim->n_outputs; slot++)
    if (prim->outputs[slot])
      fb_type_set_layout (&prim->outputs[slot]->type, FB_CHANNELS_LAST);
  if (prim->kind == FB_PRIM_MATMUL && y && !is_matrix (&y->type))
    fb_type_set_layout (&y->type, FB_ROW_MAJOR);
  if (prim->kind == FB_PRIM_ATTENTION && y && !is_unit_stride (&y->type, 3))
    fb_type_set_layout (&y->type, FB_ROW_MAJOR);
  if (prim->kind != FB_PRIM_POINTWISE)
    return;
  for (int slot = 0; slot < prim->n_operands; slot++) {
    const FbValue *x = prim->operands[slot];

    if (fb_type_same_shape (&x->type, &y->type)
        && !fb_type_equal (&x->type, &old->operands[slot]->type)) {
      fb_type_follow (&y->type, &x->type);
      return;
    }
  }
}

static void
repeat_view (Normaliser *n, const FbPrim *old, FbValue *x)
{
  const FbType *type = &old->outputs[0]->type;
  FbType view;

  if (old->params.view.kind == FB_VIEW_RESHAPE
      && !fb_type_reshape (&x->type, type->rank, type->shape, &view))
    x = arrange_as (n, x, x->type.dtype, FB_ROW_MAJOR, WHY_RESHAPE);
  fb_rewriter_set (n->r, old->outputs[0], fb_builder_repeat_view (n->r->b, old, x));
}

/* What @x is made from by adding unit axes in front, if one node does both. */
static FbValue *
without_added_axes (const FbValue *x)
{
  FbValue *source = x->prim->kind == FB_PRIM_VIEW ? x->prim->operands[0] : NULL;
  int added = source ? x->type.rank - source->type.rank : 0;

  if (added <= 0 || source->prim->node != x->prim->node || source->base != source
      || fb_prim_is_source (source->prim))
    return NULL;
  return memcmp (x->type.shape + added, source->type.shape, source->type.rank * sizeof (gint64))
           ? NULL
           : source;
}

/* A view puts its source in memory, so one that only adds axes is moved past a pointwise primitive.
 * That lets a grouped matmul that is drawn at rank 3 have an epilogue. */
static gboolean
repeat_below_view (Normaliser *n, const FbPrim *old, FbValue **operands)
{
  const FbType *type = &old->outputs[0]->type;
  FbValue *model = NULL, *y;

  for (int slot = 0; slot < old->n_operands && !model; slot++)
    if (fb_type_same_shape (&operands[slot]->type, type))
      model = without_added_axes (operands[slot]);
  if (!model)
    return FALSE;
  for (int slot = 0; slot < old->n_operands; slot++) {
    FbValue *x = operands[slot], *source = without_added_axes (x);
    int extra = x->type.rank - model->type.rank;

    if (extra > 0)
      operands[slot] = source && source->type.rank <= model->type.rank
                         ? source
                         : fb_reshape (n->r->b, x, model->type.rank, x->type.shape + extra);
  }
  y = fb_builder_repeat (n->r->b, old, operands)->outputs[0];
  y->type = fb_type (type->dtype, model->type.rank, model->type.shape);
  fb_type_follow (&y->type, &model->type);
  fb_rewriter_set (n->r, old->outputs[0], fb_reshape (n->r->b, y, type->rank, type->shape));
  return TRUE;
}

FbProgram *
fb_normalise (const FbProgram *program)
{
  g_autoptr (FbRewriter) r = fb_rewriter_new (program);
  g_autoptr (GHashTable) copies = g_hash_table_new (NULL, NULL);
  Normaliser n = { r, copies };

  FB_EACH (FbPrim, old, program->prims) {
    g_autofree FbValue **operands = fb_rewriter_operands (r, old);

    fb_builder_set_node (r->b, old->node);
    if (old->kind == FB_PRIM_VIEW) {
      repeat_view (&n, old, operands[0]);
    } else if (old->kind != FB_PRIM_POINTWISE || !repeat_below_view (&n, old, operands)) {
      arrange_operands (&n, old, operands);
      choose_layout (fb_rewriter_repeat (r, old, operands), old);
    }
  }
  FB_EACH (FbResult, result, program->results) {
    FbValue *old = result->value;

    fb_builder_set_node (r->b, old->prim->node);
    fb_rewriter_set (r, old, arrange (&n, fb_rewriter_get (r, old), &old->type, WHY_RESULT));
  }
  return fb_rewriter_finish (r);
}

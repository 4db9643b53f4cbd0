/* Spells out what cuDNN has no single operation for. */
#include "plan/cudnn-form.h"

#include "base/error.h"
#include "ir/backward.h"
#include "plan/attention-access.h"
#include "plan/plan.h"
#include "plan/rewriter.h"
#include "plan/spell-attention.h"

/* Fused attention is recognised by exactly these operations, those of the stats included even where
 * nothing reads them. */
static void
spell_softmax (FbRewriter *r, const FbPrim *old, FbValue *x, FbValue *sink)
{
  FbBuilder *b = r->b;
  FbValue *top = fb_reduce (b, FB_REDUCE_MAX, x, old->params.row.axes), *e, *sum, *stats;

  top = fb_rewriter_replace (r, old->outputs[2], sink ? fb_binary (b, FB_FN_MAX, top, sink) : top);
  e = fb_unary (b, FB_FN_EXP, fb_binary (b, FB_FN_SUB, x, top));
  sum = fb_reduce (b, FB_REDUCE_SUM, e, old->params.row.axes);
  if (sink)
    sum =
      fb_binary (b, FB_FN_ADD, sum, fb_unary (b, FB_FN_EXP, fb_binary (b, FB_FN_SUB, sink, top)));
  fb_rewriter_replace (r, old->outputs[3], sum);
  stats = fb_rewriter_replace (r, old->outputs[1],
                               fb_binary (b, FB_FN_ADD, top, fb_unary (b, FB_FN_LOG, sum)));
  fb_rewriter_replace (r, old->outputs[0], fb_binary (b, FB_FN_DIV, e, sum));
  stats->is_kept = !old->outputs[1] && !old->outputs[2] && !old->outputs[3];
}

/* What feeds a product keeps its dtype, since the tensor cores round it. */
static void
widen_virtual (FbValue *value, const FbValue *old)
{
  if (old->is_result || old->prim->kind == FB_PRIM_INPUT || old->base != old)
    return;
  FB_EACH (FbPrim, user, old->users)
    if (fb_prim_is_product (user) || user->kind == FB_PRIM_VIEW || fb_prim_has_window (user))
      return;
  if (value->type.dtype == FB_I64)
    value->type.dtype = FB_I32;
  if (old->prim->kind == FB_PRIM_CONSTANT) {
    value->type.dtype = ((FbPrim *)old->users->pdata[0])->compute == FB_I64 ? FB_I32 : FB_F32;
    value->prim->compute = value->type.dtype == FB_I32 ? FB_I64 : FB_F32;
  } else if (!value->rounded && old->prim->compute == FB_F32) {
    value->type.dtype = FB_F32;
  }
}

/* cuDNN counts positions in the shape of a tensor that it is given. */
static FbValue *
find_counted (FbRewriter *r, const FbPrim *index, const FbValue *made)
{
  int axis = index->params.axis;

  FB_EACH (FbPrim, user, made->users) {
    FbValue *found = NULL;

    if (user->kind != FB_PRIM_POINTWISE)
      continue;
    for (int slot = 0; !found && slot < user->n_operands; slot++) {
      const FbValue *x = user->operands[slot];

      if (x->prim->compute != FB_I64 && fb_type_same_shape (&x->type, &user->outputs[0]->type)
          && x->type.shape[axis] == index->outputs[0]->type.shape[axis])
        found = fb_rewriter_get (r, x);
    }
    if (!found && user->compute == FB_I64 && fb_comes_from_positions (user))
      found = find_counted (r, index, user->outputs[0]);
    if (found)
      return found;
  }
  return NULL;
}

static gboolean
spell_index (FbRewriter *r, const FbPrim *old, GError **error)
{
  FbValue *like = find_counted (r, old, old->outputs[0]);
  FbPrim *prim;
  FbType type;

  if (!like)
    return fb_fail (
      error, FB_ERROR_REFUSED,
      "%s: cuDNN makes an index only for a float tensor that it is then combined with", old->node);
  prim = fb_builder_append (r->b, FB_PRIM_INDEX, FB_I64, &like, 1);
  prim->params = old->params;
  type = old->outputs[0]->is_result ? old->outputs[0]->type
                                    : fb_type (FB_I32, like->type.rank, like->type.shape);
  fb_rewriter_set (r, old->outputs[0], fb_builder_add_output (r->b, prim, 0, &type));
  return TRUE;
}

/* cuDNN's norms write all that they compute, whether or not it is read. */
static void
add_unread_outputs (FbBuilder *b, FbPrim *norm)
{
  gboolean is_forward = norm->kind == FB_PRIM_NORM_TRAINING;

  for (int slot = 0; slot < norm->n_outputs; slot++) {
    FbType type = norm->operands[slot == 0 || is_forward ? FB_NORM_X : FB_NORM_SCALE]->type;
    gboolean is_centered_only = slot == (is_forward ? FB_NORM_MEAN : FB_NORM_BIAS);

    if (norm->outputs[slot] || (is_centered_only && !norm->params.row.centered))
      continue;
    for (int axis = 0; is_forward && slot > 0 && axis < type.rank; axis++)
      type.shape[axis] = norm->params.row.axes >> axis & 1 ? 1 : type.shape[axis];
    if (is_forward && slot > 0)
      type = fb_type (FB_F32, type.rank, type.shape);

    FbValue *y = fb_builder_add_output (b, norm, slot, &type);
    y->is_scratch = y->is_kept = TRUE;
  }
}

static void
spell_plain (FbRewriter *r, const FbPrim *old, FbValue **operands)
{
  FbPrim *prim = fb_rewriter_repeat (r, old, operands);
  FbValue *y = prim->outputs[0];

  /* An index has grown to the shape that it counts, and so must what is made from it. */
  for (int slot = 0; old->kind == FB_PRIM_POINTWISE && slot < old->n_operands; slot++)
    if (!old->outputs[0]->is_result
        && !fb_type_same_shape (&operands[slot]->type, &old->operands[slot]->type))
      fb_type_broadcast (&y->type, &operands[slot]->type);
  if (fb_prim_widens_for_product (old))
    prim->compute = FB_F32;
  if (old->kind == FB_PRIM_VIEW) {
    y->base = operands[0]->base;
    y->offset = old->outputs[0]->offset;
  }
  if (old->kind == FB_PRIM_REDUCE && y->is_kept)
    y->is_scratch = TRUE;
  if (fb_prim_indirection (old) >= FB_RAGGED)
    prim->outputs[fb_prim_indirection (old) != FB_RAGGED_LENGTHS]->is_scratch = TRUE;
  if (fb_prim_is_composite (old) && fb_prim_is_norm (old))
    add_unread_outputs (r->b, prim);
  for (int slot = 2; old->kind == FB_PRIM_GROUPED_MATMUL && slot < old->n_operands; slot++)
    if (operands[slot] && old->operands[slot]->type.rank == 3) {
      gint64 n = old->operands[slot]->type.shape[2], step = old->operands[slot]->type.strides[2];

      operands[slot]->type = slot == 2 ? (FbType){ FB_I32, 3, { n, 1, 1 }, { step, 1, 1 } }
                                       : (FbType){ FB_I32, 3, { 1, n, 1 }, { n * step, step, 1 } };
    }
}

/* Positions come just before their first use, when the tensor that they count exists. */
static gboolean
spell_prim (FbRewriter *r, const FbPrim *old, GError **error)
{
  g_autofree FbValue **operands = NULL;

  for (int slot = 0; slot < old->n_operands; slot++)
    if (old->operands[slot] && !fb_rewriter_get (r, old->operands[slot])
        && !spell_prim (r, old->operands[slot]->prim, error))
      return FALSE;

  operands = fb_rewriter_operands (r, old);
  fb_builder_set_node (r->b, old->node);
  if (old->kind == FB_PRIM_INDEX && !old->n_operands)
    return spell_index (r, old, error);
  /* Once the ranks agree a reshape may change nothing, and cuDNN would refuse the graph for it. */
  if (old->kind == FB_PRIM_VIEW && old->params.view.kind == FB_VIEW_RESHAPE
      && !fb_prim_is_source (operands[0]->prim)
      && fb_type_equal (&operands[0]->type, &old->outputs[0]->type)) {
    fb_rewriter_set (r, old->outputs[0], operands[0]);
  } else if (old->kind != FB_PRIM_SOFTMAX) {
    spell_plain (r, old, operands);
  } else {
    spell_softmax (r, old, operands[0], operands[1]);
  }
  if (old->outputs[0])
    widen_virtual (fb_rewriter_get (r, old->outputs[0]), old->outputs[0]);
  return TRUE;
}

/* cuDNN's pointwise engine takes [1, 1, N] and [1, M, 1] to have the batch of [B, M, N]. */
static gboolean
check_broadcasts (const FbProgram *ranked, GError **error)
{
  FbType space = FB_TYPE (FB_F32, 1);

  FB_EACH (FbValue, value, ranked->values)
    if ((!fb_prim_is_source (value->prim) && !fb_prim_is_map (value->prim))
        || !fb_type_broadcast (&space, &value->type))
      return TRUE;
  FB_EACH (FbValue, input, ranked->inputs) {
    gint64 count = fb_type_count (&input->type);

    if (space.rank == 3 && input->type.shape[0] < space.shape[0] && count > 1
        && count < space.shape[1] * space.shape[2])
      return fb_fail (error, FB_ERROR_REFUSED,
                      "cuDNN's pointwise engine reads out of bounds when an operand repeats along "
                      "both the batch and another axis (in %s)",
                      input->prim->node);
  }
  return TRUE;
}

/* Attention has chosen among its own constants. */
static FbProgram *
place_constants (FbProgram *form, const FbProgram *program)
{
  gboolean has_fp8 = FALSE;

  FB_EACH (FbPrim, prim, program->prims)
    has_fp8 |= fb_prim_is_product (prim) && fb_dtype_is_fp8 (prim->operands[0]->type.dtype);
  FB_EACH (FbPrim, prim, form->prims)
    if (has_fp8 && prim->kind == FB_PRIM_CONSTANT)
      prim->params.constant.is_on_device = TRUE;
  return form;
}

FbProgram *
fb_cudnn_form (const FbProgram *program, gboolean as_written, GError **error)
{
  g_autoptr (FbProgram) folded = fb_fold_block_scales (program);
  g_autoptr (FbProgram) spelt = NULL;
  g_autoptr (FbProgram) ranked = NULL;
  g_autoptr (FbRewriter) r = NULL;
  FbAxisMap map;

  if (!fb_cudnn_can_state (folded, as_written, error))
    return NULL;
  if (((FbPrim *)program->prims->pdata[program->prims->len - 1])->kind
      == FB_PRIM_ATTENTION_BACKWARD)
    return fb_spell_attention_backward (program);
  spelt = fb_spell_attention (folded, FB_SPELLING_CUDNN, NULL);
  if (!fb_cudnn_choose_axes (spelt, as_written, &map, error))
    return NULL;

  ranked = fb_program_remap (spelt, &map);
  if (!check_broadcasts (ranked, error))
    return NULL;
  r = fb_rewriter_new (ranked);
  FB_EACH (FbPrim, prim, ranked->prims) {
    const FbValue *y = fb_prim_output (prim);
    gboolean waits = prim->compute == FB_I64 && !y->is_result && fb_comes_from_positions (prim);

    if (!waits && !spell_prim (r, prim, error))
      return NULL;
  }
  return place_constants (fb_rewriter_finish (r), folded);
}

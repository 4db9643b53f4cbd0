/* Says block scales as cuDNN's operation takes them: one entry for each block. */
#include "plan/conversion.h"
#include "plan/cudnn-form.h"
#include "plan/rewriter.h"

static const FbValue *
skip_cast (const FbValue *x)
{
  const FbPrim *prim = x->prim;

  return prim->kind == FB_PRIM_POINTWISE && prim->params.pointwise.fn == FB_FN_IDENTITY
             && x->type.dtype == FB_F32
           ? prim->operands[0]
           : x;
}

/* Whether @prim multiplies a narrow input by the scales of blocks on its last two axes. */
static gboolean
match (const FbPrim *prim, FbSpread *spread)
{
  if (prim->kind != FB_PRIM_POINTWISE || prim->params.pointwise.fn != FB_FN_MUL
      || !fb_spread_match (prim->operands[1], spread))
    return FALSE;

  const FbValue *x = skip_cast (prim->operands[0]), *scales = spread->copy->operands[0];
  for (int axis = 0; axis < spread->entries.rank - 2; axis++)
    if (spread->block[axis] > 1)
      return FALSE;
  return x->prim->kind == FB_PRIM_INPUT && fb_dtype_bits (x->type.dtype) <= 8 && x->type.rank >= 2
         && fb_type_same_shape (&x->type, &prim->operands[1]->type)
         && scales->prim->kind == FB_PRIM_INPUT && scales->users->len == 1 && spread->offset == 0
         && fb_dtype_is_float (scales->type.dtype);
}

gboolean
fb_prim_scales_blocks (const FbPrim *prim)
{
  return prim->kind == FB_PRIM_POINTWISE && prim->params.pointwise.fn == FB_FN_MUL
         && prim->params.pointwise.p > 0;
}

FbProgram *
fb_fold_block_scales (const FbProgram *program)
{
  g_autoptr (FbRewriter) r = fb_rewriter_new (program);
  int n_products = 0, n_copies = 0;
  FbSpread spread;

  FB_EACH (FbPrim, prim, program->prims) {
    n_products += fb_prim_is_product (prim);
    n_copies += prim->kind == FB_PRIM_VIEW && prim->operands[0]->base == prim->operands[0]
                && fb_is_spread (prim->outputs[0]);
  }
  if (!n_products || !n_copies)
    return fb_program_ref (program);

  FB_EACH (FbPrim, old, program->prims) {
    if (!match (old, &spread)) {
      fb_rewriter_keep (r, old);
      continue;
    }

    int rank = spread.entries.rank;
    FbValue *operands[] = { fb_rewriter_get (r, skip_cast (old->operands[0])),
                            fb_rewriter_get (r, spread.copy->operands[0]) };
    FbPrim *prim = fb_rewriter_repeat (r, old, operands);

    /* What spread them is left without a reader. */
    operands[1]->type = spread.entries;
    prim->params.pointwise.p = (double)spread.block[rank - 2];
    prim->params.pointwise.q = (double)spread.block[rank - 1];
  }
  return fb_rewriter_finish (r);
}

gboolean
fb_prim_widens_for_product (const FbPrim *prim)
{
  const FbValue *y = fb_prim_output (prim);

  if (prim->kind != FB_PRIM_POINTWISE || prim->params.pointwise.fn != FB_FN_IDENTITY
      || !fb_dtype_is_float (y->type.dtype) || y->type.dtype == FB_F64
      || prim->operands[0]->prim->kind != FB_PRIM_INPUT)
    return FALSE;
  while (fb_converts_narrow (y) && y->users->len == 1 && !y->is_result) {
    const FbPrim *user = y->users->pdata[0];

    if (user->kind == FB_PRIM_MATMUL)
      return TRUE;
    y = fb_prim_output (user);
  }
  return FALSE;
}

#include "plan/passes.h"

typedef enum { VARIES, FIXED, FROM_WEIGHTS } Origin;

/* Keeping the result of such a step would undo the saving that narrow weights are for. */
static gboolean
widens (const FbPrim *prim)
{
  const FbType *y = &fb_prim_output (prim)->type, *x = NULL;

  for (int slot = 0; slot < prim->n_operands; slot++) {
    const FbType *type = prim->operands[slot] ? &prim->operands[slot]->type : NULL;

    if (type && (!x || fb_type_count (type) > fb_type_count (x)))
      x = type;
  }
  if (prim->kind == FB_PRIM_VIEW)
    return fb_type_count (y) > fb_type_count (x);
  if (prim->kind != FB_PRIM_POINTWISE || fb_dtype_bits (y->dtype) <= fb_dtype_bits (x->dtype))
    return FALSE;
  return prim->params.pointwise.fn == FB_FN_IDENTITY || fb_dtype_bits (x->dtype) <= 8;
}

static Origin
origin_of (const FbPrim *prim, const Origin *origins)
{
  Origin origin = FIXED;

  if (prim->kind == FB_PRIM_INPUT)
    return prim->is_weight ? FROM_WEIGHTS : VARIES;
  for (int slot = 0; slot < prim->n_operands; slot++) {
    Origin own = prim->operands[slot] ? origins[prim->operands[slot]->prim->id] : FIXED;

    if (own == VARIES)
      return VARIES;
    origin = own == FROM_WEIGHTS ? own : origin;
  }
  return origin == FROM_WEIGHTS && widens (prim) ? VARIES : origin;
}

gboolean *
fb_find_prepared (const FbProgram *program)
{
  g_autofree Origin *origins = g_new0 (Origin, program->prims->len + 1);
  gboolean *is_prepared = g_new0 (gboolean, program->prims->len + 1);

  FB_EACH (FbPrim, prim, program->prims) {
    origins[prim->id] = origin_of (prim, origins);
    is_prepared[prim->id] = origins[prim->id] == FROM_WEIGHTS;
  }
  /* What is made of constants and positions alone is prepared where something prepared needs it,
   * and for attention, which cannot work it out in its own kernel. */
  for (guint i = program->prims->len; i-- > 0;) {
    const FbPrim *prim = program->prims->pdata[i];

    for (int slot = 0; slot < prim->n_operands; slot++)
      if (prim->operands[slot]
          && (is_prepared[i]
              || (fb_prim_is_attention (prim) && origins[prim->operands[slot]->prim->id] == FIXED)))
        is_prepared[prim->operands[slot]->prim->id] = TRUE;
  }
  return is_prepared;
}

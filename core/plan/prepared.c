#include "plan/passes.h"

/* WIDENED comes from weights alone, and is prepared only on the way to something narrow again. */
typedef enum { VARIES, FIXED, FROM_WEIGHTS, WIDENED } Kind;

typedef struct {
  Kind kind;
  int bits; /* of a cell of the weight that was widened; 0 if it has only been repeated */
} Origin;

/* Keeping the result of such a step would undo the saving that narrow weights are for. */
static gboolean
widens (const FbPrim *prim)
{
  const FbType *y = &fb_prim_output (prim)->type, *x = NULL;

  for (int slot = 0; slot < prim->n_operands; slot++) {
    const FbType *type = prim->operands[slot] ? &prim->operands[slot]->type : NULL;

    if (type
        && (!x || fb_type_count (type) > fb_type_count (x)
            || (x->dtype == FB_BOOL && fb_type_count (type) == fb_type_count (x))))
      x = type;
  }
  if (prim->kind == FB_PRIM_VIEW)
    return fb_type_count (y) > fb_type_count (x);
  if (prim->kind != FB_PRIM_POINTWISE || fb_dtype_bits (y->dtype) <= fb_dtype_bits (x->dtype))
    return FALSE;
  return prim->params.pointwise.fn == FB_FN_IDENTITY || fb_dtype_bits (x->dtype) <= 8;
}

/* The bits of the narrowest weight that @prim reads without repeating its cells, or 0. */
static int
count_weight_bits (const FbPrim *prim, const Origin *origins)
{
  int least = 0;

  for (int slot = 0; slot < prim->n_operands; slot++) {
    const FbValue *x = prim->operands[slot];

    if (!x || origins[x->prim->id].kind == FIXED || x->type.dtype == FB_BOOL
        || (fb_type_count (&x->type) < fb_type_count (&fb_prim_output (prim)->type)
            && prim->kind != FB_PRIM_CONCAT))
      continue;

    int bits = origins[x->prim->id].kind == WIDENED ? origins[x->prim->id].bits
                                                    : fb_dtype_bits (x->type.dtype);
    if (bits && (!least || bits < least))
      least = bits;
  }
  return least;
}

static Origin
origin_of (const FbPrim *prim, const Origin *origins)
{
  Kind kind = FIXED;

  if (prim->kind == FB_PRIM_INPUT)
    return (Origin){ prim->is_weight ? FROM_WEIGHTS : VARIES };
  for (int slot = 0; slot < prim->n_operands; slot++) {
    Kind own = prim->operands[slot] ? origins[prim->operands[slot]->prim->id].kind : FIXED;

    if (own == VARIES)
      return (Origin){ VARIES };
    kind = own == FIXED || kind == WIDENED ? kind : own;
  }
  if (kind == FIXED || (kind == FROM_WEIGHTS && !widens (prim)))
    return (Origin){ kind };

  int bits = count_weight_bits (prim, origins);
  gboolean narrows =
    prim->kind == FB_PRIM_REDUCE
    || (prim->kind == FB_PRIM_POINTWISE && fb_dtype_bits (prim->outputs[0]->type.dtype) <= bits);
  return (Origin){ narrows ? FROM_WEIGHTS : WIDENED, bits };
}

static gboolean
has_only_prepared_readers (const FbPrim *prim, const gboolean *is_prepared)
{
  for (int slot = 0; slot < prim->n_outputs; slot++) {
    const FbValue *y = prim->outputs[slot];

    for (guint i = 0; y && i < y->users->len; i++)
      if (!is_prepared[((FbPrim *)y->users->pdata[i])->id])
        return FALSE;
    if (y && y->is_result)
      return FALSE;
  }
  return TRUE;
}

/* Strikes off each wide value that would have to be kept, and what follows from it. Returns whether
 * there was one. */
static gboolean
strike_wide (const FbProgram *program, const Origin *origins, gboolean *is_prepared)
{
  gboolean found = FALSE;

  for (guint i = program->prims->len; i-- > 0;)
    if (is_prepared[i] && origins[i].kind == WIDENED
        && !has_only_prepared_readers (program->prims->pdata[i], is_prepared)) {
      is_prepared[i] = FALSE;
      found = TRUE;
    }
  FB_EACH (FbPrim, prim, program->prims)
    for (int slot = 0; slot < prim->n_operands; slot++)
      if (prim->operands[slot] && origins[prim->operands[slot]->prim->id].kind != FIXED)
        is_prepared[prim->id] &= is_prepared[prim->operands[slot]->prim->id];
  return found;
}

gboolean *
fb_find_prepared (const FbProgram *program)
{
  g_autofree Origin *origins = g_new0 (Origin, program->prims->len + 1);
  gboolean *is_prepared = g_new0 (gboolean, program->prims->len + 1);

  FB_EACH (FbPrim, prim, program->prims) {
    origins[prim->id] = origin_of (prim, origins);
    is_prepared[prim->id] =
      origins[prim->id].kind == FROM_WEIGHTS || origins[prim->id].kind == WIDENED;
  }
  while (strike_wide (program, origins, is_prepared))
    continue;
  /* What is made of constants and positions alone is prepared where something prepared needs it,
   * and for attention, which cannot work it out in its own kernel. */
  for (guint i = program->prims->len; i-- > 0;) {
    const FbPrim *prim = program->prims->pdata[i];

    for (int slot = 0; slot < prim->n_operands; slot++)
      if (prim->operands[slot]
          && (is_prepared[i]
              || (fb_prim_is_attention (prim)
                  && origins[prim->operands[slot]->prim->id].kind == FIXED)))
        is_prepared[prim->operands[slot]->prim->id] = TRUE;
  }
  return is_prepared;
}

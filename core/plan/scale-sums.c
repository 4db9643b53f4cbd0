#include "plan/scale-sums.h"

#include "plan/conversion.h"

#define MAX_FACTORS 2

typedef struct {
  FbValue *rest, *factors[MAX_FACTORS];
  int n_factors;
  gboolean has_blocks;
} Operand;

static gboolean
is_function (const FbValue *value, FbFunction fn)
{
  return value->prim->kind == FB_PRIM_POINTWISE && value->prim->params.pointwise.fn == fn
         && !value->rounded;
}

/* Whether @factor broadcasts to the sums @y as it does to an operand. */
static gboolean
suits_sums (const FbType *factor, const FbType *y, int terms_from_end)
{
  for (int back = 1; back <= factor->rank; back++) {
    gint64 extent = factor->shape[factor->rank - back];

    if (extent > 1 && (back == terms_from_end || extent != y->shape[y->rank - back]))
      return FALSE;
  }
  return TRUE;
}

static gboolean
split (FbValue *x, const FbType *y, int terms_from_end, Operand *operand)
{
  FbConversion conversion;

  if (x->type.dtype != FB_BF16 || !fb_conversion_match (x, &conversion))
    return FALSE;
  *operand = (Operand){ .has_blocks = conversion.has_blocks };
  while (is_function (x, FB_FN_MUL) && x->prim->compute == FB_F32
         && operand->n_factors < MAX_FACTORS
         && suits_sums (&x->prim->operands[1]->type, y, terms_from_end)
         && fb_type_same_shape (&x->prim->operands[0]->type, &x->type)) {
    operand->factors[operand->n_factors++] = x->prim->operands[1];
    x = x->prim->operands[0];
  }
  if (is_function (x, FB_FN_IDENTITY) && fb_dtype_is_fp8 (x->prim->operands[0]->type.dtype))
    x = x->prim->operands[0];
  operand->rest = x;
  return TRUE;
}

gboolean
fb_scale_sums (FbRewriter *r, const FbPrim *old, FbValue *const *operands)
{
  const FbValue *y = old->outputs[0];
  FbValue *matrices[2], *sums;
  Operand sides[2];

  if (old->kind != FB_PRIM_MATMUL || fb_prim_operand (old, 2) || fb_prim_operand (old, 3)
      || fb_prim_operand (old, 4) || !split (operands[0], &y->type, 1, &sides[0])
      || !split (operands[1], &y->type, 2, &sides[1]))
    return FALSE;

  gboolean is_fp8 =
    fb_dtype_is_fp8 (sides[0].rest->type.dtype) && fb_dtype_is_fp8 (sides[1].rest->type.dtype);
  if (sides[0].n_factors + sides[1].n_factors == 0
      || !(is_fp8 || (sides[0].has_blocks && sides[1].has_blocks)))
    return FALSE;
  for (int slot = 0; slot < 2; slot++) {
    fb_builder_set_node (r->b, operands[slot]->prim->node);
    matrices[slot] =
      is_fp8 ? sides[slot].rest : fb_convert (r->b, sides[slot].rest, FB_BF16, FALSE);
  }
  fb_builder_set_node (r->b, old->node);
  sums = fb_matmul (r->b, matrices[0], matrices[1], NULL, 0);
  sums->prim->is_backward = old->is_backward;
  for (int slot = 0; slot < 2; slot++) {
    fb_builder_absorb (r->b, sums->prim, operands[slot]->prim->node);
    for (guint i = 0; slot && old->absorbed && i < old->absorbed->len; i++)
      fb_builder_absorb (r->b, sums->prim, old->absorbed->pdata[i]);
  }
  for (int slot = 0; slot < 2; slot++)
    for (int i = 0; i < sides[slot].n_factors; i++)
      sums = fb_binary (r->b, FB_FN_MUL, sums, sides[slot].factors[i]);
  fb_rewriter_replace (r, y, sums);
  return TRUE;
}

#include "ir/program.h"

static const FbPrimTraits prims[] = {
#define ENTRY(kind, name, family, ...) [kind] = { name, FB_FAMILY_##family, __VA_ARGS__ },
  FB_PRIMS (ENTRY)
#undef ENTRY
};

static const struct {
  const char *name;
  int arity;
  enum { GIVES_SAME, GIVES_REAL, GIVES_BOOL } gives;
  enum { CHEAP, COSTLY } cost;
} functions[] = {
#define ENTRY(NAME, name, arity, gives, cost)                                                      \
  [FB_FN_##NAME] = { #name, arity, GIVES_##gives, cost },
  FB_FUNCTIONS (ENTRY)
#undef ENTRY
};

const FbPrimTraits *
fb_prim_traits (FbPrimKind kind)
{
  return &prims[kind];
}

const char *
fb_prim_name (const FbPrim *prim)
{
  return prim->kind == FB_PRIM_POINTWISE ? functions[prim->params.pointwise.fn].name
                                         : prims[prim->kind].name;
}

gboolean
fb_prim_is_source (const FbPrim *prim)
{
  return prims[prim->kind].family == FB_FAMILY_SOURCE;
}

gboolean
fb_prim_is_product (const FbPrim *prim)
{
  return prims[prim->kind].family == FB_FAMILY_PRODUCT;
}

gboolean
fb_prim_is_row (const FbPrim *prim)
{
  return prims[prim->kind].family == FB_FAMILY_ROW;
}

gboolean
fb_prim_is_map (const FbPrim *prim)
{
  return prims[prim->kind].family == FB_FAMILY_MAP;
}

gboolean
fb_prim_is_pick (const FbPrim *prim)
{
  return prims[prim->kind].family == FB_FAMILY_PICK;
}

gboolean
fb_prim_is_composite (const FbPrim *prim)
{
  return prims[prim->kind].family == FB_FAMILY_COMPOSITE;
}

gboolean
fb_prim_is_attention (const FbPrim *prim)
{
  return prim->kind == FB_PRIM_ATTENTION || prim->kind == FB_PRIM_ATTENTION_BACKWARD;
}

gboolean
fb_prim_multiplies (const FbPrim *prim)
{
  return fb_prim_is_product (prim) || prim->kind == FB_PRIM_CONV_WEIGHTS
         || prim->kind == FB_PRIM_GROUPED_WEIGHTS;
}

gboolean
fb_prim_is_norm (const FbPrim *prim)
{
  return prim->kind == FB_PRIM_NORM || prim->kind == FB_PRIM_NORM_TRAINING
         || prim->kind == FB_PRIM_NORM_BACKWARD;
}

gboolean
fb_prim_has_window (const FbPrim *prim)
{
  return prims[prim->kind].has_window;
}

int
fb_function_arity (FbFunction fn)
{
  return functions[fn].arity;
}

gboolean
fb_function_is_test (FbFunction fn)
{
  return functions[fn].gives == GIVES_BOOL;
}

gboolean
fb_function_needs_real (FbFunction fn)
{
  return functions[fn].gives == GIVES_REAL;
}

gboolean
fb_function_is_cheap (FbFunction fn)
{
  return functions[fn].cost == CHEAP;
}

gboolean
fb_prim_is_in_place (const FbPrim *prim)
{
  const FbValue *x = prim->kind == FB_PRIM_SCATTER ? prim->operands[0] : NULL;

  return x && !prim->params.adds && x->prim->kind == FB_PRIM_INPUT && x->prim->params.is_updated
         && x->users->len == 1 && !x->is_result
         && fb_type_equal (&x->type, &prim->outputs[0]->type);
}

gboolean
fb_prim_touches_storage (const FbPrim *prim)
{
  for (int slot = 0; slot < prim->n_operands; slot++)
    if (prim->operands[slot] && fb_dtype_is_storage (prim->operands[slot]->type.dtype))
      return TRUE;
  return fb_dtype_is_storage (fb_prim_output (prim)->type.dtype);
}

static const char *
bytes_of (const FbPrim *prim)
{
  return (const char *)&prim->params;
}

/* Parameters start as zeros, so their bytes can be compared. */
gboolean
fb_prim_does_same (const FbPrim *a, const FbPrim *b)
{
  return a->kind == b->kind && a->compute == b->compute && a->n_operands == b->n_operands
         && a->n_outputs == b->n_outputs
         && memcmp (bytes_of (a), bytes_of (b), sizeof a->params) == 0;
}

gboolean
fb_prim_is_partner (const FbPrim *first, const FbPrim *second)
{
  if (first->kind != second->kind || first->compute != FB_F32 || second->compute != FB_F32
      || fb_prim_has_window (first)
      || first->operands[1]->type.dtype != second->operands[1]->type.dtype
      || !fb_type_same_shape (&first->operands[1]->type, &second->operands[1]->type))
    return FALSE;
  for (int slot = 0; slot < MAX (first->n_operands, second->n_operands); slot++)
    if (slot != 1 && fb_prim_operand (first, slot) != fb_prim_operand (second, slot))
      return FALSE;
  return first->kind == FB_PRIM_GROUPED_MATMUL
           ? first->params.grouped.mode == second->params.grouped.mode
               && first->params.grouped.top_k == second->params.grouped.top_k
           : first->params.padding_value == second->params.padding_value;
}

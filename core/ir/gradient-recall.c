/* What a backward pass works out again, so that the forward pass need not store it. */
#include "ir/gradient-rules.h"

/* The longest chain of primitives that is repeated. */
#define MAX_DEPTH 4

/* Whether the rule of @fn reads its operand, which is then kept in any case. */
static gboolean
is_activation (FbFunction fn)
{
  return fn == FB_FN_SILU || fn == FB_FN_GELU || fn == FB_FN_GELU_TANH || fn == FB_FN_ELU
         || fn == FB_FN_SOFTPLUS;
}

/* The only operand that is as large as the result of @prim, or NULL. */
static FbValue *
find_large_operand (const FbPrim *prim)
{
  FbValue *large = NULL;

  for (int slot = 0; slot < prim->n_operands; slot++) {
    FbValue *x = prim->operands[slot];

    if (fb_type_count (&x->type) < fb_type_count (&prim->outputs[0]->type) || x == large)
      continue;
    if (large)
      return NULL;
    large = x;
  }
  return large;
}

/* Whether @value is better made again from @large: an activation, a widened copy, or a wide value
 * within an expansion. */
static gboolean
is_worth_repeating (const FbValue *value, const FbValue *large)
{
  FbFunction fn = value->prim->params.pointwise.fn;

  if (fn != FB_FN_IDENTITY)
    return is_activation (fn) || (!value->port && !value->rounded && fb_function_is_cheap (fn));
  if (fb_dtype_bits (value->type.dtype) > fb_dtype_bits (large->type.dtype))
    return TRUE;
  /* The narrowing that ends an activation's node. */
  return !large->port && large->prim->kind == FB_PRIM_POINTWISE
         && is_activation (large->prim->params.pointwise.fn);
}

static FbValue *
recall (FbBuilder *b, FbValue *value, int depth)
{
  const FbPrim *prim = value->prim;
  FbValue *large = depth > 0 && prim->kind == FB_PRIM_POINTWISE && !prim->is_backward
                     ? find_large_operand (prim)
                     : NULL;
  FbValue *operands[3], *again;

  if (!large || !is_worth_repeating (value, large))
    return value;

  FbValue *source = recall (b, large, depth - 1);
  for (int slot = 0; slot < prim->n_operands; slot++)
    operands[slot] = prim->operands[slot] == large ? source : prim->operands[slot];

  FbPrim *copy = fb_builder_append (b, prim->kind, prim->compute, operands, prim->n_operands);
  copy->params = prim->params;
  again = fb_builder_add_output (b, copy, 0, &value->type);
  again->rounded = value->rounded;
  /* A second derivative goes through the original, which may be a wire. */
  return fb_set_surrogate (b, again, value);
}

FbValue *
fb_recall (FbBuilder *b, FbValue *value)
{
  return recall (b, value, MAX_DEPTH);
}

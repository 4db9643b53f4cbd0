#include "gpu/products/recipe.h"

static gboolean
is_per_column (const FbType *type, const FbType *full)
{
  gint64 columns = full->shape[full->rank - 1];

  return fb_type_count (type) == columns && type->shape[type->rank - 1] == columns
         && type->strides[type->rank - 1] == 1;
}

static gboolean
claim (const FbValue **place, const FbValue *value)
{
  if (*place)
    return FALSE;
  *place = value;
  return TRUE;
}

static gboolean
match_factor (FbRecipe *recipe, const FbValue *factor, gboolean is_last)
{
  if (factor->type.dtype != FB_F32 || fb_type_count (&factor->type) != 1)
    return FALSE;
  if (is_last)
    return claim (&recipe->scale, factor);
  return !recipe->bias && !recipe->addend && recipe->activation == FB_FN_IDENTITY
         && (claim (&recipe->descales[0], factor) || claim (&recipe->descales[1], factor));
}

/* Takes in @prim, which makes the next value of the chain from @value. */
static gboolean
match_step (FbRecipe *recipe, const FbPrim *prim, const FbValue *value, gboolean scales_result)
{
  FbFunction fn = prim->params.pointwise.fn;

  if (fn == FB_FN_IDENTITY)
    return TRUE;
  if (recipe->scale || (recipe->measured && !scales_result))
    return FALSE;
  if (fn == FB_FN_GELU || fn == FB_FN_GELU_TANH) {
    gboolean is_first = recipe->activation == FB_FN_IDENTITY;

    recipe->activation = fn;
    return is_first;
  }
  if (fn != FB_FN_MUL && fn != FB_FN_ADD)
    return FALSE;

  const FbValue *other = prim->operands[prim->operands[0] == value];
  if (other->prim->kind != FB_PRIM_INPUT)
    return FALSE;
  if (fn == FB_FN_MUL)
    return match_factor (recipe, other, scales_result);
  return recipe->activation == FB_FN_IDENTITY
         && (is_per_column (&other->type, &value->type)
               ? claim (&recipe->bias, other)
               : fb_type_same_shape (&other->type, &value->type) && claim (&recipe->addend, other));
}

/* Whether only conversions lie between @value and the result. */
static gboolean
is_final (const FbValue *value)
{
  const FbPrim *user = value->users->len == 1 ? value->users->pdata[0] : NULL;

  if (!user)
    return value->users->len == 0;
  return user->kind == FB_PRIM_POINTWISE && user->params.pointwise.fn == FB_FN_IDENTITY
         && is_final (user->outputs[0]);
}

gboolean
fb_recipe_match (const FbProgram *program, const FbEpilogue *epilogue, FbRecipe *recipe)
{
  const FbValue *result = ((FbResult *)program->results->pdata[epilogue->result])->value;
  const FbValue *value = epilogue->product->outputs[0];

  *recipe = (FbRecipe){ .activation = FB_FN_IDENTITY };
  while (TRUE) {
    const FbPrim *next = NULL;

    /* The library holds every step in f32. */
    if ((value != result || value->users->len > 0) && value->type.dtype != FB_F32
        && (value->rounded || fb_dtype_size (value->type.dtype) != 2))
      return FALSE;
    FB_EACH (FbPrim, user, value->users) {
      if (user->kind == FB_PRIM_REDUCE && !recipe->scale)
        recipe->measured = value;
      else if (next || user->kind != FB_PRIM_POINTWISE || user->compute != FB_F32)
        return FALSE;
      else
        next = user;
    }
    if (!next || value == result)
      return !next && value == result && (epilogue->amax >= 0) == (recipe->measured != NULL);

    gboolean scales_result = next->params.pointwise.fn == FB_FN_MUL
                             && fb_dtype_is_fp8 (result->type.dtype) && is_final (next->outputs[0]);
    if (!match_step (recipe, next, value, scales_result))
      return FALSE;
    value = next->outputs[0];
  }
}

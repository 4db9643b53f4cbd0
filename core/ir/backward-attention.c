#include "ir/backward.h"
#include "ir/formula.h"

static FbValue *
swap_last_axes (FbBuilder *b, FbValue *x)
{
  return fb_transpose (b, x, (int[]){ 0, 1, 3, 2 });
}

/* Dense, with the shape and the axis order of @model. */
static FbValue *
add_like (FbBuilder *b, FbPrim *prim, int slot, const FbValue *model)
{
  FbType type = fb_type (prim->compute, 4, model->type.shape);

  fb_type_follow (&type, &model->type);
  return fb_builder_add_output (b, prim, slot, &type);
}

static FbValue *
sum_products (FbBuilder *b, FbValue *x, FbValue *y, guint axes)
{
  return fb_reduce (b, FB_REDUCE_SUM, fb_times (b, x, y), axes);
}

/* A sink is a key without a value. Where it is -inf, so may the stats be. */
static FbValue *
sink_gradient (FbBuilder *b, FbValue *const *in)
{
  FbValue *sink = in[FB_ATTENTION_SINK];
  FbValue *weight = fb_unary (b, FB_FN_EXP, fb_minus (b, sink, in[FB_ATTENTION_SAVED_STATS]));
  FbValue *pull = fb_minus (b, sum_products (b, in[FB_ATTENTION_DY], in[FB_ATTENTION_SAVED_Y], 8),
                            in[FB_ATTENTION_DSTATS]);
  FbValue *counts = fb_binary (b, FB_FN_NE, sink, fb_real (b, FB_F32, -INFINITY));

  return fb_sum_to (b, fb_or_zero (b, counts, fb_unary (b, FB_FN_NEG, fb_times (b, weight, pull))),
                    &sink->type);
}

/* Of a number that @x is proportional to. */
static FbValue *
factor_gradient (FbBuilder *b, FbValue *factor, FbValue *x, FbValue *dx)
{
  return factor && fb_type_count (&factor->type) == 1
           ? fb_sum_to (b, fb_over (b, sum_products (b, x, dx, 0xf), factor), &factor->type)
           : NULL;
}

void
fb_attention_backward (FbBuilder *b, FbValue *const *operands, const FbAttention *how,
                       FbValue **grads)
{
  FbValue *in[FB_ATTENTION_N_BACKWARD_OPERANDS];
  FbAttention own = *how;
  FbPrim *prim;
  FbValue *dk;

  /* Gradients have too wide a range for FP8 without scales of their own. */
  own.weights = fb_dtype_is_fp8 (how->weights) ? FB_BF16 : how->weights;
  memcpy (in, operands, sizeof in);
  in[FB_ATTENTION_SINK] = NULL;
  own.value_scale = 1;
  if (in[FB_ATTENTION_VALUE_SCALE]
      && in[FB_ATTENTION_VALUE_SCALE]->base->prim->kind == FB_PRIM_CONSTANT)
    own.value_scale =
      g_steal_pointer (&in[FB_ATTENTION_VALUE_SCALE])->base->prim->params.constant.real;
  for (int slot = FB_ATTENTION_SAVED_Y; slot <= FB_ATTENTION_DY; slot++)
    in[slot] = fb_convert (b, in[slot], own.weights, FALSE);
  prim = fb_attention_append (b, FB_PRIM_ATTENTION_BACKWARD, in, &own);
  in[FB_ATTENTION_SINK] = operands[FB_ATTENTION_SINK];

  grads[FB_ATTENTION_Q] = add_like (b, prim, FB_ATTENTION_DQ, in[FB_ATTENTION_Q]);
  /* Narrowed after the transpose, it would lie in memory wide. */
  dk = add_like (b, prim, FB_ATTENTION_DK, swap_last_axes (b, in[FB_ATTENTION_KT]));
  grads[FB_ATTENTION_KT] = swap_last_axes (b, fb_convert (b, dk, own.weights, FALSE));
  grads[FB_ATTENTION_V] = add_like (b, prim, FB_ATTENTION_DV, in[FB_ATTENTION_V]);
  if (in[FB_ATTENTION_BIAS])
    grads[FB_ATTENTION_BIAS] =
      fb_shaped (b, add_like (b, prim, FB_ATTENTION_DBIAS, prim->operands[FB_ATTENTION_BIAS]),
                 in[FB_ATTENTION_BIAS]->type.rank, in[FB_ATTENTION_BIAS]->type.shape);
  if (in[FB_ATTENTION_SINK])
    grads[FB_ATTENTION_SINK] = sink_gradient (b, in);
  grads[FB_ATTENTION_SCORE_SCALE] =
    factor_gradient (b, in[FB_ATTENTION_SCORE_SCALE], in[FB_ATTENTION_Q], grads[FB_ATTENTION_Q]);
  grads[FB_ATTENTION_WEIGHT_SCALE] = factor_gradient (
    b, in[FB_ATTENTION_WEIGHT_SCALE], in[FB_ATTENTION_SAVED_Y], in[FB_ATTENTION_DY]);
  for (int slot = FB_ATTENTION_VALUE_SCALE; slot <= FB_ATTENTION_RESULT_SCALE; slot++)
    grads[slot] = factor_gradient (b, in[slot], in[FB_ATTENTION_SAVED_Y], in[FB_ATTENTION_DY]);
}

void
fb_attention_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads)
{
  FbValue *y = forward->outputs[FB_ATTENTION_Y], *stored = fb_stored (b, y);
  FbValue *operands[FB_ATTENTION_N_BACKWARD_OPERANDS] = {
    [FB_ATTENTION_SAVED_Y] = stored->type.dtype == forward->params.attention.weights
                                 && !fb_dtype_is_fp8 (stored->type.dtype)
                               ? stored
                               : y,
    [FB_ATTENTION_DY] = d[FB_ATTENTION_Y],
    [FB_ATTENTION_SAVED_STATS] = forward->outputs[FB_ATTENTION_STATS],
    [FB_ATTENTION_DSTATS] = d[FB_ATTENTION_STATS],
  };

  memcpy (operands, forward->operands, FB_ATTENTION_N_OPERANDS * sizeof *operands);
  if (!d[FB_ATTENTION_Y])
    operands[FB_ATTENTION_DY] = fb_expand (b, fb_real (b, forward->compute, 0), 4, y->type.shape);
  fb_attention_backward (b, operands, &forward->params.attention, grads);
}

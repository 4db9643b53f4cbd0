/* The gradients of reductions and of softmax. */
#include "ir/gradient-rules.h"

#include <math.h>

static FbValue *
equals (FbBuilder *b, FbValue *x, double number)
{
  return fb_binary (b, FB_FN_EQ, x, fb_number_like (b, x, number));
}

/* @x with @instead where it is @number. */
static FbValue *
replace (FbBuilder *b, FbValue *x, double number, double instead)
{
  FbValue *is_hit = equals (b, x, number);

  return fb_select (b, is_hit, fb_number_like (b, x, instead), x);
}

/* The forward's extreme may have been found among values that were not yet rounded, and then equals
 * none that is stored. So it is found again, in a copy that every reader sees alike. */
static FbValue *
pin (FbBuilder *b, FbValue *x)
{
  FbType type = x->type;

  if (fb_prim_is_source (x->base->prim))
    return x;
  fb_type_follow (&type, &x->type);
  x = fb_copy (b, x, &type);
  x->rounded = TRUE;
  return x;
}

static FbValue *
count_hits (FbBuilder *b, FbValue *is_hit, const FbValue *like, guint axes)
{
  return fb_reduce (b, FB_REDUCE_SUM, fb_or_zero (b, is_hit, fb_number_like (b, like, 1)), axes);
}

/* Equal extremes share @dy evenly. */
static FbValue *
extreme_gradient (FbBuilder *b, FbReduceMode mode, FbValue *x, guint axes, FbValue *dy)
{
  FbValue *pinned = pin (b, x), *extreme = fb_reduce (b, mode, pinned, axes);
  FbValue *terms = mode == FB_REDUCE_AMAX ? fb_unary (b, FB_FN_ABS, pinned) : pinned;
  FbValue *is_hit = fb_binary (b, FB_FN_EQ, terms, extreme);
  FbValue *share = fb_binary (b, FB_FN_DIV, dy, count_hits (b, is_hit, dy, axes));

  return fb_or_zero (b, is_hit, mode == FB_REDUCE_AMAX ? fb_signed_as (b, share, pinned) : share);
}

/* The product of the others, which is 0 if one of them is. */
static FbValue *
product_gradient (FbBuilder *b, FbValue *x, guint axes, FbValue *dy)
{
  FbValue *is_zero = equals (b, x, 0), *factors = replace (b, x, 0, 1);
  FbValue *product = fb_reduce (b, FB_REDUCE_PROD, factors, axes);
  FbValue *others_are_nonzero = fb_binary (b, FB_FN_EQ, is_zero, count_hits (b, is_zero, dy, axes));
  FbValue *others = fb_binary (b, FB_FN_DIV, product, factors);

  return fb_binary (b, FB_FN_MUL, fb_or_zero (b, others_are_nonzero, others), dy);
}

void
fb_reduce_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads)
{
  FbValue *x = forward->operands[0], *y = forward->outputs[0], *dy = d[0];
  gint64 count = fb_type_count (&x->type) / fb_type_count (&y->type);
  guint axes = forward->params.row.axes;

  switch (forward->params.row.mode) {
  case FB_REDUCE_MEAN:
    dy = fb_binary (b, FB_FN_DIV, dy, fb_number_like (b, y, (double)count));
    /* Narrowed before the view, or each of its cells would be. */
    if (fb_dtype_is_float (x->type.dtype) && fb_dtype_bits (x->type.dtype) == 16)
      dy = fb_convert (b, dy, x->type.dtype, FALSE);
    G_GNUC_FALLTHROUGH;
  case FB_REDUCE_SUM:
    grads[0] = fb_expand (b, dy, x->type.rank, x->type.shape);
    break;
  case FB_REDUCE_PROD:
    grads[0] = product_gradient (b, x, axes, dy);
    break;
  case FB_REDUCE_MIN:
  case FB_REDUCE_MAX:
  case FB_REDUCE_AMAX:
    grads[0] = extreme_gradient (b, forward->params.row.mode, x, axes, dy);
    break;
  case FB_REDUCE_NORM1:
    grads[0] = fb_signed_as (b, dy, x);
    break;
  case FB_REDUCE_NORM2:
    grads[0] = fb_binary (b, FB_FN_MUL, x, fb_binary (b, FB_FN_DIV, dy, replace (b, y, 0, 1)));
    break;
  }
}

enum { X, SINK };
enum { Y, STATS, MAX_SCORE, SUM_EXP };

/* The probability of @scores, which is 0 in a fully masked row. */
static FbValue *
probability (FbBuilder *b, const FbPrim *softmax, FbValue *scores)
{
  FbValue *top = replace (b, softmax->outputs[MAX_SCORE], -INFINITY, 0);
  FbValue *e = fb_unary (b, FB_FN_EXP, fb_binary (b, FB_FN_SUB, scores, top));

  return fb_binary (b, FB_FN_DIV, e, replace (b, softmax->outputs[SUM_EXP], 0, 1));
}

/* Shares @d_max among the scores and the sink that reach the maximum. */
static void
add_maximum (FbBuilder *b, const FbPrim *softmax, FbValue *d_max, FbValue **grads)
{
  guint axes = softmax->params.row.axes;
  FbValue *x = pin (b, softmax->operands[X]), *top = fb_reduce (b, FB_REDUCE_MAX, x, axes);
  FbValue *sink = softmax->operands[SINK] ? pin (b, softmax->operands[SINK]) : NULL;

  top = replace (b, sink ? fb_binary (b, FB_FN_MAX, top, sink) : top, -INFINITY, 0);

  FbValue *is_hit = fb_binary (b, FB_FN_EQ, x, top);
  FbValue *sink_is_hit = sink ? fb_binary (b, FB_FN_EQ, sink, top) : NULL;
  FbValue *count = fb_sum_of (b, count_hits (b, is_hit, d_max, axes), sink_is_hit);
  FbValue *share = fb_binary (b, FB_FN_DIV, d_max, replace (b, count, 0, 1));

  grads[X] = fb_sum_of (b, grads[X], fb_or_zero (b, is_hit, share));
  if (sink)
    grads[SINK] = fb_sum_of (b, grads[SINK], fb_or_zero (b, sink_is_hit, share));
}

/* dx = y · (dy − Σ dy · y + dstats), and sum_exp is exp (stats − max). */
void
fb_softmax_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads)
{
  FbValue *sink = forward->operands[SINK];
  /* Where only the statistics are used, as in a loss, the probabilities need not be kept. */
  FbValue *y =
    d[Y] ? fb_stored (b, forward->outputs[Y]) : probability (b, forward, forward->operands[X]);
  FbValue *per_row = d[STATS], *d_max = d[MAX_SCORE];

  if (d[SUM_EXP]) {
    FbValue *d_log = fb_binary (b, FB_FN_MUL, forward->outputs[SUM_EXP], d[SUM_EXP]);

    per_row = fb_sum_of (b, per_row, d_log);
    d_max = fb_sum_of (b, d_max, fb_unary (b, FB_FN_NEG, d_log));
  }
  if (d[Y]) {
    FbValue *terms = fb_binary (b, FB_FN_MUL, y, d[Y]);
    FbValue *mean = fb_reduce (b, FB_REDUCE_SUM, terms, forward->params.row.axes);

    per_row = fb_sum_of (b, per_row, fb_unary (b, FB_FN_NEG, mean));
  }
  if (per_row)
    grads[X] = fb_binary (b, FB_FN_MUL, y, fb_sum_of (b, d[Y], per_row));
  if (per_row && sink)
    grads[SINK] = fb_binary (b, FB_FN_MUL, probability (b, forward, sink), per_row);
  if (d_max)
    add_maximum (b, forward, d_max, grads);
  if (sink)
    grads[SINK] = fb_sum_to (b, grads[SINK], &sink->type);
}

/* The norms in training: with their statistics saved, and backward.
 *
 * x − mean is written in a different way for each kernel that needs it. Were it one value, it would
 * go through memory in f32, where working it out again costs nothing. */
#include "ir/backward.h"
#include "ir/formula.h"

static FbPrim *
append (FbBuilder *b, FbPrimKind kind, FbValue *const *operands, int n_operands,
        const FbParams *params)
{
  const FbType *x = &operands[FB_NORM_X]->type;
  FbPrim *prim =
    fb_builder_append (b, kind, x->dtype == FB_F64 ? FB_F64 : FB_F32, operands, n_operands);
  FbType y = fb_type (prim->compute, x->rank, x->shape);

  prim->params.row.axes = params->row.axes;
  prim->params.row.centered = params->row.centered;
  prim->params.row.per_channel = params->row.per_channel;
  fb_type_follow (&y, x);
  fb_builder_add_output (b, prim, 0, &y);
  return prim;
}

FbPrim *
fb_norm_training (FbBuilder *b, FbValue *const *operands, const FbParams *params)
{
  FbPrim *prim = append (b, FB_PRIM_NORM_TRAINING, operands, 3, params);
  FbType stats = prim->outputs[FB_NORM_Y]->type;

  prim->params.row.epsilon = params->row.epsilon;
  for (int axis = 0; axis < stats.rank; axis++)
    stats.shape[axis] = params->row.axes >> axis & 1 ? 1 : stats.shape[axis];
  fb_type_set_layout (&stats, FB_ROW_MAJOR);
  if (params->row.centered)
    fb_builder_add_output (b, prim, FB_NORM_MEAN, &stats);
  fb_builder_add_output (b, prim, FB_NORM_INV_STD, &stats);
  return prim;
}

FbPrim *
fb_norm_backward (FbBuilder *b, FbValue *const *operands, const FbParams *params)
{
  FbPrim *prim = append (b, FB_PRIM_NORM_BACKWARD, operands, FB_NORM_SAVED_INV_STD + 1, params);
  const FbValue *scale = operands[FB_NORM_SCALE];

  for (int slot = FB_NORM_SCALE; scale && slot <= FB_NORM_BIAS; slot++) {
    FbType type = fb_type (prim->compute, scale->type.rank, scale->type.shape);

    fb_builder_add_output (b, prim, slot, &type);
  }
  return prim;
}

static FbValue *
negated (FbBuilder *b, FbValue *x)
{
  return x ? fb_unary (b, FB_FN_NEG, x) : NULL;
}

static FbValue *
row_length (FbBuilder *b, const FbPrim *prim)
{
  const FbType *x = &prim->operands[FB_NORM_X]->type;
  double length = 1;

  for (int axis = 0; axis < x->rank; axis++)
    length *= prim->params.row.axes >> axis & 1 ? (double)x->shape[axis] : 1;
  return fb_real (b, prim->compute, length);
}

void
fb_spell_norm_training (FbBuilder *b, const FbPrim *prim, FbValue *const *in, FbValue **out)
{
  guint axes = prim->params.row.axes;
  FbValue *x = fb_as_real (b, in[FB_NORM_X]);
  FbValue *mean = prim->params.row.centered ? fb_reduce (b, FB_REDUCE_MEAN, x, axes) : NULL;
  FbValue *deviation = fb_minus (b, x, mean);
  FbValue *variance = fb_reduce (b, FB_REDUCE_MEAN, fb_times (b, deviation, deviation), axes);
  FbValue *inv_std = fb_unary (
    b, FB_FN_RSQRT, fb_plus (b, variance, fb_real (b, prim->compute, prim->params.row.epsilon)));
  FbValue *factor = fb_times (b, inv_std, in[FB_NORM_SCALE]);

  out[FB_NORM_Y] = fb_plus (b, fb_times (b, mean ? fb_plus (b, negated (b, mean), x) : x, factor),
                            in[FB_NORM_BIAS]);
  out[FB_NORM_MEAN] = mean;
  out[FB_NORM_INV_STD] = inv_std;
}

/* With n = (x − mean) · inv_std and g = dy · scale,
 * dx = (g − mean (g) − n · mean (g · n)) · inv_std, where RMS norm has no mean (g). */
/* So that the steps between two f32 operands of an f64 primitive are in f64 too. */
static FbValue *
as_computed (FbBuilder *b, const FbPrim *prim, FbValue *x)
{
  return prim->compute == FB_F64 ? fb_convert (b, x, FB_F64, FALSE) : fb_as_real (b, x);
}

void
fb_spell_norm_backward (FbBuilder *b, const FbPrim *prim, FbValue *const *in, FbValue **out)
{
  guint axes = prim->params.row.axes;
  FbValue *x = in[FB_NORM_X], *dy = as_computed (b, prim, in[FB_NORM_DY]),
          *scale = in[FB_NORM_SCALE];
  FbValue *mean = in[FB_NORM_SAVED_MEAN],
          *inv_std = as_computed (b, prim, in[FB_NORM_SAVED_INV_STD]);
  FbValue *length = row_length (b, prim);
  FbValue *normal =
    mean ? fb_times (b, fb_minus (b, mean, x), negated (b, inv_std)) : fb_times (b, inv_std, x);
  FbValue *products = fb_times (b, fb_times (b, dy, inv_std), fb_plus (b, x, negated (b, mean)));
  /* A scale that is the same along a row moves out of its sums, which then serve all three. */
  gboolean shares_sums = scale && !(axes & ~fb_repeated_axes (&scale->type, &x->type));
  FbValue *g = shares_sums ? dy : fb_times (b, dy, scale);
  FbValue *sum = fb_reduce (b, FB_REDUCE_SUM, g, axes);
  FbValue *moment =
    fb_reduce (b, FB_REDUCE_SUM, shares_sums ? products : fb_times (b, g, normal), axes);
  FbValue *dx = fb_minus (b, g, fb_times (b, normal, fb_over (b, moment, length)));

  dx = fb_minus (b, dx, mean ? fb_over (b, sum, length) : NULL);
  out[FB_NORM_X] = fb_times (b, dx, fb_times (b, inv_std, shares_sums ? scale : NULL));
  if (scale) {
    out[FB_NORM_SCALE] = fb_sum_to (b, shares_sums ? moment : products, &scale->type);
    out[FB_NORM_BIAS] = fb_sum_to (b, shares_sums ? sum : dy, &scale->type);
  }
}

/* What reaches x through the statistics as outputs of their own, or NULL. */
static FbValue *
through_statistics (FbBuilder *b, const FbPrim *training, FbValue *const *d)
{
  FbValue *x = training->operands[FB_NORM_X], *inv_std = training->outputs[FB_NORM_INV_STD];
  FbValue *sum = d[FB_NORM_MEAN];

  if (d[FB_NORM_INV_STD]) {
    FbValue *cube = fb_times (b, inv_std, fb_times (b, inv_std, inv_std));

    sum = fb_plus (b,
                   fb_times (b, fb_minus (b, x, training->outputs[FB_NORM_MEAN]),
                             negated (b, fb_times (b, d[FB_NORM_INV_STD], cube))),
                   sum);
  }
  return sum
           ? fb_expand (b, fb_over (b, sum, row_length (b, training)), x->type.rank, x->type.shape)
           : NULL;
}

void
fb_norm_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads)
{
  FbValue *const *in = forward->operands;
  gboolean has_stats = forward->kind == FB_PRIM_NORM_TRAINING;
  const FbPrim *training = has_stats ? forward : fb_norm_training (b, in, &forward->params);
  FbValue *dx = has_stats ? through_statistics (b, forward, d) : NULL;

  g_assert (in[FB_NORM_X]);
  if (d[FB_NORM_Y]) {
    FbValue *operands[] = { in[FB_NORM_X], in[FB_NORM_SCALE], d[FB_NORM_Y],
                            training->outputs[FB_NORM_MEAN], training->outputs[FB_NORM_INV_STD] };
    FbValue *const *out = fb_norm_backward (b, operands, &forward->params)->outputs;
    FbValue *scale = in[FB_NORM_SCALE], *bias = in[FB_NORM_BIAS];

    dx = fb_plus (b, out[FB_NORM_X], dx);
    grads[FB_NORM_SCALE] = out[FB_NORM_SCALE];
    if (bias)
      grads[FB_NORM_BIAS] = scale && fb_type_same_shape (&scale->type, &bias->type)
                              ? out[FB_NORM_BIAS]
                              : fb_sum_to (b, d[FB_NORM_Y], &bias->type);
  }
  grads[FB_NORM_X] = dx;
}

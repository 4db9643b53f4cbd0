/* Elementwise ops that expand into comparisons and choices, which cuDNN has. */
#include "ir/gradient.h"
#include "ops/pointwise.h"
#include "ops/values.h"

static void
is_nan_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  *out = fb_binary (b, FB_FN_NE, in[0], in[0]);
}

FB_ELEMENTWISE (is_nan, NOT, fb_pointwise_infer, is_nan_expand, fb_ports_x, "Logic",
                "Whether a value is NaN.", "y = (x ≠ x)", .keywords = "isnan");

static void
sign_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  FbDtype dtype = fb_dtype_compute (in[0]->type.dtype);
  FbValue *zero = fb_real (b, dtype, 0);
  FbValue *is_negative = fb_binary (b, FB_FN_LT, in[0], zero);
  FbValue *is_positive = fb_binary (b, FB_FN_GT, in[0], zero);
  FbValue *below = fb_select (b, is_negative, fb_real (b, dtype, -1), zero);

  *out = fb_select (b, is_positive, fb_real (b, dtype, 1), below);
}

FB_ELEMENTWISE (sign, IDENTITY, fb_pointwise_infer, sign_expand, fb_ports_x, "Arithmetic",
                "Gives −1, 0 or 1.", "y = (x > 0) − (x < 0)", .help = "NaN gives 0.",
                .keywords = "sgn signum");

static gboolean
is_fraction (const FbArg *bound)
{
  return bound->real != floor (bound->real);
}

static gboolean
clamp_infer (FbCall *call)
{
  if (!fb_pointwise_infer (call))
    return FALSE;
  if (is_fraction (fb_arg (call, "min")) || is_fraction (fb_arg (call, "max")))
    call->out[0].type.dtype = fb_dtype_real (call->out[0].type.dtype);
  return TRUE;
}

static void
clamp_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  const FbArg *low = fb_arg (call, "min"), *high = fb_arg (call, "max");
  FbDtype own = fb_call_promote (call, 0, 0);
  FbDtype dtype = is_fraction (low) || is_fraction (high) ? fb_dtype_real (own) : own;
  FbValue *y = in[0];

  /* At a bound x gets the whole gradient, where max and min would give it half. */
  FbValue *is_above = fb_binary (b, FB_FN_GE, y, fb_real (b, dtype, low->real));
  FbValue *is_below = fb_binary (b, FB_FN_LE, y, fb_real (b, dtype, high->real));
  FbValue *is_within = fb_binary (b, FB_FN_AND, is_above, is_below);
  FbValue *passed = fb_select (b, is_within, y, fb_real (b, dtype, 0));

  /* Rounded as the result is, so that no later node sees a value past the rounded bound. */
  if (low->real != -INFINITY)
    y = fb_binary (b, FB_FN_MAX, y, fb_real (b, dtype, low->real));
  if (high->real != INFINITY)
    y = fb_binary (b, FB_FN_MIN, y, fb_real (b, dtype, high->real));
  *out = y == in[0] ? fb_unary (b, FB_FN_IDENTITY, y) : y;
  if (fb_dtype_is_float (y->type.dtype))
    fb_set_surrogate (b, *out, passed);
}

const FbOp fb_op_clamp = {
  .name = "clamp",
  .category = "Arithmetic",
  .summary = "Keeps values between two bounds.",
  .formula = "y = min(max(x, min), max)",
  .help = "NaN stays NaN. Integers give f32 if a bound is not whole. For bounds that are tensors, "
          "use the ops max and min.",
  .keywords = "clip hardtanh limit saturate clamp_min clamp_max",
  .inputs = fb_ports_x,
  .outputs = fb_ports_y,
  .attrs =
    FB_ATTRS ({ "min", FB_ATTR_REAL, "The lower bound.", "\"-inf\"", .shown = TRUE },
              { "max", FB_ATTR_REAL, "The upper bound.", "\"inf\"", .shown = TRUE }, FB_DTYPE_ATTR),
  .starter = "{\"min\": -1, \"max\": 1}",
  .variant = FB_FN_IDENTITY,
  .infer = clamp_infer,
  .expand = clamp_expand,
};

static gboolean
dropout_infer (FbCall *call)
{
  if (!fb_need_probability (call, "p") || !fb_pointwise_infer (call))
    return FALSE;
  call->out[0].type.dtype = fb_dtype_real (call->out[0].type.dtype);
  return TRUE;
}

static void
dropout_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  double p = fb_arg (call, "p")->real;
  FbDtype dtype = fb_dtype_arithmetic (in[0]->type.dtype);
  FbValue *is_kept = fb_draw_kept (call, b, &in[0]->type, p);
  FbValue *scaled = fb_binary (b, FB_FN_MUL, in[0], fb_real (b, dtype, p < 1 ? 1 / (1 - p) : 0));

  *out = fb_select (b, is_kept, scaled, fb_real (b, dtype, 0));
}

const FbOp fb_op_dropout = {
  .name = "dropout",
  .category = "Activations",
  .summary = "Zeroes cells at random, and scales the rest up to make up for them.",
  .formula = "y = 0 if u < p, else x / (1 − p)",
  .help = "u is what an f32 input of the shape of x holds under a uniform fill with this seed, so "
          "every run and every device drops the same cells.",
  .keywords = "Dropout regularize training mask bernoulli",
  .inputs = fb_ports_x,
  .outputs = fb_ports_y,
  .attrs =
    FB_ATTRS ({ "p", FB_ATTR_REAL, "The share of cells that is dropped.", "0.5", .shown = TRUE },
              FB_SEED_ATTR, FB_DTYPE_ATTR),
  .variant = FB_FN_IDENTITY,
  .infer = dropout_infer,
  .expand = dropout_expand,
};

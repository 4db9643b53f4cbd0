#include "ops/call.h"

enum { X, SINK };

static gboolean
softmax_infer (FbCall *call)
{
  const FbType *x = fb_in (call, X);
  FbType y = *x, row = *x;
  int axis;

  if (!fb_need_axis (call, "axis", fb_arg (call, "axis")->whole, &axis))
    return FALSE;
  y.dtype = fb_dtype_real (fb_call_promote (call, X, X));
  row.dtype = fb_dtype_arithmetic (y.dtype);
  row.shape[axis] = 1;
  return fb_need_fit (call, SINK, &row, "one value per row") && fb_give_like (call, 0, &y, x)
         && fb_give_like (call, 1, &row, x) && fb_give_like (call, 2, &row, x)
         && fb_give_like (call, 3, &row, x);
}

static void
softmax_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  FbPrim *softmax = fb_softmax (b, in[X], in[SINK], fb_call_axis (call));

  memcpy (out, softmax->outputs, softmax->n_outputs * sizeof *out);
}

const FbOp fb_op_softmax = {
  .name = "softmax",
  .category = "Attention",
  .summary = "Turns each row of scores into probabilities.",
  .formula = "max = max(max x, sink)\n"
             "sum_exp = Σ exp(x − max) + exp(sink − max)\n"
             "y = exp(x − max) / sum_exp\n"
             "stats = max + ln(sum_exp)",
  .help =
    "A row whose every score is −inf gives zeros, and stats of −inf, as fused attention does. "
    "torch.softmax gives NaN there.",
  .keywords = "logsumexp lse probabilities attention",
  .inputs = FB_PORTS ({ "x", "The scores." },
                      { "sink",
                        "One more score for each row, which takes its share and is then "
                        "dropped. Broadcasts to the shape of stats.",
                        .optional = TRUE }),
  .outputs = FB_PORTS ({ "y", "The probabilities, in the dtype of x." },
                       { "stats", "Each row's log-sum-exp: f32, or f64 for f64." },
                       { "max", "Each row's largest score, typed like stats." },
                       { "sum_exp", "Each row's denominator, typed like stats." }),
  .attrs =
    FB_ATTRS ({ "axis", FB_ATTR_AXIS, "The axis along which y sums to 1.", "-1", .shown = TRUE },
              FB_DTYPE_ATTR),
  .infer = softmax_infer,
  .expand = softmax_expand,
};

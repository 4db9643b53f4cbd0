#include "ir/gradient.h"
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

static gboolean
log_softmax_infer (FbCall *call)
{
  FbType y = *fb_in (call, X);
  int axis;

  y.dtype = fb_dtype_real (fb_call_promote (call, X, X));
  return fb_need_axis (call, "axis", fb_arg (call, "axis")->whole, &axis)
         && fb_give_like (call, 0, &y, &y);
}

/* -log softmax at @scores. The maximum goes first: added to the logarithm, it would round it. The
 * gradient is that of stats − scores, in which the maximum has cancelled. */
static FbValue *
surprise (FbBuilder *b, const FbPrim *softmax, FbValue *scores)
{
  FbValue *zero = fb_real (b, softmax->compute, 0);
  FbValue *is_masked = fb_binary (b, FB_FN_EQ, softmax->outputs[3], zero);
  FbValue *plain =
    fb_select (b, is_masked, zero, fb_binary (b, FB_FN_SUB, softmax->outputs[1], scores));
  FbValue *below_max = fb_binary (b, FB_FN_SUB, softmax->outputs[2], scores);

  return fb_set_surrogate (
    b, fb_binary (b, FB_FN_ADD, below_max, fb_unary (b, FB_FN_LOG, softmax->outputs[3])), plain);
}

static void
log_softmax_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  *out =
    fb_unary (b, FB_FN_NEG, surprise (b, fb_softmax (b, in[X], NULL, fb_call_axis (call)), in[X]));
}

const FbOp fb_op_log_softmax = {
  .name = "log_softmax",
  .category = "Attention",
  .summary = "Turns each row of scores into the logarithms of probabilities.",
  .formula = "y = x − max − ln Σ exp(x − max)",
  .keywords = "LogSoftmax logprobs log_probs",
  .inputs = FB_PORTS ({ "x", "The scores." }),
  .outputs = FB_PORTS ({ "y", "In the dtype, shape and layout of x." }),
  .attrs = FB_ATTRS (
    { "axis", FB_ATTR_AXIS, "The axis along which exp(y) sums to 1.", "-1", .shown = TRUE },
    FB_DTYPE_ATTR),
  .infer = log_softmax_infer,
  .expand = log_softmax_expand,
};

enum { LOGITS, TARGETS };

static gboolean
cross_entropy_infer (FbCall *call)
{
  const FbType *logits = fb_in (call, LOGITS);

  return fb_need_rank (call, LOGITS, 2, 2, "[N, C]") && fb_need_indices (call, TARGETS)
         && fb_need_vector (call, TARGETS, logits->shape[0], "row of logits")
         && fb_give (call, 0,
                     &(FbType){ fb_dtype_real (fb_call_promote (call, LOGITS, LOGITS)), 1, { 1 } });
}

static void
cross_entropy_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  gint64 ignored = fb_arg (call, "ignore_index")->whole;
  FbValue *targets = fb_along (b, in[TARGETS], 2, 0);
  FbValue *scores = fb_gather_classes (b, in[LOGITS], targets, ignored);
  FbValue *losses = surprise (b, fb_softmax (b, in[LOGITS], NULL, 1), scores);
  FbValue *counts = fb_binary (b, FB_FN_NE, targets, fb_whole (b, FB_I64, ignored));
  FbValue *counted = fb_select (b, counts, losses, fb_real (b, losses->type.dtype, 0));
  FbValue *total = fb_reduce (b, FB_REDUCE_SUM, counted, 1U << 0);
  FbValue *mean = fb_binary (b, FB_FN_DIV, total, fb_reduce (b, FB_REDUCE_SUM, counts, 1U << 0));

  *out = fb_along (b, fb_settle (call, b, mean), 1, 0);
}

const FbOp fb_op_cross_entropy = {
  .name = "cross_entropy",
  .category = "Norms and sums",
  .summary = "The mean loss of a classifier.",
  .formula = "y = mean of −log_softmax(logits)[n, targets[n]]",
  .help = "Ignored rows do not count towards the mean, which is NaN if there are no others. Any "
          "other target that is no class fails that run.",
  .keywords = "CrossEntropyLoss nll_loss loss perplexity",
  .inputs = FB_PORTS ({ "logits", "[N, C]" }, { "targets", "i32 or i64, [N]: each row's class." }),
  .outputs = FB_PORTS ({ "y", "[1], in the dtype of logits." }),
  .attrs = FB_ATTRS (
    { "ignore_index", FB_ATTR_WHOLE, "Rows with this target are ignored.", "-100", .shown = TRUE },
    FB_DTYPE_ATTR),
  .infer = cross_entropy_infer,
  .expand = cross_entropy_expand,
};

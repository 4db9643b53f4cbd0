#include "ops/call.h"

enum { Q, K, V, BIAS, SINK, LEN_Q, LEN_KV };
enum { TOP_LEFT, BOTTOM_RIGHT };

static gboolean
check_keys (FbCall *call)
{
  const gint64 *q = fb_in (call, Q)->shape, *k = fb_in (call, K)->shape,
               *v = fb_in (call, V)->shape;

  for (int slot = K; slot <= V; slot++) {
    const gint64 *own = fb_in (call, slot)->shape;
    if (own[0] != q[0] && own[0] != 1)
      return fb_refuse_input (call, slot, "Give them the same B.",
                              "%s and %s, but their batches must match.", fb_say_input (call, Q),
                              fb_say_input (call, slot));
    if (q[1] % own[1] != 0)
      return fb_refuse_input (call, slot, "The axes are [B, H, S, D]: are H and S swapped?",
                              "%s and %s, but %" PRId64 " heads do not divide q's %" PRId64 ".",
                              fb_say_input (call, Q), fb_say_input (call, slot), own[1], q[1]);
  }
  if (k[3] != q[3])
    return fb_refuse_input (call, K, k[2] == q[3] ? "Transpose k?" : "Give them the same D.",
                            "%s and %s, but their last axes must be equal.", fb_say_input (call, Q),
                            fb_say_input (call, K))
           || (k[2] == q[3] && fb_offer_insert (call, K, "transpose", NULL, NULL));
  if (v[2] != k[2])
    return fb_refuse_input (call, V, "Give them the same extent on axis 2.",
                            "%s and %s, but there must be a value for each key.",
                            fb_say_input (call, K), fb_say_input (call, V));
  return TRUE;
}

static gboolean
sdpa_infer (FbCall *call)
{
  if (!fb_need_rank (call, Q, 4, 4, "[B, H, S, D]")
      || !fb_need_rank (call, K, 4, 4, "[B, Hkv, Skv, D]")
      || !fb_need_rank (call, V, 4, 4, "[B, Hkv, Skv, Dv]") || !check_keys (call)
      || !fb_need_at_least (call, "window", 1))
    return FALSE;

  const FbType *q = fb_in (call, Q), *bias = fb_in (call, BIAS);
  FbType y = *q, scores = *q, stats = *q;
  y.dtype = fb_dtype_real (fb_call_promote (call, Q, V));
  y.shape[3] = fb_in (call, V)->shape[3];
  scores.shape[3] = fb_in (call, K)->shape[2];
  stats.dtype = fb_dtype_arithmetic (y.dtype);
  stats.shape[3] = 1;

  if (bias && !fb_dtype_is_float (bias->dtype) && call->node->inputs[BIAS].scalar != FB_SCALAR_INT)
    return fb_refuse_input (call, BIAS, "Turn a mask into 0 and -inf with select.",
                            "bias is %s, but must be a float: it is added to the scores.",
                            fb_dtype_name (bias->dtype));
  for (int slot = LEN_Q; slot <= LEN_KV; slot++)
    if (!fb_need_indices (call, slot) || !fb_need_vector (call, slot, q->shape[0], "batch entry"))
      return FALSE;
  return fb_need_size (call, "the scores", &scores)
         && fb_need_fit (call, BIAS, &scores, "the scores")
         && fb_need_fit (call, SINK, &stats, "one value per query") && fb_give_like (call, 0, &y, q)
         && fb_give_like (call, 1, &stats, q);
}

static FbValue *
keep_where (FbBuilder *b, FbValue *scores, FbFunction test, FbValue *left, FbValue *right)
{
  return fb_select (b, fb_binary (b, test, left, right), scores, fb_real (b, FB_F32, -INFINITY));
}

static FbValue *
whole (FbBuilder *b, gint64 value)
{
  return fb_whole (b, value == (gint32)value ? FB_I32 : FB_I64, value);
}

/* Each query's d, less @back. */
static FbValue *
diagonal (FbCall *call, FbBuilder *b, FbValue *const *lengths, const FbType *scores, gint64 back)
{
  FbValue *d = fb_index (b, scores, 2);
  gint64 shift = -back;

  if (fb_arg (call, "align")->whole == BOTTOM_RIGHT) {
    d = lengths[1] ? fb_binary (b, FB_FN_ADD, d, lengths[1]) : d;
    d = lengths[0] ? fb_binary (b, FB_FN_SUB, d, lengths[0]) : d;
    shift += (lengths[1] ? 0 : scores->shape[3]) - (lengths[0] ? 0 : scores->shape[2]);
  }
  return shift ? fb_binary (b, FB_FN_ADD, d, whole (b, shift)) : d;
}

/* Each mask counts positions anew, since cuDNN ties an index to the scores that it masks. */
static FbValue *
mask (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue *scores)
{
  FbValue *lengths[] = { fb_along (b, in[LEN_Q], 4, 0), fb_along (b, in[LEN_KV], 4, 0) };
  const FbArg *window = fb_arg (call, "window");
  const FbType *full = &scores->type;

  for (int i = 0; i < 2; i++)
    if (lengths[i])
      scores = keep_where (b, scores, FB_FN_LT, fb_index (b, full, 2 + i), lengths[i]);
  if (fb_arg (call, "causal")->whole) {
    FbValue *last = diagonal (call, b, lengths, full, 0);

    scores = keep_where (b, scores, FB_FN_GE, last, fb_index (b, full, 3));
  }
  if (window->written) {
    FbValue *before = diagonal (call, b, lengths, full, window->whole);

    scores = keep_where (b, scores, FB_FN_LT, before, fb_index (b, full, 3));
  }
  return scores;
}

/* The very pattern of attention drawn by hand, so that the planner need know only that one. */
static void
sdpa_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  FbDtype dtype = fb_dtype_real (fb_call_promote (call, Q, V));
  const FbArg *scale = fb_arg (call, "scale");
  double factor = scale->written ? scale->real : 1 / sqrt ((double)in[Q]->type.shape[3]);

  FbValue *scores = fb_matmul (b, in[Q], fb_transpose (b, in[K], (int[]){ 0, 1, 3, 2 }), NULL, 0);
  scores = fb_binary (b, FB_FN_MUL, scores, fb_real (b, fb_dtype_arithmetic (dtype), factor));
  if (in[BIAS])
    scores = fb_binary (b, FB_FN_ADD, scores, in[BIAS]);
  FbPrim *softmax = fb_softmax (b, mask (call, b, in, scores), in[SINK], 3);
  out[0] = fb_matmul (b, fb_convert (b, softmax->outputs[0], dtype, FALSE), in[V], NULL, 0);
  out[1] = softmax->outputs[1];
}

const FbOp fb_op_sdpa = {
  .name = "sdpa",
  .category = "Attention",
  .summary = "Scaled dot-product attention.",
  .formula = "y = softmax(scale · q · kᵀ + bias, sink) · v",
  .help = "Each head of k and v serves a run of consecutive heads of q. The masks count from a "
          "diagonal d, which for query i is i, or with bottom_right i + keys − queries, where "
          "these are the sequence's own lengths. A query with no key left gives zeros.",
  .keywords = "attention scaled_dot_product_attention flash mha gqa mqa causal sliding",
  .inputs = FB_PORTS (
    { "q", "[B, H, S, D]" }, { "k", "[B, Hkv, Skv, D], where Hkv divides H." },
    { "v", "[B, Hkv, Skv, Dv]" },
    { "bias", "A float that broadcasts to the scores, [B, H, S, Skv].", .optional = TRUE },
    { "sink", "As in softmax; [1, H, 1, 1] gives one per head.", .optional = TRUE },
    { "seq_len_q", "i32 [B]: queries from here on are masked.", .optional = TRUE },
    { "seq_len_kv", "i32 [B]: keys from here on are masked.", .optional = TRUE }),
  .outputs = FB_PORTS ({ "y", "[B, H, S, Dv], laid out like q." },
                       { "stats", "[B, H, S, 1]: each query's log-sum-exp." }),
  .attrs = FB_ATTRS (
    { "scale", FB_ATTR_REAL, "The factor on q · kᵀ.", .unset = "1/√D", .shown = TRUE },
    { "causal", FB_ATTR_FLAG, "Masks the keys after d.", "false", .shown = TRUE },
    { "window", FB_ATTR_WHOLE, "Masks the keys up to d − window.", .unset = "none", .shown = TRUE },
    { "align", FB_ATTR_CHOICE, "The corner that the diagonal passes through.", "\"top_left\"",
      .shown = TRUE, .choices = FB_CHOICES ("top_left", "bottom_right") },
    FB_DTYPE_ATTR),
  .infer = sdpa_infer,
  .expand = sdpa_expand,
};

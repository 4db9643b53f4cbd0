#include "ops/sdpa.h"

enum { Q, K, V, DESCALE_Q, DESCALE_K, DESCALE_V, DESCALE_S, SCALE_S, SCALE_O, LEN_Q, LEN_KV };
enum { Y, STATS, AMAX_S, AMAX_O };

static gboolean
sdpa_fp8_infer (FbCall *call)
{
  const FbType *q = fb_in (call, Q);
  FbType one = FB_TYPE (FB_F32, 1, 1, 1, 1), y = *q, scores = *q, stats = *q;

  for (int slot = Q; slot <= V; slot++) {
    FbDtype dtype = fb_in (call, slot)->dtype;
    const char *wanted = fb_dtype_name (slot == Q ? FB_F8E4M3 : q->dtype);

    if (dtype != (slot == Q && dtype != FB_F8E5M2 ? FB_F8E4M3 : q->dtype))
      return fb_refuse_input (call, slot,
                              fb_say (call, "Give it the dtype %s, or cast it.", wanted),
                              "%s is %s, but q, k and v must all be f8e4m3, or all f8e5m2.",
                              fb_say_port (call, slot), fb_dtype_name (dtype))
             || fb_offer_insert (call, slot, "cast", "dtype", fb_json_string (wanted));
  }
  for (int slot = DESCALE_Q; slot <= SCALE_O; slot++) {
    const FbType *scale = fb_in (call, slot);

    if (scale && scale->dtype != FB_F32 && !call->node->inputs[slot].scalar)
      return fb_refuse_input (call, slot, "Give it the dtype f32, or cast it.",
                              "%s is %s, but a scale must be f32.", fb_say_port (call, slot),
                              fb_dtype_name (scale->dtype))
             || fb_offer_insert (call, slot, "cast", "dtype", fb_json_string ("f32"));
    if (!fb_need_fit (call, slot, &one, "one number"))
      return FALSE;
  }
  if (!fb_sdpa_check (call, FALSE) || !fb_sdpa_check_lengths (call, LEN_Q, q->shape[0]))
    return FALSE;

  y.shape[3] = fb_in (call, V)->shape[3];
  scores.shape[3] = fb_in (call, K)->shape[2];
  stats.dtype = FB_F32;
  stats.shape[3] = 1;
  return fb_need_size (call, "the scores", &scores) && fb_give_like (call, Y, &y, q)
         && fb_give_like (call, STATS, &stats, q) && fb_give (call, AMAX_S, &one)
         && fb_give (call, AMAX_O, &one);
}

/* Either may be NULL, for 1. The product has attention's rank, so that no view lies between them.
 */
static FbValue *
times (FbBuilder *b, FbValue *x, FbValue *y)
{
  static const gint64 one[] = { 1, 1, 1, 1 };

  if (!x || !y)
    return x ? x : y;
  x = fb_reshape (b, x, 4, one);
  return fb_binary (b, FB_FN_MUL, x, fb_reshape (b, y, 4, one));
}

static void
sdpa_fp8_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  FbValue *operands[FB_ATTENTION_N_OPERANDS] = {
    [FB_ATTENTION_WEIGHT_SCALE] = in[SCALE_S], [FB_ATTENTION_RESULT_SCALE] = in[SCALE_O]
  };
  FbAttention how = fb_sdpa_read (call, b, in, LEN_Q, operands);
  FbPrim *prim;

  how.weights = in[V]->type.dtype;
  operands[FB_ATTENTION_SCORE_SCALE] = times (b, in[DESCALE_Q], in[DESCALE_K]);
  operands[FB_ATTENTION_VALUE_SCALE] = times (b, in[DESCALE_S], in[DESCALE_V]);
  prim = fb_attention (b, operands, &how);
  out[Y] = prim->outputs[FB_ATTENTION_Y];
  out[STATS] = prim->outputs[FB_ATTENTION_STATS];
  out[AMAX_S] = fb_builder_add_output (b, prim, FB_ATTENTION_AMAX_S, &call->out[AMAX_S].type);
  out[AMAX_O] = fb_builder_add_output (b, prim, FB_ATTENTION_AMAX_O, &call->out[AMAX_O].type);
}

const FbOp fb_op_sdpa_fp8 = {
  .name = "sdpa_fp8",
  .category = "Attention",
  .summary = "Attention of FP8 tensors, with their scales and amaxes.",
  .formula = "p = softmax(scale · q · kᵀ · descale_q · descale_k)\n"
             "o = (p · scale_s) · v · descale_s · descale_v\n"
             "y = o · scale_o\namax_s = max p\namax_o = max |o|",
  .help = "Heads and masks are those of sdpa. A back end may round p · scale_s, at most to the "
          "dtype of v.",
  .keywords = "attention fp8 e4m3 e5m2 quantized flash amax",
  .inputs = FB_PORTS (
    { "q", "FP8 [B, H, S, D]" }, { "k", "FP8 [B, Hkv, Skv, D]" }, { "v", "FP8 [B, Hkv, Skv, Dv]" },
    { "descale_q", "One f32; 1 if absent.", .optional = TRUE },
    { "descale_k", "Likewise.", .optional = TRUE }, { "descale_v", "Likewise.", .optional = TRUE },
    { "descale_s", "Likewise.", .optional = TRUE }, { "scale_s", "Likewise.", .optional = TRUE },
    { "scale_o", "Likewise.", .optional = TRUE }, { "seq_len_q", "As in sdpa.", .optional = TRUE },
    { "seq_len_kv", "As in sdpa.", .optional = TRUE }),
  .outputs = FB_PORTS ({ "y", "[B, H, S, Dv], laid out like q." },
                       { "stats", "[B, H, S, 1]: each query's log-sum-exp." },
                       { "amax_s", "The largest weight before scale_s: f32 [1, 1, 1, 1]." },
                       { "amax_o", "The largest magnitude before scale_o: f32 [1, 1, 1, 1]." }),
  .attrs = FB_ATTRS (FB_SDPA_ATTRS, { "dtype", FB_ATTR_DTYPE, "The dtype of y.",
                                      .unset = "that of q", .shown = TRUE }),
  .may_lack_gradient = TRUE,
  .infer = sdpa_fp8_infer,
  .expand = sdpa_fp8_expand,
};

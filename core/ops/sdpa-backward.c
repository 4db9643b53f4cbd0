#include "ir/backward.h"
#include "ops/sdpa.h"
#include "ops/values.h"

enum { Q, K, V, BIAS, SINK, Y = FB_SDPA_N_INPUTS, DY, STATS };
enum { N_OUTPUTS = SINK + 1 };

static gboolean
sdpa_backward_infer (FbCall *call)
{
  FbType y, stats;

  if (!fb_sdpa_infer_results (call, &y, &stats) || !fb_need_shape (call, Y, &y, "sdpa's y")
      || !fb_need_shape (call, DY, &y, "sdpa's y")
      || !fb_need_shape (call, STATS, &stats, "sdpa's stats"))
    return FALSE;
  for (int slot = 0; slot < N_OUTPUTS; slot++) {
    const FbType *x = fb_in (call, slot);
    FbType gradient = x ? *x : y;

    gradient.dtype = slot > V ? fb_dtype_real (fb_call_promote (call, slot, slot)) : y.dtype;
    if (x && !fb_give_like (call, slot, &gradient, x))
      return FALSE;
  }
  return TRUE;
}

static void
sdpa_backward_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  FbValue *operands[FB_ATTENTION_N_BACKWARD_OPERANDS] = { [FB_ATTENTION_SAVED_Y] = in[Y],
                                                          [FB_ATTENTION_DY] = in[DY],
                                                          [FB_ATTENTION_SAVED_STATS] = in[STATS] };
  FbValue *grads[FB_ATTENTION_N_OPERANDS] = { NULL };
  FbAttention how = fb_sdpa_read_all (call, b, in, operands);

  fb_attention_backward (b, operands, &how, grads);
  out[Q] = grads[FB_ATTENTION_Q];
  out[K] = grads[FB_ATTENTION_KT]->base;
  out[V] = grads[FB_ATTENTION_V];
  out[BIAS] = grads[FB_ATTENTION_BIAS];
  out[SINK] = grads[FB_ATTENTION_SINK];
}

#define LIKEWISE(name)                                                                             \
  {                                                                                                \
    name, "As in sdpa.", .optional = TRUE                                                          \
  }

const FbOp fb_op_sdpa_backward = {
  .name = "sdpa_backward",
  .category = "Gradients",
  .summary = "Attention's gradients, from the y and the stats that it gave.",
  .formula = "p = exp(scores − stats)\nds = p · (dy · vᵀ − Σ dy · y)\n"
             "dq = scale · ds · k\ndk = scale · dsᵀ · q\ndv = pᵀ · dy",
  .help = "The other inputs and the attributes are those of the sdpa, and dropout needs its seed. "
          "Whatever serves several heads, batch entries or sequences gets the sum of their "
          "gradients. A query with no key left has a gradient of 0. grad does all this by itself.",
  .keywords = "attention flash SDPA_BWD bprop gradient",
  .inputs = FB_PORTS ({ "q", "[B, H, S, D]" }, { "k", "[B, Hkv, Skv, D]" },
                      { "v", "[B, Hkv, Skv, Dv]" }, LIKEWISE ("bias"), LIKEWISE ("sink"),
                      LIKEWISE ("seq_len_q"), LIKEWISE ("seq_len_kv"), LIKEWISE ("mask"),
                      LIKEWISE ("page_table"), LIKEWISE ("page_table_v"), LIKEWISE ("offsets_q"),
                      LIKEWISE ("offsets_kv"), { "y", "[B, H, S, Dv]: what sdpa gave." },
                      { "dy", "The gradient of y." }, { "stats", "[B, H, S, 1]: what sdpa gave." }),
  .outputs = FB_PORTS ({ "dq", "Like q." }, { "dk", "Like k." }, { "dv", "Like v." },
                       { "dbias", "Like bias, if that is wired." },
                       { "dsink", "Like sink, if that is wired." }),
  .attrs = FB_ATTRS (FB_SDPA_ATTRS, FB_SDPA_SCORE_ATTRS, FB_SEED_ATTR, FB_DTYPE_ATTR),
  .may_lack_gradient = TRUE,
  .infer = sdpa_backward_infer,
  .expand = sdpa_backward_expand,
};

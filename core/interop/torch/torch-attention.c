/* PyTorch's own function where it can state the attention, as a person would write it, and else a
 * helper that spells it out. */
#include "interop/common/code.h"
#include "interop/common/vocabulary.h"
#include "interop/torch/torch-term.h"
#include "ir/attention.h"

static const char *const keywords[FB_ATTENTION_N_OPERANDS] = {
  [FB_ATTENTION_SCORE_SCALE] = "score_scale",
  [FB_ATTENTION_BIAS] = "bias",
  [FB_ATTENTION_MASK] = "mask",
  [FB_ATTENTION_WEIGHT_SCALE] = "weight_scale",
  [FB_ATTENTION_SINK] = "sink",
  [FB_ATTENTION_LEN_Q] = "len_q",
  [FB_ATTENTION_LEN_KV] = "len_kv",
  [FB_ATTENTION_PAGES_K] = "pages_k",
  [FB_ATTENTION_PAGES_V] = "pages_v",
  [FB_ATTENTION_OFFSETS_Q] = "offsets_q",
  [FB_ATTENTION_OFFSETS_KV] = "offsets_kv",
  [FB_ATTENTION_VALUE_SCALE] = "value_scale",
  [FB_ATTENTION_RESULT_SCALE] = "result_scale",
};

static void
add_options (GStringChunk *strings, GPtrArray *arguments, const FbPrim *prim, const FbTerm *in)
{
  const FbAttention *how = &prim->params.attention;

  if (how->softcap != 0)
    fb_code_add (arguments, "softcap=%s", fb_term_real (strings, how->softcap));
  if (how->band.first != -FB_UNLIMITED)
    fb_code_add (arguments, "first=%" G_GINT64_FORMAT, how->band.first);
  if (how->band.last != FB_UNLIMITED)
    fb_code_add (arguments, "last=%" G_GINT64_FORMAT, how->band.last);
  if (how->band.from_end)
    fb_code_add (arguments, "from_end=True");
  if (how->masked_score != -INFINITY)
    fb_code_add (arguments, "masked=%s", fb_term_real (strings, how->masked_score));
  for (int slot = 0; slot < FB_ATTENTION_N_OPERANDS; slot++)
    if (keywords[slot] && in[slot].text)
      fb_code_add (arguments, "%s=%s", keywords[slot], in[slot].text);
}

/* The outputs up to the last that is in use. */
static int
count_wanted (const FbPrim *prim)
{
  int n = prim->n_outputs;

  while (!prim->outputs[n - 1])
    n--;
  return n;
}

FbTerm
fb_term_of_attention (GStringChunk *strings, const FbPrim *prim, const FbTerm *in, int *n_results)
{
  const FbAttention *how = &prim->params.attention;
  FbAttentionShape shape = fb_attention_shape (prim);
  int n_wanted = count_wanted (prim);
  gboolean wants_more = n_wanted > 1;
  gboolean is_own = fb_attention_is_plain (prim) && !wants_more;
  FbDtype dtype =
    is_own && prim->outputs[0]->type.dtype == how->weights ? how->weights : prim->compute;
  double usual_scale = 1 / sqrt ((double)shape.depth);
  g_autoptr (GPtrArray) arguments = fb_code_list ();
  g_autofree char *list = NULL;

  for (int slot = 0; slot < FB_ATTENTION_N_OPERANDS; slot++)
    if (!keywords[slot])
      fb_code_add (arguments, "%s", fb_term_convert (strings, in[slot], dtype).text);
  if (is_own && how->band.last == 0)
    fb_code_add (arguments, "is_causal=True");
  if (!is_own || (how->scale != usual_scale && how->scale != (float)usual_scale))
    fb_code_add (arguments, "scale=%s",
                 fb_term_real (strings, prim->compute == FB_F32
                                          ? fb_shortest_f32 ((float)how->scale)
                                          : how->scale));
  if (is_own
      && (prim->operands[FB_ATTENTION_KT]->type.shape[1] != shape.heads
          || prim->operands[FB_ATTENTION_V]->type.shape[1] != shape.heads))
    fb_code_add (arguments, "enable_gqa=True");
  if (!is_own)
    add_options (strings, arguments, prim, in);

  *n_results = n_wanted;
  list = fb_code_join (arguments);
  if (is_own)
    return fb_term_format (strings, FB_BINDS_ATOM, dtype, "F.scaled_dot_product_attention(%s)",
                           list);
  return fb_term_format (strings, FB_BINDS_ATOM, dtype, "attention(%s)[%s%d]", list,
                         wants_more ? ":" : "", wants_more ? n_wanted : 0);
}

FbTerm
fb_term_of_attention_backward (GStringChunk *strings, const FbPrim *prim, const FbTerm *in,
                               int *n_results)
{
  static const int slots[] = { FB_ATTENTION_Q,       FB_ATTENTION_KT, FB_ATTENTION_V,
                               FB_ATTENTION_SAVED_Y, FB_ATTENTION_DY, FB_ATTENTION_SAVED_STATS };
  const FbAttention *how = &prim->params.attention;
  g_autoptr (GPtrArray) arguments = fb_code_list ();
  g_autofree char *list = NULL;

  for (gsize i = 0; i < G_N_ELEMENTS (slots); i++)
    fb_code_add (arguments, "%s", fb_term_convert (strings, in[slots[i]], prim->compute).text);
  fb_code_add (arguments, "scale=%s",
               fb_term_real (strings, prim->compute == FB_F32 ? fb_shortest_f32 ((float)how->scale)
                                                              : how->scale));
  if (in[FB_ATTENTION_DSTATS].text)
    fb_code_add (arguments, "dstats=%s", in[FB_ATTENTION_DSTATS].text);
  if (how->value_scale != 1)
    fb_code_add (arguments, "value_scale=%s", fb_term_real (strings, how->value_scale));
  add_options (strings, arguments, prim, in);

  *n_results = count_wanted (prim);
  list = fb_code_join (arguments);
  return fb_term_format (strings, FB_BINDS_ATOM, prim->compute, "attention_backward(%s)[%s%d]",
                         list, *n_results > 1 ? ":" : "", *n_results > 1 ? *n_results : 0);
}

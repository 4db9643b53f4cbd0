#include "ops/sdpa.h"

#include "ops/values.h"

enum { Q, K, V, BIAS, SINK, LEN_Q, LEN_KV, MASK, PAGES, PAGES_V, OFFSETS_Q, OFFSETS_KV };
G_STATIC_ASSERT (OFFSETS_KV + 1 == FB_SDPA_N_INPUTS);
enum { TOP_LEFT, BOTTOM_RIGHT };

static gboolean
check_keys (FbCall *call, gboolean is_paged)
{
  const gint64 *q = fb_in (call, Q)->shape, *k = fb_in (call, K)->shape,
               *v = fb_in (call, V)->shape;

  for (int slot = K; slot <= V; slot++) {
    const gint64 *own = fb_in (call, slot)->shape;
    if (own[0] != q[0] && own[0] != 1 && !is_paged)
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

gboolean
fb_sdpa_check (FbCall *call, gboolean is_paged)
{
  return fb_need_rank (call, Q, 4, 4, "[B, H, S, D]")
         && fb_need_rank (call, K, 4, 4, "[B, Hkv, Skv, D]")
         && fb_need_rank (call, V, 4, 4, "[B, Hkv, Skv, Dv]") && check_keys (call, is_paged)
         && fb_need_at_least (call, "window", 1) && fb_need_at_least (call, "window_right", 0);
}

gboolean
fb_sdpa_check_lengths (FbCall *call, int slot, gint64 sequences)
{
  for (int own = slot; own <= slot + 1; own++)
    if (!fb_need_indices (call, own) || !fb_need_vector (call, own, sequences, "batch entry"))
      return FALSE;
  return TRUE;
}

static gboolean
need_with (FbCall *call, int slot, int needed)
{
  return !fb_in (call, slot) || fb_in (call, needed)
         || fb_refuse_input (call, needed,
                             fb_say (call, "Wire %s too.", fb_say_port (call, needed)),
                             "%s needs %s.", fb_say_port (call, slot), fb_say_port (call, needed));
}

/* Sets @sequences to their number. */
static gboolean
check_offsets (FbCall *call, gint64 *sequences)
{
  const FbType *offsets = fb_in (call, OFFSETS_Q);

  *sequences = offsets ? fb_type_count (offsets) - 1 : fb_in (call, Q)->shape[0];
  if (!offsets)
    return need_with (call, OFFSETS_KV, OFFSETS_Q);
  if (fb_in (call, Q)->shape[0] != 1)
    return fb_refuse_input (call, Q, "Lay the sequences end to end along axis 2.",
                            "%s, but with offsets its batch must be 1.", fb_say_input (call, Q));
  if (*sequences == 0)
    return fb_refuse_input (call, OFFSETS_Q, "Add the end of the last sequence.",
                            "%s, but B sequences have B + 1 offsets.",
                            fb_say_input (call, OFFSETS_Q));
  if (fb_in (call, PAGES) && fb_in (call, OFFSETS_KV))
    return fb_refuse_input (call, OFFSETS_KV, "Unwire one of them.",
                            "the keys have both a page table and offsets.");
  return (fb_in (call, PAGES) || need_with (call, OFFSETS_Q, OFFSETS_KV))
         && fb_need_indices (call, OFFSETS_Q) && fb_need_indices (call, OFFSETS_KV)
         && fb_need_vector (call, OFFSETS_Q, *sequences + 1, "sequence, and the end")
         && fb_need_vector (call, OFFSETS_KV, *sequences + 1, "sequence, and the end");
}

/* cuDNN's [B, 1, pages, 1] will do as well as [B, pages]. */
static gboolean
check_pages (FbCall *call, gint64 sequences)
{
  const FbType *table = fb_in (call, PAGES), *table_v = fb_in (call, PAGES_V);

  if (!need_with (call, PAGES_V, PAGES) || !need_with (call, PAGES, LEN_KV)
      || !fb_need_indices (call, PAGES) || !fb_need_indices (call, PAGES_V))
    return FALSE;
  if (table
      && (table->rank < 2 || table->shape[0] != sequences
          || (table->rank > 2 && fb_type_count (table) != sequences * table->shape[2])))
    return fb_refuse_input (call, PAGES, "Give it a row of page numbers for each sequence.",
                            "%s, but must be [%" PRId64 ", pages of a sequence].",
                            fb_say_input (call, PAGES), sequences);
  if (table_v && !fb_type_same_shape (table, table_v))
    return fb_refuse_input (call, PAGES_V, "Give them the same shape.",
                            "%s and %s, but they must list as many pages.",
                            fb_say_input (call, PAGES), fb_say_input (call, PAGES_V));
  return TRUE;
}

static gboolean
check_scores (FbCall *call, const FbType *scores)
{
  const FbType *bias = fb_in (call, BIAS), *mask = fb_in (call, MASK);
  const FbArg *softcap = fb_arg (call, "softcap");

  if (bias && !fb_dtype_is_float (bias->dtype) && call->node->inputs[BIAS].scalar != FB_SCALAR_INT)
    return fb_refuse_input (
      call, BIAS, bias->dtype == FB_BOOL ? "Wire it to mask." : "Cast it to a float.",
      "bias is %s, but must be a float: it is added to the scores.", fb_dtype_name (bias->dtype));
  if (mask && mask->dtype != FB_BOOL)
    return fb_refuse_input (call, MASK, "Cast it to bool, or wire it to bias if it is to be added.",
                            "mask is %s, but must be bool.", fb_dtype_name (mask->dtype));
  if (softcap->written && !(softcap->real > 0 && isnormal ((float)softcap->real)))
    return fb_refuse_attr (call, "softcap", "Leave it out for no cap.",
                           "softcap is %g, but must be a finite number above 0.", softcap->real)
           || fb_offer_attr (call, "softcap", NULL);
  return fb_need_probability (call, "dropout") && fb_need_size (call, "the scores", scores)
         && fb_need_fit (call, BIAS, scores, "the scores")
         && fb_need_fit (call, MASK, scores, "the scores");
}

gboolean
fb_sdpa_infer_results (FbCall *call, FbType *y, FbType *stats)
{
  gint64 sequences;

  if (!fb_sdpa_check (call, fb_in (call, PAGES) != NULL) || !check_offsets (call, &sequences)
      || !check_pages (call, sequences) || !fb_sdpa_check_lengths (call, LEN_Q, sequences))
    return FALSE;

  const FbType *q = fb_in (call, Q), *table = fb_in (call, PAGES);
  FbType scores = *y = *stats = *q;
  y->dtype = fb_dtype_real (fb_call_promote (call, Q, V));
  y->shape[3] = fb_in (call, V)->shape[3];
  scores.shape[3] =
    fb_in (call, K)->shape[2] * (table ? fb_type_count (table) / MAX (sequences, 1) : 1);
  stats->dtype = fb_dtype_arithmetic (y->dtype);
  stats->shape[3] = 1;
  return check_scores (call, &scores) && fb_need_fit (call, SINK, stats, "one value per query");
}

static gboolean
sdpa_infer (FbCall *call)
{
  FbType y, stats;

  return fb_sdpa_infer_results (call, &y, &stats) && fb_give_like (call, 0, &y, fb_in (call, Q))
         && fb_give_like (call, 1, &stats, fb_in (call, Q));
}

static FbBand
read_band (FbCall *call)
{
  const FbArg *window = fb_arg (call, "window"), *right = fb_arg (call, "window_right");
  FbBand band = { -FB_UNLIMITED, FB_UNLIMITED, fb_arg (call, "align")->whole == BOTTOM_RIGHT };

  if (window->written && window->whole < FB_MAX_ELEMENTS)
    band.first = 1 - window->whole;
  if (right->written && right->whole < FB_MAX_ELEMENTS)
    band.last = right->whole;
  if (fb_arg (call, "causal")->whole)
    band.last = 0;
  return band;
}

FbAttention
fb_sdpa_read (FbCall *call, FbBuilder *b, FbValue *const *in, int lengths_slot, FbValue **operands)
{
  const FbArg *scale = fb_arg (call, "scale");
  FbAttention how = FB_PLAIN_ATTENTION;

  operands[FB_ATTENTION_Q] = in[Q];
  operands[FB_ATTENTION_KT] = fb_transpose (b, in[K], (int[]){ 0, 1, 3, 2 });
  operands[FB_ATTENTION_V] = in[V];
  operands[FB_ATTENTION_LEN_Q] = fb_along (b, in[lengths_slot], 4, 0);
  operands[FB_ATTENTION_LEN_KV] = fb_along (b, in[lengths_slot + 1], 4, 0);
  how.scale = scale->written ? scale->real : 1 / sqrt ((double)in[Q]->type.shape[3]);
  how.band = read_band (call);
  return how;
}

static FbValue *
page_table (FbBuilder *b, FbValue *table)
{
  gint64 sequences = table ? table->type.shape[0] : 1;

  return table ? fb_shaped (b, table, 4,
                            (gint64[]){ sequences, 1, fb_type_count (&table->type) / sequences, 1 })
               : NULL;
}

/* The mask has the dtype of the weights, as cuDNN takes it. That would round its scale. */
static void
add_dropout (FbCall *call, FbBuilder *b, FbValue **operands, FbDtype dtype)
{
  const gint64 *q = operands[FB_ATTENTION_Q]->type.shape;
  const FbValue *pages = operands[FB_ATTENTION_PAGES_K];
  gint64 keys = operands[FB_ATTENTION_V]->type.shape[2] * (pages ? pages->type.shape[2] : 1);
  FbType scores = FB_TYPE (dtype, q[0], q[1], q[2], keys);
  double p = fb_arg (call, "dropout")->real;

  operands[FB_ATTENTION_WEIGHT_SCALE] = fb_draw_kept (call, b, &scores, p);
  operands[FB_ATTENTION_WEIGHT_SCALE]->type.dtype = dtype;
  operands[FB_ATTENTION_VALUE_SCALE] =
    fb_real (b, fb_dtype_arithmetic (dtype), p < 1 ? 1 / (1 - p) : 0);
}

FbAttention
fb_sdpa_read_all (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **operands)
{
  const FbArg *softcap = fb_arg (call, "softcap");
  FbAttention how = fb_sdpa_read (call, b, in, LEN_Q, operands);
  FbValue *pages = page_table (b, in[PAGES]);

  operands[FB_ATTENTION_BIAS] = in[BIAS];
  operands[FB_ATTENTION_MASK] = in[MASK];
  operands[FB_ATTENTION_SINK] = in[SINK];
  operands[FB_ATTENTION_PAGES_K] = pages;
  operands[FB_ATTENTION_PAGES_V] = in[PAGES_V] ? page_table (b, in[PAGES_V]) : pages;
  operands[FB_ATTENTION_OFFSETS_Q] = fb_along (b, in[OFFSETS_Q], 4, 0);
  operands[FB_ATTENTION_OFFSETS_KV] = fb_along (b, in[OFFSETS_KV], 4, 0);
  how.softcap = softcap->written ? softcap->real : 0;
  how.weights = fb_dtype_real (fb_call_promote (call, Q, V));
  if (fb_arg (call, "dropout")->real > 0)
    add_dropout (call, b, operands, how.weights);
  return how;
}

static void
sdpa_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  FbValue *operands[FB_ATTENTION_N_OPERANDS] = { NULL };
  FbAttention how = fb_sdpa_read_all (call, b, in, operands);

  memcpy (out, fb_attention (b, operands, &how)->outputs, 2 * sizeof *out);
}

const FbOp fb_op_sdpa = {
  .name = "sdpa",
  .category = "Attention",
  .summary = "Scaled dot-product attention.",
  .formula = "y = softmax(scale · q · kᵀ + bias, sink) · v",
  .help = "Each head of k and v serves a run of consecutive heads of q. The masks count from a "
          "diagonal d, which for query i is i, or with bottom_right i + keys − queries, where "
          "these are the sequence's own lengths. A query with no key left gives zeros.",
  .keywords =
    "attention scaled_dot_product_attention flash mha gqa mqa causal sliding paged ragged varlen",
  .inputs = FB_PORTS (
    { "q", "[B, H, S, D]" }, { "k", "[B, Hkv, Skv, D], where Hkv divides H." },
    { "v", "[B, Hkv, Skv, Dv]" },
    { "bias", "A float that broadcasts to the scores, [B, H, S, Skv].", .optional = TRUE },
    { "sink", "As in softmax; [1, H, 1, 1] gives one per head.", .optional = TRUE },
    { "seq_len_q", "i32 [B]: queries from here on are masked.", .optional = TRUE },
    { "seq_len_kv", "i32 [B]: keys from here on have no effect, even if NaN.", .optional = TRUE },
    { "mask", "A bool that broadcasts to the scores. False hides a key.", .optional = TRUE },
    { "page_table",
      "i32 [B, pages of a sequence]. k and v are then [pages, Hkv, page size, D]. It needs "
      "seq_len_kv.",
      .optional = TRUE },
    { "page_table_v", "The same for v, if its pages are not those of k.", .optional = TRUE },
    { "offsets_q",
      "i32 [B + 1]: where each sequence starts in a q with a batch of 1, and where the last ends.",
      .optional = TRUE },
    { "offsets_kv", "The same for k and v, unless they are paged.", .optional = TRUE }),
  .outputs = FB_PORTS ({ "y", "[B, H, S, Dv], laid out like q." },
                       { "stats", "[B, H, S, 1]: each query's log-sum-exp." }),
  .attrs = FB_ATTRS (FB_SDPA_ATTRS, FB_SDPA_SCORE_ATTRS, FB_SEED_ATTR, FB_DTYPE_ATTR),
  .infer = sdpa_infer,
  .expand = sdpa_expand,
};

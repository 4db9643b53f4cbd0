/* Rules for attention, its softmax and its rotary embedding. */
#include "interop/frontend/import/translate.h"

#include <math.h>

#define FIRST_WITH_RAGGED_OFFSETS 12000

static FbPart *
read_stats (FbTranslation *t, FbPart *whole)
{
  FbPart *stats = fb_part_output (t, whole, "stats");
  if (fb_json_as_bool (fb_rule_key (t, "stats_use_log2"), FALSE))
    stats = fb_part_binary (t, "div", stats, fb_part_number (t, G_LN2));
  return stats;
}

void
fb_rule_softmax (FbTranslation *t)
{
  FbPart *y = fb_part_new (t, "softmax", "x", fb_rule_input (t, "P"), "sink",
                           fb_part_broadcast (fb_rule_input (t, "SINK"), G_MAXUINT), NULL);

  fb_rule_ignore (t, "use_stats", "use_M_Zinv", NULL);
  fb_rule_give (t, "S", fb_part_copy (t, y, "axis", "axis"));
  fb_rule_give (t, "Stats", read_stats (t, y));
  fb_rule_give (t, "Max", fb_part_output (t, y, "max"));
  fb_rule_give (t, "Sum_exp", fb_part_output (t, y, "sum_exp"));
}

/* Each head's slope times the key's distance from the query. Heads past the last power of two take
 * the slopes that lie between the first ones. */
static FbPart *
alibi (FbTranslation *t)
{
  FbType q = fb_rule_input_type (t, "Q"), k = fb_rule_input_type (t, "K");
  gint64 heads = CLAMP (q.shape[1], 1, 4096), power = (gint64)1 << (g_bit_storage (heads) - 1);
  FbPart *slopes = fb_part_new (t, "constant", NULL);

  for (gint64 h = 0; h < heads; h++) {
    double step = h < power ? (double)(h + 1) : (double)(h - power) + 0.5;
    fb_json_push (slopes->attrs, "value", fb_json_real (exp2 (-8 * step / (double)power)));
  }

  FbType rows = FB_TYPE (FB_F32, 1, 1, MAX (q.shape[2], 1), 1);
  FbType columns = FB_TYPE (FB_F32, 1, 1, 1, MAX (k.shape[2], 1));
  FbPart *distance =
    fb_part_binary (t, "sub", fb_part_range (t, &columns, 0, 1), fb_part_range (t, &rows, 0, 1));
  return fb_part_binary (t, "mul", distance,
                         fb_part_reshape (t, slopes, 4, (gint64[]){ 1, heads, 1, 1 }));
}

static FbPart *
bias (FbTranslation *t)
{
  FbPart *given = fb_part_broadcast (fb_rule_input (t, "Bias"), G_MAXUINT);
  if (!fb_json_as_bool (fb_rule_key (t, "alibi_mask"), FALSE))
    return given;
  return given ? fb_part_binary (t, "add", given, alibi (t)) : alibi (t);
}

/* Frontends up to 1.9 have flags and a length where later ones have a band, and some have both. */
static void
set_masks (FbTranslation *t, FbPart *y)
{
  gboolean causal = fb_json_as_bool (fb_rule_key (t, "causal_mask"), FALSE);
  gboolean from_end = fb_json_as_bool (fb_rule_key (t, "causal_mask_bottom_right"), FALSE);
  const char *alignment = fb_rule_word (t, "diagonal_alignment");
  JsonNode *right = fb_rule_key (t, "right_bound");

  if (fb_json_as_int (right, 0) != 0)
    fb_part_copy (t, y, "window_right", "right_bound");
  else if (right || causal || from_end)
    fb_part_set (y, "causal", fb_json_bool (TRUE));
  fb_part_copy (t, y, "window", "sliding_window_length");
  fb_part_copy (t, y, "window", "left_bound");
  if (*alignment ? g_str_equal (alignment, "BOTTOM_RIGHT") : from_end)
    fb_part_set (y, "align", fb_json_string ("bottom_right"));
}

static void
wire_lengths (FbTranslation *t, FbPart *y)
{
  FbPart *queries = fb_rule_input (t, "SEQ_LEN_Q"), *keys = fb_rule_input (t, "SEQ_LEN_KV");

  fb_part_wire (y, "seq_len_q", fb_part_reshape (t, queries, 1, (gint64[]){ -1 }));
  fb_part_wire (y, "seq_len_kv", fb_part_reshape (t, keys, 1, (gint64[]){ -1 }));
  if ((queries || keys)
      && fb_json_get_int (t->graph, "cudnn_frontend_version", 0) < FIRST_WITH_RAGGED_OFFSETS)
    fb_rule_note (t,
                  "logs of frontends before 1.20 leave out ragged offsets, so q, k and v are "
                  "taken to be dense. If the program packs its sequences, this is another graph");
}

static gboolean
is_ragged (const FbTranslation *t, const char *port)
{
  return fb_translate_is_ragged (fb_foreign_input (t->node, port));
}

static FbPart *
swap_heads_and_tokens (FbTranslation *t, FbPart *x)
{
  return fb_part_set (fb_part_unary (t, "transpose", x), "perm",
                      fb_json_ints ((gint64[]){ 0, 2, 1, 3 }, 4));
}

/* [B, H, S, D] as @batch entries of more or fewer tokens. */
static FbPart *
regroup (FbTranslation *t, FbPart *x, gint64 batch, gint64 heads, gint64 depth)
{
  FbPart *by_token = swap_heads_and_tokens (t, x);

  return swap_heads_and_tokens (
    t, fb_part_reshape (t, by_token, 4, (gint64[]){ batch, -1, heads, depth }));
}

/* A ragged tensor is declared with room for B sequences of the longest length. Ours is that memory,
 * as one batch entry. */
static FbPart *
read_matrix (FbTranslation *t, const char *port, gboolean end_to_end)
{
  const guint batch_and_heads = 3;
  FbType type = fb_rule_input_type (t, port);
  FbPart *x = fb_rule_input (t, port);

  if (end_to_end && x)
    return regroup (t, x, 1, type.shape[1], type.shape[3]);
  /* A gradient has the declared shape. */
  return g_str_equal (port, "Q") || fb_foreign_input (t->node, "dO")
           ? x
           : fb_part_broadcast (x, batch_and_heads);
}

/* The offsets are data, which no log holds. */
static FbPart *
read_offsets (FbTranslation *t, const char *port, const char *of)
{
  FbType type = fb_rule_input_type (t, of), list = FB_TYPE (FB_I32, type.shape[0] + 1);
  FbPart *given = fb_rule_input (t, port);

  return given ? given : fb_part_range (t, &list, 0, type.shape[2]);
}

/* The op @op, with what both kinds of attention have. */
static FbPart *
attention (FbTranslation *t, const char *op, gboolean end_to_end)
{
  FbType q = fb_rule_input_type (t, "Q");
  gboolean is_paged = fb_foreign_input (t->node, "Page_table_K") != NULL;
  FbPart *y = fb_part_new (t, op, "q", read_matrix (t, "Q", end_to_end), "k",
                           read_matrix (t, "K", end_to_end && !is_paged), "v",
                           read_matrix (t, "V", end_to_end && !is_paged), NULL);

  /* Unlike ours, the frontend's attention does not scale unless it is told to. */
  double scale = fb_rule_f32 (t, "attn_scale_value", 1);
  if (fb_foreign_input (t->node, "Attn_scale"))
    scale = fb_rule_scalar (t, "Attn_scale", "scale",
                            q.rank > 0 ? 1 / sqrt ((double)q.shape[q.rank - 1]) : 1);
  fb_part_set (y, "scale", fb_json_real (scale));

  if (fb_foreign_input (t->node, "Block_mask"))
    fb_rule_lack (t, "block mask in attention");
  if (fb_foreign_input (t->node, "Dropout_mask"))
    fb_rule_lack (t, "port for a mask of dropout in attention");
  wire_lengths (t, y);
  set_masks (t, y);
  fb_rule_ignore (t, "generate_stats", "is_inference", "padding_mask", "max_seq_len_kv",
                  "max_total_seq_len_q", "max_total_seq_len_kv", "mma_core_mode", "implementation",
                  "is_mxfp8", "unfuse_fma", "rescale_threshold", NULL);
  /* PyTorch passes these even with a probability of 0. */
  fb_rule_input (t, "Seed");
  fb_rule_input (t, "Offset");
  return y;
}

void
fb_rule_attention_fp8 (FbTranslation *t)
{
  static const char *const scales[][2] = {
    { "descale_q", "Descale_Q" }, { "descale_k", "Descale_K" }, { "descale_v", "Descale_V" },
    { "descale_s", "Descale_S" }, { "scale_s", "Scale_S" },     { "scale_o", "Scale_O" },
  };
  FbPart *y = attention (t, "sdpa_fp8", FALSE);

  if (fb_rule_f32 (t, "dropout_probability", 0) != 0
      || fb_json_as_bool (fb_rule_key (t, "alibi_mask"), FALSE))
    fb_rule_lack (t, "dropout or ALiBi in FP8 attention");
  for (gsize i = 0; i < G_N_ELEMENTS (scales); i++)
    fb_part_wire (y, scales[i][0], fb_rule_input (t, scales[i][1]));
  fb_rule_give (t, "O", y);
  fb_rule_give (t, "Stats", read_stats (t, y));
  fb_rule_give (t, "Amax_S", fb_part_output (t, y, "amax_s"));
  fb_rule_give (t, "Amax_O", fb_part_output (t, y, "amax_o"));
}

static void
wire_pages (FbTranslation *t, FbPart *y)
{
  FbPart *keys = fb_rule_input (t, "Page_table_K"), *values = fb_rule_input (t, "Page_table_V");

  if (!keys != !values)
    fb_rule_lack (t, "attention with pages for only one of k and v");
  if (is_ragged (t, "Page_table_K") || is_ragged (t, "Page_table_V"))
    fb_rule_lack (t, "ragged page tables");
  fb_part_wire (y, "page_table", keys);
  fb_part_wire (y, "page_table_v", values);
}

static gboolean
lies_end_to_end (const FbTranslation *t)
{
  return is_ragged (t, "Q") || is_ragged (t, "K") || is_ragged (t, "V");
}

/* The op @op, with all the inputs and attributes of sdpa. */
static FbPart *
full_attention (FbTranslation *t, const char *op)
{
  double dropout = fb_rule_f32 (t, "dropout_probability", 0);
  gboolean end_to_end = lies_end_to_end (t);
  FbPart *y = attention (t, op, end_to_end), *added = bias (t);

  fb_part_wire (y, "bias", added);
  fb_part_wire (y, "sink", fb_rule_input (t, "SINK_TOKEN"));
  wire_pages (t, y);
  if (dropout != 0) {
    fb_part_set (y, "dropout", fb_json_real (dropout));
    fb_rule_note (t, "Fuseboard's dropout drops other weights than cuDNN's random numbers would");
  }
  if (end_to_end) {
    t->takes_ragged = TRUE;
    fb_part_wire (y, "offsets_q", read_offsets (t, "CU_SEQ_LEN_Q", "Q"));
    if (!fb_foreign_input (t->node, "Page_table_K"))
      fb_part_wire (y, "offsets_kv", read_offsets (t, "CU_SEQ_LEN_KV", "K"));
    if (added)
      fb_rule_lack (t, "bias for each sequence of ragged attention");
    if (!fb_foreign_input (t->node, "CU_SEQ_LEN_Q"))
      fb_rule_note (t, "the ragged offsets are not in the file, so each sequence is given its full "
                       "room. Fuseboard's offsets count tokens, not elements");
  }
  return y;
}

/* Gives @x, which has the batch and the heads of the input @like, and @depth. */
static void
give_matrix (FbTranslation *t, const char *port, FbPart *x, const char *like, gint64 depth)
{
  FbType type = fb_rule_input_type (t, like);

  fb_rule_give (t, port,
                lies_end_to_end (t) ? regroup (t, x, type.shape[0], type.shape[1], depth) : x);
}

void
fb_rule_attention (FbTranslation *t)
{
  if (fb_foreign_input (t->node, "Descale_Q")) {
    fb_rule_attention_fp8 (t);
    return;
  }

  FbPart *y = full_attention (t, "sdpa");
  give_matrix (t, "O", y, "Q", fb_rule_input_type (t, "V").shape[3]);
  give_matrix (t, "Stats", read_stats (t, y), "Q", 1);
}

void
fb_rule_attention_backward (FbTranslation *t)
{
  static const char *const saved[][2] = { { "y", "O" }, { "dy", "dO" }, { "stats", "Stats" } };
  FbPart *dq = full_attention (t, "sdpa_backward");
  gint64 depth = fb_rule_input_type (t, "Q").shape[3];

  for (gsize i = 0; i < G_N_ELEMENTS (saved); i++)
    fb_part_wire (dq, saved[i][0], read_matrix (t, saved[i][1], lies_end_to_end (t)));
  if (fb_foreign_output (t->node, "dBias")
      && fb_json_as_bool (fb_rule_key (t, "alibi_mask"), FALSE))
    fb_rule_lack (t, "gradient of a bias beside ALiBi");
  fb_rule_ignore (t, "is_deterministic_algorithm", NULL);
  give_matrix (t, "dQ", dq, "Q", depth);
  give_matrix (t, "dK", fb_part_output (t, dq, "dk"), "K", depth);
  give_matrix (t, "dV", fb_part_output (t, dq, "dv"), "V", fb_rule_input_type (t, "V").shape[3]);
  fb_rule_give (t, "dBias", fb_part_output (t, dq, "dbias"));
  fb_rule_give (t, "DSINK_TOKEN", fb_part_output (t, dq, "dsink"));
}

/* Turns the halves of the last rope_dim entries of x [B, H, S, D]. Row s of FREQS starts with the
 * angles for position s. */
static void
rotate (FbTranslation *t, const char *input, const char *output, gboolean backwards)
{
  FbType type = fb_rule_input_type (t, input), table = fb_rule_input_type (t, "FREQS");
  gint64 depth = type.shape[3], width = fb_json_as_int (fb_rule_key (t, "rope_dim"), 0);
  double scale = fb_rule_f32 (t, "output_scale", 1);

  width = width > 0 ? width : depth;
  if (type.rank != 4 || table.rank != 4 || width > depth || width % 2 != 0) {
    fb_rule_lack (t, "RoPE but for [B, H, S, D], with angles [S, 1, 1, an even rope_dim]");
    return;
  }

  FbPart *x = fb_rule_input (t, input);
  FbPart *rows = fb_part_slice (t, fb_rule_input (t, "FREQS"), 0, 0, type.shape[2]);
  FbPart *angles = fb_part_reshape (t, fb_part_slice (t, rows, 3, 0, width / 2), 4,
                                    (gint64[]){ 1, 1, type.shape[2], width / 2 });
  FbPart *y = fb_part_new (
    t, "rope", "x", width < depth ? fb_part_slice (t, x, 3, depth - width, depth) : x, "cos",
    fb_part_unary (t, "cos", angles), "sin",
    fb_part_unary (t, "sin", backwards ? fb_part_unary (t, "neg", angles) : angles), NULL);

  if (width < depth) {
    y = fb_part_new (t, "concat", "x0", fb_part_slice (t, x, 3, 0, depth - width), "x1", y, NULL);
    fb_part_set (y, "axis", fb_json_int (3));
  }
  fb_rule_give (t, output,
                scale == 1 ? y : fb_part_binary (t, "mul", y, fb_part_number (t, scale)));
}

void
fb_rule_rope (FbTranslation *t)
{
  rotate (t, "INPUT", "OUTPUT", FALSE);
}

void
fb_rule_rope_backward (FbTranslation *t)
{
  rotate (t, "DY", "DX", TRUE);
}

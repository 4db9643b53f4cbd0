/* Mixture of experts. */
#include "ops/call.h"

enum { TOKEN, WEIGHT, OFFSET, INDEX, KS, BIAS };

static gboolean
need_wired (FbCall *call, int slot, const char *mode)
{
  if (fb_in (call, slot))
    return fb_need_indices (call, slot);
  return fb_refuse_input (call, slot, "Wire it, for instance from moe_routing.",
                          "the mode %s needs the input %s.", mode, fb_say_port (call, slot));
}

static gboolean
check_operands (FbCall *call)
{
  const FbType *token = fb_in (call, TOKEN), *weight = fb_in (call, WEIGHT);

  if (!fb_need_rank (call, TOKEN, 2, 3, "[1, T, K] or [T, K]")
      || !fb_need_rank (call, WEIGHT, 3, 3, "[E, K, N]") || !fb_need_indices (call, OFFSET)
      || !fb_need_vector (call, OFFSET, -1, "group"))
    return FALSE;

  gint64 k = token->shape[token->rank - 1], groups = fb_type_count (fb_in (call, OFFSET));
  if (token->rank == 3 && token->shape[0] != 1)
    return fb_refuse_input (call, TOKEN, "Fold the batch into the tokens?",
                            "%s, but must be [1, T, K] or [T, K].", fb_say_input (call, TOKEN))
           || fb_offer_insert (call, TOKEN, "reshape", "shape",
                               fb_json_ints ((gint64[]){ -1, k }, 2));
  if (weight->shape[1] != k)
    return fb_refuse_input (call, WEIGHT,
                            weight->shape[2] == k
                              ? "Transpose weight?"
                              : fb_say (call, "Give weight the shape [E, %" PRId64 ", N].", k),
                            "%s and %s, but token's last axis must equal weight's second.",
                            fb_say_input (call, TOKEN), fb_say_input (call, WEIGHT))
           || (weight->shape[2] == k && fb_offer_insert (call, WEIGHT, "transpose", NULL, NULL));
  FbType per_expert = FB_TYPE (FB_F32, weight->shape[0], weight->shape[2]);
  if (fb_in (call, BIAS) && !fb_type_same_shape (fb_in (call, BIAS), &per_expert))
    return fb_refuse_input (
      call, BIAS, fb_say (call, "Give it the shape %s.", fb_say_shape (call, &per_expert)),
      "%s and %s, but each expert needs a bias for each column.", fb_say_input (call, WEIGHT),
      fb_say_input (call, BIAS));
  if (groups % weight->shape[0] != 0)
    return fb_refuse_input (call, OFFSET,
                            "Give each group its first row, with no entry for the end.",
                            "first_token_offset has %" PRId64 " entries, which is no multiple of "
                            "weight's %" PRId64 " experts.",
                            groups, weight->shape[0]);
  return TRUE;
}

static gboolean
grouped_infer (FbCall *call)
{
  FbGroupedMode mode = fb_arg (call, "mode")->whole;
  gint64 top_k = fb_arg (call, "top_k")->whole;
  FbType y = *fb_in (call, TOKEN);

  if (!check_operands (call) || !fb_need_at_least (call, "top_k", 1))
    return FALSE;

  gint64 *rows = &y.shape[y.rank - 2];
  if (mode == FB_GROUPED_GATHER) {
    if (!need_wired (call, INDEX, "gather") || !fb_need_vector (call, INDEX, -1, "row"))
      return FALSE;
    *rows = fb_type_count (fb_in (call, INDEX));
  }
  for (int slot = INDEX; mode == FB_GROUPED_SCATTER && slot <= KS; slot++)
    if (!need_wired (call, slot, "scatter") || !fb_need_vector (call, slot, *rows, "row of token"))
      return FALSE;
  if (mode == FB_GROUPED_SCATTER && *rows % top_k != 0)
    return fb_refuse_attr (
      call, "top_k", "Use the top_k of the routing.",
      "token has %" PRId64 " rows, which is no multiple of top_k, %" PRId64 ".", *rows, top_k);

  y.dtype = fb_dtype_product (fb_call_promote (call, TOKEN, WEIGHT));
  y.shape[y.rank - 1] = fb_in (call, WEIGHT)->shape[2];
  return fb_give (call, 0, &y);
}

/* The expert of each row of the result of @product: that of the last group to start by it. */
static FbValue *
find_experts (FbBuilder *b, const FbPrim *product)
{
  FbValue *const *in = product->operands;
  const FbType *y = &product->outputs[0]->type;
  FbValue *has_started = fb_binary (b, FB_FN_LE, in[OFFSET], fb_positions (b, y, 0));
  FbValue *count = fb_reshape (b, fb_reduce (b, FB_REDUCE_SUM, has_started, 1U << 1), 1, y->shape);
  FbValue *group = fb_binary (b, FB_FN_SUB, count, fb_whole (b, FB_I64, 1));
  FbValue *expert =
    fb_binary (b, FB_FN_MOD, group, fb_whole (b, FB_I64, in[WEIGHT]->type.shape[0]));

  if (!in[KS])
    return expert;

  FbValue *first =
    fb_binary (b, FB_FN_MUL, in[INDEX], fb_whole (b, FB_I64, product->params.grouped.top_k));
  return fb_scatter (b, expert, fb_binary (b, FB_FN_ADD, first, in[KS]), expert, 0, FALSE,
                     FB_INDICES_VALID);
}

static void
grouped_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  FbGroupedMode mode = fb_arg (call, "mode")->whole;
  const FbType *token = &in[TOKEN]->type, *y = &call->out[0].type;
  FbValue *operands[] = {
    fb_shaped (b, in[TOKEN], 2, token->shape + token->rank - 2),
    in[WEIGHT],
    fb_along (b, in[OFFSET], 1, 0),
    mode == FB_GROUPED_NONE ? NULL : fb_along (b, in[INDEX], 1, 0),
    mode == FB_GROUPED_SCATTER ? fb_along (b, in[KS], 1, 0) : NULL,
  };
  FbValue *rows = fb_grouped_matmul (b, operands, mode, fb_arg (call, "top_k")->whole);

  if (in[BIAS])
    rows = fb_binary (b, FB_FN_ADD, rows,
                      fb_gather (b, in[BIAS], find_experts (b, rows->prim), 0, FB_INDICES_VALID));
  *out = fb_shaped (b, fb_settle (call, b, rows), y->rank, y->shape);
}

const FbOp fb_op_moe_grouped_matmul = {
  .name = "moe_grouped_matmul",
  .category = "Matmul",
  .summary = "Multiplies each group of rows by its own expert's weights.",
  .formula = "none: y[r] = token[r] · W\n"
             "gather: y[r] = token[token_index[r]] · W\n"
             "scatter: y[token_index[r] · top_k + token_ks[r]] = token[r] · W",
  .help = "Group g has the rows r from its offset up to the next group's, or to the end, and its W "
          "is weight[g mod E]. A group may be empty. The run fails, naming the entry, if the "
          "offsets do not start at 0, fall or pass the last row, if an index or k is out of range, "
          "or if two rows are scattered to one place.",
  .keywords = "moe mixture experts grouped_mm gemm ragged_dot",
  .inputs = FB_PORTS (
    { "token", "[1, T, K] or [T, K]" }, { "weight", "[E, K, N]" },
    { "first_token_offset", "Each group's first row: i32 or i64, [G] or [G, 1, 1]. E divides G." },
    { "token_index", "For gather and scatter: each row's token, [R] or [1, R, 1].",
      .optional = TRUE },
    { "token_ks", "For scatter: which of its token's top_k places each row takes.",
      .optional = TRUE },
    { "bias", "[E, N]: each row gets its expert's added.", .optional = TRUE }),
  .outputs = FB_PORTS ({ "y", "[1, R, N] or [R, N], as token is. R is T, except in gather." }),
  .attrs = FB_ATTRS (
    { "mode", FB_ATTR_CHOICE, "How rows of token map to rows of y.", "\"none\"", .shown = TRUE,
      .choices = FB_CHOICES ("none", "gather", "scatter") },
    { "top_k", FB_ATTR_WHOLE, "For scatter: how many rows each token has.", "1", .shown = TRUE },
    FB_DTYPE_ATTR),
  .infer = grouped_infer,
  .expand = grouped_expand,
};

static gboolean
routing_infer (FbCall *call)
{
  const FbType *scores = fb_in (call, 0);
  gint64 top_k = fb_arg (call, "top_k")->whole;

  if (!fb_need_rank (call, 0, 2, 2, "[T, E]") || !fb_need_at_least (call, "top_k", 1))
    return FALSE;

  gint64 tokens = scores->shape[0], experts = scores->shape[1];
  if (top_k > experts)
    return fb_refuse_attr (call, "top_k", "Choose fewer.",
                           "top_k is %" PRId64 ", but %s, with %" PRId64 " experts.", top_k,
                           fb_say_input (call, 0), experts)
           || fb_offer_attr (call, "top_k", fb_json_int (experts));
  if (tokens * top_k > G_MAXINT32)
    return fb_refuse (call, "Route fewer tokens at a time.",
                      "%" PRId64 " tokens times top_k are more rows than i32 can count.", tokens);

  FbType rows = { FB_I32, 1, { tokens * top_k } };
  return fb_give (call, 0, &(FbType){ FB_I32, 1, { experts } }) && fb_give (call, 1, &rows)
         && fb_give (call, 2, &rows)
         && fb_give (call, 3, &(FbType){ fb_call_promote (call, 0, 0), 2, { tokens, top_k } })
         && fb_give (call, 4, &(FbType){ FB_I32, 2, { tokens, top_k } });
}

static void
routing_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  FbPrim *routing = fb_routing (b, in[0], fb_arg (call, "top_k")->whole);

  memcpy (out, routing->outputs, routing->n_outputs * sizeof *out);
}

const FbOp fb_op_moe_routing = {
  .name = "moe_routing",
  .category = "Matmul",
  .summary = "Sends each token to the experts with its highest scores.",
  .help = "There is a row for each token and chosen expert, sorted by expert and then by token. Of "
          "equal scores the lower expert wins, and NaN beats all. The first three outputs go to "
          "the ports of the same names on moe_grouped_matmul.",
  .keywords = "moe topk router gating dispatch argmax",
  .inputs = FB_PORTS ({ "scores", "[T, E]" }),
  .outputs =
    FB_PORTS ({ "first_token_offset", "i32 [E]: each expert's first row." },
              { "token_index", "i32 [T · top_k]: each row's token." },
              { "token_ks", "i32 [T · top_k]: 0 for the token's best expert, 1 for the next." },
              { "top_scores", "[T, top_k]: the chosen scores, falling." },
              { "top_indices", "i32 [T, top_k]: the experts that have those scores." }),
  .attrs = FB_ATTRS (
    { "top_k", FB_ATTR_WHOLE, "How many experts a token gets.", .required = TRUE, .shown = TRUE },
    FB_DTYPE_ATTR),
  .starter = "{\"top_k\": 2}",
  .infer = routing_infer,
  .expand = routing_expand,
};

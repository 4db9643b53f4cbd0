#include "plan/attention-access.h"

enum { HEADS = 1 };

FbIndirection
fb_prim_indirection (const FbPrim *prim)
{
  return prim->kind == FB_PRIM_GATHER ? prim->params.indirection : FB_DIRECT;
}

static int
token_axis (int slot)
{
  return 5 - fb_attention_depth_axis (slot);
}

/* Whether the heads of each token lie together, and 32 bits can count the cells. */
static gboolean
is_by_token (const FbType *type, int tokens)
{
  return (type->shape[HEADS] == 1 || type->strides[HEADS] < type->strides[tokens])
         && type->shape[tokens] * type->strides[tokens] <= G_MAXINT32;
}

static const char *
ragged_obstacle (const FbPrim *prim)
{
  FbValue *const *in = prim->operands, *y = prim->outputs[FB_ATTENTION_Y];
  gboolean is_packed = y && is_by_token (&y->type, 2) && fb_type_is_dense (&y->type);

  for (int slot = 0; slot < prim->n_operands; slot++) {
    if (!in[slot])
      continue;
    if (fb_attention_is_per_score (slot) && fb_type_count (&in[slot]->type) > 1)
      return "cuDNN takes a bias or a mask for each sequence, and not for each pair of ragged "
             "tokens";
    if (fb_attention_is_matrix (slot) && (slot == FB_ATTENTION_Q || in[FB_ATTENTION_OFFSETS_KV]))
      is_packed &= is_by_token (&in[slot]->type, token_axis (slot));
  }
  for (int slot = FB_ATTENTION_STATS; slot <= FB_ATTENTION_SUM_EXP; slot++)
    if (prim->outputs[slot])
      return "cuDNN is not asked for the stats of ragged attention";
  return is_packed ? NULL
                   : "cuDNN takes ragged tensors with the heads of a token together, as the "
                     "transpose of [1, T, H, D] has them, and with under 2^31 cells";
}

const char *
fb_access_obstacle (const FbPrim *attention)
{
  FbValue *const *in = attention->operands;
  gint64 page_size = in[FB_ATTENTION_V]->type.shape[2];

  for (int slot = FB_ATTENTION_LEN_Q; slot <= FB_ATTENTION_OFFSETS_KV; slot++)
    if (in[slot] && (in[slot]->type.dtype != FB_I32 || !fb_type_is_dense (&in[slot]->type)))
      return "cuDNN takes lengths, page tables and offsets only as i32, without gaps";
  if (in[FB_ATTENTION_PAGES_K] && (page_size & (page_size - 1)))
    return "cuDNN takes only pages whose size is a power of two";
  if (in[FB_ATTENTION_Q] == in[FB_ATTENTION_V])
    return "cuDNN sees q and v in different shapes here, so one tensor cannot be both";
  return in[FB_ATTENTION_OFFSETS_Q] ? ragged_obstacle (attention) : NULL;
}

static FbValue *
add_access (FbBuilder *b, FbIndirection kind, FbValue *x, FbValue *table, FbValue *lengths,
            const FbType *type)
{
  FbPrim *prim = fb_builder_append (b, FB_PRIM_GATHER, fb_dtype_compute (type->dtype),
                                    (FbValue *[]){ x, table, lengths }, 3);
  FbType offsets = FB_TYPE (FB_I32, table->type.shape[0], 1, 1, 1);

  prim->params.indirection = kind;
  if (kind == FB_RAGGED || kind == FB_RAGGED_RESULT)
    fb_builder_add_output (b, prim, 1, &offsets)->is_kept = TRUE;
  return fb_builder_add_output (b, prim, 0, type);
}

void
fb_access_operands (FbBuilder *b, const FbPrim *attention, FbValue **in)
{
  FbAttentionShape shape = fb_attention_shape (attention);
  FbType lengths = FB_TYPE (FB_I32, shape.sequences, 1, 1, 1);

  for (int side = 0; side < 2; side++)
    if (in[FB_ATTENTION_OFFSETS_Q + side])
      in[FB_ATTENTION_LEN_Q + side] =
        add_access (b, FB_RAGGED_LENGTHS, in[FB_ATTENTION_LEN_Q + side],
                    in[FB_ATTENTION_OFFSETS_Q + side], NULL, &lengths);
  for (int slot = FB_ATTENTION_Q; slot <= FB_ATTENTION_V; slot++) {
    gboolean is_q = slot == FB_ATTENTION_Q, is_k = slot == FB_ATTENTION_KT;
    FbValue *offsets = in[is_q ? FB_ATTENTION_OFFSETS_Q : FB_ATTENTION_OFFSETS_KV];
    FbValue *pages = is_q ? NULL : in[is_k ? FB_ATTENTION_PAGES_K : FB_ATTENTION_PAGES_V];
    FbType batch = in[slot]->type;

    batch.shape[0] = shape.sequences;
    batch.shape[token_axis (slot)] = is_q ? shape.queries : shape.keys;
    fb_type_set_layout (&batch, FB_ROW_MAJOR);
    if (pages)
      in[slot] = add_access (b, is_k ? FB_PAGED_KEYS : FB_PAGED_VALUES, in[slot], pages,
                             in[FB_ATTENTION_LEN_KV], &batch);
    else if (offsets)
      in[slot] = add_access (b, FB_RAGGED, in[slot], offsets, NULL, &batch);
  }
}

FbValue *
fb_access_result (FbBuilder *b, const FbPrim *attention, FbValue *const *in, FbValue *y)
{
  return in[FB_ATTENTION_OFFSETS_Q]
           ? add_access (b, FB_RAGGED_RESULT, y, in[FB_ATTENTION_OFFSETS_Q], in[FB_ATTENTION_LEN_Q],
                         &attention->outputs[FB_ATTENTION_Y]->type)
           : y;
}

/* ONNX's Attention and RotaryEmbedding, from opset 23. */
#include "interop/onnx/private.h"

#include <math.h>

/* [B, S, H·D] as [B, H, S, D]. */
static FbSym *
split_heads (FbForeignOp *op, FbSym *x, const char *count_name)
{
  const FbSymInt *count = fb_foreign_size (op, count_name);

  if (x->shape.rank != 3)
    return x;
  if (!count)
    return fb_model_refuse (op->model, "it lacks %s", count_name);
  return fb_sym_swap (fb_sym_reshape (x, FB_SHAPE (op->model, x->shape.at[0], x->shape.at[1], count,
                                                   fb_model_size (op->model, -1))),
                      1, 2);
}

static FbSym *
merge_heads (FbForeignOp *op, FbSym *y)
{
  return op->x->shape.rank == 3 ? fb_sym_flatten (fb_sym_swap (y, 1, 2), 2, 3) : y;
}

static FbSym *
append_to_past (FbForeignOp *op, const char *name, const char *past_name)
{
  FbSym *present = split_heads (op, fb_foreign_term (op, name), "kv_num_heads"),
        *past = fb_foreign_find (op, past_name);

  return past ? fb_sym_join (past, present, 2) : present;
}

static void
hide (FbAttentionParts *parts, FbSym *visible)
{
  parts->mask = parts->mask ? fb_sym_binary ("and", parts->mask, visible) : visible;
}

static void
read_masks (FbForeignOp *op, FbAttentionParts *parts)
{
  FbModel *model = op->model;
  FbSym *mask = fb_foreign_find (op, "attn_mask"), *lengths = fb_foreign_find (op, "lengths");
  FbSym *past = fb_foreign_find (op, "past_key");
  FbShape scores = FB_SHAPE (model, parts->q->shape.at[2], parts->k->shape.at[2]);
  FbSym *keys = fb_sym_positions (model, scores, 1);

  /* A mask that is too short hides the keys beyond it. */
  if (mask && fb_sym_extent (mask, -1)->value > 1
      && fb_sym_extent (mask, -1)->value < scores.at[1]->value) {
    FbShape rest = mask->shape;

    rest.at[rest.rank - 1] = fb_symint_sub (scores.at[1], fb_sym_extent (mask, -1));
    mask = fb_sym_join (
      mask,
      fb_sym_full (fb_sym_real (model, mask->dtype == FB_BOOL ? 0 : -INFINITY), mask->dtype, rest),
      -1);
  }
  *(mask && mask->dtype == FB_BOOL ? &parts->mask : &parts->bias) = mask;
  if (lengths)
    hide (parts, fb_sym_binary ("lt", keys, fb_sym_along (lengths, 0, 4)));
  if (fb_foreign_int (op, "is_causal", 0)) {
    FbSym *n_past = fb_sym_size (model, past ? past->shape.at[2] : model->zero);

    if (lengths)
      fb_model_refuse (model, "it has both is_causal and nonpad_kv_seqlen");
    hide (parts, fb_sym_binary (
                   "le", keys, fb_sym_binary ("add", fb_sym_positions (model, scores, 0), n_past)));
  }
}

static void
attend (FbForeignOp *op)
{
  FbAttentionParts parts = { split_heads (op, op->x, "q_num_heads"),
                             append_to_past (op, "k", "past_key"),
                             append_to_past (op, "v", "past_value") };

  fb_foreign_ignore (op, "softmax_precision qk_matmul_output_mode");
  read_masks (op, &parts);
  parts.softcap = fb_foreign_real (op, "softcap", 0);
  parts.scale = fb_foreign_has (op, "scale")
                  ? fb_foreign_real (op, "scale", 1)
                  : 1 / sqrt ((double)fb_symint_fix (parts.q->shape.at[3]));
  fb_foreign_give (op, merge_heads (op, fb_sym_attention (&parts)));
  fb_foreign_give (op, parts.k);
  fb_foreign_give (op, parts.v);
}

static FbSym *
read_angles (FbForeignOp *op, const char *name, const FbSymInt *width)
{
  FbSym *table = fb_foreign_term (op, name), *positions = fb_foreign_find (op, "position_ids");

  table = fb_sym_narrow (table, -1, op->model->zero, fb_symint_over (width, 2), 1);
  return fb_sym_unsqueeze (positions ? fb_sym_gather (table, positions, 0) : table, 1);
}

static void
rotate (FbForeignOp *op)
{
  FbSym *x = split_heads (op, op->x, "num_heads");
  const FbSymInt *all = x->shape.at[3], *width = fb_foreign_size (op, "rotary_embedding_dim");

  width = width && width->value ? width : all;

  FbSym *cos = read_angles (op, "cos", width), *sin = read_angles (op, "sin", width);
  FbSym *turned = fb_sym_rope (fb_sym_narrow (x, 3, op->model->zero, width, 1), cos, sin,
                               fb_foreign_int (op, "interleaved", 0) != 0);

  fb_foreign_give (
    op, merge_heads (
          op, fb_sym_join (turned, fb_sym_narrow (x, 3, width, fb_symint_sub (all, width), 1), 3)));
}

const FbForeignRule fb_onnx_attention[] = {
  { "Attention", attend, NULL, "x k v attn_mask past_key past_value lengths" },
  { "RotaryEmbedding", rotate, NULL, "x cos sin position_ids" },
  { NULL },
};

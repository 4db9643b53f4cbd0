/* The whole layers that nn.MultiheadAttention and nn.TransformerEncoderLayer become in inference.
 */
#include "interop/pt2/private.h"

#include <math.h>

enum { MASK_OF_POSITIONS, MASK_OF_PADDING, MASK_OF_ALL };

/* Part @index of the three in the joint projection, as [B, H, S, D]. */
static FbSym *
project (FbForeignOp *op, FbSym *x, int index)
{
  const FbSymInt *width = fb_foreign_shape (op, "embed_dim").at[0];
  const FbSymInt *heads[] = { fb_foreign_shape (op, "num_head num_heads").at[0],
                              fb_model_size (op->model, -1) };
  const FbSymInt *start = fb_symint_times (width, index);
  FbSym *y =
    fb_sym_linear (x, fb_sym_narrow (fb_foreign_term (op, "qkv_weight"), 0, start, width, 1),
                   fb_sym_narrow (fb_foreign_term (op, "qkv_bias"), 0, start, width, 1));

  return fb_sym_swap (fb_sym_reshape (y, fb_shape_splice (op->model, y->shape, 2, 1, 2, heads)), 1,
                      2);
}

static FbSym *
attend (FbForeignOp *op, FbSym *query, FbSym *key, FbSym *value)
{
  FbAttentionParts parts = { project (op, query, 0), project (op, key, 1), project (op, value, 2) };
  FbSym *hidden = fb_foreign_find (op, "mask");

  /* Any value but 0 hides a key, also in a mask of floats. */
  if (fb_foreign_int (op, "mask_type", MASK_OF_ALL) == MASK_OF_PADDING && hidden)
    hidden = fb_sym_reshape (hidden, fb_shape_splice (op->model, hidden->shape, 1, 0, 2, NULL));
  parts.mask = hidden ? fb_sym_binary ("eq", hidden, fb_sym_whole (op->model, 0)) : NULL;
  parts.scale = 1 / sqrt ((double)fb_symint_fix (fb_sym_extent (parts.q, -1)));
  return fb_sym_linear (fb_sym_flatten (fb_sym_swap (fb_sym_attention (&parts), 1, 2), 2, 3),
                        fb_foreign_term (op, "proj_weight"), fb_foreign_term (op, "proj_bias"));
}

static void
multi_head_attention (FbForeignOp *op)
{
  fb_foreign_ignore (op, "need_weights average_attn_weights");
  fb_foreign_give (op, attend (op, fb_foreign_term (op, "query"), fb_foreign_term (op, "key"),
                               fb_foreign_term (op, "value")));
}

static FbSym *
norm (FbForeignOp *op, FbSym *x, int number)
{
  return fb_sym_norm ("layer_norm", x, -1,
                      fb_foreign_term (op, number == 1 ? "norm_weight_1" : "norm_weight_2"),
                      fb_foreign_term (op, number == 1 ? "norm_bias_1" : "norm_bias_2"),
                      fb_foreign_real (op, "eps", 1e-5));
}

static void
encoder_layer (FbForeignOp *op)
{
  gboolean norms_first = fb_foreign_int (op, "norm_first", 0) != 0;
  FbSym *x = fb_foreign_term (op, "src"), *h = norms_first ? norm (op, x, 1) : x;

  x = fb_sym_binary ("add", x, attend (op, h, h, h));
  x = norms_first ? x : norm (op, x, 1);
  h = fb_sym_linear (norms_first ? norm (op, x, 2) : x, fb_foreign_term (op, "ffn_weight_1"),
                     fb_foreign_term (op, "ffn_bias_1"));
  h = fb_sym_unary (fb_foreign_int (op, "use_gelu", 0) ? "gelu" : "relu", h);
  x = fb_sym_binary (
    "add", x,
    fb_sym_linear (h, fb_foreign_term (op, "ffn_weight_2"), fb_foreign_term (op, "ffn_bias_2")));
  fb_foreign_give (op, norms_first ? x : norm (op, x, 2));
}

const FbForeignRule fb_aten_fused[] = {
  { "_native_multi_head_attention", multi_head_attention },
  { "_transformer_encoder_layer_fwd", encoder_layer },
  { NULL },
};

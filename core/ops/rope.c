#include "ops/call.h"

enum { X, COS, SIN };

static gboolean
rope_infer (FbCall *call)
{
  const FbType *x = fb_in (call, X);
  FbType y = *x, half = *x;

  if (x->shape[x->rank - 1] % 2 != 0)
    return fb_refuse_input (call, X, "Slice off the part that is to be rotated.",
                            "%s, but its last axis must be even to form pairs.",
                            fb_say_input (call, X));
  half.shape[x->rank - 1] /= 2;
  y.dtype = fb_dtype_real (fb_call_promote (call, X, X));
  return fb_need_fit (call, COS, &half, "one value per pair")
         && fb_need_fit (call, SIN, &half, "one value per pair") && fb_give_like (call, 0, &y, x);
}

/* The cells of @first and @second by turns along the last axis, in the shape of @y. */
static FbValue *
interleave (FbCall *call, FbBuilder *b, FbValue *first, FbValue *second, const FbType *y)
{
  FbType pairs = y->rank < FB_MAX_RANK ? first->type : FB_TYPE (FB_F32, fb_type_count (y) / 2);

  pairs.shape[pairs.rank++] = 1;
  FbValue *parts[] = { fb_reshape (b, first, pairs.rank, pairs.shape),
                       fb_reshape (b, second, pairs.rank, pairs.shape) };
  return fb_reshape (b, fb_settle (call, b, fb_concat (b, parts, 2, pairs.rank - 1)), y->rank,
                     y->shape);
}

static void
rope_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  gboolean is_interleaved = fb_arg (call, "interleaved")->whole != 0;
  int last = in[X]->type.rank - 1, step = is_interleaved ? 2 : 1;
  gint64 pairs = in[X]->type.shape[last] / 2;
  FbValue *u = fb_narrow (b, in[X], last, 0, step, pairs);
  FbValue *v = fb_narrow (b, in[X], last, is_interleaved ? 1 : pairs, step, pairs);
  FbValue *u_cos = fb_binary (b, FB_FN_MUL, u, in[COS]),
          *v_sin = fb_binary (b, FB_FN_MUL, v, in[SIN]);
  FbValue *v_cos = fb_binary (b, FB_FN_MUL, v, in[COS]),
          *u_sin = fb_binary (b, FB_FN_MUL, u, in[SIN]);
  FbValue *first = fb_binary (b, FB_FN_SUB, u_cos, v_sin);
  FbValue *second = fb_binary (b, FB_FN_ADD, v_cos, u_sin);

  *out = is_interleaved ? interleave (call, b, first, second, &call->out[0].type)
                        : fb_concat (b, (FbValue *[]){ first, second }, 2, last);
}

const FbOp fb_op_rope = {
  .name = "rope",
  .category = "Attention",
  .summary = "Rotates pairs of values by angles that depend on their position.",
  .formula = "(a, b) becomes (a · cos − b · sin, b · cos + a · sin)",
  .help = "a and b are the two halves of the last axis, as in Llama on Hugging Face, or with "
          "interleaved its even and odd cells, as in GPT-J.",
  .keywords = "rotary embedding position RotaryEmbedding apply_rotary_pos_emb rotate_half",
  .inputs = FB_PORTS ({ "x", "[…, D], with D even." }, { "cos", "Broadcasts to […, D / 2]." },
                      { "sin", "Likewise." }),
  .outputs = FB_PORTS ({ "y", "In the dtype, shape and layout of x." }),
  .attrs = FB_ATTRS (
    { "interleaved", FB_ATTR_FLAG, "Whether a pair is two neighbours.", "false", .shown = TRUE },
    FB_DTYPE_ATTR),
  .infer = rope_infer,
  .expand = rope_expand,
};

/* Attention's backward pass as the five matmuls that cuDNN recognises. Its pattern is fixed, down
 * to the order of the masks and to which tensors lie in memory. */
#include "ir/formula.h"
#include "plan/rewriter.h"
#include "plan/spell-attention.h"

enum { HEADS = 1 };

typedef struct {
  FbRewriter *r;
  const FbPrim *prim;
  FbValue **in;
} Speller;

static FbValue *
row_major (FbValue *x)
{
  fb_type_set_layout (&x->type, FB_ROW_MAJOR);
  return x;
}

static FbValue *
in_workspace (FbValue *x)
{
  x->is_scratch = x->is_kept = TRUE;
  return row_major (x);
}

static FbValue *
transposed (FbBuilder *b, FbValue *x)
{
  return fb_transpose (b, x, (int[]){ 0, 1, 3, 2 });
}

/* A matrix of scores as the tensor cores take it from the left. */
static FbValue *
by_key (const Speller *s, FbValue *x)
{
  FbValue *view = transposed (s->r->b, x);

  view->type.dtype = s->prim->params.attention.weights;
  return view;
}

/* cuDNN computes the gradients of q, k and v together, so one that is not wanted needs room too. */
static void
give (const Speller *s, int slot, FbValue *x)
{
  if (s->prim->outputs[slot])
    fb_rewriter_replace (s->r, s->prim->outputs[slot], x);
  else
    in_workspace (x)->type.dtype = s->prim->params.attention.weights;
}

/* Gives @factorsᵀ · @x, summed over the heads that share one of @heads. */
static void
give_by_key (const Speller *s, int slot, FbValue *factors, FbValue *x, gint64 heads)
{
  FbValue *sum = fb_spell_product (s->r->b, by_key (s, factors), x, s->in[FB_ATTENTION_LEN_KV],
                                   NULL, s->in[FB_ATTENTION_LEN_Q]);

  if (heads < sum->type.shape[HEADS]) {
    sum->type.dtype = s->prim->params.attention.weights;
    sum = fb_reduce (s->r->b, FB_REDUCE_SUM, sum, 1U << HEADS);
    sum->type.shape[HEADS] = heads;
  }
  give (s, slot, sum);
}

/* dy · y, over the scale that dropout has put on y. */
static FbValue *
spell_means (const Speller *s)
{
  FbBuilder *b = s->r->b;
  FbValue *terms = row_major (fb_times (b, s->in[FB_ATTENTION_DY], s->in[FB_ATTENTION_SAVED_Y]));
  FbValue *sums = fb_reduce (b, FB_REDUCE_SUM, terms, 1U << 3);

  return in_workspace (
    fb_times (b, sums, fb_real (b, FB_F32, 1 / s->prim->params.attention.value_scale)));
}

static void
spell (const Speller *s)
{
  FbBuilder *b = s->r->b;
  FbValue *const *in = s->in, *len_q = in[FB_ATTENTION_LEN_Q], *len_kv = in[FB_ATTENTION_LEN_KV];
  const FbAttention *how = &s->prim->params.attention;
  const FbValue *d_bias = s->prim->outputs[FB_ATTENTION_DBIAS];
  FbValue *means = spell_means (s), *mask = in[FB_ATTENTION_WEIGHT_SCALE];
  FbValue *scale = how->value_scale != 1 ? fb_real (b, FB_F32, how->value_scale) : NULL;
  FbValue *weights = fb_unary (b, FB_FN_EXP, fb_spell_scores (b, s->prim, in, FB_SPELLING_CUDNN));
  FbValue *g, *dq;

  give_by_key (s, FB_ATTENTION_DV, fb_times (b, fb_times (b, weights, mask), scale),
               in[FB_ATTENTION_DY], in[FB_ATTENTION_V]->type.shape[HEADS]);
  g = fb_spell_product (b, in[FB_ATTENTION_DY], in[FB_ATTENTION_V], len_q, len_kv, NULL);
  g = fb_times (b, fb_times (b, fb_minus (b, fb_times (b, g, mask), means), weights), scale);
  if (d_bias)
    give (s, FB_ATTENTION_DBIAS,
          fb_reduce (b, FB_REDUCE_SUM, g, fb_repeated_axes (&d_bias->type, &g->type)));
  g = fb_times (b, g, fb_real (b, FB_F32, how->scale));
  give_by_key (s, FB_ATTENTION_DK, g, in[FB_ATTENTION_Q], in[FB_ATTENTION_KT]->type.shape[HEADS]);

  /* Without a sum of its own in memory, cuDNN stores the scores' gradient, as it must for a bias.
   */
  dq = fb_spell_product (b, g, transposed (b, in[FB_ATTENTION_KT]), len_q, NULL, len_kv);
  give (s, FB_ATTENTION_DQ, d_bias ? dq : fb_unary (b, FB_FN_IDENTITY, in_workspace (dq)));
}

FbProgram *
fb_spell_attention_backward (const FbProgram *program)
{
  g_autoptr (FbRewriter) r = fb_rewriter_new (program);
  const FbPrim *prim = program->prims->pdata[program->prims->len - 1];
  g_autofree FbValue **in = NULL;
  FbProgram *form;
  FbType *v;

  FB_EACH (FbValue, input, program->inputs)
    fb_rewriter_repeat (r, input->prim, NULL)->outputs[0]->is_kept = TRUE;
  in = fb_rewriter_operands (r, prim);
  v = &in[FB_ATTENTION_V]->type;
  *v = (FbType){ v->dtype,
                 4,
                 { v->shape[0], v->shape[1], v->shape[3], v->shape[2] },
                 { v->strides[0], v->strides[1], v->strides[3], v->strides[2] } };
  fb_builder_set_node (r->b, prim->node);
  spell (&(Speller){ r, prim, in });
  form = fb_rewriter_finish (r);
  FB_EACH (FbValue, value, form->values) {
    if (value->prim->kind == FB_PRIM_CONSTANT)
      value->type = FB_TYPE (value->type.dtype, 1, 1, 1, 1);
    if (value->type.dtype == FB_I64)
      value->type.dtype = FB_I32;
  }
  return form;
}

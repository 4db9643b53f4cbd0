#include "plan/spell-attention.h"

#include "plan/attention-access.h"
#include "plan/rewriter.h"

enum { ROW = 2, COLUMN = 3 };

typedef struct {
  FbBuilder *b;
  const FbPrim *prim;
  FbValue *const *in;
  gboolean for_cudnn;
  FbValue *scores; /* so far */
} Speller;

/* cuDNN ties an index to the scores that it masks, so each mask counts anew. */
static FbValue *
position (const Speller *s, int axis, FbDtype dtype)
{
  FbType type = fb_type (dtype, 4, s->scores->type.shape);
  FbPrim *index = fb_builder_append (s->b, FB_PRIM_INDEX, fb_dtype_compute (dtype), &s->scores,
                                     s->for_cudnn ? 1 : 0);

  index->params.axis = axis;
  fb_type_follow (&type, &s->scores->type);
  return fb_builder_add_output (s->b, index, 0, &type);
}

static FbValue *
whole (const Speller *s, gint64 value)
{
  return fb_whole (s->b, value == (gint32)value ? FB_I32 : FB_I64, value);
}

/* The number of queries or of keys. */
static FbValue *
length (const Speller *s, int axis)
{
  FbValue *given = s->in[axis == ROW ? FB_ATTENTION_LEN_Q : FB_ATTENTION_LEN_KV];

  return given ? given : whole (s, s->scores->type.shape[axis]);
}

static void
keep_where (Speller *s, FbValue *condition, double otherwise)
{
  s->scores = fb_select (s->b, condition, s->scores, fb_real (s->b, s->prim->compute, otherwise));
}

static void
hide_padding (Speller *s)
{
  FbValue *rows = fb_binary (s->b, FB_FN_LT, position (s, ROW, FB_I32), length (s, ROW));
  FbValue *columns = fb_binary (s->b, FB_FN_LT, position (s, COLUMN, FB_I32), length (s, COLUMN));

  keep_where (s, fb_binary (s->b, FB_FN_AND, rows, columns), -INFINITY);
}

/* row + keys - queries + last >= column */
static void
hide_later (Speller *s, FbBand band)
{
  FbValue *row = position (s, ROW, FB_I32), *column = position (s, COLUMN, FB_I32);

  if (band.from_end) {
    row = fb_binary (s->b, FB_FN_ADD, row, length (s, COLUMN));
    row = fb_binary (s->b, FB_FN_SUB, row, length (s, ROW));
  }
  if (band.last != 0)
    row = fb_binary (s->b, FB_FN_ADD, row, whole (s, band.last));
  keep_where (s, fb_binary (s->b, FB_FN_GE, row, column), -INFINITY);
}

/* column + window - keys + queries > row. The frontend adds a window that is the same for all
 * sequences as a float. */
static void
hide_earlier (Speller *s, FbBand band)
{
  const gint64 *shape = s->scores->type.shape;
  gboolean varies = band.from_end && (s->in[FB_ATTENTION_LEN_Q] || s->in[FB_ATTENTION_LEN_KV]);
  gboolean as_float = s->for_cudnn && !varies;
  gint64 window = 1 - band.first - (band.from_end && !varies ? shape[COLUMN] - shape[ROW] : 0);
  FbValue *row = position (s, ROW, as_float ? FB_F32 : FB_I32);
  FbValue *column = position (s, COLUMN, as_float ? FB_F32 : FB_I32), *is_seen;

  column = fb_binary (s->b, FB_FN_ADD, column,
                      as_float ? fb_real (s->b, FB_F32, (double)window) : whole (s, window));
  if (varies) {
    column = fb_binary (s->b, FB_FN_SUB, column, length (s, COLUMN));
    column = fb_binary (s->b, FB_FN_ADD, column, length (s, ROW));
  }
  is_seen = fb_binary (s->b, FB_FN_GT, column, row);
  is_seen->prim->compute = FB_I64; /* whole numbers, even as floats */
  keep_where (s, is_seen, -INFINITY);
}

static void
combine (Speller *s, FbFunction fn, FbValue *other)
{
  if (other)
    s->scores = fb_binary (s->b, fn, s->scores, other);
}

static FbValue *
or_one (FbBuilder *b, FbValue *scale)
{
  scale = scale ? scale : fb_real (b, FB_F32, 1);
  if (scale->prim->kind == FB_PRIM_CONSTANT)
    scale->prim->params.constant.is_on_device = TRUE;
  return scale;
}

/* cuDNN's pattern for FP8 has two scales where the primitive has their product. */
static FbValue *
scale_twice (FbBuilder *b, FbValue *x, FbValue *scale)
{
  const FbPrim *maker = scale ? scale->base->prim : NULL;
  gboolean is_product =
    maker && maker->kind == FB_PRIM_POINTWISE && maker->params.pointwise.fn == FB_FN_MUL;

  for (int i = 0; i < 2; i++)
    x = fb_binary (b, FB_FN_MUL, x,
                   or_one (b, is_product ? maker->operands[i]
                              : i == 0   ? scale
                                         : NULL));
  return x;
}

gboolean
fb_attention_can_be_spelt (const FbPrim *prim)
{
  return !prim->operands[FB_ATTENTION_PAGES_K] && !prim->operands[FB_ATTENTION_OFFSETS_Q];
}

FbValue *
fb_spell_product (FbBuilder *b, FbValue *x, FbValue *y, FbValue *m, FbValue *n, FbValue *k)
{
  FbValue *result = fb_matmul (b, x, y, NULL, 0);

  memcpy (result->prim->operands + 2, (FbValue *[]){ m, n, k }, 3 * sizeof (FbValue *));
  return result;
}

FbValue *
fb_spell_scores (FbBuilder *b, const FbPrim *prim, FbValue *const *in, FbSpelling spelling)
{
  const FbAttention *how = &prim->params.attention;
  Speller s = { b, prim, in, spelling == FB_SPELLING_CUDNN };
  FbValue *len_q = in[FB_ATTENTION_LEN_Q], *len_kv = in[FB_ATTENTION_LEN_KV];
  double cap = how->softcap;

  s.scores = fb_spell_product (b, in[FB_ATTENTION_Q], in[FB_ATTENTION_KT],
                               s.for_cudnn ? len_q : NULL, s.for_cudnn ? len_kv : NULL, NULL);
  combine (&s, FB_FN_MUL, fb_real (b, prim->compute, cap != 0 ? how->scale / cap : how->scale));
  if (s.for_cudnn && fb_dtype_is_fp8 (how->weights))
    s.scores = scale_twice (b, s.scores, in[FB_ATTENTION_SCORE_SCALE]);
  else
    combine (&s, FB_FN_MUL, in[FB_ATTENTION_SCORE_SCALE]);
  if (cap != 0) {
    s.scores = fb_unary (b, FB_FN_TANH, s.scores);
    combine (&s, FB_FN_MUL, fb_real (b, prim->compute, cap));
  }
  combine (&s, FB_FN_ADD, in[FB_ATTENTION_BIAS]);
  if (in[FB_ATTENTION_MASK])
    keep_where (&s, in[FB_ATTENTION_MASK], how->masked_score);
  if (len_q || len_kv)
    hide_padding (&s);
  if (prim->kind == FB_PRIM_ATTENTION_BACKWARD)
    combine (&s, FB_FN_SUB, in[FB_ATTENTION_SAVED_STATS]);
  if (how->band.last != FB_UNLIMITED)
    hide_later (&s, how->band);
  if (how->band.first != -FB_UNLIMITED)
    hide_earlier (&s, how->band);
  return s.scores;
}

static FbValue *
scaled (FbBuilder *b, FbValue *x, FbValue *scale)
{
  return scale ? fb_binary (b, FB_FN_MUL, x, scale) : x;
}

static void
spell (FbRewriter *r, const FbPrim *old, FbValue **in, FbSpelling spelling)
{
  const guint all_axes = 0xf;
  FbBuilder *b = r->b;
  FbDtype dtype = old->params.attention.weights;
  gboolean for_cudnn = spelling == FB_SPELLING_CUDNN, is_fp8 = fb_dtype_is_fp8 (dtype);
  /* That pattern has all of its scales and amaxes, whether or not the graph does. */
  gboolean is_fp8_pattern = for_cudnn && is_fp8;
  FbValue *out[FB_ATTENTION_N_OUTPUTS], *weights, *o;
  FbPrim *softmax;

  if (for_cudnn)
    fb_access_operands (b, old, in);
  softmax = fb_softmax (b, fb_spell_scores (b, old, in, spelling), in[FB_ATTENTION_SINK], COLUMN);
  weights = softmax->outputs[0];
  memcpy (out, softmax->outputs, softmax->n_outputs * sizeof *out);
  out[FB_ATTENTION_AMAX_S] = fb_reduce (b, FB_REDUCE_AMAX, weights, all_axes);
  if (is_fp8_pattern) {
    weights = scaled (b, weights, or_one (b, in[FB_ATTENTION_WEIGHT_SCALE]));
    weights->type.dtype = dtype;
  } else {
    /* The values' scale goes on the weights, since cuDNN takes nothing after the second matmul. */
    weights =
      scaled (b, scaled (b, weights, in[FB_ATTENTION_VALUE_SCALE]), in[FB_ATTENTION_WEIGHT_SCALE]);
  }
  /* A conversion to FP8 would have to round. */
  if (!is_fp8)
    weights = fb_convert (b, weights, dtype, FALSE);
  o = fb_spell_product (b, weights, in[FB_ATTENTION_V], for_cudnn ? in[FB_ATTENTION_LEN_Q] : NULL,
                        NULL, in[FB_ATTENTION_LEN_KV]);
  if (is_fp8_pattern)
    o = scale_twice (b, o, in[FB_ATTENTION_VALUE_SCALE]);
  out[FB_ATTENTION_AMAX_O] = fb_reduce (b, FB_REDUCE_AMAX, o, all_axes);
  o = scaled (b, o,
              is_fp8_pattern ? or_one (b, in[FB_ATTENTION_RESULT_SCALE])
                             : in[FB_ATTENTION_RESULT_SCALE]);
  out[FB_ATTENTION_Y] = for_cudnn ? fb_access_result (b, old, in, o) : o;
  for (int slot = FB_ATTENTION_AMAX_S; slot < FB_ATTENTION_N_OUTPUTS; slot++)
    out[slot]->is_kept = is_fp8_pattern && !fb_prim_output_at (old, slot);
  for (int slot = 0; slot < old->n_outputs; slot++)
    fb_rewriter_replace (r, old->outputs[slot], out[slot]);
}

FbProgram *
fb_spell_attention (const FbProgram *program, FbSpelling spelling,
                    gboolean (*chosen) (const FbPrim *prim))
{
  g_autoptr (FbRewriter) r = NULL;
  g_autoptr (GHashTable) spelt = g_hash_table_new (NULL, NULL);

  FB_EACH (FbPrim, prim, program->prims)
    if (prim->kind == FB_PRIM_ATTENTION && (!chosen || chosen (prim)))
      g_hash_table_add (spelt, prim);
  if (g_hash_table_size (spelt) == 0)
    return fb_program_ref (program);

  r = fb_rewriter_new (program);
  FB_EACH (FbPrim, old, program->prims) {
    g_autofree FbValue **in = fb_rewriter_operands (r, old);

    fb_builder_set_node (r->b, old->node);
    if (g_hash_table_contains (spelt, old))
      spell (r, old, in, spelling);
    else
      fb_rewriter_keep (r, old);
  }
  return fb_rewriter_finish (r);
}

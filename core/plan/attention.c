#include "plan/attention.h"

#include "plan/attention-match.h"
#include "plan/positions.h"
#include "plan/rewriter.h"
#include "plan/spell-attention.h"

#define MAX_RECIPE_DEPTH 6
/* More scores than this are never put in memory, whatever the time. */
#define MAX_SPELT_SCORES 1e9

/* What stands for @old, but for this: an index, which is drawn in the full shape of the scores,
 * keeps only the axis that it counts, so that a mask or bias made of it is no larger than need be.
 */
static FbValue *
narrowed (FbRewriter *r, const FbValue *old, int depth)
{
  const FbPrim *prim = old->prim;
  FbValue *operands[3] = { NULL }, *value;
  FbType type = fb_type (old->type.dtype, old->type.rank, (gint64[]){ 1, 1, 1, 1, 1, 1, 1, 1 });

  if (!fb_prim_is_map (prim) || depth > MAX_RECIPE_DEPTH)
    return fb_rewriter_get (r, old);
  if (prim->kind == FB_PRIM_INDEX)
    type.shape[prim->params.axis] = old->type.shape[prim->params.axis];
  for (int slot = 0; slot < prim->n_operands; slot++) {
    operands[slot] = narrowed (r, prim->operands[slot], depth + 1);
    fb_type_broadcast (&type, &operands[slot]->type);
  }
  if (fb_type_same_shape (&type, &old->type))
    return fb_rewriter_get (r, old);
  value = fb_builder_repeat (r->b, prim, operands)->outputs[0];
  value->type = fb_type (type.dtype, type.rank, type.shape);
  value->port = NULL;
  return value;
}

static FbValue *
shaped (FbBuilder *b, FbValue *x, int rank, const gint64 *shape)
{
  FbType type = fb_type (x->type.dtype, rank, shape);

  return fb_type_same_shape (&x->type, &type) ? x : fb_reshape (b, x, rank, shape);
}

static FbValue *
make_term (FbRewriter *r, const FbAttentionMatch *match, const FbMatchedTerm *term)
{
  FbValue *x = fb_attention_is_matrix (term->slot) ? NULL : narrowed (r, term->value, 0);
  gint64 shape[4];

  if (!x || !fb_attention_match_fit (match, term, &x->type, shape)) {
    x = fb_rewriter_get (r, term->value);
    fb_attention_match_fit (match, term, &x->type, shape);
  }
  fb_builder_set_node (r->b, match->last->node);
  if (term->is_inverse)
    x = fb_unary (r->b, term->slot == FB_ATTENTION_MASK ? FB_FN_NOT : FB_FN_RECIPROCAL, x);
  if (term->slot == FB_ATTENTION_BIAS && term->factor != 1)
    x = fb_binary (r->b, FB_FN_MUL, x, fb_real (r->b, FB_F32, term->factor));
  return shaped (r->b, x, 4, shape);
}

static int
by_id (gconstpointer a, gconstpointer b)
{
  return (int)(*(FbPrim *const *)a)->id - (int)(*(FbPrim *const *)b)->id;
}

static void
rewrite (FbRewriter *r, const FbAttentionMatch *match)
{
  FbValue *in[FB_ATTENTION_N_OPERANDS] = { NULL };
  FbPrim *prim;

  for (guint i = 0; i < match->terms->len; i++) {
    const FbMatchedTerm *term = &g_array_index (match->terms, FbMatchedTerm, i);
    FbValue *x = make_term (r, match, term), **sum = &in[term->slot];
    FbFunction join = term->slot == FB_ATTENTION_BIAS   ? FB_FN_ADD
                      : term->slot == FB_ATTENTION_MASK ? FB_FN_AND
                                                        : FB_FN_MUL;

    *sum = *sum ? fb_binary (r->b, join, *sum, x) : x;
  }
  prim = fb_attention (r->b, in, &match->how);
  g_ptr_array_sort (match->parts, by_id);
  FB_EACH (FbPrim, part, match->parts)
    if (!fb_prim_is_source (part))
      fb_builder_absorb (r->b, prim, part->node);

  for (int slot = 0; slot < prim->n_outputs; slot++) {
    const FbValue *old = slot ? match->softmax->outputs[slot] : match->last->outputs[0];
    FbValue *y = prim->outputs[slot];
    FbType seen;

    if (!old)
      continue;
    if (fb_type_same_shape (&y->type, &old->type)) {
      fb_rewriter_replace (r, old, y);
      continue;
    }
    y->type = fb_type_reshape (&old->type, 4, y->type.shape, &seen)
                ? seen
                : fb_type (old->type.dtype, 4, y->type.shape);
    y->rounded = old->rounded;
    y = fb_arrange (r->b, fb_reshape (r->b, y, old->type.rank, old->type.shape), &old->type);
    fb_builder_set_port (r->b, y, old->port);
    fb_rewriter_set (r, old, y);
  }
}

/* No fused kernel takes it, and tensor cores on scores in memory beat the reference kernel. */
static gboolean
is_too_wide (const FbPrim *prim)
{
  FbAttentionShape shape = fb_attention_shape (prim);

  return MAX (shape.depth, shape.value_depth) > FB_MAX_FUSED_DEPTH
         && fb_attention_can_be_spelt (prim)
         && (double)shape.sequences * (double)shape.heads * (double)shape.queries
                * (double)shape.keys
              <= MAX_SPELT_SCORES;
}

/* A product can end one attention or begin one, but not do both. */
static gboolean
is_free (GHashTable *matches, const FbAttentionMatch *match)
{
  FB_EACH (FbPrim, part, match->parts)
    if (g_hash_table_contains (matches, part))
      return FALSE;
  return TRUE;
}

static FbProgram *
rewrite_matches (const FbProgram *program)
{
  g_autoptr (GHashTable) matches =
    g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify)fb_attention_match_free);
  g_autoptr (GHashTable) prescales = g_hash_table_new (NULL, NULL);
  g_autoptr (FbRewriter) r = NULL;

  FB_EACH (FbPrim, prim, program->prims) {
    g_autoptr (FbAttentionMatch) match =
      prim->kind == FB_PRIM_SOFTMAX ? fb_attention_match (prim) : NULL;

    if (!match || !is_free (matches, match))
      continue;
    FB_EACH (FbPrim, prescale, match->prescales)
      g_hash_table_add (prescales, prescale);
    g_hash_table_insert (matches, (gpointer)match->last, match);
    match = NULL;
  }
  if (g_hash_table_size (matches) == 0)
    return fb_program_ref (program);

  /* What a match stands for is repeated too, and then dropped, since nothing reads it. */
  r = fb_rewriter_new (program);
  FB_EACH (FbPrim, old, program->prims) {
    const FbAttentionMatch *match = g_hash_table_lookup (matches, old);
    double factor;

    if (match)
      rewrite (r, match);
    else if (g_hash_table_contains (prescales, old))
      fb_rewriter_set (
        r, old->outputs[0],
        fb_rewriter_get (r, old->operands[!fb_value_is_number (old->operands[1], &factor)]));
    else
      fb_rewriter_keep (r, old);
  }
  return fb_rewriter_finish (r);
}

FbProgram *
fb_recognise_attention (const FbProgram *program)
{
  g_autoptr (FbProgram) found = rewrite_matches (program);
  g_autoptr (FbProgram) fitted = fb_choose_attention_operands (found);

  return fb_spell_attention (fitted, FB_SPELLING_PLAIN, is_too_wide);
}

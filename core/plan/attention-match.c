#include "plan/attention-match.h"

#include "plan/positions.h"

#define MAX_STEPS 16
/* A score this low has a weight of 0 beside any that a model gives, and is how many write -inf. */
#define HIDDEN_SCORE (-30000)

typedef struct {
  FbAttentionMatch *match;
  gboolean is_masked, is_biased;
  gboolean may_hide;   /* whether to take HIDDEN_SCORE for -inf */
  gboolean has_hidden; /* whether that was done */
} Matcher;

static gboolean
is_function (const FbPrim *prim, FbFunction fn)
{
  return prim->kind == FB_PRIM_POINTWISE && prim->params.pointwise.fn == fn;
}

static gboolean
is_plain_matmul (const FbPrim *prim)
{
  return prim->kind == FB_PRIM_MATMUL && prim->compute == FB_F32 && !prim->operands[2]
         && !prim->operands[3] && !prim->operands[4];
}

static gboolean
has_one_reader (const FbValue *value)
{
  return !value->is_result && value->users->len == 1;
}

/* Whether @value need never exist, nor be rounded. */
static gboolean
can_vanish (const FbValue *value)
{
  return has_one_reader (value) && fb_dtype_is_float (value->type.dtype)
         && (!value->rounded || value->type.dtype == FB_F32) && value->prim->compute == FB_F32;
}

/* Whether @prim works on each cell of its operand @x, or only regroups its batch axes. */
static gboolean
keeps_matrices (const FbPrim *prim, const FbValue *x)
{
  const FbType *y = &fb_prim_output (prim)->type;

  if (prim->kind == FB_PRIM_POINTWISE)
    return fb_type_same_shape (&x->type, y);
  return prim->kind == FB_PRIM_VIEW && prim->params.view.kind == FB_VIEW_RESHAPE && y->rank >= 2
         && x->type.rank >= 2
         && !memcmp (y->shape + y->rank - 2, x->type.shape + x->type.rank - 2, 2 * sizeof (gint64));
}

/* Appends the values from a matmul's result to @scores, if there is such a chain. */
static gboolean
find_chain (const FbValue *scores, int steps, GPtrArray *chain)
{
  const FbPrim *prim = scores->prim;
  gboolean is_found = is_plain_matmul (prim);

  if (!can_vanish (scores) || steps > MAX_STEPS)
    return FALSE;
  for (int slot = 0; !is_found && slot < prim->n_operands; slot++)
    is_found = prim->operands[slot] && keeps_matrices (prim, prim->operands[slot])
               && find_chain (prim->operands[slot], steps + 1, chain);
  if (is_found)
    g_ptr_array_add (chain, (gpointer)scores);
  return is_found;
}

static gboolean
add_term (FbAttentionMatch *match, FbAttentionSlot slot, const FbValue *value, const FbValue *met,
          double factor, gboolean is_inverse)
{
  FbMatchedTerm term = { slot, value, &met->type, factor, is_inverse };

  g_array_append_val (match->terms, term);
  return TRUE;
}

/* Whether @prim multiplies or divides its operand @x by a number. */
static gboolean
is_scaling (const FbPrim *prim, const FbValue *x, double *factor)
{
  gboolean divides = is_function (prim, FB_FN_DIV) && prim->operands[0] == x;

  if ((!divides && !is_function (prim, FB_FN_MUL))
      || !fb_value_is_number (prim->operands[prim->operands[0] == x], factor))
    return FALSE;
  *factor = divides ? 1 / *factor : *factor;
  return isnormal ((float)*factor);
}

/* Takes over a factor on q or k, though views of it may follow. */
static void
take_prescale (FbAttentionMatch *match, const FbValue *x)
{
  double factor;

  while (has_one_reader (x) && x->prim->kind == FB_PRIM_VIEW)
    x = x->prim->operands[0];
  for (int slot = 0; can_vanish (x) && slot < x->prim->n_operands; slot++) {
    const FbValue *plain = x->prim->operands[slot];

    if (plain && plain->type.dtype == x->type.dtype && fb_type_same_shape (&plain->type, &x->type)
        && is_scaling (x->prim, plain, &factor)) {
      match->how.scale *= factor;
      g_ptr_array_add (match->prescales, x->prim);
      g_ptr_array_add (match->parts, x->prim);
      return;
    }
  }
}

static gboolean
take_factor (Matcher *m, double factor)
{
  FbAttention *how = &m->match->how;

  how->scale *= factor;
  how->softcap *= factor;
  how->masked_score *= m->is_masked ? factor : 1;
  for (guint i = 0; i < m->match->terms->len; i++)
    g_array_index (m->match->terms, FbMatchedTerm, i).factor *= factor;
  return (factor > 0 || (!m->is_masked && how->softcap == 0)) && (!m->has_hidden || factor > 0.03);
}

/* The scores stay where @condition has the truth @holds, and the others become -inf. */
static void
take_condition (Matcher *m, const FbValue *condition, gboolean holds, const FbValue *scores)
{
  FbAttentionMatch *match = m->match;
  FbPrim *prim = condition->prim;

  m->is_masked = TRUE;
  if (fb_narrow_to_band (condition, holds, &scores->type, &match->how.band, match->parts))
    return;
  if (!is_function (prim, holds ? FB_FN_AND : FB_FN_OR) || match->terms->len > MAX_STEPS
      || match->parts->len > 8 * MAX_STEPS) {
    add_term (match, FB_ATTENTION_MASK, condition, scores, 1, !holds);
    return;
  }
  g_ptr_array_add (match->parts, prim);
  for (int slot = 0; slot < 2; slot++)
    take_condition (m, prim->operands[slot], holds, scores);
}

static gboolean
hides (Matcher *m, double score)
{
  m->has_hidden |= m->may_hide && score <= HIDDEN_SCORE && score != -INFINITY;
  return score == -INFINITY || (m->may_hide && score <= HIDDEN_SCORE);
}

static gboolean
take_select (Matcher *m, const FbPrim *select, const FbValue *scores)
{
  FbAttentionMatch *match = m->match;
  gboolean holds = select->operands[1] == scores;
  double other;

  if (select->operands[0] == scores || !fb_value_is_number (select->operands[1 + holds], &other))
    return FALSE;
  if (match->how.masked_score != -INFINITY)
    return other == -INFINITY
           && fb_narrow_to_band (select->operands[0], holds, &scores->type, &match->how.band,
                                 match->parts);
  if (hides (m, other)) {
    take_condition (m, select->operands[0], holds, scores);
    return TRUE;
  }
  if (m->is_masked || !isfinite (other))
    return FALSE;
  m->is_masked = TRUE;
  match->how.masked_score = other;
  return add_term (match, FB_ATTENTION_MASK, select->operands[0], scores, 1, !holds);
}

/* Whether @bias is 0 within a band, and hides the keys outside it. */
static gboolean
take_band_bias (Matcher *m, const FbValue *bias, const FbValue *scores)
{
  FbAttentionMatch *match = m->match;
  const FbValue *x = bias;
  double a, b;

  while (is_function (x->prim, FB_FN_IDENTITY)
         || (x->prim->kind == FB_PRIM_VIEW && keeps_matrices (x->prim, x->prim->operands[0])))
    x = x->prim->operands[0];
  if (!is_function (x->prim, FB_FN_SELECT) || x->type.rank > scores->type.rank
      || !fb_value_is_number (x->prim->operands[1], &a)
      || !fb_value_is_number (x->prim->operands[2], &b) || (a != 0 && b != 0)
      || fb_dtype_is_fp8 (bias->type.dtype) || !fb_dtype_is_float (bias->type.dtype)
      || !hides (m, a + b)
      || !fb_narrow_to_band (x->prim->operands[0], a == 0, &scores->type, &match->how.band,
                             match->parts))
    return FALSE;
  for (; bias != x; bias = bias->prim->operands[0])
    g_ptr_array_add (match->parts, bias->prim);
  g_ptr_array_add (match->parts, x->prim);
  return m->is_masked = TRUE;
}

/* Takes in what @prim does to @scores. */
static gboolean
take_step (Matcher *m, const FbPrim *prim, const FbValue *scores)
{
  FbAttentionMatch *match = m->match;
  gboolean is_bare = !m->is_masked && !m->is_biased && match->how.softcap == 0;
  gboolean is_first = prim->operands[0] == scores;
  const FbValue *other = fb_prim_operand (prim, is_first);
  double factor;

  if (prim->kind == FB_PRIM_VIEW || is_function (prim, FB_FN_IDENTITY))
    return TRUE;
  if (is_scaling (prim, scores, &factor))
    return take_factor (m, factor);
  if (is_function (prim, FB_FN_MUL) || (is_function (prim, FB_FN_DIV) && is_first))
    return is_bare
           && add_term (match, FB_ATTENTION_SCORE_SCALE, other, scores, 1,
                        is_function (prim, FB_FN_DIV));
  if (is_function (prim, FB_FN_TANH)) {
    match->how.softcap = 1;
    return is_bare;
  }
  if (is_function (prim, FB_FN_SELECT))
    return take_select (m, prim, scores);
  if (!is_function (prim, FB_FN_ADD) && !(is_function (prim, FB_FN_SUB) && is_first))
    return FALSE;
  if (is_function (prim, FB_FN_ADD) && take_band_bias (m, other, scores))
    return TRUE;
  m->is_biased = TRUE;
  return match->how.masked_score == -INFINITY
         && add_term (match, FB_ATTENTION_BIAS, other, scores,
                      is_function (prim, FB_FN_SUB) ? -1 : 1, FALSE);
}

/* Follows the softmax's result to the product with the values. Returns that product's operand. */
static const FbValue *
take_weights (FbAttentionMatch *match)
{
  const FbValue *weights = match->softmax->outputs[0];
  gboolean is_rounded = FALSE;

  for (int steps = 0; weights && has_one_reader (weights) && steps < MAX_STEPS; steps++) {
    FbPrim *user = weights->users->pdata[0];
    FbDtype dtype = weights->type.dtype;

    if (!fb_dtype_is_float (dtype) || fb_dtype_is_fp8 (dtype) || user->compute != FB_F32
        || (is_rounded && dtype != match->how.weights))
      return NULL;
    if (weights->rounded && dtype != FB_F32) {
      is_rounded = TRUE;
      match->how.weights = dtype;
    }
    g_ptr_array_add (match->parts, user);
    if (is_plain_matmul (user) && user->operands[0] == weights) {
      match->last = user;
      return !is_rounded || dtype == user->operands[1]->type.dtype ? weights : NULL;
    }
    if (!keeps_matrices (user, weights))
      return NULL;
    if (is_function (user, FB_FN_MUL) && !is_rounded)
      add_term (match, FB_ATTENTION_WEIGHT_SCALE, user->operands[user->operands[0] == weights],
                weights, 1, FALSE);
    else if (user->kind != FB_PRIM_VIEW && !is_function (user, FB_FN_IDENTITY))
      return NULL;
    weights = user->outputs[0];
  }
  return NULL;
}

/* A low score hides a key only in a row that keeps another, with a score that is not low too. */
static gboolean
keeps_a_key_in_each_row (const Matcher *m, const FbType *scores)
{
  const FbBand *band = &m->match->how.band;

  for (guint i = 0; i < m->match->terms->len; i++)
    if (g_array_index (m->match->terms, FbMatchedTerm, i).slot == FB_ATTENTION_MASK)
      return FALSE;
  return !m->is_biased && band->first <= band->last && band->last >= 0
         && scores->shape[scores->rank - 2] + band->first <= scores->shape[scores->rank - 1];
}

static gboolean
take_all (Matcher *m, const GPtrArray *chain)
{
  FbAttentionMatch *match = m->match;
  const FbPrim *softmax = match->softmax, *first = ((FbValue *)chain->pdata[0])->prim;
  const FbValue *q = first->operands[0], *kt = first->operands[1], *weights, *v;

  FB_EACH (FbValue, value, chain)
    g_ptr_array_add (match->parts, value->prim);
  g_ptr_array_add (match->parts, (gpointer)softmax);
  take_prescale (match, q);
  take_prescale (match, kt);
  for (guint i = 1; i < chain->len; i++)
    if (!take_step (m, ((FbValue *)chain->pdata[i])->prim, chain->pdata[i - 1]))
      return FALSE;
  weights = take_weights (match);
  if (!weights || (m->has_hidden && !keeps_a_key_in_each_row (m, &weights->type))
      || fb_type_count (&match->last->outputs[0]->type)
           != fb_type_count (&weights->type) / weights->type.shape[weights->type.rank - 1]
                * match->last->outputs[0]->type.shape[weights->type.rank - 1])
    return FALSE;

  v = match->last->operands[1];
  FbDtype dtype =
    fb_dtype_promote (fb_dtype_promote (q->type.dtype, kt->type.dtype), v->type.dtype);
  if (match->how.weights != FB_F32 && match->how.weights != dtype)
    return FALSE;
  match->how.weights = dtype;
  add_term (match, FB_ATTENTION_Q, q, first->outputs[0], 1, FALSE);
  add_term (match, FB_ATTENTION_KT, kt, first->outputs[0], 1, FALSE);
  add_term (match, FB_ATTENTION_V, v, weights, 1, FALSE);
  if (softmax->operands[1])
    add_term (match, FB_ATTENTION_SINK, softmax->operands[1], softmax->operands[0], 1, FALSE);

  /* The statistics now come with the last product. */
  for (int slot = 1; slot < softmax->n_outputs; slot++)
    if (softmax->outputs[slot])
      FB_EACH (FbPrim, user, softmax->outputs[slot]->users)
        if (user->id <= match->last->id)
          return FALSE;
  return q->type.shape[q->type.rank - 1] <= FB_MAX_FUSED_DEPTH
         && v->type.shape[v->type.rank - 1] <= FB_MAX_FUSED_DEPTH;
}

gboolean
fb_attention_match_fit (const FbAttentionMatch *match, const FbMatchedTerm *term,
                        const FbType *type, gint64 *shape)
{
  const FbType *met = term->met;
  gboolean may_share = term->slot == FB_ATTENTION_KT || term->slot == FB_ATTENTION_V;
  gboolean is_in_runs = TRUE; /* whether each of its heads serves consecutive ones */
  gint64 all = 1, met_so_far = 1, met_heads = 1;

  shape[0] = shape[1] = 1;
  for (int axis = 0; axis < met->rank; axis++) {
    int own = axis - (met->rank - type->rank);
    gint64 extent = own < 0 ? 1 : type->shape[own];

    if (axis >= met->rank - 2) {
      shape[axis - met->rank + 4] = extent;
      continue;
    }
    all *= extent;
    if (met_so_far < match->batch) {
      met_so_far *= met->shape[axis];
      shape[0] *= extent;
    } else {
      is_in_runs &= extent == 1 || shape[1] == met_heads;
      met_heads *= met->shape[axis];
      shape[1] *= extent;
    }
  }
  if (all == match->batch * match->heads) {
    shape[0] = match->batch;
    shape[1] = match->heads;
    return TRUE;
  }
  return term->slot != FB_ATTENTION_Q && (all == 1 || met_so_far == match->batch)
         && (shape[0] == 1 || shape[0] == match->batch)
         && (shape[1] == 1 || shape[1] == match->heads || (may_share && is_in_runs));
}

static gboolean
fits_all (const FbAttentionMatch *match)
{
  gint64 shape[4];

  for (guint i = 0; i < match->terms->len; i++) {
    const FbMatchedTerm *term = &g_array_index (match->terms, FbMatchedTerm, i);

    if (!fb_attention_match_fit (match, term, &term->value->type, shape))
      return FALSE;
  }
  return TRUE;
}

/* Splits the batch axes of the scores in two, with the heads as many as may be. */
static gboolean
choose_axes (FbAttentionMatch *match)
{
  const FbType *scores = &match->softmax->operands[0]->type;
  int n = scores->rank - 2;

  for (int split = n > 1 ? 1 : 0; split <= n; split++) {
    match->batch = match->heads = 1;
    for (int axis = 0; axis < n; axis++)
      *(axis < split ? &match->batch : &match->heads) *= scores->shape[axis];
    if (fits_all (match))
      return TRUE;
  }
  return FALSE;
}

FbAttentionMatch *
fb_attention_match (const FbPrim *softmax)
{
  const FbValue *scores = softmax->operands[0];
  g_autoptr (GPtrArray) chain = g_ptr_array_new ();

  if (softmax->params.row.axes != 1U << (scores->type.rank - 1) || !find_chain (scores, 0, chain))
    return NULL;
  for (int may_hide = TRUE; may_hide >= FALSE; may_hide--) {
    g_autoptr (FbAttentionMatch) match = g_new (FbAttentionMatch, 1);

    *match = (FbAttentionMatch){ softmax, .how = FB_PLAIN_ATTENTION,
                                 .terms = g_array_new (FALSE, FALSE, sizeof (FbMatchedTerm)),
                                 .parts = g_ptr_array_new (), .prescales = g_ptr_array_new () };
    if (take_all (&(Matcher){ match, .may_hide = may_hide }, chain) && choose_axes (match))
      return g_steal_pointer (&match);
  }
  return NULL;
}

void
fb_attention_match_free (FbAttentionMatch *match)
{
  g_array_unref (match->terms);
  g_ptr_array_unref (match->parts);
  g_ptr_array_unref (match->prescales);
  g_free (match);
}

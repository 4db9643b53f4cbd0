/* Making sdpa, with its masks as attributes and its heads ungrouped, and recognising attention that
 * is spelt out. */
#include "interop/model/build.h"
#include "interop/model/private.h"

#include <math.h>

#define MAX_STEPS 12

/* @x without the copies that give each query head a head of its own. */
static FbSym *
ungroup (FbSym *x)
{
  FbSym *copies = fb_sym_is (x, "reshape") ? x->in[0] : x;
  FbShape shape = x->shape;

  if (!fb_sym_is (copies, "expand") || copies->shape.rank != 4 + (copies != x))
    return x;

  FbSym *source = fb_sym_raise (copies->in[0], copies->shape.rank);
  FbShape single = copies->shape;
  single.at[single.rank - 3] = x->model->one;
  if (!fb_shape_equal (source->shape, single) || single.at[0] != shape.at[0]
      || (copies != x && !fb_sym_keeps_last (x, 2)))
    return x;
  shape.at[1] = single.at[1];
  return fb_sym_reshape (source, shape);
}

/* FALSE if sdpa has no attributes for this band. */
static gboolean
write_band (const FbBandMask *mask, JsonObject *attrs)
{
  const FbSymInt *corner = fb_symint_sub (mask->keys, mask->queries), *high = mask->high,
                 *low = mask->low;
  const FbSymInt *diagonal = fb_symint_number (corner->pool, 0);

  if (high && fb_symint_at_least (fb_symint_sub (high, mask->keys), -1))
    high = NULL;
  if (low && fb_symint_at_least (fb_symint_times (fb_symint_add (low, mask->queries), -1), -1))
    low = NULL;
  if (corner != diagonal && (high ? high == corner : low && fb_symint_at_least (corner, 0)))
    diagonal = corner;

  const FbSymInt *window = low ? fb_symint_plus (fb_symint_sub (diagonal, low), 1) : NULL;
  const FbSymInt *right = high ? fb_symint_sub (high, diagonal) : NULL;
  if ((window && !fb_symint_at_least (window, 1)) || (right && !fb_symint_at_least (right, 0)))
    return FALSE;
  if (right && fb_symint_is (right, 0))
    json_object_set_boolean_member (attrs, "causal", TRUE);
  else if (right)
    fb_json_set (attrs, "window_right", fb_symint_to_json (right));
  if (window)
    fb_json_set (attrs, "window", fb_symint_to_json (window));
  if (!fb_symint_is (diagonal, 0))
    json_object_set_string_member (attrs, "align", "bottom_right");
  return TRUE;
}

static FbShape
get_lead (const FbSym *x)
{
  return fb_shape_splice (x->model, x->shape, x->shape.rank - 2, 2, 0, NULL);
}

/* @x, whose leading axes broadcast to @from, with the leading axes @to. */
static FbSym *
regroup (FbSym *x, FbShape from, FbShape to)
{
  if (fb_shape_equal (from, to))
    return x;

  FbModel *model = x->model;
  x = fb_sym_raise (x, 2);

  const FbSymInt *last[] = { fb_sym_extent (x, -2), fb_sym_extent (x, -1) };
  if (fb_shape_product (model, x->shape, 0, x->shape.rank - 2) == model->one)
    return fb_sym_reshape (x, fb_shape_new (model, 2, last));
  return fb_sym_reshape (fb_sym_expand (x, fb_shape_splice (model, from, from.rank, 0, 2, last)),
                         fb_shape_splice (model, to, to.rank, 0, 2, last));
}

/* For operands of rank 4. */
static FbSym *
make_sdpa (const FbAttentionParts *parts)
{
  FbModel *model = parts->q->model;
  FbSym *q = parts->q, *k = parts->k, *v = parts->v;
  FbShape batch = fb_shape_broadcast (
    model, FB_SHAPE (model, q->shape.at[0]),
    fb_shape_broadcast (model, FB_SHAPE (model, k->shape.at[0]), FB_SHAPE (model, v->shape.at[0])));
  const FbSymInt *one = model->one;
  const FbSymInt *heads = k->shape.at[1] == one ? v->shape.at[1] : k->shape.at[1];

  q =
    fb_sym_expand (q, FB_SHAPE (model, batch.at[0], q->shape.at[1] == one ? heads : one, one, one));
  k = fb_sym_expand (k, FB_SHAPE (model, batch.at[0], heads, one, one));
  v = fb_sym_expand (v, FB_SHAPE (model, batch.at[0], heads, one, one));
  fb_symint_unify (k->shape.at[2], v->shape.at[2]);
  if (!model->refusal && ungroup (k)->shape.at[1] == ungroup (v)->shape.at[1]) {
    k = ungroup (k);
    v = ungroup (v);
  }

  gboolean is_usual = fabs (parts->scale * sqrt ((double)q->shape.at[3]->value) - 1) < 2e-7
                      && q->shape.at[3]->is_fixed;
  JsonObject *attrs =
    fb_json_object ("scale", is_usual ? NULL : fb_json_real (parts->scale), "softcap",
                    parts->softcap ? fb_json_number (parts->softcap) : NULL, NULL);
  FbShape scores = FB_SHAPE (model, batch.at[0], q->shape.at[1], q->shape.at[2], k->shape.at[2]);
  FbBandMask plain = { q->shape.at[2], k->shape.at[2], .high = parts->causal ? model->zero : NULL };
  FbBandMask mask = plain;

  if (parts->mask) {
    fb_shape_broadcast (model, scores, parts->mask->shape);
    fb_band_mask_add (&mask, parts->mask);
  }
  if (parts->bias) {
    fb_shape_broadcast (model, scores, parts->bias->shape);
    fb_band_mask_add_bias (&mask, parts->bias);
  }
  if (!write_band (&mask, attrs)) {
    write_band (&plain, attrs);
    mask.mask = parts->mask ? fb_sym_cast (parts->mask, FB_BOOL) : NULL;
    mask.bias = parts->bias;
  }
  scores.at[3] = v->shape.at[3];
  return fb_sym_make ("sdpa", scores, attrs, "q", q, "k", k, "v", v, "mask", mask.mask, "bias",
                      mask.bias, "sink", parts->sink, NULL);
}

FbSym *
fb_sym_attention (const FbAttentionParts *parts)
{
  FbModel *model = parts->q->model;
  FbAttentionParts flat = *parts;
  FbSym **operands[] = { &flat.q, &flat.k, &flat.v, &flat.mask, &flat.bias, &flat.sink };
  int rank = MAX (flat.q->shape.rank, MAX (flat.k->shape.rank, flat.v->shape.rank));
  FbShape lead = get_lead (flat.q);

  if (rank > 4) {
    lead = fb_shape_broadcast (model, lead,
                               fb_shape_broadcast (model, get_lead (flat.k), get_lead (flat.v)));

    FbShape two = FB_SHAPE (model, fb_shape_product (model, lead, 0, rank - 3), lead.at[rank - 3]);
    for (gsize i = 0; i < G_N_ELEMENTS (operands); i++)
      if (i < 3 || *operands[i])
        *operands[i] = regroup (*operands[i], lead, two);
  }
  for (int i = 0; i < 3; i++)
    *operands[i] = fb_sym_raise (*operands[i], 4);

  FbSym *y = make_sdpa (&flat);
  if (rank > 4)
    return fb_sym_reshape (y, fb_shape_splice (model, y->shape, 0, 2, lead.rank, lead.at));
  return fb_sym_reshape (y, fb_shape_splice (model, y->shape, 0, 4 - rank, 0, NULL));
}

/* What lies between the first product and the softmax. */
typedef struct {
  FbSym *product;
  double factor, softcap;
  int n_biases;
  struct {
    FbSym *term, *at;
    double factor;
  } biases[MAX_STEPS];
} Scores;

static gboolean read_scores (FbSym *term, Scores *scores, int depth);

static gboolean
read_biased (FbSym *term, FbSym *inner, FbSym *bias, Scores *scores, int depth)
{
  Scores tried = *scores;

  if (scores->softcap || !fb_shape_equal (inner->shape, term->shape))
    return FALSE;
  tried.biases[tried.n_biases].term = bias;
  tried.biases[tried.n_biases].at = term;
  tried.biases[tried.n_biases++].factor = scores->factor;
  if (!read_scores (inner, &tried, depth + 1))
    return FALSE;
  *scores = tried;
  return TRUE;
}

static gboolean
read_scores (FbSym *term, Scores *scores, int depth)
{
  double number = 0;
  FbSym *inner = NULL;

  if (depth == MAX_STEPS || !fb_dtype_is_float (term->dtype) || term->kind != FB_SYM_NODE)
    return FALSE;
  if (fb_sym_is (term, "matmul")) {
    scores->product = term;
    return term->in[0]->shape.rank > 2 && term->in[1]->shape.rank > 2;
  }
  if (fb_sym_is (term, "add"))
    return read_biased (term, term->in[0], term->in[1], scores, depth)
           || read_biased (term, term->in[1], term->in[0], scores, depth);
  if (fb_sym_is (term, "sub"))
    return read_biased (term, term->in[0], fb_sym_unary ("neg", term->in[1]), scores, depth);
  /* Next to such a number a score is lost in rounding, so to add it is to replace the score. */
  for (int side = 1; side <= 2 && fb_sym_is (term, "select"); side++)
    if (fb_sym_get_number (term->in[side], &number) && number * scores->factor <= -1e9) {
      FbSym *fill = fb_sym_real (term->model, number), *zero = fb_sym_real (term->model, 0);

      return read_biased (
        term, term->in[3 - side],
        fb_sym_select (term->in[0], side == 1 ? fill : zero, side == 1 ? zero : fill), scores,
        depth);
    }
  if ((inner = fb_sym_beside_number (term, "mul", &number))) {
    scores->factor *= number;
  } else if (fb_sym_is (term, "div") && fb_sym_get_number (term->in[1], &number)) {
    scores->factor /= number;
  } else if (fb_sym_is (term, "tanh") && !scores->softcap && scores->factor > 0) {
    scores->softcap = scores->factor;
  } else if (!fb_sym_is (term, "cast") && !fb_sym_keeps_last (term, 2)) {
    return FALSE;
  }
  return read_scores (inner ? inner : term->in[0], scores, depth + 1);
}

/* @x without a constant factor, which goes into @scale. */
static FbSym *
unscale (FbSym *x, double *scale)
{
  double number = 1;
  FbSym *inner = fb_sym_beside_number (x, "mul", &number);

  if (!inner && fb_sym_is (x, "div") && fb_sym_get_number (x->in[1], &number)) {
    inner = x->in[0];
    number = 1 / number;
  }
  if (!inner || inner->dtype != x->dtype || !fb_shape_equal (inner->shape, x->shape))
    return x;
  *scale *= number;
  return inner;
}

static FbSym *
find_softmax (FbSym *weights)
{
  for (int step = 0; step < MAX_STEPS; step++)
    if ((fb_sym_is (weights, "cast") && fb_dtype_is_float (weights->dtype))
        || fb_sym_keeps_last (weights, 2))
      weights = weights->in[0];
    else if (fb_sym_is (weights, "select") && fb_sym_is (weights->in[0], "is_nan")
             && weights->in[0]->in[0] == weights->in[2] && fb_sym_is_number (weights->in[1], 0))
      weights = weights->in[2];
  return fb_sym_is (weights, "softmax") && weights->axis == weights->shape.rank - 1 ? weights
                                                                                    : NULL;
}

FbSym *
fb_sym_match_attention (FbSym *draft)
{
  FbSym *softmax = fb_sym_is (draft, "matmul") ? find_softmax (draft->in[0]) : NULL;
  Scores scores = { .factor = 1 };

  if (!softmax || !fb_shape_equal (get_lead (draft), get_lead (draft->in[0]))
      || !read_scores (softmax->in[0], &scores, 0) || !isfinite (scores.factor))
    return NULL;

  /* Reshapes may merge the batch and the heads on the way. The form with both is the clearest. */
  FbShape lead = get_lead (softmax), first = get_lead (scores.product);
  for (int i = 0; i < scores.n_biases && lead.rank != 2; i++)
    lead = get_lead (scores.biases[i].at);

  double scale = scores.factor;
  FbSym *q = unscale (regroup (unscale (scores.product->in[0], &scale), first, lead), &scale);
  FbSym *keys = unscale (regroup (unscale (scores.product->in[1], &scale), first, lead), &scale);
  FbSym *k = unscale (fb_sym_swap (keys, -1, -2), &scale);
  FbAttentionParts parts = { q, k, regroup (draft->in[1], get_lead (draft), lead), .scale = scale,
                             .softcap = scores.softcap };

  if (softmax->n_in > 1)
    parts.sink = regroup (softmax->in[1], get_lead (softmax), lead);
  for (int i = 0; i < scores.n_biases; i++) {
    FbSym *bias = regroup (fb_sym_scale (scores.biases[i].term, scores.biases[i].factor),
                           get_lead (scores.biases[i].at), lead);

    parts.bias = parts.bias ? fb_sym_binary ("add", bias, parts.bias) : bias;
  }
  return fb_sym_reshape (fb_sym_cast (fb_sym_attention (&parts), draft->dtype), draft->shape);
}

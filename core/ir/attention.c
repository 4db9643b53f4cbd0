#include "ir/attention.h"

/* States the band of fixed lengths in one way: without limits that hide nothing, and from the
 * corner that its last key's diagonal passes through, as libraries expect. */
static FbBand
settle_band (FbBand band, gint64 queries, gint64 keys)
{
  gint64 shift = band.from_end ? keys - queries : 0;
  gint64 first = band.first + shift, last = band.last + shift;

  band.from_end = last == keys - queries && last != 0 && queries > 1;
  shift = band.from_end ? keys - queries : 0;
  band.first = first <= 1 - queries ? -FB_UNLIMITED : first - shift;
  band.last = last >= keys - 1 ? FB_UNLIMITED : last - shift;
  return band;
}

static FbValue *
at_rank_4 (FbBuilder *b, FbValue *x)
{
  gint64 shape[4] = { 1, 1, 1, 1 };

  if (!x || x->type.rank == 4)
    return x;
  memcpy (shape + 4 - x->type.rank, x->type.shape, x->type.rank * sizeof *shape);
  return fb_reshape (b, x, 4, shape);
}

FbPrim *
fb_attention_append (FbBuilder *b, FbPrimKind kind, FbValue *const *operands,
                     const FbAttention *how)
{
  int n = kind == FB_PRIM_ATTENTION ? FB_ATTENTION_N_OPERANDS : FB_ATTENTION_N_BACKWARD_OPERANDS;
  FbValue *in[FB_ATTENTION_N_BACKWARD_OPERANDS] = { NULL };
  const FbType *q = &operands[FB_ATTENTION_Q]->type;
  FbDtype compute = FB_F32;

  for (int slot = 0; slot < n; slot++)
    in[slot] = at_rank_4 (b, operands[slot]);
  if (q->dtype == FB_F64 || in[FB_ATTENTION_KT]->type.dtype == FB_F64
      || in[FB_ATTENTION_V]->type.dtype == FB_F64)
    compute = FB_F64;

  FbPrim *prim = fb_builder_append (b, kind, compute, in, n);
  FbAttention *own = &prim->params.attention;
  *own = *how;
  if (compute == FB_F32)
    own->scale = (float)how->scale;
  if (!in[FB_ATTENTION_LEN_Q] && !in[FB_ATTENTION_LEN_KV] && !in[FB_ATTENTION_OFFSETS_Q])
    own->band = settle_band (how->band, q->shape[2], in[FB_ATTENTION_V]->type.shape[2]);
  return prim;
}

FbPrim *
fb_attention (FbBuilder *b, FbValue *const *operands, const FbAttention *how)
{
  FbPrim *prim = fb_attention_append (b, FB_PRIM_ATTENTION, operands, how);
  const FbType *q = &operands[FB_ATTENTION_Q]->type;

  for (int slot = 0; slot < prim->n_outputs; slot++) {
    gint64 width = slot ? 1 : prim->operands[FB_ATTENTION_V]->type.shape[3];
    FbType type = FB_TYPE (prim->compute, q->shape[0], q->shape[1], q->shape[2], width);

    if (slot == 0)
      fb_type_follow (&type, q);
    fb_builder_add_output (b, prim, slot, &type);
  }
  return prim;
}

FbAttentionShape
fb_attention_shape (const FbPrim *prim)
{
  const gint64 *q = prim->operands[FB_ATTENTION_Q]->type.shape;
  const gint64 *kt = prim->operands[FB_ATTENTION_KT]->type.shape;
  const gint64 *v = prim->operands[FB_ATTENTION_V]->type.shape;
  const FbValue *offsets = prim->operands[FB_ATTENTION_OFFSETS_Q];
  const FbValue *pages = prim->operands[FB_ATTENTION_PAGES_K];
  gint64 per_key = q[1] / kt[1], per_value = q[1] / v[1];

  return (FbAttentionShape){ .sequences = offsets ? offsets->type.shape[0] - 1 : q[0],
                             .heads = q[1],
                             .group = per_key / fb_fraction (per_key, per_value).num,
                             .queries = q[2],
                             .keys = v[2] * (pages ? pages->type.shape[2] : 1),
                             .depth = q[3],
                             .value_depth = v[3] };
}

int
fb_attention_depth_axis (int slot)
{
  return slot == FB_ATTENTION_KT ? 2 : 3;
}

gboolean
fb_attention_is_matrix (int slot)
{
  return slot == FB_ATTENTION_Q || slot == FB_ATTENTION_KT || slot == FB_ATTENTION_V
         || slot == FB_ATTENTION_SAVED_Y || slot == FB_ATTENTION_DY;
}

gboolean
fb_attention_is_per_score (int slot)
{
  return slot == FB_ATTENTION_SCORE_SCALE || slot == FB_ATTENTION_BIAS || slot == FB_ATTENTION_MASK
         || slot == FB_ATTENTION_WEIGHT_SCALE;
}

static FbType
with_aligned_rows (const FbType *given)
{
  gint64 unit = 16 / fb_dtype_size (given->dtype), strides = 0;
  FbType type = *given;

  for (int axis = 0; axis < 3; axis++)
    strides |= given->shape[axis] > 1 ? given->strides[axis] : 0;
  if (given->shape[2] < 16 || given->shape[3] < 16
      || (given->strides[3] <= 1 && strides % unit == 0))
    return type;
  type.shape[3] = (type.shape[3] + unit - 1) / unit * unit;
  fb_type_set_layout (&type, FB_ROW_MAJOR);
  type.shape[3] = given->shape[3];
  return type;
}

FbType
fb_attention_wants (const FbPrim *prim, int slot, const FbType *given)
{
  FbDtype dtype = prim->params.attention.weights;
  int axis = fb_attention_depth_axis (slot);
  FbType type = fb_type (dtype, 4, given->shape);

  if (slot == FB_ATTENTION_SAVED_STATS)
    return fb_type (prim->compute, 4, given->shape);
  if (slot == FB_ATTENTION_DY && fb_type_repeats (given))
    return type;
  if (!fb_attention_is_matrix (slot))
    return fb_attention_is_per_score (slot) ? with_aligned_rows (given) : *given;
  if (given->dtype == dtype && (given->strides[axis] == 1 || given->shape[axis] == 1))
    return *given;
  fb_type_set_layout (&type, slot == FB_ATTENTION_KT ? FB_COL_MAJOR : FB_ROW_MAJOR);
  return type;
}

gboolean
fb_attention_is_plain (const FbPrim *prim)
{
  const FbAttention *how = &prim->params.attention;
  int wired = 0;

  for (int slot = 0; slot < prim->n_operands; slot++)
    wired += prim->operands[slot] != NULL;
  return wired == 3 && !fb_dtype_is_fp8 (how->weights) && how->softcap == 0
         && how->band.first == -FB_UNLIMITED
         && (how->band.last == FB_UNLIMITED || (how->band.last == 0 && !how->band.from_end));
}

static gint64
entry (const FbTensor *list, gint64 i, gint64 absent)
{
  return list ? fb_tensor_get_int (list, i) : absent;
}

FbSequencePlace
fb_attention_place (const FbPrim *prim, FbTensor *const *operands, gint64 sequence)
{
  FbAttentionShape shape = fb_attention_shape (prim);
  const FbTensor *offsets_q = operands[FB_ATTENTION_OFFSETS_Q];
  const FbTensor *offsets_kv = operands[FB_ATTENTION_OFFSETS_KV];
  FbSequencePlace place = { .batch = offsets_q ? 0 : sequence,
                            .query_start = entry (offsets_q, sequence, 0),
                            .key_start = entry (offsets_kv, sequence, 0) };
  gint64 queries = entry (offsets_q, sequence + 1, shape.queries) - place.query_start;
  gint64 keys = entry (offsets_kv, sequence + 1, shape.keys) - place.key_start;

  place.rows = sequence + 1 < shape.sequences ? queries : shape.queries - place.query_start;
  place.seen = fb_sequence (prim->params.attention.band,
                            entry (operands[FB_ATTENTION_LEN_Q], sequence, queries), queries,
                            entry (operands[FB_ATTENTION_LEN_KV], sequence, keys), keys);
  return place;
}

static double
triangle (gint64 side)
{
  return side > 0 ? (double)side * (double)(side + 1) / 2 : 0;
}

/* The pairs of a query i and a key up to i + @last. */
static double
count_pairs (FbSequence s, gint64 last)
{
  return triangle (s.queries + last) - triangle (s.queries + last - s.keys) - triangle (last)
         + triangle (last - s.keys);
}

/* NULL unless the values of @x are known before a run. */
static FbTensor *
known_values (const FbValue *x)
{
  const FbPrim *source = x ? x->base->prim : NULL;
  g_autoptr (FbTensor) all = NULL;

  if (source && source->kind == FB_PRIM_INPUT && source->fill.kind != FB_FILL_NORMAL)
    all = fb_fill_make (&source->fill, &x->base->type, NULL);
  return all ? fb_tensor_view (all, &x->type, x->offset) : NULL;
}

FbAttentionWork
fb_attention_work (const FbPrim *prim)
{
  FbValue *const *in = prim->operands;
  g_autoptr (FbTensor) len_q = known_values (in[FB_ATTENTION_LEN_Q]);
  g_autoptr (FbTensor) len_kv = known_values (in[FB_ATTENTION_LEN_KV]);
  g_autoptr (FbTensor) offsets_q = known_values (in[FB_ATTENTION_OFFSETS_Q]);
  g_autoptr (FbTensor) offsets_kv = known_values (in[FB_ATTENTION_OFFSETS_KV]);
  FbTensor *known[FB_ATTENTION_N_OPERANDS] = { [FB_ATTENTION_LEN_Q] = len_q,
                                               [FB_ATTENTION_LEN_KV] = len_kv,
                                               [FB_ATTENTION_OFFSETS_Q] = offsets_q,
                                               [FB_ATTENTION_OFFSETS_KV] = offsets_kv };
  FbAttentionShape shape = fb_attention_shape (prim);
  gboolean differ = len_q || len_kv || offsets_q || offsets_kv;
  double repeats = differ ? 1 : (double)shape.sequences, pairs = 0, keys = 0;
  FbAttentionWork work = { 0 };

  for (gint64 i = 0; i < (differ ? shape.sequences : 1); i++) {
    FbSequence s = fb_attention_place (prim, known, i).seen;

    /* Sequences whose offsets are unknown are least work when they are equally long. */
    if (in[FB_ATTENTION_OFFSETS_Q] && !offsets_q) {
      gint64 own_keys = in[FB_ATTENTION_OFFSETS_KV] ? s.keys / shape.sequences : s.keys;

      s = fb_sequence (prim->params.attention.band, s.queries / shape.sequences, s.queries,
                       own_keys, s.keys);
    }
    if (s.queries > 0 && s.last >= s.first) {
      pairs += repeats * (count_pairs (s, s.last) - count_pairs (s, s.first - 1));
      keys += repeats * (double)(fb_end_key (s, s.queries - 1) - fb_first_key (s, 0));
    }
  }

  work.flops = 2 * pairs * (double)shape.heads * (double)(shape.depth + shape.value_depth);
  /* The scores again, and then a product for each of their gradient and those of q, k and v. */
  if (prim->kind == FB_PRIM_ATTENTION_BACKWARD)
    work.flops = 2 * work.flops + 2 * pairs * (double)shape.heads * (double)shape.depth;
  for (int slot = 0; slot < prim->n_operands; slot++) {
    const FbType *type = in[slot] ? &in[slot]->type : NULL;
    double cells = type ? (double)fb_type_count (type) : 0, needed = cells;

    if (type && (slot == FB_ATTENTION_KT || slot == FB_ATTENTION_V))
      needed = keys * (double)(type->shape[1] * type->shape[fb_attention_depth_axis (slot)]);
    else if (type && fb_attention_is_per_score (slot) && type->shape[2] > 1 && type->shape[3] > 1)
      needed = pairs * (double)type->shape[1];
    work.bytes[slot] = type ? MIN (cells, needed) * fb_dtype_size (type->dtype) : 0;
  }
  return work;
}

#include "cpu/attention-block.h"

#include "cpu/vector-math.h"

#define MAX_SCORES ((gint64)1 << 22)

FbTensor
fb_cpu_transposed (FbTensor tensor)
{
  const FbType type = tensor.type;

  for (int axis = type.rank - 2; axis < type.rank; axis++) {
    tensor.type.shape[axis] = type.shape[2 * type.rank - 3 - axis];
    tensor.type.strides[axis] = type.strides[2 * type.rank - 3 - axis];
  }
  return tensor;
}

FbTensor *
fb_score_block_matrix (const FbScoreBlock *w, gint64 rows, gint64 columns)
{
  FbType type = FB_TYPE (w->step->compute, rows, columns);

  return fb_step_scratch (w->step, &type);
}

FbScoreBlock
fb_score_block (FbStep *step)
{
  FbAttentionShape shape = fb_attention_shape (step->prim);
  FbScoreBlock w = {
    step, { step }, shape, CLAMP (MAX_SCORES / shape.keys, 1, MIN (FB_BLOCK_ROWS, shape.queries))
  };

  w.keys = fb_score_block_matrix (&w, shape.keys, shape.depth);
  w.values = fb_score_block_matrix (&w, shape.keys, shape.value_depth);
  w.scores = fb_score_block_matrix (&w, w.height, FB_WHOLE_LANES (shape.keys));
  return w;
}

gint64
fb_score_block_offset (const FbScoreBlock *w, const FbTensor *tensor, gint64 query, gint64 column)
{
  const gint64 at[] = { w->place.batch, w->head, w->place.query_start + query, column };
  gint64 offset = 0;

  for (int axis = 0; axis < 4; axis++)
    offset += tensor->type.shape[axis] > 1 ? at[axis] * tensor->type.strides[axis] : 0;
  return offset;
}

gboolean
fb_score_block_load (const FbScoreBlock *w, int slot, gint64 query, double *to, gint64 count)
{
  const FbTensor *x = w->step->in[slot];

  if (x)
    fb_cpu_load (to, FB_F64, x,
                 fb_score_block_offset (w, x, query, w->place.key_start + w->first_key),
                 x->type.shape[3] > 1 ? x->type.strides[3] : 0, count);
  return x != NULL;
}

FbTensor
fb_score_block_queries (const FbScoreBlock *w, const FbTensor *tensor, gint64 rows)
{
  return fb_cpu_narrow (fb_matrix (tensor, fb_score_block_offset (w, tensor, w->first_query, 0)), 0,
                        0, rows);
}

FbTensor
fb_score_block_part (const FbScoreBlock *w, const FbTensor *scores, gint64 rows)
{
  return fb_cpu_narrow (fb_cpu_narrow (*scores, 0, 0, rows), 1, 0, w->n_keys);
}

FbTensor
fb_score_block_page (const FbScoreBlock *w, const FbTensor *tensor, int table, gint64 key,
                     gint64 end)
{
  const FbTensor *pages = w->step->in[table];
  const FbType *type = &tensor->type;
  gint64 head = w->head / (w->shape.heads / type->shape[1]), size = type->shape[2];
  gint64 page = pages ? fb_tensor_get_int (pages, w->sequence * pages->type.shape[2] + key / size)
                      : w->place.batch % type->shape[0];

  return fb_cpu_narrow (fb_matrix (tensor, page * type->strides[0] + head * type->strides[1]), 0,
                        w->place.key_start + key % size, MIN (size - key % size, end - key));
}

FB_VECTORISED void
fb_score_block_finish (const FbScoreBlock *w, gint64 query, double *restrict scores,
                       double *restrict other, double *restrict slopes)
{
  const FbAttention how = w->step->prim->params.attention;
  gint64 n = w->n_keys, first = fb_first_key (w->place.seen, query) - w->first_key;
  gint64 end = MAX (fb_end_key (w->place.seen, query) - w->first_key, 0);
  gboolean is_scaled = fb_score_block_load (w, FB_ATTENTION_SCORE_SCALE, query, other, n);

  for (gint64 j = 0; j < n; j++)
    scores[j] *= how.scale;
  for (gint64 j = 0; is_scaled && j < n; j++)
    scores[j] *= other[j];
  for (gint64 j = 0; slopes && j < n; j++)
    slopes[j] = is_scaled ? how.scale * other[j] : how.scale;
  for (gint64 j = 0; how.softcap != 0 && j < n; j++) {
    double share = tanh (scores[j] / how.softcap);

    scores[j] = how.softcap * share;
    if (slopes)
      slopes[j] *= 1 - share * share;
  }
  if (fb_score_block_load (w, FB_ATTENTION_BIAS, query, other, n))
    for (gint64 j = 0; j < n; j++)
      scores[j] += other[j];
  if (fb_score_block_load (w, FB_ATTENTION_MASK, query, other, n))
    for (gint64 j = 0; j < n; j++)
      scores[j] = other[j] != 0 ? scores[j] : how.masked_score;
  for (gint64 j = 0; j < MIN (first, n); j++)
    scores[j] = -INFINITY;
  for (gint64 j = end; j < n; j++)
    scores[j] = -INFINITY;
}

/* Copies the sequence's own keys or values to @to, a page at a time, and nothing past them. */
static void
collect (const FbScoreBlock *w, const FbTensor *to, const FbTensor *from, int table)
{
  for (gint64 key = 0; key < w->place.seen.keys;) {
    FbTensor source = fb_score_block_page (w, from, table, key, w->place.seen.keys);
    FbTensor target = fb_cpu_narrow (*to, 0, key, source.type.shape[0]);

    fb_step_copy (w->step, &target, &source);
    key += source.type.shape[0];
  }
}

static void
multiply_keys (FbScoreBlock *w, gint64 rows)
{
  const FbSequence seen = w->place.seen;
  gint64 last = MIN (w->first_query + rows, seen.queries) - 1;

  w->first_key = fb_first_key (seen, w->first_query);
  w->n_keys = last < w->first_query ? 0 : MAX (fb_end_key (seen, last) - w->first_key, 0);
  fb_gemm (&w->gemm, fb_score_block_part (w, w->scores, rows),
           fb_score_block_queries (w, w->step->in[FB_ATTENTION_Q], rows),
           fb_cpu_transposed (fb_cpu_narrow (*w->keys, 0, w->first_key, w->n_keys)));
}

void
fb_score_block_each (FbScoreBlock *w, void (*func) (FbScoreBlock *w, gint64 rows))
{
  FbStep *step = w->step;
  FbTensor k = fb_cpu_transposed (*step->in[FB_ATTENTION_KT]);

  for (; w->sequence < w->shape.sequences && !fb_step_stopped (step); w->sequence++) {
    w->place = fb_attention_place (step->prim, step->in, w->sequence);
    for (w->head = 0; w->head < w->shape.heads && !fb_step_stopped (step); w->head++) {
      if (w->head % w->shape.group == 0) {
        collect (w, w->keys, &k, FB_ATTENTION_PAGES_K);
        collect (w, w->values, step->in[FB_ATTENTION_V], FB_ATTENTION_PAGES_V);
      }
      for (w->first_query = 0; w->first_query < w->place.rows && !fb_step_stopped (step);
           w->first_query += w->height) {
        gint64 rows = MIN (w->height, w->place.rows - w->first_query);

        multiply_keys (w, rows);
        func (w, rows);
      }
    }
  }
}

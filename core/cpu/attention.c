/* Attention in linear memory: a few queries of one head at a time, against the keys that they see.
 */
#include "ir/attention.h"

#include "cpu/gemm.h"
#include "cpu/vector-math.h"

#define MAX_ROWS 128
#define MAX_SCORES ((gint64)1 << 22)

typedef struct {
  FbStep *step;
  FbGemm gemm;
  FbAttentionShape shape;
  FbTensor *keys, *values; /* of the sequence and head at hand, as rows in the compute dtype */
  FbTensor *scores, *sums; /* of the block of queries at hand */
  double *tops;            /* each of those rows' largest weight */
  double amax_s, amax_o;
  FbSequencePlace place;
  gint64 sequence, head;
  gint64 first_query, first_key, n_keys; /* of the block of scores, within the sequence */
} Work;

/* The offset of a query's cell at @column in a tensor that broadcasts to [B, H, S, …]. */
static gint64
offset_of (const Work *w, const FbTensor *tensor, gint64 query, gint64 column)
{
  const gint64 at[] = { w->place.batch, w->head, w->place.query_start + query, column };
  gint64 offset = 0;

  for (int axis = 0; axis < 4; axis++)
    offset += tensor->type.shape[axis] > 1 ? at[axis] * tensor->type.strides[axis] : 0;
  return offset;
}

/* FALSE if the operand is absent. */
static gboolean
load_row (const Work *w, FbAttentionSlot slot, gint64 query, double *to, gint64 count)
{
  const FbTensor *x = w->step->in[slot];

  if (x)
    fb_cpu_load (to, FB_F64, x, offset_of (w, x, query, w->place.key_start + w->first_key),
                 x->type.shape[3] > 1 ? x->type.strides[3] : 0, count);
  return x != NULL;
}

FB_VECTORISED static void
finish_scores (const Work *w, gint64 query, double *restrict scores, double *restrict other)
{
  const FbAttention how = w->step->prim->params.attention;
  gint64 n = w->n_keys, first = fb_first_key (w->place.seen, query) - w->first_key;
  gint64 end = MAX (fb_end_key (w->place.seen, query) - w->first_key, 0);

  for (gint64 j = 0; j < n; j++)
    scores[j] *= how.scale;
  if (load_row (w, FB_ATTENTION_SCORE_SCALE, query, other, n))
    for (gint64 j = 0; j < n; j++)
      scores[j] *= other[j];
  if (how.softcap != 0)
    for (gint64 j = 0; j < n; j++)
      scores[j] = how.softcap * tanh (scores[j] / how.softcap);
  if (load_row (w, FB_ATTENTION_BIAS, query, other, n))
    for (gint64 j = 0; j < n; j++)
      scores[j] += other[j];
  if (load_row (w, FB_ATTENTION_MASK, query, other, n))
    for (gint64 j = 0; j < n; j++)
      scores[j] = other[j] != 0 ? scores[j] : how.masked_score;
  for (gint64 j = 0; j < MIN (first, n); j++)
    scores[j] = -INFINITY;
  for (gint64 j = end; j < n; j++)
    scores[j] = -INFINITY;
}

/* Turns rows of products into weights, in place. */
static void
weigh_rows (gint64 begin, gint64 end, gpointer data)
{
  const Work *w = data;
  const FbStep *step = w->step;
  FbDtype dtype = step->prim->params.attention.weights;
  gint64 n = w->n_keys;
  g_autofree double *scores = g_new (double, 2 * n + 1);
  double *other = scores + n;

  for (gint64 row = begin; row < end; row++) {
    gint64 query = w->first_query + row, start = row * w->scores->type.strides[0];
    double sink = -INFINITY, max, sum_exp;

    fb_cpu_load (scores, FB_F64, w->scores, start, 1, n);
    finish_scores (w, query, scores, other);
    fb_cpu_store (w->scores, start, 1, n, scores, FB_F64);
    load_row (w, FB_ATTENTION_SINK, query, &sink, 1);
    fb_cpu_softmax_row (step->compute, fb_cpu_at (w->scores, start), n, sink, &max, &sum_exp);
    if (load_row (w, FB_ATTENTION_WEIGHT_SCALE, query, other, n)) {
      fb_cpu_load (scores, FB_F64, w->scores, start, 1, n);
      for (gint64 j = 0; j < n; j++)
        scores[j] *= other[j];
      fb_cpu_store (w->scores, start, 1, n, scores, FB_F64);
    }
    /* In FP8 most weights of a long row would be 0, which no GPU's kernel makes them. */
    if (step->compute == FB_F32 && !fb_dtype_is_fp8 (dtype))
      fb_row_round_f32 ((float *)fb_cpu_at (w->scores, start), n, dtype);

    w->tops[row] = sum_exp == 0 ? 0 : 1 / sum_exp;

    const double figures[] = { max + log (sum_exp), max, sum_exp };
    for (int i = 0; i < 3; i++)
      if (step->out[1 + i])
        fb_cpu_store (step->out[1 + i], offset_of (w, step->out[1 + i], query, 0), 1, 1,
                      &figures[i], FB_F64);
  }
}

static FbTensor
transposed (FbTensor matrix)
{
  const FbType type = matrix.type;

  for (int axis = 0; axis < 2; axis++) {
    matrix.type.shape[axis] = type.shape[!axis];
    matrix.type.strides[axis] = type.strides[!axis];
  }
  return matrix;
}

static FbTensor
query_rows (const Work *w, const FbTensor *tensor, gint64 count)
{
  return fb_cpu_narrow (fb_matrix (tensor, offset_of (w, tensor, w->first_query, 0)), 0, 0, count);
}

static double
larger (double a, double b)
{
  return fb_apply_f64 (FB_FN_MAX, a, b, 0, 0, 0);
}

static void
store_rows (Work *w, gint64 rows)
{
  const FbTensor *y = w->step->out[FB_ATTENTION_Y];
  gint64 width = w->shape.value_depth;
  g_autofree double *o = g_new0 (double, width);
  double value_scale = 1, result_scale = 1;

  load_row (w, FB_ATTENTION_VALUE_SCALE, 0, &value_scale, 1);
  load_row (w, FB_ATTENTION_RESULT_SCALE, 0, &result_scale, 1);
  for (gint64 row = 0; row < rows; row++) {
    if (w->n_keys > 0)
      fb_cpu_load (o, FB_F64, w->sums, row * width, 1, width);
    for (gint64 i = 0; i < width; i++) {
      w->amax_o = larger (w->amax_o, fabs (o[i] * value_scale));
      o[i] *= value_scale * result_scale;
    }
    w->amax_s = larger (w->amax_s, w->tops[row]);
    if (y)
      fb_cpu_store (y, offset_of (w, y, w->first_query + row, 0), y->type.strides[3], width, o,
                    FB_F64);
  }
}

static void
attend (Work *w, gint64 rows)
{
  FbStep *step = w->step;
  const FbSequence seen = w->place.seen;
  gint64 last = MIN (w->first_query + rows, seen.queries) - 1;

  w->first_key = fb_first_key (seen, w->first_query);
  w->n_keys = last < w->first_query ? 0 : MAX (fb_end_key (seen, last) - w->first_key, 0);

  FbTensor scores = fb_cpu_narrow (fb_cpu_narrow (*w->scores, 0, 0, rows), 1, 0, w->n_keys);
  fb_gemm (&w->gemm, scores, query_rows (w, step->in[FB_ATTENTION_Q], rows),
           transposed (fb_cpu_narrow (*w->keys, 0, w->first_key, w->n_keys)));
  fb_step_parallel (step, rows, w->n_keys, weigh_rows, w);
  if (w->n_keys > 0)
    fb_gemm (&w->gemm, fb_cpu_narrow (*w->sums, 0, 0, rows), scores,
             fb_cpu_narrow (*w->values, 0, w->first_key, w->n_keys));
  if (!fb_step_stopped (step))
    store_rows (w, rows);
}

/* Copies the sequence's own keys or values to @to, a page at a time, and nothing past them. */
static void
collect (const Work *w, const FbTensor *to, FbAttentionSlot slot, const FbTensor *table)
{
  const FbTensor *from = w->step->in[slot];
  const FbType *type = &from->type;
  gint64 head = w->head / (w->shape.heads / type->shape[1]), keys = w->place.seen.keys;
  gint64 page_size = w->step->in[FB_ATTENTION_V]->type.shape[2];

  for (gint64 key = 0; key < keys; key += page_size) {
    gint64 count = MIN (page_size, keys - key);
    gint64 page =
      table ? fb_tensor_get_int (table, w->sequence * table->type.shape[2] + key / page_size)
            : w->place.batch % type->shape[0];
    FbTensor matrix = fb_matrix (from, page * type->strides[0] + head * type->strides[1]);
    FbTensor source = fb_cpu_narrow (slot == FB_ATTENTION_KT ? transposed (matrix) : matrix, 0,
                                     w->place.key_start, count);
    FbTensor target = fb_cpu_narrow (*to, 0, key, count);

    fb_step_copy (w->step, &target, &source);
  }
}

static FbTensor *
matrix_new (FbStep *step, gint64 rows, gint64 columns)
{
  FbType type = FB_TYPE (step->compute, rows, columns);

  return fb_step_scratch (step, &type);
}

void
fb_cpu_attention (FbStep *step)
{
  FbAttentionShape shape = fb_attention_shape (step->prim);
  gint64 block = CLAMP (MAX_SCORES / shape.keys, 1, MIN (MAX_ROWS, shape.queries));
  double tops[MAX_ROWS];
  Work w = { step, { step }, shape, .tops = tops };

  w.keys = matrix_new (step, shape.keys, shape.depth);
  w.values = matrix_new (step, shape.keys, shape.value_depth);
  w.scores = matrix_new (step, block, FB_WHOLE_LANES (shape.keys));
  w.sums = matrix_new (step, block, shape.value_depth);
  for (; w.sequence < shape.sequences && !fb_step_stopped (step); w.sequence++) {
    w.place = fb_attention_place (step->prim, step->in, w.sequence);
    for (w.head = 0; w.head < shape.heads && !fb_step_stopped (step); w.head++) {
      if (w.head % shape.group == 0) {
        collect (&w, w.keys, FB_ATTENTION_KT, step->in[FB_ATTENTION_PAGES_K]);
        collect (&w, w.values, FB_ATTENTION_V, step->in[FB_ATTENTION_PAGES_V]);
      }
      for (w.first_query = 0; w.first_query < w.place.rows && !fb_step_stopped (step);
           w.first_query += block)
        attend (&w, MIN (block, w.place.rows - w.first_query));
    }
  }
  for (int slot = FB_ATTENTION_AMAX_S; slot < step->prim->n_outputs; slot++)
    if (step->out[slot])
      fb_tensor_set (step->out[slot], 0, slot == FB_ATTENTION_AMAX_S ? w.amax_s : w.amax_o);
}

/* Attention's backward pass, which works the weights out again from the saved statistics. */
#include "cpu/attention-block.h"

typedef struct {
  FbScoreBlock block; /* its scores become the weights of the values */
  FbTensor *pulls;    /* dy · vᵀ, and then the gradient of the products q · kᵀ */
  FbTensor *d_scores; /* if the bias's gradient is wanted */
  FbTensor *part;     /* what the block adds to the gradient of the keys or of the values */
  FbTensor *sums[FB_ATTENTION_DBIAS + 1]; /* the outputs, in the compute dtype */
  double factor;                          /* of y, beyond the weights */
} Work;

/* The mean of a query's pulls under its weights, less the gradient of its stats. */
static double
mean_pull (const FbScoreBlock *w, gint64 query)
{
  gint64 width = w->shape.value_depth;
  g_autofree double *rows = g_new (double, 2 * width);
  double sum = 0, d_stats = 0;

  for (int i = 0; i < 2; i++) {
    const FbTensor *x = w->step->in[FB_ATTENTION_SAVED_Y + i];

    fb_cpu_load (rows + i * width, FB_F64, x, fb_score_block_offset (w, x, query, 0),
                 x->type.strides[3], width);
  }
  for (gint64 i = 0; i < width; i++)
    sum += rows[i] * rows[width + i];
  fb_score_block_load (w, FB_ATTENTION_DSTATS, query, &d_stats, 1);
  return sum - d_stats;
}

static void
differentiate_rows (gint64 begin, gint64 end, gpointer data)
{
  const Work *work = data;
  const FbScoreBlock *w = &work->block;
  gint64 n = w->n_keys;
  g_autofree double *scores = g_new (double, 4 * n);
  double *other = scores + n, *slopes = other + n, *pulls = slopes + n;

  for (gint64 row = begin; row < end; row++) {
    gint64 query = w->first_query + row, start = row * w->scores->type.strides[0];
    double stats = 0, mean = mean_pull (w, query);
    gboolean is_scaled;

    fb_cpu_load (scores, FB_F64, w->scores, start, 1, n);
    fb_cpu_load (pulls, FB_F64, work->pulls, start, 1, n);
    fb_score_block_finish (w, query, scores, other, slopes);
    fb_score_block_load (w, FB_ATTENTION_SAVED_STATS, query, &stats, 1);
    is_scaled = fb_score_block_load (w, FB_ATTENTION_WEIGHT_SCALE, query, other, n);
    for (gint64 j = 0; j < n; j++) {
      gboolean is_hidden = scores[j] == -INFINITY;
      double weight = exp (scores[j] - stats), factor = work->factor * (is_scaled ? other[j] : 1);

      scores[j] = is_hidden ? 0 : weight * factor;
      pulls[j] = is_hidden ? 0 : weight * (pulls[j] * factor - mean);
      slopes[j] = is_hidden ? 0 : slopes[j];
    }
    if (fb_score_block_load (w, FB_ATTENTION_MASK, query, other, n))
      for (gint64 j = 0; j < n; j++)
        pulls[j] = other[j] != 0 ? pulls[j] : 0;
    if (work->d_scores)
      fb_cpu_store (work->d_scores, start, 1, n, pulls, FB_F64);
    for (gint64 j = 0; j < n; j++)
      pulls[j] *= slopes[j];
    fb_cpu_store (w->scores, start, 1, n, scores, FB_F64);
    fb_cpu_store (work->pulls, start, 1, n, pulls, FB_F64);
  }
}

/* Adds @factorsᵀ · @x, with a row for each key of the block, to the output in @slot. */
static void
add_to_keys (Work *work, int slot, int table, FbTensor factors, FbTensor x)
{
  FbScoreBlock *w = &work->block;
  FbTensor part =
    fb_cpu_narrow (fb_cpu_narrow (*work->part, 0, 0, w->n_keys), 1, 0, x.type.shape[1]);

  if (!work->sums[slot])
    return;
  fb_gemm (&w->gemm, part, fb_cpu_transposed (factors), x);
  for (gint64 done = 0; done < w->n_keys && !fb_step_stopped (w->step);) {
    FbTensor page = fb_score_block_page (w, work->sums[slot], table, w->first_key + done,
                                         w->first_key + w->n_keys);

    fb_matrix_add (page, fb_cpu_narrow (part, 0, done, page.type.shape[0]));
    done += page.type.shape[0];
  }
}

static void
add_to_bias (const Work *work, gint64 rows)
{
  const FbScoreBlock *w = &work->block;
  const FbTensor *sums = work->sums[FB_ATTENTION_DBIAS];
  FbTensor to = fb_matrix (
    sums, fb_score_block_offset (w, sums, w->first_query, w->place.key_start + w->first_key));

  for (int axis = 0; axis < 2; axis++)
    to.type.strides[axis] *= to.type.shape[axis] > 1;
  fb_matrix_add (to, fb_score_block_part (w, work->d_scores, rows));
}

static void
differentiate (FbScoreBlock *w, gint64 rows)
{
  Work *work = (Work *)w;
  FbStep *step = w->step;

  if (w->n_keys == 0)
    return;
  /* What queries past the length hold must not reach the keys. */
  rows = MIN (rows, w->place.seen.queries - w->first_query);

  FbTensor dy = fb_score_block_queries (w, step->in[FB_ATTENTION_DY], rows);
  FbTensor pulls = fb_score_block_part (w, work->pulls, rows);
  fb_gemm (&w->gemm, pulls, dy,
           fb_cpu_transposed (fb_cpu_narrow (*w->values, 0, w->first_key, w->n_keys)));
  fb_step_parallel (step, rows, 4 * w->n_keys, differentiate_rows, work);
  if (work->sums[FB_ATTENTION_DQ])
    fb_gemm (&w->gemm, fb_score_block_queries (w, work->sums[FB_ATTENTION_DQ], rows), pulls,
             fb_cpu_narrow (*w->keys, 0, w->first_key, w->n_keys));
  add_to_keys (work, FB_ATTENTION_DK, FB_ATTENTION_PAGES_K, pulls,
               fb_score_block_queries (w, step->in[FB_ATTENTION_Q], rows));
  add_to_keys (work, FB_ATTENTION_DV, FB_ATTENTION_PAGES_V,
               fb_score_block_part (w, w->scores, rows), dy);
  if (work->d_scores && !fb_step_stopped (step))
    add_to_bias (work, rows);
}

void
fb_cpu_attention_backward (FbStep *step)
{
  Work work = { fb_score_block (step), .factor = step->prim->params.attention.value_scale };
  FbScoreBlock *w = &work.block;

  if (step->error)
    return;
  work.pulls = fb_step_scratch (step, &w->scores->type);
  work.part = fb_score_block_matrix (w, w->shape.keys, MAX (w->shape.depth, w->shape.value_depth));
  if (step->out[FB_ATTENTION_DBIAS])
    work.d_scores = fb_step_scratch (step, &w->scores->type);
  for (int slot = 0; slot <= FB_ATTENTION_DBIAS; slot++) {
    work.sums[slot] = fb_step_draft (step, slot, step->compute, FB_ROW_MAJOR);
    if (work.sums[slot])
      memset (work.sums[slot]->data, 0, fb_type_span (&work.sums[slot]->type));
  }
  for (int slot = FB_ATTENTION_VALUE_SCALE; slot <= FB_ATTENTION_RESULT_SCALE; slot++)
    work.factor *= step->in[slot] ? fb_tensor_get (step->in[slot], 0) : 1;
  fb_score_block_each (w, differentiate);
}

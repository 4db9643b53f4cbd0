/* Attention's forward pass. */
#include "cpu/attention-block.h"

typedef struct {
  FbScoreBlock block;
  FbTensor *sums;             /* of the block of queries at hand */
  double tops[FB_BLOCK_ROWS]; /* each of those rows' largest weight */
  double amax_s, amax_o;
} Work;

/* Turns rows of products into weights, in place. */
static void
weigh_rows (gint64 begin, gint64 end, gpointer data)
{
  Work *work = data;
  const FbScoreBlock *w = &work->block;
  const FbStep *step = w->step;
  FbDtype dtype = step->prim->params.attention.weights;
  gint64 n = w->n_keys;
  g_autofree double *scores = g_new (double, 2 * n + 1);
  double *other = scores + n;

  for (gint64 row = begin; row < end; row++) {
    gint64 query = w->first_query + row, start = row * w->scores->type.strides[0];
    double sink = -INFINITY, max, sum_exp;

    fb_cpu_load (scores, FB_F64, w->scores, start, 1, n);
    fb_score_block_finish (w, query, scores, other, NULL);
    fb_cpu_store (w->scores, start, 1, n, scores, FB_F64);
    fb_score_block_load (w, FB_ATTENTION_SINK, query, &sink, 1);
    fb_cpu_softmax_row (step->compute, fb_cpu_at (w->scores, start), n, sink, &max, &sum_exp);
    if (fb_score_block_load (w, FB_ATTENTION_WEIGHT_SCALE, query, other, n)) {
      fb_cpu_load (scores, FB_F64, w->scores, start, 1, n);
      for (gint64 j = 0; j < n; j++)
        scores[j] *= other[j];
      fb_cpu_store (w->scores, start, 1, n, scores, FB_F64);
    }
    /* In FP8 most weights of a long row would be 0, which no GPU's kernel makes them. */
    if (step->compute == FB_F32 && !fb_dtype_is_fp8 (dtype))
      fb_row_round_f32 ((float *)fb_cpu_at (w->scores, start), n, dtype);

    work->tops[row] = sum_exp == 0 ? 0 : 1 / sum_exp;

    const double figures[] = { max + log (sum_exp), max, sum_exp };
    for (int i = 0; i < 3; i++)
      if (step->out[1 + i])
        fb_cpu_store (step->out[1 + i], fb_score_block_offset (w, step->out[1 + i], query, 0), 1, 1,
                      &figures[i], FB_F64);
  }
}

static double
larger (double a, double b)
{
  return fb_apply_f64 (FB_FN_MAX, a, b, 0, 0, 0);
}

static void
store_rows (Work *work, gint64 rows)
{
  const FbScoreBlock *w = &work->block;
  const FbTensor *y = w->step->out[FB_ATTENTION_Y];
  gint64 width = w->shape.value_depth;
  g_autofree double *o = g_new0 (double, width);
  double value_scale = 1, result_scale = 1;

  fb_score_block_load (w, FB_ATTENTION_VALUE_SCALE, 0, &value_scale, 1);
  fb_score_block_load (w, FB_ATTENTION_RESULT_SCALE, 0, &result_scale, 1);
  for (gint64 row = 0; row < rows; row++) {
    if (w->n_keys > 0)
      fb_cpu_load (o, FB_F64, work->sums, row * width, 1, width);
    for (gint64 i = 0; i < width; i++) {
      work->amax_o = larger (work->amax_o, fabs (o[i] * value_scale));
      o[i] *= value_scale * result_scale;
    }
    work->amax_s = larger (work->amax_s, work->tops[row]);
    if (y)
      fb_cpu_store (y, fb_score_block_offset (w, y, w->first_query + row, 0), y->type.strides[3],
                    width, o, FB_F64);
  }
}

static void
attend (FbScoreBlock *w, gint64 rows)
{
  Work *work = (Work *)w;

  fb_step_parallel (w->step, rows, w->n_keys, weigh_rows, work);
  if (w->n_keys > 0)
    fb_gemm (&w->gemm, fb_cpu_narrow (*work->sums, 0, 0, rows),
             fb_score_block_part (w, w->scores, rows),
             fb_cpu_narrow (*w->values, 0, w->first_key, w->n_keys));
  if (!fb_step_stopped (w->step))
    store_rows (work, rows);
}

void
fb_cpu_attention (FbStep *step)
{
  Work w = { fb_score_block (step) };

  w.sums = fb_score_block_matrix (&w.block, w.block.height, w.block.shape.value_depth);
  fb_score_block_each (&w.block, attend);
  for (int slot = FB_ATTENTION_AMAX_S; slot < step->prim->n_outputs; slot++)
    if (step->out[slot])
      fb_tensor_set (step->out[slot], 0, slot == FB_ATTENTION_AMAX_S ? w.amax_s : w.amax_o);
}

/* Primitives that move elements. */
#include "cpu/rows.h"

void
fb_cpu_concat (FbStep *step)
{
  int axis = step->prim->params.axis;
  gint64 start = 0;

  for (int i = 0; i < step->prim->n_operands; i++) {
    FbTensor part = fb_cpu_narrow (*step->out[0], axis, start, step->in[i]->type.shape[axis]);

    fb_step_copy (step, &part, step->in[i]);
    start += part.type.shape[axis];
  }
}

static void
gather_entries (gint64 begin, gint64 end, gpointer data)
{
  const FbStep *step = data;
  const FbTensor *x = step->in[0], *indices = step->in[1], *y = step->out[0];
  int axis = step->prim->params.axis, added = indices->type.rank - 1;
  FbTensor to = fb_cpu_narrow (*x, axis, 0, 1);
  FbType places = indices->type;

  to.type.dtype = y->type.dtype;
  for (int i = 0; i < x->type.rank; i++)
    to.type.strides[i] = y->type.strides[i < axis ? i : i + added];
  memcpy (places.strides, y->type.strides + axis, places.rank * sizeof *places.strides);
  for (gint64 i = begin; i < end; i++) {
    gint64 index = fb_tensor_get_int (indices, i);
    FbTensor from = fb_cpu_narrow (*x, axis, index < 0 ? index + x->type.shape[axis] : index, 1);

    to.data = fb_cpu_at (y, fb_type_offset (&places, i));
    fb_tensor_assign (&to, &from);
  }
}

void
fb_cpu_gather (FbStep *step)
{
  gint64 count = fb_type_count (&step->in[1]->type);

  fb_step_parallel (step, count, fb_type_count (&step->out[0]->type) / count, gather_entries, step);
}

typedef struct {
  union {
    double real;
    gint64 whole;
  };
  gint32 expert;
} Score;

static int
by_whole (const void *left, const void *right)
{
  const Score *a = left, *b = right;

  if (a->whole == b->whole)
    return a->expert - b->expert;
  return a->whole > b->whole ? -1 : 1;
}

static int
by_real (const void *left, const void *right)
{
  const Score *a = left, *b = right;

  if (a->real == b->real || (isnan (a->real) && isnan (b->real)))
    return a->expert - b->expert;
  return a->real > b->real || isnan (a->real) ? -1 : 1;
}

typedef struct {
  const FbStep *step;
  gint32 *chosen; /* [T, top_k] */
} Routing;

static void
choose_experts (gint64 begin, gint64 end, gpointer data)
{
  const Routing *r = data;
  const FbTensor *scores = r->step->in[0], *top = r->step->out[3];
  FbDtype wide = r->step->compute == FB_I64 ? FB_I64 : FB_F64;
  gint64 experts = scores->type.shape[1], top_k = r->step->prim->params.grouped.top_k;
  g_autofree Score *row = g_new (Score, experts);

  for (gint64 t = begin; t < end; t++) {
    for (gint32 e = 0; e < experts; e++) {
      fb_cpu_load (&row[e], wide, scores, fb_type_offset (&scores->type, t * experts + e), 1, 1);
      row[e].expert = e;
    }
    qsort (row, experts, sizeof *row, wide == FB_I64 ? by_whole : by_real);
    for (gint64 k = 0; k < top_k; k++) {
      r->chosen[t * top_k + k] = row[k].expert;
      if (top)
        fb_cpu_store (top, fb_type_offset (&top->type, t * top_k + k), 1, 1, &row[k], wide);
    }
  }
}

static void
put (const FbTensor *vector, gint64 position, gint64 value)
{
  if (vector)
    fb_cpu_store (vector, position * vector->type.strides[0], 1, 1, &value, FB_I64);
}

void
fb_cpu_routing (FbStep *step)
{
  gint64 tokens = step->in[0]->type.shape[0], experts = step->in[0]->type.shape[1];
  gint64 top_k = step->prim->params.grouped.top_k, rows = tokens * top_k;

  if (!fb_step_claim (
        step, 4 * rows + experts * (8 + (gint64)sizeof (Score) * fb_step_count_threads (step))))
    return;

  g_autofree gint32 *chosen = g_new0 (gint32, rows);
  g_autofree gint64 *next = g_new0 (gint64, experts + 1);
  fb_step_parallel (step, tokens, 16 * experts, choose_experts, &(Routing){ step, chosen });

  /* A counting sort, which keeps the tokens in order. */
  for (gint64 i = 0; i < rows; i++)
    next[chosen[i] + 1]++;
  for (gint64 e = 0; e < experts; e++) {
    next[e + 1] += next[e];
    put (step->out[0], e, next[e]);
  }
  for (gint64 i = 0; i < rows; i++) {
    gint64 row = next[chosen[i]]++;

    put (step->out[1], row, i / top_k);
    put (step->out[2], row, i % top_k);
  }
}

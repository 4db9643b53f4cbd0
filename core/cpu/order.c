/* Primitives that depend on the order along an axis. */
#include "cpu/rows.h"

typedef struct {
  FbWideCell value;
  gint32 position;
} Entry;

typedef struct {
  gboolean is_whole, is_descending;
} Order;

static int
compare_reals (double a, double b)
{
  return isnan (a) || isnan (b) ? !isnan (b) - !isnan (a) : (a > b) - (a < b);
}

static int
compare_entries (gconstpointer left, gconstpointer right, gpointer data)
{
  const Entry *a = left, *b = right;
  const Order *order = data;
  int sign = order->is_whole ? (a->value.whole > b->value.whole) - (a->value.whole < b->value.whole)
                             : compare_reals (a->value.real, b->value.real);

  return order->is_descending ? -sign : sign;
}

/* Leaves the values of a row of @x in @values, in order, and where each was in @positions. NaN is
 * the largest, and equal values keep their order. */
static void
sort_row (const FbStep *step, const FbRows *x, gint64 row, gboolean descending, FbWideCell *values,
          gint64 *positions)
{
  g_autoptr (GArray) entries = g_array_sized_new (FALSE, FALSE, sizeof (Entry), x->length);

  fb_rows_load (x, row, values, fb_step_cell_dtype (step));
  for (gint32 i = 0; i < x->length; i++)
    g_array_append_vals (entries, &(Entry){ values[i], i }, 1);
  g_array_sort_with_data (entries, compare_entries,
                          &(Order){ step->compute == FB_I64, descending });
  for (gint64 i = 0; i < x->length; i++) {
    values[i] = g_array_index (entries, Entry, i).value;
    positions[i] = g_array_index (entries, Entry, i).position;
  }
}

typedef struct {
  const FbStep *step;
  gboolean is_descending;
  FbRows x, values, positions; /* the last two may be shorter, or absent */
} Sorting;

static void
sort_rows (gint64 begin, gint64 end, gpointer data)
{
  const Sorting *s = data;
  g_autofree FbWideCell *values = g_new (FbWideCell, s->x.length);
  g_autofree gint64 *positions = g_new (gint64, s->x.length);

  for (gint64 row = begin; row < end; row++) {
    sort_row (s->step, &s->x, row, s->is_descending, values, positions);
    fb_rows_store (&s->values, row, values, fb_step_cell_dtype (s->step));
    fb_rows_store (&s->positions, row, positions, FB_I64);
  }
}

static void
sort (FbStep *step, int axis, gboolean descending, const FbTensor *values,
      const FbTensor *positions)
{
  const FbType *y = values ? &values->type : &positions->type;
  Sorting s = { step, descending, fb_rows (step->in[0], &step->in[0]->type, 1U << axis),
                fb_rows (values, y, 1U << axis), fb_rows (positions, y, 1U << axis) };

  if (fb_rows_claim (step, &s.x, 3 * s.x.length * (gint64)sizeof (Entry)))
    fb_step_parallel (step, s.x.count, 16 * s.x.length, sort_rows, &s);
}

void
fb_cpu_sort (FbStep *step)
{
  sort (step, step->prim->params.axis, step->prim->params.descending, step->out[0], step->out[1]);
}

static void
scan_rows (gint64 begin, gint64 end, gpointer data)
{
  const FbStep *step = data;
  guint axes = 1U << step->prim->params.axis;
  FbRows x = fb_rows (step->in[0], &step->in[0]->type, axes);
  FbRows y = fb_rows (step->out[0], &step->in[0]->type, axes);
  g_autofree FbWideCell *cells = g_new (FbWideCell, x.length);

  for (gint64 row = begin; row < end; row++) {
    fb_rows_load (&x, row, cells, fb_step_cell_dtype (step));
    for (gint64 i = 1; i < x.length; i++)
      fb_step_add_cell (step, &cells[i], cells[i - 1]);
    fb_rows_store (&y, row, cells, fb_step_cell_dtype (step));
  }
}

void
fb_cpu_scan (FbStep *step)
{
  FbRows x = fb_rows (step->in[0], &step->in[0]->type, 1U << step->prim->params.axis);

  if (fb_rows_claim (step, &x, x.length * (gint64)sizeof (FbWideCell)))
    fb_step_parallel (step, x.count, x.length, scan_rows, step);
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
  FbType choices = FB_TYPE (FB_I32, tokens, top_k);
  const FbTensor *top_indices = fb_step_scratch (step, &choices);

  if (!top_indices || !fb_step_claim (step, 8 * experts))
    return;
  sort (step, 1, TRUE, step->out[3], top_indices);
  if (fb_step_stopped (step))
    return;
  if (step->out[4])
    fb_step_copy (step, step->out[4], top_indices);

  const gint32 *chosen = (const gint32 *)top_indices->data;
  g_autofree gint64 *next = g_new0 (gint64, experts + 1);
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

#include "cpu/rows.h"
#include "cpu/vector-math.h"

/* Turns the scores @x into probabilities, and gives their maximum and denominator. The vector exp
 * is slow where it underflows, as for every masked score, so scores are held at @lowest and what
 * comes of that is then made 0. NOLINTBEGIN(bugprone-macro-parentheses): T is a type. */
#define SOFTMAX_ROW(name, T, EXP, lowest)                                                          \
  FB_VECTORISED static void name (T *x, gint64 n, T sink, double *max, double *sum_exp)            \
  {                                                                                                \
    gint64 padded = FB_WHOLE_LANES (n);                                                            \
    T top = -INFINITY;                                                                             \
    int poisoned = isnan (sink);                                                                   \
    double sum = 0;                                                                                \
                                                                                                   \
    for (gint64 i = n; i < padded; i++)                                                            \
      x[i] = -INFINITY;                                                                            \
    _Pragma ("omp simd reduction(max : top) reduction(| : poisoned)") for (gint64 i = 0;           \
                                                                           i < padded; i++)        \
    {                                                                                              \
      top = x[i] > top ? x[i] : top;                                                               \
      poisoned |= x[i] != x[i];                                                                    \
    }                                                                                              \
    *max = top = poisoned ? NAN : MAX (top, sink);                                                 \
    *sum_exp = 0;                                                                                  \
    if (top == -INFINITY) {                                                                        \
      memset (x, 0, n * sizeof (T));                                                               \
      return;                                                                                      \
    }                                                                                              \
    for (gint64 i = 0; i < padded; i++)                                                            \
      x[i] = x[i] - top < (lowest) ? (lowest) : x[i] - top;                                        \
    for (gint64 i = 0; i < padded; i++)                                                            \
      x[i] = EXP (x[i]);                                                                           \
    _Pragma ("omp simd reduction(+ : sum)") for (gint64 i = 0; i < padded; i++) sum += x[i];       \
    *sum_exp = sum + EXP (sink - top);                                                             \
                                                                                                   \
    T factor = (T)(1 / *sum_exp), least = EXP (lowest) * (T)1.001;                                 \
    for (gint64 i = 0; i < padded; i++)                                                            \
      x[i] = (x[i] < least ? 0 : x[i]) * factor;                                                   \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

SOFTMAX_ROW (softmax_f32, float, expf, -87.0F)
SOFTMAX_ROW (softmax_f64, double, exp, -708.0)

void
fb_cpu_softmax_row (FbDtype compute, void *x, gint64 n, double sink, double *max, double *sum_exp)
{
  if (compute == FB_F32)
    softmax_f32 (x, n, (float)sink, max, sum_exp);
  else
    softmax_f64 (x, n, sink, max, sum_exp);
}

typedef struct {
  FbDtype compute;
  FbRows x, sink, out[4];
} Work;

static void
softmax_rows (gint64 begin, gint64 end, gpointer data)
{
  const Work *w = data;
  g_autofree void *x = g_malloc_n (FB_WHOLE_LANES (w->x.length), fb_dtype_size (w->compute));

  for (gint64 row = begin; row < end; row++) {
    double sink = -INFINITY, max, sum_exp;

    fb_rows_load (&w->x, row, x, w->compute);
    if (w->sink.tensor)
      fb_rows_load (&w->sink, row, &sink, FB_F64);
    fb_cpu_softmax_row (w->compute, x, w->x.length, sink, &max, &sum_exp);
    fb_rows_store (&w->out[0], row, x, w->compute);
    fb_rows_store (&w->out[1], row, &(double){ max + log (sum_exp) }, FB_F64);
    fb_rows_store (&w->out[2], row, &max, FB_F64);
    fb_rows_store (&w->out[3], row, &sum_exp, FB_F64);
  }
}

void
fb_cpu_softmax (FbStep *step)
{
  guint axes = step->prim->params.row.axes;
  const FbType *full = &step->in[0]->type;
  Work w = { step->compute, fb_rows (step->in[0], full, axes) };

  w.sink = fb_rows (step->in[1], &w.x.across, axes);
  for (int slot = 0; slot < 4; slot++)
    w.out[slot] = fb_rows (step->out[slot], slot ? &w.x.across : full, axes);
  if (fb_rows_claim (step, &w.x, 8 * w.x.length))
    fb_step_parallel (step, w.x.count, w.x.length, softmax_rows, &w);
}

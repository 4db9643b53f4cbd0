/* The gradients of pooling and interpolation. Each cell of x gathers from the few outputs that it
 * can have gone into, its *readers*. That fuses as any gather does, and adds in a fixed order. */
#include "ir/backward.h"
#include "ir/formula.h"

/* For one axis. The values are [cells of x, readers of each]. */
typedef struct {
  FbValue *outputs;
  FbValue *is_real; /* whether that output does read that cell */
  FbValue *taps;    /* pooling: where in its window the cell lies */
  FbValue *weights; /* or NULL for 1 */
} Readers;

static gint64
divide_up (gint64 a, gint64 b)
{
  return a > 0 ? (a - 1) / b + 1 : a / b;
}

static FbValue *
clamped (FbBuilder *b, FbValue *x, gint64 low, gint64 high)
{
  return fb_with_whole (b, FB_FN_MIN, fb_with_whole (b, FB_FN_MAX, x, low), high);
}

/* The matrix @x, with @after axes of extent 1 behind it. */
static FbValue *
followed_by (FbBuilder *b, FbValue *x, int after)
{
  gint64 shape[FB_MAX_RANK] = { x->type.shape[0], x->type.shape[1], 1, 1, 1, 1, 1, 1 };

  return fb_shaped (b, x, 2 + after, shape);
}

/* Sums the readers' @axes of @terms, which leaves @shape. */
static FbValue *
sum_readers (FbBuilder *b, FbValue *terms, guint axes, int rank, const gint64 *shape)
{
  axes &= ~fb_repeated_axes (&terms->type, &terms->type);
  return fb_reshape (b, axes ? fb_reduce (b, FB_REDUCE_SUM, terms, axes) : terms, rank, shape);
}

/* @dy with the cells of x along @axis. */
static FbValue *
pull_back (FbBuilder *b, FbValue *dy, int axis, const Readers *r)
{
  int after = dy->type.rank - 1 - axis;
  FbValue *terms = fb_gather (b, dy, r->outputs, axis, FB_INDICES_VALID);
  FbType type = dy->type;

  terms = fb_times (b, terms, r->weights ? followed_by (b, r->weights, after) : NULL);
  type.shape[axis] = r->outputs->type.shape[0];
  return sum_readers (b, fb_or_zero (b, followed_by (b, r->is_real, after), terms), 2U << axis,
                      type.rank, type.shape);
}

static Readers
find_windows (FbBuilder *b, const FbPrim *prim, int i)
{
  const FbStencil *w = &prim->params.pool.window;
  gint64 cells = prim->outputs[0]->type.shape[2 + i],
         windows = prim->operands[0]->type.shape[2 + i];
  FbValue *cell = fb_with_whole (b, FB_FN_ADD, fb_count_along (b, 2, 0, cells), w->pre[i]);
  FbValue *last = fb_with_whole (
    b, FB_FN_MIN, fb_with_whole (b, FB_FN_FLOOR_DIV, cell, w->stride[i]), windows - 1);
  gint64 n = MIN (divide_up (w->size[i], w->stride[i]), windows);
  FbValue *window = fb_minus (b, last, n > 1 ? fb_count_along (b, 2, 1, n) : NULL);
  FbValue *start = fb_with_whole (b, FB_FN_MUL, window, w->stride[i]);
  Readers r = { fb_with_whole (b, FB_FN_MAX, window, 0), .taps = fb_minus (b, cell, start) };
  FbValue *covered = fb_minus (
    b, fb_with_whole (b, FB_FN_MIN, start, w->pre[i] + cells - w->size[i]),
    fb_with_whole (b, FB_FN_SUB, fb_with_whole (b, FB_FN_MAX, start, w->pre[i]), w->size[i]));

  r.is_real = fb_binary (b, FB_FN_AND, fb_with_whole (b, FB_FN_GE, window, 0),
                         fb_with_whole (b, FB_FN_LT, r.taps, w->size[i]));
  if (prim->params.pool.mode == FB_POOL_AVG_EXCLUDE)
    r.weights = fb_over (b, fb_real (b, prim->compute, 1), covered);
  return r;
}

static FbValue *
spell_max (FbBuilder *b, const FbPrim *prim, FbValue *dy, FbValue *index)
{
  const FbType *x = &prim->outputs[0]->type;
  FbValue *place = NULL, *is_real = NULL;
  gint64 step = 1;
  guint axes = 0;

  for (int i = x->rank - 3; i >= 0; i--) {
    Readers r = find_windows (b, prim, i);
    int after = dy->type.rank - 3 - i;
    FbValue *own = followed_by (b, r.is_real, after);

    dy = fb_gather (b, dy, r.outputs, 2 + i, FB_INDICES_VALID);
    index = fb_gather (b, index, r.outputs, 2 + i, FB_INDICES_VALID);
    place = fb_plus (b, followed_by (b, fb_with_whole (b, FB_FN_MUL, r.taps, step), after), place);
    is_real = is_real ? fb_binary (b, FB_FN_AND, own, is_real) : own;
    step *= prim->params.pool.window.size[i];
    axes |= 8U << 2 * i;
  }
  is_real = fb_binary (b, FB_FN_AND, fb_binary (b, FB_FN_EQ, index, place), is_real);
  return sum_readers (b, fb_or_zero (b, is_real, dy), axes, x->rank, x->shape);
}

void
fb_spell_pool_backward (FbBuilder *b, const FbPrim *prim, FbValue *const *in, FbValue **out)
{
  FbValue *dx = in[0];
  double cells = 1;

  if (prim->params.pool.mode == FB_POOL_MAX) {
    *out = spell_max (b, prim, in[0], in[1]);
    return;
  }
  for (int i = 0; i < in[0]->type.rank - 2; i++) {
    Readers r = find_windows (b, prim, i);

    dx = pull_back (b, dx, 2 + i, &r);
    cells *= r.weights ? 1 : (double)prim->params.pool.window.size[i];
  }
  *out = fb_over (b, dx, cells > 1 ? fb_real (b, prim->compute, cells) : NULL);
}

/* Adds what fell on the padding of @dx to the edges that it repeats. */
static FbValue *
fold_edges (FbBuilder *b, FbValue *dx, const FbStencil *window, const gint64 *shape)
{
  for (int axis = 2; axis < dx->type.rank; axis++) {
    FbType type = dx->type;
    FbValue *cell = fb_with_whole (
      b, FB_FN_SUB, fb_count_along (b, type.rank, axis, type.shape[axis]), window->pre[axis - 2]);

    if (type.shape[axis] == shape[axis])
      continue;
    type.shape[axis] = shape[axis];
    dx = fb_scatter (b, fb_expand (b, fb_real (b, type.dtype, 0), type.rank, type.shape),
                     clamped (b, cell, 0, shape[axis] - 1), dx, axis, TRUE, FB_INDICES_VALID);
  }
  return dx;
}

FbValue *
fb_pool_backward (FbBuilder *b, FbValue *dy, FbValue *index, const FbParams *params,
                  const gint64 *shape)
{
  gboolean is_max = params->pool.mode == FB_POOL_MAX;
  gboolean repeats_edges = params->pool.padding == FB_PAD_EDGE;
  FbValue *operands[] = { fb_as_real (b, dy), is_max ? index : NULL };
  FbDtype compute = fb_dtype_compute (operands[0]->type.dtype);
  FbPrim *prim = fb_builder_append (b, FB_PRIM_POOL_BACKWARD, compute, operands, 2);
  FbStencil *window = &prim->params.pool.window;
  FbType type = fb_type (compute, dy->type.rank, shape);
  FbValue *dx;

  *window = params->pool.window;
  prim->params.pool.mode = params->pool.mode;
  prim->params.pool.padding = is_max ? FB_PAD_NEG_INF : FB_PAD_ZERO;
  for (int i = 0; repeats_edges && i < type.rank - 2; i++) {
    type.shape[2 + i] += window->pre[i] + window->post[i];
    window->pre[i] = window->post[i] = 0;
  }
  fb_type_set_layout (&type, FB_CHANNELS_LAST);
  dx = fb_builder_add_output (b, prim, 0, &type);
  return repeats_edges ? fold_edges (b, dx, &params->pool.window, shape) : dx;
}

void
fb_pool_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads)
{
  if (d[0])
    grads[0] = fb_pool_backward (b, d[0], forward->outputs[1], &forward->params,
                                 forward->operands[0]->type.shape);
}

/* A cell's readers sample from @reach before it to just before the next cell, in units. Those of
 * the two edges also sample beyond them. */
static Readers
find_samplers (FbBuilder *b, FbDtype compute, FbSampling s, gint64 reach, gint64 cells,
               gint64 outputs)
{
  gint64 of_first = divide_up (s.unit - s.origin, s.step);
  gint64 of_last = outputs - divide_up ((cells - 1) * s.unit - reach - s.origin, s.step);
  gint64 n = MAX (divide_up (s.unit + reach, s.step), MAX (of_first, of_last));
  FbValue *cell = fb_with_whole (b, FB_FN_MUL, fb_count_along (b, 2, 0, cells), s.unit);
  FbValue *first = fb_with_whole (
    b, FB_FN_FLOOR_DIV, fb_with_whole (b, FB_FN_ADD, cell, s.step - 1 - reach - s.origin), s.step);
  FbValue *output =
    fb_plus (b, fb_times (b, clamped (b, first, 0, outputs), fb_with_whole (b, FB_FN_MIN, cell, 1)),
             fb_count_along (b, 2, 1, MIN (n, outputs)));
  Readers r = { fb_with_whole (b, FB_FN_MIN, output, outputs - 1) };
  FbValue *place =
    fb_with_whole (b, FB_FN_ADD, fb_with_whole (b, FB_FN_MUL, r.outputs, s.step), s.origin);
  FbValue *ahead = fb_minus (b, clamped (b, place, 0, (cells - 1) * s.unit), cell);

  r.is_real = fb_binary (b, FB_FN_AND, fb_with_whole (b, FB_FN_LT, output, outputs),
                         fb_with_whole (b, FB_FN_LT, ahead, s.unit));
  if (reach > 0)
    r.weights = fb_over (b, fb_with_whole (b, FB_FN_SUB, fb_unary (b, FB_FN_ABS, ahead), s.unit),
                         fb_real (b, compute, -(double)s.unit));
  return r;
}

FbValue *
fb_interpolate_backward (FbBuilder *b, FbValue *dy, const FbParams *params, const gint64 *shape)
{
  FbPrim model = { .params = *params };
  FbValue *dx = fb_as_real (b, dy);
  FbDtype compute = fb_dtype_compute (dx->type.dtype);

  for (int axis = 2; axis < dy->type.rank; axis++) {
    FbSampling s = fb_prim_sampling (&model, axis - 2);
    gint64 reach = params->interpolate.mode == FB_SAMPLE_LINEAR ? s.unit - 1 : 0;
    Readers r;

    if (shape[axis] == 1) {
      dx = fb_reduce (b, FB_REDUCE_SUM, dx, 1U << axis);
      continue;
    }
    r = find_samplers (b, compute, s, reach, shape[axis], dy->type.shape[axis]);
    dx = pull_back (b, dx, axis, &r);
  }
  return dx;
}

void
fb_interpolate_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads)
{
  grads[0] = fb_interpolate_backward (b, d[0], &forward->params, forward->operands[0]->type.shape);
}

/* Primitives that read cells from memory at places that follow from their own position. */
#include "gpu/generate/emit.h"

#define WHOLE "%" G_GINT64_FORMAT
#define MAX_UNROLLED_CELLS 32

int
fb_pick_width (const FbPrim *prim, int axis, int width)
{
  if (fb_prim_has_window (prim))
    return axis < 2 ? width : 1;
  if (prim->kind == FB_PRIM_GATHER)
    return axis >= prim->params.axis && axis < prim->params.axis + prim->operands[1]->type.rank
             ? 1
             : width;
  for (int slot = 0; prim->kind == FB_PRIM_CONCAT && slot < prim->n_operands; slot++)
    while (prim->operands[slot]->type.shape[axis] % width)
      width /= 2;
  return width;
}

static const char *
padding_cell (const FbPrim *prim)
{
  if (prim->params.pool.padding == FB_PAD_ZERO)
    return "0";
  return prim->compute == FB_I64 ? "fb_f64_to_integer (-FB_INF, FB_I64)" : "-FB_INF";
}

/* Whether a cell of padding may repeat the nearest one of x without changing the result. */
static gboolean
can_repeat_edge (const FbPrim *prim)
{
  const FbStencil *window = &prim->params.pool.window;
  const FbType *x = &prim->operands[0]->type, *y = &fb_prim_output (prim)->type;

  if (prim->params.pool.padding == FB_PAD_EDGE)
    return TRUE;
  if (prim->params.pool.mode != FB_POOL_MAX || prim->outputs[1])
    return FALSE;
  for (int i = 0; i < x->rank - 2; i++) {
    gint64 last = (y->shape[2 + i] - 1) * window->stride[i] - window->pre[i];
    gboolean is_padded = window->pre[i] > 0 || last + window->size[i] > x->shape[2 + i];

    /* The nearest cell must lie in the window. */
    if (is_padded
        && (prim->params.pool.padding == FB_PAD_ZERO || window->pre[i] >= window->size[i]
            || last >= x->shape[2 + i]))
      return FALSE;
  }
  return TRUE;
}

static void
emit_pool (FbEmitter *e, const FbPrim *prim, const char **at)
{
  const FbValue *x = prim->operands[0];
  const FbStencil *window = &prim->params.pool.window;
  const char *type = fb_emit_type (prim->compute), *place = "0", *inside = "true";
  int spatial = x->type.rank - 2;
  gboolean repeats_edge = can_repeat_edge (prim);
  gboolean in_pairs = repeats_edge && prim->params.pool.mode == FB_POOL_MAX && !prim->outputs[1]
                      && prim->compute == FB_F32
                      && (x->type.dtype == FB_BF16 || x->type.dtype == FB_F16);
  gint64 cells = 1;

  for (int i = 0; i < spatial; i++)
    cells *= window->size[i];
  if (in_pairs)
    fb_emit (e, "FbPairs<(FbDtype) %d, V> x, total;", x->type.dtype);
  else
    fb_emit (e, "%s x[V], total[V] = {};", type);
  fb_emit (e, "int count = 0, best[V] = {};");
  for (int i = 0; i < spatial; i++) {
    const char *index =
      x->type.shape[2 + i] + window->pre[i] + window->post[i] < G_MAXINT32 ? "int" : "i64";

    fb_emit (e, "%s for (%s w%d = 0; w%d < " WHOLE "; w%d++) {",
             cells <= MAX_UNROLLED_CELLS ? "FB_UNROLL" : "", index, i, i, window->size[i], i);
    fb_emit (
      e, "const %s p%d = i%d * " WHOLE " + w%d - " WHOLE ", q%d = fb_clamp<%s> (p%d, " WHOLE ");",
      index, i, 2 + i, window->stride[i], i, window->pre[i], i, index, i, x->type.shape[2 + i] - 1);
    at[2 + i] = fb_emit_text (e, "q%d", i);
    place = fb_emit_text (e, "(%s * " WHOLE " + w%d)", place, window->size[i], i);
    inside = fb_emit_text (e, "%s && p%d == q%d", inside, i, i);
  }
  fb_emit_load (e, x, at, e->vector_axis, "x");
  if (!repeats_edge)
    fb_emit (e, "if (%s) count++; else FB_EACH_LANE x[j] = %s;", inside, padding_cell (prim));
  if (prim->params.pool.mode != FB_POOL_MAX)
    fb_emit (e, "FB_EACH_LANE total[j] += x[j];");
  else if (in_pairs)
    fb_emit (e, "if (%s == 0) total = x; else total.raise (x);", place);
  else if (prim->outputs[1])
    fb_emit (
      e, "FB_EACH_LANE if (%s == 0 || fb_beats (x[j], total[j])) total[j] = x[j], best[j] = %s;",
      place, place);
  else
    fb_emit (e, "FB_EACH_LANE total[j] = %s == 0 ? x[j] : fb_max (x[j], total[j]);", place);
  fb_emit (e, "%.*s", spatial, "}}}");
  /* Padding of -inf loses even to the least integer of the dtype, which it gives by itself. */
  if (prim->compute == FB_I64)
    fb_emit (
      e, "FB_EACH_LANE total[j] = fb_max (total[j], fb_f64_to_integer (-FB_INF, (FbDtype) %d));",
      x->type.dtype == FB_BOOL ? FB_U8 : x->type.dtype);

  if (prim->params.pool.mode == FB_POOL_AVG_EXCLUDE)
    fb_emit_assign (e, prim->outputs[0],
                    fb_emit_text (e, "total[j] * ((%s) 1 / max (count, 1))", type));
  else if (prim->params.pool.mode == FB_POOL_AVG_INCLUDE)
    fb_emit_assign (e, prim->outputs[0],
                    fb_emit_text (e, "total[j] * ((%s) 1 / " WHOLE ")", type, cells));
  else
    fb_emit_assign (e, prim->outputs[0], "total[j]");
  if (prim->outputs[1])
    fb_emit (e, "FB_EACH_LANE %s[j] = best[j];", fb_emit_name (e, prim->outputs[1]));
}

static void
emit_interpolate (FbEmitter *e, const FbPrim *prim, const char **at)
{
  const FbValue *x = prim->operands[0];
  const char *type = fb_emit_type (prim->compute), *weight = "1";
  gboolean is_linear = prim->params.interpolate.mode == FB_SAMPLE_LINEAR;
  int spatial = x->type.rank - 2;

  fb_emit (e, "%s x[V], total[V] = {};", type);
  for (int i = 0; i < spatial; i++) {
    FbSampling s = fb_prim_sampling (prim, i);
    gboolean is_small = (double)s.step * (double)prim->outputs[0]->type.shape[2 + i]
                          + (double)ABS (s.origin) + (double)s.unit * (double)x->type.shape[2 + i]
                        < G_MAXINT32;

    fb_emit (
      e, "const auto s%d = fb_sample<%s, %s> (i%d, " WHOLE ", " WHOLE ", " WHOLE ", " WHOLE ");", i,
      is_small ? "int" : "i64", is_linear ? type : "float", 2 + i, s.origin, s.step, s.unit,
      x->type.shape[2 + i]);
    at[2 + i] = fb_emit_text (e, is_linear ? "s%d.cell[w%d]" : "s%d.cell[0]", i, i);
    weight = fb_emit_text (e, "%s * s%d.weight[w%d]", weight, i, i);
  }
  for (int i = 0; is_linear && i < spatial; i++)
    fb_emit (e, "FB_UNROLL for (int w%d = 0; w%d < 2; w%d++) {", i, i, i);
  fb_emit_load (e, x, at, e->vector_axis, "x");
  if (is_linear)
    fb_emit (e, "FB_EACH_LANE total[j] += %s * x[j]; %.*s", weight, spatial, "}}}");
  fb_emit_assign (e, prim->outputs[0], is_linear ? "total[j]" : "x[j]");
}

static void
emit_gather (FbEmitter *e, const FbPrim *prim, const char **at)
{
  const FbValue *x = prim->operands[0], *indices = prim->operands[1];
  int axis = prim->params.axis, added = indices->type.rank - 1;
  const char *from[FB_MAX_RANK] = { NULL };
  gint64 extent = x->type.shape[axis];

  fb_emit (e, "i64 index[1]; %s x[V];", fb_emit_type (prim->compute));
  fb_emit_load (e, indices, at + axis, -1, "index");
  for (int i = 0; i < x->type.rank; i++)
    from[i] = at[i < axis ? i : i + added];
  from[axis] = fb_emit_text (
    e, "fb_clamp<i64> (index[0] + (index[0] < 0 ? " WHOLE " : 0), " WHOLE ")", extent, extent - 1);
  fb_emit_load (e, x, from,
                e->vector_axis < axis           ? e->vector_axis
                : e->vector_axis > axis + added ? e->vector_axis - added
                                                : -1,
                "x");
  fb_emit_assign (e, prim->outputs[0], "x[j]");
}

static void
emit_concat (FbEmitter *e, const FbPrim *prim, const char **at)
{
  int axis = prim->params.axis;
  gint64 start = 0;

  fb_emit (e, "%s x[V];", fb_emit_type (prim->compute));
  for (int slot = 0; slot < prim->n_operands; slot++) {
    at[axis] = fb_emit_text (e, "i%d - " WHOLE, axis, start);
    start += prim->operands[slot]->type.shape[axis];
    if (slot + 1 < prim->n_operands)
      fb_emit (e, "if (i%d < " WHOLE ")", axis, start);
    fb_emit_load (e, prim->operands[slot], at, e->vector_axis, "x");
    if (slot + 1 < prim->n_operands)
      fb_emit (e, "else");
  }
  fb_emit_assign (e, prim->outputs[0], "x[j]");
}

void
fb_emit_pick (FbEmitter *e, const FbPrim *prim)
{
  const char *at[FB_MAX_RANK] = { "i0", "i1", "i2", "i3", "i4", "i5", "i6", "i7" };

  fb_emit (e, "{");
  if (prim->kind == FB_PRIM_POOL)
    emit_pool (e, prim, at);
  else if (prim->kind == FB_PRIM_INTERPOLATE)
    emit_interpolate (e, prim, at);
  else if (prim->kind == FB_PRIM_GATHER)
    emit_gather (e, prim, at);
  else
    emit_concat (e, prim, at);
  fb_emit (e, "}");
  if (fb_prim_output_at (prim, 1))
    e->is_ready[prim->outputs[1]->id] = TRUE;
}

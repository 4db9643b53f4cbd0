/* Pooling, depthwise convolution and interpolation: each cell from a window of its operand. */
#include "gpu/generate/emit.h"

#define WHOLE "%" G_GINT64_FORMAT
/* Beyond so many taps for all points together, the slower axes of a window become a loop. */
#define MAX_WRITTEN_TAPS 400

typedef struct Walk Walk;

struct Walk {
  FbEmitter *e;
  const FbPrim *prim;
  const FbPoint *tile;
  const char *type;
  FbCells totals, extras; /* variables: the second counts cells, or holds the best one's number */
  /* Takes in the cells @x of tap @number. @own has their guards, and @filter the tap's place. */
  void (*take) (Walk *walk, const FbIndex *number, const FbCoordinates *filter, const FbPoint *own,
                FbCells x);
};

static FbCells
declare (FbEmitter *e, const char *type, const char *start)
{
  FbCells names = fb_emit_cells (e);

  FB_EACH_POINT (i, e)
  fb_write_line (e->w, "%s %s = %s;", type, names[i] = fb_write_name (e->w), start);
  return names;
}

static void
visit_tap (Walk *walk, const FbType *sizes, const FbIndex *number)
{
  FbEmitter *e = walk->e;
  const FbPrim *prim = walk->prim;
  const FbStencil *window = fb_prim_window (prim);
  const FbType *x = &prim->operands[0]->type;
  gboolean repeats_edge = prim->kind == FB_PRIM_POOL && prim->params.pool.padding == FB_PAD_EDGE;
  FbPoint *own = fb_emit_tile (e, walk->tile);
  FbCoordinates filter = { 0 };

  fb_coordinates_unravel (&filter, sizes, (int[]){ 2, 3, 4 }, x->rank - 2, number);
  FB_EACH_POINT (i, e)
  {
    own[i].c.at[1] =
      fb_index_divide (own[i].c.at[1], fb_prim_output (prim)->type.shape[1] / x->shape[1]);
    for (int axis = 2; axis < x->rank; axis++) {
      const FbIndex *at = fb_index_add (
        fb_index_scale (own[i].c.at[axis], window->stride[axis - 2], -window->pre[axis - 2]),
        window->dilation[axis - 2], filter.at[axis]);

      own[i].c.at[axis] = repeats_edge ? fb_write_clamp (e->w, at, x->shape[axis]) : at;
      own[i].guard = fb_write_within (e->w, own[i].guard, own[i].c.at[axis], x->shape[axis]);
    }
  }
  walk->take (walk, number, &filter, own, fb_emit_value (e, prim->operands[0], own));
}

/* Returns the number of taps. */
static gint64
visit_taps (Walk *walk)
{
  FbType sizes = walk->prim->operands[0]->type;
  gint64 taps = 1, written = 1;
  const FbIndex *turn;

  for (int axis = sizes.rank; axis-- > 2;) {
    gboolean is_written = written == taps;

    taps *= sizes.shape[axis] = fb_prim_window (walk->prim)->size[axis - 2];
    if (is_written && taps * walk->e->n_points <= MAX_WRITTEN_TAPS)
      written = taps;
  }
  turn = fb_write_loop (walk->e->w, taps / written);
  for (gint64 tap = 0; tap < written; tap++)
    visit_tap (walk, &sizes, fb_index_scale (turn, written, tap));
  fb_write_close (walk->e->w);
  return taps;
}

/* The cell @x where @guard holds, and else @padding. */
static const char *
padded (const Walk *walk, const char *guard, const char *x, const char *padding)
{
  /* A load that is not made gives 0 by itself. */
  gboolean is_padded =
    walk->prim->operands[0]->prim->kind == FB_PRIM_INPUT && g_str_equal (padding, "0");

  return fb_write_choice (walk->e->w, walk->type, is_padded ? NULL : guard, x, padding);
}

static void
take_pooled (Walk *walk, const FbIndex *number, const FbCoordinates *filter, const FbPoint *own,
             FbCells x)
{
  FbWriter *w = walk->e->w;
  const FbPrim *prim = walk->prim;
  const char *padding = prim->params.pool.padding == FB_PAD_ZERO
                          ? "0"
                          : fb_write_text (w, "FbMost<%s>::start ()", walk->type);

  FB_EACH_POINT (i, walk->e)
  {
    const char *cell = padded (walk, own[i].guard, x[i], padding);

    if (prim->params.pool.mode != FB_POOL_MAX)
      fb_write_line (w, "%s += %s, %s += %s;", walk->totals[i], cell, walk->extras[i],
                     own[i].guard ? own[i].guard : "1");
    else if (prim->outputs[1])
      fb_write_line (w, "if (fb_beats (%s, %s)) %s = %s, %s = %s;", cell, walk->totals[i],
                     walk->totals[i], cell, walk->extras[i], fb_write_index (w, number));
    else
      fb_write_line (w, "%s = fb_max (%s, %s);", walk->totals[i], cell, walk->totals[i]);
  }
}

FbCells
fb_emit_pool (FbEmitter *e, const FbValue *value, const FbPoint *tile)
{
  const FbPrim *prim = value->prim;
  FbPoolMode mode = prim->params.pool.mode;
  FbDtype dtype = prim->operands[0]->type.dtype;
  Walk walk = { e, prim, tile, fb_arithmetic_type (prim->compute), .take = take_pooled };
  FbCells cells = fb_emit_cells (e);
  gint64 taps;

  walk.totals =
    declare (e, walk.type,
             mode == FB_POOL_MAX ? fb_write_text (e->w, "FbMost<%s>::start ()", walk.type) : "0");
  walk.extras = declare (e, "int", "0");
  taps = visit_taps (&walk);
  FB_EACH_POINT (i, e)
  if (mode == FB_POOL_AVG_EXCLUDE)
    cells[i] = fb_write_text (e->w, "%s * ((%s) 1 / max (%s, 1))", walk.totals[i], walk.type,
                              walk.extras[i]);
  else if (mode == FB_POOL_AVG_INCLUDE)
    cells[i] = fb_write_text (e->w, "%s * ((%s) 1 / " WHOLE ")", walk.totals[i], walk.type, taps);
  else if (prim->compute == FB_I64)
    /* Padding of -inf loses even to the least integer of the dtype, which it gives by itself. */
    cells[i] = fb_write_text (
      e->w, "fb_max (%s, fb_f64_to_integer (-FB_INF, %s))", walk.totals[i],
      fb_write_constant (e->w, "FB_", fb_dtype_name (dtype == FB_BOOL ? FB_U8 : dtype)));
  else
    cells[i] = walk.totals[i];

  /* One walk serves both outputs. The index is no matter for the arithmetic's type. */
  if (value == prim->outputs[0] && prim->outputs[1])
    fb_emit_assign (e, prim->outputs[1], tile, walk.extras);
  return value == prim->outputs[0] ? cells : walk.extras;
}

static void
take_product (Walk *walk, const FbIndex *number, const FbCoordinates *filter, const FbPoint *own,
              FbCells x)
{
  FbEmitter *e = walk->e;
  FbPoint *taps = fb_emit_tile (e, walk->tile);
  FbCells weights;

  FB_EACH_POINT (i, e)
  {
    taps[i].c = *filter;
    taps[i].c.at[0] = walk->tile[i].c.at[1];
  }
  weights = fb_emit_value (e, walk->prim->operands[1], taps);
  FB_EACH_POINT (i, e)
  if (own[i].guard != fb_never)
    fb_write_line (e->w, "%s += %s * (%s) %s;", walk->totals[i],
                   padded (walk, own[i].guard, x[i], "0"), walk->type, weights[i]);
}

FbCells
fb_emit_depthwise (FbEmitter *e, const FbPrim *conv, const FbPoint *tile)
{
  const char *type = fb_arithmetic_type (conv->compute);
  Walk walk = { e, conv, tile, type, declare (e, type, "0"), .take = take_product };

  visit_taps (&walk);
  return walk.totals;
}

/* The cells on both sides of a sampled position, and the share of the second. */
typedef struct {
  const FbIndex *sides[2];
  const char *share; /* NULL if the position is known to lie on a cell */
} Sample;

static Sample
sample (FbWriter *w, const FbPrim *prim, int axis, const FbIndex *output)
{
  FbSampling s = fb_prim_sampling (prim, axis - 2);
  gint64 extent = prim->operands[0]->type.shape[axis],
         back = MIN (fb_floor_div (s.origin, s.unit), 0);
  const FbIndex *position = fb_index_scale (output, s.step, s.origin - back * s.unit);
  const FbIndex *cell = fb_index_scale (fb_index_divide (position, s.unit), 1, back),
                *rest = fb_index_remainder (position, s.unit);
  Sample found = { { fb_write_clamp (w, cell, extent) } };

  if (prim->params.interpolate.mode != FB_SAMPLE_LINEAR || rest->high == 0) {
    found.sides[1] = found.sides[0];
    return found;
  }
  /* On a cell, both sides are that cell, so no infinity meets a weight of 0. */
  const char *text = fb_write_index (w, rest), *type = fb_arithmetic_type (prim->compute);
  found.sides[1] = fb_write_clamp (
    w,
    rest->low > 0
      ? fb_index_scale (cell, 1, 1)
      : fb_index_add (cell, 1, fb_write_variable (w, fb_write_text (w, "%s != 0", text), 2)),
    extent);
  found.share = fb_write_let (w, type, "fb_share<%s> (%s, " WHOLE ")", type, text, s.unit);
  return found;
}

/* Interpolates along the axes from @axis on, the last first, so that points share those sums. */
static FbCells
interpolate (FbEmitter *e, const FbPrim *prim, const FbPoint *tile, int axis)
{
  if (axis == prim->operands[0]->type.rank)
    return fb_emit_value (e, prim->operands[0], tile);

  g_autofree Sample *samples = g_new0 (Sample, e->n_points);
  FbPoint *own = fb_emit_tile (e, tile);
  FbCells sides[2], cells = fb_emit_cells (e);

  FB_EACH_POINT (i, e)
  samples[i] = sample (e->w, prim, axis, tile[i].c.at[axis]);
  for (int side = 0; side < 2; side++) {
    FB_EACH_POINT (i, e)
    own[i].c.at[axis] = samples[i].sides[side];
    sides[side] = interpolate (e, prim, own, axis + 1);
  }
  FB_EACH_POINT (i, e)
  cells[i] = !samples[i].share
               ? sides[0][i]
               : fb_write_let (e->w, fb_arithmetic_type (prim->compute), "(1 - %s) * %s + %s * %s",
                               samples[i].share, sides[0][i], samples[i].share, sides[1][i]);
  return cells;
}

FbCells
fb_emit_interpolation (FbEmitter *e, const FbPrim *prim, const FbPoint *tile)
{
  return interpolate (e, prim, tile, 2);
}

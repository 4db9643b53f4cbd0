/* Writes a section with rows: a pass over the row for each sum or maximum, and then the stores.
 *
 * The totals of primitive N stand in arrays called totalN, topN and so on, with an entry for each
 * of the thread's rows. */
#include "gpu/generate/schedule.h"

#define WHOLE "%" G_GINT64_FORMAT
#define MAX_EARLY_CELLS 16

typedef struct {
  FbEmitter *e;
  const FbSchedule *s;
  const FbIndex *row, *lane;
  guint known; /* primitives below this id have had their passes */
  gboolean *is_stored;
  int passes;
} Kernel;

/* One turn of a loop over the row. */
typedef struct {
  FbPatch patch;
  const char **guards; /* for each item: whether it lies within the row */
} Turn;

static gboolean
fills_space (const FbSection *section, const FbValue *value)
{
  return fb_type_count (&value->type) == fb_type_count (&section->anchor->type);
}

gboolean
fb_section_fills_space (const FbSection *section)
{
  for (FB_IN (guint, result, section->results))
    if (fills_space (section, fb_program_result (section->program, *result)))
      return TRUE;
  return FALSE;
}

static gboolean
can_be_online (const FbPrim *prim)
{
  return prim->kind == FB_PRIM_SOFTMAX && prim->compute == FB_F32;
}

int
fb_count_passes (const FbSection *section)
{
  int passes = 0;

  FB_EACH (FbPrim, prim, section->rows)
    passes +=
      (prim->kind == FB_PRIM_SOFTMAX && !can_be_online (prim)) || prim->params.row.centered ? 2 : 1;
  return passes;
}

gint64
fb_count_row_blocks (const FbSchedule *s)
{
  return fb_ceil_div (fb_axis_run_steps (&s->across), s->threads / s->lanes);
}

/* Threads past the end repeat the last column, which keeps branches away from the loads. */
static Turn
open_turn (Kernel *k)
{
  const FbSchedule *s = k->s;
  FbWriter *w = k->e->w;
  const FbIndex *zero = fb_index_constant (w->pool, 0),
                *counter = fb_schedule_is_resident (s) ? zero : fb_write_loop (w, s->turns);
  Turn turn = { fb_patch_new (k->e, s), fb_writer_own (w, g_new0 (const char *, s->items)) };

  for (int item = 0; item < s->items; item++) {
    const FbIndex *column = fb_index_add (k->lane, (gint64)s->lanes * s->splits,
                                          fb_index_scale (counter, s->items, item));

    turn.guards[item] = fb_write_within (w, NULL, column, fb_axis_run_steps (&s->along));
    fb_patch_add (&turn.patch, fb_write_clamp (w, column, fb_axis_run_steps (&s->along)), k->row,
                  zero);
  }
  return turn;
}

static gboolean
can_store (const Kernel *k, guint result)
{
  const FbValue *value = fb_program_result (k->e->program, result);

  return !k->is_stored[result] && value->prim->id < k->known && fills_space (k->s->section, value);
}

/* Results are stored in the first loop that can, which saves reading the row once more. */
static void
close_turn (Kernel *k, Turn *turn)
{
  for (FB_IN (guint, result, k->s->section->results))
    if (can_store (k, *result)) {
      fb_emit_store (k->e, *result,
                     fb_patch_tile (&turn->patch, fb_program_result (k->e->program, *result)),
                     NULL);
      k->is_stored[*result] = TRUE;
    }
  fb_patch_clear (&turn->patch);
  if (!fb_schedule_is_resident (k->s))
    fb_write_close (k->e->w);
}

static const char *
entry (FbWriter *w, const char *array, const FbPrim *prim, gintptr row)
{
  return fb_write_text (w, "%s%u[%d]", array, prim->id, (int)row);
}

/* What a pass makes of the cell @x of the primitive's operand, in the thread's @row. */
typedef const char *(*Term) (FbWriter *w, const FbPrim *prim, const char *x, gintptr row);

static const char *
reduced_term (FbWriter *w, const FbPrim *prim, const char *x, gintptr row)
{
  FbReduceTraits traits = fb_reduce_traits (prim->params.row.mode);

  if (traits.step == FB_FN_ADD_SQUARE)
    return fb_write_text (w, "%s * %s", x, x);
  return traits.takes_magnitudes ? fb_write_text (w, "fb_abs (%s)", x) : x;
}

static const char *
plain_term (FbWriter *w, const FbPrim *prim, const char *x, gintptr row)
{
  return x;
}

static const char *
weight_term (FbWriter *w, const FbPrim *prim, const char *x, gintptr row)
{
  return fb_write_let (w, fb_arithmetic_type (prim->compute), "fb_exp (%s - %s)", x,
                       entry (w, "shift", prim, row));
}

static const char *
pair_term (FbWriter *w, const FbPrim *prim, const char *x, gintptr row)
{
  return fb_write_text (w, "FbOnline<i64>::pair (%s, 1)", x);
}

static const char *
deviation (FbWriter *w, const FbPrim *prim, const char *x, gintptr row)
{
  return !prim->params.row.centered ? x
                                    : fb_write_let (w, fb_arithmetic_type (prim->compute),
                                                    "%s - %s", x, entry (w, "mean", prim, row));
}

static const char *
square_term (FbWriter *w, const FbPrim *prim, const char *x, gintptr row)
{
  const char *d = deviation (w, prim, x, row);

  return fb_write_text (w, "%s * %s", d, d);
}

static const char *
widened (FbWriter *w, const FbPrim *prim, const char *x)
{
  return fb_write_let (w, fb_arithmetic_type (prim->compute), "%s", x);
}

/* Combines the terms of the whole row into the array @total. */
static void
emit_pass (Kernel *k, const FbPrim *prim, const char *how, const char *total, Term term)
{
  FbWriter *w = k->e->w;
  const char *type = term == pair_term ? "i64" : fb_arithmetic_type (prim->compute),
             *combiner = fb_write_text (w, "%s<%s>", how, type);
  int pass = k->passes++, width = k->s->along.cells * k->s->across.cells;

  fb_write_line (w, "%s %s%u[V];", type, total, prim->id);
  fb_write_line (w, "FB_EACH_LANE %s%u[j] = %s::start ();", total, prim->id, combiner);
  if (fb_schedule_is_phased (k->s))
    fb_write_line (w, "if (phase == %d)", 2 * pass);

  Turn turn = open_turn (k);
  const FbPoint *tile = fb_patch_tile (&turn.patch, prim->operands[0]);
  FbCells x = fb_emit_value (k->e, prim->operands[0], tile);
  FB_EACH_POINT (i, k->e)
  {
    const char *sum = entry (w, total, prim, i % width), *guard = turn.guards[i / width];

    fb_write_line (w, "if (%s) %s = %s::with (%s, %s);", guard ? guard : "true", sum, combiner, sum,
                   term (w, prim, widened (w, prim, x[i]), tile[i].row));
  }
  close_turn (k, &turn);
  fb_write_line (w, "if (!Team::finish<%s> (%s%u, partials, %d, phase, %s, %d)) return;", combiner,
                 total, prim->id, pass, fb_write_index (w, k->row),
                 k->passes == fb_count_passes (k->s->section)
                   && !fb_section_fills_space (k->s->section));
}

static const char *
combiner_of (FbReduceMode mode)
{
  FbFunction step = fb_reduce_traits (mode).step;

  return step == FB_FN_MUL   ? "FbProduct"
         : step == FB_FN_MIN ? "FbLeast"
         : step == FB_FN_MAX ? "FbMost"
                             : "FbSum";
}

/* A point for each of the thread's rows, at its first column. */
static FbPatch
row_patch (Kernel *k)
{
  const FbIndex *zero = fb_index_constant (k->e->w->pool, 0);
  FbPatch patch = fb_patch_new (k->e, k->s);

  fb_patch_add (&patch, zero, k->row, zero);
  return patch;
}

static void
emit_softmax (Kernel *k, const FbPrim *prim)
{
  FbWriter *w = k->e->w;
  g_auto (FbPatch) patch = row_patch (k);
  const char *type = fb_arithmetic_type (prim->compute);
  FbCells sinks = fb_emit_operand (k->e, prim, 1, &prim->operands[0]->type,
                                   fb_patch_tile (&patch, prim->operands[0]));
  guint id = prim->id;
  gboolean is_online = can_be_online (prim) && !fb_schedule_is_resident (k->s);

  if (is_online) {
    emit_pass (k, prim, "FbOnline", "pair", pair_term);
    for (int row = 0; sinks && row < k->s->across.cells; row++)
      fb_write_line (w, "pair%u[%d] = FbOnline<i64>::with (pair%u[%d], %s);", id, row, id, row,
                     pair_term (w, prim, sinks[row], row));
    fb_write_line (w, "float top%u[V], total%u[V];", id, id);
    fb_write_line (w, "FB_EACH_LANE top%u[j] = FbOnline<i64>::top (pair%u[j]);", id, id);
    fb_write_line (w, "FB_EACH_LANE total%u[j] = FbOnline<i64>::total (pair%u[j]);", id, id);
  } else {
    emit_pass (k, prim, "FbMost", "top", plain_term);
    for (int row = 0; sinks && row < k->s->across.cells; row++)
      fb_write_line (w, "top%u[%d] = fb_max (top%u[%d], (%s) %s);", id, row, id, row, type,
                     sinks[row]);
  }
  /* A row that is all masked then sums to 0, and not to NaN. */
  fb_write_line (w, "%s shift%u[V], scale%u[V];", type, id, id);
  fb_write_line (w, "FB_EACH_LANE shift%u[j] = top%u[j] == -FB_INF ? 0 : top%u[j];", id, id, id);
  if (!is_online)
    emit_pass (k, prim, "FbSum", "total", weight_term);
  for (int row = 0; sinks && !is_online && row < k->s->across.cells; row++)
    fb_write_line (w, "total%u[%d] += %s;", id, row,
                   weight_term (w, prim, widened (w, prim, sinks[row]), row));
  fb_write_line (w, "FB_EACH_LANE scale%u[j] = total%u[j] == 0 ? 0 : 1 / total%u[j];", id, id, id);
}

static void
emit_norm (Kernel *k, const FbPrim *prim)
{
  FbWriter *w = k->e->w;

  if (prim->params.row.centered) {
    emit_pass (k, prim, "FbSum", "mean", plain_term);
    fb_write_line (w, "FB_EACH_LANE mean%u[j] /= " WHOLE ";", prim->id, k->s->along.length);
  }
  emit_pass (k, prim, "FbSum", "scale", square_term);
  fb_write_line (w, "FB_EACH_LANE scale%u[j] = rsqrt (scale%u[j] / " WHOLE " + (%s) %s);", prim->id,
                 prim->id, k->s->along.length, fb_arithmetic_type (prim->compute),
                 fb_write_real (w, prim->params.row.epsilon));
}

/* The cell of an output that has one for each row. */
static const char *
row_total (FbWriter *w, const FbValue *value, gintptr row)
{
  const FbPrim *prim = value->prim;
  const char *total = entry (w, "total", prim, row), *top = entry (w, "top", prim, row);

  if (prim->kind == FB_PRIM_SOFTMAX)
    return value == prim->outputs[1]   ? fb_write_text (w, "%s + log (%s)", top, total)
           : value == prim->outputs[2] ? top
                                       : total;
  if (prim->params.row.mode == FB_REDUCE_MEAN)
    return fb_write_text (w, "%s / " WHOLE, total,
                          fb_type_count (&prim->operands[0]->type) / fb_type_count (&value->type));
  return prim->params.row.mode == FB_REDUCE_NORM2 ? fb_write_text (w, "sqrt (%s)", total) : total;
}

FbCells
fb_emit_row_output (FbEmitter *e, const FbValue *value, const FbPoint *tile)
{
  const FbPrim *prim = value->prim;
  FbCells cells = fb_emit_cells (e), in[3];

  if (prim->kind == FB_PRIM_REDUCE || value != prim->outputs[0]) {
    FB_EACH_POINT (i, e)
    cells[i] = row_total (e->w, value, tile[i].row);
    return cells;
  }
  for (int slot = 0; slot < 3; slot++)
    in[slot] = slot && prim->kind == FB_PRIM_SOFTMAX
                 ? NULL
                 : fb_emit_operand (e, prim, slot, &value->type, tile);
  FB_EACH_POINT (i, e)
  {
    Term term = prim->kind == FB_PRIM_SOFTMAX ? weight_term : deviation;

    cells[i] = fb_write_text (e->w, "%s * %s",
                              term (e->w, prim, widened (e->w, prim, in[0][i]), tile[i].row),
                              entry (e->w, "scale", prim, tile[i].row));
    for (int slot = 1; slot < 3; slot++)
      if (in[slot])
        cells[i] = fb_write_text (e->w, "%s %c %s", cells[i], slot == 1 ? '*' : '+',
                                  widened (e->w, prim, in[slot][i]));
  }
  return cells;
}

static void
store_the_rest (Kernel *k)
{
  const GArray *results = k->s->section->results;
  g_auto (FbPatch) patch = row_patch (k);
  gboolean has_more = FALSE;

  k->known = k->e->program->prims->len;
  for (FB_IN (guint, result, results))
    has_more |= can_store (k, *result);
  if (has_more) {
    Turn turn = open_turn (k);

    close_turn (k, &turn);
  }
  for (FB_IN (guint, result, results))
    if (!k->is_stored[*result])
      fb_emit_store (k->e, *result,
                     fb_patch_tile (&patch, fb_program_result (k->e->program, *result)),
                     "Team::lane () == 0 && Team::split () == 0");
}

/* Computes the operands of @value that need no total. */
static void
emit_independent (FbEmitter *e, const FbValue *value, const FbPoint *tile, int *needs_total)
{
  const FbPrim *prim = value->prim;

  if (!needs_total[prim->id]) {
    fb_emit_value (e, value, tile);
  } else if (prim->kind == FB_PRIM_POINTWISE || prim->kind == FB_PRIM_NORM) {
    for (int slot = 0; slot < prim->n_operands && needs_total[prim->id] == 1; slot++) {
      FbPoint *own = prim->operands[slot] ? fb_emit_tile (e, tile) : NULL;

      for (int i = 0; own && i < e->n_points; i++)
        own[i].c = fb_coordinates_align (&tile[i].c, &value->type, &prim->operands[slot]->type);
      if (own)
        emit_independent (e, prim->operands[slot], own, needs_total);
    }
    needs_total[prim->id]++; /* once is enough */
  }
}

/* A load behind a barrier waits for memory all over again, so a thread with registers to spare
 * makes all its loads first. */
static void
load_early (Kernel *k)
{
  const FbProgram *program = k->e->program;
  g_autofree int *needs_total = g_new0 (int, program->prims->len);
  Turn turn = open_turn (k);

  FB_EACH (FbPrim, prim, program->prims) {
    needs_total[prim->id] = fb_prim_is_row (prim);
    for (int slot = 0; slot < prim->n_operands; slot++)
      needs_total[prim->id] |= prim->operands[slot] && needs_total[prim->operands[slot]->prim->id];
  }
  for (FB_IN (guint, result, k->s->section->results)) {
    const FbValue *value = fb_program_result (program, *result);

    emit_independent (k->e, value, fb_patch_tile (&turn.patch, value), needs_total);
  }
  fb_patch_clear (&turn.patch);
}

void
fb_emit_rows (FbEmitter *e, const FbSchedule *s)
{
  g_autofree gboolean *is_stored = g_new0 (gboolean, e->program->results->len);
  gint64 rows = fb_axis_run_steps (&s->across);
  int teams = s->threads / s->lanes;
  Kernel k = { e, s, .is_stored = is_stored };

  fb_write_line (e->w, "constexpr int V = %d;", s->along.cells * s->across.cells);
  fb_write_line (e->w, "typedef FbTeam<%d, %d, %d, " WHOLE ", %d, %d> Team;", s->threads, s->lanes,
                 s->splits, rows, s->is_strided, s->is_cluster);
  k.lane = fb_index_add (fb_write_variable (e->w, "Team::lane ()", s->lanes), s->lanes,
                         fb_write_variable (e->w, "Team::split ()", s->splits));
  /* Threads past the end repeat the last row, so that they reach the barriers too. */
  k.row = fb_write_clamp (e->w,
                          fb_index_add (fb_write_variable (e->w, "Team::team ()", teams), teams,
                                        fb_write_variable (e->w, "block", fb_count_row_blocks (s))),
                          rows);
  if (fb_schedule_is_resident (s) && s->items * s->along.cells * s->across.cells <= MAX_EARLY_CELLS)
    load_early (&k);
  FB_EACH (FbPrim, prim, s->section->rows) {
    k.known = prim->id;
    if (prim->kind == FB_PRIM_SOFTMAX)
      emit_softmax (&k, prim);
    else if (prim->kind == FB_PRIM_NORM)
      emit_norm (&k, prim);
    else
      emit_pass (&k, prim, combiner_of (prim->params.row.mode), "total", reduced_term);
  }
  store_the_rest (&k);
}

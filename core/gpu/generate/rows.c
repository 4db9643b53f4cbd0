/* Writes a kernel by its schedule: a pass over the row for each sum or maximum, and then the
 * stores. */
#include "gpu/generate/emit.h"
#include "gpu/generate/schedule.h"

#define WHOLE "%" G_GINT64_FORMAT

typedef struct {
  FbEmitter *e;
  const FbSchedule *schedule;
  const char *index; /* the type of positions */
  guint known;       /* primitives below this id have had their passes */
  gboolean *is_stored;
  int passes;
} Kernel;

int
fb_count_passes (const FbProgram *program)
{
  int passes = 0;

  FB_EACH (FbPrim, prim, program->prims)
    passes += fb_prim_is_row (prim)
              + (prim->kind == FB_PRIM_SOFTMAX
                 || (prim->kind == FB_PRIM_NORM && prim->params.row.centered));
  return passes;
}

static gint64
row_length (const FbSchedule *s)
{
  return s->columns * (s->is_strided ? 1 : s->width);
}

static void
emit_coordinates (Kernel *k, const char *position, gboolean along_row)
{
  const FbSchedule *s = k->schedule;
  int axes[FB_MAX_RANK], n = 0;
  gint64 extents[FB_MAX_RANK];

  for (int i = 0; i < s->space.rank; i++) {
    int axis = s->order[i];

    if ((gboolean)(s->row_axes >> axis & 1) == along_row) {
      axes[n] = axis;
      extents[n++] = fb_schedule_extent (s, axis);
    }
  }
  fb_emit_unravel (k->e, k->index, position, axes, extents, n);
}

static gboolean
is_row_summary (const FbValue *value)
{
  return value->prim->kind == FB_PRIM_REDUCE
         || (value->prim->kind == FB_PRIM_SOFTMAX && value != value->prim->outputs[0]);
}

/* Unless the row stays in registers, what one loop has computed is gone in the next. */
static void
forget (Kernel *k)
{
  FB_EACH (FbValue, value, k->e->program->values)
    if (!k->schedule->is_resident && !is_row_summary (value))
      k->e->is_ready[value->id] = FALSE;
}

/* Threads past the end repeat the last column, which keeps branches away from the loads. */
static void
open_loop (Kernel *k)
{
  forget (k);
  fb_emit (k->e, "%s for (%s k = 0; k < ITEMS; k++) {",
           k->schedule->is_resident
             ? "FB_UNROLL"
             : fb_emit_text (k->e, "_Pragma (\"unroll %d\")", k->schedule->unrolled),
           k->index);
  fb_emit (k->e,
           "const %s wanted = (split * ITEMS + k) * LANES + lane, column = wanted < COLUMNS ? "
           "wanted : COLUMNS - 1;",
           k->index);
  emit_coordinates (k, "column", TRUE);
}

static gboolean
can_store (Kernel *k, guint result)
{
  const FbValue *value = fb_program_result (k->e->program, result);

  return !k->is_stored[result] && value->prim->id < k->known
         && fb_emit_varies (k->e, value, k->schedule->row_axes);
}

/* Results are stored in the first loop that can, which saves reading the row once more. */
static void
close_loop (Kernel *k)
{
  for (guint i = 0; i < k->e->program->results->len; i++)
    if (can_store (k, i)) {
      fb_emit_store (k->e, i, "is_live && wanted < COLUMNS");
      k->is_stored[i] = TRUE;
    }
  fb_emit (k->e, "}");
  forget (k);
}

/* Combines @term, in which x is the primitive's operand, over the row into the array @total. */
static void
emit_pass (Kernel *k, const FbPrim *prim, const char *combiner, const char *total, const char *term)
{
  FbEmitter *e = k->e;
  const char *type = fb_emit_type (prim->compute), *cell;
  int pass = k->passes++;

  g_string_append_printf (e->declarations, "  %s %s[V];\n", type, total);
  fb_emit (e, "FB_EACH_LANE %s[j] = %s<%s>::start ();", total, combiner, type);
  fb_emit (e, "if (SPLITS == 1 || phase == %d) {", pass);
  open_loop (k);
  cell = fb_emit_value (e, prim->operands[0]);
  fb_emit (e,
           "FB_EACH_LANE { const %s x = %s, term = %s; if (wanted < COLUMNS) %s[j] = %s<%s>::with "
           "(%s[j], term); }",
           type, cell, term, total, combiner, type, total);
  close_loop (k);
  fb_emit (e, "}");
  fb_emit (e, "if (!Team::finish<%s<%s>> (%s, partials, %d, phase, row)) return;", combiner, type,
           total, pass);
}

static void
emit_reduce (Kernel *k, const FbPrim *prim, gint64 length)
{
  static const struct {
    const char *combiner, *term;
  } modes[] = {
    [FB_REDUCE_SUM] = { "FbSum", "x" },
    [FB_REDUCE_PROD] = { "FbProduct", "x" },
    [FB_REDUCE_MIN] = { "FbLeast", "x" },
    [FB_REDUCE_MAX] = { "FbMost", "x" },
    [FB_REDUCE_AMAX] = { "FbMost", "fb_abs (x)" },
    [FB_REDUCE_MEAN] = { "FbSum", "x" },
    [FB_REDUCE_NORM1] = { "FbSum", "fb_abs (x)" },
    [FB_REDUCE_NORM2] = { "FbSum", "x * x" },
  };
  FbReduceMode mode = prim->params.row.mode;
  const char *total = fb_emit_text (k->e, "total%u", prim->id),
             *cell = fb_emit_text (k->e, "%s[j]", total);

  emit_pass (k, prim, modes[mode].combiner, total, modes[mode].term);
  if (mode == FB_REDUCE_MEAN)
    cell = fb_emit_text (k->e, "%s / " WHOLE, cell, length);
  else if (mode == FB_REDUCE_NORM2)
    cell = fb_emit_text (k->e, "sqrt (%s)", cell);
  fb_emit_assign (k->e, prim->outputs[0], cell);
}

static void
emit_softmax (Kernel *k, const FbPrim *prim)
{
  FbEmitter *e = k->e;
  const char *type = fb_emit_type (prim->compute), *sink = NULL, *weight;
  const char *top = fb_emit_text (e, "top%u", prim->id), *sum = fb_emit_text (e, "sum%u", prim->id);
  guint id = prim->id;

  g_string_append_printf (e->declarations, "  %s shift%u[V], scale%u[V], weight%u[%s][V];\n", type,
                          id, id, id, e->kept_axes ? "ITEMS" : "1");
  emit_pass (k, prim, "FbMost", top, "x");
  if (prim->operands[1]) {
    sink = fb_emit_text (e, "(%s) %s", type, fb_emit_value (e, prim->operands[1]));
    fb_emit (e, "FB_EACH_LANE %s[j] = fb_max (%s[j], %s);", top, top, sink);
  }
  /* A row that is all masked then sums to 0, and not to NaN. */
  fb_emit (e, "FB_EACH_LANE shift%u[j] = %s[j] == -FB_INF ? 0 : %s[j];", id, top, top);
  weight = fb_emit_text (e, "fb_exp (x - shift%u[j])", id);
  emit_pass (k, prim, "FbSum", sum,
             e->kept_axes ? fb_emit_text (e, "(weight%u[k][j] = %s)", id, weight) : weight);
  if (sink)
    fb_emit (e, "FB_EACH_LANE %s[j] += fb_exp (%s - shift%u[j]);", sum, sink, id);
  fb_emit (e, "FB_EACH_LANE scale%u[j] = %s[j] == 0 ? 0 : 1 / %s[j];", id, sum, sum);
  fb_emit_assign (e, prim->outputs[1], fb_emit_text (e, "%s[j] + log (%s[j])", top, sum));
  fb_emit_assign (e, prim->outputs[2], fb_emit_text (e, "%s[j]", top));
  fb_emit_assign (e, prim->outputs[3], fb_emit_text (e, "%s[j]", sum));
}

static void
emit_norm (Kernel *k, const FbPrim *prim, gint64 length)
{
  FbEmitter *e = k->e;
  const char *mean = fb_emit_text (e, "mean%u", prim->id),
             *scale = fb_emit_text (e, "scale%u", prim->id);
  const char *term = "x * x";

  if (prim->params.row.centered) {
    emit_pass (k, prim, "FbSum", mean, "x");
    fb_emit (e, "FB_EACH_LANE %s[j] /= " WHOLE ";", mean, length);
    term = fb_emit_text (e, "(x - %s[j]) * (x - %s[j])", mean, mean);
  }
  emit_pass (k, prim, "FbSum", scale, term);
  fb_emit (e, "FB_EACH_LANE %s[j] = rsqrt (%s[j] / " WHOLE " + (%s) %s);", scale, scale, length,
           fb_emit_type (prim->compute), fb_emit_real (e, prim->params.row.epsilon));
}

const char *
fb_emit_row_output (FbEmitter *e, const FbPrim *prim)
{
  const char *type = fb_emit_type (prim->compute), *cell;
  guint id = prim->id;

  if (prim->kind == FB_PRIM_SOFTMAX && e->kept_axes)
    return fb_emit_text (e, "weight%u[k][j] * scale%u[j]", id, id);
  cell = fb_emit_text (e, "(%s) %s", type, fb_emit_value (e, prim->operands[0]));
  if (prim->kind == FB_PRIM_SOFTMAX)
    return fb_emit_text (e, "fb_exp (%s - shift%u[j]) * scale%u[j]", cell, id, id);

  if (prim->params.row.centered)
    cell = fb_emit_text (e, "(%s - mean%u[j])", cell, id);
  cell = fb_emit_text (e, "%s * scale%u[j]", cell, id);
  for (int slot = 1; slot < 3; slot++)
    if (prim->operands[slot])
      cell = fb_emit_text (e, "%s %c (%s) %s", cell, slot == 1 ? '*' : '+', type,
                           fb_emit_value (e, prim->operands[slot]));
  return cell;
}

static void
emit_row (Kernel *k)
{
  const FbProgram *program = k->e->program;
  gboolean has_more = FALSE;
  gint64 length = row_length (k->schedule);

  emit_coordinates (k, "row", FALSE);
  FB_EACH (FbPrim, prim, program->prims) {
    k->known = prim->id;
    if (prim->kind == FB_PRIM_REDUCE)
      emit_reduce (k, prim, length);
    else if (prim->kind == FB_PRIM_SOFTMAX)
      emit_softmax (k, prim);
    else if (prim->kind == FB_PRIM_NORM)
      emit_norm (k, prim, length);
  }
  k->known = program->prims->len;
  for (guint i = 0; i < program->results->len; i++)
    has_more |= can_store (k, i);
  if (has_more) {
    open_loop (k);
    close_loop (k);
  }
  for (guint i = 0; i < program->results->len; i++)
    if (!k->is_stored[i])
      fb_emit_store (k->e, i, "is_live && lane == 0 && split == 0");
}

char *
fb_schedule_emit (const FbSchedule *s, const FbProgram *program)
{
  g_autoptr (FbEmitter) e = fb_emitter_new (program, s->space.rank, s->vector_axis);
  g_autofree gboolean *is_stored = g_new0 (gboolean, program->results->len);
  Kernel k = { e, s, fb_type_count (&s->space) < G_MAXINT32 ? "unsigned" : "i64", 0, is_stored };
  GString *source = g_string_new (NULL);

  e->kept_axes = s->is_resident && row_length (s) > 1 ? s->row_axes : 0;
  e->lane_step = s->lane_step;
  emit_row (&k);
  fb_emit_prologue (program, source);
  g_string_append_printf (
    source,
    "#include \"gpu/generate/rows.cuh\"\n"
    "typedef %s Index;\n"
    "constexpr int V = %d, THREADS = %d, LANES = %d, SPLITS = %d, REPEATS = %d;\n"
    "constexpr Index ROWS = " WHOLE ", COLUMNS = " WHOLE ", ITEMS = " WHOLE ";\n"
    "typedef FbTeam<THREADS, LANES, SPLITS, ROWS, %d> Team;\n"
    "FB_INLINE void\n"
    "run_row (const FbArgs &args, void *partials, int phase, Index row, bool is_live)\n{\n"
    "  const Index lane = Team::lane (), split = Team::split ();\n"
    "%s%s}\n"
    "#include \"gpu/generate/fused.cu\"\n",
    k.index, s->width, s->threads, s->lanes, s->splits, s->repeats, s->rows, s->columns, s->items,
    s->is_strided, e->declarations->str, e->body->str);
  return g_string_free (source, FALSE);
}

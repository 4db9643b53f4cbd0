#include "gpu/generate/emit.h"

#include "gpu/generate/epilogue.h"

FbEmitter *
fb_emitter_new (const FbProgram *program, int rank, int vector_axis)
{
  FbEmitter *e = g_new0 (FbEmitter, 1);

  e->program = program;
  e->rank = rank;
  e->vector_axis = vector_axis;
  e->lane_step = 1;
  e->declarations = g_string_new (NULL);
  e->body = g_string_new (NULL);
  e->is_ready = g_new0 (gboolean, 2 * program->values->len); /* and then, whether it is declared */
  e->texts = g_string_chunk_new (1024);
  return e;
}

void
fb_emitter_free (FbEmitter *e)
{
  g_string_free (e->declarations, TRUE);
  g_string_free (e->body, TRUE);
  g_string_chunk_free (e->texts);
  g_free (e->is_ready);
  g_free (e);
}

void
fb_emit (FbEmitter *e, const char *format, ...)
{
  va_list args;

  va_start (args, format);
  g_string_append (e->body, "  ");
  g_string_append_vprintf (e->body, format, args);
  g_string_append_c (e->body, '\n');
  va_end (args);
}

const char *
fb_emit_text (FbEmitter *e, const char *format, ...)
{
  g_autofree char *text = NULL;
  va_list args;

  va_start (args, format);
  text = g_strdup_vprintf (format, args);
  va_end (args);
  return g_string_chunk_insert (e->texts, text);
}

const char *
fb_emit_real (FbEmitter *e, double value)
{
  char digits[G_ASCII_DTOSTR_BUF_SIZE];

  if (!isfinite (value))
    return isnan (value) ? "FB_NAN" : value > 0 ? "FB_INF" : "(-FB_INF)";
  return fb_emit_text (e, "%s", g_ascii_formatd (digits, sizeof digits, "%.16e", value));
}

const char *
fb_emit_type (FbDtype dtype)
{
  return dtype == FB_F64 ? "double" : fb_dtype_is_float (dtype) ? "float" : "i64";
}

static const char *
upper (FbEmitter *e, const char *name)
{
  g_autofree char *text = g_ascii_strup (name, -1);

  return fb_emit_text (e, "%s", text);
}

void
fb_emit_prologue (const FbProgram *program, GString *source)
{
  g_string_append_printf (source,
                          "#include \"gpu/generate/pairs.cuh\"\n"
                          "struct FbArgs { const void *in[%u]; void *out[%u]; };\n",
                          MAX (program->inputs->len, 1), program->results->len);
}

int
fb_input_slot (const FbProgram *program, const FbValue *value)
{
  guint slot;

  return g_ptr_array_find (program->inputs, value, &slot) ? (int)slot : -1;
}

gboolean
fb_emit_varies (const FbEmitter *e, const FbValue *value, guint axes)
{
  for (int axis = 0; axis < value->type.rank; axis++)
    if (value->type.shape[axis] > 1 && axes >> (axis + e->rank - value->type.rank) & 1)
      return TRUE;
  return FALSE;
}

static const char *
register_type (const FbValue *value)
{
  return fb_emit_type (value->rounded ? value->type.dtype : value->prim->compute);
}

const char *
fb_emit_name (FbEmitter *e, const FbValue *value)
{
  gboolean *is_declared = &e->is_ready[e->program->values->len + value->id];
  gboolean is_kept = fb_emit_varies (e, value, e->kept_axes);

  if (!*is_declared)
    g_string_append_printf (e->declarations, "  %s v%u%s[V];\n", register_type (value), value->id,
                            is_kept ? "[ITEMS]" : "");
  *is_declared = TRUE;
  return fb_emit_text (e, "v%u%s", value->id, is_kept ? "[k]" : "");
}

/* Writes a call of fb_load or fb_store. */
static void
emit_access (FbEmitter *e, const char *call, const char *base, const FbType *type, int alignment,
             const char *const *coordinates, int lane_axis, const char *cells)
{
  const char *offset = "0";
  /* 32-bit offsets save registers and instructions. */
  const char *cast = fb_type_span (type) < G_MAXINT32 ? "int" : "i64";
  gint64 bytes = alignment, lane_stride = 0;

  for (int axis = 0; axis < type->rank; axis++) {
    if (type->shape[axis] == 1)
      continue;
    offset = fb_emit_text (e, "%s + (%s) (%s) * %" G_GINT64_FORMAT, offset, cast, coordinates[axis],
                           type->strides[axis]);
    if (axis == lane_axis)
      lane_stride = type->strides[axis] * e->lane_step;
    else
      bytes |= type->strides[axis] * fb_dtype_size (type->dtype);
  }
  fb_emit (e, "%s<FB_%s, %" G_GINT64_FORMAT ", %d> (%s, %s, %s);", call,
           upper (e, fb_dtype_name (type->dtype)), lane_stride, (int)(bytes & -bytes), base, offset,
           cells);
}

void
fb_emit_load (FbEmitter *e, const FbValue *input, const char *const *coordinates, int lane_axis,
              const char *to)
{
  emit_access (e, "fb_load", fb_emit_text (e, "args.in[%d]", fb_input_slot (e->program, input)),
               &input->type, input->prim->alignment, coordinates, lane_axis, to);
}

/* Returns the axis of @value that the lanes run along. */
static int
own_coordinates (FbEmitter *e, const FbValue *value, const char **coordinates)
{
  int skipped = e->rank - value->type.rank;

  for (int axis = 0; axis < value->type.rank; axis++)
    coordinates[axis] = fb_emit_text (e, "i%d", axis + skipped);
  return e->vector_axis - skipped;
}

void
fb_emit_store (FbEmitter *e, guint result, const char *condition)
{
  const FbValue *value = fb_program_result (e->program, result);
  const char *coordinates[FB_MAX_RANK] = { NULL };
  int lane_axis = own_coordinates (e, value, coordinates);

  fb_emit_value (e, value);
  fb_emit (e, "if (%s)", condition);
  emit_access (e, "  fb_store", fb_emit_text (e, "args.out[%u]", result), &value->type, 16,
               coordinates, lane_axis, fb_emit_name (e, value));
}

void
fb_emit_assign (FbEmitter *e, const FbValue *value, const char *cell)
{
  if (!value)
    return;
  if (value->rounded)
    cell = fb_emit_text (e, "fb_through<FB_%s, %s> ((%s) (%s))",
                         upper (e, fb_dtype_name (value->type.dtype)), register_type (value),
                         fb_emit_type (value->prim->compute), cell);
  fb_emit (e, "FB_EACH_LANE %s[j] = %s;", fb_emit_name (e, value), cell);
  e->is_ready[value->id] = TRUE;
}

static const char *
pointwise_cell (FbEmitter *e, const FbPrim *prim)
{
  const char *type = fb_emit_type (prim->compute), *cells[3] = { "0", "0", "0" };

  for (int slot = 0; slot < prim->n_operands; slot++)
    cells[slot] = fb_emit_value (e, prim->operands[slot]);
  if (prim->params.pointwise.fn == FB_FN_SELECT)
    cells[0] = fb_emit_text (e, "(%s != 0)", cells[0]);
  return fb_emit_text (e, "fb_apply (FB_FN_%s, (%s) %s, (%s) %s, (%s) %s, %s, %s)",
                       upper (e, fb_prim_name (prim)), type, cells[0], type, cells[1], type,
                       cells[2], fb_emit_real (e, prim->params.pointwise.p),
                       fb_emit_real (e, prim->params.pointwise.q));
}

static void
compute (FbEmitter *e, const FbValue *value)
{
  const FbPrim *prim = value->prim;
  const char *coordinates[FB_MAX_RANK] = { NULL };
  int lane_axis = own_coordinates (e, value, coordinates), axis = prim->params.axis;

  switch (prim->kind) {
  case FB_PRIM_INPUT:
    fb_emit_load (e, value, coordinates, lane_axis, fb_emit_name (e, value));
    e->is_ready[value->id] = TRUE;
    break;
  case FB_PRIM_CONSTANT:
    fb_emit_assign (e, value,
                    prim->compute == FB_I64 ? fb_emit_text (e, "(i64) %" G_GUINT64_FORMAT "ULL",
                                                            prim->params.constant.whole)
                                            : fb_emit_real (e, prim->params.constant.real));
    break;
  case FB_PRIM_INDEX:
    fb_emit_assign (e, value,
                    value->type.shape[axis] == 1
                      ? "0"
                      : fb_emit_text (e, "%s + j * %" G_GINT64_FORMAT, coordinates[axis],
                                      axis == lane_axis ? e->lane_step : 0));
    break;
  case FB_PRIM_POINTWISE:
    fb_emit_assign (e, value, pointwise_cell (e, prim));
    break;
  case FB_PRIM_SOFTMAX:
  case FB_PRIM_NORM:
    fb_emit_assign (e, value, fb_emit_row_output (e, prim));
    break;
  case FB_PRIM_POOL:
  case FB_PRIM_INTERPOLATE:
  case FB_PRIM_CONCAT:
  case FB_PRIM_GATHER:
    fb_emit_pick (e, prim);
    break;
  case FB_PRIM_VIEW:
  case FB_PRIM_REDUCE:
  case FB_PRIM_MATMUL:
  case FB_PRIM_GROUPED_MATMUL:
  case FB_PRIM_CONV:
  case FB_PRIM_CONV_TRANSPOSE:
  case FB_PRIM_ATTENTION:
  case FB_PRIM_ROUTING:
    g_assert_not_reached ();
  }
}

const char *
fb_emit_value (FbEmitter *e, const FbValue *value)
{
  if (!e->is_ready[value->id])
    compute (e, value);
  return fb_emit_text (e, "%s[j]", fb_emit_name (e, value));
}

void
fb_emit_unravel (FbEmitter *e, const char *type, const char *position, const int *axes,
                 const gint64 *extents, int n)
{
  for (int i = n; i-- > 0;) {
    const char *digit =
      i ? fb_emit_text (e, "%s %% %" G_GINT64_FORMAT "U", position, extents[i]) : position;

    fb_emit (e, "const %s i%d = %s%s;", type, axes[i], digit,
             axes[i] == e->vector_axis && e->lane_step == 1 ? " * V" : "");
    position = fb_emit_text (e, "(%s / %" G_GINT64_FORMAT "U)", position, extents[i]);
  }
}

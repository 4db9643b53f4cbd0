#include "gpu/generate/emit.h"

#define WHOLE "%" G_GINT64_FORMAT

typedef struct {
  const FbValue *value;
  FbPoint point;
} Key;

FbEmitter *
fb_emitter_new (const FbProgram *program)
{
  FbEmitter e = { program, fb_writer_new (), 1, g_ptr_array_new (), g_hash_table_new (NULL, NULL) };

  return g_memdup2 (&e, sizeof e);
}

void
fb_emitter_free (FbEmitter *e)
{
  fb_writer_free (e->w);
  g_ptr_array_unref (e->packets);
  g_hash_table_unref (e->unrounded);
  g_free (e);
}

void
fb_emit_prologue (const FbProgram *program, GString *source)
{
  g_string_append_printf (source,
                          "#include \"gpu/generate/cells.cuh\"\n"
                          "struct FbArgs { const void *in[%u]; void *out[%u]; };\n",
                          MAX (program->inputs->len, 1), program->results->len);
}

/* 32 bits save registers and instructions. Half of their range is left for what lies past an end.
 */
static gboolean
needs_wide_indices (const FbProgram *program)
{
  double most = 0;

  FB_EACH (FbValue, value, program->values) {
    const FbPrim *prim = value->prim;

    most = MAX (most, (double)fb_type_count (&value->type));
    most = MAX (most, (double)fb_type_reach (&value->type));
    for (int axis = 2; fb_prim_has_window (prim) && axis < value->type.rank; axis++) {
      double outputs = (double)value->type.shape[axis];

      if (prim->kind == FB_PRIM_INTERPOLATE) {
        FbSampling s = fb_prim_sampling (prim, axis - 2);

        most = MAX (most, (double)s.step * outputs + (double)(ABS (s.origin) + s.unit));
      } else {
        const FbStencil *window = fb_prim_window (prim);

        most = MAX (most, (double)window->stride[axis - 2] * outputs
                            + (double)window->size[axis - 2] * (double)window->dilation[axis - 2]
                            + (double)window->pre[axis - 2]);
      }
    }
  }
  return most > 1 << 30;
}

void
fb_emit_body (FbEmitter *e, GString *source)
{
  const char *type = needs_wide_indices (e->program) ? "long long" : "int";

  fb_emit_packets (e);
  g_string_append_printf (source, "{\n  typedef unsigned %s Index;\n  typedef %s Signed;\n", type,
                          type);
  FB_EACH (char, line, e->w->lines)
    g_string_append_printf (source, "  %s\n", line);
  g_string_append (source, "}\n");
}

FbPoint *
fb_emit_tile (FbEmitter *e, const FbPoint *model)
{
  return fb_writer_own (e->w, model ? g_memdup2 (model, e->n_points * sizeof *model)
                                    : g_new0 (FbPoint, e->n_points));
}

FbCells
fb_emit_cells (FbEmitter *e)
{
  return fb_writer_own (e->w, g_new0 (const char *, e->n_points));
}

static Key
key_of (const FbValue *value, const FbPoint *point)
{
  return (Key){ value,
                { fb_coordinates_align (&point->c, &value->type, &value->type), point->guard,
                  point->row } };
}

static void
remember (FbEmitter *e, const FbValue *value, const FbPoint *tile, FbCells cells)
{
  FB_EACH_POINT (i, e)
  {
    Key key = key_of (value, &tile[i]);

    fb_writer_remember (e->w, &key, sizeof key, cells[i]);
  }
}

/* Whether @value only repeats cells that lie in memory in its own dtype. */
static gboolean
is_exact_copy (const FbValue *value)
{
  const FbPrim *prim = value->prim;
  const FbValue *x = prim->kind == FB_PRIM_POINTWISE ? prim->operands[0]->base : NULL;

  return x && prim->params.pointwise.fn == FB_FN_IDENTITY && x->prim->kind == FB_PRIM_INPUT
         && x->type.dtype == value->type.dtype && fb_dtype_is_float (x->type.dtype);
}

FbCells
fb_emit_assign (FbEmitter *e, const FbValue *value, const FbPoint *tile, FbCells cells)
{
  FbDtype dtype = value->type.dtype;
  FbCells names = fb_emit_cells (e);

  FB_EACH_POINT (i, e)
  {
    const char *wide =
      fb_write_let (e->w, fb_arithmetic_type (value->prim->compute), "%s", cells[i]);

    names[i] = !value->rounded || is_exact_copy (value)
                 ? wide
                 : fb_write_let (e->w, fb_arithmetic_type (dtype), "fb_through<%s, %s> (%s)",
                                 fb_write_constant (e->w, "FB_", fb_dtype_name (dtype)),
                                 fb_arithmetic_type (dtype), wide);
    g_hash_table_insert (e->unrounded, (gpointer)names[i], (gpointer)wide);
  }
  remember (e, value, tile, names);
  return names;
}

FbCells
fb_emit_operand (FbEmitter *e, const FbPrim *prim, int slot, const FbType *type,
                 const FbPoint *tile)
{
  const FbValue *x = fb_prim_operand (prim, slot);
  FbPoint *own = x ? fb_emit_tile (e, tile) : NULL;

  for (int i = 0; x && i < e->n_points; i++)
    own[i].c = fb_coordinates_align (&tile[i].c, type, &x->type);
  return x ? fb_emit_value (e, x, own) : NULL;
}

static FbCells
emit_constant (FbEmitter *e, const FbPrim *prim)
{
  FbCells cells = fb_emit_cells (e);
  const char *text =
    prim->compute == FB_I64
      ? fb_write_text (e->w, "(i64) %" G_GUINT64_FORMAT "ULL", prim->params.constant.whole)
      : fb_write_real (e->w, prim->params.constant.real);

  FB_EACH_POINT (i, e)
  cells[i] = text;
  return cells;
}

static FbCells
emit_index (FbEmitter *e, const FbPrim *prim, const FbPoint *tile)
{
  FbCells cells = fb_emit_cells (e);

  FB_EACH_POINT (i, e)
  cells[i] = fb_write_index (e->w, tile[i].c.at[prim->params.axis]);
  return cells;
}

static FbCells
emit_pointwise (FbEmitter *e, const FbPrim *prim, const FbPoint *tile)
{
  const char *function = fb_write_constant (e->w, "FB_FN_", fb_prim_name (prim));
  const char *p = fb_write_real (e->w, prim->params.pointwise.p),
             *q = fb_write_real (e->w, prim->params.pointwise.q);
  FbCells cells = fb_emit_cells (e), in[3];

  for (int slot = 0; slot < 3; slot++)
    in[slot] = fb_emit_operand (e, prim, slot, &prim->outputs[0]->type, tile);
  if (prim->params.pointwise.fn == FB_FN_IDENTITY)
    return in[0];
  FB_EACH_POINT (i, e)
  cells[i] = fb_write_text (e->w, "fb_function<%s, %s> (%s%s, %s, %s, %s, %s)", function,
                            fb_arithmetic_type (prim->compute), in[0][i],
                            prim->params.pointwise.fn == FB_FN_SELECT ? " != 0" : "",
                            in[1] ? in[1][i] : "0", in[2] ? in[2][i] : "0", p, q);
  return cells;
}

static FbCells
emit_view (FbEmitter *e, const FbPrim *prim, const FbPoint *tile)
{
  FbPoint *source = fb_emit_tile (e, tile);

  FB_EACH_POINT (i, e)
  source[i].c = fb_coordinates_of_source (prim, &tile[i].c);
  return fb_emit_value (e, prim->operands[0], source);
}

static gboolean
may_reach (const FbEmitter *e, const FbPoint *tile, int axis, gint64 start, gint64 extent)
{
  FB_EACH_POINT (i, e)
  if (tile[i].c.at[axis]->high >= start && tile[i].c.at[axis]->low < start + extent)
    return TRUE;
  return FALSE;
}

static FbCells
emit_concat (FbEmitter *e, const FbPrim *prim, const FbPoint *tile)
{
  FbCells cells = fb_emit_cells (e);
  int axis = prim->params.axis;
  gint64 start = 0;

  FB_EACH_POINT (i, e)
  cells[i] = "0";
  for (int slot = 0; slot < prim->n_operands; start += prim->operands[slot++]->type.shape[axis]) {
    gint64 extent = prim->operands[slot]->type.shape[axis];

    if (!may_reach (e, tile, axis, start, extent))
      continue;

    FbPoint *own = fb_emit_tile (e, tile);
    FB_EACH_POINT (i, e)
    {
      own[i].c.at[axis] = fb_index_scale (tile[i].c.at[axis], 1, -start);
      own[i].guard = fb_write_within (e->w, tile[i].guard, own[i].c.at[axis], extent);
    }

    FbCells part = fb_emit_value (e, prim->operands[slot], own);
    FB_EACH_POINT (i, e)
    cells[i] =
      fb_write_choice (e->w, fb_arithmetic_type (prim->compute), own[i].guard, part[i], cells[i]);
  }
  return cells;
}

/* The host has checked the indices. They are clamped all the same, so that nothing can fault. */
static FbCells
emit_gather (FbEmitter *e, const FbPrim *prim, const FbPoint *tile)
{
  gint64 extent = prim->operands[0]->type.shape[prim->params.axis];
  FbPoint *own = fb_emit_tile (e, tile);
  FbCells indices;

  FB_EACH_POINT (i, e)
  own[i].c = fb_coordinates_of_indices (prim, &tile[i].c);
  indices = fb_emit_value (e, prim->operands[1], own);
  FB_EACH_POINT (i, e)
  own[i].c = fb_coordinates_of_gathered (
    prim, &tile[i].c,
    fb_write_variable (e->w, fb_write_text (e->w, "fb_entry (%s, " WHOLE ")", indices[i], extent),
                       extent));
  return fb_emit_value (e, prim->operands[0], own);
}

static FbCells
compute (FbEmitter *e, const FbValue *value, const FbPoint *tile)
{
  const FbPrim *prim = value->prim;

  switch (prim->kind) {
  case FB_PRIM_INPUT:
    return fb_emit_load (e, value, tile);
  case FB_PRIM_CONSTANT:
    return emit_constant (e, prim);
  case FB_PRIM_VIEW:
    return emit_view (e, prim, tile);
  case FB_PRIM_INDEX:
    return emit_index (e, prim, tile);
  case FB_PRIM_POINTWISE:
    return emit_pointwise (e, prim, tile);
  case FB_PRIM_REDUCE:
  case FB_PRIM_SOFTMAX:
  case FB_PRIM_NORM:
    return fb_emit_row_output (e, value, tile);
  case FB_PRIM_CONV:
    return fb_emit_depthwise (e, prim, tile);
  case FB_PRIM_POOL:
    return fb_emit_pool (e, value, tile);
  case FB_PRIM_INTERPOLATE:
    return fb_emit_interpolation (e, prim, tile);
  case FB_PRIM_CONCAT:
    return emit_concat (e, prim, tile);
  case FB_PRIM_GATHER:
  case FB_PRIM_GATHER_ELEMENTS:
    return emit_gather (e, prim, tile);
  case FB_PRIM_MATMUL:
  case FB_PRIM_GROUPED_MATMUL:
  case FB_PRIM_CONV_TRANSPOSE:
  case FB_PRIM_ATTENTION:
  case FB_PRIM_SCATTER:
  case FB_PRIM_SORT:
  case FB_PRIM_SCAN:
  case FB_PRIM_BITCAST:
  case FB_PRIM_ROUTING:
  case FB_PRIM_ATTENTION_BACKWARD:
  case FB_PRIM_CONV_WEIGHTS:
  case FB_PRIM_GROUPED_WEIGHTS:
  case FB_PRIM_NORM_TRAINING:
  case FB_PRIM_NORM_BACKWARD:
  case FB_PRIM_POOL_BACKWARD:
    break;
  }
  g_assert_not_reached ();
}

FbCells
fb_emit_value (FbEmitter *e, const FbValue *value, const FbPoint *tile)
{
  FbCells cells = fb_emit_cells (e);
  FbPoint *own = fb_emit_tile (e, NULL);
  gboolean is_known = TRUE;

  FB_EACH_POINT (i, e)
  {
    Key key = key_of (value, &tile[i]);

    own[i] = key.point;
    cells[i] = tile[i].guard == fb_never ? "0" : fb_writer_recall (e->w, &key, sizeof key);
    is_known &= cells[i] != NULL;
  }
  if (is_known)
    return cells;
  cells = compute (e, value, own);
  if (value->prim->kind != FB_PRIM_INPUT && value->prim->kind != FB_PRIM_VIEW)
    return fb_emit_assign (e, value, own, cells);
  remember (e, value, own, cells);
  return cells;
}

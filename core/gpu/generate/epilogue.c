#include "gpu/generate/epilogue.h"

#include "gpu/generate/emit.h"

/* Whether only sources, maps and views lead to each operand of @product, and only inputs give
 * addresses.
 */
static gboolean
starts_group (const FbPrim *product, const gboolean *is_behind)
{
  for (int slot = 0; slot < product->n_operands; slot++) {
    const FbValue *operand = product->operands[slot];

    if (operand && (slot < 2 ? is_behind[operand->prim->id] : operand->prim->kind != FB_PRIM_INPUT))
      return FALSE;
  }
  return product->compute == FB_F32;
}

static gboolean
find_products (const FbProgram *program, FbEpilogue *epilogue)
{
  g_autofree gboolean *is_behind = g_new0 (gboolean, program->prims->len);

  FB_EACH (FbPrim, prim, program->prims) {
    is_behind[prim->id] = fb_prim_multiplies (prim);
    for (int slot = 0; slot < prim->n_operands; slot++)
      is_behind[prim->id] |= prim->operands[slot] && is_behind[prim->operands[slot]->prim->id];

    if (fb_prim_multiplies (prim)) {
      if (epilogue->partner || !starts_group (prim, is_behind)
          || (epilogue->product && !fb_prim_is_partner (epilogue->product, prim)))
        return FALSE;
      *(epilogue->product ? &epilogue->partner : &epilogue->product) = prim;
    } else if (prim->kind == FB_PRIM_REDUCE
                 ? prim->outputs[0]->users->len > 0
                 : !fb_prim_is_source (prim) && !fb_prim_is_map (prim)
                     && (prim->kind != FB_PRIM_VIEW || is_behind[prim->id])) {
      return FALSE;
    }
  }
  return epilogue->product != NULL;
}

static gboolean
is_amax (const FbValue *value, const FbType *sums)
{
  return value->prim->params.row.mode == FB_REDUCE_AMAX && value->type.dtype == FB_F32
         && fb_type_count (&value->type) == 1
         && fb_type_same_shape (&value->prim->operands[0]->type, sums);
}

gboolean
fb_epilogue_find (const FbProgram *program, FbEpilogue *epilogue)
{
  *epilogue = (FbEpilogue){ .result = -1, .amax = -1 };
  if (!find_products (program, epilogue))
    return FALSE;

  const FbValue *sums = epilogue->product->outputs[0];
  for (int i = 0; i < (int)program->results->len; i++) {
    const FbValue *value = fb_program_result (program, i);

    if (fb_dtype_is_storage (value->type.dtype))
      return FALSE;
    if (value->prim->kind == FB_PRIM_REDUCE) {
      if (epilogue->amax >= 0 || !is_amax (value, &sums->type))
        return FALSE;
      epilogue->amax = i;
    } else if (!fb_type_same_shape (&value->type, &sums->type)) {
      return FALSE;
    } else if (epilogue->result < 0
               && (value->prim->compute == FB_F32 || value->type.dtype == FB_BOOL)) {
      /* The cells are floats, which hold no wider result. */
      epilogue->result = i;
    } else {
      epilogue->has_more_results = TRUE;
    }
  }
  epilogue->is_empty = program->results->len == 1 && sums->is_result;
  return epilogue->result >= 0;
}

/* Sets the emitter up for @width neighbouring cells of @type at batch, row and column. */
static FbPoint *
start (FbEmitter *e, const FbType *type, gboolean is_conv, gboolean runs_down, int width)
{
  int column_axis = is_conv ? 1 : type->rank - 1, axes[FB_MAX_RANK], n = 0;
  gint64 columns = type->shape[column_axis], rows = fb_type_count (type) / columns;
  const FbIndex *at[2];
  FbPoint *tile;

  for (int axis = 0; axis < type->rank - (is_conv ? 0 : 2); axis++)
    if (axis != column_axis)
      axes[n++] = axis;
  e->n_points = width;
  tile = fb_emit_tile (e, NULL);
  FB_EACH_POINT (i, e)
  {
    for (int side = 0; side < 2; side++) {
      gint64 extent = side ? columns : is_conv ? rows : type->shape[type->rank - 2];
      int step = side != runs_down ? width : 1;

      at[side] = fb_index_scale (
        fb_write_variable (e->w,
                           fb_write_text (e->w, "Index (%s) / %d", side ? "column" : "row", step),
                           MAX (extent / step, 1)),
        step, i % step);
    }
    fb_coordinates_unravel (
      &tile[i].c, type, axes, n,
      is_conv ? at[0] : fb_write_variable (e->w, "batch", rows / type->shape[type->rank - 2]));
    tile[i].c.at[column_axis] = at[1];
    if (!is_conv)
      tile[i].c.at[type->rank - 2] = at[0];
  }
  return tile;
}

static FbCells
assign_sums (FbEmitter *e, const FbPrim *product, const FbPoint *tile, const char *array)
{
  FbCells cells = fb_emit_cells (e);

  FB_EACH_POINT (i, e)
  cells[i] = fb_write_text (e->w, "%s[%d]", array, i);
  return fb_emit_assign (e, product->outputs[0], tile, cells);
}

static void
emit_width (const FbProgram *program, const FbEpilogue *epilogue, int width, GString *source)
{
  g_autoptr (FbEmitter) e = fb_emitter_new (program);
  const FbPoint *tile = start (e, &epilogue->product->outputs[0]->type,
                               fb_prim_has_window (epilogue->product), epilogue->runs_down, width);
  FbCells cells;

  assign_sums (e, epilogue->product, tile, "cells");
  if (epilogue->partner)
    assign_sums (e, epilogue->partner, tile, "partners");
  if (epilogue->amax >= 0) {
    cells = fb_emit_value (e, fb_program_result (program, epilogue->amax)->prim->operands[0], tile);
    FB_EACH_POINT (i, e)
    fb_write_line (e->w, "amax = fb_max (amax, fabsf (%s));", cells[i]);
  }
  cells = fb_emit_value (e, fb_program_result (program, epilogue->result), tile);
  FB_EACH_POINT (i, e)
  fb_write_line (e->w, "cells[%d] = %s;", i, cells[i]);
  for (int i = 0; i < (int)program->results->len; i++)
    if (i != epilogue->result && i != epilogue->amax)
      fb_emit_store (e, i, tile, NULL);
  g_string_append_printf (source, "if constexpr (V == %d)\n", width);
  fb_emit_body (e, source);
}

void
fb_epilogue_emit (const FbProgram *program, const FbEpilogue *epilogue, GString *source)
{
  fb_emit_prologue (program, source);
  g_string_append (source, "template <int V> FB_INLINE void\n"
                           "fb_epilogue (const FbArgs &args, i64 batch, i64 row, i64 column, float "
                           "(&cells)[V], const float *partners, float &amax)\n"
                           "{\n  static_assert (V == 1 || V == 2 || V == 4 || V == 8);\n");
  for (int width = 1; !epilogue->is_empty && width <= 8; width *= 2)
    emit_width (program, epilogue, width, source);
  g_string_append (source, "}\n");
}

void
fb_epilogue_emit_cell (const FbProgram *program, const FbValue *value, const FbType *matrices,
                       const char *name, GString *source)
{
  g_autoptr (FbEmitter) e = fb_emitter_new (program);
  FbPoint *point = start (e, matrices, FALSE, FALSE, 1);

  point->c = fb_coordinates_align (&point->c, matrices, &value->type);
  fb_write_line (e->w, "return %s;", fb_emit_value (e, value, point)[0]);
  g_string_append_printf (
    source, "FB_INLINE float\n%s (const FbArgs &args, i64 batch, i64 row, i64 column)\n", name);
  fb_emit_body (e, source);
}

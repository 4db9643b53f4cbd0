#include "gpu/generate/epilogue.h"

#include "gpu/generate/emit.h"

static gboolean
is_partner (const FbPrim *first, const FbPrim *second)
{
  const FbType *b = &first->operands[1]->type, *other = &second->operands[1]->type;

  if (first->kind != second->kind || fb_prim_has_window (first) || b->dtype != other->dtype
      || !fb_type_same_shape (b, other))
    return FALSE;
  for (int slot = 0; slot < MAX (first->n_operands, second->n_operands); slot++)
    if (slot != 1 && fb_prim_operand (first, slot) != fb_prim_operand (second, slot))
      return FALSE;
  return first->kind != FB_PRIM_GROUPED_MATMUL
         || (first->params.grouped.mode == second->params.grouped.mode
             && first->params.grouped.top_k == second->params.grouped.top_k);
}

/* Whether only sources and maps lead to each operand of @product, and only inputs give addresses.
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
    is_behind[prim->id] = fb_prim_is_product (prim);
    for (int slot = 0; slot < prim->n_operands; slot++)
      is_behind[prim->id] |= prim->operands[slot] && is_behind[prim->operands[slot]->prim->id];

    if (fb_prim_is_product (prim)) {
      if (epilogue->partner || !starts_group (prim, is_behind)
          || (epilogue->product && !is_partner (epilogue->product, prim)))
        return FALSE;
      *(epilogue->product ? &epilogue->partner : &epilogue->product) = prim;
    } else if (prim->kind == FB_PRIM_REDUCE ? prim->outputs[0]->users->len > 0
                                            : !fb_prim_is_source (prim) && !fb_prim_is_map (prim)) {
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

/* An emitter whose coordinates in @type are defined by batch, row and column. */
static FbEmitter *
start (const FbProgram *program, const FbType *type, gboolean is_conv, gboolean runs_down)
{
  int column_axis = is_conv ? 1 : type->rank - 1, row_axis = type->rank - (is_conv ? 1 : 2);
  const char *index = fb_type_count (type) < G_MAXINT32 ? "unsigned" : "i64";
  FbEmitter *e = fb_emitter_new (program, type->rank, runs_down ? row_axis : column_axis);
  const char *rest = fb_emit_text (e, "(%s) %s", index, is_conv ? "row" : "batch");

  for (int axis = type->rank - (is_conv ? 1 : 3); axis >= 0; axis--) {
    if (axis == column_axis)
      continue;
    fb_emit (e, "const %s i%d = %s;", index, axis,
             axis ? fb_emit_text (e, "%s %% %" G_GINT64_FORMAT "U", rest, type->shape[axis])
                  : rest);
    rest = fb_emit_text (e, "%s / %" G_GINT64_FORMAT "U", rest, type->shape[axis]);
  }
  if (!is_conv)
    fb_emit (e, "const %s i%d = row;", index, row_axis);
  fb_emit (e, "const %s i%d = column;", index, column_axis);
  return e;
}

void
fb_epilogue_emit (const FbProgram *program, const FbEpilogue *epilogue, GString *source)
{
  const FbValue *sums = epilogue->product->outputs[0];
  g_autoptr (FbEmitter) e =
    start (program, &sums->type, fb_prim_has_window (epilogue->product), epilogue->runs_down);

  fb_emit_assign (e, sums, "cells[j]");
  if (epilogue->partner)
    fb_emit_assign (e, epilogue->partner->outputs[0], "partners[j]");
  if (epilogue->amax >= 0)
    fb_emit (e, "FB_EACH_LANE amax = fb_max (amax, fabsf (%s));",
             fb_emit_value (e, fb_program_result (program, epilogue->amax)->prim->operands[0]));
  fb_emit (e, "FB_EACH_LANE cells[j] = %s;",
           fb_emit_value (e, fb_program_result (program, epilogue->result)));
  for (int i = 0; i < (int)program->results->len; i++)
    if (i != epilogue->result && i != epilogue->amax)
      fb_emit_store (e, i, "true");

  fb_emit_prologue (program, source);
  g_string_append_printf (source,
                          "template <int V> FB_INLINE void\n"
                          "fb_epilogue (const FbArgs &args, i64 batch, i64 row, i64 column, float "
                          "(&cells)[V], const float *partners, float &amax)\n"
                          "{\n%s%s}\n",
                          epilogue->is_empty ? "" : e->declarations->str,
                          epilogue->is_empty ? "" : e->body->str);
}

void
fb_epilogue_emit_cell (const FbProgram *program, const FbValue *value, const FbType *matrices,
                       const char *name, GString *source)
{
  g_autoptr (FbEmitter) e = start (program, matrices, FALSE, FALSE);
  const char *cell = fb_emit_value (e, value);

  g_string_append_printf (source,
                          "FB_INLINE float\n"
                          "%s (const FbArgs &args, i64 batch, i64 row, i64 column)\n"
                          "{\n  constexpr int V = 1;\n%s%s  const int j = 0;\n  return %s;\n}\n",
                          name, e->declarations->str, e->body->str, cell);
}

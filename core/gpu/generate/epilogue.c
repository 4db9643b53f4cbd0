#include "gpu/generate/epilogue.h"

#include "gpu/generate/emit.h"

gboolean
fb_epilogue_find (const FbProgram *program, FbEpilogue *epilogue)
{
  *epilogue = (FbEpilogue){ .result = -1, .amax = -1 };
  FB_EACH (FbPrim, prim, program->prims) {
    if (fb_prim_is_product (prim) && !epilogue->product)
      epilogue->product = prim;
    else if (!fb_prim_is_source (prim) && !fb_prim_is_map (prim) && prim->kind != FB_PRIM_REDUCE)
      return FALSE;
  }
  for (guint i = 0; i < program->results->len; i++) {
    const FbPrim *prim = fb_program_result (program, i)->prim;
    int *place = prim->kind == FB_PRIM_REDUCE ? &epilogue->amax : &epilogue->result;

    /* The cells are floats, which hold no wider result. */
    if (*place >= 0 || (prim->compute != FB_F32 && prim->outputs[0]->type.dtype != FB_BOOL))
      return FALSE;
    *place = (int)i;
  }
  if (!epilogue->product || epilogue->product->compute != FB_F32 || epilogue->result < 0)
    return FALSE;
  epilogue->is_empty = epilogue->amax < 0 && epilogue->product->outputs[0]->is_result;
  return TRUE;
}

void
fb_epilogue_emit (const FbProgram *program, const FbEpilogue *epilogue, GString *source)
{
  const FbValue *sums = epilogue->product->outputs[0];
  const FbType *type = &sums->type;
  gboolean is_conv = fb_prim_has_window (epilogue->product);
  int column_axis = is_conv ? 1 : type->rank - 1, axes[FB_MAX_RANK], n = 0;
  const char *index = fb_type_count (type) < G_MAXINT32 ? "unsigned" : "i64";
  g_autoptr (FbEmitter) e = fb_emitter_new (program, type->rank, column_axis);
  gint64 extents[FB_MAX_RANK];

  for (int axis = 0; axis < type->rank - (is_conv ? 0 : 2); axis++)
    if (axis != column_axis) {
      axes[n] = axis;
      extents[n++] = type->shape[axis];
    }
  fb_emit_unravel (e, index, fb_emit_text (e, "(%s) %s", index, is_conv ? "row" : "batch"), axes,
                   extents, n);
  if (!is_conv)
    fb_emit (e, "const %s i%d = row;", index, type->rank - 2);
  fb_emit (e, "const %s i%d = column;", index, column_axis);

  fb_emit_assign (e, sums, "cells[j]");
  if (epilogue->amax >= 0)
    fb_emit (e, "FB_EACH_LANE amax = fb_max (amax, fabsf (%s));",
             fb_emit_value (e, fb_program_result (program, epilogue->amax)->prim->operands[0]));
  fb_emit (e, "FB_EACH_LANE cells[j] = %s;",
           fb_emit_value (e, fb_program_result (program, epilogue->result)));

  fb_emit_prologue (program, source);
  g_string_append_printf (source,
                          "template <int V> FB_INLINE void\n"
                          "fb_epilogue (const FbArgs &args, i64 batch, i64 row, i64 column, float "
                          "(&cells)[V], float &amax)\n"
                          "{\n%s%s}\n",
                          epilogue->is_empty ? "" : e->declarations->str,
                          epilogue->is_empty ? "" : e->body->str);
}

#include "worker/server/widen.h"

#include "worker/server/stages.h"

void
fb_drop_quantisation (FbProgram *program)
{
  FB_EACH (FbValue, value, program->values)
    if (fb_dtype_is_fp8 (value->type.dtype))
      value->rounded = FALSE;
}

FbProgram *
fb_widen (const FbProgram *program)
{
  g_autoptr (FbBuilder) b = fb_builder_new ();
  g_autofree FbValue **copies = g_new0 (FbValue *, program->values->len + 1);

  FB_EACH (FbPrim, prim, program->prims) {
    gboolean computes = !fb_prim_is_source (prim) && prim->kind != FB_PRIM_VIEW;
    g_autofree FbValue **in_f32 = g_new0 (FbValue *, prim->n_operands + 1);

    fb_builder_set_node (b, prim->node);
    for (int i = 0; prim->kind == FB_PRIM_POINTWISE && i < prim->n_operands; i++)
      if (prim->compute == FB_F32 && !fb_dtype_is_float (prim->operands[i]->type.dtype))
        in_f32[i] = fb_convert (b, copies[prim->operands[i]->id], FB_F32, TRUE);

    FbPrim *copy = fb_copy_prim (b, prim, copies);
    for (int i = 0; i < prim->n_operands; i++)
      copy->operands[i] = in_f32[i] ? in_f32[i] : copy->operands[i];
    if (computes && copy->compute == FB_F32)
      copy->compute = FB_F64;
    for (int slot = 0; computes && slot < copy->n_outputs; slot++)
      if (copy->outputs[slot] && !copy->outputs[slot]->rounded)
        copy->outputs[slot]->type.dtype = FB_F64;
  }
  FB_EACH (FbResult, result, program->results)
    fb_builder_add_result (b, result->name, copies[result->value->id]);
  return fb_builder_finish (b, FALSE);
}

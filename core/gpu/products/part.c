#include "gpu/products/part.h"

FbPart *
fb_part_new (const FbProgram *whole)
{
  FbPart *part = g_new0 (FbPart, 1);

  part->whole = whole;
  part->b = fb_builder_new ();
  part->copies = g_new0 (FbValue *, whole->values->len);
  part->inputs = g_ptr_array_new ();
  part->candidates = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_candidate_free);
  return part;
}

void
fb_part_free (FbPart *part)
{
  g_ptr_array_unref (part->candidates);
  g_ptr_array_unref (part->inputs);
  g_clear_pointer (&part->program, fb_program_free);
  fb_builder_free (part->b);
  g_free (part->copies);
  g_free (part);
}

void
fb_part_take (FbPart *part, const FbValue *value, const FbType *type)
{
  fb_builder_set_node (part->b, value->prim->node);
  part->copies[value->id] = fb_input (part->b, type, NULL);
  part->copies[value->id]->prim->alignment = value->prim->alignment;
  g_ptr_array_add (part->inputs, (gpointer)value);
}

FbValue *
fb_part_repeat (FbPart *part, const FbValue *value)
{
  const FbPrim *prim = value->prim;

  if (part->copies[value->id])
    return part->copies[value->id];
  if (prim->kind == FB_PRIM_INPUT) {
    fb_part_take (part, value, &value->type);
  } else {
    g_autofree FbValue **operands = g_new0 (FbValue *, prim->n_operands + 1);

    for (int slot = 0; slot < prim->n_operands; slot++)
      if (prim->operands[slot])
        operands[slot] = fb_part_repeat (part, prim->operands[slot]);
    part->copies[value->id] = prim->kind == FB_PRIM_VIEW
                                ? fb_builder_repeat_view (part->b, prim, operands[0])
                                : fb_builder_repeat (part->b, prim, operands)->outputs[0];
  }
  return part->copies[value->id];
}

void
fb_part_finish (FbPart *part)
{
  part->program = fb_builder_finish (part->b, part->whole->tf32);
  g_assert (part->program->inputs->len == part->inputs->len);
}

gboolean
fb_part_build (FbPart *part, FbGpu *gpu, GError **error)
{
  fb_part_unbuild (part);
  for (guint i = 0; i < part->candidates->len && !part->chosen; i++) {
    FbCandidate *candidate = part->candidates->pdata[i];

    candidate->gpu = gpu;
    if (candidate->klass->build (candidate, i + 1 == part->candidates->len ? error : NULL))
      part->chosen = candidate;
  }
  return part->chosen != NULL;
}

void
fb_part_unbuild (FbPart *part)
{
  if (part->chosen && part->chosen->klass->unbuild)
    part->chosen->klass->unbuild (part->chosen);
  part->chosen = NULL;
}

gboolean
fb_part_launch (const FbPart *part, const CUdeviceptr *addresses, const CUdeviceptr *results,
                CUdeviceptr workspace, CUstream stream, GError **error)
{
  g_autofree CUdeviceptr *inputs = g_new (CUdeviceptr, part->inputs->len + 1);

  for (guint i = 0; i < part->inputs->len; i++)
    inputs[i] = addresses[((const FbValue *)part->inputs->pdata[i])->id];
  return part->chosen->klass->launch (part->chosen,
                                      &(FbLaunch){ inputs, results, workspace, stream }, error);
}

CUdeviceptr *
fb_launch_addresses (const FbProgram *program, const FbLaunch *launch)
{
  CUdeviceptr *addresses = g_new0 (CUdeviceptr, program->values->len);

  for (guint i = 0; i < program->inputs->len; i++)
    addresses[((const FbValue *)program->inputs->pdata[i])->id] = launch->inputs[i];
  for (guint i = 0; i < program->results->len; i++)
    addresses[fb_program_result (program, i)->id] = launch->results[i];
  return addresses;
}

#include "replay.h"

#include "base/error.h"
#include "cpu/cpu.h"
#include "ir/attention.h"
#include "plan/cudnn-form.h"

/* @memory has a tensor for each value of the plan's program that is no view, once it is written. */
static FbTensor *
find (GPtrArray *memory, const FbValue *value, const FbType *seen_as, GError **error)
{
  const FbValue *base = value->base;
  FbTensor **tensor = (FbTensor **)&memory->pdata[base->id];

  if (!*tensor && base->prim->kind == FB_PRIM_INPUT)
    *tensor = fb_fill_make (&base->prim->fill, &base->type, NULL);
  if (!*tensor && base->prim->kind == FB_PRIM_CONSTANT) {
    *tensor = fb_tensor_new (&base->type, NULL);
    fb_tensor_set (*tensor, 0, base->prim->params.constant.real);
  }
  if (*tensor)
    return fb_tensor_view (*tensor, seen_as, value->offset);
  fb_fail (error, FB_ERROR_INVALID, "a value of %s is read, but no group wrote it",
           base->prim->node);
  return NULL;
}

/* Some of cuDNN's forms mean more than their primitives say: block scales, a grouped matmul of rank
 * 3, attention's backward pass, and a softmax after a mask, where cuDNN's kernel gives zeros for a
 * fully masked row. */
static FbProgram *
choose_form (const FbGroup *group, gboolean *masked)
{
  FB_EACH (FbPrim, prim, group->prims)
    *masked |= prim->kind == FB_PRIM_POINTWISE && prim->params.pointwise.fn == FB_FN_SELECT;
  FB_EACH (FbPrim, prim, group->prims)
    if (prim->kind == FB_PRIM_GROUPED_MATMUL || (*masked && prim->kind == FB_PRIM_SOFTMAX)
        || prim->kind == FB_PRIM_ATTENTION_BACKWARD
        || (prim->kind == FB_PRIM_ATTENTION && !fb_attention_is_plain (prim)))
      return group->program;
  for (guint i = 0; group->cudnn && i < group->cudnn->prims->len; i++)
    if (fb_prim_scales_blocks (group->cudnn->prims->pdata[i]))
      return group->program;
  return group->cudnn ? group->cudnn : group->program;
}

static gboolean
run_group (const FbGroup *group, FbProgram *program, FbGroupRunner run, GPtrArray *memory,
           GError **error)
{
  for (guint i = 0; i < group->inputs->len; i++) {
    const FbValue *input = program->inputs->pdata[i];
    g_autoptr (FbTensor) tensor = find (memory, group->inputs->pdata[i], &input->type, error);
    FbType dense = fb_type (input->type.dtype, input->type.rank, input->type.shape);

    if (!tensor)
      return FALSE;
    input->prim->fill =
      (FbFill){ FB_FILL_VALUES, .values = fb_tensor_convert (tensor, &dense, NULL) };
  }

  g_autoptr (GPtrArray) results = run (program, error);
  for (guint i = 0; results && i < results->len; i++) {
    const FbValue *output = group->outputs->pdata[i];

    memory->pdata[output->id] = fb_tensor_view (results->pdata[i], &output->type, 0);
  }
  return results != NULL;
}

static void
free_if_any (gpointer tensor)
{
  if (tensor)
    fb_tensor_free (tensor);
}

static GPtrArray *
run_on_cpu (const FbProgram *program, GError **error)
{
  return fb_cpu_run (program, FB_CPU_AS_TYPED, NULL, error);
}

GPtrArray *
fb_plan_replay (const FbPlan *plan, FbGroupRunner run, GError **error)
{
  g_autoptr (GPtrArray) memory = g_ptr_array_new_with_free_func (free_if_any);
  g_autoptr (GPtrArray) results = g_ptr_array_new_with_free_func (free_if_any);
  gboolean masked = FALSE;

  g_ptr_array_set_size (memory, (int)plan->program->values->len);
  FB_EACH (FbGroup, group, plan->groups)
    if (group->program
        && !run_group (group, run ? group->program : choose_form (group, &masked),
                       run ? run : run_on_cpu, memory, error))
      return NULL;
  FB_EACH (FbResult, result, plan->program->results) {
    FbTensor *tensor = find (memory, result->value, &result->value->type, error);

    if (!tensor)
      return NULL;
    g_ptr_array_add (results, tensor);
  }
  return g_steal_pointer (&results);
}

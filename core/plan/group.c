#include "plan/group.h"

#include "plan/key.h"
#include "plan/rewriter.h"

static FbValue *
add_input (FbRewriter *r, FbGroup *group, FbValue *old)
{
  gint64 bytes = fb_dtype_bytes (old->type.dtype, old->offset) | 16;
  FbValue *input;

  fb_builder_set_node (r->b, old->prim->node);
  input = fb_input (r->b, &old->type, NULL);
  input->prim->alignment = (int)(bytes & -bytes);
  fb_builder_set_port (r->b, input, old->port);
  g_ptr_array_add (group->inputs, old);
  fb_rewriter_set (r, old, input);
  return input;
}

/* Whether @user has the shape of its result from operands that are no constants. */
static gboolean
is_shaped_by_others (const FbPrim *user)
{
  FbType shape = FB_TYPE (FB_F32, 1);

  for (int slot = 0; slot < user->n_operands; slot++)
    if (user->operands[slot] && user->operands[slot]->base->prim->kind != FB_PRIM_CONSTANT)
      fb_type_broadcast (&shape, &user->operands[slot]->type);
  return fb_type_count (&shape) == fb_type_count (&user->outputs[0]->type);
}

/* Constants that pointwise primitives use are part of the group, and need no memory. One that has
 * been expanded becomes a single number again, unless the result has its shape from it. */
static FbValue *
bring_in (FbRewriter *r, FbGroup *group, const FbPrim *user, FbValue *old)
{
  FbValue *value = fb_rewriter_get (r, old);

  if (old->base->prim->kind == FB_PRIM_CONSTANT && user->kind == FB_PRIM_POINTWISE
      && (fb_type_count (&old->type) == 1 || is_shaped_by_others (user))) {
    value = fb_builder_repeat (r->b, old->base->prim, NULL)->outputs[0];
    value->type = old->type;
    if (fb_type_count (&old->type) > 1)
      value->type = fb_type (old->type.dtype, old->type.rank, (gint64[]){ 1, 1, 1, 1, 1, 1, 1, 1 });
  }
  return value ? value : add_input (r, group, old);
}

FbGroup *
fb_group_new_unkeyed (const FbProgram *program, GPtrArray *prims, GPtrArray *outputs)
{
  FbGroup *group = g_new0 (FbGroup, 1);
  g_autoptr (FbRewriter) r = fb_rewriter_new (program);

  group->prims = prims;
  group->outputs = outputs;
  group->inputs = g_ptr_array_new ();
  if (!outputs->len)
    return group;

  FB_EACH (FbPrim, prim, prims) {
    g_autofree FbValue **operands = g_new0 (FbValue *, prim->n_operands + 1);

    for (int slot = 0; slot < prim->n_operands; slot++)
      if (prim->operands[slot])
        operands[slot] = bring_in (r, group, prim, prim->operands[slot]);
    if (prim->kind == FB_PRIM_VIEW)
      fb_rewriter_set (r, prim->outputs[0], fb_builder_repeat_view (r->b, prim, operands[0]));
    else
      fb_rewriter_repeat (r, prim, operands);
  }
  FB_EACH (FbValue, output, outputs) {
    const char *name = output->prim->node;

    for (guint i = program->results->len; output->is_result && i-- > 0;)
      if (fb_program_result (program, i) == output)
        name = ((FbResult *)program->results->pdata[i])->name;
    fb_builder_add_result (r->b, name, fb_rewriter_get (r, output));
  }
  group->program = fb_builder_finish (r->b, program->tf32);
  return group;
}

FbGroup *
fb_group_new (const FbProgram *program, GPtrArray *prims, GPtrArray *outputs)
{
  FbGroup *group = fb_group_new_unkeyed (program, prims, outputs);

  group->key = group->program ? fb_program_key (group->program) : NULL;
  return group;
}

void
fb_group_free (FbGroup *group)
{
  g_ptr_array_unref (group->prims);
  g_ptr_array_unref (group->inputs);
  g_ptr_array_unref (group->outputs);
  g_clear_pointer (&group->program, fb_program_free);
  g_clear_pointer (&group->cudnn, fb_program_free);
  g_free (group->key);
  g_free (group->why);
  g_free (group->cut);
  g_free (group);
}

GPtrArray *
fb_group_nodes (const FbGroup *group)
{
  GPtrArray *nodes = g_ptr_array_new ();
  g_autoptr (GHashTable) seen = g_hash_table_new (NULL, NULL);

  FB_EACH (FbPrim, prim, group->prims) {
    for (guint i = 0; prim->absorbed && i < prim->absorbed->len; i++)
      if (g_hash_table_add (seen, prim->absorbed->pdata[i]))
        g_ptr_array_add (nodes, prim->absorbed->pdata[i]);
    if (g_hash_table_add (seen, (gpointer)prim->node))
      g_ptr_array_add (nodes, (gpointer)prim->node);
  }
  return nodes;
}

gboolean
fb_group_is_backward (const FbGroup *group)
{
  FB_EACH (FbPrim, prim, group->prims)
    if (prim->is_backward)
      return TRUE;
  return FALSE;
}

gboolean
fb_group_offer (FbGroup *group, gboolean as_written, FbAccepts accepts, gpointer data)
{
  g_autoptr (GError) error = NULL;

  group->is_offered = TRUE;
  group->cudnn = fb_cudnn_form (group->program, as_written, &error);
  if (group->cudnn && (!accepts || accepts (group, data, &error)))
    return TRUE;
  g_clear_pointer (&group->cudnn, fb_program_free);
  group->why = g_strdup (error ? error->message : "cuDNN has no engine for it");
  return FALSE;
}

FbGroup *
fb_group_whole (const FbProgram *program, gboolean as_written)
{
  GPtrArray *prims = g_ptr_array_new (), *outputs = g_ptr_array_new ();
  g_autoptr (GHashTable) seen = g_hash_table_new (NULL, NULL);
  FbGroup *group;

  FB_EACH (FbPrim, prim, program->prims)
    if (!fb_prim_is_source (fb_prim_output (prim)->base->prim))
      g_ptr_array_add (prims, prim);
  FB_EACH (FbResult, result, program->results)
    if (!fb_prim_is_source (result->value->base->prim) && g_hash_table_add (seen, result->value))
      g_ptr_array_add (outputs, result->value);
  group = fb_group_new (program, prims, outputs);
  if (group->program)
    fb_group_offer (group, as_written, NULL, NULL);
  else
    group->why =
      g_strdup ("the graph computes nothing: its outputs are its inputs or views of them");
  return group;
}

FbGroup *
fb_plan_whole (const FbPlan *plan)
{
  return fb_group_whole (plan->program, FALSE);
}

gint64
fb_product_depth (const FbPrim *prim)
{
  const FbType *a = &prim->operands[0]->type, *w = &prim->operands[1]->type;

  if (prim->kind == FB_PRIM_CONV)
    return fb_type_count (w) / w->shape[0];
  if (prim->kind == FB_PRIM_CONV_TRANSPOSE)
    return fb_type_count (w) / w->shape[1] / prim->params.conv.groups;
  if (prim->kind == FB_PRIM_CONV_WEIGHTS)
    return fb_type_count (w) / w->shape[1];
  if (prim->kind == FB_PRIM_GROUPED_WEIGHTS)
    return (a->shape[1] - 1) / prim->outputs[0]->type.shape[0] + 1;
  return a->shape[a->rank - 1];
}

gboolean
fb_can_fuse_pooling (const FbPrim *conv, const FbPrim *pool)
{
  const FbType *w = &conv->operands[1]->type, *y = &fb_prim_output (pool)->type;
  const FbStencil *filter = &conv->params.conv.window, *window = &pool->params.pool.window;

  if (w->rank != 4 || w->shape[1] > 4 || w->shape[0] % 8 || conv->params.conv.groups > 1
      || (w->dtype != FB_F16 && w->dtype != FB_BF16))
    return FALSE;
  for (int axis = 0; axis < 2; axis++)
    if (w->shape[axis + 2] > 8 || filter->stride[axis] > 2 || filter->dilation[axis] > 1
        || MAX (window->size[axis], MAX (window->stride[axis], window->pre[axis])) > 4)
      return FALSE;
  /* Rounding keeps order, so the maximum may be taken after it. */
  return pool->params.pool.mode == FB_POOL_MAX && pool->params.pool.padding != FB_PAD_EDGE
         && !pool->outputs[1] && y->dtype == w->dtype && pool->operands[0]->type.dtype == w->dtype;
}

gboolean
fb_takes_recipes (const FbPrim *user)
{
  return user->kind == FB_PRIM_POINTWISE || fb_prim_is_row (user);
}

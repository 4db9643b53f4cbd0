#include "plan/notes.h"

#include "plan/cudnn-form.h"
#include "plan/group.h"

static char *
explain_cut (const FbValue *value, const FbPrim *user, gboolean has_product)
{
  /* A new node is named after its op. */
  g_autofree char *subject = g_str_has_prefix (user->node, fb_prim_name (user))
                               ? g_strdup (user->node)
                               : g_strdup_printf ("The %s of %s", fb_prim_name (user), user->node);

  if (user->kind == FB_PRIM_VIEW)
    return user->outputs[0]->is_result
             ? NULL
             : g_strdup_printf ("%s takes a view of it, and a view is an offset into memory",
                                user->node);
  if (user->inserted)
    return g_strdup_printf ("For %s it is %s", user->node, user->inserted);
  if (fb_prim_multiplies (user) || fb_prim_is_attention (user))
    return g_strdup_printf ("%s reads each cell many times and from many blocks, so the "
                            "result goes through memory%s",
                            subject,
                            has_product ? ". Only attention and gates fuse two products" : "");
  if (fb_prim_is_composite (user))
    return g_strdup_printf ("%s is one of cuDNN's operations, which reads it from memory", subject);
  if (fb_prim_is_row (user))
    return g_strdup_printf ("%s needs whole rows, which no one block of this kernel holds",
                            subject);
  if (user->kind != FB_PRIM_POINTWISE)
    return g_strdup_printf ("%s picks its cells from memory", subject);
  if (value->users->len > 1 || value->is_result)
    return g_strdup_printf ("%s is not the only one to read it, so it goes to memory", user->node);
  return g_strdup_printf (
    "%s runs in another kernel, with its other operands or over another shape", user->node);
}

static void
explain_cuts (FbGroup *group)
{
  gboolean has_product = FALSE;

  FB_EACH (FbPrim, prim, group->prims)
    has_product |= fb_prim_is_product (prim);
  FB_EACH (FbValue, output, group->outputs)
    FB_EACH (FbPrim, user, output->users)
      if (!group->cut && !group->is_prepared && !output->prim->inserted
          && !g_ptr_array_find (group->prims, user, NULL))
        group->cut = explain_cut (output, user, has_product);
}

/* Takes @message. */
static void
add_rewrite (FbPlan *plan, const char *node, char *message)
{
  FbRewrite rewrite = { g_strdup (node), message };

  g_ptr_array_add (plan->rewrites, g_memdup2 (&rewrite, sizeof rewrite));
}

static void
list_rewrites (FbPlan *plan, const FbGroup *group)
{
  const FbPrim *first = NULL;

  FB_EACH (FbPrim, prim, group->prims) {
    /* Scales that are spread over their blocks within a kernel are not copied. */
    if (prim->inserted && fb_type_repeats (&prim->operands[0]->type)
        && !g_ptr_array_find (group->outputs, prim->outputs[0], NULL))
      continue;
    if (prim->inserted) {
      g_autofree char *type = fb_type_format (&prim->operands[0]->type);

      add_rewrite (plan, prim->node, g_strdup_printf ("%s is %s", type, prim->inserted));
    } else if (!first || (fb_prim_is_map (first) && !fb_prim_is_map (prim))) {
      first = prim;
    }
  }
  for (guint i = 0; group->cudnn && i < group->cudnn->prims->len; i++) {
    const FbPrim *prim = group->cudnn->prims->pdata[i];

    if (fb_prim_scales_blocks (prim))
      add_rewrite (
        plan, prim->node,
        g_strdup (
          "it is given to cuDNN's block-scale dequantisation, with one scale for each block"));
  }
  if (first && group->cudnn) {
    const FbType *drawn = &fb_program_result (group->program, 0)->type;
    const FbType *given = &fb_program_result (group->cudnn, 0)->type;
    g_autofree char *from = fb_type_format_shape (drawn), *to = fb_type_format_shape (given);

    if (!fb_type_same_shape (drawn, given))
      add_rewrite (plan, first->node,
                   g_strdup_printf (
                     "%s is given to cuDNN as %s, the same memory at rank %d, which its %s takes",
                     from, to, given->rank,
                     fb_prim_is_map (first) ? "pointwise engine" : fb_prim_name (first)));
  }
}

void
fb_plan_add_notes (FbPlan *plan, FbGroup *group)
{
  explain_cuts (group);
  list_rewrites (plan, group);
}

#include "plan/attention.h"
#include "plan/normalise.h"
#include "plan/partition.h"

#define MAX_RECIPE 12

static int
recipe_size (const FbPartition *p, const FbPrim *prim)
{
  int size = 0;

  if (prim->kind != FB_PRIM_POINTWISE)
    return prim->kind == FB_PRIM_INDEX;
  if (prim->compute != FB_I64)
    return 0;
  for (int slot = 0; slot < prim->n_operands; slot++) {
    const FbValue *x = prim->operands[slot];

    if (!p->recipe[x->prim->id] && x->base->prim->kind != FB_PRIM_CONSTANT
        && fb_type_count (&x->type) >= fb_type_count (&prim->outputs[0]->type))
      return 0;
    size += p->recipe[x->prim->id];
  }
  return size && size < MAX_RECIPE ? size + 1 : 0;
}

static gboolean
needs_group (const FbPartition *p, const FbPrim *prim)
{
  if (p->place[prim->id] >= 0 || fb_prim_is_source (prim) || prim->kind == FB_PRIM_VIEW)
    return FALSE;
  if (!p->recipe[prim->id] || prim->outputs[0]->is_result)
    return TRUE;
  FB_EACH (FbPrim, user, prim->outputs[0]->users)
    if (!fb_takes_registers (user))
      return TRUE;
  return FALSE;
}

/* Each node that is nothing but views gets a group that runs nothing. */
static void
add_views (FbPartition *p)
{
  g_autoptr (GHashTable) placed = g_hash_table_new (NULL, NULL);

  FB_EACH (FbPrim, prim, p->program->prims)
    if (prim->kind != FB_PRIM_VIEW)
      g_hash_table_add (placed, (gpointer)prim->node);
  FB_EACH (FbPrim, prim, p->program->prims)
    if (g_hash_table_add (placed, (gpointer)prim->node)) {
      GPtrArray *prims = g_ptr_array_new ();

      g_ptr_array_add (prims, prim);
      g_ptr_array_add (p->groups, fb_group_new (p->program, prims, g_ptr_array_new ()));
    }
}

static int
by_place (gconstpointer a, gconstpointer b)
{
  const GPtrArray *x = (*(FbGroup *const *)a)->prims, *y = (*(FbGroup *const *)b)->prims;

  return (int)((FbPrim *)x->pdata[x->len - 1])->id - (int)((FbPrim *)y->pdata[y->len - 1])->id;
}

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
  if (fb_prim_is_product (user) || user->kind == FB_PRIM_ATTENTION)
    return g_strdup_printf ("%s reads each cell many times and from many blocks, so the "
                            "result goes through memory%s",
                            subject, has_product ? ". Only attention fuses two products" : "");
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
      if (!group->cut && !output->prim->inserted && !g_ptr_array_find (group->prims, user, NULL))
        group->cut = explain_cut (output, user, has_product);
}

static void
rewrite_free (gpointer data)
{
  FbRewrite *rewrite = data;

  g_free (rewrite->node);
  g_free (rewrite->message);
  g_free (rewrite);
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
    if (prim->inserted) {
      g_autofree char *type = fb_type_format (&prim->operands[0]->type);

      add_rewrite (plan, prim->node, g_strdup_printf ("%s is %s", type, prim->inserted));
    } else if (!first || (fb_prim_is_map (first) && !fb_prim_is_map (prim))) {
      first = prim;
    }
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

/* Takes @program. */
static FbPlan *
plan_new (FbProgram *program)
{
  FbPlan plan = { program, g_ptr_array_new_with_free_func ((GDestroyNotify)fb_group_free),
                  g_ptr_array_new_with_free_func (rewrite_free) };

  return g_memdup2 (&plan, sizeof plan);
}

FbPlan *
fb_plan_of_group (const FbProgram *program, FbGroup *whole)
{
  FbPlan *plan = plan_new (fb_program_ref (program));
  FbPartition p = { .program = program, .groups = plan->groups };

  add_views (&p);
  if (whole->program)
    g_ptr_array_add (plan->groups, whole);
  else
    fb_group_free (whole);
  return plan;
}

FbPlan *
fb_plan_new_full (const FbProgram *program, FbGrouping grouping, FbAccepts accepts, gpointer data)
{
  g_autoptr (FbProgram) recognised = fb_recognise_attention (program);
  FbProgram *normal = fb_normalise (recognised);
  FbPlan *plan = plan_new (normal);
  guint n = normal->prims->len;
  g_autofree int *place = g_new (int, n), *recipe = g_new0 (int, n);
  FbPartition p = { normal, accepts, data, plan->groups, place, recipe };

  FB_EACH (FbPrim, prim, normal->prims) {
    place[prim->id] = -1;
    recipe[prim->id] = recipe_size (&p, prim);
  }
  p.shortens = grouping == FB_GROUPING_CUDNN;
  FB_EACH (FbPrim, prim, normal->prims) {
    gboolean is_cudnn_op =
      fb_prim_has_window (prim) || prim->kind == FB_PRIM_NORM || prim->kind == FB_PRIM_REDUCE;

    if (place[prim->id] < 0 && (fb_prim_is_product (prim) || (is_cudnn_op && p.shortens)))
      fb_partition_grow (&p, prim);
  }
  for (guint i = n; i-- > 0;)
    if (needs_group (&p, normal->prims->pdata[i]))
      fb_partition_fuse (&p, normal->prims->pdata[i]);
  add_views (&p);
  g_ptr_array_sort (plan->groups, by_place);

  FB_EACH (FbGroup, group, plan->groups) {
    explain_cuts (group);
    list_rewrites (plan, group);
  }
  return plan;
}

FbPlan *
fb_plan_new (const FbProgram *program, FbAccepts accepts, gpointer data)
{
  return fb_plan_new_full (program, FB_GROUPING_CUDNN, accepts, data);
}

void
fb_plan_free (FbPlan *plan)
{
  g_ptr_array_unref (plan->groups);
  g_ptr_array_unref (plan->rewrites);
  fb_program_free (plan->program);
  g_free (plan);
}

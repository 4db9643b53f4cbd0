#include "plan/attention.h"
#include "plan/index/section.h"
#include "plan/notes.h"
#include "plan/order.h"
#include "plan/partition.h"
#include "plan/passes.h"

const char *
fb_grouping_name (FbGrouping grouping)
{
  static const char *const names[] = {
    [FB_GROUPING_CUDNN] = "cudnn", [FB_GROUPING_WIDEST] = "widest", [FB_GROUPING_PLAIN] = "plain"
  };

  return names[grouping];
}

FbGrouping
fb_grouping_of (const FbGroupings *groupings, const FbPrim *prim)
{
  gpointer own;

  return groupings->exceptions
             && g_hash_table_lookup_extended (groupings->exceptions, prim->node, NULL, &own)
           ? (FbGrouping)GPOINTER_TO_INT (own)
           : groupings->usual;
}

static void
rewrite_free (gpointer data)
{
  FbRewrite *rewrite = data;

  g_free (rewrite->node);
  g_free (rewrite->message);
  g_free (rewrite);
}

/* Takes @program. */
static FbPlan *
plan_new (const FbProgram *written, FbProgram *program, const FbGroupings *groupings)
{
  FbPlan plan = { program,
                  g_ptr_array_new_with_free_func ((GDestroyNotify)fb_group_free),
                  g_ptr_array_new_with_free_func (rewrite_free),
                  fb_program_ref (written),
                  { groupings->usual,
                    groupings->exceptions ? g_hash_table_ref (groupings->exceptions) : NULL } };

  return g_memdup2 (&plan, sizeof plan);
}

/* Each node that computes nothing, such as a view, gets a group that runs nothing. It stands behind
 * the group of the node before it. */
static void
add_idle_groups (FbPlan *plan)
{
  g_autoptr (GHashTable) places = g_hash_table_new (g_str_hash, g_str_equal);
  g_autofree GSList **idle = g_new0 (GSList *, plan->groups->len + 1);
  g_autofree FbGroup **busy = NULL;
  gpointer place = NULL;
  gsize n;

  for (guint i = 0; i < plan->groups->len; i++) {
    g_autoptr (GPtrArray) nodes = fb_group_nodes (plan->groups->pdata[i]);

    FB_EACH (char, node, nodes)
      g_hash_table_insert (places, node, GUINT_TO_POINTER (i + 1));
  }
  FB_EACH (FbPrim, prim, plan->written->prims)
    if (fb_prim_is_source (prim) && !prim->is_backward
        && !g_hash_table_contains (places, prim->node))
      g_hash_table_insert (places, (gpointer)prim->node, NULL);
  FB_EACH (FbPrim, prim, plan->written->prims) {
    gpointer own;

    if (g_hash_table_lookup_extended (places, prim->node, NULL, &own)) {
      place = own ? own : place;
      continue;
    }

    GPtrArray *prims = g_ptr_array_new ();
    g_ptr_array_add (prims, prim);
    g_hash_table_insert (places, (gpointer)prim->node, place);
    idle[GPOINTER_TO_UINT (place)] = g_slist_prepend (
      idle[GPOINTER_TO_UINT (place)], fb_group_new (plan->written, prims, g_ptr_array_new ()));
  }

  busy = (FbGroup **)g_ptr_array_steal (plan->groups, &n);
  for (gsize i = 0; i <= n; i++) {
    g_autoptr (GSList) behind = g_slist_reverse (idle[i]);

    if (i > 0)
      g_ptr_array_add (plan->groups, busy[i - 1]);
    for (GSList *item = behind; item; item = item->next)
      g_ptr_array_add (plan->groups, item->data);
  }
}

FbPlan *
fb_plan_of_group (const FbProgram *program, FbGroup *whole)
{
  FbPlan *plan = plan_new (program, fb_program_ref (program), &(FbGroupings){ 0 });

  if (whole->program)
    g_ptr_array_add (plan->groups, whole);
  else
    fb_group_free (whole);
  add_idle_groups (plan);
  return plan;
}

/* Whether @prim starts a group of its own kind, and is not left to the generated kernels. */
static gboolean
is_anchor (const FbPartition *p, const FbPrim *prim)
{
  if (!fb_prim_is_product (prim) && !fb_prim_is_generated (prim))
    return FALSE;
  if (fb_grouping_of (p->groupings, prim) == FB_GROUPING_WIDEST || p->is_prepared[prim->id])
    return fb_prim_is_product (prim) && !fb_prim_is_generated (prim);
  return fb_prim_is_product (prim) || fb_prim_has_window (prim) || prim->kind == FB_PRIM_NORM
         || prim->kind == FB_PRIM_REDUCE;
}

typedef struct {
  const FbGroupings *groupings;
  GHashTable *refusals; /* from each composite's name to the FbRewrite that says why */
} Composites;

/* Whether only cuDNN takes @prim as it is. Here FP8 attention counts as a composite too. */
static gboolean
needs_cudnn (const FbPrim *prim)
{
  return fb_prim_is_composite (prim) || fb_prim_is_fp8_attention (prim);
}

static char *
name_composite (const FbPrim *prim)
{
  return g_strdup_printf ("%d %s", prim->kind, prim->node);
}

static gboolean
is_for_cudnn (const FbPrim *prim, gpointer data)
{
  const Composites *c = data;
  g_autofree char *name = name_composite (prim);

  return fb_grouping_of (c->groupings, prim) != FB_GROUPING_WIDEST
         && !g_hash_table_contains (c->refusals, name);
}

/* Whether cuDNN refuses any composite of @program, which are then noted. */
static gboolean
find_refusals (const Composites *c, const FbProgram *program, FbAccepts accepts, gpointer data)
{
  g_autoptr (FbPartition) p = fb_partition_new (program, c->groupings, accepts, data);
  guint before = g_hash_table_size (c->refusals);

  FB_EACH (FbPrim, prim, program->prims) {
    if (!needs_cudnn (prim))
      continue;

    g_autoptr (GPtrArray) alone = fb_members_new (p, prim);
    g_autoptr (FbGroup) group = fb_partition_propose (p, alone);
    if (group->cudnn)
      continue;

    FbRewrite note = { g_strdup (prim->node), g_strdup_printf ("the %s %s: %s", fb_prim_name (prim),
                                                               fb_prim_is_composite (prim)
                                                                 ? "is spelt out in simpler steps"
                                                                 : "takes its operands as bf16",
                                                               group->why) };
    g_hash_table_insert (c->refusals, name_composite (prim), g_memdup2 (&note, sizeof note));
  }
  return g_hash_table_size (c->refusals) > before;
}

static FbProgram *
rewrite (const FbProgram *program, Composites *composites)
{
  const FbGroupings *groupings = composites->groupings;
  g_autoptr (FbProgram) spelt = fb_spell_composites (program, is_for_cudnn, composites);
  g_autoptr (FbProgram) simple = fb_simplify (spelt);
  g_autoptr (FbProgram) widened = fb_widen_fp8_attention (simple, is_for_cudnn, composites);
  g_autoptr (FbProgram) hoisted = fb_hoist_steps (widened);
  g_autoptr (FbProgram) merged = fb_merge_siblings (hoisted, groupings);
  g_autoptr (FbProgram) moved = fb_move_views (merged, groupings);

  return fb_lay_out (moved, groupings);
}

FbPlan *
fb_plan_new_mixed (const FbProgram *program, const FbGroupings *groupings, FbAccepts accepts,
                   gpointer data)
{
  g_autoptr (GHashTable) refusals =
    g_hash_table_new_full (g_str_hash, g_str_equal, g_free, rewrite_free);
  Composites composites = { groupings, refusals };
  FbPlan *plan = plan_new (program, rewrite (program, &composites), groupings);
  g_autoptr (FbPartition) p = NULL;

  /* cuDNN is asked in the layouts that it would get, so a refusal means starting again. */
  while (find_refusals (&composites, plan->program, accepts, data)) {
    fb_program_free (plan->program);
    plan->program = rewrite (program, &composites);
  }
  FB_EACH (FbPrim, prim, program->prims) {
    g_autofree char *name = needs_cudnn (prim) ? name_composite (prim) : NULL;
    gpointer key, note;

    if (name && g_hash_table_steal_extended (refusals, name, &key, &note)) {
      g_ptr_array_add (plan->rewrites, note);
      g_free (key);
    }
  }
  p = fb_partition_new (plan->program, groupings, accepts, data);
  FB_EACH (FbPrim, prim, plan->program->prims)
    if (!p->homes[prim->id] && is_anchor (p, prim))
      fb_partition_grow (p, prim);
  fb_partition_fuse (p);
  FB_EACH (FbPrim, prim, plan->program->prims)
    if (p->homes[prim->id] && fb_partition_place (p, prim) == prim->id)
      g_ptr_array_add (plan->groups, g_steal_pointer (&p->homes[prim->id]->group));
  fb_plan_delay_gradients (plan);
  FB_EACH (FbGroup, group, plan->groups)
    fb_plan_add_notes (plan, group);
  add_idle_groups (plan);
  return plan;
}

FbPlan *
fb_plan_new_full (const FbProgram *program, FbGrouping grouping, FbAccepts accepts, gpointer data)
{
  return fb_plan_new_mixed (program, &(FbGroupings){ grouping }, accepts, data);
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
  g_clear_pointer (&plan->groupings.exceptions, g_hash_table_unref);
  fb_program_free (plan->program);
  fb_program_free (plan->written);
  g_free (plan);
}

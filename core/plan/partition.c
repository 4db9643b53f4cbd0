#include "plan/partition.h"

#include "plan/attention.h"
#include "plan/conversion.h"
#include "plan/key.h"
#include "plan/passes.h"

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

    if (!p->recipes[x->prim->id] && x->base->prim->kind != FB_PRIM_CONSTANT
        && fb_type_count (&x->type) >= fb_type_count (&prim->outputs[0]->type))
      return 0;
    size += p->recipes[x->prim->id];
  }
  return size && size < MAX_RECIPE ? size + 1 : 0;
}

static void
cluster_free (gpointer data)
{
  FbCluster *cluster = data;

  g_ptr_array_unref (cluster->members);
  g_clear_pointer (&cluster->group, fb_group_free);
  g_free (cluster);
}

FbPartition *
fb_partition_new (const FbProgram *program, const FbGroupings *groupings, FbAccepts accepts,
                  gpointer data)
{
  guint n = program->prims->len + 1;
  FbPartition p = { program,
                    groupings,
                    accepts,
                    data,
                    g_ptr_array_new_with_free_func (cluster_free),
                    g_new0 (FbCluster *, n),
                    fb_find_prepared (program),
                    g_new0 (int, n) };

  FB_EACH (FbPrim, prim, program->prims)
    p.recipes[prim->id] = recipe_size (&p, prim);
  return g_memdup2 (&p, sizeof p);
}

void
fb_partition_free (FbPartition *p)
{
  g_ptr_array_unref (p->clusters);
  g_free (p->homes);
  g_free (p->is_prepared);
  g_free (p->recipes);
  g_free (p);
}

static const FbPrim *
last_of (const GPtrArray *members)
{
  return members->pdata[members->len - 1];
}

guint
fb_partition_place (const FbPartition *p, const FbPrim *prim)
{
  return (p->homes[prim->id] ? last_of (p->homes[prim->id]->members) : prim)->id;
}

static gboolean
has (const GPtrArray *members, const FbPrim *prim)
{
  return g_ptr_array_find ((GPtrArray *)members, prim, NULL);
}

void
fb_members_add (GPtrArray *members, const FbPrim *prim)
{
  guint at = members->len;

  while (at > 0 && ((FbPrim *)members->pdata[at - 1])->id > prim->id)
    at--;
  if (!at || members->pdata[at - 1] != prim)
    g_ptr_array_insert (members, (int)at, (gpointer)prim);
}

GPtrArray *
fb_members_new (const FbPartition *p, FbPrim *prim)
{
  static const int slots[] = { FB_ATTENTION_SCORE_SCALE, FB_ATTENTION_VALUE_SCALE };
  GPtrArray *members = g_ptr_array_new ();

  g_ptr_array_add (members, prim);
  for (guint i = 0; fb_prim_is_fp8_attention (prim) && i < G_N_ELEMENTS (slots); i++) {
    const FbValue *scale = prim->operands[slots[i]] ? prim->operands[slots[i]]->base : NULL;

    if (scale && scale->prim->kind == FB_PRIM_POINTWISE
        && scale->prim->params.pointwise.fn == FB_FN_MUL && fb_type_count (&scale->type) == 1
        && !p->is_prepared[scale->prim->id] && !fb_value_escapes (scale, members))
      fb_members_add (members, scale->prim);
  }
  return members;
}

static void
add_readers (GPtrArray *readers, const FbPrim *prim)
{
  for (int slot = 0; slot < prim->n_outputs; slot++)
    for (guint i = 0; prim->outputs[slot] && i < prim->outputs[slot]->users->len; i++) {
      FbPrim *user = prim->outputs[slot]->users->pdata[i];

      if (user->kind == FB_PRIM_VIEW)
        add_readers (readers, user);
      else
        g_ptr_array_add (readers, user);
    }
}

GPtrArray *
fb_list_readers (const FbPrim *prim)
{
  GPtrArray *readers = g_ptr_array_new ();

  add_readers (readers, prim);
  return readers;
}

gboolean
fb_value_escapes (const FbValue *value, const GPtrArray *members)
{
  FB_EACH (FbPrim, user, value->users)
    if (user->kind == FB_PRIM_VIEW ? fb_value_escapes (user->outputs[0], members)
                                   : !has (members, user))
      return TRUE;
  return value->is_result;
}

gboolean
fb_partition_is_in_time (const FbPartition *p, const FbPrim *prim, const GPtrArray *members)
{
  g_autoptr (GPtrArray) readers = fb_list_readers (prim);

  FB_EACH (FbPrim, reader, readers)
    if (fb_partition_place (p, reader) <= last_of (members)->id && !has (members, reader))
      return FALSE;
  return TRUE;
}

/* Adds the views and recipes by way of which @user reads its operands. */
static void
add_ways (const FbPartition *p, const GPtrArray *members, const FbPrim *user, GPtrArray *prims)
{
  for (int slot = 0; slot < user->n_operands; slot++) {
    const FbValue *x = user->operands[slot];
    gboolean is_way = x
                      && (x->base != x ? has (members, x->base->prim)
                                       : p->recipes[x->prim->id] && fb_takes_recipes (user));

    if (is_way && !has (prims, x->prim)) {
      fb_members_add (prims, x->prim);
      add_ways (p, members, x->prim, prims);
    }
  }
}

FbGroup *
fb_partition_make (const FbPartition *p, const GPtrArray *members)
{
  GPtrArray *prims = g_ptr_array_copy ((GPtrArray *)members, NULL, NULL),
            *outputs = g_ptr_array_new ();
  FbGroup *group;

  FB_EACH (FbPrim, member, members) {
    add_ways (p, members, member, prims);
    for (int slot = 0; slot < member->n_outputs; slot++)
      if (member->outputs[slot] && fb_value_escapes (member->outputs[slot], members))
        g_ptr_array_add (outputs, member->outputs[slot]);
  }
  group = fb_group_new_unkeyed (p->program, prims, outputs);
  group->grouping = fb_grouping_of (p->groupings, last_of (members));
  group->is_prepared = p->is_prepared[last_of (members)->id];
  return group;
}

FbGroup *
fb_partition_propose (const FbPartition *p, const GPtrArray *members)
{
  FbGroup *group = fb_partition_make (p, members);
  int n_products = 0;

  group->key = group->program ? fb_program_key (group->program) : NULL;
  FB_EACH (FbPrim, prim, group->prims)
    n_products += fb_prim_is_product (prim);
  FB_EACH (FbPrim, prim, group->prims) {
    if (prim->kind == FB_PRIM_VIEW && !group->why
        && !(n_products && fb_is_spread (prim->outputs[0])))
      group->why = g_strdup_printf (
        "cuDNN cannot read a view of a tensor that the same kernel computes (in %s)", prim->node);
  }
  if (n_products > 1 && !group->why)
    group->why = g_strdup ("cuDNN runs two products in one kernel only as attention");
  if (group->is_prepared && !group->why)
    group->why = g_strdup ("it runs once, before anything is timed, so it is not tuned");
  if (!group->why)
    fb_group_offer (group, FALSE, p->accepts, p->data);
  return group;
}

FbCluster *
fb_partition_keep (FbPartition *p, const GPtrArray *members, FbGroup *group)
{
  FbCluster *cluster = g_new0 (FbCluster, 1);

  *cluster = (FbCluster){ g_ptr_array_copy ((GPtrArray *)members, NULL, NULL), group };
  FB_EACH (FbPrim, member, members)
    p->homes[member->id] = cluster;
  g_ptr_array_add (p->clusters, cluster);
  return cluster;
}

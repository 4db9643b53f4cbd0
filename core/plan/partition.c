#include "plan/partition.h"

gboolean
fb_takes_registers (const FbPrim *user)
{
  return user->kind == FB_PRIM_POINTWISE || fb_prim_is_row (user);
}

gboolean
fb_value_escapes (const FbValue *value, const GPtrArray *members)
{
  FB_EACH (FbPrim, user, value->users)
    if (!g_ptr_array_find ((GPtrArray *)members, user, NULL))
      return TRUE;
  return value->is_result;
}

gboolean
fb_partition_is_in_time (const FbPartition *p, const FbPrim *prim, const GPtrArray *members,
                         int place)
{
  for (int slot = 0; slot < prim->n_outputs; slot++) {
    if (!prim->outputs[slot])
      continue;
    FB_EACH (FbPrim, user, prim->outputs[slot]->users)
      if (MAX ((int)user->id, p->place[user->id]) <= place
          && !g_ptr_array_find ((GPtrArray *)members, user, NULL))
        return FALSE;
  }
  return TRUE;
}

static int
by_id (gconstpointer a, gconstpointer b)
{
  return (int)(*(FbPrim *const *)a)->id - (int)(*(FbPrim *const *)b)->id;
}

FbGroup *
fb_partition_propose (FbPartition *p, const GPtrArray *members)
{
  GPtrArray *prims = g_ptr_array_copy ((GPtrArray *)members, NULL, NULL),
            *outputs = g_ptr_array_new ();
  FbGroup *group;

  for (guint i = 0; i < prims->len; i++) {
    const FbPrim *user = prims->pdata[i];

    for (int slot = 0; fb_takes_registers (user) && slot < user->n_operands; slot++) {
      FbPrim *maker = user->operands[slot] ? user->operands[slot]->prim : NULL;

      if (maker && p->recipe[maker->id] && !g_ptr_array_find (prims, maker, NULL))
        g_ptr_array_add (prims, maker);
    }
  }
  g_ptr_array_sort (prims, by_id);
  FB_EACH (FbPrim, member, members)
    for (int slot = 0; slot < member->n_outputs; slot++)
      if (member->outputs[slot] && fb_value_escapes (member->outputs[slot], members))
        g_ptr_array_add (outputs, member->outputs[slot]);

  group = fb_group_new (p->program, prims, outputs);
  fb_group_offer (group, FALSE, p->accepts, p->data);
  return group;
}

void
fb_partition_keep (FbPartition *p, FbGroup *group, const GPtrArray *members)
{
  const FbPrim *last = members->pdata[members->len - 1];

  FB_EACH (FbPrim, member, members)
    p->place[member->id] = (int)last->id;
  g_ptr_array_add (p->groups, group);
}

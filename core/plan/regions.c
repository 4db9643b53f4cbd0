#include "plan/regions.h"

/* A node, as a member of a disjoint set. Only the set's root has the costs. */
typedef struct Region Region;
struct Region {
  Region *parent;
  double costs[2];
};

static Region *
find (GHashTable *regions, const char *node)
{
  Region *region = g_hash_table_lookup (regions, node);

  if (!region) {
    region = g_new0 (Region, 1);
    g_hash_table_insert (regions, (gpointer)node, region->parent = region);
  }
  while (region->parent != region)
    region = region->parent = region->parent->parent;
  return region;
}

/* A mask is worked out in many groups, and ties none of them together. */
static gboolean
ties (const FbPrim *prim)
{
  return prim->kind != FB_PRIM_VIEW && prim->kind != FB_PRIM_INDEX
         && (prim->kind != FB_PRIM_POINTWISE || prim->compute != FB_I64);
}

static void
add_groups (GHashTable *regions, const FbPlan *plan, const double *costs, int side)
{
  for (guint i = 0; i < plan->groups->len; i++) {
    const GPtrArray *prims = ((FbGroup *)plan->groups->pdata[i])->prims;
    Region *root = find (regions, ((FbPrim *)prims->pdata[prims->len - 1])->node);

    root->costs[side] += costs[i];
    FB_EACH (FbPrim, prim, prims) {
      Region *other = ties (prim) ? find (regions, prim->node) : root;

      for (int k = 0; other != root && k < 2; k++)
        root->costs[k] += other->costs[k];
      other->parent = root;
    }
  }
}

GHashTable *
fb_choose_regions (const FbPlan *held, const double *held_costs, const FbPlan *rival,
                   const double *rival_costs, double margin)
{
  g_autoptr (GHashTable) regions = g_hash_table_new_full (g_str_hash, g_str_equal, NULL, g_free);
  g_autoptr (GHashTable) chosen = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  gboolean has_won = FALSE;

  add_groups (regions, held, held_costs, 0);
  add_groups (regions, rival, rival_costs, 1);
  FB_EACH (FbPrim, prim, held->written->prims) {
    const double *costs = find (regions, prim->node)->costs;
    gboolean wins = costs[1] < costs[0] && (costs[1] < 0 || costs[1] * (1 + margin) < costs[0]);
    FbGrouping grouping = fb_grouping_of (&(wins ? rival : held)->groupings, prim);

    has_won |= wins;
    if (grouping != held->groupings.usual)
      g_hash_table_insert (chosen, g_strdup (prim->node), GINT_TO_POINTER (grouping));
  }
  return has_won ? g_steal_pointer (&chosen) : NULL;
}

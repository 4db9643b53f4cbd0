#include "run/costs.h"

#include "run/groups.h"
#include "worker/client/totals.h"

#include <math.h>

G_DEFINE_FINAL_TYPE (FbCost, fb_cost, G_TYPE_OBJECT)

static void
fb_cost_finalize (GObject *object)
{
  FbCost *self = FB_COST (object);

  g_clear_pointer (&self->by_key, g_hash_table_unref);
  g_object_unref (self->children);
  g_free (self->key);
  g_free (self->name);
  g_free (self->path);
  G_OBJECT_CLASS (fb_cost_parent_class)->finalize (object);
}

static void
fb_cost_class_init (FbCostClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = fb_cost_finalize;
}

static void
fb_cost_init (FbCost *self)
{
  self->children = g_list_store_new (FB_TYPE_COST);
  self->group = -1;
  self->difference = NAN;
}

static FbCost *
ensure_child (FbCost *root, FbCost *parent, const char *key, const char *name)
{
  FbCost *child = g_hash_table_lookup (root->by_key, key);

  if (child)
    return child;
  child = g_object_new (FB_TYPE_COST, NULL);
  child->key = g_strdup (key);
  child->name = g_strdup (name);
  g_hash_table_insert (root->by_key, child->key, child);
  g_list_store_append (parent->children, child);
  return child;
}

/* A walk along a path, which stops at each instance and at last at the node. */
typedef struct {
  FbGraph *graph;
  const char *rest;
  GString *key;
  const char *id; /* the end of @key */
  gint64 passes;  /* 0 unless this is a repeat */
} Walk;

static void
walk_clear (Walk *walk)
{
  g_string_free (walk->key, TRUE);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Walk, walk_clear)

static gboolean
walk_next (Walk *walk)
{
  gint64 first;

  if (walk->key->len > 0 && *walk->rest) {
    g_string_append_c (walk->key, *walk->rest++);
    if (walk->passes > 0)
      walk->rest += strspn (walk->rest, "0123456789");
    walk->rest += *walk->rest == '/';
  }
  if (!*walk->rest)
    return FALSE;

  gsize length = strcspn (walk->rest, "/");
  g_string_append_len (walk->key, walk->rest, (gssize)length);
  walk->rest += length;
  walk->id = walk->key->str + walk->key->len - length;

  FbNode *node = walk->graph ? fb_graph_find (walk->graph, walk->id) : NULL;
  walk->graph = node ? node->block : NULL;
  if (!walk->graph || !fb_node_get_passes (node, &first, &walk->passes))
    walk->passes = 0;
  return TRUE;
}

/* A grouped product's arithmetic depends on its data. */
static guint64
digest_work (JsonObject *group)
{
  return (guint64)g_str_hash (fb_json_get_string (group, "key", ""))
           * g_str_hash (fb_json_get_string (group, "engine", ""))
         + (guint64)fb_json_get_int (group, "flops", 0);
}

static void
charge (FbCost *cost, const FbRunGroup *group, int index, const char *path, gsize length)
{
  double time = fb_group_get_time (group->json);

  cost->time_us += time;
  cost->backward_us += fb_run_group_is_backward (group) ? time : 0;
  cost->work += digest_work (group->json);
  cost->floor_us += fb_json_get_real (group->json, "floor_us", 0);
  if (cost->group >= 0 && time <= cost->slowest_us)
    return;
  cost->group = index;
  cost->slowest_us = time;
  g_free (cost->path);
  cost->path = g_strndup (path, length);
}

static void
charge_blocks (FbCost *root, FbGraph *graph, const FbRunGroup *group, int index, const char *path)
{
  g_auto (Walk) walk = { graph, path, g_string_new (NULL) };

  for (FbCost *cost = root; walk_next (&walk);) {
    g_autofree char *name =
      walk.passes ? g_strdup_printf ("%s × %" G_GINT64_FORMAT, walk.id, walk.passes) : NULL;

    cost = ensure_child (root, cost, walk.key->str, name ? name : walk.id);
    charge (cost, group, index, path, walk.rest - path);
  }
}

static int
slowest_first (gconstpointer a, gconstpointer b, gpointer unused)
{
  double x = ((const FbCost *)a)->time_us, y = ((const FbCost *)b)->time_us;

  return (x < y) - (x > y);
}

FbCost *
fb_costs_new (FbRunner *runner, FbCostKind kind)
{
  FbGraph *graph = fb_document_get_graph (fb_runner_get_document (runner));
  GPtrArray *groups = fb_runner_get_groups (runner);
  FbCost *root = g_object_new (FB_TYPE_COST, NULL), *cost;
  GHashTableIter iter;

  root->by_key = g_hash_table_new_full (g_str_hash, g_str_equal, NULL, g_object_unref);
  for (int i = 0; i < (int)groups->len; i++) {
    const FbRunGroup *group = groups->pdata[i];
    const char *path = fb_group_get_main_node (graph, group->json);

    if (!path)
      continue;
    root->time_us += fb_group_get_time (group->json);
    if (kind == FB_COSTS_BY_BLOCK) {
      charge_blocks (root, graph, group, i, path);
    } else {
      const char *op = fb_graph_find_path (graph, path)->op->name;

      charge (ensure_child (root, root, op, op), group, i, path, strlen (path));
    }
  }
  g_list_store_sort (root->children, slowest_first, NULL);
  g_hash_table_iter_init (&iter, root->by_key);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *)&cost)) {
    cost->share = root->time_us > 0 ? cost->time_us / root->time_us : 0;
    g_list_store_sort (cost->children, slowest_first, NULL);
  }
  return root;
}

static void
compare_branch (FbCost *root, FbCost *cost, FbCost *old)
{
  cost->baseline_us = old->time_us;
  for (guint i = 0; i < g_list_model_get_n_items (G_LIST_MODEL (old->children)); i++) {
    g_autoptr (FbCost) child = g_list_model_get_item (G_LIST_MODEL (old->children), i);

    compare_branch (root, ensure_child (root, cost, child->key, child->name), child);
  }
}

static double
sum_edited (FbCost *cost, FbCost *baseline)
{
  guint count = g_list_model_get_n_items (G_LIST_MODEL (cost->children));
  const FbCost *old = cost->key ? g_hash_table_lookup (baseline->by_key, cost->key) : NULL;

  if (count == 0 && !(old && old->work == cost->work))
    cost->edited_us = cost->time_us - cost->baseline_us;
  for (guint i = 0; i < count; i++) {
    g_autoptr (FbCost) child = g_list_model_get_item (G_LIST_MODEL (cost->children), i);

    cost->edited_us += sum_edited (child, baseline);
  }
  return cost->edited_us;
}

void
fb_costs_compare (FbCost *root, FbCost *baseline)
{
  compare_branch (root, root, baseline);
  sum_edited (root, baseline);
}

gboolean
fb_cost_changed_by_chance (const FbCost *cost)
{
  double change = cost->time_us - cost->baseline_us;

  return change != 0 && cost->edited_us / change < 0.5;
}

void
fb_costs_set_differences (FbCost *root, FbGraph *graph, JsonObject *nodes)
{
  FB_JSON_EACH_MEMBER (path, entry, nodes) {
    g_auto (Walk) walk = { graph, path, g_string_new (NULL) };
    double difference = fb_json_get_real (fb_json_as_object (entry), "rel_l2", NAN);
    FbCost *cost;

    while (walk_next (&walk) && (cost = g_hash_table_lookup (root->by_key, walk.key->str)))
      cost->difference = fmax (cost->difference, difference);
  }
}

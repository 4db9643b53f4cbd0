/* Resolves wires and orders the nodes. A change of structure redoes all of it: the pass is cheap,
 * and it is inference that is kept to what changed. Nothing here recurses. */
#include "graph/private.h"

#include <string.h>

#define LONGEST_CYCLE_SHOWN 8

enum { UNSEEN = -1, DONE = -2 };

const char *
fb_graph_split_path (FbGraph *graph, const char *source)
{
  const char *end = source + strcspn (source, "/:");

  return *end == '/' && !graph->aliases ? end + 1 : NULL;
}

FbNode *
fb_graph_resolve (FbGraph *graph, const char *source, int *slot)
{
  const char *alias = graph->aliases ? g_hash_table_lookup (graph->aliases, source) : NULL;
  const char *name = alias ? alias : source;
  gsize length = strcspn (name, graph->aliases ? ":" : "/:");
  FbNode *node = fb_graph_find_start (graph, name, length);

  *slot = node && name[length] != '/' ? fb_node_find_output (node, name) : -1;
  return node;
}

static void
list_extensions (FbGraph *graph)
{
  g_ptr_array_set_size (graph->extensions, 0);
  for (guint i = 0; graph->instances->len > 0 && i < graph->nodes->len; i++) {
    FbNode *node = graph->nodes->pdata[i];

    for (const char *dot = strchr (node->id, '.'); dot; dot = strchr (dot + 1, '.')) {
      const FbNode *stem = fb_graph_find_start (graph, node->id, dot - node->id);

      if (stem && stem->block) {
        g_ptr_array_add (graph->extensions, node);
        break;
      }
    }
  }
}

static void
resolve_wires (FbGraph *graph, Node *node)
{
  gboolean is_duplicate = node->shadows && g_hash_table_lookup (graph->by_id, node->id) != node;

  node->needs_check |= is_duplicate || node->is_duplicate;
  node->is_duplicate = is_duplicate;
  for (int i = 0; i < node->base.n_wires; i++) {
    FbWire *wire = &node->base.wires[i];
    int slot = wire->from_slot;
    FbNode *from = wire->from;

    if (!from || NODE (from)->is_rewired || NODE (from)->shadows)
      from = fb_graph_resolve (graph, wire->source, &slot);

    /* What is said of a broken wire depends on the other nodes. */
    node->needs_check |= from != wire->from || slot != wire->from_slot || slot < 0;
    wire->from = from;
    wire->from_slot = slot;
    if (from)
      from->n_uses++;
  }
}

static void
collect_uses (FbGraph *graph)
{
  int total = 0;

  FB_EACH (FbNode, node, graph->nodes)
    total += node->n_uses;
  g_ptr_array_set_size (graph->uses, total + 1);
  total = 0;
  FB_EACH (FbNode, node, graph->nodes) {
    node->uses = (FbWire **)graph->uses->pdata + total;
    total += node->n_uses;
    node->n_uses = 0;
  }
  FB_EACH (FbNode, node, graph->nodes)
    for (int i = 0; i < node->n_wires; i++) {
      FbNode *from = node->wires[i].from;

      if (from)
        from->uses[from->n_uses++] = &node->wires[i];
    }
}

/* Each node on @path reads the next, and the last reads the one at @start. */
static char *
format_cycle (GPtrArray *path, int start)
{
  GString *out = g_string_new (NULL);
  int last = (int)path->len - 1;

  for (int i = last; i >= start; i--) {
    g_autofree char *id = fb_format_excerpt (NODE (path->pdata[i])->id);

    g_string_append_printf (out, "%s → ", id);
    if (last - i == LONGEST_CYCLE_SHOWN && i > start + 2) {
      g_string_append_printf (out, "%d more → ", i - start - 1);
      i = start + 1;
    }
  }
  return g_string_free (g_string_append (out, NODE (path->pdata[last])->id), FALSE);
}

static void
enter (Node *node, GPtrArray *path)
{
  node->depth = (int)path->len;
  node->next_wire = 0;
  node->is_tangled = node->is_rewired = FALSE;
  node->needs_check |= node->cycle != NULL;
  g_clear_pointer (&node->cycle, g_free);
  g_ptr_array_add (path, node);
}

/* Depth first through the inputs, which keeps the file's order where that is already right. */
static void
order_from (FbGraph *graph, Node *root, GPtrArray *path, GPtrArray *tangled)
{
  enter (root, path);
  while (path->len > 0) {
    Node *node = path->pdata[path->len - 1], *from;

    if (node->next_wire == node->base.n_wires) {
      node->depth = DONE;
      g_ptr_array_add (node->is_tangled ? tangled : graph->order, node);
      path->len--;
      continue;
    }
    from = NODE (node->base.wires[node->next_wire].from);
    if (from && from->depth == UNSEEN) {
      enter (from, path);
      continue;
    }
    if (from && from->depth != DONE && !node->cycle) {
      node->cycle = format_cycle (path, from->depth);
      node->is_tangled = node->needs_check = TRUE;
    }
    node->is_tangled |= from && from->is_tangled;
    node->next_wire++;
  }
}

void
fb_graph_link (FbGraph *graph)
{
  g_autoptr (GPtrArray) path = NULL, tangled = NULL;
  guint index = 0;

  fb_graph_bind (graph);
  if (!graph->needs_linking)
    return;
  graph->needs_linking = FALSE;
  g_ptr_array_set_size (graph->instances, 0);
  FB_EACH (Node, node, graph->nodes) {
    if (fb_node_is_instance (&node->base))
      g_ptr_array_add (graph->instances, node);
    node->index = index++;
    node->depth = UNSEEN;
    node->base.n_uses = 0;
  }
  FB_EACH (Node, node, graph->nodes)
    resolve_wires (graph, node);
  collect_uses (graph);
  list_extensions (graph);
  g_ptr_array_set_size (graph->old_wires, 0);

  path = g_ptr_array_new ();
  tangled = g_ptr_array_new ();
  g_ptr_array_set_size (graph->order, 0);
  FB_EACH (Node, node, graph->nodes)
    if (node->depth == UNSEEN)
      order_from (graph, node, path, tangled);
  g_ptr_array_extend (graph->order, tangled, NULL, NULL);
}

gboolean
fb_graph_depends_on (FbGraph *graph, FbNode *node, FbNode *source)
{
  g_autoptr (GPtrArray) reached = g_ptr_array_new ();
  g_autofree guint8 *seen = g_malloc0 (graph->owned->len);

  g_ptr_array_add (reached, node);
  for (guint i = 0; i < reached->len; i++) {
    FbNode *next = reached->pdata[i];

    if (next == source)
      return TRUE;
    for (int w = 0; w < next->n_wires; w++) {
      int slot;
      FbNode *from = graph->needs_linking ? fb_graph_resolve (graph, next->wires[w].source, &slot)
                                          : next->wires[w].from;

      if (from && !seen[NODE (from)->serial]) {
        seen[NODE (from)->serial] = TRUE;
        g_ptr_array_add (reached, from);
      }
    }
  }
  return FALSE;
}

/* Makes a record current, and marks what has to be worked out again. */
#include "graph/private.h"

/* Where @node stands, or would stand, among the nodes. */
static guint
find_place (FbGraph *graph, const Node *node)
{
  guint low = 0, high = graph->nodes->len;

  if (high > 0 && NODE (graph->nodes->pdata[high - 1])->serial < node->serial)
    return high;
  while (low < high) {
    guint middle = (low + high) / 2;

    if (NODE (graph->nodes->pdata[middle])->serial < node->serial)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static void
claim_id (FbGraph *graph, Node *node)
{
  Node *holder = g_hash_table_lookup (graph->by_id, node->id);

  if (holder)
    holder->shadows = node->shadows = TRUE;
  if (!holder || node->serial < holder->serial)
    g_hash_table_replace (graph->by_id, node->id, node);
}

static void
release_id (FbGraph *graph, Node *node)
{
  if (g_hash_table_lookup (graph->by_id, node->id) != node)
    return;
  g_hash_table_remove (graph->by_id, node->id);
  for (guint i = find_place (graph, node) + 1; node->shadows && i < graph->nodes->len; i++) {
    Node *heir = graph->nodes->pdata[i];

    if (g_str_equal (heir->id, node->id)) {
      g_hash_table_insert (graph->by_id, heir->id, heir);
      break;
    }
  }
  node->shadows = FALSE;
}

/* Whether two records have the same under @key. Unchanged lists and objects are shared. */
static gboolean
shares (JsonObject *a, JsonObject *b, const char *key)
{
  JsonNode *x = fb_json_get (a, key), *y = fb_json_get (b, key);

  if (fb_json_as_object (x) || fb_json_as_array (x))
    return fb_json_as_object (x) == fb_json_as_object (y)
           && fb_json_as_array (x) == fb_json_as_array (y);
  return fb_json_same (x, y);
}

static void
install_header (FbGraph *graph, JsonObject *header)
{
  g_autoptr (JsonObject) old = graph->header;

  graph->header = json_object_ref (header);
  graph->flags |= FB_CHANGE_HEADER;

  if (!shares (old, header, "dims") || !shares (old, header, "seed")
      || !shares (old, header, "tf32") || !shares (old, header, "pins"))
    graph->flags |= FB_CHANGE_RESULTS;
  if (graph == graph->root && !shares (old, header, "fills"))
    fb_graph_files_changed (graph);
  graph->needs_inference |= graph != graph->root;
  fb_graph_read_header (graph);
}

static void
unlink_wires (FbGraph *graph, Node *node)
{
  if (node->base.wires)
    g_ptr_array_add (graph->old_wires, node->base.wires);
  node->base.wires = NULL;
  node->base.n_wires = 0;
  node->is_rewired = graph->needs_linking = graph->needs_inference = TRUE;
  graph->flags |= FB_CHANGE_WIRES | FB_CHANGE_RESULTS;
}

static void
note_port (FbGraph *graph, const Node *node)
{
  if (fb_node_is_port (&node->base))
    graph->needs_ports = graph->root->needs_binding = TRUE;
}

/* It keeps its last record, so that a handler can still read its id. */
static void
remove_node (FbGraph *graph, Node *node)
{
  release_id (graph, node);
  g_ptr_array_remove_index (graph->nodes, find_place (graph, node));
  unlink_wires (graph, node);
  node->base.removed = TRUE;
  node->base.uses = NULL;
  node->base.n_uses = 0;
  note_port (graph, node);
  fb_typing_clear (&node->own);
  fb_node_show (node, &node->own);
}

static gboolean
is_well_placed (const Node *node)
{
  return node->base.has_position || !fb_json_get (node->base.record, "position");
}

static gboolean
same_but_for_position (JsonObject *a, JsonObject *b)
{
  FB_JSON_EACH_MEMBER (key, value, a)
    if (!g_str_equal (key, "position") && !shares (a, b, key))
      return FALSE;
  return json_object_get_size (a) - json_object_has_member (a, "position")
         == json_object_get_size (b) - json_object_has_member (b, "position");
}

static void
install_node (FbGraph *graph, Node *node, JsonObject *record)
{
  g_autoptr (JsonObject) old = node->base.record;
  const char *id = fb_json_get_string (record, "id", "");
  gboolean is_new = node->base.removed;
  gboolean renamed = is_new || !shares (old, record, "id");
  gboolean replaced = renamed || !shares (old, record, "op");
  gboolean rewired = replaced || !shares (old, record, "inputs");
  const FbGraph *block = node->base.block;
  gboolean retyped = rewired || !shares (old, record, "attrs") || !shares (old, record, "bypass");
  gboolean was_well_placed = !is_new && is_well_placed (node);

  if (replaced)
    note_port (graph, node);
  if (renamed && !is_new)
    release_id (graph, node);
  if (renamed) {
    g_free (node->id);
    node->base.id = node->id = g_strdup (id);
    claim_id (graph, node);
  }
  if (is_new)
    g_ptr_array_insert (graph->nodes, (int)find_place (graph, node), node);
  node->base.removed = FALSE;
  node->base.record = json_object_ref (record);
  fb_node_read (node);
  if (replaced)
    note_port (graph, node);
  if (rewired || block != node->base.block) {
    retyped = TRUE;
    unlink_wires (graph, node);
    fb_node_read_wires (node);
  }

  if (retyped) {
    fb_graph_attrs_changed (graph, node);
    graph->flags |= FB_CHANGE_RESULTS;
  }
  if (is_new || !shares (old, record, "position"))
    graph->flags |= FB_CHANGE_LAYOUT;
  if (retyped || !was_well_placed || !is_well_placed (node) || !same_but_for_position (old, record))
    node->has_changed = node->needs_check = graph->needs_inference = TRUE;
}

void
fb_graph_rebind (FbGraph *graph, Node *node)
{
  fb_graph_note (graph, node);
  fb_node_read (node);
  unlink_wires (graph, node);
  fb_node_read_wires (node);
  node->has_changed = node->needs_check = TRUE;
}

void
fb_graph_install (FbGraph *graph, Node *node, JsonObject *record)
{
  FbGraph *root = graph->root;

  root->revision++;
  g_clear_object (&root->flat);
  if (node)
    fb_graph_note (graph, node);
  if (!node)
    install_header (graph, record);
  else if (record)
    install_node (graph, node, record);
  else if (!node->base.removed)
    remove_node (graph, node);
  if (graph != root)
    root->flags |= FB_CHANGE_BLOCKS | (graph->flags & FB_CHANGE_RESULTS);
}

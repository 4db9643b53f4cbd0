#include "base/file.h"
#include "graph/private.h"

G_DEFINE_FINAL_TYPE (FbGraph, fb_graph, G_TYPE_OBJECT)

static void
fb_graph_finalize (GObject *object)
{
  FbGraph *graph = FB_GRAPH (object);

  g_free (graph->folder);
  json_object_unref (graph->header);
  fb_dims_free (graph->dims);
  g_ptr_array_unref (graph->diagnostics);
  g_ptr_array_unref (graph->remarks);
  g_ptr_array_unref (graph->owned);
  g_ptr_array_unref (graph->nodes);
  g_ptr_array_unref (graph->order);
  g_hash_table_unref (graph->by_id);
  g_ptr_array_unref (graph->uses);
  g_hash_table_unref (graph->signatures);
  g_ptr_array_unref (graph->old_wires);
  g_ptr_array_unref (graph->steps);
  g_clear_pointer (&graph->open, fb_step_free);
  g_ptr_array_unref (graph->noted);
  G_OBJECT_CLASS (fb_graph_parent_class)->finalize (object);
}

static void
fb_graph_class_init (FbGraphClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = fb_graph_finalize;
  g_signal_new ("changed", FB_TYPE_GRAPH, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 1,
                G_TYPE_POINTER);
}

static void
fb_graph_init (FbGraph *graph)
{
  graph->header = fb_json_object ("fuseboard", fb_json_int (FB_FORMAT_VERSION), NULL);
  graph->dims = fb_dims_new ();
  graph->diagnostics = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_diagnostic_free);
  graph->remarks = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_diagnostic_free);
  graph->owned = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_node_free);
  graph->nodes = g_ptr_array_new ();
  graph->order = g_ptr_array_new ();
  graph->by_id = g_hash_table_new (g_str_hash, g_str_equal);
  graph->uses = g_ptr_array_new ();
  graph->signatures =
    g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify)json_node_unref);
  graph->old_wires = g_ptr_array_new_with_free_func (g_free);
  graph->steps = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_step_free);
  graph->noted = g_ptr_array_new ();
}

FbGraph *
fb_graph_new_in (const char *folder)
{
  FbGraph *graph = g_object_new (FB_TYPE_GRAPH, NULL);

  graph->folder = fb_path_resolve (folder ? folder : ".");
  return graph;
}

FbGraph *
fb_graph_new (void)
{
  return fb_graph_new_in (NULL);
}

Node *
fb_graph_new_node (FbGraph *graph)
{
  Node *node = g_new0 (Node, 1);

  node->serial = graph->owned->len;
  node->base.removed = TRUE;
  node->base.diagnostics = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_diagnostic_free);
  g_ptr_array_add (graph->owned, node);
  return node;
}

void
fb_graph_note (FbGraph *graph, Node *node)
{
  if (node->is_noted)
    return;
  node->is_noted = TRUE;
  node->was_present = !node->base.removed;
  g_ptr_array_add (graph->noted, node);
}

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
  gboolean rewired = renamed || !shares (old, record, "inputs") || !shares (old, record, "op");
  gboolean retyped = rewired || !shares (old, record, "attrs") || !shares (old, record, "bypass");
  gboolean was_well_placed = !is_new && is_well_placed (node);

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
  if (rewired) {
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
fb_graph_install (FbGraph *graph, Node *node, JsonObject *record)
{
  graph->revision++;
  if (!node) {
    install_header (graph, record);
    return;
  }
  fb_graph_note (graph, node);
  if (record)
    install_node (graph, node, record);
  else if (!node->base.removed)
    remove_node (graph, node);
}

void
fb_graph_settle (FbGraph *graph)
{
  g_autoptr (GPtrArray) added = g_ptr_array_new (), removed = g_ptr_array_new ();
  g_autoptr (GPtrArray) moved = g_ptr_array_new (), changed = g_ptr_array_new ();
  FbChange change = { .added = added, .removed = removed, .moved = moved, .changed = changed };

  fb_graph_link (graph);
  fb_graph_infer (graph);
  change.flags = graph->flags;
  if (!change.flags && graph->noted->len == 0)
    return;

  FB_EACH (Node, node, graph->noted) {
    if (node->was_present)
      g_ptr_array_add (node->base.removed ? removed : node->has_changed ? changed : moved, node);
    else if (!node->base.removed)
      g_ptr_array_add (added, node);
    node->is_noted = node->has_changed = FALSE;
  }
  g_ptr_array_set_size (graph->noted, 0);
  graph->flags = 0;
  g_signal_emit_by_name (graph, "changed", &change);
}

GPtrArray *
fb_graph_get_nodes (FbGraph *graph)
{
  return graph->nodes;
}

GPtrArray *
fb_graph_get_order (FbGraph *graph)
{
  fb_graph_link (graph);
  return graph->order;
}

FbNode *
fb_graph_find (FbGraph *graph, const char *id)
{
  return id && *id ? g_hash_table_lookup (graph->by_id, id) : NULL;
}

const char *
fb_graph_get_folder (FbGraph *graph)
{
  return graph->folder;
}

static gboolean
is_first_output_used (const FbNode *node)
{
  for (int i = 0; i < node->n_uses; i++)
    if (node->uses[i]->from_slot == 0)
      return TRUE;
  return FALSE;
}

GPtrArray *
fb_graph_list_outputs (FbGraph *graph)
{
  GPtrArray *outputs = g_ptr_array_new ();

  FB_EACH (FbNode, node, graph->nodes)
    if (node->op == &fb_op_output)
      g_ptr_array_add (outputs, node);
  if (outputs->len > 0)
    return outputs;
  fb_graph_link (graph);
  FB_EACH (FbNode, node, graph->nodes)
    if (!is_first_output_used (node))
      g_ptr_array_add (outputs, node);
  return outputs;
}

#include "base/file.h"
#include "graph/private.h"

G_DEFINE_FINAL_TYPE (FbGraph, fb_graph, G_TYPE_OBJECT)

static void
clear_root (FbGraph *root)
{
  g_free (root->folder);
  g_ptr_array_unref (root->remarks);
  g_hash_table_unref (root->signatures);
  g_ptr_array_unref (root->owned_blocks);
  g_ptr_array_unref (root->blocks);
  g_ptr_array_unref (root->block_order);
  g_hash_table_unref (root->by_name);
  g_ptr_array_unref (root->block_diagnostics);
  g_slist_free (root->obstacles);
  g_hash_table_unref (root->verdicts);
  g_clear_object (&root->flat);
  g_free (root->last_copy);
  g_ptr_array_unref (root->steps);
  g_clear_pointer (&root->open, fb_step_free);
  g_clear_pointer (&root->aliases, g_hash_table_unref);
  g_clear_pointer (&root->results, g_ptr_array_unref);
}

static void
clear_block (FbGraph *block)
{
  g_free (block->name);
  g_clear_pointer (&block->ports, g_array_unref);
  g_ptr_array_unref (block->outputs);
  g_clear_pointer (&block->shown, fb_body_unref);
  g_hash_table_unref (block->bodies);
  g_free (block->prefix);
  g_free (block->chosen);
  g_clear_pointer (&block->cycle, g_ref_string_release);
}

static void
fb_graph_finalize (GObject *object)
{
  FbGraph *graph = FB_GRAPH (object);

  json_object_unref (graph->header);
  fb_dims_free (graph->dims);
  g_ptr_array_unref (graph->diagnostics);
  g_ptr_array_unref (graph->owned);
  g_ptr_array_unref (graph->nodes);
  g_ptr_array_unref (graph->order);
  g_ptr_array_unref (graph->instances);
  g_ptr_array_unref (graph->extensions);
  g_hash_table_unref (graph->by_id);
  g_ptr_array_unref (graph->uses);
  g_ptr_array_unref (graph->old_wires);
  g_ptr_array_unref (graph->noted);
  if (graph->root == graph)
    clear_root (graph);
  else
    clear_block (graph);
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
  graph->header = json_object_new ();
  graph->dims = fb_dims_new ();
  graph->diagnostics = fb_diagnostics_new ();
  graph->owned = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_node_free);
  graph->nodes = g_ptr_array_new ();
  graph->order = g_ptr_array_new ();
  graph->instances = g_ptr_array_new ();
  graph->extensions = g_ptr_array_new ();
  graph->by_id = g_hash_table_new (g_str_hash, g_str_equal);
  graph->uses = g_ptr_array_new ();
  graph->old_wires = g_ptr_array_new_with_free_func (g_free);
  graph->noted = g_ptr_array_new ();
}

FbGraph *
fb_graph_new_in (const char *folder)
{
  FbGraph *root = g_object_new (FB_TYPE_GRAPH, NULL);

  root->root = root;
  fb_json_set (root->header, "fuseboard", fb_json_int (FB_FORMAT_VERSION));
  root->folder = fb_path_resolve (folder ? folder : ".");
  root->remarks = fb_diagnostics_new ();
  root->signatures =
    g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify)json_node_unref);
  root->owned_blocks = g_ptr_array_new_with_free_func (g_object_unref);
  root->blocks = g_ptr_array_new ();
  root->block_order = g_ptr_array_new ();
  root->by_name = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  root->block_diagnostics = fb_diagnostics_new ();
  root->verdicts = fb_verdicts_new ();
  root->steps = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_step_free);
  return root;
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
  node->base.graph = graph;
  node->base.diagnostics = g_ptr_array_new ();
  node->own.state = FB_NODE_WAITING;
  node->typing = &node->own;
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

static void
emit_changed (FbGraph *graph)
{
  g_autoptr (GPtrArray) added = g_ptr_array_new (), removed = g_ptr_array_new ();
  g_autoptr (GPtrArray) moved = g_ptr_array_new (), changed = g_ptr_array_new ();
  FbChange change = { .added = added, .removed = removed, .moved = moved, .changed = changed };

  change.flags = graph->flags;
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

void
fb_graph_settle (FbGraph *graph)
{
  g_autoptr (GPtrArray) all = fb_graph_list_all (graph);

  fb_graph_link (graph->root);
  fb_graph_infer (graph->root);
  FB_EACH (FbGraph, each, all)
    if (each->flags || each->noted->len > 0)
      emit_changed (each);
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
  return graph->root->folder;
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

  if (graph->results) {
    g_ptr_array_extend (outputs, graph->results, NULL, NULL);
    return outputs;
  }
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

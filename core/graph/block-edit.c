/* Edits of definitions as wholes. */
#include "graph/private.h"

static void
set_name (FbGraph *block, const char *name, const char *label)
{
  fb_graph_swap_name (block, name ? fb_json_object ("name", fb_json_string (name), NULL) : NULL,
                      label);
}

FbGraph *
fb_graph_add_block (FbGraph *graph, const char *name)
{
  g_autofree char *vacant = fb_make_name (graph->root->by_name, name ? name : "block");
  FbGraph *block = fb_block_new (graph->root);

  set_name (block, vacant, "Add Block");
  return block;
}

void
fb_block_remove (FbGraph *block)
{
  set_name (block, NULL, "Remove Block");
}

gboolean
fb_graph_check_instance (FbGraph *graph, FbGraph *block, GError **error)
{
  return !fb_block_contains (block, graph)
         || fb_fail (error, FB_ERROR_INVALID,
                     "With an instance of %s in it, the block %s would contain itself.",
                     block->name, graph->name);
}

FbNode *
fb_graph_add_instance (FbGraph *graph, FbGraph *block, const char *id, GError **error)
{
  if (!fb_graph_check_instance (graph, block, error))
    return NULL;
  return fb_graph_add (graph, fb_op_block.name, id ? id : block->name,
                       fb_json_object ("block", fb_json_string (block->name), NULL));
}

gboolean
fb_block_rename (FbGraph *block, const char *name, GError **error)
{
  FbGraph *holder = fb_graph_find_block (block, name);
  g_autoptr (GPtrArray) instances = fb_block_list_instances (block);

  if (holder == block)
    return TRUE;
  if (!fb_check_id (name, error))
    return FALSE;
  if (holder)
    return fb_fail (error, FB_ERROR_INVALID, "Another block has the name %s.", name);

  fb_graph_begin (block, "Rename Block", NULL);
  set_name (block, name, NULL);
  FB_EACH (FbNode, node, instances)
    fb_graph_set_attr (node->graph, node, "block", fb_json_string (block->name));
  fb_graph_end (block);
  return TRUE;
}

FbGraph *
fb_block_copy (FbGraph *shared, const char *name)
{
  FbGraph *block = fb_graph_add_block (shared, name);

  fb_graph_swap (block, NULL, json_object_ref (shared->header), NULL);
  FB_EACH (FbNode, node, shared->nodes)
    fb_graph_swap (block, fb_graph_new_node (block), json_object_ref (node->record), NULL);
  return block;
}

FbGraph *
fb_graph_make_unique (FbGraph *graph, FbNode *instance)
{
  FbGraph *shared = instance->block, *block;

  g_return_val_if_fail (shared != NULL, NULL);

  fb_graph_begin (graph, "Make Unique", NULL);
  block = fb_block_copy (shared, shared->name);
  fb_graph_set_attr (graph, instance, "block", fb_json_string (block->name));
  fb_graph_end (graph);
  return block;
}

void
fb_graph_remove_unused_blocks (FbGraph *graph)
{
  g_autoptr (GPtrArray) used = g_ptr_array_new ();
  g_autoptr (GPtrArray) blocks = g_ptr_array_copy (graph->root->blocks, NULL, NULL);

  g_ptr_array_add (used, graph->root);
  fb_blocks_add_nested (used);
  fb_graph_begin (graph, "Remove Unused Blocks", NULL);
  FB_EACH (FbGraph, block, blocks)
    if (!g_ptr_array_find (used, block, NULL))
      fb_block_remove (block);
  fb_graph_end (graph);
}

GHashTable *
fb_graph_list_local_dims (FbGraph *graph)
{
  GHashTable *names = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr (GPtrArray) instances = NULL;

  if (graph == graph->root)
    return names;
  instances = fb_block_list_instances (graph);
  FB_JSON_EACH_MEMBER (name, value, fb_json_get_object (graph->header, "dims"))
    g_hash_table_add (names, g_strdup (name));
  FB_EACH (FbNode, node, instances)
    FB_JSON_EACH_MEMBER (name, value, fb_json_as_object (fb_node_get_attr (node, "dims")))
      g_hash_table_add (names, g_strdup (name));
  return names;
}

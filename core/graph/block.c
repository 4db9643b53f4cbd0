/* The document's definitions, their ports, and the instances that are bound to them. */
#include "graph/private.h"

FbGraph *
fb_graph_get_root (FbGraph *graph)
{
  return graph->root;
}

GPtrArray *
fb_graph_get_blocks (FbGraph *graph)
{
  return graph->root->blocks;
}

FbGraph *
fb_graph_find_block (FbGraph *graph, const char *name)
{
  return name ? g_hash_table_lookup (graph->root->by_name, name) : NULL;
}

const char *
fb_block_get_name (FbGraph *block)
{
  return block->name;
}

GPtrArray *
fb_graph_list_all (FbGraph *graph)
{
  GPtrArray *all = g_ptr_array_copy (graph->root->blocks, NULL, NULL);

  g_ptr_array_insert (all, 0, graph->root);
  return all;
}

FbGraph *
fb_block_new (FbGraph *root)
{
  FbGraph *block = g_object_new (FB_TYPE_GRAPH, NULL);

  block->root = root;
  block->op = fb_op_block;
  block->bodies = g_hash_table_new (g_bytes_hash, g_bytes_equal);
  block->outputs = g_ptr_array_new ();
  g_ptr_array_add (root->owned_blocks, block);
  return block;
}

void
fb_block_install_name (FbGraph *block, const char *name)
{
  FbGraph *root = block->root;
  GPtrArray *owned = root->owned_blocks;
  gboolean is_newest = !block->name && name && owned->pdata[owned->len - 1] == block;

  if (fb_graph_find_block (root, block->name) == block)
    g_hash_table_remove (root->by_name, block->name);
  g_free (block->name);
  block->name = g_strdup (name);
  if (name)
    g_hash_table_insert (root->by_name, g_strdup (name), block);
  else
    fb_block_show (block, NULL, NULL);

  if (!is_newest)
    g_ptr_array_set_size (root->blocks, 0);
  for (guint i = is_newest ? owned->len - 1 : 0; i < owned->len; i++)
    if (((FbGraph *)owned->pdata[i])->name)
      g_ptr_array_add (root->blocks, owned->pdata[i]);
  block->needs_inference = root->needs_inference = root->needs_binding = TRUE;
  root->flags |= FB_CHANGE_BLOCKS | FB_CHANGE_RESULTS;
  root->revision++;
  g_clear_object (&root->flat);
}

gboolean
fb_node_is_instance (const FbNode *node)
{
  return node->block || node->op == &fb_op_block;
}

gboolean
fb_node_is_port (const FbNode *node)
{
  return node->graph != node->graph->root
         && (node->op == &fb_op_argument || node->op == &fb_op_output);
}

FbGraph *
fb_node_find_block (const FbNode *node)
{
  return fb_graph_find_block (node->graph,
                              fb_json_as_string (fb_node_get_attr (node, "block"), NULL));
}

static void
clear_port (FbPort *port)
{
  g_free ((char *)port->name);
}

/* The list of inputs and then that of outputs, in one array. */
static void
read_ports (FbGraph *block)
{
  const FbOp *const ops[] = { &fb_op_argument, &fb_op_output };
  guint starts[G_N_ELEMENTS (ops)];

  g_clear_pointer (&block->ports, g_array_unref);
  block->ports = g_array_new (FALSE, FALSE, sizeof (FbPort));
  g_array_set_clear_func (block->ports, (GDestroyNotify)clear_port);
  g_ptr_array_set_size (block->outputs, 0);
  for (guint side = 0; side < G_N_ELEMENTS (ops); side++) {
    starts[side] = block->ports->len;
    FB_EACH (Node, node, block->nodes) {
      if (node->base.op != ops[side])
        continue;
      FbPort port = { g_strdup (node->id), side ? "An output of the block." : "An argument." };
      node->port_slot = (int)(block->ports->len - starts[side]);
      g_array_append_val (block->ports, port);
      if (side)
        g_ptr_array_add (block->outputs, node);
    }
    g_array_append_vals (block->ports, &(FbPort){ NULL }, 1);
  }
  block->op.inputs = &g_array_index (block->ports, FbPort, starts[0]);
  block->op.outputs = &g_array_index (block->ports, FbPort, starts[1]);
  block->ports_version++;
  block->needs_ports = FALSE;
}

void
fb_graph_bind (FbGraph *graph)
{
  g_autoptr (GPtrArray) all = NULL;

  if (!graph->root->needs_binding)
    return;
  graph->root->needs_binding = FALSE;
  FB_EACH (FbGraph, block, graph->root->blocks)
    if (block->needs_ports)
      read_ports (block);
  all = fb_graph_list_all (graph);
  FB_EACH (FbGraph, each, all)
    FB_EACH (Node, node, each->nodes) {
      const FbGraph *block = node->base.block;

      if (fb_node_is_instance (&node->base)
          && (!block || block != fb_node_find_block (&node->base)
              || node->ports_version != block->ports_version))
        fb_graph_rebind (each, node);
    }
}

GPtrArray *
fb_block_list_instances (FbGraph *block)
{
  g_autoptr (GPtrArray) all = fb_graph_list_all (block);
  GPtrArray *instances = g_ptr_array_new ();

  FB_EACH (FbGraph, graph, all) {
    fb_graph_link (graph);
    FB_EACH (FbNode, node, graph->instances)
      if (node->block == block)
        g_ptr_array_add (instances, node);
  }
  return instances;
}

/* @counts has the answer for each body that has been seen. */
static guint
count_passes (FbGraph *block, FbGraph *graph, const Body *body, GHashTable *counts)
{
  gpointer known;
  guint count = graph == block;

  if (g_hash_table_lookup_extended (counts, body, NULL, &known))
    return GPOINTER_TO_UINT (known);
  FB_EACH (Node, node, graph->instances) {
    GPtrArray *passes = fb_typing_of (body, node)->passes;

    for (guint i = 0; passes && i < passes->len; i++)
      count += count_passes (block, node->base.block, passes->pdata[i], counts);
  }
  g_hash_table_insert (counts, (gpointer)body, GUINT_TO_POINTER (count));
  return count;
}

gint64
fb_block_count_passes (FbGraph *block)
{
  g_autoptr (GHashTable) counts = g_hash_table_new (NULL, NULL);

  return count_passes (block, block->root, NULL, counts);
}

gboolean
fb_node_get_passes (const FbNode *node, gint64 *first, gint64 *count)
{
  return fb_place_get_passes (&(FbPlace){ .typing = NODE (node)->typing }, first, count);
}

gboolean
fb_place_get_passes (const FbPlace *place, gint64 *first, gint64 *count)
{
  const Typing *typing = place->typing;

  *first = typing->repeats ? typing->first : 0;
  *count = typing->passes ? typing->passes->len : 0;
  return typing->passes && typing->repeats;
}

gint64
fb_node_count_parameters (const FbNode *node)
{
  return NODE (node)->typing->parameters;
}

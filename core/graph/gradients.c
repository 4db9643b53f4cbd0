#include "graph/gradients.h"

#include "graph/flatten.h"
#include "graph/private.h"

static gboolean
is_same_wire (const FbWire *a, const FbWire *b)
{
  return a && b ? a->from == b->from && a->from_slot == b->from_slot : a == b;
}

char *
fb_node_name_loss (const FbNode *node)
{
  if (!fb_node_is_grad (node) || !fb_node_get_type (node, 0))
    return NULL;

  const FbWire *y = fb_node_get_wire (node, FB_GRAD_Y), *dy = fb_node_get_wire (node, FB_GRAD_DY);
  if (!dy && !fb_node_is_grad (y->from))
    return fb_node_format_source (y->from, y->from_slot);
  for (int i = 0; i < y->from->n_uses; i++) {
    const FbNode *other = y->from->uses[i]->to;

    if (fb_node_is_grad (other) && fb_node_get_type (other, 0)
        && is_same_wire (fb_node_get_wire (other, FB_GRAD_Y), y)
        && is_same_wire (fb_node_get_wire (other, FB_GRAD_DY), dy))
      return g_strdup (other->id);
  }
  return g_strdup (node->id);
}

GPtrArray *
fb_graph_list_losses (FbGraph *graph)
{
  GPtrArray *losses = g_ptr_array_new_with_free_func (g_free);

  FB_EACH (FbNode, node, fb_graph_get_flat (graph)->order) {
    g_autofree char *loss = fb_node_name_loss (node);

    if (loss && !g_ptr_array_find_with_equal_func (losses, loss, g_str_equal, NULL))
      g_ptr_array_add (losses, g_steal_pointer (&loss));
  }
  return losses;
}

gboolean
fb_node_is_grad (const FbNode *node)
{
  return node->op == &fb_op_grad && !node->bypass;
}

/* The source that the result @output comes from. */
static const char *
find_loss (GPtrArray *results, const char *output, GError **error)
{
  g_autoptr (GPtrArray) ids = g_ptr_array_new ();
  g_autofree char *shown = fb_format_excerpt (output), *list = NULL;

  FB_EACH (FbNode, node, results) {
    const FbType *type = fb_node_get_type (node, 0);

    g_ptr_array_add (ids, (char *)node->id);
    if (!g_str_equal (node->id, output))
      continue;
    if (type && fb_dtype_is_float (type->dtype))
      return node->op == &fb_op_output ? fb_node_get_wire (node, 0)->source : node->id;
    fb_fail (error, FB_ERROR_USAGE, "--grad: %s is %s, but only floats have gradients.", shown,
             type ? fb_dtype_name (type->dtype) : "without a value");
    return NULL;
  }
  list = fb_format_list (NAMES (ids), "or");
  fb_fail (error, FB_ERROR_USAGE, "--grad: the graph has no output \"%s\". Name %s.", shown, list);
  return NULL;
}

static void
note_float_input (const FbPlace *place, gpointer paths)
{
  const FbType *type = fb_place_get_type (place, 0);

  if (place->node->op == &fb_op_input && type && fb_dtype_is_float (type->dtype))
    g_ptr_array_add (paths, g_strdup (place->path));
}

static FbNode *
add_grad (FbGraph *graph, const char *loss, const char *path)
{
  g_autofree char *flat_name = fb_path_flatten (path);
  JsonObject *inputs =
    fb_json_object ("y", fb_json_string (loss), "x", fb_json_string (path), NULL);
  Node *node = fb_graph_new_node (graph);

  fb_graph_swap (graph, node,
                 fb_json_object ("id", fb_json_take_string (g_strconcat ("grad.", flat_name, NULL)),
                                 "op", fb_json_string (fb_op_grad.name), "inputs",
                                 fb_json_from_object (inputs), NULL),
                 "Differentiate");
  return &node->base;
}

gboolean
fb_graph_add_gradients (FbGraph *graph, const char *output, GError **error)
{
  g_autoptr (GPtrArray) results = fb_graph_list_outputs (graph);
  g_autoptr (GPtrArray) paths = g_ptr_array_new_with_free_func (g_free);
  const char *loss = find_loss (results, output, error);

  if (!loss)
    return FALSE;
  fb_graph_walk (graph, note_float_input, paths);
  if (paths->len == 0)
    return fb_fail (error, FB_ERROR_USAGE, "--grad: the graph has no float input.");
  FB_EACH (char, path, paths) {
    g_autofree char *flat_name = fb_path_flatten (path);
    g_autofree char *id = g_strconcat ("grad.", flat_name, NULL);

    if (fb_graph_find (graph, id))
      return fb_fail (error, FB_ERROR_USAGE,
                      "--grad would add the result %s, but a node has that id. Rename it.", id);
  }

  fb_graph_begin (graph, "Differentiate", NULL);
  FB_EACH (char, path, paths)
    g_ptr_array_add (results, add_grad (graph, loss, path));
  g_clear_pointer (&graph->results, g_ptr_array_unref);
  graph->results = g_steal_pointer (&results);
  fb_graph_end (graph);
  return TRUE;
}

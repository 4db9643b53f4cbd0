/* Renames a dimension wherever it is seen: one of the root's in each definition that does not
 * declare its own, and one of a definition's there and in the "dims" of its instances. */
#include "graph/private.h"

static gboolean
declares (FbGraph *graph, const char *name)
{
  return fb_json_get (fb_json_get_object (graph->header, "dims"), name) != NULL;
}

/* @dims with the member @from called @to, in its place. */
static JsonNode *
rename_member (JsonObject *dims, const char *from, const char *to)
{
  JsonObject *renamed = json_object_new ();

  FB_JSON_EACH_MEMBER (name, value, dims)
    fb_json_set (renamed, g_str_equal (name, from) ? to : name, json_node_copy (value));
  return fb_json_from_object (renamed);
}

static gboolean
mentions (FbGraph *graph, const char *name)
{
  FB_EACH (FbNode, node, graph->nodes)
    if (fb_node_mentions (node, name))
      return TRUE;
  return fb_dims_mention (fb_json_get_object (graph->header, "dims"), name);
}

/* Whether the new name would come to mean what another dimension does now. */
static gboolean
is_captured (FbGraph *owner, FbGraph *graph, const char *from, const char *to)
{
  g_autoptr (GHashTable) local = fb_graph_list_local_dims (graph);

  if (graph == owner)
    return graph != graph->root && (g_hash_table_contains (local, to) || mentions (graph, to));
  return g_hash_table_contains (local, to) && mentions (graph, from);
}

static void
rename_in (FbGraph *graph, const char *from, const char *to)
{
  JsonObject *dims = fb_json_get_object (graph->header, "dims");
  g_autoptr (JsonObject) mapped = fb_dims_rename (dims, from, to);
  g_autoptr (GPtrArray) instances = fb_block_list_instances (graph);

  if (dims)
    fb_graph_set_key (graph, "dims", rename_member (mapped ? mapped : dims, from, to));
  FB_EACH (FbNode, node, graph->nodes) {
    JsonObject *attrs = fb_node_rename_dim (node, from, to);

    if (attrs)
      fb_graph_set_node_key (graph, node, "attrs", fb_json_from_object (attrs));
  }
  FB_EACH (FbNode, node, instances) {
    JsonObject *given = fb_json_as_object (fb_node_get_attr (node, "dims"));

    if (fb_json_get (given, from))
      fb_graph_set_attr (node->graph, node, "dims", rename_member (given, from, to));
  }
}

gboolean
fb_graph_rename_dim (FbGraph *graph, const char *from, const char *to, GError **error)
{
  g_autofree char *old = g_strdup (from); /* it may be one of fb_dims_names */
  g_autoptr (GPtrArray) reached = g_ptr_array_new ();

  if (!declares (graph, old))
    return fb_fail (error, FB_ERROR_INVALID, "There is no dimension %s.", old);
  if (g_str_equal (old, to))
    return TRUE;
  if (!fb_dims_check_name (to, error))
    return FALSE;
  if (declares (graph, to))
    return fb_fail (error, FB_ERROR_INVALID, "There is a dimension %s already.", to);

  g_ptr_array_add (reached, graph);
  FB_EACH (FbGraph, block, graph->root->blocks)
    if (graph == graph->root && !declares (block, old))
      g_ptr_array_add (reached, block);
  FB_EACH (FbGraph, each, reached)
    if (is_captured (graph, each, old, to))
      return fb_fail (error, FB_ERROR_INVALID, "In the block %s, %s means another dimension.",
                      each->name, to);

  fb_graph_begin (graph, "Rename Dimension", NULL);
  FB_EACH (FbGraph, each, reached)
    rename_in (each, old, to);
  fb_graph_end (graph);
  return TRUE;
}

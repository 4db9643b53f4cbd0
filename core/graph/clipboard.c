#include "graph/file.h"
#include "graph/private.h"

#include <string.h>

static gboolean
is_mentioned (const char *name, FbNode *const *nodes, guint n_nodes, JsonObject *dims)
{
  FB_JSON_EACH_MEMBER (other, value, dims) {
    g_autofree char *renamed = fb_expr_rename (fb_json_as_string (value, ""), name, name);

    if (renamed)
      return TRUE;
  }
  for (guint i = 0; i < n_nodes; i++) {
    g_autoptr (JsonObject) renamed = fb_node_rename_dim (nodes[i], name, name);

    if (renamed)
      return TRUE;
  }
  return FALSE;
}

static JsonObject *
collect_dims (FbGraph *graph, FbNode *const *nodes, guint n_nodes)
{
  JsonObject *dims = json_object_new ();

  /* The later rounds add those that the first ones are expressions of. */
  for (gboolean grew = TRUE; grew; n_nodes = 0) {
    grew = FALSE;
    FB_JSON_EACH_MEMBER (name, value, fb_json_get_object (graph->header, "dims"))
      if (!fb_json_get (dims, name) && is_mentioned (name, nodes, n_nodes, dims)) {
        fb_json_set (dims, name, json_node_copy (value));
        grew = TRUE;
      }
  }
  if (json_object_get_size (dims) == 0)
    g_clear_pointer (&dims, json_object_unref);
  return dims;
}

char *
fb_graph_copy (FbGraph *graph, FbNode *const *nodes, guint n_nodes)
{
  g_autoptr (GPtrArray) records =
    g_ptr_array_new_with_free_func ((GDestroyNotify)json_object_unref);
  g_autoptr (JsonObject) header =
    fb_json_object ("fuseboard", fb_json_int (FB_FORMAT_VERSION), "dims",
                    fb_json_from_object (collect_dims (graph, nodes, n_nodes)), NULL);

  for (guint i = 0; i < n_nodes; i++) {
    JsonObject *record = nodes[i]->record;
    const char *path = fb_record_get_path (record);

    /* The clipboard has no folder. */
    if (path)
      record = fb_record_with_path (
        record, fb_json_take_string (g_canonicalize_filename (path, graph->folder)));
    g_ptr_array_add (records, path ? record : json_object_ref (record));
  }
  return fb_format_graph (header, records);
}

/* Adds a copy of @original under a free id. */
static FbNode *
adopt (FbGraph *graph, const FbNode *original, double dx, double dy)
{
  Node *node = fb_graph_new_node (graph);
  const char *path = fb_record_get_path (original->record);
  g_autofree char *inside = g_strconcat (graph->folder, "/", NULL);
  JsonObject *record =
    path && g_str_has_prefix (path, inside)
      ? fb_record_with_path (original->record, fb_json_string (path + strlen (inside)))
      : fb_json_copy (original->record);

  fb_json_set (record, "id",
               fb_json_take_string (
                 fb_graph_make_id (graph, *original->id ? original->id : original->op_name)));
  fb_graph_swap (graph, node, record, NULL);
  if (original->has_position)
    fb_graph_move (graph, &node->base, original->x + dx, original->y + dy);
  return &node->base;
}

/* @pasted has the copy of each node of the wire's own graph. */
static void
adopt_wire (FbGraph *graph, const FbWire *wire, GPtrArray *pasted)
{
  FbNode *to = pasted->pdata[NODE (wire->to)->index], *from;
  g_autofree char *source = NULL;
  int slot;

  if (wire->from) {
    from = pasted->pdata[NODE (wire->from)->index];
    source = g_strconcat (from->id, strchr (wire->source, ':'), NULL);
  } else if ((from = fb_graph_resolve (graph, wire->source, &slot))
             && NODE (from)->serial < NODE (pasted->pdata[0])->serial)
    return;
  fb_graph_set_source (graph, to, wire->port, source);
}

/* Text from a chat may come in a Markdown fence. */
static FbGraph *
parse_clip (const char *text, const char *folder, GError **error)
{
  const char *start = strchr (text, '{'), *end = strrchr (text, '}');

  if (g_str_has_prefix (text + strspn (text, " \r\n"), "```") && start && end > start)
    return fb_graph_parse (start, end + 1 - start, folder, error);
  return fb_graph_parse (text, -1, folder, error);
}

GPtrArray *
fb_graph_paste (FbGraph *graph, const char *text, double dx, double dy, GError **error)
{
  g_autoptr (FbGraph) clip = parse_clip (text, graph->folder, error);
  GPtrArray *pasted;

  if (!clip) {
    g_prefix_error (error, "The text cannot be pasted as nodes: ");
    return NULL;
  }
  if (graph->nodes->len + clip->nodes->len > FB_MAX_NODES) {
    fb_fail (error, FB_ERROR_INVALID, "Pasting would pass the limit of 100,000 nodes.");
    return NULL;
  }

  pasted = g_ptr_array_new ();
  fb_graph_begin (graph, "Paste", NULL);
  FB_JSON_EACH_MEMBER (name, value, fb_json_get_object (clip->header, "dims"))
    if (!fb_json_get (fb_json_get_object (graph->header, "dims"), name))
      fb_graph_set_dim (graph, name, json_node_copy (value), NULL);
  FB_EACH (FbNode, original, clip->nodes)
    g_ptr_array_add (pasted, adopt (graph, original, dx, dy));
  FB_EACH (FbNode, original, clip->nodes)
    for (int i = 0; i < original->n_wires; i++)
      adopt_wire (graph, &original->wires[i], pasted);
  fb_graph_end (graph);
  return pasted;
}

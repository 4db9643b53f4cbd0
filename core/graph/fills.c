/* The file's "fills": values for the inputs of single passes, by flat name. */
#include "graph/private.h"
#include "tensor/file.h"

#define MOST_WARNINGS 10

static JsonObject *
get_fills (FbGraph *graph)
{
  return fb_json_get_object (graph->root->header, "fills");
}

JsonObject *
fb_input_get_attrs (const FbNode *node, const char *prefix)
{
  JsonObject *fills = node->op == &fb_op_input && *prefix ? get_fills (node->graph) : NULL, *attrs;
  g_autofree char *name = fills ? g_strconcat (prefix, node->id, NULL) : NULL;
  JsonNode *fill = name ? fb_json_get (fills, g_strdelimit (name, "/", '.')) : NULL;

  if (!fill)
    return NULL;
  attrs =
    fb_record_with (node->attrs, fb_json_find_key (node->attrs, "fill"), json_node_copy (fill));
  /* An input without a dtype is f32, and would turn into the file's. */
  if (!fb_node_get_attr (node, "dtype") && !fb_record_get_path (node->record))
    fb_json_set (attrs, "dtype", fb_json_string ("f32"));
  return attrs;
}

void
fb_graph_check_fills (FbGraph *root, GPtrArray *diagnostics)
{
  guint count = 0;

  FB_JSON_EACH_MEMBER (name, fill, get_fills (root)) {
    g_autofree char *path = fb_graph_find_flat_name (root, name), *shown = NULL;
    const FbNode *node = path ? fb_graph_find_path (root, path) : NULL;

    if ((node && node->op == &fb_op_input && node->graph != root) || count++ >= MOST_WARNINGS)
      continue;
    shown = fb_format_excerpt (name);
    g_ptr_array_add (
      diagnostics, fb_diagnostic_new (FB_SEVERITY_WARNING, NULL,
                                      "\"fills\" has \"%s\", which is no input inside a block just "
                                      "now. It is kept, and has no effect.",
                                      shown));
  }
}

void
fb_graph_set_fills (FbGraph *graph, JsonObject *changes)
{
  JsonObject *fills = fb_json_copy (get_fills (graph));

  FB_JSON_EACH_MEMBER (name, fill, changes)
    fb_json_set (fills, name, JSON_NODE_HOLDS_NULL (fill) ? NULL : json_node_copy (fill));
  if (json_object_get_size (fills) == 0)
    g_clear_pointer (&fills, json_object_unref);
  fb_graph_set_key (graph->root, "fills", fb_json_from_object (fills));
}

/* @fill, with @name as its key if it takes the tensor of that name from an archive. */
static JsonObject *
pin_key (FbGraph *graph, JsonObject *fill, const char *name)
{
  const char *path = fb_json_get_string (fill, fb_json_find_key (fill, "path"), NULL);
  const char *key = fb_json_find_key (fill, "key");
  g_autofree char *absolute = path ? g_canonicalize_filename (path, graph->root->folder) : NULL;
  FbType type;

  if (!path || fb_json_get_string (fill, key, NULL)
      || !fb_tensor_file_type (absolute, name, &type, NULL))
    return NULL;
  return fb_record_with (fill, key, fb_json_string (name));
}

void
fb_input_follow (const FbPlace *place, const char *path, gboolean keep_key, JsonObject *changes)
{
  FbGraph *graph = place->node->graph;
  g_autofree char *old = fb_path_flatten (place->path), *new = fb_path_flatten (path);
  JsonObject *listed = graph != graph->root ? fb_json_get_object (get_fills (graph), old) : NULL;
  JsonObject *fill = listed ? listed : fb_json_as_object (fb_node_get_attr (place->node, "fill"));
  JsonObject *pinned;

  if (g_str_equal (old, new))
    return;
  pinned = keep_key ? pin_key (graph, fill, old) : NULL;
  if (listed && !fb_json_get (changes, old))
    fb_json_set (changes, old, fb_json_null ());
  if (listed || pinned)
    fb_json_set (changes, new, fb_json_from_object (pinned ? pinned : json_object_ref (listed)));
}

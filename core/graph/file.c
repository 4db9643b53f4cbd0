#include "graph/file.h"

#include "graph/private.h"

#include <string.h>

/* Respells the keys that are one of @known in another letter case. */
static void
lower_keys (JsonObject *object, const char *const *known)
{
  gboolean all_lower = TRUE;
  JsonObjectIter members;

  json_object_iter_init (&members, object);
  for (const char *at; json_object_iter_next (&members, &at, NULL);)
    for (; *at; at++)
      all_lower &= !g_ascii_isupper (*at);
  for (; !all_lower && *known; known++) {
    const char *key = fb_json_find_key (object, *known);

    if (key != *known) {
      g_autofree char *written = g_strdup (key);

      fb_json_set (object, *known, json_node_copy (fb_json_get (object, written)));
      fb_json_set (object, written, NULL);
    }
  }
}

static gboolean
check_version (JsonObject *root, GError **error)
{
  JsonNode *written = fb_json_get (root, "fuseboard");
  g_autofree char *shown = NULL;
  gint64 version = 0;

  if (!written && fb_json_get (root, "tensors") && fb_json_get (root, "nodes"))
    return fb_fail (error, FB_ERROR_INVALID,
                    "this looks like cudnn-frontend's JSON. Convert it with `fuseboard import`.");
  if (!written)
    return fb_fail (error, FB_ERROR_INVALID,
                    "this is no Fuseboard graph: it lacks the key \"fuseboard\": 1.");
  fb_expr_read_whole (written, NULL, &version, NULL);
  if (version == FB_FORMAT_VERSION)
    return TRUE;
  shown = fb_json_excerpt (written);
  if (version > FB_FORMAT_VERSION)
    return fb_fail (error, FB_ERROR_INVALID,
                    "it is in version %s of the format, and this Fuseboard reads version %d. "
                    "Open it with a newer Fuseboard.",
                    shown, FB_FORMAT_VERSION);
  return fb_fail (error, FB_ERROR_INVALID,
                  "\"fuseboard\" is %s, but must be the format's version, %d.", shown,
                  FB_FORMAT_VERSION);
}

/* The nodes of @graph stand in @lines from @first on. */
static gboolean
add_nodes (FbGraph *graph, JsonNode *entries, GArray *lines, guint first, GError **error)
{
  if (entries && !fb_json_as_array (entries))
    return fb_fail (error, FB_ERROR_INVALID, "\"nodes\" must be a list in [ ].");
  FB_JSON_EACH (entry, fb_json_as_array (entries)) {
    guint index = first + graph->nodes->len;
    guint line = index < lines->len ? g_array_index (lines, guint, index) : 0;
    JsonObject *record = fb_json_as_object (entry);
    Node *node;

    if (!record) {
      g_autofree char *shown = fb_json_excerpt (entry);

      return fb_fail (error, FB_ERROR_INVALID,
                      "line %u: a node must be an object in { }, but this one is %s.", line, shown);
    }
    lower_keys (record, fb_node_keys);
    node = fb_graph_new_node (graph);
    node->base.line = line;
    fb_graph_install (graph, node, record);
  }
  return TRUE;
}

static gboolean
read_block (FbGraph *block, JsonObject *object, GArray *lines, guint first, GError **error)
{
  g_autoptr (JsonObject) header = NULL;

  if (!object)
    return fb_fail (error, FB_ERROR_INVALID, "a definition must be an object in { }.");
  lower_keys (object, fb_block_keys);
  header = fb_record_with (object, "nodes", NULL);
  fb_graph_install (block, NULL, header);
  return add_nodes (block, fb_json_get (object, "nodes"), lines, first, error);
}

static gboolean
add_blocks (FbGraph *root, JsonObject *blocks, GArray *lines, GError **error)
{
  guint n_nodes = 0;

  FB_JSON_EACH_MEMBER (name, value, blocks) {
    g_autofree char *shown = fb_format_excerpt (name);
    FbGraph *block;

    if (root->blocks->len == FB_MAX_BLOCKS)
      return fb_fail (error, FB_ERROR_INVALID,
                      "with %s there are more than 20,000 blocks, which is the limit.", shown);
    fb_block_install_name (block = fb_block_new (root), name);
    if (!read_block (block, fb_json_as_object (value), lines, n_nodes, error)) {
      g_prefix_error (error, "the block %s: ", shown);
      return FALSE;
    }
    n_nodes += block->nodes->len;
  }
  return TRUE;
}

FbGraph *
fb_graph_parse (const char *text, gssize length, const char *folder, GError **error)
{
  g_autoptr (GArray) lines = g_array_new (FALSE, FALSE, sizeof (guint));
  g_autoptr (GArray) block_lines = g_array_new (FALSE, FALSE, sizeof (guint));
  g_autoptr (JsonObject) root = fb_json_parse_listing (
    text, length, &(FbJsonListing){ "nodes", "blocks", FB_MAX_NODES, lines, block_lines }, error);
  g_autoptr (JsonObject) header = NULL;
  g_autoptr (FbGraph) graph = NULL;

  if (!root)
    return NULL;
  lower_keys (root, fb_header_keys);
  if (!check_version (root, error))
    return NULL;
  graph = fb_graph_new_in (folder);
  header = fb_record_with (root, "nodes", NULL);
  if (fb_json_get_object (root, "blocks"))
    fb_json_set (header, "blocks", NULL);
  fb_graph_install (graph, NULL, header);
  if (!add_blocks (graph, fb_json_get_object (root, "blocks"), block_lines, error)
      || !add_nodes (graph, fb_json_get (root, "nodes"), lines, 0, error))
    return NULL;
  fb_graph_settle (graph);
  return g_steal_pointer (&graph);
}

FbGraph *
fb_graph_load (const char *path, GError **error)
{
  gsize length;
  g_autofree char *text = fb_json_read_file (path, &length, error);
  g_autofree char *folder = g_path_get_dirname (path), *name = g_filename_display_name (path);
  FbGraph *graph = text ? fb_graph_parse (text, (gssize)length, folder, error) : NULL;

  if (text && !graph)
    g_prefix_error (error, "%s: ", name);
  return graph;
}

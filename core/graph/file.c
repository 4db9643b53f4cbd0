#include "graph/file.h"

#include "base/file.h"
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

static gboolean
add_nodes (FbGraph *graph, JsonNode *entries, GArray *lines, GError **error)
{
  if (entries && !fb_json_as_array (entries))
    return fb_fail (error, FB_ERROR_INVALID, "\"nodes\" must be a list in [ ].");
  FB_JSON_EACH (entry, fb_json_as_array (entries)) {
    guint line = g_array_index (lines, guint, graph->nodes->len);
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

FbGraph *
fb_graph_parse (const char *text, gssize length, const char *folder, GError **error)
{
  g_autoptr (GArray) lines = g_array_new (FALSE, FALSE, sizeof (guint));
  g_autoptr (JsonObject) root =
    fb_json_parse_listing (text, length, "nodes", FB_MAX_NODES, lines, error);
  g_autoptr (JsonObject) header = NULL;
  g_autoptr (FbGraph) graph = NULL;

  if (!root)
    return NULL;
  lower_keys (root, fb_header_keys);
  if (!check_version (root, error))
    return NULL;
  graph = fb_graph_new_in (folder);
  header = fb_record_with (root, "nodes", NULL);
  fb_graph_install (graph, NULL, header);
  if (!add_nodes (graph, fb_json_get (root, "nodes"), lines, error))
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

static void
append_key (GString *out, const char *separator, const char *key)
{
  if (out->str[out->len - 1] != '{')
    g_string_append_c (out, ',');
  if (out->str[out->len - 1] != '{' || *separator == '\n')
    g_string_append (out, separator);
  fb_json_append_string (out, key);
  g_string_append (out, ": ");
}

static void
append_unknown (GString *out, const char *separator, JsonObject *object, const char *const *known)
{
  FB_JSON_EACH_MEMBER (key, value, object)
    if (!g_strv_contains (known, key)) {
      append_key (out, separator, key);
      fb_json_append (out, value);
    }
}

static void
append_record (GString *out, JsonObject *record)
{
  guint count = 0;

  g_string_append_c (out, '{');
  for (const char *const *key = fb_node_keys; *key; key++) {
    JsonNode *value = fb_json_get (record, *key);

    if (!value)
      continue;
    append_key (out, " ", *key);
    fb_json_append (out, value);
    count++;
  }
  if (count < json_object_get_size (record))
    append_unknown (out, " ", record, fb_node_keys);
  g_string_append_c (out, '}');
}

/* A list with an entry on each line: those of @records, or else of @entries. */
static void
append_lines (GString *out, GPtrArray *records, JsonArray *entries)
{
  guint count = records ? records->len : fb_json_length (entries);

  g_string_append_c (out, '[');
  for (guint i = 0; i < count; i++) {
    g_string_append (out, i > 0 ? ",\n    " : "\n    ");
    if (records)
      append_record (out, records->pdata[i]);
    else
      fb_json_append (out, fb_json_at (entries, i));
  }
  g_string_append (out, count > 0 ? "\n  ]" : "]");
}

char *
fb_format_graph (JsonObject *header, GPtrArray *records)
{
  GString *out = g_string_new ("{");

  for (const char *const *key = fb_header_keys; *key; key++) {
    JsonNode *value = fb_json_get (header, *key);
    gboolean is_nodes = g_str_equal (*key, "nodes");

    if (!value && !is_nodes)
      continue;
    append_key (out, "\n  ", *key);
    if (is_nodes || fb_json_as_array (value))
      append_lines (out, is_nodes ? records : NULL, fb_json_as_array (value));
    else
      fb_json_append (out, value);
  }
  append_unknown (out, "\n  ", header, fb_header_keys);
  return g_string_free (g_string_append (out, "\n}\n"), FALSE);
}

/* A new reference to @record, with the path of its fill moved from one folder to the other. */
static JsonObject *
rebase (JsonObject *record, const char *from, const char *to)
{
  const char *path = g_str_equal (from, to) ? NULL : fb_record_get_path (record);
  g_autofree char *absolute = NULL;

  if (!path || !*path || g_path_is_absolute (path))
    return record ? json_object_ref (record) : NULL;
  absolute = g_canonicalize_filename (path, from);
  return fb_record_with_path (record, fb_json_take_string (fb_path_relative (absolute, to)));
}

FbSnapshot *
fb_graph_snapshot (FbGraph *graph, const char *path)
{
  g_autofree char *folder = path ? g_path_get_dirname (path) : NULL;
  FbSnapshot *snapshot = g_new (FbSnapshot, 1);

  *snapshot = (FbSnapshot){
    .path = g_strdup (path),
    .folder = folder ? fb_path_resolve (folder) : g_strdup (graph->folder),
    .header = json_object_ref (graph->header),
    .records = g_ptr_array_new_full (graph->nodes->len, (GDestroyNotify)json_object_unref),
    .revision = graph->revision,
  };
  FB_EACH (FbNode, node, graph->nodes)
    g_ptr_array_add (snapshot->records, rebase (node->record, graph->folder, snapshot->folder));
  return snapshot;
}

void
fb_snapshot_free (FbSnapshot *snapshot)
{
  g_free (snapshot->path);
  g_free (snapshot->folder);
  json_object_unref (snapshot->header);
  g_ptr_array_unref (snapshot->records);
  g_free (snapshot);
}

/* Records never change, and this takes no reference to them: json-glib's counts are not atomic. */
char *
fb_snapshot_format (const FbSnapshot *snapshot)
{
  return fb_format_graph (snapshot->header, snapshot->records);
}

gboolean
fb_snapshot_write (const FbSnapshot *snapshot, GError **error)
{
  g_autofree char *text = fb_snapshot_format (snapshot);
  g_autofree char *name = g_filename_display_name (snapshot->path);

  if (snapshot->records->len > FB_MAX_NODES || strlen (text) > FB_JSON_MAX_BYTES)
    return fb_fail (error, FB_ERROR_INVALID,
                    "%s was not written, since it could not be opened again: a graph has at most "
                    "100,000 nodes and 64 MiB.",
                    name);
  return fb_file_write (snapshot->path, text, -1, error);
}

char *
fb_graph_serialize (FbGraph *graph)
{
  g_autoptr (FbSnapshot) snapshot = fb_graph_snapshot (graph, NULL);

  return fb_snapshot_format (snapshot);
}

gboolean
fb_graph_write (FbGraph *graph, const char *path, GError **error)
{
  g_autoptr (FbSnapshot) snapshot = fb_graph_snapshot (graph, path);

  return fb_snapshot_write (snapshot, error);
}

static void
rebase_in_place (JsonObject **record, const char *from, const char *to)
{
  g_autoptr (JsonObject) old = *record;

  *record = rebase (old, from, to);
}

/* Undo must not bring back a path that was relative to the old folder. */
static void
move_to_folder (FbGraph *graph, const char *folder)
{
  FB_EACH (Step, step, graph->steps)
    for (guint i = 0; i < step->swaps->len; i++) {
      rebase_in_place (&g_array_index (step->swaps, Swap, i).before, graph->folder, folder);
      rebase_in_place (&g_array_index (step->swaps, Swap, i).after, graph->folder, folder);
    }
  FB_EACH (Node, node, graph->nodes) {
    g_autoptr (JsonObject) record = rebase (node->base.record, graph->folder, folder);

    if (record != node->base.record)
      fb_graph_install (graph, node, record);
  }
  g_free (graph->folder);
  graph->folder = g_strdup (folder);
}

void
fb_graph_mark_saved (FbGraph *graph, const FbSnapshot *snapshot)
{
  fb_graph_set_modified (graph, graph->revision != snapshot->revision);
  if (!g_str_equal (snapshot->folder, graph->folder))
    move_to_folder (graph, snapshot->folder);
  fb_graph_settle (graph);
}

gboolean
fb_graph_save (FbGraph *graph, const char *path, GError **error)
{
  g_autoptr (FbSnapshot) snapshot = fb_graph_snapshot (graph, path);

  if (!fb_snapshot_write (snapshot, error))
    return FALSE;
  fb_graph_mark_saved (graph, snapshot);
  return TRUE;
}

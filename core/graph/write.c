/* Writes the graph file. */
#include "base/file.h"
#include "graph/private.h"

#include <string.h>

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

/* A line break, and the indentation of the given depth. */
static const char *
line_at (int depth)
{
  static const char *const lines[] = { "\n", "\n  ", "\n    ", "\n      ", "\n        " };

  return lines[depth];
}

/* A list with an entry on each line: those of @records, or else of @entries. */
static void
append_lines (GString *out, GPtrArray *records, JsonArray *entries, int depth)
{
  guint count = records ? records->len : fb_json_length (entries);

  g_string_append_c (out, '[');
  for (guint i = 0; i < count; i++) {
    g_string_append (g_string_append (out, i > 0 ? "," : ""), line_at (depth + 1));
    if (records)
      append_record (out, records->pdata[i]);
    else
      fb_json_append (out, fb_json_at (entries, i));
  }
  g_string_append_c (g_string_append (out, count > 0 ? line_at (depth) : ""), ']');
}

static void append_graph (GString *out, const FbSnapshot *snapshot, int depth);

/* An object of the root with a member on each line: @blocks, or else those of @members. */
static void
append_members (GString *out, GPtrArray *blocks, JsonObject *members)
{
  g_string_append_c (out, '{');
  for (guint i = 0; blocks && i < blocks->len; i++) {
    const FbSnapshot *block = blocks->pdata[i];

    append_key (out, line_at (2), block->name);
    append_graph (out, block, 2);
  }
  append_unknown (out, line_at (2), members, (const char *const[]){ NULL });
  g_string_append_c (g_string_append (out, line_at (1)), '}');
}

static void
append_graph (GString *out, const FbSnapshot *snapshot, int depth)
{
  const char *const *keys = snapshot->name ? fb_block_keys : fb_header_keys;

  g_string_append_c (out, '{');
  for (const char *const *key = keys; *key; key++) {
    JsonNode *value = fb_json_get (snapshot->header, *key);
    gboolean is_nodes = g_str_equal (*key, "nodes");
    gboolean is_blocks = g_str_equal (*key, "blocks") && snapshot->blocks->len > 0;

    if (!value && !is_nodes && !is_blocks)
      continue;
    append_key (out, line_at (depth + 1), *key);
    if (is_blocks)
      append_members (out, snapshot->blocks, NULL);
    else if (is_nodes || fb_json_as_array (value))
      append_lines (out, is_nodes ? snapshot->records : NULL, fb_json_as_array (value), depth + 1);
    else if (g_str_equal (*key, "fills") && fb_json_as_object (value))
      append_members (out, NULL, fb_json_as_object (value));
    else
      fb_json_append (out, value);
  }
  append_unknown (out, line_at (depth + 1), snapshot->header, keys);
  g_string_append_c (g_string_append (out, line_at (depth)), '}');
}

/* Records never change, and this takes no reference to them: json-glib's counts are not atomic. */
char *
fb_snapshot_format (const FbSnapshot *snapshot)
{
  GString *out = g_string_new (NULL);

  append_graph (out, snapshot, 0);
  return g_string_free (g_string_append_c (out, '\n'), FALSE);
}

FbSnapshot *
fb_snapshot_new (JsonObject *header)
{
  FbSnapshot *snapshot = g_new0 (FbSnapshot, 1);

  snapshot->header = header;
  snapshot->records = g_ptr_array_new_with_free_func ((GDestroyNotify)json_object_unref);
  snapshot->blocks = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_snapshot_free);
  return snapshot;
}

static FbSnapshot *
take_snapshot (FbGraph *graph, const char *folder)
{
  const char *from = graph->root->folder;
  FbSnapshot *snapshot = fb_snapshot_new (fb_header_rebase (graph->header, from, folder));

  snapshot->name = g_strdup (graph->name);
  FB_EACH (FbNode, node, graph->nodes)
    g_ptr_array_add (snapshot->records, fb_record_rebase (node->record, from, folder));
  return snapshot;
}

void
fb_snapshot_add_block (FbSnapshot *snapshot, FbGraph *block, const char *folder)
{
  g_ptr_array_add (snapshot->blocks, take_snapshot (block, folder));
}

FbSnapshot *
fb_graph_snapshot (FbGraph *graph, const char *path)
{
  FbGraph *root = graph->root;
  g_autofree char *given = path ? g_path_get_dirname (path) : NULL;
  char *folder = given ? fb_path_resolve (given) : g_strdup (root->folder);
  FbSnapshot *snapshot = take_snapshot (root, folder);

  snapshot->path = g_strdup (path);
  snapshot->folder = folder;
  snapshot->revision = root->revision;
  FB_EACH (FbGraph, block, root->blocks)
    fb_snapshot_add_block (snapshot, block, folder);
  return snapshot;
}

void
fb_snapshot_free (FbSnapshot *snapshot)
{
  g_free (snapshot->path);
  g_free (snapshot->folder);
  g_free (snapshot->name);
  json_object_unref (snapshot->header);
  g_ptr_array_unref (snapshot->records);
  g_ptr_array_unref (snapshot->blocks);
  g_free (snapshot);
}

static gboolean
is_too_large (const FbSnapshot *snapshot)
{
  gsize n_defined = 0;

  FB_EACH (FbSnapshot, block, snapshot->blocks)
    n_defined += block->records->len;
  return MAX (snapshot->records->len, n_defined) > FB_MAX_NODES
         || snapshot->blocks->len > FB_MAX_BLOCKS;
}

gboolean
fb_snapshot_write (const FbSnapshot *snapshot, GError **error)
{
  g_autofree char *text = fb_snapshot_format (snapshot);
  g_autofree char *name = g_filename_display_name (snapshot->path);

  if (is_too_large (snapshot) || strlen (text) > FB_JSON_MAX_BYTES)
    return fb_fail (error, FB_ERROR_INVALID,
                    "%s was not written, since it could not be opened again: a graph has at most "
                    "100,000 nodes, 20,000 blocks and 64 MiB.",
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

/* A new reference to @record, which is that of @node or else a header, moved to @folder. */
static JsonObject *
rebase (const FbGraph *root, const Node *node, JsonObject *record, const char *folder)
{
  if (!record)
    return NULL;
  return node ? fb_record_rebase (record, root->folder, folder)
              : fb_header_rebase (record, root->folder, folder);
}

static void
rebase_current (FbGraph *graph, Node *node, JsonObject *current, const char *folder)
{
  g_autoptr (JsonObject) record = rebase (graph->root, node, current, folder);

  if (record != current)
    fb_graph_install (graph, node, record);
}

/* Undo must not bring back a path that was relative to the old folder. */
static void
move_to_folder (FbGraph *root, const char *folder)
{
  FB_EACH (Step, step, root->steps)
    for (FB_IN (Swap, swap, step->swaps)) {
      g_autoptr (JsonObject) before = swap->before, after = swap->after;

      swap->before = rebase (root, swap->node, before, folder);
      swap->after = rebase (root, swap->node, after, folder);
    }
  rebase_current (root, NULL, root->header, folder);
  for (guint i = 0; i <= root->owned_blocks->len; i++) {
    FbGraph *graph = i > 0 ? root->owned_blocks->pdata[i - 1] : root;

    FB_EACH (Node, node, graph->nodes)
      rebase_current (graph, node, node->base.record, folder);
  }
  g_free (root->folder);
  root->folder = g_strdup (folder);
}

void
fb_graph_mark_saved (FbGraph *graph, const FbSnapshot *snapshot)
{
  FbGraph *root = graph->root;

  fb_graph_set_modified (root, root->revision != snapshot->revision);
  if (!g_str_equal (snapshot->folder, root->folder))
    move_to_folder (root, snapshot->folder);
  fb_graph_settle (root);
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

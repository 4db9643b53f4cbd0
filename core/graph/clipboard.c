/* Copies nodes as a graph file, with the definitions and dimensions that they use. */
#include "graph/private.h"

typedef struct {
  GPtrArray *nodes;
  GPtrArray *blocks;
  JsonObject *dims;
} Clip;

static gboolean
any_mentions (GPtrArray *nodes, const char *name)
{
  FB_EACH (FbNode, node, nodes)
    if (fb_node_mentions (node, name))
      return TRUE;
  return FALSE;
}

static gboolean
is_mentioned (const Clip *clip, const char *name)
{
  FB_EACH (FbGraph, block, clip->blocks) {
    JsonObject *own = fb_json_get_object (block->header, "dims");

    if (!fb_json_get (own, name)
        && (any_mentions (block->nodes, name) || fb_dims_mention (own, name)))
      return TRUE;
  }
  return any_mentions (clip->nodes, name);
}

/* The later rounds add those that the first ones are expressions of. */
static void
collect_dims (Clip *clip, FbGraph *graph)
{
  gboolean grew = TRUE;

  for (int round = 0; grew; round++) {
    grew = FALSE;
    FB_JSON_EACH_MEMBER (name, value, fb_json_get_object (graph->header, "dims"))
      if (!fb_json_get (clip->dims, name)
          && (fb_dims_mention (clip->dims, name) || (round == 0 && is_mentioned (clip, name)))) {
        fb_json_set (clip->dims, name, json_node_copy (value));
        grew = TRUE;
      }
  }
}

char *
fb_graph_format_clip (FbGraph *graph, FbNode *const *nodes, guint n_nodes, FbGraph *block)
{
  g_autoptr (GPtrArray) list = g_ptr_array_new (), blocks = g_ptr_array_new ();
  g_autoptr (JsonObject) dims = json_object_new ();
  g_autoptr (FbSnapshot) snapshot =
    fb_snapshot_new (fb_json_object ("fuseboard", fb_json_int (FB_FORMAT_VERSION), NULL));
  Clip clip = { list, blocks, dims };

  if (block)
    g_ptr_array_add (blocks, block);
  for (guint i = 0; i < n_nodes; i++) {
    g_ptr_array_add (list, nodes[i]);
    if (nodes[i]->block && !g_ptr_array_find (blocks, nodes[i]->block, NULL))
      g_ptr_array_add (blocks, nodes[i]->block);
    /* The clipboard has no folder. */
    g_ptr_array_add (snapshot->records,
                     fb_record_rebase (nodes[i]->record, graph->root->folder, NULL));
  }
  fb_blocks_add_nested (blocks);
  FB_EACH (FbGraph, each, blocks)
    fb_snapshot_add_block (snapshot, each, NULL);

  if (graph != graph->root)
    collect_dims (&clip, graph);
  collect_dims (&clip, graph->root);
  if (json_object_get_size (dims) > 0)
    fb_json_set (snapshot->header, "dims", fb_json_from_object (json_object_ref (dims)));
  return fb_snapshot_format (snapshot);
}

char *
fb_graph_copy (FbGraph *graph, FbNode *const *nodes, guint n_nodes)
{
  char *text = fb_graph_format_clip (graph, nodes, n_nodes, NULL);

  g_free (graph->root->last_copy);
  graph->root->last_copy = g_compute_checksum_for_string (G_CHECKSUM_SHA256, text, -1);
  return text;
}

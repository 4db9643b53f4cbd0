/* Brings nodes and definitions over from another document. */
#include "graph/private.h"

#include <string.h>

typedef struct {
  FbGraph *graph;
  GHashTable *blocks; /* from each definition that has come over to its like in @graph's document */
  gboolean is_own;    /* they were copied from this document, whose definitions may be newer */
} Adoption;

/* A new record for @original, as it would stand in the other document. */
static JsonObject *
adopt_record (const Adoption *self, const FbNode *original)
{
  g_autoptr (JsonObject) absolute =
    fb_record_rebase (original->record, original->graph->root->folder, self->graph->root->folder);
  g_autofree char *inside = g_strconcat (self->graph->root->folder, "/", NULL);
  const char *path = fb_record_get_path (absolute);
  const FbGraph *block = g_hash_table_lookup (self->blocks, original->block);

  if (block)
    return fb_record_with_entry (absolute, "attrs", fb_json_find_key (original->attrs, "block"),
                                 fb_json_string (block->name));
  return path && g_str_has_prefix (path, inside)
           ? fb_record_with_path (absolute, fb_json_string (path + strlen (inside)))
           : fb_json_copy (absolute);
}

static gboolean
same_key (JsonObject *a, JsonObject *b, const char *key)
{
  return fb_json_same (fb_json_get (a, key), fb_json_get (b, key));
}

/* Whether @block computes what @original does, however it is laid out and labelled. */
static gboolean
is_alike (const Adoption *self, FbGraph *block, FbGraph *original)
{
  static const char *const keys[] = { "id", "op", "inputs", "attrs", "bypass" };

  if (block->nodes->len != original->nodes->len
      || !same_key (block->header, original->header, "dims"))
    return FALSE;
  for (guint i = 0; i < block->nodes->len; i++) {
    g_autoptr (JsonObject) record = adopt_record (self, original->nodes->pdata[i]);

    for (guint k = 0; k < G_N_ELEMENTS (keys); k++)
      if (!same_key (record, ((FbNode *)block->nodes->pdata[i])->record, keys[k]))
        return FALSE;
  }
  return TRUE;
}

/* The one of that name, or one that an earlier adoption had to number. */
static FbGraph *
find_alike (const Adoption *self, FbGraph *original)
{
  FbGraph *block = fb_graph_find_block (self->graph, original->name);

  for (guint number = 2; block && !self->is_own && !is_alike (self, block, original); number++) {
    g_autofree char *name = g_strdup_printf ("%s_%u", original->name, number);

    block = fb_graph_find_block (self->graph, name);
  }
  return block;
}

/* @original is within the limit of levels, which bounds the recursion. */
static FbGraph *
adopt_block (const Adoption *self, FbGraph *original)
{
  FbGraph *block = g_hash_table_lookup (self->blocks, original);

  if (block)
    return block;
  FB_EACH (FbNode, node, original->instances)
    if (node->block)
      adopt_block (self, node->block);
  if (!(block = find_alike (self, original))) {
    block = fb_graph_add_block (self->graph, original->name);
    fb_graph_swap (block, NULL, json_object_ref (original->header), NULL);
    FB_EACH (FbNode, node, original->nodes)
      fb_graph_swap (block, fb_graph_new_node (block), adopt_record (self, node), NULL);
  }
  g_hash_table_insert (self->blocks, original, block);
  return block;
}

static void
adopt_dims (FbGraph *graph, FbGraph *clip)
{
  g_autoptr (GHashTable) local = fb_graph_list_local_dims (graph);
  FbGraph *root = graph->root;

  FB_JSON_EACH_MEMBER (name, value, fb_json_get_object (clip->header, "dims"))
    if (!fb_json_get (fb_json_get_object (root->header, "dims"), name)
        && (clip->blocks->len > 0 || !g_hash_table_contains (local, name)))
      fb_graph_set_dim (root, name, json_node_copy (value), NULL);
}

static gboolean
check_block (const FbGraph *block, GError **error)
{
  if (block->cycle)
    return fb_fail (error, FB_ERROR_INVALID, "%s", block->cycle);
  return block->levels <= FB_MAX_LEVELS
         || fb_fail (error, FB_ERROR_INVALID, "The block %s nests blocks more than %d levels deep.",
                     block->name, FB_MAX_LEVELS);
}

FbGraph *
fb_graph_adopt_block (FbGraph *graph, FbGraph *original, GError **error)
{
  g_autoptr (GHashTable) blocks = g_hash_table_new (NULL, NULL);
  g_autofree char *text = fb_graph_format_clip (original->root, NULL, 0, original);
  g_autoptr (FbGraph) clip = fb_graph_parse (text, -1, graph->root->folder, error);

  if (!clip || !check_block (original, error))
    return NULL;
  adopt_dims (graph, clip);
  return adopt_block (&(Adoption){ graph, blocks }, fb_graph_find_block (clip, original->name));
}

/* Adds a copy of @original under a free id. */
static FbNode *
adopt_node (const Adoption *self, const FbNode *original, double dx, double dy)
{
  Node *node = fb_graph_new_node (self->graph);
  JsonObject *record = adopt_record (self, original);

  fb_json_set (record, "id",
               fb_json_take_string (
                 fb_graph_make_id (self->graph, *original->id ? original->id : original->op_name)));
  fb_graph_swap (self->graph, node, record, NULL);
  if (original->has_position)
    fb_graph_move (self->graph, &node->base, original->x + dx, original->y + dy);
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
    source = g_strconcat (from->id, wire->source + strlen (wire->from->id), NULL);
  } else if ((from = fb_graph_resolve (graph, wire->source, &slot))
             && NODE (from)->serial < NODE (pasted->pdata[0])->serial)
    return;
  fb_graph_set_source (graph, to, wire->port, source);
}

static gboolean
adopt_blocks (const Adoption *self, FbGraph *clip, GError **error)
{
  FB_EACH (FbNode, node, clip->instances)
    if (node->block
        && !(check_block (node->block, error)
             && fb_graph_check_instance (self->graph, adopt_block (self, node->block), error)))
      return FALSE;
  return TRUE;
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
  g_autoptr (FbGraph) clip = parse_clip (text, graph->root->folder, error);
  g_autofree char *digest = g_compute_checksum_for_string (G_CHECKSUM_SHA256, text, -1);
  g_autoptr (GHashTable) blocks = g_hash_table_new (NULL, NULL);
  Adoption self = { graph, blocks, g_strcmp0 (digest, graph->root->last_copy) == 0 };
  GPtrArray *pasted = NULL;
  guint mark;

  if (!clip) {
    g_prefix_error (error, "The text cannot be pasted as nodes: ");
    return NULL;
  }
  if (graph->nodes->len + clip->nodes->len > FB_MAX_NODES) {
    fb_fail (error, FB_ERROR_INVALID, "Pasting would pass the limit of 100,000 nodes.");
    return NULL;
  }

  mark = fb_graph_begin_trial (graph, "Paste");
  if (adopt_blocks (&self, clip, error)) {
    pasted = g_ptr_array_new ();
    adopt_dims (graph, clip);
    FB_EACH (FbNode, original, clip->nodes)
      g_ptr_array_add (pasted, adopt_node (&self, original, dx, dy));
    FB_EACH (FbNode, original, clip->nodes)
      for (int i = 0; i < original->n_wires; i++)
        adopt_wire (graph, &original->wires[i], pasted);
  } else
    fb_graph_roll_back (graph, mark);
  fb_graph_end (graph);
  return pasted;
}

#include "graph/flatten.h"

#include "graph/private.h"

#include <string.h>

typedef struct {
  FbGraph *root;
  gboolean is_file;   /* ids are flat names, and not paths */
  GPtrArray *records; /* of JsonObject */
  /* Instances, arguments and a block's outputs leave no node. This leads from how a wire would name
   * them to the source that stands for them. */
  GHashTable *aliases;
  GString *prefix;
} Flattening;

static void
flattening_clear (Flattening *self)
{
  g_ptr_array_unref (self->records);
  g_hash_table_unref (self->aliases);
  g_string_free (self->prefix, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Flattening, flattening_clear)

static char *
name_here (const Flattening *self, const char *id, const char *port)
{
  return g_strconcat (self->prefix->str, id, port ? ":" : NULL, port, NULL);
}

static char *
source_of (const Flattening *self, const char *written)
{
  g_autofree char *path = name_here (self, written, NULL);
  const char *alias = g_hash_table_lookup (self->aliases, path);

  return alias           ? g_strdup (alias)
         : self->is_file ? fb_path_flatten (path)
                         : g_steal_pointer (&path);
}

/* Makes output @slot of @node stand for @source, unless that is NULL. */
static void
add_alias (Flattening *self, const FbNode *node, int slot, const char *source)
{
  if (source && slot == 0)
    g_hash_table_insert (self->aliases, name_here (self, node->id, NULL), g_strdup (source));
  if (source && node->op->outputs[slot].name)
    g_hash_table_insert (self->aliases, name_here (self, node->id, node->op->outputs[slot].name),
                         g_strdup (source));
}

static void
add_record (Flattening *self, const FbNode *node, Symbols *symbols)
{
  JsonObject *record = fb_symbols_copy_record (symbols, node, self->prefix->str);
  JsonObject *inputs = node->n_wires ? json_object_new () : NULL;
  char *path = name_here (self, node->id, NULL);

  for (const FbWire *wire = node->wires; inputs && wire < node->wires + node->n_wires; wire++)
    if (self->is_file || fb_wire_is_live (wire))
      fb_json_set (inputs, wire->port, fb_json_take_string (source_of (self, wire->source)));
  fb_json_set (record, "id",
               fb_json_take_string (self->is_file ? g_strdelimit (path, "/", '.') : path));
  fb_json_set (record, "inputs", fb_json_from_object (inputs));
  if (self->root->instances->len > 0)
    fb_json_set (record, "position", NULL);
  if (self->is_file && fb_node_get_updated (node)) {
    JsonNode *flat_name = fb_json_take_string (fb_path_flatten (fb_node_get_updated (node)));
    g_autoptr (JsonObject) old = record;

    record =
      fb_record_with_entry (old, "attrs", fb_json_find_key (node->attrs, "updates"), flat_name);
  }
  g_ptr_array_add (self->records, record);
}

static void add_nodes (Flattening *self, FbGraph *graph, const Body *body, Symbols *symbols,
                       GPtrArray *arguments);

static GPtrArray *
sources_new (int count)
{
  GPtrArray *sources = g_ptr_array_new_with_free_func (g_free);

  g_ptr_array_set_size (sources, count);
  return sources;
}

static void
set_source (GPtrArray *sources, int slot, char *source)
{
  g_free (sources->pdata[slot]);
  sources->pdata[slot] = source;
}

static void
add_instance (Flattening *self, const FbNode *node, const Typing *typing, Symbols *symbols)
{
  FbGraph *block = node->block;
  g_autoptr (GPtrArray) arguments = sources_new (fb_port_count (node->op->inputs));
  g_autoptr (GPtrArray) outputs = sources_new ((int)block->outputs->len);
  g_autofree int *feeds = g_new (int, arguments->len + 1);
  gsize length = self->prefix->len;

  fb_diagnostic_free (fb_instance_read_carry (node, feeds));
  for (int i = 0; i < node->n_wires; i++)
    set_source (arguments, node->wires[i].slot, source_of (self, node->wires[i].source));
  for (guint i = 0; i < typing->passes->len; i++) {
    g_auto (Symbols) inner = { 0 };

    fb_symbols_enter (&inner, symbols, node, typing, i);
    fb_prefix_append (self->prefix, node, typing, i);
    add_nodes (self, block, typing->passes->pdata[i], &inner, arguments);
    FB_EACH (Node, output, block->outputs)
      set_source (outputs, output->port_slot, source_of (self, output->id));
    for (guint slot = 0; slot < arguments->len; slot++)
      if (feeds[slot] >= 0)
        set_source (arguments, (int)slot, g_strdup (outputs->pdata[feeds[slot]]));
    g_string_truncate (self->prefix, length);
  }
  for (int slot = 0; slot < (int)outputs->len; slot++)
    if (fb_typing_get (typing, slot))
      add_alias (self, node, slot, outputs->pdata[slot]);
}

static void
add_nodes (Flattening *self, FbGraph *graph, const Body *body, Symbols *symbols,
           GPtrArray *arguments)
{
  FB_EACH (FbNode, node, graph->order) {
    const Typing *typing = fb_typing_of (body, NODE (node));

    if (typing->passes)
      add_instance (self, node, typing, symbols);
    else if (typing->state != FB_NODE_VALID)
      continue;
    else if (arguments && node->op == &fb_op_argument)
      add_alias (self, node, 0, arguments->pdata[NODE (node)->port_slot]);
    else if (node->block || fb_node_is_port (node)) {
      g_autofree char *source = source_of (self, fb_node_get_wire (node, 0)->source);

      add_alias (self, node, 0, source);
    } else
      add_record (self, node, symbols);
  }
}

/* In a graph without `output` nodes an instance can be a result, which then needs a node. An
 * `output` in a file would hide the other results, and a bypassed node does nothing. */
static void
add_result (Flattening *self, const FbNode *instance)
{
  JsonObject *inputs =
    fb_json_object ("x", fb_json_take_string (source_of (self, instance->id)), NULL);

  g_ptr_array_add (self->records,
                   fb_json_object ("id", fb_json_string (instance->id), "op",
                                   fb_json_string (self->is_file ? "identity" : "output"), "inputs",
                                   fb_json_from_object (inputs), "bypass",
                                   self->is_file ? fb_json_bool (TRUE) : NULL, NULL));
}

static FbGraph *
flatten (FbGraph *root, gboolean is_file)
{
  g_auto (Flattening) self = { root, is_file,
                               g_ptr_array_new_with_free_func ((GDestroyNotify)json_object_unref),
                               g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free),
                               g_string_new (NULL) };
  g_autoptr (GPtrArray) results = fb_graph_list_outputs (root);
  g_autoptr (JsonObject) header = fb_record_with (root->header, "fills", NULL);
  FbGraph *flat = fb_graph_new_in (root->folder);

  add_nodes (&self, root, NULL, &(Symbols){ root }, NULL);
  FB_EACH (FbNode, node, results)
    if (node->block && fb_node_get_type (node, 0))
      add_result (&self, node);

  /* They marked places on a canvas that is now laid out anew. */
  if (root->instances->len > 0) {
    fb_json_set (header, "frames", NULL);
    fb_json_set (header, "notes", NULL);
  }
  flat->aliases = is_file ? NULL : g_hash_table_ref (self.aliases);
  fb_graph_install (flat, NULL, header);
  FB_EACH (JsonObject, record, self.records)
    fb_graph_install (flat, fb_graph_new_node (flat), record);
  fb_graph_settle (flat);

  flat->results = g_ptr_array_new ();
  FB_EACH (FbNode, node, results)
    if (fb_node_get_type (node, 0))
      g_ptr_array_add (flat->results, fb_graph_find (flat, node->id));
  return flat;
}

FbGraph *
fb_graph_get_flat (FbGraph *graph)
{
  FbGraph *root = graph->root;

  if (root->instances->len == 0)
    return root;
  if (!root->flat)
    root->flat = flatten (root, FALSE);
  return root->flat;
}

/* Without `output` nodes, whatever nothing read inside a block would become a result. */
static void
remove_dead_ends (FbGraph *flat, GPtrArray *results)
{
  g_autofree gboolean *is_needed = g_new0 (gboolean, flat->nodes->len + 1);
  g_autoptr (GPtrArray) dead = g_ptr_array_new ();

  FB_EACH (Node, node, results)
    is_needed[node->index] = TRUE;
  for (guint i = flat->order->len; i > 0; i--) {
    FbNode *node = flat->order->pdata[i - 1];

    if (!is_needed[NODE (node)->index])
      g_ptr_array_add (dead, node);
    for (int w = 0; is_needed[NODE (node)->index] && w < node->n_wires; w++)
      if (node->wires[w].from)
        is_needed[NODE (node->wires[w].from)->index] = TRUE;
  }
  fb_graph_remove (flat, (FbNode **)dead->pdata, dead->len, FALSE);
  fb_graph_clear_history (flat);
}

FbGraph *
fb_graph_flatten (FbGraph *graph, GError **error)
{
  FbGraph *flat = fb_graph_check (graph->root, error) ? flatten (graph->root, TRUE) : NULL;
  g_autoptr (GPtrArray) results = flat ? g_steal_pointer (&flat->results) : NULL;
  g_autoptr (GPtrArray) outputs = flat ? fb_graph_list_outputs (flat) : NULL;

  if (flat && outputs->len != results->len)
    remove_dead_ends (flat, results);
  return flat;
}

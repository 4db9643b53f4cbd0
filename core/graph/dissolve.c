/* Puts the nodes of an instance's passes in its place. */
#include "graph/private.h"

#include <string.h>

#define PASS_DISTANCE 260

typedef struct {
  FbGraph *graph, *block;
  FbNode *instance;
  const Typing *typing;
  GPtrArray *added; /* of FbNode */
  /* By path from @graph: the id of a node's copy, or the source that a port stands for, which is ""
   * if it is not wired. */
  GHashTable *names;
  GHashTable *local; /* the dimensions that @graph has of its own */
  GString *prefix;   /* of the present pass */
  double dx, dy, width;
} Dissolving;

static void
dissolving_clear (Dissolving *self)
{
  g_clear_pointer (&self->added, g_ptr_array_unref);
  g_hash_table_unref (self->names);
  g_hash_table_unref (self->local);
  g_string_free (self->prefix, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Dissolving, dissolving_clear)

static gboolean
repeats_alike (const Dissolving *self)
{
  static const char *const attrs[] = { "repeat", "first" };
  g_autoptr (GList) names = g_list_prepend (g_hash_table_get_keys (self->local), (char *)FB_PASS);

  for (guint i = 0; i < G_N_ELEMENTS (attrs) && self->graph != self->graph->root; i++)
    for (GList *name = names; name; name = name->next)
      if (fb_expr_mentions (fb_json_as_string (fb_node_get_attr (self->instance, attrs[i]), ""),
                            name->data))
        return FALSE;
  return TRUE;
}

static gboolean
check (const Dissolving *self, GError **error)
{
  const char *id = self->instance->id;

  if (!fb_node_is_instance (self->instance))
    return fb_fail (error, FB_ERROR_INVALID, "%s is no block.", id);
  if (!self->typing->is_whole)
    return fb_fail (error, FB_ERROR_INVALID, "%s cannot be dissolved while it %s.", id,
                    self->instance->bypass ? "is bypassed" : "has an error");
  if (!repeats_alike (self))
    return fb_fail (error, FB_ERROR_INVALID,
                    "The passes of %s depend on the instance of %s. Write their number out first.",
                    id, self->graph->name);
  if (self->graph->nodes->len + self->typing->passes->len * self->block->nodes->len > FB_MAX_NODES)
    return fb_fail (error, FB_ERROR_INVALID, "That would pass the limit of 100,000 nodes.");
  FB_EACH (FbNode, node, self->block->nodes)
    if (!fb_node_has_own_id (node))
      return fb_fail (error, FB_ERROR_INVALID,
                      "%s cannot be dissolved until each node in %s has an id of its own.", id,
                      self->block->name);
  FB_EACH (FbNode, node, self->block->instances)
    if (self->typing->repeats && node->block && node->block->traits.reads_pass
        && !fb_node_get_attr (node, "repeat"))
      return fb_fail (
        error, FB_ERROR_INVALID,
        "%s in it reads the number of the pass, and would lose it. Dissolve %s first.", node->id,
        node->id);
  return TRUE;
}

/* Centres the passes, side by side, on the instance. */
static void
measure (Dissolving *self)
{
  double left = INFINITY, right = -INFINITY, top = INFINITY, bottom = -INFINITY;

  FB_EACH (FbNode, node, self->block->nodes)
    if (node->has_position && !fb_node_is_port (node)) {
      left = MIN (left, node->x);
      right = MAX (right, node->x);
      top = MIN (top, node->y);
      bottom = MAX (bottom, node->y);
    }
  self->width = right - left + PASS_DISTANCE;
  self->dx =
    self->instance->x - (left + right) / 2 - self->width * (self->typing->passes->len - 1) / 2;
  self->dy = self->instance->y - (top + bottom) / 2;
}

static void
set_name (Dissolving *self, const char *id, char *name)
{
  g_hash_table_insert (self->names, g_strconcat (self->prefix->str, id, NULL), name);
}

/* What @source becomes, which a wire of the pass with @prefix names. NULL if there is no such node.
 */
static char *
translate (const Dissolving *self, const char *prefix, const char *source)
{
  int length = (int)strcspn (source, "/:");
  g_autofree char *path = g_strdup_printf ("%s%.*s", prefix, length, source);
  const char *name = g_hash_table_lookup (self->names, path);

  if (!name)
    return NULL;
  return g_strconcat (
    name,
    fb_node_is_port (fb_graph_find_start (self->block, source, length)) ? "" : source + length,
    NULL);
}

/* The values of inputs hang on their flat names, and the other nodes keep their ids if they can. */
static char *
choose_id (const Dissolving *self, const FbNode *node)
{
  g_autofree char *flat = g_strconcat (self->prefix->str, node->id, NULL);
  gboolean is_free = !self->typing->repeats && node->op != &fb_op_input
                     && !fb_node_is_instance (node) && !fb_graph_find (self->graph, node->id);

  return fb_graph_make_id (self->graph, is_free ? node->id : g_strdelimit (flat, "/", '.'));
}

static void
add_copy (Dissolving *self, const FbNode *node, Symbols *symbols, guint index, JsonObject *fills)
{
  /* At the top an input needs no entry in "fills", and takes its fill with it. */
  const char *prefix = self->graph == self->graph->root ? self->prefix->str : "";
  JsonObject *record = fb_symbols_copy_record (symbols, node, prefix);
  Node *copy = fb_graph_new_node (self->graph);

  fb_json_set (record, "id", fb_json_take_string (choose_id (self, node)));
  fb_json_set (record, "position", NULL);
  fb_graph_swap (self->graph, copy, record, NULL);
  if (node->has_position && self->instance->has_position)
    fb_graph_move (self->graph, &copy->base, node->x + self->dx + self->width * index,
                   node->y + self->dy);
  if (*prefix && node->op == &fb_op_input)
    fb_json_set (fills, copy->id, fb_json_null ());
  set_name (self, node->id, g_strdup (copy->id));
  g_ptr_array_add (self->added, copy);
}

static char *
translate_or_unwire (const Dissolving *self, const char *source)
{
  char *translated = source ? translate (self, self->prefix->str, source) : NULL;

  return translated ? translated : g_strdup ("");
}

/* @feeds and @previous, the prefix of the pass before, give the carried arguments. */
static void
add_pass (Dissolving *self, guint index, const int *feeds, const char *previous, JsonObject *fills)
{
  Symbols caller = { self->graph->root,
                     .has_outer_pass = self->graph->shown
                                       && fb_dims_get (self->graph->shown->dims, FB_PASS, NULL) };
  g_auto (Symbols) symbols = { 0 };
  guint next = self->added->len;

  fb_symbols_enter (&symbols, &caller, self->instance, self->typing, index);
  symbols.hidden = self->local;
  FB_EACH (FbNode, node, self->block->nodes) {
    int feed = node->op == &fb_op_argument && index > 0 ? feeds[NODE (node)->port_slot] : -1;
    const char *source = fb_node_get_source (self->instance, node->id);

    if (feed >= 0)
      set_name (self, node->id, translate (self, previous, self->block->op.outputs[feed].name));
    else if (node->op == &fb_op_argument)
      set_name (self, node->id, g_strdup (source ? source : ""));
    else if (node->op != &fb_op_output)
      add_copy (self, node, &symbols, index, fills);
  }
  FB_EACH (FbNode, node, self->block->nodes) {
    FbNode *copy = fb_node_is_port (node) ? NULL : self->added->pdata[next++];

    if (node->op == &fb_op_output)
      set_name (self, node->id, translate_or_unwire (self, fb_node_get_source (node, "x")));
    for (int i = 0; copy && i < node->n_wires; i++) {
      g_autofree char *source = translate_or_unwire (self, node->wires[i].source);

      fb_graph_set_source (self->graph, copy, node->wires[i].port, *source ? source : NULL);
    }
  }
}

static char *
lead_outside (const FbNode *node, const char *rest, gpointer data)
{
  const Dissolving *self = data;
  const char *inner = rest, *first = self->block->op.outputs[0].name;
  g_autofree char *prefix = NULL;

  if (node != self->instance)
    return NULL;
  if (*rest != '/')
    return translate_or_unwire (self, *rest ? rest + 1 : first);
  if (!fb_path_enter (node, &inner))
    return NULL;
  prefix = g_strdup_printf ("%s%.*s", node->id, (int)(inner - rest), rest);
  return translate (self, prefix, inner);
}

GPtrArray *
fb_graph_dissolve (FbGraph *graph, FbNode *instance, GError **error)
{
  g_auto (Dissolving) self = { graph,
                               instance->block,
                               instance,
                               NODE (instance)->typing,
                               g_ptr_array_new (),
                               g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free),
                               fb_graph_list_local_dims (graph),
                               g_string_new (NULL) };
  g_autoptr (Rewirings) rewirings = fb_rewirings_new (graph);
  g_autoptr (GPtrArray) others = NULL;
  g_autofree int *feeds = NULL;

  if (!check (&self, error))
    return NULL;
  feeds = g_new (int, fb_port_count (instance->op->inputs) + 1);
  fb_diagnostic_free (fb_instance_read_carry (instance, feeds));
  measure (&self);

  fb_graph_begin (graph, "Dissolve Block", NULL);
  for (guint i = 0; i < self.typing->passes->len; i++) {
    g_autofree char *previous = g_strdup (self.prefix->str);

    fb_prefix_append (g_string_truncate (self.prefix, 0), instance, self.typing, i);
    add_pass (&self, i, feeds, previous, rewirings->fills);
  }
  fb_rewirings_redirect (rewirings, TRUE, lead_outside, &self);
  fb_rewirings_apply (rewirings);
  fb_graph_swap (graph, NODE (instance), NULL, NULL);
  others = fb_block_list_instances (self.block);
  if (others->len == 0)
    fb_block_remove (self.block);
  fb_graph_end (graph);
  return g_steal_pointer (&self.added);
}

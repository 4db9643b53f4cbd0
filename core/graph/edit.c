#include "graph/private.h"

#include <string.h>

static gboolean
is_taken (GHashTable *names, const char *stem, guint number)
{
  g_autofree char *id = g_strdup_printf ("%s_%u", stem, number);

  return g_hash_table_contains (names, id);
}

char *
fb_make_name (GHashTable *names, const char *wanted)
{
  g_autoptr (GString) stem = g_string_new (NULL);
  g_autofree char *valid = g_utf8_make_valid (wanted, -1);
  guint taken = 1, vacant = 2;
  const char *suffix;

  for (const char *at = valid; *at; at = g_utf8_next_char (at)) {
    gsize length = stem->len;
    gunichar c = g_utf8_get_char (at);

    g_string_append_unichar (stem, c);
    if (!fb_check_id (stem->str + (c == '.' ? 0 : length), NULL))
      g_string_append_c (g_string_truncate (stem, length), '_');
  }
  if (stem->len == 0)
    g_string_append (stem, "node");
  if (!g_hash_table_contains (names, stem->str))
    return g_strdup (stem->str);

  suffix = strrchr (stem->str, '_');
  if (suffix && suffix > stem->str && suffix[1] && !suffix[1 + strspn (suffix + 1, "0123456789")])
    g_string_truncate (stem, suffix - stem->str);
  /* By doubling and halving, since thousands may be taken. */
  for (; is_taken (names, stem->str, vacant); vacant *= 2)
    taken = vacant;
  while (vacant - taken > 1) {
    guint middle = taken + (vacant - taken) / 2;

    *(is_taken (names, stem->str, middle) ? &taken : &vacant) = middle;
  }
  return g_strdup_printf ("%s_%u", stem->str, vacant);
}

char *
fb_graph_make_id (FbGraph *graph, const char *wanted)
{
  return fb_make_name (graph->by_id, wanted);
}

FbNode *
fb_graph_add (FbGraph *graph, const char *op, const char *id, JsonObject *attrs)
{
  g_autofree char *label = g_strdup_printf ("Add %s", op);
  Node *node = fb_graph_new_node (graph);

  if (attrs && json_object_get_size (attrs) == 0)
    g_clear_pointer (&attrs, json_object_unref);
  fb_graph_swap (graph, node,
                 fb_json_object ("id", fb_json_take_string (fb_graph_make_id (graph, id ? id : op)),
                                 "op", fb_json_string (op), "attrs", fb_json_from_object (attrs),
                                 NULL),
                 label);
  return &node->base;
}

/* Sets @key of the record, or of its @section if that is not NULL. */
static void
set_value (FbGraph *graph, FbNode *node, const char *section, const char *key, JsonNode *value,
           const char *label)
{
  JsonObject *holder = section ? fb_json_get_object (node->record, section) : node->record;

  if (node->removed || fb_json_same (value, fb_json_get (holder, key)))
    g_clear_pointer (&value, json_node_unref);
  else if (section)
    fb_graph_swap (graph, NODE (node), fb_record_with_entry (node->record, section, key, value),
                   label);
  else
    fb_graph_swap (graph, NODE (node), fb_record_with (node->record, key, value), label);
}

void
fb_graph_set_node_key (FbGraph *graph, FbNode *node, const char *key, JsonNode *value)
{
  g_autofree char *label = g_strdup_printf ("Set %s", key);

  set_value (graph, node, NULL, key, value, label);
}

void
fb_graph_set_attr (FbGraph *graph, FbNode *node, const char *name, JsonNode *value)
{
  g_autofree char *label = g_strdup_printf ("Set %s", name);

  set_value (graph, node, "attrs", fb_json_find_key (node->attrs, name), value, label);
}

void
fb_graph_set_bypass (FbGraph *graph, FbNode *node, gboolean bypass)
{
  set_value (graph, node, NULL, "bypass", bypass ? fb_json_bool (TRUE) : NULL, "Bypass");
}

void
fb_graph_move (FbGraph *graph, FbNode *node, double x, double y)
{
  gint64 position[] = { llround (CLAMP (x, -1e9, 1e9)), llround (CLAMP (y, -1e9, 1e9)) };

  if (!node->has_position || node->x != (double)position[0] || node->y != (double)position[1])
    set_value (graph, node, NULL, "position", fb_json_ints (position, 2), "Move");
}

void
fb_graph_set_source (FbGraph *graph, FbNode *to, const char *port, const char *source)
{
  set_value (graph, to, "inputs", fb_node_find_key (to, port), fb_json_string (source),
             source ? "Connect" : "Disconnect");
}

void
fb_graph_disconnect (FbGraph *graph, FbNode *to, const char *port)
{
  fb_graph_set_source (graph, to, port, NULL);
}

static gboolean
wire_from (FbGraph *graph, FbNode *from, const char *source, FbNode *to, const char *port,
           GError **error)
{
  if (fb_graph_depends_on (graph, from, to))
    return fb_fail (error, FB_ERROR_INVALID, "That wire would make a cycle: %s depends on %s.",
                    from->id, to->id);
  fb_graph_set_source (graph, to, port, source);
  return TRUE;
}

gboolean
fb_graph_connect (FbGraph *graph, FbNode *from, int from_slot, FbNode *to, const char *port,
                  GError **error)
{
  g_autofree char *source = NULL;

  fb_graph_bind (graph);
  if (fb_graph_find (graph, from->id) != from || !fb_check_id (from->id, NULL))
    return fb_fail (error, FB_ERROR_INVALID, "A node needs an id of its own to be wired from.");
  if (from_slot < 0 || from_slot >= (from->op ? fb_port_count (from->op->outputs) : 1))
    return fb_fail (error, FB_ERROR_INVALID, "%s has no such output.", from->id);
  source = fb_node_format_source (from, from_slot);
  return wire_from (graph, from, source, to, port, error);
}

gboolean
fb_graph_connect_source (FbGraph *graph, const char *source, FbNode *to, const char *port,
                         GError **error)
{
  int slot;
  FbNode *from = fb_graph_find_port (graph, source, &slot, error);

  if (from && fb_graph_split_path (graph, source))
    return wire_from (graph, fb_graph_resolve (graph, source, &slot), source, to, port, error);
  return from && fb_graph_connect (graph, from, slot, to, port, error);
}

static char *
find_free_input (const FbNode *node)
{
  const FbPort *ports = node->op ? node->op->inputs : FB_NO_PORTS;

  if (node->op && ports[0].name && !fb_node_get_wire (node, node->op->bypass))
    return fb_port_name (ports, node->op->bypass);
  for (int slot = 0; ports[0].variadic || ports[slot].name; slot++)
    if (!fb_node_get_wire (node, slot))
      return fb_port_name (ports, slot);
  return NULL;
}

gboolean
fb_graph_splice (FbGraph *graph, FbNode *node, FbNode *to, const char *port, GError **error)
{
  g_autofree char *input = find_free_input (node), *key = g_strdup (port);
  const char *source = fb_node_get_source (to, key);
  int slot = 0;
  FbNode *from = source ? fb_graph_resolve (graph, source, &slot) : NULL;
  guint mark;
  gboolean ok;

  if (!from)
    return fb_fail (error, FB_ERROR_INVALID, "Nothing is wired to %s of %s.", key, to->id);
  if (!input)
    return fb_fail (error, FB_ERROR_INVALID, "%s has no free input.", node->id);

  mark = fb_graph_begin_trial (graph, "Insert Node");
  ok = fb_graph_connect_source (graph, source, node, input, error)
       && fb_graph_connect (graph, node, 0, to, key, error);
  if (!ok)
    fb_graph_roll_back (graph, mark);
  fb_graph_end (graph);
  return ok;
}

/* What would flow through @wire if each of the @doomed handed on its input, or NULL. */
static char *
find_heir (const FbWire *wire, GHashTable *doomed)
{
  /* The count ends a walk round a cycle. */
  for (guint left = g_hash_table_size (doomed); wire; left--) {
    if (!g_hash_table_contains (doomed, wire->from))
      return g_strdup (wire->source);
    if (left == 0 || wire->from_slot != 0 || !wire->from->op)
      break;
    wire = fb_node_get_wire (wire->from, wire->from->op->bypass);
  }
  return NULL;
}

static char *
unwire_doomed (const FbNode *node, const char *rest, gpointer doomed)
{
  return g_hash_table_contains (doomed, node) ? g_strdup ("") : NULL;
}

/* Plans for the instances of @graph, whose port @node becomes @id, or goes for NULL. */
static void
follow_port (Rewirings *rewirings, const FbNode *node, const char *id)
{
  if (!fb_node_is_port (node) || NODE (node)->is_duplicate)
    return;
  fb_rewirings_rename_port (rewirings, node, id);
  fb_block_rename_carried (node->graph, node, id);
}

void
fb_graph_remove (FbGraph *graph, FbNode *const *nodes, guint n_nodes, gboolean rejoin)
{
  g_autoptr (GHashTable) doomed = g_hash_table_new (NULL, NULL);
  g_autoptr (GPtrArray) list = g_ptr_array_new (); /* @nodes may be the graph's own array */
  g_autoptr (Rewirings) rewirings = fb_rewirings_new (graph);

  fb_graph_link (graph);
  for (guint i = 0; i < n_nodes; i++)
    if (!nodes[i]->removed && g_hash_table_add (doomed, nodes[i]))
      g_ptr_array_add (list, nodes[i]);
  FB_EACH (FbNode, node, list)
    for (int i = 0; i < node->n_uses; i++) {
      const FbWire *use = node->uses[i];

      if (!g_hash_table_contains (doomed, use->to))
        fb_rewirings_add (rewirings, use->to, use->port, rejoin ? find_heir (use, doomed) : NULL);
    }
  fb_rewirings_redirect (rewirings, FALSE, unwire_doomed, doomed);

  fb_graph_begin (graph, "Delete", NULL);
  FB_EACH (FbNode, node, list)
    follow_port (rewirings, node, NULL);
  fb_rewirings_apply (rewirings);
  for (guint i = list->len; i > 0; i--)
    fb_graph_swap (graph, list->pdata[i - 1], NULL, NULL);
  fb_graph_end (graph);
}

typedef struct {
  const FbNode *node;
  const char *id;
} Renaming;

static char *
lead_to_renamed (const FbNode *node, const char *rest, gpointer data)
{
  const Renaming *renaming = data;

  return node == renaming->node ? g_strconcat (renaming->id, rest, NULL) : NULL;
}

gboolean
fb_graph_rename (FbGraph *graph, FbNode *node, const char *id, GError **error)
{
  g_autoptr (Rewirings) rewirings = fb_rewirings_new (graph);
  FbNode *holder = fb_graph_find (graph, id);
  Renaming renaming = { node, id };

  if (holder == node)
    return TRUE;
  if (!fb_check_id (id, error))
    return FALSE;
  if (holder)
    return fb_fail (error, FB_ERROR_INVALID, "Another node has the id %s.", id);

  fb_graph_link (graph);
  for (int i = 0; i < node->n_uses; i++)
    fb_rewirings_add (rewirings, node->uses[i]->to, node->uses[i]->port,
                      g_strconcat (id, node->uses[i]->source + strlen (node->id), NULL));
  fb_rewirings_redirect (rewirings, FALSE, lead_to_renamed, &renaming);
  fb_rewirings_redirect_fills (rewirings, FALSE, lead_to_renamed, &renaming);
  fb_graph_begin (graph, "Rename", NULL);
  follow_port (rewirings, node, id);
  set_value (graph, node, NULL, "id", fb_json_string (id), NULL);
  fb_rewirings_apply (rewirings);
  fb_graph_end (graph);
  return TRUE;
}

#include "document/replace.h"

/* A wire as it is to be made again, apart from the nodes' own memory, which each edit renews. */
typedef struct {
  FbNode *from, *to;
  int from_slot; /* -1 to leave it unwired */
  char *old_port, *port;
} Rewiring;

static void
clear_rewiring (gpointer data)
{
  g_free (((Rewiring *)data)->old_port);
  g_free (((Rewiring *)data)->port);
}

static gboolean
is_required (const FbPort *ports, int slot)
{
  return ports->variadic || (slot < fb_port_count (ports) && !ports[slot].optional);
}

static gboolean
has_wire_named (const FbNode *node, const char *port)
{
  for (int i = 0; i < node->n_wires; i++)
    if (g_str_equal (node->wires[i].port, port))
      return TRUE;
  return FALSE;
}

/* The required inputs that lose their name move to those of @op that are left, in order. */
static char *
map_input (const FbWire *wire, const FbOp *op)
{
  const FbNode *node = wire->to;
  int earlier = 0;

  if (fb_port_find (op->inputs, wire->port) >= 0)
    return g_strdup (wire->port);
  if (node->op && wire->slot >= 0 && !is_required (node->op->inputs, wire->slot))
    return NULL;
  for (const FbWire *other = node->wires; other < node->wires + node->n_wires; other++)
    earlier += fb_port_find (op->inputs, other->port) < 0
               && (other->slot < wire->slot || (other->slot == wire->slot && other < wire));
  for (int slot = 0; is_required (op->inputs, slot); slot++) {
    g_autofree char *name = fb_port_name (op->inputs, slot);

    if (!has_wire_named (node, name) && earlier-- == 0)
      return g_steal_pointer (&name);
  }
  return NULL;
}

static int
map_output (const FbWire *wire, const FbOp *op)
{
  if (wire->from_slot > 0)
    return fb_port_find (op->outputs, wire->from->op->outputs[wire->from_slot].name);
  return op->outputs->name ? 0 : -1;
}

static void
plan_wire (GArray *plan, const FbWire *wire, GHashTable *replaced, const FbOp *op)
{
  Rewiring step = { wire->from, wire->to, wire->from_slot, g_strdup (wire->port) };

  step.port =
    g_hash_table_contains (replaced, wire->to) ? map_input (wire, op) : g_strdup (wire->port);
  if (g_hash_table_contains (replaced, wire->from))
    step.from_slot = map_output (wire, op);
  /* One that names a path, or a node that is missing, can stay only as it is written. */
  else if (wire->from_slot < 0 && g_strcmp0 (step.port, step.old_port) == 0) {
    clear_rewiring (&step);
    return;
  }
  g_array_append_val (plan, step);
}

static gboolean
fits (const FbNode *node, const char *name, JsonNode *value, const FbOp *op)
{
  const FbAttr *old = node->op ? fb_attr_find (node->op->attrs, name) : NULL;
  const FbAttr *attr = fb_attr_find (op->attrs, name);

  if (!attr || (old && old->kind != attr->kind))
    return FALSE;
  return !attr->choices || g_strv_contains (attr->choices, fb_json_as_string (value, ""));
}

static void
replace (FbGraph *graph, FbNode *node, const FbOp *op, JsonObject *starter)
{
  g_autoptr (JsonObject) attrs = fb_json_copy (starter);
  gboolean named_after_op = *node->op_name && g_str_equal (node->id, node->op_name);

  /* Replacing an op by itself, as max_pool by avg_pool, asks for another mode. */
  FB_JSON_EACH_MEMBER (name, value, node->attrs)
    if (fits (node, name, value, op) && !(node->op == op && g_str_equal (name, "mode"))
        && !g_str_equal (name, "block"))
      fb_json_set (attrs, name, json_node_copy (value));
  fb_graph_set_node_key (graph, node, "op", fb_json_string (op->name));
  fb_graph_set_node_key (
    graph, node, "attrs",
    json_object_get_size (attrs) ? fb_json_from_object (json_object_ref (attrs)) : NULL);
  if (named_after_op && !fb_json_get (starter, "block"))
    fb_graph_rename (graph, node, op->name, NULL);
}

void
fb_replace_op (FbGraph *graph, GPtrArray *nodes, const FbOp *op, JsonObject *starter)
{
  g_autoptr (GHashTable) replaced = g_hash_table_new (NULL, NULL);
  g_autoptr (GArray) plan = g_array_new (FALSE, FALSE, sizeof (Rewiring));
  g_autofree char *label = g_strconcat ("Replace with ", op->name, NULL);

  g_array_set_clear_func (plan, clear_rewiring);
  FB_EACH (FbNode, node, nodes)
    g_hash_table_add (replaced, node);
  FB_EACH (FbNode, node, nodes) {
    for (int i = 0; i < node->n_wires; i++)
      plan_wire (plan, &node->wires[i], replaced, op);
    for (int i = 0; i < node->n_uses; i++)
      if (!g_hash_table_contains (replaced, node->uses[i]->to))
        plan_wire (plan, node->uses[i], replaced, op);
  }

  fb_graph_begin (graph, label, NULL);
  for (FB_IN (Rewiring, step, plan))
    fb_graph_disconnect (graph, step->to, step->old_port);
  FB_EACH (FbNode, node, nodes)
    replace (graph, node, op, starter);
  for (FB_IN (Rewiring, step, plan))
    if (step->from && step->port && step->from_slot >= 0)
      fb_graph_connect (graph, step->from, step->from_slot, step->to, step->port, NULL);
  fb_graph_end (graph);
}

#include "graph/expand.h"

#include "graph/flatten.h"
#include "graph/private.h"

typedef struct {
  const char *name;
  FbNode *node;
  int slot;
} Target;

/* What is known of each node, by its index. */
typedef struct {
  gboolean needed;
  FbValue *outputs[FB_MAX_OUTPUTS];
} Expansion;

static void
mark_needed (FbGraph *graph, GArray *targets, Expansion *nodes)
{
  for (guint i = 0; i < targets->len; i++)
    nodes[NODE (g_array_index (targets, Target, i).node)->index].needed = TRUE;
  for (guint i = graph->order->len; i > 0; i--) {
    FbNode *node = graph->order->pdata[i - 1];

    for (int w = 0; nodes[NODE (node)->index].needed && w < node->n_wires; w++)
      if (fb_wire_is_live (&node->wires[w]))
        nodes[NODE (node->wires[w].from)->index].needed = TRUE;
  }
}

static FbValue *
value_on (const FbWire *wire, const Expansion *nodes)
{
  return nodes[NODE (wire->from)->index].outputs[wire->from_slot];
}

static gboolean
expand_node (FbGraph *graph, FbNode *node, FbBuilder *b, Expansion *nodes, GError **error)
{
  FbValue **outputs = nodes[NODE (node)->index].outputs;
  g_autoptr (GArray) operands = NULL;
  g_autofree FbValue **inputs = NULL;
  FbOpNode described;

  if (node->bypass) {
    outputs[0] = value_on (fb_node_get_wire (node, node->op->bypass), nodes);
    return TRUE;
  }
  operands = g_array_new (FALSE, FALSE, sizeof (FbOperand));
  described = fb_graph_describe (graph, node, operands);
  inputs = g_new0 (FbValue *, MAX (described.n_inputs, fb_port_count (node->op->inputs)) + 1);
  for (int i = 0; i < node->n_wires; i++)
    inputs[node->wires[i].slot] = value_on (&node->wires[i], nodes);
  if (!fb_op_expand (&described, b, inputs, outputs, error))
    return FALSE;

  /* Its readers were inferred from the file as it was. */
  if (node->op == &fb_op_input && !fb_type_equal (&outputs[0]->type, fb_node_get_type (node, 0)))
    return fb_fail (error, FB_ERROR_INVALID, "%s: Its file has changed shape or dtype. Run again.",
                    node->id);
  return TRUE;
}

static FbProgram *
expand (FbGraph *graph, GArray *targets, GError **error)
{
  g_autoptr (GArray) storage = g_array_new (FALSE, TRUE, sizeof (Expansion));
  Expansion *nodes = (Expansion *)g_array_set_size (storage, graph->nodes->len)->data;
  g_autoptr (FbBuilder) b = fb_builder_new ();

  mark_needed (graph, targets, nodes);
  FB_EACH (FbNode, node, graph->order)
    if (nodes[NODE (node)->index].needed && !expand_node (graph, node, b, nodes, error))
      return NULL;
  FB_EACH (FbNode, node, graph->nodes) {
    const char *path = fb_node_get_updated (node);
    FbNode *input = path ? fb_graph_find (graph, path) : NULL;
    FbValue *old = input ? nodes[NODE (input)->index].outputs[0] : NULL;

    if (old) {
      old->prim->is_weight = FALSE;
      old->prim->params.is_updated = TRUE;
    }
  }
  for (guint i = 0; i < targets->len; i++) {
    const Target *target = &g_array_index (targets, Target, i);

    fb_builder_add_result (b, target->name,
                           nodes[NODE (target->node)->index].outputs[target->slot]);
  }
  return fb_builder_finish (b, fb_graph_get_tf32 (graph));
}

FbProgram *
fb_graph_expand (FbGraph *graph, GError **error)
{
  FbGraph *flat = fb_graph_get_flat (graph);
  g_autoptr (GPtrArray) outputs = fb_graph_list_outputs (flat);
  g_autoptr (GArray) targets = g_array_new (FALSE, FALSE, sizeof (Target));

  FB_EACH (FbNode, node, outputs)
    if (fb_node_get_type (node, 0))
      g_array_append_vals (targets, &(Target){ node->id, node, 0 }, 1);
  return expand (flat, targets, error);
}

/* The flat graph lacks the nodes without a value, so it is the document that says why. */
static gboolean
check_port (FbGraph *root, const char *source, GError **error)
{
  FbPlace place;
  int slot;

  if (!fb_graph_find_port (root, source, &slot, error)
      || !fb_graph_locate (root, source, &place, error))
    return FALSE;
  return fb_place_get_type (&place, slot)
         || fb_fail (error, FB_ERROR_INVALID, "%s has no value, since %s.", source,
                     place.state == FB_NODE_ERROR     ? "its node has an error"
                     : place.state == FB_NODE_WAITING ? "a node before it has an error"
                                                      : "its node does not give it just now");
}

FbProgram *
fb_graph_expand_ports (FbGraph *graph, const char *const *sources, GError **error)
{
  FbGraph *flat = fb_graph_get_flat (graph);
  g_autoptr (GArray) targets = g_array_new (FALSE, FALSE, sizeof (Target));

  for (; *sources; sources++) {
    Target target = { *sources };

    if (!check_port (graph->root, *sources, error)
        || !(target.node = fb_graph_find_port (flat, *sources, &target.slot, error)))
      return NULL;
    g_array_append_val (targets, target);
  }
  return expand (flat, targets, error);
}

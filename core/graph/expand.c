#include "graph/expand.h"

#include "graph/flatten.h"
#include "graph/gradients.h"
#include "graph/private.h"
#include "ir/gradient.h"

typedef struct {
  FbNode *node; /* or NULL */
  int slot;
} Port;

typedef struct {
  const char *name;
  Port port;
  Port y, dy; /* if it is the gradient by @port that is wanted */
} Target;

/* What is known of each node, by its index. */
typedef struct {
  gboolean needed;
  gboolean is_differentiated_by;
  FbValue *outputs[FB_MAX_OUTPUTS];
} Expansion;

static void
mark_needed (FbGraph *graph, GArray *targets, Expansion *nodes)
{
  for (FB_IN (Target, target, targets)) {
    const FbNode *ends[] = { target->y.node, target->dy.node };
    Expansion *own = &nodes[NODE (target->port.node)->index];

    own->needed = TRUE;
    own->is_differentiated_by |= target->y.node != NULL;
    for (gsize i = 0; i < G_N_ELEMENTS (ends) && ends[i]; i++)
      nodes[NODE (ends[i])->index].needed = TRUE;
  }
  for (guint i = graph->order->len; i > 0; i--) {
    FbNode *node = graph->order->pdata[i - 1];

    for (int w = 0; nodes[NODE (node)->index].needed && w < node->n_wires; w++)
      if (fb_wire_is_live (&node->wires[w])) {
        Expansion *source = &nodes[NODE (node->wires[w].from)->index];

        source->needed = TRUE;
        source->is_differentiated_by |= fb_node_is_grad (node) && node->wires[w].slot == FB_GRAD_X;
      }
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
    FbValue *x = value_on (fb_node_get_wire (node, node->op->bypass), nodes);

    /* The gradient by its wire is not that by the wire before it, which others may read. */
    fb_builder_set_node (b, node->id);
    outputs[0] = nodes[NODE (node)->index].is_differentiated_by
                   ? fb_reshape (b, x, x->type.rank, x->type.shape)
                   : x;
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

static FbValue *
value_at (Port port, const Expansion *nodes)
{
  return port.node ? nodes[NODE (port.node)->index].outputs[port.slot] : NULL;
}

static FbValue *
expand_target (FbBuilder *b, const Target *target, const Expansion *nodes)
{
  FbValue *value = value_at (target->port, nodes);

  if (!target->y.node)
    return value;
  fb_builder_set_node (b, target->port.node->id);
  return fb_gradient (b, value_at (target->y, nodes), value, value_at (target->dy, nodes));
}

static FbDiagnostic *
explain_obstacle (const FbObstacle *obstacle)
{
  const FbPrim *prim = obstacle->prim;
  FbDiagnostic *error = fb_diagnostic_new (
    FB_SEVERITY_ERROR, prim->node,
    prim->is_backward ? "Its %s has no gradient, so there is no second derivative for %s."
                      : "Its %s has no gradient, which %s needs.",
    fb_prim_name (prim), obstacle->asker);

  fb_diagnostic_set_fix (error, "Differentiate by a wire behind it, or write it with other ops.");
  return error;
}

static void
list_obstacles (FbBuilder *b, GPtrArray *errors)
{
  GArray *obstacles = fb_builder_get_obstacles (b);

  for (guint i = 0; errors && obstacles && i < obstacles->len; i++)
    g_ptr_array_add (errors, explain_obstacle (&g_array_index (obstacles, FbObstacle, i)));
}

/* @obstacles, unless NULL, gets an error for each gradient that cannot be had. */
static FbProgram *
expand (FbGraph *graph, GArray *targets, GPtrArray *obstacles, GError **error)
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
  for (FB_IN (Target, target, targets))
    fb_builder_add_result (b, target->name, expand_target (b, target, nodes));
  list_obstacles (b, obstacles);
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
      g_array_append_vals (targets, &(Target){ node->id, { node } }, 1);
  return expand (flat, targets, NULL, error);
}

GPtrArray *
fb_graph_find_obstacles (FbGraph *flat)
{
  g_autoptr (GArray) targets = g_array_new (FALSE, FALSE, sizeof (Target));
  GPtrArray *obstacles = fb_diagnostics_new ();

  FB_EACH (FbNode, node, flat->nodes)
    if (fb_node_is_grad (node) && fb_node_get_type (node, 0))
      g_array_append_vals (targets, &(Target){ node->id, { node } }, 1);

  g_autoptr (FbProgram) program G_GNUC_UNUSED = expand (flat, targets, obstacles, NULL);
  return obstacles;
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

static gboolean
find_port (FbGraph *graph, const char *source, Port *port, GError **error)
{
  if (!check_port (graph->root, source, error))
    return FALSE;
  port->node = fb_graph_find_port (fb_graph_get_flat (graph), source, &port->slot, error);
  return port->node != NULL;
}

static gboolean
find_float (FbGraph *graph, const char *source, Port *port, GError **error)
{
  FbDtype dtype;

  if (!find_port (graph, source, port, error))
    return FALSE;
  dtype = fb_node_get_type (port->node, port->slot)->dtype;
  return fb_dtype_is_float (dtype)
         || fb_fail (error, FB_ERROR_INVALID, "%s is %s, but only floats have gradients.", source,
                     fb_dtype_name (dtype));
}

static Port
port_behind (const FbNode *node, int slot)
{
  const FbWire *wire = fb_node_get_wire (node, slot);

  return wire ? (Port){ wire->from, wire->from_slot } : (Port){ NULL };
}

static gboolean
find_target (FbGraph *graph, const char *source, Target *target, GError **error)
{
  const char *mark = strchr (source, FB_GRADIENT_MARK);
  g_autofree char *wire = mark ? g_strndup (source, mark - source) : NULL;

  *target = (Target){ source };
  if (!mark)
    return find_port (graph, source, &target->port, error);
  if (!find_float (graph, wire, &target->port, error)
      || !find_float (graph, mark + 1, &target->y, error))
    return FALSE;
  if (fb_node_is_grad (target->y.node)) {
    target->dy = port_behind (target->y.node, FB_GRAD_DY);
    target->y = port_behind (target->y.node, FB_GRAD_Y);
  }
  return TRUE;
}

FbProgram *
fb_graph_expand_ports (FbGraph *graph, const char *const *sources, GError **error)
{
  g_autoptr (GArray) targets = g_array_new (FALSE, FALSE, sizeof (Target));
  g_autoptr (GPtrArray) obstacles = fb_diagnostics_new ();
  gboolean has_gradient = FALSE;

  for (; *sources; sources++) {
    Target target;

    if (!find_target (graph, *sources, &target, error))
      return NULL;
    has_gradient |= target.y.node != NULL;
    g_array_append_val (targets, target);
  }

  g_autoptr (FbProgram) program = expand (fb_graph_get_flat (graph), targets, obstacles, error);
  if (!program || !has_gradient || obstacles->len == 0)
    return g_steal_pointer (&program);

  g_autofree char *text = fb_diagnostic_format (obstacles->pdata[0]);
  fb_fail (error, FB_ERROR_INVALID, "%s", text);
  return NULL;
}

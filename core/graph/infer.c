/* One pass in order, over the nodes that were edited and those whose inputs then changed. */
#include "graph/file.h"
#include "graph/private.h"

#include <string.h>

gboolean
fb_wire_is_live (const FbWire *wire)
{
  return !wire->to->bypass || wire->slot == wire->to->op->bypass;
}

FbOpNode
fb_graph_describe (FbGraph *graph, const FbNode *node, GArray *inputs)
{
  int count = 0;

  for (int i = 0; i < node->n_wires; i++)
    count = MAX (count, node->wires[i].slot + 1);
  g_array_set_size (inputs, count);
  if (count > 0)
    memset (inputs->data, 0, count * sizeof (FbOperand));
  for (const FbWire *wire = node->wires; wire && wire < node->wires + node->n_wires; wire++)
    g_array_index (inputs, FbOperand, wire->slot) = NODE (wire->from)->outputs[wire->from_slot];
  return (FbOpNode){
    .op = node->op,
    .id = node->id,
    .attrs = node->attrs,
    .dims = graph->dims,
    .seed = graph->seed,
    .directory = graph->folder,
    .inputs = (FbOperand *)inputs->data,
    .n_inputs = count,
  };
}

static gboolean
is_waiting (const FbNode *node)
{
  for (int i = 0; i < node->n_wires; i++)
    if (fb_wire_is_live (&node->wires[i]) && node->wires[i].from->state != FB_NODE_VALID)
      return TRUE;
  return FALSE;
}

static FbDiagnostic *
check_wire (const FbWire *wire)
{
  const FbNode *node = wire->to, *from = wire->from;
  const FbWire *first = node->n_wires <= 16 ? fb_node_get_wire (node, wire->slot) : wire;
  FbDiagnostic *error;

  if (first != wire)
    error = fb_diagnostic_new (FB_SEVERITY_ERROR, node->id, "%s and %s are the same input.",
                               first->port, wire->port);
  else if (!fb_wire_is_live (wire) || fb_wire_get_type (wire))
    return NULL;
  else if (from->bypass) {
    error = fb_diagnostic_new (FB_SEVERITY_ERROR, node->id,
                               "%s reads %s, but %s is bypassed and has only its first output.",
                               wire->port, wire->source, from->id);
    fb_diagnostic_set_fix (error, "Remove the wire, or end the bypass.");
  } else {
    error = fb_diagnostic_new (FB_SEVERITY_ERROR, node->id,
                               "%s reads %s, but %s has no such output in its present mode.",
                               wire->port, wire->source, from->id);
    fb_diagnostic_set_fix (error, "Remove the wire, or change the attributes of %s.", from->id);
  }
  error->port = g_strdup (wire->port);
  return error;
}

static FbDiagnostic *
infer_bypass (const FbNode *node, FbOperand *outputs)
{
  const FbWire *wire = fb_node_get_wire (node, node->op->bypass);
  FbDiagnostic *error;

  if (wire) {
    outputs[0] = NODE (wire->from)->outputs[wire->from_slot];
    return NULL;
  }
  error =
    fb_diagnostic_new (FB_SEVERITY_ERROR, node->id, "It is bypassed, but has no input to hand on.");
  if (node->op->inputs[0].name) {
    error->port = fb_port_name (node->op->inputs, node->op->bypass);
    fb_diagnostic_set_fix (error, "Wire %s, or end the bypass.", error->port);
  } else
    fb_diagnostic_set_fix (error, "End the bypass.");
  return error;
}

static FbNodeState
infer_types (FbGraph *graph, FbNode *node, GArray *inputs, FbOperand *outputs)
{
  FbDiagnostic *error = NULL;

  if (NODE (node)->is_malformed)
    return FB_NODE_ERROR;
  if (node->diagnostics->len > 0
      && ((FbDiagnostic *)node->diagnostics->pdata[0])->severity == FB_SEVERITY_ERROR)
    g_ptr_array_remove_index (node->diagnostics, 0);
  if (is_waiting (node))
    return FB_NODE_WAITING;

  for (int i = 0; i < node->n_wires && !error; i++)
    error = check_wire (&node->wires[i]);
  if (!error && node->bypass)
    error = infer_bypass (node, outputs);
  else if (!error) {
    FbOpNode described = fb_graph_describe (graph, node, inputs);

    error = fb_op_infer (&described, outputs);
  }
  if (!error)
    return FB_NODE_VALID;
  error->severity = FB_SEVERITY_ERROR;
  g_ptr_array_insert (node->diagnostics, 0, error);
  return FB_NODE_ERROR;
}

static gboolean
same_operand (const FbOperand *a, const FbOperand *b)
{
  gsize size = a->type.rank * sizeof (gint64);

  return a->scalar == b->scalar && a->real == b->real && !signbit (a->real) == !signbit (b->real)
         && a->type.dtype == b->type.dtype && a->type.rank == b->type.rank
         && memcmp (a->type.shape, b->type.shape, size) == 0
         && memcmp (a->type.strides, b->type.strides, size) == 0;
}

/* Whether they differ from those that it had. */
static gboolean
store_outputs (Node *node, const FbOperand *outputs)
{
  int count = FB_MAX_OUTPUTS;
  gboolean differ = FALSE;

  while (count > 0 && outputs[count - 1].type.rank == 0)
    count--;
  if (count != node->n_outputs) {
    node->outputs = g_renew (FbOperand, node->outputs, count);
    node->n_outputs = count;
    differ = TRUE;
  }
  for (int i = 0; i < count; i++) {
    differ = differ || !same_operand (&node->outputs[i], &outputs[i]);
    node->outputs[i] = outputs[i];
  }
  return differ;
}

static void
infer_node (FbGraph *graph, Node *node, GArray *inputs)
{
  FbNode *base = &node->base;
  FbOperand outputs[FB_MAX_OUTPUTS] = { 0 };
  FbNodeState before = base->state;
  /* What readers are told of a missing output depends on more than types. */
  gboolean differs = node->needs_check;

  if (node->needs_check)
    fb_graph_check_node (graph, node);
  node->needs_check = node->needs_types = FALSE;
  base->state = infer_types (graph, base, inputs, outputs);
  if (base->state == FB_NODE_VALID)
    differs |= store_outputs (node, outputs);
  differs |= base->state != before;
  FB_EACH (FbDiagnostic, diagnostic, base->diagnostics)
    diagnostic->line = base->line;

  for (int i = 0; differs && i < base->n_uses; i++) {
    Node *reader = NODE (base->uses[i]->to);

    /* This also spares the reader that closes a cycle, which has had its turn. */
    reader->needs_types |= !reader->is_malformed;
  }
  if (differs || base->state == FB_NODE_ERROR) {
    fb_graph_note (graph, node);
    node->has_changed = TRUE;
  }
}

void
fb_graph_infer (FbGraph *graph)
{
  g_autoptr (GArray) inputs = NULL;

  if (!graph->needs_inference)
    return;
  graph->needs_inference = FALSE;
  inputs = g_array_new (FALSE, FALSE, sizeof (FbOperand));
  FB_EACH (Node, node, graph->order)
    if (node->needs_check || node->needs_types)
      infer_node (graph, node, inputs);
}

void
fb_graph_reload_files (FbGraph *graph)
{
  FB_EACH (Node, node, graph->nodes)
    if (node->base.op == &fb_op_input && fb_record_get_path (node->base.record)) {
      node->needs_types = graph->needs_inference = TRUE;
      graph->flags |= FB_CHANGE_RESULTS;
    }
  if (graph->n_open == 0)
    fb_graph_settle (graph);
}

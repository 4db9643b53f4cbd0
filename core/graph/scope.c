/* Infers one node, in the root or in a body. */
#include "graph/private.h"

#include <string.h>

gboolean
fb_wire_is_live (const FbWire *wire)
{
  return !wire->to->bypass || wire->slot == wire->to->op->bypass;
}

static FbDiagnostic *
explain_absent (const FbWire *wire, const FbNode *from)
{
  const char *id = wire->to->id;
  FbDiagnostic *error;

  if (from->bypass) {
    error = fb_diagnostic_new (FB_SEVERITY_ERROR, id,
                               "%s reads %s, but %s is bypassed and has only its first output.",
                               wire->port, wire->source, from->id);
    fb_diagnostic_set_fix (error, "Remove the wire, or end the bypass.");
  } else {
    error = fb_diagnostic_new (FB_SEVERITY_ERROR, id,
                               "%s reads %s, but %s has no such output in its present mode.",
                               wire->port, wire->source, from->id);
    fb_diagnostic_set_fix (error, "Remove the wire, or change the attributes of %s.", from->id);
  }
  return error;
}

/* Moves @spot to the end of the wire's path, and gives the slot that it names there, or -1. */
static int
follow_path (const FbWire *wire, Spot *spot, GError **error)
{
  const char *colon = strchr (wire->inner, ':');
  g_autofree char *why = NULL;
  int slot;

  if (!fb_spot_descend (spot, wire->inner, error))
    return -1;
  if (!colon && spot->node->base.op == &fb_op_output)
    return 0;
  slot = fb_node_find_output (&spot->node->base, wire->inner);
  if (slot < 0 && fb_node_has_ports (&spot->node->base)) {
    why = fb_explain_missing_output (&spot->node->base, colon ? colon + 1 : NULL);
    fb_fail (error, FB_ERROR_INVALID, "%s", why);
  }
  return slot;
}

const FbOperand *
fb_scope_read (const Scope *scope, const FbWire *wire, FbDiagnostic **error)
{
  Spot spot = { NODE (wire->from), fb_typing_of (scope->body, NODE (wire->from)) };
  g_autoptr (GError) problem = NULL;
  int slot = wire->inner ? follow_path (wire, &spot, error ? &problem : NULL) : wire->from_slot;
  const FbOperand *operand = fb_typing_get (spot.typing, slot);

  if (operand || !error || (spot.typing->state != FB_NODE_VALID && !spot.typing->is_whole))
    return operand;
  if (problem)
    *error = fb_diagnostic_new (FB_SEVERITY_ERROR, wire->to->id, "%s reads %s: %s", wire->port,
                                wire->source, problem->message);
  else if (spot.typing->state == FB_NODE_VALID)
    *error = explain_absent (wire, &spot.node->base);
  if (*error)
    (*error)->port = g_strdup (wire->port);
  return NULL;
}

/* Puts the operands on the live wires in the scope's inputs. FALSE if one has none. */
static gboolean
read_inputs (const Scope *scope, const FbNode *node, FbDiagnostic **error)
{
  g_autoptr (FbDiagnostic) first = NULL;
  int count = 0;

  for (int i = 0; i < node->n_wires; i++)
    count = MAX (count, node->wires[i].slot + 1);
  g_array_set_size (scope->inputs, count);
  if (count > node->n_wires || (count > 0 && node->bypass))
    memset (scope->inputs->data, 0, count * sizeof (FbOperand));
  for (int i = 0; i < node->n_wires; i++) {
    const FbWire *wire = &node->wires[i];
    g_autoptr (FbDiagnostic) problem = NULL;
    const FbOperand *operand =
      fb_wire_is_live (wire) ? fb_scope_read (scope, wire, &problem) : NULL;

    if (operand)
      g_array_index (scope->inputs, FbOperand, wire->slot) = *operand;
    else if (fb_wire_is_live (wire) && !problem)
      return FALSE;
    else if (!first)
      first = g_steal_pointer (&problem);
  }
  if (!first)
    return TRUE;
  *error = g_steal_pointer (&first);
  return FALSE;
}

static FbOpNode
describe (const Scope *scope, const FbNode *node)
{
  return (FbOpNode){
    .op = node->op,
    .id = node->id,
    .prefix = scope->prefix,
    .attrs = NODE (node)->shared_attrs,
    .dims = scope->dims,
    .seed = scope->graph->root->seed,
    .directory = scope->graph->root->folder,
    .inputs = (FbOperand *)scope->inputs->data,
    .n_inputs = (int)scope->inputs->len,
  };
}

FbOpNode
fb_graph_describe (FbGraph *graph, const FbNode *node, GArray *inputs)
{
  Scope scope = { graph, .dims = graph->dims, .inputs = inputs };
  g_autoptr (FbDiagnostic) error = NULL;

  read_inputs (&scope, node, &error);
  return describe (&scope, node);
}

static FbDiagnostic *
infer_bypass (const Scope *scope, const FbNode *node, FbOperand *outputs)
{
  FbDiagnostic *error;

  if (fb_node_get_wire (node, node->op->bypass)) {
    outputs[0] = g_array_index (scope->inputs, FbOperand, node->op->bypass);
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

static guint
hash_call (const Node *node, GArray *inputs)
{
  guint64 hash = (guintptr)node->base.op * 31 + (guintptr)node->signature;

  for (FB_IN (FbOperand, operand, inputs))
    for (int axis = 0; axis < operand->type.rank; axis++)
      hash = hash * 31 + operand->type.shape[axis];
  return (hash * 0x9e3779b97f4a7c15) >> 40;
}

static gboolean
same_call (const Scope *scope, const Node *node, const Node *model)
{
  const FbWire *x = node->base.wires, *y = model->base.wires;

  if (!node->signature || node->signature != model->signature || node->base.op != model->base.op
      || node->base.n_wires != model->base.n_wires)
    return FALSE;
  for (int i = 0; i < node->base.n_wires; i++)
    if (x[i].slot != y[i].slot
        || !fb_operand_same (&g_array_index (scope->inputs, FbOperand, x[i].slot),
                             fb_scope_read (scope, &y[i], NULL)))
      return FALSE;
  /* A file's tensor may be found by the node's id. */
  return node->base.op != &fb_op_input || !fb_record_get_path (node->base.record);
}

static FbDiagnostic *
infer_op (Scope *scope, const Node *node, FbOperand *outputs)
{
  const Node **model =
    scope->models ? &scope->models[hash_call (node, scope->inputs) % N_MODELS] : NULL;
  g_autoptr (JsonObject) attrs = scope->is_generic
                                   ? fb_input_get_generic_attrs (&node->base)
                                   : fb_input_get_attrs (&node->base, scope->prefix);
  FbOpNode described = describe (scope, &node->base);
  FbDiagnostic *error;

  if (model && *model && same_call (scope, node, *model)) {
    memcpy (outputs, (*model)->own.outputs, (*model)->own.n_outputs * sizeof *outputs);
    return NULL;
  }
  described.attrs = attrs ? attrs : described.attrs;
  if (!(error = fb_op_infer (&described, outputs)) && model)
    *model = node;
  /* A block's output is no result, and hands on what it gets. */
  if (!error && described.inputs && fb_node_is_port (&node->base))
    outputs[0] = described.inputs[0];
  return error;
}

static void
store_outputs (Typing *typing, const FbOperand *outputs, int count)
{
  while (count > 0 && outputs[count - 1].type.rank == 0)
    count--;
  typing->state = count > 0 ? FB_NODE_VALID : FB_NODE_WAITING;
  typing->n_outputs = count;
  typing->outputs = g_memdup2 (outputs, count * sizeof *outputs);
}

static void
infer_plain (Scope *scope, const Node *node, Typing *typing)
{
  const FbNode *base = &node->base;
  FbOperand outputs[FB_MAX_OUTPUTS];
  FbDiagnostic *error = NULL;

  for (int slot = 0; slot < FB_MAX_OUTPUTS; slot++)
    outputs[slot].type.rank = 0;
  if (read_inputs (scope, base, &error))
    error = base->bypass ? infer_bypass (scope, base, outputs) : infer_op (scope, node, outputs);
  if (error)
    fb_typing_report (typing, error);
  else
    store_outputs (typing, outputs, FB_MAX_OUTPUTS);
  if (base->op == &fb_op_input && !error && fb_node_is_weight (base))
    typing->parameters = fb_type_count (&outputs[0].type);
}

void
fb_scope_infer (Scope *scope, const Node *node, Typing *typing)
{
  const FbNode *base = &node->base;
  FbDiagnostic *first;

  if (node->is_malformed)
    typing->state = FB_NODE_ERROR;
  else if (base->block && !base->bypass)
    fb_instance_infer (scope, node, typing);
  else if (base->op == &fb_op_argument && scope->body && !base->bypass
           && (!base->attrs || json_object_get_size (base->attrs) == 0))
    store_outputs (typing, &scope->arguments[node->port_slot], 1);
  else
    infer_plain (scope, node, typing);

  first = typing->diagnostics && typing->diagnostics->len ? typing->diagnostics->pdata[0] : NULL;
  if (first && g_strcmp0 (first->node, base->id) == 0)
    first->line = base->line;
}

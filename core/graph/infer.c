/* One pass in order, over the nodes that were edited and those whose inputs then changed. */
#include "graph/file.h"
#include "graph/private.h"

#include <string.h>

#define LONGEST_SIGNATURE 256
#define N_MODELS 512

typedef struct {
  FbGraph *graph;
  GArray *inputs; /* of FbOperand */
  /* Valid nodes of this pass, by hash. A large graph repeats its layers, and a node with the same
   * op, attributes and operands as one of these takes its types without asking the op. */
  const Node *models[N_MODELS];
} Pass;

void
fb_graph_attrs_changed (FbGraph *graph, Node *node)
{
  static const char no_attrs[] = "";
  g_autoptr (GString) text = g_string_new (NULL);
  JsonNode *attrs = fb_json_get (node->base.record, "attrs");
  gpointer key = attrs ? NULL : (gpointer)no_attrs, first = attrs;

  if (attrs && fb_json_append_within (text, attrs, LONGEST_SIGNATURE)
      && !g_hash_table_lookup_extended (graph->signatures, text->str, &key, &first))
    g_hash_table_insert (graph->signatures, key = g_strdup (text->str),
                         first = json_node_copy (attrs));
  node->signature = key;
  node->shared_attrs = fb_json_as_object (first);
  node->needs_types = graph->needs_inference = TRUE;
}

/* Adds the names that @a has, and @b lacks or gives another value. */
static void
list_differences (GPtrArray *names, const FbDims *a, const FbDims *b)
{
  for (const char *const *name = fb_dims_names (a); *name; name++) {
    FbFraction x, y;

    if (!fb_dims_get (a, *name, &x) || !fb_dims_get (b, *name, &y) || fb_fraction_compare (x, y))
      g_ptr_array_add (names, (char *)*name);
  }
}

void
fb_graph_dims_changed (FbGraph *graph, const FbDims *old)
{
  g_autoptr (GPtrArray) names = g_ptr_array_new ();

  list_differences (names, old, graph->dims);
  list_differences (names, graph->dims, old);
  if (names->len == 0)
    return;
  graph->needs_inference = TRUE;
  FB_EACH (Node, node, graph->nodes) {
    /* An error may suggest a dimension that the node does not mention. */
    node->needs_types |= !node->signature || node->base.state == FB_NODE_ERROR;
    for (guint i = 0; i < names->len && !node->needs_types; i++)
      node->needs_types = strstr (node->signature, names->pdata[i]) != NULL;
  }
}

static const FbOperand *
operand_on (const FbWire *wire)
{
  return &NODE (wire->from)->outputs[wire->from_slot];
}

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
    g_array_index (inputs, FbOperand, wire->slot) = *operand_on (wire);
  return (FbOpNode){
    .op = node->op,
    .id = node->id,
    .attrs = NODE (node)->shared_attrs,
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

  FbDiagnostic *error;

  if (!fb_wire_is_live (wire) || fb_wire_get_type (wire))
    return NULL;
  if (from->bypass) {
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
    outputs[0] = *operand_on (wire);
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

static gboolean
same_operand (const FbOperand *a, const FbOperand *b)
{
  gsize size = a->type.rank * sizeof (gint64);

  return a->scalar == b->scalar && a->real == b->real && !signbit (a->real) == !signbit (b->real)
         && a->type.dtype == b->type.dtype && a->type.rank == b->type.rank
         && memcmp (a->type.shape, b->type.shape, size) == 0
         && memcmp (a->type.strides, b->type.strides, size) == 0;
}

static guint
hash_call (const Node *node)
{
  guint64 hash = (guintptr)node->base.op * 31 + (guintptr)node->signature;

  for (int i = 0; i < node->base.n_wires; i++) {
    const FbType *type = &operand_on (&node->base.wires[i])->type;

    for (int axis = 0; axis < type->rank; axis++)
      hash = hash * 31 + type->shape[axis];
  }
  return (hash * 0x9e3779b97f4a7c15) >> 40;
}

static gboolean
same_call (const Node *a, const Node *b)
{
  const FbWire *x = a->base.wires, *y = b->base.wires;

  if (!a->signature || a->signature != b->signature || a->base.op != b->base.op
      || a->base.n_wires != b->base.n_wires)
    return FALSE;
  for (int i = 0; i < a->base.n_wires; i++)
    if (x[i].slot != y[i].slot || !same_operand (operand_on (&x[i]), operand_on (&y[i])))
      return FALSE;
  return TRUE;
}

static FbDiagnostic *
infer_op (Pass *pass, const Node *node, FbOperand *outputs)
{
  const Node **model = &pass->models[hash_call (node) % N_MODELS];
  FbDiagnostic *error;
  FbOpNode described;

  if (*model && same_call (node, *model)) {
    memcpy (outputs, (*model)->outputs, (*model)->n_outputs * sizeof *outputs);
    return NULL;
  }
  described = fb_graph_describe (pass->graph, &node->base, pass->inputs);
  if (!(error = fb_op_infer (&described, outputs)))
    *model = node;
  return error;
}

static FbNodeState
infer_types (Pass *pass, FbNode *node, FbOperand *outputs)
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
  else if (!error)
    error = infer_op (pass, NODE (node), outputs);
  if (!error)
    return FB_NODE_VALID;
  error->severity = FB_SEVERITY_ERROR;
  g_ptr_array_insert (node->diagnostics, 0, error);
  return FB_NODE_ERROR;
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
infer_node (Pass *pass, Node *node)
{
  FbGraph *graph = pass->graph;
  FbNode *base = &node->base;
  FbOperand outputs[FB_MAX_OUTPUTS];
  FbNodeState before = base->state;
  /* What readers are told of a missing output depends on more than types. */
  gboolean differs = node->needs_check;

  for (int slot = 0; slot < FB_MAX_OUTPUTS; slot++)
    outputs[slot].type.rank = 0;
  if (node->needs_check)
    fb_graph_check_node (graph, node);
  node->needs_check = node->needs_types = FALSE;
  base->state = infer_types (pass, base, outputs);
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
  Pass pass = { graph };

  if (!graph->needs_inference)
    return;
  graph->needs_inference = FALSE;
  pass.inputs = g_array_new (FALSE, FALSE, sizeof (FbOperand));
  FB_EACH (Node, node, graph->order)
    if (node->needs_check || node->needs_types)
      infer_node (&pass, node);
  g_array_unref (pass.inputs);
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

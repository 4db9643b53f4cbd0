/* What one pass of a repeat hands to the next. */
#include "graph/private.h"

static FbDiagnostic *
refuse_carried (const FbNode *node, const char *what, const char *name, const FbPort *ports)
{
  g_autoptr (GPtrArray) names = fb_list_ports (ports);
  g_autofree char *shown = fb_format_excerpt (name), *list = fb_format_list (NAMES (names), "and");
  FbDiagnostic *error = fb_node_error (node, "carry names \"%s\", but %s has no such %s.", shown,
                                       node->block->name, what);

  error->attr = g_strdup ("carry");
  fb_diagnostic_set_fix (error, "It has %s.", *list ? list : "none");
  return error;
}

FbDiagnostic *
fb_instance_read_carry (const FbNode *node, int *feeds)
{
  JsonObject *carry = fb_json_as_object (fb_node_get_attr (node, "carry"));
  const FbOp *op = node->op;

  for (int slot = 0; op->inputs[slot].name; slot++)
    feeds[slot] = slot == 0 && !carry && op->outputs[0].name ? 0 : -1;
  FB_JSON_EACH_MEMBER (argument, value, carry) {
    g_autofree char *written = fb_json_as_string (value, NULL) ? NULL : fb_json_excerpt (value);
    const char *output = fb_json_as_string (value, written);
    int slot = fb_port_find (op->inputs, argument);

    if (slot < 0)
      return refuse_carried (node, "argument", argument, op->inputs);
    if ((feeds[slot] = fb_port_find (op->outputs, output)) < 0)
      return refuse_carried (node, "output", output, op->outputs);
  }
  return NULL;
}

const FbOperand *
fb_body_get_output (const Body *body, int slot)
{
  return fb_typing_get (fb_typing_of (body, body->block->outputs->pdata[slot]), 0);
}

static FbDiagnostic *
refuse_type (const FbNode *node, int slot, int feed, const FbType *argument, const FbType *given)
{
  const FbOp *op = node->op;
  g_autofree char *wanted = fb_type_format (argument);
  g_autofree char *found = fb_type_format (given);
  FbDiagnostic *error = fb_node_error (
    node, "the output %s of %s is %s, but feeds its argument %s in the next pass, which is %s.",
    op->outputs[feed].name, node->block->name, found, op->inputs[slot].name, wanted);

  error->attr = g_strdup ("carry");
  fb_diagnostic_set_fix (error, "Give both one dtype and shape, or carry other ports.");
  return error;
}

FbDiagnostic *
fb_instance_carry (const FbNode *node, const Body *body, const int *feeds, FbOperand *arguments,
                   gboolean *changed)
{
  static const FbOperand waiting;

  *changed = FALSE;
  for (int slot = 0; node->op->inputs[slot].name; slot++) {
    const FbOperand *next = feeds[slot] < 0 ? NULL : fb_body_get_output (body, feeds[slot]);
    FbOperand *argument = &arguments[slot];

    if (feeds[slot] < 0)
      continue;
    if (next && argument->type.rank > 0
        && (next->type.dtype != argument->type.dtype
            || !fb_type_same_shape (&next->type, &argument->type)))
      return refuse_type (node, slot, feeds[slot], &argument->type, &next->type);
    *changed |= !fb_operand_same (argument, next ? next : &waiting);
    *argument = next ? *next : waiting;
  }
  return NULL;
}

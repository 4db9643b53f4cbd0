#include "base/error.h"
#include "ir/gradient.h"
#include "ops/call.h"

/* @name is in lower case. Testing its first letter here saves most of the calls. */
static gboolean
is_named (const char *text, const char *name)
{
  return (*text | ' ') == *name && g_ascii_strcasecmp (text, name) == 0;
}

const FbOp *
fb_op_find (const char *name)
{
  for (const FbOp *const *op = fb_ops; *op; op++)
    if (is_named (name, (*op)->name))
      return *op;
  return NULL;
}

const FbAttr *
fb_attr_find (const FbAttr *attrs, const char *name)
{
  for (; attrs->name; attrs++)
    if (is_named (name, attrs->name))
      return attrs;
  return NULL;
}

int
fb_port_count (const FbPort *ports)
{
  int count = 0;

  while (ports[count].name)
    count++;
  return count;
}

int
fb_port_find (const FbPort *ports, const char *name)
{
  if (ports->variadic) {
    guint64 slot;
    if (!g_str_has_prefix (name, ports->name))
      return -1;
    const char *digits = name + strlen (ports->name);
    gboolean padded = digits[0] == '0' && digits[1];
    return !padded && g_ascii_string_to_unsigned (digits, 10, 0, 99999, &slot, NULL) ? (int)slot
                                                                                     : -1;
  }
  for (int slot = 0; ports[slot].name; slot++)
    if (g_str_equal (name, ports[slot].name))
      return slot;
  return -1;
}

char *
fb_port_name (const FbPort *ports, int slot)
{
  return ports->variadic ? g_strdup_printf ("%s%d", ports->name, slot)
                         : g_strdup (ports[slot].name);
}

static void
call_clear (FbCall *call)
{
  g_clear_pointer (&call->problem, fb_diagnostic_free);
  g_clear_pointer (&call->texts, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (FbCall, call_clear)

static gboolean
check_inputs (FbCall *call)
{
  const FbPort *ports = call->node->op->inputs;
  int count = fb_port_count (ports);

  for (int slot = 0; ports->variadic && slot < call->node->n_inputs; slot++)
    if (fb_in (call, slot))
      count = slot + 1;
  for (int slot = 0; slot < count; slot++)
    if (!fb_in (call, slot) && (ports->variadic || !ports[slot].optional))
      return fb_refuse_input (call, slot, "Wire a tensor to it.", "the input %s is not wired.",
                              fb_say_port (call, slot));
  return TRUE;
}

static gboolean
infer (FbCall *call)
{
  const FbOp *op = call->node->op;

  memset (call->out, 0, FB_MAX_OUTPUTS * sizeof *call->out);
  if (!fb_args_read (call, op->attrs, call->node->attrs, op->name, NULL, call->args)
      || !check_inputs (call) || !op->infer (call)) {
    memset (call->out, 0, FB_MAX_OUTPUTS * sizeof *call->out);
    return FALSE;
  }
  if (fb_attr_find (op->attrs, "dtype") && fb_arg (call, "dtype")->written) {
    FbType *y = &call->out[0].type, usual = *y;

    y->dtype = fb_arg (call, "dtype")->whole;
    if (fb_dtype_is_packed (y->dtype) != fb_dtype_is_packed (usual.dtype))
      fb_type_follow (y, &usual);
  }
  return TRUE;
}

FbDiagnostic *
fb_op_infer (const FbOpNode *node, FbOperand *outputs)
{
  g_auto (FbCall) call = { .node = node, .out = outputs };

  return infer (&call) ? NULL : g_steal_pointer (&call.problem);
}

/* A float scalar is an f32 by itself, but loses no digits beside an f64 tensor. */
static void
widen_scalars (FbCall *call, FbBuilder *b, FbValue **in)
{
  const FbOpNode *node = call->node;

  if (fb_call_promote (call, 0, node->n_inputs - 1) != FB_F64)
    return;
  for (int slot = 0; slot < node->n_inputs; slot++)
    if (in[slot] && node->inputs[slot].scalar == FB_SCALAR_FLOAT) {
      in[slot] = fb_set_surrogate (b, fb_real (b, FB_F64, node->inputs[slot].real), in[slot]);
      in[slot]->type = node->inputs[slot].type;
      in[slot]->type.dtype = FB_F64;
    }
}

gboolean
fb_op_expand (const FbOpNode *node, FbBuilder *b, FbValue *const *inputs, FbValue **outputs,
              GError **error)
{
  const FbOp *op = node->op;
  FbOperand types[FB_MAX_OUTPUTS];
  g_auto (FbCall) call = { .node = node, .out = types };
  g_autofree FbValue **in =
    g_new0 (FbValue *, MAX (node->n_inputs, fb_port_count (op->inputs)) + 1);

  memset (outputs, 0, FB_MAX_OUTPUTS * sizeof *outputs);
  for (int slot = 0; slot < node->n_inputs; slot++)
    in[slot] = fb_in (&call, slot) ? inputs[slot] : NULL;
  fb_builder_set_node (b, node->id);
  if (infer (&call)) {
    for (int slot = 0; slot < node->n_inputs && !op->takes_storage; slot++)
      if (in[slot])
        in[slot] = fb_convert (b, in[slot], fb_dtype_unpacked (in[slot]->type.dtype), FALSE);
    widen_scalars (&call, b, in);
    op->expand (&call, b, in, outputs);
  }
  if (call.problem)
    return fb_fail (error, FB_ERROR_INVALID, "%s: %s", node->id, call.problem->message);

  for (int slot = 0; slot < FB_MAX_OUTPUTS && types[slot].type.rank; slot++) {
    FbValue *value = outputs[slot];
    /* A view's source has been settled already, and a source needs no rounding. */
    if (slot == 0 && op->inputs->name && value->base == value)
      value = fb_settle (&call, b, value);
    outputs[slot] = fb_arrange (b, value, &types[slot].type);
    if (op->outputs->name)
      fb_builder_set_port (b, outputs[slot], op->outputs[slot].name);
  }
  return TRUE;
}

/* Infers an instance: each pass gets a body, and hands its carried outputs to the next. */
#include "graph/private.h"

typedef struct {
  Scope *scope;
  const FbNode *node;
  FbGraph *block;
  Typing *typing;
  gint64 n_passes;
  int n_arguments;
  FbOperand *arguments;
  int *feeds;
  GHashTable *seen; /* the diagnostics that earlier passes gave */
} Instance;

static void
instance_clear (Instance *self)
{
  g_free (self->arguments);
  g_free (self->feeds);
  g_clear_pointer (&self->seen, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Instance, instance_clear)

G_GNUC_PRINTF (3, 4)
static FbDiagnostic *
error_in (const FbNode *node, const char *attr, const char *format, ...)
{
  FbDiagnostic *error;
  va_list args;

  va_start (args, format);
  error = fb_diagnostic_new_valist (FB_SEVERITY_ERROR, node->id, format, args);
  va_end (args);
  error->attr = g_strdup (attr);
  return error;
}

/* An argument whose wire waits is left without a type, and the nodes that need it wait too. */
static FbDiagnostic *
read_arguments (Instance *self)
{
  const FbNode *node = self->node;
  g_autofree gboolean *is_wired = g_new0 (gboolean, self->n_arguments + 1);
  FbDiagnostic *error = NULL;

  for (int i = 0; i < node->n_wires; i++) {
    const FbOperand *operand = fb_scope_read (self->scope, &node->wires[i], error ? NULL : &error);

    is_wired[node->wires[i].slot] = TRUE;
    if (operand)
      self->arguments[node->wires[i].slot] = *operand;
  }
  for (int slot = 0; slot < self->n_arguments && !error; slot++)
    if (!is_wired[slot]) {
      error = error_in (node, NULL, "the input %s is not wired.", node->op->inputs[slot].name);
      error->port = g_strdup (node->op->inputs[slot].name);
      fb_diagnostic_set_fix (error, "Wire a tensor to it.");
    }
  return error;
}

/* Where no repeat encloses the instance, `pass` in its dimensions is its own. */
static FbDiagnostic *
read_given (const Instance *self, gint64 pass, FbDims **given)
{
  JsonObject *written = fb_json_as_object (fb_node_get_attr (self->node, "dims"));
  const FbDims *dims = self->scope->dims;
  g_autoptr (FbDims) with_pass = NULL;

  if (!written)
    return NULL;
  if (pass >= 0 && !fb_dims_get (dims, FB_PASS, NULL)) {
    dims = with_pass = fb_dims_new_within (dims);
    fb_dims_set (with_pass, FB_PASS, (FbFraction){ pass, 1 });
  }
  *given = fb_dims_new ();
  FB_JSON_EACH_MEMBER (name, value, written) {
    g_autoptr (GError) error = NULL;
    FbFraction exact;

    if (!fb_dims_check_name (name, &error))
      return error_in (self->node, "dims", "dims: %s", error->message);
    if (!fb_expr_read_fraction (value, dims, &exact, &error))
      return error_in (self->node, "dims", "dims: %s has no value: %s", name, error->message);
    fb_dims_set (*given, name, exact);
  }
  return NULL;
}

static void
add_pass (Instance *self, Body *body)
{
  Typing *typing = self->typing;

  g_ptr_array_add (typing->passes, body);
  fb_size_add (&typing->size, body->size, 1);
  typing->parameters += MIN (body->parameters, G_MAXINT64 - typing->parameters);
}

/* The generic body, unless the pass turns out to need its own. */
static Body *
get_body (FbGraph *block, const FbDims *given, Scope inner)
{
  Scope generic = inner;
  Size before = *inner.tally;
  g_autoptr (GString) path = NULL;
  Body *body;

  generic.is_generic = TRUE;
  body = fb_body_get (block, given, &generic);
  if (!body || inner.is_generic || !block->traits.reads_path
      || fb_body_confirm (body, path = g_string_new (inner.prefix)))
    return body;
  fb_body_unref (body);
  *inner.tally = before;
  return fb_body_get (block, given, &inner);
}

static FbDiagnostic *
infer_pass (Instance *self, guint index)
{
  const Scope *scope = self->scope;
  Typing *typing = self->typing;
  g_autoptr (GString) prefix = g_string_new (scope->prefix);
  gsize outer_length = prefix->len;
  Scope inner = { .pass = typing->repeats ? typing->first + index : scope->pass,
                  .is_generic = scope->is_generic,
                  .arguments = self->arguments,
                  .tally = scope->tally,
                  .inputs = scope->inputs };
  g_autoptr (FbDims) given = NULL;
  FbDiagnostic *error = read_given (self, inner.pass, &given);
  Body *body;

  fb_prefix_append (prefix, self->node, typing, index);
  inner.prefix = prefix->str;
  if (error || !(body = get_body (self->block, given, inner)))
    return error;
  add_pass (self, body);
  if (body->diagnostics->len == 0)
    return NULL;
  if (!self->seen) {
    self->seen = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
    typing->diagnostics = fb_diagnostics_new ();
  }
  fb_diagnostics_lift (typing->diagnostics, body->diagnostics, self->node->id,
                       prefix->str + outer_length, self->seen);
  return NULL;
}

static FbDiagnostic *
infer_passes (Instance *self)
{
  const Traits *traits = &self->block->traits;
  gboolean differ = traits->reads_pass || (traits->reads_path && !self->scope->is_generic)
                    || (self->n_passes > 1 && fb_node_mentions (self->node, FB_PASS));
  GPtrArray *passes = self->typing->passes =
    g_ptr_array_new_with_free_func ((GDestroyNotify)fb_body_unref);
  FbDiagnostic *error = infer_pass (self, 0);

  while (!error && passes->len < self->n_passes && !fb_size_is_over (*self->scope->tally)) {
    Body *last = passes->pdata[passes->len - 1];
    gboolean changed;

    if ((error = fb_instance_carry (self->node, last, self->feeds, self->arguments, &changed)))
      break;
    if (changed || differ)
      error = infer_pass (self, passes->len);
    else {
      add_pass (self, fb_body_ref (last));
      fb_size_add (self->scope->tally, last->size, 1);
    }
  }
  return error;
}

static void
hand_out (const Instance *self)
{
  Typing *typing = self->typing;
  const Body *last = typing->passes->pdata[typing->passes->len - 1];

  typing->is_whole = TRUE;
  typing->state = FB_NODE_VALID;
  typing->n_outputs = (int)self->block->outputs->len;
  typing->outputs = g_new0 (FbOperand, typing->n_outputs);
  for (int slot = 0; slot < typing->n_outputs; slot++)
    if (fb_body_get_output (last, slot))
      typing->outputs[slot] = *fb_body_get_output (last, slot);
    else
      typing->state = FB_NODE_WAITING;
}

static FbDiagnostic *
check_nesting (const FbNode *node)
{
  const FbGraph *block = node->block;
  FbDiagnostic *error;

  if (block->cycle) {
    error = error_in (node, "block", "%s", block->cycle);
    fb_diagnostic_set_fix (error,
                           "Remove one of those instances. To run a block again, repeat it.");
    return error;
  }
  if (block->levels > FB_MAX_LEVELS)
    return error_in (node, "block",
                     "The block %s nests blocks %u levels deep, and the limit is %d.", block->name,
                     block->levels, FB_MAX_LEVELS);
  return NULL;
}

static FbDiagnostic *
read_attrs (Instance *self)
{
  FbOpNode described = { &fb_op_block, self->node->id, .attrs = self->node->attrs,
                         .dims = self->scope->dims };
  FbDiagnostic *error = fb_op_read_instance (&described, &self->n_passes, &self->typing->first);

  self->typing->repeats = self->n_passes > 0;
  self->n_passes = MAX (self->n_passes, 1);
  return error ? error : fb_instance_read_carry (self->node, self->feeds);
}

/* Counts what the definition must at least expand to, so that most refusals take no inference. */
static gboolean
may_fit (const Instance *self)
{
  Size least = *self->scope->tally;

  fb_size_add (&least, self->block->least_size, self->n_passes);
  if (fb_size_is_over (least))
    *self->scope->tally = least;
  return !fb_size_is_over (least);
}

static void
refuse_size (const Instance *self)
{
  FbDiagnostic *error =
    error_in (self->node, self->typing->repeats ? "repeat" : "block",
              "With the block %s the graph would expand to more than %s, which is the limit.",
              self->block->name,
              self->scope->tally->nodes > FB_MAX_NODES ? "100,000 nodes"
                                                       : "a million instances, ports and nodes");

  fb_diagnostic_set_fix (error, "Repeat it, or the blocks in it, less often.");
  fb_typing_clear (self->typing);
  fb_typing_report (self->typing, error);
}

void
fb_instance_infer (Scope *scope, const Node *node, Typing *typing)
{
  int count = fb_port_count (node->base.op->inputs);
  g_auto (Instance) self = { scope, &node->base, node->base.block, typing, .n_arguments = count };
  g_autoptr (FbDiagnostic) error = NULL, unwired = NULL;

  /* An instance before this one has been refused for it. */
  if (fb_size_is_over (*scope->tally))
    return;
  self.arguments = g_new0 (FbOperand, count + 1);
  self.feeds = g_new0 (int, count + 1);
  if (!(error = check_nesting (self.node)) && !(error = read_attrs (&self)) && may_fit (&self)) {
    unwired = read_arguments (&self);
    error = infer_passes (&self);
  }
  if (fb_size_is_over (*scope->tally)) {
    refuse_size (&self);
    return;
  }

  if (typing->passes && typing->passes->len == 0)
    g_clear_pointer (&typing->passes, g_ptr_array_unref);
  if (typing->passes && !error)
    hand_out (&self);
  if (fb_diagnostics_find_error (typing->diagnostics))
    typing->state = FB_NODE_ERROR;
  if (error || unwired)
    fb_typing_report (typing, error ? g_steal_pointer (&error) : g_steal_pointer (&unwired));
}

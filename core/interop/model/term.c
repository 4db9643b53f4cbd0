/* Making a term: checking it, simplifying it, and keeping equal ones once. */
#include "interop/model/private.h"

#include "ops/call.h"

#include <string.h>

/* How deep one simplification may lead to another. */
#define MAX_DEPTH 48

FbSym *
fb_sym_new (FbModel *model, FbSymKind kind, FbDtype dtype, FbShape shape)
{
  FbSym *term = g_new0 (FbSym, 1);

  term->model = model;
  term->id = term->order = model->next_id++;
  term->kind = kind;
  term->scope = model->scope;
  term->dtype = dtype;
  term->shape = shape;
  g_ptr_array_add (model->terms, term);
  return term;
}

static char *
make_key (const FbSym *term)
{
  GString *key = g_string_new (NULL);

  g_string_printf (key, "%s %s %d %d", term->op ? term->op : "", term->name ? term->name : "",
                   term->dtype, term->is_weak);
  for (int i = 0; i < term->shape.rank; i++)
    g_string_append_printf (key, " %s", term->shape.at[i]->text);
  for (int i = 0; i < term->n_in; i++)
    g_string_append_printf (key, " %s=%u", term->ports[i], term->in[i]->id);
  for (gint64 i = 0; term->cells && i < fb_sym_count (term); i++)
    g_string_append_printf (key, ",%s", term->cells[i]->text);
  for (gint64 i = 0; term->reals && i < fb_sym_count (term); i++)
    g_string_append_printf (key, ",%a", term->reals[i]);
  FB_JSON_EACH_MEMBER (name, value, term->attrs)
    fb_json_append (g_string_append (key, name), value);
  return g_string_free (key, FALSE);
}

FbSym *
fb_sym_intern (FbSym *term)
{
  g_autofree char *key = make_key (term);
  FbSym *known = g_hash_table_lookup (term->model->by_key, key);

  if (!known) {
    g_hash_table_insert (term->model->by_key, g_steal_pointer (&key), term);
    return term;
  }
  /* What several modules compute belongs to none of them. */
  known->scope = fb_module_call_common (known->scope, term->scope);
  return known;
}

FbSym *
fb_sym_draft (FbModel *model, const char *op, FbShape shape, JsonObject *attrs)
{
  FbSym *draft = fb_sym_new (model, FB_SYM_NODE, FB_F32, shape);

  draft->op = op;
  draft->attrs = attrs;
  return draft;
}

void
fb_sym_wire (FbSym *draft, const char *port, FbSym *source)
{
  if (!source)
    return;
  draft->in = g_renew (FbSym *, draft->in, draft->n_in + 1);
  draft->ports = g_renew (const char *, draft->ports, draft->n_in + 1);
  draft->in[draft->n_in] = source;
  draft->ports[draft->n_in++] = port;
  draft->varies |= source->varies;
  draft->has_weights |= source->has_weights;
  draft->requires_grad |= source->requires_grad && fb_dtype_is_float (source->dtype);
}

static FbOperand
describe_operand (const FbSym *term)
{
  FbOperand operand = { fb_shape_to_type (term->shape, term->dtype) };

  if (term->is_weak) {
    operand.real = term->cells ? (double)term->cells[0]->value : term->reals[0];
    operand.scalar = fb_dtype_kind (term->dtype);
    /* The file has an expression there, which counts as a float. */
    if (term->cells && !term->cells[0]->is_fixed) {
      operand.scalar = FB_SCALAR_FLOAT;
      operand.type.dtype = FB_F32;
    } else if (term->cells && term->dtype == FB_I64
               && term->cells[0]->value == (gint32)term->cells[0]->value) {
      operand.type.dtype = FB_I32;
    }
  }
  return operand;
}

gboolean
fb_sym_describe (const FbSym *node, GArray *operands, FbOpNode *described)
{
  const FbOp *op = fb_op_find (node->op);

  g_array_set_size (operands, 0);
  for (int i = 0; op && i < node->n_in; i++) {
    int slot = fb_port_find (op->inputs, node->ports[i]);

    if (slot < 0)
      return FALSE;
    g_array_set_size (operands, MAX ((int)operands->len, slot + 1));
    g_array_index (operands, FbOperand, slot) = describe_operand (node->in[i]);
  }
  *described = (FbOpNode){ .op = op,
                           .id = node->op,
                           .attrs = node->attrs,
                           .dims = fb_symint_pool_get_values (node->model->sizes),
                           .inputs = (FbOperand *)operands->data,
                           .n_inputs = (int)operands->len };
  return op != NULL;
}

/* Sets the dtype of @draft, or refuses it. */
static void
infer (FbSym *draft)
{
  g_autoptr (GArray) operands = g_array_new (FALSE, TRUE, sizeof (FbOperand));
  g_autoptr (FbDiagnostic) problem = NULL;
  FbOperand outputs[FB_MAX_OUTPUTS];
  FbModel *model = draft->model;
  FbOpNode described;

  for (int i = 0; i < draft->n_in; i++)
    if (draft->in[i]->kind == FB_SYM_EMPTY) {
      fb_model_refuse (model, "it reads a tensor without elements");
      return;
    }
  if (!fb_sym_describe (draft, operands, &described)) {
    fb_model_refuse (model, "it needs a form of %s that Fuseboard lacks", draft->op);
  } else if ((problem = fb_op_infer (&described, outputs))) {
    fb_model_refuse (model, "in %s, %s", draft->op, problem->message);
  } else {
    FbType expected = fb_shape_to_type (draft->shape, FB_F32);

    draft->dtype = outputs[0].type.dtype;
    if (!fb_type_same_shape (&expected, &outputs[0].type))
      fb_model_refuse (model, "%s gives %s where %s is needed", draft->op,
                       (char *)fb_model_keep (model, fb_type_format_shape (&outputs[0].type)),
                       fb_shape_format (model, draft->shape));
  }
}

FbSym *
fb_sym_finish (FbSym *draft)
{
  FbModel *model = draft->model;
  gint64 count = fb_sym_count (draft);
  FbSym *simpler = NULL;

  draft->id = draft->order = model->next_id++;
  if (count < 0 || count > FB_MAX_ELEMENTS)
    fb_model_refuse (model, "no tensor can have the shape %s",
                     fb_shape_format (model, draft->shape));
  if (fb_model_is_spent (model))
    fb_model_refuse (model, "the model is too large");
  if (!model->refusal && count == 0)
    return fb_sym_empty (model, draft->in[0]->dtype, draft->shape);
  if (!model->refusal)
    infer (draft);
  if (model->refusal)
    return model->dummy;

  fb_ramp_derive (draft);
  if (++model->depth < MAX_DEPTH && !(simpler = fb_sym_fold (draft)))
    simpler = fb_sym_recognise (draft);
  model->depth--;
  /* A pattern that leads to what no op takes is no reason to give up the plain form. */
  if (model->refusal
      || (simpler
          && (simpler->dtype != draft->dtype || !fb_shape_equal (simpler->shape, draft->shape)))) {
    g_clear_pointer (&model->refusal, g_free);
    simpler = NULL;
  }
  return simpler ? simpler : fb_sym_intern (draft);
}

FbSym *
fb_sym_make (const char *op, FbShape shape, JsonObject *attrs, const char *port, FbSym *first, ...)
{
  FbSym *draft = fb_sym_draft (first->model, op, shape, attrs);
  va_list args;

  fb_sym_wire (draft, port, first);
  va_start (args, first);
  while ((port = va_arg (args, const char *)))
    fb_sym_wire (draft, port, va_arg (args, FbSym *));
  va_end (args);
  return fb_sym_finish (draft);
}

FbSym *
fb_sym_port (FbSym *node, const char *port, FbDtype dtype, FbShape shape)
{
  FbModel *model = node->model;
  g_autoptr (GArray) operands = g_array_new (FALSE, TRUE, sizeof (FbOperand));
  FbOperand outputs[FB_MAX_OUTPUTS];
  FbOpNode described;

  if (model->refusal || node->kind == FB_SYM_EMPTY)
    return fb_model_refuse (model, "it reads a tensor without elements");
  if (node->kind == FB_SYM_NODE && fb_sym_describe (node, operands, &described)) {
    g_autoptr (FbDiagnostic) problem = fb_op_infer (&described, outputs);
    int slot = fb_port_find (described.op->outputs, port);

    if (problem || slot < 0)
      return fb_model_refuse (model, "it needs a form of %s that Fuseboard lacks", node->op);
    dtype = outputs[slot].type.dtype;
  }

  FbSym *term = fb_sym_new (model, FB_SYM_PORT, dtype, shape);
  term->name = port;
  fb_sym_wire (term, "node", node);
  return fb_sym_intern (term);
}

FbSym *
fb_sym_finish_foreign (FbSym *draft, FbDtype dtype, const char *note)
{
  draft->id = draft->order = draft->model->next_id++;
  draft->kind = FB_SYM_FOREIGN;
  draft->dtype = dtype;
  draft->varies = TRUE;
  draft->note = fb_model_keep (draft->model, g_utf8_make_valid (note, -1));
  return draft;
}

FbSym *
fb_sym_get (const FbSym *term, const char *port)
{
  for (int i = 0; i < term->n_in; i++)
    if (strcmp (term->ports[i], port) == 0)
      return term->in[i];
  return NULL;
}

gint64
fb_sym_count (const FbSym *term)
{
  gint64 count = 1;

  for (int i = 0; i < term->shape.rank; i++) {
    if (term->shape.at[i]->value < 0)
      return -1;
    if (__builtin_mul_overflow (count, term->shape.at[i]->value, &count))
      count = G_MAXINT64;
  }
  return count;
}

const FbSymInt *
fb_sym_extent (const FbSym *term, int axis)
{
  return term->shape.at[fb_model_axis (term->model, axis, term->shape.rank)];
}

/* The bookkeeping of a program under construction. primitives.c has what ops call. */
#include "ir/builder-private.h"

static void
prim_free (gpointer data)
{
  FbPrim *prim = data;

  fb_fill_clear (&prim->fill);
  g_clear_pointer (&prim->absorbed, g_ptr_array_unref);
  g_free (prim->operands);
  g_free (prim->outputs);
  g_free (prim);
}

static void
value_free (gpointer data)
{
  FbValue *value = data;

  g_ptr_array_unref (value->users);
  g_free (value);
}

FbBuilder *
fb_builder_new (void)
{
  FbBuilder *b = g_new0 (FbBuilder, 1);

  b->program = g_atomic_rc_box_new0 (FbProgram);
  b->program->prims = g_ptr_array_new_with_free_func (prim_free);
  b->program->values = g_ptr_array_new_with_free_func (value_free);
  b->program->inputs = g_ptr_array_new ();
  b->program->results = g_ptr_array_new_with_free_func (g_free);
  b->program->strings = g_string_chunk_new (256);
  fb_builder_set_node (b, "");
  return b;
}

void
fb_builder_free (FbBuilder *b)
{
  g_clear_pointer (&b->program, fb_program_free);
  g_clear_pointer (&b->surrogates, g_hash_table_unref);
  g_clear_pointer (&b->passes, g_ptr_array_unref);
  g_clear_pointer (&b->obstacles, g_array_unref);
  g_free (b);
}

/* Interned, so that names compare by address. */
static const char *
intern (FbBuilder *b, const char *text)
{
  return text ? g_string_chunk_insert_const (b->program->strings, text) : NULL;
}

void
fb_builder_set_node (FbBuilder *b, const char *node)
{
  b->node = intern (b, node);
}

void
fb_builder_set_port (FbBuilder *b, FbValue *value, const char *port)
{
  if (value->prim->node == b->node && !value->port)
    value->port = intern (b, port);
}

void
fb_builder_add_result (FbBuilder *b, const char *name, FbValue *value)
{
  FbResult result = { intern (b, name), value };

  value->is_result = TRUE;
  g_ptr_array_add (b->program->results, g_memdup2 (&result, sizeof result));
}

FbPrim *
fb_builder_append (FbBuilder *b, FbPrimKind kind, FbDtype compute, FbValue *const *operands,
                   int n_operands)
{
  FbPrim *prim = g_new0 (FbPrim, 1);

  prim->id = b->program->prims->len;
  prim->kind = kind;
  prim->node = b->node;
  prim->compute = compute;
  prim->alignment = 16;
  prim->n_operands = n_operands;
  prim->operands = g_memdup2 (operands, n_operands * sizeof *operands);
  prim->is_backward = b->is_backward;
  for (int slot = 0; slot < n_operands; slot++)
    prim->is_backward |= operands[slot] && operands[slot]->prim->is_backward;
  prim->n_outputs = fb_prim_traits (kind)->n_outputs;
  prim->outputs = g_new0 (FbValue *, prim->n_outputs);
  g_ptr_array_add (b->program->prims, prim);
  return prim;
}

FbValue *
fb_builder_add_output (FbBuilder *b, FbPrim *prim, int slot, const FbType *type)
{
  FbValue *value = g_new0 (FbValue, 1);

  value->id = b->program->values->len;
  value->type = *type;
  value->prim = prim;
  value->base = value;
  value->rounded = !fb_dtype_is_float (type->dtype) || fb_dtype_bits (type->dtype) <= 8;
  value->users = g_ptr_array_new ();
  g_ptr_array_add (b->program->values, value);
  if (slot >= prim->n_outputs)
    prim->outputs = g_renew (FbValue *, prim->outputs, slot + 1);
  while (prim->n_outputs <= slot)
    prim->outputs[prim->n_outputs++] = NULL;
  return prim->outputs[slot] = value;
}

void
fb_builder_absorb (FbBuilder *b, FbPrim *prim, const char *node)
{
  node = intern (b, node);
  if (!prim->absorbed)
    prim->absorbed = g_ptr_array_new ();
  if (node != prim->node && !g_ptr_array_find (prim->absorbed, node, NULL))
    g_ptr_array_add (prim->absorbed, (gpointer)node);
}

FbPrim *
fb_builder_repeat (FbBuilder *b, const FbPrim *prim, FbValue *const *operands)
{
  FbPrim *copy;

  fb_builder_set_node (b, prim->node);
  copy = fb_builder_append (b, prim->kind, prim->compute, operands, prim->n_operands);
  /* It has the same slots, also those past the usual number that are unused. */
  g_free (copy->outputs);
  copy->n_outputs = prim->n_outputs;
  copy->outputs = g_new0 (FbValue *, prim->n_outputs);
  copy->params = prim->params;
  copy->alignment = prim->alignment;
  copy->is_weight = prim->is_weight;
  copy->inserted = prim->inserted;
  copy->is_backward = prim->is_backward;
  fb_fill_copy (&copy->fill, &prim->fill);
  for (guint i = 0; prim->absorbed && i < prim->absorbed->len; i++)
    fb_builder_absorb (b, copy, prim->absorbed->pdata[i]);
  for (int slot = 0; slot < prim->n_outputs; slot++) {
    const FbValue *model = prim->outputs[slot];

    if (model) {
      FbValue *value = fb_builder_add_output (b, copy, slot, &model->type);

      value->rounded = model->rounded;
      value->is_kept = model->is_kept;
      value->port = intern (b, model->port);
    }
  }
  return copy;
}

static gboolean
is_needed (const FbValue *value)
{
  return value->is_result || value->is_kept || value->users->len;
}

/* Finds each value's users among the primitives that a result needs. */
static void
link_users (FbProgram *program)
{
  FB_EACH (FbValue, value, program->values)
    g_ptr_array_set_size (value->users, 0);
  for (guint i = program->prims->len; i-- > 0;) {
    FbPrim *prim = program->prims->pdata[i];

    for (int slot = 0; slot < prim->n_outputs; slot++)
      if (prim->outputs[slot] && !is_needed (prim->outputs[slot]))
        prim->outputs[slot] = NULL;
    for (int slot = 0; fb_prim_output (prim) && slot < prim->n_operands; slot++)
      if (prim->operands[slot])
        g_ptr_array_add (prim->operands[slot]->users, prim);
  }
}

/* Whether whatever makes the operand of @prim can write the output of @prim in its place. */
static gboolean
can_fold (const FbPrim *prim)
{
  const FbValue *x, *y = prim->outputs[0];

  if (!y || prim->kind != FB_PRIM_POINTWISE || prim->params.pointwise.fn != FB_FN_IDENTITY
      || prim->inserted)
    return FALSE;
  x = prim->operands[0];
  if (x->is_result || x->is_scratch || x->users->len > 1 || x->base != x
      || fb_prim_is_source (x->prim) || !fb_type_same_shape (&x->type, &y->type))
    return FALSE;
  if (x->prim->is_backward != prim->is_backward)
    return FALSE;
  if (fb_dtype_is_storage (y->type.dtype) && x->prim->kind != FB_PRIM_POINTWISE)
    return FALSE;
  if (x->prim->node != prim->node) /* a change of layout, which is no node's own work */
    return x->type.dtype == y->type.dtype && !y->port && x->rounded >= y->rounded;
  return x->type.dtype == y->type.dtype || (x->type.dtype == x->prim->compute && !x->port);
}

static void
fold (FbPrim *prim)
{
  FbValue *x = prim->operands[0], *y = g_steal_pointer (&prim->outputs[0]);

  for (int slot = 0; slot < x->prim->n_outputs; slot++)
    if (x->prim->outputs[slot] == x)
      x->prim->outputs[slot] = y;
  y->prim = x->prim;
  y->rounded |= x->rounded && x->type.dtype == y->type.dtype;
  y->port = y->port ? y->port : x->port;
}

/* A copy that the planner has added belongs to the pass that reads it. */
static void
assign_copies (FbProgram *program)
{
  for (guint i = program->prims->len; i-- > 0;) {
    FbPrim *prim = program->prims->pdata[i];
    const FbValue *y = fb_prim_output (prim);
    gboolean is_for_backward = prim->inserted && y && y->users->len > 0 && !y->is_result;

    for (guint u = 0; is_for_backward && u < y->users->len; u++)
      is_for_backward = ((FbPrim *)y->users->pdata[u])->is_backward;
    prim->is_backward |= is_for_backward;
  }
}

/* Frees what is dead, and numbers the rest in order. */
static void
compact (FbProgram *program)
{
  gsize n_prims, n_values;
  g_autofree FbPrim **prims = (FbPrim **)g_ptr_array_steal (program->prims, &n_prims);
  g_autofree FbValue **values = (FbValue **)g_ptr_array_steal (program->values, &n_values);

  for (gsize i = 0; i < n_values; i++)
    if (!is_needed (values[i]))
      value_free (values[i]);
  for (gsize i = 0; i < n_prims; i++) {
    FbPrim *prim = prims[i];

    if (!fb_prim_output (prim)) {
      prim_free (prim);
      continue;
    }
    prim->id = program->prims->len;
    g_ptr_array_add (program->prims, prim);
    for (int slot = 0; slot < prim->n_outputs; slot++)
      if (prim->outputs[slot]) {
        prim->outputs[slot]->id = program->values->len;
        g_ptr_array_add (program->values, prim->outputs[slot]);
      }
    if (prim->kind == FB_PRIM_INPUT)
      g_ptr_array_add (program->inputs, prim->outputs[0]);
  }
}

FbProgram *
fb_builder_finish (FbBuilder *b, gboolean tf32)
{
  FbProgram *program = g_steal_pointer (&b->program);

  program->tf32 = tf32;
  link_users (program);
  FB_EACH (FbPrim, prim, program->prims)
    if (can_fold (prim))
      fold (prim);
  link_users (program);
  assign_copies (program);
  compact (program);
  return program;
}

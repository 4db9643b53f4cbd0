#include "interop/frontend/export/frontend.h"

#include "interop/common/vocabulary.h"
#include "ir/backward.h"

typedef struct {
  const FbExporter *exporter;
  FbFrontendGraph *graph;
  GHashTable *tensors; /* from an FbValue, of the form or of the plan, to its FbFrontendTensor */
  GHashTable *wishes;  /* from an FbValue of the form to the name of the result that it is */
  gboolean for_json;
} Builder;

static void
tensor_free (FbFrontendTensor *tensor)
{
  g_ptr_array_unref (tensor->outputs);
  g_clear_pointer (&tensor->value, json_node_unref);
  g_free (tensor);
}

static void
node_free (FbFrontendNode *node)
{
  json_object_unref (node->settings);
  g_ptr_array_unref (node->inputs);
  g_free (node);
}

void
fb_frontend_graph_free (FbFrontendGraph *self)
{
  g_ptr_array_unref (self->nodes);
  g_ptr_array_unref (self->tensors);
  fb_names_free (self->tensor_names);
  fb_names_free (self->node_names);
  g_free (self);
}

gboolean
fb_frontend_is_virtual (const FbFrontendTensor *tensor)
{
  return !tensor->input && !tensor->value && tensor->outputs->len == 0 && !tensor->is_scratch;
}

static FbFrontendTensor *
add_tensor (Builder *b, const char *name, const FbType *type)
{
  FbFrontendTensor *tensor = g_new0 (FbFrontendTensor, 1);
  g_ptr_array_add (b->graph->tensors, tensor);
  tensor->name = fb_names_claim (b->graph->tensor_names, name);
  tensor->uid = b->graph->tensors->len;
  tensor->type = *type;
  tensor->alignment = FB_FULL_ALIGNMENT;
  tensor->outputs = g_ptr_array_new ();
  return tensor;
}

static FbFrontendTensor *
add_value (Builder *b, const FbValue *value, const FbType *type)
{
  const char *wish = g_hash_table_lookup (b->wishes, value);
  g_autofree char *name = wish ? g_strdup (wish) : fb_exporter_value_name (b->exporter, value);
  FbFrontendTensor *tensor = add_tensor (b, name, type);
  tensor->is_scratch = value->is_scratch;
  g_hash_table_insert (b->tensors, (gpointer)value, tensor);
  return tensor;
}

static FbType
unit_type (FbDtype dtype, int rank)
{
  return fb_type (dtype, rank, (gint64[FB_MAX_RANK]){ 1, 1, 1, 1, 1, 1, 1, 1 });
}

/* The frontend passes only a few dtypes by value. */
static void
add_constant (Builder *b, const FbPrim *prim)
{
  FbType type = prim->outputs[0]->type;
  gboolean is_float = fb_dtype_is_float (type.dtype);
  if (type.dtype != FB_F64 && type.dtype != FB_I64)
    type.dtype = is_float ? FB_F32 : FB_I32;
  FbFrontendTensor *tensor = add_value (b, prim->outputs[0], &type);
  tensor->value = is_float ? fb_json_real (prim->params.constant.real)
                           : fb_json_int (prim->params.constant.whole);
  tensor->on_device = prim->params.constant.is_on_device && type.dtype == FB_F32;
}

/* The steps of an expansion are called "id::step", which an import reads back. */
static FbFrontendNode *
add_node (Builder *b, const FbFrontendKind *kind, const char *origin, const char *step,
          JsonObject *settings)
{
  FbFrontendNode *node = g_new0 (FbFrontendNode, 1);
  g_autofree char *name = step ? g_strconcat (origin, "::", step, NULL) : g_strdup (origin);
  const char *mode = fb_json_get_string (settings, "mode", "");

  g_ptr_array_add (b->graph->nodes, node);
  node->kind = kind;
  node->name = fb_names_claim (b->graph->node_names, name);
  node->origin = origin;
  node->settings = settings;
  node->inputs = g_ptr_array_new ();
  node->python_method = kind->python_method;
  if (g_str_equal (kind->tag, "POINTWISE") && *mode)
    node->python_method =
      fb_frontend_find_function (mode) ? fb_frontend_find_function (mode)->method : "gen_index";
  return node;
}

/* One step of a spelt-out norm, which gives a tensor of @type, or with NULL the norm's result. */
static FbFrontendTensor *
add_step (Builder *b, const FbPrim *norm, const char *mode, FbFrontendTensor *x,
          FbFrontendTensor *y, const FbType *type)
{
  g_autofree char *step = g_ascii_strdown (mode, -1);
  g_autofree char *name = g_strconcat (norm->node, "_", step, NULL);
  JsonObject *settings = fb_json_object ("mode", fb_json_string (mode), "compute_data_type",
                                         fb_json_string (fb_frontend_dtype (norm->compute)), NULL);
  const char *tag = g_str_equal (mode, "AVG") ? "REDUCTION" : "POINTWISE";
  FbFrontendNode *node =
    add_node (b, fb_frontend_kind (tag), norm->node, type ? step : NULL, settings);

  g_ptr_array_add (node->inputs, x);
  g_ptr_array_add (node->inputs, y);
  return node->outputs[0] = type ? add_tensor (b, name, type)
                                 : add_value (b, norm->outputs[0], &norm->outputs[0]->type);
}

static FbFrontendTensor *
add_number (Builder *b, const FbPrim *user, const char *role, double value)
{
  g_autofree char *name = g_strconcat (user->node, "_", role, NULL);
  FbType type = unit_type (FB_F32, fb_prim_output (user)->type.rank);
  FbFrontendTensor *number = add_tensor (b, name, &type);
  number->value = fb_json_real (value);
  return number;
}

static FbFrontendTensor *
add_epsilon (Builder *b, const FbPrim *norm)
{
  return add_number (b, norm, "epsilon", norm->params.row.epsilon);
}

static FbFrontendTensor *
operand (Builder *b, const FbPrim *prim, int slot)
{
  return g_hash_table_lookup (b->tensors, fb_prim_operand (prim, slot));
}

static void
spell_norm (Builder *b, const FbPrim *norm)
{
  FbFrontendTensor *x = operand (b, norm, 0), *bias = operand (b, norm, 2);
  FbType full = norm->outputs[0]->type, row = full;
  full.dtype = row.dtype = norm->compute;
  for (int axis = 0; axis < row.rank; axis++)
    if (norm->params.row.axes >> axis & 1)
      row.shape[axis] = 1;
  fb_type_follow (&row, &full);

  if (norm->params.row.centered)
    x = add_step (b, norm, "SUB", x, add_step (b, norm, "AVG", x, NULL, &row), &full);
  FbFrontendTensor *spread = add_step (b, norm, "MUL", x, x, &full);
  spread = add_step (b, norm, "AVG", spread, NULL, &row);
  spread = add_step (b, norm, "ADD", spread, add_epsilon (b, norm), &row);
  x = add_step (b, norm, "MUL", x, add_step (b, norm, "RSQRT", spread, NULL, &row), &full);
  x = add_step (b, norm, "MUL", x, operand (b, norm, 1), bias ? &full : NULL);
  if (bias)
    add_step (b, norm, "ADD", x, bias, NULL);
}

/* A reshape that changes nothing, or that only shapes a result, needs no node. */
static gboolean
is_idle_reshape (const FbPrim *prim)
{
  const FbValue *y = prim->outputs[0];
  return prim->kind == FB_PRIM_VIEW && prim->params.view.kind == FB_VIEW_RESHAPE
         && (y->users->len == 0 || fb_type_equal (&prim->operands[0]->type, &y->type));
}

/* The slot of the operand that the frontend has in @place, or -1 past the last. */
static int
slot_at (const FbPrim *prim, int place)
{
  static const int of_norms[] = {
    FB_NORM_DY, FB_NORM_X, FB_NORM_SCALE, FB_NORM_SAVED_MEAN, FB_NORM_SAVED_INV_STD, -1
  };

  if (prim->kind == FB_PRIM_NORM_BACKWARD)
    return of_norms[place + (place >= FB_NORM_SAVED_MEAN && !prim->params.row.centered)];
  if (place >= prim->n_operands)
    return -1;
  /* Its select has the condition last, and its filter's gradient has dy first. */
  return prim->kind == FB_PRIM_CONV_WEIGHTS
             || (prim->kind == FB_PRIM_POINTWISE && prim->params.pointwise.fn == FB_FN_SELECT)
           ? (place + 1) % prim->n_operands
           : place;
}

static FbFrontendTensor *
add_scratch (Builder *b, const char *name, const FbType *type)
{
  FbFrontendTensor *tensor = add_tensor (b, name, type);

  tensor->is_scratch = TRUE;
  return tensor;
}

/* From 1.27 on, the Python API cannot leave these out of a batch norm. */
static void
add_running_statistics (Builder *b, const FbPrim *norm, FbFrontendNode *node)
{
  const FbValue *mean = norm->outputs[FB_NORM_MEAN];

  g_assert (mean);
  for (int i = 0; i < 2; i++) {
    g_ptr_array_add (node->inputs,
                     add_scratch (b, i ? "running_var" : "running_mean", &mean->type));
    node->outputs[norm->n_outputs + i] = add_scratch (b, i ? "next_var" : "next_mean", &mean->type);
  }
  g_ptr_array_add (node->inputs, add_number (b, norm, "momentum", 0));
}

static void
add_prim (Builder *b, const FbPrim *prim)
{
  if (prim->kind == FB_PRIM_CONSTANT) {
    add_constant (b, prim);
    return;
  }
  if (prim->kind == FB_PRIM_NORM && b->for_json) {
    spell_norm (b, prim);
    return;
  }
  if (is_idle_reshape (prim) && !operand (b, prim, 0)->input) {
    g_hash_table_insert (b->tensors, prim->outputs[0], operand (b, prim, 0));
    return;
  }

  JsonObject *settings = json_object_new ();
  const FbFrontendKind *kind = fb_frontend_describe (prim, settings);
  const char *step = prim->inserted                ? "copy"
                     : fb_prim_output (prim)->port ? NULL
                                                   : fb_prim_name (prim);
  FbFrontendNode *node = add_node (b, kind, prim->node, step, settings);

  for (int place = 0; slot_at (prim, place) >= 0; place++)
    g_ptr_array_add (node->inputs, operand (b, prim, slot_at (prim, place)));
  if (prim->kind == FB_PRIM_NORM || prim->kind == FB_PRIM_NORM_TRAINING)
    g_ptr_array_add (node->inputs, add_epsilon (b, prim));
  for (int slot = 0, place = 0; slot < prim->n_outputs; slot++)
    if (prim->outputs[slot])
      node->outputs[place++] = add_value (b, prim->outputs[slot], &prim->outputs[slot]->type);
  if (prim->kind == FB_PRIM_NORM_TRAINING && prim->params.row.per_channel)
    add_running_statistics (b, prim, node);
}

static FbFrontendTensor *
find_input (Builder *b, const FbValue *input, const FbType *type)
{
  FB_EACH (FbFrontendTensor, tensor, b->graph->tensors)
    if (tensor->input == input && fb_type_equal (&tensor->type, type))
      return tensor;
  FbFrontendTensor *tensor = add_value (b, input, type);
  tensor->input = input;
  return tensor;
}

/* A view of an input is a tensor of its own, at another address. The frontend's SLICE would say
 * more, but its packages on PyPI refuse that before cuDNN 9.22. */
static void
add_input (Builder *b, const FbValue *value, const FbValue *seen)
{
  FbFrontendTensor *tensor = find_input (b, value, &seen->type);
  tensor->alignment = seen->prim->alignment;
  g_hash_table_insert (b->tensors, (gpointer)seen, tensor);
}

static FbFrontendTensor *
add_copy (Builder *b, FbFrontendTensor *x, const char *origin, const char *name)
{
  const FbPrim copy = { .kind = FB_PRIM_POINTWISE,
                        .compute = x->type.dtype == FB_F64 ? FB_F64 : FB_F32 };
  JsonObject *settings = json_object_new ();
  FbFrontendNode *node =
    add_node (b, fb_frontend_describe (&copy, settings), origin, "out", settings);
  g_ptr_array_add (node->inputs, x);
  return node->outputs[0] = add_tensor (b, name, &x->type);
}

/* Read from JSON, an output that a node also reads counts as two tensors with one uid. */
static gboolean
needs_copy (const Builder *b, const FbFrontendTensor *tensor)
{
  FB_EACH (FbFrontendNode, node, b->graph->nodes)
    if (b->for_json && g_ptr_array_find (node->inputs, tensor, NULL))
      return TRUE;
  return FALSE;
}

static FbType
swap_last_axes (FbType type)
{
  return (FbType){ type.dtype,
                   4,
                   { type.shape[0], type.shape[1], type.shape[3], type.shape[2] },
                   { type.strides[0], type.strides[1], type.strides[3], type.strides[2] } };
}

/* The frontend has a node for it, which it spells out itself. It takes k, and not kᵀ. */
static void
add_attention_backward (Builder *b, const FbGroup *group, const FbPrim *prim)
{
  static const int slots[] = { FB_ATTENTION_Q,      FB_ATTENTION_KT,
                               FB_ATTENTION_V,      FB_ATTENTION_SAVED_Y,
                               FB_ATTENTION_DY,     FB_ATTENTION_SAVED_STATS,
                               FB_ATTENTION_BIAS,   FB_ATTENTION_LEN_Q,
                               FB_ATTENTION_LEN_KV, FB_ATTENTION_WEIGHT_SCALE };
  double scale = prim->params.attention.value_scale;
  JsonObject *settings = json_object_new ();
  FbFrontendNode *node =
    add_node (b, fb_frontend_describe_attention (prim, settings), prim->node, NULL, settings);

  for (gsize i = 0; i < G_N_ELEMENTS (slots); i++) {
    const FbValue *x = prim->operands[slots[i]];
    FbFrontendTensor *tensor = NULL;
    guint input;

    if (x && g_ptr_array_find (group->program->inputs, x, &input)) {
      FbType type = slots[i] == FB_ATTENTION_KT ? swap_last_axes (x->type) : x->type;

      tensor = find_input (b, group->inputs->pdata[input], &type);
      tensor->alignment = x->prim->alignment;
    }
    g_ptr_array_add (node->inputs, tensor);
  }
  if (prim->operands[FB_ATTENTION_WEIGHT_SCALE]) {
    g_ptr_array_add (node->inputs, add_number (b, prim, "dropout_scale", scale));
    g_ptr_array_add (node->inputs, add_number (b, prim, "dropout_scale_inv", 1 / scale));
  }
  for (int slot = FB_ATTENTION_DQ; slot <= FB_ATTENTION_DV; slot++) {
    const FbValue *y = prim->outputs[slot];
    const FbType *like = &((FbFrontendTensor *)node->inputs->pdata[slot])->type;
    FbType type = fb_type (like->dtype, 4, like->shape);

    node->outputs[slot] =
      y ? add_value (b, y, &y->type) : add_scratch (b, node->kind->outputs[slot], &type);
  }
  if (prim->outputs[FB_ATTENTION_DBIAS])
    node->handed =
      add_value (b, prim->outputs[FB_ATTENTION_DBIAS], &prim->outputs[FB_ATTENTION_DBIAS]->type);
}

static void
add_group (Builder *b, const FbGroup *group)
{
  const FbPrim *last = group->program->prims->pdata[group->program->prims->len - 1];
  gboolean is_one_node = last->kind == FB_PRIM_ATTENTION_BACKWARD;
  const FbProgram *form = is_one_node ? group->program : group->cudnn;
  FB_EACH (FbResult, result, form->results)
    if (!b->for_json || result->value->users->len == 0)
      g_hash_table_insert (b->wishes, result->value, (char *)result->name);
  if (is_one_node)
    add_attention_backward (b, group, last);
  for (guint i = 0; !is_one_node && i < group->inputs->len; i++)
    add_input (b, group->inputs->pdata[i], form->inputs->pdata[i]);
  FB_EACH (FbPrim, prim, form->prims)
    if (!is_one_node && prim->kind != FB_PRIM_INPUT)
      add_prim (b, prim);

  for (guint i = 0; i < group->outputs->len; i++) {
    const FbResult *result = form->results->pdata[i];
    FbFrontendTensor *tensor = g_hash_table_lookup (b->tensors, result->value);
    if (needs_copy (b, tensor)) {
      tensor = add_copy (b, tensor, result->value->prim->node, result->name);
      tensor->is_copy = TRUE;
    }
    g_ptr_array_add (tensor->outputs, group->outputs->pdata[i]);
  }
}

/* A result that nothing computes: a view, or failing that a copy, of a source. */
static void
add_bare_result (Builder *b, const FbResult *result)
{
  const FbValue *value = result->value;
  const FbPrim *view = value->prim;
  FbFrontendTensor *y;

  if (view->kind == FB_PRIM_VIEW && view->params.view.kind != FB_VIEW_RESHAPE) {
    JsonObject *settings = json_object_new ();
    FbFrontendNode *node =
      add_node (b, fb_frontend_describe (view, settings), view->node, NULL, settings);
    g_ptr_array_add (node->inputs, find_input (b, view->operands[0], &view->operands[0]->type));
    y = node->outputs[0] = add_tensor (b, result->name, &value->type);
  } else {
    y = add_copy (b, find_input (b, value, &value->type), view->node, result->name);
  }
  g_ptr_array_add (y->outputs, (gpointer)value);
}

FbFrontendGraph *
fb_frontend_graph_new (const FbExporter *exporter, const FbGroup *group, gboolean for_json,
                       gboolean is_whole)
{
  FbFrontendGraph *self = g_new0 (FbFrontendGraph, 1);
  self->tensors = g_ptr_array_new_with_free_func ((GDestroyNotify)tensor_free);
  self->nodes = g_ptr_array_new_with_free_func ((GDestroyNotify)node_free);
  self->tensor_names = fb_names_new (FB_NAMES_TEXT);
  self->node_names = fb_names_new (FB_NAMES_TEXT);

  g_autoptr (GHashTable) tensors = g_hash_table_new (NULL, NULL);
  g_autoptr (GHashTable) wishes = g_hash_table_new (NULL, NULL);
  g_autoptr (GHashTable) bare = g_hash_table_new (NULL, NULL);
  Builder b = { exporter, self, tensors, wishes, for_json };
  if (group->cudnn)
    add_group (&b, group);
  FB_EACH (FbResult, result, exporter->plan->program->results)
    if (is_whole && fb_prim_is_source (result->value->base->prim)
        && g_hash_table_add (bare, result->value))
      add_bare_result (&b, result);
  return self;
}

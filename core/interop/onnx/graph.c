/* Graphs and their initializers, and what nests them: branches and functions. */
#include "base/error.h"
#include "interop/onnx/private.h"

#include <string.h>

#define MAX_NESTING 32

void
fb_onnx_frame_init (FbOnnxFrame *frame, FbOnnxReading *reading, FbOnnxFrame *outer)
{
  *frame = (FbOnnxFrame){
    reading,
    outer,
    g_hash_table_new (g_str_hash, g_str_equal),
    g_hash_table_new_full (g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref),
    g_hash_table_new (g_str_hash, g_str_equal),
    outer ? outer->given : NULL,
    outer ? outer->opset : 0,
  };
}

void
fb_onnx_frame_clear (FbOnnxFrame *frame)
{
  g_clear_pointer (&frame->values, g_hash_table_unref);
  g_clear_pointer (&frame->sequences, g_hash_table_unref);
  g_clear_pointer (&frame->types, g_hash_table_unref);
}

FbSym *
fb_onnx_frame_find (const FbOnnxFrame *frame, const char *name)
{
  FbSym *term = NULL;

  for (; frame && !term; frame = frame->outer)
    term = g_hash_table_lookup (frame->values, FB_ONNX_TEXT (name));
  return term;
}

gboolean
fb_onnx_is_made_up (const char *name)
{
  name += g_str_has_prefix (name, "val_") ? strlen ("val_") : 0;
  return *name == '/' || g_str_has_prefix (name, "onnx::") || !name[strspn (name, G_CSET_DIGITS)];
}

/* PyTorch's newer exporter calls what it has folded after the op, such as "add_5". */
static gboolean
is_parameter (const FbOnnxTensor *tensor, gboolean is_from_dynamo)
{
  const char *name = FB_ONNX_TEXT (tensor->name);
  gboolean is_float = tensor->data_type == 1 || tensor->data_type == 10 || tensor->data_type == 11
                      || tensor->data_type == 16;
  double count = 1;

  for (gsize i = 0; i < tensor->n_dims; i++)
    count *= (double)tensor->dims[i];
  if (count <= (is_float ? 1 : FB_MAX_FOLDED))
    return is_float && tensor->n_dims > 0
           && (g_str_has_suffix (name, "weight") || g_str_has_suffix (name, "bias"));
  return !fb_onnx_is_made_up (name)
         && !(is_from_dynamo && g_regex_match_simple ("^[_a-z]+_[0-9]+$", name, G_REGEX_RAW, 0));
}

gboolean
fb_onnx_read_graph (FbOnnxFrame *frame, const FbOnnxGraph *graph, GError **error)
{
  FbOnnxReading *reading = frame->reading;
  gboolean is_from_dynamo =
    graph->n_node > 0 && g_str_has_prefix (FB_ONNX_TEXT (graph->node[0]->name), "node_");

  if (graph->n_sparse_initializer)
    return fb_fail (error, FB_ERROR_INVALID,
                    "It has sparse initializers. Save them as dense ones.");
  for (gsize i = 0; i < graph->n_value_info + graph->n_output; i++) {
    const FbOnnxValueInfo *info =
      i < graph->n_value_info ? graph->value_info[i] : graph->output[i - graph->n_value_info];

    if (info->name && info->type)
      g_hash_table_insert (frame->types, info->name, info->type->tensor_type);
  }
  for (gsize i = 0; i < graph->n_initializer; i++) {
    const FbOnnxTensor *tensor = graph->initializer[i];
    FbSym *term =
      fb_onnx_read_tensor (reading->file, reading->model, tensor,
                           is_parameter (tensor, is_from_dynamo) ? tensor->name : NULL, error);

    if (!term)
      return FALSE;
    g_hash_table_insert (frame->values, (char *)FB_ONNX_TEXT (tensor->name), term);
  }
  return fb_onnx_read_nodes (frame, graph->node, graph->n_node, error);
}

static gboolean
descend (FbOnnxReading *reading, GError **error)
{
  return ++reading->depth <= MAX_NESTING
         || fb_fail (error, FB_ERROR_INVALID,
                     "Its functions or branches call themselves, or are nested more than %d deep.",
                     MAX_NESTING);
}

const FbOnnxAttribute *
fb_onnx_resolve (const FbOnnxFrame *frame, const FbOnnxAttribute *attribute)
{
  if (!*FB_ONNX_TEXT (attribute->ref_attr_name))
    return attribute;
  return frame->given ? g_hash_table_lookup (frame->given, attribute->ref_attr_name) : NULL;
}

static GPtrArray *
read_branch (FbOnnxFrame *outer, const FbOnnxNode *node, const char *name, GError **error)
{
  const FbOnnxGraph *graph = NULL;
  g_auto (FbOnnxFrame) frame = { 0 };

  for (gsize i = 0; i < node->n_attribute; i++)
    if (g_strcmp0 (node->attribute[i]->name, name) == 0)
      graph = fb_onnx_get_graph (outer->reading->file, fb_onnx_resolve (outer, node->attribute[i]));
  if (!graph) {
    fb_fail (error, FB_ERROR_INVALID, "It is damaged: an If lacks its %s.", name);
    return NULL;
  }
  fb_onnx_frame_init (&frame, outer->reading, outer);
  if (!descend (outer->reading, error) || !fb_onnx_read_graph (&frame, graph, error))
    return NULL;
  outer->reading->depth--;

  GPtrArray *results = g_ptr_array_new ();
  for (gsize i = 0; i < graph->n_output; i++)
    g_ptr_array_add (results, fb_onnx_frame_find (&frame, graph->output[i]->name));
  return results;
}

gboolean
fb_onnx_read_if (FbOnnxFrame *frame, const FbOnnxNode *node, FbForeignOp *op, GError **error)
{
  FbModel *model = op->model;
  gboolean is_known = !op->x->varies, holds = !is_known || fb_foreign_int (op, "x", 0);
  g_autofree char *refusal = g_steal_pointer (&model->refusal);
  g_autoptr (GPtrArray) taken =
    read_branch (frame, node, holds ? "then_branch" : "else_branch", error);
  g_autoptr (GPtrArray) other =
    taken && !is_known ? read_branch (frame, node, "else_branch", error) : NULL;

  if (!taken || (!is_known && !other))
    return FALSE;
  model->refusal = g_steal_pointer (&refusal);
  /* Where the inputs decide, both branches are computed. */
  for (guint i = 0; i < taken->len; i++) {
    FbSym *a = taken->pdata[i], *b = is_known ? a : i < other->len ? other->pdata[i] : NULL;

    if (!a || !b || !fb_shape_equal (a->shape, b->shape))
      fb_model_refuse (model, "its branches do not give tensors of the same shapes");
    else
      fb_foreign_give (
        op,
        is_known ? a : fb_sym_select (fb_sym_reshape (op->x, fb_shape_new (model, 0, NULL)), a, b));
  }
  return TRUE;
}

const FbOnnxFunction *
fb_onnx_find_function (const FbOnnxModel *model, const FbOnnxNode *node)
{
  for (gsize i = 0; i < model->n_functions; i++) {
    const FbOnnxFunction *function = model->functions[i];

    if (g_strcmp0 (function->name, node->op_type) == 0
        && g_str_equal (FB_ONNX_TEXT (function->domain), FB_ONNX_TEXT (node->domain))
        && g_str_equal (FB_ONNX_TEXT (function->overload), FB_ONNX_TEXT (node->overload)))
      return function;
  }
  return NULL;
}

gboolean
fb_onnx_read_call (FbOnnxFrame *frame, const FbOnnxNode *node, const FbOnnxFunction *function,
                   FbForeignOp *op, GError **error)
{
  g_autoptr (GHashTable) given = g_hash_table_new (g_str_hash, g_str_equal);
  g_auto (FbOnnxFrame) body = { 0 };

  fb_onnx_frame_init (&body, frame->reading, NULL);
  body.given = given;
  body.opset = fb_onnx_find_opset (function->opset_import, function->n_opset_import, frame->opset);
  for (gsize i = 0; i < function->n_attribute_proto; i++)
    g_hash_table_insert (given, (char *)FB_ONNX_TEXT (function->attribute_proto[i]->name),
                         function->attribute_proto[i]);
  for (gsize i = 0; i < node->n_attribute; i++)
    if (fb_onnx_resolve (frame, node->attribute[i]))
      g_hash_table_insert (given, (char *)FB_ONNX_TEXT (node->attribute[i]->name),
                           (gpointer)fb_onnx_resolve (frame, node->attribute[i]));
  /* An input that the call leaves out is there as NULL. */
  for (gsize i = 0; i < function->n_input; i++) {
    GPtrArray *sequence =
      i < node->n_input ? g_hash_table_lookup (frame->sequences, node->input[i]) : NULL;

    if (sequence)
      g_hash_table_insert (body.sequences, function->input[i], g_ptr_array_ref (sequence));
    else
      g_hash_table_insert (body.values, function->input[i],
                           i < node->n_input ? fb_onnx_frame_find (frame, node->input[i]) : NULL);
  }
  if (!descend (frame->reading, error)
      || !fb_onnx_read_nodes (&body, function->node, function->n_node, error))
    return FALSE;
  frame->reading->depth--;
  for (gsize i = 0; i < function->n_output; i++)
    fb_foreign_give (op, fb_onnx_frame_find (&body, function->output[i]));
  return TRUE;
}

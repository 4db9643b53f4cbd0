/* A node: its inputs and attributes as a foreign op's arguments, and its results. */
#include "base/error.h"
#include "graph/graph.h"
#include "interop/onnx/private.h"

#include <math.h>
#include <string.h>

/* Functions that each call the next twice would else take for ever. */
#define MAX_NODES (4 * FB_MAX_NODES)
#define TYPE_INTS 7

static const FbForeignRule *const tables[] = {
  fb_onnx_pointwise,  fb_onnx_shapes,  fb_onnx_indexing,
  fb_onnx_reductions, fb_onnx_layers,  fb_onnx_quantization,
  fb_onnx_attention,  fb_onnx_windows, NULL
};

FbDtype
fb_onnx_get_dtype (FbForeignOp *op, const char *name, FbDtype fallback)
{
  gint64 number = fb_foreign_int (op, name, 0);

  if (number != 0 && !fb_onnx_read_dtype (number, &fallback))
    fb_model_refuse (op->model, "it gives ONNX's data type %d, which Fuseboard lacks", (int)number);
  return fallback;
}

int
fb_onnx_get_axis (FbForeignOp *op, gint64 fallback)
{
  return fb_model_axis (op->model, fb_foreign_int (op, "axis", fallback), op->x->shape.rank);
}

static FbSym *
read_numbers (FbModel *model, const FbOnnxAttribute *attribute)
{
  gsize count = attribute->n_floats ? attribute->n_floats : attribute->n_ints;
  FbShape shape = FB_SHAPE (model, fb_model_size (model, (gint64)count));
  g_autoptr (GBytes) bytes = attribute->n_floats
                               ? g_bytes_new_static (attribute->floats, count * sizeof (float))
                               : g_bytes_new_static (attribute->ints, count * sizeof (gint64));
  FbStored stored = { fb_shape_to_type (shape, attribute->n_floats ? FB_F32 : FB_I64), bytes };

  return fb_sym_stored (model, NULL, shape, &stored);
}

static gboolean
read_attribute (FbOnnxFrame *frame, FbForeignOp *op, const char *name,
                const FbOnnxAttribute *attribute, GError **error)
{
  FbModel *model = op->model;
  FbForeignArg arg = { name };
  g_autoptr (GString) text = g_string_new (NULL);

  for (gsize i = 0; i < attribute->n_strings; i++)
    g_string_append_len (g_string_append (text, i ? " " : ""), (char *)attribute->strings[i].data,
                         (gssize)attribute->strings[i].len);
  if (attribute->has_s)
    g_string_append_len (text, (char *)attribute->s.data, (gssize)attribute->s.len);
  if (attribute->has_s || attribute->n_strings)
    arg.text = fb_model_keep (model, g_utf8_make_valid (text->str, -1));
  else if (attribute->t
           && !(arg.term =
                  fb_onnx_read_tensor (frame->reading->file, model, attribute->t, NULL, error)))
    return FALSE;
  else if (attribute->n_floats || attribute->n_ints || attribute->type == TYPE_INTS)
    arg.term = read_numbers (model, attribute);
  /* Some writers leave out a value of 0. */
  else if (attribute->has_f || attribute->type == 1)
    arg.term = fb_sym_weaken (
      fb_sym_reals (model, FB_F32, fb_shape_new (model, 0, NULL), &(double){ attribute->f }));
  else if (attribute->has_i || attribute->type == 2)
    arg.term = fb_sym_whole (model, attribute->i);
  fb_foreign_set (op, arg);
  return TRUE;
}

static gboolean
read_input (FbOnnxFrame *frame, const char *name, FbForeignArg *arg, GError **error)
{
  for (const FbOnnxFrame *at = frame; at && *name; at = at->outer) {
    GPtrArray *sequence = g_hash_table_lookup (at->sequences, name);

    arg->terms = sequence ? g_ptr_array_ref (sequence) : NULL;
    if (sequence || g_hash_table_lookup_extended (at->values, name, NULL, (gpointer *)&arg->term))
      return TRUE;
  }
  return !*name
         || fb_fail (error, FB_ERROR_INVALID,
                     "Its graph is damaged, out of order or circular: a node reads \"%s\", which "
                     "no node before it gives.",
                     name);
}

static gboolean
read_arguments (FbOnnxFrame *frame, const FbOnnxNode *node, FbForeignOp *op, GError **error)
{
  g_auto (GStrv) ports = g_strsplit (op->rule && op->rule->ports ? op->rule->ports : "x", " ", -1);
  g_autoptr (GPtrArray) list = g_str_has_suffix (ports[0], "…") ? g_ptr_array_new () : NULL;

  for (gsize i = 0; i < node->n_input; i++) {
    FbForeignArg arg = { fb_model_keep (op->model, i < g_strv_length (ports)
                                                     ? g_strdup (ports[i])
                                                     : g_strdup_printf ("input_%d", (int)i)) };

    if (!read_input (frame, node->input[i], &arg, error))
      return FALSE;
    if (list && arg.term)
      g_ptr_array_add (list, arg.term);
    else if (arg.term || arg.terms)
      fb_foreign_set (op, arg);
  }
  if (list)
    fb_foreign_set (op, (FbForeignArg){ "inputs", .terms = g_steal_pointer (&list) });
  for (gsize i = 0; i < node->n_attribute; i++) {
    const FbOnnxAttribute *attribute = fb_onnx_resolve (frame, node->attribute[i]);

    if (attribute
        && !read_attribute (frame, op, FB_ONNX_TEXT (node->attribute[i]->name), attribute, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean
reads_guess (FbOnnxFrame *frame, const FbOnnxNode *node)
{
  for (gsize i = 0; i < node->n_input; i++)
    if (g_hash_table_contains (frame->reading->guessed, fb_onnx_frame_find (frame, node->input[i])))
      return TRUE;
  return FALSE;
}

/* Where the file has no type for it, a marked node is taken to keep that of its first input. */
static FbSym *
mark_result (FbOnnxFrame *frame, const FbOnnxNode *node, gsize index, FbForeignOp *op,
             FbSym **marked)
{
  const FbOnnxTensorType *type = g_hash_table_lookup (frame->types, node->output[index]);
  FbSym *first = node->n_input ? fb_onnx_frame_find (frame, node->input[0]) : NULL, *term;
  FbDtype dtype = first ? first->dtype : FB_F32;
  FbShape shape;
  gboolean is_known = fb_onnx_read_shape (frame->reading, type, &shape);

  if (type)
    fb_onnx_read_dtype (type->elem_type, &dtype);
  if (!is_known && first && (shape.rank == 0 || shape.rank == first->shape.rank))
    shape = first->shape;
  if (*marked)
    term = fb_sym_port (*marked, fb_model_keep (op->model, g_strdup_printf ("y%d", (int)index)),
                        dtype, shape);
  else
    term = *marked = fb_foreign_mark (op, dtype, shape);
  if (!is_known)
    g_hash_table_add (frame->reading->guessed, term);
  return term;
}

static void
bind_results (FbOnnxFrame *frame, const FbOnnxNode *node, FbForeignOp *op)
{
  FbModel *model = op->model;
  gboolean is_guess = reads_guess (frame, node);
  FbSym *marked = NULL;

  if (model->refusal && is_guess && op->rule) {
    g_clear_pointer (&model->refusal, g_free);
    fb_model_refuse (model, "it follows a marked node, whose shape the file does not give");
  }
  if (model->refusal) {
    g_ptr_array_set_size (op->results, 0);
  } else if (node->n_output == 1 && op->rule && g_strcmp0 (op->rule->text, "sequence") == 0) {
    g_hash_table_insert (frame->sequences, node->output[0], g_ptr_array_ref (op->results));
    return;
  }
  for (gsize i = 0; i < node->n_output; i++) {
    FbSym *term = i < op->results->len ? op->results->pdata[i] : NULL;

    if (!*node->output[i])
      continue;
    term = !term           ? mark_result (frame, node, i, op, &marked)
           : term->is_weak ? fb_sym_cast (term, term->dtype)
                           : term;
    g_hash_table_insert (frame->values, node->output[i], term);
    if (is_guess && term->varies)
      g_hash_table_add (frame->reading->guessed, term);
  }
  g_clear_pointer (&model->refusal, g_free);
}

/* PyTorch's exporter spells sdpa's boolean mask with the least finite number, which would give a
 * query without keys their mean. The model itself gave it zeros. */
static void
restore_mask (const FbOnnxNode *node, FbForeignOp *op)
{
  const char *origin = fb_onnx_find_pair (node->metadata_props, node->n_metadata_props,
                                          "pkg.torch.onnx.class_hierarchy");
  double hidden = 0;

  if (g_strcmp0 (node->op_type, "Where") == 0 && origin
      && strstr (origin, "'aten.scaled_dot_product_attention.")
      && fb_sym_get_number (fb_foreign_find (op, "b"), &hidden)
      && (float)hidden <= (float)-fb_dtype_max (op->x->dtype))
    fb_foreign_set (
      op, (FbForeignArg){ "b", fb_sym_cast (fb_sym_real (op->model, -INFINITY), op->x->dtype) });
}

static gboolean
read_node (FbOnnxFrame *frame, const FbOnnxNode *node, GError **error)
{
  FbOnnxReading *reading = frame->reading;
  gboolean is_standard = !*FB_ONNX_TEXT (node->domain) || g_str_equal (node->domain, "ai.onnx");
  g_autofree char *name =
    g_strconcat (is_standard ? "onnx" : node->domain, ".", node->op_type, NULL);
  g_autoptr (FbForeignOp) op = fb_foreign_op_new (reading->model, name);
  const FbOnnxFunction *function = fb_onnx_find_function (reading->file->model, node);

  op->rule = function
               ? NULL
               : fb_foreign_rule_find (tables, is_standard ? FB_ONNX_TEXT (node->op_type) : name);
  op->version = frame->opset;
  op->writer = reading->file->model->producer_name;
  for (gsize i = 0; i < node->n_output; i++)
    op->n_results = *node->output[i] ? (int)i + 1 : op->n_results;
  if (!read_arguments (frame, node, op, error))
    return FALSE;
  if (function || g_str_equal (name, "onnx.If")) {
    if (!(function ? fb_onnx_read_call (frame, node, function, op, error)
                   : fb_onnx_read_if (frame, node, op, error)))
      return FALSE;
  } else if (g_str_equal (name, "onnx.Identity") && op->x->kind == FB_SYM_STORED
             && node->n_output == 1) {
    /* TorchScript stores equal parameters once, and this is what is left of the others. */
    fb_foreign_give (
      op, fb_sym_stored (op->model, fb_onnx_is_made_up (node->output[0]) ? NULL : node->output[0],
                         op->x->shape, &op->x->stored));
  } else {
    restore_mask (node, op);
    fb_foreign_translate (op);
  }
  bind_results (frame, node, op);
  return TRUE;
}

gboolean
fb_onnx_read_nodes (FbOnnxFrame *frame, FbOnnxNode *const *nodes, gsize count, GError **error)
{
  FbOnnxReading *reading = frame->reading;
  FbModuleCall *outer = reading->model->scope;

  for (gsize i = 0; i < count && !fb_model_is_spent (reading->model); i++) {
    if (++reading->n_nodes > MAX_NODES)
      return fb_fail (error, FB_ERROR_INVALID,
                      "It has more than %d nodes, with its functions spelt out.", MAX_NODES);
    reading->model->scope = fb_onnx_find_scope (reading->model, outer, nodes[i]);
    if (g_cancellable_set_error_if_cancelled (reading->import->cancellable, error)
        || !read_node (frame, nodes[i], error))
      return FALSE;
  }
  reading->model->scope = outer;
  return TRUE;
}

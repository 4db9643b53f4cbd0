/* The model's inputs and their dimensions, and its results. */
#include "base/error.h"
#include "interop/onnx/private.h"

#include <string.h>

/* ONNX has no values for its dimensions. */
static gint64
guess_value (const char *name, int axis, int rank, FbDtype dtype)
{
  g_autofree char *lower = g_ascii_strdown (name, -1);

  if (strstr (lower, "batch") || axis == 0)
    return 1;
  if (strstr (lower, "channel") && rank == 4)
    return 3;
  if (strstr (lower, "height") || strstr (lower, "width"))
    return 224;
  /* Two axes of floats are often sound, which strided convolutions shrink a lot. */
  return rank == 2 && fb_dtype_is_float (dtype) ? 4096 : 32;
}

/* A name may be a sum of products of others, such as "past_length + 2*length". NULL if not. */
static const FbSymInt *
read_sum (FbOnnxReading *reading, const char *text)
{
  FbModel *model = reading->model;
  g_auto (GStrv) products = g_strsplit (text, "+", 8);
  const FbSymInt *sum = *products ? model->zero : NULL;

  for (char **product = products; sum && *product; product++) {
    g_auto (GStrv) factors = g_strsplit (*product, "*", 4);
    const FbSymInt *value = *factors ? model->one : NULL;

    for (char **factor = factors; value && *factor; factor++) {
      const FbSymInt *known = g_hash_table_lookup (reading->dimensions, g_strstrip (*factor));
      gint64 number = 0;

      if (!known && g_ascii_string_to_signed (*factor, 10, 1, G_MAXINT32, &number, NULL))
        known = fb_model_size (model, number);
      value = known ? fb_symint_mul (value, known) : NULL;
    }
    sum = value ? fb_symint_add (sum, value) : NULL;
  }
  return sum;
}

static const FbSymInt *
read_extent (FbOnnxReading *reading, const FbOnnxDimension *extent)
{
  const FbSymInt *known =
    g_hash_table_lookup (reading->dimensions, FB_ONNX_TEXT (extent->dim_param));

  if (extent->has_dim_value && extent->dim_value >= 0)
    return fb_model_size (reading->model, extent->dim_value);
  return known ? known : read_sum (reading, FB_ONNX_TEXT (extent->dim_param));
}

gboolean
fb_onnx_read_shape (FbOnnxReading *reading, const FbOnnxTensorType *type, FbShape *shape)
{
  gboolean is_known = TRUE;

  *shape = fb_shape_new (reading->model, 0, NULL);
  if (!type || !type->shape || type->shape->n_dim > FB_MAX_RANK)
    return FALSE;
  shape->rank = (int)type->shape->n_dim;
  for (int i = 0; i < shape->rank; i++) {
    const FbSymInt *extent = read_extent (reading, type->shape->dim[i]);

    is_known &= extent != NULL;
    shape->at[i] = extent ? extent : shape->at[i];
  }
  return is_known;
}

/* With @all, also the extents that have no name of their own. */
static FbShape
declare_shape (FbOnnxReading *reading, const FbOnnxValueInfo *input, FbDtype dtype, gboolean all)
{
  const FbOnnxShape *written = input->type->tensor_type->shape;
  FbShape shape = fb_shape_new (reading->model, (int)MIN (written->n_dim, 99), NULL);

  for (int i = 0; i < shape.rank; i++) {
    const FbSymInt *extent = read_extent (reading, written->dim[i]);
    const char *param = FB_ONNX_TEXT (written->dim[i]->dim_param);
    gboolean is_named = *param && !g_str_equal (param, "?") && !g_str_equal (param, "None")
                        && !g_str_equal (param, "-1");
    g_autofree char *name = is_named ? g_strdup (param) : g_strdup_printf ("%s_%d", input->name, i);

    if (!extent && (all || (is_named && !strpbrk (param, "+*")))) {
      extent = fb_model_import_dimension (reading->import, reading->model, name,
                                          guess_value (name, i, shape.rank, dtype), TRUE);
      if (is_named)
        g_hash_table_insert (reading->dimensions, (char *)param, (gpointer)extent);
    }
    shape.at[i] = extent ? extent : shape.at[i];
  }
  return shape;
}

static gboolean
read_inputs (FbOnnxFrame *frame, const FbOnnxGraph *graph, GError **error)
{
  g_autoptr (GHashTable) stored = g_hash_table_new (g_str_hash, g_str_equal);
  FbModel *model = frame->reading->model;

  for (gsize i = 0; i < graph->n_initializer; i++)
    g_hash_table_add (stored, (char *)FB_ONNX_TEXT (graph->initializer[i]->name));
  /* Twice over, since an extent may be a sum of names that later inputs bring in. */
  for (gsize i = 0; i < 2 * graph->n_input; i++) {
    const FbOnnxValueInfo *input = graph->input[i < graph->n_input ? i : i - graph->n_input];
    const FbOnnxTensorType *type = input->type ? input->type->tensor_type : NULL;
    FbDtype dtype = FB_F32;
    const char *lack = !type ? "is no tensor"
                       : !fb_onnx_read_dtype (type->elem_type, &dtype)
                         ? "has a dtype that Fuseboard lacks"
                       : !type->shape ? "has no shape in the file"
                                      : NULL;

    if (!input->name || g_hash_table_contains (stored, input->name))
      continue;

    FbShape shape = type && type->shape
                      ? declare_shape (frame->reading, input, dtype, i >= graph->n_input)
                      : fb_shape_new (model, 0, NULL);
    g_autofree char *note = lack ? g_strdup_printf ("%s %s", input->name, lack) : NULL;

    if (i >= graph->n_input)
      g_hash_table_insert (
        frame->values, input->name,
        lack ? fb_sym_finish_foreign (fb_sym_draft (model, "onnx.input", shape, NULL), dtype, note)
             : fb_sym_input (model, input->name, dtype, shape));
    if (model->refusal)
      return fb_fail (error, FB_ERROR_INVALID, "The input %s is out of range: %s.", input->name,
                      model->refusal);
  }
  return TRUE;
}

static gboolean
translate (gpointer data, FbModel *model, const FbModelImport *import, GError **error)
{
  g_autoptr (GHashTable) dimensions = g_hash_table_new (g_str_hash, g_str_equal);
  g_autoptr (GHashTable) guessed = g_hash_table_new (NULL, NULL);
  FbOnnxReading reading = { data, model, import, dimensions, guessed };
  const FbOnnxModel *file = reading.file->model;
  g_auto (FbOnnxFrame) frame = { 0 };

  fb_onnx_frame_init (&frame, &reading, NULL);
  frame.opset = fb_onnx_find_opset (file->opset_import, file->n_opset_import, G_MAXINT);
  if (!read_inputs (&frame, file->graph, error) || !fb_onnx_read_graph (&frame, file->graph, error))
    return FALSE;
  for (gsize i = 0; i < file->graph->n_output && !fb_model_is_spent (model); i++) {
    const char *name = FB_ONNX_TEXT (file->graph->output[i]->name);
    FbSym *term = fb_onnx_frame_find (&frame, name);

    if (!term && g_hash_table_contains (frame.sequences, name))
      term = fb_sym_finish_foreign (
        fb_sym_draft (model, "onnx.Sequence", fb_shape_new (model, 0, NULL), NULL), FB_F32,
        "a result must be a tensor");
    if (!term)
      return fb_fail (error, FB_ERROR_INVALID, "It is damaged: no node gives the result \"%s\".",
                      name);
    fb_model_add_output (model, name, term, NULL);
  }
  return TRUE;
}

const FbModelReader fb_onnx_reader = { fb_onnx_open, translate, fb_onnx_close };

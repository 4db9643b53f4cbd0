/* The program's signature: its inputs and their dimensions, its weights, and its results. */
#include "base/error.h"
#include "interop/pt2/private.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
  FbPt2Reading reading;
  const FbPt2Archive *archive;
  JsonObject *module, *graph, *metas;
  GHashTable *by_member; /* the first FbPt2Value in each of the archive's files */
  GString *ranges;
} Program;

static JsonArray *
get_specs (const Program *self, const char *key)
{
  return fb_json_get_array (fb_json_get_object (self->module, "signature"), key);
}

/* Export writes an argument's name in lower case. */
static const char *
restore_name (const Program *self, const char *name)
{
  JsonObject *root =
    fb_json_as_object (fb_json_at (fb_json_get_array (self->module, "module_call_graph"), 0));

  FB_JSON_EACH (written,
                fb_json_get_array (fb_json_get_object (root, "signature"), "forward_arg_names"))
    if (g_ascii_strcasecmp (fb_json_as_string (written, ""), name) == 0)
      return fb_json_as_string (written, name);
  return name;
}

static const FbSymInt *
declare (Program *self, const char *name, JsonNode *size)
{
  FbPt2Reading *reading = &self->reading;
  const FbSymInt *dimension = fb_model_import_dimension (reading->import, reading->model, name,
                                                         fb_pt2_read_hint (size, 2), FALSE);
  char *symbol = fb_pt2_read_symbol (size);

  if (!symbol)
    return dimension;

  JsonObject *range =
    fb_json_get_object (fb_json_get_object (self->archive->program, "range_constraints"), symbol);
  gint64 least = fb_json_get_int (range, "min_val", 0),
         most = fb_json_get_int (range, "max_val", 0);

  if (least > 2)
    g_string_append_printf (self->ranges, ", %s ≥ %" PRId64, dimension->text, least);
  if (most > 0)
    g_string_append_printf (self->ranges, ", %s ≤ %" PRId64, dimension->text, most);
  if (dimension->value < (least > 2 ? least : 1) || (most > 0 && dimension->value > most))
    fb_model_warn (reading->model,
                   "%s = %" PRId64 " is outside the range that the model was exported for.", name,
                   dimension->value);
  g_hash_table_insert (reading->symbols, symbol, (gpointer)dimension);
  return dimension;
}

/* An extent that is a lone symbol names a dimension. With @all, so does any other that is open. */
static FbShape
declare_shape (Program *self, const char *name, gboolean all)
{
  FbPt2Reading *reading = &self->reading;
  JsonArray *sizes = fb_json_get_array (fb_json_get_object (self->metas, name), "sizes");
  FbShape shape = fb_shape_new (reading->model, (int)fb_json_length (sizes), NULL);

  for (int i = 0; i < shape.rank; i++) {
    JsonNode *size = fb_json_at (sizes, i);
    const FbSymInt *extent = fb_pt2_read_size (size, reading->model->sizes, reading->symbols);
    g_autofree char *symbol = fb_pt2_read_symbol (size);
    g_autofree char *dimension = g_strdup_printf ("%s_%d", restore_name (self, name), i);

    if (extent || symbol || all)
      shape.at[i] = extent ? extent : declare (self, dimension, size);
  }
  return shape;
}

static FbSym *
mark_source (FbModel *model, const char *kind, const char *name, FbShape shape)
{
  g_autofree char *note = g_strdup_printf ("%s has a dtype that Fuseboard lacks", name);

  return fb_sym_finish_foreign (fb_sym_draft (model, kind, shape, NULL), FB_F32, note);
}

static FbPt2Value *
read_input (Program *self, const char *name)
{
  FbModel *model = self->reading.model;
  JsonObject *meta = fb_json_get_object (self->metas, name);
  JsonNode *number = fb_json_get (fb_json_get_object (self->graph, "sym_int_values"), name);
  FbDtype dtype;

  if (!meta && number) {
    const FbSymInt *size = fb_pt2_read_size (number, model->sizes, self->reading.symbols);

    return fb_pt2_value_new (model,
                             fb_sym_size (model, size ? size : declare (self, name, number)));
  }

  FbShape shape = declare_shape (self, name, TRUE);
  if (!fb_pt2_read_dtype (fb_json_get_int (meta, "dtype", 0), &dtype))
    return fb_pt2_value_new (model, mark_source (model, "torch.input", name, shape));

  FbSym *term = fb_sym_input (model, restore_name (self, name), dtype, shape);
  FbType type = fb_pt2_read_layout (meta);

  term->channels_last = type.rank >= 4 && type.strides[1] == 1 && type.strides[type.rank - 1] > 1
                        && type.strides[type.rank - 1] == type.shape[1];
  return fb_pt2_value_new (model, term);
}

static gboolean
read_stored (Program *self, JsonObject *spec, const char *key, FbPt2Value **value, GError **error)
{
  FbModel *model = self->reading.model;
  const char *name = fb_json_get_string (spec, key, ""),
             *placeholder = fb_pt2_get_name (fb_json_get (spec, "arg"));
  gconstpointer member = NULL;
  FbStored stored;
  FbShape shape;

  if (!fb_pt2_find_tensor (self->archive, name, &stored, &member, error))
    return FALSE;
  fb_pt2_read_shape (&self->reading,
                     placeholder ? fb_json_get_object (self->metas, placeholder) : NULL, &shape);
  if (stored.type.rank < 0) {
    *value = fb_pt2_value_new (model, mark_source (model, "torch.weight", name, shape));
    return TRUE;
  }

  FbType declared = fb_shape_to_type (shape, stored.type.dtype);
  FbPt2Value *other = member ? g_hash_table_lookup (self->by_member, member) : NULL;

  if (!fb_type_same_shape (&declared, &stored.type) || !fb_shape_is_fixed (shape))
    return fb_fail (error, FB_ERROR_INVALID,
                    "It is damaged: the graph and the weights disagree on the shape of %s.", name);
  if (other && other->term->stored.offset == stored.offset
      && fb_shape_equal (other->term->shape, shape)
      && fb_type_equal (&other->term->stored.type, &stored.type)) {
    *value = other;
    return TRUE;
  }
  /* What the code wrote as torch.tensor(…) has no name of its own. */
  *value = fb_pt2_value_new (
    model, fb_sym_stored (model, strstr (name, "lifted_tensor") ? NULL : name, shape, &stored));
  if (other)
    other->overlaps = (*value)->overlaps = TRUE;
  else if (member)
    g_hash_table_insert (self->by_member, (gpointer)member, *value);
  if (!stored.path && (*value)->term->kind == FB_SYM_STORED)
    fb_model_warn (model, "The model has no weights, so they are filled at random.");
  return TRUE;
}

static const char *
get_input_name (JsonObject *spec)
{
  return fb_pt2_get_name (fb_json_get (fb_json_get_object (spec, "user_input"), "arg"));
}

static gboolean
read_inputs (Program *self, GPtrArray *values, GError **error)
{
  static const char *const kinds[] = { "parameter", "buffer", "tensor_constant" };
  FbModel *model = self->reading.model;

  FB_JSON_EACH_OBJECT (spec, get_specs (self, "input_specs"))
    if (get_input_name (spec))
      declare_shape (self, get_input_name (spec), FALSE);
  FB_JSON_EACH_OBJECT (spec, get_specs (self, "input_specs")) {
    FbPt2Value *value = get_input_name (spec) ? read_input (self, get_input_name (spec)) : NULL;

    for (gsize i = 0; i < G_N_ELEMENTS (kinds); i++) {
      g_autofree char *key = g_strconcat (kinds[i], "_name", NULL);
      JsonObject *stored = fb_json_get_object (spec, kinds[i]);

      if (stored && !read_stored (self, stored, key, &value, error))
        return FALSE;
    }
    if (value && fb_json_get (spec, "parameter"))
      value->term->requires_grad = TRUE;
    if (model->refusal)
      return fb_fail (error, FB_ERROR_INVALID, "An input or a weight is out of range: %s.",
                      model->refusal);
    g_ptr_array_add (values, value);
  }
  return TRUE;
}

/* A cache gets an output that updates it. Of other changes a run can show nothing. */
static void
note_change (FbModel *model, FbSym *before, FbSym *after)
{
  if (before == after || !before->name)
    return;
  /* A buffer may be registered under several names. */
  for (FB_IN (FbModelOutput, output, model->outputs))
    if (output->updates == before)
      return;
  if (fb_sym_is (after, "scatter") && after->in[0] == before) {
    g_autofree char *name = g_strconcat (before->name, ".next", NULL);

    fb_model_add_output (model, name, after, before);
  } else if (!g_str_has_suffix (before->name, "num_batches_tracked")) {
    fb_model_warn (model,
                   "The model changes %s in place, but here each run starts from the same values.",
                   before->name);
  }
}

static FbSym *
find_mutated (GPtrArray *first_terms, JsonObject *spec)
{
  FB_JSON_EACH_MEMBER (kind, content, spec)
    FB_JSON_EACH_MEMBER (key, name, fb_json_as_object (content))
      for (guint i = 0; g_str_has_suffix (kind, "_mutation") && i < first_terms->len; i++) {
        FbSym *term = first_terms->pdata[i];

        if (term && term->name
            && g_ascii_strcasecmp (term->name, fb_json_as_string (name, "")) == 0)
          return term;
      }
  return NULL;
}

static void
add_outputs (Program *self, GPtrArray *outputs, GPtrArray *inputs, GPtrArray *first_terms)
{
  FbModel *model = self->reading.model;
  g_autoptr (GPtrArray) results = g_ptr_array_new ();
  JsonArray *specs = get_specs (self, "output_specs");

  for (guint i = 0; i < outputs->len; i++) {
    JsonObject *spec = fb_json_as_object (fb_json_at (specs, i));

    if (outputs->pdata[i]
        && (fb_json_get (spec, "user_output") || fb_json_get (spec, "loss_output")))
      g_ptr_array_add (results, fb_pt2_value_read (outputs->pdata[i]));
  }
  for (guint i = 0; i < results->len; i++) {
    g_autofree char *name =
      results->len == 1 ? g_strdup ("output") : g_strdup_printf ("output_%u", i);

    fb_model_add_output (model, name, results->pdata[i], NULL);
  }
  for (guint i = 0; i < outputs->len; i++) {
    FbSym *mutated = find_mutated (first_terms, fb_json_as_object (fb_json_at (specs, i)));

    if (mutated && outputs->pdata[i])
      note_change (model, mutated, fb_pt2_value_read (outputs->pdata[i]));
  }
  for (guint i = 0; i < inputs->len; i++)
    if (inputs->pdata[i])
      note_change (model, first_terms->pdata[i], fb_pt2_value_read (inputs->pdata[i]));
}

static gboolean
translate (gpointer file, FbModel *model, const FbModelImport *import, GError **error)
{
  g_autoptr (GHashTable) symbols = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr (GHashTable) by_member = g_hash_table_new (NULL, NULL);
  g_autoptr (GPtrArray) ops = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_foreign_op_free);
  g_autoptr (GPtrArray) inputs = g_ptr_array_new (), first_terms = g_ptr_array_new ();
  g_autoptr (GString) ranges = g_string_new (NULL);
  Program self = {
    { model, import, symbols, ops }, file, .by_member = by_member, .ranges = ranges
  };

  self.module = fb_json_get_object (self.archive->program, "graph_module");
  self.graph = fb_json_get_object (self.module, "graph");
  self.metas = fb_json_get_object (self.graph, "tensor_values");
  if (!read_inputs (&self, inputs, error))
    return FALSE;
  for (guint i = 0; i < inputs->len; i++)
    g_ptr_array_add (first_terms, inputs->pdata[i] ? ((FbPt2Value *)inputs->pdata[i])->term : NULL);

  g_autoptr (GPtrArray) outputs = fb_pt2_read_graph (&self.reading, self.graph, inputs, error);
  if (!outputs)
    return FALSE;
  add_outputs (&self, outputs, inputs, first_terms);
  if (ranges->len)
    model->note =
      fb_model_keep (model, g_strdup_printf ("The model was exported for %s.", ranges->str + 2));
  return TRUE;
}

const FbModelReader fb_pt2_reader = { fb_pt2_open, translate, fb_pt2_close };

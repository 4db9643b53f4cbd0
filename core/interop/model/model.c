/* The model, its scopes, and shapes. */
#include "interop/model/private.h"

#include "graph/graph.h"

#include <inttypes.h>

/* Most terms are folded away, so there may be more of them than a graph may have nodes. */
#define MAX_TERMS (4 * FB_MAX_NODES)
#define MAX_SCOPE_DEPTH 24

static void
free_term (gpointer data)
{
  FbSym *term = data;

  g_clear_pointer (&term->attrs, json_object_unref);
  g_clear_pointer (&term->stored.bytes, g_bytes_unref);
  g_free (term->in);
  g_free (term->ports);
  g_free (term->cells);
  g_free (term->reals);
  g_free (term->ramp);
  g_free (term);
}

static void
free_scope (gpointer data)
{
  FbModuleCall *scope = data;

  g_hash_table_unref (scope->children);
  g_free (scope->path);
  g_free (scope->class_name);
  g_free (scope);
}

static FbModuleCall *
add_scope (FbModel *model, FbModuleCall *parent, const char *path, const char *class_name)
{
  FbModuleCall *scope = g_new (FbModuleCall, 1);

  *scope =
    (FbModuleCall){ parent, g_strdup (path), g_strdup (class_name), parent ? parent->depth + 1 : 0,
                    g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL) };
  g_ptr_array_add (model->scopes, scope);
  return scope;
}

FbModel *
fb_model_new (FbSymIntPool *sizes)
{
  FbModel *model = g_new0 (FbModel, 1);

  model->sizes = sizes;
  model->zero = fb_symint_number (sizes, 0);
  model->one = fb_symint_number (sizes, 1);
  model->terms = g_ptr_array_new_with_free_func (free_term);
  model->inputs = g_ptr_array_new ();
  model->outputs = g_array_new (FALSE, FALSE, sizeof (FbModelOutput));
  model->warnings = g_ptr_array_new_with_free_func (g_free);
  model->by_key = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  model->memory = g_ptr_array_new_with_free_func (g_free);
  model->scopes = g_ptr_array_new_with_free_func (free_scope);
  model->scope = model->root = add_scope (model, NULL, "", NULL);
  model->dummy = fb_sym_new (model, FB_SYM_EMPTY, FB_F32, fb_shape_new (model, 0, NULL));
  return model;
}

void
fb_model_free (FbModel *model)
{
  g_ptr_array_unref (model->terms);
  g_ptr_array_unref (model->inputs);
  g_array_unref (model->outputs);
  g_ptr_array_unref (model->warnings);
  g_hash_table_unref (model->by_key);
  g_ptr_array_unref (model->memory);
  g_ptr_array_unref (model->scopes);
  g_free (model->refusal);
  g_free (model);
}

gpointer
fb_model_keep (FbModel *model, gpointer memory)
{
  g_ptr_array_add (model->memory, memory);
  return memory;
}

FbSym *
fb_model_refuse (FbModel *model, const char *format, ...)
{
  va_list args;

  va_start (args, format);
  if (!model->refusal)
    model->refusal = g_strdup_vprintf (format, args);
  va_end (args);
  return model->dummy;
}

void
fb_model_warn (FbModel *model, const char *format, ...)
{
  va_list args;

  va_start (args, format);
  g_autofree char *text = g_strdup_vprintf (format, args);
  va_end (args);
  if (!g_ptr_array_find_with_equal_func (model->warnings, text, g_str_equal, NULL))
    g_ptr_array_add (model->warnings, g_utf8_make_valid (text, -1));
}

gboolean
fb_model_is_spent (const FbModel *model)
{
  return model->terms->len > MAX_TERMS
         || fb_symint_pool_get_learnt (model->sizes) == FB_LEARNT_VALUE;
}

void
fb_model_add_output (FbModel *model, const char *name, FbSym *term, FbSym *updates)
{
  if (term->kind == FB_SYM_EMPTY) {
    term = fb_sym_finish_foreign (
      fb_sym_draft (model, "empty.tensor", fb_shape_new (model, 0, NULL), NULL), term->dtype,
      "a result of the model has no elements, and a tensor needs one at least");
  } else if (term->is_weak) {
    term = term->cells ? fb_sym_cells (model, term->dtype, term->shape, term->cells)
                       : fb_sym_reals (model, term->dtype, term->shape, term->reals);
  }
  g_array_append_vals (
    model->outputs, &(FbModelOutput){ fb_model_keep (model, g_strdup (name)), term, updates }, 1);
}

const FbSymInt *
fb_model_size (FbModel *model, gint64 value)
{
  return fb_symint_number (model->sizes, value);
}

int
fb_model_axis (FbModel *model, gint64 axis, int rank)
{
  /* PyTorch lets a single value have the axes 0 and -1. */
  int count = MAX (rank, 1);

  if (axis >= -count && axis < count && count <= FB_MAX_RANK)
    return (int)(axis < 0 ? axis + count : axis);
  if (count > FB_MAX_RANK)
    fb_model_refuse (model, "a tensor has at most %d axes", FB_MAX_RANK);
  fb_model_refuse (model, "a tensor of rank %d has no axis %" PRId64, rank, axis);
  return 0;
}

FbModuleCall *
fb_module_call_enter (FbModel *model, FbModuleCall *parent, const char *key, const char *path,
                      const char *class_name)
{
  FbModuleCall *scope = g_hash_table_lookup (parent->children, key);

  if (!*path || parent->depth >= MAX_SCOPE_DEPTH)
    return parent;
  if (!scope) {
    scope = add_scope (model, parent, path, class_name);
    g_hash_table_insert (parent->children, g_strdup (key), scope);
  }
  return scope;
}

FbModuleCall *
fb_module_call_common (FbModuleCall *a, FbModuleCall *b)
{
  while (a != b)
    if (a->depth > b->depth)
      a = a->parent;
    else
      b = b->parent;
  return a;
}

FbShape
fb_shape_new (FbModel *model, int rank, const FbSymInt *const *extents)
{
  FbShape shape = { MIN (rank, FB_MAX_RANK) };

  if (rank > FB_MAX_RANK)
    fb_model_refuse (model, "a tensor would have %d axes, and may have %d", rank, FB_MAX_RANK);
  for (int i = 0; i < FB_MAX_RANK; i++)
    shape.at[i] = extents && i < rank ? extents[i] : model->one;
  return shape;
}

FbShape
fb_shape_from_type (FbModel *model, const FbType *type)
{
  FbShape shape = fb_shape_new (model, type->rank, NULL);

  for (int i = 0; i < type->rank; i++)
    shape.at[i] = fb_model_size (model, type->shape[i]);
  return shape;
}

FbShape
fb_shape_splice (FbModel *model, FbShape shape, int axis, int count, int n_new,
                 const FbSymInt *const *extents)
{
  const FbSymInt *all[2 * FB_MAX_RANK];
  int rank = 0;

  axis = CLAMP (axis, 0, shape.rank);
  for (int i = 0; i < axis; i++)
    all[rank++] = shape.at[i];
  for (int i = 0; i < n_new && i < FB_MAX_RANK; i++)
    all[rank++] = extents ? extents[i] : model->one;
  for (int i = axis + MAX (count, 0); i < shape.rank; i++)
    all[rank++] = shape.at[i];
  return fb_shape_new (model, MAX (rank, n_new), all);
}

/* NULL if they do not broadcast. */
static const FbSymInt *
broadcast (const FbSymInt *a, const FbSymInt *b)
{
  if (a == b || fb_symint_is (b, 1))
    return a;
  if (fb_symint_is (a, 1))
    return b;
  if (a->value != b->value && a->value == 1 && !fb_symint_is_guess (a) && fb_symint_fix (a))
    return b;
  if (a->value != b->value && b->value == 1 && !fb_symint_is_guess (b) && fb_symint_fix (b))
    return a;
  return fb_symint_unify (a, b) ? a : NULL;
}

FbShape
fb_shape_broadcast (FbModel *model, FbShape a, FbShape b)
{
  FbShape both = a.rank > b.rank ? a : b;

  for (int i = 1; i <= MIN (a.rank, b.rank); i++) {
    const FbSymInt *extent = broadcast (a.at[a.rank - i], b.at[b.rank - i]);

    if (extent)
      both.at[both.rank - i] = extent;
    else
      fb_model_refuse (model, "the shapes %s and %s do not broadcast", fb_shape_format (model, a),
                       fb_shape_format (model, b));
  }
  return both;
}

const FbSymInt *
fb_shape_product (FbModel *model, FbShape shape, int first, int end)
{
  const FbSymInt *product = model->one;

  for (int i = MAX (first, 0); i < MIN (end, shape.rank); i++)
    product = fb_symint_mul (product, shape.at[i]);
  return product;
}

gboolean
fb_shape_equal (FbShape a, FbShape b)
{
  for (int i = 0; i < a.rank && a.rank == b.rank; i++)
    if (a.at[i] != b.at[i])
      return FALSE;
  return a.rank == b.rank;
}

gboolean
fb_shape_is_fixed (FbShape shape)
{
  for (int i = 0; i < shape.rank; i++)
    if (!shape.at[i]->is_fixed)
      return FALSE;
  return TRUE;
}

FbType
fb_shape_to_type (FbShape shape, FbDtype dtype)
{
  gint64 extents[FB_MAX_RANK] = { 1 };

  for (int i = 0; i < shape.rank; i++)
    extents[i] = shape.at[i]->value;
  return fb_type (dtype, MAX (shape.rank, 1), extents);
}

JsonNode *
fb_shape_to_json (FbShape shape)
{
  JsonArray *list = json_array_new ();

  for (int i = 0; i < shape.rank; i++)
    json_array_add_element (list, fb_symint_to_json (shape.at[i]));
  if (shape.rank == 0)
    json_array_add_int_element (list, 1);
  return fb_json_from_array (list);
}

const char *
fb_shape_format (FbModel *model, FbShape shape)
{
  GString *text = g_string_new ("[");

  for (int i = 0; i < shape.rank; i++)
    g_string_append_printf (text, "%s%s", i ? ", " : "", shape.at[i]->text);
  return fb_model_keep (model, g_string_free (g_string_append_c (text, ']'), FALSE));
}

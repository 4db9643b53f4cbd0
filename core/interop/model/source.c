/* Terms that read nothing: inputs, stored tensors and literals. */
#include "interop/model/private.h"

#include "base/error.h"
#include "base/text.h"
#include "ops/call.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

/* No list of extents, axes or split sizes is longer. */
#define MAX_LITERAL 4096
#define MAX_WRITTEN_FLOATS 5

FbSym *
fb_sym_empty (FbModel *model, FbDtype dtype, FbShape shape)
{
  for (int i = 0; i < shape.rank; i++)
    if (shape.at[i]->value == 0)
      fb_symint_fix (shape.at[i]);
  return fb_sym_new (model, FB_SYM_EMPTY, dtype, shape);
}

static FbSym *
add_source (FbModel *model, FbSymKind kind, const char *name, FbDtype dtype, FbShape shape)
{
  FbSym *term = fb_sym_new (model, kind, dtype, shape);
  gint64 count = fb_sym_count (term);

  if (count < 0 || count > FB_MAX_ELEMENTS)
    return fb_model_refuse (model, "no tensor can have the shape %s",
                            fb_shape_format (model, shape));
  if (count == 0)
    term->kind = FB_SYM_EMPTY;
  term->name = fb_model_keep (model, g_strdup (name));
  return term;
}

FbSym *
fb_sym_input (FbModel *model, const char *name, FbDtype dtype, FbShape shape)
{
  FbSym *term = add_source (model, FB_SYM_INPUT, name, dtype, shape);

  if (term->kind == FB_SYM_INPUT) {
    term->varies = term->requires_grad = TRUE;
    g_ptr_array_add (model->inputs, term);
  }
  return term;
}

FbTensor *
fb_stored_load (const FbStored *stored, GError **error)
{
  if (stored->bytes)
    return fb_tensor_wrap (&stored->type, g_bytes_get_data (stored->bytes, NULL), stored->bytes);
  if (!stored->path) {
    fb_fail (error, FB_ERROR_INVALID, "the model has no weights");
    return NULL;
  }

  gint64 size = fb_type_span (&stored->type);
  FbType bytes = FB_TYPE (FB_U8, size);
  g_autoptr (FbTensor) memory = fb_tensor_new (&bytes, error);
  if (!memory)
    return NULL;

  FILE *file = fopen (stored->path, "rbe");
  gboolean ok = file && fseeko (file, stored->offset, SEEK_SET) == 0
                && fread (memory->data, size, 1, file) == 1;
  if (!ok)
    fb_fail (error, FB_ERROR_INVALID, "%s cannot be read: %s", stored->path,
             file && feof (file) ? "It is cut short" : g_strerror (errno));
  if (file)
    fclose (file);
  return ok ? fb_tensor_wrap (&stored->type, memory->data, memory->owner) : NULL;
}

static FbSym *
literal_of (FbModel *model, const FbTensor *tensor, FbShape shape)
{
  gint64 count = fb_type_count (&tensor->type);
  g_autofree const FbSymInt **cells = g_new (const FbSymInt *, count);
  g_autofree double *reals = g_new (double, count);
  gboolean is_float = fb_dtype_is_float (tensor->type.dtype);

  for (gint64 i = 0; i < count; i++)
    if (is_float)
      reals[i] = fb_tensor_get (tensor, i);
    else
      cells[i] = fb_model_size (model, fb_tensor_get_int (tensor, i));
  return is_float ? fb_sym_reals (model, tensor->type.dtype, shape, reals)
                  : fb_sym_cells (model, tensor->type.dtype, shape, cells);
}

FbSym *
fb_sym_stored (FbModel *model, const char *name, FbShape shape, const FbStored *stored)
{
  FbSym *term = add_source (model, FB_SYM_STORED, name, stored->type.dtype, shape);

  if (term->kind != FB_SYM_STORED)
    return term;
  term->has_weights = name != NULL;
  term->stored = *stored;
  if (stored->bytes)
    g_bytes_ref (stored->bytes);
  if (name || fb_sym_count (term) > FB_MAX_FOLDED)
    return term;

  g_autoptr (FbTensor) values = fb_stored_load (stored, NULL);
  gboolean is_plain = values != NULL;

  /* Several different floats are more likely learnt than written, and differ from layer to layer.
   */
  for (gint64 i = 1; is_plain && fb_dtype_is_float (term->dtype)
                     && fb_sym_count (term) > MAX_WRITTEN_FLOATS && i < fb_sym_count (term);
       i++)
    is_plain = fb_tensor_get (values, i) == fb_tensor_get (values, 0);
  return is_plain ? literal_of (model, values, shape) : term;
}

FbSym *
fb_sym_tensor (FbModel *model, const FbTensor *tensor, FbShape shape)
{
  g_autoptr (GBytes) bytes =
    g_bytes_new_with_free_func (tensor->data, fb_type_span (&tensor->type),
                                (GDestroyNotify)g_bytes_unref, g_bytes_ref (tensor->owner));

  return fb_sym_stored (model, NULL, shape, &(FbStored){ tensor->type, bytes });
}

FbSym *
fb_sym_to_literal (FbSym *term, const char *what)
{
  FbModel *model = term->model;

  if (term->kind == FB_SYM_LITERAL || term->kind == FB_SYM_EMPTY)
    return term;
  if (term->varies)
    return fb_model_refuse (model, "%s must be known beforehand, but depends on the model's inputs",
                            what);

  g_autoptr (FbTensor) values =
    fb_sym_count (term) <= MAX_LITERAL ? fb_sym_evaluate (term, TRUE) : NULL;
  if (!values)
    return fb_model_refuse (model, "%s cannot be worked out", what);
  return literal_of (model, values, term->shape);
}

static FbSym *
add_literal (FbModel *model, FbDtype dtype, FbShape shape, const FbSymInt *const *cells,
             const double *reals, gboolean is_weak)
{
  FbSym *term = add_source (model, FB_SYM_LITERAL, NULL, dtype, shape);

  if (term->kind != FB_SYM_LITERAL)
    return term;
  term->is_weak = is_weak;
  if (cells)
    term->cells = g_memdup2 (cells, fb_sym_count (term) * sizeof *cells);
  else
    term->reals = g_memdup2 (reals, fb_sym_count (term) * sizeof *reals);
  /* 1e-6 as an f32 is 9.999999974752427e-07, which nobody wrote. */
  for (gint64 i = 0; reals && dtype == FB_F32 && !is_weak && i < fb_sym_count (term); i++)
    for (int digits = 1; digits <= 9 && isfinite (reals[i]); digits++) {
      g_autofree char *text = fb_format_real (reals[i], digits);

      term->reals[i] = copysign (g_ascii_strtod (text, NULL), reals[i]);
      if ((float)term->reals[i] == (float)reals[i])
        break;
    }
  fb_ramp_derive (term);
  return fb_sym_intern (term);
}

FbSym *
fb_sym_cells (FbModel *model, FbDtype dtype, FbShape shape, const FbSymInt *const *cells)
{
  return add_literal (model, dtype, shape, cells, NULL, FALSE);
}

FbSym *
fb_sym_reals (FbModel *model, FbDtype dtype, FbShape shape, const double *reals)
{
  return add_literal (model, dtype, shape, NULL, reals, FALSE);
}

FbSym *
fb_sym_real (FbModel *model, double value)
{
  return add_literal (model, FB_F32, fb_shape_new (model, 0, NULL), NULL, &value, TRUE);
}

FbSym *
fb_sym_size (FbModel *model, const FbSymInt *size)
{
  return add_literal (model, FB_I64, fb_shape_new (model, 0, NULL), &size, NULL, TRUE);
}

FbSym *
fb_sym_whole (FbModel *model, gint64 value)
{
  return fb_sym_size (model, fb_model_size (model, value));
}

FbSym *
fb_sym_flag (FbModel *model, gboolean value)
{
  return add_literal (model, FB_BOOL, fb_shape_new (model, 0, NULL),
                      value ? &model->one : &model->zero, NULL, TRUE);
}

FbSym *
fb_sym_uniform (FbSym *term)
{
  if (fb_sym_is (term, "expand"))
    term = term->in[0];
  if (term->kind != FB_SYM_LITERAL)
    return NULL;
  if (term->is_weak)
    return term;
  for (gint64 i = 1; i < fb_sym_count (term); i++)
    if (term->cells ? term->cells[i] != term->cells[0] : term->reals[i] != term->reals[0])
      return NULL;
  if (term->reals)
    return fb_sym_real (term->model, term->reals[0]);
  return term->dtype == FB_BOOL ? fb_sym_flag (term->model, term->cells[0]->value != 0)
                                : fb_sym_size (term->model, term->cells[0]);
}

FbSym *
fb_sym_weaken (FbSym *term)
{
  return term->kind == FB_SYM_LITERAL && fb_sym_count (term) == 1 ? fb_sym_uniform (term) : term;
}

gboolean
fb_sym_get_number (FbSym *term, double *value)
{
  FbSym *number = term ? fb_sym_uniform (term) : NULL;

  if (!number || (number->cells && !number->cells[0]->is_fixed))
    return FALSE;
  *value = number->cells ? (double)number->cells[0]->value : number->reals[0];
  return TRUE;
}

gboolean
fb_sym_is_number (FbSym *term, double value)
{
  double found = 0;

  return fb_sym_get_number (term, &found) && found == value;
}

static JsonNode *
write_values (const FbSym *literal, int axis, gint64 *position)
{
  if (axis < literal->shape.rank && fb_sym_count (literal) > 1) {
    JsonArray *list = json_array_new ();

    for (gint64 i = 0; i < literal->shape.at[axis]->value; i++)
      json_array_add_element (list, write_values (literal, axis + 1, position));
    return fb_json_from_array (list);
  }

  gint64 at = (*position)++;
  JsonNode *value = literal->reals              ? fb_json_real (literal->reals[at])
                    : literal->dtype == FB_BOOL ? fb_json_bool (literal->cells[at]->value != 0)
                                                : fb_symint_to_json (literal->cells[at]);
  /* One value without a list has the shape [1]. */
  for (int i = axis; literal->shape.rank > 1 && i < literal->shape.rank; i++) {
    JsonArray *list = json_array_new ();

    json_array_add_element (list, value);
    value = fb_json_from_array (list);
  }
  return value;
}

JsonNode *
fb_sym_literal_to_json (const FbSym *literal)
{
  gint64 position = 0;

  return write_values (literal, 0, &position);
}

#include "ops/call.h"

const FbArg *
fb_arg (const FbCall *call, const char *name)
{
  const FbAttr *attrs = call->node->op->attrs, *attr = fb_attr_find (attrs, name);

  g_assert (attr);
  return &call->args[attr - attrs];
}

const FbType *
fb_in (const FbCall *call, int slot)
{
  const FbOpNode *node = call->node;

  return slot < node->n_inputs && node->inputs[slot].type.rank ? &node->inputs[slot].type : NULL;
}

#define REFUSE(call, fix, format)                                                                  \
  G_STMT_START                                                                                     \
  {                                                                                                \
    va_list args;                                                                                  \
    va_start (args, format);                                                                       \
    refuse (call, fix, format, args);                                                              \
    va_end (args);                                                                                 \
  }                                                                                                \
  G_STMT_END

G_GNUC_PRINTF (3, 0)
static void
refuse (FbCall *call, const char *fix, const char *format, va_list args)
{
  g_assert (!call->problem);
  call->problem = fb_diagnostic_new_valist (FB_SEVERITY_ERROR, call->node->id, format, args);
  call->problem->fix = g_strdup (fix);
}

gboolean
fb_refuse (FbCall *call, const char *fix, const char *format, ...)
{
  REFUSE (call, fix, format);
  return FALSE;
}

gboolean
fb_refuse_attr (FbCall *call, const char *attr, const char *fix, const char *format, ...)
{
  REFUSE (call, fix, format);
  call->problem->attr = g_strdup (attr);
  return FALSE;
}

gboolean
fb_refuse_input (FbCall *call, int slot, const char *fix, const char *format, ...)
{
  REFUSE (call, fix, format);
  call->problem->port = fb_port_name (call->node->op->inputs, slot);
  return FALSE;
}

gboolean
fb_offer_attr (FbCall *call, const char *attr, JsonNode *value)
{
  const char *label = fb_say (call, "Remove %s", attr);

  if (value)
    label = fb_say (call, "Set %s to %s", attr,
                    fb_json_as_string (value, fb_keep (call, fb_json_excerpt (value))));
  fb_diagnostic_offer_attr (call->problem, label, attr, value);
  return FALSE;
}

void
fb_offer_dimension (FbCall *call, const char *label, const char *name, gint64 value)
{
  fb_diagnostic_offer (call->problem, label,
                       fb_json_object ("node", fb_json_string (call->node->id), "dim",
                                       fb_json_string (name), "value", fb_json_int (value), NULL));
}

gboolean
fb_offer_insert (FbCall *call, int slot, const char *op, const char *attr, JsonNode *value)
{
  const char *port = fb_say_port (call, slot);
  const char *label = fb_say (call, "%c%s %s", g_ascii_toupper (op[0]), op + 1, port);

  if (value)
    label = fb_say (call, "%s to %s", label,
                    fb_json_as_string (value, fb_keep (call, fb_json_excerpt (value))));
  fb_diagnostic_offer_insert (call->problem, label, port, op,
                              value ? fb_json_object (attr, value, NULL) : NULL);
  return FALSE;
}

const char *
fb_keep (FbCall *call, char *text)
{
  if (!call->texts)
    call->texts = g_ptr_array_new_with_free_func (g_free);
  g_ptr_array_add (call->texts, text);
  return text;
}

const char *
fb_say (FbCall *call, const char *format, ...)
{
  va_list args;

  va_start (args, format);
  char *text = g_strdup_vprintf (format, args);
  va_end (args);
  return fb_keep (call, text);
}

const char *
fb_say_shape (FbCall *call, const FbType *type)
{
  return fb_keep (call, fb_type_format_shape (type));
}

const char *
fb_say_port (FbCall *call, int slot)
{
  return fb_keep (call, fb_port_name (call->node->op->inputs, slot));
}

const char *
fb_say_input (FbCall *call, int slot)
{
  return fb_say (call, "%s is %s", fb_say_port (call, slot),
                 fb_say_shape (call, fb_in (call, slot)));
}

gboolean
fb_need_size (FbCall *call, const char *what, const FbType *type)
{
  gint64 count = 1;

  for (int i = 0; i < type->rank; i++)
    if (__builtin_mul_overflow (count, type->shape[i], &count) || count > FB_MAX_ELEMENTS)
      return fb_refuse (call, "Make it smaller.",
                        "%s would be %s, but a tensor has at most 2^40 elements.", what,
                        fb_say_shape (call, type));
  return TRUE;
}

gboolean
fb_give (FbCall *call, int slot, const FbType *type)
{
  if (!fb_need_size (call, "the result", type))
    return FALSE;
  call->out[slot].type = fb_type (type->dtype, type->rank, type->shape);
  return TRUE;
}

gboolean
fb_give_like (FbCall *call, int slot, const FbType *type, const FbType *model)
{
  if (!fb_give (call, slot, type))
    return FALSE;
  /* Axes of extent 1 leave the order open, so a layout with a name goes first: a convolution of
   * one channel must hand on channels_last. */
  for (FbLayout layout = FB_ROW_MAJOR; layout <= FB_CHANNELS_LAST; layout++) {
    FbType named = *model;

    fb_type_set_layout (&named, layout);
    if (!memcmp (named.strides, model->strides, model->rank * sizeof *named.strides)) {
      fb_type_set_layout (&call->out[slot].type, layout);
      return TRUE;
    }
  }
  fb_type_follow (&call->out[slot].type, model);
  return TRUE;
}

gboolean
fb_need_rank (FbCall *call, int slot, int low, int high, const char *form)
{
  const FbType *type = fb_in (call, slot);

  if (!type || (type->rank >= low && type->rank <= high))
    return TRUE;
  fb_refuse_input (call, slot, fb_say (call, "Reshape %s?", fb_say_port (call, slot)),
                   "%s, but must be %s.", fb_say_input (call, slot), form);
  if (type->rank > low)
    return FALSE;

  gint64 shape[FB_MAX_RANK];
  for (int i = 0; i < low; i++)
    shape[i] = i < low - type->rank ? 1 : type->shape[i - (low - type->rank)];
  return fb_offer_insert (call, slot, "reshape", "shape", fb_json_ints (shape, low));
}

gboolean
fb_need_indices (FbCall *call, int slot)
{
  const FbType *type = fb_in (call, slot);

  if (!type || type->dtype == FB_I32 || type->dtype == FB_I64)
    return TRUE;
  return fb_refuse_input (call, slot, "Give it the dtype i32, or cast it.",
                          "%s is %s, but must be i32 or i64.", fb_say_port (call, slot),
                          fb_dtype_name (type->dtype))
         || fb_offer_insert (call, slot, "cast", "dtype", fb_json_string ("i32"));
}

gboolean
fb_need_vector (FbCall *call, int slot, gint64 length, const char *per)
{
  const FbType *type = fb_in (call, slot);

  if (!type)
    return TRUE;
  for (int i = 0; i < type->rank; i++)
    if (type->shape[i] == fb_type_count (type) && (length < 0 || type->shape[i] == length))
      return TRUE;
  if (length < 0)
    return fb_refuse_input (call, slot, "Reshape it to one axis?",
                            "%s, but must be a list with one entry per %s.",
                            fb_say_input (call, slot), per)
           || fb_offer_insert (call, slot, "reshape", "shape", fb_json_ints (&length, 1));
  return fb_refuse_input (call, slot, fb_say (call, "Give it the shape [%" PRId64 "].", length),
                          "%s, but must have one entry per %s, %" PRId64 " in all.",
                          fb_say_input (call, slot), per, length);
}

gboolean
fb_need_shape (FbCall *call, int slot, const FbType *model, const char *what)
{
  return !fb_in (call, slot) || fb_type_same_shape (fb_in (call, slot), model)
         || fb_refuse_input (call, slot,
                             fb_say (call, "Give it the shape %s.", fb_say_shape (call, model)),
                             "%s, but must have the shape of %s, %s.", fb_say_input (call, slot),
                             what, fb_say_shape (call, model));
}

gboolean
fb_need_fit (FbCall *call, int slot, const FbType *full, const char *what)
{
  const FbType *type = fb_in (call, slot);

  if (!type)
    return TRUE;
  gboolean fits = type->rank <= full->rank;
  for (int i = 1; fits && i <= type->rank; i++)
    fits = type->shape[type->rank - i] == 1
           || type->shape[type->rank - i] == full->shape[full->rank - i];
  if (fits)
    return TRUE;

  fb_refuse_input (call, slot,
                   "Counted from the last axis, each of its extents must match or be 1.",
                   "%s, which does not broadcast to %s, %s.", fb_say_input (call, slot), what,
                   fb_say_shape (call, full));
  for (int axis = full->rank - 1; type->rank == 1 && axis >= 0; axis--)
    if (full->shape[axis] == type->shape[0]) {
      gint64 shape[FB_MAX_RANK];
      for (int i = 0; i < full->rank; i++)
        shape[i] = i == axis ? -1 : 1;
      return fb_offer_insert (call, slot, "reshape", "shape", fb_json_ints (shape, full->rank));
    }
  return FALSE;
}

gboolean
fb_need_at_least (FbCall *call, const char *attr, gint64 low)
{
  const FbArg *arg = fb_arg (call, attr);

  if (!arg->written || arg->whole >= low)
    return TRUE;
  return fb_refuse_attr (call, attr, fb_say (call, "Make it %" PRId64 " or more.", low),
                         "%s is %" PRId64 ", which is too small.", attr, arg->whole)
         || fb_offer_attr (call, attr, fb_json_int (low));
}

gboolean
fb_need_countable (FbCall *call, int slot, int axis)
{
  return fb_in (call, slot)->shape[axis] <= 1 << 30
         || fb_refuse_input (call, slot, "Split that axis.",
                             "%s, but may have at most 2^30 cells along axis %d.",
                             fb_say_input (call, slot), axis);
}

gboolean
fb_need_probability (FbCall *call, const char *attr)
{
  const FbArg *arg = fb_arg (call, attr);

  return (arg->real >= 0 && arg->real <= 1)
         || fb_refuse_attr (call, attr, "Write 0.1 for one in ten.",
                            "%s is %s, but must be from 0 to 1.", attr,
                            fb_keep (call, fb_json_excerpt (arg->json)));
}

gboolean
fb_need_axis (FbCall *call, const char *attr, gint64 written, int *axis)
{
  int rank = fb_in (call, 0)->rank;

  if (written < -rank || written >= rank)
    return fb_refuse_attr (call, attr, fb_say (call, "Use an axis from %d to %d.", -rank, rank - 1),
                           "%s, which has no axis %" PRId64 ".", fb_say_input (call, 0), written);
  *axis = (int)(written < 0 ? written + rank : written);
  return TRUE;
}

int
fb_call_axis (const FbCall *call)
{
  int written = (int)fb_arg (call, "axis")->whole;

  return written < 0 ? written + fb_in (call, 0)->rank : written;
}

FbScalar
fb_dtype_kind (FbDtype dtype)
{
  if (dtype == FB_BOOL)
    return FB_SCALAR_BOOL;
  return fb_dtype_is_float (dtype) ? FB_SCALAR_FLOAT : FB_SCALAR_INT;
}

FbDtype
fb_call_promote (const FbCall *call, int first, int last)
{
  FbDtype dtype = FB_BOOL;
  FbScalar scalar = FB_SCALAR_NONE;

  for (int slot = first; slot <= last; slot++) {
    if (!fb_in (call, slot))
      continue;
    const FbOperand *operand = &call->node->inputs[slot];
    if (operand->scalar && first < last)
      scalar = MAX (scalar, operand->scalar);
    else
      dtype = fb_dtype_promote (dtype, operand->type.dtype);
  }
  /* As in PyTorch, a scalar counts only if it is of a higher kind than every tensor. */
  if (scalar > fb_dtype_kind (dtype))
    return scalar == FB_SCALAR_FLOAT ? FB_F32 : FB_I64;
  return dtype;
}

FbDtype
fb_dtype_real (FbDtype dtype)
{
  return fb_dtype_is_float (dtype) ? dtype : FB_F32;
}

FbDtype
fb_dtype_product (FbDtype dtype)
{
  return dtype == FB_I8 || dtype == FB_U8 ? FB_I32 : dtype;
}

FbDtype
fb_dtype_arithmetic (FbDtype dtype)
{
  return dtype == FB_F64 ? FB_F64 : FB_F32;
}

FbValue *
fb_settle (FbCall *call, FbBuilder *b, FbValue *value)
{
  gboolean written =
    fb_attr_find (call->node->op->attrs, "dtype") && fb_arg (call, "dtype")->written;

  return fb_convert (b, value, call->out[0].type.dtype, written);
}

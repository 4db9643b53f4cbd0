/* The values that a translation is made of. */
#include "interop/frontend/import/translate.h"

static FbPart *
add_part (FbTranslation *t)
{
  FbPart *part = g_new0 (FbPart, 1);
  part->attrs = json_object_new ();
  part->wires = g_array_new (FALSE, FALSE, sizeof (FbPartWire));
  g_ptr_array_add (t->parts, part);
  return part;
}

FbPart *
fb_part_new (FbTranslation *t, const char *op, ...)
{
  FbPart *part = add_part (t);
  va_list args;

  part->op = op;
  va_start (args, op);
  for (const char *port; (port = va_arg (args, const char *));)
    fb_part_wire (part, port, va_arg (args, FbPart *));
  va_end (args);
  return part;
}

void
fb_part_wire (FbPart *part, const char *port, FbPart *from)
{
  if (from)
    g_array_append_vals (part->wires, &(FbPartWire){ port, from }, 1);
}

FbPart *
fb_part_set (FbPart *part, const char *attr, JsonNode *value)
{
  fb_json_set (part->attrs, attr, value);
  return part;
}

FbPart *
fb_part_copy (FbTranslation *t, FbPart *part, const char *attr, const char *key)
{
  JsonNode *value = fb_rule_key (t, key);
  return value ? fb_part_set (part, attr, json_node_copy (value)) : part;
}

FbPart *
fb_part_broadcast (FbPart *part, guint axes)
{
  if (part)
    part->broadcasts = axes;
  return part;
}

FbPart *
fb_part_output (FbTranslation *t, FbPart *whole, const char *port)
{
  FbPart *part = add_part (t);
  part->whole = whole;
  part->port = port;
  return part;
}

FbPart *
fb_part_number (FbTranslation *t, double value)
{
  return fb_part_set (fb_part_new (t, "constant", NULL), "value", fb_json_number (value));
}

FbPart *
fb_part_unary (FbTranslation *t, const char *op, FbPart *x)
{
  return fb_part_new (t, op, "x", x, NULL);
}

FbPart *
fb_part_binary (FbTranslation *t, const char *op, FbPart *a, FbPart *b)
{
  return fb_part_new (t, op, "a", a, "b", b, NULL);
}

FbPart *
fb_part_cast (FbTranslation *t, FbPart *x, FbDtype dtype)
{
  if (x && x->tensor && x->tensor->has_dtype && x->tensor->type.dtype == dtype)
    return x;
  return fb_part_set (fb_part_unary (t, "cast", x), "dtype",
                      fb_json_string (fb_dtype_name (dtype)));
}

FbPart *
fb_part_reshape (FbTranslation *t, FbPart *x, int rank, const gint64 *shape)
{
  return x ? fb_part_set (fb_part_unary (t, "reshape", x), "shape", fb_json_ints (shape, rank))
           : NULL;
}

FbPart *
fb_part_reduce (FbTranslation *t, const char *mode, FbPart *x, guint axes)
{
  FbPart *part = fb_part_set (fb_part_unary (t, "reduce", x), "mode", fb_json_string (mode));
  for (int axis = 0; axis < FB_MAX_RANK; axis++)
    if (axes >> axis & 1)
      fb_json_push (part->attrs, "axes", fb_json_int (axis));
  return part;
}

FbPart *
fb_part_slice (FbTranslation *t, FbPart *x, int axis, gint64 start, gint64 end)
{
  FbPart *part = fb_part_unary (t, "slice", x);
  for (int i = 0; i < axis; i++)
    fb_json_push (part->attrs, "slices", fb_json_null ());
  fb_json_push (part->attrs, "slices", fb_json_ints ((gint64[]){ start, end }, 2));
  return part;
}

FbPart *
fb_part_range (FbTranslation *t, const FbType *type, gint64 start, gint64 step)
{
  FbPart *part = fb_part_new (t, "input", NULL);
  JsonObject *fill = fb_json_object ("kind", fb_json_string ("range"), "start", fb_json_int (start),
                                     "step", fb_json_int (step), NULL);

  fb_part_set (part, "dtype", fb_json_string (fb_dtype_name (type->dtype)));
  fb_part_set (part, "shape", fb_json_ints (type->shape, type->rank));
  return fb_part_set (part, "fill", fb_json_from_object (fill));
}

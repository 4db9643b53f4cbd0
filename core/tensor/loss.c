/* Finds the values that a fill loses on their way into an input's dtype. */
#include "base/text.h"
#include "tensor/file.h"
#include "tensor/fill.h"
#include "tensor/row.h"
#include "tensor/scalar.h"

#include <math.h>

static gboolean
is_lost (double value, FbDtype to)
{
  gint64 cell = 0;

  if (to == FB_BOOL)
    return FALSE;
  fb_store_f64 (&cell, 0, to, value);

  double kept = fb_load_f64 (&cell, 0, to);
  if (!fb_dtype_is_float (to))
    return kept != value;
  if (to == FB_F8E8M0 ? value <= 0 : to == FB_F4E2M1 && isnan (value))
    return TRUE;
  /* Rounding is what a float dtype is for, and FP8 saturates where the others overflow. */
  return isfinite (value) && fabs (value) > fb_dtype_max (to)
         && !(fabs (kept - value) <= fabs (value) * fb_dtype_epsilon (to) / 2);
}

static gboolean
can_lose (FbDtype from, FbDtype to)
{
  if (from == to || from == FB_BOOL || to == FB_BOOL)
    return FALSE;
  if (to == FB_F8E8M0)
    return TRUE;
  /* bf16 has the exponents of f32, so a checkpoint in f32 need not be read twice. */
  if (fb_dtype_is_float (to))
    return fb_dtype_max (from) > fb_dtype_max (to == FB_BF16 ? FB_F32 : to);
  return fb_dtype_is_float (from) || to != FB_I64;
}

static char *
format_cell (const FbTensor *tensor, gint64 position)
{
  char text[G_ASCII_DTOSTR_BUF_SIZE];
  double value = fb_tensor_get (tensor, position);

  if (!fb_dtype_is_float (tensor->type.dtype))
    return g_strdup_printf ("%" G_GINT64_FORMAT, fb_tensor_get_int (tensor, position));
  return tensor->type.dtype == FB_F64 ? g_strdup (fb_format_double (text, value))
                                      : fb_format_real (value, 7);
}

char *
fb_tensor_describe_loss (const FbTensor *tensor, FbDtype dtype)
{
  const FbType types[] = { fb_type (FB_F64, tensor->type.rank, tensor->type.shape), tensor->type };
  gint64 first = -1, count = 0;
  double values[FB_WALK_RUN];

  if (!can_lose (tensor->type.dtype, dtype))
    return NULL;

  double safe = dtype == FB_F8E8M0 ? -1 : fb_dtype_is_float (dtype) ? fb_dtype_max (dtype) : 0;
  for (FbWalk walk = fb_walk (types, 2); fb_walk_next (&walk);) {
    fb_tensor_read (tensor, walk.offset[1], walk.stride[1], walk.count, values);
    for (gint64 i = 0; i < walk.count; i++)
      if (!(fabs (values[i]) <= safe) && is_lost (values[i], dtype) && count++ == 0)
        first = walk.offset[0] + i;
  }
  if (count == 0)
    return NULL;

  FbType one = FB_TYPE (tensor->type.dtype, 1), narrow = FB_TYPE (dtype, 1), index = tensor->type;
  g_autoptr (FbTensor) cell = fb_tensor_view (tensor, &one, fb_type_offset (&tensor->type, first));
  g_autoptr (FbTensor) kept = fb_tensor_new (&narrow, NULL);
  if (!kept)
    return NULL;
  fb_tensor_assign (kept, cell);

  g_autofree char *before = format_cell (cell, 0), *after = format_cell (kept, 0);
  if (fb_type_count (&tensor->type) == 1)
    return g_strdup_printf ("%s does not fit %s, and becomes %s.", before, fb_dtype_name (dtype),
                            after);

  fb_type_unravel (&tensor->type, first, index.shape);
  g_autofree char *place = fb_type_format_shape (&index), *many = fb_format_count (count);
  return g_strdup_printf ("%s of its values %s not fit %s. The first, %s at %s, becomes %s.", many,
                          count == 1 ? "does" : "do", fb_dtype_name (dtype), before, place, after);
}

/* A range only rises or falls, so one of its ends is lost if any value is. Fractions are meant to
 * round down. */
static char *
describe_range (const FbFill *fill, const FbType *type)
{
  double start = fb_fraction_to_double (fill->start);
  double end = start + fb_fraction_to_double (fill->step) * (double)(fb_type_count (type) - 1);

  for (int i = 0; i < 2; i++) {
    double value = fb_dtype_is_float (type->dtype) ? (i ? end : start) : floor (i ? end : start);
    if (is_lost (value, type->dtype)) {
      g_autofree char *shown = fb_format_real (value, 15);
      return g_strdup_printf ("Its range reaches %s, which does not fit %s.", shown,
                              fb_dtype_name (type->dtype));
    }
  }
  return NULL;
}

static char *
describe_file (const FbFill *fill, const FbType *type)
{
  FbTensorEntry entry;

  if (!fb_tensor_file_find (fill->path, fill->entry, type, &entry, NULL))
    return NULL;
  if (entry.picture.bits > 8)
    return g_strdup_printf ("The picture has %d bits for each channel, and only the upper 8 are "
                            "read. Save it as .npy to keep them all.",
                            entry.picture.bits);
  if (!can_lose (entry.type.dtype, type->dtype))
    return NULL;

  g_autoptr (FbTensor) stored = fb_tensor_file_load_for (fill->path, fill->entry, type, NULL);
  return stored ? fb_tensor_describe_loss (stored, type->dtype) : NULL;
}

char *
fb_fill_describe_loss (const FbFill *fill, const FbType *type)
{
  switch (fill->kind) {
  case FB_FILL_VALUES:
    return fb_tensor_describe_loss (fill->values, type->dtype);
  case FB_FILL_RANGE:
    return describe_range (fill, type);
  case FB_FILL_FILE:
    return describe_file (fill, type);
  case FB_FILL_NORMAL:
  case FB_FILL_UNIFORM:
    break;
  }
  return NULL;
}

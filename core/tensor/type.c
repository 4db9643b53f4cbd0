#include "tensor/type.h"

/* Saturates, so that a shape can be built first and checked against the limits afterwards. */
static gint64
times (gint64 a, gint64 b)
{
  gint64 product;

  return __builtin_mul_overflow (a, b, &product) ? G_MAXINT64 : product;
}

static void
pack (FbType *type, const int *order)
{
  gint64 stride = 1;

  for (int i = type->rank - 1; i >= 0; i--) {
    type->strides[order[i]] = stride;
    stride = times (stride, type->shape[order[i]]);
    /* An odd row is padded to a byte. */
    if (fb_dtype_is_packed (type->dtype) && stride % 2 && stride < G_MAXINT64)
      stride++;
  }
}

FbType
fb_type (FbDtype dtype, int rank, const gint64 *shape)
{
  FbType type = { .dtype = dtype, .rank = rank };

  g_assert (rank >= 0 && rank <= FB_MAX_RANK);
  for (int axis = 0; axis < rank; axis++)
    type.shape[axis] = shape[axis];
  fb_type_set_layout (&type, FB_ROW_MAJOR);
  return type;
}

const char *
fb_layout_name (FbLayout layout)
{
  static const char *const names[] = { "row_major", "col_major", "channels_last" };

  return names[layout];
}

void
fb_type_set_layout (FbType *type, FbLayout layout)
{
  int order[FB_MAX_RANK] = { 0 }, n = 0, fastest = type->rank - 1;

  if (layout == FB_COL_MAJOR && type->rank >= 2)
    fastest = type->rank - 2;
  if (layout == FB_CHANNELS_LAST && type->rank >= 3)
    fastest = 1;
  for (int axis = 0; axis < type->rank; axis++)
    if (axis != fastest)
      order[n++] = axis;
  order[n] = fastest;
  pack (type, order);
}

gboolean
fb_type_has_layout (const FbType *type, FbLayout layout)
{
  FbType laid_out = *type;

  fb_type_set_layout (&laid_out, layout);
  return fb_type_equal (type, &laid_out);
}

void
fb_type_axis_order (const FbType *type, int *order)
{
  gint64 keys[FB_MAX_RANK] = { 0 }, previous = G_MAXINT64;

  for (int axis = 0; axis < type->rank; axis++) {
    int at = axis;

    keys[axis] = type->strides[axis] ? type->strides[axis] : previous;
    previous = type->shape[axis] > 1 ? keys[axis] : previous;
    for (; at > 0 && keys[order[at - 1]] < keys[axis]; at--)
      order[at] = order[at - 1];
    order[at] = axis;
  }
}

void
fb_type_follow (FbType *type, const FbType *model)
{
  int order[FB_MAX_RANK] = { 0 };

  fb_type_axis_order (model, order);
  pack (type, order);
}

gint64
fb_type_count (const FbType *type)
{
  gint64 count = 1;

  for (int axis = 0; axis < type->rank; axis++)
    count = times (count, type->shape[axis]);
  return count;
}

gint64
fb_type_reach (const FbType *type)
{
  gint64 elements = 1;

  for (int axis = 0; axis < type->rank; axis++)
    if (__builtin_add_overflow (elements, times (type->shape[axis] - 1, type->strides[axis]),
                                &elements))
      return G_MAXINT64;
  return elements;
}

gint64
fb_type_span (const FbType *type)
{
  gint64 elements = fb_type_reach (type);

  return elements > G_MAXINT64 / 64 ? G_MAXINT64 : fb_dtype_bytes (type->dtype, elements);
}

gboolean
fb_type_is_dense (const FbType *type)
{
  FbType dense = *type;

  fb_type_follow (&dense, type);
  return fb_type_equal (type, &dense);
}

gboolean
fb_type_same_shape (const FbType *a, const FbType *b)
{
  return a->rank == b->rank && memcmp (a->shape, b->shape, a->rank * sizeof *a->shape) == 0;
}

gboolean
fb_type_equal (const FbType *a, const FbType *b)
{
  if (a->dtype != b->dtype || !fb_type_same_shape (a, b))
    return FALSE;
  for (int axis = 0; axis < a->rank; axis++)
    if (a->shape[axis] > 1 && a->strides[axis] != b->strides[axis])
      return FALSE;
  return TRUE;
}

gboolean
fb_type_broadcast (FbType *type, const FbType *other)
{
  int rank = MAX (type->rank, other->rank);
  gint64 shape[FB_MAX_RANK] = { 0 };

  for (int back = 1; back <= rank; back++) {
    gint64 a = back <= type->rank ? type->shape[type->rank - back] : 1;
    gint64 b = back <= other->rank ? other->shape[other->rank - back] : 1;

    if (a != b && a != 1 && b != 1)
      return FALSE;
    shape[rank - back] = MAX (a, b);
  }
  *type = fb_type (type->dtype, rank, shape);
  return TRUE;
}

FbType
fb_type_stretch (const FbType *type, const FbType *full)
{
  FbType seen = *full;

  seen.dtype = type->dtype;
  for (int axis = 0; axis < full->rank; axis++) {
    int own = axis - (full->rank - type->rank);

    seen.strides[axis] = own >= 0 && type->shape[own] == full->shape[axis] ? type->strides[own] : 0;
  }
  return seen;
}

FbType
fb_type_expand (const FbType *type, int rank, const gint64 *shape)
{
  FbType full = fb_type (type->dtype, rank, shape), view = fb_type_stretch (type, &full);

  for (int axis = 0; axis < rank; axis++)
    if (shape[axis] == 1 && view.strides[axis] == 0)
      view.strides[axis] = fb_type_reach (type);
  return view;
}

gboolean
fb_type_repeats (const FbType *type)
{
  for (int axis = 0; axis < type->rank; axis++)
    if (type->shape[axis] > 1 && type->strides[axis] == 0)
      return TRUE;
  return FALSE;
}

gboolean
fb_type_reshape (const FbType *type, int rank, const gint64 *shape, FbType *view)
{
  FbType result = fb_type (type->dtype, rank, shape);
  /* The old axes are taken up from the last: @left elements of them remain, @stride apart. */
  gint64 left = 1, stride = 1;
  int old = type->rank;

  if (fb_type_count (&result) != fb_type_count (type))
    return FALSE;
  for (int axis = rank - 1; axis >= 0; axis--) {
    while (left % result.shape[axis] != 0 && old > 0) {
      if (type->shape[--old] == 1)
        continue;
      if (left == 1)
        stride = type->strides[old];
      else if (type->strides[old] != stride * left)
        return FALSE;
      left *= type->shape[old];
    }
    result.strides[axis] = stride;
    stride *= result.shape[axis];
    left /= result.shape[axis];
  }
  *view = result;
  return TRUE;
}

gint64
fb_type_offset (const FbType *type, gint64 position)
{
  gint64 offset = 0;

  for (int axis = type->rank - 1; axis >= 0; axis--) {
    offset += position % type->shape[axis] * type->strides[axis];
    position /= type->shape[axis];
  }
  return offset;
}

void
fb_type_unravel (const FbType *type, gint64 position, gint64 *index)
{
  for (int axis = type->rank - 1; axis >= 0; axis--) {
    index[axis] = position % type->shape[axis];
    position /= type->shape[axis];
  }
}

gboolean
fb_type_splits_byte (const FbType *type, const gint64 *index)
{
  gint64 is_odd = 0;

  for (int axis = 0; axis < type->rank; axis++)
    is_odd ^= index[axis] & type->strides[axis] & 1;
  return is_odd && fb_dtype_is_packed (type->dtype);
}

char *
fb_type_format_shape (const FbType *type)
{
  GString *text = g_string_new ("[");

  for (int axis = 0; axis < type->rank; axis++)
    g_string_append_printf (text, "%s%" G_GINT64_FORMAT, axis ? ", " : "", type->shape[axis]);
  return g_string_free (g_string_append_c (text, ']'), FALSE);
}

char *
fb_type_format (const FbType *type)
{
  g_autofree char *shape = fb_type_format_shape (type);

  return g_strconcat (fb_dtype_name (type->dtype), " ", shape, NULL);
}

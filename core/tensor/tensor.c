#include "tensor/tensor.h"

#include "base/error.h"
#include "tensor/row.h"
#include "tensor/scalar.h"

#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_PAGE (2 << 20)
/* Columns that a transposing copy takes at a time, so that their cache lines stay. */
#define STRIP 64

FbTensor *
fb_tensor_new (const FbType *type, GError **error)
{
  gint64 size = fb_type_span (type);
  gboolean large = size >= 2 * HUGE_PAGE;
  void *data = NULL;

  if (posix_memalign (&data, large ? HUGE_PAGE : 64, size) != 0) {
    g_autofree char *text = fb_type_format (type);
    g_autofree char *amount = g_format_size_full (size, G_FORMAT_SIZE_IEC_UNITS);

    fb_fail (error, FB_ERROR_NO_MEMORY, "%s needs %s of memory, which cannot be had", text, amount);
    return NULL;
  }
  /* Faulting in small pages costs more than a pointwise op does. */
  if (large)
    madvise (data, size, MADV_HUGEPAGE);
  /* Storing half a byte reads the other half, and the padding of odd rows is never stored. */
  if (fb_dtype_is_packed (type->dtype))
    memset (data, 0, size);

  g_autoptr (GBytes) owner = g_bytes_new_with_free_func (data, size, free, data);
  return fb_tensor_wrap (type, data, owner);
}

FbTensor *
fb_tensor_wrap (const FbType *type, gconstpointer data, GBytes *owner)
{
  FbTensor *tensor = g_new (FbTensor, 1);

  *tensor = (FbTensor){ *type, (guint8 *)data, owner ? g_bytes_ref (owner) : NULL };
  return tensor;
}

FbTensor
fb_tensor_borrow (const FbTensor *tensor, const FbType *type, gint64 offset)
{
  gint64 bits = (tensor->first + offset) * fb_dtype_bits (tensor->type.dtype);

  return (FbTensor){ *type, tensor->data + (bits >> 3), .first = (bits & 7) != 0 };
}

FbTensor *
fb_tensor_view (const FbTensor *tensor, const FbType *type, gint64 offset)
{
  FbTensor view = fb_tensor_borrow (tensor, type, offset);

  view.owner = tensor->owner ? g_bytes_ref (tensor->owner) : NULL;
  return g_memdup2 (&view, sizeof view);
}

void
fb_tensor_free (FbTensor *tensor)
{
  if (tensor)
    g_clear_pointer (&tensor->owner, g_bytes_unref);
  g_free (tensor);
}

static inline void
copy_elements (guint8 *to, const guint8 *from, const FbWalk *run, int size)
{
  gint64 to_step = run->stride[0] * size, from_step = run->stride[1] * size, count = run->count;

  for (gint64 i = 0; i < count; i++)
    memcpy (to + i * to_step, from + i * from_step, size);
}

static void
copy_run (guint8 *to, const guint8 *from, const FbWalk *run, int size)
{
  if (run->stride[0] == 1 && run->stride[1] == 1)
    memcpy (to, from, run->count * size);
  else if (size == 8)
    copy_elements (to, from, run, 8);
  else if (size == 4)
    copy_elements (to, from, run, 4);
  else if (size == 2)
    copy_elements (to, from, run, 2);
  else
    copy_elements (to, from, run, 1);
}

/* Goes through a type that holds every value of the source, so that nothing rounds twice. */
static void
convert_run (const FbTensor *to, const FbTensor *from, const FbWalk *run)
{
  FbDtype to_dtype = to->type.dtype, dtype = from->type.dtype;
  gint64 target = to->first + run->offset[0], source = from->first + run->offset[1];

  if (dtype == FB_F64) {
    double values[FB_WALK_RUN];

    fb_row_load_f64 (values, from->data, source, run->stride[1], run->count, dtype);
    fb_row_store_f64 (to->data, values, target, run->stride[0], run->count, to_dtype);
  } else if (fb_dtype_is_float (dtype)) {
    float values[FB_WALK_RUN];

    fb_row_load_f32 (values, from->data, source, run->stride[1], run->count, dtype);
    fb_row_store_f32 (to->data, values, target, run->stride[0], run->count, to_dtype);
  } else {
    gint64 values[FB_WALK_RUN];

    fb_row_load_i64 (values, from->data, source, run->stride[1], run->count, dtype);
    fb_row_store_i64 (to->data, values, target, run->stride[0], run->count, to_dtype);
  }
}

static void
assign_runs (const FbTensor *to, const FbTensor *from)
{
  const FbType types[] = { to->type, from->type };
  FbDtype dtype = to->type.dtype;
  int size = dtype == from->type.dtype && !fb_dtype_is_packed (dtype) ? fb_dtype_size (dtype) : 0;

  for (FbWalk run = fb_walk (types, 2); fb_walk_next (&run);)
    if (size)
      copy_run (to->data + run.offset[0] * size, from->data + run.offset[1] * size, &run, size);
    else
      convert_run (to, from, &run);
}

/* Of those longer than 1 that do not repeat; or -1. */
static int
fastest_axis (const FbType *type)
{
  int fastest = -1;

  for (int axis = 0; axis < type->rank; axis++)
    if (type->shape[axis] > 1 && type->strides[axis] > 0
        && (fastest < 0 || type->strides[axis] < type->strides[fastest]))
      fastest = axis;
  return fastest;
}

void
fb_tensor_assign (FbTensor *to, const FbTensor *from)
{
  int axis = fastest_axis (&to->type);

  g_assert (fb_type_same_shape (&to->type, &from->type));
  if (axis < 0 || from->type.strides[axis] == 0 || axis == fastest_axis (&from->type)) {
    assign_runs (to, from);
    return;
  }
  for (gint64 start = 0; start < to->type.shape[axis]; start += STRIP) {
    FbTensor strips[] = { *to, *from };

    for (FbTensor *strip = strips; strip < strips + 2; strip++) {
      strip->type.shape[axis] = MIN (STRIP, to->type.shape[axis] - start);
      *strip = fb_tensor_borrow (strip, &strip->type, start * strip->type.strides[axis]);
    }
    assign_runs (&strips[0], &strips[1]);
  }
}

FbTensor *
fb_tensor_convert (const FbTensor *tensor, const FbType *type, GError **error)
{
  FbTensor *copy = fb_tensor_new (type, error);

  if (copy)
    fb_tensor_assign (copy, tensor);
  return copy;
}

void
fb_tensor_read (const FbTensor *tensor, gint64 offset, gint64 stride, gint64 count, double *to)
{
  fb_row_load_f64 (to, tensor->data, tensor->first + offset, stride, count, tensor->type.dtype);
}

double
fb_tensor_get (const FbTensor *tensor, gint64 position)
{
  return fb_load_f64 (tensor->data, tensor->first + fb_type_offset (&tensor->type, position),
                      tensor->type.dtype);
}

gint64
fb_tensor_get_int (const FbTensor *tensor, gint64 position)
{
  return fb_load_i64 (tensor->data, tensor->first + fb_type_offset (&tensor->type, position),
                      tensor->type.dtype);
}

void
fb_tensor_set (FbTensor *tensor, gint64 position, double value)
{
  fb_store_f64 (tensor->data, tensor->first + fb_type_offset (&tensor->type, position),
                tensor->type.dtype, value);
}

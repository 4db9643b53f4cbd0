#include "tensor/formats/formats.h"
#include "tensor/scalar.h"

#include <errno.h>
#include <unistd.h>

#define MAX_ELEMENTS ((gint64)1 << 40)
#define CHUNK 4096

gboolean
fb_stored_type (FbDtype dtype, int rank, const gint64 *shape, FbType *type, GError **error)
{
  if (rank > FB_MAX_RANK)
    return fb_fail (error, FB_ERROR_INVALID, "it has %d axes, and the most is %d", rank,
                    FB_MAX_RANK);
  for (int axis = 0; axis < rank; axis++)
    if (shape[axis] < 1)
      return fb_fail (error, FB_ERROR_INVALID,
                      "axis %d has extent %" G_GINT64_FORMAT ", and extents start from 1", axis,
                      shape[axis]);
  *type = rank ? fb_type (dtype, rank, shape) : FB_TYPE (dtype, 1);
  if (fb_type_count (type) > MAX_ELEMENTS)
    return fb_fail (error, FB_ERROR_INVALID, "its header claims more than 2^40 elements");
  return TRUE;
}

FbTensor *
fb_stored_form (const FbTensor *tensor, FbDtype dtype, GError **error)
{
  FbType type = fb_type (dtype, tensor->type.rank, tensor->type.shape);

  if (fb_type_equal (&type, &tensor->type) && !tensor->first)
    return fb_tensor_view (tensor, &type, 0);
  return fb_tensor_convert (tensor, &type, error);
}

gboolean
fb_encoding_dtype (FbEncoding encoding, FbDtype *dtype)
{
  static const struct {
    char kind;
    int size;
    FbDtype dtype;
  } known[] = {
    { 'f', 2, FB_F16 },  { 'f', 4, FB_F32 },
    { 'f', 8, FB_F64 },  { 'f', sizeof (long double), FB_F64 },
    { 'i', 1, FB_I8 },   { 'i', 2, FB_I32 },
    { 'i', 4, FB_I32 },  { 'i', 8, FB_I64 },
    { 'u', 1, FB_U8 },   { 'u', 2, FB_I32 },
    { 'u', 4, FB_I64 },  { 'u', 8, FB_I64 },
    { 'b', 1, FB_BOOL },
  };

  for (guint i = 0; i < G_N_ELEMENTS (known); i++)
    if (known[i].kind == encoding.kind && known[i].size == encoding.size) {
      *dtype = known[i].dtype;
      return TRUE;
    }
  return FALSE;
}

gboolean
fb_read_stream (gpointer stream, void *to, gsize size, GError **error)
{
  if (fread (to, 1, size, stream) == size)
    return TRUE;
  return fb_fail (error, FB_ERROR_INVALID, "%s",
                  ferror (stream) ? g_strerror (errno) : "it is cut short");
}

static gboolean
decode (const guint8 *bytes, FbEncoding encoding, FbTensor *tensor, gint64 index, GError **error)
{
  union {
    guint8 bytes[sizeof (long double)];
    long double extended;
    guint64 bits;
    gint16 i16;
  } item = { { 0 } };
  FbDtype dtype = tensor->type.dtype;

  for (int i = 0; i < encoding.size; i++)
    item.bytes[i] = bytes[encoding.swapped ? encoding.size - 1 - i : i];
  if (encoding.size > 8)
    fb_store_f64 (tensor->data, index, dtype, (double)item.extended);
  else if (encoding.kind == 'u' && item.bits > G_MAXINT64)
    return fb_fail (error, FB_ERROR_INVALID, "it holds %" G_GUINT64_FORMAT ", which i64 cannot",
                    item.bits);
  else if (encoding.kind == 'u' || encoding.kind == 'b')
    fb_store_i64 (tensor->data, index, dtype, (gint64)item.bits);
  else if (encoding.kind == 'i' && encoding.size == 2)
    fb_store_i64 (tensor->data, index, dtype, item.i16);
  else
    memcpy (tensor->data + index * encoding.size, item.bytes, encoding.size);
  return TRUE;
}

/* The kernel grants more than it has, and would kill the process as a small archive unpacked. */
static gboolean
check_memory (const FbType *type, GError **error)
{
  gint64 memory = (gint64)sysconf (_SC_PHYS_PAGES) * sysconf (_SC_PAGESIZE);

  if (fb_type_span (type) <= memory)
    return TRUE;

  g_autofree char *needed = g_format_size_full (fb_type_span (type), G_FORMAT_SIZE_IEC_UNITS);
  g_autofree char *present = g_format_size_full (memory, G_FORMAT_SIZE_IEC_UNITS);
  return fb_fail (error, FB_ERROR_NO_MEMORY, "it needs %s of memory, and this host has %s", needed,
                  present);
}

FbTensor *
fb_read_elements (FbReadFunc read, gpointer from, FbEncoding encoding, const FbType *type,
                  GError **error)
{
  g_autoptr (FbTensor) tensor = check_memory (type, error) ? fb_tensor_new (type, error) : NULL;
  gboolean narrows = encoding.kind == 'b' || (encoding.kind == 'u' && encoding.size == 8);
  guint8 chunk[CHUNK * sizeof (long double)];

  if (!tensor)
    return NULL;
  if (!encoding.swapped && !narrows && encoding.size == fb_dtype_bytes (type->dtype, 1))
    return read (from, tensor->data, fb_type_span (type), error) ? g_steal_pointer (&tensor) : NULL;
  for (gint64 start = 0, total = fb_type_count (type); start < total; start += CHUNK) {
    gint64 count = MIN (CHUNK, total - start);

    if (!read (from, chunk, count * encoding.size, error))
      return NULL;
    for (gint64 i = 0; i < count; i++)
      if (!decode (chunk + i * encoding.size, encoding, tensor, start + i, error))
        return NULL;
  }
  return g_steal_pointer (&tensor);
}

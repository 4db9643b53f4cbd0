#include "tensor/formats/formats.h"

#include <string.h>

#define MAGIC "\x93NUMPY"
#define MAX_HEADER 65536

/* The header is a Python dictionary. Gives the text after "'key':", or NULL. */
static const char *
find_value (const char *header, const char *key)
{
  for (const char *at = header; (at = strstr (at, key)); at++) {
    const char *after = at + strlen (key);

    if (at == header || !strchr ("'\"", at[-1]) || *after != at[-1])
      continue;
    after += 1 + strspn (after + 1, " ");
    if (*after == ':')
      return after + 1 + strspn (after + 1, " ");
  }
  return NULL;
}

static gboolean
parse_descr (const char *text, FbEncoding *encoding, FbDtype *dtype, GError **error)
{
  if (*text != '\'' && *text != '"')
    return fb_fail (error, FB_ERROR_INVALID,
                    "it is an array of records. Save one field: np.save(\"x.npy\", a[\"field\"])");
  text++;
  encoding->swapped = *text == '>';
  text += strspn (text, "<>|=");
  encoding->kind = *text;

  guint64 size = *text ? g_ascii_strtoull (text + 1, NULL, 10) : 0;
  encoding->size = (int)MIN (size, 1024);
  if (fb_encoding_dtype (*encoding, dtype))
    return TRUE;

  switch (encoding->kind) {
  case 'O':
    return fb_fail (error, FB_ERROR_INVALID,
                    "it is an array of pickled objects, and reading those can run code. If you "
                    "trust it, convert it in Python: np.save(\"x.npy\", "
                    "np.array(np.load(PATH, allow_pickle=True).tolist(), dtype=np.float32))");
  case 'c':
    return fb_fail (error, FB_ERROR_INVALID,
                    "it holds complex numbers. Save the parts along an axis: "
                    "np.save(\"x.npy\", np.stack([a.real, a.imag], -1))");
  case 'V':
    return fb_fail (error, FB_ERROR_INVALID,
                    "it holds raw bytes, as NumPy saves bf16 and FP8, and does not say which. "
                    "Save a.astype(np.float32), or a .safetensors file");
  default:
    return fb_fail (error, FB_ERROR_INVALID, "its dtype is not a numeric one");
  }
}

/* The rank, of which at most FB_MAX_RANK extents are stored; or -1. */
static int
parse_shape (const char *text, gint64 *shape)
{
  int rank = 0;

  if (*text++ != '(')
    return -1;
  for (text += strspn (text, " "); *text != ')'; rank++) {
    char *end;
    gint64 extent = g_ascii_strtoll (text, &end, 10);

    if (end == text)
      return -1;
    if (rank < FB_MAX_RANK)
      shape[rank] = extent;
    text = end + strspn (end, "L, "); /* Python 2 wrote 3L */
  }
  return rank;
}

static gboolean
parse_header (const char *text, FbNpyHeader *header, GError **error)
{
  const char *descr = find_value (text, "descr"), *order = find_value (text, "fortran_order");
  const char *extents = find_value (text, "shape");
  gint64 shape[FB_MAX_RANK] = { 0 }, stride = 1;
  int rank = extents ? parse_shape (extents, shape) : -1;
  FbDtype dtype = FB_F32;

  if (!descr || !order || rank < 0
      || !(g_str_has_prefix (order, "True") || g_str_has_prefix (order, "False")))
    return fb_fail (error, FB_ERROR_INVALID,
                    "its header lacks a proper descr, fortran_order or shape");
  if (!parse_descr (descr, &header->encoding, &dtype, error)
      || !fb_stored_type (dtype, rank, shape, &header->type, error))
    return FALSE;
  for (int axis = 0; *order == 'T' && axis < rank; axis++) {
    header->type.strides[axis] = stride;
    stride *= shape[axis];
  }
  return TRUE;
}

gboolean
fb_npy_read_header (FbReadFunc read, gpointer from, gint64 size, FbNpyHeader *header,
                    GError **error)
{
  guint8 start[8];
  guint32 length = 0;

  if (!read (from, start, sizeof start, error))
    return FALSE;
  if (memcmp (start, MAGIC, 6) != 0)
    return fb_fail (error, FB_ERROR_INVALID, "it is no NumPy array");
  if (start[6] < 1 || start[6] > 3)
    return fb_fail (error, FB_ERROR_INVALID,
                    "it is in version %d of NumPy's format, and 1 to 3 are known", start[6]);

  gsize length_size = start[6] == 1 ? 2 : 4;
  if (!read (from, &length, length_size, error))
    return FALSE;
  if (length > MAX_HEADER)
    return fb_fail (error, FB_ERROR_INVALID, "its header claims to be %u bytes long", length);

  g_autofree char *text = g_malloc0 (length + 1);
  if (!read (from, text, length, error) || !parse_header (text, header, error))
    return FALSE;

  gint64 claimed = fb_type_count (&header->type) * header->encoding.size;
  gint64 present = size - (gint64)(sizeof start + length_size + length);
  g_autofree char *shape = fb_type_format_shape (&header->type);

  if (claimed != present)
    return fb_fail (error, FB_ERROR_INVALID,
                    "its header says %s, which is %" G_GINT64_FORMAT " bytes, but %" G_GINT64_FORMAT
                    " follow",
                    shape, claimed, present);
  return TRUE;
}

static gboolean
npy_list (FbSource *source, GPtrArray *entries, GError **error)
{
  FbNpyHeader header = { 0 };

  if (!fb_npy_read_header (fb_read_stream, source->stream, source->size, &header, error))
    return FALSE;
  fb_entries_add (entries, NULL, &header.type, NULL);
  return TRUE;
}

/* Read, not mapped: np.save truncates a file in place, which would fault whoever had mapped it. */
static FbTensor *
npy_load (FbSource *source, const FbTensorEntry *entry, GError **error)
{
  FbNpyHeader header = { 0 };

  if (!fb_npy_read_header (fb_read_stream, source->stream, source->size, &header, error))
    return NULL;
  return fb_read_elements (fb_read_stream, source->stream, header.encoding, &header.type, error);
}

const FbReader fb_npy_reader = { npy_list, npy_load };

/* NULL for those that NumPy lacks. */
static const char *
find_descr (FbDtype dtype)
{
  switch (dtype) {
  case FB_F64:
    return "<f8";
  case FB_F32:
    return "<f4";
  case FB_F16:
    return "<f2";
  case FB_I64:
    return "<i8";
  case FB_I32:
    return "<i4";
  case FB_I8:
    return "|i1";
  case FB_U8:
    return "|u1";
  case FB_BOOL:
    return "|b1";
  case FB_BF16:
  case FB_F8E4M3:
  case FB_F8E5M2:
  case FB_F4E2M1:
  case FB_F8E8M0:
  case FB_I4:
  case FB_U4:
    break;
  }
  return NULL;
}

FbTensor *
fb_npy_prepare (const FbTensor *tensor, GString *header, GError **error)
{
  const FbType *type = &tensor->type;
  FbDtype unpacked = fb_dtype_unpacked (type->dtype),
          dtype = find_descr (unpacked) ? unpacked : FB_F32;
  g_autoptr (GString) text = g_string_new (NULL);

  g_string_printf (text, "{'descr': '%s', 'fortran_order': False, 'shape': (", find_descr (dtype));
  for (int axis = 0; axis < type->rank; axis++)
    g_string_append_printf (text, "%s%" G_GINT64_FORMAT, axis ? ", " : "", type->shape[axis]);
  g_string_append (text, type->rank == 1 ? ",), }" : "), }");
  /* The data starts at a multiple of 64 bytes. */
  g_string_append_printf (text, "%*s\n", (int)(63 - (text->len + 10) % 64), "");

  g_string_append_len (header, MAGIC "\1\0", 8);
  g_string_append_len (header, (const char *)&(guint16){ text->len }, 2);
  g_string_append (header, text->str);
  return fb_stored_form (tensor, dtype, error);
}

gboolean
fb_npy_write (FILE *stream, const char *const *keys, const FbTensor *const *tensors,
              guint n_tensors, GError **error)
{
  g_autoptr (GString) header = g_string_new (NULL);
  g_autoptr (FbTensor) data = fb_npy_prepare (tensors[0], header, error);

  if (!data)
    return FALSE;
  fwrite (header->str, 1, header->len, stream);
  fwrite (data->data, 1, fb_type_span (&data->type), stream);
  return TRUE;
}

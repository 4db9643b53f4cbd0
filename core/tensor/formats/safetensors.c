#include "base/json.h"
#include "base/text.h"
#include "tensor/formats/formats.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#define METADATA "__metadata__"
#define PIECE ((gint64)1 << 22)

/* NULL for those that the format lacks. */
static const char *
dtype_name (FbDtype dtype)
{
  switch (dtype) {
  case FB_F64:
    return "F64";
  case FB_F32:
    return "F32";
  case FB_F16:
    return "F16";
  case FB_BF16:
    return "BF16";
  case FB_F8E4M3:
    return "F8_E4M3";
  case FB_F8E5M2:
    return "F8_E5M2";
  case FB_I64:
    return "I64";
  case FB_I32:
    return "I32";
  case FB_I8:
    return "I8";
  case FB_U8:
    return "U8";
  case FB_BOOL:
    return "BOOL";
  case FB_F4E2M1:
    return "F4";
  case FB_F8E8M0:
    return "F8_E8M0";
  case FB_I4:
  case FB_U4:
    break;
  }
  return NULL;
}

/* The format does not pad rows, and PyTorch reads F4 only in whole bytes. */
static FbDtype
saved_dtype (const FbType *type)
{
  gboolean has_odd_rows = fb_dtype_is_packed (type->dtype) && type->shape[type->rank - 1] % 2;

  return dtype_name (type->dtype) && !has_odd_rows ? type->dtype : fb_dtype_unpacked (type->dtype);
}

typedef struct {
  FbType type;
  FbEncoding encoding; /* its kind is 0 for the dtypes that need no decoding */
  gint64 start;        /* in the file */
} Member;

static JsonObject *
read_header (FbSource *source, gint64 *data_start, GError **error)
{
  guint64 length = 0;

  if (!fb_read_stream (source->stream, &length, sizeof length, error))
    return NULL;
  if (length > FB_JSON_MAX_BYTES || (gint64)length > source->size - 8) {
    fb_fail (error, FB_ERROR_INVALID,
             "its header claims to be %" G_GUINT64_FORMAT
             " bytes long, in a file of %" G_GINT64_FORMAT,
             length, source->size);
    return NULL;
  }

  g_autofree char *text = g_malloc0 (length + 1);
  JsonObject *header = NULL;

  *data_start = 8 + (gint64)length;
  if (fb_read_stream (source->stream, text, length, error))
    header = fb_json_parse_object (text, (gssize)length, error);
  if (!header)
    g_prefix_error (error, "its header is damaged: ");
  return header;
}

static gboolean
parse_dtype (const char *name, FbDtype *dtype, FbEncoding *encoding, GError **error)
{
  static const char *const widened[] = { "I16", "U16", "U32", "U64", NULL };

  if (g_strv_contains (widened, name)) {
    *encoding =
      (FbEncoding){ g_ascii_tolower (*name), (int)g_ascii_strtoll (name + 1, NULL, 10) / 8 };
    return fb_encoding_dtype (*encoding, dtype);
  }
  for (*dtype = 0; *dtype < FB_N_DTYPES; ++*dtype)
    if (g_strcmp0 (name, dtype_name (*dtype)) == 0) {
      *encoding = (FbEncoding){ *dtype == FB_BOOL ? 'b' : 0, (int)fb_dtype_bytes (*dtype, 1) };
      return TRUE;
    }

  g_autofree char *excerpt = fb_format_excerpt (name);
  return fb_fail (error, FB_ERROR_INVALID, "its dtype, \"%s\", converts to none of ours", excerpt);
}

static gboolean
parse_member (JsonObject *object, gint64 data_start, gint64 size, Member *member, GError **error)
{
  gint64 shape[64], range[2] = { 0 };
  int rank = fb_json_get_ints (object, "shape", shape, G_N_ELEMENTS (shape));
  FbDtype dtype = FB_F32;

  if (rank < 0 || fb_json_get_ints (object, "data_offsets", range, 2) != 2 || range[0] < 0
      || range[1] < range[0])
    return fb_fail (error, FB_ERROR_INVALID, "it lacks a proper shape or data_offsets");
  if (!parse_dtype (fb_json_get_string (object, "dtype", ""), &dtype, &member->encoding, error)
      || !fb_stored_type (dtype, rank, shape, &member->type, error))
    return FALSE;

  gint64 count = fb_type_count (&member->type);
  gint64 claimed =
    member->encoding.kind ? count * member->encoding.size : fb_dtype_bytes (dtype, count);
  g_autofree char *text = fb_type_format_shape (&member->type);

  if (claimed != range[1] - range[0])
    return fb_fail (error, FB_ERROR_INVALID,
                    "its header says %s, which is %" G_GINT64_FORMAT
                    " bytes, but gives it %" G_GINT64_FORMAT,
                    text, claimed, range[1] - range[0]);
  if (range[1] > size - data_start)
    return fb_fail (error, FB_ERROR_INVALID,
                    "it ends %" G_GINT64_FORMAT
                    " bytes past the end of the file, which is cut short",
                    range[1] - (size - data_start));
  member->start = data_start + range[0];
  return TRUE;
}

static gboolean
safetensors_list (FbSource *source, GPtrArray *entries, GError **error)
{
  gint64 data_start = 0;
  g_autoptr (JsonObject) header = read_header (source, &data_start, error);

  FB_JSON_EACH_MEMBER (key, node, header) {
    Member member = { 0 };
    GError *problem = NULL;

    if (g_str_equal (key, METADATA))
      continue;
    parse_member (fb_json_as_object (node), data_start, source->size, &member, &problem);

    FbTensorEntry *entry = fb_entries_add (entries, key, &member.type, problem);
    entry->start = member.start;
    entry->encoding = member.encoding.kind;
    entry->encoded_size = member.encoding.size;
  }
  return header != NULL;
}

typedef struct {
  guint8 *pages;
  gsize size;
} Mapping;

static void
unmap (gpointer data)
{
  Mapping *mapping = data;

  munmap (mapping->pages, mapping->size);
  g_free (mapping);
}

/* Maps the member's own pages alone, so that a large file costs no address space either. */
static FbTensor *
map_member (FbSource *source, const Member *member, GError **error)
{
  gint64 lead = member->start % sysconf (_SC_PAGESIZE);
  gsize size = lead + fb_type_span (&member->type);
  guint8 *pages =
    mmap (NULL, size, PROT_READ, MAP_PRIVATE, fileno (source->stream), member->start - lead);

  if (pages == MAP_FAILED) {
    fb_fail (error, errno == ENOMEM ? FB_ERROR_NO_MEMORY : FB_ERROR_INVALID,
             "it cannot be mapped: %s", g_strerror (errno));
    return NULL;
  }

  g_autoptr (GBytes) owner = g_bytes_new_with_free_func (
    pages, size, unmap, g_memdup2 (&(Mapping){ pages, size }, sizeof (Mapping)));
  return fb_tensor_wrap (&member->type, pages + lead, owner);
}

static FbTensor *
safetensors_load (FbSource *source, const FbTensorEntry *entry, GError **error)
{
  Member member = { entry->type, { entry->encoding, entry->encoded_size }, entry->start };

  /* Rows of 4 bits are not padded. */
  member.type = fb_type (FB_U8, entry->type.rank, entry->type.shape);
  member.type.dtype = entry->type.dtype;
  /* Older writers did not align their data. */
  if (!member.encoding.kind && member.start % member.encoding.size == 0)
    return map_member (source, &member, error);
  fseeko (source->stream, member.start, SEEK_SET);
  return fb_read_elements (fb_read_stream, source->stream, member.encoding, &member.type, error);
}

const FbReader fb_safetensors_reader = { safetensors_list, safetensors_load };

/* Tensors to write, each of which is in memory only for its turn. */
typedef struct {
  const char *const *keys;
  const FbType *types;
  guint count;
  FbTensorLoadFunc load;
  gpointer data;
} Feed;

/* A tensor in another layout is converted some rows at a time, so that it is never there twice. */
static gboolean
write_rows (FILE *stream, const FbTensor *tensor, GError **error)
{
  FbType rows = tensor->type;
  gint64 step = MAX (PIECE / (fb_type_count (&rows) / rows.shape[0]), 2) / 2 * 2;

  for (gint64 first = 0; first < tensor->type.shape[0] && !ferror (stream); first += step) {
    rows.shape[0] = MIN (step, tensor->type.shape[0] - first);

    g_autoptr (FbTensor) piece = fb_tensor_view (tensor, &rows, first * rows.strides[0]);
    g_autoptr (FbTensor) data = fb_stored_form (piece, saved_dtype (&tensor->type), error);

    if (!data)
      return FALSE;
    fwrite (data->data, 1, fb_type_span (&data->type), stream);
  }
  return TRUE;
}

static gboolean
write_feed (FILE *stream, gpointer data, GError **error)
{
  const Feed *feed = data;
  g_autoptr (JsonObject) header = json_object_new ();
  g_autoptr (GArray) order = g_array_new (FALSE, FALSE, sizeof (guint));
  gint64 range[2] = { 0 };

  /* The format allows no gaps, so the widest dtypes go first to keep each one aligned. */
  for (int bits = 64; bits >= 4; bits /= 2)
    for (guint i = 0; i < feed->count; i++) {
      const FbType *type = &feed->types[i];
      FbDtype dtype = saved_dtype (type);

      if (fb_dtype_bits (dtype) != bits)
        continue;
      if (g_str_equal (feed->keys[i], METADATA))
        return fb_fail (error, FB_ERROR_INVALID,
                        "the format keeps the name " METADATA " to itself");
      range[0] = range[1];
      range[1] += fb_dtype_bytes (dtype, fb_type_count (type));
      fb_json_set (
        header, feed->keys[i],
        fb_json_from_object (fb_json_object ("dtype", fb_json_string (dtype_name (dtype)), "shape",
                                             fb_json_ints (type->shape, type->rank), "data_offsets",
                                             fb_json_ints (range, 2), NULL)));
      g_array_append_val (order, i);
    }

  g_autofree char *text = fb_json_format_object (header, FB_JSON_LINE);
  guint64 length = (strlen (text) + 7) / 8 * 8;

  fwrite (&length, sizeof length, 1, stream);
  fprintf (stream, "%-*s", (int)length, text);
  for (guint i = 0; i < order->len && !ferror (stream); i++) {
    g_autoptr (FbTensor) tensor = feed->load (g_array_index (order, guint, i), feed->data, error);

    if (!tensor || !write_rows (stream, tensor, error))
      return FALSE;
  }
  return TRUE;
}

static FbTensor *
share_tensor (guint index, gpointer tensors, GError **error)
{
  const FbTensor *tensor = ((const FbTensor *const *)tensors)[index];

  return fb_tensor_view (tensor, &tensor->type, 0);
}

gboolean
fb_safetensors_write (FILE *stream, const char *const *keys, const FbTensor *const *tensors,
                      guint n_tensors, GError **error)
{
  g_autofree FbType *types = g_new (FbType, n_tensors);

  for (guint i = 0; i < n_tensors; i++)
    types[i] = tensors[i]->type;
  return write_feed (stream, &(Feed){ keys, types, n_tensors, share_tensor, (gpointer)tensors },
                     error);
}

gboolean
fb_safetensors_save_each (const char *path, const char *const *keys, const FbType *types,
                          guint n_tensors, FbTensorLoadFunc load, gpointer data, GError **error)
{
  if (fb_replace_file (path, write_feed, &(Feed){ keys, types, n_tensors, load, data }, error))
    return TRUE;
  fb_name_tensor_file (error, path, NULL);
  return FALSE;
}

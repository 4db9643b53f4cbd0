/* The protobuf file, and the tensors in it or beside it. */
#include "base/file.h"
#include "base/error.h"
#include "interop/onnx/private.h"

#include <glib/gstdio.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define EXTERNAL 1

/* Unpacking copies the weights out of the mapped file. Letting go of the pages that it has read
 * before each large copy keeps them from counting twice. */
static void *
allocate (void *mapping, size_t size)
{
  static const size_t large = 1 << 16;

  if (size >= large)
    madvise (g_mapped_file_get_contents (mapping), g_mapped_file_get_length (mapping),
             MADV_DONTNEED);
  return malloc (size);
}

static void
release (void *mapping, void *memory)
{
  free (memory);
}

static void
free_graph (gpointer graph)
{
  if (graph)
    fb_onnx_graph__free_unpacked (graph, NULL);
}

int
fb_onnx_find_opset (FbOnnxOpset *const *opsets, gsize count, int fallback)
{
  for (gsize i = 0; i < count; i++)
    if (!*FB_ONNX_TEXT (opsets[i]->domain) || g_str_equal (opsets[i]->domain, "ai.onnx"))
      return (int)CLAMP (opsets[i]->version, 0, G_MAXINT);
  return fallback;
}

static gboolean
unpack (FbOnnxFile *self, GError **error)
{
  g_autoptr (GError) failure = NULL;
  g_autoptr (GMappedFile) mapping = g_file_test (self->path, G_FILE_TEST_IS_REGULAR)
                                      ? g_mapped_file_new (self->path, FALSE, &failure)
                                      : NULL;

  if (!mapping)
    return fb_fail (error, FB_ERROR_INVALID, "%s.",
                    failure ? failure->message : "There is no such file");
  if (g_mapped_file_get_length (mapping) > G_MAXINT32)
    return fb_fail (
      error, FB_ERROR_INVALID,
      "It is larger than the 2 GiB that an ONNX file may have. Save it with external data.");
  if (g_mapped_file_get_length (mapping) > 0)
    self->model = fb_onnx_model__unpack (&(ProtobufCAllocator){ allocate, release, mapping },
                                         g_mapped_file_get_length (mapping),
                                         (const guint8 *)g_mapped_file_get_contents (mapping));
  return (self->model && self->model->graph)
         || fb_fail (error, FB_ERROR_INVALID, "It is cut short, damaged or no ONNX model.");
}

gpointer
fb_onnx_open (const char *path, GError **error)
{
  FbOnnxFile *self = g_new0 (FbOnnxFile, 1);

  self->path = g_strdup (path);
  self->graphs = g_hash_table_new_full (NULL, NULL, NULL, free_graph);
  if (!unpack (self, error))
    g_clear_pointer (&self, fb_onnx_close);
  return self;
}

void
fb_onnx_close (gpointer file)
{
  FbOnnxFile *self = file;

  g_hash_table_unref (self->graphs);
  if (self->model)
    fb_onnx_model__free_unpacked (self->model, NULL);
  g_free (self->path);
  g_free (self);
}

const FbOnnxGraph *
fb_onnx_get_graph (FbOnnxFile *file, const FbOnnxAttribute *attribute)
{
  if (attribute && attribute->has_g && !g_hash_table_contains (file->graphs, attribute))
    g_hash_table_insert (file->graphs, (gpointer)attribute,
                         fb_onnx_graph__unpack (NULL, attribute->g.len, attribute->g.data));
  return g_hash_table_lookup (file->graphs, attribute);
}

const char *
fb_onnx_find_pair (FbOnnxPair *const *pairs, gsize count, const char *key)
{
  for (gsize i = 0; i < count; i++)
    if (g_strcmp0 (pairs[i]->key, key) == 0)
      return pairs[i]->value;
  return NULL;
}

gboolean
fb_onnx_read_dtype (gint64 number, FbDtype *dtype)
{
  static const char *const names[] = {
    [1] = "f32",     [2] = "u8",   [3] = "i8",   [6] = "i32",     [7] = "i64",
    [9] = "bool",    [10] = "f16", [11] = "f64", [16] = "bf16",   [17] = "f8e4m3",
    [19] = "f8e5m2", [21] = "u4",  [22] = "i4",  [23] = "f4e2m1", [24] = "f8e8m0"
  };

  return number >= 0 && number < (gint64)G_N_ELEMENTS (names) && names[number]
         && fb_dtype_parse (names[number], dtype);
}

static gboolean
is_inside (const char *path, const char *folder)
{
  return g_str_has_prefix (path, folder)
         && (path[strlen (folder)] == '/' || g_str_equal (folder, "/"));
}

/* A model hub's cache has both files as links into one other folder, which counts as the model's.
 */
static gboolean
is_beside (const char *path, const char *model_path)
{
  g_autofree char *folder = g_path_get_dirname (model_path),
                  *real_folder = fb_path_resolve (folder);
  g_autofree char *real_model = fb_path_resolve (model_path),
                  *linked_folder = g_path_get_dirname (real_model);
  g_autofree char *real = fb_path_resolve (path);

  return is_inside (real, real_folder) || is_inside (real, linked_folder);
}

static gboolean
locate_external (const FbOnnxFile *file, FbModel *model, const FbOnnxTensor *tensor,
                 FbStored *stored, GError **error)
{
  const char *location =
    FB_ONNX_TEXT (fb_onnx_find_pair (tensor->external_data, tensor->n_external_data, "location"));
  const char *offset = fb_onnx_find_pair (tensor->external_data, tensor->n_external_data, "offset");
  const char *length = fb_onnx_find_pair (tensor->external_data, tensor->n_external_data, "length");
  g_autofree char *folder = g_path_get_dirname (file->path);
  gint64 size = fb_type_span (&stored->type);
  GStatBuf status;

  stored->path = fb_model_keep (model, g_build_filename (folder, location, NULL));
  if (g_path_is_absolute (location) || !is_beside (stored->path, file->path))
    return fb_fail (error, FB_ERROR_INVALID,
                    "Its weights are said to be in \"%s\", outside the model's folder.", location);
  if (g_stat (stored->path, &status) != 0 || !S_ISREG (status.st_mode))
    return fb_fail (error, FB_ERROR_INVALID,
                    "Its weights are in \"%s\", which is missing. Put that file beside it.",
                    location);
  if (fb_file_is_same (stored->path, file->path))
    return fb_fail (error, FB_ERROR_INVALID, "It names itself as the file with its weights.");
  if ((offset && !g_ascii_string_to_signed (offset, 10, 0, G_MAXINT64, &stored->offset, NULL))
      || (length && g_ascii_strtoll (length, NULL, 10) != size)
      || size > status.st_size - stored->offset)
    return fb_fail (error, FB_ERROR_INVALID,
                    "\"%s\" is cut short, or is another model's: it does not hold %s.", location,
                    FB_ONNX_TEXT (tensor->name));
  return TRUE;
}

/* Elements narrower than 32 bits have one each in int32_data, or one for two of 4 bits. */
static GBytes *
get_inline (const FbOnnxTensor *tensor, gsize element_size)
{
  if (tensor->has_raw_data)
    return g_bytes_new_static (tensor->raw_data.data, tensor->raw_data.len);
  if (tensor->n_float_data)
    return g_bytes_new_static (tensor->float_data, tensor->n_float_data * sizeof (float));
  if (tensor->n_double_data)
    return g_bytes_new_static (tensor->double_data, tensor->n_double_data * sizeof (double));
  if (tensor->n_int64_data)
    return g_bytes_new_static (tensor->int64_data, tensor->n_int64_data * sizeof (gint64));

  gsize size = MIN (element_size, sizeof (gint32));
  guint8 *packed = g_malloc (tensor->n_int32_data * size);

  for (gsize i = 0; i < tensor->n_int32_data; i++)
    memcpy (packed + i * size, &tensor->int32_data[i], size);
  return g_bytes_new_take (packed, tensor->n_int32_data * size);
}

FbSym *
fb_onnx_read_tensor (const FbOnnxFile *file, FbModel *model, const FbOnnxTensor *tensor,
                     const char *name, GError **error)
{
  FbShape shape = fb_shape_new (model, (int)MIN (tensor->n_dims, FB_MAX_RANK), NULL);
  const char *shown = *FB_ONNX_TEXT (tensor->name) ? tensor->name : "a constant";
  double count = 1;
  FbDtype dtype;

  for (int i = 0; i < shape.rank; i++) {
    shape.at[i] = fb_model_size (model, tensor->dims[i]);
    count *= (double)tensor->dims[i];
    if (tensor->dims[i] < 0 || tensor->dims[i] > (gint64)1 << 40 || count > 0x1p40
        || tensor->n_dims > FB_MAX_RANK) {
      fb_fail (error, FB_ERROR_INVALID,
               "The shape of %s is out of range: a tensor has up to %d axes and 2^40 elements.",
               shown, FB_MAX_RANK);
      return NULL;
    }
  }
  if (!fb_onnx_read_dtype (tensor->data_type, &dtype) || tensor->has_segment) {
    g_autofree char *note = g_strdup_printf ("%s has ONNX's data type %d, which Fuseboard lacks",
                                             shown, tensor->data_type);

    return fb_sym_finish_foreign (fb_sym_draft (model, "onnx.initializer", shape, NULL), FB_F32,
                                  note);
  }
  if (count == 0)
    return fb_sym_empty (model, dtype, shape);

  /* Rows of 4 bits are not padded. */
  FbStored stored = { fb_shape_to_type (shape, FB_U8) };
  stored.type.dtype = dtype;
  if (tensor->data_location == EXTERNAL)
    return locate_external (file, model, tensor, &stored, error)
             ? fb_sym_stored (model, name, shape, &stored)
             : NULL;

  gint64 size = fb_type_span (&stored.type);
  g_autoptr (GBytes) bytes = stored.bytes = get_inline (tensor, fb_dtype_bytes (dtype, 1));
  if ((gint64)g_bytes_get_size (bytes) == size)
    return fb_sym_stored (model, name, shape, &stored);
  fb_fail (error, FB_ERROR_INVALID,
           "It is damaged: %s needs %" PRId64 " bytes, and has %" G_GSIZE_FORMAT ".", shown, size,
           g_bytes_get_size (bytes));
  return NULL;
}

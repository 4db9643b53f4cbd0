/* The zip file. Weights are stored without compression, so they are later read where they lie. */
#include "base/error.h"
#include "interop/pt2/private.h"

#include <archive.h>
#include <archive_entry.h>
#include <glib/gstdio.h>
#include <inttypes.h>
#include <string.h>

#define EXPORT_HINT "torch.export.save(torch.export.export(model, inputs), \"model.pt2\")"
/* Strides of 0 let a few bytes stand for any number. */
#define MAX_REPEATED ((gint64)1 << 26)

typedef struct archive Archive;
G_DEFINE_AUTOPTR_CLEANUP_FUNC (Archive, archive_read_free)

typedef struct {
  gint64 offset, size;
  gboolean is_compressed;
} Member;

static gboolean
refuse_pickle (GError **error)
{
  return fb_fail (
    error, FB_ERROR_INVALID,
    "Its weights are pickled, and a pickle can run any code. Load it in PyTorch 2.9 or "
    "later, and save it again, with plain tensors for weights: " EXPORT_HINT);
}

static gboolean
refuse_archive (Archive *archive, GError **error)
{
  const char *cause = archive_error_string (archive);

  return fb_fail (error, FB_ERROR_INVALID, "It is cut short, damaged or no .pt2 file: %s.",
                  cause ? cause : "its zip directory cannot be read");
}

static gboolean
read_json (Archive *archive, struct archive_entry *entry, JsonObject **object, GError **error)
{
  gint64 size = archive_entry_size (entry);

  if (*object)
    return fb_fail (error, FB_ERROR_INVALID, "It holds several models. Save one to a file.");
  if (size < 0 || (gsize)size > FB_JSON_MAX_BYTES)
    return fb_fail (error, FB_ERROR_INVALID, "Its %s is larger than %d MiB.",
                    archive_entry_pathname (entry), (int)(FB_JSON_MAX_BYTES >> 20));

  g_autofree char *text = g_malloc0 (size + 1);
  if (archive_read_data (archive, text, size + 1) != size)
    return refuse_archive (archive, error);
  if (!(*object = fb_json_parse_object (text, size, error)))
    g_prefix_error (error, "Its %s is damaged: ", archive_entry_pathname (entry));
  return *object != NULL;
}

static gboolean
read_member (FbPt2Archive *self, Archive *archive, struct archive_entry *entry, GError **error)
{
  const char *path = archive_entry_pathname (entry);
  const char *name = path && strchr (path, '/') ? strchr (path, '/') + 1 : "";
  char order[8] = "";

  if (g_str_has_prefix (name, "models/") && g_str_has_suffix (name, ".json"))
    return read_json (archive, entry, &self->program, error);
  if (g_str_has_suffix (name, "_weights_config.json"))
    return read_json (archive, entry, &self->weights, error);
  if (g_str_has_suffix (name, "_constants_config.json"))
    return read_json (archive, entry, &self->constants, error);
  if (g_strcmp0 (path, "serialized_exported_program.json") == 0)
    return refuse_pickle (error);
  if (g_str_equal (name, "data.pkl"))
    return fb_fail (
      error, FB_ERROR_INVALID,
      "It is a pickle from torch.save or TorchScript, which is never read. Export the "
      "model instead: " EXPORT_HINT);
  if (g_str_equal (name, "byteorder") && archive_read_data (archive, order, 3) == 3
      && g_str_equal (order, "big"))
    return fb_fail (error, FB_ERROR_INVALID, "It was saved on a big-endian machine.");

  Member member = { archive_filter_bytes (archive, 0), archive_entry_size (entry),
                    !strstr (archive_format_name (archive), "uncompressed") };
  g_hash_table_insert (self->members, g_strdup (name), g_memdup2 (&member, sizeof member));
  return TRUE;
}

static gboolean
read_archive (FbPt2Archive *self, GError **error)
{
  g_autoptr (Archive) archive = archive_read_new ();
  struct archive_entry *entry;
  int status;

  archive_read_support_format_zip_seekable (archive);
  if (archive_read_open_filename (archive, self->path, 1 << 14) != ARCHIVE_OK)
    return g_file_test (self->path, G_FILE_TEST_EXISTS)
             ? refuse_archive (archive, error)
             : fb_fail (error, FB_ERROR_INVALID, "There is no such file.");
  /* A warning is about a name in another character set. */
  while ((status = archive_read_next_header (archive, &entry)) == ARCHIVE_OK
         || status == ARCHIVE_WARN)
    if (!read_member (self, archive, entry, error))
      return FALSE;
  if (status != ARCHIVE_EOF)
    return refuse_archive (archive, error);
  if (!self->program)
    return fb_fail (error, FB_ERROR_INVALID,
                    "It is a zip file without an exported program. Write one with " EXPORT_HINT);
  if (!self->weights)
    return refuse_pickle (error);

  gint64 major = fb_json_get_int (fb_json_get_object (self->program, "schema_version"), "major", 0);
  return major == 8
         || fb_fail (error, FB_ERROR_INVALID,
                     "Its schema has the version %" PRId64 ", and Fuseboard reads version 8.",
                     major);
}

gpointer
fb_pt2_open (const char *path, GError **error)
{
  FbPt2Archive *self = g_new0 (FbPt2Archive, 1);

  self->path = g_strdup (path);
  self->members = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  if (!read_archive (self, error))
    g_clear_pointer (&self, fb_pt2_close);
  return self;
}

void
fb_pt2_close (gpointer archive)
{
  FbPt2Archive *self = archive;

  g_clear_pointer (&self->program, json_object_unref);
  g_clear_pointer (&self->weights, json_object_unref);
  g_clear_pointer (&self->constants, json_object_unref);
  g_hash_table_unref (self->members);
  g_free (self->path);
  g_free (self);
}

/* In elements, from the start of its file to its end. Negative if the type makes no sense. */
static double
measure (const FbType *type, gint64 first)
{
  double end = (double)first + 1;

  for (int i = 0; i < type->rank; i++) {
    if (type->shape[i] < 1 || type->strides[i] < 0)
      return -1;
    end += (double)(type->shape[i] - 1) * (double)type->strides[i];
  }
  return first < 0 ? -1 : end;
}

gboolean
fb_pt2_find_tensor (const FbPt2Archive *archive, const char *name, FbStored *stored,
                    gconstpointer *member, GError **error)
{
  JsonObject *weight = fb_json_get_object (fb_json_get_object (archive->weights, "config"), name);
  JsonObject *entry =
    weight ? weight : fb_json_get_object (fb_json_get_object (archive->constants, "config"), name);
  JsonObject *meta = fb_json_get_object (entry, "tensor_meta");
  g_autofree char *path = g_strconcat (weight ? "data/weights/" : "data/constants/",
                                       fb_json_get_string (entry, "path_name", ""), NULL);
  const Member *file = g_hash_table_lookup (archive->members, path);
  gint64 first = fb_pt2_read_hint (fb_json_get (meta, "storage_offset"), 0);

  *stored = (FbStored){ fb_pt2_read_layout (meta) };
  *member = NULL;
  if (fb_json_get_bool (entry, "use_pickle", FALSE))
    return refuse_pickle (error);
  if (!file || !meta)
    return fb_fail (error, FB_ERROR_INVALID, "It lacks the tensor %s.", name);
  if (!fb_pt2_read_dtype (fb_json_get_int (meta, "dtype", 0), &stored->type.dtype)) {
    stored->type.rank = -1;
    return TRUE;
  }
  if (stored->type.rank == 0)
    stored->type = FB_TYPE (stored->type.dtype, 1);
  /* A model on the meta device has empty files. */
  if (file->size == 0 || fb_type_count (&stored->type) == 0)
    return TRUE;
  if (file->is_compressed)
    return fb_fail (error, FB_ERROR_INVALID,
                    "Its weights were compressed afterwards. Import it as PyTorch wrote it.");

  FbType one = FB_TYPE (stored->type.dtype, 1);
  double end = measure (&stored->type, first);
  GStatBuf status = { 0 };

  g_stat (archive->path, &status);
  if (end < 0 || end * (double)fb_type_span (&one) > (double)file->size
      || file->size > status.st_size - file->offset
      || (double)fb_type_count (&stored->type) > MAX (end, (double)MAX_REPEATED))
    return fb_fail (error, FB_ERROR_INVALID,
                    "It is cut short or damaged: %s does not fit in the %" PRId64 " bytes it has.",
                    name, file->size);
  stored->path = archive->path;
  stored->offset = file->offset + first * fb_type_span (&one);
  *member = file;
  return TRUE;
}

#include "tensor/file.h"

#include "base/each.h"
#include "base/text.h"
#include "tensor/listing.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>

G_STATIC_ASSERT (G_BYTE_ORDER == G_LITTLE_ENDIAN);

static void
entry_free (gpointer data)
{
  FbTensorEntry *entry = data;

  g_free (entry->key);
  g_free (entry->problem);
  g_free (entry);
}

FbTensorEntry *
fb_entries_add (GPtrArray *entries, const char *key, const FbType *type, GError *problem)
{
  FbTensorEntry *entry = g_new0 (FbTensorEntry, 1);

  entry->key = g_strdup (key);
  if (problem)
    entry->problem = g_strdup (problem->message);
  else
    entry->type = fb_type (type->dtype, type->rank, type->shape);
  g_clear_error (&problem);
  g_ptr_array_add (entries, entry);
  return entry;
}

gboolean
fb_refuse_torch_pickle (GError **error)
{
  return fb_fail (error, FB_ERROR_INVALID,
                  "it is a pickle, and reading one can run code. Convert it in Python: "
                  "t = torch.load(PATH, weights_only=True); safetensors.torch.save_file("
                  "{k: v.contiguous().clone() for k, v in (t if isinstance(t, dict) else "
                  "{\"x\": t}).items()}, \"x.safetensors\")");
}

void
fb_name_tensor_file (GError **error, const char *path, const char *key)
{
  if (!error || !*error)
    return;

  g_autofree char *name = g_filename_display_name (path);
  g_autofree char *member = key ? fb_format_excerpt (key) : NULL;
  g_autoptr (GString) literal = g_string_new (name);
  GString *message = g_string_new ((*error)->message);

  g_string_replace (literal, "\\", "\\\\", 0);
  g_string_replace (literal, "\"", "\\\"", 0);
  g_string_replace (literal, "\n", "\\n", 0);
  g_string_append_c (g_string_prepend (literal, "load(\""), '"');
  g_string_replace (message, "load(PATH", literal->str, 1);
  g_free ((*error)->message);
  (*error)->message = g_string_free (message, FALSE);
  g_prefix_error (error, "%s%s%s: ", name, member ? ":" : "", member ? member : "");
}

static const FbReader *
recognise (FbSource *source, GError **error)
{
  char start[32] = { 0 };
  gsize length = fread (start, 1, sizeof start - 1, source->stream);

  rewind (source->stream);
  if (g_str_has_prefix (start, "\x93NUMPY"))
    return &fb_npy_reader;
  if (memcmp (start + 4, "\0\0\0\0{", 5) == 0 && !g_str_has_prefix (start, "PK\3\4"))
    return &fb_safetensors_reader;
  if (g_str_has_prefix (start, "PK\3\4") || g_str_has_prefix (start, "PK\5\6"))
    return &fb_npz_reader;
  if (g_str_has_prefix (start, "\x89PNG") || g_str_has_prefix (start, "\xff\xd8\xff"))
    return &fb_picture_reader;
  if (start[8] == '{')
    return &fb_safetensors_reader;

  if (length == 0)
    fb_fail (error, FB_ERROR_INVALID, "the file is empty");
  else if (start[0] == '\x80' && start[1] >= 2 && start[1] <= 5)
    fb_refuse_torch_pickle (error);
  else if (g_str_has_prefix (start, "version https://git-lfs"))
    fb_fail (error, FB_ERROR_INVALID,
             "it is a Git LFS pointer. Fetch the data with `git lfs pull`");
  else
    fb_fail (error, FB_ERROR_INVALID, "it is no .npy, .npz, .safetensors, PNG or JPEG file");
  return NULL;
}

typedef struct {
  FbSource source;
  FbListing *listing;
} Opened;

static void
opened_clear (Opened *file)
{
  g_clear_pointer (&file->source.stream, fclose);
  g_clear_pointer (&file->listing, fb_listing_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Opened, opened_clear)

static gboolean
open_source (FbSource *source, const char *path, struct stat *status, GError **error)
{
  /* Opening a pipe would wait for its writer. */
  if (g_stat (path, status) == 0 && !S_ISREG (status->st_mode))
    return fb_fail (error, FB_ERROR_INVALID, "it is %s",
                    S_ISDIR (status->st_mode) ? "a folder" : "no regular file");
  source->stream = fopen (path, "rbe");
  if (!source->stream || fstat (fileno (source->stream), status) != 0)
    return fb_fail (error, FB_ERROR_INVALID, "%s", g_strerror (errno));
  source->size = status->st_size;
  return TRUE;
}

static FbListing *
read_listing (FbSource *source, const struct stat *status, GError **error)
{
  FbListing *listing = fb_listing_recall (status);
  if (listing)
    return listing;

  g_autoptr (GPtrArray) entries = g_ptr_array_new_with_free_func (entry_free);
  const FbReader *reader = recognise (source, error);
  if (!reader || !reader->list (source, entries, error))
    return NULL;
  listing = fb_listing_new (reader, g_steal_pointer (&entries));
  fb_listing_remember (listing, status);
  return listing;
}

static gboolean
open_file (Opened *file, const char *path, GError **error)
{
  struct stat status;

  if (open_source (&file->source, path, &status, error))
    file->listing = read_listing (&file->source, &status, error);
  if (!file->listing)
    fb_name_tensor_file (error, path, NULL);
  return file->listing != NULL;
}

static void
refuse_key (GPtrArray *entries, const char *key, GError **error)
{
  g_autofree const char **keys = g_new0 (const char *, entries->len + 1);
  g_autofree char *asked = key ? fb_format_excerpt (key) : NULL;

  guint count = 0;
  FB_EACH (FbTensorEntry, entry, entries)
    keys[count++] = entry->key;

  if (entries->len == 0) {
    fb_fail (error, FB_ERROR_INVALID, "the archive is empty");
  } else if (!keys[0]) {
    fb_fail (error, FB_ERROR_INVALID, "it is no archive, so it has no key \"%s\"", asked);
  } else if (key) {
    g_autofree char *nearest = fb_format_excerpt (fb_nearest_name (key, keys, -1));

    fb_fail (error, FB_ERROR_INVALID, "it has no key \"%s\". The nearest is \"%s\"", asked,
             nearest);
  } else {
    g_autofree char *list = fb_format_list (keys, -1, "or");

    fb_fail (error, FB_ERROR_INVALID, "it holds %u tensors, so give a key: %s", entries->len, list);
  }
}

static gboolean
open_entry (Opened *file, const char *path, const char *key, const FbType *wanted,
            FbTensorEntry *entry, GError **error)
{
  if (!open_file (file, path, error))
    return FALSE;

  GPtrArray *entries = file->listing->entries;
  const FbTensorEntry *found = key ? g_hash_table_lookup (file->listing->by_key, key)
                               : entries->len == 1 ? entries->pdata[0]
                                                   : NULL;
  if (!found || found->problem) {
    if (found)
      fb_fail (error, FB_ERROR_INVALID, "%s", found->problem);
    else if (error)
      refuse_key (entries, key, error);
    fb_name_tensor_file (error, path, found ? found->key : NULL);
    return FALSE;
  }
  *entry = *found;
  if (wanted && entry->picture.bits > 0)
    fb_picture_adapt (entry, wanted);
  return TRUE;
}

GPtrArray *
fb_tensor_file_list (const char *path, GError **error)
{
  g_auto (Opened) file = { 0 };

  return open_file (&file, path, error) ? g_ptr_array_ref (file.listing->entries) : NULL;
}

gboolean
fb_tensor_file_find (const char *path, const char *key, const FbType *wanted, FbTensorEntry *entry,
                     GError **error)
{
  g_auto (Opened) file = { 0 };

  if (!open_entry (&file, path, key, wanted, entry, error))
    return FALSE;
  entry->key = NULL;
  return TRUE;
}

gboolean
fb_tensor_file_type (const char *path, const char *key, FbType *type, GError **error)
{
  FbTensorEntry entry;

  if (!fb_tensor_file_find (path, key, NULL, &entry, error))
    return FALSE;
  *type = entry.type;
  return TRUE;
}

FbTensor *
fb_tensor_file_load_for (const char *path, const char *key, const FbType *wanted, GError **error)
{
  g_auto (Opened) file = { 0 };
  FbTensorEntry entry;

  if (!open_entry (&file, path, key, wanted, &entry, error))
    return NULL;
  rewind (file.source.stream);

  FbTensor *tensor = file.listing->reader->load (&file.source, &entry, error);
  if (!tensor)
    fb_name_tensor_file (error, path, entry.key);
  return tensor;
}

FbTensor *
fb_tensor_file_load (const char *path, const char *key, GError **error)
{
  return fb_tensor_file_load_for (path, key, NULL, error);
}

static FbType
squeezed (const FbType *type)
{
  FbType result = { 0 };

  for (int axis = 0; axis < type->rank; axis++)
    if (type->shape[axis] != 1)
      result.shape[result.rank++] = type->shape[axis];
  return result;
}

gboolean
fb_tensor_file_fits (const FbType *found, const FbType *wanted)
{
  FbType a = squeezed (found), b = squeezed (wanted);

  return fb_type_same_shape (&a, &b);
}

#include "tensor/file.h"

#include "base/each.h"
#include "base/file.h"
#include "base/text.h"
#include "tensor/formats/formats.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <string.h>

G_STATIC_ASSERT (G_BYTE_ORDER == G_LITTLE_ENDIAN);

static const struct {
  const char *suffix;
  FbWriter *write; /* NULL for pickles */
  gboolean archive;
} formats[] = {
  { ".npy", fb_npy_write },
  { ".npz", fb_npz_write, TRUE },
  { ".safetensors", fb_safetensors_write, TRUE },
  { ".png", fb_png_write },
  { ".jpg", fb_jpeg_write },
  { ".jpeg", fb_jpeg_write },
  { ".pt" },
  { ".pth" },
  { ".pkl" },
  { ".ckpt" },
};

static int
find_format (const char *path)
{
  const char *suffix = strrchr (path, '.');

  for (guint i = 0; suffix && i < G_N_ELEMENTS (formats); i++)
    if (g_ascii_strcasecmp (suffix, formats[i].suffix) == 0)
      return (int)i;
  return -1;
}

gboolean
fb_tensor_file_has_suffix (const char *path)
{
  return find_format (path) >= 0;
}

static void
entry_free (gpointer data)
{
  FbTensorEntry *entry = data;

  g_free (entry->key);
  g_free (entry->problem);
  g_free (entry);
}

void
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

/* Puts the file's name before the message, and into any line of Python that it suggests. */
static void
name_file (GError **error, const char *path, const char *key)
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
  const FbReader *reader;
  GPtrArray *entries;
} Opened;

static void
opened_clear (Opened *file)
{
  g_clear_pointer (&file->source.stream, fclose);
  g_clear_pointer (&file->entries, g_ptr_array_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Opened, opened_clear)

static gboolean
open_source (FbSource *source, const char *path, GError **error)
{
  GStatBuf status;

  /* Opening a pipe would wait for its writer. */
  if (g_stat (path, &status) == 0 && !S_ISREG (status.st_mode))
    return fb_fail (error, FB_ERROR_INVALID, "it is %s",
                    S_ISDIR (status.st_mode) ? "a folder" : "no regular file");
  source->stream = fopen (path, "rbe");
  if (!source->stream || fstat (fileno (source->stream), &status) != 0)
    return fb_fail (error, FB_ERROR_INVALID, "%s", g_strerror (errno));
  source->size = status.st_size;
  return TRUE;
}

static gboolean
open_file (Opened *file, const char *path, const char *key, GError **error)
{
  file->entries = g_ptr_array_new_with_free_func (entry_free);
  if (open_source (&file->source, path, error))
    file->reader = recognise (&file->source, error);
  if (file->reader && file->reader->list (&file->source, key, file->entries, error))
    return TRUE;
  name_file (error, path, NULL);
  return FALSE;
}

static void
refuse_key (GPtrArray *entries, const char *key, GError **error)
{
  g_autofree const char **keys = g_new0 (const char *, entries->len + 1);
  g_autofree char *asked = key ? fb_format_excerpt (key) : NULL;

  for (guint i = 0; i < entries->len; i++)
    keys[i] = ((FbTensorEntry *)entries->pdata[i])->key;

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

static const FbTensorEntry *
open_entry (Opened *file, const char *path, const char *key, GError **error)
{
  if (!open_file (file, path, key, error))
    return NULL;
  FB_EACH (FbTensorEntry, entry, file->entries) {
    if (key ? g_strcmp0 (key, entry->key) != 0 : file->entries->len > 1)
      continue;
    if (!entry->problem)
      return entry;
    fb_fail (error, FB_ERROR_INVALID, "%s", entry->problem);
    name_file (error, path, entry->key);
    return NULL;
  }
  refuse_key (file->entries, key, error);
  name_file (error, path, NULL);
  return NULL;
}

GPtrArray *
fb_tensor_file_list (const char *path, GError **error)
{
  g_auto (Opened) file = { 0 };

  return open_file (&file, path, NULL, error) ? g_steal_pointer (&file.entries) : NULL;
}

gboolean
fb_tensor_file_type (const char *path, const char *key, FbType *type, GError **error)
{
  g_auto (Opened) file = { 0 };
  const FbTensorEntry *entry = open_entry (&file, path, key, error);

  if (entry)
    *type = entry->type;
  return entry != NULL;
}

FbTensor *
fb_tensor_file_load (const char *path, const char *key, GError **error)
{
  g_auto (Opened) file = { 0 };
  const FbTensorEntry *entry = open_entry (&file, path, key, error);

  if (!entry)
    return NULL;
  rewind (file.source.stream);

  FbTensor *tensor = file.reader->load (&file.source, entry, error);
  if (!tensor)
    name_file (error, path, entry->key);
  return tensor;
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

/* Streams into a file beside @name, since a copy of the tensors in memory may not fit. */
static gboolean
replace_file (const char *name, FbWriter *writer, const char *const *keys,
              const FbTensor *const *tensors, guint n_tensors, GError **error)
{
  g_autofree char *path = fb_path_resolve (name);
  GStatBuf old;
  gboolean exists = g_stat (path, &old) == 0;

  if (exists && !S_ISREG (old.st_mode))
    return fb_fail (error, FB_ERROR_INVALID, "it is no regular file");

  g_autofree char *draft = g_strconcat (path, ".XXXXXX", NULL);
  int fd = g_mkstemp_full (draft, O_WRONLY | O_CLOEXEC, exists ? (int)(old.st_mode & 0777) : 0666);
  FILE *stream = fd < 0 ? NULL : fdopen (fd, "wb");

  if (!stream)
    return fb_fail (error, FB_ERROR_INVALID, "%s", g_strerror (errno));

  gboolean ok = writer (stream, keys, tensors, n_tensors, error);

  if (ok
      && (fflush (stream) != 0 || ferror (stream) || fsync (fd) != 0
          || g_rename (draft, path) != 0))
    ok = fb_fail (error, FB_ERROR_INVALID, "%s", g_strerror (errno));
  fclose (stream);
  if (!ok)
    g_unlink (draft);
  return ok;
}

gboolean
fb_tensor_file_save (const char *path, const char *const *keys, const FbTensor *const *tensors,
                     guint n_tensors, GError **error)
{
  int format = find_format (path);

  if (format < 0 || !formats[format].write)
    fb_fail (error, FB_ERROR_INVALID, "end the name in .npy, .npz, .safetensors, .png or .jpg");
  else if (n_tensors != 1 && !formats[format].archive)
    fb_fail (error, FB_ERROR_INVALID, "%u tensors need an .npz or a .safetensors file", n_tensors);
  else if (replace_file (path, formats[format].write, keys, tensors, n_tensors, error))
    return TRUE;
  name_file (error, path, NULL);
  return FALSE;
}

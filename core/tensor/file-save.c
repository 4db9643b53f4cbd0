#include "base/file.h"
#include "tensor/formats/formats.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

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

/* A file without a name, which an interrupted save cannot leave behind. On a file system without
 * those, such as NFS, it is called @draft, whose XXXXXX are filled in. */
static int
open_draft (char *draft, int mode, gboolean *is_named)
{
  g_autofree char *folder = g_path_get_dirname (draft);
  int fd = open (folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);

  *is_named = fd < 0;
  return fd < 0 ? g_mkstemp_full (draft, O_WRONLY | O_CLOEXEC, mode) : fd;
}

static gboolean
name_draft (int fd, char *draft)
{
  g_autofree char *self = g_strdup_printf ("/proc/self/fd/%d", fd);

  g_snprintf (draft + strlen (draft) - strlen ("XXXXXX"), sizeof "XXXXXX", "%06x",
              g_random_int () >> 8);
  return linkat (AT_FDCWD, self, AT_FDCWD, draft, AT_SYMLINK_FOLLOW) == 0;
}

/* Streams into a file beside @name, since a copy of the tensors in memory may not fit. */
gboolean
fb_replace_file (const char *name, gboolean (*write) (FILE *, gpointer, GError **), gpointer data,
                 GError **error)
{
  g_autofree char *path = fb_path_resolve (name);
  GStatBuf old;
  gboolean exists = g_stat (path, &old) == 0;

  if (exists && !S_ISREG (old.st_mode))
    return fb_fail (error, FB_ERROR_INVALID, "it is no regular file");

  g_autofree char *draft = g_strconcat (path, ".XXXXXX", NULL);
  gboolean is_named;
  int fd = open_draft (draft, exists ? (int)(old.st_mode & 0777) : 0666, &is_named);
  FILE *stream = fd < 0 ? NULL : fdopen (fd, "wb");

  if (!stream)
    return fb_fail (error, FB_ERROR_INVALID, "%s", g_strerror (errno));

  gboolean ok = write (stream, data, error);

  if (ok
      && (fflush (stream) != 0 || ferror (stream) || fsync (fd) != 0
          || !(is_named = is_named || name_draft (fd, draft)) || g_rename (draft, path) != 0))
    ok = fb_fail (error, FB_ERROR_INVALID, "%s", g_strerror (errno));
  fclose (stream);
  if (!ok && is_named)
    g_unlink (draft);
  return ok;
}

typedef struct {
  FbWriter *writer;
  const char *const *keys;
  const FbTensor *const *tensors;
  guint n_tensors;
} Contents;

static gboolean
write_contents (FILE *stream, gpointer data, GError **error)
{
  const Contents *contents = data;

  return contents->writer (stream, contents->keys, contents->tensors, contents->n_tensors, error);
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
  else if (fb_replace_file (path, write_contents,
                            &(Contents){ formats[format].write, keys, tensors, n_tensors }, error))
    return TRUE;
  fb_name_tensor_file (error, path, NULL);
  return FALSE;
}

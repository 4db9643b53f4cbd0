#include "base/file.h"

#include "base/error.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

gboolean
fb_file_write (const char *path, const char *contents, gssize length, GError **error)
{
  g_autofree char *target = realpath (path, NULL), *name = g_filename_display_name (path);
  g_autoptr (GError) failure = NULL;
  GStatBuf old;
  gboolean exists = g_stat (path, &old) == 0;
  const char *cause;

  /* A rename would replace a device, or a file that its owner has protected. */
  if (exists && !S_ISREG (old.st_mode))
    cause = S_ISDIR (old.st_mode) ? "It is a folder" : "It is no ordinary file";
  else if (exists && g_access (path, W_OK) != 0)
    cause = g_strerror (errno);
  else if (g_file_set_contents_full (target ? target : path, contents, length,
                                     G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                     exists ? (int)(old.st_mode & 0777) : 0666, &failure)) {
    if (exists)
      g_chmod (path, old.st_mode & 0777); /* undoes the umask */
    return TRUE;
  } else {
    /* GLib names its temporary file, and ends with the system's words. */
    cause = g_strrstr (failure->message, ": ");
    cause = cause ? cause + 2 : failure->message;
  }
  return fb_fail (error, FB_ERROR_INVALID, "%s cannot be written: %s.%s", name, cause,
                  exists && S_ISREG (old.st_mode) ? " The old file is unchanged." : "");
}

char *
fb_path_relative (const char *path, const char *folder)
{
  g_autofree char *base = g_strconcat (folder, "/", NULL);
  GString *out;
  gsize shared = 0;

  for (gsize i = 0; path[i] && path[i] == base[i]; i++)
    if (path[i] == '/')
      shared = i + 1;
  if (shared <= 1)
    return g_strdup (path);
  out = g_string_new (NULL);
  for (const char *at = base + shared; (at = strchr (at, '/')); at++)
    g_string_append (out, "../");
  return g_string_free (g_string_append (out, path + shared), FALSE);
}

char *
fb_path_resolve (const char *path)
{
  char *real = realpath (path, NULL);

  return real ? real : g_canonicalize_filename (path, NULL);
}

gboolean
fb_file_is_same (const char *a, const char *b)
{
  GStatBuf of_a, of_b;

  return g_stat (a, &of_a) == 0 && g_stat (b, &of_b) == 0 && of_a.st_dev == of_b.st_dev
         && of_a.st_ino == of_b.st_ino;
}

#include "worker/server/store.h"

#include "base/error.h"
#include "base/json.h"
#include "worker/protocol/upload.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

#define DIGEST_LENGTH 64
#define BUDGET ((gint64)32 << 30)
/* A file this recently used may be another worker's. */
#define IN_USE_SECONDS (24 * 60 * 60)

typedef struct {
  char *path;
  gint64 size, used;
} Entry;

static char *
store_folder (void)
{
  return g_build_filename (g_get_user_cache_dir (), "fuseboard", "files", NULL);
}

static char *
store_path (const char *name, const char *suffix, GError **error)
{
  if (strlen (name) != DIGEST_LENGTH || strspn (name, "0123456789abcdef") != DIGEST_LENGTH) {
    fb_fail (error, FB_ERROR_INVALID, "A file's name is no digest");
    return NULL;
  }
  g_autofree char *folder = store_folder ();
  return g_strconcat (folder, "/", name, suffix, NULL);
}

static gboolean
fail_in_store (GError **error)
{
  const char *cause = g_strerror (errno);
  g_autofree char *folder = store_folder ();
  return fb_fail (error, FB_ERROR_DEVICE,
                  "%s on %s: %s. XDG_CACHE_HOME there chooses another folder.", folder,
                  g_get_host_name (), cause);
}

static int
least_recent_first (gconstpointer a, gconstpointer b)
{
  gint64 x = ((const Entry *)a)->used, y = ((const Entry *)b)->used;
  return (x > y) - (x < y);
}

static void
make_room (const char *folder, gint64 needed)
{
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);
  g_autoptr (GArray) entries = g_array_new (FALSE, FALSE, sizeof (Entry));
  gint64 total = needed, now = g_get_real_time () / G_USEC_PER_SEC;

  for (const char *name; dir && (name = g_dir_read_name (dir));) {
    GStatBuf info = { 0 };
    Entry entry = { g_build_filename (folder, name, NULL) };
    g_stat (entry.path, &info);
    entry.size = info.st_size;
    entry.used = MAX (info.st_atime, info.st_mtime);
    total += entry.size;
    g_array_append_val (entries, entry);
  }
  g_array_sort (entries, least_recent_first);
  for (guint i = 0; i < entries->len; i++) {
    Entry *entry = &g_array_index (entries, Entry, i);
    if (total > BUDGET && now - entry->used > IN_USE_SECONDS && g_unlink (entry->path) == 0)
      total -= entry->size;
    g_free (entry->path);
  }
}

static gint64
size_of (const char *path)
{
  GStatBuf info;
  return g_stat (path, &info) == 0 ? info.st_size : -1;
}

gint64
fb_store_offer (const char *name, gint64 size, GError **error)
{
  g_autofree char *folder = store_folder ();
  g_autofree char *whole = store_path (name, "", error);
  if (!whole)
    return -1;
  g_autofree char *part = g_strconcat (whole, ".part", NULL);

  if (size_of (whole) != size && size_of (part) >= size) {
    g_autofree char *digest = fb_file_digest (part, NULL, NULL, NULL);
    if (g_strcmp0 (digest, name) != 0 || g_rename (part, whole) != 0)
      g_unlink (part);
  }
  if (size_of (whole) == size) {
    /* Its time of change stays, since back ends know a kept input by that. */
    utimensat (AT_FDCWD, whole,
               (struct timespec[]){ { .tv_nsec = UTIME_NOW }, { .tv_nsec = UTIME_OMIT } }, 0);
    return size;
  }

  if (g_mkdir_with_parents (folder, 0700) != 0) {
    fail_in_store (error);
    return -1;
  }
  /* Another worker may have finished it just now, but a copy of another size is damaged. */
  if (size_of (whole) != size)
    g_unlink (whole);
  make_room (folder, CLAMP (size, 0, BUDGET));
  gint64 have = size_of (part);
  return MAX (have, 0);
}

/* Workers that write one file at once write the same bytes to the same places. */
gboolean
fb_store_write (const char *name, gint64 offset, GBytes *chunk, GError **error)
{
  g_autofree char *whole = store_path (name, "", error);
  if (!whole)
    return FALSE;

  /* Another worker has finished the file, or dropped it. The next offer tells the client which. */
  g_autofree char *part = g_strconcat (whole, ".part", NULL);
  if (size_of (whole) >= 0 || (offset > 0 && size_of (part) < offset))
    return TRUE;

  gsize size = 0;
  const char *data = g_bytes_get_data (chunk, &size);
  int fd = g_open (part, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  gboolean ok = fd >= 0 && lseek (fd, offset, SEEK_SET) >= 0;

  for (gsize done = 0; ok && done < size;) {
    gssize n = write (fd, data + done, size - done);
    ok = n > 0;
    done += n;
  }
  if (!ok)
    fail_in_store (error);
  if (fd >= 0)
    close (fd);
  return ok;
}

char *
fb_store_resolve (JsonObject *files, const char *written, GError **error)
{
  const char *name = fb_json_get_string (files, written, NULL);

  if (name)
    return store_path (name, "", error);
  return fb_head_check (fb_json_get_object (files, written), error) ? g_strdup (written) : NULL;
}

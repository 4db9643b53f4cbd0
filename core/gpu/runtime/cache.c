#include "gpu/runtime/cache.h"

#include "base/json.h"

#include <glib/gstdio.h>
#include <utime.h>

/* An entry is the hexadecimal digest of its data, and then the data. */
#define DIGEST_LENGTH 32

struct _FbCache {
  char *folder, *scope;
  gint64 max_bytes;
  GMutex lock;
  gint64 written; /* since the folder was last trimmed */
};

typedef struct {
  char *path;
  gint64 size, used;
} Entry;

static int
newest_first (gconstpointer a, gconstpointer b)
{
  gint64 x = ((const Entry *)a)->used, y = ((const Entry *)b)->used;

  return (x < y) - (x > y);
}

static void
trim (FbCache *cache)
{
  g_autoptr (GDir) dir = g_dir_open (cache->folder, 0, NULL);
  g_autoptr (GArray) entries = g_array_new (FALSE, FALSE, sizeof (Entry));
  gint64 total = 0;

  for (const char *name; dir && (name = g_dir_read_name (dir));) {
    Entry entry = { g_build_filename (cache->folder, name, NULL) };
    GStatBuf info = { 0 };

    g_stat (entry.path, &info);
    entry.size = info.st_size;
    entry.used = info.st_mtim.tv_sec * 1000000000LL + info.st_mtim.tv_nsec;
    g_array_append_val (entries, entry);
  }
  g_array_sort (entries, newest_first);
  for (guint i = 0; i < entries->len; i++) {
    Entry *entry = &g_array_index (entries, Entry, i);

    /* Short of the limit, by as much as may be written before the next look. */
    total += entry->size;
    if (total > cache->max_bytes - cache->max_bytes / 8)
      g_unlink (entry->path);
    g_free (entry->path);
  }
}

FbCache *
fb_cache_new (const char *folder, const char *scope, gint64 max_bytes)
{
  FbCache *cache = g_new0 (FbCache, 1);

  cache->folder = g_strdup (folder);
  cache->scope = g_strdup (scope);
  cache->max_bytes = cache->written = max_bytes;
  g_mutex_init (&cache->lock);
  return cache;
}

void
fb_cache_free (FbCache *cache)
{
  g_mutex_clear (&cache->lock);
  g_free (cache->folder);
  g_free (cache->scope);
  g_free (cache);
}

static char *
entry_path (FbCache *cache, const char *kind, const char *key)
{
  g_autofree char *text = g_strjoin ("\n", cache->scope, key, NULL);
  g_autofree char *digest = g_compute_checksum_for_string (G_CHECKSUM_SHA256, text, -1);

  return g_strdup_printf ("%s/%.40s.%s", cache->folder, digest, kind);
}

GBytes *
fb_cache_get (FbCache *cache, const char *kind, const char *key)
{
  g_autofree char *path = entry_path (cache, kind, key), *digest = NULL, *contents = NULL;
  g_autoptr (GBytes) whole = NULL;
  gsize size;

  if (!g_file_get_contents (path, &contents, &size, NULL) || size < DIGEST_LENGTH)
    return NULL;
  digest = g_compute_checksum_for_data (G_CHECKSUM_MD5, (guchar *)contents + DIGEST_LENGTH,
                                        size - DIGEST_LENGTH);
  if (memcmp (digest, contents, DIGEST_LENGTH) != 0)
    return NULL;
  g_utime (path, NULL);
  whole = g_bytes_new_take (g_steal_pointer (&contents), size);
  return g_bytes_new_from_bytes (whole, DIGEST_LENGTH, size - DIGEST_LENGTH);
}

void
fb_cache_put (FbCache *cache, const char *kind, const char *key, gconstpointer data, gsize size)
{
  g_autofree char *path = entry_path (cache, kind, key);
  g_autofree char *digest = g_compute_checksum_for_data (G_CHECKSUM_MD5, data, size);
  g_autoptr (GString) entry = g_string_append_len (g_string_new (digest), data, (gssize)size);
  g_autoptr (GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new (&cache->lock);

  g_mkdir_with_parents (cache->folder, 0700);
  g_file_set_contents_full (path, entry->str, (gssize)entry->len, G_FILE_SET_CONTENTS_CONSISTENT,
                            0600, NULL);
  cache->written += (gint64)entry->len;
  if (cache->written > cache->max_bytes / 8) {
    cache->written = 0;
    trim (cache);
  }
}

JsonObject *
fb_cache_get_json (FbCache *cache, const char *kind, const char *key)
{
  g_autoptr (GBytes) text = fb_cache_get (cache, kind, key);

  return text ? fb_json_parse_object (g_bytes_get_data (text, NULL), -1, NULL) : NULL;
}

void
fb_cache_put_json (FbCache *cache, const char *kind, const char *key, JsonObject *json)
{
  g_autofree char *text = fb_json_format_object (json, FB_JSON_LINE);

  fb_cache_put (cache, kind, key, text, strlen (text));
}

/* Kernels, plans and verdicts on disk. Losing any of it costs time alone, so nothing here fails: a
 * damaged entry is a miss, and a folder that cannot be written keeps nothing. Any number of threads
 * and processes may share it. */
#pragma once

#include <json-glib/json-glib.h>

typedef struct _FbCache FbCache;

/* Entries are seen only under the same @scope. The least recently used are removed until the folder
 * holds at most @max_bytes. */
FbCache *fb_cache_new (const char *folder, const char *scope, gint64 max_bytes);
void fb_cache_free (FbCache *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbCache, fb_cache_free)

/* NULL if there is none. The data is followed by a NUL that its size does not count. */
GBytes *fb_cache_get (FbCache *cache, const char *kind, const char *key);
void fb_cache_put (FbCache *cache, const char *kind, const char *key, gconstpointer data,
                   gsize size);
/* The same for an entry that is a JSON object. */
JsonObject *fb_cache_get_json (FbCache *cache, const char *kind, const char *key);
void fb_cache_put_json (FbCache *cache, const char *kind, const char *key, JsonObject *json);

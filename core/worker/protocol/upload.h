/* Sends input files to a worker on another host, once each, under the digest of their contents. */
#pragma once

#include "worker/protocol/protocol.h"

/* Remembers each file's digest for as long as the file stays unchanged. */
typedef GHashTable FbDigests;
FbDigests *fb_digests_new (void);

typedef struct {
  GOutputStream *out;
  GAsyncQueue *haves; /* of FbMessage: the worker's answers to offers */
  FbDigests *digests;
  GHashTable *sent; /* a set of the names that this worker has whole */
  GCancellable *closing;
  void (*progress) (const char *text, int done, int total, gpointer data);
  gpointer data;
} FbUpload;

/* Blocks while it sends the files that a message names, and adds "files" to its @head: under each
 * path as written, the name in the worker's store, or {error}. @cancellable may be NULL. */
void fb_upload_files (const FbUpload *upload, const char *type, JsonObject *head, GBytes *payload,
                      GCancellable *cancellable);

/* Each fill of kind "file" in a graph file's JSON, as a JsonObject with a "path". Free the array.
 */
GPtrArray *fb_list_file_fills (JsonObject *graph);
/* The SHA-256 of the file, in hexadecimal. @go_on, unless NULL, is asked between reads. */
char *fb_file_digest (const char *path, gboolean (*go_on) (gconstpointer data, GError **error),
                      gconstpointer data, GError **error);
/* The member @key of @object in any letter case, as the graph file's reader takes it; or NULL. */
const char *fb_find_key (JsonObject *object, const char *key);

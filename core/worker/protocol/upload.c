#include "worker/protocol/upload.h"

#include "base/each.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>

#define CHUNK_SIZE (1 << 20)

typedef struct {
  const FbUpload *upload;
  GCancellable *cancellable;
} Transfer;

FbDigests *
fb_digests_new (void)
{
  return g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
}

const char *
fb_find_key (JsonObject *object, const char *key)
{
  FB_JSON_EACH_MEMBER (name, value, object)
    if (g_ascii_strcasecmp (name, key) == 0)
      return name;
  return NULL;
}

static JsonObject *
find_object (JsonObject *object, const char *key)
{
  const char *name = fb_find_key (object, key);
  return name ? fb_json_get_object (object, name) : NULL;
}

static void
add_fill (GPtrArray *fills, JsonObject *fill)
{
  const char *path = fb_find_key (fill, "path");
  if (path && fb_json_get_string (fill, path, NULL))
    g_ptr_array_add (fills, fill);
}

static void
add_fills_of_nodes (GPtrArray *fills, JsonObject *graph)
{
  const char *nodes = fb_find_key (graph, "nodes");

  FB_JSON_EACH_OBJECT (node, nodes ? fb_json_get_array (graph, nodes) : NULL)
    add_fill (fills, find_object (find_object (node, "attrs"), "fill"));
}

GPtrArray *
fb_list_file_fills (JsonObject *graph)
{
  GPtrArray *fills = g_ptr_array_new ();

  add_fills_of_nodes (fills, graph);
  FB_JSON_EACH_MEMBER (name, block, find_object (graph, "blocks"))
    add_fills_of_nodes (fills, fb_json_as_object (block));
  FB_JSON_EACH_MEMBER (name, fill, find_object (graph, "fills"))
    add_fill (fills, fb_json_as_object (fill));
  return fills;
}

static GInputStream *
open_file (const char *path, GError **error)
{
  g_autoptr (GFile) file = g_file_new_for_path (path);
  return (GInputStream *)g_file_read (file, NULL, error);
}

char *
fb_file_digest (const char *path, gboolean (*go_on) (gconstpointer data, GError **error),
                gconstpointer data, GError **error)
{
  g_autoptr (GInputStream) in = open_file (path, error);
  g_autoptr (GChecksum) sum = g_checksum_new (G_CHECKSUM_SHA256);
  guchar chunk[65536];

  while (in && (!go_on || go_on (data, error))) {
    gssize n = g_input_stream_read (in, chunk, sizeof chunk, NULL, error);
    if (n <= 0)
      return n == 0 ? g_strdup (g_checksum_get_string (sum)) : NULL;
    g_checksum_update (sum, chunk, n);
  }
  return NULL;
}

static gboolean
go_on (gconstpointer data, GError **error)
{
  const Transfer *transfer = data;
  return !g_cancellable_set_error_if_cancelled (transfer->upload->closing, error)
         && !g_cancellable_set_error_if_cancelled (transfer->cancellable, error);
}

static const char *
look_up_digest (const Transfer *transfer, const char *path, gint64 *size, GError **error)
{
  const FbUpload *upload = transfer->upload;
  GStatBuf info;

  if (g_stat (path, &info) != 0) {
    fb_fail (error, FB_ERROR_INVALID, "%s", g_strerror (errno));
    return NULL;
  }
  if (!S_ISREG (info.st_mode)) {
    fb_fail (error, FB_ERROR_INVALID, "It is no regular file");
    return NULL;
  }
  *size = info.st_size;

  g_autofree char *key =
    g_strdup_printf ("%" G_GINT64_FORMAT " %ld.%ld %s", *size, (long)info.st_ctim.tv_sec,
                     (long)info.st_ctim.tv_nsec, path);
  char *digest = g_hash_table_lookup (upload->digests, key);
  if (!digest && (digest = fb_file_digest (path, go_on, transfer, error)))
    g_hash_table_insert (upload->digests, g_steal_pointer (&key), digest);
  return digest;
}

/* How many of the file's bytes the worker has, or -1. */
static gint64
offer (const Transfer *transfer, const char *name, gint64 size, GError **error)
{
  const FbUpload *upload = transfer->upload;
  g_autoptr (JsonObject) head =
    fb_json_object ("file", fb_json_string (name), "size", fb_json_int (size), NULL);
  g_autoptr (FbMessage) answer = NULL;

  if (!fb_message_write (upload->out, "offer", head, NULL, upload->closing, error))
    return -1;
  /* Each offer's answer must be taken, also for a job that has been superseded. */
  while (!(answer = g_async_queue_timeout_pop (upload->haves, 20 * G_TIME_SPAN_MILLISECOND)))
    if (g_cancellable_set_error_if_cancelled (upload->closing, error))
      return -1;

  gint64 have = fb_json_get_int (answer->head, "size", 0);
  return fb_head_check (answer->head, error) ? CLAMP (have, 0, size) : -1;
}

static gboolean
send_from (const Transfer *transfer, const char *path, const char *name, gint64 offset, gint64 size,
           GError **error)
{
  const FbUpload *upload = transfer->upload;
  g_autoptr (GInputStream) in = open_file (path, error);
  g_autofree char *base = g_filename_display_basename (path);
  g_autofree char *amount = fb_format_bytes ((double)size);
  g_autofree char *text = g_strdup_printf ("Sending %s, %s", base, amount);

  if (!in || !g_seekable_seek (G_SEEKABLE (in), offset, G_SEEK_SET, NULL, error))
    return FALSE;
  while (offset < size) {
    g_autoptr (GBytes) chunk =
      go_on (transfer, error)
        ? g_input_stream_read_bytes (in, MIN (CHUNK_SIZE, size - offset), NULL, error)
        : NULL;
    if (!chunk)
      return FALSE;
    if (g_bytes_get_size (chunk) == 0)
      return fb_fail (error, FB_ERROR_INVALID, "It shrank while it was sent");

    g_autoptr (JsonObject) head =
      fb_json_object ("file", fb_json_string (name), "offset", fb_json_int (offset), NULL);
    upload->progress (text, (int)(offset / CHUNK_SIZE), (int)(size / CHUNK_SIZE + 1), upload->data);
    if (!fb_message_write (upload->out, "chunk", head, chunk, upload->closing, error))
      return FALSE;
    offset += (gint64)g_bytes_get_size (chunk);
  }
  return TRUE;
}

static const char *
send_file (const Transfer *transfer, const char *path, GError **error)
{
  gint64 size = 0;
  const char *name = look_up_digest (transfer, path, &size, error);

  if (!name || g_hash_table_contains (transfer->upload->sent, name))
    return name;
  /* The offer after the last chunk has the worker check the whole. It starts afresh if what an
   * earlier link left was spoilt. */
  for (int attempt = 0; attempt < 3; attempt++) {
    gint64 have = offer (transfer, name, size, error);
    if (have == size) {
      g_hash_table_add (transfer->upload->sent, g_strdup (name));
      return name;
    }
    if (have < 0 || !send_from (transfer, path, name, have, size, error))
      return NULL;
  }
  fb_fail (error, FB_ERROR_INVALID, "It keeps changing while it is sent");
  return NULL;
}

static void
add_file (const Transfer *transfer, JsonObject *files, const char *written, const char *folder)
{
  if (fb_json_get (files, written))
    return;

  g_autoptr (GError) error = NULL;
  g_autofree char *path = g_canonicalize_filename (written, folder);
  const char *name = send_file (transfer, path, &error);

  if (error)
    g_prefix_error (&error, "%s cannot be sent to the worker: ", written);
  fb_json_set (files, written,
               name
                 ? fb_json_string (name)
                 : fb_json_from_object (fb_json_object ("error", fb_error_to_json (error), NULL)));
}

void
fb_upload_files (const FbUpload *upload, const char *type, JsonObject *head, GBytes *payload,
                 GCancellable *cancellable)
{
  const Transfer transfer = { upload, cancellable };
  g_autoptr (JsonObject) files = json_object_new ();
  const char *path = fb_json_get_string (head, "path", NULL);

  if (g_str_equal (type, "hold") && path)
    add_file (&transfer, files, path, NULL);
  if (g_str_equal (type, "job")) {
    gsize size = 0;
    const char *text = g_bytes_get_data (payload, &size);
    g_autoptr (JsonObject) graph = fb_json_parse_object (text ? text : "", (gssize)size, NULL);
    g_autoptr (GPtrArray) fills = fb_list_file_fills (graph);

    FB_EACH (JsonObject, fill, fills)
      add_file (&transfer, files, fb_json_get_string (fill, fb_find_key (fill, "path"), ""),
                fb_json_get_string (head, "folder", NULL));
  }
  if (json_object_get_size (files) > 0)
    fb_json_set (head, "files", fb_json_from_object (g_steal_pointer (&files)));
}

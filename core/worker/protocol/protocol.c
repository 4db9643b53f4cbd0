#include "worker/protocol/protocol.h"

#include "base/error.h"
#include "base/json.h"

#include <string.h>

#define MAGIC "\211FBW"
#define FIRST_ALLOCATION ((gsize)16 << 20)
#define MAX_ELEMENTS ((gint64)1 << 40)

typedef struct {
  char magic[4];
  guint32 head_size;
  guint64 payload_size;
} Prefix;

typedef struct {
  GInputStream *in;
  gint *heard;
  GCancellable *cancellable;
} Source;

guint
fb_tick_milliseconds (void)
{
  const char *text = g_getenv ("FUSEBOARD_PATIENCE");
  double seconds = text ? g_ascii_strtod (text, NULL) : 0;
  return seconds > 0 ? (guint)CLAMP (seconds * 1000 / FB_TICKS_TO_HANG, 1, 3600000) : 1000;
}

void
fb_message_free (FbMessage *message)
{
  g_clear_pointer (&message->head, json_object_unref);
  g_clear_pointer (&message->payload, g_bytes_unref);
  g_free (message);
}

static gboolean
read_exactly (const Source *source, gpointer to, gsize size, GError **error)
{
  for (gsize done = 0; done < size;) {
    gssize n =
      g_input_stream_read (source->in, (char *)to + done, size - done, source->cancellable, error);
    if (n == 0)
      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CLOSED, "The other end has closed.");
    if (n <= 0)
      return FALSE;
    if (source->heard)
      g_atomic_int_set (source->heard, TRUE);
    done += n;
  }
  return TRUE;
}

/* Memory grows as the bytes arrive, so a length that lies costs little. */
static GBytes *
read_bytes (const Source *source, gsize size, GError **error)
{
  g_autofree char *data = NULL;

  for (gsize done = 0; done < size;) {
    gsize room = MIN (size, MAX (FIRST_ALLOCATION, 2 * done));
    char *larger = g_try_realloc (data, room);
    if (!larger) {
      fb_fail (error, FB_ERROR_NO_MEMORY,
               "A message of %" G_GSIZE_FORMAT " bytes does not fit in memory.", size);
      return NULL;
    }
    data = larger;
    if (!read_exactly (source, data + done, room - done, error))
      return NULL;
    done = room;
  }
  return g_bytes_new_take (g_steal_pointer (&data), size);
}

FbMessage *
fb_message_read (GInputStream *in, gint *heard, GCancellable *cancellable, GError **error)
{
  const Source source = { in, heard, cancellable };
  Prefix prefix;

  if (!read_exactly (&source, &prefix, sizeof prefix, error))
    return NULL;
  if (memcmp (prefix.magic, MAGIC, sizeof prefix.magic) != 0 || prefix.head_size == 0
      || prefix.head_size > FB_JSON_MAX_BYTES) {
    fb_fail (error, FB_ERROR_INVALID, "what is no message");
    return NULL;
  }

  g_autoptr (GBytes) text = read_bytes (&source, prefix.head_size, error);
  g_autoptr (JsonObject) head =
    text ? fb_json_parse_object (g_bytes_get_data (text, NULL), prefix.head_size, error) : NULL;
  GBytes *payload = head ? read_bytes (&source, prefix.payload_size, error) : NULL;
  if (!payload)
    return NULL;

  FbMessage *message = g_new (FbMessage, 1);
  *message = (FbMessage){ json_object_ref (head), fb_json_get_string (head, "type", ""), payload };
  return message;
}

gboolean
fb_message_write (GOutputStream *out, const char *type, JsonObject *head, GBytes *payload,
                  GCancellable *cancellable, GError **error)
{
  gsize size = 0;
  gconstpointer data = payload ? g_bytes_get_data (payload, &size) : NULL;

  fb_json_set (head, "type", fb_json_string (type));
  g_autofree char *text = fb_json_format_object (head, FB_JSON_LINE);
  Prefix prefix = { MAGIC, strlen (text), size };
  GOutputVector parts[] = { { &prefix, sizeof prefix },
                            { text, prefix.head_size },
                            { data, size } };

  /* Not with writev, which in GLib 2.74 can log a warning when the reader has gone. */
  for (gsize i = 0; i < G_N_ELEMENTS (parts); i++)
    if (parts[i].size > 0
        && !g_output_stream_write_all (out, parts[i].buffer, parts[i].size, NULL, cancellable,
                                       error))
      return FALSE;
  return TRUE;
}

gboolean
fb_payload_read (GBytes *payload, gpointer to, gsize size, GError **error)
{
  if (g_bytes_get_size (payload) != size)
    return fb_fail (error, FB_ERROR_DEVICE, "A message has a payload of the wrong size.");
  memcpy (to, g_bytes_get_data (payload, NULL), size);
  return TRUE;
}

JsonNode *
fb_error_to_json (const GError *error)
{
  if (!error)
    return NULL;
  return fb_json_from_object (fb_json_object (
    "code", fb_json_int (error->domain == FB_ERROR ? error->code : FB_ERROR_INVALID), "message",
    fb_json_take_string (g_utf8_make_valid (error->message, -1)), NULL));
}

gboolean
fb_head_check (JsonObject *head, GError **error)
{
  JsonObject *failure = fb_json_get_object (head, "error");
  gint64 code = fb_json_get_int (failure, "code", FB_ERROR_INVALID);

  return !failure
         || fb_fail (error, (FbError)CLAMP (code, FB_ERROR_INVALID, FB_ERROR_REFUSED), "%s",
                     fb_json_get_string (failure, "message", "The worker failed."));
}

gboolean
fb_type_from_json (JsonObject *object, FbType *type, GError **error)
{
  *type = (FbType){ 0 };
  type->rank = fb_json_get_ints (object, "shape", type->shape, FB_MAX_RANK);

  gboolean valid =
    type->rank >= 1 && fb_dtype_parse (fb_json_get_string (object, "dtype", ""), &type->dtype)
    && fb_json_get_ints (object, "strides", type->strides, FB_MAX_RANK) == type->rank;
  for (int axis = 0; valid && axis < type->rank; axis++)
    valid = type->shape[axis] >= 1 && type->strides[axis] >= 0;
  return (valid && fb_type_count (type) <= MAX_ELEMENTS)
         || fb_fail (error, FB_ERROR_DEVICE, "The worker sent a type that no tensor has.");
}

JsonObject *
fb_report_new_failed (const GError *error)
{
  JsonObject *report = fb_json_object ("ok", fb_json_bool (FALSE), NULL);
  g_autofree char *message = g_utf8_make_valid (error->message, -1);

  fb_report_add_diagnostic (report, FB_SEVERITY_ERROR, NULL, "%s", message);
  return report;
}

/* The frames between a worker and its client, and the values that either reads from them. The
 * messages are not acted on, since they can name files. */
#include "base/json.h"
#include "fuzz.h"
#include "worker/job.h"
#include "worker/protocol.h"

static void
decode (JsonObject *head, GBytes *payload)
{
  g_autoptr (GError) error = NULL;
  FbType type;
  FbStats stats;
  FbJob job;

  g_assert_true (fb_head_check (head, &error) == !error);
  if (fb_type_from_json (fb_json_get_object (head, "tensor"), &type, NULL)) {
    g_free (fb_type_format (&type));
    g_assert_cmpint (fb_type_span (&type), >, 0);
  }
  fb_job_from_json (&job, head);
  json_object_unref (fb_job_to_json (&job));
  fb_payload_read (payload, &stats, sizeof stats, NULL);
}

static void
assert_travels (JsonObject *head, GBytes *payload)
{
  g_autoptr (GOutputStream) out = g_memory_output_stream_new_resizable ();

  g_assert_true (fb_message_write (out, "echo", head, payload, NULL, NULL));
  g_output_stream_close (out, NULL, NULL);
  g_autoptr (GBytes) frame = g_memory_output_stream_steal_as_bytes (G_MEMORY_OUTPUT_STREAM (out));
  g_autoptr (GInputStream) in = g_memory_input_stream_new_from_bytes (frame);
  g_autoptr (FbMessage) echo = fb_message_read (in, NULL, NULL, NULL);
  g_assert_true (echo && g_bytes_equal (echo->payload, payload));

  g_autofree char *sent = fb_json_format_object (head, FB_JSON_LINE);
  g_autofree char *received = fb_json_format_object (echo->head, FB_JSON_PRETTY);
  g_autoptr (JsonObject) reread = fb_json_parse_object (received, -1, NULL);
  g_autofree char *resent = fb_json_format_object (reread, FB_JSON_LINE);
  g_assert_cmpstr (resent, ==, sent);
}

int
LLVMFuzzerTestOneInput (const guint8 *data, size_t size)
{
  g_autoptr (GBytes) bytes = g_bytes_new_static (data, size);
  g_autoptr (GInputStream) in = g_memory_input_stream_new_from_bytes (bytes);

  for (FbMessage *message; (message = fb_message_read (in, NULL, NULL, NULL));) {
    decode (message->head, message->payload);
    assert_travels (message->head, message->payload);
    fb_message_free (message);
  }

  /* A head by itself too, since few mutations keep a frame's lengths right. */
  g_autoptr (JsonObject) head = fb_json_parse_object ((const char *)data, (gssize)size, NULL);
  if (head) {
    decode (head, bytes);
    assert_travels (head, bytes);
  }
  return 0;
}

/* The frames between a worker and its client, the values read from them, and a worker's dispatch.
 */
#include "base/json.h"
#include "cpu/cpu.h"
#include "fuzz.h"
#include "worker/protocol/job.h"
#include "worker/protocol/protocol.h"
#include "worker/server/server.h"

#include <string.h>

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

static FbBackend *
open_cpu (const char *name, char **why, GError **error)
{
  return fb_cpu_backend_new ();
}

/* Whether it could make the worker touch this machine's files or libraries. */
static gboolean
reaches_out (JsonObject *head)
{
  g_autofree char *text = fb_json_format_object (head, FB_JSON_LINE);

  return strstr (text, "file") || strstr (text, "devices") || strstr (text, "offer")
         || strstr (text, "chunk");
}

/* Sends @heads to a worker, each with a small graph as its payload. */
static void
serve (JsonArray *heads)
{
  static const char graph[] = "{\"fuseboard\": 1, \"nodes\": [{\"id\": \"x\", \"op\": \"input\", "
                              "\"attrs\": {\"shape\": [2, 3]}}]}";
  g_autoptr (GBytes) payload = g_bytes_new_static (graph, sizeof graph - 1);
  g_autoptr (GOutputStream) requests = g_memory_output_stream_new_resizable ();
  g_autoptr (GOutputStream) answers = g_memory_output_stream_new_resizable ();

  FB_JSON_EACH_OBJECT (head, heads)
    if (!reaches_out (head))
      fb_message_write (requests, fb_json_get_string (head, "type", ""), head, payload, NULL, NULL);
  g_output_stream_close (requests, NULL, NULL);

  g_autoptr (GBytes) frames =
    g_memory_output_stream_steal_as_bytes (G_MEMORY_OUTPUT_STREAM (requests));
  g_autoptr (GInputStream) in = g_memory_input_stream_new_from_bytes (frames);
  FbServer *server = fb_server_new (answers, open_cpu);
  fb_server_read (server, in, NULL);
  fb_server_free (server);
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

  /* Bare heads too, since few mutations keep a frame's lengths right. */
  g_autoptr (JsonNode) json = fb_json_parse ((const char *)data, (gssize)size, NULL);
  JsonObject *head = fb_json_as_object (json);
  if (fb_json_as_array (json))
    serve (fb_json_as_array (json));
  if (head) {
    decode (head, bytes);
    assert_travels (head, bytes);
  }
  return 0;
}

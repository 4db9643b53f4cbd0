#include "device.h"

#include "base/json.h"
#include "worker/client/handle.h"

static void
log_loss (FbClient *client, gpointer data)
{
  if (fb_client_get_state (client) == FB_CLIENT_LOST)
    g_test_message ("RESTART %s", fb_client_get_status (client));
}

FbClient *
fb_test_client_new (char **why)
{
  const char *device = g_getenv ("FUSEBOARD_TEST_DEVICE");
  g_autoptr (FbClient) client = fb_client_new (device ? device : "cuda", NULL);

  while (fb_client_get_state (client) != FB_CLIENT_READY) {
    if (fb_client_get_state (client) == FB_CLIENT_FAILED) {
      *why = g_strdelimit (g_strconcat ("needs a GPU: ", fb_client_get_status (client), NULL), "\n",
                           ' ');
      return NULL;
    }
    g_main_context_iteration (NULL, TRUE);
  }
  g_signal_connect (client, "changed", G_CALLBACK (log_loss), NULL);
  return g_steal_pointer (&client);
}

static void
keep_report (FbClient *client, JsonObject *report, gboolean final, JsonObject **kept)
{
  if (final)
    *kept = json_object_ref (report);
}

static void
keep_answer (GObject *source, GAsyncResult *result, gpointer kept)
{
  *(GAsyncResult **)kept = g_object_ref (result);
}

static void
log_crashes (JsonObject *report)
{
  FB_JSON_EACH_OBJECT (group, fb_json_get_array (report, "groups"))
    FB_JSON_EACH_OBJECT (candidate, fb_json_get_array (group, "candidates")) {
      const char *state = fb_json_get_string (candidate, "state", "");

      if (g_str_equal (state, "crashed") || g_str_equal (state, "wrong"))
        g_test_message ("rejected as %s: %s", state, fb_json_get_string (candidate, "id", ""));
    }
}

GPtrArray *
fb_test_client_run (FbClient *client, const FbJob *job, const FbProgram *program,
                    JsonObject **report, GError **error)
{
  g_autoptr (GPtrArray) tensors = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free);
  gulong handler = g_signal_connect (client, "report", G_CALLBACK (keep_report), report);

  *report = NULL;
  fb_client_run (client, job);
  while (!*report)
    g_main_context_iteration (NULL, TRUE);
  g_signal_handler_disconnect (client, handler);
  log_crashes (*report);
  if (fb_client_get_error (client)) {
    g_propagate_error (error, g_error_copy (fb_client_get_error (client)));
    return NULL;
  }

  FB_EACH (FbResult, result, program->results) {
    g_autoptr (FbHandle) handle = fb_handle_new (client, result->name, FB_PROBE_SOON);
    g_autoptr (GAsyncResult) answer = NULL;

    fb_handle_download (handle, NULL, keep_answer, &answer);
    while (!answer)
      g_main_context_iteration (NULL, TRUE);

    FbTensor *tensor = fb_handle_read_finish (answer, error);
    if (!tensor)
      return NULL;
    g_ptr_array_add (tensors, tensor);
  }
  return g_steal_pointer (&tensors);
}

#include "worker/client/survey.h"

#include "base/json.h"
#include "worker/client/client-private.h"

struct _FbKeptRun {
  FbClient *client;
  FbRemote *remote; /* a tensor of the run that is never made */
};

FbKeptRun *
fb_kept_run_new (FbClient *client, FbProbeUrgency urgency)
{
  JsonObject *head = fb_json_object ("kind", fb_json_string ("run"), "idle",
                                     fb_json_bool (urgency == FB_PROBE_IDLE), NULL);
  FbKeptRun run = { g_object_ref (client),
                    fb_remote_new_tensor (client, head, client->job, NULL, NULL) };

  return g_memdup2 (&run, sizeof run);
}

void
fb_kept_run_free (FbKeptRun *run)
{
  fb_remote_unref (run->remote);
  g_object_unref (run->client);
  g_free (run);
}

void
fb_survey_health (FbKeptRun *run, GCancellable *cancellable, GAsyncReadyCallback callback,
                  gpointer data)
{
  fb_client_ask (run->client, run->client, &(FbQuestion){ "health", run->remote }, cancellable,
                 callback, data);
}

void
fb_survey_differences (FbKeptRun *a, FbKeptRun *b, GCancellable *cancellable,
                       GAsyncReadyCallback callback, gpointer data)
{
  g_return_if_fail (a->client == b->client);

  fb_client_ask (b->client, b->client, &(FbQuestion){ "nodes", b->remote, a->remote }, cancellable,
                 callback, data);
}

void
fb_survey_errors (FbKeptRun *run, GCancellable *cancellable, GAsyncReadyCallback callback,
                  gpointer data)
{
  fb_client_ask (run->client, run->client, &(FbQuestion){ "errors", run->remote }, cancellable,
                 callback, data);
}

JsonObject *
fb_survey_finish (GAsyncResult *result, GError **error)
{
  g_autoptr (FbMessage) answer = fb_client_ask_finish (result, error);
  return answer ? fb_json_copy (fb_json_get_object (answer->head, "report")) : NULL;
}

#include "base/error.h"
#include "graph/file.h"
#include "interop/common/export.h"
#include "worker/client/client.h"

#define USUAL_PROFILE "profile:h200"

typedef struct {
  char *graph, *folder;
  const char *fallback; /* the device to try if this one cannot be had */
  FbClient *client;
} Planning;

static void
planning_free (Planning *planning)
{
  g_clear_object (&planning->client);
  g_free (planning->graph);
  g_free (planning->folder);
  g_free (planning);
}

static void ask (GTask *task, const char *device);

/* Runs from the main loop, since a client must not end within its own signal. */
static gboolean
conclude (gpointer data)
{
  g_autoptr (GTask) task = data;
  Planning *planning = g_task_get_task_data (task);
  g_autoptr (FbClient) client = g_steal_pointer (&planning->client);
  const GError *error = fb_client_get_error (client);
  JsonObject *report = g_object_get_data (G_OBJECT (task), "report");

  if (g_error_matches (error, FB_ERROR, FB_ERROR_DEVICE) && planning->fallback)
    ask (g_object_ref (task), g_steal_pointer (&planning->fallback));
  else if (error)
    g_task_return_error (task, g_error_copy (error));
  else
    g_task_return_pointer (task, json_object_ref (report), (GDestroyNotify)json_object_unref);
  return G_SOURCE_REMOVE;
}

static void
on_report (FbClient *client, JsonObject *report, gboolean final, GTask *task)
{
  if (!final)
    return;
  g_autoptr (GSource) idle = g_idle_source_new ();
  g_object_set_data_full (G_OBJECT (task), "report", json_object_ref (report),
                          (GDestroyNotify)json_object_unref);
  g_signal_handlers_disconnect_by_data (client, task);
  g_task_attach_source (task, idle, conclude);
}

/* Takes @task. */
static void
ask (GTask *task, const char *device)
{
  Planning *planning = g_task_get_task_data (task);
  FbJob job = { .graph = planning->graph, .folder = planning->folder, .effort = FB_EFFORT_PLAN };
  planning->client = fb_client_new (device, NULL);
  g_signal_connect (planning->client, "report", G_CALLBACK (on_report), task);
  fb_client_run (planning->client, &job);
}

void
fb_export_plan (FbGraph *graph, const char *device, GCancellable *cancellable,
                GAsyncReadyCallback callback, gpointer data)
{
  GTask *task = g_task_new (NULL, cancellable, callback, data);
  Planning *planning = g_new0 (Planning, 1);
  planning->graph = fb_graph_serialize (graph);
  planning->folder = g_strdup (fb_graph_get_folder (graph));
  planning->fallback = device ? NULL : USUAL_PROFILE;
  g_task_set_task_data (task, planning, (GDestroyNotify)planning_free);
  ask (task, device ? device : "cuda");
}

JsonObject *
fb_export_plan_finish (GAsyncResult *result, GError **error)
{
  return g_task_propagate_pointer (G_TASK (result), error);
}

#include "worker/client/handle.h"

#include "base/error.h"
#include "base/json.h"
#include "worker/client/client-private.h"

struct _FbHandle {
  GObject parent;
  FbClient *client;
  FbRemote *remote;
  char *wire; /* if it is a wire's */
};

G_DEFINE_FINAL_TYPE (FbHandle, fb_handle, G_TYPE_OBJECT)

static void
fb_handle_finalize (GObject *object)
{
  FbHandle *self = FB_HANDLE (object);

  fb_remote_unref (self->remote);
  g_object_unref (self->client);
  g_free (self->wire);
  G_OBJECT_CLASS (fb_handle_parent_class)->finalize (object);
}

static void
fb_handle_class_init (FbHandleClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = fb_handle_finalize;
}

static void
fb_handle_init (FbHandle *self)
{
}

static FbHandle *
handle_new (FbClient *client, const char *kind, JsonObject *head, FbRemote *job, FbRemote *found,
            FbRemote *expected)
{
  FbHandle *self = g_object_new (FB_TYPE_HANDLE, NULL);

  fb_json_set (head, "kind", fb_json_string (kind));
  self->client = g_object_ref (client);
  self->wire = g_strdup (fb_json_get_string (head, "wire", NULL));
  self->remote = fb_remote_new_tensor (client, head, job, found, expected);
  return self;
}

FbHandle *
fb_handle_new (FbClient *client, const char *wire, FbProbeUrgency urgency)
{
  JsonObject *head = fb_json_object ("wire", fb_json_string (wire), "idle",
                                     fb_json_bool (urgency == FB_PROBE_IDLE), NULL);
  return handle_new (client, "wire", head, client->job, NULL, NULL);
}

FbHandle *
fb_handle_new_reference (FbHandle *wire, gboolean unquantised)
{
  JsonObject *head = fb_json_object ("wire", fb_json_string (wire->wire), "unquantised",
                                     fb_json_bool (unquantised), NULL);
  return handle_new (wire->client, "reference", head, fb_remote_get_job (wire->remote), NULL, NULL);
}

FbHandle *
fb_handle_new_file (FbClient *client, const char *path, const char *key)
{
  JsonObject *head =
    fb_json_object ("path", fb_json_take_string (g_canonicalize_filename (path, NULL)), "key",
                    fb_json_string (key), NULL);
  return handle_new (client, "file", head, NULL, NULL, NULL);
}

FbHandle *
fb_handle_new_candidate (FbClient *client, const char *group, const char *candidate,
                         gboolean expected)
{
  JsonObject *head =
    fb_json_object ("group", fb_json_string (group), "candidate", fb_json_string (candidate),
                    "reference", fb_json_bool (expected), NULL);
  return handle_new (client, "candidate", head, client->job, NULL, NULL);
}

FbHandle *
fb_handle_new_error (FbHandle *found, FbHandle *expected, FbMeasure measure)
{
  g_return_val_if_fail (found->client == expected->client, NULL);

  JsonObject *head = fb_json_object ("measure", fb_json_int (measure), NULL);
  return handle_new (found->client, "error", head, NULL, found->remote, expected->remote);
}

static void
ask (FbHandle *self, const char *what, const FbRegion *region, GCancellable *cancellable,
     GAsyncReadyCallback callback, gpointer data)
{
  FbQuestion question = { what, self->remote, NULL,
                          region ? g_bytes_new (region, sizeof *region) : NULL };
  fb_client_ask (self->client, self, &question, cancellable, callback, data);
}

void
fb_handle_summarise (FbHandle *self, GCancellable *cancellable, GAsyncReadyCallback callback,
                     gpointer data)
{
  ask (self, "summary", NULL, cancellable, callback, data);
}

gboolean
fb_handle_summarise_finish (GAsyncResult *result, FbSummary *summary, GError **error)
{
  g_autoptr (FbMessage) answer = fb_client_ask_finish (result, error);

  if (!answer || !fb_payload_read (answer->payload, summary, sizeof *summary, error)
      || !fb_type_from_json (fb_json_get_object (answer->head, "tensor"), &summary->type, error))
    return FALSE;

  gint64 last = fb_type_count (&summary->type) - 1;
  summary->stats.first_nan = CLAMP (summary->stats.first_nan, -1, last);
  summary->stats.first_inf = CLAMP (summary->stats.first_inf, -1, last);
  return TRUE;
}

void
fb_handle_read_tile (FbHandle *self, const FbRegion *region, GCancellable *cancellable,
                     GAsyncReadyCallback callback, gpointer data)
{
  ask (self, "tile", region, cancellable, callback, data);
}

void
fb_handle_read_cells (FbHandle *self, const FbRegion *region, GCancellable *cancellable,
                      GAsyncReadyCallback callback, gpointer data)
{
  ask (self, "cells", region, cancellable, callback, data);
}

void
fb_handle_download (FbHandle *self, GCancellable *cancellable, GAsyncReadyCallback callback,
                    gpointer data)
{
  ask (self, "whole", NULL, cancellable, callback, data);
}

FbTensor *
fb_handle_read_finish (GAsyncResult *result, GError **error)
{
  g_autoptr (FbMessage) answer = fb_client_ask_finish (result, error);
  FbType type;

  if (!answer || !fb_type_from_json (fb_json_get_object (answer->head, "tensor"), &type, error))
    return NULL;
  fb_type_set_layout (&type, FB_ROW_MAJOR);
  if ((gsize)fb_type_span (&type) != g_bytes_get_size (answer->payload)) {
    fb_fail (error, FB_ERROR_DEVICE, "The worker sent a tensor of the wrong size.");
    return NULL;
  }
  return fb_tensor_wrap (&type, g_bytes_get_data (answer->payload, NULL), answer->payload);
}

void
fb_handle_compare (FbHandle *found, FbHandle *expected, GCancellable *cancellable,
                   GAsyncReadyCallback callback, gpointer data)
{
  g_return_if_fail (found->client == expected->client);

  FbQuestion question = { "difference", found->remote, expected->remote };
  fb_client_ask (found->client, found, &question, cancellable, callback, data);
}

gboolean
fb_handle_compare_finish (GAsyncResult *result, FbDifference *difference, GError **error)
{
  g_autoptr (FbMessage) answer = fb_client_ask_finish (result, error);
  return answer && fb_payload_read (answer->payload, difference, sizeof *difference, error);
}

void
fb_handle_trace_nan (FbHandle *wire, GCancellable *cancellable, GAsyncReadyCallback callback,
                     gpointer data)
{
  ask (wire, "nan", NULL, cancellable, callback, data);
}

char *
fb_handle_trace_nan_finish (GAsyncResult *result, gint64 *position, GError **error)
{
  g_autoptr (FbMessage) answer = fb_client_ask_finish (result, error);

  if (answer && position)
    *position = MAX (fb_json_get_int (answer->head, "position", 0), 0);
  return answer ? g_strdup (fb_json_get_string (answer->head, "wire", "")) : NULL;
}

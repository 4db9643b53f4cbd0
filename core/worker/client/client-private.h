/* The client's insides, shared by client.c, which keeps a worker alive and runs jobs, and ask.c,
 * which keeps what the worker holds for us and the open questions. */
#pragma once

#include "worker/client/blame.h"
#include "worker/client/client.h"
#include "worker/client/connection.h"

/* Something that the worker keeps for the client: a job, or how to make a tensor. It is sent when
 * first needed, and again to each new worker, which drops it after the last reference. */
typedef struct _FbRemote FbRemote;

struct _FbClient {
  GObject parent;
  char *device_name, *via;
  char *why_cpu; /* set once "auto" has crashed on the GPU */
  GMainContext *context;
  FbClientState state;
  char *status;
  JsonObject *device;
  int pid;
  gboolean is_disposed;

  FbConnection *link; /* NULL while lost or failed */
  guint n_links;      /* so far */
  GSource *restart;
  FbDigests *digests;
  FbBlame *blame;
  int n_failed_starts; /* in a row, like the next two */
  int n_deaths, n_own_deaths;
  gint64 ready_since, failed_at;

  FbRemote *job; /* the newest */
  gboolean is_running;
  GError *error;
  GPtrArray *mishaps; /* why workers died during this run */

  gint64 last_id;
  GPtrArray *questions; /* of GTask, oldest first */
};

FbRemote *fb_remote_new_job (FbClient *client, const FbJob *job);
/* Takes @head. The others are what it refers to, and may be NULL. */
FbRemote *fb_remote_new_tensor (FbClient *client, JsonObject *head, FbRemote *job, FbRemote *found,
                                FbRemote *expected);
void fb_remote_unref (FbRemote *remote);
gint64 fb_remote_get_id (FbRemote *remote);
FbRemote *fb_remote_get_job (FbRemote *tensor);
/* Makes sure that the present worker, if there is one, knows it. */
void fb_remote_send (FbRemote *remote);

typedef struct {
  const char *what;
  FbRemote *found, *expected; /* the tensors that it is about; either may be NULL */
  GBytes *payload;            /* taken; or NULL */
} FbQuestion;

/* @source is the callback's object. */
void fb_client_ask (FbClient *self, gpointer source, const FbQuestion *question,
                    GCancellable *cancellable, GAsyncReadyCallback callback, gpointer data);
FbMessage *fb_client_ask_finish (GAsyncResult *result, GError **error);
void fb_client_take_answer (FbClient *self, FbMessage *answer);
void fb_client_repeat_questions (FbClient *self);
void fb_client_fail_questions (FbClient *self, const GError *error);

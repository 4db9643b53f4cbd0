#include "base/each.h"
#include "base/error.h"
#include "base/json.h"
#include "worker/client/client-private.h"

#include <string.h>

enum { NEED_JOB, NEED_FOUND, NEED_EXPECTED, N_NEEDS };

struct _FbRemote {
  FbClient *client; /* which handles keep alive, and which itself owns its newest job */
  gint64 id;
  JsonObject *head; /* flat, so that a copy shares nothing */
  GBytes *graph;    /* of a job */
  FbRemote *needs[N_NEEDS];
  guint known_to; /* the link that it was last sent on */
};

typedef struct {
  FbClient *client;
  gint64 id;
  FbQuestion question;
  GSource *cancelled;
} Open;

static FbRemote *
remote_ref (FbRemote *remote)
{
  return remote ? g_rc_box_acquire (remote) : NULL;
}

static JsonNode *
id_of (FbRemote *remote)
{
  return remote ? fb_json_int (remote->id) : NULL;
}

static FbRemote *
remote_new (FbClient *client, JsonObject *head)
{
  FbRemote *remote = g_rc_box_new0 (FbRemote);
  *remote = (FbRemote){ .client = client, .id = ++client->last_id, .head = head };
  return remote;
}

FbRemote *
fb_remote_new_job (FbClient *client, const FbJob *job)
{
  FbRemote *remote = remote_new (client, fb_job_to_json (job));

  fb_json_set (remote->head, "job", id_of (remote));
  remote->graph = g_bytes_new (job->graph, strlen (job->graph));
  return remote;
}

FbRemote *
fb_remote_new_tensor (FbClient *client, JsonObject *head, FbRemote *job, FbRemote *found,
                      FbRemote *expected)
{
  FbRemote *remote = remote_new (client, head);

  fb_json_set (head, "handle", id_of (remote));
  fb_json_set (head, "job", id_of (remote->needs[NEED_JOB] = remote_ref (job)));
  fb_json_set (head, "found", id_of (remote->needs[NEED_FOUND] = remote_ref (found)));
  fb_json_set (head, "expected", id_of (remote->needs[NEED_EXPECTED] = remote_ref (expected)));
  /* At once, so that it holds the tensor of the report at hand. */
  fb_remote_send (remote);
  return remote;
}

static void
remote_clear (FbRemote *remote)
{
  FbClient *client = remote->client;

  if (client->link && remote->known_to == client->n_links)
    fb_connection_send (client->link, remote->graph ? "forget" : "release",
                        fb_json_object (remote->graph ? "job" : "handle", id_of (remote), NULL),
                        NULL);
  for (int i = 0; i < N_NEEDS; i++)
    g_clear_pointer (&remote->needs[i], fb_remote_unref);
  g_clear_pointer (&remote->graph, g_bytes_unref);
  json_object_unref (remote->head);
}

void
fb_remote_unref (FbRemote *remote)
{
  g_rc_box_release_full (remote, (GDestroyNotify)remote_clear);
}

gint64
fb_remote_get_id (FbRemote *remote)
{
  return remote->id;
}

FbRemote *
fb_remote_get_job (FbRemote *tensor)
{
  return tensor->needs[NEED_JOB];
}

/* json-glib's reference counts are not atomic, so what goes to the writer's thread is made anew. */
static JsonObject *
copy_apart (JsonObject *head)
{
  g_autofree char *text = fb_json_format_object (head, FB_JSON_LINE);
  JsonObject *copy = fb_json_parse_object (text, -1, NULL);
  return copy ? copy : json_object_new ();
}

void
fb_remote_send (FbRemote *remote)
{
  if (!remote || !remote->client->link || remote->known_to == remote->client->n_links)
    return;
  for (int i = 0; i < N_NEEDS; i++)
    fb_remote_send (remote->needs[i]);
  remote->known_to = remote->client->n_links;
  fb_connection_send (remote->client->link, remote->graph ? "job" : "hold",
                      copy_apart (remote->head), remote->graph);
}

static void
open_free (Open *open)
{
  g_clear_pointer (&open->question.found, fb_remote_unref);
  g_clear_pointer (&open->question.expected, fb_remote_unref);
  g_clear_pointer (&open->question.payload, g_bytes_unref);
  if (open->cancelled) {
    g_source_destroy (open->cancelled);
    g_source_unref (open->cancelled);
  }
  g_free (open);
}

static void
send_question (const Open *open)
{
  const FbQuestion *question = &open->question;

  if (!open->client->link)
    return;
  fb_remote_send (question->found);
  fb_remote_send (question->expected);
  fb_connection_send (
    open->client->link, "ask",
    fb_json_object ("id", fb_json_int (open->id), "what", fb_json_string (question->what), "found",
                    id_of (question->found), "expected", id_of (question->expected), NULL),
    question->payload);
}

/* Takes @answer, or else a copy of @error. */
static void
close_question (FbClient *self, guint index, FbMessage *answer, const GError *error)
{
  g_autoptr (GTask) task = g_ptr_array_steal_index (self->questions, index);

  g_task_set_task_data (task, NULL, NULL);
  if (answer)
    g_task_return_pointer (task, answer, (GDestroyNotify)fb_message_free);
  else
    g_task_return_error (task, g_error_copy (error));
}

static gboolean
withdraw (GCancellable *cancellable, gpointer task)
{
  const Open *open = g_task_get_task_data (task);
  FbClient *self = open->client;
  g_autoptr (GError) error = NULL;
  guint index = 0;

  if (self->link)
    fb_connection_send (self->link, "skip", fb_json_object ("id", fb_json_int (open->id), NULL),
                        NULL);
  g_cancellable_set_error_if_cancelled (cancellable, &error);
  if (error && g_ptr_array_find (self->questions, task, &index))
    close_question (self, index, NULL, error);
  return G_SOURCE_REMOVE;
}

void
fb_client_ask (FbClient *self, gpointer source, const FbQuestion *question,
               GCancellable *cancellable, GAsyncReadyCallback callback, gpointer data)
{
  GTask *task = g_task_new (source, cancellable, callback, data);
  Open *open = g_new (Open, 1);

  *open = (Open){ self, ++self->last_id, *question, NULL };
  remote_ref (question->found);
  remote_ref (question->expected);
  g_task_set_task_data (task, open, (GDestroyNotify)open_free);
  g_ptr_array_add (self->questions, task);

  if (self->state == FB_CLIENT_FAILED) {
    g_autoptr (GError) error = g_error_new_literal (FB_ERROR, FB_ERROR_DEVICE, self->status);
    close_question (self, self->questions->len - 1, NULL, error);
    return;
  }
  if (cancellable) {
    open->cancelled = g_cancellable_source_new (cancellable);
    g_source_set_callback (open->cancelled, G_SOURCE_FUNC (withdraw), task, NULL);
    g_source_attach (open->cancelled, self->context);
  }
  send_question (open);
}

FbMessage *
fb_client_ask_finish (GAsyncResult *result, GError **error)
{
  g_autoptr (FbMessage) answer = g_task_propagate_pointer (G_TASK (result), error);
  return answer && fb_head_check (answer->head, error) ? g_steal_pointer (&answer) : NULL;
}

void
fb_client_take_answer (FbClient *self, FbMessage *answer)
{
  gint64 id = fb_json_get_int (answer->head, "id", 0);

  for (guint i = 0; i < self->questions->len; i++) {
    const Open *open = g_task_get_task_data (self->questions->pdata[i]);
    if (open->id == id) {
      FbMessage *kept = g_new (FbMessage, 1);
      *kept =
        (FbMessage){ json_object_ref (answer->head), answer->type, g_bytes_ref (answer->payload) };
      close_question (self, i, kept, NULL);
      return;
    }
  }
}

void
fb_client_repeat_questions (FbClient *self)
{
  FB_EACH (GTask, task, self->questions)
    send_question (g_task_get_task_data (task));
}

void
fb_client_fail_questions (FbClient *self, const GError *error)
{
  /* A callback may ask anew, and that question is not among those that failed. */
  gint64 last = self->last_id;

  while (self->questions->len > 0
         && ((Open *)g_task_get_task_data (self->questions->pdata[0]))->id <= last)
    close_question (self, 0, NULL, error);
}

void
fb_client_list_devices (FbClient *self, GCancellable *cancellable, GAsyncReadyCallback callback,
                        gpointer data)
{
  fb_client_ask (self, self, &(FbQuestion){ "devices" }, cancellable, callback, data);
}

JsonObject *
fb_client_list_devices_finish (GAsyncResult *result, GError **error)
{
  g_autoptr (FbMessage) answer = fb_client_ask_finish (result, error);
  return answer ? fb_json_copy (fb_json_get_object (answer->head, "survey")) : NULL;
}

void
fb_client_read_profile (FbClient *self, GCancellable *cancellable, GAsyncReadyCallback callback,
                        gpointer data)
{
  fb_client_ask (self, self, &(FbQuestion){ "profile" }, cancellable, callback, data);
}

char *
fb_client_read_profile_finish (GAsyncResult *result, GError **error)
{
  g_autoptr (FbMessage) answer = fb_client_ask_finish (result, error);
  return answer ? g_strdup (fb_json_get_string (answer->head, "profile", "")) : NULL;
}

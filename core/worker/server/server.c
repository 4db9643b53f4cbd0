#include "worker/server/server.h"

#include "base/error.h"
#include "worker/protocol/lock.h"
#include "worker/server/answer.h"
#include "worker/server/store.h"

#include <fcntl.h>
#include <gio/gunixinputstream.h>
#include <gio/gunixoutputstream.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* How long work may take to wind up once the client has gone. */
#define SECONDS_TO_EXIT 2

struct _FbServer {
  FbSender sender;
  FbOpenDevice open;
  FbWatchdog *watchdog;
  FbScheduler *scheduler;
  GThreadPool *lanes[FB_N_LANES];
  GError *store_error; /* of a chunk, for the next offer's answer */

  /* By their ids. */
  GHashTable *works;
  GMutex lock; /* of the next two */
  GHashTable *helds, *queries;
};

static gpointer
id_at (const FbMessage *message, const char *key)
{
  return GSIZE_TO_POINTER (fb_json_get_int (message->head, key, 0));
}

static FbHeld *
find_held (FbServer *server, const FbMessage *message, const char *key)
{
  /* Only this thread changes the table. */
  return g_hash_table_lookup (server->helds, id_at (message, key));
}

static gboolean
make_room (gpointer data)
{
  FbServer *server = data;
  g_autoptr (GPtrArray) helds = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_held_unref);
  GHashTableIter iter;
  gpointer value;
  gboolean any = FALSE;

  g_mutex_lock (&server->lock);
  for (g_hash_table_iter_init (&iter, server->helds); g_hash_table_iter_next (&iter, NULL, &value);)
    g_ptr_array_add (helds, fb_held_ref (value));
  g_mutex_unlock (&server->lock);
  FB_EACH (FbHeld, held, helds)
    any |= fb_held_evict (held);
  return any;
}

static void
serve_query (gpointer item, gpointer data)
{
  FbServer *server = data;
  g_autofree FbQuery *query = item;
  g_autoptr (GBytes) payload = NULL;
  g_autoptr (GError) error = NULL;
  JsonObject *head =
    fb_json_object ("id", fb_json_int (fb_json_get_int (query->message->head, "id", 0)), NULL);

  fb_query_answer (query, head, &payload, &error);
  fb_exit_if_device_lost (error);
  fb_json_set (head, "error", fb_error_to_json (error));
  fb_sender_send (&server->sender, "answer", head, payload);

  g_mutex_lock (&server->lock);
  g_hash_table_remove (server->queries, id_at (query->message, "id"));
  g_mutex_unlock (&server->lock);
  g_clear_pointer (&query->found, fb_held_unref);
  g_clear_pointer (&query->expected, fb_held_unref);
  g_object_unref (query->cancellable);
  fb_message_free (query->message);
}

/* Each of these takes its message. */

static void
on_open (FbServer *server, FbMessage *message)
{
  FbSchedulerSetup setup = { &server->sender, server->watchdog, server->open, make_room, server };
  server->scheduler = fb_scheduler_new (&setup, message);
}

static void
on_job (FbServer *server, FbMessage *message)
{
  g_hash_table_insert (server->works, id_at (message, "job"), fb_work_new (message));
}

static void
on_hold (FbServer *server, FbMessage *message)
{
  FbHeld *held = fb_held_new (
    server->scheduler, message, g_hash_table_lookup (server->works, id_at (message, "job")),
    find_held (server, message, "found"), find_held (server, message, "expected"));
  FB_LOCK (&server->lock);

  g_hash_table_insert (server->helds, id_at (message, "handle"), held);
}

static void
on_ask (FbServer *server, FbMessage *message)
{
  FbHeld *found = find_held (server, message, "found"),
         *expected = find_held (server, message, "expected");
  FbQuery *query = g_new (FbQuery, 1);

  *query = (FbQuery){ server->scheduler, message, found ? fb_held_ref (found) : NULL,
                      expected ? fb_held_ref (expected) : NULL, g_cancellable_new () };
  g_mutex_lock (&server->lock);
  g_hash_table_insert (server->queries, id_at (message, "id"), g_object_ref (query->cancellable));
  g_mutex_unlock (&server->lock);
  g_thread_pool_push (server->lanes[fb_query_get_lane (query)], query, NULL);
}

/* These do not. */

static void
on_run (FbServer *server, FbMessage *message)
{
  fb_scheduler_start (server->scheduler,
                      g_hash_table_lookup (server->works, id_at (message, "job")));
}

static void
on_cancel (FbServer *server, FbMessage *message)
{
  fb_scheduler_start (server->scheduler, NULL);
}

static void
on_forget (FbServer *server, FbMessage *message)
{
  g_hash_table_remove (server->works, id_at (message, "job"));
}

static void
on_release (FbServer *server, FbMessage *message)
{
  FB_LOCK (&server->lock);
  g_hash_table_remove (server->helds, id_at (message, "handle"));
}

static void
on_skip (FbServer *server, FbMessage *message)
{
  g_mutex_lock (&server->lock);
  g_cancellable_cancel (g_hash_table_lookup (server->queries, id_at (message, "id")));
  g_mutex_unlock (&server->lock);
  fb_scheduler_wake (server->scheduler);
}

static void
on_offer (FbServer *server, FbMessage *message)
{
  g_autoptr (GError) error = g_steal_pointer (&server->store_error);
  gint64 size = error ? -1
                      : fb_store_offer (fb_json_get_string (message->head, "file", ""),
                                        fb_json_get_int (message->head, "size", 0), &error);

  fb_sender_send (
    &server->sender, "have",
    fb_json_object ("size", fb_json_int (size), "error", fb_error_to_json (error), NULL), NULL);
}

static void
on_chunk (FbServer *server, FbMessage *message)
{
  if (!server->store_error)
    fb_store_write (fb_json_get_string (message->head, "file", ""),
                    fb_json_get_int (message->head, "offset", 0), message->payload,
                    &server->store_error);
}

static gboolean
dispatch (FbServer *server, FbMessage *taken, GError **error)
{
  static const struct {
    const char *type;
    void (*handle) (FbServer *server, FbMessage *message);
    gboolean takes;
  } handlers[] = {
    { "open", on_open, TRUE }, { "job", on_job, TRUE },   { "hold", on_hold, TRUE },
    { "ask", on_ask, TRUE },   { "run", on_run },         { "cancel", on_cancel },
    { "forget", on_forget },   { "release", on_release }, { "skip", on_skip },
    { "offer", on_offer },     { "chunk", on_chunk },
  };
  g_autoptr (FbMessage) message = taken;

  if (g_str_equal (message->type, "open") != !server->scheduler)
    return fb_fail (error, FB_ERROR_INVALID, "a message out of its turn");
  for (guint i = 0; i < G_N_ELEMENTS (handlers); i++)
    if (g_str_equal (message->type, handlers[i].type)) {
      handlers[i].handle (server, handlers[i].takes ? g_steal_pointer (&message) : message);
      return TRUE;
    }
  return fb_fail (error, FB_ERROR_INVALID, "a message of no known kind");
}

gboolean
fb_server_read (FbServer *server, GInputStream *in, GError **error)
{
  g_autoptr (GError) problem = NULL;

  for (FbMessage *message; (message = fb_message_read (in, NULL, NULL, &problem));)
    if (!dispatch (server, message, error))
      return FALSE;
  if (problem->domain != FB_ERROR)
    return TRUE;
  g_propagate_error (error, g_steal_pointer (&problem));
  return FALSE;
}

FbServer *
fb_server_new (GOutputStream *out, FbOpenDevice open)
{
  /* On a line of its own, whatever a login script has printed. */
  static const char greeting[] = "\n" FB_GREETING FB_PROTOCOL "\n";
  static const int n_threads[FB_N_LANES] = {
    [FB_LANE_READY] = 2, [FB_LANE_SOON] = 4, [FB_LANE_IDLE] = 1
  };
  FbServer *server = g_new0 (FbServer, 1);

  g_output_stream_write_all (out, greeting, strlen (greeting), NULL, NULL, NULL);
  server->sender.out = g_object_ref (out);
  g_mutex_init (&server->sender.lock);
  g_mutex_init (&server->lock);
  server->open = open;
  server->watchdog = fb_watchdog_new (&server->sender);
  server->works = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify)fb_work_unref);
  server->helds = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify)fb_held_unref);
  server->queries = g_hash_table_new_full (NULL, NULL, NULL, g_object_unref);
  for (int lane = 0; lane < FB_N_LANES; lane++)
    server->lanes[lane] = g_thread_pool_new (serve_query, server, n_threads[lane], FALSE, NULL);
  return server;
}

static void
cancel_query (gpointer id, gpointer cancellable, gpointer data)
{
  g_cancellable_cancel (cancellable);
}

void
fb_server_free (FbServer *server)
{
  g_mutex_lock (&server->lock);
  g_hash_table_foreach (server->queries, cancel_query, NULL);
  g_mutex_unlock (&server->lock);
  if (server->scheduler)
    fb_scheduler_stop (server->scheduler);
  for (int lane = 0; lane < FB_N_LANES; lane++)
    g_thread_pool_free (server->lanes[lane], FALSE, TRUE);

  g_hash_table_unref (server->queries);
  g_hash_table_unref (server->helds);
  g_hash_table_unref (server->works);
  g_clear_pointer (&server->scheduler, fb_scheduler_free);
  fb_watchdog_free (server->watchdog);
  g_clear_error (&server->store_error);
  g_object_unref (server->sender.out);
  g_mutex_clear (&server->sender.lock);
  g_mutex_clear (&server->lock);
  g_free (server);
}

int
fb_server_main (FbOpenDevice open)
{
  /* Libraries print to stdout as they please, so the messages get a descriptor of their own. */
  g_autoptr (GOutputStream) out =
    g_unix_output_stream_new (fcntl (STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), TRUE);
  g_autoptr (GInputStream) in = g_unix_input_stream_new (STDIN_FILENO, FALSE);
  g_autoptr (GError) error = NULL;

  dup2 (STDERR_FILENO, STDOUT_FILENO);
  signal (SIGPIPE, SIG_IGN);

  FbServer *server = fb_server_new (out, open);
  if (!fb_server_read (server, in, &error))
    g_printerr ("fuseboard-worker read %s\n", error->message);
  alarm (SECONDS_TO_EXIT);
  fb_server_free (server);
  alarm (0);
  return error ? FB_EXIT_NONSENSE : 0;
}

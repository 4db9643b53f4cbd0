#include "worker/client/connection.h"

#include "base/error.h"
#include "base/json.h"
#include "worker/protocol/lock.h"

#include <gio/gfiledescriptorbased.h>
#include <glib-unix.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#define MAX_BANNER 65536
#define LOG_TAIL 4096
/* ssh's shared connections keep stderr open after ssh has ended. */
#define LOG_GRACE (200 * G_TIME_SPAN_MILLISECOND)

struct _FbConnection {
  char *via, *script;
  GSubprocess *process;
  GCancellable *closing;
  GThread *reader, *writer, *logger;
  GAsyncQueue *outbox, *haves;
  FbDigests *digests;
  GString *banner;
  gint greeted, heard;

  GMutex log_lock;
  GCond log_ended;
  GString *log;
  gboolean log_is_whole;

  /* For the client's thread alone. */
  GMainContext *context;
  const FbConnectionEvents *events; /* NULL after the last */
  gpointer data;
  GCancellable *uploads;
  GSource *ticker;
  int silent_ticks;
  gboolean has_ended;
};

typedef struct {
  const char *type; /* NULL ends the writer */
  JsonObject *head;
  GBytes *payload;
  GCancellable *uploads;
} Outgoing;

typedef enum { EVENT_MESSAGE, EVENT_QUEUED, EVENT_SENDING, EVENT_ENDED } EventKind;

typedef struct {
  EventKind kind;
  FbMessage *message;
  char *text;
  int done, total;
  FbWorkerEnd end;
  FbConnection *link;
} Event;

static void
outgoing_free (Outgoing *item)
{
  g_clear_pointer (&item->head, json_object_unref);
  g_clear_pointer (&item->payload, g_bytes_unref);
  g_clear_object (&item->uploads);
  g_free (item);
}

static void
link_clear (FbConnection *link)
{
  g_free (link->via);
  g_free (link->script);
  g_object_unref (link->closing);
  g_object_unref (link->uploads);
  g_async_queue_unref (link->outbox);
  g_async_queue_unref (link->haves);
  g_string_free (link->banner, TRUE);
  g_string_free (link->log, TRUE);
  g_mutex_clear (&link->log_lock);
  g_cond_clear (&link->log_ended);
  g_main_context_unref (link->context);
}

static void
event_free (Event *event)
{
  g_clear_pointer (&event->message, fb_message_free);
  g_free (event->text);
  g_atomic_rc_box_release_full (event->link, (GDestroyNotify)link_clear);
  g_free (event);
}

static gboolean
deliver (gpointer data)
{
  Event *event = data;
  FbConnection *link = event->link;
  const FbConnectionEvents *events = link->events;

  if (!events)
    return G_SOURCE_REMOVE;
  switch (event->kind) {
  case EVENT_MESSAGE:
    events->message (event->message, link->data);
    break;
  case EVENT_QUEUED:
    events->queued (event->text, link->data);
    break;
  case EVENT_SENDING:
    events->sending (event->text, event->done, event->total, link->data);
    break;
  case EVENT_ENDED:
    link->events = NULL;
    link->has_ended = TRUE;
    events->ended (event->end, event->text, link->data);
    break;
  }
  return G_SOURCE_REMOVE;
}

/* From any thread. Takes what @event points to. */
static void
post (FbConnection *link, Event event)
{
  g_autoptr (GSource) source = g_idle_source_new ();

  event.link = g_atomic_rc_box_acquire (link);
  g_source_set_priority (source, G_PRIORITY_DEFAULT);
  g_source_set_callback (source, deliver, g_memdup2 (&event, sizeof event),
                         (GDestroyNotify)event_free);
  g_source_attach (source, link->context);
}

static void
post_end (FbConnection *link, FbWorkerEnd end, char *reason)
{
  post (link, (Event){ EVENT_ENDED, .end = end, .text = reason });
}

static gpointer
read_log (gpointer data)
{
  FbConnection *link = data;
  GInputStream *in = g_subprocess_get_stderr_pipe (link->process);
  char text[1024];

  for (gssize n; (n = g_input_stream_read (in, text, sizeof text - 1, link->closing, NULL)) > 0;) {
    text[n] = '\0';
    /* A launcher's chatter, such as a login banner, shows only where it explains a failure. */
    if (!link->via)
      fputs (text, stderr);
    else if (!g_atomic_int_get (&link->greeted) && fb_launch_is_queued (text))
      post (link, (Event){ EVENT_QUEUED, .text = g_strstrip (g_utf8_make_valid (text, -1)) });

    FB_LOCK (&link->log_lock);
    g_string_append (link->log, text);
    if (link->log->len > LOG_TAIL)
      g_string_erase (link->log, 0, (gssize)(link->log->len - LOG_TAIL));
  }

  FB_LOCK (&link->log_lock);
  link->log_is_whole = TRUE;
  g_cond_signal (&link->log_ended);
  return NULL;
}

static char *
finish_log (FbConnection *link)
{
  FB_LOCK (&link->log_lock);
  gint64 deadline = g_get_monotonic_time () + LOG_GRACE;

  while (!link->log_is_whole && g_cond_wait_until (&link->log_ended, &link->log_lock, deadline))
    continue;
  return g_strdup (link->log->str);
}

static gboolean
check_version (FbConnection *link, const char *version, GError **error)
{
  if (g_str_equal (version, FB_PROTOCOL "\r"))
    return fb_fail (
      error, FB_ERROR_DEVICE,
      "`%s` gives the worker a terminal, which garbles its messages. Leave out -t or --pty.",
      link->via);
  if (g_str_equal (version, FB_PROTOCOL))
    return TRUE;

  g_autofree char *valid = g_utf8_make_valid (version, -1);
  return fb_fail (error, FB_ERROR_DEVICE,
                  "The worker is of version %s, and this is " FB_PROTOCOL
                  ". Install the same version at both ends.",
                  valid);
}

/* Reads up to the end of the greeting. What comes before it is a banner. */
static gboolean
read_greeting (FbConnection *link, GInputStream *in, GError **error)
{
  g_autoptr (GString) line = g_string_new (NULL);
  char c;

  while (link->banner->len + line->len < MAX_BANNER) {
    if (g_input_stream_read (in, &c, 1, link->closing, NULL) != 1) {
      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CLOSED, "No greeting.");
      return FALSE;
    }
    if (c != '\n') {
      g_string_append_c (line, c);
    } else if (g_str_has_prefix (line->str, FB_GREETING) && strstr (line->str, " protocol ")) {
      return check_version (link, line->str + strlen (FB_GREETING), error);
    } else {
      g_string_append_printf (link->banner, "%s\n", line->str);
      g_string_truncate (line, 0);
    }
  }
  return fb_fail (error, FB_ERROR_DEVICE,
                  "What was started prints much, but is no Fuseboard worker.");
}

static void
read_frames (FbConnection *link, GInputStream *in, GError **error)
{
  for (FbMessage *message; (message = fb_message_read (in, &link->heard, link->closing, error));) {
    if (g_str_equal (message->type, "have"))
      g_async_queue_push (link->haves, message);
    else if (g_str_equal (message->type, "pulse"))
      fb_message_free (message);
    else
      post (link, (Event){ EVENT_MESSAGE, .message = message });
  }
}

static gpointer
read_messages (gpointer data)
{
  FbConnection *link = data;
  g_autoptr (GInputStream) in =
    g_buffered_input_stream_new_sized (g_subprocess_get_stdout_pipe (link->process), 65536);
  g_autoptr (GError) error = NULL;
  gboolean greeted = read_greeting (link, in, &error);

  g_atomic_int_set (&link->greeted, greeted);
  if (greeted)
    read_frames (link, in, &error);

  if (error->domain == FB_ERROR && !greeted) {
    post_end (link, FB_END_FINAL, g_strdup (error->message));
  } else if (g_error_matches (error, FB_ERROR, FB_ERROR_NO_MEMORY)) {
    post_end (link, FB_END_NO_MEMORY, g_strdup (error->message));
  } else if (error->domain == FB_ERROR) {
    post_end (link, FB_END_NONSENSE,
              g_strdup_printf ("The worker sent nonsense: %s.", error->message));
  } else if (!g_cancellable_is_cancelled (link->closing)
             && g_subprocess_wait (link->process, link->closing, NULL)) {
    g_autofree char *log = finish_log (link);
    char *reason = NULL;
    FbWorkerEnd end = fb_launch_explain (link->process, link->via, greeted, log, &reason);
    post_end (link, end, reason);
  }
  return NULL;
}

static void
post_sending (const char *text, int done, int total, gpointer data)
{
  post (data, (Event){ EVENT_SENDING, .text = g_strdup (text), .done = done, .total = total });
}

static gpointer
write_messages (gpointer data)
{
  FbConnection *link = data;
  GOutputStream *out = g_subprocess_get_stdin_pipe (link->process);
  g_autoptr (GHashTable) sent = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  FbUpload upload = { out, link->haves, link->digests, sent, link->closing, post_sending, link };
  sigset_t signals;

  /* The reader reports a worker that has gone. Here it is only an error to ignore. */
  sigemptyset (&signals);
  sigaddset (&signals, SIGPIPE);
  pthread_sigmask (SIG_BLOCK, &signals, NULL);

  if (link->script)
    g_output_stream_write_all (out, link->script, strlen (link->script), NULL, link->closing, NULL);
  /* Until the worker speaks, the shell before it might swallow what is written. */
  while (link->script && !g_atomic_int_get (&link->greeted)
         && !g_cancellable_is_cancelled (link->closing))
    g_usleep (5 * G_TIME_SPAN_MILLISECOND);

  for (gboolean more = TRUE; more;) {
    Outgoing *item = g_async_queue_pop (link->outbox);
    more = item->type && !g_cancellable_is_cancelled (link->closing);
    if (more && link->via)
      fb_upload_files (&upload, item->type, item->head, item->payload, item->uploads);
    if (more)
      more = fb_message_write (out, item->type, item->head, item->payload, link->closing, NULL);
    outgoing_free (item);
  }
  return NULL;
}

static gboolean
tick (gpointer data)
{
  FbConnection *link = data;
  /* A launcher may rightly wait for a password, or for days in a queue. */
  gboolean waits = link->via && !g_atomic_int_get (&link->greeted);

  if (g_atomic_int_compare_and_exchange (&link->heard, TRUE, FALSE) || waits)
    link->silent_ticks = 0;
  else if (++link->silent_ticks == FB_TICKS_OF_SILENCE)
    post_end (link, FB_END_OUTSIDE,
              link->via ? g_strdup_printf ("The link through `%s` went silent.", link->via)
                        : g_strdup ("The worker stopped answering."));
  return G_SOURCE_CONTINUE;
}

FbConnection *
fb_connection_open (const char *via, FbDigests *digests, const FbConnectionEvents *events,
                    gpointer data, GError **error)
{
  char *script = NULL;
  GSubprocess *process = fb_launch_worker (via, &script, error);
  if (!process)
    return NULL;

  FbConnection *link = g_atomic_rc_box_new0 (FbConnection);
  *link = (FbConnection){
    .via = g_strdup (via),
    .script = script,
    .process = process,
    .closing = g_cancellable_new (),
    .outbox = g_async_queue_new_full ((GDestroyNotify)outgoing_free),
    .haves = g_async_queue_new_full ((GDestroyNotify)fb_message_free),
    .digests = digests,
    .banner = g_string_new (NULL),
    .log = g_string_new (NULL),
    .context = g_main_context_ref_thread_default (),
    .events = events,
    .data = data,
    .uploads = g_cancellable_new (),
    .ticker = g_timeout_source_new (fb_tick_milliseconds ()),
  };
  g_mutex_init (&link->log_lock);
  g_cond_init (&link->log_ended);

  /* A blocking write to a full pipe could not be cancelled. */
  g_unix_set_fd_nonblocking (g_file_descriptor_based_get_fd (
                               G_FILE_DESCRIPTOR_BASED (g_subprocess_get_stdin_pipe (process))),
                             TRUE, NULL);
  g_source_set_callback (link->ticker, tick, link, NULL);
  g_source_attach (link->ticker, link->context);
  link->logger = g_thread_new ("worker log", read_log, link);
  link->reader = g_thread_new ("worker reader", read_messages, link);
  link->writer = g_thread_new ("worker writer", write_messages, link);
  return link;
}

void
fb_connection_close (FbConnection *link)
{
  link->events = NULL;
  g_source_destroy (link->ticker);
  g_source_unref (link->ticker);
  g_cancellable_cancel (link->closing);
  g_async_queue_push (link->outbox, g_new0 (Outgoing, 1));
  g_thread_join (link->writer);
  g_thread_join (link->reader);
  g_thread_join (link->logger);

  /* A sound worker ends when its stdin does. */
  g_output_stream_close (g_subprocess_get_stdin_pipe (link->process), NULL, NULL);
  if (link->has_ended || !link->greeted) {
    g_subprocess_send_signal (link->process, link->via ? SIGTERM : SIGKILL);
    g_subprocess_send_signal (link->process, SIGCONT);
  }
  g_clear_object (&link->process);
  g_atomic_rc_box_release_full (link, (GDestroyNotify)link_clear);
}

void
fb_connection_send (FbConnection *link, const char *type, JsonObject *head, GBytes *payload)
{
  Outgoing *item = g_new (Outgoing, 1);

  *item = (Outgoing){ type, head, payload ? g_bytes_ref (payload) : NULL,
                      g_str_equal (type, "job") ? g_object_ref (link->uploads) : NULL };
  g_async_queue_push (link->outbox, item);
}

void
fb_connection_drop_uploads (FbConnection *link)
{
  g_cancellable_cancel (link->uploads);
  g_object_unref (link->uploads);
  link->uploads = g_cancellable_new ();
}

const char *
fb_connection_get_banner (FbConnection *link)
{
  return link->banner->str;
}

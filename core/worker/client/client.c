#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "worker/client/client-private.h"
#include "worker/devices/device-name.h"
#include "worker/protocol/candidates.h"

/* How often in a row, with nothing gained, before the client gives up. */
#define MAX_OWN_DEATHS 2
#define MAX_DEATHS 8
#define MAX_FAILED_STARTS 7
#define FIRST_RETRY_MILLISECONDS 250
/* A worker that stayed up this long with nothing to do has shown that it can. */
#define STEADY_TIME (10 * G_TIME_SPAN_SECOND)
/* Live edits must not become a stream of failing logins, which gets an address blocked. */
#define LOGIN_PAUSE (10 * G_TIME_SPAN_SECOND)

G_DEFINE_FINAL_TYPE (FbClient, fb_client, G_TYPE_OBJECT)

static void start (FbClient *self);

/* Takes @status. */
static void
set_state (FbClient *self, FbClientState state, char *status)
{
  self->state = state;
  g_free (self->status);
  self->status = status;
  g_signal_emit_by_name (self, "changed");
}

static void
note_progress (FbClient *self)
{
  self->n_deaths = self->n_own_deaths = 0;
}

static void
end_run (FbClient *self, JsonObject *report)
{
  guint n = self->mishaps->len;

  if (n > 0 && !self->error)
    fb_report_add_diagnostic (report, FB_SEVERITY_NOTE, NULL, "%s The run took %u %s.",
                              (char *)self->mishaps->pdata[n - 1], n,
                              n == 1 ? "restart" : "restarts");
  self->is_running = FALSE;
  g_signal_emit_by_name (self, "report", report, TRUE);
}

/* Fails the run and the open questions. */
static void
give_up_work (FbClient *self, const GError *error)
{
  gint64 job = self->is_running ? fb_remote_get_id (self->job) : 0;

  fb_client_fail_questions (self, error);
  /* Unless a callback has meanwhile started another. */
  if (self->is_running && fb_remote_get_id (self->job) == job) {
    g_autoptr (JsonObject) report = fb_report_new_failed (error);
    self->error = g_error_copy (error);
    end_run (self, report);
  }
}

static void
stop (FbClient *self)
{
  g_clear_pointer (&self->link, fb_connection_close);
  if (self->restart)
    g_source_destroy (self->restart);
  g_clear_pointer (&self->restart, g_source_unref);
  self->pid = 0;
}

static void
fail (FbClient *self, const GError *error)
{
  stop (self);
  self->failed_at = g_get_monotonic_time ();
  set_state (self, FB_CLIENT_FAILED, g_strdup (error->message));
  if (self->state == FB_CLIENT_FAILED)
    give_up_work (self, error);
}

static gboolean
on_restart (gpointer data)
{
  g_autoptr (FbClient) self = g_object_ref (data);

  g_clear_pointer (&self->restart, g_source_unref);
  start (self);
  return G_SOURCE_REMOVE;
}

static void
start_after (FbClient *self, guint milliseconds)
{
  stop (self);
  self->restart = g_timeout_source_new (milliseconds);
  g_source_set_callback (self->restart, on_restart, self, NULL);
  g_source_attach (self->restart, self->context);
}

static void
on_failed_start (FbClient *self, FbWorkerEnd end, const char *reason)
{
  /* A first connection that fails is a mistake to show at once. A later one may be a host that is
   * coming back. */
  int limit = end == FB_END_FINAL || (self->via && !self->device) ? 1
              : end == FB_END_OUTSIDE                             ? MAX_FAILED_STARTS
                                                                  : MAX_OWN_DEATHS;

  /* The driver or a library may take the worker down while it opens the GPU. */
  if (end == FB_END_FAULT && !self->why_cpu && g_ascii_strcasecmp (self->device_name, "auto") == 0)
    self->why_cpu = g_strconcat ("The GPU could not be opened. ", reason, NULL);
  if (++self->n_failed_starts >= limit) {
    g_autoptr (GError) error = g_error_new_literal (FB_ERROR, FB_ERROR_DEVICE, reason);
    fail (self, error);
    return;
  }
  start_after (self, self->via ? FIRST_RETRY_MILLISECONDS << self->n_failed_starts : 0);
  set_state (self, FB_CLIENT_LOST, g_strconcat (reason, " Trying again…", NULL));
}

static void
on_ended (FbWorkerEnd end, const char *reason, gpointer data)
{
  g_autoptr (FbClient) self = g_object_ref (data);
  gboolean learnt = fb_blame_note_death (self->blame, end == FB_END_FAULT);
  gboolean has_work = self->is_running || self->questions->len > 0;

  if (self->state != FB_CLIENT_READY) {
    on_failed_start (self, end, reason);
    return;
  }

  if (learnt || (!has_work && g_get_monotonic_time () - self->ready_since > STEADY_TIME))
    note_progress (self);
  self->n_deaths += !learnt;
  self->n_own_deaths += !learnt && end != FB_END_OUTSIDE;
  if (self->is_running)
    g_ptr_array_add (self->mishaps, g_strdup (reason));

  gboolean hopeless = self->n_own_deaths >= MAX_OWN_DEATHS || self->n_deaths >= MAX_DEATHS;
  g_autoptr (GError) error =
    g_error_new (FB_ERROR, end == FB_END_NO_MEMORY ? FB_ERROR_NO_MEMORY : FB_ERROR_DEVICE,
                 "Gave up after %d tries. %s", self->n_deaths, reason);
  if (hopeless && !has_work) {
    fail (self, error);
    return;
  }

  start_after (self, self->via ? FIRST_RETRY_MILLISECONDS : 0);
  set_state (self, FB_CLIENT_LOST,
             g_strconcat (reason, self->via ? " Reconnecting…" : " Restarting it…", NULL));
  /* The work is what kills it, so the next worker starts without. */
  if (hopeless) {
    note_progress (self);
    give_up_work (self, error);
  }
}

static void
on_ready (FbClient *self, JsonObject *head)
{
  g_autofree char *printed =
    g_strstrip (g_utf8_make_valid (fb_connection_get_banner (self->link), -1));
  g_autofree char *banner = fb_format_excerpt (g_strdelimit (printed, "\r\n", ' '));
  GString *status = g_string_new (NULL);

  g_clear_pointer (&self->device, json_object_unref);
  self->device = fb_json_copy (fb_json_get_object (head, "device"));
  if (self->why_cpu)
    fb_json_set (self->device, "why", fb_json_string (self->why_cpu));
  self->pid = (int)fb_json_get_int (head, "pid", 0);
  self->n_failed_starts = 0;
  self->ready_since = g_get_monotonic_time ();

  g_string_printf (status, "%s is ready", fb_json_get_string (self->device, "name", "The worker"));
  if (self->via)
    g_string_append_printf (status, " on %s", fb_json_get_string (self->device, "host", self->via));
  g_string_append (status, ".");
  if (*banner)
    g_string_append_printf (status, " A login banner was skipped: %s", banner);
  set_state (self, FB_CLIENT_READY, g_string_free (status, FALSE));
}

static void
on_report (FbClient *self, JsonObject *head)
{
  g_autoptr (JsonObject) report = fb_json_copy (fb_json_get_object (head, "report"));
  JsonObject *device = fb_json_copy (self->device);

  /* The worker's own keys, "host" and "why", beside what the back end has measured since. */
  if (fb_json_get_object (report, "device"))
    fb_json_merge (device, fb_json_get_object (report, "device"));
  json_object_set_object_member (report, "device", device);
  fb_report_restore_candidates (report);
  if (!fb_json_get_bool (head, "final", TRUE)) {
    g_signal_emit_by_name (self, "report", report, FALSE);
    return;
  }
  note_progress (self);
  fb_head_check (head, &self->error);
  end_run (self, report);
}

static void
on_message (FbMessage *message, gpointer data)
{
  g_autoptr (FbClient) self = g_object_ref (data);
  JsonObject *head = message->head;
  gboolean is_newest =
    self->job && fb_json_get_int (head, "job", 0) == fb_remote_get_id (self->job);
  g_autoptr (GError) error = NULL;

  if (g_str_equal (message->type, "ready")) {
    on_ready (self, head);
  } else if (g_str_equal (message->type, "failed") && !fb_head_check (head, &error)) {
    fail (self, error);
  } else if (g_str_equal (message->type, "trial")) {
    fb_blame_note_trial (self->blame, fb_json_get_string (head, "name", ""),
                         fb_json_get_bool (head, "open", FALSE));
  } else if (g_str_equal (message->type, "answer")) {
    fb_client_take_answer (self, message);
  } else if (g_str_equal (message->type, "report")
             && fb_json_get (fb_json_get_object (head, "report"), "ok")) {
    if (is_newest && self->is_running)
      on_report (self, head);
  } else if (g_str_equal (message->type, "progress")) {
    if (is_newest && (self->is_running || self->questions->len > 0))
      g_signal_emit_by_name (self, "progress", fb_json_get_string (head, "text", ""),
                             (int)fb_json_get_int (head, "done", 0),
                             (int)fb_json_get_int (head, "total", 0));
  } else {
    on_ended (FB_END_NONSENSE, "The worker sent nonsense: a message of no known kind.", self);
  }
}

static void
on_queued (const char *text, gpointer data)
{
  g_autoptr (FbClient) self = g_object_ref (data);
  g_autofree char *line = g_strdelimit (g_strdup (text), "\r\n", ' ');

  if (self->state != FB_CLIENT_READY)
    set_state (self, FB_CLIENT_QUEUED, g_strdup_printf ("Waiting in the queue (%s)", line));
}

static void
on_sending (const char *text, int done, int total, gpointer data)
{
  g_signal_emit_by_name (data, "progress", text, done, total);
}

static void
send_run (FbClient *self)
{
  if (!self->link || !self->is_running)
    return;
  fb_remote_send (self->job);
  fb_connection_send (self->link, "run",
                      fb_json_object ("job", fb_json_int (fb_remote_get_id (self->job)), NULL),
                      NULL);
}

/* A profile's file lies here, and the worker may not. */
static char *
resolve_device (const char *name, GError **error)
{
  const char *target = fb_device_get_target (name);
  if (!target)
    return fb_device_check_name (name, error) ? g_strdup (name) : NULL;

  g_autofree char *profile = fb_profile_read (target, error);
  return profile ? g_strconcat ("profile:", profile, NULL) : NULL;
}

static void
start (FbClient *self)
{
  static const FbConnectionEvents events = { on_message, on_queued, on_sending, on_ended };
  g_autoptr (GError) error = NULL;
  g_autofree char *device = resolve_device (self->why_cpu ? "cpu" : self->device_name, &error);

  if (!device
      || !(self->link = fb_connection_open (self->via, self->digests, &events, self, &error))) {
    fail (self, error);
    return;
  }
  self->n_links++;

  JsonObject *head = fb_blame_to_json (self->blame);
  fb_json_set (head, "device", fb_json_string (device));
  fb_connection_send (self->link, "open", head, NULL);
  send_run (self);
  fb_client_repeat_questions (self);
}

static char *
format_starting (FbClient *self)
{
  return self->via ? g_strdup_printf ("Connecting through `%s`…", self->via)
                   : g_strdup ("Starting the worker…");
}

FbClient *
fb_client_new (const char *device, const char *via)
{
  FbClient *self = g_object_new (FB_TYPE_CLIENT, NULL);

  self->device_name = g_strdup (device ? device : "auto");
  self->via = g_strdup (via);
  self->status = format_starting (self);
  /* Later, so that the caller can connect to the signals of a start that fails at once. */
  start_after (self, 0);
  return self;
}

static void
retry_after (FbClient *self, gint64 pause)
{
  gint64 left = self->failed_at + pause - g_get_monotonic_time ();

  self->n_failed_starts = 0;
  g_clear_pointer (&self->why_cpu, g_free);
  note_progress (self);
  start_after (self, (guint)(MAX (left, 0) / G_TIME_SPAN_MILLISECOND));
  set_state (self, FB_CLIENT_STARTING, format_starting (self));
}

void
fb_client_retry (FbClient *self)
{
  if (!self->link && !self->is_disposed)
    retry_after (self, 0);
}

void
fb_client_run (FbClient *self, const FbJob *job)
{
  g_return_if_fail (!self->is_disposed);

  if (self->link)
    fb_connection_drop_uploads (self->link);
  g_clear_pointer (&self->job, fb_remote_unref);
  g_clear_error (&self->error);
  g_ptr_array_set_size (self->mishaps, 0);
  note_progress (self);
  self->job = fb_remote_new_job (self, job);
  self->is_running = TRUE;
  send_run (self);
  if (self->state == FB_CLIENT_FAILED)
    retry_after (self, self->via ? LOGIN_PAUSE : 0);
}

void
fb_client_cancel (FbClient *self)
{
  if (self->link && self->is_running) {
    fb_connection_drop_uploads (self->link);
    fb_connection_send (self->link, "cancel", json_object_new (), NULL);
  }
  self->is_running = FALSE;
}

FbClientState
fb_client_get_state (FbClient *self)
{
  return self->state;
}

const char *
fb_client_get_status (FbClient *self)
{
  return self->status;
}

JsonObject *
fb_client_get_device (FbClient *self)
{
  return self->device;
}

int
fb_client_get_pid (FbClient *self)
{
  return self->pid;
}

gboolean
fb_client_is_running (FbClient *self)
{
  return self->is_running;
}

const GError *
fb_client_get_error (FbClient *self)
{
  return self->error;
}

static void
fb_client_dispose (GObject *object)
{
  FbClient *self = FB_CLIENT (object);
  g_autoptr (GError) error =
    g_error_new_literal (G_IO_ERROR, G_IO_ERROR_CANCELLED, "The worker was closed.");

  stop (self);
  self->is_disposed = TRUE;
  self->is_running = FALSE;
  self->state = FB_CLIENT_FAILED;
  g_free (self->status);
  self->status = g_strdup (error->message);
  fb_client_fail_questions (self, error);
  G_OBJECT_CLASS (fb_client_parent_class)->dispose (object);
}

static void
fb_client_finalize (GObject *object)
{
  FbClient *self = FB_CLIENT (object);

  g_clear_pointer (&self->job, fb_remote_unref);
  g_clear_pointer (&self->device, json_object_unref);
  g_clear_error (&self->error);
  g_ptr_array_unref (self->questions);
  g_ptr_array_unref (self->mishaps);
  g_hash_table_unref (self->digests);
  fb_blame_free (self->blame);
  g_main_context_unref (self->context);
  g_free (self->device_name);
  g_free (self->why_cpu);
  g_free (self->via);
  g_free (self->status);
  G_OBJECT_CLASS (fb_client_parent_class)->finalize (object);
}

static void
fb_client_class_init (FbClientClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = fb_client_dispose;
  G_OBJECT_CLASS (klass)->finalize = fb_client_finalize;
  g_signal_new ("changed", FB_TYPE_CLIENT, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 0);
  g_signal_new ("report", FB_TYPE_CLIENT, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 2,
                JSON_TYPE_OBJECT, G_TYPE_BOOLEAN);
  g_signal_new ("progress", FB_TYPE_CLIENT, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 3,
                G_TYPE_STRING, G_TYPE_INT, G_TYPE_INT);
}

static void
fb_client_init (FbClient *self)
{
  self->context = g_main_context_ref_thread_default ();
  self->digests = fb_digests_new ();
  self->blame = fb_blame_new ();
  self->mishaps = g_ptr_array_new_with_free_func (g_free);
  self->questions = g_ptr_array_new ();
}

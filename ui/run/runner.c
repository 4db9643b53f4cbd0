#include "background.h"
#include "graph/edit.h"
#include "graph/file.h"
#include "idle.h"
#include "run/runner-private.h"
#include "worker/client/hosts.h"

#define HOST_PREFIX "host:"

G_DEFINE_FINAL_TYPE (FbRunner, fb_runner, G_TYPE_OBJECT)

const char *
fb_runner_get_device_name (FbRunner *self)
{
  return fb_json_get_string (fb_client_get_device (self->client), "name", NULL);
}

guint
fb_runner_count_foreign_pins (FbRunner *self)
{
  guint n_foreign = 0;

  if (fb_runner_get_device_name (self))
    json_object_unref (fb_graph_get_pins (fb_document_get_graph (self->document),
                                          fb_runner_get_device_name (self), &n_foreign));
  return n_foreign;
}

static void
on_progress (FbRunner *self, const char *text, int done, int total)
{
  g_free (self->activity);
  self->activity =
    total > 0 ? g_strdup_printf ("%s, %d of %d", text, done, total) : g_strdup (text);
  self->fraction = total > 0 ? (double)done / total : NAN;
  g_signal_emit_by_name (self, "progress");
}

static void
on_client_changed (FbRunner *self)
{
  g_signal_emit_by_name (self, "changed");
}

FbJob
fb_runner_make_job (FbRunner *self, const char *text, const char *folder)
{
  return (FbJob){ text, folder, self->engines, FB_EFFORT_TUNED };
}

typedef struct {
  FbRunner *runner;
  FbSnapshot *snapshot;
  char *loss, *text;
} Start;

static void
write_text (gpointer data)
{
  Start *start = data;

  start->text = fb_snapshot_format (start->snapshot);
}

static void
send_run (gpointer data)
{
  g_autofree Start *start = data;
  g_autoptr (FbRunner) self = start->runner;
  g_autoptr (FbSnapshot) snapshot = start->snapshot;
  g_autofree char *text = start->text, *loss = start->loss;
  FbJob job = fb_runner_make_job (self, text, snapshot->folder);

  self->preparing = FALSE;
  if (self->closed)
    return;
  if (self->start_again) {
    fb_runner_start (self);
    return;
  }
  g_clear_pointer (&self->activity, g_free);
  self->run_edit = self->start_edit;
  self->run_has_reported = FALSE;
  self->digest = NULL;
  if (snapshot->records->len == 0) {
    fb_client_cancel (self->client);
    fb_runner_clear_report (self);
    return;
  }
  job.live = job.insights = TRUE;
  job.grad = loss;
  fb_client_run (self->client, &job);
  g_signal_emit_by_name (self, "changed");
}

void
fb_runner_start (FbRunner *self)
{
  Start *start;

  g_clear_handle_id (&self->start_source, g_source_remove);
  self->start_again = self->preparing;
  if (self->preparing || self->closed)
    return;
  self->preparing = TRUE;
  self->start_edit = self->edit;
  start = g_new0 (Start, 1);
  start->runner = g_object_ref (self);
  start->loss = g_strdup (fb_runner_get_added_loss (self));
  start->snapshot = fb_graph_snapshot (fb_document_get_graph (self->document), NULL);
  fb_in_background_if (start->snapshot->records->len >= FB_MANY, write_text, send_run, start);
}

static void
on_idle (gpointer data)
{
  FbRunner *self = data;

  self->start_source = 0;
  if (self->live && !self->held)
    fb_runner_start (self);
}

/* An idle gathers a burst of edits into one run. */
static void
schedule (FbRunner *self)
{
  if (self->live && !self->held && !self->closed && !self->start_source)
    self->start_source = fb_idle_once (on_idle, self);
}

void
fb_runner_invalidate (FbRunner *self)
{
  self->edit++;
  g_clear_pointer (&self->losses, g_ptr_array_unref);
  schedule (self);
  fb_runner_check_probe (self);
  fb_runner_analyse (self);
  g_signal_emit_by_name (self, "changed");
}

void
fb_runner_hold (FbRunner *self, gboolean held)
{
  self->held = held;
  if (self->start_edit != self->edit)
    schedule (self);
  g_signal_emit_by_name (self, "progress");
}

static void
on_document_changed (FbRunner *self, FbDocumentChange what)
{
  if (what & FB_DOCUMENT_RESULTS)
    fb_runner_invalidate (self);
}

static void
disconnect (FbRunner *self)
{
  self->digest = NULL;
  fb_runner_clear_analysis (self);
  g_clear_pointer (&self->thumbnails, fb_thumbnails_free);
  if (self->client) {
    g_signal_handlers_disconnect_by_data (self->client, self);
    /* Handles may still refer to it, and must not keep its worker alive. */
    g_object_run_dispose (G_OBJECT (self->client));
  }
  g_clear_pointer (&self->timed, fb_times_unref);
  g_clear_pointer (&self->before, fb_times_unref);
  g_clear_pointer (&self->activity, g_free);
}

static void
forget_client (FbRunner *self)
{
  g_clear_object (&self->client);
  g_free (self->device);
  g_free (self->via);
  g_free (self->host);
}

static char *
find_via (const char *name)
{
  g_autoptr (GPtrArray) hosts = fb_hosts_load (NULL);

  if (hosts)
    FB_EACH (FbHost, host, hosts)
      if (g_str_equal (host->name, name))
        return g_strdup (host->via);
  return NULL;
}

gboolean
fb_runner_connect (FbRunner *self, const char *choice)
{
  const char *host = g_str_has_prefix (choice, HOST_PREFIX) ? choice + strlen (HOST_PREFIX) : NULL;
  g_autofree char *via = host ? find_via (host) : NULL;

  if (self->closed || (host && !via))
    return FALSE;
  disconnect (self);
  forget_client (self);
  self->device = g_strdup (host ? "auto" : choice);
  self->host = g_strdup (host);
  self->via = g_strdup (via);
  self->told_of_pins = FALSE;
  self->thumbnails = fb_thumbnails_new (self);
  self->client = fb_client_new (self->device, via);
  g_signal_connect_swapped (self->client, "changed", G_CALLBACK (on_client_changed), self);
  g_signal_connect_swapped (self->client, "report", G_CALLBACK (fb_runner_take_report), self);
  g_signal_connect_swapped (self->client, "progress", G_CALLBACK (on_progress), self);
  fb_runner_clear_report (self);
  fb_runner_invalidate (self);
  return TRUE;
}

void
fb_runner_close (FbRunner *self)
{
  self->closed = TRUE;
  g_clear_handle_id (&self->start_source, g_source_remove);
  g_signal_handlers_disconnect_by_data (self->document, self);
  g_signal_emit_by_name (self, "closed");
  disconnect (self);
}

static void
fb_runner_finalize (GObject *object)
{
  FbRunner *self = FB_RUNNER (object);

  g_warn_if_fail (self->closed);
  forget_client (self);
  g_object_unref (self->document);
  g_object_unref (self->actions);
  g_clear_pointer (&self->report, json_object_unref);
  fb_free_gradually (self->groups);
  g_free (self->summary);
  g_free (self->probe);
  g_free (self->loss);
  g_clear_pointer (&self->losses, g_ptr_array_unref);
  g_free (self->inspected);
  g_free (self->inspected_group);
  G_OBJECT_CLASS (fb_runner_parent_class)->finalize (object);
}

static void
fb_runner_class_init (FbRunnerClass *klass)
{
  static const struct {
    const char *name;
    guint n_strings;
  } signals[] = {
    { "changed" },      { "progress" },     { "probe-changed" }, { "group-selected" },
    { "thumbnail", 1 }, { "show-page", 1 }, { "closed" },        { "analysed" },
  };

  G_OBJECT_CLASS (klass)->finalize = fb_runner_finalize;
  for (guint i = 0; i < G_N_ELEMENTS (signals); i++)
    g_signal_new (signals[i].name, FB_TYPE_RUNNER, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
                  G_TYPE_NONE, signals[i].n_strings, G_TYPE_STRING);
}

static void
fb_runner_init (FbRunner *self)
{
  self->groups = fb_run_groups_new (NULL, NULL);
  self->selected_group = -1;
}

FbRunner *
fb_runner_new (FbDocument *document)
{
  FbRunner *self = g_object_new (FB_TYPE_RUNNER, NULL);

  self->document = g_object_ref (document);
  g_signal_connect_swapped (document, "changed", G_CALLBACK (on_document_changed), self);
  g_signal_connect_swapped (document, "selection-changed", G_CALLBACK (fb_runner_follow_selection),
                            self);
  g_signal_connect_swapped (document, "navigated", G_CALLBACK (fb_runner_follow_pass), self);
  fb_runner_init_actions (self);
  return self;
}

void
fb_runner_pin (FbRunner *self, const char *group, const char *engine)
{
  if (!fb_runner_get_device_name (self))
    return;
  fb_graph_set_pin (fb_document_get_graph (self->document), group, engine,
                    fb_runner_get_device_name (self));
}

void
fb_runner_drop_foreign_pins (FbRunner *self)
{
  if (!fb_runner_get_device_name (self))
    return;
  fb_graph_drop_foreign_pins (fb_document_get_graph (self->document),
                              fb_runner_get_device_name (self));
}

FbDocument *
fb_runner_get_document (FbRunner *self)
{
  return self->document;
}

FbClient *
fb_runner_get_client (FbRunner *self)
{
  return self->client;
}

const char *
fb_runner_get_device (FbRunner *self)
{
  return self->device;
}

const char *
fb_runner_get_via (FbRunner *self)
{
  return self->via;
}

const char *
fb_runner_get_host (FbRunner *self)
{
  return self->host;
}

gboolean
fb_runner_only_plans (FbRunner *self)
{
  return g_str_has_prefix (self->device, "profile:");
}

JsonObject *
fb_runner_get_report (FbRunner *self)
{
  return self->report;
}

const char *
fb_runner_get_summary (FbRunner *self)
{
  return self->summary && *self->summary ? self->summary : NULL;
}

guint
fb_runner_get_serial (FbRunner *self)
{
  return self->serial;
}

double
fb_runner_get_time_before (FbRunner *self)
{
  return self->before ? self->before->whole : NAN;
}

gboolean
fb_runner_is_stale (FbRunner *self)
{
  return self->report && self->report_edit != self->edit;
}

gboolean
fb_runner_is_running (FbRunner *self)
{
  return self->start_source || self->preparing || self->digest
         || fb_client_is_running (self->client);
}

const char *
fb_runner_get_activity (FbRunner *self)
{
  if (fb_runner_is_running (self))
    return self->activity ? self->activity : "Running";
  if (fb_runner_is_surveying (self))
    return self->activity ? self->activity : "Checking every tensor";
  if (self->start_edit == self->edit)
    return NULL;
  return self->live ? "Live resumes after the sweep" : "Live is off: press Run";
}

gboolean
fb_runner_is_busy (FbRunner *self, double *fraction)
{
  gboolean busy = fb_runner_is_running (self) || fb_runner_is_surveying (self);

  *fraction = busy && self->activity ? self->fraction : NAN;
  return busy;
}

GPtrArray *
fb_runner_get_groups (FbRunner *self)
{
  return self->groups;
}

GdkTexture *
fb_runner_get_thumbnail (FbRunner *self, const char *id)
{
  return self->thumbnails ? fb_thumbnails_get (self->thumbnails, id) : NULL;
}

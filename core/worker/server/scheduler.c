#include "worker/server/scheduler.h"

#include "base/error.h"
#include "worker/protocol/lock.h"
#include "worker/server/execute.h"

#include <unistd.h>

struct _FbScheduler {
  FbSchedulerSetup setup;
  FbStation station;
  char *device_name;
  GThread *thread;

  GMutex lock;
  GCond changed;
  gboolean is_stopping;
  gboolean is_busy; /* it is someone's turn at the back end */
  int n_urgent;     /* probes that wait, and go before a run that has shown its first numbers */

  FbWork *wanted;        /* the run that has not ended */
  GCancellable *running; /* of its present attempt */
  gboolean has_published, is_tuning;

  /* The latest run's results by name, and its latest probe: asking again costs nothing. */
  FbWork *latest;
  GHashTable *tensors;
  char *probed;
};

static void
on_published (const FbProgram *program, GPtrArray *tensors, gboolean final, gpointer data)
{
  FbScheduler *scheduler = data;
  FB_LOCK (&scheduler->lock);

  if (g_cancellable_is_cancelled (scheduler->running) && !scheduler->has_published)
    return;
  for (guint i = 0; i < tensors->len; i++) {
    const FbResult *result = program->results->pdata[i];
    g_hash_table_insert (scheduler->tensors, g_strdup (result->name),
                         fb_tensor_share (tensors->pdata[i]));
  }
  scheduler->has_published = TRUE;
  scheduler->is_tuning = !final;
  g_cond_broadcast (&scheduler->changed);
}

static gboolean
forget_probe (FbScheduler *scheduler)
{
  g_autofree char *probed = g_steal_pointer (&scheduler->probed);
  return probed && g_hash_table_remove (scheduler->tensors, probed);
}

static gboolean
make_room (FbScheduler *scheduler)
{
  g_mutex_lock (&scheduler->lock);
  gboolean freed = forget_probe (scheduler);
  g_mutex_unlock (&scheduler->lock);
  return scheduler->setup.make_room (scheduler->setup.data) || freed;
}

/* Whether the run has ended, and was not just cancelled. */
static gboolean
attempt (FbScheduler *scheduler, const FbJobRun *execution)
{
  g_autoptr (GError) error = NULL;
  JsonObject *report = fb_execute (execution, &error);

  if (!report && g_error_matches (error, FB_ERROR, FB_ERROR_NO_MEMORY) && make_room (scheduler)) {
    g_clear_error (&error);
    report = fb_execute (execution, &error);
  }
  fb_exit_if_device_lost (error);
  if (!report && g_cancellable_is_cancelled (execution->cancellable))
    return FALSE;
  fb_station_send_report (&scheduler->station, execution->work,
                          report ? report : fb_execute_explain (execution->work, error), TRUE,
                          error);
  return TRUE;
}

/* Called with the lock, which it gives up meanwhile. */
static void
run_wanted (FbScheduler *scheduler)
{
  g_autoptr (FbWork) work = fb_work_ref (scheduler->wanted);
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  FbJobRun execution = { &scheduler->station, work,         scheduler->has_published,
                         cancellable,         on_published, scheduler };

  scheduler->is_busy = TRUE;
  scheduler->is_tuning = scheduler->has_published;
  scheduler->running = cancellable;
  g_mutex_unlock (&scheduler->lock);

  fb_watchdog_enter (scheduler->setup.watchdog, cancellable);
  gboolean has_ended = attempt (scheduler, &execution);
  fb_watchdog_leave (scheduler->setup.watchdog);

  g_mutex_lock (&scheduler->lock);
  scheduler->is_busy = scheduler->is_tuning = FALSE;
  scheduler->running = NULL;
  if (has_ended && scheduler->wanted == work)
    g_clear_pointer (&scheduler->wanted, fb_work_unref);
  g_cond_broadcast (&scheduler->changed);
}

static FbBackend *
open_device (FbScheduler *scheduler)
{
  g_autoptr (GError) error = NULL;
  g_autofree char *why = NULL;

  fb_watchdog_enter (scheduler->setup.watchdog, NULL);
  FbBackend *backend = scheduler->setup.open (scheduler->device_name, &why, &error);
  fb_watchdog_leave (scheduler->setup.watchdog);
  if (!backend) {
    fb_sender_send (scheduler->setup.sender, "failed",
                    fb_json_object ("error", fb_error_to_json (error), NULL), NULL);
    return NULL;
  }

  g_autoptr (JsonObject) described = backend->describe (backend);
  JsonObject *device = fb_json_copy (described);
  fb_json_set (device, "host", fb_json_string (g_get_host_name ()));
  fb_json_set (device, "why", fb_json_string (why));
  fb_sender_send (
    scheduler->setup.sender, "ready",
    fb_json_object ("device", fb_json_from_object (device), "pid", fb_json_int (getpid ()), NULL),
    NULL);
  return backend;
}

static gpointer
serve_runs (gpointer data)
{
  FbScheduler *scheduler = data;
  FbBackend *backend = open_device (scheduler);
  FB_LOCK (&scheduler->lock);

  scheduler->station.backend = backend;
  scheduler->is_stopping |= !backend;
  scheduler->is_busy = FALSE;
  g_cond_broadcast (&scheduler->changed);
  while (!scheduler->is_stopping) {
    if (scheduler->wanted && !scheduler->is_busy
        && !(scheduler->has_published && scheduler->n_urgent > 0))
      run_wanted (scheduler);
    else
      g_cond_wait (&scheduler->changed, &scheduler->lock);
  }
  return NULL;
}

static char **
read_names (JsonObject *head, const char *key)
{
  g_autoptr (GStrvBuilder) names = g_strv_builder_new ();

  FB_JSON_EACH (name, fb_json_get_array (head, key))
    g_strv_builder_add (names, fb_json_as_string (name, ""));
  return g_strv_builder_end (names);
}

FbScheduler *
fb_scheduler_new (const FbSchedulerSetup *setup, FbMessage *open)
{
  FbScheduler *scheduler = g_new0 (FbScheduler, 1);

  scheduler->setup = *setup;
  scheduler->station =
    (FbStation){ NULL, setup->sender, setup->watchdog, read_names (open->head, "suspects"),
                 read_names (open->head, "banned") };
  scheduler->station.losses = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  scheduler->device_name = g_strdup (fb_json_get_string (open->head, "device", "auto"));
  scheduler->tensors =
    g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify)fb_tensor_free);
  scheduler->is_busy = TRUE;
  fb_message_free (open);
  g_mutex_init (&scheduler->lock);
  g_cond_init (&scheduler->changed);
  scheduler->thread = g_thread_new ("scheduler", serve_runs, scheduler);
  return scheduler;
}

void
fb_scheduler_start (FbScheduler *scheduler, FbWork *work)
{
  FB_LOCK (&scheduler->lock);

  g_cancellable_cancel (scheduler->running);
  g_clear_pointer (&scheduler->wanted, fb_work_unref);
  scheduler->has_published = scheduler->is_tuning = FALSE;
  if (work) {
    g_clear_pointer (&scheduler->latest, fb_work_unref);
    g_clear_pointer (&scheduler->probed, g_free);
    g_hash_table_remove_all (scheduler->tensors);
    scheduler->wanted = fb_work_ref (work);
    scheduler->latest = fb_work_ref (work);
  }
  g_cond_broadcast (&scheduler->changed);
}

void
fb_scheduler_stop (FbScheduler *scheduler)
{
  g_mutex_lock (&scheduler->lock);
  scheduler->is_stopping = TRUE;
  g_mutex_unlock (&scheduler->lock);
  fb_scheduler_start (scheduler, NULL);
  g_thread_join (scheduler->thread);
}

void
fb_scheduler_free (FbScheduler *scheduler)
{
  g_hash_table_unref (scheduler->tensors);
  if (scheduler->station.backend)
    scheduler->station.backend->free (scheduler->station.backend);
  g_clear_pointer (&scheduler->latest, fb_work_unref);
  g_hash_table_unref (scheduler->station.losses);
  g_strfreev (scheduler->station.suspects);
  g_strfreev (scheduler->station.banned);
  g_free (scheduler->device_name);
  g_free (scheduler->probed);
  g_mutex_clear (&scheduler->lock);
  g_cond_clear (&scheduler->changed);
  g_free (scheduler);
}

void
fb_scheduler_wake (FbScheduler *scheduler)
{
  FB_LOCK (&scheduler->lock);
  g_cond_broadcast (&scheduler->changed);
}

const char *
fb_scheduler_get_device_name (FbScheduler *scheduler)
{
  return scheduler->device_name;
}

FbBackend *
fb_scheduler_get_backend (FbScheduler *scheduler)
{
  return scheduler->station.backend;
}

static gboolean
may_wait (const FbAsker *asker, GError **error)
{
  if (asker->scheduler->is_stopping)
    return fb_fail (error, FB_ERROR_DEVICE, "The worker has no device.");
  return !g_cancellable_set_error_if_cancelled (asker->cancellable, error);
}

/* A run always shows its first numbers before a probe may interrupt it. */
static gboolean
take_turn (const FbAsker *asker, GError **error)
{
  FbScheduler *scheduler = asker->scheduler;
  FB_LOCK (&scheduler->lock);
  gboolean ok;

  scheduler->n_urgent += !asker->idle;
  while ((ok = may_wait (asker, error))) {
    gboolean is_next = asker->idle ? !scheduler->wanted && scheduler->n_urgent == 0
                                   : !scheduler->wanted || scheduler->has_published;
    if (is_next && !scheduler->is_busy)
      break;
    if (is_next && scheduler->is_tuning)
      g_cancellable_cancel (scheduler->running);
    g_cond_wait (&scheduler->changed, &scheduler->lock);
  }
  scheduler->n_urgent -= !asker->idle;
  g_cond_broadcast (&scheduler->changed);
  if (ok) {
    scheduler->is_busy = TRUE;
    fb_watchdog_enter (scheduler->setup.watchdog, asker->cancellable);
  }
  return ok;
}

static void
end_turn (FbScheduler *scheduler)
{
  FB_LOCK (&scheduler->lock);

  fb_watchdog_leave (scheduler->setup.watchdog);
  scheduler->is_busy = FALSE;
  g_cond_broadcast (&scheduler->changed);
}

GPtrArray *
fb_scheduler_evaluate (const FbAsker *asker, const FbProgram *program, GError **error)
{
  if (!take_turn (asker, error))
    return NULL;

  GPtrArray *tensors =
    fb_station_evaluate (&asker->scheduler->station, program, asker->cancellable, error);
  end_turn (asker->scheduler);
  return tensors;
}

static GPtrArray *
evaluate_for (const FbProgram *program, gpointer asker, GError **error)
{
  return fb_scheduler_evaluate (asker, program, error);
}

static void
send_progress (const char *text, int done, int total, gpointer data)
{
  const FbAsker *asker = data;
  fb_station_send_progress (&asker->scheduler->station, asker->work, text, done, total);
}

gboolean
fb_scheduler_get_evaluator (FbAsker *asker, FbEvaluator *evaluator, GError **error)
{
  /* The first turn comes once the device is open. */
  if (!take_turn (asker, error))
    return FALSE;
  *evaluator =
    (FbEvaluator){ asker->scheduler->station.backend, evaluate_for, send_progress, asker };
  end_turn (asker->scheduler);
  return TRUE;
}

FbTensor *
fb_scheduler_reproduce (const FbAsker *asker, const char *group, const char *candidate,
                        gboolean expected, GError **error)
{
  if (!take_turn (asker, error))
    return NULL;

  FbTensor *tensor = fb_station_reproduce (&asker->scheduler->station, asker->work, group,
                                           candidate, expected, asker->cancellable, error);
  end_turn (asker->scheduler);
  return tensor;
}

FbTensor *
fb_scheduler_peek (FbScheduler *scheduler, FbWork *work, const char *wire)
{
  FB_LOCK (&scheduler->lock);
  const FbTensor *tensor =
    scheduler->latest == work ? g_hash_table_lookup (scheduler->tensors, wire) : NULL;

  return tensor ? fb_tensor_share (tensor) : NULL;
}

static gboolean
await_first_numbers (const FbAsker *asker, GError **error)
{
  FbScheduler *scheduler = asker->scheduler;
  FB_LOCK (&scheduler->lock);

  while (may_wait (asker, error)) {
    if (scheduler->wanted != asker->work || scheduler->has_published)
      return TRUE;
    g_cond_wait (&scheduler->changed, &scheduler->lock);
  }
  return FALSE;
}

FbTensor *
fb_scheduler_get_wire (const FbAsker *asker, const char *wire, GError **error)
{
  FbScheduler *scheduler = asker->scheduler;
  if (!await_first_numbers (asker, error))
    return NULL;

  FbTensor *tensor = fb_scheduler_peek (scheduler, asker->work, wire);
  if (tensor)
    return tensor;

  g_autoptr (FbProgram) program =
    fb_work_expand (asker->work, (const char *const[]){ wire, NULL }, error);
  g_autoptr (GPtrArray) tensors = program ? fb_scheduler_evaluate (asker, program, error) : NULL;
  if (!tensors)
    return NULL;

  FB_LOCK (&scheduler->lock);
  if (!asker->idle && scheduler->latest == asker->work
      && !g_hash_table_contains (scheduler->tensors, wire)) {
    forget_probe (scheduler);
    scheduler->probed = g_strdup (wire);
    g_hash_table_insert (scheduler->tensors, g_strdup (wire), fb_tensor_share (tensors->pdata[0]));
  }
  return fb_tensor_share (tensors->pdata[0]);
}

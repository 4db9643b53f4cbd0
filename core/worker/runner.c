#include "worker/runner.h"

#include "base/error.h"
#include "worker/execute.h"

#include <unistd.h>

struct _FbRunner {
  FbRunnerSetup setup;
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
  FbRunner *runner = data;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&runner->lock);

  if (g_cancellable_is_cancelled (runner->running) && !runner->has_published)
    return;
  for (guint i = 0; i < tensors->len; i++) {
    const FbResult *result = program->results->pdata[i];
    g_hash_table_insert (runner->tensors, g_strdup (result->name),
                         fb_tensor_share (tensors->pdata[i]));
  }
  runner->has_published = TRUE;
  runner->is_tuning = !final;
  g_cond_broadcast (&runner->changed);
}

static gboolean
forget_probe (FbRunner *runner)
{
  g_autofree char *probed = g_steal_pointer (&runner->probed);
  return probed && g_hash_table_remove (runner->tensors, probed);
}

static gboolean
make_room (FbRunner *runner)
{
  g_mutex_lock (&runner->lock);
  gboolean freed = forget_probe (runner);
  g_mutex_unlock (&runner->lock);
  return runner->setup.make_room (runner->setup.data) || freed;
}

/* Whether the run has ended, and was not just cancelled. */
static gboolean
attempt (FbRunner *runner, const FbExecution *execution)
{
  g_autoptr (GError) error = NULL;
  JsonObject *report = fb_execute (execution, &error);

  if (!report && g_error_matches (error, FB_ERROR, FB_ERROR_NO_MEMORY) && make_room (runner)) {
    g_clear_error (&error);
    report = fb_execute (execution, &error);
  }
  fb_exit_if_device_lost (error);
  if (!report && g_cancellable_is_cancelled (execution->cancellable))
    return FALSE;
  fb_station_send_report (&runner->station, execution->work,
                          report ? report : fb_execute_explain (execution->work, error), TRUE,
                          error);
  return TRUE;
}

/* Called with the lock, which it gives up meanwhile. */
static void
run_wanted (FbRunner *runner)
{
  g_autoptr (FbWork) work = fb_work_ref (runner->wanted);
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  FbExecution execution = { &runner->station, work,         runner->has_published,
                            cancellable,      on_published, runner };

  runner->is_busy = TRUE;
  runner->is_tuning = runner->has_published;
  runner->running = cancellable;
  g_mutex_unlock (&runner->lock);

  fb_watchdog_enter (runner->setup.watchdog, cancellable);
  gboolean has_ended = attempt (runner, &execution);
  fb_watchdog_leave (runner->setup.watchdog);

  g_mutex_lock (&runner->lock);
  runner->is_busy = runner->is_tuning = FALSE;
  runner->running = NULL;
  if (has_ended && runner->wanted == work)
    g_clear_pointer (&runner->wanted, fb_work_unref);
  g_cond_broadcast (&runner->changed);
}

static FbBackend *
open_device (FbRunner *runner)
{
  g_autoptr (GError) error = NULL;
  g_autofree char *why = NULL;

  fb_watchdog_enter (runner->setup.watchdog, NULL);
  FbBackend *backend = runner->setup.open (runner->device_name, &why, &error);
  fb_watchdog_leave (runner->setup.watchdog);
  if (!backend) {
    fb_sender_send (runner->setup.sender, "failed",
                    fb_json_object ("error", fb_error_to_json (error), NULL), NULL);
    return NULL;
  }

  g_autoptr (JsonObject) described = backend->describe (backend);
  JsonObject *device = fb_json_copy (described);
  fb_json_set (device, "host", fb_json_string (g_get_host_name ()));
  fb_json_set (device, "why", fb_json_string (why));
  fb_sender_send (
    runner->setup.sender, "ready",
    fb_json_object ("device", fb_json_from_object (device), "pid", fb_json_int (getpid ()), NULL),
    NULL);
  return backend;
}

static gpointer
serve_runs (gpointer data)
{
  FbRunner *runner = data;
  FbBackend *backend = open_device (runner);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&runner->lock);

  runner->station.backend = backend;
  runner->is_stopping |= !backend;
  runner->is_busy = FALSE;
  g_cond_broadcast (&runner->changed);
  while (!runner->is_stopping) {
    if (runner->wanted && !runner->is_busy && !(runner->has_published && runner->n_urgent > 0))
      run_wanted (runner);
    else
      g_cond_wait (&runner->changed, &runner->lock);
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

FbRunner *
fb_runner_new (const FbRunnerSetup *setup, FbMessage *open)
{
  FbRunner *runner = g_new0 (FbRunner, 1);

  runner->setup = *setup;
  runner->station =
    (FbStation){ NULL, setup->sender, setup->watchdog, read_names (open->head, "suspects"),
                 read_names (open->head, "banned") };
  runner->device_name = g_strdup (fb_json_get_string (open->head, "device", "auto"));
  runner->tensors =
    g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify)fb_tensor_free);
  runner->is_busy = TRUE;
  fb_message_free (open);
  g_mutex_init (&runner->lock);
  g_cond_init (&runner->changed);
  runner->thread = g_thread_new ("runner", serve_runs, runner);
  return runner;
}

void
fb_runner_start (FbRunner *runner, FbWork *work)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&runner->lock);

  g_cancellable_cancel (runner->running);
  g_clear_pointer (&runner->wanted, fb_work_unref);
  runner->has_published = runner->is_tuning = FALSE;
  if (work) {
    g_clear_pointer (&runner->latest, fb_work_unref);
    g_clear_pointer (&runner->probed, g_free);
    g_hash_table_remove_all (runner->tensors);
    runner->wanted = fb_work_ref (work);
    runner->latest = fb_work_ref (work);
  }
  g_cond_broadcast (&runner->changed);
}

void
fb_runner_stop (FbRunner *runner)
{
  g_mutex_lock (&runner->lock);
  runner->is_stopping = TRUE;
  g_mutex_unlock (&runner->lock);
  fb_runner_start (runner, NULL);
  g_thread_join (runner->thread);
}

void
fb_runner_free (FbRunner *runner)
{
  g_hash_table_unref (runner->tensors);
  if (runner->station.backend)
    runner->station.backend->free (runner->station.backend);
  g_clear_pointer (&runner->latest, fb_work_unref);
  g_strfreev (runner->station.suspects);
  g_strfreev (runner->station.banned);
  g_free (runner->device_name);
  g_free (runner->probed);
  g_mutex_clear (&runner->lock);
  g_cond_clear (&runner->changed);
  g_free (runner);
}

void
fb_runner_wake (FbRunner *runner)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&runner->lock);
  g_cond_broadcast (&runner->changed);
}

const char *
fb_runner_get_device_name (FbRunner *runner)
{
  return runner->device_name;
}

FbBackend *
fb_runner_get_backend (FbRunner *runner)
{
  return runner->station.backend;
}

static gboolean
may_wait (const FbAsker *asker, GError **error)
{
  if (asker->runner->is_stopping)
    return fb_fail (error, FB_ERROR_DEVICE, "The worker has no device.");
  return !g_cancellable_set_error_if_cancelled (asker->cancellable, error);
}

/* A run always shows its first numbers before a probe may interrupt it. */
static gboolean
take_turn (const FbAsker *asker, GError **error)
{
  FbRunner *runner = asker->runner;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&runner->lock);
  gboolean ok;

  runner->n_urgent += !asker->idle;
  while ((ok = may_wait (asker, error))) {
    gboolean is_next = asker->idle ? !runner->wanted && runner->n_urgent == 0
                                   : !runner->wanted || runner->has_published;
    if (is_next && !runner->is_busy)
      break;
    if (is_next && runner->is_tuning)
      g_cancellable_cancel (runner->running);
    g_cond_wait (&runner->changed, &runner->lock);
  }
  runner->n_urgent -= !asker->idle;
  g_cond_broadcast (&runner->changed);
  if (ok) {
    runner->is_busy = TRUE;
    fb_watchdog_enter (runner->setup.watchdog, asker->cancellable);
  }
  return ok;
}

static void
end_turn (FbRunner *runner)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&runner->lock);

  fb_watchdog_leave (runner->setup.watchdog);
  runner->is_busy = FALSE;
  g_cond_broadcast (&runner->changed);
}

GPtrArray *
fb_runner_evaluate (const FbAsker *asker, const FbProgram *program, GError **error)
{
  if (!take_turn (asker, error))
    return NULL;

  GPtrArray *tensors =
    fb_station_evaluate (&asker->runner->station, program, asker->cancellable, error);
  end_turn (asker->runner);
  return tensors;
}

FbTensor *
fb_runner_reproduce (const FbAsker *asker, const char *group, const char *candidate,
                     gboolean expected, GError **error)
{
  if (!take_turn (asker, error))
    return NULL;

  FbTensor *tensor = fb_station_reproduce (&asker->runner->station, asker->work, group, candidate,
                                           expected, asker->cancellable, error);
  end_turn (asker->runner);
  return tensor;
}

FbTensor *
fb_runner_peek (FbRunner *runner, FbWork *work, const char *wire)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&runner->lock);
  const FbTensor *tensor =
    runner->latest == work ? g_hash_table_lookup (runner->tensors, wire) : NULL;

  return tensor ? fb_tensor_share (tensor) : NULL;
}

static gboolean
await_first_numbers (const FbAsker *asker, GError **error)
{
  FbRunner *runner = asker->runner;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&runner->lock);

  while (may_wait (asker, error)) {
    if (runner->wanted != asker->work || runner->has_published)
      return TRUE;
    g_cond_wait (&runner->changed, &runner->lock);
  }
  return FALSE;
}

FbTensor *
fb_runner_get_wire (const FbAsker *asker, const char *wire, GError **error)
{
  FbRunner *runner = asker->runner;
  if (!await_first_numbers (asker, error))
    return NULL;

  FbTensor *tensor = fb_runner_peek (runner, asker->work, wire);
  if (tensor)
    return tensor;

  g_autoptr (FbProgram) program =
    fb_work_expand (asker->work, (const char *const[]){ wire, NULL }, error);
  g_autoptr (GPtrArray) tensors = program ? fb_runner_evaluate (asker, program, error) : NULL;
  if (!tensors)
    return NULL;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&runner->lock);
  if (!asker->idle && runner->latest == asker->work
      && !g_hash_table_contains (runner->tensors, wire)) {
    forget_probe (runner);
    runner->probed = g_strdup (wire);
    g_hash_table_insert (runner->tensors, g_strdup (wire), fb_tensor_share (tensors->pdata[0]));
  }
  return fb_tensor_share (tensors->pdata[0]);
}

#include "gpu/tune/builders.h"

#include "gpu/reference/plain.h"
#include "gpu/runtime/compiler.h"

#define MAX_CORES 16
#define URGENT_THREADS 8
#define POLL_US 5000

typedef struct {
  FbCandidate *candidate; /* NULL for a file of plain kernels, or for a spare compiler */
  gboolean is_compiler;
  FbPlainFile file;
  FbDtype compute;
  char *trial;
  enum { QUEUED, RUNNING, DONE } state;
  gboolean is_urgent;
  gboolean is_open; /* its trial, with the current request */
  GError *error;
} Job;

struct FbBuilders {
  FbGpu *gpu;
  GThreadPool *pool; /* each push wakes a thread, which takes from @queue while it may */
  int cores, running;
  gint64 pause_end;
  GMutex lock;
  GCond changed;
  GQueue queue;
  GHashTable *jobs; /* by candidate, until it has been waited for */
  const FbRequest *request;
  int done, total;
};

char *
fb_trial_name (const FbTuning *tuning, const FbCandidate *candidate)
{
  return g_strdup_printf ("%s/%s", tuning->key, candidate->id);
}

static void
job_free (gpointer data)
{
  Job *job = data;

  g_clear_error (&job->error);
  g_free (job->trial);
  g_free (job);
}

static void
set_open (FbBuilders *self, Job *job, gboolean is_open)
{
  if (job->trial && job->is_open != is_open && self->request && self->request->trial) {
    self->request->trial (job->trial, is_open, self->request->data);
    job->is_open = is_open;
  }
}

static void
run_job (FbBuilders *self, Job *job)
{
  job->state = RUNNING;
  self->running++;
  set_open (self, job, TRUE);
  g_mutex_unlock (&self->lock);
  fb_gpu_enter (self->gpu);
  if (job->candidate)
    job->candidate->klass->build (job->candidate, &job->error);
  else if (job->is_compiler)
    fb_gpu_add_compiler (self->gpu);
  else
    fb_plain_preload (self->gpu, job->file, job->compute, NULL);
  g_mutex_lock (&self->lock);

  set_open (self, job, FALSE);
  job->state = DONE;
  self->running--;
  if (!job->candidate)
    job_free (job);
  else if (self->request && self->request->progress && self->done < self->total)
    self->request->progress ("Compiling kernels", ++self->done, self->total, self->request->data);
  g_cond_broadcast (&self->changed);
}

/* A build cannot be stopped, so those of an earlier edit may hold every core for a second. Urgent
 * ones do not wait for them. */
static void
work (gpointer unused, gpointer data)
{
  FbBuilders *self = data;
  g_autoptr (GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new (&self->lock);
  const Job *next;

  while ((next = g_queue_peek_head (&self->queue))
         && (next->is_urgent || self->running < self->cores))
    if (!next->is_urgent && g_get_monotonic_time () < self->pause_end)
      g_cond_wait_until (&self->changed, &self->lock, self->pause_end);
    else
      run_job (self, g_queue_pop_head (&self->queue));
}

FbBuilders *
fb_builders_new (FbGpu *gpu)
{
  FbBuilders *self = g_new0 (FbBuilders, 1);

  self->gpu = gpu;
  g_mutex_init (&self->lock);
  g_cond_init (&self->changed);
  self->jobs = g_hash_table_new_full (NULL, NULL, NULL, job_free);
  self->cores = (int)MIN (g_get_num_processors (), MAX_CORES);
  self->pool = g_thread_pool_new (work, self, self->cores + URGENT_THREADS, FALSE, NULL);
  return self;
}

void
fb_builders_free (FbBuilders *self)
{
  fb_builders_serve (self, NULL);
  g_thread_pool_free (self->pool, FALSE, TRUE);
  g_hash_table_unref (self->jobs);
  g_mutex_clear (&self->lock);
  g_cond_clear (&self->changed);
  g_free (self);
}

/* Gives the candidates whose builds have ended their outcome. */
static gboolean
collect (gpointer key, gpointer value, gpointer data)
{
  Job *job = value;

  if (job->state == DONE && job->error)
    fb_candidate_reject (job->candidate, FB_CANDIDATE_REFUSED, g_strdup (job->error->message));
  if (job->state == DONE)
    job->candidate->is_built = !job->error;
  return job->state == DONE;
}

void
fb_builders_serve (FbBuilders *self, const FbRequest *request)
{
  g_autoptr (GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new (&self->lock);
  GHashTableIter iter;
  Job *job;

  g_hash_table_iter_init (&iter, self->jobs);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *)&job)) {
    set_open (self, job, FALSE);
    if (g_queue_remove (&self->queue, job))
      g_hash_table_iter_remove (&iter);
  }
  g_hash_table_foreach_remove (self->jobs, collect, NULL);
  self->request = request;
  self->done = self->total = 0;
  self->pause_end = 0;
  g_cond_broadcast (&self->changed);
}

void
fb_builders_pause (FbBuilders *self, gint64 end)
{
  g_autoptr (GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new (&self->lock);

  self->pause_end = end;
  g_cond_broadcast (&self->changed);
}

void
fb_builders_add (FbBuilders *self, FbTuning *tuning, FbCandidate *candidate, gboolean is_urgent)
{
  g_autoptr (GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new (&self->lock);
  Job *job = g_hash_table_lookup (self->jobs, candidate);

  if (candidate->is_built || (job && !(is_urgent && g_queue_remove (&self->queue, job))))
    return;
  if (!job) {
    job = g_new0 (Job, 1);
    job->candidate = candidate;
    job->trial = fb_trial_name (tuning, candidate);
    g_hash_table_insert (self->jobs, candidate, job);
    self->total++;
  }
  job->is_urgent = is_urgent;
  g_queue_push_nth (&self->queue, job, is_urgent ? 0 : -1);
  if (is_urgent)
    g_cond_broadcast (&self->changed);
  g_thread_pool_push (self->pool, self, NULL);
}

static void
add_chore (FbBuilders *self, const Job *job)
{
  g_queue_push_tail (&self->queue, g_memdup2 (job, sizeof *job));
  g_thread_pool_push (self->pool, self, NULL);
}

void
fb_builders_warm_up (FbBuilders *self)
{
  g_autoptr (GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new (&self->lock);

  /* Few graphs have a backward pass, so its kernels wait for one. */
  for (FbPlainFile file = 0; file < FB_N_PLAIN_FILES; file++)
    if (!fb_plain_is_backward (file))
      add_chore (self, &(Job){ .file = file, .compute = FB_F32 });
  /* For masks. */
  add_chore (self, &(Job){ .file = FB_PLAIN_MAP, .compute = FB_I64 });
  add_chore (self, &(Job){ .file = FB_PLAIN_PICK, .compute = FB_I64 });
  for (int i = 0; i < FB_SPARE_COMPILERS; i++)
    add_chore (self, &(Job){ .is_compiler = TRUE });
}

/* Waits until one of @n candidates has no job, or with none until there is no job at all. */
static gboolean
wait_for (FbBuilders *self, FbCandidate *const *candidates, guint n, guint *which, GError **error)
{
  g_autoptr (GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new (&self->lock);

  while (!g_cancellable_set_error_if_cancelled (self->request->cancellable, error)) {
    g_hash_table_foreach_remove (self->jobs, collect, NULL);
    for (*which = 0; *which < n; ++*which)
      if (!g_hash_table_contains (self->jobs, candidates[*which]))
        return TRUE;
    if (!g_hash_table_size (self->jobs))
      return TRUE;
    g_cond_wait_until (&self->changed, &self->lock, g_get_monotonic_time () + POLL_US);
  }
  return FALSE;
}

gboolean
fb_builders_wait (FbBuilders *self, FbCandidate *candidate, GError **error)
{
  guint which;

  return wait_for (self, &candidate, candidate != NULL, &which, error);
}

FbCandidate *
fb_builders_wait_any (FbBuilders *self, const GPtrArray *candidates, GError **error)
{
  guint which = 0;

  return wait_for (self, (FbCandidate **)candidates->pdata, candidates->len, &which, error)
           ? candidates->pdata[which]
           : NULL;
}

gboolean
fb_builders_hold (FbBuilders *self, const FbCandidate *candidate)
{
  g_autoptr (GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new (&self->lock);

  return g_hash_table_contains (self->jobs, candidate);
}

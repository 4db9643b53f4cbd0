#include "worker/server/watchdog.h"

#include "base/error.h"
#include "base/json.h"
#include "worker/protocol/lock.h"

#include <time.h>
#include <unistd.h>

/* Less than this share of one core is no sign of life: the driver's threads poll. */
#define IDLE_SHARE 0.005

struct _FbWatchdog {
  FbSender *sender;
  GThread *thread;
  GMutex lock;
  GCond stopped;
  gboolean is_stopping, is_busy;
  GCancellable *cancellable;
  GHashTable *trials; /* the tick at which each was opened */
  int now, cancelled_ticks, stalled_ticks;
};

static double
read_clock (clockid_t clock)
{
  struct timespec time = { 0 };
  clock_gettime (clock, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static gboolean
is_overdue (gpointer trial, gpointer opened, gpointer data)
{
  const FbWatchdog *dog = data;
  return dog->now - GPOINTER_TO_INT (opened) > FB_TICKS_TO_HANG;
}

static void
check (FbWatchdog *dog, gboolean has_worked)
{
  dog->now++;
  if (!dog->is_busy)
    return;
  dog->stalled_ticks = has_worked ? 0 : dog->stalled_ticks + 1;
  dog->cancelled_ticks += g_cancellable_is_cancelled (dog->cancellable);

  if (dog->cancelled_ticks > FB_TICKS_TO_CANCEL)
    _exit (FB_EXIT_UNCANCELLED);
  if (dog->stalled_ticks > FB_TICKS_TO_HANG || g_hash_table_find (dog->trials, is_overdue, dog))
    _exit (FB_EXIT_HUNG);
}

static gpointer
watch (gpointer data)
{
  FbWatchdog *dog = data;
  gint64 tick = fb_tick_milliseconds () * G_TIME_SPAN_MILLISECOND;
  double used_before = 0;

  g_mutex_lock (&dog->lock);
  while (!dog->is_stopping) {
    if (g_cond_wait_until (&dog->stopped, &dog->lock, g_get_monotonic_time () + tick))
      continue;

    double used = read_clock (CLOCK_PROCESS_CPUTIME_ID) - read_clock (CLOCK_THREAD_CPUTIME_ID);
    check (dog, used - used_before > IDLE_SHARE * (double)tick / G_USEC_PER_SEC);
    used_before = used;

    g_mutex_unlock (&dog->lock);
    fb_sender_send (dog->sender, "pulse", json_object_new (), NULL);
    g_mutex_lock (&dog->lock);
  }
  g_mutex_unlock (&dog->lock);
  return NULL;
}

FbWatchdog *
fb_watchdog_new (FbSender *sender)
{
  FbWatchdog *dog = g_new0 (FbWatchdog, 1);

  dog->sender = sender;
  dog->trials = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  /* So that no trial opens at tick 0, which the table could not tell from none. */
  dog->now = 1;
  g_mutex_init (&dog->lock);
  g_cond_init (&dog->stopped);
  dog->thread = g_thread_new ("watchdog", watch, dog);
  return dog;
}

void
fb_watchdog_free (FbWatchdog *dog)
{
  g_mutex_lock (&dog->lock);
  dog->is_stopping = TRUE;
  g_cond_signal (&dog->stopped);
  g_mutex_unlock (&dog->lock);
  g_thread_join (dog->thread);
  g_hash_table_unref (dog->trials);
  g_mutex_clear (&dog->lock);
  g_cond_clear (&dog->stopped);
  g_free (dog);
}

void
fb_watchdog_enter (FbWatchdog *dog, GCancellable *cancellable)
{
  FB_LOCK (&dog->lock);

  dog->is_busy = TRUE;
  dog->cancelled_ticks = dog->stalled_ticks = 0;
  g_set_object (&dog->cancellable, cancellable);
}

void
fb_watchdog_leave (FbWatchdog *dog)
{
  FB_LOCK (&dog->lock);

  dog->is_busy = FALSE;
  g_clear_object (&dog->cancellable);
}

void
fb_watchdog_note_trial (FbWatchdog *dog, const char *trial, gboolean open)
{
  g_mutex_lock (&dog->lock);
  if (open)
    g_hash_table_insert (dog->trials, g_strdup (trial), GINT_TO_POINTER (dog->now));
  else
    g_hash_table_remove (dog->trials, trial);
  g_mutex_unlock (&dog->lock);
  fb_sender_send (
    dog->sender, "trial",
    fb_json_object ("name", fb_json_string (trial), "open", fb_json_bool (open), NULL), NULL);
}

void
fb_exit_if_device_lost (const GError *error)
{
  if (g_error_matches (error, FB_ERROR, FB_ERROR_DEVICE_LOST)) {
    g_printerr ("%s\n", error->message);
    _exit (FB_EXIT_DEVICE_LOST);
  }
}

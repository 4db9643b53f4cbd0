#include "background.h"

#include <gio/gio.h>

#define ENTRIES_AT_A_TIME 500

typedef struct {
  FbJobFunc work, done;
  gpointer job;
} Call;

static void
on_thread (GTask *task, gpointer application, gpointer data, GCancellable *cancellable)
{
  Call *call = data;

  call->work (call->job);
  g_task_return_boolean (task, TRUE);
}

static void
on_done (GObject *application, GAsyncResult *result, gpointer data)
{
  Call *call = data;

  call->done (call->job);
  g_application_release (G_APPLICATION (application));
}

void
fb_in_background (FbJobFunc work, FbJobFunc done, gpointer job)
{
  Call *call = g_memdup2 (&(Call){ work, done, job }, sizeof (Call));
  g_autoptr (GTask) task = g_task_new (g_application_get_default (), NULL, on_done, call);

  g_application_hold (g_application_get_default ());
  g_task_set_task_data (task, call, g_free);
  g_task_run_in_thread (task, on_thread);
}

void
fb_in_background_if (gboolean slow, FbJobFunc work, FbJobFunc done, gpointer job)
{
  if (slow) {
    fb_in_background (work, done, job);
  } else {
    work (job);
    done (job);
  }
}

static gboolean
free_some (gpointer data)
{
  GPtrArray *array = data;

  g_ptr_array_set_size (array, MAX ((int)array->len - ENTRIES_AT_A_TIME, 0));
  return array->len > 0;
}

/* By a timer, since an idle may never run while a spinner turns. */
void
fb_free_gradually (GPtrArray *array)
{
  if (free_some (array))
    g_timeout_add_full (G_PRIORITY_DEFAULT, 10, free_some, array,
                        (GDestroyNotify)g_ptr_array_unref);
  else
    g_ptr_array_unref (array);
}

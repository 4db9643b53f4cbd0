#include "quantize/measurement.h"

#include "background.h"
#include "graph/file.h"
#include "run/control.h"

static void
model_clear (FbModel *model)
{
  g_free (model->text);
  g_free (model->folder);
  g_ptr_array_unref (model->products);
}

void
fb_model_unref (FbModel *model)
{
  g_atomic_rc_box_release_full (model, (GDestroyNotify)model_clear);
}

typedef struct {
  FbSnapshot *snapshot;
  FbModel *model;
  GCancellable *cancellable;
  FbModelRead done;
  gpointer data;
} Reading;

static void
read_model (gpointer job)
{
  const Reading *reading = job;
  FbModel *model = reading->model;

  model->text = fb_snapshot_format (reading->snapshot);

  /* A file of weights may have gone since the window looked. */
  g_autoptr (FbGraph) graph = fb_graph_parse (model->text, -1, model->folder, NULL);
  model->products =
    graph && !fb_graph_has_errors (graph) ? fb_products_list (graph) : g_ptr_array_new ();
}

static void
on_read (gpointer job)
{
  g_autofree Reading *reading = job;

  if (g_cancellable_is_cancelled (reading->cancellable))
    fb_model_unref (reading->model);
  else
    reading->done (reading->model, reading->data);
  fb_snapshot_free (reading->snapshot);
  g_object_unref (reading->cancellable);
}

void
fb_model_read (FbGraph *graph, GCancellable *cancellable, FbModelRead done, gpointer data)
{
  Reading reading = { fb_graph_snapshot (graph, NULL), g_atomic_rc_box_new0 (FbModel),
                      g_object_ref (cancellable), done, data };

  reading.model->folder = g_strdup (fb_graph_get_folder (graph));
  fb_in_background (read_model, on_read, g_memdup2 (&reading, sizeof reading));
}

typedef struct {
  FbModel *model;
  char *device, *via;
  FbSearch search; /* as the caller gave it, with references of its own */
  FbMeasured done;
  JsonObject *report;
  GError *error;
} Measuring;

typedef struct {
  FbSearch search; /* for its callback and its cancellable */
  char *text;
  double fraction;
  JsonObject *report;
} News;

static gboolean
deliver (gpointer data)
{
  g_autofree News *news = data;

  if (g_cancellable_is_cancelled (news->search.cancellable))
    json_object_unref (news->report);
  else
    news->search.progress (news->text, news->fraction, news->report, news->search.data);
  g_object_unref (news->search.cancellable);
  g_free (news->text);
  return G_SOURCE_REMOVE;
}

/* At the priority of the job's end, which so comes after it. */
static void
post (const char *text, double fraction, JsonObject *report, gpointer job)
{
  News news = { ((Measuring *)job)->search, g_strdup (text), fraction, report };

  g_object_ref (news.search.cancellable);
  g_idle_add_full (G_PRIORITY_DEFAULT, deliver, g_memdup2 (&news, sizeof news), NULL);
}

static void
measure (gpointer job)
{
  Measuring *self = job;
  g_autoptr (GMainContext) context = g_main_context_new ();
  g_autoptr (FbGraph) graph =
    fb_graph_parse (self->model->text, -1, self->model->folder, &self->error);
  FbSearch search = self->search;

  if (!graph || g_cancellable_is_cancelled (search.cancellable))
    return;
  search.graph = graph;
  search.progress = post;
  search.data = self;
  g_main_context_push_thread_default (context);

  FbClient *client = fb_client_new (self->device, self->via);
  self->report = fb_search_run (&search, client, &self->error);
  g_object_run_dispose (G_OBJECT (client));
  g_object_unref (client);
  while (g_main_context_iteration (context, FALSE))
    continue;
  g_main_context_pop_thread_default (context);
}

static void
on_measured (gpointer job)
{
  g_autofree Measuring *self = job;

  if (!g_cancellable_is_cancelled (self->search.cancellable))
    self->done (self->report, self->error, self->search.data);
  g_clear_pointer (&self->report, json_object_unref);
  g_clear_error (&self->error);
  g_ptr_array_unref (self->search.products);
  g_object_unref (self->search.cancellable);
  fb_model_unref (self->model);
  g_free (self->device);
  g_free (self->via);
}

void
fb_model_measure (FbModel *model, FbRunner *runner, FbSearch search, FbMeasured done)
{
  FbJob job = fb_runner_make_job (runner, NULL, NULL);

  search.engines = job.engines;
  search.effort = job.effort;
  g_ptr_array_ref (search.products);
  g_object_ref (search.cancellable);

  Measuring self = { g_atomic_rc_box_acquire (model), g_strdup (fb_runner_get_device (runner)),
                     g_strdup (fb_runner_get_via (runner)), search, done };
  fb_in_background (measure, on_measured, g_memdup2 (&self, sizeof self));
}

#include "worker/sweep/sweep.h"

#include "base/error.h"
#include "graph/edit.h"
#include "graph/file.h"
#include "graph/override.h"
#include "worker/client/client.h"
#include "worker/protocol/protocol.h"
#include "worker/sweep/sweep-points.h"

#define NO_POINT (-1)
/* A point that kills each worker it meets must stay with one, whose client then gives it up. */
#define MAX_MOVES 2

typedef struct {
  FbSweep *sweep;
  FbClient *client; /* NULL once it is of no more use */
  int index;
  gboolean is_held_back, has_own_ordinal;
  int point;
} Worker;

struct _FbSweep {
  GObject parent;
  FbJob job;
  char *folder, *device, *via;
  FbGraph *graph; /* NULL, with @error, if the job's text is no graph */
  JsonObject *dims;
  JsonArray *points;
  guint8 *moves; /* for each point */
  guint next, n_done;
  GArray *returned; /* of int: points whose worker failed */
  GPtrArray *workers;
  GSource *step;
  gboolean has_finished;
  char *status;
  GError *error, *worker_error;
};

G_DEFINE_FINAL_TYPE (FbSweep, fb_sweep, G_TYPE_OBJECT)

static gboolean step (gpointer data);

/* All decisions are made in one place, outside the clients' signals. */
static void
schedule (FbSweep *self)
{
  if (self->step || self->has_finished)
    return;
  self->step = g_idle_source_new ();
  g_source_set_priority (self->step, G_PRIORITY_DEFAULT);
  g_source_set_callback (self->step, step, self, NULL);
  g_source_attach (self->step, g_main_context_get_thread_default ());
}

static void
end_point (FbSweep *self, int point, JsonObject *report, JsonObject *device)
{
  fb_sweep_end_point (json_array_get_object_element (self->points, point), report, device);
  self->n_done++;
  schedule (self);
}

static void
on_report (FbClient *client, JsonObject *report, gboolean final, gpointer data)
{
  Worker *worker = data;

  if (!final || worker->point == NO_POINT || fb_client_get_state (client) == FB_CLIENT_FAILED)
    return;
  end_point (worker->sweep, worker->point, report, fb_client_get_device (client));
  worker->point = NO_POINT;
}

static void
on_changed (FbClient *client, gpointer data)
{
  FbSweep *self = ((Worker *)data)->sweep;
  FbClientState state = fb_client_get_state (client);

  schedule (self);
  if (state == FB_CLIENT_QUEUED || state == FB_CLIENT_LOST)
    g_signal_emit_by_name (self, "notice", fb_client_get_status (client));
}

static void
retire (Worker *worker)
{
  if (worker->point != NO_POINT)
    g_array_append_val (worker->sweep->returned, worker->point);
  worker->point = NO_POINT;
  if (worker->client)
    g_object_run_dispose (G_OBJECT (worker->client));
  g_clear_object (&worker->client);
}

static void
hire (Worker *worker, const char *device)
{
  worker->client = fb_client_new (device, worker->sweep->via);
  g_signal_connect (worker->client, "report", G_CALLBACK (on_report), worker);
  g_signal_connect (worker->client, "changed", G_CALLBACK (on_changed), worker);
}

static gboolean
is_ready (const Worker *worker)
{
  return worker->client && fb_client_get_state (worker->client) == FB_CLIENT_READY;
}

static const char *
gpu_of (const Worker *worker)
{
  return is_ready (worker)
           ? fb_json_get_string (fb_client_get_device (worker->client), "uuid", NULL)
           : NULL;
}

static gboolean
shares_gpu (const Worker *worker)
{
  const char *gpu = gpu_of (worker);

  FB_EACH (Worker, other, worker->sweep->workers)
    if (gpu && other->index < worker->index && g_strcmp0 (gpu, gpu_of (other)) == 0)
      return TRUE;
  return FALSE;
}

static void
move_to_own_gpu (Worker *worker)
{
  g_autofree char *device = g_strdup_printf ("cuda:%d", worker->index);
  gboolean may_move =
    !worker->has_own_ordinal && g_ascii_strncasecmp (worker->sweep->device, "cuda:", 5) != 0;

  retire (worker);
  worker->has_own_ordinal = TRUE;
  if (may_move)
    hire (worker, device);
}

/* Here the first worker shows whether there is a GPU, and the others then start on one each. Behind
 * a launcher they all start at once, since Slurm gives each job a GPU that it calls the first, and
 * those that turn out to share one move on. */
static void
review (Worker *worker)
{
  FbSweep *self = worker->sweep;
  const Worker *first = self->workers->pdata[0];

  if (worker->is_held_back && is_ready (first)) {
    worker->is_held_back = FALSE;
    if (gpu_of (first))
      move_to_own_gpu (worker);
    else
      hire (worker, self->device);
  } else if (worker->client && fb_client_get_state (worker->client) == FB_CLIENT_FAILED) {
    if (!worker->has_own_ordinal) {
      g_clear_error (&self->worker_error);
      fb_fail (&self->worker_error, FB_ERROR_DEVICE, "%s", fb_client_get_status (worker->client));
    }
    retire (worker);
  } else if (shares_gpu (worker)) {
    move_to_own_gpu (worker);
  }
}

static int
take_point (FbSweep *self)
{
  if (self->returned->len > 0) {
    int point = g_array_index (self->returned, int, 0);
    g_array_remove_index (self->returned, 0);
    return point;
  }
  if (self->next < fb_json_length (self->points))
    return (int)self->next++;

  FB_EACH (Worker, lost, self->workers)
    if (lost->point != NO_POINT && !is_ready (lost) && self->moves[lost->point] < MAX_MOVES) {
      int point = lost->point;
      self->moves[point]++;
      lost->point = NO_POINT;
      fb_client_cancel (lost->client);
      return point;
    }
  return NO_POINT;
}

static void
give_point (Worker *worker, int point)
{
  FbSweep *self = worker->sweep;

  fb_graph_begin (self->graph, "Sweep", NULL);
  FB_JSON_EACH_MEMBER (
    name, value, fb_json_get_object (json_array_get_object_element (self->points, point), "dims"))
    fb_graph_set_dim (self->graph, name, json_node_copy (value), NULL);
  fb_graph_end (self->graph);
  fb_graph_clear_history (self->graph);

  if (fb_graph_has_errors (self->graph)) {
    g_autoptr (JsonObject) report = fb_graph_report (self->graph);
    end_point (self, point, report, NULL);
    return;
  }

  g_autofree char *text = fb_graph_serialize (self->graph);
  FbJob job = self->job;
  job.graph = text;
  worker->point = point;
  fb_client_run (worker->client, &job);
}

static void
set_status (FbSweep *self, char *status)
{
  g_free (self->status);
  self->status = status;
}

static void
stop (FbSweep *self)
{
  self->has_finished = TRUE;
  if (self->step)
    g_source_destroy (self->step);
  g_clear_pointer (&self->step, g_source_unref);
  FB_EACH (Worker, worker, self->workers)
    retire (worker);
}

static void
finish (FbSweep *self, const char *how)
{
  stop (self);
  if (self->error) {
    g_autoptr (JsonObject) report = fb_report_new_failed (self->error);
    FB_JSON_EACH_OBJECT (point, self->points)
      if (fb_json_get_bool (point, "pending", FALSE))
        fb_sweep_end_point (point, report, NULL);
  }
  set_status (self, self->error ? g_strdup (self->error->message)
                                : g_strdup_printf ("%s %u of %u points.", how, self->n_done,
                                                   fb_json_length (self->points)));
  g_signal_emit_by_name (self, "changed");
  g_signal_emit_by_name (self, "finished");
}

static gboolean
step (gpointer data)
{
  g_autoptr (FbSweep) self = g_object_ref (data);
  FbClient *waiting = NULL;
  int n_ready = 0;

  g_clear_pointer (&self->step, g_source_unref);
  FB_EACH (Worker, worker, self->workers)
    review (worker);
  FB_EACH (Worker, worker, self->workers) {
    int point = is_ready (worker) && worker->point == NO_POINT ? take_point (self) : NO_POINT;
    if (point != NO_POINT)
      give_point (worker, point);
    n_ready += is_ready (worker);
    waiting = worker->client ? worker->client : waiting;
  }

  guint total = fb_json_length (self->points);
  if (self->n_done < total && !waiting && !self->error)
    self->error = g_steal_pointer (&self->worker_error);
  if (self->n_done == total || !waiting) {
    finish (self, "Ran");
    return G_SOURCE_REMOVE;
  }
  set_status (self, n_ready == 0   ? g_strdup (fb_client_get_status (waiting))
                    : n_ready == 1 ? g_strdup_printf ("Point %u of %u", self->n_done + 1, total)
                                   : g_strdup_printf ("Point %u of %u, on %d workers",
                                                      self->n_done + 1, total, n_ready));
  g_signal_emit_by_name (self, "changed");
  return G_SOURCE_REMOVE;
}

FbSweep *
fb_sweep_new (const FbJob *job, const char *device, const char *via)
{
  FbSweep *self = g_object_new (FB_TYPE_SWEEP, NULL);

  self->folder = g_strdup (job->folder);
  self->job = (FbJob){ .folder = self->folder,
                       .engines = job->engines,
                       .effort = job->effort,
                       .verify = job->verify,
                       .strict = TRUE };
  self->device = g_strdup (device ? device : "auto");
  self->via = g_strdup (via);
  self->graph = fb_graph_parse (job->graph, -1, job->folder, &self->error);
  return self;
}

gboolean
fb_sweep_add_dim (FbSweep *self, const char *name, const char *values, GError **error)
{
  g_autoptr (JsonArray) parsed = fb_sweep_parse_values (values, error);
  g_autofree char *trial = g_strconcat (name, "=1", NULL);
  guint64 total = fb_json_length (parsed);

  if (!parsed) {
    g_prefix_error (error, "%s: ", name);
    return FALSE;
  }
  if (self->graph && !fb_graph_override_dim (self->graph, trial, error))
    return FALSE;
  if (fb_json_get (self->dims, name))
    return fb_fail (error, FB_ERROR_USAGE, "%s is swept twice. Give all its values in one list.",
                    name);
  FB_JSON_EACH_MEMBER (other, node, self->dims)
    total *= fb_json_length (fb_json_as_array (node));
  if (total > FB_MAX_SWEEP_POINTS)
    return fb_fail (error, FB_ERROR_USAGE, "A sweep may have 100,000 points at most.");

  json_object_set_array_member (self->dims, name, g_steal_pointer (&parsed));
  json_array_unref (self->points);
  self->points = fb_sweep_make_points (self->dims);
  return TRUE;
}

void
fb_sweep_start (FbSweep *self, int n_workers)
{
  guint total = fb_json_length (self->points);

  g_return_if_fail (!self->moves);
  self->moves = g_new0 (guint8, total);
  for (int i = 0; self->graph && i < CLAMP (n_workers, 1, (int)total); i++) {
    Worker *worker = g_new (Worker, 1);
    *worker = (Worker){ .sweep = self, .index = i, .point = NO_POINT };
    worker->is_held_back = i > 0 && !self->via;
    g_ptr_array_add (self->workers, worker);
    if (!worker->is_held_back)
      hire (worker, self->device);
  }
  schedule (self);
}

void
fb_sweep_cancel (FbSweep *self)
{
  g_autoptr (FbSweep) kept = g_object_ref (self);

  if (!self->has_finished)
    finish (kept, "Cancelled after");
}

JsonArray *
fb_sweep_get_points (FbSweep *self)
{
  return self->points;
}

guint
fb_sweep_count_done (FbSweep *self)
{
  return self->n_done;
}

const char *
fb_sweep_get_status (FbSweep *self)
{
  return self->status;
}

const GError *
fb_sweep_get_error (FbSweep *self)
{
  return self->error;
}

char *
fb_sweep_format_csv (FbSweep *self)
{
  return fb_sweep_points_to_csv (self->points);
}

static void
fb_sweep_finalize (GObject *object)
{
  FbSweep *self = FB_SWEEP (object);

  stop (self);
  g_ptr_array_unref (self->workers);
  g_array_unref (self->returned);
  json_array_unref (self->points);
  json_object_unref (self->dims);
  g_clear_object (&self->graph);
  g_clear_error (&self->error);
  g_clear_error (&self->worker_error);
  g_free (self->moves);
  g_free (self->folder);
  g_free (self->device);
  g_free (self->via);
  g_free (self->status);
  G_OBJECT_CLASS (fb_sweep_parent_class)->finalize (object);
}

static void
fb_sweep_class_init (FbSweepClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = fb_sweep_finalize;
  g_signal_new ("changed", FB_TYPE_SWEEP, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 0);
  g_signal_new ("notice", FB_TYPE_SWEEP, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 1,
                G_TYPE_STRING);
  g_signal_new ("finished", FB_TYPE_SWEEP, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 0);
}

static void
fb_sweep_init (FbSweep *self)
{
  self->dims = json_object_new ();
  self->points = fb_sweep_make_points (self->dims);
  self->returned = g_array_new (FALSE, FALSE, sizeof (int));
  self->workers = g_ptr_array_new_with_free_func (g_free);
  self->status = g_strdup ("Starting…");
}

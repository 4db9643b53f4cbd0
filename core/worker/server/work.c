#include "worker/server/work.h"

#include "base/error.h"
#include "graph/expand.h"
#include "graph/file.h"
#include "graph/flatten.h"
#include "graph/gradients.h"
#include "worker/protocol/upload.h"
#include "worker/server/store.h"

FbWork *
fb_work_new (FbMessage *message)
{
  FbWork *work = g_atomic_rc_box_new0 (FbWork);

  work->id = fb_json_get_int (message->head, "job", 0);
  work->message = message;
  fb_job_from_json (&work->job, message->head);
  g_mutex_init (&work->lock);
  return work;
}

FbWork *
fb_work_ref (FbWork *work)
{
  return g_atomic_rc_box_acquire (work);
}

static void
work_clear (FbWork *work)
{
  fb_message_free (work->message);
  g_clear_object (&work->graph);
  g_mutex_clear (&work->lock);
}

void
fb_work_unref (FbWork *work)
{
  g_atomic_rc_box_release_full (work, (GDestroyNotify)work_clear);
}

/* The graph's text, with the paths of the copies that the client has sent. */
static char *
redirect_files (const FbWork *work, const char *text, gsize size, JsonObject *files, GError **error)
{
  g_autoptr (JsonObject) graph = fb_json_parse_object (text, (gssize)size, error);
  g_autoptr (GPtrArray) fills = fb_list_file_fills (graph);

  FB_EACH (JsonObject, fill, fills) {
    g_autofree char *key = g_strdup (fb_find_key (fill, "path"));
    g_autoptr (GError) problem = NULL;
    char *path = fb_store_resolve (files, fb_json_get_string (fill, key, ""), &problem);

    /* A file that the client lacks is one input's error, which it shows itself. */
    if (problem && (work->job.strict || problem->code == FB_ERROR_DEVICE)) {
      g_propagate_error (error, g_steal_pointer (&problem));
      return NULL;
    }
    fb_json_set (fill, key, fb_json_take_string (path));
  }
  return graph ? fb_json_format_object (graph, FB_JSON_LINE) : NULL;
}

static FbGraph *
parse (const FbWork *work, GError **error)
{
  JsonObject *files = fb_json_get_object (work->message->head, "files");
  gsize size = 0;
  const char *text = g_bytes_get_data (work->message->payload, &size);

  if (!text || !files)
    return fb_graph_parse (text ? text : "", (gssize)size, work->job.folder, error);

  g_autofree char *redirected = redirect_files (work, text, size, files, error);
  return redirected ? fb_graph_parse (redirected, -1, work->job.folder, error) : NULL;
}

FbGraph *
fb_work_lock_document (FbWork *work, GError **error)
{
  g_mutex_lock (&work->lock);
  if (!work->graph) {
    work->graph = parse (work, error);
    if (work->graph && work->job.grad
        && !fb_graph_add_gradients (work->graph, work->job.grad, error))
      g_clear_object (&work->graph);
  }

  FbGraph *graph = work->graph;
  if (!graph)
    g_mutex_unlock (&work->lock);
  return graph;
}

FbGraph *
fb_work_lock (FbWork *work, GError **error)
{
  FbGraph *graph = fb_work_lock_document (work, error);

  return graph ? fb_graph_get_flat (graph) : NULL;
}

void
fb_work_unlock (FbWork *work)
{
  g_mutex_unlock (&work->lock);
}

FbProgram *
fb_work_expand (FbWork *work, const char *const *wires, GError **error)
{
  FbGraph *graph = fb_work_lock_document (work, error);
  FbProgram *program = NULL;

  if (!graph)
    return NULL;
  if (wires)
    program = fb_graph_expand_ports (graph, wires, error);
  else if (!work->job.strict || fb_graph_check (graph, error))
    program = fb_graph_expand (graph, error);
  fb_work_unlock (work);
  return program;
}

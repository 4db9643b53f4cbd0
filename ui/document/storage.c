/* A document's file: opening, reloading and saving. */
#include "background.h"
#include "document/arrange.h"
#include "document/document-private.h"
#include "graph/file.h"

typedef struct {
  FbDocument *document;
  GFile *file;
  FbGraph *graph;
  GError *error;
  guint n_changes; /* of the document, as a reload began */
  FbSnapshot *snapshot;
  FbSaved saved;
  gpointer data;
} Job;

static Job *
job_new (FbDocument *document, GFile *file)
{
  Job *job = g_new0 (Job, 1);

  job->document = g_object_ref (document);
  job->file = g_object_ref (file);
  return job;
}

static void
job_free (Job *job)
{
  g_clear_pointer (&job->snapshot, fb_snapshot_free);
  g_clear_object (&job->graph);
  g_clear_error (&job->error);
  g_object_unref (job->file);
  g_object_unref (job->document);
  g_free (job);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Job, job_free)

static void
on_file_changed (gpointer data)
{
  FbDocument *self = data;

  if (self->saving)
    return;
  if (self->modified)
    g_signal_emit_by_name (self, "conflict");
  else
    fb_document_reload (self);
}

static void
set_file (FbDocument *self, GFile *file)
{
  g_autofree char *base = g_filename_display_basename (g_file_peek_path (file));
  const char *suffix = g_str_has_suffix (base, ".fuse.json") ? ".fuse.json"
                       : g_str_has_suffix (base, ".json")    ? ".json"
                                                             : "";

  g_set_object (&self->file, file);
  g_free (self->name);
  self->name = g_strndup (base, strlen (base) - strlen (suffix));
  g_clear_pointer (&self->watch, fb_watch_free);
  self->watch = fb_watch_new (file, on_file_changed, self);
  g_object_notify (G_OBJECT (self), "file");
  g_object_notify (G_OBJECT (self), "name");
}

void
fb_document_watch (FbDocument *self)
{
  if (self->watch)
    fb_watch_start (self->watch);
}

static gboolean
check_local (GFile *file, GError **error)
{
  if (!g_file_peek_path (file))
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_NOT_SUPPORTED,
                         "Graphs must lie in a local or mounted folder.");
  return g_file_peek_path (file) != NULL;
}

static FbGraph *
read_graph (GFile *file, GError **error)
{
  FbGraph *graph = fb_graph_load (g_file_peek_path (file), error);

  if (graph) {
    fb_arrange_all_unplaced (graph);
    fb_graph_clear_history (graph);
  }
  return graph;
}

FbDocument *
fb_document_open (GFile *file, GError **error)
{
  g_autoptr (FbDocument) self = fb_document_new ();
  FbGraph *graph;

  if (!check_local (file, error))
    return NULL;
  /* First, so that a change during the reading is noticed. */
  set_file (self, file);
  if (!(graph = read_graph (file, error)))
    return NULL;
  fb_document_replace_graph (self, graph);
  return g_steal_pointer (&self);
}

FbDocument *
fb_document_new_restored (FbGraph *graph, const char *name, GFile *file)
{
  FbDocument *self = fb_document_new_for_graph (graph, name);

  if (file)
    set_file (self, file);
  fb_graph_set_modified (graph, TRUE);
  fb_document_update_modified (self);
  return self;
}

static void
read_again (gpointer data)
{
  Job *job = data;

  job->graph = read_graph (job->file, &job->error);
}

static void
on_read_again (gpointer data)
{
  g_autoptr (Job) job = data;
  FbDocument *self = job->document;

  if (self->reload != job)
    return;
  self->reload = NULL;
  if (job->error)
    fb_document_notice (self, "The file changed, but cannot be read: %s", job->error->message);
  else if (self->modified && self->n_changes != job->n_changes)
    g_signal_emit_by_name (self, "conflict");
  else
    fb_document_replace_graph (self, g_steal_pointer (&job->graph));
}

void
fb_document_reload (FbDocument *self)
{
  Job *job = job_new (self, self->file);

  job->n_changes = self->n_changes;
  self->reload = job;
  fb_in_background (read_again, on_read_again, job);
}

static void
write_file (gpointer data)
{
  Job *job = data;

  if (check_local (job->file, &job->error))
    fb_snapshot_write (job->snapshot, &job->error);
}

static void
on_written (gpointer data)
{
  g_autoptr (Job) job = data;
  FbDocument *self = job->document;

  self->saving = FALSE;
  if (!job->error) {
    fb_graph_mark_saved (job->graph, job->snapshot);
    set_file (self, job->file);
    fb_document_watch (self);
    fb_document_update_modified (self);
  }
  job->saved (job->data, job->error);
}

void
fb_document_save (FbDocument *self, GFile *file, FbSaved saved, gpointer data)
{
  Job *job;

  g_return_if_fail (!self->saving);

  job = job_new (self, file);
  job->graph = g_object_ref (self->graph);
  job->snapshot = fb_graph_snapshot (self->graph, g_file_peek_path (file));
  job->saved = saved;
  job->data = data;
  self->saving = TRUE;
  self->reload = NULL;
  fb_in_background (write_file, on_written, job);
}

gboolean
fb_document_is_saving (FbDocument *self)
{
  return self->saving;
}

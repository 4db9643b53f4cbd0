/* Opening a PyTorch or ONNX model: it is imported to a graph file, which then opens as any does. */
#include "actions.h"
#include "background.h"
#include "document/recent.h"
#include "interop/import-model.h"

#include <glib/gstdio.h>
#include <unistd.h>

/* An import that ends sooner needs no dialog. */
#define PATIENCE_MS 250
#define REFRESH_MS 50
#define PROGRESS_STEPS 10000
#define MAX_NOTICE 100

typedef struct {
  FbWindow *window;
  char *path, *graph_path;
  GCancellable *cancellable;
  AdwMessageDialog *dialog;
  GtkProgressBar *bar;
  gint64 start;
  guint timer;

  /* Written by the thread. */
  const char *text;
  int steps;
  FbImportedModel *imported;
  FbDocument *document;
  GError *error;
} Job;

/* Beside the model if that folder can be written, and never in the place of an earlier import,
 * which may have been edited since. */
static char *
choose_graph_path (const char *model)
{
  g_autofree char *beside = g_path_get_dirname (model), *name = g_filename_display_basename (model);
  g_autofree char *own = g_build_filename (g_get_user_data_dir (), "fuseboard", "models", NULL);
  const char *folder = g_access (beside, W_OK) == 0 ? beside : own;
  char *dot = strrchr (name, '.');

  if (dot && dot != name)
    *dot = '\0';
  g_mkdir_with_parents (folder, 0700);
  for (int number = 1;; number++) {
    g_autofree char *path = number == 1
                              ? g_strdup_printf ("%s/%s.fuse.json", folder, name)
                              : g_strdup_printf ("%s/%s-%d.fuse.json", folder, name, number);
    g_autofree char *weights = fb_model_import_weights_path (path);

    if (!g_file_test (path, G_FILE_TEST_EXISTS) && !g_file_test (weights, G_FILE_TEST_EXISTS))
      return g_steal_pointer (&path);
  }
}

static void
note_progress (const char *text, double fraction, gpointer data)
{
  Job *job = data;

  g_atomic_pointer_set (&job->text, text);
  g_atomic_int_set (&job->steps, (int)(fraction * PROGRESS_STEPS));
}

static void
import (gpointer data)
{
  Job *job = data;

  job->graph_path = choose_graph_path (job->path);
  job->imported = fb_import_model (
    &(FbModelImport){ job->path, job->graph_path, NULL, job->cancellable, note_progress, job },
    &job->error);
  if (job->imported) {
    g_autoptr (GFile) file = g_file_new_for_path (job->graph_path);

    job->document = fb_document_open (file, &job->error);
  }
}

static void
show_dialog (Job *job)
{
  g_autofree char *name = g_filename_display_basename (job->path);
  g_autofree char *heading = g_strdup_printf ("Importing “%s”", name);

  job->dialog = g_object_ref (fb_interop_dialog_new (job->window, heading, NULL, NULL));
  job->bar = g_object_ref_sink (g_object_new (GTK_TYPE_PROGRESS_BAR, "show-text", TRUE, NULL));
  adw_message_dialog_set_response_label (job->dialog, "close", "_Cancel");
  adw_message_dialog_set_extra_child (job->dialog, GTK_WIDGET (job->bar));
  g_signal_connect_object (job->dialog, "response", G_CALLBACK (g_cancellable_cancel),
                           job->cancellable, G_CONNECT_SWAPPED);
  gtk_window_present (GTK_WINDOW (job->dialog));
}

static gboolean
refresh (gpointer data)
{
  Job *job = data;

  if (fb_window_is_closed (job->window))
    g_cancellable_cancel (job->cancellable);
  else if (!job->dialog
           && g_get_monotonic_time () - job->start > PATIENCE_MS * G_TIME_SPAN_MILLISECOND)
    show_dialog (job);
  if (job->bar) {
    gtk_progress_bar_set_text (job->bar, g_atomic_pointer_get (&job->text));
    gtk_progress_bar_set_fraction (job->bar,
                                   (double)g_atomic_int_get (&job->steps) / PROGRESS_STEPS);
  }
  return G_SOURCE_CONTINUE;
}

static void
show_imported (Job *job)
{
  g_autofree char *shown = g_filename_display_name (job->graph_path);
  GPtrArray *diagnostics = job->imported->diagnostics;
  gboolean is_whole = TRUE;

  fb_window_open_document (job->window, job->document);
  fb_recent_add (fb_document_get_file (job->document));
  FB_EACH (FbDiagnostic, diagnostic, diagnostics)
    is_whole &= diagnostic->severity != FB_SEVERITY_ERROR;

  /* Most ONNX files draw one, for their dimensions, and that is not worth a dialog. */
  const char *only =
    is_whole && diagnostics->len == 1 ? ((FbDiagnostic *)diagnostics->pdata[0])->message : NULL;
  if (only && strlen (only) <= MAX_NOTICE) {
    fb_document_notice (job->document, "Imported. %s", only);
    return;
  }
  fb_document_notice (job->document, "Imported to %s", shown);
  if (diagnostics->len > 0)
    fb_interop_show_warnings (job->window, job->document,
                              is_whole ? "Imported, With Warnings" : "Some Ops Were Not Imported",
                              diagnostics);
}

/* Both names were free, so nothing older is lost. */
static void
discard (const Job *job)
{
  g_unlink (job->graph_path);
  if (job->imported->weights_path)
    g_unlink (job->imported->weights_path);
}

static void
on_imported (gpointer data)
{
  g_autofree Job *job = data;
  gboolean is_wanted =
    !fb_window_is_closed (job->window) && !g_cancellable_is_cancelled (job->cancellable);

  g_source_remove (job->timer);
  if (job->dialog)
    gtk_window_destroy (GTK_WINDOW (job->dialog));
  if (is_wanted && job->document)
    show_imported (job);
  else if (is_wanted)
    fb_window_show_error (job->window, "Nothing Was Imported", job->error->message);
  else if (job->imported)
    discard (job);
  g_clear_object (&job->dialog);
  g_clear_object (&job->bar);
  g_clear_object (&job->document);
  g_clear_pointer (&job->imported, fb_imported_model_free);
  g_clear_error (&job->error);
  g_object_unref (job->cancellable);
  g_object_unref (job->window);
  g_free (job->graph_path);
  g_free (job->path);
}

void
fb_interop_import_model (FbWindow *window, const char *path)
{
  Job *job = g_new0 (Job, 1);

  job->window = g_object_ref (window);
  job->path = g_strdup (path);
  job->cancellable = g_cancellable_new ();
  job->start = g_get_monotonic_time ();
  job->timer = g_timeout_add (REFRESH_MS, refresh, job);
  fb_in_background (import, on_imported, job);
}

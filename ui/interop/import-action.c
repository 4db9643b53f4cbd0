#include "actions.h"
#include "background.h"
#include "interop/frontend/import/import.h"
#include "interop/import-model.h"

/* A log may hold thousands; the last are those that a program met before it failed. */
#define MAX_CHOICES 200

typedef struct {
  FbWindow *window;
  char *path;
  GPtrArray *graphs, *warnings;
  guint chosen;
  FbDocument *document;
  GError *error;
} Job;

static void
job_clear (Job *job)
{
  g_object_unref (job->window);
  g_free (job->path);
  g_clear_object (&job->document);
  g_clear_error (&job->error);
  g_clear_pointer (&job->graphs, g_ptr_array_unref);
  g_ptr_array_unref (job->warnings);
}

static void
job_release (Job *job)
{
  g_atomic_rc_box_release_full (job, (GDestroyNotify)job_clear);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Job, job_release)

/* Whether there is anything to go on with. If not, it has said why. */
static gboolean
check (Job *job)
{
  if (fb_window_is_closed (job->window))
    return FALSE;
  if (job->error)
    fb_window_show_error (job->window, "Nothing Was Imported", job->error->message);
  return !job->error;
}

static void
convert (gpointer data)
{
  Job *job = data;
  FbGraph *graph = fb_import_graph (job->graphs->pdata[job->chosen], job->warnings, &job->error);
  g_autofree char *name = g_filename_display_basename (job->path);
  char *dot = strrchr (name, '.');

  if (dot && dot != name)
    *dot = '\0';
  if (graph)
    job->document = fb_document_new_for_graph (graph, name);
}

static void
on_converted (gpointer data)
{
  g_autoptr (Job) job = data;
  FbDocument *document = job->document;

  if (!check (job))
    return;
  fb_window_open_document (job->window, document);
  fb_document_notice (document,
                      "cuDNN’s verdict is under Timings. Without a GPU, choose the device H200.");
  if (job->warnings->len > 0)
    fb_interop_show_warnings (job->window, document, "Imported, With Warnings", job->warnings);
}

static void
on_toggled (GtkCheckButton *button, Job *job)
{
  if (gtk_check_button_get_active (button))
    job->chosen = GPOINTER_TO_UINT (g_object_get_data (G_OBJECT (button), "index"));
}

static void
start_converting (Job *job)
{
  fb_in_background (convert, on_converted, g_atomic_rc_box_acquire (job));
}

static GtkWidget *
list_graphs (Job *job)
{
  GtkWidget *list = gtk_list_box_new ();
  GtkCheckButton *group = NULL;

  for (guint i = job->graphs->len; i-- > 0 && job->graphs->len - i <= MAX_CHOICES;) {
    const FbFoundGraph *found = job->graphs->pdata[i];
    g_autofree char *title = g_markup_escape_text (found->ops, -1);
    g_autofree char *times =
      found->repeats > 1 ? g_strdup_printf (", logged %u times", found->repeats) : g_strdup ("");
    g_autofree char *place = g_strdup_printf ("%s\nLine %u%s", found->inputs, found->line, times);
    GtkWidget *button = g_object_new (GTK_TYPE_CHECK_BUTTON, "group", group, "active",
                                      group == NULL, "valign", GTK_ALIGN_CENTER, NULL);
    GtkWidget *row = g_object_new (ADW_TYPE_ACTION_ROW, "title", title, "subtitle", place, NULL);

    group = group ? group : GTK_CHECK_BUTTON (button);
    g_object_set_data (G_OBJECT (button), "index", GUINT_TO_POINTER (i));
    g_signal_connect (button, "toggled", G_CALLBACK (on_toggled), job);
    adw_action_row_add_prefix (ADW_ACTION_ROW (row), button);
    adw_action_row_set_activatable_widget (ADW_ACTION_ROW (row), button);
    gtk_list_box_append (GTK_LIST_BOX (list), row);
  }
  return list;
}

static void
ask_which (Job *job)
{
  g_autofree char *body = g_strdup_printf (
    "The log holds %u different graphs. The latest stands first: if the program failed, it is the "
    "likeliest cause.%s",
    job->graphs->len,
    job->graphs->len > MAX_CHOICES ? " `fuseboard import` reaches those that are not listed." : "");
  AdwMessageDialog *dialog = fb_interop_dialog_new (job->window, "Which Graph?", body, NULL);

  adw_message_dialog_set_response_label (dialog, "close", "_Cancel");
  adw_message_dialog_add_response (dialog, "import", "_Import");
  adw_message_dialog_set_response_appearance (dialog, "import", ADW_RESPONSE_SUGGESTED);
  adw_message_dialog_set_default_response (dialog, "import");
  fb_interop_dialog_set_list (dialog, list_graphs (job));
  g_object_set_data_full (G_OBJECT (dialog), "job", g_atomic_rc_box_acquire (job),
                          (GDestroyNotify)job_release);
  g_signal_connect_swapped (dialog, "response::import", G_CALLBACK (start_converting), job);
  gtk_window_present (GTK_WINDOW (dialog));
}

static void
scan (gpointer data)
{
  Job *job = data;

  job->graphs = fb_import_scan_file (job->path, job->warnings, &job->error);
}

static void
on_scanned (gpointer data)
{
  g_autoptr (Job) job = data;

  if (!check (job))
    return;
  job->chosen = job->graphs->len - 1;
  if (job->graphs->len == 1)
    start_converting (job);
  else
    ask_which (job);
}

void
fb_interop_import (FbWindow *window, GFile *file)
{
  if (!g_file_peek_path (file)) {
    fb_window_show_error (window, "Nothing Was Imported", "Only a local file can be imported.");
    return;
  }
  if (fb_is_model_file (g_file_peek_path (file))) {
    fb_interop_import_model (window, g_file_peek_path (file));
    return;
  }
  Job *job = g_atomic_rc_box_new0 (Job);
  job->window = g_object_ref (window);
  job->path = g_file_get_path (file);
  job->warnings = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_diagnostic_free);
  fb_in_background (scan, on_scanned, job);
}

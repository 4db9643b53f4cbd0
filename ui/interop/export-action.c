#include "actions.h"
#include "background.h"
#include "base/error.h"
#include "base/file.h"
#include "chooser.h"
#include "graph/file.h"

#define PENDING_KEY "fb-pending-export"

/* One export, from the choice of a file to its message. It works on the graph as it was at the
 * start, on a thread, so the user can go on editing. */
typedef struct {
  FbWindow *window; /* a reference, once a file is chosen */
  FbExportRequest request;
  FbSnapshot *snapshot;
  char *group, *path;
  FbExport *export;
  GStrv paths;
  GError *error;
} Job;

static void
job_clear (Job *job)
{
  g_clear_object (&job->window);
  g_clear_pointer (&job->request.report, json_object_unref);
  g_clear_pointer (&job->request.candidate, json_object_unref);
  g_clear_pointer (&job->export, fb_export_free);
  g_clear_pointer (&job->snapshot, fb_snapshot_free);
  g_clear_error (&job->error);
  g_free (job->group);
  g_free (job->path);
  g_strfreev (job->paths);
}

static void
job_release (Job *job)
{
  g_atomic_rc_box_release_full (job, (GDestroyNotify)job_clear);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Job, job_release)

static void
write_files (gpointer data)
{
  Job *job = data;
  g_autofree char *text = fb_snapshot_format (job->snapshot);
  g_autoptr (FbGraph) graph = fb_graph_parse (text, -1, job->snapshot->folder, &job->error);

  job->request.graph = graph;
  g_clear_pointer (&job->export, fb_export_free);
  if (graph && (job->export = fb_export_new (&job->request, &job->error)))
    job->paths = fb_export_write (job->export, job->path, &job->error);
}

static void start_writing (Job *job);

static void
on_groups_chosen (Job *job)
{
  job->request.per_group = TRUE;
  g_clear_pointer (&job->paths, g_strfreev);
  start_writing (job);
}

static void
offer_groups (AdwMessageDialog *dialog, Job *job)
{
  adw_message_dialog_add_response (dialog, "groups", "Export Each _Group");
  adw_message_dialog_set_response_appearance (dialog, "groups", ADW_RESPONSE_SUGGESTED);
  g_object_set_data_full (G_OBJECT (dialog), "job", g_atomic_rc_box_acquire (job),
                          (GDestroyNotify)job_release);
  g_signal_connect_swapped (dialog, "response::groups", G_CALLBACK (on_groups_chosen), job);
}

static void
on_written (gpointer data)
{
  g_autoptr (Job) job = data;
  g_autoptr (GError) error = g_steal_pointer (&job->error);
  gboolean is_written = !error;
  gboolean is_whole_json =
    job->request.format <= FB_EXPORT_FRONTEND_JSON_1 && !job->request.per_group;
  AdwMessageDialog *dialog;

  if (fb_window_is_closed (job->window))
    return;
  fb_window_dismiss_toast (job->window);
  if (is_written) {
    guint count = g_strv_length (job->paths);
    g_autofree char *name = g_filename_display_basename (job->paths[0]);
    g_autofree char *done = count == 1
                              ? g_strdup_printf ("Exported “%s”", name)
                              : g_strdup_printf ("Exported “%s” and %u more", name, count - 1);
    if (job->export->warnings->len == 0) {
      fb_window_toast (job->window, done);
      return;
    }
    dialog = fb_interop_dialog_new (job->window, done, NULL, job->export->warnings);
  } else {
    dialog = fb_interop_dialog_new (job->window, "Nothing Was Exported", error->message, NULL);
  }

  if (is_written ? job->export->offers_groups
                 : is_whole_json && g_error_matches (error, FB_ERROR, FB_ERROR_REFUSED))
    offer_groups (dialog, job);
  gtk_window_present (GTK_WINDOW (dialog));
}

static void
start_writing (Job *job)
{
  fb_in_background (write_files, on_written, g_atomic_rc_box_acquire (job));
}

/* Without an answer the export goes on, and warns that cuDNN was not asked. */
static void
on_planned (GObject *source, GAsyncResult *result, gpointer data)
{
  g_autoptr (Job) job = data;
  job->request.report = fb_export_plan_finish (result, NULL);
  start_writing (job);
}

static void
on_path_chosen (gpointer window, const char *path)
{
  g_autoptr (Job) job = g_object_steal_data (window, PENDING_KEY);
  GFile *own = fb_document_get_file (fb_window_get_document (window));
  if (!job)
    return;
  if (own && g_file_peek_path (own) && fb_file_is_same (g_file_peek_path (own), path)) {
    fb_window_show_error (window, "Nothing Was Exported", "That file is the graph itself.");
    return;
  }

  job->window = g_object_ref (window);
  job->path = g_strdup (path);
  if (job->group && g_str_has_suffix (path, ".cpp"))
    job->request.format = FB_EXPORT_CPP;
  if (job->request.report || !fb_export_info (job->request.format)->grouped) {
    start_writing (job);
    return;
  }
  fb_window_toast (window, "Asking cuDNN for its groups…");
  fb_export_plan (fb_document_get_graph (fb_window_get_document (window)), NULL, NULL, on_planned,
                  g_steal_pointer (&job));
}

/* Takes @job. */
static void
ask_for_path (FbWindow *window, Job *job, const char *title, const char *ending)
{
  FbDocument *document = fb_window_get_document (window);
  FbGraph *graph = fb_document_get_graph (document);
  g_autofree char *name = g_strconcat (fb_document_get_name (document), ending, NULL);
  g_autoptr (GError) error = NULL;

  g_object_set_data_full (G_OBJECT (window), PENDING_KEY, job, (GDestroyNotify)job_release);
  if (fb_export_info (job->request.format)->computes && !fb_graph_check (graph, &error)) {
    fb_window_show_error (window, "Mend the Graph First", error->message);
    return;
  }
  job->snapshot = fb_graph_snapshot (graph, NULL);
  fb_choose_file ((FbFileQuestion){ title, name }, on_path_chosen, window);
}

void
fb_interop_export (FbWindow *window, FbExportFormat format)
{
  /* Two formats may share a suffix, and a copy must not take the graph's own name. */
  static const char *const marks[FB_N_EXPORT_FORMATS] = {
    [FB_EXPORT_FRONTEND_JSON] = "-frontend", [FB_EXPORT_FRONTEND_JSON_1] = "-frontend-1",
    [FB_EXPORT_PYTHON] = "_cudnn",           [FB_EXPORT_TORCH] = "_torch",
    [FB_EXPORT_FUSEBOARD] = "-copy",
  };
  const FbExportInfo *info = fb_export_info (format);
  g_autofree char *title = g_strconcat ("Export ", info->title, NULL);
  g_autofree char *ending = g_strconcat (marks[format] ? marks[format] : "", info->suffix, NULL);
  Job *job = g_atomic_rc_box_new0 (Job);

  job->request.format = format;
  ask_for_path (window, job, title, ending);
}

/* json-glib's objects are not for two threads at once, so the job gets its own. */
static JsonObject *
copy_deeply (JsonObject *object)
{
  g_autofree char *text = object ? fb_json_format_object (object, FB_JSON_LINE) : NULL;
  return text ? fb_json_parse_object (text, -1, NULL) : NULL;
}

void
fb_interop_export_reproducer (FbWindow *window, JsonObject *report, const char *group,
                              JsonObject *candidate)
{
  Job *job = g_atomic_rc_box_new0 (Job);
  job->request.format = FB_EXPORT_PYTHON;
  job->request.report = copy_deeply (report);
  job->request.candidate = copy_deeply (candidate);
  job->request.group = job->group = g_strdup (group);
  ask_for_path (window, job, "Export a Reproducer, as .cpp or .py", "_reproducer.cpp");
}

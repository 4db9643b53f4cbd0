#include "base/error.h"
#include "base/file.h"
#include "chooser.h"
#include "graph/file.h"
#include "run/control.h"
#include "viewer/pages.h"
#include "viewer/parts.h"
#include "viewer/sweep-plot.h"

#define REFRESH_MS 200

#define FB_TYPE_SWEEP_PAGE (fb_sweep_page_get_type ())
G_DECLARE_FINAL_TYPE (FbSweepPage, fb_sweep_page, FB, SWEEP_PAGE, AdwBin)

struct _FbSweepPage {
  AdwBin parent_instance;

  FbRunner *runner;
  FbSweep *sweep;
  gboolean running;
  guint refresh;
  char *names;       /* of the dimensions that have entries */
  GHashTable *typed; /* from a dimension's name to its entry's text, which outlasts the entry */

  GtkStack *stack;
  GtkWidget *placeholder, *dims, *start, *progress, *status;
  FbSweepPlot *plot;
};

G_DEFINE_FINAL_TYPE (FbSweepPage, fb_sweep_page, ADW_TYPE_BIN)

static void
set_status (FbSweepPage *self, const char *text, gboolean bad)
{
  fb_label_show (self->status, text);
  fb_widget_set_class (self->status, "error", bad);
  fb_widget_set_class (self->status, "dim-label", !bad);
}

static void
set_running (FbSweepPage *self, gboolean running)
{
  self->running = running;
  gtk_button_set_label (GTK_BUTTON (self->start), running ? "Cancel" : "Start Sweep");
  fb_widget_set_class (self->start, "suggested-action", !running);
  gtk_widget_set_visible (self->progress, running);
  fb_runner_hold (self->runner, running);
}

static void
show_progress (FbSweepPage *self)
{
  JsonArray *points = fb_sweep_get_points (self->sweep);
  const GError *error = fb_sweep_get_error (self->sweep);
  guint done = fb_sweep_count_done (self->sweep);

  gtk_progress_bar_set_fraction (GTK_PROGRESS_BAR (self->progress),
                                 (double)done / MAX (fb_json_length (points), 1));
  set_status (self, error ? error->message : fb_sweep_get_status (self->sweep), error != NULL);
  gtk_widget_action_set_enabled (GTK_WIDGET (self), "sweep.save", done > 0);
  fb_sweep_plot_show (self->plot, points);
}

static void
on_refresh (gpointer data)
{
  FB_SWEEP_PAGE (data)->refresh = 0;
  show_progress (data);
}

/* Small points end faster than a long sweep can be plotted. */
static void
on_sweep_changed (FbSweepPage *self)
{
  if (!self->refresh)
    self->refresh = g_timeout_add_once (REFRESH_MS, on_refresh, self);
}

static void
on_sweep_finished (FbSweepPage *self)
{
  g_clear_handle_id (&self->refresh, g_source_remove);
  show_progress (self);
  set_running (self, FALSE);
}

static void
drop_sweep (FbSweepPage *self)
{
  g_clear_handle_id (&self->refresh, g_source_remove);
  if (!self->sweep)
    return;
  g_signal_handlers_disconnect_by_data (self->sweep, self);
  if (self->running)
    fb_sweep_cancel (self->sweep);
  g_clear_object (&self->sweep);
}

static gboolean
add_dims (FbSweepPage *self, FbSweep *sweep, GError **error)
{
  gboolean any = FALSE;

  for (GtkWidget *row = gtk_widget_get_first_child (self->dims); row;
       row = gtk_widget_get_next_sibling (row)) {
    const char *name = gtk_label_get_text (GTK_LABEL (gtk_widget_get_first_child (row)));
    g_autofree char *values = g_strstrip (
      g_strdup (gtk_editable_get_text (GTK_EDITABLE (gtk_widget_get_last_child (row)))));

    if (*values && !fb_sweep_add_dim (sweep, name, values, error))
      return FALSE;
    any |= *values != '\0';
  }
  return any || fb_fail (error, FB_ERROR_USAGE, "Give the values of at least one dimension.");
}

static void
start (FbSweepPage *self)
{
  FbGraph *graph = fb_document_get_graph (fb_runner_get_document (self->runner));
  g_autofree char *text = fb_graph_serialize (graph);
  FbJob job = fb_runner_make_job (self->runner, text, fb_graph_get_folder (graph));
  g_autoptr (FbSweep) sweep =
    fb_sweep_new (&job, fb_runner_get_device (self->runner), fb_runner_get_via (self->runner));
  g_autoptr (GError) error = NULL;

  if (!add_dims (self, sweep, &error)) {
    set_status (self, error->message, TRUE);
    return;
  }
  drop_sweep (self);
  self->sweep = g_steal_pointer (&sweep);
  g_signal_connect_swapped (self->sweep, "changed", G_CALLBACK (on_sweep_changed), self);
  g_signal_connect_swapped (self->sweep, "finished", G_CALLBACK (on_sweep_finished), self);
  set_running (self, TRUE);
  fb_widget_set_class (GTK_WIDGET (self->plot), "stale", FALSE);
  gtk_stack_set_visible_child (self->stack, GTK_WIDGET (self->plot));
  fb_sweep_start (self->sweep, 1);
  show_progress (self);
}

static void
start_or_cancel (FbSweepPage *self)
{
  if (self->running)
    fb_sweep_cancel (self->sweep);
  else
    start (self);
}

static void
on_csv_chosen (gpointer owner, const char *path)
{
  FbSweepPage *self = owner;
  g_autofree char *csv = fb_sweep_format_csv (self->sweep),
                  *name = g_filename_display_basename (path);
  FbDocument *document = fb_runner_get_document (self->runner);
  g_autoptr (GError) error = NULL;

  if (fb_file_write (path, csv, strlen (csv), &error))
    fb_document_notice (document, "Saved %s", name);
  else
    fb_document_notice (document, "%s", error->message);
}

static void
on_save (GtkWidget *widget, const char *action, GVariant *parameter)
{
  FbSweepPage *self = FB_SWEEP_PAGE (widget);
  g_autofree char *name =
    g_strconcat (fb_document_get_name (fb_runner_get_document (self->runner)), "-sweep.csv", NULL);

  fb_choose_file ((FbFileQuestion){ "Save the Sweep", name }, on_csv_chosen, self);
}

static void
on_typed (GtkEditable *entry, FbSweepPage *self)
{
  GtkWidget *label = gtk_widget_get_prev_sibling (GTK_WIDGET (entry));

  g_hash_table_insert (self->typed, g_strdup (gtk_label_get_text (GTK_LABEL (label))),
                       g_strdup (gtk_editable_get_text (entry)));
}

static void
add_entry (FbSweepPage *self, const char *name, JsonNode *value, GtkSizeGroup *names)
{
  gboolean first = !gtk_widget_get_first_child (self->dims);
  GtkWidget *row = fb_box_add (self->dims, fb_row_new (8));
  GtkWidget *label = fb_box_add (row, fb_label_new (name, NULL));
  GtkWidget *entry =
    fb_box_add (row, g_object_new (GTK_TYPE_ENTRY, "hexpand", TRUE, "width-chars", 12,
                                   "placeholder-text", "As in the graph", NULL));
  const char *typed = g_hash_table_lookup (self->typed, name);
  gint64 now = fb_json_as_int (value, 0);
  g_autofree char *label_text = g_strconcat ("Values of ", name, NULL);
  g_autofree char *range =
    g_strdup_printf ("%" G_GINT64_FORMAT "..%" G_GINT64_FORMAT "*2", now % 16 ? now : now / 16,
                     MIN (now, G_MAXINT32) * (now % 16 ? 8 : 2));

  if (typed || (first && now > 0))
    gtk_editable_set_text (GTK_EDITABLE (entry), typed ? typed : range);
  g_signal_connect (entry, "changed", G_CALLBACK (on_typed), self);
  gtk_size_group_add_widget (names, label);
  fb_widget_set_label (entry, label_text);
  gtk_widget_set_tooltip_text (
    entry, "A list, “16, 32, 48”; steps, “128..1024+128”; or doublings, “1..4096*2”");
  g_signal_connect_swapped (entry, "activate", G_CALLBACK (start), self);
}

static void
list_dims (FbSweepPage *self)
{
  FbGraph *graph = fb_document_get_graph (fb_runner_get_document (self->runner));
  JsonObject *dims = fb_json_get_object (fb_graph_get_header (graph), "dims");
  g_autoptr (GString) names = g_string_new (NULL);
  g_autoptr (GtkSizeGroup) group = gtk_size_group_new (GTK_SIZE_GROUP_HORIZONTAL);

  FB_JSON_EACH_MEMBER (name, value, dims)
    g_string_append_printf (names, "%s ", name);
  if (g_strcmp0 (names->str, self->names) == 0)
    return;
  g_free (self->names);
  self->names = g_strdup (names->str);
  fb_box_empty (self->dims);
  FB_JSON_EACH_MEMBER (name, value, dims)
    add_entry (self, name, value, group);
  gtk_widget_set_sensitive (self->start, names->len > 0 || self->running);
  if (names->len > 0)
    fb_placeholder_set (self->placeholder, "Time the Graph at Many Sizes",
                        "Give a dimension a list, “16, 32, 48”, steps, “128..1024+128”, or "
                        "doublings, “1..4096*2”. Each size is tuned and verified by itself.");
  else
    fb_placeholder_set (self->placeholder, "No Named Dimensions",
                        "Add a dimension such as M, use it in a shape, and sweep over it here.");
}

static void
on_document_changed (FbSweepPage *self, FbDocumentChange what)
{
  if (what & FB_DOCUMENT_RESULTS)
    fb_widget_set_class (GTK_WIDGET (self->plot), "stale", TRUE);
  if (gtk_widget_get_mapped (GTK_WIDGET (self)))
    list_dims (self);
}

static void
fb_sweep_page_dispose (GObject *object)
{
  FbSweepPage *self = FB_SWEEP_PAGE (object);

  drop_sweep (self);
  g_clear_pointer (&self->names, g_free);
  g_clear_pointer (&self->typed, g_hash_table_unref);
  G_OBJECT_CLASS (fb_sweep_page_parent_class)->dispose (object);
}

static void
fb_sweep_page_class_init (FbSweepPageClass *klass)
{
  GtkWidgetClass *widget = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = fb_sweep_page_dispose;
  g_type_ensure (FB_TYPE_SWEEP_PLOT);
  gtk_widget_class_set_template_from_resource (widget, FB_RESOURCE ("viewer/sweep-page.ui"));
  gtk_widget_class_bind_template_child (widget, FbSweepPage, stack);
  gtk_widget_class_bind_template_child (widget, FbSweepPage, dims);
  gtk_widget_class_bind_template_child (widget, FbSweepPage, start);
  gtk_widget_class_bind_template_child (widget, FbSweepPage, progress);
  gtk_widget_class_bind_template_child (widget, FbSweepPage, status);
  gtk_widget_class_bind_template_child (widget, FbSweepPage, plot);
  gtk_widget_class_bind_template_callback (widget, start_or_cancel);
  gtk_widget_class_bind_template_callback (widget, list_dims);
  gtk_widget_class_install_action (widget, "sweep.save", NULL, on_save);
}

static void
fb_sweep_page_init (FbSweepPage *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  self->typed = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  self->placeholder = fb_placeholder_new ();
  gtk_stack_add_child (self->stack, self->placeholder);
  gtk_stack_set_visible_child (self->stack, self->placeholder);
  gtk_widget_action_set_enabled (GTK_WIDGET (self), "sweep.save", FALSE);
}

GtkWidget *
fb_sweep_page_new (FbRunner *runner)
{
  FbSweepPage *self = g_object_new (FB_TYPE_SWEEP_PAGE, NULL);

  self->runner = fb_widget_keep (GTK_WIDGET (self), runner);
  g_signal_connect_object (fb_runner_get_document (runner), "changed",
                           G_CALLBACK (on_document_changed), self, G_CONNECT_SWAPPED);
  g_signal_connect_object (runner, "closed", G_CALLBACK (drop_sweep), self, G_CONNECT_SWAPPED);
  return GTK_WIDGET (self);
}

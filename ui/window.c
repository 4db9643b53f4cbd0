#include "gallery.h"
#include "interop/interop.h"
#include "shortcuts.h"
#include "viewer/pages.h"
#include "widgets.h"
#include "window-private.h"

G_DEFINE_FINAL_TYPE (FbWindow, fb_window, ADW_TYPE_APPLICATION_WINDOW)

FbWindow *
fb_window_new (GtkApplication *application)
{
  FbWindow *self = g_object_new (FB_TYPE_WINDOW, "application", application, NULL);

  fb_shortcuts_add_to_window (GTK_WIDGET (self));
  fb_window_restore_size (self);
  return self;
}

FbDocument *
fb_window_get_document (FbWindow *self)
{
  return self->document;
}

FbRunner *
fb_window_get_runner (FbWindow *self)
{
  return self->runner;
}

void
fb_window_dismiss_toast (FbWindow *self)
{
  if (self->toast)
    adw_toast_dismiss (self->toast);
  g_clear_weak_pointer (&self->toast);
}

/* The newest replaces the one before, so that none waits in a queue. */
void
fb_window_toast (FbWindow *self, const char *message)
{
  GtkWidget *label = fb_paragraph_new (message, NULL);
  AdwToast *toast = g_object_new (ADW_TYPE_TOAST, "custom-title", label, NULL);

  gtk_label_set_max_width_chars (GTK_LABEL (label), 80);
  fb_window_dismiss_toast (self);
  g_set_weak_pointer (&self->toast, toast);
  adw_toast_overlay_add_toast (self->toasts, toast);
}

void
fb_window_show_error (FbWindow *self, const char *heading, const char *message)
{
  GtkWidget *dialog = adw_message_dialog_new (GTK_WINDOW (self), heading, message);

  adw_message_dialog_add_response (ADW_MESSAGE_DIALOG (dialog), "close", "_Close");
  adw_message_dialog_set_default_response (ADW_MESSAGE_DIALOG (dialog), "close");
  gtk_window_present (GTK_WINDOW (dialog));
}

static void
update_title (FbWindow *self)
{
  GFile *file = fb_document_get_file (self->document);
  g_autofree char *title = g_strconcat (fb_document_get_modified (self->document) ? "• " : "",
                                        fb_document_get_name (self->document), NULL);
  g_autofree char *folder = file ? g_path_get_dirname (g_file_peek_path (file)) : NULL;
  g_autofree char *shown = folder ? g_filename_display_name (folder) : NULL;

  adw_window_title_set_title (self->title, title);
  adw_window_title_set_subtitle (self->title, shown ? shown : "");
  gtk_window_set_title (GTK_WINDOW (self), title);
}

static void
update_step (FbWindow *self, const char *action, GtkWidget *button, const char *verb,
             const char *label)
{
  g_autofree char *tooltip = g_strjoin (" ", verb, label, NULL);

  g_simple_action_set_enabled (
    G_SIMPLE_ACTION (g_action_map_lookup_action (G_ACTION_MAP (self), action)), label != NULL);
  fb_widget_set_tip (button, tooltip);
}

static void
update_history (FbWindow *self)
{
  FbGraph *graph = self->document ? fb_document_get_graph (self->document) : NULL;

  update_step (self, "undo", self->undo_button, "Undo",
               graph ? fb_graph_get_undo_label (graph) : NULL);
  update_step (self, "redo", self->redo_button, "Redo",
               graph ? fb_graph_get_redo_label (graph) : NULL);
}

static void
add_workspace (FbWindow *self)
{
  GtkWidget *widget = GTK_WIDGET (self);
  FbWorkspace *workspace = self->workspace = fb_workspace_new (self->runner);

  gtk_widget_insert_action_group (widget, "run", fb_runner_get_actions (self->runner));
  gtk_widget_insert_action_group (widget, "panels", fb_workspace_get_actions (workspace));
  gtk_widget_insert_action_group (widget, "canvas",
                                  fb_canvas_get_actions (fb_workspace_get_canvas (workspace)));
  fb_window_restore_panels (self);
  adw_toast_overlay_set_child (self->toasts, GTK_WIDGET (workspace));
  gtk_box_prepend (self->end_tools, fb_run_controls_new (self->runner));
  gtk_widget_set_visible (self->start_tools, TRUE);
  gtk_widget_set_visible (GTK_WIDGET (self->end_tools), TRUE);
  gtk_widget_grab_focus (GTK_WIDGET (fb_workspace_get_canvas (workspace)));
}

static void
follow (FbWindow *self, const char *signal, GCallback callback)
{
  g_signal_connect_object (self->document, signal, callback, self, G_CONNECT_SWAPPED);
}

void
fb_window_open_draft (FbWindow *self, FbDraft *draft)
{
  FbDocument *document = fb_draft_get_document (draft);

  if (self->document)
    self = fb_window_new (gtk_window_get_application (GTK_WINDOW (self)));
  self->document = g_object_ref (document);
  self->runner = fb_runner_new (document);
  follow (self, "notify", G_CALLBACK (update_title));
  follow (self, "changed", G_CALLBACK (update_history));
  follow (self, "notice", G_CALLBACK (fb_window_toast));
  follow (self, "conflict", G_CALLBACK (fb_window_on_conflict));
  add_workspace (self);
  self->draft = draft;
  fb_document_watch (document);
  update_title (self);
  g_object_notify (G_OBJECT (self), "document");
  gtk_window_present (GTK_WINDOW (self));
}

void
fb_window_open_document (FbWindow *self, FbDocument *document)
{
  fb_window_open_draft (self, fb_draft_new (document));
}

gboolean
fb_window_is_closed (FbWindow *self)
{
  return !gtk_window_get_application (GTK_WINDOW (self));
}

static void
on_undo (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  fb_graph_undo (fb_document_get_graph (FB_WINDOW (data)->document));
}

static void
on_redo (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  fb_graph_redo (fb_document_get_graph (FB_WINDOW (data)->document));
}

static void
on_shortcuts (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  GtkWindow *window = fb_shortcuts_window_new ();

  gtk_window_set_transient_for (window, data);
  gtk_window_present (window);
}

void
fb_window_show_gallery (FbWindow *self)
{
  if (!self->document && !FB_IS_GALLERY (adw_toast_overlay_get_child (self->toasts)))
    adw_toast_overlay_set_child (self->toasts, g_object_new (FB_TYPE_GALLERY, NULL));
}

/* The gallery is made only for a window that is shown with nothing else. */
static void
fb_window_show (GtkWidget *widget)
{
  FbWindow *self = FB_WINDOW (widget);

  if (!adw_toast_overlay_get_child (self->toasts))
    fb_window_show_gallery (self);
  GTK_WIDGET_CLASS (fb_window_parent_class)->show (widget);
}

/* Being destroyed begins with this, while the window still knows whether it is maximized. */
static void
fb_window_unmap (GtkWidget *widget)
{
  fb_window_save_state (FB_WINDOW (widget));
  GTK_WIDGET_CLASS (fb_window_parent_class)->unmap (widget);
}

static void
fb_window_get_property (GObject *object, guint id, GValue *value, GParamSpec *pspec)
{
  g_value_set_object (value, FB_WINDOW (object)->document);
}

/* Others may hold the window for a while, but its draft and its worker end with it. */
static void
fb_window_unrealize (GtkWidget *widget)
{
  FbWindow *self = FB_WINDOW (widget);

  g_clear_pointer (&self->draft, fb_draft_discard);
  if (self->document) {
    g_signal_handlers_disconnect_by_data (self->document, self);
    fb_runner_close (self->runner);
  }
  GTK_WIDGET_CLASS (fb_window_parent_class)->unrealize (widget);
}

static void
fb_window_dispose (GObject *object)
{
  FbWindow *self = FB_WINDOW (object);

  g_clear_weak_pointer (&self->toast);
  g_clear_object (&self->next_save);
  G_OBJECT_CLASS (fb_window_parent_class)->dispose (object);
  g_clear_object (&self->runner);
  g_clear_object (&self->document);
}

static void
fb_window_class_init (FbWindowClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  object_class->dispose = fb_window_dispose;
  object_class->get_property = fb_window_get_property;
  widget_class->show = fb_window_show;
  widget_class->unmap = fb_window_unmap;
  widget_class->unrealize = fb_window_unrealize;
  g_object_class_install_property (
    object_class, 1,
    g_param_spec_object ("document", NULL, NULL, FB_TYPE_DOCUMENT, G_PARAM_READABLE));
  gtk_widget_class_set_template_from_resource (widget_class, FB_RESOURCE ("window.ui"));
  gtk_widget_class_bind_template_child (widget_class, FbWindow, title);
  gtk_widget_class_bind_template_child (widget_class, FbWindow, open_button);
  gtk_widget_class_bind_template_child (widget_class, FbWindow, menu_button);
  gtk_widget_class_bind_template_child (widget_class, FbWindow, export_button);
  gtk_widget_class_bind_template_child (widget_class, FbWindow, start_tools);
  gtk_widget_class_bind_template_child (widget_class, FbWindow, undo_button);
  gtk_widget_class_bind_template_child (widget_class, FbWindow, redo_button);
  gtk_widget_class_bind_template_child (widget_class, FbWindow, end_tools);
  gtk_widget_class_bind_template_child (widget_class, FbWindow, toasts);
}

static void
fb_window_init (FbWindow *self)
{
  static const GActionEntry entries[] = {
    { "undo", on_undo },
    { "redo", on_redo },
    { "shortcuts", on_shortcuts },
  };
  g_autoptr (GMenuModel) menu = fb_menu_new ("main_menu");
  g_autoptr (GMenuModel) exports = fb_interop_export_menu_new ();

  gtk_widget_init_template (GTK_WIDGET (self));
  g_action_map_add_action_entries (G_ACTION_MAP (self), entries, G_N_ELEMENTS (entries), self);
  gtk_menu_button_set_menu_model (self->menu_button, menu);
  gtk_menu_button_set_menu_model (self->export_button, exports);

  fb_interop_install (self);
  fb_window_init_opening (self);
  fb_window_init_saving (self);
  fb_window_init_weights (self);
  update_history (self);
}

/* Opening, saving and closing. */
#include "background.h"
#include "chooser.h"
#include "document/recent.h"
#include "gallery.h"
#include "interop/interop.h"
#include "tensor/file.h"
#include "viewer/parts.h"
#include "window-private.h"

#define MAX_RECENT 10
/* A file that opens sooner than this needs no word about it. */
#define PATIENCE_MS 200

/* A save dialog selects the name up to its last dot, so typing another drops the ".fuse". */
static const char *const graph_patterns[] = { "*.json", NULL };

static FbWindow *
find_window (FbWindow *self, GFile *file)
{
  for (GList *item = gtk_application_get_windows (gtk_window_get_application (GTK_WINDOW (self)));
       item; item = item->next) {
    FbDocument *document = FB_IS_WINDOW (item->data) ? FB_WINDOW (item->data)->document : NULL;

    if (document && fb_document_get_file (document)
        && g_file_equal (fb_document_get_file (document), file))
      return item->data;
  }
  return NULL;
}

typedef struct {
  FbWindow *window;
  GFile *file;
  guint timer;
  AdwToast *toast;
  FbDocument *document;
  GError *error;
} Opening;

static void
on_slow (gpointer data)
{
  Opening *opening = data;
  g_autofree char *path = g_file_get_parse_name (opening->file), *name = g_path_get_basename (path);
  g_autofree char *text = g_strdup_printf ("Opening “%s”…", name);

  opening->timer = 0;
  if (fb_window_is_closed (opening->window))
    return;
  if (gtk_widget_get_visible (GTK_WIDGET (opening->window))) {
    fb_window_toast (opening->window, text);
    opening->toast = g_object_ref (opening->window->toast);
  } else {
    GtkWidget *placeholder = fb_placeholder_new ();

    fb_placeholder_set (placeholder, text, NULL);
    adw_toast_overlay_set_child (opening->window->toasts, placeholder);
    gtk_window_present (GTK_WINDOW (opening->window));
  }
}

static void
read_file (gpointer data)
{
  Opening *opening = data;

  opening->document = fb_document_open (opening->file, &opening->error);
}

static void
show_opened (FbWindow *self, GFile *file, FbDocument *document, const GError *error)
{
  FbWindow *holder = find_window (self, file);

  if (document && !holder) {
    fb_window_open_document (self, document);
    fb_recent_add (file);
    return;
  }
  fb_window_show_gallery (self);
  gtk_window_present (GTK_WINDOW (holder ? holder : self));
  /* What is no graph file, even by name, may be cudnn-frontend's JSON or its log. */
  if (error && g_file_peek_path (file) && !g_str_has_suffix (g_file_peek_path (file), ".fuse.json"))
    fb_interop_import (self, file);
  else if (error)
    fb_window_show_error (self, "Could Not Open the Graph", error->message);
}

static void
on_read (gpointer data)
{
  g_autofree Opening *opening = data;
  FbWindow *self = opening->window;

  g_clear_handle_id (&opening->timer, g_source_remove);
  if (!fb_window_is_closed (self)) {
    if (opening->toast && opening->toast == self->toast)
      adw_toast_dismiss (opening->toast);
    show_opened (self, opening->file, opening->document, opening->error);
  }
  g_clear_object (&opening->toast);
  g_clear_object (&opening->document);
  g_clear_error (&opening->error);
  g_object_unref (opening->file);
  g_object_unref (self);
}

void
fb_window_open_file (FbWindow *self, GFile *file)
{
  FbWindow *holder = find_window (self, file);
  Opening *opening;

  if (holder) {
    gtk_window_present (GTK_WINDOW (holder));
    return;
  }
  opening = g_new0 (Opening, 1);
  opening->window = g_object_ref (self);
  opening->file = g_object_ref (file);
  opening->timer = g_timeout_add_once (PATIENCE_MS, on_slow, opening);
  fb_in_background (read_file, on_read, opening);
}

static void
on_open_chosen (gpointer window, const char *path)
{
  g_autoptr (GFile) file = g_file_new_for_path (path);

  fb_window_open_file (window, file);
}

static void
on_open (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  fb_choose_file ((FbFileQuestion){ "Open a Graph", NULL, "Graphs", graph_patterns },
                  on_open_chosen, data);
}

static void
on_open_uri (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  g_autoptr (GFile) file = g_file_new_for_uri (g_variant_get_string (parameter, NULL));

  fb_window_open_file (data, file);
}

static void
on_new (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  g_autoptr (FbDocument) document = fb_document_new ();

  fb_window_open_document (data, document);
}

static void
on_examples (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  if (FB_WINDOW (data)->document)
    gtk_window_present (GTK_WINDOW (fb_window_new (gtk_window_get_application (data))));
}

static void
on_open_example (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  g_autoptr (FbDocument) document = fb_example_open (g_variant_get_string (parameter, NULL), NULL);

  if (document)
    fb_window_open_document (data, document);
}

static void save_to (FbWindow *self, GFile *file);

static void
on_saved (gpointer data, const GError *error)
{
  g_autoptr (FbWindow) self = data;
  g_autoptr (GFile) next = g_steal_pointer (&self->next_save);
  gboolean then_close = self->close_after_save;

  if (fb_window_is_closed (self))
    return;
  self->close_after_save = then_close && next && !error;
  if (error)
    fb_window_show_error (self, "Could Not Save the Graph", error->message);
  else
    fb_recent_add (fb_document_get_file (self->document));
  if (next)
    save_to (self, next);
  else if (then_close && !error)
    gtk_window_close (GTK_WINDOW (self));
}

static void
save_to (FbWindow *self, GFile *file)
{
  if (fb_document_is_saving (self->document))
    g_set_object (&self->next_save, file);
  else
    fb_document_save (self->document, file, on_saved, g_object_ref (self));
}

/* A bare name gets the suffix, unless that would replace a file that the dialog never asked about.
 */
static void
on_save_chosen (gpointer window, const char *path)
{
  g_autofree char *full = g_strconcat (path, ".fuse.json", NULL);
  g_autoptr (GFile) file = g_file_new_for_path (
    g_str_has_suffix (path, ".json") || g_file_test (full, G_FILE_TEST_EXISTS) ? path : full);

  save_to (window, file);
}

static void
on_last_save_chosen (gpointer window, const char *path)
{
  FB_WINDOW (window)->close_after_save = TRUE;
  on_save_chosen (window, path);
}

/* A NULL @file is asked for. */
static void
save (FbWindow *self, GFile *file, gboolean then_close)
{
  g_autofree char *name = g_strconcat (fb_document_get_name (self->document), ".fuse.json", NULL);

  if (file) {
    self->close_after_save |= then_close;
    save_to (self, file);
  } else {
    fb_choose_file ((FbFileQuestion){ "Save the Graph", name, "Graphs", graph_patterns },
                    then_close ? on_last_save_chosen : on_save_chosen, self);
  }
}

static void
on_save_as (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  save (data, NULL, FALSE);
}

static void
on_save (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  save (data, fb_document_get_file (FB_WINDOW (data)->document), FALSE);
}

/* @responses are ids and labels by turns, and then NULL. */
static void
ask (FbWindow *self, const char *heading, const char *body, const char *const *responses,
     GCallback answered)
{
  AdwMessageDialog *dialog =
    ADW_MESSAGE_DIALOG (adw_message_dialog_new (GTK_WINDOW (self), heading, body));

  for (; *responses; responses += 2)
    adw_message_dialog_add_response (dialog, responses[0], responses[1]);
  adw_message_dialog_set_response_appearance (dialog, "discard", ADW_RESPONSE_DESTRUCTIVE);
  if (adw_message_dialog_has_response (dialog, "save"))
    adw_message_dialog_set_response_appearance (dialog, "save", ADW_RESPONSE_SUGGESTED);
  adw_message_dialog_set_default_response (
    dialog, adw_message_dialog_has_response (dialog, "save") ? "save" : "close");
  g_signal_connect_object (dialog, "response", answered, self, G_CONNECT_SWAPPED);
  gtk_window_present (GTK_WINDOW (dialog));
}

static void
on_close_answered (FbWindow *self, const char *response, GtkWindow *dialog)
{
  /* The dialog may outlive this window, and GTK 4.8 would then follow a dangling pointer. */
  gtk_window_set_transient_for (dialog, NULL);
  if (g_str_equal (response, "discard"))
    gtk_window_destroy (GTK_WINDOW (self));
  else if (g_str_equal (response, "save"))
    save (self, fb_document_get_file (self->document), TRUE);
}

static gboolean
on_close_request (FbWindow *self)
{
  g_autofree char *body = NULL;

  if (self->document && fb_document_is_saving (self->document)) {
    self->close_after_save = TRUE;
    return GDK_EVENT_STOP;
  }
  if (!self->document || !fb_document_get_modified (self->document))
    return GDK_EVENT_PROPAGATE;
  body = g_strdup_printf ("“%s” has changes that will be lost unless they are saved.",
                          fb_document_get_name (self->document));
  ask (self, "Save Changes?", body,
       (const char *[]){ "close", "_Cancel", "discard", "_Discard", "save", "_Save", NULL },
       G_CALLBACK (on_close_answered));
  return GDK_EVENT_STOP;
}

static void
on_conflict_answered (FbWindow *self, const char *response)
{
  self->in_conflict = FALSE;
  if (g_str_equal (response, "discard"))
    fb_document_reload (self->document);
}

void
fb_window_on_conflict (FbWindow *self)
{
  g_autofree char *body =
    g_strdup_printf ("Another program has written “%s”, and this window has unsaved changes to it.",
                     fb_document_get_name (self->document));

  if (!self->in_conflict)
    ask (self, "The File Has Changed", body,
         (const char *[]){ "close", "_Keep Mine", "discard", "_Reload", NULL },
         G_CALLBACK (on_conflict_answered));
  self->in_conflict = TRUE;
}

/* Its name, or its whole path if another of @files has that name too. */
static char *
label_recent (GFile *file, GPtrArray *files)
{
  g_autofree char *name = g_file_get_basename (file);

  FB_EACH (GFile, other, files) {
    g_autofree char *others = g_file_get_basename (other);

    if (other != file && g_str_equal (name, others))
      return g_file_get_parse_name (file);
  }
  return g_filename_display_name (name);
}

static void
update_recent (FbWindow *self)
{
  g_autoptr (GPtrArray) files = fb_recent_list (MAX_RECENT);
  g_autoptr (GMenu) menu = g_menu_new ();
  g_autoptr (GMenu) recent = g_menu_new ();

  FB_EACH (GFile, file, files) {
    g_autofree char *uri = g_file_get_uri (file), *label = label_recent (file, files);

    fb_menu_add (recent, label, "win.open-uri", uri);
  }
  g_menu_append (menu, "_New Graph", "win.new");
  g_menu_append (menu, "E_xamples", "win.examples");
  if (files->len)
    g_menu_append_section (menu, "Recent", G_MENU_MODEL (recent));
  adw_split_button_set_menu_model (self->open_button, G_MENU_MODEL (menu));
}

static gboolean
on_drop (FbWindow *self, const GValue *value)
{
  for (GSList *item = g_value_get_boxed (value); item; item = item->next) {
    const char *path = g_file_peek_path (item->data);

    if (path && fb_tensor_file_has_suffix (path))
      fb_window_toast (self, "Drop a tensor on the canvas of a graph to make an input of it");
    else
      fb_window_open_file (self, item->data);
  }
  return TRUE;
}

static void
update_actions (FbWindow *self)
{
  static const char *const names[] = { "save", "save-as" };

  for (guint i = 0; i < G_N_ELEMENTS (names); i++)
    g_simple_action_set_enabled (
      G_SIMPLE_ACTION (g_action_map_lookup_action (G_ACTION_MAP (self), names[i])),
      self->document != NULL);
}

void
fb_window_init_files (FbWindow *self)
{
  static const GActionEntry entries[] = {
    { "new", on_new },
    { "examples", on_examples },
    { "open-example", on_open_example, "s" },
    { "open", on_open },
    { "open-uri", on_open_uri, "s" },
    { "save", on_save },
    { "save-as", on_save_as },
  };
  GtkDropTarget *target = gtk_drop_target_new (GDK_TYPE_FILE_LIST, GDK_ACTION_COPY);

  g_action_map_add_action_entries (G_ACTION_MAP (self), entries, G_N_ELEMENTS (entries), self);
  g_signal_connect (self, "close-request", G_CALLBACK (on_close_request), NULL);
  g_signal_connect (self, "notify::document", G_CALLBACK (update_actions), NULL);
  g_signal_connect_object (gtk_recent_manager_get_default (), "changed", G_CALLBACK (update_recent),
                           self, G_CONNECT_SWAPPED);
  g_signal_connect_swapped (target, "drop", G_CALLBACK (on_drop), self);
  gtk_widget_add_controller (GTK_WIDGET (self), GTK_EVENT_CONTROLLER (target));
  update_actions (self);
  update_recent (self);
}

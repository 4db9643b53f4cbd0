/* Opening: files, examples, recent files and drops. */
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
  /* What is no graph file, even by name, may be a model, cudnn-frontend's JSON or its log. */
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
      fb_window_dismiss_toast (self);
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
  static const char *const patterns[] = { "*.json", "*.pt2", "*.onnx", NULL };

  fb_choose_file (
    (FbFileQuestion){ "Open a Graph or a Model", NULL, "Graphs and Models", patterns },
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

void
fb_window_init_opening (FbWindow *self)
{
  static const GActionEntry entries[] = {
    { "new", on_new },   { "examples", on_examples },      { "open-example", on_open_example, "s" },
    { "open", on_open }, { "open-uri", on_open_uri, "s" },
  };
  GtkDropTarget *target = gtk_drop_target_new (GDK_TYPE_FILE_LIST, GDK_ACTION_COPY);

  g_action_map_add_action_entries (G_ACTION_MAP (self), entries, G_N_ELEMENTS (entries), self);
  g_signal_connect_object (gtk_recent_manager_get_default (), "changed", G_CALLBACK (update_recent),
                           self, G_CONNECT_SWAPPED);
  g_signal_connect_swapped (target, "drop", G_CALLBACK (on_drop), self);
  gtk_widget_add_controller (GTK_WIDGET (self), GTK_EVENT_CONTROLLER (target));
  update_recent (self);
}

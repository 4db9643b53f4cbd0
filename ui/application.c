#include "application.h"

#include "background.h"
#include "base/text.h"
#include "gallery.h"
#include "shortcuts.h"
#include "widgets.h"
#include "window.h"

struct _FbApplication {
  AdwApplication parent_instance;
  FbDocument *example;
};

G_DEFINE_FINAL_TYPE (FbApplication, fb_application, ADW_TYPE_APPLICATION)

FbApplication *
fb_application_new (void)
{
  return g_object_new (FB_TYPE_APPLICATION, "application-id", FB_APP_ID, "flags",
                       G_APPLICATION_HANDLES_OPEN | G_APPLICATION_NON_UNIQUE, NULL);
}

/* A window that shows the saved state of the same file gives way to the restored work. */
static gboolean
supersedes (FbDocument *restored, FbDocument *shown)
{
  GFile *file = fb_document_get_file (restored);

  return file && shown && fb_document_get_file (shown) && !fb_document_get_modified (shown)
         && g_file_equal (file, fb_document_get_file (shown));
}

static void
on_restore_answered (GtkWindow *dialog, const char *response, GPtrArray *drafts)
{
  FbWindow *window = FB_WINDOW (gtk_window_get_transient_for (dialog));
  gboolean superseded = FALSE;

  gtk_window_set_transient_for (dialog, NULL);
  FB_EACH (FbDraft, draft, drafts)
    if (g_str_equal (response, "restore")) {
      superseded |= supersedes (fb_draft_get_document (draft), fb_window_get_document (window));
      fb_window_open_draft (window, draft);
    } else {
      (g_str_equal (response, "close") ? fb_draft_release : fb_draft_discard) (draft);
    }
  g_ptr_array_unref (drafts);
  if (superseded)
    gtk_window_destroy (GTK_WINDOW (window));
}

typedef struct {
  FbWindow *window;
  GPtrArray *drafts;
} Recovery;

static void
claim_drafts (gpointer data)
{
  ((Recovery *)data)->drafts = fb_draft_claim_orphans ();
}

static void
offer_drafts (gpointer data)
{
  g_autofree Recovery *recovery = data;
  g_autoptr (FbWindow) window = recovery->window;
  g_autoptr (GPtrArray) drafts = recovery->drafts;
  g_autoptr (GPtrArray) names = g_ptr_array_new_with_free_func (g_free);
  g_autofree char *list = NULL;
  AdwMessageDialog *dialog;

  if (!drafts->len || fb_window_is_closed (window)) {
    g_ptr_array_set_free_func (drafts, (GDestroyNotify)fb_draft_release);
    return;
  }
  FB_EACH (FbDraft, draft, drafts)
    g_ptr_array_add (
      names, g_strdup_printf ("“%s”", fb_document_get_name (fb_draft_get_document (draft))));
  list = fb_format_list ((const char **)names->pdata, names->len, "and");
  dialog = ADW_MESSAGE_DIALOG (
    adw_message_dialog_new (GTK_WINDOW (window), "Restore Unsaved Work?", NULL));
  adw_message_dialog_format_body (dialog, "Fuseboard ended with unsaved changes to %s.", list);
  adw_message_dialog_add_responses (dialog, "close", "_Later", "discard", "_Discard", "restore",
                                    "_Restore", NULL);
  adw_message_dialog_set_response_appearance (dialog, "discard", ADW_RESPONSE_DESTRUCTIVE);
  adw_message_dialog_set_response_appearance (dialog, "restore", ADW_RESPONSE_SUGGESTED);
  adw_message_dialog_set_default_response (dialog, "restore");
  g_signal_connect (dialog, "response", G_CALLBACK (on_restore_answered),
                    g_steal_pointer (&drafts));
  gtk_window_present (GTK_WINDOW (dialog));
}

static void
on_first_map (FbWindow *window)
{
  Recovery *recovery = g_new0 (Recovery, 1);

  g_signal_handlers_disconnect_by_func (window, on_first_map, NULL);
  recovery->window = g_object_ref (window);
  fb_in_background (claim_drafts, offer_drafts, recovery);
}

static void
fb_application_open (GApplication *application, GFile **files, int n_files, const char *hint)
{
  FbApplication *self = FB_APPLICATION (application);
  FbWindow *window = fb_window_new (GTK_APPLICATION (self));

  g_signal_connect (window, "map", G_CALLBACK (on_first_map), NULL);
  if (self->example)
    fb_window_open_document (window, self->example);
  g_clear_object (&self->example);
  for (int i = 0; i < n_files; i++)
    fb_window_open_file (window, files[i]);
  if (n_files == 0)
    gtk_window_present (GTK_WINDOW (window));
}

static void
fb_application_activate (GApplication *application)
{
  fb_application_open (application, NULL, 0, "");
}

static void
on_quit (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  g_autoptr (GList) windows = g_list_copy (gtk_application_get_windows (data));

  for (GList *item = windows; item; item = item->next)
    gtk_window_close (item->data);
}

static void
on_about (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  adw_show_about_window (gtk_application_get_active_window (data), "application-name", "Fuseboard",
                         "application-icon", FB_APP_ID, "version", FB_VERSION, "developer-name",
                         "Draw cuDNN graphs and run them live", NULL);
}

static char *
style_path (void)
{
  return g_build_filename (g_get_user_config_dir (), "fuseboard", "style", NULL);
}

static void
set_style (GSimpleAction *action, const char *name)
{
  AdwColorScheme scheme = g_str_equal (name, "dark")    ? ADW_COLOR_SCHEME_FORCE_DARK
                          : g_str_equal (name, "light") ? ADW_COLOR_SCHEME_FORCE_LIGHT
                                                        : ADW_COLOR_SCHEME_DEFAULT;

  adw_style_manager_set_color_scheme (adw_style_manager_get_default (), scheme);
  g_simple_action_set_state (
    action, g_variant_new_string (scheme == ADW_COLOR_SCHEME_DEFAULT ? "system" : name));
}

static void
on_style (GSimpleAction *action, GVariant *state, gpointer data)
{
  g_autofree char *path = style_path (), *folder = g_path_get_dirname (path);

  set_style (action, g_variant_get_string (state, NULL));
  g_mkdir_with_parents (folder, 0700);
  g_file_set_contents (path, g_variant_get_string (state, NULL), -1, NULL);
}

static void
add_style_sheet (const char *resource)
{
  g_autoptr (GtkCssProvider) provider = gtk_css_provider_new ();

  gtk_css_provider_load_from_resource (provider, resource);
  gtk_style_context_add_provider_for_display (gdk_display_get_default (),
                                              GTK_STYLE_PROVIDER (provider),
                                              GTK_STYLE_PROVIDER_PRIORITY_APPLICATION);
}

static void
fb_application_startup (GApplication *application)
{
  static const GActionEntry entries[] = {
    { "quit", on_quit },
    { "about", on_about },
    { "style", NULL, "s", "'system'", on_style },
  };
  g_autofree char *path = style_path (), *style = NULL;

  G_APPLICATION_CLASS (fb_application_parent_class)->startup (application);
  gtk_window_set_default_icon_name (FB_APP_ID);
  add_style_sheet (FB_RESOURCE ("viewer/style.css"));
  g_action_map_add_action_entries (G_ACTION_MAP (application), entries, G_N_ELEMENTS (entries),
                                   application);
  fb_shortcuts_add_to_application (GTK_APPLICATION (application));
  if (g_file_get_contents (path, &style, NULL, NULL))
    set_style (G_SIMPLE_ACTION (g_action_map_lookup_action (G_ACTION_MAP (application), "style")),
               g_strstrip (style));
}

static int
fb_application_handle_local_options (GApplication *application, GVariantDict *options)
{
  FbApplication *self = FB_APPLICATION (application);
  g_autoptr (GError) error = NULL;
  const char *name;

  if (g_variant_dict_contains (options, "version")) {
    g_print ("fuseboard-editor %s\n", FB_VERSION);
    return 0;
  }
  if (g_variant_dict_lookup (options, "example", "&s", &name)
      && !(self->example = fb_example_open (name, &error))) {
    g_printerr ("%s\n", error->message);
    return 2;
  }
  if (!gtk_init_check ()) {
    g_printerr ("The editor cannot open a display. `fuseboard run GRAPH` needs none.\n");
    return 1;
  }
  return -1;
}

static void
fb_application_class_init (FbApplicationClass *klass)
{
  GApplicationClass *application_class = G_APPLICATION_CLASS (klass);

  application_class->startup = fb_application_startup;
  application_class->activate = fb_application_activate;
  application_class->open = fb_application_open;
  application_class->handle_local_options = fb_application_handle_local_options;
}

static void
fb_application_init (FbApplication *self)
{
  GApplication *application = G_APPLICATION (self);

  g_application_set_option_context_parameter_string (application, "[GRAPH…]");
  g_application_add_main_option (application, "example", 0, G_OPTION_FLAG_NONE, G_OPTION_ARG_STRING,
                                 "Open an example, such as first-graph", "NAME");
  g_application_add_main_option (application, "version", 0, G_OPTION_FLAG_NONE, G_OPTION_ARG_NONE,
                                 "Print the version", NULL);
}

#include "actions.h"
#include "chooser.h"

#define LIST_HEIGHT 320
#define LIST_WIDTH 440
#define MAX_UNSCROLLED 4

static void
on_export (GSimpleAction *action, GVariant *name, gpointer window)
{
  FbExportFormat format;
  if (fb_export_parse_format (g_variant_get_string (name, NULL), &format, NULL))
    fb_interop_export (window, format);
}

static void
import_path (gpointer window, const char *path)
{
  g_autoptr (GFile) file = g_file_new_for_path (path);
  fb_interop_import (window, file);
}

static void
on_import (GSimpleAction *action, GVariant *parameter, gpointer window)
{
  fb_choose_file ((FbFileQuestion){ "Import a Model, cudnn-frontend JSON or a Log" }, import_path,
                  window);
}

static void
follow_document (FbWindow *window)
{
  GAction *export = g_action_map_lookup_action (G_ACTION_MAP (window), "export");
  if (export)
    g_simple_action_set_enabled (G_SIMPLE_ACTION (export), fb_window_get_document (window) != NULL);
}

void
fb_interop_install (FbWindow *window)
{
  static const GActionEntry entries[] = { { "export", on_export, "s" }, { "import", on_import } };
  g_action_map_add_action_entries (G_ACTION_MAP (window), entries, G_N_ELEMENTS (entries), window);
  g_signal_connect (window, "notify::document", G_CALLBACK (follow_document), NULL);
  follow_document (window);
}

GMenuModel *
fb_interop_export_menu_new (void)
{
  static const FbExportFormat starts[] = { FB_EXPORT_FRONTEND_JSON, FB_EXPORT_TORCH, FB_EXPORT_SVG,
                                           FB_EXPORT_FUSEBOARD, FB_N_EXPORT_FORMATS };
  GMenu *menu = g_menu_new ();

  for (gsize i = 0; i + 1 < G_N_ELEMENTS (starts); i++) {
    g_autoptr (GMenu) section = g_menu_new ();
    for (FbExportFormat format = starts[i]; format < starts[i + 1]; format++) {
      g_autofree char *label = g_strconcat (fb_export_info (format)->title, "…", NULL);
      g_autofree char *action = g_strconcat ("win.export::", fb_export_info (format)->name, NULL);
      g_menu_append (section, label, action);
    }
    g_menu_append_section (menu, NULL, G_MENU_MODEL (section));
  }
  return G_MENU_MODEL (menu);
}

void
fb_interop_dialog_set_list (AdwMessageDialog *dialog, GtkWidget *list)
{
  gtk_list_box_set_selection_mode (GTK_LIST_BOX (list), GTK_SELECTION_NONE);
  gtk_widget_add_css_class (list, "boxed-list");
  gtk_widget_set_valign (list, GTK_ALIGN_START);
  g_object_set (list, "margin-start", 3, "margin-end", 3, "margin-top", 3, "margin-bottom", 3,
                "width-request", LIST_WIDTH, NULL);
  /* A scrolled window does not know how tall wrapped text is, so a short list goes without. */
  if (gtk_list_box_get_row_at_index (GTK_LIST_BOX (list), MAX_UNSCROLLED))
    list = g_object_new (GTK_TYPE_SCROLLED_WINDOW, "child", list, "hscrollbar-policy",
                         GTK_POLICY_NEVER, "height-request", LIST_HEIGHT, NULL);
  adw_message_dialog_set_extra_child (dialog, list);
}

AdwMessageDialog *
fb_interop_dialog_new (FbWindow *window, const char *heading, const char *body, GPtrArray *warnings)
{
  AdwMessageDialog *dialog =
    ADW_MESSAGE_DIALOG (adw_message_dialog_new (GTK_WINDOW (window), heading, body));
  adw_message_dialog_add_response (dialog, "close", "_Close");
  adw_message_dialog_set_default_response (dialog, "close");
  if (!warnings || warnings->len == 0)
    return dialog;

  GtkWidget *list = gtk_list_box_new ();
  FB_EACH (FbDiagnostic, warning, warnings) {
    g_autofree char *text = fb_diagnostic_format (warning);
    if (!warning->node)
      text[0] = g_ascii_toupper (text[0]);
    GtkWidget *label =
      g_object_new (GTK_TYPE_LABEL, "label", text, "wrap", TRUE, "wrap-mode", PANGO_WRAP_WORD_CHAR,
                    "xalign", 0.0, "max-width-chars", 50, "margin-start", 12, "margin-end", 12,
                    "margin-top", 9, "margin-bottom", 9, NULL);
    gtk_list_box_append (GTK_LIST_BOX (list), g_object_new (GTK_TYPE_LIST_BOX_ROW, "child", label,
                                                            "activatable", FALSE, NULL));
  }
  fb_interop_dialog_set_list (dialog, list);
  return dialog;
}

void
fb_interop_show_warnings (FbWindow *window, FbDocument *document, const char *heading,
                          GPtrArray *warnings)
{
  GtkApplication *application = gtk_window_get_application (GTK_WINDOW (window));

  for (GList *at = gtk_application_get_windows (application); at; at = at->next)
    if (FB_IS_WINDOW (at->data) && fb_window_get_document (at->data) == document)
      window = at->data;
  gtk_window_present (GTK_WINDOW (fb_interop_dialog_new (window, heading, NULL, warnings)));
}

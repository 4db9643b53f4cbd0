#include "chooser.h"

#include "window.h"

typedef struct {
  FbWindow *window;
  void (*chosen) (gpointer owner, const char *path);
  gpointer owner;
} Asker;

GtkWindow *
fb_active_window (void)
{
  return gtk_application_get_active_window (GTK_APPLICATION (g_application_get_default ()));
}

static void
on_response (GtkFileChooser *chooser, int response, Asker *asker)
{
  g_autoptr (GFile) file =
    response == GTK_RESPONSE_ACCEPT ? gtk_file_chooser_get_file (chooser) : NULL;

  if (file && asker->owner && !fb_window_is_closed (asker->window)) {
    if (g_file_peek_path (file))
      asker->chosen (asker->owner, g_file_peek_path (file));
    else
      fb_window_show_error (asker->window, "That File Cannot Be Used",
                            "It must lie in a local or mounted folder.");
  }
  g_clear_weak_pointer (&asker->owner);
  g_object_unref (asker->window);
  g_free (asker);
  g_object_unref (chooser);
}

static void
add_filter (GtkFileChooser *chooser, const char *name, const char *const *patterns)
{
  g_autoptr (GtkFileFilter) filter = gtk_file_filter_new ();

  gtk_file_filter_set_name (filter, name);
  for (; *patterns; patterns++)
    gtk_file_filter_add_pattern (filter, *patterns);
  gtk_file_chooser_add_filter (chooser, filter);
}

void
fb_choose_file (FbFileQuestion question, void (*chosen) (gpointer owner, const char *path),
                gpointer owner)
{
  FbWindow *window = GTK_IS_WIDGET (owner) ? FB_WINDOW (gtk_widget_get_root (owner))
                                           : FB_WINDOW (fb_active_window ());
  FbDocument *document = fb_window_get_document (window);
  GtkFileChooser *chooser = GTK_FILE_CHOOSER (gtk_file_chooser_native_new (
    question.title, GTK_WINDOW (window),
    question.name ? GTK_FILE_CHOOSER_ACTION_SAVE : GTK_FILE_CHOOSER_ACTION_OPEN, NULL, NULL));
  g_autoptr (GFile) folder =
    document ? g_file_new_for_path (fb_graph_get_folder (fb_document_get_graph (document))) : NULL;
  Asker *asker = g_new (Asker, 1);

  *asker = (Asker){ g_object_ref (window), chosen };
  g_set_weak_pointer (&asker->owner, owner);
  if (question.kind) {
    add_filter (chooser, question.kind, question.patterns);
    add_filter (chooser, "All Files", (const char *[]){ "*", NULL });
  }
  if (folder)
    gtk_file_chooser_set_current_folder (chooser, folder, NULL);
  if (question.name)
    gtk_file_chooser_set_current_name (chooser, question.name);
  g_signal_connect (chooser, "response", G_CALLBACK (on_response), asker);
  gtk_native_dialog_set_modal (GTK_NATIVE_DIALOG (chooser), TRUE);
  gtk_native_dialog_show (GTK_NATIVE_DIALOG (chooser));
}

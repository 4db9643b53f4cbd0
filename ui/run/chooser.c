#include "run/dialogs.h"

typedef struct {
  void (*chosen) (gpointer owner, const char *path);
  gpointer owner;
} Question;

GtkWindow *
fb_active_window (void)
{
  GApplication *application = g_application_get_default ();

  return application ? gtk_application_get_active_window (GTK_APPLICATION (application)) : NULL;
}

static void
on_response (GtkFileChooser *chooser, int response, Question *question)
{
  g_autoptr (GFile) file = gtk_file_chooser_get_file (chooser);

  if (response == GTK_RESPONSE_ACCEPT && file && g_file_peek_path (file) && question->owner)
    question->chosen (question->owner, g_file_peek_path (file));
  g_clear_weak_pointer (&question->owner);
  g_free (question);
  g_object_unref (chooser);
}

void
fb_choose_file (const char *title, const char *name,
                void (*chosen) (gpointer owner, const char *path), gpointer owner)
{
  GtkFileChooserNative *chooser = gtk_file_chooser_native_new (
    title, fb_active_window (), name ? GTK_FILE_CHOOSER_ACTION_SAVE : GTK_FILE_CHOOSER_ACTION_OPEN,
    NULL, NULL);
  Question *question = g_new0 (Question, 1);

  question->chosen = chosen;
  g_set_weak_pointer (&question->owner, owner);
  if (name)
    gtk_file_chooser_set_current_name (GTK_FILE_CHOOSER (chooser), name);
  g_signal_connect (chooser, "response", G_CALLBACK (on_response), question);
  gtk_native_dialog_set_modal (GTK_NATIVE_DIALOG (chooser), TRUE);
  gtk_native_dialog_show (GTK_NATIVE_DIALOG (chooser));
}

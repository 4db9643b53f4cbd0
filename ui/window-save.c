/* Saving and closing, and the questions that they raise. */
#include "chooser.h"
#include "document/recent.h"
#include "window-private.h"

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
    fb_choose_file ((FbFileQuestion){ "Save the Graph", name, "Graphs", FB_GRAPH_PATTERNS },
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
fb_window_init_saving (FbWindow *self)
{
  static const GActionEntry entries[] = { { "save", on_save }, { "save-as", on_save_as } };

  g_action_map_add_action_entries (G_ACTION_MAP (self), entries, G_N_ELEMENTS (entries), self);
  g_signal_connect (self, "close-request", G_CALLBACK (on_close_request), NULL);
  g_signal_connect (self, "notify::document", G_CALLBACK (update_actions), NULL);
  update_actions (self);
}

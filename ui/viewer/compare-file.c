#include "viewer/compare-file.h"

#include "chooser.h"
#include "tensor/file.h"
#include "viewer/parts.h"

static void
on_response (AdwMessageDialog *dialog, const char *response, FbStudy *study)
{
  GtkStringObject *key =
    gtk_drop_down_get_selected_item (GTK_DROP_DOWN (adw_message_dialog_get_extra_child (dialog)));

  fb_study_compare_file (study, g_object_get_data (G_OBJECT (dialog), "path"),
                         gtk_string_object_get_string (key));
}

static void
ask_for_key (FbStudy *study, const char *path, GtkStringList *keys)
{
  AdwMessageDialog *dialog = ADW_MESSAGE_DIALOG (adw_message_dialog_new (
    fb_active_window (), "Compare with Which Tensor?", "These have the same shape."));
  GtkWidget *chooser =
    gtk_drop_down_new (G_LIST_MODEL (g_object_ref (keys)),
                       gtk_property_expression_new (GTK_TYPE_STRING_OBJECT, NULL, "string"));

  gtk_drop_down_set_enable_search (GTK_DROP_DOWN (chooser), TRUE);
  adw_message_dialog_set_extra_child (dialog, chooser);
  adw_message_dialog_add_responses (dialog, "close", "_Cancel", "compare", "C_ompare", NULL);
  adw_message_dialog_set_default_response (dialog, "compare");
  g_object_set_data_full (G_OBJECT (dialog), "path", g_strdup (path), g_free);
  g_signal_connect_object (dialog, "response::compare", G_CALLBACK (on_response), study, 0);
  gtk_window_present (GTK_WINDOW (dialog));
}

static void
on_chosen (gpointer owner, const char *path)
{
  FbStudy *study = owner;
  FbDocument *document = fb_runner_get_document (study->runner);
  g_autoptr (GError) error = NULL;
  g_autoptr (GPtrArray) entries = fb_tensor_file_list (path, &error);
  g_autoptr (GtkStringList) keys = gtk_string_list_new (NULL);

  if (!entries) {
    fb_document_notice (document, "%s", error->message);
    return;
  }
  FB_EACH (FbTensorEntry, entry, entries)
    if (entry->key && !entry->problem
        && fb_tensor_file_fits (&entry->type, &study->found.summary.type))
      gtk_string_list_append (keys, entry->key);

  guint n_keys = g_list_model_get_n_items (G_LIST_MODEL (keys));
  g_autofree char *shape = fb_type_format_shape (&study->found.summary.type);

  if (n_keys > 1)
    ask_for_key (study, path, keys);
  else if (n_keys == 1 || entries->len == 1)
    fb_study_compare_file (study, path, gtk_string_list_get_string (keys, 0));
  else
    fb_document_notice (document, "No tensor in that archive is %s", shape);
}

void
fb_study_ask_for_file (FbStudy *study)
{
  fb_choose_file ((FbFileQuestion){ "Compare with a Tensor File" }, on_chosen, study);
}

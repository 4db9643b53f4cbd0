#include "run/dialogs.h"
#include "run/gradients.h"
#include "viewer/compare-file.h"
#include "viewer/panels.h"
#include "viewer/parts.h"
#include "viewer/tensor-page-private.h"

#define MAX_MENU_OUTPUTS 30

static const char *const against_names[] = { "nothing", "reference", "rounded", "file", "pinned" };

static GSimpleAction *
get_action (FbTensorPage *self, const char *name)
{
  return G_SIMPLE_ACTION (g_action_map_lookup_action (G_ACTION_MAP (self->actions), name));
}

static void
list_losses (GtkMenuButton *button, gpointer data)
{
  FbTensorPage *self = data;
  GPtrArray *losses = fb_runner_get_losses (self->runner);
  const char *loss = fb_runner_get_loss (self->runner);
  GAction *action =
    g_action_map_lookup_action (G_ACTION_MAP (fb_runner_get_actions (self->runner)), "loss");

  g_menu_remove_all (self->losses);
  for (guint i = 0; i < MIN (losses->len, MAX_MENU_OUTPUTS); i++)
    fb_menu_add (self->losses, losses->pdata[i], "run.loss", losses->pdata[i]);
  g_simple_action_set_state (G_SIMPLE_ACTION (action), g_variant_new_string (loss ? loss : ""));
}

static void
list_outputs (GtkMenuButton *button, gpointer data)
{
  FbTensorPage *self = data;
  g_autoptr (GPtrArray) outputs =
    fb_graph_list_outputs (fb_document_get_graph (fb_runner_get_document (self->runner)));

  g_menu_remove_all (self->outputs);
  for (guint i = 0; i < MIN (outputs->len, MAX_MENU_OUTPUTS); i++) {
    const FbNode *node = outputs->pdata[i];

    fb_menu_add (self->outputs, node->id, "tensor.probe", node->id);
  }
}

static void
on_traced (GObject *source, GAsyncResult *result, gpointer data)
{
  FbTensorPage *self = data;
  g_autoptr (GError) error = NULL;
  gint64 position = -1;
  g_autofree char *wire = fb_handle_trace_nan_finish (result, &position, &error);

  if (fb_was_cancelled (error))
    return;

  FbDocument *document = fb_runner_get_document (self->runner);
  g_auto (GStrv) parts = wire ? g_strsplit (wire, ":", 2) : NULL;

  g_clear_object (&self->tracing);
  if (parts && parts[0]) {
    fb_document_reveal (document, parts[0]);
    fb_runner_probe (self->runner, parts[0], parts[1]);
    fb_document_notice (document, "The values first stop being finite in “%s”", parts[0]);
    self->goal = position;
    fb_tensor_page_show_study (self);
  } else {
    fb_document_notice (document, "%s", error ? error->message : "The source was not found");
    fb_tensor_page_update_state (self);
  }
}

static void
on_action (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbTensorPage *self = data;
  FbStudy *study = self->study;
  const char *name = g_action_get_name (G_ACTION (action));

  if (g_str_equal (name, "probe")) {
    fb_runner_probe (self->runner, g_variant_get_string (parameter, NULL), NULL);
  } else if (g_str_equal (name, "jump")) {
    /* A run's later results may be on their way when the button is pressed. */
    self->goal = study->found.ready ? -1 : g_variant_get_int64 (parameter);
    fb_tensor_page_jump (self, g_variant_get_int64 (parameter));
  } else if (!study->found.ready) {
    return;
  } else if (g_str_equal (name, "fit")) {
    fb_heat_map_fit (self->map);
  } else if (g_str_equal (name, "pin")) {
    fb_study_pin (study);
  } else if (g_str_equal (name, "save")) {
    fb_save_tensor (self->runner, study->found.handle, study->name);
  } else {
    fb_handle_trace_nan (study->found.handle, fb_cancellable_renew (&self->tracing), on_traced,
                         self);
    fb_tensor_page_update_state (self);
  }
}

static void
on_set_scale (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbTensorPage *self = data;
  g_autofree char *id = g_variant_dup_string (parameter, NULL);
  JsonObject *entries = fb_json_get_object (fb_runner_get_report (self->runner), "fp8");

  fb_set_scale_from_amax (fb_runner_get_document (self->runner), id,
                          fb_json_get_object (entries, id));
}

static void
on_against (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbStudy *study = FB_TENSOR_PAGE (data)->study;
  FbAgainst against = FB_AGAINST_PINNED;

  while (against > 0
         && !g_str_equal (against_names[against], g_variant_get_string (parameter, NULL)))
    against--;
  if (against == FB_AGAINST_FILE)
    fb_study_ask_for_file (study);
  else if (against == FB_AGAINST_PINNED && !study->pinned)
    fb_study_pin (study);
  else
    fb_study_compare (study, against);
}

static void
on_logarithmic (GSimpleAction *action, GVariant *state, gpointer data)
{
  FbTensorPage *self = data;

  g_simple_action_set_state (action, state);
  self->logarithmic = g_variant_get_boolean (state);
  fb_tensor_page_show_maps (self);
}

void
fb_tensor_page_update_actions (FbTensorPage *self, gboolean stale)
{
  g_simple_action_set_state (get_action (self, "against"),
                             g_variant_new_string (against_names[self->study->against]));
  g_simple_action_set_enabled (get_action (self, "set-scale"), !stale);
}

void
fb_tensor_page_init_actions (FbTensorPage *self)
{
  static const GActionEntry entries[] = {
    { "probe", on_action, "s" },
    { "jump", on_action, "x" },
    { "fit", on_action },
    { "pin", on_action },
    { "save", on_action },
    { "trace", on_action },
    { "set-scale", on_set_scale, "s" },
    { "against", on_against, "s", "'nothing'" },
    { "logarithmic", NULL, NULL, "false", on_logarithmic },
  };

  gtk_menu_button_set_create_popup_func (GTK_MENU_BUTTON (self->loss_chooser), list_losses, self,
                                         NULL);
  gtk_menu_button_set_create_popup_func (GTK_MENU_BUTTON (self->chooser), list_outputs, self, NULL);
  self->actions = g_simple_action_group_new ();
  g_action_map_add_action_entries (G_ACTION_MAP (self->actions), entries, G_N_ELEMENTS (entries),
                                   self);
  gtk_widget_insert_action_group (GTK_WIDGET (self), "tensor", G_ACTION_GROUP (self->actions));
}

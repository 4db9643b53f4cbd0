#include "graph/file.h"
#include "run/dialogs.h"
#include "run/runner-private.h"
#include "settings.h"

static void
on_start (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbRunner *self = data;

  fb_graph_reload_files (fb_document_get_graph (self->document));
  fb_runner_start (self);
}

static void
on_live (GSimpleAction *action, GVariant *state, gpointer data)
{
  FbRunner *self = data;

  self->live = g_variant_get_boolean (state);
  g_simple_action_set_state (action, state);
  fb_run_setting_save ("live", self->live ? "true" : "false");
  fb_runner_hold (self, self->held);
}

static void
on_engines (GSimpleAction *action, GVariant *state, gpointer data)
{
  FbRunner *self = data;

  if (!fb_engines_parse (g_variant_get_string (state, NULL), &self->engines))
    return;
  g_simple_action_set_state (action, state);
  fb_run_setting_save ("engines", fb_engines_name (self->engines));
  fb_runner_invalidate (self);
}

static void
on_device (GSimpleAction *action, GVariant *state, gpointer data)
{
  FbRunner *self = data;
  const char *choice = g_variant_get_string (state, NULL);

  if (!fb_runner_connect (self, choice)) {
    fb_document_notice (self->document, "That host is no longer saved");
    return;
  }
  g_simple_action_set_state (action, state);
  fb_run_setting_save ("device", choice);
  if (fb_runner_only_plans (self))
    g_signal_emit_by_name (self, "show-page", "timings");
}

static void
on_save_outputs (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  fb_save_outputs (data);
}

static void
on_edit_hosts (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  fb_hosts_dialog_show (data);
}

static void
on_profile_chosen (gpointer data, const char *path)
{
  g_autofree char *choice = g_strconcat ("profile:", path, NULL);

  if (g_utf8_validate (choice, -1, NULL))
    g_action_group_change_action_state (fb_runner_get_actions (data), "device",
                                        g_variant_new_string (choice));
}

static void
on_open_profile (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  fb_choose_file ((FbFileQuestion){ "Open a Device Profile" }, on_profile_chosen, data);
}

static void
restore (FbRunner *self, const char *name, GVariant *state)
{
  g_simple_action_set_state (
    G_SIMPLE_ACTION (g_action_map_lookup_action (G_ACTION_MAP (self->actions), name)), state);
}

void
fb_runner_init_actions (FbRunner *self)
{
  static const GActionEntry entries[] = {
    { "start", on_start },
    { "live", NULL, NULL, "true", on_live },
    { "engines", NULL, "s", "'cudnn'", on_engines },
    { "device", NULL, "s", "'auto'", on_device },
    { "save-outputs", on_save_outputs },
    { "edit-hosts", on_edit_hosts },
    { "open-profile", on_open_profile },
  };
  g_autofree char *live = fb_run_setting_load ("live", "true");
  g_autofree char *engines = fb_run_setting_load ("engines", "cudnn");
  g_autofree char *device = fb_run_setting_load ("device", "auto");

  self->actions = g_simple_action_group_new ();
  g_action_map_add_action_entries (G_ACTION_MAP (self->actions), entries, G_N_ELEMENTS (entries),
                                   self);
  fb_runner_init_analysis (self);
  fb_runner_init_gradients (self);
  self->live = !g_str_equal (live, "false");
  restore (self, "live", g_variant_new_boolean (self->live));
  if (fb_engines_parse (engines, &self->engines))
    restore (self, "engines", g_variant_new_string (fb_engines_name (self->engines)));
  if (fb_runner_connect (self, device))
    restore (self, "device", g_variant_new_string (device));
  else
    fb_runner_connect (self, "auto");
}

GActionGroup *
fb_runner_get_actions (FbRunner *self)
{
  return G_ACTION_GROUP (self->actions);
}

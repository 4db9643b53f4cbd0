/* A new window takes the size and the panels of the one that was closed last. */
#include "pane.h"
#include "settings.h"
#include "window-private.h"

#define FILE_NAME "window.ini"
#define GROUP "Window"

#define DEFAULT_WIDTH 1500
#define DEFAULT_HEIGHT 940
/* Under this width a window starts without the list of ops, to leave the canvas room. */
#define NARROW 1400
#define RESULTS_HEIGHT 330
#define INSPECTOR_WIDTH 290
/* What those two leave to the canvas and the results. */
#define SPARE_HEIGHT 500
#define SPARE_WIDTH 730

static const char *const toggles[] = { "palette", "inspector", "results",
                                       "minimap", "snap",      "numbers" };

/* @fallback stands in for a length that is missing or makes no sense. */
static int
get_length (GKeyFile *state, const char *key, int fallback)
{
  int length = g_key_file_get_integer (state, GROUP, key, NULL);

  return length > 0 ? length : fallback;
}

static GActionGroup *
find_group (FbWindow *self, const char *action)
{
  GActionGroup *panels = fb_workspace_get_actions (self->workspace);

  return g_action_group_has_action (panels, action)
           ? panels
           : fb_canvas_get_actions (fb_workspace_get_canvas (self->workspace));
}

void
fb_window_restore_size (FbWindow *self)
{
  g_autoptr (GKeyFile) state = fb_settings_load (FILE_NAME);
  GListModel *monitors = gdk_display_get_monitors (gdk_display_get_default ());
  GdkRectangle room = { .width = DEFAULT_WIDTH, .height = DEFAULT_HEIGHT };

  for (guint i = 0; i < g_list_model_get_n_items (monitors); i++) {
    g_autoptr (GdkMonitor) monitor = g_list_model_get_item (monitors, i);
    GdkRectangle screen;

    gdk_monitor_get_geometry (monitor, &screen);
    if (i == 0 || screen.width > room.width)
      room = screen;
  }
  gtk_window_set_default_size (GTK_WINDOW (self),
                               MIN (get_length (state, "width", DEFAULT_WIDTH), room.width),
                               MIN (get_length (state, "height", DEFAULT_HEIGHT), room.height));
  if (g_key_file_get_boolean (state, GROUP, "maximized", NULL))
    gtk_window_maximize (GTK_WINDOW (self));
}

void
fb_window_restore_panels (FbWindow *self)
{
  g_autoptr (GKeyFile) state = fb_settings_load (FILE_NAME);
  int width, height;

  gtk_window_get_default_size (GTK_WINDOW (self), &width, &height);
  fb_pane_set_size (fb_workspace_get_results (self->workspace),
                    get_length (state, "results-height", RESULTS_HEIGHT), SPARE_HEIGHT);
  fb_pane_set_size (fb_workspace_get_inspector (self->workspace),
                    get_length (state, "inspector-width", INSPECTOR_WIDTH), SPARE_WIDTH);
  if (width < NARROW && !g_key_file_has_key (state, GROUP, "palette", NULL))
    g_key_file_set_boolean (state, GROUP, "palette", FALSE);
  for (guint i = 0; i < G_N_ELEMENTS (toggles); i++) {
    g_autoptr (GError) missing = NULL;
    gboolean on = g_key_file_get_boolean (state, GROUP, toggles[i], &missing);

    if (!missing)
      g_action_group_change_action_state (find_group (self, toggles[i]), toggles[i],
                                          g_variant_new_boolean (on));
  }
}

void
fb_window_save_state (FbWindow *self)
{
  g_autoptr (GKeyFile) state = fb_settings_load (FILE_NAME);
  int width, height;

  gtk_window_get_default_size (GTK_WINDOW (self), &width, &height);
  g_key_file_set_integer (state, GROUP, "width", width);
  g_key_file_set_integer (state, GROUP, "height", height);
  g_key_file_set_boolean (state, GROUP, "maximized", gtk_window_is_maximized (GTK_WINDOW (self)));
  if (self->workspace) {
    g_key_file_set_integer (state, GROUP, "results-height",
                            fb_pane_get_size (fb_workspace_get_results (self->workspace)));
    g_key_file_set_integer (state, GROUP, "inspector-width",
                            fb_pane_get_size (fb_workspace_get_inspector (self->workspace)));
  }
  for (guint i = 0; self->workspace && i < G_N_ELEMENTS (toggles); i++) {
    g_autoptr (GVariant) on =
      g_action_group_get_action_state (find_group (self, toggles[i]), toggles[i]);

    g_key_file_set_boolean (state, GROUP, toggles[i], g_variant_get_boolean (on));
  }
  fb_settings_save (FILE_NAME, state);
}

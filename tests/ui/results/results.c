#include "results/results.h"

#include "settings.h"

void
use_device (const char *device, const char *worker)
{
  g_autofree char *path = fb_test_built (worker ? worker : "app/fuseboard-worker");

  g_setenv ("FUSEBOARD_WORKER", path, TRUE);
  fb_run_setting_save ("device", device);
}

void
set_dim (FbWindow *window, const char *name, gint64 value)
{
  g_assert_true (fb_graph_set_dim (fb_ui_graph (window), name, fb_json_int (value), NULL));
}

const char *
text_of (FbWindow *window, const char *name)
{
  GtkWidget *label = fb_ui_find (window, name);

  return GTK_IS_LABEL (label) ? gtk_label_get_text (GTK_LABEL (label)) : "";
}

void
reach (FbWindow *window, const char *name)
{
  fb_ui_settle ();
  fb_ui_await (window, name);
  fb_ui_settle ();

  GtkWidget *widget = fb_ui_await (window, name);
  GtkWidget *scroller = gtk_widget_get_ancestor (widget, GTK_TYPE_SCROLLED_WINDOW);
  graphene_rect_t bounds;

  if (scroller && gtk_widget_compute_bounds (widget, scroller, &bounds)) {
    GtkAdjustment *position = gtk_scrolled_window_get_vadjustment (GTK_SCROLLED_WINDOW (scroller));

    gtk_adjustment_set_value (position,
                              gtk_adjustment_get_value (position) + bounds.origin.y - 100);
  }
  fb_ui_press (name);
}

static char *
describe_middle (GtkWidget *map)
{
  if (!map)
    return NULL;

  const FbViewport *view = &fb_heat_map_get_heat (FB_HEAT_MAP (map))->view;
  gint64 cell[2];

  for (int d = 0; d < 2; d++)
    cell[d] = (gint64)fb_viewport_find (view, d, view->room[d] / 2);
  return fb_heat_map_describe (FB_HEAT_MAP (map), cell);
}

static gboolean
starts_with (char *owned, const char *start)
{
  g_autofree char *text = owned;

  return text && g_str_has_prefix (text, start);
}

FbHeatMap *
await_map (FbWindow *window, const char *name)
{
  FB_UI_WAIT (starts_with (describe_middle (fb_ui_find (window, name)), "["));
  return FB_HEAT_MAP (fb_ui_await (window, name));
}

void
await_marked (FbWindow *window, const char *start)
{
  FbHeatMap *map = await_map (window, "heat-map");

  FB_UI_WAIT (starts_with (fb_heat_map_describe (map, fb_heat_map_get_heat (map)->marked), start));
}

gboolean
map_shows_nan (FbHeatMap *map)
{
  const FbTile *tile = &fb_heat_map_get_heat (map)->whole;

  for (gint64 i = 0; tile->colours && i < fb_type_count (&tile->planes[0]->type); i++)
    if (tile->colours[i] == FB_COLOUR_NAN)
      return TRUE;
  return FALSE;
}

FbWindow *
reopen (FbWindow *window)
{
  g_autoptr (GFile) file = g_object_ref (fb_document_get_file (fb_window_get_document (window)));

  g_object_unref (fb_ui_save (window));
  fb_ui_close_all ();
  return fb_ui_show (fb_document_open (file, NULL), 0, 0);
}

void
picture (gpointer window, const char *name)
{
  const char *folder = g_getenv ("FUSEBOARD_TEST_PICTURES");
  g_autofree char *path = folder ? g_strdup_printf ("%s/%s.png", folder, name) : NULL;

  if (path)
    fb_ui_screenshot (window, path);
}

gboolean
skip_without_device (FbWindow *window)
{
  FbClient *client = fb_runner_get_client (fb_window_get_runner (window));

  FB_UI_WAIT (fb_client_get_state (client) != FB_CLIENT_STARTING);
  if (fb_client_get_state (client) != FB_CLIENT_FAILED)
    return FALSE;
  fb_test_skip_without_gpu (fb_client_get_status (client));
  return TRUE;
}

int
main (int argc, char **argv)
{
  fb_ui_init (&argc, &argv);
  add_tensor_tests ();
  add_timings_tests ();
  add_analysis_tests ();
  add_quantize_tests ();
  add_gradient_tests ();
  add_tutorial_tests ();
  add_run_tests ();
  add_gpu_tests ();
  return fb_ui_run ();
}

#include "harness.h"

#include <gdk/x11/gdkx.h>
#include <math.h>

#define DRAG_STEPS 3

static gulong
xid_of (gpointer widget)
{
  return gdk_x11_surface_get_xid (gtk_native_get_surface (gtk_widget_get_native (widget)));
}

FbSpot
fb_ui_spot (gpointer widget, double x, double y)
{
  GtkNative *native = gtk_widget_get_native (widget);
  int density = gtk_widget_get_scale_factor (widget);
  double dx, dy;

  g_assert_true (gtk_widget_translate_coordinates (widget, GTK_WIDGET (native), x, y, &x, &y));
  gtk_native_get_surface_transform (native, &dx, &dy);
  return (FbSpot){ xid_of (widget), lround ((x + dx) * density), lround ((y + dy) * density) };
}

FbSpot
fb_ui_middle (gpointer widget)
{
  g_assert_nonnull (widget);
  FB_UI_WAIT (gtk_widget_get_width (widget) > 0);
  return fb_ui_spot (widget, gtk_widget_get_width (widget) / 2.0,
                     gtk_widget_get_height (widget) / 2.0);
}

static FbSpot
spot_of (FbWindow *window, FbPoint point)
{
  FbCanvas *canvas = fb_ui_canvas (window);
  FbPoint pixel = fb_view_to_pixel (fb_canvas_get_view (canvas), point);

  g_assert_true (gtk_widget_contains (GTK_WIDGET (canvas), pixel.x, pixel.y));
  return fb_ui_spot (canvas, pixel.x, pixel.y);
}

FbSpot
fb_ui_point (FbWindow *window, double x, double y)
{
  return spot_of (window, (FbPoint){ x, y });
}

static const FbFigure *
figure_of (FbWindow *window, const char *id)
{
  const FbFigure *figure =
    fb_scene_lookup (fb_canvas_get_painter (fb_ui_canvas (window))->scene,
                     fb_graph_find (fb_document_get_shown (fb_window_get_document (window)), id));

  g_assert_nonnull (figure);
  return figure;
}

FbSpot
fb_ui_node (FbWindow *window, const char *id)
{
  FbRect rect = figure_of (window, id)->rect;

  return fb_ui_point (window, rect.x + rect.width / 2, rect.y + FB_FIGURE_HEADER / 2);
}

FbSpot
fb_ui_input (FbWindow *window, const char *id, const char *port)
{
  const FbFigure *figure = figure_of (window, id);

  return spot_of (window,
                  fb_figure_input_point (figure, fb_port_find (figure->node->op->inputs, port)));
}

FbSpot
fb_ui_output (FbWindow *window, const char *id, const char *port)
{
  const FbFigure *figure = figure_of (window, id);

  return spot_of (window,
                  fb_figure_output_point (figure, fb_port_find (figure->node->op->outputs, port)));
}

FbSpot
fb_ui_wire (FbWindow *window, const char *id, const char *port)
{
  FbScene *scene = fb_canvas_get_painter (fb_ui_canvas (window))->scene;
  const FbNode *to = figure_of (window, id)->node;
  FbLink *link =
    fb_scene_lookup_link (scene, fb_node_get_wire (to, fb_port_find (to->op->inputs, port)));
  const GArray *path;

  g_assert_nonnull (link);
  path = fb_scene_get_path (scene, link);
  return spot_of (window, fb_curve_point (&g_array_index (path, FbCurve, path->len / 2), 0.5));
}

static void
run_xdotool (const char *const *argv)
{
  g_autoptr (GError) error = NULL;
  int status;

  g_spawn_sync (NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL, NULL,
                NULL, NULL, NULL, &status, &error);
  g_assert_no_error (error);
  g_assert_cmpint (status, ==, 0);
  fb_ui_settle ();
}

/* There is no window manager to do it. */
static void
focus_top (void)
{
  GtkWindow *window = fb_ui_top ();
  g_autofree char *xid = NULL;

  if (!window || gtk_window_is_active (window))
    return;
  FB_UI_WAIT (gdk_surface_get_mapped (gtk_native_get_surface (GTK_NATIVE (window))));
  gdk_display_sync (gdk_display_get_default ());
  xid = g_strdup_printf ("%lu", xid_of (window));
  run_xdotool ((const char *[]){ "xdotool", "windowraise", xid, "windowfocus", xid, NULL });
}

void
fb_ui_send (const char *format, ...)
{
  g_autoptr (GString) line = g_string_new ("xdotool ");
  g_auto (GStrv) argv = NULL;
  va_list args;

  va_start (args, format);
  g_string_append_vprintf (line, format, args);
  va_end (args);
  argv = g_strsplit (line->str, " ", -1);
  focus_top ();
  run_xdotool ((const char **)argv);
}

/* One at a time, since a key may open the window that the next is for. */
void
fb_ui_keys (const char *keys)
{
  g_auto (GStrv) each = g_strsplit (keys, " ", -1);

  for (char **key = each; *key; key++)
    fb_ui_send ("key --delay 0 %s", *key);
}

void
fb_ui_type (const char *text)
{
  g_autofree char *line = g_strndup (text, strcspn (text, "\n"));

  focus_top ();
  run_xdotool ((const char *[]){ "xdotool", "type", "--delay", "0", "--", line, NULL });
  if (text[strlen (line)])
    fb_ui_keys ("Return");
}

void
fb_ui_move (FbSpot spot)
{
  fb_ui_send ("mousemove --window %lu %d %d", spot.window, spot.x, spot.y);
}

void
fb_ui_click (FbSpot spot)
{
  /* A real pointer arrives by several events, and GTK spends the first on leaving a popover. */
  fb_ui_move ((FbSpot){ spot.window, spot.x + 1, spot.y });
  fb_ui_move (spot);
  fb_ui_send ("mousedown 1 mouseup 1");
}

static FbSpot
find_middle (const char *name)
{
  return fb_ui_middle (fb_ui_await (fb_ui_top (), name));
}

void
fb_ui_press (const char *name)
{
  FbSpot spot, now;
  int calm = 0;

  FB_UI_WAIT (fb_ui_find (fb_ui_top (), name));
  /* A new dialog may yet change its size, and any answer of the worker's may move a button. So its
   * place is checked after each move, and nothing runs between the last check and the click. */
  for (now = find_middle (name); calm < 2;) {
    spot = now;
    fb_ui_move (spot);
    now = find_middle (name);
    calm = now.x == spot.x && now.y == spot.y ? calm + 1 : 0;
  }
  fb_ui_send ("mousedown 1 mouseup 1");
}

void
fb_ui_double_click (FbSpot spot)
{
  fb_ui_move (spot);
  g_object_set (gtk_settings_get_default (), "gtk-double-click-time", 60000, NULL);
  fb_ui_send ("mousedown 1 mouseup 1 mousedown 1 mouseup 1");
  g_object_set (gtk_settings_get_default (), "gtk-double-click-time", 0, NULL);
}

void
fb_ui_hold (int button, FbSpot from, FbSpot to)
{
  fb_ui_move (from);
  fb_ui_send ("mousedown %d", button);
  for (int step = 1; step <= DRAG_STEPS; step++)
    fb_ui_move ((FbSpot){ to.window, from.x + (to.x - from.x) * step / DRAG_STEPS,
                          from.y + (to.y - from.y) * step / DRAG_STEPS });
}

void
fb_ui_drag (FbSpot from, FbSpot to)
{
  fb_ui_hold (1, from, to);
  fb_ui_send ("mouseup 1");
}

/* The dialog takes a path only once it has listed the folder, so Return may have to be repeated. */
void
fb_ui_choose_path (const char *path)
{
  GtkWindow *dialog;

  FB_UI_WAIT (GTK_IS_FILE_CHOOSER (dialog = fb_ui_top ()));
  fb_ui_keys ("ctrl+l ctrl+a");
  gtk_editable_set_text (GTK_EDITABLE (gtk_window_get_focus (dialog)), path);
  FB_UI_WAIT (fb_ui_top () != dialog || (fb_ui_keys ("Return"), FALSE));
}

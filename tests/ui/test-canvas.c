/* What the canvas shows during a gesture, and the gestures that have a key or a modifier. */
#include "editor-tests.h"
#include "graph/block.h"

#include "clutter.h"
#include "gallery.h"

static const FbPainter *
painter_of (FbWindow *window)
{
  return fb_canvas_get_painter (fb_ui_canvas (window));
}

static FbFigure *
figure_of (FbWindow *window, const char *id)
{
  return fb_scene_lookup (painter_of (window)->scene, fb_graph_find (fb_ui_graph (window), id));
}

/* The pixel at a point of the graph, as it is on the screen. */
static FbColor
color_at (FbWindow *window, FbPoint point)
{
  FbCanvas *canvas = fb_ui_canvas (window);
  FbPoint pixel = fb_view_to_pixel (fb_canvas_get_view (canvas), point);
  g_autofree char *path = fb_ui_path ("canvas.png");
  cairo_surface_t *image;
  const guchar *row;
  FbColor color;

  fb_ui_screenshot (canvas, path);
  image = cairo_image_surface_create_from_png (path);
  row =
    cairo_image_surface_get_data (image) + (int)pixel.y * cairo_image_surface_get_stride (image);
  color = ((const guint32 *)row)[(int)pixel.x] & 0xffffff;
  cairo_surface_destroy (image);
  return color;
}

static gboolean
is_lit (FbWindow *window, const char *id, int slot)
{
  FbPoint port = fb_figure_input_point (figure_of (window, id), slot);
  FbColor color = color_at (window, (FbPoint){ port.x - 6, port.y - 6 });

  return (color & 0xff) > (color >> 16) + 40;
}

/* A resample needs three axes, and act feeds the wire's source. */
static void
test_fitting_ports_are_lit (void)
{
  FbWindow *window = open_at_full_size (
    CHAIN ",{'id': 'pool', 'op': 'resample', 'attrs': {'mode': 'max', 'window': 2}, 'position': "
          "[560, 170]},"
          "{'id': 'end', 'op': 'exp', 'inputs': {'x': 'act'}, 'position': [400, 60]}");
  FbPoint title = { 280, 6 };
  FbColor unfaded;

  fb_ui_await_report (window);
  unfaded = color_at (window, title);
  g_assert_false (is_lit (window, "sum", 0));
  fb_ui_hold (1, fb_ui_output (window, "end", "y"), fb_ui_point (window, 540, 100));
  g_assert_true (is_lit (window, "sum", 0));
  g_assert_false (is_lit (window, "pool", 0));
  g_assert_false (is_lit (window, "act", 0));
  g_assert_cmphex (color_at (window, title), !=, unfaded);
  fb_ui_keys ("Escape");
  fb_ui_send ("mouseup 1");
  assert_wires (window, "x>act.x act>y.x act>end.x");
}

static void
test_wire_gives_way (void)
{
  FbWindow *window = open_at_full_size (CHAIN);
  FbPoint before = { 400, 48 }, under = { 470, 47 };
  FbColor wire = color_at (window, before), ground = color_at (window, (FbPoint){ 405, 105 });

  g_assert_cmphex (wire, !=, ground);
  /* The title of z comes to lie on the wire. */
  fb_ui_drag (fb_ui_node (window, "z"), shifted (fb_ui_node (window, "z"), 420, -160));
  assert_saved (window, "z", "position", "[420, 40]");
  g_assert_cmphex (color_at (window, (FbPoint){ 405, 47 }), !=, wire);
  fb_ui_click (fb_ui_point (window, under.x, 40 - 17));
  g_assert_cmpstr (fb_runner_get_probe (fb_window_get_runner (window)), ==, "act:y");
  fb_ui_keys ("ctrl+z");
  g_assert_cmphex (color_at (window, under), ==, wire);
}

static void
test_pull_wire (void)
{
  FbWindow *window = open_at_full_size (CHAIN);

  fb_ui_drag (fb_ui_wire (window, "y", "x"), fb_ui_input (window, "sum", "b"));
  assert_wires (window, "x>act.x act>sum.b");
}

static void
test_control_snaps (void)
{
  FbWindow *window = open_at_full_size (CHAIN);
  FbSpot start = fb_ui_node (window, "z");

  fb_ui_hold (1, start, shifted (start, 10, 0));
  fb_ui_send ("keydown ctrl");
  fb_ui_move (shifted (start, 33, -27));
  fb_ui_send ("mouseup 1 keyup ctrl");
  assert_saved (window, "z", "position", "[40, 180]");
}

static void
test_shift_box_adds (void)
{
  FbWindow *window = open_at_full_size (CHAIN);

  fb_ui_click (fb_ui_node (window, "sum"));
  fb_ui_send ("keydown shift");
  fb_ui_drag (fb_ui_point (window, -30, -50), fb_ui_point (window, 30, 20));
  fb_ui_send ("keyup shift");
  assert_selection (window, "sum x");
}

static void
test_drag_past_edge (void)
{
  FbWindow *window = open_at_full_size (CHAIN);
  const FbView *view = fb_canvas_get_view (fb_ui_canvas (window));
  g_autoptr (FbGraph) saved = NULL;

  fb_ui_hold (1, fb_ui_node (window, "z"), fb_ui_spot (fb_ui_canvas (window), -60, 300));
  FB_UI_WAIT (view->origin.x < -300);
  fb_ui_send ("mouseup 1");
  saved = fb_ui_save (window);
  g_assert_cmpfloat (fb_graph_find (saved, "z")->x, <, -300);
}

static void
test_rename_and_unfold (void)
{
  FbWindow *window =
    open_at_full_size (CHAIN ",{'id': 'mm', 'op': 'matmul_fp8', 'position': [560, 170]}");

  fb_ui_double_click (fb_ui_node (window, "act"));
  fb_ui_type ("gate\n");
  assert_wires (window, "x>gate.x gate>y.x");

  fb_ui_click (shifted (fb_ui_input (window, "mm", "b"), 30, FB_FIGURE_ROW));
  fb_ui_drag (fb_ui_input (window, "mm", "scale_c"), fb_ui_output (window, "z", "y"));
  assert_wires (window, "x>gate.x gate>y.x z>mm.scale_c");
}

static void
test_view_keys (void)
{
  FbWindow *window = open_at_full_size (CHAIN);
  const FbView *view = fb_canvas_get_view (fb_ui_canvas (window));
  FbPoint origin = view->origin;

  fb_ui_keys ("alt+Right alt+Up");
  g_assert_cmpfloat (view->origin.x, ==, origin.x + 80);
  g_assert_cmpfloat (view->origin.y, ==, origin.y - 80);
  fb_ui_keys ("ctrl+equal");
  g_assert_cmpfloat (view->zoom, ==, 1.25);
  fb_ui_keys ("ctrl+minus ctrl+minus");
  g_assert_cmpfloat_with_epsilon (view->zoom, 0.8, 1e-9);
  fb_ui_keys ("ctrl+0");
  g_assert_cmpfloat (view->zoom, ==, 1);

  fb_ui_move (fb_ui_middle (fb_ui_canvas (window)));
  fb_ui_send ("keydown shift click --delay 0 5 keyup shift");
  g_assert_cmpfloat (view->zoom, ==, 1);
  g_assert_cmpfloat_with_epsilon (view->origin.y, origin.y - 40, 1e-6);
}

static void
on_text (GObject *clipboard, GAsyncResult *result, gpointer whole)
{
  g_autofree char *text = gdk_clipboard_read_text_finish (GDK_CLIPBOARD (clipboard), result, NULL);

  g_string_assign (whole, text);
}

static void
test_copy (void)
{
  FbWindow *window = open_at_full_size (CHAIN);
  g_autoptr (GString) text = g_string_new (NULL);
  g_autoptr (FbGraph) copied = NULL;

  fb_ui_drag (fb_ui_point (window, -30, -50), fb_ui_point (window, 230, 20));
  fb_ui_keys ("ctrl+c");
  gdk_clipboard_read_text_async (gtk_widget_get_clipboard (GTK_WIDGET (window)), NULL, on_text,
                                 text);
  FB_UI_WAIT (text->len);
  copied = fb_test_graph ("%s", text->str);
  g_assert_cmpuint (fb_graph_get_nodes (copied)->len, ==, 2);
  g_assert_false (fb_graph_has_errors (copied));

  fb_ui_move (fb_ui_point (window, 560, 250));
  fb_ui_keys ("ctrl+v");
  FB_UI_WAIT (fb_graph_find (fb_ui_graph (window), "act_2"));
  assert_wires (window, "x>act.x act>y.x x_2>act_2.x");
  assert_saved (window, "act_2", "position", "[615, 197]");
}

static void
test_results_go_stale (void)
{
  FbWindow *window = open_at_full_size (CHAIN);
  GPtrArray *outlines = painter_of (window)->outlines;
  FbPoint caption = { 204, -14 };
  FbColor fresh;

  fb_ui_await_report (window);
  fresh = color_at (window, caption);
  fb_ui_keys ("ctrl+l");
  fb_graph_set_attr (fb_ui_graph (window), fb_graph_find (fb_ui_graph (window), "x"), "dtype",
                     fb_json_string ("f16"));
  g_assert_cmphex (color_at (window, caption), ==, painter_of (window)->pen->theme->untyped);
  fb_ui_keys ("ctrl+l");
  fb_ui_await_report (window);
  g_assert_cmpuint (outlines->len, ==, 1);
  g_assert_cmphex (color_at (window, caption), ==, fresh);
}

/* Looks along the graph, since captions are placed as they come into view. */
static void
assert_uncluttered (FbWindow *window)
{
  const FbPainter *painter = painter_of (window);
  const FbView *view = fb_canvas_get_view (fb_ui_canvas (window));
  g_autoptr (GPtrArray) links = fb_scene_list_links (painter->scene, FB_RECT_EVERYWHERE);
  g_autoptr (GHashTable) captioned = g_hash_table_new (NULL, NULL);
  guint n_timed = 0;

  fb_scene_route (painter->scene, links, G_MAXINT64);
  FB_EACH (FbFigure, figure, painter->scene->figures)
    n_timed += figure->share > 0;
  g_assert_cmpuint (painter->outlines->len + n_timed, >, 0);
  FB_EACH (FbOutline, next, painter->outlines) {
    g_autofree char *faults = NULL;

    if (g_hash_table_contains (captioned, next))
      continue;
    fb_canvas_set_view (fb_ui_canvas (window), fb_rect_center (fb_outline_anchor (next)->rect),
                        0.45);
    fb_ui_settle ();
    g_assert_true (fb_rect_encloses (fb_view_area (view), next->caption_rect));
    g_assert_cmpfloat (next->caption_rect.width, >, 0);
    faults = list_clutter (painter);
    g_assert_cmpstr (faults, ==, "");
    FB_EACH (FbOutline, outline, painter->outlines)
      if (outline->caption_rect.width > 0)
        g_hash_table_add (captioned, outline);
  }
}

static void
test_examples_with_results (void)
{
  g_auto (GStrv) names = fb_example_list ();

  for (char **name = names; *name; name++) {
    FbWindow *window = fb_ui_show (fb_example_open (*name, NULL), 0, 0);

    g_test_message ("%s", *name);
    fb_ui_await_report (window);
    assert_uncluttered (window);
    fb_ui_close_all ();
  }
}

void
add_canvas_tests (void)
{
  fb_ui_add ("/canvas/fitting-ports-are-lit", test_fitting_ports_are_lit);
  fb_ui_add ("/canvas/wire-gives-way", test_wire_gives_way);
  fb_ui_add ("/canvas/pull-wire", test_pull_wire);
  fb_ui_add ("/canvas/control-snaps", test_control_snaps);
  fb_ui_add ("/canvas/shift-box-adds", test_shift_box_adds);
  fb_ui_add ("/canvas/drag-past-edge", test_drag_past_edge);
  fb_ui_add ("/canvas/rename-and-unfold", test_rename_and_unfold);
  fb_ui_add ("/canvas/view-keys", test_view_keys);
  fb_ui_add ("/canvas/copy", test_copy);
  fb_ui_add ("/canvas/examples-with-results", test_examples_with_results);
  fb_ui_add ("/canvas/results-go-stale", test_results_go_stale);
}

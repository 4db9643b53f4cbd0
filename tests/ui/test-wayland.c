/* Touchpads, touchscreens and keys, as Wayland events that pass through GTK to the real window. */
#include "compositor.h"
#include "harness.h"

#include <linux/input-event-codes.h>
#include <math.h>

#define COMPOSITOR "compositor"

typedef struct {
  Compositor *compositor;
  FbWindow *window;
  const FbView *view;
  FbPoint corner; /* of the canvas, in its surface */
} Desk;

static Desk
open_desk (void)
{
  Desk desk = {
    g_object_get_data (G_OBJECT (g_application_get_default ()), COMPOSITOR),
    fb_ui_open ("{'id': 'x', 'op': 'input', 'attrs': {'shape': [4]}, 'position': [0, 0]},"
                "{'id': 'e', 'op': 'exp', 'inputs': {'x': 'x'}, 'position': [200, 0]}"),
  };
  FbCanvas *canvas = fb_ui_canvas (desk.window);
  FbPoint inset;

  desk.view = fb_canvas_get_view (canvas);
  fb_canvas_set_view (canvas, (FbPoint){ 150, 50 }, 1);
  fb_ui_settle ();
  gtk_native_get_surface_transform (GTK_NATIVE (desk.window), &inset.x, &inset.y);
  gtk_widget_translate_coordinates (GTK_WIDGET (canvas), GTK_WIDGET (desk.window), 0, 0,
                                    &desk.corner.x, &desk.corner.y);
  desk.corner = (FbPoint){ desk.corner.x + inset.x, desk.corner.y + inset.y };
  return desk;
}

/* Where a point of the graph is shown. */
static FbPoint
shown_at (const Desk *desk, double x, double y)
{
  FbPoint pixel = fb_view_to_pixel (desk->view, (FbPoint){ x, y });

  return (FbPoint){ desk->corner.x + pixel.x, desk->corner.y + pixel.y };
}

static FbPoint
shifted (FbPoint point, double dx, double dy)
{
  return (FbPoint){ point.x + dx, point.y + dy };
}

/* The title of e is at [240, 20]. GTK rounds the middle of two touches to a pixel. */
static void
assert_view (const Desk *desk, FbPoint title, double zoom)
{
  fb_ui_settle ();
  g_assert_cmpfloat_with_epsilon (desk->view->zoom, zoom, 0.01);
  g_assert_cmpfloat_with_epsilon (shown_at (desk, 240, 20).x, title.x, 2);
  g_assert_cmpfloat_with_epsilon (shown_at (desk, 240, 20).y, title.y, 2);
  g_assert_false (fb_document_get_modified (fb_window_get_document (desk->window)));
}

static void
test_touchpad_pan (void)
{
  Desk desk = open_desk ();
  FbPoint title = shown_at (&desk, 240, 20);

  compositor_move (desk.compositor, title);
  compositor_scroll (desk.compositor, 20, -10);
  assert_view (&desk, title = shifted (title, -30, 15), 1);
  /* Straight down is what a wheel zooms with. */
  compositor_scroll (desk.compositor, 0, 40);
  assert_view (&desk, title = shifted (title, 0, -60), 1);

  compositor_move (desk.compositor, title);
  compositor_hold_control (desk.compositor, TRUE);
  compositor_scroll (desk.compositor, 0, -80);
  compositor_hold_control (desk.compositor, FALSE);
  assert_view (&desk, title, pow (1.2, 3));
}

static void
test_touchpad_pinch (void)
{
  Desk desk = open_desk ();
  FbPoint title = shown_at (&desk, 240, 20);

  compositor_move (desk.compositor, title);
  compositor_begin_pinch (desk.compositor);
  compositor_pinch (desk.compositor, 1.25, (FbPoint){ 0, 0 });
  assert_view (&desk, title, 1.25);
  compositor_pinch (desk.compositor, 2, (FbPoint){ 30, -20 });
  compositor_end_pinch (desk.compositor);
  assert_view (&desk, title = shifted (title, 30, -20), 2);

  compositor_move (desk.compositor, title);
  compositor_begin_pinch (desk.compositor);
  compositor_pinch (desk.compositor, 0.25, (FbPoint){ 0, 0 });
  compositor_end_pinch (desk.compositor);
  assert_view (&desk, title, 0.5);
}

static void
slide_pair (const Desk *desk, FbPoint middle, double apart)
{
  for (int finger = 0; finger < 2; finger++) {
    compositor_slide (desk->compositor, finger, shifted (middle, (finger - 0.5) * apart, 0));
    fb_ui_settle ();
  }
}

/* Both fingers land on a node, and the first has begun to drag it. */
static void
test_touchscreen_pinch (void)
{
  Desk desk = open_desk ();
  FbPoint title = shown_at (&desk, 240, 20);

  compositor_press (desk.compositor, 0, shifted (title, -15, 0));
  compositor_slide (desk.compositor, 0, shifted (title, -25, 0));
  fb_ui_settle ();
  compositor_press (desk.compositor, 1, shifted (title, 25, 0));
  slide_pair (&desk, title, 100);
  assert_view (&desk, title, 2);
  slide_pair (&desk, title = shifted (title, -20, 30), 100);
  assert_view (&desk, title, 2);
  compositor_lift (desk.compositor, 1);
  compositor_lift (desk.compositor, 0);
  assert_view (&desk, title, 2);
}

static void
test_touchscreen_drag (void)
{
  Desk desk = open_desk ();
  FbPoint title = shown_at (&desk, 240, 20);

  compositor_press (desk.compositor, 0, title);
  compositor_slide (desk.compositor, 0, shifted (title, 40, 30));
  fb_ui_settle ();
  compositor_lift (desk.compositor, 0);
  fb_ui_settle ();
  g_assert_cmpfloat (fb_graph_find (fb_ui_graph (desk.window), "e")->x, ==, 240);
  g_assert_cmpfloat (fb_graph_find (fb_ui_graph (desk.window), "e")->y, ==, 30);
}

/* There GTK by itself takes F9 and Ctrl+F9 for the same shortcut. */
static void
test_function_keys (void)
{
  Desk desk = open_desk ();
  FbView before = *desk.view;

  compositor_type (desk.compositor, KEY_F9);
  fb_ui_settle ();
  g_assert_cmpint (desk.view->width, >, before.width);
  g_assert_cmpint (desk.view->height, ==, before.height);

  before = *desk.view;
  compositor_hold_control (desk.compositor, TRUE);
  compositor_type (desk.compositor, KEY_F9);
  compositor_hold_control (desk.compositor, FALSE);
  fb_ui_settle ();
  g_assert_cmpint (desk.view->width, ==, before.width);
  g_assert_cmpint (desk.view->height, >, before.height);
}

int
main (int argc, char **argv)
{
  Compositor *compositor = compositor_start ();

  fb_ui_init (&argc, &argv);
  g_object_set_data (G_OBJECT (g_application_get_default ()), COMPOSITOR, compositor);
  fb_ui_add ("/wayland/touchpad-pan", test_touchpad_pan);
  fb_ui_add ("/wayland/touchpad-pinch", test_touchpad_pinch);
  fb_ui_add ("/wayland/touchscreen-pinch", test_touchscreen_pinch);
  fb_ui_add ("/wayland/touchscreen-drag", test_touchscreen_drag);
  fb_ui_add ("/wayland/function-keys", test_function_keys);
  return fb_ui_run ();
}

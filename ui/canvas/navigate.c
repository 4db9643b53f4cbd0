#include "canvas/canvas-private.h"
#include "draw/layout.h"

#include <math.h>

#define MIN_ZOOM 0.001
#define MAX_ZOOM 3.0
#define WHEEL_STEP 1.2
#define MAX_FITTED_WIRES 500
#define FIT_BUDGET_US 50000
#define MARGIN 14
#define TOOLS_HEIGHT 42
#define READABLE_ZOOM 0.6

static void
show_at (FbCanvas *self, FbPoint point, FbPoint pixel, double zoom)
{
  self->view.zoom = CLAMP (zoom, MIN_ZOOM, MAX_ZOOM);
  self->view.origin =
    (FbPoint){ point.x - pixel.x / self->view.zoom, point.y - pixel.y / self->view.zoom };
  self->keep_fitted = FALSE;
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

void
fb_canvas_pan (FbCanvas *self, double dx_pixels, double dy_pixels)
{
  show_at (self, self->view.origin, (FbPoint){ -dx_pixels, -dy_pixels }, self->view.zoom);
}

void
fb_canvas_set_view (FbCanvas *self, FbPoint center, double zoom)
{
  show_at (self, center, (FbPoint){ self->view.width / 2.0, self->view.height / 2.0 }, zoom);
}

void
fb_canvas_fit (FbCanvas *self, FbRect rect)
{
  FbView view = self->view;
  int top = fb_document_get_trail (self->document)->len ? TOOLS_HEIGHT : 0;

  /* A caption stands above, and so may the breadcrumb; the toolbar and the minimap stand below. */
  rect.y -= FB_CAPTION_HEIGHT;
  rect.height += FB_CAPTION_HEIGHT;
  view.height -= TOOLS_HEIGHT + top;
  fb_view_fit (&view, rect, MARGIN, 1);
  show_at (self, fb_rect_center (rect), (FbPoint){ view.width / 2.0, top + view.height / 2.0 },
           view.zoom);
}

void
fb_canvas_fit_all (FbCanvas *self)
{
  g_autoptr (GPtrArray) links = fb_scene_list_links (self->painter.scene, FB_RECT_EVERYWHERE);
  FbRect bounds;

  /* Wires may pass above or below all nodes. */
  if (links->len <= MAX_FITTED_WIRES)
    fb_scene_route (self->painter.scene, links, FIT_BUDGET_US);
  bounds = fb_scene_bounds (self->painter.scene);
  if (bounds.width > 0)
    fb_canvas_fit (self, bounds);
}

void
fb_canvas_show_start (FbCanvas *self)
{
  FbRect bounds = fb_scene_bounds (self->painter.scene), main_part = { 0 };
  gboolean has_others = FALSE;

  FB_EACH (FbFigure, figure, self->painter.scene->figures)
    if (fb_layout_sets_apart (figure->node))
      has_others = TRUE;
    else
      main_part = fb_rect_union (main_part, figure->rect);
  if (has_others) {
    bounds = main_part;
    fb_canvas_fit (self, bounds);
  } else {
    fb_canvas_fit_all (self);
  }
  if (fb_detail_for_zoom (self->view.zoom) != FB_DETAIL_FULL && bounds.width > 3 * bounds.height
      && bounds.width * self->view.zoom > 0.9 * self->view.width) {
    double width = self->view.width / READABLE_ZOOM * 0.9;
    FbRect start = { 0 };

    FB_EACH (FbFigure, figure, self->painter.scene->figures)
      if (figure->rect.x < bounds.x + width)
        start = fb_rect_union (start, figure->rect);
    fb_canvas_fit (self, (FbRect){ bounds.x, start.y, width, start.height });
    fb_canvas_pan (self, fb_view_to_pixel (&self->view, (FbPoint){ bounds.x, 0 }).x - MARGIN, 0);
  }
  self->keep_fitted = TRUE;
}

static double
overhang (double start, double length, double view_start, double view_length)
{
  if (start < view_start || length > view_length)
    return start - view_start;
  return fmax (0, start + length - view_start - view_length);
}

void
fb_canvas_show_node (FbCanvas *self, FbNode *node)
{
  const FbFigure *figure = fb_scene_lookup (self->painter.scene, node);
  FbRect area = fb_view_area (&self->view), rect;

  if (!figure)
    return;
  rect = fb_rect_grow (fb_figure_ink (figure), 24);
  if (fb_detail_for_zoom (self->view.zoom) != FB_DETAIL_FULL
      || !fb_rect_overlaps (fb_rect_grow (area, 300), rect))
    fb_canvas_set_view (self, fb_rect_center (rect), fmax (self->view.zoom, READABLE_ZOOM));
  else if (!fb_rect_encloses (area, figure->rect))
    fb_canvas_pan (self, overhang (rect.x, rect.width, area.x, area.width) * self->view.zoom,
                   overhang (rect.y, rect.height, area.y, area.height) * self->view.zoom);
}

FbPoint
fb_canvas_spot (FbCanvas *self)
{
  return self->has_pointer ? fb_canvas_pointer (self) : fb_rect_center (fb_view_area (&self->view));
}

/* A wheel zooms and two fingers pan; Ctrl and Shift make either do the other. */
static gboolean
on_scroll (FbCanvas *self, double dx, double dy, GtkEventControllerScroll *controller)
{
  GdkModifierType modifiers =
    gtk_event_controller_get_current_event_state (GTK_EVENT_CONTROLLER (controller));
  gboolean wheel = gtk_event_controller_scroll_get_unit (controller) == GDK_SCROLL_UNIT_WHEEL;
  GdkDevice *device =
    gtk_event_controller_get_current_event_device (GTK_EVENT_CONTROLLER (controller));
  gboolean fingers = !wheel || (device && gdk_device_get_source (device) == GDK_SOURCE_TOUCHPAD);
  double pixels = wheel ? 40 : 1.5;

  if (modifiers & GDK_CONTROL_MASK || (!fingers && !(modifiers & GDK_SHIFT_MASK) && dx == 0))
    show_at (self, fb_canvas_pointer (self), self->pixel,
             self->view.zoom * pow (WHEEL_STEP, -dy * pixels / 40));
  else
    fb_canvas_pan (self, dx * pixels, dy * pixels);
  return TRUE;
}

static FbPoint
pinch_middle (FbCanvas *self, GtkGesture *gesture)
{
  FbPoint middle = self->pixel;

  gtk_gesture_get_bounding_box_center (gesture, &middle.x, &middle.y);
  return middle;
}

static void
on_pinch_begin (FbCanvas *self, GdkEventSequence *sequence, GtkGesture *gesture)
{
  fb_canvas_cancel_drag (self);
  self->pinch_zoom = self->view.zoom;
  self->pinched = fb_view_to_graph (&self->view, pinch_middle (self, gesture));
}

/* What lay between the fingers stays there, so a pinch also pans. */
static void
on_pinch (FbCanvas *self, GdkEventSequence *sequence, GtkGesture *gesture)
{
  show_at (self, self->pinched, pinch_middle (self, gesture),
           self->pinch_zoom * gtk_gesture_zoom_get_scale_delta (GTK_GESTURE_ZOOM (gesture)));
}

static void
hold_space (FbCanvas *self, gboolean held)
{
  self->space_held = held;
  gtk_widget_set_cursor_from_name (GTK_WIDGET (self), held ? "grab" : NULL);
}

static gboolean
on_key_pressed (FbCanvas *self, guint key)
{
  if (key == GDK_KEY_space)
    hold_space (self, TRUE);
  return key == GDK_KEY_space;
}

static void
on_key_released (FbCanvas *self, guint key)
{
  if (key == GDK_KEY_space)
    hold_space (self, FALSE);
}

static void
on_focus_left (FbCanvas *self)
{
  hold_space (self, FALSE);
}

void
fb_canvas_init_navigation (FbCanvas *self)
{
  GtkWidget *widget = GTK_WIDGET (self);
  GtkEventController *scroll =
    gtk_event_controller_scroll_new (GTK_EVENT_CONTROLLER_SCROLL_BOTH_AXES);
  GtkEventController *keys = gtk_event_controller_key_new ();
  GtkEventController *focus = gtk_event_controller_focus_new ();
  GtkGesture *pinch = gtk_gesture_zoom_new ();

  g_signal_connect_swapped (scroll, "scroll", G_CALLBACK (on_scroll), self);
  g_signal_connect_swapped (pinch, "begin", G_CALLBACK (on_pinch_begin), self);
  g_signal_connect_swapped (pinch, "update", G_CALLBACK (on_pinch), self);
  g_signal_connect_swapped (keys, "key-pressed", G_CALLBACK (on_key_pressed), self);
  g_signal_connect_swapped (keys, "key-released", G_CALLBACK (on_key_released), self);
  g_signal_connect_swapped (focus, "leave", G_CALLBACK (on_focus_left), self);
  gtk_widget_add_controller (widget, scroll);
  gtk_widget_add_controller (widget, keys);
  gtk_widget_add_controller (widget, focus);
  gtk_widget_add_controller (widget, GTK_EVENT_CONTROLLER (pinch));
}

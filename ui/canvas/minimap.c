#include "canvas/minimap.h"

#include "widgets.h"

#define WIDTH 168
#define MIN_HEIGHT 34
#define MAX_HEIGHT 104
#define MARGIN 5

struct _FbMinimap {
  GtkDrawingArea parent_instance;
  FbCanvas *canvas; /* a sibling, which lives as long */
  guint revision;
  FbRect bounds;
  FbView view;
  cairo_surface_t *image;
};

G_DEFINE_FINAL_TYPE (FbMinimap, fb_minimap, GTK_TYPE_DRAWING_AREA)

static void
draw (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  FbMinimap *self = FB_MINIMAP (area);
  const FbPainter *painter = fb_canvas_get_painter (self->canvas);
  FbPen pen = { cr, painter->pen->theme };
  FbRect seen = fb_view_area (fb_canvas_get_view (self->canvas));
  int density = gtk_widget_get_scale_factor (GTK_WIDGET (self));
  FbPoint corner;

  if (!self->image || self->view.density != density || self->view.height != height) {
    g_clear_pointer (&self->image, cairo_surface_destroy);
    self->view = (FbView){ .width = WIDTH, .height = height, .density = density };
    fb_view_fit (&self->view, self->bounds, MARGIN, 0.15);
    self->image =
      cairo_image_surface_create (CAIRO_FORMAT_ARGB32, WIDTH * density, height * density);
    fb_paint_overview (painter->scene, pen.theme, &self->view, self->image);
    cairo_surface_set_device_scale (self->image, density, density);
  }
  cairo_set_source_surface (cr, self->image, 0, 0);
  cairo_paint (cr);
  corner = fb_view_to_pixel (&self->view, (FbPoint){ seen.x, seen.y });
  seen = (FbRect){ corner.x, corner.y, MAX (seen.width * self->view.zoom, 4),
                   MAX (seen.height * self->view.zoom, 4) };
  fb_pen_fill (&pen, seen, 2, pen.theme->accent, 0.12);
  fb_pen_stroke (&pen, seen, 2, pen.theme->accent, 1.5);
}

/* No higher than the graph needs, so that it covers little. */
static int
choose_height (FbMinimap *self)
{
  double wanted = self->bounds.height * WIDTH / MAX (self->bounds.width, 1) + 2 * MARGIN;
  double allowed = fb_canvas_get_view (self->canvas)->height / 5.0;

  return CLAMP (MIN (wanted, allowed), MIN_HEIGHT, MAX_HEIGHT);
}

void
fb_minimap_update (FbMinimap *self)
{
  g_autoptr (GVariant) wanted =
    g_action_group_get_action_state (fb_canvas_get_actions (self->canvas), "minimap");
  FbRect seen = fb_view_area (fb_canvas_get_view (self->canvas));

  if (self->revision != fb_canvas_get_revision (self->canvas)) {
    self->revision = fb_canvas_get_revision (self->canvas);
    self->bounds = fb_scene_bounds (fb_canvas_get_painter (self->canvas)->scene);
    g_clear_pointer (&self->image, cairo_surface_destroy);
  }
  gtk_drawing_area_set_content_height (GTK_DRAWING_AREA (self), choose_height (self));
  gtk_widget_set_visible (GTK_WIDGET (self),
                          g_variant_get_boolean (wanted) && self->bounds.width > 0
                            && !fb_rect_encloses (fb_rect_grow (seen, 100), self->bounds));
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

static void
on_drag (FbMinimap *self, double dx, double dy, GtkGestureDrag *gesture)
{
  FbPoint at;

  gtk_gesture_drag_get_start_point (gesture, &at.x, &at.y);
  at = (FbPoint){ CLAMP (at.x + dx, 0, WIDTH), CLAMP (at.y + dy, 0, self->view.height) };
  fb_canvas_set_view (self->canvas, fb_view_to_graph (&self->view, at),
                      fb_canvas_get_view (self->canvas)->zoom);
}

static void
on_press (FbMinimap *self, double x, double y, GtkGestureDrag *gesture)
{
  on_drag (self, 0, 0, gesture);
}

void
fb_minimap_bind (FbMinimap *self, FbCanvas *canvas)
{
  self->canvas = canvas;
  g_signal_connect_object (fb_canvas_get_actions (canvas), "action-state-changed::minimap",
                           G_CALLBACK (fb_minimap_update), self, G_CONNECT_SWAPPED);
}

static void
fb_minimap_finalize (GObject *object)
{
  g_clear_pointer (&FB_MINIMAP (object)->image, cairo_surface_destroy);
  G_OBJECT_CLASS (fb_minimap_parent_class)->finalize (object);
}

static void
fb_minimap_class_init (FbMinimapClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = fb_minimap_finalize;
  gtk_widget_class_set_accessible_role (GTK_WIDGET_CLASS (klass), GTK_ACCESSIBLE_ROLE_IMG);
}

static void
fb_minimap_init (FbMinimap *self)
{
  GtkGesture *drag = gtk_gesture_drag_new ();

  g_object_set (self, "content-width", WIDTH, "overflow", GTK_OVERFLOW_HIDDEN, "visible", FALSE,
                NULL);
  fb_widget_set_label (GTK_WIDGET (self), "Minimap");
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self), draw, NULL, NULL);
  g_signal_connect_swapped (drag, "drag-begin", G_CALLBACK (on_press), self);
  g_signal_connect_swapped (drag, "drag-update", G_CALLBACK (on_drag), self);
  gtk_widget_add_controller (GTK_WIDGET (self), GTK_EVENT_CONTROLLER (drag));
}

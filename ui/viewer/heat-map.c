#include "viewer/heat-map.h"

#include "viewer/parts.h"

#define ZOOM_STEP 1.6

struct _FbHeatMap {
  GtkDrawingArea parent_instance;

  FbHeat heat;
  FbPlane plane;
  FbHandle *handle;
  FbHeatMap *linked;

  /* One tile is asked for at a time, so a drag never queues up work. */
  GCancellable *cancellable;
  FbTile coming;
  gboolean outdated; /* the tiles are of other values */

  double pointer[2], drag_origin[2], pinch;
};

G_DEFINE_FINAL_TYPE (FbHeatMap, fb_heat_map, GTK_TYPE_DRAWING_AREA)

static void fetch (FbHeatMap *self);
static void on_plane (GObject *source, GAsyncResult *result, gpointer data);

static void
ask_plane (FbHeatMap *self, int channel)
{
  FbRegion region = self->coming.region;
  gboolean cells = region.block_rows == 1 && region.block_columns == 1;

  if (self->plane.channel_axis != FB_NO_AXIS)
    region.index[self->plane.channel_axis] = channel;
  (cells && fb_plane_is_exact (&self->plane) ? fb_handle_read_cells : fb_handle_read_tile) (
    self->handle, &region, self->cancellable, on_plane, self);
}

static void
receive_tile (FbHeatMap *self)
{
  FbHeat *heat = &self->heat;
  FbTile *tile = &self->coming;
  gboolean whole = tile->region.rows == heat->view.extent[FB_DOWN]
                   && tile->region.columns == heat->view.extent[FB_ACROSS];

  tile->colours = tile->planes[1] ? fb_colour_picture (&heat->scale, tile->planes)
                                  : fb_colour_tile (&heat->scale, tile->planes[0]);
  fb_tile_clear (&heat->detail);
  if (whole || self->outdated)
    fb_tile_clear (&heat->whole);
  *(whole ? &heat->whole : &heat->detail) = *tile;
  *tile = (FbTile){ 0 };
  self->outdated = FALSE;
}

static void
on_plane (GObject *source, GAsyncResult *result, gpointer data)
{
  FbHeatMap *self = data;
  g_autoptr (GError) error = NULL;
  g_autoptr (FbTensor) plane = fb_handle_read_finish (result, &error);

  if (fb_was_cancelled (error))
    return;

  const FbRegion *r = &self->coming.region;
  int channel = self->coming.planes[1] ? 2 : self->coming.planes[0] != NULL;

  if (!plane || plane->type.rank != 2 || plane->type.shape[0] != (r->rows - 1) / r->block_rows + 1
      || plane->type.shape[1] != (r->columns - 1) / r->block_columns + 1) {
    fb_heat_map_show (self, NULL, NULL, NULL, FALSE);
    return;
  }
  self->coming.planes[channel] = g_steal_pointer (&plane);
  if (self->plane.channel_axis != FB_NO_AXIS && channel < 2) {
    ask_plane (self, channel + 1);
    return;
  }
  receive_tile (self);
  g_clear_object (&self->cancellable);
  gtk_widget_queue_draw (GTK_WIDGET (self));
  fetch (self);
}

static void
fetch (FbHeatMap *self)
{
  FbHeat *heat = &self->heat;

  if (!self->handle || self->cancellable || heat->view.room[FB_DOWN] < 1
      || heat->view.room[FB_ACROSS] < 1)
    return;

  FbRegion wanted = fb_viewport_region (&heat->view, &self->plane);
  const FbRegion *had = heat->detail.colours ? &heat->detail.region : &heat->whole.region;

  if (!self->outdated && had->row == wanted.row && had->column == wanted.column
      && had->rows == wanted.rows && had->columns == wanted.columns
      && had->block_rows == wanted.block_rows && had->block_columns == wanted.block_columns)
    return;
  self->coming.region = wanted;
  self->cancellable = g_cancellable_new ();
  ask_plane (self, 0);
}

static void
settle (FbHeatMap *self)
{
  fb_viewport_settle (&self->heat.view);
  gtk_widget_queue_draw (GTK_WIDGET (self));
  fetch (self);
}

static void
moved (FbHeatMap *self)
{
  settle (self);
  if (self->linked && self->linked->handle) {
    FbHeat *other = &self->linked->heat;

    other->view.zoom = self->heat.view.zoom;
    memcpy (other->view.origin, self->heat.view.origin, sizeof other->view.origin);
    memcpy (other->marked, self->heat.marked, sizeof other->marked);
    settle (self->linked);
  }
}

void
fb_heat_map_show (FbHeatMap *self, FbHandle *handle, const FbPlane *plane, const FbStats *stats,
                  gboolean logarithmic)
{
  FbHeat *heat = &self->heat;
  gint64 extent[2] = { 1, 1 };

  fb_cancellable_clear (&self->cancellable);
  fb_tile_clear (&self->coming);
  g_set_object (&self->handle, handle);
  self->outdated = TRUE;
  for (int d = 0; handle && d < 2; d++)
    extent[d] = fb_plane_extent (plane, d);
  if (!handle || memcmp (extent, heat->view.extent, sizeof extent) != 0) {
    fb_tile_clear (&heat->whole);
    fb_tile_clear (&heat->detail);
    memcpy (heat->view.extent, extent, sizeof extent);
    heat->view.zoom = 1;
    heat->marked[FB_DOWN] = -1;
  }
  if (handle) {
    self->plane = *plane;
    heat->view.square = plane->channel_axis != FB_NO_AXIS;
    heat->scale = heat->view.square ? (FbColourScale){ stats->min, stats->max }
                                    : fb_colour_scale (stats, logarithmic);
    heat->has_nan = stats->nan > 0;
    heat->has_inf = stats->inf > 0;
  }
  settle (self);
}

void
fb_heat_map_focus (FbHeatMap *self, const gint64 cell[2])
{
  memcpy (self->heat.marked, cell, sizeof self->heat.marked);
  fb_viewport_focus (&self->heat.view, cell);
  moved (self);
}

void
fb_heat_map_fit (FbHeatMap *self)
{
  self->heat.view.zoom = 1;
  self->heat.marked[FB_DOWN] = -1;
  moved (self);
}

void
fb_heat_map_link (FbHeatMap *self, FbHeatMap *other)
{
  g_set_weak_pointer (&self->linked, other);
  g_set_weak_pointer (&other->linked, self);
}

const FbHeat *
fb_heat_map_get_heat (FbHeatMap *self)
{
  return &self->heat;
}

char *
fb_heat_map_describe (FbHeatMap *self, const gint64 cell[2])
{
  const FbTile *tile = self->heat.detail.colours ? &self->heat.detail : &self->heat.whole;
  gint64 position = fb_tile_find (tile, cell);

  if (position < 0 || self->outdated)
    return NULL;

  gint64 size[2] = { tile->region.block_rows, tile->region.block_columns };
  gint64 first[2] = { cell[0] / size[0] * size[0], cell[1] / size[1] * size[1] };
  gboolean exact = size[0] == 1 && size[1] == 1 && fb_plane_is_exact (&self->plane);
  g_autofree char *index = fb_plane_format_index (&self->plane, first, size);
  GString *text = g_string_new (index);

  g_string_append (text, exact ? "\n" : "\nAt worst ");
  for (int i = 0; i < 3 && tile->planes[i]; i++) {
    g_autofree char *value = fb_format_element (tile->planes[i], position, exact ? 17 : 5);

    g_string_append_printf (text, "%s%s", i ? ", " : "", value);
  }
  if (exact && !tile->planes[1]) {
    g_autofree char *bits = fb_format_bits (tile->planes[0], position);

    g_string_append_printf (text, "\n%s", bits);
  }
  return g_string_free (text, FALSE);
}

static void
on_motion (FbHeatMap *self, double x, double y)
{
  self->pointer[FB_DOWN] = y - FB_HEAT_TOP;
  self->pointer[FB_ACROSS] = x - FB_HEAT_LEFT;
}

static gboolean
find_cell (FbHeatMap *self, double x, double y, gint64 cell[2])
{
  const FbViewport *view = &self->heat.view;

  on_motion (self, x, y);
  for (int d = 0; d < 2; d++) {
    cell[d] = (gint64)floor (fb_viewport_find (view, d, self->pointer[d]));
    if (self->pointer[d] < 0 || self->pointer[d] >= view->room[d] || cell[d] < 0
        || cell[d] >= view->extent[d])
      return FALSE;
  }
  return TRUE;
}

static gboolean
query_tooltip (GtkWidget *widget, int x, int y, gboolean keyboard, GtkTooltip *tooltip)
{
  FbHeatMap *self = FB_HEAT_MAP (widget);
  gint64 cell[2];
  g_autofree char *text = find_cell (self, x, y, cell) ? fb_heat_map_describe (self, cell) : NULL;

  gtk_tooltip_set_text (tooltip, text);
  return text != NULL;
}

static void
zoom (FbHeatMap *self, double factor, const double about[2])
{
  fb_viewport_zoom (&self->heat.view, factor, about);
  moved (self);
}

static gboolean
on_scroll (FbHeatMap *self, double dx, double dy, GtkEventControllerScroll *scroll)
{
  gboolean wheel = gtk_event_controller_scroll_get_unit (scroll) == GDK_SCROLL_UNIT_WHEEL;

  zoom (self, pow (ZOOM_STEP, wheel ? -dy : -dy / 20), self->pointer);
  return TRUE;
}

static void
on_pinch_begin (FbHeatMap *self)
{
  self->pinch = 1;
}

static void
on_pinch (FbHeatMap *self, double scale)
{
  zoom (self, scale / self->pinch, self->pointer);
  self->pinch = scale;
}

static void
on_pressed (FbHeatMap *self, int n_presses, double x, double y)
{
  gint64 cell[2];

  gtk_widget_grab_focus (GTK_WIDGET (self));
  if (n_presses == 2 && find_cell (self, x, y, cell))
    fb_heat_map_focus (self, cell);
  memcpy (self->drag_origin, self->heat.view.origin, sizeof self->drag_origin);
}

static void
on_drag (FbHeatMap *self, double dx, double dy)
{
  FbViewport *view = &self->heat.view;

  for (int d = 0; d < 2; d++)
    view->origin[d] = self->drag_origin[d] - (d == FB_DOWN ? dy : dx) / fb_viewport_cell (view, d);
  moved (self);
}

static gboolean
on_key (FbHeatMap *self, guint key, guint code, GdkModifierType modifiers)
{
  FbViewport *view = &self->heat.view;
  const double middle[2] = { view->room[0] / 2, view->room[1] / 2 };
  FbDirection d = key == GDK_KEY_Up || key == GDK_KEY_Down ? FB_DOWN : FB_ACROSS;

  if (modifiers & (GDK_CONTROL_MASK | GDK_ALT_MASK))
    return FALSE;
  if (key == GDK_KEY_plus || key == GDK_KEY_equal || key == GDK_KEY_KP_Add) {
    zoom (self, ZOOM_STEP, middle);
  } else if (key == GDK_KEY_minus || key == GDK_KEY_KP_Subtract) {
    zoom (self, 1 / ZOOM_STEP, middle);
  } else if (key == GDK_KEY_Home) {
    fb_heat_map_fit (self);
  } else if (key >= GDK_KEY_Left && key <= GDK_KEY_Down) {
    view->origin[d] += (key <= GDK_KEY_Up ? -0.5 : 0.5) * middle[d] / fb_viewport_cell (view, d);
    moved (self);
  } else {
    return FALSE;
  }
  return TRUE;
}

static void
resize (GtkDrawingArea *area, int width, int height)
{
  FbHeatMap *self = FB_HEAT_MAP (area);
  FbHeat *heat = &self->heat;

  heat->view.room[FB_DOWN] = MAX (height - FB_HEAT_TOP, 0);
  heat->view.room[FB_ACROSS] = MAX (width - FB_HEAT_LEFT - FB_HEAT_RIGHT, 0);
  if (heat->marked[FB_DOWN] >= 0)
    fb_viewport_focus (&heat->view, heat->marked);
  settle (self);
}

static void
draw (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  g_auto (FbPlot) plot = fb_plot (GTK_WIDGET (area), cr);

  fb_heat_paint (&FB_HEAT_MAP (area)->heat, &plot, gtk_widget_get_scale_factor (GTK_WIDGET (area)));
}

static void
fb_heat_map_dispose (GObject *object)
{
  FbHeatMap *self = FB_HEAT_MAP (object);

  g_clear_weak_pointer (&self->linked);
  fb_heat_map_show (self, NULL, NULL, NULL, FALSE);
  G_OBJECT_CLASS (fb_heat_map_parent_class)->dispose (object);
}

static void
fb_heat_map_class_init (FbHeatMapClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = fb_heat_map_dispose;
  GTK_WIDGET_CLASS (klass)->query_tooltip = query_tooltip;
  GTK_DRAWING_AREA_CLASS (klass)->resize = resize;
  gtk_widget_class_set_accessible_role (GTK_WIDGET_CLASS (klass), GTK_ACCESSIBLE_ROLE_IMG);
}

static gpointer
attach (FbHeatMap *self, gpointer controller, const char *signal, GCallback callback)
{
  g_signal_connect_swapped (controller, signal, callback, self);
  gtk_widget_add_controller (GTK_WIDGET (self), controller);
  return controller;
}

static void
fb_heat_map_init (FbHeatMap *self)
{
  self->heat.view = (FbViewport){ .extent = { 1, 1 }, .zoom = 1 };
  self->heat.marked[FB_DOWN] = -1;
  g_object_set (self, "hexpand", TRUE, "vexpand", TRUE, "focusable", TRUE, "has-tooltip", TRUE,
                NULL);
  fb_widget_set_label (GTK_WIDGET (self), "Heat map");
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self), draw, NULL, NULL);

  attach (self, gtk_event_controller_motion_new (), "motion", G_CALLBACK (on_motion));
  attach (self, gtk_event_controller_key_new (), "key-pressed", G_CALLBACK (on_key));
  attach (self, gtk_event_controller_scroll_new (GTK_EVENT_CONTROLLER_SCROLL_VERTICAL), "scroll",
          G_CALLBACK (on_scroll));
  gtk_gesture_single_set_button (
    attach (self, gtk_gesture_click_new (), "pressed", G_CALLBACK (on_pressed)), 0);
  gtk_gesture_single_set_button (
    attach (self, gtk_gesture_drag_new (), "drag-update", G_CALLBACK (on_drag)), 0);
  g_signal_connect_swapped (
    attach (self, gtk_gesture_zoom_new (), "scale-changed", G_CALLBACK (on_pinch)), "begin",
    G_CALLBACK (on_pinch_begin), self);
}

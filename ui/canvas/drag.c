/* Drags: panning, selecting with a box, moving and resizing. Figures move alone until the drop, so
 * a frame costs no edit. */
#include "canvas/canvas-private.h"
#include "document/arrange.h"
#include "draw/box.h"
#include "draw/inlined.h"
#include "draw/layout.h"

#include <math.h>

#define THRESHOLD 4
#define SPLICE_REACH 26
#define EDGE_SPEED 14.0

static gboolean
snaps (FbCanvas *self)
{
  g_autoptr (GVariant) state =
    g_action_group_get_action_state (G_ACTION_GROUP (self->actions), "snap");

  return g_variant_get_boolean (state) != !!(self->drag.modifiers & GDK_CONTROL_MASK);
}

/* How far the pointer has come, such that @anchor lands on the grid if snapping is on. */
static FbPoint
travel (FbCanvas *self, FbPoint anchor)
{
  FbPoint at = fb_canvas_pointer (self);
  double step = snaps (self) ? FB_SNAP : 1;

  return (FbPoint){ round ((anchor.x + at.x - self->drag.start.x) / step) * step - anchor.x,
                    round ((anchor.y + at.y - self->drag.start.y) / step) * step - anchor.y };
}

static void
edit_box (FbCanvas *self, FbRect rect)
{
  FbRect old = fb_box_rect (
    fb_graph_get_box (fb_canvas_graph (self), self->drag.hit.box_kind, self->drag.hit.box));

  if (old.x == rect.x && old.y == rect.y && old.width == rect.width && old.height == rect.height)
    return;
  self->editing = self->drag.edited = TRUE;
  fb_graph_begin (fb_canvas_graph (self), self->drag.kind == FB_DRAG_MOVE ? "Move" : "Resize",
                  "drag");
  fb_canvas_set_box_rect (self, self->drag.hit.box_kind, self->drag.hit.box, rect);
  fb_graph_end (fb_canvas_graph (self));
  self->editing = FALSE;
}

static gboolean
can_splice (const FbFigure *figure)
{
  return figure->n_inputs && figure->n_outputs && !figure->node->n_wires && !figure->node->n_uses;
}

static const FbWire *
find_splice (FbCanvas *self)
{
  const FbFigure *figure = self->drag.hit.figure;
  const FbLink *link;

  if (!figure || !figure->afloat)
    return NULL;
  link = fb_scene_find_link (self->painter.scene, fb_canvas_pointer (self), SPLICE_REACH, figure);
  if (!link)
    link =
      fb_scene_find_link (self->painter.scene, fb_rect_center (figure->rect), SPLICE_REACH, figure);
  return link ? link->wire : NULL;
}

static void
update_move (FbCanvas *self)
{
  FbDrag *drag = &self->drag;
  const FbNode *node = drag->hit.figure ? drag->hit.figure->node : NULL;
  FbRect box = drag->box;
  FbPoint by = travel (self, node ? drag->hit.figure->home : (FbPoint){ box.x, box.y });

  FB_EACH (FbFigure, figure, drag->figures)
    fb_scene_move (self->painter.scene, figure, figure->home.x + by.x, figure->home.y + by.y);
  if (node)
    drag->splice = find_splice (self);
  else
    edit_box (self, (FbRect){ box.x + by.x, box.y + by.y, box.width, box.height });
}

static void
update_resize (FbCanvas *self)
{
  FbRect box = self->drag.box;
  FbPoint by = travel (self, (FbPoint){ box.x + box.width, box.y + box.height });

  box.width = fmax (box.width + by.x, FB_BOX_MIN_WIDTH);
  box.height = fmax (box.height + by.y, FB_BOX_MIN_HEIGHT);
  edit_box (self, box);
}

static void
update_selection (FbCanvas *self)
{
  FbRect band = fb_rect_between (self->drag.start, fb_canvas_pointer (self));
  g_autoptr (GPtrArray) nodes = g_ptr_array_new ();

  FB_EACH (FbFigure, figure, self->drag.figures)
    g_ptr_array_add (nodes, figure->node);
  FB_EACH (FbFigure, figure, self->painter.scene->figures)
    if (fb_rect_overlaps (band, figure->rect))
      g_ptr_array_add (nodes, figure->node);
  fb_document_select_nodes (self->document, (FbNode **)nodes->pdata, nodes->len);
}

static void
update (FbCanvas *self)
{
  FbPoint start = fb_view_to_pixel (&self->view, self->drag.start);

  switch (self->drag.kind) {
  case FB_DRAG_PAN:
    fb_canvas_pan (self, start.x - self->pixel.x, start.y - self->pixel.y);
    break;
  case FB_DRAG_SELECT:
    update_selection (self);
    break;
  case FB_DRAG_MOVE:
    update_move (self);
    break;
  case FB_DRAG_RESIZE:
    update_resize (self);
    break;
  case FB_DRAG_WIRE:
    fb_wiring_update (self);
    break;
  default:
    return;
  }
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

static double
past_edge (double at, double length)
{
  return CLAMP ((at < 0 ? at : at > length ? at - length : 0) / 3, -EDGE_SPEED, EDGE_SPEED);
}

/* Holding a drag beyond an edge scrolls that way. */
static gboolean
on_tick (GtkWidget *widget, GdkFrameClock *clock, gpointer data)
{
  FbCanvas *self = FB_CANVAS (widget);
  double dx = past_edge (self->pixel.x, self->view.width);
  double dy = past_edge (self->pixel.y, self->view.height);

  if (dx != 0 || dy != 0) {
    fb_canvas_pan (self, dx, dy);
    update (self);
  }
  return G_SOURCE_CONTINUE;
}

static void
take_selection (FbCanvas *self)
{
  FB_EACH (FbNode, node, fb_document_get_selection (self->document))
    if (!fb_node_is_inlined (node))
      g_ptr_array_add (self->drag.figures, fb_scene_lookup (self->painter.scene, node));
}

static FbDragKind
start_box (FbCanvas *self)
{
  FbDrag *drag = &self->drag;

  fb_document_select_box (self->document, drag->hit.box_kind, drag->hit.box);
  drag->box =
    fb_box_rect (fb_graph_get_box (fb_canvas_graph (self), drag->hit.box_kind, drag->hit.box));
  if (drag->hit.kind == FB_HIT_BOX_CORNER)
    return FB_DRAG_RESIZE;
  FB_EACH (FbFigure, figure, self->painter.scene->figures)
    if (drag->hit.box_kind == FB_BOX_FRAME && fb_rect_encloses (drag->box, figure->rect))
      g_ptr_array_add (drag->figures, figure);
  return FB_DRAG_MOVE;
}

/* Dragging a chip, or its port, gives the node a place of its own under the pointer. */
static void
pull_out (FbCanvas *self)
{
  FbHit *hit = &self->drag.hit;
  FbNode *node = hit->kind == FB_HIT_INPUT ? fb_node_get_inlined (hit->figure->node, hit->slot)
                 : hit->kind == FB_HIT_NODE && hit->figure->inlined ? hit->figure->node
                                                                    : NULL;

  if (!node)
    return;
  self->editing = self->drag.edited = TRUE;
  fb_graph_begin (fb_canvas_graph (self), "Pull Out", "drag");
  fb_graph_move (fb_canvas_graph (self), node, self->drag.start.x - 2 * FB_SNAP,
                 self->drag.start.y - FB_SNAP);
  fb_graph_end (fb_canvas_graph (self));
  self->editing = FALSE;
  fb_document_select_nodes (self->document, &node, 1);
  *hit = (FbHit){ FB_HIT_NODE, fb_scene_lookup (self->painter.scene, node) };
}

static FbDragKind
start (FbCanvas *self)
{
  FbHit hit;
  GdkModifierType shift = self->drag.modifiers & GDK_SHIFT_MASK;

  fb_graph_seal (fb_canvas_graph (self));
  pull_out (self);
  hit = self->drag.hit;
  self->drag.figures = g_ptr_array_new ();
  self->drag.tick = gtk_widget_add_tick_callback (GTK_WIDGET (self), on_tick, NULL, NULL);
  switch (hit.kind) {
  case FB_HIT_INPUT:
  case FB_HIT_OUTPUT:
  case FB_HIT_WIRE:
    fb_wiring_begin (self, hit);
    return FB_DRAG_WIRE;
  case FB_HIT_NODE:
  case FB_HIT_FOLD:
    if (!hit.figure->selected)
      fb_canvas_click (self, (FbHit){ FB_HIT_NODE, hit.figure }, shift);
    take_selection (self);
    hit.figure->afloat = self->drag.figures->len == 1 && can_splice (hit.figure);
    return FB_DRAG_MOVE;
  case FB_HIT_BOX:
  case FB_HIT_BOX_CORNER:
    return start_box (self);
  default:
    if (shift)
      take_selection (self);
    return FB_DRAG_SELECT;
  }
}

static void
finish_move (FbCanvas *self)
{
  FbGraph *graph = fb_canvas_graph (self);
  const FbWire *wire = self->drag.splice;
  FbNode *node = wire ? self->drag.hit.figure->node : NULL, *to = wire ? wire->to : NULL;
  g_autofree char *port = wire ? g_strdup (wire->port) : NULL;
  const char *label = wire ? "Insert" : "Move";

  if (wire) {
    const FbFigure *source = fb_scene_lookup (self->painter.scene, wire->from);
    FbFigure *figure = self->drag.hit.figure;

    fb_scene_move (self->painter.scene, figure,
                   fmax (figure->rect.x, source->rect.x + fb_layout_stride (source)),
                   figure->rect.y);
  }
  fb_graph_begin (graph, label, "drag");
  FB_EACH (FbFigure, figure, self->drag.figures)
    fb_graph_move (graph, figure->node, figure->rect.x - figure->shift.x,
                   figure->rect.y - figure->shift.y);
  if (node)
    fb_graph_splice (graph, node, to, port, NULL);
  fb_graph_end (graph);
  if (node) {
    fb_graph_begin (graph, label, "drag");
    fb_arrange_make_room (graph, node);
    fb_graph_end (graph);
  }
}

void
fb_canvas_drop_drag (FbCanvas *self)
{
  if (self->drag.kind == FB_DRAG_NONE)
    return;
  if (self->drag.figures)
    FB_EACH (FbFigure, figure, self->drag.figures) {
      figure->afloat = FALSE;
      fb_scene_move (self->painter.scene, figure, figure->home.x, figure->home.y);
    }
  g_clear_pointer (&self->drag.figures, g_ptr_array_unref);
  if (self->drag.tick)
    gtk_widget_remove_tick_callback (GTK_WIDGET (self), self->drag.tick);
  self->drag = (FbDrag){ FB_DRAG_NONE };
  self->revision++;
  fb_wiring_clear (self);
  gtk_widget_set_cursor_from_name (GTK_WIDGET (self), self->space_held ? "grab" : NULL);
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

gboolean
fb_canvas_cancel_drag (FbCanvas *self)
{
  FbDrag drag = self->drag;

  fb_canvas_drop_drag (self);
  if (drag.edited)
    fb_graph_undo (fb_canvas_graph (self));
  return drag.kind != FB_DRAG_NONE;
}

static void
on_drag_begin (FbCanvas *self, double x, double y, GtkGestureSingle *gesture)
{
  guint button = gtk_gesture_single_get_current_button (gesture);

  fb_picker_close (self->picker);
  gtk_widget_grab_focus (GTK_WIDGET (self));
  if (button != GDK_BUTTON_PRIMARY && button != GDK_BUTTON_MIDDLE)
    return;
  fb_canvas_drop_drag (self);
  self->pixel = (FbPoint){ x, y };
  self->has_pointer = TRUE;
  self->drag = (FbDrag){
    .kind = button == GDK_BUTTON_MIDDLE || self->space_held ? FB_DRAG_PAN : FB_DRAG_PRESSED,
    .hit = fb_scene_hit (self->painter.scene, fb_canvas_pointer (self), self->view.zoom),
    .start = fb_canvas_pointer (self),
    .start_pixel = self->pixel,
    .modifiers = gtk_event_controller_get_current_event_state (GTK_EVENT_CONTROLLER (gesture)),
  };
  if (self->drag.kind == FB_DRAG_PAN)
    gtk_widget_set_cursor_from_name (GTK_WIDGET (self), "grabbing");
}

static void
on_drag_update (FbCanvas *self, double dx, double dy, GtkEventController *gesture)
{
  if (self->drag.kind == FB_DRAG_PRESSED && hypot (dx, dy) >= THRESHOLD)
    self->drag.kind = start (self);
  if (self->drag.kind <= FB_DRAG_PRESSED)
    return;
  self->pixel = (FbPoint){ self->drag.start_pixel.x + dx, self->drag.start_pixel.y + dy };
  self->drag.modifiers = gtk_event_controller_get_current_event_state (gesture);
  update (self);
}

static void
on_drag_end (FbCanvas *self, double dx, double dy, GtkEventController *gesture)
{
  GdkEvent *event = gtk_event_controller_get_current_event (gesture);
  FbDrag drag;

  /* A second finger ends the drag too, but it means a pinch. */
  if (event && gdk_event_get_event_type (event) == GDK_TOUCH_BEGIN)
    fb_canvas_cancel_drag (self);
  if (self->drag.kind == FB_DRAG_NONE)
    return;
  on_drag_update (self, dx, dy, gesture);
  drag = self->drag;
  if (drag.kind == FB_DRAG_MOVE)
    finish_move (self);
  else if (drag.kind == FB_DRAG_WIRE)
    fb_wiring_finish (self);
  fb_canvas_drop_drag (self);
  fb_graph_seal (fb_canvas_graph (self));
  if (drag.kind == FB_DRAG_PRESSED)
    fb_canvas_click (self, drag.hit, drag.modifiers);
}

static void
on_drag_cancelled (FbCanvas *self)
{
  fb_canvas_cancel_drag (self);
}

void
fb_canvas_init_drag (FbCanvas *self)
{
  GtkGesture *drag = gtk_gesture_drag_new ();

  gtk_gesture_single_set_button (GTK_GESTURE_SINGLE (drag), 0);
  g_signal_connect_swapped (drag, "drag-begin", G_CALLBACK (on_drag_begin), self);
  g_signal_connect_swapped (drag, "drag-update", G_CALLBACK (on_drag_update), self);
  g_signal_connect_swapped (drag, "drag-end", G_CALLBACK (on_drag_end), self);
  g_signal_connect_swapped (drag, "cancel", G_CALLBACK (on_drag_cancelled), self);
  gtk_widget_add_controller (GTK_WIDGET (self), GTK_EVENT_CONTROLLER (drag));
}

#include "canvas/canvas-private.h"
#include "canvas/colouring.h"
#include "draw/box.h"
#include "draw/inlined.h"

#define MAX_TRACED_WIRES 32
#define MAX_LIT_FIGURES 120

static FbPoint
end_point (FbCanvas *self, FbEnd end)
{
  const FbFigure *figure = fb_scene_lookup (self->painter.scene, end.node);

  return (end.is_output ? fb_figure_output_point : fb_figure_input_point) (figure, end.slot);
}

static void
draw_ring (FbPen *pen, FbPoint at, FbColor color)
{
  FbRect rect = fb_rect_grow ((FbRect){ at.x, at.y }, 8);

  fb_pen_fill (pen, rect, 8, color, 0.25);
  fb_pen_stroke (pen, rect, 8, color, 1.5);
}

static void
draw_glow (FbCanvas *self, const FbWire *wire, FbColor color)
{
  const FbLink *link = fb_scene_lookup_link (self->painter.scene, wire);

  if (link && link->path)
    fb_path_draw (link->path, self->painter.pen, color, 0.3, 6.5);
}

/* So that they can be followed through a crowd of others. */
static void
trace_selection (FbCanvas *self)
{
  const FbNode *node = fb_document_get_active (self->document);

  if (!node || node->n_wires + node->n_uses > MAX_TRACED_WIRES
      || fb_detail_for_zoom (self->view.zoom) == FB_DETAIL_BLOCKS)
    return;
  for (int i = 0; i < node->n_wires + node->n_uses; i++) {
    const FbWire *wire = i < node->n_wires ? &node->wires[i] : node->uses[i - node->n_wires];

    draw_glow (self, wire, fb_theme_type_color (self->painter.pen->theme, fb_wire_get_type (wire)));
  }
}

static void
draw_loose_wire (FbCanvas *self, FbEnd fixed, FbPoint loose, FbColor color)
{
  FbPoint at = end_point (self, fixed);
  FbPen *pen = self->painter.pen;
  FbCurve curve = fixed.is_output ? fb_curve_plain (at, loose) : fb_curve_plain (loose, at);

  fb_curves_draw (&curve, 1, pen, color, 1, 2.5);
  fb_pen_fill (pen, fb_rect_grow ((FbRect){ loose.x, loose.y }, 4), 4, color, 1);
}

static void
light_ports (FbCanvas *self)
{
  gboolean inputs = self->wiring.fixed.is_output;
  FbPen *pen = self->painter.pen;

  if (fb_detail_for_zoom (self->view.zoom) != FB_DETAIL_FULL
      || self->painter.visible->len > MAX_LIT_FIGURES)
    return;
  FB_EACH (FbFigure, figure, self->painter.visible) {
    if (figure->node != self->wiring.fixed.node
        && g_hash_table_contains (self->wiring.cyclic, figure->node))
      fb_pen_fill (pen, fb_rect_grow (figure->rect, 1), FB_FIGURE_RADIUS, pen->theme->canvas, 0.55);
    for (int row = 0; row < (inputs ? figure->n_inputs : figure->n_outputs); row++) {
      int slot = inputs ? fb_figure_input_slot (figure, row) : row;

      if (fb_wiring_fits (self, figure, slot))
        draw_ring (pen, end_point (self, (FbEnd){ figure->node, slot, !inputs }),
                   pen->theme->accent);
    }
  }
}

static void
draw_wiring (FbCanvas *self)
{
  FbWiring *wiring = &self->wiring;
  FbPen *pen = self->painter.pen;
  FbPoint at = fb_canvas_pointer (self);
  gboolean aimed =
    wiring->target.node && wiring->target.slot >= 0 && wiring->target.node != wiring->fixed.node;

  light_ports (self);
  if (aimed && g_hash_table_contains (wiring->cyclic, wiring->target.node)) {
    FbRect tag = { at.x + 12, at.y + 12, 130, 22 };

    draw_loose_wire (self, wiring->fixed, at, pen->theme->error);
    fb_pen_fill (pen, tag, 6, pen->theme->error, 1);
    fb_pen_text (pen, "Would be a cycle",
                 (FbTextStyle){ 11, pen->theme->canvas, TRUE, PANGO_ALIGN_CENTER }, tag);
  } else {
    draw_loose_wire (self, wiring->fixed, aimed ? end_point (self, wiring->target) : at,
                     pen->theme->accent);
  }
}

static void
draw_probe (FbCanvas *self)
{
  const char *probe = fb_runner_get_probe (self->runner);
  FbEnd end = { .is_output = TRUE };

  if (probe && (end.node = fb_document_find (self->document, probe))) {
    g_autofree char *path = fb_document_path_of (self->document, end.node);
    const char *port = probe + strlen (path);

    end.slot = *port == ':' && end.node->op ? fb_port_find (end.node->op->outputs, port + 1) : -1;
  }
  if (end.node && end.slot >= 0 && !fb_node_is_inlined (end.node))
    draw_ring (
      self->painter.pen, end_point (self, end),
      fb_theme_type_color (self->painter.pen->theme, fb_node_get_type (end.node, end.slot)));
}

static void
ring_selected_chips (FbCanvas *self)
{
  FbPen *pen = self->painter.pen;

  FB_EACH (FbFigure, reader, self->painter.visible)
    for (int i = 0; i < reader->node->n_wires; i++) {
      const FbFigure *source = fb_scene_lookup (self->painter.scene, reader->node->wires[i].from);

      if (source && source->inlined && source->selected)
        fb_pen_stroke (pen, fb_rect_grow (source->rect, 1), 5, pen->theme->accent, 2);
    }
}

static void
draw_hover (FbCanvas *self)
{
  FbHit hit = self->hover;
  FbPen *pen = self->painter.pen;

  if (hit.kind == FB_HIT_WIRE)
    draw_glow (self, fb_node_get_wire (hit.figure->node, hit.slot), pen->theme->accent);
  else if (hit.kind == FB_HIT_INPUT || hit.kind == FB_HIT_OUTPUT)
    draw_ring (pen,
               end_point (self, (FbEnd){ hit.figure->node, hit.slot, hit.kind == FB_HIT_OUTPUT }),
               pen->theme->accent);
}

static void
draw_callouts (FbCanvas *self)
{
  JsonObject *hot_fix = fb_canvas_hot_fix (self);

  for (guint i = 0; i < self->painter.callouts->len; i++) {
    const FbCallout *callout = &g_array_index (self->painter.callouts, FbCallout, i);
    int hot = -1;

    for (guint k = 0; k < callout->n_fixes; k++)
      if (fb_callout_get_fix (callout, k) == hot_fix)
        hot = k;
    fb_callout_draw (callout, self->painter.pen, hot);
  }
}

void
fb_canvas_draw_marks (FbCanvas *self)
{
  FbPen *pen = self->painter.pen;
  FbRect band = fb_rect_between (self->drag.start, fb_canvas_pointer (self));
  FbBoxKind kind;
  guint index;

  fb_colouring_draw (self->runner, &self->painter, self->view.zoom);
  if (fb_document_get_box (self->document, &kind, &index))
    fb_box_draw_selection (fb_box_rect (fb_graph_get_box (fb_canvas_graph (self), kind, index)),
                           pen);
  draw_probe (self);
  if (fb_detail_for_zoom (self->view.zoom) == FB_DETAIL_FULL)
    ring_selected_chips (self);
  if (self->pending_dropped && gtk_widget_get_visible (GTK_WIDGET (self->picker)))
    draw_loose_wire (self, self->pending, self->place, pen->theme->accent);

  /* A drag hides the callouts, which may lie over what it aims at. */
  switch (self->drag.kind) {
  case FB_DRAG_WIRE:
    draw_wiring (self);
    break;
  case FB_DRAG_MOVE:
    draw_glow (self, self->drag.splice, pen->theme->accent);
    break;
  case FB_DRAG_SELECT:
    fb_pen_fill (pen, band, 0, pen->theme->accent, 0.12);
    fb_pen_stroke (pen, band, 0, pen->theme->accent, 1 / self->view.zoom);
    break;
  default:
    trace_selection (self);
    draw_hover (self);
    draw_callouts (self);
  }
}

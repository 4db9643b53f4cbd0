#include "clutter.h"

#include <math.h>

/* Half a wire's width, and a pixel of air. */
#define WIRE_REACH 2.0
#define SAMPLE_STEP 3.0
/* Wires that run together for longer than this cannot be told apart. */
#define MAX_SHARED 40.0

typedef struct {
  const char *kind, *id;
  FbRect rect;
  const FbFigure *figure;   /* that it belongs to, or NULL */
  const FbOutline *outline; /* the same */
} Thing;

static void
add_thing (GArray *things, Thing thing)
{
  if (thing.rect.width > 0)
    g_array_append_val (things, thing);
}

static GArray *
list_things (const FbPainter *painter)
{
  GArray *things = g_array_new (FALSE, FALSE, sizeof (Thing));
  FbGraph *graph = painter->scene->graph;

  FB_EACH (FbFigure, figure, painter->scene->figures) {
    add_thing (things, (Thing){ "node", figure->node->id, figure->rect, figure });
    for (int slot = 0; slot < figure->n_outputs; slot++)
      if (fb_figure_labels_output (figure, slot))
        add_thing (things, (Thing){ "label", figure->node->id, fb_figure_label_rect (figure, slot),
                                    figure });
  }
  FB_EACH (FbOutline, outline, painter->outlines) {
    const char *id = fb_outline_anchor (outline)->node->id;

    add_thing (things, (Thing){ "caption", id, outline->caption_rect, NULL, outline });
    add_thing (things, (Thing){ "cut", id, outline->cut_rect, NULL, outline });
  }
  for (guint i = 0; i < fb_graph_count_boxes (graph, FB_BOX_NOTE); i++)
    add_thing (things,
               (Thing){ "note", "", fb_box_rect (fb_graph_get_box (graph, FB_BOX_NOTE, i)) });
  return things;
}

static gboolean
is (const Thing *thing, const char *kind)
{
  return g_str_equal (thing->kind, kind);
}

static gboolean
curve_touches (const FbCurve *curve, FbRect rect, const FbCurve *plain)
{
  FbRect bounds = fb_curve_bounds (curve);
  int steps = 3 * (bounds.width + bounds.height) / SAMPLE_STEP + 1;

  for (int i = 0; fb_rect_overlaps (bounds, rect) && i <= steps; i++) {
    FbPoint at = fb_curve_point (curve, (double)i / steps);

    if (fb_rect_contains (rect, at) && hypot (at.x - plain->from.x, at.y - plain->from.y) > 4
        && hypot (at.x - plain->to.x, at.y - plain->to.y) > 4)
      return TRUE;
  }
  return FALSE;
}

static void
check_wire (const FbLink *link, GArray *things, GString *faults)
{
  FbCurve plain = fb_link_curve (link);
  FbPoint at = plain.from;

  for (FB_IN (FbCurve, curve, link->path)) {
    g_assert_cmpfloat (hypot (curve->from.x - at.x, curve->from.y - at.y), <, 1e-6);
    at = curve->to;
    for (FB_IN (Thing, thing, things)) {
      /* The mark of a cut sits on its wire. */
      if (is (thing, "cut")
          && fb_rect_contains (thing->rect, (FbPoint){ plain.to.x - 12, plain.to.y }))
        continue;
      if (curve_touches (curve, fb_rect_grow (thing->rect, WIRE_REACH), &plain))
        g_string_append_printf (faults, "the wire into %s:%s crosses the %s of %s\n",
                                link->to->node->id, link->wire->port, thing->kind, thing->id);
    }
  }
  g_assert_cmpfloat (hypot (plain.to.x - at.x, plain.to.y - at.y), <, 1e-6);
}

static gboolean
run_together (const FbLink *a, const FbLink *b)
{
  for (FB_IN (FbCurve, p, a->path))
    for (FB_IN (FbCurve, q, b->path)) {
      FbRect r = fb_rect_between (p->from, p->to), s = fb_rect_between (q->from, q->to);
      double wide = MIN (r.x + r.width, s.x + s.width) - MAX (r.x, s.x);
      double high = MIN (r.y + r.height, s.y + s.height) - MAX (r.y, s.y);

      if ((r.height + s.height == 0 && high > -2 * WIRE_REACH && wide > MAX_SHARED)
          || (r.width + s.width == 0 && wide > -2 * WIRE_REACH && high > MAX_SHARED))
        return TRUE;
    }
  return FALSE;
}

char *
list_merged_wires (FbScene *scene)
{
  GArray *links = fb_scene_get_links (scene);
  GString *faults = g_string_new (NULL);

  for (FB_IN (FbLink, a, links))
    for (FB_IN (FbLink, b, links))
      if (a < b && (a->from != b->from || a->from_y != b->from_y) && run_together (a, b))
        g_string_append_printf (faults, "the wires into %s:%s and %s:%s run together\n",
                                a->to->node->id, a->wire->port, b->to->node->id, b->wire->port);
  return g_string_free (faults, FALSE);
}

/* The pixels that its shape covers, at 100%. */
static cairo_surface_t *
draw_mask (const FbPainter *painter, const FbOutline *outline, FbRect area)
{
  cairo_surface_t *mask = cairo_image_surface_create (CAIRO_FORMAT_A8, area.width, area.height);
  FbPen pen = { cairo_create (mask), painter->pen->theme };

  cairo_translate (pen.cr, -area.x, -area.y);
  fb_outline_draw_shape (outline, painter->scene, &pen);
  cairo_destroy (pen.cr);
  cairo_surface_flush (mask);
  return mask;
}

static double
covered_share (cairo_surface_t *mask, FbRect area, FbRect rect)
{
  const guchar *pixels = cairo_image_surface_get_data (mask);
  int stride = cairo_image_surface_get_stride (mask), covered = 0, all = 0;

  for (int y = rect.y - area.y; y < rect.y + rect.height - area.y; y++)
    for (int x = rect.x - area.x; x < rect.x + rect.width - area.x; x++, all++)
      covered += x >= 0 && x < (int)area.width && y >= 0 && y < (int)area.height
                 && pixels[y * stride + x] > 128;
  return (double)covered / all;
}

/* A group's own label may lie in its shape or outside, but not on the edge. */
static void
check_outline (const FbPainter *painter, const FbOutline *outline, GArray *things, GString *faults)
{
  FbRect area = fb_rect_grow (fb_outline_bounds (outline), 200);
  cairo_surface_t *mask = draw_mask (painter, outline, area);

  for (FB_IN (Thing, thing, things)) {
    double share = thing->figure && fb_rect_overlaps (area, thing->rect)
                     ? covered_share (mask, area, thing->rect)
                     : 0;
    gboolean own = fb_outline_has (outline, thing->figure);

    if (own ? share < 1 && (share > 0 || is (thing, "node")) : share > 0 && is (thing, "node"))
      g_string_append_printf (faults, "the outline of %s cuts the %s of %s\n",
                              fb_outline_anchor (outline)->node->id, thing->kind, thing->id);
  }
  cairo_surface_destroy (mask);
}

char *
list_clutter (const FbPainter *painter)
{
  g_autoptr (GArray) things = list_things (painter);
  GArray *links = fb_scene_get_links (painter->scene);
  GString *faults = g_string_new (NULL);

  for (FB_IN (Thing, a, things))
    for (FB_IN (Thing, b, things))
      if (a < b && fb_rect_overlaps (a->rect, b->rect))
        g_string_append_printf (faults, "the %s of %s overlaps the %s of %s\n", a->kind, a->id,
                                b->kind, b->id);
  for (FB_IN (FbLink, link, links))
    check_wire (link, things, faults);
  FB_EACH (FbOutline, outline, painter->outlines)
    check_outline (painter, outline, things, faults);
  return g_string_free (faults, FALSE);
}

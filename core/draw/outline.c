#include "draw/outline.h"

#define RADIUS (FB_FIGURE_RADIUS + FB_OUTLINE_MARGIN - 3)
#define BAND_WIDTH 12.0

void
fb_outline_free (FbOutline *outline)
{
  g_ptr_array_unref (outline->figures);
  g_free (outline->caption);
  g_free (outline->by);
  g_free (outline);
}

FbFigure *
fb_outline_anchor (const FbOutline *outline)
{
  FbFigure *anchor = outline->figures->pdata[0];

  FB_EACH (FbFigure, figure, outline->figures)
    if (figure->rect.x < anchor->rect.x
        || (figure->rect.x == anchor->rect.x && figure->rect.y < anchor->rect.y))
      anchor = figure;
  return anchor;
}

FbRect
fb_outline_bounds (const FbOutline *outline)
{
  FbRect bounds = { 0 };

  FB_EACH (FbFigure, figure, outline->figures)
    bounds = fb_rect_union (bounds, figure->rect);
  return fb_rect_grow (bounds, FB_OUTLINE_MARGIN);
}

gboolean
fb_outline_has (const FbOutline *outline, const FbFigure *figure)
{
  return g_ptr_array_find (outline->figures, figure, NULL);
}

FbColor
fb_outline_color (const FbOutline *outline, const FbTheme *theme)
{
  return outline->stale ? theme->untyped : fb_theme_runner_color (theme, outline->by);
}

/* Whether @box would hold no stranger, and its edge cut no label. */
static gboolean
is_clean (const FbOutline *outline, FbScene *scene, FbRect box)
{
  FbRect edge = fb_rect_grow (box, 3);
  g_autoptr (GPtrArray) near = fb_scene_list_figures (scene, edge);

  FB_EACH (FbFigure, figure, near) {
    FbRect labels = fb_figure_labels_rect (figure), caption = fb_figure_caption_room (figure);
    gboolean own = fb_outline_has (outline, figure);

    if (labels.width > 0 && fb_rect_overlaps (edge, labels)
        && !(own && fb_rect_encloses (fb_rect_grow (box, -3), labels)))
      return FALSE;
    if (!own
        && (fb_rect_overlaps (edge, fb_rect_grow (figure->rect, FB_OUTLINE_MARGIN))
            || (caption.width > 0 && fb_rect_overlaps (edge, caption))))
      return FALSE;
  }
  return TRUE;
}

/* The two ends of a wire share a box if that is clean, or else a bridge as high as they have in
 * common. Failing both, a band runs along the wire and takes in its label. */
static void
join (const FbOutline *outline, FbScene *scene, FbLink *link, GArray *boxes, GPtrArray *bands)
{
  FbRect from = link->from->rect, to = link->to->rect, labels = fb_figure_labels_rect (link->from);
  FbRect box = fb_rect_grow (fb_rect_union (fb_rect_union (from, to), labels), FB_OUTLINE_MARGIN);
  FbRect bridge = { box.x, MAX (from.y, to.y) - FB_OUTLINE_MARGIN, box.width };
  const GArray *path = fb_scene_get_path (scene, link);

  bridge.height = MIN (from.y + from.height, to.y + to.height) + FB_OUTLINE_MARGIN - bridge.y;
  if (is_clean (outline, scene, box)) {
    g_array_append_val (boxes, box);
  } else if (fb_rect_encloses (bridge, fb_path_bounds (path))
             && is_clean (outline, scene, bridge)) {
    g_array_append_val (boxes, bridge);
  } else {
    g_ptr_array_add (bands, (GArray *)path);
    box = fb_rect_grow (labels, 5);
    box.x -= 2 * RADIUS;
    box.width += 2 * RADIUS;
    if (labels.width > 0)
      g_array_append_val (boxes, box);
  }
}

static void
list_pieces (const FbOutline *outline, FbScene *scene, GArray *boxes, GPtrArray *bands)
{
  FbRect box = fb_outline_bounds (outline);

  /* One box for all, unless the caption would stand far inside it. */
  if (outline->figures->len == 1
      || (fb_outline_anchor (outline)->rect.y - box.y < FB_CAPTION_HEIGHT
          && is_clean (outline, scene, box))) {
    g_array_append_val (boxes, box);
    return;
  }
  FB_EACH (FbFigure, figure, outline->figures) {
    box = fb_rect_grow (figure->rect, FB_OUTLINE_MARGIN);
    g_array_append_val (boxes, box);
    for (int i = 0; i < figure->node->n_wires; i++) {
      FbLink *link = fb_scene_lookup_link (scene, &figure->node->wires[i]);

      if (link && fb_outline_has (outline, link->from))
        join (outline, scene, link, boxes, bands);
    }
  }
}

static void
draw_dashed_edge (FbPen *pen, FbRect box, double width, FbColor color)
{
  static const double dashes[] = { 6, 4 };

  cairo_set_dash (pen->cr, dashes, G_N_ELEMENTS (dashes), 0);
  fb_pen_stroke (pen, box, RADIUS, color, 2 * width + 0.8);
  cairo_set_dash (pen->cr, NULL, 0, 0);
}

/* Drawn twice, the second time smaller, the pieces get one common edge. */
void
fb_outline_draw_shape (const FbOutline *outline, FbScene *scene, FbPen *pen)
{
  g_autoptr (GArray) boxes = g_array_new (FALSE, FALSE, sizeof (FbRect));
  g_autoptr (GPtrArray) bands = g_ptr_array_new ();
  double strength = outline->selected ? 1 : 0.55, edge = outline->selected ? 2.2 : 1.2;

  list_pieces (outline, scene, boxes, bands);
  for (int inner = 0; inner <= 1; inner++) {
    double grow = inner ? 0 : edge;
    FbColor color = fb_color_mix (pen->theme->canvas, fb_outline_color (outline, pen->theme),
                                  inner ? 0.09 : strength);

    for (FB_IN (FbRect, box, boxes))
      if (outline->crosses && !inner)
        draw_dashed_edge (pen, *box, edge, color);
      else
        fb_pen_fill (pen, fb_rect_grow (*box, grow), RADIUS + grow, color, 1);
    FB_EACH (GArray, path, bands)
      fb_path_draw (path, pen, color, 1, BAND_WIDTH + 2 * grow);
  }
}

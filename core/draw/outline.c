#include "draw/outline.h"

#define RADIUS (FB_FIGURE_RADIUS + FB_OUTLINE_MARGIN - 3)
#define BAND_WIDTH 26.0
#define MAX_CAPTION_WIDTH 320.0
#define CUT_RADIUS 6.5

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

static gboolean
has (const FbOutline *outline, const FbFigure *figure)
{
  return g_ptr_array_find (outline->figures, figure, NULL);
}

static FbColor
outline_color (const FbOutline *outline, const FbTheme *theme)
{
  return outline->stale ? theme->untyped : fb_theme_runner_color (theme, outline->by);
}

/* One box where that holds no stranger and little air, or else a box for each node and a band along
 * each wire between them. Drawn twice, the second time smaller, the pieces get one common edge. */
static void
fill_shape (const FbOutline *outline, FbScene *scene, gboolean one_box, FbPen *pen, FbColor color,
            double grow)
{
  if (one_box) {
    fb_pen_fill (pen, fb_rect_grow (fb_outline_bounds (outline), grow), RADIUS + grow, color, 1);
    return;
  }
  FB_EACH (FbFigure, figure, outline->figures) {
    fb_pen_fill (pen, fb_rect_grow (figure->rect, FB_OUTLINE_MARGIN + grow), RADIUS + grow, color,
                 1);
    for (int i = 0; i < figure->node->n_wires; i++) {
      const FbWire *wire = &figure->node->wires[i];
      const FbFigure *from = fb_scene_lookup (scene, wire->from);

      if (has (outline, from))
        fb_curve_draw ((FbCurve){ fb_figure_output_point (from, wire->from_slot),
                                  fb_figure_input_point (figure, wire->slot) },
                       pen, color, 1, BAND_WIDTH + 2 * grow);
    }
  }
}

void
fb_outline_draw_shape (const FbOutline *outline, FbScene *scene, GPtrArray *others, FbPen *pen)
{
  FbColor color = outline_color (outline, pen->theme), canvas = pen->theme->canvas;
  FbRect bounds = fb_outline_bounds (outline);
  gboolean one_box = fb_outline_anchor (outline)->rect.y - bounds.y < 2 * FB_FIGURE_HEADER;

  FB_EACH (FbFigure, other, others)
    if (one_box && fb_rect_overlaps (bounds, other->rect) && !has (outline, other))
      one_box = FALSE;
  fill_shape (outline, scene, one_box, pen,
              fb_color_mix (canvas, color, outline->selected ? 1 : 0.55),
              outline->selected ? 2.2 : 1.2);
  fill_shape (outline, scene, one_box, pen, fb_color_mix (canvas, color, 0.09), 0);
}

/* Two slashes across the first wire that leaves the group. */
static void
draw_cut (FbOutline *outline, FbScene *scene, FbPen *pen, FbColor color)
{
  for (guint i = outline->figures->len; i-- > 0;) {
    const FbFigure *figure = outline->figures->pdata[i];

    for (int k = 0; k < figure->node->n_uses; k++) {
      const FbWire *wire = figure->node->uses[k];
      const FbFigure *to = fb_scene_lookup (scene, wire->to);
      FbPoint at;

      if (!to || has (outline, to) || to->node->op == &fb_op_output)
        continue;
      /* Just before the input, since the type is written at the other end. */
      at = fb_figure_input_point (to, wire->slot);
      at.x -= CUT_RADIUS + 6.5;
      outline->cut_rect = fb_rect_grow ((FbRect){ at.x, at.y }, CUT_RADIUS);
      fb_pen_fill (pen, outline->cut_rect, CUT_RADIUS, color, 1);
      for (int side = -2; side <= 2; side += 4) {
        cairo_move_to (pen->cr, at.x + side + 1.5, at.y - 3.5);
        cairo_rel_line_to (pen->cr, -3, 7);
      }
      fb_pen_color (pen, pen->theme->canvas, 1);
      cairo_set_line_width (pen->cr, 1.5);
      cairo_stroke (pen->cr);
      return;
    }
  }
}

/* Where the next caption to the right leaves no room for all of it, it loses its last part. */
static FbPoint
measure_caption (const FbOutline *outline, GPtrArray *others, FbPen *pen)
{
  FbRect anchor = fb_outline_anchor (outline)->rect;
  FbTextStyle style = { 11, .bold = TRUE };
  FbPoint size = fb_pen_measure (pen, outline->caption, style, MAX_CAPTION_WIDTH);
  const char *last = g_strrstr (outline->caption, " · ");
  g_autofree char *shorter = NULL;
  double room = MAX_CAPTION_WIDTH;

  FB_EACH (FbOutline, other, others) {
    FbRect rival = fb_outline_anchor (other)->rect;

    if (rival.x > anchor.x && ABS (rival.y - anchor.y) < 2 * FB_CAPTION_HEIGHT)
      room = MIN (room, MAX (rival.x - anchor.x - 20, anchor.width));
  }
  if (size.x <= room)
    return size;
  if (last != strstr (outline->caption, " · "))
    shorter = g_strndup (outline->caption, last - outline->caption);
  return fb_pen_measure (pen, shorter ? shorter : outline->caption, style, room);
}

void
fb_outline_draw_marks (FbOutline *outline, FbScene *scene, GPtrArray *others, FbPen *pen)
{
  const FbTheme *theme = pen->theme;
  FbColor color = outline_color (outline, theme);
  FbRect anchor = fb_outline_anchor (outline)->rect;
  FbPoint size = measure_caption (outline, others, pen);
  FbRect pill = { anchor.x - 2, anchor.y - 3 - (outline->level + 1) * (FB_CAPTION_HEIGHT + 1),
                  size.x + 16, FB_CAPTION_HEIGHT };

  outline->caption_rect = pill;
  fb_pen_fill (pen, pill, FB_CAPTION_HEIGHT / 2, color, 1);
  fb_pen_show (pen, (FbPoint){ pill.x + 8, pill.y + (pill.height - size.y) / 2 },
               theme->dark ? theme->canvas : theme->card);
  if (outline->cut)
    draw_cut (outline, scene, pen, color);
}

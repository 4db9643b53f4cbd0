#include "draw/caption.h"

#define PADDING 8.0
#define PITCH (FB_CAPTION_HEIGHT + 2)
#define MAX_STACK 4
#define MAX_WIDTH 320.0
#define CUT_RADIUS 6.5
#define SEPARATOR " · "

static const FbTextStyle style = { 11, .bold = TRUE };

typedef struct {
  GPtrArray *outlines, *links;
  FbScene *scene;
  FbPen *pen;
} Captions;

static gboolean
meets (FbRect rect, FbRect other)
{
  return other.width > 0 && fb_rect_overlaps (rect, other);
}

static gboolean
meets_mark (const Captions *all, const FbOutline *except, FbRect rect)
{
  FB_EACH (FbOutline, other, all->outlines)
    if ((other != except && meets (rect, other->caption_rect)) || meets (rect, other->cut_rect))
      return TRUE;
  return FALSE;
}

static gboolean
is_free (const Captions *all, const FbOutline *outline, FbRect rect)
{
  FbRect wide = { rect.x - 2, rect.y, rect.width + 4, rect.height };
  g_autoptr (GPtrArray) figures = fb_scene_list_figures (all->scene, wide);

  FB_EACH (FbFigure, figure, figures) {
    double margin = fb_outline_has (outline, figure) ? 1 : FB_OUTLINE_MARGIN + 1;

    if (meets (wide, fb_rect_grow (figure->rect, margin))
        || meets (wide, fb_figure_labels_rect (figure)))
      return FALSE;
  }
  FB_EACH (FbLink, link, all->links)
    if (link->path && fb_rect_overlaps (link->bounds, wide)
        && fb_path_crosses (link->path, fb_rect_grow (rect, 2)))
      return FALSE;
  return !meets_mark (all, outline, wide);
}

/* Level 0 is right above @figure, higher ones are stacked on that, and lower ones hang under it. */
static FbRect
slot_at (const FbFigure *figure, int level)
{
  FbRect slot = fb_figure_caption_room (figure), rect = figure->rect;

  if (slot.width <= 0)
    slot = (FbRect){ rect.x - 2, rect.y - 2 - PITCH, FB_CAPTION_WIDTH, FB_CAPTION_HEIGHT };
  slot.y = level >= 0 ? slot.y - level * PITCH : rect.y + rect.height + 4 - (level + 1) * PITCH;
  return slot;
}

static gboolean
try_slot (const Captions *all, FbOutline *outline, FbRect slot)
{
  if (outline->caption_rect.width <= 0 && is_free (all, outline, slot))
    outline->caption_rect = slot;
  return outline->caption_rect.width > 0;
}

/* A stack has no gaps: it grows only past captions. */
static void
try_stack (const Captions *all, FbOutline *outline, int first, int step)
{
  const FbFigure *anchor = fb_outline_anchor (outline);

  for (int i = 0; i < MAX_STACK; i++) {
    FbRect slot = slot_at (anchor, first + i * step);

    if (try_slot (all, outline, slot) || !meets_mark (all, outline, slot))
      return;
  }
}

static void
take_slots (const Captions *all)
{
  /* The selected one chooses first, and then those that have but one node to stand on. */
  for (int turn = 0; turn < 3; turn++)
    FB_EACH (FbOutline, outline, all->outlines) {
      if (turn
            != (outline->selected            ? 0
                : outline->figures->len == 1 ? 1
                                             : 2)
          || try_slot (all, outline, slot_at (fb_outline_anchor (outline), 0)))
        continue;
      FB_EACH (FbFigure, figure, outline->figures)
        try_slot (all, outline, slot_at (figure, 0));
    }
  FB_EACH (FbOutline, outline, all->outlines) {
    FbRect above = slot_at (fb_outline_anchor (outline), 0);

    try_stack (all, outline, 0, 1);
    try_stack (all, outline, -1, -1);
    FB_EACH (FbFigure, figure, outline->figures)
      try_slot (all, outline, slot_at (figure, -1));
    /* Rather a little apart from its node than under a wire. */
    if (!meets_mark (all, outline, above)
        && !try_slot (all, outline, slot_at (fb_outline_anchor (outline), 1)))
      try_slot (all, outline, slot_at (fb_outline_anchor (outline), -2));
    /* Nodes have been pushed too close for any. */
    if (outline->caption_rect.width <= 0 && !meets_mark (all, outline, above))
      outline->caption_rect = above;
  }
}

/* The groups without a caption whose place @outline has. */
static int
count_hidden (const Captions *all, const FbOutline *outline)
{
  int count = 0;

  FB_EACH (FbOutline, other, all->outlines)
    if (other->caption_rect.width <= 0)
      count += meets (slot_at (fb_outline_anchor (other), 0), outline->caption_rect);
  return count;
}

/* It grows out of its slot where that is free, and else loses its last parts. */
static void
draw_caption (const Captions *all, FbOutline *outline)
{
  const FbTheme *theme = all->pen->theme;
  g_autofree char *text = g_strdup (outline->caption);
  FbRect slot = outline->caption_rect, pill = slot;
  int hidden = count_hidden (all, outline);
  FbPoint size;

  for (;;) {
    g_autofree char *shown = hidden ? g_strdup_printf ("%s +%d", text, hidden) : g_strdup (text);
    char *last = g_strrstr (text, SEPARATOR);

    size = fb_pen_measure (all->pen, shown, style, (last ? MAX_WIDTH : slot.width) - 2 * PADDING);
    pill.width = size.x + 2 * PADDING;
    if (!last || pill.width <= slot.width || is_free (all, outline, pill))
      break;
    *last = '\0';
  }
  outline->caption_rect = pill;
  fb_pen_fill (all->pen, pill, FB_CAPTION_HEIGHT / 2, fb_outline_color (outline, theme), 1);
  fb_pen_show (all->pen, (FbPoint){ pill.x + PADDING, pill.y + (pill.height - size.y) / 2 },
               theme->dark ? theme->canvas : theme->card);
}

/* On the first wire that leaves the group, just before its input: the type is at the other end. */
static FbRect
place_cut (const Captions *all, const FbOutline *outline)
{
  for (guint i = outline->figures->len; i-- > 0;) {
    const FbNode *node = ((FbFigure *)outline->figures->pdata[i])->node;

    for (int k = 0; k < node->n_uses; k++) {
      const FbFigure *to = fb_scene_lookup (all->scene, node->uses[k]->to);
      FbPoint at;
      FbRect rect;

      if (!to || fb_outline_has (outline, to) || to->node->op == &fb_op_output)
        continue;
      at = fb_figure_input_point (to, node->uses[k]->slot);
      rect = fb_rect_grow ((FbRect){ at.x - 2 * CUT_RADIUS, at.y }, CUT_RADIUS);
      if (!meets_mark (all, outline, rect))
        return rect;
    }
  }
  return (FbRect){ 0 };
}

static void
draw_cut (const FbOutline *outline, FbPen *pen)
{
  FbPoint at = fb_rect_center (outline->cut_rect);

  fb_pen_fill (pen, outline->cut_rect, CUT_RADIUS, fb_outline_color (outline, pen->theme), 1);
  for (int side = -2; side <= 2; side += 4) {
    cairo_move_to (pen->cr, at.x + side + 1.5, at.y - 3.5);
    cairo_rel_line_to (pen->cr, -3, 7);
  }
  fb_pen_color (pen, pen->theme->canvas, 1);
  cairo_set_line_width (pen->cr, 1.5);
  cairo_stroke (pen->cr);
}

void
fb_captions_draw (GPtrArray *outlines, FbScene *scene, GPtrArray *links, FbPen *pen)
{
  Captions all = { outlines, links, scene, pen };

  FB_EACH (FbOutline, outline, outlines)
    if (outline->cut)
      outline->cut_rect = place_cut (&all, outline);
  take_slots (&all);
  FB_EACH (FbOutline, outline, outlines) {
    if (outline->caption_rect.width > 0)
      draw_caption (&all, outline);
    if (outline->cut_rect.width > 0)
      draw_cut (outline, pen);
  }
}

#include "draw/box.h"

#include "draw/scene.h"

#define NOTE_SIZE 12.5
#define TITLE_SIZE 14.0
#define RADIUS 10

FbRect
fb_box_text_rect (FbBox box, FbBoxKind kind)
{
  FbRect rect = fb_box_rect (box);

  if (kind == FB_BOX_FRAME) {
    rect.width =
      MIN (rect.width, 12 + fb_text_estimate (box.text ? box.text : "", TITLE_SIZE * 1.12));
    rect.height = FB_FRAME_TITLE;
  }
  return rect;
}

FbRect
fb_box_corner (FbRect rect)
{
  return (FbRect){ rect.x + rect.width - 16, rect.y + rect.height - 16, 20, 20 };
}

FbRect
fb_frame_around (FbRect content)
{
  FbRect rect = fb_rect_grow (content, 20);

  rect.y -= FB_FRAME_TITLE + 14;
  rect.height += FB_FRAME_TITLE + 14;
  return rect;
}

static void
draw_frame (FbRect rect, const char *title, FbPen *pen)
{
  const FbTheme *theme = pen->theme;

  fb_pen_fill (pen, rect, RADIUS, theme->text, 0.045);
  fb_pen_stroke (pen, rect, RADIUS, theme->border, 1);
  if (title)
    fb_pen_text (pen, title, (FbTextStyle){ TITLE_SIZE, theme->dim, .bold = TRUE },
                 (FbRect){ rect.x + 12, rect.y + 2, rect.width - 24, FB_FRAME_TITLE });
}

static void
draw_note (FbRect rect, const char *text, FbPen *pen)
{
  const FbTheme *theme = pen->theme;
  FbTextStyle style = { NOTE_SIZE,
                        .lines = CLAMP ((rect.height - 14) / (NOTE_SIZE * 1.45), 1, 200) };

  fb_pen_fill (pen, rect, RADIUS, theme->note, 1);
  fb_pen_stroke (pen, rect, RADIUS, fb_color_mix (theme->note, theme->warning, 0.3), 1);
  if (!text)
    return;
  fb_pen_measure (pen, text, style, rect.width - 22);
  fb_pen_show (pen, (FbPoint){ rect.x + 11, rect.y + 8 }, theme->text);
}

void
fb_boxes_draw (FbGraph *graph, FbPen *pen, FbRect area, FbDetail detail)
{
  for (FbBoxKind kind = FB_BOX_FRAME; kind <= FB_BOX_NOTE; kind++)
    for (guint i = 0; i < fb_graph_count_boxes (graph, kind); i++) {
      FbBox box = fb_graph_get_box (graph, kind, i);
      FbRect rect = fb_box_rect (box);

      if (fb_rect_overlaps (rect, area))
        (kind == FB_BOX_FRAME ? draw_frame : draw_note) (
          rect, detail == FB_DETAIL_BLOCKS ? NULL : box.text, pen);
    }
}

void
fb_box_draw_selection (FbRect rect, FbPen *pen)
{
  double right = rect.x + rect.width - 5, bottom = rect.y + rect.height - 5;

  fb_pen_stroke (pen, rect, RADIUS, pen->theme->accent, 2);
  for (int length = 5; length <= 10; length += 5) {
    cairo_move_to (pen->cr, right - length, bottom);
    cairo_line_to (pen->cr, right, bottom - length);
  }
  cairo_set_line_width (pen->cr, 1.5);
  cairo_stroke (pen->cr);
}

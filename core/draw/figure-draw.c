#include "draw/figure.h"

#include "draw/inlined.h"
#include "draw/instance.h"
#include "graph/block.h"

#define SOCKET_RADIUS 4.5
#define MIN_LABEL_WIDTH 20.0
#define UNUSED_ALPHA 0.55
/* With fewer pixels to a unit, the line under a title cannot be read. */
#define SUBTITLE_SCALE 0.54
#define LARGE_TITLE_SIZE 20.0
#define PASSES_LINE 30.0

FbDetail
fb_detail_for_zoom (double zoom)
{
  return zoom >= 0.42 ? FB_DETAIL_FULL : zoom >= 0.24 ? FB_DETAIL_TITLES : FB_DETAIL_BLOCKS;
}

FbColor
fb_figure_color (const FbFigure *figure, const FbTheme *theme)
{
  if (figure->node->state == FB_NODE_ERROR)
    return theme->error;
  return fb_theme_op_color (theme, figure->node->bypass ? NULL : figure->node->op);
}

static FbColor
header_color (const FbFigure *figure, const FbTheme *theme)
{
  return fb_color_mix (theme->card, fb_figure_color (figure, theme), theme->dark ? 0.26 : 0.17);
}

/* An optional port is a smaller ring, and a required one that lacks its wire a larger, red one. */
static void
draw_socket (FbPen *pen, FbPoint at, FbColor color, gboolean hollow, double radius)
{
  cairo_new_sub_path (pen->cr);
  cairo_arc (pen->cr, at.x, at.y, hollow ? radius - 0.75 : radius, 0, 2 * G_PI);
  fb_pen_color (pen, hollow ? pen->theme->card : color, 1);
  cairo_fill_preserve (pen->cr);
  fb_pen_color (pen, hollow ? color : pen->theme->card, 1);
  cairo_set_line_width (pen->cr, hollow ? 1.5 : 1);
  cairo_stroke (pen->cr);
}

static FbRect
text_row (const FbFigure *figure, double middle)
{
  return (FbRect){ figure->rect.x + FB_FIGURE_PADDING, middle - 10.5,
                   figure->rect.width - 2 * FB_FIGURE_PADDING, 20 };
}

static void
draw_inputs (const FbFigure *figure, FbPen *pen)
{
  const FbTheme *theme = pen->theme;
  const FbPort *ports = figure->node->op->inputs;

  for (int row = 0; row < figure->n_inputs; row++) {
    int slot = fb_figure_input_slot (figure, row);
    const FbWire *wire = fb_node_get_wire (figure->node, slot);
    gboolean spare = !wire && (ports[0].variadic ? row > 0 : ports[slot].optional);
    FbPoint at = fb_figure_input_point (figure, slot);
    g_autofree char *name = fb_figure_input_name (figure, slot);
    FbColor color = wire    ? fb_theme_type_color (theme, fb_wire_get_type (wire))
                    : spare ? theme->untyped
                            : theme->error;

    if (fb_node_get_inlined (figure->node, slot)) {
      fb_pen_fill (pen, fb_rect_grow ((FbRect){ at.x, at.y }, 3.5), 1.5, color, 1);
      fb_chip_draw (figure, slot, pen);
    } else {
      draw_socket (pen, at, color, !wire, spare ? SOCKET_RADIUS - 0.5 : SOCKET_RADIUS + 0.5);
    }
    fb_pen_text (pen, name, (FbTextStyle){ FB_PORT_SIZE, spare ? theme->dim : theme->text },
                 text_row (figure, at.y));
  }
  if (figure->n_folded) {
    FbPoint at = fb_figure_fold_point (figure);
    g_autofree char *text = g_strdup_printf ("%d more…", figure->n_folded);

    draw_socket (pen, at, theme->untyped, TRUE, SOCKET_RADIUS - 1.5);
    fb_pen_text (pen, text, (FbTextStyle){ FB_DETAIL_SIZE, theme->dim }, text_row (figure, at.y));
  }
}

static void
draw_label (const FbFigure *figure, FbPen *pen, int slot)
{
  const FbType *type = fb_node_get_type (figure->node, slot);
  FbTextStyle style = { FB_DETAIL_SIZE, fb_theme_type_color (pen->theme, type) };
  FbRect line = fb_figure_label_rect (figure, slot);

  if (line.width < MIN_LABEL_WIDTH && figure->label_cut > 0)
    return;
  /* The width is an estimate, and a shape must not lose its end for want of a pixel. */
  line.width += 4;
  if (fb_figure_stacks_label (figure)) {
    g_auto (GStrv) lines = fb_figure_label_lines (figure, slot);

    line.height /= 2;
    fb_pen_text (pen, lines[0], style, line);
    line.y += line.height;
    fb_pen_text (pen, lines[1], style, line);
  } else {
    g_autofree char *text = fb_figure_label_text (figure, slot);

    fb_pen_text (pen, text, style, line);
  }
}

static void
draw_outputs (const FbFigure *figure, FbPen *pen)
{
  for (int slot = 0; slot < figure->n_outputs; slot++) {
    const FbType *type = fb_node_get_type (figure->node, slot);
    FbPoint at = fb_figure_output_point (figure, slot);
    FbTextStyle style = { FB_PORT_SIZE, type ? pen->theme->text : pen->theme->dim,
                          .align = PANGO_ALIGN_RIGHT };

    if (fb_figure_labels_output (figure, slot))
      draw_label (figure, pen, slot);
    draw_socket (pen, at, fb_theme_type_color (pen->theme, type), !type, SOCKET_RADIUS + 0.5);
    fb_pen_text (pen, figure->node->op->outputs[slot].name, style, text_row (figure, at.y));
  }
}

static void
draw_attrs (const FbFigure *figure, FbPen *pen)
{
  double y = figure->rect.y + figure->lines_y + FB_FIGURE_LINE / 2;

  for (const FbAttr *attr = figure->node->op->attrs; attr->name; attr++) {
    g_autofree char *text = fb_figure_attr_text (figure->node, attr);
    FbRect row = text_row (figure, y);

    if (!text)
      continue;
    if (y < fb_figure_output_point (figure, 0).y + 4)
      row.width -= 12;
    fb_pen_text (pen, text, (FbTextStyle){ FB_DETAIL_SIZE, pen->theme->dim }, row);
    y += FB_FIGURE_LINE;
  }
}

static void
draw_thumbnail (const FbFigure *figure, FbPen *pen)
{
  FbRect rect = fb_figure_thumbnail_rect (figure);
  cairo_t *cr = pen->cr;

  fb_pen_fill (pen, rect, 4, pen->theme->canvas, 1);
  if (!figure->thumbnail)
    return;
  cairo_save (cr);
  fb_pen_round_rect (pen, rect, 4);
  cairo_clip (cr);
  cairo_translate (cr, rect.x, rect.y);
  cairo_scale (cr, rect.width / cairo_image_surface_get_width (figure->thumbnail),
               rect.height / cairo_image_surface_get_height (figure->thumbnail));
  cairo_set_source_surface (cr, figure->thumbnail, 0, 0);
  cairo_pattern_set_filter (cairo_get_source (cr), CAIRO_FILTER_NEAREST);
  cairo_pattern_set_extend (cairo_get_source (cr), CAIRO_EXTEND_PAD);
  cairo_paint_with_alpha (cr, figure->stale ? 0.3 : 1);
  cairo_restore (cr);
}

static gboolean
is_afar (const FbPen *pen)
{
  double scale = 1, unused = 0;

  cairo_user_to_device_distance (pen->cr, &scale, &unused);
  return scale < SUBTITLE_SCALE;
}

/* From afar the title takes the whole header. */
static void
draw_titles (const FbFigure *figure, FbPen *pen)
{
  const FbNode *node = figure->node;
  const FbTheme *theme = pen->theme;
  const char *title = fb_figure_title (node) + figure->title_split;
  gboolean idle = node->bypass || node->state == FB_NODE_WAITING;
  FbTextStyle style = { FB_TITLE_SIZE, idle ? theme->dim : theme->text, .bold = TRUE,
                        .keep_end = TRUE };

  if (is_afar (pen)) {
    FbRect room = { figure->rect.x + 5, figure->rect.y, figure->rect.width - 10, FB_FIGURE_HEADER };

    style.size =
      CLAMP (room.width / MAX (fb_text_estimate (title, 1), 1), FB_TITLE_SIZE, LARGE_TITLE_SIZE);
    style.bold = FALSE;
    style.align = PANGO_ALIGN_CENTER;
    fb_pen_text (pen, title, style, room);
    return;
  }

  g_autofree char *subtitle = fb_figure_subtitle (figure);
  fb_pen_text (pen, title, style, text_row (figure, figure->rect.y + 12.5));
  fb_pen_text (pen, subtitle,
               (FbTextStyle){ FB_DETAIL_SIZE,
                              fb_color_mix (fb_figure_color (figure, theme), theme->text, 0.35) },
               text_row (figure, figure->rect.y + 26.5));
}

static void
draw_header (const FbFigure *figure, FbPen *pen)
{
  const FbNode *node = figure->node;
  const FbTheme *theme = pen->theme;
  FbRect rect = figure->rect;

  cairo_save (pen->cr);
  cairo_rectangle (pen->cr, rect.x, rect.y, rect.width, FB_FIGURE_HEADER);
  cairo_clip (pen->cr);
  fb_pen_fill (pen, rect, FB_FIGURE_RADIUS, header_color (figure, theme), 1);
  cairo_restore (pen->cr);
  draw_titles (figure, pen);
  if (node->note && *node->note) {
    cairo_arc (pen->cr, rect.x + rect.width - 7, rect.y + 7, 2.5, 0, 2 * G_PI);
    fb_pen_color (pen, theme->warning, 1);
    cairo_fill (pen->cr);
  }
}

static void
draw_border (const FbFigure *figure, FbPen *pen)
{
  static const double dashes[] = { 4, 3 };
  const FbTheme *theme = pen->theme;
  gboolean wrong = figure->node->state == FB_NODE_ERROR;

  if (figure->selected) {
    fb_pen_stroke (pen, fb_rect_grow (figure->rect, 0.75), FB_FIGURE_RADIUS + 0.75, theme->accent,
                   2.5);
    return;
  }
  cairo_set_dash (pen->cr, dashes, figure->node->bypass ? 2 : 0, 0);
  fb_pen_stroke (pen, figure->rect, FB_FIGURE_RADIUS, wrong ? theme->error : theme->border,
                 wrong ? 1.5 : 1);
  cairo_set_dash (pen->cr, NULL, 0, 0);
}

static void
draw_title_alone (const FbFigure *figure, FbPen *pen)
{
  const FbTheme *theme = pen->theme;
  FbRect rect = figure->rect;
  const char *title = fb_figure_title (figure->node) + figure->title_split;
  double size = 100 * (rect.width - 8) / MAX (fb_text_estimate (title, 100), 1);
  g_autofree char *passes = fb_instance_format_passes (figure->node);
  FbTextStyle style = { CLAMP (size, 15, 24), theme->text, .align = PANGO_ALIGN_CENTER,
                        .keep_end = TRUE };

  if (figure->selected)
    fb_pen_fill (pen, fb_rect_grow (rect, 6), FB_FIGURE_RADIUS + 6, theme->accent, 1);
  fb_pen_fill (pen, rect, FB_FIGURE_RADIUS,
               fb_color_mix (theme->card, fb_figure_color (figure, theme), 0.35), 1);
  rect.y -= passes ? PASSES_LINE / 2 : 0;
  fb_pen_text (pen, title, style, rect);
  if (passes) {
    rect.y += PASSES_LINE;
    style.size = 24;
    fb_pen_text (pen, passes, style, rect);
  }
}

static void
draw (const FbFigure *figure, FbPen *pen, FbDetail detail)
{
  FbRect shadow = fb_rect_grow (figure->rect, 1.5);

  if (detail != FB_DETAIL_FULL) {
    draw_title_alone (figure, pen);
    return;
  }
  shadow.y += 1.5;
  fb_pen_fill (pen, shadow, FB_FIGURE_RADIUS + 1.5, 0, pen->theme->dark ? 0.3 : 0.07);
  if (fb_node_is_instance (figure->node))
    fb_instance_draw_stack (figure, pen);
  fb_pen_fill (pen, figure->rect, FB_FIGURE_RADIUS, pen->theme->card, 1);
  draw_header (figure, pen);
  draw_border (figure, pen);
  if (!figure->node->op)
    return;
  draw_inputs (figure, pen);
  draw_outputs (figure, pen);
  draw_attrs (figure, pen);
  if (fb_node_is_instance (figure->node))
    fb_instance_draw (figure, pen, is_afar (pen));
  if (figure->has_thumbnail)
    draw_thumbnail (figure, pen);
}

void
fb_figure_draw (const FbFigure *figure, FbPen *pen, FbDetail detail)
{
  FbRect ink = fb_figure_ink (figure), rect = figure->rect;

  if (!figure->unused || figure->selected || figure->node->state == FB_NODE_ERROR) {
    draw (figure, pen, detail);
    return;
  }
  cairo_save (pen->cr);
  cairo_rectangle (pen->cr, ink.x, ink.y, ink.width, ink.height);
  cairo_clip (pen->cr);
  cairo_push_group (pen->cr);
  draw (figure, pen, detail);
  cairo_pop_group_to_source (pen->cr);
  cairo_paint_with_alpha (pen->cr, UNUSED_ALPHA);
  cairo_restore (pen->cr);
  /* The end of the branch says it for all of it. */
  if (detail == FB_DETAIL_FULL && !figure->node->n_uses)
    fb_pen_text (pen, "Reaches no output", (FbTextStyle){ FB_DETAIL_SIZE, pen->theme->dim },
                 (FbRect){ rect.x, rect.y + rect.height + 4, ink.width - 8, FB_FIGURE_LINE });
}

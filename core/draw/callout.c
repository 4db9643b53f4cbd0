#include "draw/callout.h"

#include "draw/inlined.h"

#define TEXT_WIDTH 210.0
#define GAP 10.0
#define PADDING 8.0
#define BUTTON_HEIGHT 22.0

static const FbTextStyle message_style = { 11, .lines = 6 };

JsonObject *
fb_callout_get_fix (const FbCallout *callout, guint index)
{
  return fb_json_as_object (fb_json_at (callout->diagnostic->fixes, index));
}

static const char *
fix_label (const FbCallout *callout, guint index)
{
  return fb_json_get_string (fb_callout_get_fix (callout, index), "label", "Fix");
}

/* A button says the way out better than words do. */
static FbPoint
measure_message (const FbCallout *callout, FbPen *pen)
{
  const FbDiagnostic *diagnostic = callout->diagnostic;
  gboolean own = !diagnostic->node || g_str_equal (diagnostic->node, callout->figure->node->id);
  g_autofree char *message = own ? g_strdup (diagnostic->message)
                                 : g_strconcat (diagnostic->node, ": ", diagnostic->message, NULL);
  g_autofree char *text = g_strjoin (" ", message, callout->n_fixes ? NULL : diagnostic->fix, NULL);

  return fb_pen_measure (pen, text, message_style, TEXT_WIDTH);
}

/* A reader speaks for what is inlined in it. */
static const FbDiagnostic *
find_diagnostic (const FbNode *node)
{
  for (int i = 0; i < node->n_wires && !node->diagnostics->len; i++) {
    const FbNode *source = node->wires[i].from;

    if (source && source->diagnostics->len && fb_node_is_inlined (source))
      return source->diagnostics->pdata[0];
  }
  return node->diagnostics->len ? node->diagnostics->pdata[0] : NULL;
}

gboolean
fb_callout_measure (FbCallout *callout, const FbFigure *figure, FbPen *pen)
{
  const FbDiagnostic *first = find_diagnostic (figure->node);
  FbRect rect = { figure->rect.x, figure->rect.y + figure->rect.height + GAP };
  FbPoint size;

  if (!first || first->severity == FB_SEVERITY_NOTE)
    return FALSE;
  *callout = (FbCallout){ figure, first,
                          .n_fixes = MIN (fb_json_length (first->fixes), FB_CALLOUT_MAX_FIXES) };
  size = measure_message (callout, pen);
  rect.height = size.y + 1.5 * PADDING;
  for (guint i = 0; i < callout->n_fixes; i++) {
    double width = fb_pen_measure (pen, fix_label (callout, i), (FbTextStyle){ 11, .bold = TRUE },
                                   TEXT_WIDTH - 20)
                     .x
                   + 20;

    callout->buttons[i] = (FbRect){ rect.x + PADDING, rect.y + rect.height, width, BUTTON_HEIGHT };
    size.x = MAX (size.x, width);
    rect.height += BUTTON_HEIGHT + (i + 1 < callout->n_fixes ? 4 : PADDING);
  }
  rect.width = size.x + 2 * PADDING;
  callout->rect = rect;
  return TRUE;
}

void
fb_callout_dodge (FbCallout *callout, GPtrArray *figures)
{
  FbRect above = callout->rect;
  int gain = 0;

  above.y = callout->figure->rect.y - GAP - above.height;
  FB_EACH (FbFigure, figure, figures)
    gain += fb_rect_overlaps (figure->rect, callout->rect) - fb_rect_overlaps (figure->rect, above);
  if (gain <= 0)
    return;
  for (guint i = 0; i < callout->n_fixes; i++)
    callout->buttons[i].y += above.y - callout->rect.y;
  callout->rect = above;
}

static FbColor
callout_color (const FbCallout *callout, const FbTheme *theme)
{
  return callout->diagnostic->severity == FB_SEVERITY_ERROR ? theme->error : theme->warning;
}

void
fb_callout_draw_message (const FbCallout *callout, FbPen *pen)
{
  const FbTheme *theme = pen->theme;
  FbColor color = callout_color (callout, theme);
  FbRect rect = callout->rect;
  gboolean above = rect.y < callout->figure->rect.y;

  cairo_move_to (pen->cr, rect.x + 14, above ? rect.y + rect.height : rect.y);
  cairo_rel_line_to (pen->cr, 6, above ? 7 : -7);
  cairo_rel_line_to (pen->cr, 6, above ? -7 : 7);
  fb_pen_color (pen, color, 1);
  cairo_fill (pen->cr);
  fb_pen_fill (pen, rect, 7, fb_color_mix (theme->card, color, 0.09), 1);
  fb_pen_stroke (pen, rect, 7, color, 1);
  measure_message (callout, pen);
  fb_pen_show (pen, (FbPoint){ rect.x + PADDING, rect.y + 0.75 * PADDING }, theme->text);
}

void
fb_callout_draw (const FbCallout *callout, FbPen *pen, int hot)
{
  const FbTheme *theme = pen->theme;
  FbColor color = callout_color (callout, theme);

  fb_callout_draw_message (callout, pen);
  for (guint i = 0; i < callout->n_fixes; i++) {
    FbTextStyle style = { 11, theme->canvas, .bold = TRUE, .align = PANGO_ALIGN_CENTER };
    FbRect button = callout->buttons[i];

    fb_pen_fill (pen, button, 6, fb_color_mix (color, theme->text, (int)i == hot ? 0.3 : 0), 1);
    fb_pen_text (
      pen, fix_label (callout, i), style,
      (FbRect){ button.x + PADDING, button.y, button.width - 2 * PADDING, button.height });
  }
}

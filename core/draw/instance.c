#include "draw/instance.h"

#include "base/text.h"
#include "graph/block.h"

#include <math.h>

#define STATUS_HEIGHT 19.0
#define STACK_STEP 3.0
#define INSET 8.0
#define PASSES_SIZE 19.0
/* Room for "12.3 ms · 45%". */
#define MIN_WIDTH 110.0

char *
fb_instance_format_passes (const FbNode *node)
{
  gint64 first, count;

  return fb_node_is_instance (node) && fb_node_get_passes (node, &first, &count)
           ? g_strdup_printf ("× %" G_GINT64_FORMAT, count)
           : NULL;
}

char *
fb_instance_describe (const FbNode *node)
{
  const char *name = fb_json_as_string (fb_node_get_attr (node, "block"), node->op_name);
  g_autofree char *passes = fb_instance_format_passes (node);

  return g_strjoin (" ", name, passes, NULL);
}

char *
fb_instance_format_parameters (const FbNode *node)
{
  static const char *const units[] = { "", " K", " M", " B", " T" };
  double count = (double)fb_node_count_parameters (node);
  g_autofree char *number = NULL;
  guint unit = 0;

  if (count <= 0)
    return NULL;
  for (; count >= 999.5 && unit + 1 < G_N_ELEMENTS (units); unit++)
    count /= 1000;
  number = fb_format_real (count, 3);
  return g_strdup_printf ("%s%s params", number, units[unit]);
}

static FbRect
inside_extents (const FbFigure *figure)
{
  cairo_rectangle_t extents = { 0 };

  if (figure->inside)
    cairo_recording_surface_get_extents (figure->inside, &extents);
  return (FbRect){ 0, 0, extents.width, extents.height };
}

static double
status_height (const FbFigure *figure)
{
  return figure->flags & FB_FIGURE_STILL ? 2 : STATUS_HEIGHT;
}

void
fb_instance_measure (FbFigure *figure)
{
  FbRect *rect = &figure->rect, inside = inside_extents (figure);

  rect->width = fmax (rect->width, MIN_WIDTH);
  rect->height +=
    status_height (figure) - 2 + (fb_node_count_parameters (figure->node) > 0 ? FB_FIGURE_LINE : 0);
  figure->growth = figure->inside ? (FbPoint){ fmax (inside.width + 2 * INSET - rect->width, 0),
                                               inside.height + INSET }
                                  : (FbPoint){ 0 };
  rect->width += figure->growth.x;
  rect->height += figure->growth.y;
}

void
fb_instance_draw_stack (const FbFigure *figure, FbPen *pen)
{
  gint64 first, count;

  if (!fb_node_get_passes (figure->node, &first, &count))
    return;
  for (gint64 card = MIN (count - 1, 2); card > 0; card--) {
    FbRect rect = figure->rect;

    rect.x += 2 * STACK_STEP * (double)card;
    rect.width -= 4 * STACK_STEP * (double)card;
    rect.y += STACK_STEP * (double)card;
    fb_pen_fill (pen, rect, FB_FIGURE_RADIUS, pen->theme->card, 1);
    fb_pen_stroke (pen, rect, FB_FIGURE_RADIUS, pen->theme->border, 1);
  }
}

/* Its time, over a bar as long as its share of the whole. */
static void
draw_status (const FbFigure *figure, FbPen *pen, FbRect strip)
{
  const FbTheme *theme = pen->theme;
  FbColor color = figure->alarm   ? theme->error
                  : figure->stale ? theme->untyped
                                  : fb_figure_color (figure, theme);

  cairo_save (pen->cr);
  fb_pen_round_rect (pen, strip, 4);
  cairo_clip (pen->cr);
  fb_pen_fill (pen, strip, 0, color, figure->alarm ? 0.15 : 0.07);
  fb_pen_fill (pen, (FbRect){ strip.x, strip.y, strip.width * figure->share, strip.height }, 0,
               color, 0.25);
  cairo_restore (pen->cr);
  fb_pen_text (pen, figure->status ? figure->status : "not run",
               (FbTextStyle){ FB_DETAIL_SIZE, figure->alarm                      ? theme->error
                                              : figure->stale || !figure->status ? theme->dim
                                                                                 : theme->text },
               (FbRect){ strip.x + 5, strip.y, strip.width - 7, strip.height });
}

static void
draw_inside (const FbFigure *figure, FbPen *pen, FbRect rect)
{
  cairo_save (pen->cr);
  fb_pen_round_rect (pen, rect, 5);
  cairo_clip (pen->cr);
  cairo_set_source_surface (pen->cr, figure->inside, rect.x, rect.y);
  cairo_paint (pen->cr);
  cairo_restore (pen->cr);
  fb_pen_stroke (pen, rect, 5, pen->theme->border, 1);
}

void
fb_instance_draw (const FbFigure *figure, FbPen *pen, gboolean from_afar)
{
  g_autofree char *parameters = fb_instance_format_parameters (figure->node);
  g_autofree char *passes = from_afar ? fb_instance_format_passes (figure->node) : NULL;
  FbRect rect = figure->rect, inside = inside_extents (figure);
  double bottom = rect.y + rect.height - figure->growth.y;
  FbRect strip = { rect.x + 6, bottom - status_height (figure) - 2,
                   rect.width - figure->growth.x - 12, STATUS_HEIGHT - 3 };

  if (parameters)
    fb_pen_text (pen, passes ? passes : parameters,
                 passes ? (FbTextStyle){ PASSES_SIZE, pen->theme->text, .align = PANGO_ALIGN_RIGHT }
                        : (FbTextStyle){ FB_DETAIL_SIZE, pen->theme->dim },
                 (FbRect){ rect.x + FB_FIGURE_PADDING, strip.y - FB_FIGURE_LINE - 2,
                           strip.width - 6, FB_FIGURE_LINE });
  if (!(figure->flags & FB_FIGURE_STILL))
    draw_status (figure, pen, strip);
  if (figure->inside)
    draw_inside (figure, pen, (FbRect){ rect.x + INSET, bottom, inside.width, inside.height });
}

FbPoint
fb_give_way (FbRect at, FbRect old, FbPoint growth)
{
  gboolean behind = at.x >= old.x + old.width;

  return (FbPoint){ behind ? growth.x : 0,
                    !behind && at.x + at.width > old.x && at.y > old.y ? growth.y : 0 };
}

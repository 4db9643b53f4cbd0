#include "draw/inlined.h"

#include "draw/notation.h"

#define GAP 6.0
#define PADDING 5.0
#define HEIGHT 15.0

static gboolean
can_inline (const FbWire *wire)
{
  const FbNode *from = wire->from;

  return from->n_uses == 1 && wire->to->op && wire->to->op != &fb_op_output
         && (guint)wire->slot < FB_MAX_VARIADIC_ROWS
         && (from->op == &fb_op_constant || (from->op == &fb_op_input && fb_node_is_weight (from)));
}

gboolean
fb_node_can_inline (const FbNode *node)
{
  return node->n_uses == 1 && can_inline (node->uses[0]);
}

gboolean
fb_node_is_inlined (const FbNode *node)
{
  return !node->has_position && fb_node_can_inline (node);
}

FbNode *
fb_node_get_inlined (const FbNode *node, int slot)
{
  const FbWire *wire = fb_node_get_wire (node, slot);

  return wire && wire->from && !wire->from->has_position && can_inline (wire) ? wire->from : NULL;
}

/* A single number is its own best description. */
static char *
chip_text (const FbFigure *reader, const FbNode *node)
{
  JsonNode *value = fb_node_get_attr (node, "value");
  char *shape;

  if (value && !fb_json_as_array (value))
    return fb_notation_abridge (FB_ATTR_VALUES, value);
  shape = fb_axis_names_format (reader->names, node, 0);
  return shape ? shape : g_strdup (node->id);
}

double
fb_chip_width (const FbFigure *reader, int slot)
{
  const FbNode *node = fb_node_get_inlined (reader->node, slot);
  g_autofree char *text = node ? chip_text (reader, node) : NULL;

  return text ? GAP + fb_text_estimate (text, FB_DETAIL_SIZE) + 2 * PADDING : 0;
}

FbRect
fb_chip_rect (const FbFigure *reader, int slot)
{
  FbPoint port = fb_figure_input_point (reader, slot);
  g_autofree char *name = fb_figure_input_name (reader, slot);
  double left = port.x + FB_FIGURE_PADDING + fb_text_estimate (name, FB_PORT_SIZE) + GAP;
  double right = port.x + reader->rect.width - FB_FIGURE_PADDING / 2;

  for (int i = 0; i < reader->n_outputs; i++)
    if (fb_figure_output_point (reader, i).y == port.y)
      right -= fb_text_estimate (reader->node->op->outputs[i].name, FB_PORT_SIZE) + GAP;
  return (FbRect){ left, port.y - HEIGHT / 2,
                   MAX (MIN (fb_chip_width (reader, slot) - GAP, right - left), HEIGHT), HEIGHT };
}

void
fb_chip_draw (const FbFigure *reader, int slot, FbPen *pen)
{
  const FbTheme *theme = pen->theme;
  const FbNode *node = fb_node_get_inlined (reader->node, slot);
  g_autofree char *text = chip_text (reader, node);
  FbRect rect = fb_chip_rect (reader, slot);
  FbColor color = node->state == FB_NODE_ERROR
                    ? theme->error
                    : fb_theme_type_color (theme, fb_node_get_type (node, 0));

  fb_pen_fill (pen, rect, 4, color, theme->dark ? 0.2 : 0.12);
  fb_pen_text (pen, text, (FbTextStyle){ FB_DETAIL_SIZE, color, .align = PANGO_ALIGN_CENTER },
               rect);
}

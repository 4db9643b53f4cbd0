#include "draw/figure.h"

#include "draw/inlined.h"
#include "draw/instance.h"
#include "draw/notation.h"
#include "graph/block.h"

#include <math.h>

#define MIN_WIDTH 90.0
#define MAX_WIDTH 220.0
#define MAX_LABEL_WIDTH 190.0
#define LABEL_INDENT (FB_OUTLINE_MARGIN + 5)
#define LABEL_LINE 12.0
#define MAX_SPLIT 100
/* A wider title is split, and a wider shape wrapped, to keep a model's columns close. */
#define SPLIT_FROM 130.0
#define WRAP_FROM 110.0
/* Later outputs have no label. */
#define MAX_LABELS 32

/* Fewer unwired optional inputs than this are not worth a row that hides them. */
#define FOLD_FROM 3

static gboolean
is_variadic (const FbNode *node)
{
  return node->op && node->op->inputs[0].variadic;
}

static gboolean
is_spare (const FbNode *node, int slot)
{
  return node->op->inputs[slot].optional && !fb_node_get_wire (node, slot);
}

static void
count_ports (FbFigure *figure)
{
  const FbNode *node = figure->node;

  figure->n_folded = figure->n_inputs = figure->n_outputs = 0;
  if (!node->op)
    return;
  figure->n_outputs = fb_port_count (node->op->outputs);
  if (is_variadic (node)) {
    figure->n_inputs = 2;
    for (int i = 0; i < node->n_wires; i++)
      figure->n_inputs =
        MAX (figure->n_inputs, MIN (node->wires[i].slot, FB_MAX_VARIADIC_ROWS) + 2);
    return;
  }
  figure->n_inputs = fb_port_count (node->op->inputs);
  for (int slot = 0; slot < figure->n_inputs; slot++)
    figure->n_folded += is_spare (node, slot);
  if (figure->n_folded < FOLD_FROM || figure->flags & FB_FIGURE_UNFOLDED)
    figure->n_folded = 0;
  figure->n_inputs -= figure->n_folded;
}

int
fb_figure_input_slot (const FbFigure *figure, int row)
{
  int slot = 0;

  if (!figure->n_folded)
    return row;
  while (is_spare (figure->node, slot) || row-- > 0)
    slot++;
  return slot;
}

char *
fb_figure_input_name (const FbFigure *figure, int slot)
{
  return fb_port_name (figure->node->op->inputs, slot);
}

static double
row_y (const FbFigure *figure, int row)
{
  return figure->rect.y
         + (row < 0 ? FB_FIGURE_HEADER / 2 : FB_FIGURE_HEADER + 12 + row * FB_FIGURE_ROW);
}

FbPoint
fb_figure_input_point (const FbFigure *figure, int slot)
{
  int row = slot;

  for (int i = 0; figure->n_folded && i < slot; i++)
    row -= is_spare (figure->node, i);
  return (FbPoint){ figure->rect.x, row_y (figure, row < figure->n_inputs ? row : -1) };
}

FbPoint
fb_figure_output_point (const FbFigure *figure, int slot)
{
  return (FbPoint){ figure->rect.x + figure->rect.width,
                    row_y (figure, slot < figure->n_outputs ? slot : -1) };
}

FbPoint
fb_figure_fold_point (const FbFigure *figure)
{
  return (FbPoint){ figure->rect.x, row_y (figure, figure->n_inputs) };
}

FbRect
fb_figure_thumbnail_rect (const FbFigure *figure)
{
  FbRect rect = figure->rect;

  return (FbRect){ rect.x + 6, rect.y + rect.height - 6 - FB_FIGURE_THUMBNAIL, rect.width - 12,
                   FB_FIGURE_THUMBNAIL };
}

FbRect
fb_figure_label_rect (const FbFigure *figure, int slot)
{
  FbPoint port = fb_figure_output_point (figure, slot);
  double height = fb_figure_stacks_label (figure) ? 2 * LABEL_LINE : LABEL_LINE;

  return (FbRect){ port.x + LABEL_INDENT, figure->label_below ? port.y + 3 : port.y - 3 - height,
                   MAX (figure->label_width - figure->label_cut, 0), height };
}

FbRect
fb_figure_labels_rect (const FbFigure *figure)
{
  FbRect rect = { 0 };

  for (int slot = 0; slot < figure->n_outputs; slot++)
    if (fb_figure_labels_output (figure, slot))
      rect = fb_rect_union (rect, fb_figure_label_rect (figure, slot));
  return rect;
}

FbRect
fb_figure_caption_room (const FbFigure *figure)
{
  FbRect rect = figure->rect;

  if ((!figure->n_inputs || !figure->n_outputs) && !figure->node->block)
    return (FbRect){ 0 };
  return (FbRect){ rect.x - 2, rect.y - 4 - FB_CAPTION_HEIGHT,
                   MAX (rect.width + 4, FB_CAPTION_WIDTH), FB_CAPTION_HEIGHT };
}

FbRect
fb_figure_ink (const FbFigure *figure)
{
  FbRect ink = fb_rect_grow (figure->rect, 7);

  ink.width += figure->label_width + LABEL_INDENT;
  ink.height = MAX (ink.height + FB_FIGURE_LINE, FB_FIGURE_HEADER + 50);
  return ink;
}

const char *
fb_figure_title (const FbNode *node)
{
  return node->label && *node->label ? node->label : node->id;
}

char *
fb_figure_subtitle (const FbFigure *figure)
{
  const FbNode *node = figure->node;
  g_autofree char *block = fb_node_is_instance (node) ? fb_instance_describe (node) : NULL;
  GString *text = g_string_new (block ? block : node->op_name);

  if (figure->title_split)
    g_string_append_printf (text, " in %.*s", figure->title_split - 1, fb_figure_title (node));
  if (node->bypass)
    g_string_append (text, " · bypassed");
  return g_string_free (text, FALSE);
}

char *
fb_figure_attr_text (const FbNode *node, const FbAttr *attr)
{
  JsonNode *value = attr->shown ? fb_node_get_attr (node, attr->name) : NULL;
  g_autofree char *text = value ? fb_notation_abridge (attr->kind, value) : NULL;
  /* These say what they are. */
  gboolean bare = attr->kind == FB_ATTR_DIMS || attr->kind == FB_ATTR_DTYPE
                  || attr->kind == FB_ATTR_FILL || g_str_equal (attr->name, "mode")
                  || g_str_equal (attr->name, "layout") || g_str_equal (attr->name, "shape")
                  || g_str_equal (attr->name, "value");

  /* The subtitle has the count of passes. */
  if ((text && !*text) || (g_str_equal (attr->name, "repeat") && node->state == FB_NODE_VALID))
    return NULL;
  if (!text || bare)
    return g_steal_pointer (&text);
  if (attr->kind == FB_ATTR_SLICES)
    return g_strdup_printf ("[%s]", text);
  if (attr->kind == FB_ATTR_FLAG && fb_json_as_bool (value, FALSE))
    return g_strdup (attr->name);
  return g_strdup_printf ("%s = %s", attr->name, text);
}

gboolean
fb_figure_labels_output (const FbFigure *figure, int slot)
{
  return slot < MAX_LABELS && (figure->labelled >> slot & 1) != 0;
}

gboolean
fb_figure_stacks_label (const FbFigure *figure)
{
  return figure->labelled <= 1;
}

char *
fb_figure_label_text (const FbFigure *figure, int slot)
{
  g_autofree char *shape = fb_axis_names_format (figure->names, figure->node, slot);

  return g_strjoin (" ", fb_dtype_name (fb_node_get_type (figure->node, slot)->dtype), shape, NULL);
}

static double
lines_width (char *const *lines)
{
  return fmax (fb_text_estimate (lines[0], FB_DETAIL_SIZE),
               fb_text_estimate (lines[1], FB_DETAIL_SIZE));
}

GStrv
fb_figure_label_lines (const FbFigure *figure, int slot)
{
  const char *dtype = fb_dtype_name (fb_node_get_type (figure->node, slot)->dtype);
  g_autofree char *shape = fb_axis_names_format (figure->names, figure->node, slot);
  GStrv best = g_strdupv ((char *[]){ (char *)dtype, shape, NULL });

  if (lines_width (best) <= WRAP_FROM)
    return best;
  for (const char *comma = shape; (comma = strstr (comma, ", ")); comma++) {
    g_autofree char *upper = g_strdup_printf ("%s %.*s", dtype, (int)(comma + 1 - shape), shape);
    char *lines[] = { upper, (char *)comma + 2, NULL };

    if (lines_width (lines) < lines_width (best)) {
      g_strfreev (best);
      best = g_strdupv (lines);
    }
  }
  return best;
}

static void
measure_labels (FbFigure *figure)
{
  const FbNode *node = figure->node;
  guint wanted = 1;
  double width = 0;

  for (int i = 0; figure->n_outputs > 1 && i < node->n_uses; i++)
    wanted |= 1U << CLAMP (node->uses[i]->from_slot, 0, MAX_LABELS - 1);
  figure->labelled = 0;
  for (int slot = 0; slot < MIN (figure->n_outputs, MAX_LABELS); slot++)
    figure->labelled |= fb_node_get_type (node, slot) ? wanted & 1U << slot : 0;
  for (int slot = 0; slot < figure->n_outputs; slot++)
    if (fb_figure_labels_output (figure, slot) && fb_figure_stacks_label (figure)) {
      g_auto (GStrv) lines = fb_figure_label_lines (figure, slot);

      width = lines_width (lines);
    } else if (fb_figure_labels_output (figure, slot)) {
      g_autofree char *text = fb_figure_label_text (figure, slot);

      width = fmax (width, fb_text_estimate (text, FB_DETAIL_SIZE));
    }
  figure->label_width = MIN (width, MAX_LABEL_WIDTH);
  figure->label_cut = 0;
  figure->label_below &= figure->n_outputs == 1;
}

static double
header_width (const FbFigure *figure)
{
  g_autofree char *subtitle = fb_figure_subtitle (figure);

  return fmax (
    fb_text_estimate (fb_figure_title (figure->node) + figure->title_split, FB_TITLE_SIZE * 1.12),
    fb_text_estimate (subtitle, FB_DETAIL_SIZE));
}

/* A long title, such as model.layers.0.attn.weight, is split where that makes the
 * header narrowest, though not before a number. */
static double
measure_header (FbFigure *figure)
{
  const char *title = fb_figure_title (figure->node);
  double least;
  int best = 0;

  figure->title_split = 0;
  least = header_width (figure);
  if (least <= SPLIT_FROM)
    return least;
  for (int i = 1; title[i] && i < MAX_SPLIT; i++) {
    figure->title_split = i;
    if (title[i - 1] == '.' && !g_ascii_isdigit (title[i]) && header_width (figure) < least) {
      least = header_width (figure);
      best = i;
    }
  }
  figure->title_split = best;
  return least;
}

static double
measure_ports (const FbFigure *figure)
{
  double widest = figure->n_folded ? fb_text_estimate ("9 more…", FB_DETAIL_SIZE) : 0;

  for (int row = 0; row < MAX (figure->n_inputs, figure->n_outputs); row++) {
    double width = 10;

    if (row < figure->n_inputs) {
      int slot = fb_figure_input_slot (figure, row);
      g_autofree char *name = fb_figure_input_name (figure, slot);

      width += fb_text_estimate (name, FB_PORT_SIZE) + fb_chip_width (figure, slot);
    }
    if (row < figure->n_outputs)
      width += fb_text_estimate (figure->node->op->outputs[row].name, FB_PORT_SIZE);
    widest = MAX (widest, width);
  }
  return widest;
}

void
fb_figure_measure (FbFigure *figure)
{
  const FbNode *node = figure->node;
  double width = measure_header (figure);
  double bottom, ports_bottom;
  int rows;

  count_ports (figure);
  rows = MAX (figure->n_inputs + (figure->n_folded > 0), figure->n_outputs);
  ports_bottom = FB_FIGURE_HEADER + 3 + rows * FB_FIGURE_ROW;
  width = fmax (width, measure_ports (figure));

  /* A source has nothing at its left edge, so its attributes start beside its output. */
  figure->lines_y = rows == 1 && !figure->n_inputs ? FB_FIGURE_HEADER + 4.5 : ports_bottom;
  bottom = figure->lines_y;
  for (const FbAttr *attr = node->op ? node->op->attrs : NULL; attr && attr->name; attr++) {
    g_autofree char *text = fb_figure_attr_text (node, attr);

    if (!text)
      continue;
    width =
      fmax (width, fb_text_estimate (text, FB_DETAIL_SIZE) + (bottom < ports_bottom ? 14 : 4));
    bottom += FB_FIGURE_LINE;
  }
  bottom = MAX (bottom, ports_bottom) + 5;

  figure->has_thumbnail = figure->flags & FB_FIGURE_THUMBNAILS
                          && (node->op == &fb_op_input || node->op == &fb_op_output)
                          && !fb_block_get_name (node->graph);
  if (figure->has_thumbnail)
    bottom += FB_FIGURE_THUMBNAIL + 5;
  width = ceil ((width + 2 * FB_FIGURE_PADDING) / 10) * 10;
  if (node->has_position)
    figure->home = (FbPoint){ node->x + figure->shift.x, node->y + figure->shift.y };
  figure->rect =
    (FbRect){ figure->home.x, figure->home.y, CLAMP (width, MIN_WIDTH, MAX_WIDTH), ceil (bottom) };
  if (fb_node_is_instance (node))
    fb_instance_measure (figure);
  measure_labels (figure);
  figure->sprite_outdated = TRUE;
}

#include "draw/diagram.h"

#include <math.h>

#define AXIS_HEIGHT 32
#define CELL 17.0
#define DOT_PITCH 7.0
#define MIN_DOT_PITCH 5.0
#define GRID_ROWS 6
#define CAPTION_HEIGHT 36

static const FbType *
input_type (const FbNode *node)
{
  const FbWire *wire =
    node->state == FB_NODE_VALID && !node->bypass ? fb_node_get_wire (node, 0) : NULL;

  return wire ? fb_wire_get_type (wire) : NULL;
}

static int
count_rows (const FbType *x)
{
  return x->rank > 3 ? GRID_ROWS : 1;
}

int
fb_diagram_height (const FbNode *node)
{
  const FbType *x = input_type (node);

  if (x && g_str_equal (node->op->name, "slice"))
    return x->rank * AXIS_HEIGHT;
  if (x && g_str_equal (node->op->name, "resample"))
    return count_rows (x) * CELL + CAPTION_HEIGHT + 4;
  return 0;
}

static FbProgram *
expand (FbGraph *graph, const FbNode *node)
{
  g_autoptr (FbBuilder) b = fb_builder_new ();
  FbOperand operand = { *input_type (node) };
  FbValue *x, *outputs[FB_MAX_OUTPUTS] = { NULL };

  fb_builder_set_node (b, "x");
  x = fb_input (b, &operand.type, &(FbFill){ FB_FILL_NORMAL });
  fb_op_expand (&(FbOpNode){ node->op, node->id, node->attrs, fb_graph_get_dims (graph),
                             .inputs = &operand, .n_inputs = 1 },
                b, &x, outputs, NULL);
  fb_builder_add_result (b, "y", outputs[0]);
  return fb_builder_finish (b, FALSE);
}

static void
draw_axis (FbPen *pen, FbRect bar, gint64 extent, gint64 start, gint64 step, gint64 count)
{
  const FbTheme *theme = pen->theme;
  double cell = bar.width / extent;
  /* Cells too fine to draw are shown as stripes. */
  double pitch = cell >= 3 ? cell * step : step > 1 ? MAX (cell * step, 5) : bar.width;
  double length = cell * ((count - 1) * step + 1);
  double mark = cell >= 3 ? cell - 1 : step > 1 ? 2 : MAX (length, 2);

  fb_pen_fill (pen, bar, 3, theme->text, 0.1);
  for (int i = 0; i * pitch < length - 1e-6 || i == 0; i++)
    fb_pen_fill (pen, (FbRect){ bar.x + start * cell + i * pitch, bar.y, mark, bar.height }, 1.5,
                 theme->accent, 1);
}

static void
draw_slice (const FbPrim *prim, const FbType *x, const FbType *y, FbPen *pen, double width)
{
  for (int axis = 0; axis < x->rank; axis++) {
    gint64 start = prim->params.view.start[axis], step = prim->params.view.step[axis];
    g_autofree char *name = g_strdup_printf ("axis %d", axis);
    g_autofree char *share =
      g_strdup_printf ("%" G_GINT64_FORMAT " of %" G_GINT64_FORMAT ", from %" G_GINT64_FORMAT,
                       y->shape[axis], x->shape[axis], start);
    FbRect text = { 0, axis * AXIS_HEIGHT, width, 16 };

    fb_pen_text (pen, name, (FbTextStyle){ 11.5, pen->theme->dim }, text);
    fb_pen_text (pen, share, (FbTextStyle){ 11.5, pen->theme->text, .align = PANGO_ALIGN_RIGHT },
                 text);
    draw_axis (pen, (FbRect){ 0, text.y + 17, width, 10 }, x->shape[axis], start, step,
               y->shape[axis]);
  }
}

/* One axis of a resample, in cells of the input. */
typedef struct {
  double extent, outputs, pre, post, size, origin, step;
  double cell; /* the size of one in the diagram */
} Axis;

static Axis
read_axis (const FbPrim *prim, const FbType *x, const FbType *y, int spatial)
{
  const FbStencil *window = &prim->params.pool.window;
  Axis axis = { 1, 1, .size = 1, .step = 1, .cell = CELL };

  if (spatial < 0)
    return axis;
  axis.extent = x->shape[2 + spatial];
  axis.outputs = y->shape[2 + spatial];
  if (prim->kind == FB_PRIM_POOL) {
    axis.pre = window->pre[spatial];
    axis.post = window->post[spatial];
    axis.size = window->size[spatial];
    axis.step = window->stride[spatial];
  } else {
    axis.origin = fb_fraction_to_double (prim->params.interpolate.origin[spatial]);
    axis.step = fb_fraction_to_double (prim->params.interpolate.step[spatial]);
    /* Cells grow until the dots in them stand apart. */
    axis.cell = CELL * CLAMP (ceil (DOT_PITCH / CELL / axis.step), 1, GRID_ROWS / 2.0);
  }
  return axis;
}

static void
draw_cells (FbPen *pen, Axis down, Axis across, FbRect grid)
{
  for (int row = 0; row < MIN (grid.height / down.cell, down.pre + down.extent + down.post); row++)
    for (int column = 0;
         column < MIN (grid.width / across.cell, across.pre + across.extent + across.post);
         column++) {
      FbRect cell = fb_rect_grow (
        (FbRect){ column * across.cell, row * down.cell, across.cell, down.cell }, -1.5);

      if (row >= down.pre && row < down.pre + down.extent && column >= across.pre
          && column < across.pre + across.extent)
        fb_pen_fill (pen, cell, 2, pen->theme->text, 0.14);
      else
        fb_pen_stroke (pen, fb_rect_grow (cell, -0.5), 2, pen->theme->border, 1);
    }
}

static void
draw_windows (FbPen *pen, Axis down, Axis across)
{
  static const double dashes[] = { 3, 2 };
  FbRect window = { 0, 0, MIN (across.size, 99) * CELL, MIN (down.size, 99) * CELL };

  fb_pen_fill (pen, window, 3, pen->theme->accent, 0.3);
  fb_pen_stroke (pen, window, 3, pen->theme->accent, 2);
  window.x = MIN (across.step, 99) * CELL;
  cairo_set_dash (pen->cr, dashes, 2, 0);
  if (across.outputs > 1)
    fb_pen_stroke (pen, window, 3, pen->theme->accent, 1.5);
}

static double
sample_at (Axis axis, double output)
{
  return (CLAMP (axis.origin + output * axis.step, 0, axis.extent - 1) + 0.5) * axis.cell;
}

/* The outputs that are shown: all, or evenly spread ones where even large cells could not hold
 * them. */
static double
thinning (Axis axis)
{
  return ceil (MIN_DOT_PITCH / (axis.step * axis.cell));
}

static void
draw_samples (FbPen *pen, Axis down, Axis across, FbRect grid)
{
  for (int row = 0; row < MIN (down.outputs / thinning (down), 32); row++)
    for (int column = 0; column < MIN (across.outputs / thinning (across), 96); column++) {
      FbPoint at = { sample_at (across, column * thinning (across)),
                     sample_at (down, row * thinning (down)) };

      if (fb_rect_contains (fb_rect_grow (grid, -2), at))
        fb_pen_fill (pen, fb_rect_grow ((FbRect){ at.x, at.y }, 1.75), 1.75, pen->theme->accent, 1);
    }
}

static void
draw_resample (const FbPrim *prim, const FbType *x, const FbType *y, FbPen *pen, double width)
{
  Axis down = read_axis (prim, x, y, x->rank - 4), across = read_axis (prim, x, y, x->rank - 3);
  FbRect grid = { 0, 0, floor ((width - 2) / across.cell) * across.cell, count_rows (x) * CELL };
  gboolean padded = down.pre + across.pre > 0;
  const char *caption =
    prim->kind != FB_PRIM_POOL ? "A corner of the input. Each dot is where an output samples."
    : padded                   ? "The first window, and dashed the next. Hollow cells are padding."
             : "A corner of the input, with the first window, and dashed the next.";

  cairo_save (pen->cr);
  cairo_translate (pen->cr, 1, 1);
  cairo_rectangle (pen->cr, -1, -1, grid.width + 2, grid.height + 2);
  cairo_clip (pen->cr);
  draw_cells (pen, down, across, grid);
  if (prim->kind == FB_PRIM_POOL)
    draw_windows (pen, down, across);
  else
    draw_samples (pen, down, across, grid);
  cairo_restore (pen->cr);
  fb_pen_measure (pen, caption, (FbTextStyle){ 11.5, .lines = 2 }, width);
  fb_pen_show (pen, (FbPoint){ 0, grid.height + 6 }, pen->theme->dim);
}

void
fb_diagram_draw (FbGraph *graph, const FbNode *node, FbPen *pen, double width)
{
  g_autoptr (FbProgram) program = fb_diagram_height (node) ? expand (graph, node) : NULL;

  if (!program)
    return;
  FB_EACH (FbPrim, prim, program->prims)
    if (prim->kind == FB_PRIM_VIEW)
      draw_slice (prim, input_type (node), fb_node_get_type (node, 0), pen, width);
    else if (fb_prim_has_window (prim))
      draw_resample (prim, input_type (node), fb_node_get_type (node, 0), pen, width);
}

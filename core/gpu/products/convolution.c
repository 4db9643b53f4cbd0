/* The forms of a convolution as a product. */

#include "gpu/products/convolution.h"

#define MOST_TAPS 1024
/* What the copy engine's im2col mode can express, for images with two axes. */
#define LARGEST_STEP 8
#define LARGEST_CORNER 127
#define LARGEST_SHIFT 255
/* Drivers up to 13.1 describe a smaller tensor in a way that can fault in that mode. */
#define SMALLEST_IMAGE (128 << 10)

static gboolean
is_transposed (const FbProblem *problem)
{
  return problem->prim->kind == FB_PRIM_CONV_TRANSPOSE;
}

static const FbType *
filters_of (const FbProblem *problem)
{
  return &problem->prim->operands[1]->type;
}

/* @type with its channels as the last axis. */
static void
order_channels_last (int rank, int *order)
{
  for (int axis = 0; axis < rank; axis++)
    order[axis] = axis == 0 ? 0 : axis + 1 < rank ? axis + 1 : 1;
}

/* The entry of @values for the height, 0, or the width, 1. A line is an image of height 1. */
static gint64
along (const FbProblem *problem, const gint64 *values, int axis, gint64 absent)
{
  int own = axis + problem->result.rank - 4;

  return own < 0 ? absent : values[own];
}

/* Whether @tap of the filter reaches the outputs of @phase along @axis. @shift is then how far from
 * their place on the grid it reads the image. */
static gboolean
find_shift (const FbProblem *problem, int axis, gint64 phase, gint64 tap, gint64 *shift)
{
  const FbStencil *window = &problem->prim->params.conv.window;
  gint64 reach =
    tap * along (problem, window->dilation, axis, 1) - along (problem, window->pre, axis, 0);
  gint64 phases = problem->grid[axis].phases;

  *shift = is_transposed (problem) ? (phase - reach) / phases : reach;
  return (phase - reach) % phases == 0;
}

static gboolean
lay_grid (FbProblem *problem, int axis)
{
  const gint64 *shape = problem->prim->operands[0]->type.shape;
  gint64 stride = along (problem, problem->prim->params.conv.window.stride, axis, 1);
  gint64 outputs = along (problem, problem->result.shape + 2, axis, 1);
  gint64 size = along (problem, filters_of (problem)->shape + 2, axis, 1), farthest = G_MININT64;
  FbGridAxis *grid = &problem->grid[axis];

  grid->phases = is_transposed (problem) ? stride : 1;
  grid->step = stride / grid->phases;
  grid->extent = outputs / grid->phases;
  grid->lower = G_MAXINT64;
  if (stride > LARGEST_STEP || size > MOST_TAPS || outputs % grid->phases != 0)
    return FALSE;
  for (gint64 phase = 0; phase < grid->phases; phase++) {
    gboolean has_tap = FALSE;

    for (gint64 tap = 0, shift; tap < size; tap++) {
      if (!find_shift (problem, axis, phase, tap, &shift))
        continue;
      has_tap = TRUE;
      grid->lower = MIN (grid->lower, shift);
      farthest = MAX (farthest, shift);
    }
    if (!has_tap)
      return FALSE;
  }
  grid->upper =
    grid->lower + (grid->extent - 1) * grid->step + 1 - along (problem, shape + 2, axis, 1);
  return MAX (ABS (grid->lower), ABS (grid->upper)) <= LARGEST_CORNER
         && farthest - grid->lower <= LARGEST_SHIFT;
}

/* As [taps..., input channels, output channels]. */
static void
view_filters (FbProblem *problem)
{
  int rank = problem->result.rank, order[FB_MAX_RANK];

  for (int axis = 0; axis < rank - 2; axis++)
    order[axis] = axis + 2;
  order[rank - 2] = is_transposed (problem) ? 0 : 1;
  order[rank - 1] = 1 - order[rank - 2];
  fb_operand_permute (&problem->b[0], order);
  problem->k = problem->b[0].type.shape[rank - 2];
}

static gboolean
take_taps (FbProblem *problem)
{
  const FbType *w = filters_of (problem), *x = &problem->a.type;

  problem->taps = fb_type_count (w) / (w->shape[0] * w->shape[1]);
  if (x->rank > 4 || problem->taps > MOST_TAPS || !lay_grid (problem, 0) || !lay_grid (problem, 1)
      || fb_type_count (x) * fb_dtype_size (problem->dtype) < SMALLEST_IMAGE)
    return FALSE;
  problem->form = FB_FORM_TAPS;
  problem->batches = problem->grid[0].phases * problem->grid[1].phases;
  problem->m /= problem->batches;
  view_filters (problem);
  return TRUE;
}

static gboolean
is_pointwise (const FbProblem *problem)
{
  const FbStencil *window = &problem->prim->params.conv.window;

  for (int axis = 0; axis < problem->result.rank - 2; axis++)
    if (filters_of (problem)->shape[axis + 2] > 1 || window->stride[axis] > 1 || window->pre[axis]
        || window->post[axis])
      return FALSE;
  return TRUE;
}

/* The pixels of all images are one matrix or, as in NCHW, those of each are. */
static gboolean
take_matrices (FbProblem *problem)
{
  FbProblem plain = *problem;
  gint64 images = problem->result.shape[0], channels = problem->a.type.shape[1];
  int order[FB_MAX_RANK];

  order_channels_last (problem->result.rank, order);
  fb_operand_permute (&plain.a, order);
  view_filters (&plain);
  if (!fb_operand_reshape (&plain.a, 2, (gint64[]){ plain.m, channels })) {
    plain.batch_axes = 1;
    plain.row_axes--;
    plain.batches = images;
    plain.m /= images;
    if (!fb_operand_reshape (&plain.a, 3, (gint64[]){ images, plain.m, channels }))
      return FALSE;
  }
  fb_operand_reshape (&plain.b[0], 3, (gint64[]){ 1, channels, plain.n });
  plain.form = FB_FORM_MATRICES;
  plain.a.is_image = FALSE;
  *problem = plain;
  return TRUE;
}

gboolean
fb_convolution_describe (FbProblem *problem)
{
  const FbType *filters = filters_of (problem);
  const FbStencil *window = &problem->prim->params.conv.window;
  int order[FB_MAX_RANK];

  order_channels_last (problem->result.rank, order);
  problem->arranged = fb_type_permuted (&problem->result, order);
  problem->row_axes = problem->result.rank - 1;
  problem->form = FB_FORM_WINDOWS;
  problem->a.is_image = TRUE;
  problem->n = problem->result.shape[1];
  problem->m = fb_type_count (&problem->result) / problem->n;
  problem->channels = fb_round_up (problem->a.type.shape[1], 16 / fb_dtype_size (problem->dtype));
  problem->k =
    fb_type_count (filters) / (filters->shape[0] * filters->shape[1]) * problem->channels;
  problem->batches = 1;
  for (int axis = 0; axis < filters->rank - 2; axis++)
    if (window->pre[axis] + problem->a.type.shape[axis + 2] + window->post[axis] > FB_LARGEST_EXTENT
        || window->stride[axis] > FB_LARGEST_EXTENT || window->dilation[axis] > FB_LARGEST_EXTENT)
      return FALSE;
  return problem->prim->params.conv.groups == 1
         && (!is_transposed (problem) || take_taps (problem));
}

gboolean
fb_convolution_take_boxes (FbProblem *problem)
{
  FbProblem boxed = *problem;

  if (problem->form != FB_FORM_WINDOWS)
    return TRUE;

  /* Each tap's channels are padded to a whole stage, which may cost a third more steps. */
  gint64 bytes = problem->channels * fb_dtype_size (problem->dtype);
  if (!(is_pointwise (problem) && take_matrices (&boxed))
      && (3 * fb_round_up (bytes, 128) > 4 * bytes || !take_taps (&boxed)))
    return FALSE;
  *problem = boxed;
  fb_problem_measure (problem);
  return TRUE;
}

/* Returns how many there are. */
static int
emit_phase (GString *source, const FbProblem *problem, gint64 phase)
{
  const gint64 *size = filters_of (problem)->shape + 2;
  const FbGridAxis *grid = problem->grid;
  gint64 width = along (problem, size, 1, 1), y, x;
  int count = 0;

  for (gint64 tap = 0; tap < problem->taps; tap++) {
    if (!find_shift (problem, 0, phase / grid[1].phases, tap / width, &y)
        || !find_shift (problem, 1, phase % grid[1].phases, tap % width, &x))
      continue;
    g_string_append_printf (source, " { %d, %d, %d },", (int)tap, (int)(x - grid[1].lower),
                            (int)(y - grid[0].lower));
    count++;
  }
  return count;
}

void
fb_convolution_emit_taps (GString *source, const FbProblem *problem)
{
  g_autoptr (GString) firsts = g_string_new ("0");
  const FbGridAxis *grid = problem->grid;
  gboolean are_equal = TRUE;
  int total = 0;

  g_string_append (source, "struct Tap { int filter; unsigned short x, y; };\n"
                           "__constant__ Tap TAPS[] = {");
  for (gint64 phase = 0; phase < problem->batches; phase++) {
    int count = emit_phase (source, problem, phase);

    are_equal &= count * problem->batches == problem->taps;
    total += count;
    g_string_append_printf (firsts, ", %d", total);
  }
  g_string_append_printf (source, " };\n__constant__ int FIRST_TAP[] = { %s };\n", firsts->str);
  fb_emit_constants (source, "int",
                     FB_CONSTANTS ({ "TAPS_OF_EACH", are_equal ? total / problem->batches : 0 },
                                   { "GRID_H", grid[0].extent }, { "GRID_W", grid[1].extent },
                                   { "STEP_H", grid[0].step }, { "STEP_W", grid[1].step },
                                   { "LOWER_H", grid[0].lower }, { "LOWER_W", grid[1].lower },
                                   { "PHASES_H", grid[0].phases }, { "PHASES_W", grid[1].phases }));
}

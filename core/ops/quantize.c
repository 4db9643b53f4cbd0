/* Narrow values with a scale for each block. */
#include "ir/gradient.h"
#include "ops/call.h"

enum { NEAREST, UP, OCP };

typedef struct {
  gint64 extents[FB_MAX_RANK]; /* of a block, on each axis of x */
  FbType scales;               /* with one entry for each block */
} Blocks;

static gboolean
read_blocks (FbCall *call, Blocks *blocks)
{
  const FbType *x = fb_in (call, 0);
  const FbArg *arg = fb_arg (call, "block");

  blocks->scales = *x;
  if (arg->count > x->rank)
    return fb_refuse_attr (call, "block", "Write at most one extent for each axis.",
                           "%s, but block has %d entries.", fb_say_input (call, 0), arg->count);
  for (int axis = 0; axis < x->rank; axis++) {
    int entry = axis - (x->rank - arg->count);
    gint64 extent = !arg->written ? 0 : entry < 0 ? 1 : arg->list[entry].num;

    if (extent < 0)
      return fb_refuse_attr (call, "block", "Write 0 for the whole axis.",
                             "block has the extent %" PRId64 ".", extent);
    extent = blocks->extents[axis] = extent ? MIN (extent, x->shape[axis]) : x->shape[axis];
    blocks->scales.shape[axis] = (x->shape[axis] + extent - 1) / extent;
  }
  return TRUE;
}

/* Four axes: all before @axis, the blocks along it, the cells of one, and all after it. */
static FbType
split_axis (const FbType *type, int axis, gint64 blocks, gint64 cells)
{
  FbType split = FB_TYPE (type->dtype, 1, blocks, cells, 1);

  for (int i = 0; i < type->rank; i++)
    split.shape[i < axis ? 0 : 3] *= i == axis ? 1 : type->shape[i];
  return split;
}

/* @entries, which broadcast to the scales, as something that broadcasts to @x. The planner knows
 * this form; see plan/conversion.h. */
static FbValue *
spread (FbBuilder *b, FbValue *entries, const Blocks *blocks, const FbType *x)
{
  int added = x->rank - entries->type.rank, rank = 0;
  gint64 one[2 * FB_MAX_RANK], all[2 * FB_MAX_RANK];
  FbType full = entries->type;

  for (int axis = 0; axis < full.rank; axis++) {
    gint64 count = full.shape[axis], cells = blocks->extents[added + axis];

    if (count == 1)
      continue;
    one[rank] = all[rank] = count;
    one[rank + 1] = 1;
    all[rank + 1] = cells;
    rank += cells > 1 ? 2 : 1;
    full.shape[axis] *= cells;
  }
  if (rank <= FB_MAX_RANK && !fb_type_same_shape (&full, &entries->type))
    entries = fb_reshape (b, fb_expand (b, fb_reshape (b, entries, rank, one), rank, all),
                          full.rank, full.shape);
  for (int axis = 0; axis < full.rank; axis++) {
    FbType line = FB_TYPE (FB_I32, x->shape[added + axis]);

    if (entries->type.shape[axis] > line.shape[0]) {
      entries = fb_narrow (b, entries, axis, 0, 1, line.shape[0]);
    } else if (entries->type.shape[axis] < full.shape[axis]) {
      /* There were too many axes to add one for each that has blocks. */
      FbValue *cells = fb_whole (b, FB_I64, blocks->extents[added + axis]);

      entries = fb_gather (
        b, fb_convert (b, entries, fb_dtype_unpacked (entries->type.dtype), FALSE),
        fb_binary (b, FB_FN_FLOOR_DIV, fb_index (b, &line, 0), cells), axis, FB_INDICES_VALID);
    }
  }
  return entries;
}

static FbValue *
find_amax (FbBuilder *b, FbValue *x, const Blocks *blocks)
{
  guint whole_axes = 0;

  for (int axis = x->type.rank; axis-- > 0;) {
    gint64 count = blocks->scales.shape[axis], cells = blocks->extents[axis];
    FbType split = split_axis (&x->type, axis, count, cells), part = x->type;

    whole_axes |= (guint)(count == 1 && cells > 1) << axis;
    if (count == 1 || cells == 1)
      continue;
    part.shape[axis] = count * cells - x->type.shape[axis];
    if (part.shape[axis] > 0) {
      FbValue *zeros = fb_expand (b, fb_real (b, x->type.dtype, 0), part.rank, part.shape);

      x = fb_concat (b, (FbValue *[]){ x, zeros }, 2, axis);
    }
    part.shape[axis] = count;
    x = fb_reduce (b, FB_REDUCE_AMAX, fb_reshape (b, x, 4, split.shape), 1U << 2);
    x = fb_reshape (b, x, part.rank, part.shape);
  }
  return whole_axes ? fb_reduce (b, FB_REDUCE_AMAX, x, whole_axes) : fb_unary (b, FB_FN_ABS, x);
}

static gboolean
quantize_infer (FbCall *call)
{
  FbType y = *fb_in (call, 0);
  Blocks blocks;

  y.dtype = fb_arg (call, "dtype")->whole;
  if (!fb_dtype_is_fp8 (y.dtype) && y.dtype != FB_F4E2M1 && y.dtype != FB_I8 && y.dtype != FB_I4)
    return fb_refuse_attr (call, "dtype", "For a plain conversion, use cast.",
                           "dtype is %s, but must be f8e4m3, f8e5m2, f4e2m1, i8 or i4.",
                           fb_dtype_name (y.dtype));
  if (!read_blocks (call, &blocks))
    return FALSE;
  blocks.scales.dtype = fb_arg (call, "scale_dtype")->whole;
  if (!fb_dtype_is_float (blocks.scales.dtype) || blocks.scales.dtype == FB_F4E2M1)
    return fb_refuse_attr (call, "scale_dtype", "Use f32.",
                           "scale_dtype is %s, but must be a float of 8 bits or more.",
                           fb_dtype_name (blocks.scales.dtype))
           || fb_offer_attr (call, "scale_dtype", NULL);
  return fb_need_fit (call, 1, &blocks.scales, "one value per block")
         && fb_give_like (call, 0, &y, &y) && fb_give (call, 1, &blocks.scales);
}

/* A step that every back end must round alike, since its last bit can decide a tie. */
static FbValue *
exactly (FbBuilder *b, FbFunction fn, FbValue *x, FbValue *y)
{
  FbValue *result = fb_binary (b, fn, x, y);

  result->rounded = TRUE;
  return result;
}

/* The largest power of two that is at most @x. The logarithm only has to come close. */
static FbValue *
floor_to_power (FbBuilder *b, FbValue *x)
{
  FbValue *log2 = fb_binary (b, FB_FN_DIV, fb_unary (b, FB_FN_LOG, x), fb_real (b, FB_F64, G_LN2));
  FbValue *exponent =
    fb_binary (b, FB_FN_MIN, fb_unary (b, FB_FN_ROUND, log2), fb_real (b, FB_F64, 127));
  FbValue *near =
    fb_convert (b, fb_binary (b, FB_FN_POW, fb_real (b, FB_F64, 2), exponent), FB_F32, TRUE);
  FbValue *half = fb_binary (b, FB_FN_MUL, near, fb_real (b, FB_F32, 0.5));

  return fb_select (b, fb_binary (b, FB_FN_GT, near, x), half, near);
}

static FbValue *
round_scale (FbBuilder *b, FbValue *wanted, FbDtype dtype, gboolean upwards)
{
  FbValue *tiny = fb_real (b, dtype, fb_dtype_tiny (dtype));
  FbValue *nearest = fb_convert (b, fb_binary (b, FB_FN_MAX, wanted, tiny), dtype, TRUE);

  if (!upwards)
    return nearest;

  /* Between 3/4 and 3/2 of the gap to the next value, so the sum rounds to that. */
  FbValue *gap =
    fb_binary (b, FB_FN_MUL, nearest, fb_real (b, FB_F32, 0.75 * fb_dtype_epsilon (dtype)));
  FbValue *next = fb_binary (b, FB_FN_ADD, nearest, fb_binary (b, FB_FN_MAX, gap, tiny));
  FbValue *is_short = fb_binary (b, FB_FN_LT, nearest, wanted);
  return fb_convert (b, fb_select (b, is_short, next, nearest), dtype, TRUE);
}

/* @y, the rounded quotient, with the gradient that dequantize undoes: it is divided by a scale that
 * counts as fixed, and what dequantize gives the global scale is taken back. */
static FbValue *
pass_straight_through (FbBuilder *b, FbValue *const *in, FbValue *y, FbValue *divisor,
                       const Blocks *blocks)
{
  FbValue *quotient = fb_binary (b, FB_FN_DIV, in[0], fb_detach (b, divisor));

  if (in[1]) {
    FbValue *global = spread (b, in[1], blocks, &y->type);
    FbValue *ratio = fb_binary (b, FB_FN_DIV, global, fb_detach (b, global));

    quotient =
      fb_binary (b, FB_FN_SUB, quotient, fb_binary (b, FB_FN_MUL, fb_detach (b, y), ratio));
  }
  return fb_set_surrogate (b, fb_copy (b, y, &y->type), quotient);
}

static void
quantize_blocks (FbCall *call, FbBuilder *b, FbValue *const *in, const Blocks *blocks,
                 FbValue **out)
{
  FbDtype dtype = call->out[0].type.dtype;
  const FbArg *choice = fb_arg (call, "scale_rounding");
  gint64 rounding = choice->written                        ? choice->whole
                    : call->out[1].type.dtype == FB_F8E8M0 ? UP
                                                           : NEAREST;
  double largest = fb_dtype_max (dtype);

  FbValue *amax = find_amax (b, in[0], blocks);
  FbValue *wanted =
    exactly (b, FB_FN_DIV, rounding == OCP ? floor_to_power (b, amax) : amax,
             fb_real (b, FB_F32, rounding == OCP ? exp2 (ilogb (largest)) : largest));
  if (in[1])
    wanted = exactly (b, FB_FN_DIV, wanted, in[1]);
  FbValue *is_empty = fb_binary (b, FB_FN_EQ, amax, fb_real (b, FB_F32, 0));
  wanted = fb_select (b, is_empty, fb_real (b, FB_F32, 1), wanted);
  out[1] = round_scale (b, wanted, call->out[1].type.dtype, rounding == UP);

  FbValue *divisor = in[1] ? exactly (b, FB_FN_MUL, out[1], in[1]) : out[1];
  divisor = spread (b, divisor, blocks, &in[0]->type);
  FbValue *y = exactly (b, FB_FN_DIV, in[0], divisor);
  y = fb_settle (call, b, fb_dtype_is_float (dtype) ? y : fb_unary (b, FB_FN_ROUND, y));
  out[0] = pass_straight_through (b, in, y, divisor, blocks);
  fb_set_surrogate (b, out[1], NULL);
}

/* Gives the cells of a block axes of their own, so that a block is a row, which one kernel reduces
 * and divides. @shapes gets those of x and global_scale. FALSE if the blocks do not allow it. */
static gboolean
split_blocks (FbCall *call, const Blocks *blocks, Blocks *split, FbType *shapes)
{
  const FbType *x = fb_in (call, 0), *global = fb_in (call, 1);
  gboolean is_packed = fb_dtype_bits (call->out[0].type.dtype) < 8;
  int rank = 0;

  for (int axis = 0; axis < x->rank; axis++) {
    gint64 count = blocks->scales.shape[axis], cells = blocks->extents[axis];
    int own = global ? axis - (x->rank - global->rank) : -1, n = count > 1 && cells > 1 ? 2 : 1;

    if (count * cells != x->shape[axis] || rank + n > FB_MAX_RANK
        || (n > 1 && is_packed && cells % 2))
      return FALSE;
    for (int part = 0; part < n; part++, rank++) {
      split->scales.shape[rank] = part ? 1 : count;
      split->extents[rank] = part == n - 1 ? cells : 1;
      shapes[0].shape[rank] = split->scales.shape[rank] * split->extents[rank];
      shapes[1].shape[rank] = part || own < 0 ? 1 : global->shape[own];
    }
  }
  split->scales.rank = rank;
  return rank > x->rank;
}

static void
quantize_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  Blocks blocks, split = { 0 };
  FbType shapes[2] = { 0 };
  FbValue *parts[2];

  read_blocks (call, &blocks);
  if (!split_blocks (call, &blocks, &split, shapes)) {
    quantize_blocks (call, b, in, &blocks, out);
    return;
  }
  for (int slot = 0; slot < 2; slot++)
    parts[slot] = fb_shaped (b, in[slot], split.scales.rank, shapes[slot].shape);
  quantize_blocks (call, b, parts, &split, out);
  for (int slot = 0; slot < 2; slot++)
    out[slot] = fb_reshape (b, out[slot], call->out[slot].type.rank, call->out[slot].type.shape);
}

#define BLOCK_ATTR                                                                                 \
  {                                                                                                \
    "block", FB_ATTR_WHOLES,                                                                       \
      "A block's extent on each of the last axes; 0 is the whole axis, and earlier axes have 1. "  \
      "It need not divide.",                                                                       \
      .unset = "the whole tensor", .shown = TRUE                                                   \
  }

const FbOp fb_op_quantize = {
  .name = "quantize",
  .category = "Shape and type",
  .summary = "Narrows a tensor, with a scale for each block that makes it fit.",
  .formula = "scale = max |block| / the dtype's largest value / global_scale\n"
             "y = x / (scale · global_scale)",
  .help = "A block of zeros has the scale 1. x is divided by the rounded scale, which is at least "
          "its dtype's smallest positive value. y rounds to nearest even, and saturates.",
  .keywords =
    "quantise fp8 fp4 int8 int4 mxfp8 mxfp4 nvfp4 block_scale absmax DynamicQuantizeLinear",
  .inputs =
    FB_PORTS ({ "x", "Any tensor." },
              { "global_scale", "A second scale, for all blocks; 1 if absent.", .optional = TRUE }),
  .outputs = FB_PORTS ({ "y", "In the shape and layout of x." },
                       { "scale", "One entry for each block, in the rank of x." }),
  .attrs = FB_ATTRS (
    { "dtype", FB_ATTR_DTYPE, "The dtype of y: f8e4m3, f8e5m2, f4e2m1, i8 or i4.", .required = TRUE,
      .shown = TRUE },
    BLOCK_ATTR, { "scale_dtype", FB_ATTR_DTYPE, "The dtype of scale.", "\"f32\"", .shown = TRUE },
    { "scale_rounding", FB_ATTR_CHOICE,
      "How the scale is rounded. ocp takes 2^(floor(log2 max |block|) − the dtype's largest "
      "exponent).",
      .unset = "nearest, or up for f8e8m0", .shown = TRUE,
      .choices = FB_CHOICES ("nearest", "up", "ocp") }),
  .starter = "{\"dtype\": \"f8e4m3\", \"block\": [128]}",
  .infer = quantize_infer,
  .expand = quantize_expand,
};

enum { X, SCALE, ZERO_POINT, GLOBAL_SCALE };

static gboolean
dequantize_infer (FbCall *call)
{
  FbType y = *fb_in (call, X);
  Blocks blocks;

  y.dtype = fb_arg (call, "dtype")->whole;
  if (!read_blocks (call, &blocks))
    return FALSE;
  for (int slot = SCALE; slot <= GLOBAL_SCALE; slot++)
    if (!fb_need_fit (call, slot, &blocks.scales, "one value per block"))
      return FALSE;
  return fb_give_like (call, 0, &y, &y);
}

static void
dequantize_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  FbValue *y = fb_convert (b, in[X], fb_dtype_arithmetic (in[X]->type.dtype), FALSE);
  Blocks blocks;

  read_blocks (call, &blocks);
  if (in[ZERO_POINT])
    y = fb_binary (b, FB_FN_SUB, y, spread (b, in[ZERO_POINT], &blocks, &y->type));
  y = fb_binary (b, FB_FN_MUL, y, spread (b, in[SCALE], &blocks, &y->type));
  if (in[GLOBAL_SCALE])
    y = fb_binary (b, FB_FN_MUL, y, spread (b, in[GLOBAL_SCALE], &blocks, &y->type));
  *out = y;
}

const FbOp fb_op_dequantize = {
  .name = "dequantize",
  .category = "Shape and type",
  .summary = "Widens a tensor that has a scale for each block.",
  .formula = "y = (x − zero_point) · scale · global_scale",
  .keywords = "dequantise descale block_scale DequantizeLinear",
  .inputs = FB_PORTS (
    { "x", "Any tensor." }, { "scale", "One entry for each block, or what broadcasts to that." },
    { "zero_point", "Likewise; 0 if absent.", .optional = TRUE },
    { "global_scale", "A second scale, for all blocks; 1 if absent.", .optional = TRUE }),
  .outputs = FB_PORTS ({ "y", "In the shape and layout of x." }),
  .attrs =
    FB_ATTRS (BLOCK_ATTR, { "dtype", FB_ATTR_DTYPE, "The dtype of y.", "\"bf16\"", .shown = TRUE }),
  .takes_storage = TRUE,
  .infer = dequantize_infer,
  .expand = dequantize_expand,
};

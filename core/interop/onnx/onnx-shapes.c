/* ONNX's constants, views and sequences, and the ops that only move elements. */
#include "interop/onnx/private.h"

static void
constant (FbForeignOp *op)
{
  FbSym *value = fb_foreign_term (op, "value value_float value_floats value_int value_ints");

  fb_foreign_give (op, fb_sym_cast (value, value->dtype));
}

static void
fill (FbForeignOp *op)
{
  FbSym *value = fb_foreign_compute (op, "value?0.0");

  fb_foreign_give (op, fb_sym_full (value, value->dtype, fb_foreign_shape (op, "shape")));
}

static void
range (FbForeignOp *op)
{
  FbSym *limit = fb_foreign_term (op, "limit");

  fb_foreign_give (op, fb_sym_range (op->x, limit, fb_foreign_term (op, "delta"), op->x->dtype));
}

static void
eye (FbForeignOp *op)
{
  fb_foreign_set (op, (FbForeignArg){ "row", fb_sym_positions (op->model, op->x->shape, 0) });
  fb_foreign_set (op, (FbForeignArg){ "column", fb_sym_positions (op->model, op->x->shape, 1) });
  fb_foreign_give (op, fb_sym_cast (fb_foreign_compute (op, "eq(column, row + k?0)"),
                                    fb_onnx_get_dtype (op, "dtype", op->x->dtype)));
}

static int
limit_axis (gint64 axis, int rank)
{
  return (int)CLAMP (axis < 0 ? axis + rank : axis, 0, rank);
}

static void
shape (FbForeignOp *op)
{
  FbModel *model = op->model;
  const FbShape *of_x = &op->x->shape;
  int start = limit_axis (fb_foreign_int (op, "start", 0), of_x->rank);
  int end = limit_axis (fb_foreign_int (op, "end", of_x->rank), of_x->rank);

  fb_foreign_give (op, fb_sym_cells (model, FB_I64,
                                     FB_SHAPE (model, fb_model_size (model, MAX (end - start, 0))),
                                     of_x->at + start));
}

static void
size (FbForeignOp *op)
{
  fb_foreign_give (
    op, fb_sym_size (op->model, fb_shape_product (op->model, op->x->shape, 0, FB_MAX_RANK)));
}

static void
reshape (FbForeignOp *op)
{
  FbShape target = fb_foreign_shape (op, "shape");
  gboolean zero_copies = !fb_foreign_int (op, "allowzero", 0);

  for (int i = 0; i < target.rank && zero_copies; i++)
    if (fb_symint_is (target.at[i], 0))
      target.at[i] = op->x->shape.at[i];
  fb_foreign_give (op, fb_sym_reshape (op->x, target));
}

static void
flatten (FbForeignOp *op)
{
  FbModel *model = op->model;
  FbShape of_x = op->x->shape;
  int axis = limit_axis (fb_foreign_int (op, "axis", 1), of_x.rank);

  fb_foreign_give (
    op, fb_sym_reshape (op->x, FB_SHAPE (model, fb_shape_product (model, of_x, 0, axis),
                                         fb_shape_product (model, of_x, axis, of_x.rank))));
}

static void
squeeze (FbForeignOp *op)
{
  FbShape target = op->x->shape;
  guint axes = fb_foreign_axes (op, "axes", target.rank);

  for (int i = target.rank - 1; i >= 0; i--) {
    const FbSymInt *extent = target.at[i];

    if (axes ? axes & 1U << i : extent->value == 1 && fb_symint_fix (extent))
      target = fb_shape_splice (op->model, target, i, 1, 0, NULL);
  }
  fb_foreign_give (op, fb_sym_reshape (op->x, target));
}

static void
unsqueeze (FbForeignOp *op)
{
  FbShape target = op->x->shape;
  int rank = target.rank + fb_foreign_sizes (op, "axes").count;
  guint axes = fb_foreign_axes (op, "axes", rank);

  for (int i = 0; i < MIN (rank, FB_MAX_RANK); i++)
    if (axes & 1U << i)
      target = fb_shape_splice (op->model, target, i, 0, 1, NULL);
  fb_foreign_give (op, fb_sym_reshape (op->x, target));
}

static void
transpose (FbForeignOp *op)
{
  int perm[FB_MAX_RANK] = { 0 };

  for (int i = 0; i < op->x->shape.rank; i++)
    perm[i] = op->x->shape.rank - 1 - i;
  fb_foreign_give (op, fb_foreign_has (op, "perm") ? fb_foreign_permute (op, "perm")
                                                   : fb_sym_transpose (op->x, perm));
}

static void
expand (FbForeignOp *op)
{
  fb_foreign_give (op, fb_sym_expand (op->x, fb_foreign_shape (op, "shape")));
}

static void
tile (FbForeignOp *op)
{
  FbShape times = fb_foreign_shape (op, "repeats");
  FbSym *x = op->x;

  for (int i = 0; i < times.rank; i++)
    x = fb_sym_repeat (x, i, times.at[i], FALSE);
  fb_foreign_give (op, x);
}

static void
slice (FbForeignOp *op)
{
  FbSymIntList starts = fb_foreign_sizes (op, "starts"), ends = fb_foreign_sizes (op, "ends");
  FbSymIntList axes = fb_foreign_sizes (op, "axes"), steps = fb_foreign_sizes (op, "steps");
  FbSym *x = op->x;

  for (int i = 0; i < MIN (starts.count, ends.count); i++)
    x = fb_sym_slice (x, i < axes.count ? fb_symint_fix (axes.at[i]) : i, starts.at[i], ends.at[i],
                      i < steps.count ? fb_symint_fix (steps.at[i]) : 1);
  fb_foreign_give (op, x);
}

static void
split (FbForeignOp *op)
{
  int axis = fb_onnx_get_axis (op, 0);
  gint64 count = fb_foreign_int (op, "num_outputs", op->n_results);

  fb_foreign_give_parts (op, axis, fb_foreign_sizes (op, "split"),
                         fb_symint_ceil_over (op->x->shape.at[axis], count));
}

static void
concat (FbForeignOp *op)
{
  GPtrArray *parts = fb_foreign_terms (op, "inputs");
  gint64 axis = fb_foreign_int (op, "axis", 1);

  fb_foreign_give (op, (fb_foreign_int (op, "new_axis", 0) ? fb_sym_stack : fb_sym_concat) (
                         op->model, (FbSym **)parts->pdata, (int)parts->len, axis));
}

static void
pad (FbForeignOp *op)
{
  static const char *const modes[] = { "constant", "reflect", "edge", "wrap" };
  FbSymIntList pads = fb_foreign_sizes (op, "pads"), axes = fb_foreign_sizes (op, "axes");
  const FbSymInt *before[FB_MAX_RANK], *after[FB_MAX_RANK];
  int rank = op->x->shape.rank, count = axes.count ? axes.count : rank;
  FbSym *value = fb_foreign_find (op, "value");

  for (int i = 0; i < FB_MAX_RANK; i++)
    before[i] = after[i] = op->model->zero;
  if (pads.count != 2 * count)
    fb_model_refuse (op->model, "it has not two pads for each axis");
  for (int i = 0; i < count && !op->model->refusal; i++) {
    int axis = fb_model_axis (op->model, axes.count ? fb_symint_fix (axes.at[i]) : i, rank);

    before[axis] = pads.at[i];
    after[axis] = pads.at[count + i];
  }
  fb_foreign_give (op,
                   fb_sym_pad (op->x, before, after,
                               modes[fb_foreign_choice (op, "mode", "constant reflect edge wrap")],
                               value && value->kind != FB_SYM_EMPTY ? value : NULL));
}

static void
crop_or_pad (FbForeignOp *op)
{
  FbShape target = fb_foreign_shape (op, "shape");
  FbSymIntList axes = fb_foreign_sizes (op, "axes");
  const FbSymInt *before[FB_MAX_RANK], *after[FB_MAX_RANK];

  for (int i = 0; i < FB_MAX_RANK; i++)
    before[i] = after[i] = op->model->zero;
  for (int i = 0; i < target.rank; i++) {
    int axis =
      fb_model_axis (op->model, i < axes.count ? fb_symint_fix (axes.at[i]) : i, op->x->shape.rank);
    const FbSymInt *growth = fb_symint_sub (target.at[i], op->x->shape.at[axis]);

    before[axis] = fb_model_size (op->model, fb_symint_fix (growth) / 2);
    after[axis] = fb_symint_sub (growth, before[axis]);
  }
  fb_foreign_give (op, fb_sym_pad (op->x, before, after, "constant", NULL));
}

static void
rearrange (FbForeignOp *op)
{
  gint64 block = fb_foreign_int (op, "blocksize", 1);

  fb_foreign_give (op, (op->rule->text ? fb_sym_to_depth : fb_sym_to_space) (
                         op->x, block, fb_foreign_choice (op, "mode", "DCR CRD")));
}

static void
triangle (FbForeignOp *op)
{
  fb_foreign_give (op, fb_sym_triangle (op->x, fb_foreign_compute (op, "k?0"),
                                        fb_foreign_int (op, "upper", 1) != 0));
}

static void
make_sequence (FbForeignOp *op)
{
  GPtrArray *parts = fb_foreign_terms (op, "inputs");

  fb_foreign_ignore (op, "dtype");
  g_ptr_array_extend (op->results, parts, NULL, NULL);
}

static void
split_to_sequence (FbForeignOp *op)
{
  FbSym *sizes = fb_foreign_find (op, "split");
  gboolean keeps = fb_foreign_int (op, "keepdims", 1) || sizes;
  int axis = fb_onnx_get_axis (op, 0);

  if (sizes && sizes->shape.rank > 0)
    fb_foreign_give_parts (op, axis, fb_foreign_sizes (op, "split"), NULL);
  else
    fb_foreign_give_parts (op, axis, (FbSymIntList){ 0 },
                           sizes ? fb_foreign_size (op, "split") : op->model->one);
  for (guint i = 0; i < op->results->len && !keeps; i++)
    op->results->pdata[i] = fb_sym_squeeze (op->results->pdata[i], axis);
}

/* SequenceAt, and those that give the sequence with one tensor more or less. */
static void
use_position (FbForeignOp *op)
{
  GPtrArray *parts = fb_foreign_terms (op, "inputs");
  FbSym *added = fb_foreign_find (op, "tensor");
  gint64 count = parts->len, position = fb_foreign_int (op, "position", added ? count : -1);

  position += position < 0 ? count : 0;
  if (position < 0 || position >= count + (added != NULL)) {
    fb_model_refuse (op->model, "its position is outside the sequence");
  } else if (!op->rule->text) {
    fb_foreign_give (op, parts->pdata[position]);
  } else {
    g_ptr_array_extend (op->results, parts, NULL, NULL);
    if (added)
      g_ptr_array_insert (op->results, (int)position, added);
    else
      g_ptr_array_remove_index (op->results, position);
  }
}

static void
count_sequence (FbForeignOp *op)
{
  fb_foreign_give (op, fb_sym_whole (op->model, fb_foreign_terms (op, "inputs")->len));
}

const FbForeignRule fb_onnx_shapes[] = {
  { "Constant", constant },
  { "ConstantOfShape", fill, NULL, "shape" },
  { "Range", range, NULL, "x limit delta" },
  { "EyeLike", eye },
  { "Shape", shape },
  { "Size", size },
  { "Reshape", reshape, NULL, "x shape" },
  { "Flatten", flatten },
  { "Squeeze", squeeze, NULL, "x axes" },
  { "Unsqueeze", unsqueeze, NULL, "x axes" },
  { "Transpose", transpose },
  { "Expand", expand, NULL, "x shape" },
  { "Tile", tile, NULL, "x repeats" },
  { "Slice", slice, NULL, "x starts ends axes steps" },
  { "Split", split, NULL, "x split" },
  { "Concat", concat, NULL, "…" },
  { "Pad", pad, NULL, "x pads value axes" },
  { "CenterCropPad", crop_or_pad, NULL, "x shape" },
  { "DepthToSpace", rearrange },
  { "SpaceToDepth", rearrange, "to depth" },
  { "Trilu", triangle, NULL, "x k" },
  { "SequenceEmpty SequenceConstruct", make_sequence, "sequence", "…" },
  { "SplitToSequence", split_to_sequence, "sequence", "x split" },
  { "SequenceInsert", use_position, "sequence", "inputs tensor position" },
  { "SequenceErase", use_position, "sequence", "inputs position" },
  { "SequenceAt", use_position, NULL, "inputs position" },
  { "SequenceLength", count_sequence, NULL, "inputs" },
  { "ConcatFromSequence", concat, NULL, "inputs" },
  { NULL },
};

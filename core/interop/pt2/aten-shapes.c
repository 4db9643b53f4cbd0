/* PyTorch's views, and the ops that only move elements. */
#include "interop/pt2/private.h"

static int
get_axis (FbForeignOp *op, const char *names, gint64 fallback)
{
  return fb_model_axis (op->model, fb_foreign_int (op, names, fallback), op->x->shape.rank);
}

/* A new dtype comes from the result's type. */
static void
hand_on (FbForeignOp *op)
{
  fb_foreign_ignore (op, "copy other");
  fb_foreign_give (op, op->x);
}

static void
detach (FbForeignOp *op)
{
  gboolean has_gradient = fb_dtype_is_float (op->x->dtype) && (op->x->varies || op->x->has_weights);

  fb_foreign_give (op, has_gradient ? fb_sym_unary ("detach", op->x) : op->x);
}

static FbShape
get_target (FbForeignOp *op)
{
  return fb_foreign_has (op, "other") ? fb_foreign_term (op, "other")->shape
                                      : fb_foreign_shape (op, "size shape");
}

static void
reshape (FbForeignOp *op)
{
  FbSym *x = op->x;
  FbShape shape = x->shape;

  fb_foreign_ignore (op, "stride");
  if (!fb_foreign_has (op, "dtype")) {
    fb_foreign_give (op, fb_sym_reshape (x, get_target (op)));
    return;
  }

  FbType from = FB_TYPE (x->dtype, 8), to = FB_TYPE (op->dtype, 8);
  int last = MAX (shape.rank - 1, 0);

  shape.at[last] =
    fb_symint_over (fb_symint_times (shape.at[last], fb_type_span (&from)), fb_type_span (&to));
  fb_foreign_give (
    op, fb_sym_make ("bitcast", shape,
                     fb_json_object ("dtype", fb_json_string (fb_dtype_name (op->dtype)), NULL),
                     "x", x, NULL));
}

static void
flatten (FbForeignOp *op)
{
  fb_foreign_give (
    op, fb_sym_flatten (op->x, get_axis (op, "start_dim", 0), get_axis (op, "end_dim", -1)));
}

static void
unflatten (FbForeignOp *op)
{
  FbShape parts = fb_foreign_shape (op, "sizes");

  fb_foreign_give (
    op, fb_sym_reshape (op->x, fb_shape_splice (op->model, op->x->shape, get_axis (op, "dim", 0), 1,
                                                parts.rank, parts.at)));
}

static void
squeeze (FbForeignOp *op)
{
  FbShape shape = op->x->shape;
  guint axes = fb_foreign_has (op, "dim") ? fb_foreign_axes (op, "dim", shape.rank) : ~0U;

  for (int i = shape.rank - 1; i >= 0; i--)
    if (axes & 1U << i && fb_symint_is (shape.at[i], 1))
      shape = fb_shape_splice (op->model, shape, i, 1, 0, NULL);
  fb_foreign_give (op, fb_sym_reshape (op->x, shape));
}

static void
unsqueeze (FbForeignOp *op)
{
  fb_foreign_give (op, fb_sym_unsqueeze (op->x, fb_foreign_int (op, "dim", 0)));
}

static void
item (FbForeignOp *op)
{
  fb_foreign_give (op, fb_sym_weaken (fb_sym_reshape (op->x, fb_shape_new (op->model, 0, NULL))));
}

static void
permute (FbForeignOp *op)
{
  int perm[FB_MAX_RANK] = { 0 };

  for (int i = 0; i < op->x->shape.rank; i++)
    perm[i] = op->x->shape.rank - 1 - i;
  fb_foreign_give (op, op->rule->text ? fb_sym_transpose (op->x, perm)
                                      : fb_foreign_permute (op, "dims"));
}

static void
swap (FbForeignOp *op)
{
  fb_foreign_give (
    op, fb_sym_swap (op->x, get_axis (op, "dim0 axis0", -2), get_axis (op, "dim1 axis1", -1)));
}

static void
move_axes (FbForeignOp *op)
{
  FbSymIntList from = fb_foreign_sizes (op, "source"), to = fb_foreign_sizes (op, "destination");
  int rank = op->x->shape.rank, perm[FB_MAX_RANK] = { 0 }, next = 0;
  guint moved = fb_foreign_axes (op, "source", rank),
        placed = fb_foreign_axes (op, "destination", rank);

  if (from.count != to.count || __builtin_popcount (moved) != from.count
      || __builtin_popcount (placed) != to.count)
    fb_model_refuse (op->model, "its axes do not pair up");
  for (int i = 0; i < from.count && !op->model->refusal; i++)
    perm[fb_model_axis (op->model, to.at[i]->value, rank)] =
      fb_model_axis (op->model, from.at[i]->value, rank);
  for (int i = 0; i < rank; i++) {
    while (moved & 1U << next)
      next++;
    if (!(placed & 1U << i))
      perm[i] = next++;
  }
  fb_foreign_give (op, fb_sym_transpose (op->x, perm));
}

static void
expand (FbForeignOp *op)
{
  FbShape shape = get_target (op);

  for (int i = 0; i < shape.rank; i++)
    if (fb_symint_is (shape.at[i], -1))
      shape.at[i] = op->model->one;
  fb_foreign_ignore (op, "implicit");
  fb_foreign_give (op, fb_sym_expand (op->x, shape));
}

/* These two also make the view that a scatter writes to. */
static FbSym *
take_slice (FbForeignOp *op, FbSym *x)
{
  const FbSymInt *start = fb_foreign_size (op, "start"), *end = fb_foreign_size (op, "end");

  return fb_sym_slice (x, get_axis (op, "dim", 0), start, end, fb_foreign_int (op, "step", 1));
}

static FbSym *
take_entry (FbForeignOp *op, FbSym *x)
{
  return fb_sym_gather (x, fb_foreign_term (op, "index"), get_axis (op, "dim", 0));
}

static void
slice (FbForeignOp *op)
{
  FbSym *(*take) (FbForeignOp *, FbSym *) = op->rule->text ? take_entry : take_slice;
  FbSym *source = fb_foreign_find (op, "src");

  fb_foreign_give (op, source ? fb_sym_put (op->x, take (op, fb_sym_stand_in (op->x)), source)
                              : take (op, op->x));
}

static void
narrow (FbForeignOp *op)
{
  int axis = get_axis (op, "dim", 0);
  const FbSymInt *start = fb_foreign_shape (op, "start").at[0];

  if (start->value < 0)
    start = fb_symint_add (start, op->x->shape.at[axis]);
  fb_foreign_give (op,
                   fb_sym_narrow (op->x, axis, start, fb_foreign_shape (op, "length").at[0], 1));
}

static void
split (FbForeignOp *op)
{
  int axis = get_axis (op, "dim", 0);
  FbSym *sizes = fb_foreign_find (op, "split_size split_sizes");

  if (!sizes)
    fb_foreign_give_parts (
      op, axis, (FbSymIntList){ 0 },
      fb_symint_ceil_over (op->x->shape.at[axis], fb_foreign_int (op, "chunks", 1)));
  else if (sizes->shape.rank == 0)
    fb_foreign_give_parts (op, axis, (FbSymIntList){ 0 }, fb_foreign_size (op, "split_size"));
  else
    fb_foreign_give_parts (op, axis, fb_foreign_sizes (op, "split_size split_sizes"), NULL);
}

static void
tensor_split (FbForeignOp *op)
{
  FbSymIntList cuts = fb_foreign_sizes (op, "indices");
  int axis = get_axis (op, "dim", 0), count = op->n_results;
  gint64 extent = cuts.count || count == 0 ? 0 : fb_symint_fix (op->x->shape.at[axis]);
  const FbSymInt *start = NULL;

  fb_foreign_ignore (op, "sections");
  for (int i = 1; i <= count; i++) {
    const FbSymInt *end =
      i == count        ? NULL
      : i <= cuts.count ? cuts.at[i - 1]
                        : fb_model_size (op->model, extent / count * i + MIN (i, extent % count));

    fb_foreign_give (op, fb_sym_slice (op->x, axis, start, end, 1));
    start = end;
  }
}

static void
unbind (FbForeignOp *op)
{
  int axis = get_axis (op, "dim", 0);

  fb_foreign_give_parts (op, axis, (FbSymIntList){ 0 }, op->model->one);
  for (guint i = 0; i < op->results->len; i++)
    op->results->pdata[i] = fb_sym_squeeze (op->results->pdata[i], axis);
}

/* The text says which of cat, stack, hstack and vstack. */
static void
concat (FbForeignOp *op)
{
  GPtrArray *given = fb_foreign_terms (op, "tensors");
  g_autoptr (GPtrArray) parts = g_ptr_array_new ();
  char kind = op->rule->text[0];
  gint64 axis = fb_foreign_int (op, "dim", 0);

  FB_EACH (FbSym, part, given)
    if (part) {
      g_ptr_array_add (parts, fb_sym_raise (part, kind == 'v' ? 2 : kind == 'h'));
      axis = kind == 'h' ? part->shape.rank > 1 : axis;
    }
  fb_foreign_give (op, (kind == 's' ? fb_sym_stack : fb_sym_concat) (
                         op->model, (FbSym **)parts->pdata, (int)parts->len, axis));
}

static void
tile (FbForeignOp *op)
{
  FbShape times = fb_foreign_shape (op, "repeats dims");
  FbSym *x = fb_sym_raise (op->x, times.rank);

  for (int i = 1; i <= times.rank; i++)
    x = fb_sym_repeat (x, -i, times.at[times.rank - i], FALSE);
  fb_foreign_give (op, x);
}

static void
repeat_interleave (FbForeignOp *op)
{
  FbSym *x = fb_foreign_has (op, "dim") ? op->x : fb_sym_flatten (op->x, 0, -1);
  const FbSymInt *times = fb_foreign_size (op, "repeats");

  fb_foreign_ignore (op, "output_size");
  fb_foreign_give (op, times ? fb_sym_repeat (x, fb_foreign_int (op, "dim", 0), times, TRUE)
                             : op->model->dummy);
}

static void
flip (FbForeignOp *op)
{
  guint axes = fb_foreign_axes (op, "dims", op->x->shape.rank);
  FbSym *x = op->x;

  for (int i = 0; i < op->x->shape.rank; i++)
    x = axes & 1U << i ? fb_sym_flip (x, i) : x;
  fb_foreign_give (op, x);
}

static void
roll (FbForeignOp *op)
{
  FbSymIntList shifts = fb_foreign_sizes (op, "shifts"), axes = fb_foreign_sizes (op, "dims");
  FbSym *x = axes.count ? op->x : fb_sym_flatten (op->x, 0, -1);

  for (int i = 0; i < shifts.count; i++) {
    int axis = fb_model_axis (op->model, i < axes.count ? axes.at[i]->value : 0, x->shape.rank);
    const FbSymInt *extent = x->shape.at[axis],
                   *kept = fb_symint_mod (fb_symint_times (shifts.at[i], -1), extent);

    x = fb_sym_join (fb_sym_narrow (x, axis, kept, fb_symint_sub (extent, kept), 1),
                     fb_sym_narrow (x, axis, op->model->zero, kept, 1), axis);
  }
  fb_foreign_give (op, fb_sym_reshape (x, op->x->shape));
}

static void
pad (FbForeignOp *op)
{
  static const char *const modes[] = { "constant", "reflect", "edge", "wrap" };
  FbSymIntList pads = fb_foreign_sizes (op, "pad padding");
  const FbSymInt *before[FB_MAX_RANK], *after[FB_MAX_RANK];
  int rank = op->x->shape.rank,
      mode = fb_foreign_choice (op, "mode", "constant reflect replicate circular");

  for (int i = 0; i < rank; i++) {
    int at = 2 * (rank - 1 - i);

    before[i] = at + 1 < pads.count ? pads.at[at] : op->model->zero;
    after[i] = at + 1 < pads.count ? pads.at[at + 1] : op->model->zero;
  }
  fb_foreign_give (op,
                   fb_sym_pad (op->x, before, after, op->rule->text ? op->rule->text : modes[mode],
                               fb_foreign_find (op, "value")));
}

static void
shuffle_pixels (FbForeignOp *op)
{
  gint64 block = fb_foreign_int (op, "upscale_factor downscale_factor", 1);

  fb_foreign_give (op, (op->rule->text ? fb_sym_to_depth : fb_sym_to_space) (op->x, block, TRUE));
}

static void
shuffle_channels (FbForeignOp *op)
{
  FbSym *x = op->x;
  const FbSymInt *groups[] = { fb_foreign_shape (op, "groups").at[0],
                               fb_model_size (op->model, -1) };
  FbSym *grouped = fb_sym_reshape (x, fb_shape_splice (op->model, x->shape, 1, 1, 2, groups));

  fb_foreign_give (op, fb_sym_reshape (fb_sym_swap (grouped, 1, 2), x->shape));
}

const FbForeignRule fb_aten_shapes[] = {
  { "alias alias_copy clone contiguous lift_fresh lift_fresh_copy to _to_copy "
    "type_as "
    "positive conj resolve_conj resolve_neg prims.convert_element_type",
    hand_on },
  { "detach detach_copy", detach },
  { "view view_copy _unsafe_view view_as reshape reshape_as _reshape_alias", reshape },
  { "flatten ravel", flatten },
  { "unflatten", unflatten },
  { "squeeze squeeze_copy", squeeze },
  { "unsqueeze unsqueeze_copy", unsqueeze },
  { "item _local_scalar_dense", item },
  { "permute permute_copy", permute },
  { "t t_copy numpy_T", permute, "reversed" },
  { "transpose transpose_copy swapaxes swapdims mT mH adjoint", swap },
  { "movedim moveaxis", move_axes },
  { "expand expand_copy expand_as broadcast_to", expand },
  { "slice slice_copy slice_scatter", slice },
  { "select select_copy select_scatter", slice, "one entry" },
  { "narrow narrow_copy", narrow },
  { "split split_copy split_with_sizes split_with_sizes_copy unsafe_split unsafe_split_with_sizes "
    "chunk unsafe_chunk",
    split },
  { "tensor_split", tensor_split },
  { "unbind unbind_copy", unbind },
  { "cat concat concatenate", concat, "cat" },
  { "stack", concat, "stack" },
  { "hstack", concat, "hstack" },
  { "vstack", concat, "vstack" },
  { "repeat tile", tile },
  { "repeat_interleave", repeat_interleave },
  { "flip", flip },
  { "roll", roll },
  { "pad constant_pad_nd", pad },
  { "reflection_pad1d reflection_pad2d reflection_pad3d", pad, "reflect" },
  { "replication_pad1d replication_pad2d replication_pad3d", pad, "edge" },
  { "pixel_shuffle", shuffle_pixels },
  { "pixel_unshuffle", shuffle_pixels, "to depth" },
  { "channel_shuffle native_channel_shuffle", shuffle_channels },
  { NULL },
};

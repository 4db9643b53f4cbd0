/* PyTorch's ops that pick or place elements by their positions. */
#include "interop/pt2/private.h"

static void
embed (FbForeignOp *op)
{
  /* These change only gradients. */
  fb_foreign_ignore (op, "padding_idx scale_grad_by_freq sparse");
  fb_foreign_give (
    op, fb_sym_gather (fb_foreign_term (op, "weight"), fb_foreign_term (op, "indices"), 0));
}

static void
index_select (FbForeignOp *op)
{
  FbSym *indices = fb_sym_raise (fb_foreign_term (op, "index"), 1);

  fb_foreign_give (op, fb_sym_gather (op->x, indices, fb_foreign_int (op, "dim", 0)));
}

static void
take (FbForeignOp *op)
{
  fb_foreign_give (op,
                   fb_sym_gather (fb_sym_flatten (op->x, 0, -1), fb_foreign_term (op, "index"), 0));
}

static void
gather (FbForeignOp *op)
{
  FbSym *x = op->x, *indices = fb_foreign_term (op, "index indices");
  int axis = fb_model_axis (op->model, fb_foreign_int (op, "dim", 0), x->shape.rank);

  fb_foreign_ignore (op, "sparse_grad");
  if (op->rule->text) {
    FbShape of_x = x->shape, of_indices = indices->shape;

    of_x.at[axis] = of_indices.at[axis] = op->model->one;
    x = fb_sym_expand (x, of_indices);
    indices = fb_sym_expand (indices, of_x);
  }
  fb_foreign_give (op, fb_sym_gather_elements (x, indices, axis));
}

static void
index_tensor (FbForeignOp *op)
{
  GPtrArray *indices = fb_foreign_terms (op, "indices");
  FbSym *values = fb_foreign_find (op, "values"), **at = (FbSym **)indices->pdata;

  fb_foreign_give (op, values ? fb_sym_index_put (op->x, at, (int)indices->len, values,
                                                  fb_foreign_int (op, "accumulate", 0) != 0)
                              : fb_sym_index (op->x, at, (int)indices->len));
}

/* The text is what is written, as a formula. */
static void
scatter_entries (FbForeignOp *op)
{
  FbSym *indices = fb_foreign_term (op, "index"),
        *updates = fb_foreign_compute (op, op->rule->text);

  fb_foreign_give (op, fb_sym_scatter (op->x, indices, updates, fb_foreign_int (op, "dim", 0),
                                       g_str_equal (op->rule->name, "index_add")));
}

static void
scatter (FbForeignOp *op)
{
  FbSym *x = op->x, *indices = fb_foreign_term (op, "index");
  gint64 axis = fb_foreign_int (op, "dim", 0);
  gboolean adds = fb_foreign_choice (op, "reduce", "none add sum") || op->rule->text;

  if (!fb_foreign_int (op, "include_self", 1))
    x = fb_sym_scatter_elements (x, indices, fb_sym_whole (op->model, 0), axis, FALSE);
  fb_foreign_give (
    op, fb_sym_scatter_elements (x, indices, fb_foreign_term (op, "src value"), axis, adds));
}

/* The elements at Σ position · stride of a vector. */
static FbSym *
gather_strided (FbSym *x, int axis, FbShape shape, FbShape strides, const FbSymInt *offset)
{
  FbModel *model = x->model;
  FbSym *places = fb_sym_full (fb_sym_size (model, offset), FB_I64, shape);

  for (int i = 0; i < shape.rank; i++)
    places = fb_sym_binary ("add", places,
                            fb_sym_binary ("mul", fb_sym_positions (model, shape, i),
                                           fb_sym_size (model, strides.at[i])));
  return fb_sym_gather (x, places, axis);
}

static void
as_strided (FbForeignOp *op)
{
  FbShape shape = fb_foreign_shape (op, "size"), strides = fb_foreign_shape (op, "stride");
  const FbType *layout = &op->layout;
  int order[FB_MAX_RANK] = { 0 };
  gint64 count = 1;

  if (layout->rank == op->x->shape.rank && layout->rank > 0)
    fb_type_axis_order (layout, order);
  for (int i = op->x->shape.rank - 1; i >= 0 && count > 0; i--)
    if (layout->rank != op->x->shape.rank
        || (layout->shape[order[i]] != 1 && layout->strides[order[i]] != count)
        || __builtin_mul_overflow (count, layout->shape[order[i]], &count))
      count = 0;
  if (count <= 0)
    fb_model_refuse (op->model, "it reads memory that its operand does not cover");
  else
    fb_foreign_give (op, gather_strided (fb_sym_flatten (fb_sym_transpose (op->x, order), 0, -1), 0,
                                         shape, strides, op->model->zero));
}

/* Windows of @size along @axis, as two axes in its place. */
static FbSym *
take_windows (FbSym *x, int axis, const FbSymInt *size, gint64 step, gint64 dilation)
{
  FbModel *model = x->model;
  const FbSymInt *reach = fb_symint_plus (fb_symint_times (fb_symint_plus (size, -1), dilation), 1);
  const FbSymInt *count =
    fb_symint_plus (fb_symint_over (fb_symint_sub (x->shape.at[axis], reach), step), 1);

  return gather_strided (
    x, axis, FB_SHAPE (model, count, size),
    FB_SHAPE (model, fb_model_size (model, step), fb_model_size (model, dilation)), model->zero);
}

static void
unfold (FbForeignOp *op)
{
  int axis = fb_model_axis (op->model, fb_foreign_int (op, "dimension", 0), op->x->shape.rank);
  FbSym *windows = take_windows (op->x, axis, fb_foreign_shape (op, "size").at[0],
                                 fb_foreign_int (op, "step", 1), 1);

  fb_foreign_give (op, fb_sym_move_axis (windows, axis + 1, -1));
}

static void
im2col (FbForeignOp *op)
{
  FbModel *model = op->model;
  gint64 size[2] = { 1, 1 }, dilation[2] = { 1, 1 }, padding[2] = { 0 }, stride[2] = { 1, 1 };
  FbSym *x = fb_sym_raise (op->x, 4);

  fb_foreign_ints (op, "kernel_size", 2, size);
  fb_foreign_ints (op, "dilation", 2, dilation);
  fb_foreign_ints (op, "padding", 2, padding);
  fb_foreign_ints (op, "stride", 2, stride);

  FbShape pads = FB_SHAPE (model, model->zero, model->zero, fb_model_size (model, padding[0]),
                           fb_model_size (model, padding[1]));
  x = fb_sym_pad (x, pads.at, pads.at, "constant", NULL);
  for (int i = 1; i >= 0; i--)
    x = take_windows (x, 2 + i, fb_model_size (model, size[i]), stride[i], dilation[i]);
  if (x->shape.rank == 6)
    x = fb_sym_flatten (fb_sym_flatten (fb_sym_transpose (x, (int[]){ 0, 1, 3, 5, 2, 4 }), 4, 5), 1,
                        3);
  fb_foreign_give (op, op->x->shape.rank == 3 ? fb_sym_squeeze (x, 0) : x);
}

static void
diagonal (FbForeignOp *op)
{
  FbModel *model = op->model;
  int rows = fb_model_axis (model, fb_foreign_int (op, "dim1", 0), op->x->shape.rank);
  int columns = fb_model_axis (model, fb_foreign_int (op, "dim2", 1), op->x->shape.rank);
  FbSym *x = fb_sym_move_axis (fb_sym_move_axis (op->x, rows, -1), columns - (columns > rows), -1);
  const FbSymInt *offset = fb_model_size (model, fb_foreign_int (op, "offset", 0)),
                 *width = fb_sym_extent (x, -1);
  const FbSymInt *row = fb_symint_max (fb_symint_times (offset, -1), model->zero),
                 *column = fb_symint_max (offset, model->zero);
  const FbSymInt *count =
    fb_symint_min (fb_symint_sub (fb_sym_extent (x, -2), row), fb_symint_sub (width, column));

  fb_foreign_give (op, fb_sym_narrow (fb_sym_flatten (x, -2, -1), -1,
                                      fb_symint_add (fb_symint_mul (row, width), column), count,
                                      fb_symint_fix (fb_symint_plus (width, 1))));
}

/* The text says whether the indices come alone. */
static void
sort (FbForeignOp *op)
{
  const FbSymInt *count = fb_foreign_size (op, "k");
  gboolean descending = fb_foreign_int (op, "descending largest", count != NULL) != 0;
  FbSym *indices = NULL,
        *values = fb_sym_sort (op->x, fb_foreign_int (op, "dim", -1), count, descending, &indices);

  fb_foreign_ignore (op, "stable sorted");
  if (!op->rule->text)
    fb_foreign_give (op, values);
  fb_foreign_give (op, indices);
}

/* How many of the sorted boundaries lie before each value. */
static void
search (FbForeignOp *op)
{
  FbSym *values = fb_foreign_term (op, "x self"),
        *bounds = fb_foreign_term (op, "boundaries sorted_sequence");
  gboolean right = fb_foreign_int (op, "right", 0) || fb_foreign_choice (op, "side", "left right");

  fb_foreign_ignore (op, "out_int32");
  bounds = bounds->shape.rank > 1 ? fb_sym_unsqueeze (bounds, -2) : bounds;

  FbSym *behind = fb_sym_binary (right ? "lt" : "le", fb_sym_unsqueeze (values, -1), bounds);
  fb_foreign_give (op, fb_sym_reduce (fb_sym_unary ("not", behind), "sum",
                                      1U << MAX (behind->shape.rank - 1, 0), FALSE));
}

static void
is_among (FbForeignOp *op)
{
  FbSym *x = fb_sym_unsqueeze (fb_foreign_term (op, "elements element"), -1);
  FbSym *same = fb_sym_binary (
    "eq", x, fb_sym_flatten (fb_foreign_term (op, "test_elements test_element"), 0, -1));
  FbSym *found = fb_sym_reduce (same, "any", 1U << MAX (same->shape.rank - 1, 0), FALSE);

  fb_foreign_ignore (op, "assume_unique");
  fb_foreign_give (op, fb_foreign_int (op, "invert", 0) ? fb_sym_unary ("not", found) : found);
}

/* The nth place that the mask picks gets the nth element of the source. */
static void
scatter_by_mask (FbForeignOp *op)
{
  FbSym *mask = fb_sym_expand (fb_foreign_term (op, "mask"), op->x->shape);
  FbSym *counts = fb_sym_along_axis ("cumsum", fb_sym_flatten (mask, 0, -1), 0);

  fb_foreign_set (op, (FbForeignArg){ "counts", fb_sym_reshape (counts, mask->shape) });

  FbSym *places = fb_foreign_compute (op, "max(counts - 1, 0)");
  fb_foreign_give (
    op, fb_sym_select (
          mask, fb_sym_gather (fb_sym_flatten (fb_foreign_term (op, "source"), 0, -1), places, 0),
          op->x));
}

const FbForeignRule fb_aten_indexing[] = {
  { "isin", is_among },
  { "masked_scatter", scatter_by_mask },
  { "embedding", embed },
  { "index_select", index_select },
  { "take", take },
  { "gather", gather },
  { "take_along_dim", gather, "broadcasts" },
  { "index _unsafe_index index_put _unsafe_index_put", index_tensor },
  { "index_copy", scatter_entries, "source" },
  { "index_add", scatter_entries, "source * alpha?1" },
  { "index_fill", scatter_entries, "value" },
  { "scatter scatter_reduce", scatter },
  { "scatter_add", scatter, "adds" },
  { "as_strided as_strided_copy", as_strided },
  { "unfold unfold_copy", unfold },
  { "im2col", im2col },
  { "diagonal diagonal_copy", diagonal },
  { "sort topk", sort },
  { "argsort", sort, "indices" },
  { "bucketize searchsorted", search },
  { NULL },
};

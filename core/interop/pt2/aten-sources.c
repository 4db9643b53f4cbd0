/* PyTorch's ops that make a tensor, or tell its size. */
#include "interop/pt2/private.h"

/* The text is the value, as a formula. What is left uninitialised holds zeros. */
static void
fill (FbForeignOp *op)
{
  FbShape shape = fb_foreign_has (op, "size") ? fb_foreign_shape (op, "size") : op->x->shape;

  fb_foreign_ignore (op, "stride physical_layout");
  fb_foreign_give (op, fb_sym_full (fb_foreign_compute (op, op->rule->text), op->dtype, shape));
}

static void
range (FbForeignOp *op)
{
  FbSym *start = fb_foreign_compute (op, "start?0"), *end = fb_foreign_term (op, "end");

  fb_foreign_give (op, fb_sym_range (start, end, fb_foreign_compute (op, "step?1"), op->dtype));
}

static void
linspace (FbForeignOp *op)
{
  FbSym *places = fb_sym_iota (op->model, fb_foreign_shape (op, "steps").at[0]);

  fb_foreign_set (op, (FbForeignArg){ "places", fb_sym_cast (places, FB_F64) });
  fb_foreign_give (op,
                   fb_foreign_compute (op, "start + places * (end - start) / max(steps - 1, 1)"));
}

static void
eye (FbForeignOp *op)
{
  const FbSymInt *rows = fb_foreign_shape (op, "n").at[0], *columns = fb_foreign_size (op, "m");
  FbShape shape = FB_SHAPE (op->model, rows, columns ? columns : rows);

  fb_foreign_give (op, fb_sym_binary ("eq", fb_sym_positions (op->model, shape, 0),
                                      fb_sym_positions (op->model, shape, 1)));
}

static void
one_hot (FbForeignOp *op)
{
  const FbSymInt *count = fb_foreign_size (op, "num_classes");

  if (!count || count->value < 1)
    fb_model_refuse (op->model, "without num_classes its shape depends on its values");
  else
    fb_foreign_give (
      op, fb_sym_binary ("eq", fb_sym_unsqueeze (op->x, -1), fb_sym_iota (op->model, count)));
}

static void
triangle (FbForeignOp *op)
{
  fb_foreign_give (
    op, fb_sym_triangle (op->x, fb_foreign_compute (op, "diagonal?0"), op->rule->text != NULL));
}

static void
meshgrid (FbForeignOp *op)
{
  GPtrArray *vectors = fb_foreign_terms (op, "tensors");
  gboolean swaps = fb_foreign_choice (op, "indexing", "ij xy") && vectors->len > 1;
  FbShape shape = fb_shape_new (op->model, (int)vectors->len, NULL);

  for (int pass = 0; pass < 2; pass++)
    for (int i = 0; i < shape.rank; i++) {
      FbSym *vector = vectors->pdata[i] ? vectors->pdata[i] : op->model->dummy;
      int axis = swaps && i < 2 ? 1 - i : i;

      if (pass == 0)
        shape.at[axis] = vector->shape.at[0];
      else
        fb_foreign_give (op, fb_sym_expand (fb_sym_along (vector, axis, shape.rank), shape));
    }
}

static void
broadcast (FbForeignOp *op)
{
  GPtrArray *tensors = fb_foreign_terms (op, "tensors");
  FbShape shape = fb_shape_new (op->model, 0, NULL);

  FB_EACH (FbSym, tensor, tensors)
    shape = tensor ? fb_shape_broadcast (op->model, shape, tensor->shape) : shape;
  FB_EACH (FbSym, tensor, tensors)
    fb_foreign_give (op, tensor ? fb_sym_expand (tensor, shape) : NULL);
}

static void
measure (FbForeignOp *op)
{
  FbModel *model = op->model;
  FbShape shape = op->x->shape;

  fb_foreign_give (
    op, fb_sym_size (
          model, op->rule->text
                   ? fb_shape_product (model, shape, 0, shape.rank)
                   : shape.at[fb_model_axis (model, fb_foreign_int (op, "dim", 0), shape.rank)]));
}

static void
embed_diagonal (FbForeignOp *op)
{
  FbSym *rows = fb_sym_unsqueeze (op->x, -1),
        *places = fb_sym_iota (op->model, fb_sym_extent (op->x, -1));

  if (op->rule->text && op->x->shape.rank != 1)
    fb_model_refuse (op->model, "it takes the diagonal of a matrix: write x.diagonal()");
  fb_foreign_give (op, fb_sym_select (fb_sym_binary ("eq", fb_sym_unsqueeze (places, 1), places),
                                      rows, fb_sym_whole (op->model, 0)));
}

const FbForeignRule fb_aten_sources[] = {
  { "diag_embed", embed_diagonal },
  { "diag", embed_diagonal, "of a vector" },
  { "zeros zeros_like new_zeros zero empty empty_like new_empty empty_strided new_empty_strided "
    "empty_permuted",
    fill, "0" },
  { "ones ones_like new_ones", fill, "1" },
  { "full full_like new_full", fill, "fill_value" },
  { "scalar_tensor", fill, "s" },
  { "fill", fill, "value" },
  { "copy", fill, "src" },
  { "arange", range },
  { "linspace", linspace },
  { "eye", eye },
  { "one_hot", one_hot },
  { "tril", triangle },
  { "triu", triangle, "upper" },
  { "meshgrid", meshgrid },
  { "broadcast_tensors", broadcast },
  { "sym_size", measure },
  { "sym_numel", measure, "all axes" },
  { NULL },
};

/* ONNX's ops that pick or place elements by their positions. */
#include "interop/onnx/private.h"

static void
gather (FbForeignOp *op)
{
  FbSym *indices = fb_foreign_term (op, "indices");

  fb_foreign_give (op, (op->rule->text ? fb_sym_gather_elements
                                       : fb_sym_gather) (op->x, indices, fb_onnx_get_axis (op, 0)));
}

static void
scatter_elements (FbForeignOp *op)
{
  FbSym *indices = fb_foreign_term (op, "indices"), *updates = fb_foreign_term (op, "updates");

  fb_foreign_give (op, fb_sym_scatter_elements (op->x, indices, updates, fb_onnx_get_axis (op, 0),
                                                fb_foreign_choice (op, "reduction", "none add")));
}

/* The last axis of the indices holds a position on each of the first axes of x. */
static void
index_nd (FbForeignOp *op)
{
  FbModel *model = op->model;
  FbSym *tuples = fb_foreign_term (op, "indices"), *updates = fb_foreign_find (op, "updates");
  FbSym *indices[FB_MAX_RANK] = { NULL };
  gint64 n_batch = fb_foreign_int (op, "batch_dims", 0),
         width = fb_symint_fix (fb_sym_extent (tuples, -1));
  FbShape each = fb_shape_splice (model, tuples->shape, tuples->shape.rank - 1, 1, 0, NULL);

  if (n_batch < 0 || n_batch > each.rank || width > op->x->shape.rank - n_batch) {
    fb_model_refuse (model, "its indices have more entries than x has axes");
    return;
  }
  for (int i = 0; i < n_batch + width; i++)
    indices[i] = i < n_batch ? fb_sym_positions (model, each, i)
                             : fb_sym_pick (tuples, -1, fb_model_size (model, i - n_batch));
  fb_foreign_give (op, updates ? fb_sym_index_put (op->x, indices, (int)width, updates,
                                                   fb_foreign_choice (op, "reduction", "none add"))
                               : fb_sym_index (op->x, indices, (int)(n_batch + width)));
}

static void
top_k (FbForeignOp *op)
{
  FbSym *indices = NULL;

  fb_foreign_ignore (op, "sorted");
  fb_foreign_give (op,
                   fb_sym_sort (op->x, fb_onnx_get_axis (op, -1), fb_foreign_shape (op, "k").at[0],
                                fb_foreign_int (op, "largest", 1) != 0, &indices));
  fb_foreign_give (op, indices);
}

static void
one_hot (FbForeignOp *op)
{
  FbModel *model = op->model;
  FbSym *values = fb_foreign_term (op, "values"), *x = fb_sym_cast (op->x, FB_I64);
  const FbSymInt *depth = fb_foreign_shape (op, "depth").at[0];
  int rank = x->shape.rank + 1, axis = fb_model_axis (model, fb_foreign_int (op, "axis", -1), rank);

  fb_foreign_set (op, (FbForeignArg){ "chosen", fb_sym_unsqueeze (x, axis) });
  fb_foreign_set (op, (FbForeignArg){ "count", fb_sym_size (model, depth) });
  fb_foreign_set (op,
                  (FbForeignArg){ "class", fb_sym_along (fb_sym_iota (model, depth), axis, rank) });
  fb_foreign_give (
    op, fb_sym_select (
          fb_foreign_compute (op, "eq(select(lt(chosen, 0), chosen + count, chosen), class)"),
          fb_sym_pick (values, 0, model->one), fb_sym_pick (values, 0, model->zero)));
}

/* With a condition that is known beforehand. */
static void
compress (FbForeignOp *op)
{
  FbModel *model = op->model;
  FbSymIntList kept = fb_foreign_sizes (op, "condition");
  FbSym *x = fb_foreign_has (op, "axis") ? op->x : fb_sym_flatten (op->x, 0, -1);
  g_autoptr (GPtrArray) places = g_ptr_array_new ();

  for (int i = 0; i < kept.count; i++)
    if (kept.at[i]->value)
      g_ptr_array_add (places, (gpointer)fb_model_size (model, i));
  fb_foreign_give (
    op, fb_sym_gather (x,
                       fb_sym_cells (model, FB_I64,
                                     FB_SHAPE (model, fb_model_size (model, places->len)),
                                     (const FbSymInt **)places->pdata),
                       fb_foreign_int (op, "axis", 0)));
}

static void
reverse_sequences (FbForeignOp *op)
{
  FbSym *x = op->x;
  int time = fb_model_axis (op->model, fb_foreign_int (op, "time_axis", 0), x->shape.rank);
  int batch = fb_model_axis (op->model, fb_foreign_int (op, "batch_axis", 1), x->shape.rank);

  fb_foreign_set (op, (FbForeignArg){ "lengths", fb_sym_along (fb_foreign_term (op, "lengths"),
                                                               batch, x->shape.rank) });
  fb_foreign_set (op, (FbForeignArg){ "t", fb_sym_positions (op->model, x->shape, time) });
  fb_foreign_give (
    op, fb_sym_gather_elements (
          x,
          fb_sym_expand (fb_foreign_compute (op, "select(lt(t, lengths), lengths - 1 - t, t)"),
                         x->shape),
          time));
}

/* Writes each sequence's new rows to its cache. */
static void
update_cache (FbForeignOp *op)
{
  FbSym *updates = fb_foreign_term (op, "update"), *starts = fb_foreign_find (op, "starts");
  int axis = fb_onnx_get_axis (op, -2);

  if (starts)
    fb_foreign_set (op, (FbForeignArg){ "starts", fb_sym_along (starts, 0, updates->shape.rank) });
  fb_foreign_set (op, (FbForeignArg){ "t", fb_sym_positions (op->model, updates->shape, axis) });

  FbSym *places = fb_foreign_compute (op, "t + starts?0");
  if (fb_foreign_choice (op, "mode", "linear circular"))
    places = fb_sym_binary ("mod", places, fb_sym_size (op->model, op->x->shape.at[axis]));
  fb_foreign_give (op, fb_sym_scatter_elements (op->x, fb_sym_expand (places, updates->shape),
                                                updates, axis, FALSE));
}

const FbForeignRule fb_onnx_indexing[] = {
  { "Gather", gather, NULL, "x indices" },
  { "GatherElements", gather, "elements", "x indices" },
  { "GatherND", index_nd, NULL, "x indices" },
  { "Scatter ScatterElements", scatter_elements, NULL, "x indices updates" },
  { "ScatterND", index_nd, NULL, "x indices updates" },
  { "TensorScatter", update_cache, NULL, "x update starts" },
  { "TopK", top_k, NULL, "x k" },
  { "OneHot", one_hot, NULL, "x depth values" },
  { "Compress", compress, NULL, "x condition" },
  { "ReverseSequence", reverse_sequences, NULL, "x lengths" },
  { NULL },
};

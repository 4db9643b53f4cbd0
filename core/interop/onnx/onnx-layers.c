/* ONNX's norms and recurrent layers. */
#include "interop/onnx/private.h"

#include <string.h>

static double
get_epsilon (FbForeignOp *op)
{
  return fb_foreign_real (op, "epsilon", 1e-5);
}

static void
norm_rows (FbForeignOp *op)
{
  FbSym *x = op->x;
  int axis = fb_onnx_get_axis (op, -1);
  guint row = FB_ALL_AXES (x) >> axis << axis;

  fb_foreign_ignore (op, "stash_type");
  fb_foreign_give (op, fb_sym_norm (op->rule->text, x, axis, fb_foreign_find (op, "scale"),
                                    fb_foreign_find (op, "bias"), get_epsilon (op)));
  if (op->n_results == 1 || !g_str_equal (op->rule->text, "layer_norm"))
    return;
  x = fb_sym_cast (x, FB_F32);
  fb_foreign_set (op, (FbForeignArg){ "var", fb_sym_variance (x, row, TRUE, 0) });
  fb_foreign_give (op, fb_sym_reduce (x, "mean", row, TRUE));
  fb_foreign_give (op, fb_foreign_compute (op, "rsqrt(var + epsilon?1e-5)"));
}

/* ONNX Runtime's residual sum and norm in one. */
static void
add_and_norm (FbForeignOp *op)
{
  FbSym *sum = fb_foreign_compute (op, "x + skip + offset?0");

  fb_foreign_give (op, fb_sym_norm (op->rule->text, sum, -1, fb_foreign_find (op, "scale"),
                                    fb_foreign_find (op, "bias"),
                                    fb_foreign_real (op, "epsilon", 1e-12)));
  g_ptr_array_set_size (op->results, 3);
  fb_foreign_give (op, sum);
}

static void
norm_groups (FbForeignOp *op)
{
  FbSym *x = op->x, *parameters[] = { fb_foreign_term (op, "scale"), fb_foreign_term (op, "bias") };
  const FbSymInt *groups = fb_foreign_size (op, "num_groups"), *channels = x->shape.at[1];

  fb_foreign_ignore (op, "stash_type");
  /* Before opset 21 there is a scale and a bias for each group. */
  for (int i = 0; i < 2 && groups; i++)
    if (parameters[i]->shape.at[0] == groups)
      parameters[i] = fb_sym_repeat (parameters[i], 0, fb_symint_div (channels, groups), TRUE);
  fb_foreign_give (op, fb_sym_group_norm (x, groups ? groups : channels, parameters[0],
                                          parameters[1], get_epsilon (op)));
}

static void
batch_norm (FbForeignOp *op)
{
  FbSym *x = op->x, *mean = fb_foreign_term (op, "mean"), *var = fb_foreign_term (op, "var");
  gboolean trains = fb_foreign_int (op, "training_mode", op->n_results > 1) != 0;

  fb_foreign_ignore (op, "momentum is_test");
  if (!fb_foreign_int (op, "spatial", 1))
    fb_model_refuse (op->model, "it has statistics for each cell");
  if (trains) {
    mean = fb_sym_reduce (x, "mean", FB_ALL_AXES (x) & ~2U, FALSE);
    var = fb_sym_variance (x, FB_ALL_AXES (x) & ~2U, FALSE, 0);
  }
  fb_foreign_give (op, fb_sym_batch_norm (x, mean, var, fb_foreign_term (op, "scale"),
                                          fb_foreign_term (op, "bias"), get_epsilon (op)));
  for (int i = 0; i < 2 && trains; i++) {
    fb_foreign_set (op, (FbForeignArg){ "old", fb_foreign_term (op, i ? "var" : "mean") });
    fb_foreign_set (op, (FbForeignArg){ "new", i ? var : mean });
    fb_foreign_give (op, fb_foreign_compute (op, "old * momentum?0.9 + new * (1 - momentum?0.9)"));
  }
}

static void
standardise (FbForeignOp *op)
{
  guint axes = fb_foreign_has (op, "axes") ? fb_foreign_axes (op, "axes", op->x->shape.rank) : 0xd;

  fb_foreign_set (op, (FbForeignArg){ "mean", fb_sym_reduce (op->x, "mean", axes, TRUE) });
  fb_foreign_set (op, (FbForeignArg){ "var", fb_sym_variance (op->x, axes, TRUE, 0) });
  fb_foreign_give (op, fb_foreign_compute (op, "(x - mean) / (sqrt(var) + 1e-9)"));
}

static void
normalise (FbForeignOp *op)
{
  const char *mode = fb_foreign_int (op, "p", 2) == 1 ? "norm1" : "norm2";

  fb_foreign_set (
    op,
    (FbForeignArg){ "norm", fb_sym_reduce (op->x, mode, 1U << fb_onnx_get_axis (op, -1), TRUE) });
  fb_foreign_give (op, fb_foreign_compute (op, "select(eq(norm, 0), 0, x / norm)"));
}

/* The mean square of neighbouring channels, by pooling along them. */
static void
norm_locally (FbForeignOp *op)
{
  FbSym *rows = fb_sym_unsqueeze (fb_sym_flatten (fb_sym_binary ("mul", op->x, op->x), 2, -1), 1);
  FbSliding window = fb_sliding_new (rows);
  gint64 size = window.size[0] = CLAMP (fb_foreign_int (op, "size", 1), 0, G_MAXINT32);

  window.before[0] = fb_model_size (op->model, (size - 1) / 2);
  window.after[0] = fb_model_size (op->model, size / 2);
  fb_foreign_set (
    op, (FbForeignArg){ "mean", fb_sym_reshape (fb_sym_pool (rows, "avg_include_padding", &window),
                                                op->x->shape) });
  fb_foreign_give (op, fb_foreign_compute (op, "x / pow(bias?1 + alpha?0.0001 * mean, beta?0.75)"));
}

/* The rows of @all, one direction's, with the gates in PyTorch's order. */
static FbSym *
order_gates (FbSym *all, FbCellKind kind)
{
  static const int of_lstm[] = { 0, 2, 3, 1 }, of_gru[] = { 1, 0, 2 };
  int count = kind == FB_CELL_LSTM ? 4 : 3;
  const FbSymInt *width = fb_symint_over (all->shape.at[0], count);
  FbSym *gates[4];

  if (kind != FB_CELL_LSTM && kind != FB_CELL_GRU)
    return all;
  for (int i = 0; i < count; i++)
    gates[i] =
      fb_sym_narrow (all, 0, fb_symint_times (width, (count == 4 ? of_lstm : of_gru)[i]), width, 1);
  return fb_sym_concat (all->model, gates, count, 0);
}

static FbCellKind
read_cell_kind (FbForeignOp *op, int n_directions)
{
  static const char *const usual[] = { [FB_CELL_TANH] = "Tanh",
                                       [FB_CELL_RELU] = "Relu",
                                       [FB_CELL_GRU] = "Sigmoid Tanh",
                                       [FB_CELL_LSTM] = "Sigmoid Tanh Tanh" };
  const char *written = fb_foreign_text (op, "activations", NULL);
  FbCellKind kind = g_str_equal (op->rule->name, "LSTM")  ? FB_CELL_LSTM
                    : g_str_equal (op->rule->name, "GRU") ? FB_CELL_GRU
                    : written && *written == 'R'          ? FB_CELL_RELU
                                                          : FB_CELL_TANH;
  g_autofree char *expected =
    g_strjoin (" ", usual[kind], n_directions == 2 ? usual[kind] : NULL, NULL);

  if ((written && !g_str_equal (written, expected)) || fb_foreign_int (op, "input_forget", 0))
    fb_model_refuse (op->model, "its gates are not the usual ones");
  return kind;
}

static FbSym *
read_state (FbForeignOp *op, const char *name, gboolean batch_first, const FbSymInt *direction)
{
  FbSym *all = fb_foreign_find (op, name);

  return all ? fb_sym_pick (all, batch_first, direction) : NULL;
}

static void
recur (FbForeignOp *op)
{
  FbModel *model = op->model;
  int direction = fb_foreign_choice (op, "direction", "forward reverse bidirectional"),
      count = direction == 2 ? 2 : 1;
  gboolean batch_first = fb_foreign_int (op, "layout", 0) != 0;
  FbSym *x = batch_first ? fb_sym_swap (op->x, 0, 1) : op->x, *results[3][2];
  FbSym *lengths = fb_foreign_find (op, "sequence_lens"), *biases = fb_foreign_find (op, "b");
  FbSym *length = lengths ? fb_sym_uniform (lengths) : NULL;
  FbCellKind kind = read_cell_kind (op, count);

  fb_foreign_ignore (op, "hidden_size");
  if (lengths && !(length && length->cells && length->cells[0] == x->shape.at[0]))
    fb_model_refuse (model, "its sequences may differ in length");
  for (int i = 0; i < count; i++) {
    const FbSymInt *which = fb_model_size (model, i);
    FbRecurrence cell = { kind,
                          order_gates (fb_sym_pick (fb_foreign_term (op, "w"), 0, which), kind),
                          order_gates (fb_sym_pick (fb_foreign_term (op, "r"), 0, which), kind),
                          .resets_first = !fb_foreign_int (op, "linear_before_reset", 0),
                          .backwards = direction == 1 || i == 1,
                          .h = read_state (op, "h", batch_first, which),
                          .c = read_state (op, "c", batch_first, which) };
    const FbSymInt *rows = cell.w->shape.at[0];

    if (biases) {
      cell.w_bias =
        order_gates (fb_sym_narrow (fb_sym_pick (biases, 0, which), 0, model->zero, rows, 1), kind);
      cell.r_bias =
        order_gates (fb_sym_narrow (fb_sym_pick (biases, 0, which), 0, rows, rows, 1), kind);
    }
    results[0][i] = fb_sym_recur (x, &cell);
    results[1][i] = cell.h;
    results[2][i] = cell.c;
  }

  FbSym *y = fb_sym_stack (model, results[0], count, 1);
  fb_foreign_give (op, batch_first ? fb_sym_move_axis (y, 2, 0) : y);
  for (int i = 1; i < 3; i++)
    fb_foreign_give (op, fb_sym_stack (model, results[i], count, batch_first));
}

const FbForeignRule fb_onnx_layers[] = {
  { "LayerNormalization", norm_rows, "layer_norm", "x scale bias" },
  { "RMSNormalization SimplifiedLayerNormalization", norm_rows, "rms_norm", "x scale" },
  { "com.microsoft.SkipLayerNormalization", add_and_norm, "layer_norm",
    "x skip scale bias offset" },
  { "com.microsoft.SkipSimplifiedLayerNormalization", add_and_norm, "rms_norm",
    "x skip scale offset" },
  { "GroupNormalization InstanceNormalization", norm_groups, NULL, "x scale bias" },
  { "BatchNormalization", batch_norm, NULL, "x scale bias mean var" },
  { "MeanVarianceNormalization", standardise },
  { "LpNormalization", normalise },
  { "LRN", norm_locally },
  { "LSTM", recur, NULL, "x w r b sequence_lens h c peepholes" },
  { "GRU", recur, NULL, "x w r b sequence_lens h" },
  { "RNN", recur, NULL, "x w r b sequence_lens h" },
  { NULL },
};

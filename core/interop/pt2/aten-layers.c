/* PyTorch's linear layers, norms, attention and recurrent layers. */
#include "interop/pt2/private.h"

#include <math.h>

static void
linear (FbForeignOp *op)
{
  fb_foreign_give (
    op, fb_sym_linear (op->x, fb_foreign_term (op, "weight"), fb_foreign_find (op, "bias")));
}

static void
bilinear (FbForeignOp *op)
{
  FbSym *operands[] = { fb_foreign_term (op, "input1"), fb_foreign_term (op, "weight"),
                        fb_foreign_term (op, "input2") };

  fb_foreign_set (
    op, (FbForeignArg){ "product", fb_sym_einsum (op->model, "...i,oij,...j->...o", operands, 3) });
  fb_foreign_give (op, fb_foreign_compute (op, "product + bias?0"));
}

static void
norm_rows (FbForeignOp *op)
{
  gboolean is_rms = g_str_equal (op->rule->text, "rms_norm");
  double usual = is_rms ? fb_dtype_epsilon (op->x->dtype == FB_F64 ? FB_F64 : FB_F32) : 1e-5;

  fb_foreign_ignore (op, "cudnn_enable");
  fb_foreign_give (op, fb_sym_norm (op->rule->text, op->x,
                                    -fb_foreign_shape (op, "normalized_shape").rank,
                                    fb_foreign_find (op, "weight"), fb_foreign_find (op, "bias"),
                                    fb_foreign_real (op, "eps", usual)));
}

static void
group_norm (FbForeignOp *op)
{
  fb_foreign_ignore (op, "cudnn_enabled N C HxW");
  fb_foreign_give (op,
                   fb_sym_group_norm (op->x, fb_foreign_shape (op, "num_groups group").at[0],
                                      fb_foreign_find (op, "weight"), fb_foreign_find (op, "bias"),
                                      fb_foreign_real (op, "eps", 1e-5)));
}

/* The text is set for instance_norm. */
static void
batch_norm (FbForeignOp *op)
{
  FbSym *x = op->x, *scale = fb_foreign_find (op, "weight"), *bias = fb_foreign_find (op, "bias");
  FbSym *mean = fb_foreign_find (op, "running_mean"), *var = fb_foreign_find (op, "running_var");
  double epsilon = fb_foreign_real (op, "eps", 1e-5);
  guint others = FB_ALL_AXES (x) & ~2U;

  fb_foreign_ignore (op, "momentum cudnn_enabled");
  if (fb_foreign_int (op, "training use_input_stats", 0) || !mean || !var) {
    if (mean)
      fb_model_warn (op->model,
                     "A norm is in training mode: it uses each batch's own statistics, and keeps "
                     "none. Call model.eval() before the export for the stored ones.");
    if (op->rule->text) {
      fb_foreign_give (op, fb_sym_group_norm (x, x->shape.at[1], scale, bias, epsilon));
      return;
    }
    mean = fb_sym_reduce (x, "mean", others, FALSE);
    var = fb_sym_variance (x, others, FALSE, 0);
  }
  fb_foreign_give (op, fb_sym_batch_norm (x, mean, var, scale, bias, epsilon));
}

static void
weight_norm (FbForeignOp *op)
{
  FbSym *v = fb_foreign_term (op, "v");
  gint64 axis = fb_foreign_int (op, "dim", 0);
  guint kept = axis == -1 ? 0 : 1U << fb_model_axis (op->model, axis, v->shape.rank);

  fb_foreign_set (
    op, (FbForeignArg){ "norm", fb_sym_reduce (v, "norm2", FB_ALL_AXES (v) & ~kept, TRUE) });
  fb_foreign_give (op, fb_foreign_compute (op, "v * (g / norm)"));
}

static void
attend (FbForeignOp *op)
{
  FbAttentionParts parts = { fb_foreign_term (op, "query"), fb_foreign_term (op, "key"),
                             fb_foreign_term (op, "value") };
  FbSym *mask = fb_foreign_find (op, "attn_mask attn_bias");

  *(mask && mask->dtype == FB_BOOL ? &parts.mask : &parts.bias) = mask;
  parts.causal = fb_foreign_int (op, "is_causal", 0) != 0;
  parts.scale = fb_foreign_has (op, "scale")
                  ? fb_foreign_real (op, "scale", 1)
                  : 1 / sqrt ((double)fb_symint_fix (fb_sym_extent (parts.q, -1)));
  fb_foreign_ignore (op, "enable_gqa compute_log_sumexp return_debug_mask");
  if (fb_foreign_real (op, "dropout_p", 0) != 0)
    fb_model_refuse (op->model, "it is in training mode. Call model.eval() before the export");
  fb_foreign_give (op, fb_sym_attention (&parts));
}

static FbCellKind
get_cell_kind (const FbForeignOp *op)
{
  static const char kinds[] = {
    [FB_CELL_TANH] = 't', [FB_CELL_RELU] = 'r', [FB_CELL_GRU] = 'g', [FB_CELL_LSTM] = 'l'
  };
  FbCellKind kind = FB_CELL_TANH;

  while (kinds[kind] != op->rule->text[0])
    kind++;
  return kind;
}

static void
read_state (FbForeignOp *op, FbRecurrence *cell)
{
  GPtrArray *both = cell->kind == FB_CELL_LSTM ? fb_foreign_terms (op, "hx") : NULL;

  if (!both) {
    cell->h = cell->c = fb_foreign_term (op, "hx");
    return;
  }
  cell->h = both->len == 2 && both->pdata[0] ? both->pdata[0]
                                             : fb_model_refuse (op->model, "it lacks its state");
  cell->c = both->len == 2 && both->pdata[1] ? both->pdata[1]
                                             : fb_model_refuse (op->model, "it lacks its state");
}

static void
step_cell (FbForeignOp *op)
{
  FbRecurrence cell = { get_cell_kind (op), fb_foreign_term (op, "w_ih"),
                        fb_foreign_term (op, "w_hh"), fb_foreign_find (op, "b_ih"),
                        fb_foreign_find (op, "b_hh") };

  read_state (op, &cell);
  fb_sym_recur (fb_sym_unsqueeze (op->x, 0), &cell);
  fb_foreign_give (op, cell.h);
  fb_foreign_give (op, cell.c);
}

static void
recur (FbForeignOp *op)
{
  FbModel *model = op->model;
  GPtrArray *params = fb_foreign_terms (op, "params");
  FbRecurrence first = { get_cell_kind (op) };
  gint64 n_layers = fb_foreign_int (op, "num_layers", 1);
  int n_directions = fb_foreign_int (op, "bidirectional", 0) ? 2 : 1,
      n_plain = fb_foreign_int (op, "has_biases", 0) ? 4 : 2;
  int each =
    n_layers > 0 && n_layers <= params->len ? (int)(params->len / n_layers / n_directions) : 0;
  gboolean batch_first = fb_foreign_int (op, "batch_first", 0) != 0;
  g_autoptr (GPtrArray) last_h = g_ptr_array_new (), last_c = g_ptr_array_new ();
  FbSym *x = batch_first ? fb_sym_swap (op->x, 0, 1) : op->x, *forwards = NULL;

  read_state (op, &first);
  if (fb_foreign_int (op, "train", 0) && fb_foreign_real (op, "dropout", 0) != 0)
    fb_model_refuse (model, "it is in training mode. Call model.eval() before the export");
  if (each < n_plain || g_ptr_array_find (params, NULL, NULL))
    fb_model_refuse (model, "it lacks some of its weights");
  fb_foreign_ignore (op, "dropout");
  for (gint64 i = 0; !model->refusal && i < n_layers * n_directions; i++) {
    FbSym **w = (FbSym **)params->pdata + i * each;
    FbRecurrence cell = { first.kind,
                          w[0],
                          w[1],
                          n_plain == 4 ? w[2] : NULL,
                          n_plain == 4 ? w[3] : NULL,
                          each > n_plain ? w[n_plain] : NULL,
                          .backwards = i % n_directions == 1,
                          .h = fb_sym_pick (first.h, 0, fb_model_size (model, i)),
                          .c = fb_sym_pick (first.c, 0, fb_model_size (model, i)) };
    FbSym *y = fb_sym_recur (x, &cell);

    g_ptr_array_add (last_h, cell.h);
    g_ptr_array_add (last_c, cell.c);
    if (n_directions == 2 && !cell.backwards)
      forwards = y;
    else
      x = forwards ? fb_sym_join (forwards, y, -1) : y;
  }
  fb_foreign_give (op, batch_first ? fb_sym_swap (x, 0, 1) : x);
  fb_foreign_give (op, fb_sym_stack (model, (FbSym **)last_h->pdata, (int)last_h->len, 0));
  fb_foreign_give (op, fb_sym_stack (model, (FbSym **)last_c->pdata, (int)last_c->len, 0));
}

const FbForeignRule fb_aten_layers[] = {
  { "linear", linear },
  { "bilinear", bilinear },
  { "layer_norm native_layer_norm", norm_rows, "layer_norm" },
  { "rms_norm _fused_rms_norm", norm_rows, "rms_norm" },
  { "group_norm native_group_norm", group_norm },
  { "batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training "
    "_native_batch_norm_legit_functional _batch_norm_no_update",
    batch_norm },
  { "instance_norm", batch_norm, "of each image" },
  { "_weight_norm _weight_norm_interface", weight_norm },
  { "scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu "
    "_scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention "
    "fuseboard.attention",
    attend },
  { "lstm", recur, "lstm" },
  { "gru", recur, "gru" },
  { "rnn_tanh", recur, "tanh" },
  { "rnn_relu", recur, "relu" },
  { "lstm_cell", step_cell, "lstm" },
  { "gru_cell", step_cell, "gru" },
  { "rnn_tanh_cell", step_cell, "tanh" },
  { "rnn_relu_cell", step_cell, "relu" },
  { NULL },
};

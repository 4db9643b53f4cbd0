/* Recurrent layers, unrolled. */
#include "interop/model/build.h"

#define MAX_STEPS 2048

static FbSym *
get_gate (FbSym *all, int gate, const FbSymInt *width)
{
  return all ? fb_sym_narrow (all, -1, fb_symint_times (width, gate), width, 1) : NULL;
}

static FbSym *
step_lstm (FbRecurrence *cell, FbSym *gates, const FbSymInt *width)
{
  FbSym *fresh = fb_sym_binary ("mul", fb_sym_unary ("sigmoid", get_gate (gates, 0, width)),
                                fb_sym_unary ("tanh", get_gate (gates, 2, width)));
  FbSym *kept =
    fb_sym_binary ("mul", fb_sym_unary ("sigmoid", get_gate (gates, 1, width)), cell->c);

  cell->c = fb_sym_binary ("add", kept, fresh);

  FbSym *h = fb_sym_binary ("mul", fb_sym_unary ("sigmoid", get_gate (gates, 3, width)),
                            fb_sym_unary ("tanh", cell->c));
  return cell->projection ? fb_sym_linear (h, cell->projection, NULL) : h;
}

static FbSym *
step_gru (const FbRecurrence *cell, FbSym *of_x, FbSym *of_h, const FbSymInt *width)
{
  FbSym *gates = fb_sym_binary ("add", of_x, of_h);
  FbSym *reset = fb_sym_unary ("sigmoid", get_gate (gates, 0, width));
  FbSym *update = fb_sym_unary ("sigmoid", get_gate (gates, 1, width));
  FbSym *recalled =
    cell->resets_first
      ? fb_sym_linear (fb_sym_binary ("mul", reset, cell->h),
                       fb_sym_narrow (cell->r, 0, fb_symint_times (width, 2), width, 1),
                       get_gate (cell->r_bias, 2, width))
      : fb_sym_binary ("mul", reset, get_gate (of_h, 2, width));
  FbSym *fresh = fb_sym_unary ("tanh", fb_sym_binary ("add", get_gate (of_x, 2, width), recalled));

  return fb_sym_binary ("add", fresh,
                        fb_sym_binary ("mul", update, fb_sym_binary ("sub", cell->h, fresh)));
}

FbSym *
fb_sym_recur (FbSym *x, FbRecurrence *cell)
{
  FbModel *model = x->model;
  int n_gates = cell->kind == FB_CELL_LSTM ? 4 : cell->kind == FB_CELL_GRU ? 3 : 1;
  const FbSymInt *width = fb_symint_over (cell->w->shape.at[0], n_gates);
  gint64 n_steps = fb_symint_fix (x->shape.at[0]);
  FbSym *zero = fb_sym_whole (model, 0);

  if (!cell->h)
    cell->h = fb_sym_full (zero, x->dtype, FB_SHAPE (model, x->shape.at[1], cell->r->shape.at[1]));
  if (!cell->c)
    cell->c = fb_sym_full (zero, x->dtype, FB_SHAPE (model, x->shape.at[1], width));
  if (n_steps > MAX_STEPS)
    return fb_model_refuse (model, "it is unrolled, and may have at most %d steps", MAX_STEPS);

  g_autofree FbSym **states = g_new (FbSym *, n_steps + 1);
  FbSym *all = fb_sym_linear (x, cell->w, cell->w_bias);

  for (gint64 i = 0; i < n_steps; i++) {
    gint64 t = cell->backwards ? n_steps - 1 - i : i;
    FbSym *of_x = fb_sym_pick (all, 0, fb_model_size (model, t));
    FbSym *of_h = fb_sym_linear (cell->h, cell->r, cell->r_bias);

    if (cell->kind == FB_CELL_GRU)
      cell->h = step_gru (cell, of_x, of_h, width);
    else if (cell->kind == FB_CELL_LSTM)
      cell->h = step_lstm (cell, fb_sym_binary ("add", of_x, of_h), width);
    else
      cell->h = fb_sym_unary (cell->kind == FB_CELL_RELU ? "relu" : "tanh",
                              fb_sym_binary ("add", of_x, of_h));
    states[t] = cell->h;
  }
  return fb_sym_stack (model, states, (int)n_steps, 0);
}

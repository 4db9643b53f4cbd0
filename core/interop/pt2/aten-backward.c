/* The backward ops that PyTorch cannot spell out in others. Each is its forward op, whose name is
 * the rule's text, and a `grad` of that. Only what the gradient needs of the forward op runs. */
#include "interop/pt2/private.h"

/* Puts a wire of its own in place of the argument, and returns that. */
static FbSym *
isolate (FbForeignOp *op, const char *names, const char *name, gboolean may_copy)
{
  FbSym *own = fb_sym_isolate (fb_foreign_term (op, names), name, may_copy);

  fb_foreign_set (op, (FbForeignArg){ name, own });
  return own;
}

static FbSym *
run_forward (FbForeignOp *op)
{
  const FbForeignRule *own = op->rule;
  FbSym *y;

  op->rule = fb_pt2_find_rule (own->text);
  op->n_results = 1;
  if (!op->model->refusal)
    op->rule->translate (op);
  y = op->results->len > 0 ? op->results->pdata[0] : op->model->dummy;
  g_ptr_array_set_size (op->results, 0);
  op->rule = own;
  return y;
}

static void
convolution_backward (FbForeignOp *op)
{
  FbSym *dy = fb_foreign_term (op, "grad_output"), *x = isolate (op, "input", "x", FALSE),
        *w = isolate (op, "weight", "weight", FALSE), *y = run_forward (op);

  fb_foreign_ignore (op, "bias_sizes output_mask");
  fb_foreign_give (op, fb_sym_gradient (y, x, dy));
  fb_foreign_give (op, fb_sym_gradient (y, w, dy));
  fb_foreign_give (op, fb_sym_reduce (dy, "sum", FB_ALL_AXES (dy) & ~2U, FALSE));
}

static void
pool_backward (FbForeignOp *op)
{
  FbSym *dy = fb_foreign_term (op, "grad_output"), *x = isolate (op, "self", "x", FALSE);

  fb_foreign_ignore (op, "indices");
  fb_foreign_give (op, fb_sym_gradient (run_forward (op), x, dy));
}

static void
adaptive_pool_backward (FbForeignOp *op)
{
  FbSym *dy = fb_foreign_term (op, "grad_output"), *x = isolate (op, "self", "x", FALSE);

  fb_foreign_give (
    op, fb_sym_gradient (fb_sym_adaptive_pool (x, dy->shape.at, dy->shape.rank, FALSE), x, dy));
}

/* As app/python/fuseboard/backend/attention.py declares it. */
static void
attention_backward (FbForeignOp *op)
{
  static const char *const names[] = { "query", "key", "value", "attn_mask" };
  FbSym *dy = fb_foreign_term (op, "grad_output"), *operands[G_N_ELEMENTS (names)], *y;
  int count = fb_foreign_int (op, "by_mask", 0) ? 4 : 3;

  for (int i = 0; i < count; i++)
    operands[i] = isolate (op, names[i], names[i], i == 3);
  y = run_forward (op);
  for (int i = 0; i < count; i++)
    fb_foreign_give (op, fb_sym_gradient (y, operands[i], dy));
}

const FbForeignRule fb_aten_backward[] = {
  { "convolution_backward", convolution_backward, "convolution" },
  { "avg_pool2d_backward avg_pool3d_backward", pool_backward, "avg_pool2d" },
  { "max_pool2d_with_indices_backward max_pool3d_with_indices_backward", pool_backward,
    "max_pool2d" },
  { "_adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward", adaptive_pool_backward },
  { "fuseboard.attention_backward", attention_backward, "fuseboard.attention" },
  { NULL },
};

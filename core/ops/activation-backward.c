#include "ir/gradient.h"
#include "ops/call.h"

enum { X, DY };

static gboolean
backward_infer (FbCall *call)
{
  FbType dx = *fb_in (call, X);

  dx.dtype = fb_dtype_real (fb_call_promote (call, X, DY));
  return fb_need_shape (call, DY, &dx, "x") && fb_give_like (call, 0, &dx, fb_in (call, X));
}

static void
backward_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  static const FbFunction functions[] = {
    FB_FN_RELU,    FB_FN_GELU, FB_FN_GELU_TANH, FB_FN_SILU,
    FB_FN_SIGMOID, FB_FN_TANH, FB_FN_ELU,       FB_FN_SOFTPLUS
  };
  FbFunction fn = functions[fb_arg (call, "function")->whole];
  const char *first = fn == FB_FN_RELU       ? "slope"
                      : fn == FB_FN_ELU      ? "alpha"
                      : fn == FB_FN_SOFTPLUS ? "beta"
                                             : NULL;
  FbValue *x = fb_dtype_is_float (in[X]->type.dtype)
                 ? in[X]
                 : fb_convert (b, in[X], fb_dtype_arithmetic (call->out[0].type.dtype), FALSE);
  FbValue *y = fb_activation (b, fn, x, first ? fb_arg (call, first)->real : 0,
                              fn == FB_FN_RELU ? fb_arg (call, "max")->real : 0);

  fb_pointwise_gradients (b, y->prim, &in[DY], out);
}

const FbOp fb_op_activation_backward = {
  .name = "activation_backward",
  .category = "Gradients",
  .summary = "The gradient of an activation's input.",
  .formula = "dx = dy · function′(x)",
  .keywords = "RELU_BWD GELU_BWD SWISH_BWD SIGMOID_BWD TANH_BWD ELU_BWD SOFTPLUS_BWD derivative",
  .inputs = FB_PORTS ({ "x", "The activation's input." }, { "dy", "The gradient of its result." }),
  .outputs = FB_PORTS ({ "dx", "Like x." }),
  .attrs =
    FB_ATTRS ({ "function", FB_ATTR_CHOICE, "The activation's op.", "\"relu\"", .shown = TRUE,
                .choices = FB_CHOICES ("relu", "gelu", "gelu_tanh", "silu", "sigmoid", "tanh",
                                       "elu", "softplus") },
              { "slope", FB_ATTR_REAL, "As in relu.", "0", .shown = TRUE },
              { "max", FB_ATTR_REAL, "As in relu.", "\"inf\"", .shown = TRUE },
              { "alpha", FB_ATTR_REAL, "As in elu.", "1", .shown = TRUE },
              { "beta", FB_ATTR_REAL, "As in softplus.", "1", .shown = TRUE }, FB_DTYPE_ATTR),
  .infer = backward_infer,
  .expand = backward_expand,
};

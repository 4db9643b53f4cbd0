#include "ir/gradient.h"
#include "ops/call.h"

enum { Y = FB_GRAD_Y, X = FB_GRAD_X, DY = FB_GRAD_DY };

static gboolean
grad_infer (FbCall *call)
{
  FbType dx = *fb_in (call, X);

  for (int slot = Y; slot <= X; slot++)
    if (!fb_dtype_is_float (fb_in (call, slot)->dtype))
      return fb_refuse_input (call, slot, "Wire a float tensor to it.",
                              "%s is %s, but only floats have gradients.", fb_say_port (call, slot),
                              fb_dtype_name (fb_in (call, slot)->dtype));
  return fb_need_fit (call, DY, fb_in (call, Y), "y") && fb_give_like (call, 0, &dx, &dx);
}

static void
grad_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  *out = fb_gradient (b, in[Y], in[X], in[DY]);
}

const FbOp fb_op_grad = {
  .name = "grad",
  .category = "Gradients",
  .summary = "The gradient of y by x, from a backward pass that nobody has to draw.",
  .formula = "dx = Σ dy · ∂y/∂x",
  .help =
    "All grad nodes with the same y and dy share one backward pass. It gives zeros if y does "
    "not depend on x. Rounding to a float dtype, and quantize followed by dequantize, pass the "
    "gradient straight through.",
  .keywords = "gradient backward backprop autograd derivative vjp train",
  .inputs = FB_PORTS ({ "y", "What is differentiated, such as a loss." },
                      { "x", "Any float wire: an input, a weight or an intermediate." },
                      { "dy", "Broadcasts to y; ones if absent.", .optional = TRUE }),
  .outputs = FB_PORTS ({ "dx", "In the dtype, shape and axis order of x." }),
  .attrs = (const FbAttr[]){ { NULL } },
  .bypass = X,
  .may_lack_gradient = TRUE,
  .takes_storage = TRUE,
  .infer = grad_infer,
  .expand = grad_expand,
};

static gboolean
detach_infer (FbCall *call)
{
  call->out[0].type = *fb_in (call, 0);
  return TRUE;
}

static void
detach_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  *out = fb_set_surrogate (b, fb_reshape (b, in[0], in[0]->type.rank, in[0]->type.shape), NULL);
}

const FbOp fb_op_detach = {
  .name = "detach",
  .category = "Gradients",
  .summary = "Hands its input on, and lets no gradient back.",
  .formula = "y = x, with ∂y/∂x = 0",
  .help = "x + detach(round(x) − x) rounds, and passes the gradient straight through.",
  .keywords = "stop_gradient no_grad freeze straight-through",
  .inputs = FB_PORTS ({ "x", "Any tensor." }),
  .outputs = FB_PORTS ({ "y", "A view of x." }),
  .attrs = (const FbAttr[]){ { NULL } },
  .takes_storage = TRUE,
  .infer = detach_infer,
  .expand = detach_expand,
};

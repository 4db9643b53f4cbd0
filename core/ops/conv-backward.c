#include "ir/backward.h"
#include "ops/window.h"

enum { X, DY };

static gboolean
read_window (FbCall *call, FbStencil *window)
{
  *window = (FbStencil){ 0 };
  return fb_read_spatial_wholes (call, "filter", NULL, TRUE, window->size)
         && fb_read_conv_window (call, window);
}

static gboolean
check_extents (FbCall *call, const FbStencil *window)
{
  const FbType *x = fb_in (call, X), *dy = fb_in (call, DY);

  if (x->shape[0] != dy->shape[0])
    return fb_refuse_input (call, DY, "Give them the same N.",
                            "%s and %s, but their batches must match.", fb_say_input (call, X),
                            fb_say_input (call, DY));
  for (int i = 0; i < x->rank - 2; i++) {
    __int128 room = x->shape[2 + i] + window->pre[i] + window->post[i]
                    - ((__int128)(window->size[i] - 1) * window->dilation[i] + 1);
    gint64 extent = room < 0 ? 0 : 1 + (gint64)room / window->stride[i];

    if (extent != dy->shape[2 + i])
      return fb_refuse_input (call, DY,
                              "Give it the filter, stride, dilation and padding of the conv.",
                              "%s and %s, but such a conv gives %" PRId64 " cells on axis %d.",
                              fb_say_input (call, X), fb_say_input (call, DY), extent, 2 + i);
  }
  return TRUE;
}

static gboolean
weights_infer (FbCall *call)
{
  const FbType *x = fb_in (call, X), *dy = fb_in (call, DY);
  gint64 groups = fb_arg (call, "groups")->whole;
  FbStencil window;
  FbType dw = *x;

  if (!fb_need_image (call) || !fb_need_rank (call, DY, x->rank, x->rank, "of the rank of x")
      || !fb_need_at_least (call, "groups", 1) || !read_window (call, &window)
      || !check_extents (call, &window))
    return FALSE;
  if (x->shape[1] % groups != 0 || dy->shape[1] % groups != 0)
    return fb_refuse_attr (call, "groups", "Choose a divisor of both.",
                           "groups is %" PRId64 ", but x has %" PRId64 " channels and dy %" PRId64
                           ".",
                           groups, x->shape[1], dy->shape[1]);
  dw.dtype = fb_dtype_real (fb_call_promote (call, X, DY));
  dw.shape[0] = dy->shape[1];
  dw.shape[1] /= groups;
  memcpy (dw.shape + 2, window.size, (x->rank - 2) * sizeof *dw.shape);
  return fb_give_like (call, 0, &dw, x);
}

static void
weights_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  FbStencil window;

  read_window (call, &window);
  *out = fb_conv_weights (b, in[X], in[DY], &window, fb_arg (call, "groups")->whole);
}

const FbOp fb_op_conv_backward_weights = {
  .name = "conv_backward_weights",
  .category = "Gradients",
  .summary = "The gradient of a convolution's filters.",
  .formula = "dw[k, c, t] = Σ x[n, c, o · stride − pre_padding + t · dilation] · dy[n, k, o]",
  .help = "The attributes are those of the conv. The gradient of its x is conv_transpose.",
  .keywords = "conv_wgrad conv2d_weight ConvolutionBackwardFilter bprop gradient",
  .inputs = FB_PORTS ({ "x", "[N, C, …]" }, { "dy", "[N, K, …]: the gradient of the conv's y." }),
  .outputs = FB_PORTS ({ "dw", "[K, C / groups, …], laid out like x." }),
  .attrs = FB_ATTRS (
    { "filter", FB_ATTR_WHOLES, "The filter's size.", .required = TRUE, .shown = TRUE },
    { "stride", FB_ATTR_WHOLES, "The step in x between neighbours in dy.", "1", .shown = TRUE },
    FB_DILATION_ATTR, FB_PADDING_ATTRS (FB_ATTR_WHOLES), FB_GROUPS_ATTR, FB_DTYPE_ATTR),
  .starter = "{\"filter\": 3}",
  .infer = weights_infer,
  .expand = weights_expand,
};

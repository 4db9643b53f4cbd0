/* An op's variant says whether it is transposed. */
#include "ops/window.h"

enum { X, W, BIAS };

typedef struct {
  FbStencil window;
  gint64 groups;
  FbType y;
} Conv;

static gboolean
read_channels (FbCall *call, Conv *conv)
{
  const gint64 *x = fb_in (call, X)->shape, *w = fb_in (call, W)->shape;

  conv->groups = x[1] / w[1];
  conv->y.shape[1] = w[0];
  if (x[1] % w[1] != 0)
    return fb_refuse_input (
      call, W, "x is [N, C, …] and w is [K, C / groups, …], whatever their layouts.",
      "%s and %s, but w's %" PRId64 " channels do not divide x's %" PRId64 ".",
      fb_say_input (call, X), fb_say_input (call, W), w[1], x[1]);
  if (w[0] % conv->groups != 0)
    return fb_refuse_input (call, W, "Each group needs as many filters as the others.",
                            "%s and %s, which makes %" PRId64 " groups for %" PRId64 " filters.",
                            fb_say_input (call, X), fb_say_input (call, W), conv->groups, w[0]);
  return TRUE;
}

static gboolean
read_transposed_channels (FbCall *call, Conv *conv)
{
  const gint64 *x = fb_in (call, X)->shape, *w = fb_in (call, W)->shape;

  conv->groups = fb_arg (call, "groups")->whole;
  if (!fb_need_at_least (call, "groups", 1))
    return FALSE;
  if (x[1] != w[0])
    return fb_refuse_input (call, W, "Here w is [C, K / groups, …].",
                            "%s and %s, but w's first axis must equal x's channels.",
                            fb_say_input (call, X), fb_say_input (call, W));
  if (x[1] % conv->groups != 0)
    return fb_refuse_attr (call, "groups", "Choose a divisor.",
                           "groups is %" PRId64 ", which does not divide x's %" PRId64 " channels.",
                           conv->groups, x[1]);
  conv->y.shape[1] = w[1] * conv->groups;
  return TRUE;
}

static gboolean
read_extents (FbCall *call, Conv *conv)
{
  const FbType *x = fb_in (call, X);
  FbStencil *window = &conv->window;
  gboolean transposed = call->node->op->variant;
  gint64 extra[FB_MAX_SPATIAL] = { 0 };

  if (transposed && !fb_read_spatial_wholes (call, "output_padding", NULL, FALSE, extra))
    return FALSE;
  for (int i = 0; i < x->rank - 2; i++) {
    window->size[i] = fb_in (call, W)->shape[2 + i];
    __int128 reach = (__int128)(window->size[i] - 1) * window->dilation[i] + 1;
    gint64 in = x->shape[2 + i], padding = window->pre[i] + window->post[i];
    __int128 full = (__int128)(in - 1) * window->stride[i] + reach + extra[i];

    if ((transposed ? full : reach) > 4 * FB_MAX_ELEMENTS)
      return fb_refuse (call, "Lower the stride or the dilation.",
                        "the filter would reach over more than 2^40 cells of axis %d.", 2 + i);
    if (transposed && full <= padding)
      return fb_refuse (call, "Pad less.",
                        "axis %d would have %" PRId64 " cells, and the padding takes off %" PRId64
                        ".",
                        2 + i, (gint64)full, padding);
    if (!transposed && reach > in + padding)
      return fb_refuse_input (call, W, "Add padding, or use a smaller filter.",
                              "the filter spans %" PRId64 " cells of axis %d, but %s, which has "
                              "%" PRId64 " with its padding.",
                              (gint64)reach, 2 + i, fb_say_input (call, X), in + padding);
    conv->y.shape[2 + i] =
      (gint64)(transposed ? full - padding : 1 + (in + padding - reach) / window->stride[i]);
  }
  return TRUE;
}

static gboolean
read_conv (FbCall *call, Conv *conv)
{
  *conv = (Conv){ .y = *fb_in (call, X) };
  conv->y.dtype = fb_dtype_product (fb_call_promote (call, X, BIAS));
  return fb_need_image (call)
         && fb_need_rank (call, W, conv->y.rank, conv->y.rank, "of the rank of x")
         && (call->node->op->variant ? read_transposed_channels : read_channels) (call, conv)
         && fb_read_conv_window (call, &conv->window) && read_extents (call, conv)
         && fb_need_vector (call, BIAS, conv->y.shape[1], "channel of y");
}

static gboolean
conv_infer (FbCall *call)
{
  Conv conv;

  return read_conv (call, &conv) && fb_give_like (call, 0, &conv.y, fb_in (call, X));
}

static void
conv_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  FbValue *bias = fb_along (b, in[BIAS], in[X]->type.rank, 1);
  Conv conv;

  read_conv (call, &conv);
  *out =
    fb_conv (b, in[X], in[W], &conv.window, conv.groups, call->node->op->variant, conv.y.shape);
  if (bias)
    *out = fb_binary (b, FB_FN_ADD, *out, bias);
}

static const FbPort outputs[] = { { "y", "[N, K, …], laid out like x." }, { NULL } };

const FbOp fb_op_conv = {
  .name = "conv",
  .category = "Convolution",
  .summary = "Slides filters over 1 to 3 spatial axes.",
  .formula =
    "y[n, k, o] = Σ x[n, c, o · stride − pre_padding + t · dilation] · w[k, c, t] + bias[k]",
  .help = "The filter is not flipped, as in PyTorch. The shapes give the number of groups. The "
          "stride, the dilation and the paddings take an entry for each spatial axis, or one value "
          "for all.",
  .keywords = "conv1d conv2d conv3d convolution conv_fprop depthwise filter",
  .inputs = FB_PORTS ({ "x", "[N, C, …]" }, { "w", "[K, C / groups, …]" },
                      { "bias", "[K]", .optional = TRUE }),
  .outputs = outputs,
  .attrs = FB_ATTRS (
    { "stride", FB_ATTR_WHOLES, "The step in x between neighbouring outputs.", "1", .shown = TRUE },
    FB_DILATION_ATTR, FB_PADDING_ATTRS (FB_ATTR_WHOLES), FB_DTYPE_ATTR),
  .infer = conv_infer,
  .expand = conv_expand,
};

const FbOp fb_op_conv_transpose = {
  .name = "conv_transpose",
  .category = "Convolution",
  .summary = "Spreads each cell through filters: the gradient of conv's input.",
  .formula = "y[n, k, i · stride − pre_padding + t · dilation] += x[n, c, i] · w[c, k, t]",
  .help = "The attributes are those of the conv that it reverses, so padding takes cells off y. An "
          "extent is (in − 1) · stride + (filter − 1) · dilation + 1 − pre_padding − post_padding "
          "+ output_padding.",
  .keywords = "ConvTranspose2d deconvolution conv_dgrad upconv",
  .inputs = FB_PORTS ({ "x", "[N, C, …]" }, { "w", "[C, K / groups, …]" },
                      { "bias", "[K]", .optional = TRUE }),
  .outputs = outputs,
  .attrs = FB_ATTRS (
    { "stride", FB_ATTR_WHOLES, "The step in y between neighbouring inputs.", "1", .shown = TRUE },
    FB_DILATION_ATTR, FB_PADDING_ATTRS (FB_ATTR_WHOLES),
    { "output_padding", FB_ATTR_WHOLES, "Cells added to the end of each axis of y.", "0" },
    FB_GROUPS_ATTR, FB_DTYPE_ATTR),
  .variant = TRUE,
  .infer = conv_infer,
  .expand = conv_expand,
};

/* The norms' gradients from saved statistics. An op's variant says which norm it is. */
#include "ir/backward.h"
#include "ops/call.h"

enum { RMS, LAYER, BATCH };

typedef struct {
  int mean, inv_std, scale; /* their slots; RMS norm has no mean */
  FbParams params;
  FbType stats; /* the shape of x, with the extent 1 along its rows */
} Norm;

enum { X, DY };

static Norm
describe (const FbCall *call, guint axes)
{
  int kind = call->node->op->variant, first = kind == RMS ? DY : DY + 1;
  Norm n = { kind == RMS ? -1 : first,
             first + 1,
             first + 2,
             { .row = { axes, .centered = kind != RMS, .per_channel = kind == BATCH } },
             *fb_in (call, X) };

  for (int axis = 0; axis < n.stats.rank; axis++)
    n.stats.shape[axis] = axes >> axis & 1 ? 1 : n.stats.shape[axis];
  return n;
}

static Norm
read_norm (const FbCall *call)
{
  guint all = (1U << fb_in (call, X)->rank) - 1;

  return describe (call, call->node->op->variant == BATCH ? all & ~2U
                                                          : all + 1 - (1U << fb_call_axis (call)));
}

static gboolean
need_one_per_row (FbCall *call, int slot, const Norm *n)
{
  return slot < 0 || fb_type_count (fb_in (call, slot)) == fb_type_count (&n->stats)
         || fb_refuse_input (
           call, slot, fb_say (call, "Give it the shape %s.", fb_say_shape (call, &n->stats)),
           "%s and %s, but there must be one for each %s.", fb_say_input (call, X),
           fb_say_input (call, slot), n->params.row.per_channel ? "channel" : "row");
}

static gboolean
give_like_input (FbCall *call, int output, int slot)
{
  const FbType *x = fb_in (call, slot);
  FbType gradient;

  if (!x)
    return TRUE;
  gradient = *x;
  gradient.dtype = fb_dtype_real (fb_call_promote (call, slot, slot));
  return fb_give_like (call, output, &gradient, x);
}

static gboolean
backward_infer (FbCall *call)
{
  const FbType *x = fb_in (call, X);
  gboolean is_batch = call->node->op->variant == BATCH;
  int axis;

  if (is_batch ? !fb_need_rank (call, X, 2, FB_MAX_RANK, "[N, C, …]")
               : !fb_need_axis (call, "axis", fb_arg (call, "axis")->whole, &axis))
    return FALSE;

  Norm n = read_norm (call);
  return fb_need_shape (call, DY, x, "x") && need_one_per_row (call, n.mean, &n)
         && need_one_per_row (call, n.inv_std, &n)
         && (is_batch ? fb_need_vector (call, n.scale, x->shape[1], "channel of x")
                      : fb_need_fit (call, n.scale, x, "x"))
         && give_like_input (call, FB_NORM_X, X) && give_like_input (call, FB_NORM_SCALE, n.scale)
         && give_like_input (call, FB_NORM_BIAS, n.scale);
}

static void
backward_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  Norm n = read_norm (call);
  FbValue *scale = in[n.scale];
  FbValue *operands[] = {
    in[X],
    n.params.row.per_channel ? fb_along (b, scale, n.stats.rank, 1) : scale,
    in[DY],
    n.mean < 0 ? NULL : fb_shaped (b, in[n.mean], n.stats.rank, n.stats.shape),
    fb_shaped (b, in[n.inv_std], n.stats.rank, n.stats.shape),
  };
  FbPrim *prim = fb_norm_backward (b, operands, &n.params);

  out[FB_NORM_X] = prim->outputs[FB_NORM_X];
  for (int slot = FB_NORM_SCALE; scale && slot <= FB_NORM_BIAS; slot++)
    out[slot] =
      fb_shaped (b, fb_convert (b, prim->outputs[slot], call->out[slot].type.dtype, FALSE),
                 scale->type.rank, scale->type.shape);
}

#define FORMULA(centring, means)                                                                   \
  "n = " centring " · inv_std\ng = dy · scale\ndx = (g − " means "n · mean(g · n)) · inv_std\n" \
  "dscale = Σ dy · n\ndbias = Σ dy"
#define DY_PORT                                                                                    \
  {                                                                                                \
    "dy", "The gradient of the norm's y."                                                          \
  }
#define ROW_PORTS                                                                                  \
  { "inv_std", "1 / √(var + epsilon) of each row, which cuDNN calls inv_variance." },              \
  {                                                                                                \
    "scale", "Broadcasts to x; 1 if absent.", .optional = TRUE                                     \
  }

static const FbPort outputs[] = { { "dx", "Like x." },
                                  { "dscale", "Like scale, if that is wired." },
                                  { "dbias", "Likewise." },
                                  { NULL } };
static const FbAttr row_attrs[] = {
  { "axis", FB_ATTR_AXIS, "A row is this axis and all after it.", "-1", .shown = TRUE },
  FB_DTYPE_ATTR,
  { NULL },
};

const FbOp fb_op_layer_norm_backward = {
  .name = "layer_norm_backward",
  .category = "Gradients",
  .summary = "The gradients of layer_norm, from its rows' statistics.",
  .formula = FORMULA ("(x − mean)", "mean(g) − "),
  .keywords = "LAYER_NORM_BPROP layernorm_backward instancenorm_backward gradient",
  .inputs = FB_PORTS ({ "x", "Any tensor." }, DY_PORT, { "mean", "Of each row." }, ROW_PORTS),
  .outputs = outputs,
  .attrs = row_attrs,
  .variant = LAYER,
  .may_lack_gradient = TRUE,
  .infer = backward_infer,
  .expand = backward_expand,
};

const FbOp fb_op_rms_norm_backward = {
  .name = "rms_norm_backward",
  .category = "Gradients",
  .summary = "The gradients of rms_norm, from its rows' statistics.",
  .formula = FORMULA ("x", ""),
  .help = "Here var is the mean of x².",
  .keywords = "RMS_NORM_BPROP rmsnorm_backward gradient",
  .inputs = FB_PORTS ({ "x", "Any tensor." }, DY_PORT, ROW_PORTS),
  .outputs = outputs,
  .attrs = row_attrs,
  .variant = RMS,
  .may_lack_gradient = TRUE,
  .infer = backward_infer,
  .expand = backward_expand,
};

const FbOp fb_op_batch_norm_backward = {
  .name = "batch_norm_backward",
  .category = "Gradients",
  .summary = "The gradients of batch_norm in training, from the batch's statistics.",
  .formula = FORMULA ("(x − mean)", "mean(g) − "),
  .keywords = "DBN batchnorm_backward gradient",
  .inputs =
    FB_PORTS ({ "x", "[N, C, …]" }, DY_PORT, { "mean", "[C], as batch_norm gives it." },
              { "inv_std", "Likewise." }, { "scale", "[C]; 1 if absent.", .optional = TRUE }),
  .outputs = outputs,
  .attrs = FB_ATTRS (FB_DTYPE_ATTR),
  .variant = BATCH,
  .may_lack_gradient = TRUE,
  .infer = backward_infer,
  .expand = backward_expand,
};

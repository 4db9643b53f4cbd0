/* Ops that depend on the order along an axis. */
#include "ops/call.h"

static gboolean
cumsum_infer (FbCall *call)
{
  FbType y = *fb_in (call, 0);
  int axis;

  y.dtype = fb_dtype_is_float (y.dtype) ? fb_call_promote (call, 0, 0) : FB_I64;
  return fb_need_axis (call, "axis", fb_arg (call, "axis")->whole, &axis)
         && fb_give_like (call, 0, &y, &y);
}

static void
cumsum_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  *out = fb_scan (b, in[0], fb_call_axis (call));
}

const FbOp fb_op_cumsum = {
  .name = "cumsum",
  .category = "Norms and sums",
  .summary = "Gives the running total along an axis.",
  .formula = "y[…, i, …] = x[…, 0, …] + … + x[…, i, …]",
  .keywords = "cumulative prefix_sum scan top_p offsets",
  .inputs = FB_PORTS ({ "x", "Any tensor." }),
  .outputs = FB_PORTS ({ "y", "In the shape and layout of x; i64 for integers." }),
  .attrs = FB_ATTRS ({ "axis", FB_ATTR_AXIS, "The axis to add along.", "-1", .shown = TRUE },
                     FB_DTYPE_ATTR),
  .infer = cumsum_infer,
  .expand = cumsum_expand,
};

enum { SORT, TOP_K };

static gboolean
sort_infer (FbCall *call)
{
  FbType y = *fb_in (call, 0), indices;
  int axis;

  if (!fb_need_axis (call, "axis", fb_arg (call, "axis")->whole, &axis)
      || !fb_need_countable (call, 0, axis))
    return FALSE;
  if (call->node->op->variant == TOP_K) {
    gint64 k = fb_arg (call, "k")->whole;

    if (!fb_need_at_least (call, "k", 1))
      return FALSE;
    if (k > y.shape[axis])
      return fb_refuse_attr (call, "k", "Choose fewer.",
                             "k is %" PRId64 ", but %s, with %" PRId64 " cells along axis %d.", k,
                             fb_say_input (call, 0), y.shape[axis], axis)
             || fb_offer_attr (call, "k", fb_json_int (y.shape[axis]));
    y.shape[axis] = k;
  }
  indices = y;
  indices.dtype = FB_I64;
  return fb_give (call, 0, &y) && fb_give (call, 1, &indices);
}

static void
sort_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  int axis = fb_call_axis (call);
  FbPrim *sort = fb_sort (b, in[0], axis, call->out[0].type.shape[axis],
                          call->node->op->variant == TOP_K || fb_arg (call, "descending")->whole);

  memcpy (out, sort->outputs, sort->n_outputs * sizeof *out);
}

#define SORT_AXIS_ATTR                                                                             \
  {                                                                                                \
    "axis", FB_ATTR_AXIS, "The axis whose cells are compared.", "-1", .shown = TRUE                \
  }
#define TIES "Equal values keep their order, and NaN counts as the largest."

const FbOp fb_op_sort = {
  .name = "sort",
  .category = "Norms and sums",
  .summary = "Puts the values along an axis in order.",
  .help = TIES,
  .keywords = "argsort order rank stable",
  .inputs = FB_PORTS ({ "x", "Any tensor." }),
  .outputs =
    FB_PORTS ({ "y", "The values, in order." }, { "indices", "i64: where each was in x." }),
  .attrs = FB_ATTRS (
    SORT_AXIS_ATTR,
    { "descending", FB_ATTR_FLAG, "Whether the largest comes first.", "false", .shown = TRUE },
    FB_DTYPE_ATTR),
  .variant = SORT,
  .infer = sort_infer,
  .expand = sort_expand,
};

const FbOp fb_op_top_k = {
  .name = "top_k",
  .category = "Norms and sums",
  .summary = "Takes the k largest values along an axis.",
  .help = TIES,
  .keywords = "topk TopK best sampling",
  .inputs = FB_PORTS ({ "x", "Any tensor." }),
  .outputs = FB_PORTS ({ "y", "The values, falling, with k cells along the axis." },
                       { "indices", "i64: where each was in x." }),
  .attrs = FB_ATTRS ({ "k", FB_ATTR_WHOLE, "How many to take.", .required = TRUE, .shown = TRUE },
                     SORT_AXIS_ATTR, FB_DTYPE_ATTR),
  .starter = "{\"k\": 1}",
  .variant = TOP_K,
  .infer = sort_infer,
  .expand = sort_expand,
};

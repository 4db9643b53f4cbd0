#include "ops/call.h"

enum { CONSTANT, EDGE, REFLECT, WRAP };

typedef struct {
  gint64 before[FB_MAX_RANK], after[FB_MAX_RANK];
} Pads;

static gboolean
read_pads (FbCall *call, Pads *pads)
{
  JsonNode *json = fb_arg (call, "pads")->json;
  JsonArray *pairs = fb_json_as_array (json);
  int rank = fb_in (call, 0)->rank, axis = rank - (int)fb_json_length (pairs);
  g_autoptr (GError) error = NULL;
  gboolean are_pairs = pairs != NULL;

  *pads = (Pads){ 0 };
  FB_JSON_EACH (pair, pairs)
    are_pairs &= fb_json_length (fb_json_as_array (pair)) == 2;
  if (!are_pairs)
    return fb_refuse_attr (call, "pads", "For example: [[1, 1], [0, 2]].",
                           "pads is %s, but must hold [before, after] for each of the last axes.",
                           fb_keep (call, fb_json_excerpt (json)));
  if (axis < 0)
    return fb_refuse_attr (call, "pads", "Write at most one entry for each axis.",
                           "%s, but pads has %u entries.", fb_say_input (call, 0),
                           fb_json_length (pairs));
  FB_JSON_EACH (pair, pairs) {
    for (guint side = 0; side < 2; side++) {
      gint64 *pad = side ? &pads->after[axis] : &pads->before[axis];

      if (!fb_expr_read_whole (fb_json_at (fb_json_as_array (pair), side), call->node->dims, pad,
                               &error))
        return fb_refuse_value (call, "pads", error);
      if (*pad > G_MAXINT32 || *pad < -G_MAXINT32)
        return fb_refuse_attr (call, "pads", "Make it smaller.",
                               "pads has %" PRId64 ", which is past the limit of 2^31.", *pad);
    }
    axis++;
  }
  return TRUE;
}

static gboolean
pad_infer (FbCall *call)
{
  const FbType *x = fb_in (call, 0);
  gint64 mode = fb_arg (call, "mode")->whole;
  FbType y = *x;
  Pads pads;

  if (!read_pads (call, &pads))
    return FALSE;
  for (int axis = 0; axis < x->rank; axis++) {
    gint64 before = pads.before[axis], after = pads.after[axis];
    gint64 kept = x->shape[axis] + MIN (before, 0) + MIN (after, 0);
    gint64 most = mode == REFLECT ? x->shape[axis] - 1 : mode == WRAP ? kept : G_MAXINT64;

    if (kept < 1)
      return fb_refuse_attr (call, "pads", "A negative pad cuts cells off. Cut fewer.",
                             "%s, and the pads %" PRId64 " and %" PRId64
                             " leave nothing of axis %d.",
                             fb_say_input (call, 0), before, after, axis);
    if (MAX (before, after) > most)
      return fb_refuse_attr (call, "pads", "Pad by less, or in two steps.",
                             "%s, so axis %d can %s at most %" PRId64 " cells, not %" PRId64 ".",
                             fb_say_input (call, 0), axis, mode == WRAP ? "wrap" : "reflect", most,
                             MAX (before, after));
    y.shape[axis] += before + after;
  }
  return fb_give_like (call, 0, &y, x);
}

static FbValue *
pad_with (FbBuilder *b, FbValue *x, FbValue *value, int axis, gint64 before, gint64 after)
{
  FbType margin = x->type;
  FbValue *parts[3];
  int n = 0;

  margin.shape[axis] = before;
  if (before > 0)
    parts[n++] = fb_expand (b, value, margin.rank, margin.shape);
  parts[n++] = x;
  margin.shape[axis] = after;
  if (after > 0)
    parts[n++] = fb_expand (b, value, margin.rank, margin.shape);
  return fb_concat (b, parts, n, axis);
}

/* Where each of @padded cells lies among the @extent of x. A negative place counts from the end. */
static FbValue *
find_sources (FbBuilder *b, gint64 mode, gint64 extent, gint64 before, gint64 padded)
{
  FbType cells = FB_TYPE (FB_I32, padded);
  FbValue *last = fb_whole (b, FB_I64, extent - 1);
  FbValue *at = fb_binary (b, FB_FN_SUB, fb_index (b, &cells, 0), fb_whole (b, FB_I64, before));

  if (mode == EDGE)
    return fb_binary (b, FB_FN_MIN, fb_binary (b, FB_FN_MAX, at, fb_whole (b, FB_I64, 0)), last);
  if (mode == WRAP)
    return fb_binary (b, FB_FN_MOD, at, fb_whole (b, FB_I64, extent));

  FbValue *from_last = fb_binary (b, FB_FN_SUB, last, fb_unary (b, FB_FN_ABS, at));
  return fb_binary (b, FB_FN_SUB, last, fb_unary (b, FB_FN_ABS, from_last));
}

static void
pad_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  gint64 mode = fb_arg (call, "mode")->whole;
  FbDtype dtype = in[0]->type.dtype;
  FbValue *y = in[0];
  Pads pads;

  read_pads (call, &pads);
  for (int axis = 0; axis < y->type.rank; axis++) {
    gint64 before = pads.before[axis], after = pads.after[axis];
    gint64 padded = call->out[0].type.shape[axis];

    /* A reflection may reach into what is cut off at the other end. */
    if (MIN (before, after) < 0 && mode != REFLECT) {
      y = fb_narrow (b, y, axis, MAX (-before, 0), 1, padded - MAX (before, 0) - MAX (after, 0));
      before = MAX (before, 0);
      after = MAX (after, 0);
    }
    if (before == 0 && after == 0)
      continue;
    if (mode == CONSTANT)
      y = pad_with (b, y, fb_real (b, dtype, fb_arg (call, "value")->real), axis, before, after);
    else
      y = fb_gather (b, y, find_sources (b, mode, y->type.shape[axis], before, padded), axis,
                     FB_INDICES_VALID);
    y = fb_convert (b, y, dtype, FALSE);
  }
  *out = y->base == y && y != in[0] ? y : fb_unary (b, FB_FN_IDENTITY, y);
}

const FbOp fb_op_pad = {
  .name = "pad",
  .category = "Shape and type",
  .summary = "Adds cells before and after the last axes.",
  .formula = "constant: v v | 1 2 3 | v v\n"
             "edge: 1 1 | 1 2 3 | 3 3\n"
             "reflect: 3 2 | 1 2 3 | 2 1\n"
             "wrap: 2 3 | 1 2 3 | 1 2",
  .help = "A negative pad cuts cells off. An axis reflects or wraps at most once.",
  .keywords = "padding border replicate circular ZeroPad2d ReflectionPad2d",
  .inputs = FB_PORTS ({ "x", "Any tensor." }),
  .outputs = FB_PORTS ({ "y", "In the dtype and layout of x." }),
  .attrs = FB_ATTRS (
    { "pads", FB_ATTR_VALUES, "[before, after] for each of the last axes, in axis order.",
      .required = TRUE, .shown = TRUE },
    { "mode", FB_ATTR_CHOICE, "What the new cells hold.", "\"constant\"", .shown = TRUE,
      .choices = FB_CHOICES ("constant", "edge", "reflect", "wrap") },
    { "value", FB_ATTR_REAL, "For constant: that value.", "0", .shown = TRUE }, FB_DTYPE_ATTR),
  .starter = "{\"pads\": [[1, 1]]}",
  .infer = pad_infer,
  .expand = pad_expand,
};

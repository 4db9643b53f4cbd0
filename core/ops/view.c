/* Ops whose result shares the memory of their input. */
#include "base/error.h"
#include "ops/call.h"

typedef struct {
  gint64 start[FB_MAX_RANK], step[FB_MAX_RANK];
  FbType type;
} Slice;

/* Leaves @value alone for a null or missing entry. */
static gboolean
read_bound (FbCall *call, JsonArray *range, guint index, gint64 *value)
{
  JsonNode *json = fb_json_at (range, index);
  g_autoptr (GError) error = NULL;

  return !json || JSON_NODE_HOLDS_NULL (json)
         || fb_expr_read_whole (json, call->node->dims, value, &error)
         || fb_refuse_value (call, "slices", error);
}

static gboolean
read_range (FbCall *call, JsonNode *json, int axis, Slice *slice)
{
  JsonArray *range = fb_json_as_array (json);
  gint64 extent = slice->type.shape[axis], start = 0, end = extent, step = 1;

  if (fb_json_length (range) < 2 || fb_json_length (range) > 3)
    return fb_refuse_attr (call, "slices", "For example: [null, [0, 8], [1, null, 2]].",
                           "slices has %s for axis %d, but an entry is [start, end], "
                           "[start, end, step] or null.",
                           fb_keep (call, fb_json_excerpt (json)), axis);
  if (!read_bound (call, range, 0, &start) || !read_bound (call, range, 1, &end)
      || !read_bound (call, range, 2, &step))
    return FALSE;
  if (step < 1)
    return fb_refuse_attr (call, "slices", "Make it 1 or more.",
                           "the step on axis %d is %" PRId64 ", but must be positive.", axis, step);

  gint64 from = start < 0 ? start + extent : start, to = end < 0 ? end + extent : end;
  if (from < 0 || from > extent || to < 0 || to > extent)
    return fb_refuse_attr (
      call, "slices",
      fb_say (call,
              "Keep both bounds from %" PRId64 " to %" PRId64 ", or write null for an open one.",
              -extent, extent),
      "%s, and the range from %" PRId64 " to %" PRId64 " passes the extent %" PRId64 " of axis %d.",
      fb_say_input (call, 0), start, end, extent, axis);
  if (from >= to)
    return fb_refuse_attr (call, "slices",
                           "The end must come after the start, and is not included.",
                           "%s, and the range from %" PRId64 " to %" PRId64 " on axis %d is empty.",
                           fb_say_input (call, 0), start, end, axis);

  /* A step this long takes one element, so its length is free, and must not overflow the stride. */
  if (step >= to - from && step > FB_MAX_ELEMENTS / MAX (slice->type.strides[axis], 1))
    step = 1, to = from + 1;
  slice->start[axis] = from;
  slice->step[axis] = step;
  slice->type.shape[axis] = 1 + (to - from - 1) / step;
  slice->type.strides[axis] *= step;
  return TRUE;
}

static gboolean
is_ellipsis (JsonNode *json)
{
  return g_str_equal (fb_json_as_string (json, ""), "...");
}

static gboolean
read_slice (FbCall *call, Slice *slice)
{
  JsonArray *ranges = fb_json_as_array (fb_arg (call, "slices")->json);
  int n_ellipses = 0, n_ranges, axis = 0;

  *slice = (Slice){ .step = { 1, 1, 1, 1, 1, 1, 1, 1 }, .type = *fb_in (call, 0) };
  FB_JSON_EACH (json, ranges)
    n_ellipses += is_ellipsis (json);
  n_ranges = (int)fb_json_length (ranges) - n_ellipses;
  if (n_ellipses > 1)
    return fb_refuse_attr (call, "slices", "Keep one.", "slices has ... %d times.", n_ellipses);
  if (n_ranges > slice->type.rank)
    return fb_refuse_attr (call, "slices", "Write at most one entry for each axis.",
                           "%s, but slices has %d entries.", fb_say_input (call, 0), n_ranges);
  FB_JSON_EACH (json, ranges) {
    if (!is_ellipsis (json) && !JSON_NODE_HOLDS_NULL (json)
        && !read_range (call, json, axis, slice))
      return FALSE;
    axis += is_ellipsis (json) ? slice->type.rank - n_ranges : 1;
  }
  return TRUE;
}

static gboolean
slice_infer (FbCall *call)
{
  Slice slice;

  if (!read_slice (call, &slice))
    return FALSE;
  call->out[0].type = slice.type;
  if (fb_type_splits_byte (fb_in (call, 0), slice.start))
    fb_type_follow (&call->out[0].type, &slice.type);
  return TRUE;
}

static void
slice_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  Slice slice;

  read_slice (call, &slice);
  *out = fb_slice (b, in[0], slice.start, slice.step, slice.type.shape);
}

const FbOp fb_op_slice = {
  .name = "slice",
  .category = "Shape and type",
  .summary = "Takes a range of each axis, without a copy.",
  .formula = "y = x[start:end:step, …]",
  .help = "The end is not included. A negative bound counts from the end of the axis, and null "
          "leaves it open. Steps are positive. A range must lie within its axis and hold an "
          "element. A slice of 4-bit elements that starts within a byte is a copy.",
  .keywords = "narrow crop split chunk strided_slice view range",
  .inputs = FB_PORTS ({ "x", "Any tensor." }),
  .outputs = FB_PORTS ({ "y", "A view: the dtype of x, and its strides times the steps." }),
  .attrs = FB_ATTRS ({ "slices", FB_ATTR_SLICES,
                       "For each leading axis [start, end], [start, end, step], or null for all of "
                       "it. One \"...\" stands for as many whole axes as are left over.",
                       .required = TRUE, .shown = TRUE }),
  .starter = "{\"slices\": [[0, null, 2]]}",
  .takes_storage = TRUE,
  .infer = slice_infer,
  .expand = slice_expand,
};

static gboolean
reshape_infer (FbCall *call)
{
  const FbType *x = fb_in (call, 0);
  const FbArg *shape = fb_arg (call, "shape");
  FbType y = { x->dtype, MAX (shape->count, 1), { 1 } };
  gint64 count = fb_type_count (x), known = 1;
  int open = -1;

  for (int i = 0; i < shape->count; i++)
    y.shape[i] = shape->list[i].num;
  for (int i = 0; i < y.rank; i++)
    if (y.shape[i] == -1 && open < 0)
      open = i;
    else if (y.shape[i] < 1)
      return fb_refuse_attr (call, "shape", "Extents are 1 or more, and one alone may be -1.",
                             "the shape %s is not possible.", fb_say_shape (call, &y));
    else if (__builtin_mul_overflow (known, y.shape[i], &known))
      known = G_MAXINT64;

  if (open >= 0 ? count % known != 0 : count != known)
    return fb_refuse_attr (call, "shape",
                           open >= 0 ? "The product of the other extents must divide that number."
                                     : "Write -1 for one extent to have it worked out.",
                           "%s, whose %" PRId64 " elements do not make the shape %s.",
                           fb_say_input (call, 0), count, fb_say_shape (call, &y));
  if (open >= 0)
    y.shape[open] = count / known;
  return fb_type_reshape (x, y.rank, y.shape, &call->out[0].type) || fb_give (call, 0, &y);
}

static void
reshape_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  *out = fb_reshape (b, in[0], call->out[0].type.rank, call->out[0].type.shape);
}

const FbOp fb_op_reshape = {
  .name = "reshape",
  .category = "Shape and type",
  .summary = "Gives the same elements another shape.",
  .help = "The elements keep their row-major order. The result is a view if the strides allow, and "
          "a copy otherwise.",
  .keywords = "view flatten squeeze unsqueeze unflatten",
  .inputs = FB_PORTS ({ "x", "Any tensor." }),
  .outputs = FB_PORTS ({ "y", "In the dtype of x." }),
  .attrs = FB_ATTRS ({ "shape", FB_ATTR_WHOLES, "The new extents. One may be -1, for what is left.",
                       .required = TRUE, .shown = TRUE }),
  .starter = "{\"shape\": [-1]}",
  .takes_storage = TRUE,
  .infer = reshape_infer,
  .expand = reshape_expand,
};

static gboolean
read_perm (FbCall *call, int *perm)
{
  const FbArg *arg = fb_arg (call, "perm");
  int rank = fb_in (call, 0)->rank;
  guint seen = 0;

  if (!arg->written) {
    for (int i = 0; i < rank; i++)
      perm[i] = i < rank - 2 ? i : 2 * rank - 3 - i;
    return fb_need_rank (call, 0, 2, FB_MAX_RANK, "of rank 2 or more to have two axes swapped");
  }
  if (arg->count != rank)
    return fb_refuse_attr (call, "perm", "Name each axis once.", "%s, but perm names %d axes.",
                           fb_say_input (call, 0), arg->count);
  for (int i = 0; i < rank; i++) {
    if (!fb_need_axis (call, "perm", arg->list[i].num, &perm[i]))
      return FALSE;
    if (seen & 1U << perm[i])
      return fb_refuse_attr (call, "perm", "Name each axis once.", "perm names axis %d twice.",
                             perm[i]);
    seen |= 1U << perm[i];
  }
  return TRUE;
}

static gboolean
transpose_infer (FbCall *call)
{
  const FbType *x = fb_in (call, 0);
  FbType *y = &call->out[0].type;
  int perm[FB_MAX_RANK] = { 0 };

  if (!read_perm (call, perm))
    return FALSE;
  *y = *x;
  for (int i = 0; i < x->rank; i++) {
    y->shape[i] = x->shape[perm[i]];
    y->strides[i] = x->strides[perm[i]];
  }
  return TRUE;
}

static void
transpose_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  int perm[FB_MAX_RANK] = { 0 };

  read_perm (call, perm);
  *out = fb_transpose (b, in[0], perm);
}

const FbOp fb_op_transpose = {
  .name = "transpose",
  .category = "Shape and type",
  .summary = "Puts the axes in another order, without a copy.",
  .keywords = "permute swapaxes movedim view .T",
  .inputs = FB_PORTS ({ "x", "Any tensor." }),
  .outputs = FB_PORTS ({ "y", "A view of x." }),
  .attrs = FB_ATTRS ({ "perm", FB_ATTR_WHOLES, "For each axis of y, the axis of x that it is.",
                       .unset = "swaps the last two axes", .shown = TRUE }),
  .takes_storage = TRUE,
  .infer = transpose_infer,
  .expand = transpose_expand,
};

static gboolean
expand_infer (FbCall *call)
{
  const FbType *x = fb_in (call, 0);
  const FbArg *shape = fb_arg (call, "shape");
  FbType y = { x->dtype, MAX (shape->count, 1), { 1 } };

  for (int i = 0; i < shape->count; i++) {
    int own = i - (y.rank - x->rank);

    y.shape[i] = shape->list[i].num == -1 && own >= 0 ? x->shape[own] : shape->list[i].num;
  }
  for (int i = 0; i < y.rank; i++)
    if (y.shape[i] < 1)
      return fb_refuse_attr (call, "shape", "Extents are 1 or more, or -1 to keep one of x.",
                             "the shape %s is not possible.", fb_say_shape (call, &y));
  if (!fb_need_fit (call, 0, &y, "the shape") || !fb_need_size (call, "the result", &y))
    return FALSE;
  call->out[0].type = fb_type_expand (x, y.rank, y.shape);
  return TRUE;
}

static void
expand_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  const FbType *y = &call->out[0].type;

  *out = fb_type_count (y) > fb_type_count (&in[0]->type)
           ? fb_expand (b, in[0], y->rank, y->shape)
           : fb_reshape (b, in[0], y->rank, y->shape);
}

const FbOp fb_op_expand_view = {
  .name = "expand",
  .category = "Shape and type",
  .summary = "Repeats axes of extent 1, without a copy.",
  .help = "The shape may have more axes than x, which come first.",
  .keywords = "broadcast_to expand_as repeat_kv tile view",
  .inputs = FB_PORTS ({ "x", "Any tensor." }),
  .outputs = FB_PORTS ({ "y", "A view of x, with the stride 0 along the repeated axes." }),
  .attrs = FB_ATTRS ({ "shape", FB_ATTR_WHOLES, "The new extents; -1 keeps that of x.",
                       .required = TRUE, .shown = TRUE }),
  .starter = "{\"shape\": [2, -1, -1]}",
  .takes_storage = TRUE,
  .infer = expand_infer,
  .expand = expand_expand,
};

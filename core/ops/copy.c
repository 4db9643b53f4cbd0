/* Ops that move elements and compute nothing. */
#include "ops/call.h"

static int
count_parts (const FbCall *call)
{
  int count = 0;

  while (fb_in (call, count))
    count++;
  return count;
}

static gboolean
concat_infer (FbCall *call)
{
  FbType y = *fb_in (call, 0);
  int axis, count = count_parts (call);
  gboolean mixed = FALSE;

  if (!fb_need_axis (call, "axis", fb_arg (call, "axis")->whole, &axis))
    return FALSE;
  for (int slot = 1; slot < count; slot++) {
    const FbType *part = fb_in (call, slot);
    gboolean fits = part->rank == y.rank;
    for (int i = 0; fits && i < y.rank; i++)
      fits = i == axis || part->shape[i] == y.shape[i];
    if (!fits)
      return fb_refuse_input (call, slot, "Join them along another axis, or change a shape.",
                              "%s and %s, but they may differ on axis %d alone.",
                              fb_say_input (call, 0), fb_say_input (call, slot), axis);
    y.shape[axis] += part->shape[axis];
    mixed |= part->dtype != y.dtype;
  }
  if (mixed)
    y.dtype = fb_call_promote (call, 0, count - 1);
  return fb_give (call, 0, &y);
}

static void
concat_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  *out = fb_concat (b, in, count_parts (call), fb_call_axis (call));
}

const FbOp fb_op_concat = {
  .name = "concat",
  .category = "Shape and type",
  .summary = "Joins tensors along an axis.",
  .keywords = "cat concatenate stack join append",
  .inputs = FB_PORTS (
    { "x", "Any number of tensors, whose shapes differ on the axis alone.", .variadic = TRUE }),
  .outputs = FB_PORTS ({ "y", "The parts, one after another." }),
  .attrs =
    FB_ATTRS ({ "axis", FB_ATTR_AXIS, "The axis that grows.", .required = TRUE, .shown = TRUE },
              FB_DTYPE_ATTR),
  .starter = "{\"axis\": -1}",
  .infer = concat_infer,
  .expand = concat_expand,
};

static gboolean
gather_infer (FbCall *call)
{
  const FbType *x = fb_in (call, 0), *indices = fb_in (call, 1);
  FbType y = { x->dtype };
  int axis;

  if (!fb_need_axis (call, "axis", fb_arg (call, "axis")->whole, &axis)
      || !fb_need_indices (call, 1))
    return FALSE;
  if (x->rank - 1 + indices->rank > FB_MAX_RANK)
    return fb_refuse_input (call, 1, "Reshape indices to fewer axes.",
                            "%s and %s, so the result would have more than %d axes.",
                            fb_say_input (call, 0), fb_say_input (call, 1), FB_MAX_RANK);
  for (int i = 0; i < x->rank; i++)
    if (i != axis)
      y.shape[y.rank++] = x->shape[i];
    else
      for (int j = 0; j < indices->rank; j++)
        y.shape[y.rank++] = indices->shape[j];
  return fb_give (call, 0, &y);
}

static void
gather_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  *out = fb_gather (b, in[0], in[1], fb_call_axis (call), FB_INDICES_CHECKED);
}

const FbOp fb_op_gather = {
  .name = "gather",
  .category = "Shape and type",
  .summary = "Picks entries along an axis by their numbers.",
  .formula = "y[…, i, …] = x[…, indices[i], …]",
  .help = "It works as NumPy's take does, and a negative index counts from the end. An index out "
          "of range fails that run.",
  .keywords = "take embedding index_select lookup",
  .inputs = FB_PORTS ({ "x", "Any tensor." }, { "indices", "i32 or i64, in any shape." }),
  .outputs = FB_PORTS ({ "y", "x, with the axes of indices in place of the axis." }),
  .attrs = FB_ATTRS ({ "axis", FB_ATTR_AXIS, "The axis to pick along.", "0", .shown = TRUE },
                     FB_DTYPE_ATTR),
  .infer = gather_infer,
  .expand = gather_expand,
};

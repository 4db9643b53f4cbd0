/* Ops that read or write cells by a tensor of indices, beyond the plain gather. */
#include "ops/call.h"

enum { X, INDICES, UPDATES };
enum { SET, ADD };

/* The indices have the rank of the input @slot and no larger extents, except along @free_axis. */
static gboolean
need_within (FbCall *call, int slot, int free_axis)
{
  const FbType *indices = fb_in (call, INDICES), *other = fb_in (call, slot);

  if (indices->rank != other->rank)
    return fb_refuse_input (call, INDICES, "Reshape or expand one of them.",
                            "%s and %s, but they must have the same number of axes.",
                            fb_say_input (call, slot), fb_say_input (call, INDICES));
  for (int axis = 0; axis < other->rank; axis++)
    if (axis != free_axis && indices->shape[axis] > other->shape[axis])
      return fb_refuse_input (call, INDICES, "Slice indices, or choose another axis.",
                              "%s and %s, but indices must not be the larger on axis %d.",
                              fb_say_input (call, slot), fb_say_input (call, INDICES), axis);
  return TRUE;
}

static gboolean
gather_elements_infer (FbCall *call)
{
  FbType y = *fb_in (call, INDICES);
  int axis;

  y.dtype = fb_in (call, X)->dtype;
  return fb_need_axis (call, "axis", fb_arg (call, "axis")->whole, &axis)
         && fb_need_indices (call, INDICES) && need_within (call, X, axis) && fb_give (call, 0, &y);
}

static void
gather_elements_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  *out = fb_gather_elements (b, in[X], in[INDICES], fb_call_axis (call));
}

#define INDEX_RULES "A negative index counts from the end, and one out of range fails that run."

const FbOp fb_op_gather_elements = {
  .name = "gather_elements",
  .category = "Shape and type",
  .summary = "Picks each cell along an axis by an index of its own.",
  .formula = "y[i, j] = x[indices[i, j], j], for axis 0",
  .help = "It works as torch.gather does. " INDEX_RULES,
  .keywords = "take_along_dim take_along_axis GatherElements",
  .inputs =
    FB_PORTS ({ "x", "Any tensor." },
              { "indices", "i32 or i64, with the rank of x and no larger on the other axes." }),
  .outputs = FB_PORTS ({ "y", "In the dtype of x and the shape of indices." }),
  .attrs = FB_ATTRS ({ "axis", FB_ATTR_AXIS, "The axis to pick along.", "0", .shown = TRUE },
                     FB_DTYPE_ATTR),
  .infer = gather_elements_infer,
  .expand = gather_elements_expand,
};

static FbDtype
scattered_dtype (const FbCall *call)
{
  return fb_arg (call, "mode")->whole == ADD ? fb_call_promote (call, X, X)
                                             : fb_in (call, X)->dtype;
}

static gboolean
give_scattered (FbCall *call)
{
  FbType y = *fb_in (call, X);

  y.dtype = scattered_dtype (call);
  return fb_give_like (call, 0, &y, &y);
}

static gboolean
scatter_infer (FbCall *call)
{
  const FbType *x = fb_in (call, X);
  FbType updates = *x;
  int axis;

  if (!fb_need_axis (call, "axis", fb_arg (call, "axis")->whole, &axis)
      || !fb_need_indices (call, INDICES) || !fb_need_vector (call, INDICES, -1, "update"))
    return FALSE;
  updates.shape[axis] = fb_type_count (fb_in (call, INDICES));
  if (!fb_type_same_shape (fb_in (call, UPDATES), &updates))
    return fb_refuse_input (
      call, UPDATES, fb_say (call, "Give it the shape %s.", fb_say_shape (call, &updates)),
      "%s and %s, but updates must be like x with one entry per index, %" PRId64
      " in all, on axis %d.",
      fb_say_input (call, X), fb_say_input (call, UPDATES), updates.shape[axis], axis);
  return fb_need_countable (call, UPDATES, axis) && give_scattered (call);
}

static FbValue *
scatter (FbCall *call, FbBuilder *b, FbValue *x, FbValue *indices, FbValue *updates)
{
  gboolean adds = fb_arg (call, "mode")->whole == ADD;

  updates = fb_convert (b, updates, scattered_dtype (call), FALSE);
  return fb_scatter (b, x, indices, updates, fb_call_axis (call), adds, FB_INDICES_CHECKED);
}

static void
scatter_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  *out = scatter (call, b, in[X], fb_along (b, in[INDICES], in[X]->type.rank, fb_call_axis (call)),
                  in[UPDATES]);
}

static const FbPort scatter_outputs[] = { { "y", "In the dtype, shape and layout of x." },
                                          { NULL } };
static const FbAttr scatter_attrs[] = {
  { "axis", FB_ATTR_AXIS, "The axis that the indices count along.", "0", .shown = TRUE },
  { "mode", FB_ATTR_CHOICE, "Whether an update replaces its cell or is added to it.", "\"set\"",
    .shown = TRUE, .choices = FB_CHOICES ("set", "add") },
  FB_DTYPE_ATTR,
  { NULL },
};

#define SCATTER_RULES                                                                              \
  "With set, the last of equal indices wins. With add, the GPU adds them in any "                  \
  "order. " INDEX_RULES

const FbOp fb_op_scatter = {
  .name = "scatter",
  .category = "Shape and type",
  .summary = "Writes entries along an axis at the given numbers.",
  .formula = "y = x, and then y[…, indices[i], …] = updates[…, i, …]",
  .help = "It works as PyTorch's index_copy and index_add do. " SCATTER_RULES,
  .keywords = "index_copy index_add index_put kv_cache append",
  .inputs = FB_PORTS ({ "x", "Any tensor." }, { "indices", "i32 or i64, [n]." },
                      { "updates", "Like x, with n entries along the axis." }),
  .outputs = scatter_outputs,
  .attrs = scatter_attrs,
  .infer = scatter_infer,
  .expand = scatter_expand,
};

static gboolean
scatter_elements_infer (FbCall *call)
{
  int axis;

  return fb_need_axis (call, "axis", fb_arg (call, "axis")->whole, &axis)
         && fb_need_indices (call, INDICES) && need_within (call, X, axis)
         && (fb_type_count (fb_in (call, UPDATES)) == 1 || need_within (call, UPDATES, -1))
         && fb_need_countable (call, INDICES, axis) && give_scattered (call);
}

static void
scatter_elements_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  const FbType *used = &in[INDICES]->type;
  FbValue *updates = in[UPDATES];

  if (fb_type_count (&updates->type) == 1)
    updates = fb_expand (b, fb_along (b, updates, 1, 0), used->rank, used->shape);
  for (int axis = 0; axis < used->rank; axis++)
    if (updates->type.shape[axis] > used->shape[axis])
      updates = fb_narrow (b, updates, axis, 0, 1, used->shape[axis]);
  *out = scatter (call, b, in[X], in[INDICES], updates);
}

const FbOp fb_op_scatter_elements = {
  .name = "scatter_elements",
  .category = "Shape and type",
  .summary = "Writes each update along an axis at an index of its own.",
  .formula = "y = x, and then y[indices[i, j], j] = updates[i, j], for axis 0",
  .help = "It works as torch.scatter and scatter_add do. " SCATTER_RULES,
  .keywords = "scatter_add put_along_axis one_hot ScatterElements",
  .inputs =
    FB_PORTS ({ "x", "Any tensor." },
              { "indices", "i32 or i64, with the rank of x and no larger on the other axes." },
              { "updates", "At least as large as indices on each axis, or one value for all." }),
  .outputs = scatter_outputs,
  .attrs = scatter_attrs,
  .infer = scatter_elements_infer,
  .expand = scatter_elements_expand,
};

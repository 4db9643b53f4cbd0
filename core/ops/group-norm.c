#include "ops/call.h"

enum { X, SCALE, BIAS };

static gboolean
group_norm_infer (FbCall *call)
{
  FbType y = *fb_in (call, X);
  gint64 groups = fb_arg (call, "groups")->whole;

  if (!fb_need_rank (call, X, 2, FB_MAX_RANK, "[N, C, …]") || !fb_need_at_least (call, "groups", 1)
      || !fb_need_vector (call, SCALE, y.shape[1], "channel of x")
      || !fb_need_vector (call, BIAS, y.shape[1], "channel of x"))
    return FALSE;
  if (y.shape[1] % groups != 0)
    return fb_refuse_attr (call, "groups", "Choose a divisor of the number of channels.",
                           "%s, whose %" PRId64 " channels do not fall into %" PRId64 " groups.",
                           fb_say_input (call, X), y.shape[1], groups);
  y.dtype = fb_dtype_real (fb_call_promote (call, X, X));
  return fb_give_like (call, 0, &y, &y);
}

/* A group is one stretch of memory, so it is a row of a layer norm. */
static FbValue *
normalise_rows (FbCall *call, FbBuilder *b, FbValue *const *in, const FbType *grouped)
{
  const FbType *x = &in[X]->type;
  gint64 rows[] = { x->shape[0], grouped->shape[1], grouped->shape[2],
                    fb_type_count (x) / x->shape[0] / x->shape[1] };
  gint64 channels[] = { rows[1], rows[2], 1 };
  FbValue *y = fb_norm (b, fb_reshape (b, in[X], 4, rows), fb_shaped (b, in[SCALE], 3, channels),
                        fb_shaped (b, in[BIAS], 3, channels), 1U << 2 | 1U << 3, TRUE,
                        fb_arg (call, "epsilon")->real);

  return fb_reshape (b, fb_settle (call, b, y), x->rank, x->shape);
}

/* The mean of @per_channel over each group, again for each channel. */
static FbValue *
pool_groups (FbBuilder *b, FbValue *per_channel, const FbType *grouped)
{
  FbValue *means =
    fb_reduce (b, FB_REDUCE_MEAN, fb_reshape (b, per_channel, 3, grouped->shape), 1U << 2);

  return fb_reshape (b, fb_expand (b, means, 3, grouped->shape), per_channel->type.rank,
                     per_channel->type.shape);
}

/* A group is scattered over the pixels, so one pass takes each channel's moments, and a small step
 * joins those. They are taken about the channel's first pixel: about 0 a large mean would cancel
 * the variance away. */
static FbValue *
normalise_channels (FbCall *call, FbBuilder *b, FbValue *const *in, const FbType *grouped)
{
  int rank = in[X]->type.rank;
  guint pixels = (1U << rank) - (1U << 2);
  FbType channels = in[X]->type;

  for (int axis = 2; axis < rank; axis++)
    channels.shape[axis] = 1;
  FbValue *origin = fb_slice (b, in[X], (gint64[FB_MAX_RANK]){ 0 },
                              (gint64[]){ 1, 1, 1, 1, 1, 1, 1, 1 }, channels.shape);
  FbValue *moved = fb_binary (b, FB_FN_SUB, in[X], origin);
  FbValue *shift = fb_reduce (b, FB_REDUCE_MEAN, moved, pixels);
  FbValue *squares = fb_reduce (b, FB_REDUCE_MEAN, fb_binary (b, FB_FN_MUL, moved, moved), pixels);

  FbValue *own_var = fb_binary (b, FB_FN_SUB, squares, fb_binary (b, FB_FN_MUL, shift, shift));
  FbValue *own_mean = fb_binary (b, FB_FN_ADD, origin, shift);
  FbValue *mean = pool_groups (b, own_mean, grouped);
  FbValue *var = pool_groups (
    b, fb_binary (b, FB_FN_ADD_SQUARE, own_var, fb_binary (b, FB_FN_SUB, own_mean, mean)), grouped);

  FbValue *epsilon = fb_real (b, var->type.dtype, fb_arg (call, "epsilon")->real);
  FbValue *factor = fb_unary (b, FB_FN_RSQRT, fb_binary (b, FB_FN_ADD, var, epsilon));
  if (in[SCALE])
    factor = fb_binary (b, FB_FN_MUL, factor, fb_along (b, in[SCALE], rank, 1));
  FbValue *y = fb_binary (b, FB_FN_MUL, fb_binary (b, FB_FN_SUB, in[X], mean), factor);
  return in[BIAS] ? fb_binary (b, FB_FN_ADD, y, fb_along (b, in[BIAS], rank, 1)) : y;
}

static void
group_norm_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  const FbType *x = &in[X]->type;
  gint64 groups = fb_arg (call, "groups")->whole;
  FbType grouped = FB_TYPE (x->dtype, x->shape[0], groups, x->shape[1] / groups);
  gboolean has_rows =
    fb_type_has_layout (x, FB_ROW_MAJOR) || fb_type_count (x) == fb_type_count (&grouped);

  *out = (has_rows ? normalise_rows : normalise_channels) (call, b, in, &grouped);
}

const FbOp fb_op_group_norm = {
  .name = "group_norm",
  .category = "Norms and sums",
  .summary = "Gives each group of channels of a sample a mean of 0 and a variance of 1.",
  .formula = "y = (x − mean(x)) / √(var(x) + epsilon) · scale + bias",
  .help = "With a group for each channel it is an instance norm.",
  .keywords = "GroupNorm instance_norm InstanceNorm2d unet diffusion",
  .inputs = FB_PORTS ({ "x", "[N, C, …]" }, { "scale", "[C]; 1 if absent.", .optional = TRUE },
                      { "bias", "[C]; 0 if absent.", .optional = TRUE }),
  .outputs = FB_PORTS ({ "y", "In the dtype, shape and layout of x." }),
  .attrs = FB_ATTRS ({ "groups", FB_ATTR_WHOLE, "Into how many runs the channels fall.",
                       .required = TRUE, .shown = TRUE },
                     FB_EPSILON_ATTR, FB_DTYPE_ATTR),
  .starter = "{\"groups\": 1}",
  .infer = group_norm_infer,
  .expand = group_norm_expand,
};

/* Rules for the norms. Statistics that our ops keep to themselves are spelt out beside them. */
#include "interop/frontend/import/translate.h"

#define USUAL_EPSILON 1e-5
#define USUAL_MOMENTUM 0.1

typedef struct {
  FbPart *mean, *deviation, *variance, *inverse;
} Statistics;

static FbPart *
invert_root (FbTranslation *t, FbPart *variance, double epsilon)
{
  return fb_part_unary (t, "rsqrt",
                        fb_part_binary (t, "add", variance, fb_part_number (t, epsilon)));
}

static FbPart *
widen (FbTranslation *t, FbPart *x)
{
  return fb_rule_input_type (t, "X").dtype == FB_F64 ? x : fb_part_cast (t, x, FB_F32);
}

static Statistics
measure (FbTranslation *t, FbPart *x, guint axes, gboolean centred, double epsilon)
{
  FbPart *wide = widen (t, x);
  Statistics s = { .mean = fb_part_reduce (t, "mean", wide, axes) };

  s.deviation = centred ? fb_part_binary (t, "sub", wide, s.mean) : wide;
  s.variance =
    fb_part_reduce (t, "mean", fb_part_binary (t, "mul", s.deviation, s.deviation), axes);
  s.inverse = invert_root (t, s.variance, epsilon);
  return s;
}

/* The frontend gives a scale or a bias without a shape that of x, with a batch of 1. */
static FbPart *
parameter (FbTranslation *t, const char *port, guint varying)
{
  FbPart *part = fb_part_broadcast (fb_rule_input (t, port), G_MAXUINT);
  FbType x = fb_rule_input_type (t, "X");

  if (part && part->tensor->type.rank == 0 && !part->tensor->producer && x.rank > 0) {
    for (int i = 0; i < x.rank; i++)
      x.shape[i] = varying >> i & 1 ? x.shape[i] : 1;
    part->tensor->type = fb_type (part->tensor->type.dtype, x.rank, x.shape);
  }
  return part;
}

static FbPart *
scale_and_shift (FbTranslation *t, FbPart *y, FbPart *scale, FbPart *bias)
{
  y = scale ? fb_part_binary (t, "mul", y, scale) : y;
  return bias ? fb_part_binary (t, "add", y, bias) : y;
}

/* The first axis of a row, if @axes are the last ones but for extents of 1. Else -1. */
static int
find_row (const FbType *x, guint axes)
{
  int first = g_bit_nth_lsf (axes, -1);
  for (int i = first; first >= 0 && i < x->rank; i++)
    if (!(axes >> i & 1) && x->shape[i] > 1)
      return -1;
  return first;
}

static void
normalise (FbTranslation *t, guint axes, guint varying, gboolean centred)
{
  FbType type = fb_rule_input_type (t, "X");
  FbPart *x = fb_rule_input (t, "X"), *y;
  FbPart *scale = parameter (t, "SCALE", varying), *bias = parameter (t, "BIAS", varying);
  double epsilon = fb_rule_scalar (t, "EPSILON", "epsilon", USUAL_EPSILON);

  axes &= (1U << type.rank) - 1;
  Statistics s = measure (t, x, axes, centred, epsilon);
  int row = find_row (&type, axes);
  if (row >= 0 || type.rank == 0) {
    y = fb_part_new (t, centred ? "layer_norm" : "rms_norm", "x", x, "scale", scale, "bias", bias,
                     NULL);
    fb_part_set (y, "axis", row < type.rank - 1 ? fb_json_int (row - type.rank) : NULL);
    fb_part_set (y, "epsilon", fb_json_real (epsilon));
  } else {
    y = scale_and_shift (t, fb_part_binary (t, "mul", s.deviation, s.inverse), scale, bias);
  }
  fb_rule_ignore (t, "forward_phase", NULL);
  fb_rule_give (t, "Y", y);
  fb_rule_give (t, "INV_VARIANCE", s.inverse);
  if (centred)
    fb_rule_give (t, "MEAN", s.mean);
}

/* Those of @candidates along which the scale varies, or else the statistics do not. */
static guint
find_axes (FbTranslation *t, guint candidates)
{
  FbType x = fb_rule_input_type (t, "X"), scale = fb_rule_input_type (t, "SCALE");
  FbType stats = fb_rule_output_type (t, "INV_VARIANCE");
  guint axes = 0;

  if (scale.rank == 0 && stats.rank != x.rank)
    return ~1U;
  for (int i = 0; i < x.rank; i++) {
    int own = i + scale.rank - x.rank;
    if (scale.rank > 0 ? own >= 0 && scale.shape[own] > 1 : stats.shape[i] < x.shape[i])
      axes |= 1U << i;
  }
  return axes & candidates ? axes & candidates : (1U << x.rank) >> 1;
}

void
fb_rule_layer_norm (FbTranslation *t)
{
  normalise (t, find_axes (t, G_MAXUINT), ~1U, TRUE);
}

/* Each batch entry has a scale and a bias of its own. */
void
fb_rule_ada_layer_norm (FbTranslation *t)
{
  normalise (t, find_axes (t, ~1U), ~1U, TRUE);
}

void
fb_rule_rms_norm (FbTranslation *t)
{
  normalise (t, find_axes (t, G_MAXUINT), ~1U, FALSE);
}

void
fb_rule_instance_norm (FbTranslation *t)
{
  normalise (t, ~3U, 2, TRUE);
}

static guint
all_but_channels (FbTranslation *t)
{
  return ((1U << fb_rule_input_type (t, "X").rank) - 1) & ~2U;
}

static FbPart *
blend (FbTranslation *t, FbPart *old, FbPart *fresh, double momentum)
{
  FbPart *change = fb_part_binary (t, "sub", fresh, old);
  return fb_part_binary (t, "add", old,
                         fb_part_binary (t, "mul", change, fb_part_number (t, momentum)));
}

/* The running variance takes the unbiased estimate from @count values. */
static void
give_statistics (FbTranslation *t, const Statistics *s, FbPart *count)
{
  double momentum = fb_rule_scalar (t, "MOMENTUM", "the momentum", USUAL_MOMENTUM);
  FbPart *fewer = fb_part_binary (t, "sub", count, fb_part_number (t, 1));
  FbPart *unbiased =
    fb_part_binary (t, "div", fb_part_binary (t, "mul", s->variance, count), fewer);

  fb_rule_give (t, "MEAN", s->mean);
  fb_rule_give (t, "INV_VARIANCE", s->inverse);
  fb_rule_give (t, "NEXT_RUNNING_MEAN",
                blend (t, parameter (t, "PREV_RUNNING_MEAN", 2), s->mean, momentum));
  fb_rule_give (t, "NEXT_RUNNING_VAR",
                blend (t, parameter (t, "PREV_RUNNING_VAR", 2), unbiased, momentum));
}

/* The vector that @norm gives at @port, in the rank of x. */
static FbPart *
per_channel (FbTranslation *t, FbPart *norm, const char *port)
{
  return fb_part_reshape (t, fb_part_output (t, norm, port),
                          MAX (fb_rule_input_type (t, "X").rank, 2),
                          (gint64[FB_MAX_RANK]){ 1, -1, 1, 1, 1, 1, 1, 1 });
}

void
fb_rule_batch_norm (FbTranslation *t)
{
  FbType x = fb_rule_input_type (t, "X");
  double epsilon = fb_rule_scalar (t, "EPSILON", "epsilon", USUAL_EPSILON);
  FbPart *y = fb_part_new (t, "batch_norm", "x", fb_rule_input (t, "X"), "scale",
                           parameter (t, "SCALE", 2), "bias", parameter (t, "BIAS", 2), NULL);
  Statistics s = { per_channel (t, y, "mean"), NULL, per_channel (t, y, "var"),
                   per_channel (t, y, "inv_std") };
  gint64 count = fb_type_count (&x) / MAX (x.shape[1], 1);

  if (fb_rule_key (t, "peer_stats"))
    fb_rule_lack (t, "batch norm across several GPUs");
  fb_part_set (y, "training", fb_json_bool (TRUE));
  fb_rule_give (t, "Y", fb_part_set (y, "epsilon", fb_json_real (epsilon)));
  give_statistics (t, &s, fb_part_number (t, (double)count));
}

void
fb_rule_batch_norm_inference (FbTranslation *t)
{
  FbPart *deviation = fb_part_binary (t, "sub", fb_rule_input (t, "X"), parameter (t, "MEAN", 2));
  FbPart *unit = fb_part_binary (t, "mul", deviation, parameter (t, "INV_VARIANCE", 2));

  fb_rule_give (t, "Y",
                scale_and_shift (t, unit, parameter (t, "SCALE", 2), parameter (t, "BIAS", 2)));
}

void
fb_rule_batch_sums (FbTranslation *t)
{
  FbPart *x = widen (t, fb_rule_input (t, "X"));

  fb_rule_give (t, "SUM", fb_part_reduce (t, "sum", x, all_but_channels (t)));
  fb_rule_give (t, "SQ_SUM",
                fb_part_reduce (t, "sum", fb_part_binary (t, "mul", x, x), all_but_channels (t)));
}

/* From the sums to the factor and the term that apply the norm. */
void
fb_rule_batch_finalize (FbTranslation *t)
{
  FbPart *count = fb_rule_input (t, "ACCUM_COUNT");
  FbPart *squares = fb_part_binary (t, "div", fb_rule_input (t, "SQ_SUM"), count);
  Statistics s = { .mean = fb_part_binary (t, "div", fb_rule_input (t, "SUM"), count) };

  s.variance = fb_part_binary (t, "sub", squares, fb_part_binary (t, "mul", s.mean, s.mean));
  s.inverse = invert_root (t, s.variance, fb_rule_scalar (t, "EPSILON", "epsilon", USUAL_EPSILON));

  FbPart *factor = fb_part_binary (t, "mul", fb_rule_input (t, "SCALE"), s.inverse);
  FbPart *shift = fb_part_binary (t, "mul", s.mean, factor);
  fb_rule_give (t, "EQ_SCALE", factor);
  fb_rule_give (t, "EQ_BIAS", fb_part_binary (t, "sub", fb_rule_input (t, "BIAS"), shift));
  give_statistics (t, &s, count);
}

static FbPart *
backward (FbTranslation *t, const char *op, guint varying)
{
  FbPart *dx =
    fb_part_new (t, op, "x", fb_rule_input (t, "X"), "dy", fb_rule_input (t, "DY"), "mean",
                 fb_rule_input (t, "MEAN"), "inv_std", fb_rule_input (t, "INV_VARIANCE"), "scale",
                 fb_part_broadcast (parameter (t, "SCALE", varying), 0), NULL);

  if (!fb_foreign_input (t->node, "INV_VARIANCE"))
    fb_rule_lack (t, "backward pass of a norm without its saved statistics, but grad");
  if (fb_rule_key (t, "peer_stats"))
    fb_rule_lack (t, "batch norm across several GPUs");
  fb_rule_input (t, "EPSILON");
  fb_rule_give (t, "DX", dx);
  fb_rule_give (t, "DSCALE", fb_part_output (t, dx, "dscale"));
  fb_rule_give (t, "DBIAS", fb_part_output (t, dx, "dbias"));
  return dx;
}

/* The rows are where the statistics have the extent 1. */
static void
rows_backward (FbTranslation *t, const char *op, guint varying)
{
  FbType x = fb_rule_input_type (t, "X"), stats = fb_rule_input_type (t, "INV_VARIANCE");
  FbPart *dx = backward (t, op, varying);
  guint axes = 0;
  int row;

  for (int i = 0; stats.rank == x.rank && i < x.rank; i++)
    axes |= (guint)(stats.shape[i] < x.shape[i]) << i;
  row = axes ? find_row (&x, axes) : x.rank - 1;
  if (axes && row < 0)
    fb_rule_lack (t, "backward pass of a norm whose rows are not its last axes");
  fb_part_set (dx, "axis", row < x.rank - 1 ? fb_json_int (row - x.rank) : NULL);
}

void
fb_rule_layer_norm_backward (FbTranslation *t)
{
  rows_backward (t, "layer_norm_backward", ~1U);
}

void
fb_rule_rms_norm_backward (FbTranslation *t)
{
  rows_backward (t, "rms_norm_backward", ~1U);
}

void
fb_rule_instance_norm_backward (FbTranslation *t)
{
  rows_backward (t, "layer_norm_backward", 2);
}

void
fb_rule_batch_norm_backward (FbTranslation *t)
{
  backward (t, "batch_norm_backward", 2);
}

/* The two sums, and what makes dx of them: dy · EQ_SCALE_DY + x · EQ_SCALE_X + EQ_BIAS. */
void
fb_rule_batch_norm_weights (FbTranslation *t)
{
  FbType x = fb_rule_input_type (t, "X");
  FbPart *dx = backward (t, "batch_norm_backward", 2), *inverse = fb_rule_input (t, "INV_VARIANCE");
  gint64 count = fb_type_count (&x) / MAX (x.shape[1], 1);
  FbPart *of_dy = fb_part_binary (t, "mul", fb_rule_input (t, "SCALE"), inverse);
  FbPart *share = fb_part_binary (t, "div", of_dy, fb_part_number (t, -(double)count));
  FbPart *of_x = fb_part_binary (t, "mul", fb_part_binary (t, "mul", share, inverse),
                                 fb_part_output (t, dx, "dscale"));

  fb_rule_give (t, "EQ_SCALE_DY", of_dy);
  fb_rule_give (t, "EQ_SCALE_X", of_x);
  fb_rule_give (t, "EQ_BIAS",
                fb_part_binary (t, "sub",
                                fb_part_binary (t, "mul", share, fb_part_output (t, dx, "dbias")),
                                fb_part_binary (t, "mul", of_x, fb_rule_input (t, "MEAN"))));
}

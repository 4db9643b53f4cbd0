#include "ir/backward.h"
#include "ops/window.h"

/* The first three are FbPoolMode's. */
enum { MAX_POOL, AVG_INCLUDE, AVG_EXCLUDE, NEAREST, BILINEAR };
enum { ORIGIN, HALF_PIXEL, CORNERS };

typedef struct {
  int mode;
  FbStencil window;                                        /* pooling */
  FbFraction origin[FB_MAX_SPATIAL], step[FB_MAX_SPATIAL]; /* sampling */
  FbType y;
} Resample;

static const FbFraction one = { 1, 1 }, half = { 1, 2 };

static gboolean
refuse_fine (FbCall *call)
{
  return fb_refuse (call, "Write short fractions, such as \"1/3\" for 0.333….",
                    "the positions to sample at cannot be worked out exactly in 64 bits.");
}

static gboolean
read_window (FbCall *call, Resample *r)
{
  FbSpatialFlags whole = r->mode < NEAREST ? FB_SPATIAL_WHOLE : 0;
  FbFraction size[FB_MAX_SPATIAL], stride[FB_MAX_SPATIAL], pre[FB_MAX_SPATIAL],
    post[FB_MAX_SPATIAL];

  if (!fb_arg (call, "window")->written)
    return fb_refuse_attr (
             call, "window", whole ? "Set it, for instance to 2." : "Set one of them.",
             "this mode needs the attribute %s.", whole ? "window" : "scale or window")
           || fb_offer_attr (call, whole ? "window" : "scale", fb_json_int (2));
  if (!whole && fb_arg (call, "align")->whole != ORIGIN)
    return fb_refuse_attr (call, "align", "Use scale in place of window, or remove align.",
                           "align works with scale alone.")
           || fb_offer_attr (call, "align", NULL);
  if (!fb_read_spatial (call, "window", NULL, whole | FB_SPATIAL_POSITIVE, size)
      || !fb_read_spatial (call, "stride", "window", whole | FB_SPATIAL_POSITIVE, stride)
      || !fb_read_spatial (call, "pre_padding", "padding", whole, pre)
      || !fb_read_spatial (call, "post_padding", "padding", whole, post))
    return FALSE;

  for (int i = 0; i < r->y.rank - 2; i++) {
    FbFraction padded = { r->y.shape[2 + i], 1 }, steps, middle;
    if (!fb_fraction_add (padded, pre[i], &padded) || !fb_fraction_add (padded, post[i], &padded)
        || !fb_fraction_sub (padded, size[i], &steps) || !fb_fraction_div (steps, stride[i], &steps)
        || !fb_fraction_sub (size[i], one, &middle) || !fb_fraction_mul (middle, half, &middle)
        || !fb_fraction_sub (middle, pre[i], &r->origin[i]))
      return refuse_fine (call);
    if (steps.num < 0)
      return fb_refuse_attr (call, "window", "Add padding, or use a smaller window.",
                             "the window is %s on axis %d, but %s, which has %s cells there with "
                             "its padding.",
                             fb_keep (call, fb_fraction_format (size[i])), 2 + i,
                             fb_say_input (call, 0), fb_keep (call, fb_fraction_format (padded)));
    r->y.shape[2 + i] = 1 + MIN (fb_fraction_floor (steps), G_MAXINT64 - 1);
    r->step[i] = stride[i];
    r->window.size[i] = size[i].num;
    r->window.stride[i] = stride[i].num;
    r->window.dilation[i] = 1;
    r->window.pre[i] = pre[i].num;
    r->window.post[i] = post[i].num;
  }
  return TRUE;
}

static gboolean
check_scale_alone (FbCall *call, int mode)
{
  static const char *const others[] = { "window", "stride", "padding", "pre_padding",
                                        "post_padding" };

  if (mode < NEAREST)
    return fb_refuse_attr (call, "scale", "Pooling takes a window.",
                           "scale is for the modes nearest and bilinear.")
           || fb_offer_attr (call, "scale", NULL);
  for (gsize i = 0; i < G_N_ELEMENTS (others); i++)
    if (fb_arg (call, others[i])->written)
      return fb_refuse_attr (call, others[i], "Remove one of them.",
                             "scale takes the place of %s, but both are set.", others[i])
             || fb_offer_attr (call, others[i], NULL) || fb_offer_attr (call, "scale", NULL);
  return TRUE;
}

static gboolean
read_scale (FbCall *call, Resample *r)
{
  FbFraction scale[FB_MAX_SPATIAL], extent;
  gint64 align = fb_arg (call, "align")->whole;

  if (!check_scale_alone (call, r->mode)
      || !fb_read_spatial (call, "scale", NULL, FB_SPATIAL_POSITIVE, scale))
    return FALSE;
  for (int i = 0; i < r->y.rank - 2; i++) {
    gint64 in = r->y.shape[2 + i];
    if (!fb_fraction_mul ((FbFraction){ in, 1 }, scale[i], &extent))
      return refuse_fine (call);

    gint64 out = r->y.shape[2 + i] = fb_fraction_floor (extent);
    if (out < 1)
      return fb_refuse_attr (
        call, "scale", "Use a larger scale.", "%s, and a scale of %s leaves no cell on axis %d.",
        fb_say_input (call, 0), fb_keep (call, fb_fraction_format (scale[i])), 2 + i);
    r->origin[i] = (FbFraction){ 0, 1 };
    r->step[i] = fb_fraction (scale[i].den, scale[i].num);
    if (align == CORNERS)
      r->step[i] = out == 1 ? one : fb_fraction (in - 1, out - 1);
    if (align == HALF_PIXEL
        && !(fb_fraction_sub (r->step[i], one, &r->origin[i])
             && fb_fraction_mul (r->origin[i], half, &r->origin[i])))
      return refuse_fine (call);
  }
  return TRUE;
}

/* Back ends put positions over the product of the two denominators, doubled for rounding. */
static gboolean
check_positions (FbCall *call, const Resample *r)
{
  for (int i = 0; i < r->y.rank - 2; i++) {
    double farthest = fabs (fb_fraction_to_double (r->origin[i])) + 1
                      + fb_fraction_to_double (r->step[i]) * (double)r->y.shape[2 + i];
    if (farthest * (double)r->origin[i].den * (double)r->step[i].den > 0x1p61)
      return refuse_fine (call);
  }
  return TRUE;
}

static gboolean
read_resample (FbCall *call, Resample *r)
{
  *r = (Resample){ .mode = (int)fb_arg (call, "mode")->whole, .y = *fb_in (call, 0) };
  r->y.dtype = fb_call_promote (call, 0, 0);
  if (r->mode != MAX_POOL && r->mode != NEAREST)
    r->y.dtype = fb_dtype_real (r->y.dtype);
  return fb_need_image (call)
         && (fb_arg (call, "scale")->written ? read_scale : read_window) (call, r)
         && fb_need_size (call, "the result", &r->y)
         && (r->mode < NEAREST || check_positions (call, r));
}

static gboolean
resample_infer (FbCall *call)
{
  Resample r;

  if (!read_resample (call, &r) || !fb_give (call, 0, &r.y))
    return FALSE;
  fb_type_set_layout (&call->out[0].type, FB_CHANNELS_LAST);
  if (r.mode >= NEAREST)
    return TRUE;

  double cells = 1;
  for (int i = 0; i < r.y.rank - 2; i++)
    cells *= (double)r.window.size[i];
  if (cells > G_MAXINT32)
    return fb_refuse_attr (call, "window", "Use a smaller window.",
                           "the window has %.0f cells, more than i32 can count.", cells);
  if (r.mode == MAX_POOL) {
    call->out[1] = call->out[0];
    call->out[1].type.dtype = cells > 128 ? FB_I32 : FB_I8;
  }
  return TRUE;
}

static FbPrim *
append_forward (FbCall *call, FbBuilder *b, FbValue *x)
{
  static const FbPadding paddings[] = { FB_PAD_NEG_INF, FB_PAD_ZERO, FB_PAD_EDGE };
  const FbArg *padding_mode = fb_arg (call, "padding_mode");
  Resample r;

  read_resample (call, &r);
  if (r.mode >= NEAREST) {
    FbSampleMode nearest =
      fb_arg (call, "align")->whole == ORIGIN ? FB_SAMPLE_FLOOR : FB_SAMPLE_ROUND;
    return fb_interpolate (b, x, r.mode == BILINEAR ? FB_SAMPLE_LINEAR : nearest, r.origin, r.step,
                           r.y.shape)
      ->prim;
  }

  FbPadding padding = r.mode == MAX_POOL ? FB_PAD_NEG_INF : FB_PAD_ZERO;
  if (padding_mode->written && r.mode != AVG_EXCLUDE)
    padding = paddings[padding_mode->whole];
  return fb_pool (b, x, r.mode, &r.window, padding, r.y.shape);
}

static void
resample_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  FbPrim *prim = append_forward (call, b, in[0]);

  memcpy (out, prim->outputs, prim->n_outputs * sizeof *out);
}

enum { X, DY, INDEX };

static gboolean
backward_infer (FbCall *call)
{
  const FbType *index = fb_in (call, INDEX);
  FbType y, dx = *fb_in (call, X);

  if (!resample_infer (call))
    return FALSE;
  y = call->out[0].type;
  call->out[1] = (FbOperand){ 0 };
  if (index && fb_arg (call, "mode")->whole != MAX_POOL)
    return fb_refuse_input (call, INDEX, "Unwire it.", "only the mode max has an index.");
  if (index && fb_dtype_kind (index->dtype) != FB_SCALAR_INT)
    return fb_refuse_input (call, INDEX, "Wire resample's index to it.",
                            "index is %s, but must hold integers.", fb_dtype_name (index->dtype));
  dx.dtype = fb_dtype_real (fb_call_promote (call, DY, DY));
  return fb_need_shape (call, DY, &y, "resample's y")
         && fb_need_shape (call, INDEX, &y, "resample's y")
         && fb_give_like (call, 0, &dx, fb_in (call, X));
}

static void
backward_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  const FbPrim *forward = append_forward (call, b, in[X]);
  const gint64 *shape = in[X]->type.shape;

  *out = forward->kind == FB_PRIM_POOL
           ? fb_pool_backward (b, in[DY], in[INDEX] ? in[INDEX] : forward->outputs[1],
                               &forward->params, shape)
           : fb_interpolate_backward (b, in[DY], &forward->params, shape);
}

static const FbAttr attrs[] = {
  { "mode", FB_ATTR_CHOICE, "What an output is made of.", .required = TRUE, .shown = TRUE,
    .choices =
      FB_CHOICES ("max", "avg_include_padding", "avg_exclude_padding", "nearest", "bilinear") },
  { "window", FB_ATTR_FRACTIONS, "The window's size.", .unset = "needed, unless scale is set",
    .shown = TRUE },
  { "stride", FB_ATTR_FRACTIONS, "The step between windows.", .unset = "window", .shown = TRUE },
  FB_PADDING_ATTRS (FB_ATTR_FRACTIONS),
  { "padding_mode", FB_ATTR_CHOICE, "For max and avg_include_padding: what the padding holds.",
    .unset = "neg_inf for max, else zero", .choices = FB_CHOICES ("neg_inf", "zero", "edge") },
  { "scale", FB_ATTR_FRACTIONS,
    "For nearest and bilinear, in place of window, stride and paddings: an extent becomes "
    "floor(in · scale).",
    .unset = "none", .shown = TRUE },
  { "align", FB_ATTR_CHOICE, "With scale: where the outputs sample.", "\"origin\"", .shown = TRUE,
    .choices = FB_CHOICES ("origin", "half_pixel", "corners") },
  FB_DTYPE_ATTR,
  { NULL },
};

const FbOp fb_op_resample = {
  .name = "resample",
  .category = "Convolution",
  .summary = "Pools or resizes 1 to 3 spatial axes.",
  .formula = "extent = 1 + floor((in + pre_padding + post_padding − window) / stride)",
  .help = "Sizes take an entry for each spatial axis, or one value for all. Pooling takes whole "
          "numbers; avg_exclude_padding gives 0 where a window holds nothing but padding.\n\n"
          "nearest and bilinear take fractions such as \"1/2\", and output o samples at "
          "o · stride − pre_padding + (window − 1) / 2. Or give them a scale instead, and align "
          "says where: origin at o / scale, as cuDNN does; half_pixel at (o + 1/2) / scale − 1/2, "
          "as PyTorch's bilinear does; corners at o · (in − 1) / (out − 1). Positions stop at the "
          "edges. nearest rounds half up for half_pixel and corners, and otherwise down.",
  .keywords = "pool max_pool avg_pool MaxPool2d AvgPool2d interpolate upsample downsample resize",
  .inputs = FB_PORTS ({ "x", "[N, C, …]" }),
  .outputs = FB_PORTS ({ "y", "[N, C, …], channels_last." },
                       { "index", "For max: where in its window the first maximum or NaN lies, "
                                  "row-major, padding counted. i8, or i32 past 128 cells." }),
  .attrs = attrs,
  .starter = "{\"mode\": \"max\", \"window\": 2}",
  .infer = resample_infer,
  .expand = resample_expand,
};

const FbOp fb_op_resample_backward = {
  .name = "resample_backward",
  .category = "Gradients",
  .summary = "The gradient of a pooling's or a resizing's input.",
  .help = "The attributes are those of the resample. The values of x count only for the mode max, "
          "and there only if index is not wired.",
  .keywords =
    "RESAMPLE_BWD PoolingBackward max_pool_backward max_unpool upsample_backward gradient",
  .inputs =
    FB_PORTS ({ "x", "[N, C, …]: the resample's input." }, { "dy", "The gradient of its y." },
              { "index", "For max: its index.", .optional = TRUE }),
  .outputs = FB_PORTS ({ "dx", "Like x, in the dtype of dy." }),
  .attrs = attrs,
  .starter = "{\"mode\": \"max\", \"window\": 2}",
  .may_lack_gradient = TRUE,
  .infer = backward_infer,
  .expand = backward_expand,
};

/* Resizing: by resample where that samples the same places, and else axis by axis with a table. */
#include "interop/model/build.h"

#include <math.h>

#define LARGEST_TABLE ((double)(1 << 24))

const FbSymInt *
fb_symint_scale (const FbSymInt *extent, double scale)
{
  double sixteenths = scale * 16;

  if (sixteenths == floor (sixteenths) && fabs (scale) < 1e6)
    return fb_symint_over (fb_symint_times (extent, (gint64)sixteenths), 16);

  double scaled = floor ((double)fb_symint_fix (extent) * scale);
  return fb_symint_number (extent->pool, fabs (scaled) < 0x1p50 ? (gint64)scaled : -1);
}

static gboolean
keeps_axis (const FbSym *x, const FbResize *how, int axis)
{
  return how->shape.at[axis] == x->shape.at[axis] && (!how->scales[axis] || how->scales[axis] == 1);
}

static gboolean
resample_can (const FbSym *x, const FbResize *how)
{
  gboolean is_centred =
    how->sampling == FB_SAMPLE_HALF_PIXEL || how->sampling == FB_SAMPLE_HALF_PIXEL_OR_FIRST;
  gboolean repeats = is_centred
                       ? how->nearest >= FB_ROUND_HALF_DOWN
                       : how->sampling == FB_SAMPLE_ORIGIN && how->nearest == FB_ROUND_DOWN;

  if (x->shape.rank < 3 || x->shape.rank > 5 || !keeps_axis (x, how, 0) || !keeps_axis (x, how, 1)
      || how->mode == FB_RESIZE_CUBIC || how->antialias)
    return FALSE;
  for (int i = 2; i < x->shape.rank; i++) {
    const FbSymInt *in = x->shape.at[i], *out = how->shape.at[i];

    if ((how->scales[i] && fb_symint_scale (in, how->scales[i] * 16) != fb_symint_times (out, 16))
        || (how->sampling == FB_SAMPLE_HALF_PIXEL_OR_FIRST && out->value == 1)
        || (how->mode == FB_RESIZE_NEAREST
            && !(repeats && fb_symint_is (fb_symint_mod (out, in), 0))))
      return FALSE;
  }
  return TRUE;
}

static FbSym *
resample (FbSym *x, const FbResize *how)
{
  static const char *const aligns[] = { NULL, "half_pixel", "half_pixel", "corners" };
  gboolean is_nearest = how->mode == FB_RESIZE_NEAREST;
  JsonArray *scales = json_array_new ();

  for (int i = 2; i < x->shape.rank; i++) {
    const FbSymInt *in = x->shape.at[i], *out = how->shape.at[i];
    gboolean is_plain = in->is_fixed && out->is_fixed;

    json_array_add_element (scales, fb_symint_is (fb_symint_mod (out, in), 0)
                                      ? fb_symint_to_json (fb_symint_div (out, in))
                                      : fb_json_take_string (g_strdup_printf (
                                        is_plain ? "%s/%s" : "(%s)/(%s)", out->text, in->text)));
  }
  return fb_sym_make ("resample", how->shape,
                      fb_json_object ("mode", fb_json_string (is_nearest ? "nearest" : "bilinear"),
                                      "scale", fb_json_from_array (scales), "align",
                                      is_nearest ? NULL : fb_json_string (aligns[how->sampling]),
                                      NULL),
                      "x", x, NULL);
}

/* One axis. */
typedef struct {
  const FbResize *how;
  gint64 in, out;
  double scale;
} Line;

static double
locate (const Line *line, gint64 output)
{
  FbResizeGrid sampling = line->how->sampling;
  double at = (double)output;

  if (line->out == 1
      && (sampling == FB_SAMPLE_CORNERS || sampling == FB_SAMPLE_HALF_PIXEL_OR_FIRST))
    return 0;
  if (sampling == FB_SAMPLE_CORNERS)
    return at * (double)(line->in - 1) / (line->scale * (double)line->in - 1);
  /* Which cell is nearest turns on the last bit, and the frameworks work in f32. */
  if (line->how->mode == FB_RESIZE_NEAREST)
    return sampling == FB_SAMPLE_ORIGIN ? (float)at * (float)(1 / line->scale)
                                        : (float)(at + 0.5) * (float)(1 / line->scale) - 0.5;
  return sampling == FB_SAMPLE_ORIGIN ? at / line->scale : (at + 0.5) / line->scale - 0.5;
}

static gint64
find_nearest (const Line *line, gint64 output)
{
  double at = locate (line, output);
  double rounded[] = { floor (at), ceil (at), ceil (at - 0.5), floor (at + 0.5) };

  return (gint64)CLAMP (rounded[line->how->nearest], 0, (double)line->in - 1);
}

static double
weigh (const FbResize *how, double distance)
{
  double a = how->cubic_a, d = fabs (distance);

  if (how->mode == FB_RESIZE_LINEAR)
    return MAX (1 - d, 0);
  return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

/* Fills in the column of @table, [in, out], for one output. */
static void
weigh_inputs (const Line *line, gint64 output, float *table)
{
  double at = locate (line, output), sum = 0;
  double stretch = line->how->antialias ? MAX (1 / line->scale, 1) : 1;
  gint64 first = (gint64)floor (at - 2 * stretch), last = (gint64)ceil (at + 2 * stretch);

  for (int pass = 0; pass < 2; pass++)
    for (gint64 i = first; i <= last; i++) {
      double weight = weigh (line->how, ((double)i - at) / stretch);

      if (line->how->excludes_outside && (i < 0 || i >= line->in))
        continue;
      if (pass == 0)
        sum += weight;
      else
        table[CLAMP (i, 0, line->in - 1) * line->out + output] += (float)(weight / sum);
    }
}

static FbSym *
resize_axis (FbSym *x, const FbResize *how, int axis)
{
  FbModel *model = x->model;
  Line line = { how, fb_symint_fix (x->shape.at[axis]), fb_symint_fix (how->shape.at[axis]) };
  gboolean is_nearest = how->mode == FB_RESIZE_NEAREST;

  line.scale = how->scales[axis] ? how->scales[axis] : (double)line.out / (double)line.in;
  if (line.in < 1 || line.out < 1 || (double)line.in * (double)line.out > LARGEST_TABLE
      || !(line.scale * (double)line.in >= 0.5))
    return fb_model_refuse (model, "this resizing needs a table that is empty or too large");

  FbType type = is_nearest ? FB_TYPE (FB_I64, line.out) : FB_TYPE (FB_F32, line.in, line.out);
  g_autoptr (FbTensor) table = fb_tensor_new (&type, NULL);
  if (!table)
    return fb_model_refuse (model, "there is no memory for its table");
  memset (table->data, 0, fb_type_span (&type));
  for (gint64 i = 0; i < line.out; i++)
    if (is_nearest)
      ((gint64 *)table->data)[i] = find_nearest (&line, i);
    else
      weigh_inputs (&line, i, (float *)table->data);

  FbSym *constant = fb_sym_tensor (model, table, fb_shape_from_type (model, &type));
  if (is_nearest)
    return fb_sym_gather (x, constant, axis);
  return fb_sym_move_axis (fb_sym_matmul (fb_sym_move_axis (x, axis, -1), constant), -1, axis);
}

FbSym *
fb_sym_resize (FbSym *x, const FbResize *how)
{
  FbDtype dtype = x->dtype;
  int rank = x->shape.rank, n_kept = 0;

  for (int i = 0; i < rank; i++)
    n_kept += keeps_axis (x, how, i);
  if (n_kept == rank)
    return x;
  if (how->mode != FB_RESIZE_NEAREST && !fb_dtype_is_float (dtype))
    return fb_model_refuse (x->model, "it interpolates integers");
  if (resample_can (x, how))
    return resample (x, how);
  for (int i = rank - 1; i >= 0 && !x->model->refusal; i--)
    if (!keeps_axis (x, how, i))
      x = resize_axis (x, how, i);
  return fb_sym_cast (x, dtype);
}

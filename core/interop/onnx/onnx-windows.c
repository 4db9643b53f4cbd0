/* ONNX's convolutions, pooling and resizing. */
#include "interop/onnx/private.h"

#include <math.h>
#include <string.h>

enum { EXPLICIT, VALID, SAME_UPPER, SAME_LOWER };

/* @w is NULL for pooling. Leaves the padding of the modes SAME to the caller. */
static FbSliding
read_window (FbForeignOp *op, const FbSym *w, int *auto_pad)
{
  FbSliding window = fb_sliding_new (op->x);
  FbSymIntList pads = fb_foreign_sizes (op, "pads");

  fb_foreign_ints (op, "kernel_shape", window.rank, window.size);
  fb_foreign_ints (op, "strides", window.rank, window.stride);
  fb_foreign_ints (op, "dilations", window.rank, window.dilation);
  *auto_pad = *fb_foreign_text (op, "auto_pad", "")
                ? fb_foreign_choice (op, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER")
                : EXPLICIT;
  if (pads.count && pads.count != 2 * window.rank)
    fb_model_refuse (op->model, "it has not two pads for each spatial axis");
  for (int i = 0; i < window.rank; i++) {
    if (w)
      window.size[i] = fb_symint_fix (w->shape.at[2 + i]);
    if (pads.count == 2 * window.rank && *auto_pad == EXPLICIT) {
      window.before[i] = pads.at[i];
      window.after[i] = pads.at[window.rank + i];
    }
  }
  return window;
}

static FbSliding
read_padded_window (FbForeignOp *op, const FbSym *w)
{
  int auto_pad = EXPLICIT;
  FbSliding window = read_window (op, w, &auto_pad);

  if (auto_pad >= SAME_UPPER)
    fb_sliding_pad_same (&window, op->x, auto_pad == SAME_UPPER);
  window.rounds_up = fb_foreign_int (op, "ceil_mode", 0) && auto_pad == EXPLICIT;
  return window;
}

static void
convolve (FbForeignOp *op)
{
  FbSym *w = fb_foreign_term (op, "w");
  FbSliding window = read_padded_window (op, w);

  if (!fb_symint_unify (op->x->shape.at[1],
                        fb_symint_times (w->shape.at[1], fb_foreign_int (op, "group", 1))))
    fb_model_refuse (op->model, "its filters do not fit the channels of %s",
                     fb_shape_format (op->model, op->x->shape));
  fb_foreign_give (op, fb_sym_conv (op->x, w, fb_foreign_find (op, "bias"), &window));
}

static void
convolve_integers (FbForeignOp *op)
{
  FbSym *w = fb_foreign_term (op, "w"), *w_zero = fb_foreign_find (op, "w_zero");
  FbSliding window = read_padded_window (op, w);
  FbSym *x =
    fb_sym_binary ("sub", fb_sym_cast (op->x, FB_I32), fb_foreign_compute (op, "x_zero?0"));

  fb_foreign_ignore (op, "group");
  w = fb_sym_cast (w, FB_I32);
  w = w_zero ? fb_sym_binary ("sub", w, fb_sym_along (w_zero, 0, w->shape.rank)) : w;
  fb_foreign_give (op, fb_sym_cast (fb_sym_conv (x, w, NULL, &window), FB_I32));
}

static void
convolve_transposed (FbForeignOp *op)
{
  FbModel *model = op->model;
  FbSym *w = fb_foreign_term (op, "w");
  int auto_pad = EXPLICIT;
  FbSliding window = read_window (op, w, &auto_pad);
  FbSymIntList wanted = fb_foreign_sizes (op, "output_shape");
  gint64 extra[FB_MAX_WINDOW_RANK] = { 0 };

  fb_foreign_ints (op, "output_padding", window.rank, extra);
  for (int i = 0; i < window.rank && (wanted.count >= window.rank || auto_pad >= SAME_UPPER); i++) {
    const FbSymInt *spread = fb_symint_times (op->x->shape.at[2 + i], window.stride[i]);
    const FbSymInt *reach = fb_symint_plus (
      fb_symint_times (fb_model_size (model, window.size[i] - 1), window.dilation[i]), 1);
    const FbSymInt *full = fb_symint_plus (
      fb_symint_add (fb_symint_sub (spread, fb_model_size (model, window.stride[i])), reach),
      extra[i]);
    const FbSymInt *total = fb_symint_sub (
      full, wanted.count >= window.rank ? wanted.at[wanted.count - window.rank + i] : spread);

    if (fb_symint_fix (total) < 0) {
      extra[i] = fb_symint_plus (fb_symint_times (total, -1), extra[i])->value;
      total = model->zero;
    }

    const FbSymInt *half = fb_symint_over (total, 2), *rest = fb_symint_sub (total, half);
    window.before[i] = auto_pad == SAME_UPPER ? half : rest;
    window.after[i] = auto_pad == SAME_UPPER ? rest : half;
  }
  fb_foreign_give (op, fb_sym_conv_transpose (op->x, w, fb_foreign_find (op, "bias"), &window,
                                              extra, fb_foreign_int (op, "group", 1)));
}

static void
pool_average (FbForeignOp *op)
{
  FbSliding window = read_padded_window (op, NULL);

  fb_foreign_give (op,
                   fb_sym_pool (op->x,
                                fb_foreign_int (op, "count_include_pad", 0) ? "avg_include_padding"
                                                                            : "avg_exclude_padding",
                                &window));
}

static void
pool_max (FbForeignOp *op)
{
  FbModel *model = op->model;
  FbSliding window = read_padded_window (op, NULL);
  FbShape shape = op->x->shape;

  fb_foreign_give (op, fb_sym_pool (op->x, "max", &window));
  if (fb_foreign_int (op, "storage_order", 0) || op->n_results == 1)
    return;

  /* The indices count through the whole tensor. */
  FbSym *images =
    fb_sym_reshape (fb_sym_iota (model, fb_shape_product (model, shape, 0, 2)),
                    fb_shape_splice (model, shape, 2, window.rank, window.rank, NULL));
  fb_foreign_give (
    op, fb_sym_binary (
          "add", fb_sym_pool_indices (op->x, &window),
          fb_sym_binary ("mul", images,
                         fb_sym_size (model, fb_shape_product (model, shape, 2, FB_MAX_RANK)))));
}

static void
pool_norm (FbForeignOp *op)
{
  FbSliding window = read_padded_window (op, NULL);
  double n_cells = (double)window.size[0] * (double)window.size[1] * (double)window.size[2];

  if (window.rounds_up)
    fb_model_refuse (op->model, "it has ceil_mode");
  fb_foreign_set (
    op,
    (FbForeignArg){ "sum", fb_sym_scale (fb_sym_pool (fb_foreign_compute (op, "pow(abs(x), p?2)"),
                                                      "avg_include_padding", &window),
                                         n_cells) });
  fb_foreign_give (op, fb_foreign_compute (op, "pow(sum, 1 / p?2)"));
}

static void
pool_globally (FbForeignOp *op)
{
  fb_foreign_give (op, fb_sym_reduce (op->x, op->rule->text, FB_ALL_AXES (op->x) & ~3U, TRUE));
}

static void
read_target (FbForeignOp *op, FbResize *how)
{
  FbSymIntList axes = fb_foreign_sizes (op, "axes"), sizes = fb_foreign_sizes (op, "sizes");
  int rank = how->shape.rank, count = MIN (axes.count ? axes.count : rank, FB_MAX_RANK);
  int policy = fb_foreign_choice (op, "keep_aspect_ratio_policy", "stretch not_larger not_smaller");
  double scales[FB_MAX_RANK] = { 0 }, common = policy == 1 ? INFINITY : 0;

  fb_foreign_reals (op, "scales", count, scales);
  for (int pass = 0; pass < 2; pass++)
    for (int i = 0; i < count; i++) {
      int axis = fb_model_axis (op->model, axes.count ? fb_symint_fix (axes.at[i]) : i, rank);
      const FbSymInt *extent = op->x->shape.at[axis];

      if (i >= sizes.count) {
        how->shape.at[axis] = fb_symint_scale (extent, how->scales[axis] = scales[i]);
      } else if (policy == 0) {
        how->shape.at[axis] = sizes.at[i];
      } else if (pass == 0) {
        common = (policy == 1 ? fmin : fmax) (common, (double)fb_symint_fix (sizes.at[i])
                                                        / (double)fb_symint_fix (extent));
      } else {
        how->shape.at[axis] =
          fb_symint_scale (op->model->one, round (common * (double)extent->value));
        how->scales[axis] = common;
      }
    }
}

static void
resize (FbForeignOp *op)
{
  static const FbResizeMode modes[] = { FB_RESIZE_NEAREST, FB_RESIZE_LINEAR, FB_RESIZE_LINEAR,
                                        FB_RESIZE_CUBIC };
  static const FbResizeGrid samplings[] = { FB_SAMPLE_HALF_PIXEL, FB_SAMPLE_HALF_PIXEL_OR_FIRST,
                                            FB_SAMPLE_CORNERS, FB_SAMPLE_ORIGIN };
  static const FbNearest roundings[] = { FB_ROUND_HALF_DOWN, FB_ROUND_HALF_UP, FB_ROUND_DOWN,
                                         FB_ROUND_UP };
  FbResize how = {
    modes[fb_foreign_choice (op, "mode", "nearest linear bilinear cubic")],
    samplings[fb_foreign_choice (op, "coordinate_transformation_mode",
                                 "half_pixel pytorch_half_pixel align_corners asymmetric")],
    roundings[fb_foreign_choice (op, "nearest_mode",
                                 "round_prefer_floor round_prefer_ceil floor ceil")],
    fb_foreign_real (op, "cubic_coeff_a", -0.75),
    fb_foreign_int (op, "antialias", 0) != 0,
    fb_foreign_int (op, "exclude_outside", 0) != 0,
    op->x->shape,
  };

  /* Before opset 11 the second input is the scales. Later it counts only in a mode that we lack. */
  if (op->version < 11 && fb_foreign_has (op, "roi"))
    fb_foreign_set (op, (FbForeignArg){ "scales", fb_foreign_term (op, "roi") });
  if (op->version < 11 || op->rule->text) {
    how.sampling = FB_SAMPLE_ORIGIN;
    how.nearest = FB_ROUND_DOWN;
  }
  fb_foreign_ignore (op, "roi extrapolation_value");
  read_target (op, &how);
  /* The standard puts the last corner at extent · scale, and PyTorch at the last whole cell. */
  if (how.sampling == FB_SAMPLE_CORNERS && g_strcmp0 (op->writer, "pytorch") == 0)
    memset (how.scales, 0, sizeof how.scales);
  fb_foreign_give (op, fb_sym_resize (op->x, &how));
}

static void
sample_grid (FbForeignOp *op)
{
  FbGridSampling how = { fb_foreign_choice (op, "mode", "linear bilinear nearest") == 2,
                         fb_foreign_choice (op, "padding_mode", "zeros border"),
                         fb_foreign_int (op, "align_corners", 0) != 0 };

  fb_foreign_give (op, fb_foreign_sample_grid (op, &how));
}

const FbForeignRule fb_onnx_windows[] = {
  { "GridSample", sample_grid, NULL, "x grid" },
  { "Conv", convolve, NULL, "x w bias" },
  { "ConvInteger", convolve_integers, NULL, "x w x_zero w_zero" },
  { "ConvTranspose", convolve_transposed, NULL, "x w bias" },
  { "AveragePool", pool_average },
  { "MaxPool", pool_max },
  { "LpPool", pool_norm },
  { "GlobalAveragePool", pool_globally, "mean" },
  { "GlobalMaxPool", pool_globally, "max" },
  { "Resize", resize, NULL, "x roi scales sizes" },
  { "Upsample", resize, "from the origin", "x scales" },
  { NULL },
};

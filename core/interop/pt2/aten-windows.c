/* PyTorch's convolutions, pooling and resizing. */
#include "interop/pt2/private.h"

#include <string.h>

/* The 2 of "aten.avg_pool2d.default". */
static int
count_spatial (const FbForeignOp *op)
{
  const char *digit = strpbrk (op->name, "123");

  return digit ? *digit - '0' : 0;
}

/* These ops also take one image without a batch. */
static void
give_unbatched (FbForeignOp *op, FbSym *y)
{
  fb_foreign_give (op, y->shape.rank > op->x->shape.rank ? fb_sym_squeeze (y, 0) : y);
}

static void
read_window (FbForeignOp *op, FbSliding *window)
{
  FbSymIntList padding = fb_foreign_sizes (op, "padding");

  fb_foreign_ints (op, "stride", window->rank, window->stride);
  fb_foreign_ints (op, "dilation", window->rank, window->dilation);
  for (int i = 0; i < window->rank && padding.count > 0; i++)
    window->before[i] = window->after[i] = padding.at[MIN (i, padding.count - 1)];
}

static void
convolve (FbForeignOp *op)
{
  FbSym *w = fb_foreign_term (op, "weight"), *bias = fb_foreign_find (op, "bias");
  FbSym *x = fb_sym_raise (op->x, w->shape.rank);
  FbSliding window = fb_sliding_new (x);
  gint64 output_padding[FB_MAX_WINDOW_RANK] = { 0 }, groups = fb_foreign_int (op, "groups", 1);
  gboolean is_same =
    g_str_has_suffix (op->name, ".padding") && fb_foreign_choice (op, "padding", "valid same");

  fb_foreign_ignore (op, "benchmark deterministic cudnn_enabled allow_tf32");
  if (g_str_has_suffix (op->name, ".padding"))
    fb_foreign_set (op, (FbForeignArg){ "padding", fb_sym_whole (op->model, 0) });
  read_window (op, &window);
  fb_foreign_ints (op, "output_padding", window.rank, output_padding);
  for (int i = 0; i < window.rank; i++)
    window.size[i] = fb_symint_fix (w->shape.at[2 + i]);
  if (is_same)
    fb_sliding_pad_same (&window, x, TRUE);
  if (fb_foreign_int (op, "transposed", op->rule->text != NULL))
    give_unbatched (op, fb_sym_conv_transpose (x, w, bias, &window, output_padding, groups));
  else
    give_unbatched (op, fb_sym_conv (x, w, bias, &window));
}

static void
pool (FbForeignOp *op)
{
  FbSym *x = fb_sym_raise (op->x, count_spatial (op) + 2);
  FbSliding window = fb_sliding_new (x);
  const char *mode = op->rule->text                                ? "max"
                     : fb_foreign_int (op, "count_include_pad", 1) ? "avg_include_padding"
                                                                   : "avg_exclude_padding";

  fb_foreign_ints (op, "kernel_size", window.rank, window.size);
  memcpy (window.stride, window.size, sizeof window.size);
  read_window (op, &window);
  window.rounds_up = fb_foreign_int (op, "ceil_mode", 0) != 0;
  give_unbatched (op, fb_sym_pool (x, mode, &window));
  if (op->n_results > 1 && !op->model->refusal) {
    FbSym *indices = fb_sym_pool_indices (x, &window);

    /* Decomposed models have them whether or not they are used. */
    if (op->model->refusal)
      g_clear_pointer (&op->model->refusal, g_free);
    else
      give_unbatched (op, indices);
  }
}

static void
pool_adaptively (FbForeignOp *op)
{
  FbShape extents = fb_foreign_shape (op, "output_size");

  for (int i = 1; extents.rank == 1 && i < count_spatial (op); i++)
    extents.at[i] = extents.at[0];
  fb_foreign_give (
    op, fb_sym_adaptive_pool (op->x, extents.at, count_spatial (op), op->rule->text != NULL));
}

static void
resize (FbForeignOp *op)
{
  static const char *const scale_names[] = { "scales_d", "scales_h", "scales_w scales" };
  FbResize how = { .shape = op->x->shape, .antialias = strstr (op->name, "_aa") != NULL };
  FbSymIntList extents = fb_foreign_sizes (op, "output_size");
  int count = CLAMP (how.shape.rank - 2, 0, 3);

  how.mode = strstr (op->name, "nearest") ? FB_RESIZE_NEAREST
             : strstr (op->name, "cubic") ? FB_RESIZE_CUBIC
                                          : FB_RESIZE_LINEAR;
  how.sampling = fb_foreign_int (op, "align_corners", 0) ? FB_SAMPLE_CORNERS : FB_SAMPLE_HALF_PIXEL;
  how.nearest = strstr (op->name, "exact") ? FB_ROUND_HALF_UP : FB_ROUND_DOWN;
  if (how.mode == FB_RESIZE_NEAREST && how.nearest == FB_ROUND_DOWN)
    how.sampling = FB_SAMPLE_ORIGIN;
  how.cubic_a = how.antialias ? -0.5 : -0.75;
  how.excludes_outside = how.antialias;
  if (how.antialias && how.sampling == FB_SAMPLE_CORNERS)
    fb_model_refuse (op->model, "it has both antialias and align_corners");
  fb_foreign_reals (op, "scale_factors", count, how.scales + 2);
  for (int i = 0; i < count; i++) {
    const FbSymInt *extent = op->x->shape.at[2 + i];

    how.scales[2 + i] = fb_foreign_real (op, scale_names[3 - count + i], how.scales[2 + i]);
    how.shape.at[2 + i] =
      i < extents.count ? extents.at[i] : fb_symint_scale (extent, how.scales[2 + i]);
    /* PyTorch then goes by the extents alone. */
    if (how.sampling == FB_SAMPLE_CORNERS
        || (how.shape.at[2 + i] == extent && how.mode != FB_RESIZE_CUBIC)
        || (how.sampling == FB_SAMPLE_ORIGIN && how.shape.at[2 + i] == fb_symint_times (extent, 2)))
      how.scales[2 + i] = 0;
  }
  fb_foreign_give (op, fb_sym_resize (op->x, &how));
}

static void
sample_grid (FbForeignOp *op)
{
  gint64 mode = fb_foreign_int (op, "interpolation_mode", 0),
         padding = fb_foreign_int (op, "padding_mode", 0);

  if (mode > 1 || padding > 1)
    fb_model_refuse (op->model, "it is bicubic, or reflects");
  fb_foreign_give (op, fb_foreign_sample_grid (
                         op, &(FbGridSampling){ mode == 1, padding == 1,
                                                fb_foreign_int (op, "align_corners", 0) != 0 }));
}

const FbForeignRule fb_aten_windows[] = {
  { "grid_sampler grid_sampler_2d grid_sampler_3d", sample_grid },
  { "conv1d conv2d conv3d convolution _convolution", convolve },
  { "conv_transpose1d conv_transpose2d conv_transpose3d", convolve, "transposed" },
  { "avg_pool1d avg_pool2d avg_pool3d", pool },
  { "max_pool1d max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices "
    "max_pool3d_with_indices",
    pool, "max" },
  { "adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d "
    "_adaptive_avg_pool3d",
    pool_adaptively },
  { "adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d", pool_adaptively, "max" },
  { "upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d "
    "_upsample_nearest_exact2d _upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d "
    "upsample_trilinear3d upsample_bicubic2d _upsample_bilinear2d_aa _upsample_bicubic2d_aa",
    resize },
  { NULL },
};

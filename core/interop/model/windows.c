/* Convolutions and pooling. */
#include "interop/model/build.h"

#include <math.h>

#define MAX_TAPS 512
#define LARGEST (1 << 24)

FbSliding
fb_sliding_new (FbSym *x)
{
  FbSliding window = { CLAMP (x->shape.rank - 2, 1, FB_MAX_WINDOW_RANK) };

  if (window.rank != x->shape.rank - 2)
    fb_model_refuse (x->model, "%s has not 1 to 3 spatial axes",
                     fb_shape_format (x->model, x->shape));
  for (int i = 0; i < FB_MAX_WINDOW_RANK; i++) {
    window.size[i] = window.stride[i] = window.dilation[i] = 1;
    window.before[i] = window.after[i] = x->model->zero;
  }
  return window;
}

static gboolean
check (FbModel *model, const FbSliding *window)
{
  for (int i = 0; i < window->rank; i++)
    if (MIN (window->size[i], MIN (window->stride[i], window->dilation[i])) < 1
        || MAX (window->size[i], MAX (window->stride[i], window->dilation[i])) > LARGEST
        || fabs ((double)window->before[i]->value) + fabs ((double)window->after[i]->value)
             > LARGEST)
      fb_model_refuse (model, "its window, stride, dilation or padding is out of range");
  return !model->refusal;
}

static gint64
get_reach (const FbSliding *window, int axis)
{
  return (window->size[axis] - 1) * window->dilation[axis] + 1;
}

void
fb_sliding_pad_same (FbSliding *window, FbSym *x, gboolean odd_at_end)
{
  for (int i = 0; i < window->rank && check (x->model, window); i++) {
    const FbSymInt *extent = x->shape.at[2 + i];
    const FbSymInt *last = fb_symint_times (
      fb_symint_plus (fb_symint_ceil_over (extent, window->stride[i]), -1), window->stride[i]);
    const FbSymInt *total = fb_symint_max (
      fb_symint_sub (fb_symint_plus (last, get_reach (window, i)), extent), x->model->zero);
    const FbSymInt *half = fb_symint_over (total, 2), *rest = fb_symint_sub (total, half);

    window->before[i] = odd_at_end ? half : rest;
    window->after[i] = odd_at_end ? rest : half;
  }
}

/* One value if all are the same, and NULL if that is @usual. */
static JsonNode *
write_sizes (FbModel *model, const FbSymInt *const *sizes, int count, gint64 usual)
{
  for (int i = 1; i < count; i++)
    if (sizes[i] != sizes[0])
      return fb_shape_to_json (fb_shape_new (model, count, sizes));
  return fb_symint_is (sizes[0], usual) ? NULL : fb_symint_to_json (sizes[0]);
}

static JsonNode *
write_numbers (FbModel *model, const gint64 *numbers, int count, gint64 usual)
{
  const FbSymInt *sizes[FB_MAX_WINDOW_RANK] = { model->zero };

  for (int i = 0; i < count; i++)
    sizes[i] = fb_model_size (model, numbers[i]);
  return write_sizes (model, sizes, count, usual);
}

static JsonObject *
write_window (FbModel *model, const FbSliding *window, gint64 usual_stride)
{
  int n = window->rank;
  gboolean is_even = fb_shape_equal (fb_shape_new (model, n, window->before),
                                     fb_shape_new (model, n, window->after));

  return fb_json_object ("stride", write_numbers (model, window->stride, n, usual_stride),
                         "dilation", write_numbers (model, window->dilation, n, 1),
                         is_even ? "padding" : "pre_padding",
                         write_sizes (model, window->before, n, 0), "post_padding",
                         is_even ? NULL : write_sizes (model, window->after, n, 0), NULL);
}

static FbShape
slide (const FbSym *x, const FbSliding *window)
{
  FbShape shape = x->shape;

  for (int i = 0; i < window->rank; i++) {
    const FbSymInt *padded =
      fb_symint_add (shape.at[2 + i], fb_symint_add (window->before[i], window->after[i]));

    shape.at[2 + i] = fb_symint_plus (
      fb_symint_over (fb_symint_plus (padded, -get_reach (window, i)), window->stride[i]), 1);
  }
  return shape;
}

FbSym *
fb_sym_conv (FbSym *x, FbSym *w, FbSym *bias, const FbSliding *window)
{
  if (!check (x->model, window))
    return x->model->dummy;

  FbShape shape = slide (x, window);
  shape.at[1] = w->shape.at[0];
  return fb_sym_make ("conv", shape, write_window (x->model, window, 1), "x", x, "w", w, "bias",
                      bias, NULL);
}

FbSym *
fb_sym_conv_transpose (FbSym *x, FbSym *w, FbSym *bias, const FbSliding *window,
                       const gint64 *output_padding, gint64 groups)
{
  FbModel *model = x->model;
  FbShape shape = x->shape;

  if (!check (model, window))
    return model->dummy;
  shape.at[1] = fb_symint_times (w->shape.at[1], groups);
  for (int i = 0; i < window->rank; i++) {
    const FbSymInt *spread =
      fb_symint_times (fb_symint_plus (shape.at[2 + i], -1), window->stride[i]);

    spread = fb_symint_plus (fb_symint_plus (spread, get_reach (window, i)), output_padding[i]);
    shape.at[2 + i] = fb_symint_sub (spread, fb_symint_add (window->before[i], window->after[i]));
  }

  JsonObject *attrs = write_window (model, window, 1);
  fb_json_set (attrs, "output_padding", write_numbers (model, output_padding, window->rank, 0));
  fb_json_set (attrs, "groups", groups == 1 ? NULL : fb_json_int (groups));
  return fb_sym_make ("conv_transpose", shape, attrs, "x", x, "w", w, "bias", bias, NULL);
}

static FbSym *
pad_spatial (FbSym *x, const FbSliding *window, double value)
{
  const FbSymInt *before[FB_MAX_RANK], *after[FB_MAX_RANK];

  for (int i = 0; i < FB_MAX_RANK; i++) {
    gboolean is_spatial = i >= 2 && i < 2 + window->rank;

    before[i] = is_spatial ? window->before[i - 2] : x->model->zero;
    after[i] = is_spatial ? window->after[i - 2] : x->model->zero;
  }
  return fb_sym_pad (x, before, after, "constant", fb_sym_real (x->model, value));
}

/* Rounding up is more padding at the end, but no window may start in the padding. */
static FbSliding
round_up (const FbSliding *window)
{
  FbSliding padded = *window;

  for (int i = 0; i < window->rank && window->rounds_up; i++) {
    gint64 after = fb_symint_fix (window->after[i]);

    padded.after[i] = fb_symint_plus (
      window->after[i], MIN (window->stride[i] - 1, MAX (get_reach (window, i) - 1 - after, 0)));
  }
  padded.rounds_up = FALSE;
  return padded;
}

/* For each place in the window, in row-major order, what lies there for each output. */
static GPtrArray *
list_taps (FbSym *x, const FbSliding *window, double padding)
{
  FbModel *model = x->model;
  GPtrArray *taps = g_ptr_array_new ();
  FbShape shape = slide (x, window);

  g_ptr_array_add (taps, pad_spatial (x, window, padding));
  for (int axis = 0; axis < window->rank; axis++) {
    g_autoptr (GPtrArray) wider = taps;

    taps = g_ptr_array_new ();
    if (wider->len * window->size[axis] > MAX_TAPS)
      g_ptr_array_add (taps,
                       fb_model_refuse (model, "its window has more than %d cells", MAX_TAPS));
    FB_EACH (FbSym, tap, wider)
      for (gint64 i = 0; i < window->size[axis] && !model->refusal; i++)
        g_ptr_array_add (taps, fb_sym_narrow (tap, 2 + axis,
                                              fb_model_size (model, i * window->dilation[axis]),
                                              shape.at[2 + axis], window->stride[axis]));
  }
  return taps;
}

static FbSym *
fold_taps (FbSym *x, const char *op, const FbSliding *window, double padding)
{
  g_autoptr (GPtrArray) taps = list_taps (x, window, padding);
  FbSym *all = NULL;

  FB_EACH (FbSym, tap, taps)
    all = all ? fb_sym_binary (op, all, tap) : tap;
  return all ? all : x->model->dummy;
}

FbSym *
fb_sym_pool (FbSym *x, const char *mode, const FbSliding *window)
{
  FbModel *model = x->model;
  gboolean is_dilated = FALSE;

  if (!check (model, window))
    return model->dummy;

  FbSliding padded = round_up (window);
  for (int i = 0; i < window->rank; i++)
    is_dilated |= window->dilation[i] > 1;
  /* The padding counts, but not the part of a window that hangs over it. */
  if (g_str_equal (mode, "avg_include_padding") && (window->rounds_up || is_dilated)) {
    x = pad_spatial (x, window, 0);
    mode = "avg_exclude_padding";
    for (int i = 0; i < window->rank; i++) {
      padded.before[i] = model->zero;
      padded.after[i] = fb_symint_sub (padded.after[i], window->after[i]);
    }
  }
  if (is_dilated && g_str_equal (mode, "max"))
    return fold_taps (x, "max", &padded, -INFINITY);
  if (is_dilated) {
    FbSym *ones = fb_sym_full (fb_sym_whole (model, 1), x->dtype, x->shape);

    return fb_sym_binary ("div", fold_taps (x, "add", &padded, 0),
                          fold_taps (ones, "add", &padded, 0));
  }

  JsonObject *attrs = fb_json_object ("mode", fb_json_string (mode), "window",
                                      write_numbers (model, window->size, window->rank, 0), NULL);
  g_autoptr (JsonObject) placing = write_window (model, &padded, 0);
  fb_json_merge (attrs, placing);
  return fb_sym_make ("resample", slide (x, &padded), attrs, "x", x, NULL);
}

FbSym *
fb_sym_pool_indices (FbSym *x, const FbSliding *window)
{
  FbModel *model = x->model;
  FbSym *y = fb_sym_pool (x, "max", window), *found = fb_sym_whole (model, 0);

  if (model->refusal)
    return y;

  FbSliding padded = round_up (window);
  FbSym *cells =
    fb_sym_reshape (fb_sym_iota (model, fb_shape_product (model, x->shape, 2, FB_MAX_RANK)),
                    fb_shape_splice (model, x->shape, 0, 2, 2, NULL));
  g_autoptr (GPtrArray) values = list_taps (x, &padded, -INFINITY);
  g_autoptr (GPtrArray) places = list_taps (cells, &padded, 0);

  for (guint i = MIN (values->len, places->len); i > 0; i--)
    found =
      fb_sym_select (fb_sym_binary ("eq", values->pdata[i - 1], y), places->pdata[i - 1], found);
  return found;
}

static FbSym *
pool_unevenly (FbSym *x, int axis, gint64 count, const char *mode)
{
  FbModel *model = x->model;
  gint64 extent = fb_symint_fix (x->shape.at[axis]);

  if (count < 1 || count > MAX_TAPS)
    return fb_model_refuse (model, "uneven pooling gives 1 to %d cells along an axis", MAX_TAPS);

  g_autofree FbSym **cells = g_new (FbSym *, count);
  for (gint64 i = 0; i < count; i++)
    cells[i] = fb_sym_reduce (
      fb_sym_slice (x, axis, fb_model_size (model, i * extent / count),
                    fb_model_size (model, ((i + 1) * extent + count - 1) / count), 1),
      mode, 1U << axis, TRUE);
  return fb_sym_concat (model, cells, (int)count, axis);
}

FbSym *
fb_sym_adaptive_pool (FbSym *x, const FbSymInt *const *extents, int count, gboolean is_max)
{
  FbModel *model = x->model;
  const char *mode = is_max ? "max" : "mean";
  int first = x->shape.rank - count;

  if (first < 0)
    return fb_model_refuse (model, "it pools more axes than its operand has");
  if (fb_shape_equal (fb_shape_new (model, count, extents), fb_shape_new (model, count, NULL)))
    return fb_sym_reduce (x, mode, FB_ALL_AXES (x) >> first << first, TRUE);
  for (int axis = first; axis < x->shape.rank; axis++) {
    const FbSymInt *wanted = extents[axis - first], *extent = x->shape.at[axis];
    const FbSymInt *split[] = { wanted, fb_symint_div (extent, wanted) };

    if (wanted == extent)
      continue;
    if (wanted->value > 0 && extent->value % wanted->value == 0)
      x = fb_sym_reduce (fb_sym_reshape (x, fb_shape_splice (model, x->shape, axis, 1, 2, split)),
                         mode, 2U << axis, FALSE);
    else
      x = pool_unevenly (x, axis, fb_symint_fix (wanted), mode);
  }
  return x;
}

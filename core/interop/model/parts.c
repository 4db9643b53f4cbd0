/* Taking tensors apart and putting them together: slices, concatenation, padding. */
#include "interop/model/build.h"

#include <inttypes.h>

static JsonNode *
write_slices (const FbSym *draft, const FbSym *x)
{
  JsonArray *list = json_array_new ();
  guint n_needed = 0;

  for (int i = 0; i < x->shape.rank; i++) {
    const FbSymInt *span =
      fb_symint_times (fb_symint_plus (draft->shape.at[i], -1), draft->step[i]);
    const FbSymInt *end = fb_symint_plus (fb_symint_add (draft->start[i], span), 1);
    gboolean is_open = end == x->shape.at[i];

    if (is_open && draft->step[i] == 1 && fb_symint_is (draft->start[i], 0)) {
      json_array_add_null_element (list);
      continue;
    }

    JsonArray *range = json_array_new ();
    json_array_add_element (range, fb_symint_to_json (draft->start[i]));
    json_array_add_element (range, is_open ? fb_json_null () : fb_symint_to_json (end));
    if (draft->step[i] != 1)
      json_array_add_int_element (range, draft->step[i]);
    json_array_add_array_element (list, range);
    n_needed = i + 1;
  }
  while (fb_json_length (list) > n_needed)
    json_array_remove_element (list, n_needed);
  return fb_json_from_array (list);
}

/* The slice of the one part of @concat that holds all of it, or NULL. */
static FbSym *
narrow_part (FbSym *concat, const FbSymInt *start, const FbSymInt *count)
{
  for (int i = 0; i < concat->n_in && fb_symint_at_least (start, 0); i++) {
    const FbSymInt *extent = concat->in[i]->shape.at[concat->axis];

    if (fb_symint_at_least (fb_symint_sub (extent, fb_symint_add (start, count)), 0))
      return fb_sym_narrow (concat->in[i], concat->axis, start, count, 1);
    start = fb_symint_sub (start, extent);
  }
  return NULL;
}

FbSym *
fb_sym_narrow (FbSym *x, gint64 axis, const FbSymInt *start, const FbSymInt *count, gint64 step)
{
  FbModel *model = x->model;
  int at = fb_model_axis (model, axis, x->shape.rank);
  FbShape shape = x->shape;
  FbSym *part = NULL;

  if (count == model->one)
    step = 1;
  if (start == model->zero && count == shape.at[at] && step == 1)
    return x;
  if (x->shape.rank == 0 || step < 1 || step > G_MAXINT32
      || (count->value > 0
          && (start->value < 0
              || (double)start->value + (double)(count->value - 1) * (double)step
                   >= (double)shape.at[at]->value)))
    return fb_model_refuse (model, "%s has no %s entries from %s on along axis %d",
                            fb_shape_format (model, shape), count->text, start->text, at);
  shape.at[at] = count;
  if (fb_sym_is (x, "concat") && x->axis == at && step == 1 && count->value > 0
      && (part = narrow_part (x, start, count)))
    return part;
  if (fb_sym_is (x, "expand") && count->value > 0) {
    int inner = at - (shape.rank - x->in[0]->shape.rank);
    gboolean repeats = inner < 0 || x->in[0]->shape.at[inner] == model->one;

    return fb_sym_expand (repeats ? x->in[0] : fb_sym_narrow (x->in[0], inner, start, count, step),
                          shape);
  }

  FbSym *draft = fb_sym_draft (model, "slice", shape, NULL);
  gboolean is_chain = fb_sym_is (x, "slice") && x->step[at] == 1;

  for (int i = 0; i < shape.rank; i++) {
    draft->start[i] = is_chain ? x->start[i] : model->zero;
    draft->step[i] = is_chain ? x->step[i] : 1;
  }
  draft->start[at] = fb_symint_add (draft->start[at], start);
  draft->step[at] = step;
  fb_sym_wire (draft, "x", is_chain ? x->in[0] : x);
  draft->attrs = fb_json_object ("slices", write_slices (draft, draft->in[0]), NULL);
  return fb_sym_finish (draft);
}

/* A bound within the axis stays as it is: should other dimensions put it outside, the slice says
 * so. Only what is outside now needs a limit. */
static const FbSymInt *
limit_bound (const FbSymInt *bound, const FbSymInt *extent)
{
  const FbSymInt *zero = fb_symint_number (extent->pool, 0);

  if (bound->is_fixed && (bound->value >= G_MAXINT32 || bound->value <= -G_MAXINT32))
    return bound->value > 0 && bound->value >= extent->value ? extent
           : bound->value > 0                                ? bound
                                                             : zero;
  if (bound->value < 0) {
    bound = fb_symint_add (bound, extent);
    return bound->value < 0 || !bound->is_fixed ? fb_symint_max (bound, zero) : bound;
  }
  return bound->value > extent->value ? fb_symint_min (bound, extent) : bound;
}

FbSym *
fb_sym_slice (FbSym *x, gint64 axis, const FbSymInt *start, const FbSymInt *end, gint64 step)
{
  FbModel *model = x->model;
  const FbSymInt *extent = fb_sym_extent (x, (int)CLAMP (axis, -99, 99));

  if (step == 0)
    return fb_model_refuse (model, "a slice has the step 0");
  step = CLAMP (step, -G_MAXINT32, G_MAXINT32);
  /* Position p of an axis is position -p - 1 of its mirror image, for either sign of p. */
  if (step < 0)
    return fb_sym_slice (fb_sym_flip (x, axis), axis,
                         start ? fb_symint_plus (fb_symint_times (start, -1), -1) : NULL,
                         end ? fb_symint_plus (fb_symint_times (end, -1), -1) : NULL, -step);
  start = start ? limit_bound (start, extent) : model->zero;
  end = end ? limit_bound (end, extent) : extent;

  const FbSymInt *count = fb_symint_ceil_over (fb_symint_sub (end, start), step);
  if (count->value <= 0)
    count = fb_model_size (model, MAX (fb_symint_fix (count), 0));
  return fb_sym_narrow (x, axis, start, count, step);
}

FbSym *
fb_sym_pick (FbSym *x, gint64 axis, const FbSymInt *position)
{
  if (position->value < 0)
    position = fb_symint_add (position, fb_sym_extent (x, (int)CLAMP (axis, -99, 99)));
  return fb_sym_squeeze (fb_sym_narrow (x, axis, position, x->model->one, 1), axis);
}

FbSym *
fb_sym_flip (FbSym *x, gint64 axis)
{
  const FbSymInt *extent = fb_sym_extent (x, (int)CLAMP (axis, -99, 99));
  FbSym *last = fb_sym_size (x->model, fb_symint_plus (extent, -1));

  if (extent == x->model->one)
    return x;
  return fb_sym_gather (x, fb_sym_binary ("sub", last, fb_sym_iota (x->model, extent)), axis);
}

FbSym *
fb_sym_concat (FbModel *model, FbSym *const *parts, int count, gint64 axis)
{
  g_autoptr (GPtrArray) kept = g_ptr_array_new ();

  for (int i = 0; i < count; i++)
    if (parts[i]->kind != FB_SYM_EMPTY)
      g_ptr_array_add (kept, parts[i]);
  if (count < 1 || model->refusal)
    return fb_model_refuse (model, "there is nothing to join");
  if (kept->len <= 1)
    return kept->len ? kept->pdata[0] : parts[0];

  FbSym *first = kept->pdata[0];
  FbSym *draft = fb_sym_draft (model, "concat", first->shape, NULL);
  int at = draft->axis = fb_model_axis (model, axis, first->shape.rank);
  FbDtype dtype = first->dtype;

  FB_EACH (FbSym, part, kept)
    if (part->dtype != dtype)
      dtype = fb_dtype_promote (dtype, part->dtype);
  draft->shape.at[at] = model->zero;
  draft->attrs = fb_json_object ("axis", fb_json_int (at == first->shape.rank - 1 ? -1 : at), NULL);
  FB_EACH (FbSym, part, kept) {
    for (int i = 0; i < first->shape.rank; i++)
      if (i != at)
        fb_symint_unify (first->shape.at[i], part->shape.at[i]);
    if (part->shape.rank != first->shape.rank || part->shape.rank == 0)
      return fb_model_refuse (model, "%s and %s cannot be joined",
                              fb_shape_format (model, first->shape),
                              fb_shape_format (model, part->shape));
    draft->shape.at[at] = fb_symint_add (draft->shape.at[at], part->shape.at[at]);
    fb_sym_wire (draft, fb_model_keep (model, g_strdup_printf ("x%d", draft->n_in)),
                 fb_sym_cast (part, dtype));
  }
  return fb_sym_finish (draft);
}

FbSym *
fb_sym_join (FbSym *a, FbSym *b, gint64 axis)
{
  return fb_sym_concat (a->model, (FbSym *[]){ a, b }, 2, axis);
}

FbSym *
fb_sym_stack (FbModel *model, FbSym *const *parts, int count, gint64 axis)
{
  g_autofree FbSym **raised = g_new (FbSym *, count + 1);

  for (int i = 0; i < count; i++)
    raised[i] = fb_sym_unsqueeze (parts[i], axis);
  return fb_sym_concat (model, raised, count, axis);
}

FbSym *
fb_sym_repeat (FbSym *x, gint64 axis, const FbSymInt *times, gboolean each)
{
  FbModel *model = x->model;
  int at = fb_model_axis (model, axis, x->shape.rank);
  FbShape shape = x->shape;

  shape.at[at] = fb_symint_mul (shape.at[at], times);
  if (times == model->one || x->shape.at[at] == model->one)
    return fb_sym_expand (x, shape);
  return fb_sym_reshape (fb_sym_expand (fb_sym_unsqueeze (x, at + each),
                                        fb_shape_splice (model, x->shape, at + each, 0, 1, &times)),
                         shape);
}

FbSym *
fb_sym_pad (FbSym *x, const FbSymInt *const *before, const FbSymInt *const *after, const char *mode,
            FbSym *value)
{
  FbModel *model = x->model;
  g_autoptr (JsonArray) pads = json_array_new ();
  const FbSymInt *low[FB_MAX_RANK], *high[FB_MAX_RANK];
  int rank = x->shape.rank;
  FbShape shape = x->shape;
  double fill = 0;

  for (int i = 0; i < rank; i++) {
    low[i] = before[i]->value < 0 ? model->zero : before[i];
    high[i] = after[i]->value < 0 ? model->zero : after[i];
    shape.at[i] = fb_symint_add (fb_symint_add (shape.at[i], low[i]), high[i]);
    if (low[i] != model->zero || high[i] != model->zero || fb_json_length (pads) > 0)
      json_array_add_element (pads, fb_shape_to_json (FB_SHAPE (model, low[i], high[i])));
  }
  if (value && !fb_sym_get_number (fb_sym_to_literal (value, "the padding's value"), &fill))
    return fb_model_refuse (model, "the padding's value is not one number");
  if (fb_json_length (pads) > 0)
    x = fb_sym_make (
      "pad", shape,
      fb_json_object ("pads", fb_json_from_array (json_array_ref (pads)), "mode",
                      g_str_equal (mode, "constant") ? NULL : fb_json_string (mode), "value",
                      fill == 0 || !g_str_equal (mode, "constant") ? NULL : fb_json_number (fill),
                      NULL),
      "x", x, NULL);
  for (int i = 0; i < rank; i++) {
    const FbSymInt *start = fb_symint_sub (low[i], before[i]);

    x = fb_sym_narrow (
      x, i, start,
      fb_symint_sub (fb_symint_sub (shape.at[i], start), fb_symint_sub (high[i], after[i])), 1);
  }
  return x;
}

FbSym *
fb_sym_to_space (FbSym *x, gint64 block, gboolean channels_first)
{
  FbModel *model = x->model;
  int lead = x->shape.rank - 3;
  const FbSymInt *b = fb_model_size (model, block),
                 *n = fb_shape_product (model, x->shape, 0, lead);
  const FbSymInt *c = fb_symint_div (fb_sym_extent (x, -3), fb_symint_mul (b, b));
  const FbSymInt *h = fb_sym_extent (x, -2), *w = fb_sym_extent (x, -1);
  FbSym *split = fb_sym_reshape (x, channels_first ? FB_SHAPE (model, n, c, b, b, h, w)
                                                   : FB_SHAPE (model, n, b, b, c, h, w));

  split = fb_sym_transpose (split, channels_first ? (int[]){ 0, 1, 4, 2, 5, 3 }
                                                  : (int[]){ 0, 3, 4, 1, 5, 2 });
  return fb_sym_reshape (
    split, fb_shape_splice (model, x->shape, lead, 3, 3,
                            (const FbSymInt *[]){ c, fb_symint_mul (h, b), fb_symint_mul (w, b) }));
}

FbSym *
fb_sym_to_depth (FbSym *x, gint64 block, gboolean channels_first)
{
  FbModel *model = x->model;
  int lead = x->shape.rank - 3;
  const FbSymInt *b = fb_model_size (model, block),
                 *n = fb_shape_product (model, x->shape, 0, lead);
  const FbSymInt *c = fb_sym_extent (x, -3), *h = fb_symint_div (fb_sym_extent (x, -2), b);
  const FbSymInt *w = fb_symint_div (fb_sym_extent (x, -1), b);
  FbSym *split = fb_sym_reshape (x, FB_SHAPE (model, n, c, h, b, w, b));

  split = fb_sym_transpose (split, channels_first ? (int[]){ 0, 1, 3, 5, 2, 4 }
                                                  : (int[]){ 0, 3, 5, 1, 2, 4 });
  return fb_sym_reshape (
    split, fb_shape_splice (model, x->shape, lead, 3, 3,
                            (const FbSymInt *[]){ fb_symint_mul (c, fb_symint_mul (b, b)), h, w }));
}

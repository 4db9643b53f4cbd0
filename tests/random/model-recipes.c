/* Recipes for the ops that imported models need beyond cuDNN's own. */
#include "recipes.h"

static FbDtype
roll_index_dtype (FbMaker *m)
{
  return FB_PICK (m, FB_I32, FB_I64);
}

void
fb_draw_bits (FbMaker *m, FbDraft *d)
{
  FbType x = subject (m, d, 1, FB_MAX_RANK, FB_ROW_MAJOR), other = narrowed (m, &x);

  if (fb_dtype_is_float (x.dtype)) {
    x.dtype = FB_PICK (m, FB_I64, FB_I32, FB_I32, FB_I8, FB_U8);
    d->in[0] = uniform (m, x, 0, 100);
  }
  other.dtype = FB_PICK (m, FB_I32, FB_U8, FB_BOOL);
  d->in[1] = fb_make_input (m, other, FB_ROW_MAJOR, NULL);
}

/* Any other bits would make numbers that are huge, or no numbers. */
void
fb_draw_bitcast (FbMaker *m, FbDraft *d)
{
  d->in[0] = fb_make_subject (m, 1, FB_MAX_RANK, TRUE, FB_ROW_MAJOR);
  fb_json_set (d->attrs, "dtype", fb_json_string (fb_dtype_name (FB_PICK (m, FB_U8, FB_I8))));
}

void
fb_draw_dropout (FbMaker *m, FbDraft *d)
{
  subject (m, d, 1, FB_MAX_RANK, FB_ROW_MAJOR);
  fb_json_set (d->attrs, "p", fb_json_real (fb_roll (m, 0, 6) / 8.0));
  set_int (d, "seed", fb_roll (m, 0, 9));
}

void
fb_draw_expand (FbMaker *m, FbDraft *d)
{
  FbType x = subject (m, d, 1, FB_MAX_RANK - 1, FB_ROW_MAJOR);

  if (fb_chance (m, 0.6))
    fb_json_push (d->attrs, "shape", fb_json_int (fb_roll (m, 1, 3)));
  for (int axis = 0; axis < x.rank; axis++)
    fb_json_push (
      d->attrs, "shape",
      fb_json_int (x.shape[axis] == 1 ? fb_roll (m, 1, 4) : FB_PICK (m, -1, (int)x.shape[axis])));
}

void
fb_draw_pad (FbMaker *m, FbDraft *d)
{
  FbType x = subject (m, d, 1, FB_MAX_RANK, FB_CHANNELS_LAST);

  if (roll_choice (m, d, "mode") == 0)
    set_int (d, "value", fb_roll (m, 0, 2));
  for (int axis = fb_roll (m, MAX (x.rank - 3, 0), x.rank - 1); axis < x.rank; axis++) {
    int most = (int)MIN (x.shape[axis] - 1, 3);
    gint64 pair[2];

    for (int side = 0; side < 2; side++)
      pair[side] = fb_chance (m, 0.1) ? -MIN (most, 1) : fb_roll (m, 0, most);
    fb_json_push (d->attrs, "pads", fb_json_ints (pair, 2));
  }
}

void
fb_draw_rope (FbMaker *m, FbDraft *d)
{
  FbType half = subject (m, d, 1, FB_MAX_RANK, FB_ROW_MAJOR);

  half.shape[half.rank - 1] = MAX (half.shape[half.rank - 1] / 2, 1);
  for (int slot = 1; slot <= 2; slot++)
    d->in[slot] = fb_make_operand (m, narrowed (m, &half), FB_ROW_MAJOR);
  fb_json_set (d->attrs, "interleaved", fb_json_bool (fb_chance (m, 0.5)));
}

void
fb_draw_group_norm (FbMaker *m, FbDraft *d)
{
  FbType x = subject (m, d, 2, 5, FB_CHANNELS_LAST);

  set_int (d, "groups", FB_PICK (m, 1, 2 - (int)x.shape[1] % 2, (int)x.shape[1]));
  for (int slot = 1; slot <= 2; slot++)
    if (fb_chance (m, 0.6))
      d->in[slot] = fb_make_operand (m, FB_TYPE (fb_roll_dtype (m), x.shape[1]), FB_ROW_MAJOR);
}

void
fb_draw_cross_entropy (FbMaker *m, FbDraft *d)
{
  FbType x = subject (m, d, 2, 2, FB_ROW_MAJOR);
  int ignored = fb_roll (m, -1, 0);

  set_int (d, "ignore_index", ignored);
  d->in[1] = uniform (m, FB_TYPE (roll_index_dtype (m), x.shape[0]), ignored, (double)x.shape[1]);
}

void
fb_draw_sort (FbMaker *m, FbDraft *d)
{
  d->in[0] = fb_make_subject (m, 1, FB_MAX_RANK, TRUE, FB_ROW_MAJOR);

  const FbType *x = &d->in[0].operand.type;
  int axis = roll_axis (m, d, x->rank);
  if (is_among (d, "top_k"))
    set_int (d, "k", fb_roll (m, 1, (int)x->shape[axis]));
  else
    fb_json_set (d->attrs, "descending", fb_json_bool (fb_chance (m, 0.5)));
}

void
fb_draw_elements (FbMaker *m, FbDraft *d)
{
  FbType x = subject (m, d, 1, FB_MAX_RANK, FB_ROW_MAJOR), indices = x;
  int axis = roll_axis (m, d, x.rank);

  for (int i = 0; i < x.rank; i++)
    if (fb_chance (m, 0.2))
      indices.shape[i] = fb_roll (m, 1, (int)x.shape[i]);
  indices.shape[axis] = fb_roll_extent (m);
  indices.dtype = roll_index_dtype (m);
  d->in[1] = uniform (m, indices, (double)-x.shape[axis], (double)x.shape[axis]);
  if (is_among (d, "gather_elements"))
    return;
  roll_choice (m, d, "mode");
  indices.dtype = x.dtype;
  indices.shape[0] += fb_chance (m, 0.2);
  d->in[2] = fb_make_operand (m, fb_chance (m, 0.1) ? FB_TYPE (x.dtype, 1) : indices, FB_ROW_MAJOR);
}

void
fb_draw_scatter (FbMaker *m, FbDraft *d)
{
  FbType x = subject (m, d, 1, FB_MAX_RANK, FB_ROW_MAJOR), updates = x;
  int axis = roll_axis (m, d, x.rank);

  roll_choice (m, d, "mode");
  updates.shape[axis] = fb_roll_extent (m);
  d->in[1] = uniform (m, FB_TYPE (roll_index_dtype (m), updates.shape[axis]),
                      (double)-x.shape[axis], (double)x.shape[axis]);
  d->in[2] = fb_make_operand (m, updates, FB_ROW_MAJOR);
}

/* Returns the type of the scales. */
static FbType
roll_block (FbMaker *m, FbDraft *d)
{
  FbType scales = d->in[0].operand.type;

  for (int axis = MAX (scales.rank - fb_roll (m, 1, 2), 0); axis < scales.rank; axis++) {
    int extent = FB_PICK (m, 0, 1, 3, 4, 8);

    fb_json_push (d->attrs, "block", fb_json_int (extent));
    scales.shape[axis] = extent ? (scales.shape[axis] + extent - 1) / extent : 1;
  }
  scales.dtype = FB_PICK (m, FB_F32, FB_F32, FB_BF16, FB_F8E8M0, FB_F8E4M3);
  return scales;
}

void
fb_draw_quantize (FbMaker *m, FbDraft *d)
{
  d->in[0] = fb_make_subject (m, 1, FB_MAX_RANK, TRUE, FB_ROW_MAJOR);
  fb_json_set (d->attrs, "scale_dtype", fb_json_string (fb_dtype_name (roll_block (m, d).dtype)));
  fb_json_set (
    d->attrs, "dtype",
    fb_json_string (fb_dtype_name (FB_PICK (m, FB_F8E4M3, FB_F8E5M2, FB_I8, FB_F4E2M1, FB_I4))));
  roll_choice (m, d, "scale_rounding");
  if (fb_chance (m, 0.4))
    d->in[1] = uniform (m, FB_TYPE (FB_F32, 1), 0.5, 2);
}

void
fb_draw_dequantize (FbMaker *m, FbDraft *d)
{
  subject (m, d, 1, FB_MAX_RANK, FB_ROW_MAJOR);

  FbType scales = roll_block (m, d);
  d->in[1] = uniform (m, scales, 0.5, 2);
  if (fb_chance (m, 0.4))
    d->in[2] = fb_make_operand (m, narrowed (m, &scales), FB_ROW_MAJOR);
  if (fb_chance (m, 0.4))
    d->in[3] = uniform (m, FB_TYPE (FB_F32, 1), 0.5, 2);
}

gboolean
fb_draft_is_rough (const FbDraft *d)
{
  const char *mode = fb_json_get_string (d->attrs, "mode", "");
  gboolean is_exact = d->in[0].exact && (d->in[1].exact || !d->in[1].source[0]);

  if (d->op->may_lack_gradient)
    return TRUE;
  if (is_among (d, "reduce") && (g_str_has_suffix (mode, "max") || g_str_equal (mode, "min")))
    return TRUE;
  return !is_exact
         && (is_among (d, "relu elu abs max min clamp mod atan2 pow")
             || g_strv_contains ((const char *const[]){ "max", "norm1", "prod", NULL }, mode));
}

/* Mostly of the latest value, and mostly by one from long before it. */
void
fb_draw_grad (FbMaker *m, FbDraft *d)
{
  FbType y = subject (m, d, 1, FB_MAX_RANK, FB_ROW_MAJOR);
  int count = (int)m->values->len;

  m->spoilt |= d->in[0].rough || count == 0;
  for (int attempt = 0; attempt < 4 && count > 0; attempt++) {
    d->in[1] = g_array_index (m->values, FbMade, fb_roll (m, 0, fb_roll (m, 0, count - 1)));
    if (fb_dtype_is_float (d->in[1].operand.type.dtype))
      break;
  }
  if (fb_chance (m, 0.7))
    d->in[2] = fb_make_operand (m, fb_chance (m, 0.8) ? y : narrowed (m, &y), FB_ROW_MAJOR);
}

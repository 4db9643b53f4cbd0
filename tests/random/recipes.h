/* What the recipes share. */
#pragma once

#include "maker.h"

static inline gboolean
is_among (const FbDraft *d, const char *names)
{
  g_auto (GStrv) list = g_strsplit (names, " ", -1);

  return g_strv_contains ((const char *const *)list, d->op->name);
}

static inline void
set_int (FbDraft *d, const char *attr, gint64 value)
{
  fb_json_set (d->attrs, attr, fb_json_int (value));
}

static inline int
roll_choice (FbMaker *m, FbDraft *d, const char *attr)
{
  const char *const *choices = fb_attr_find (d->op->attrs, attr)->choices;
  int choice = fb_roll (m, 0, (int)g_strv_length ((char **)choices) - 1);

  fb_json_set (d->attrs, attr, fb_json_string (choices[choice]));
  return choice;
}

static inline int
roll_axis (FbMaker *m, FbDraft *d, int rank)
{
  int axis = fb_chance (m, 0.5) ? rank - 1 : fb_roll (m, 0, rank - 1);

  set_int (d, "axis", fb_chance (m, 0.5) ? axis : axis - rank);
  return axis;
}

static inline FbType
subject (FbMaker *m, FbDraft *d, int low, int high, FbLayout native)
{
  d->in[0] = fb_make_subject (m, low, high, FALSE, native);
  if (d->in[0].operand.type.rank < low) /* spoilt */
    return fb_type (FB_F32, low, (gint64[]){ 1, 1, 1, 1 });
  return d->in[0].operand.type;
}

static inline FbMade
uniform (FbMaker *m, FbType type, double low, double high)
{
  return fb_make_input (m, type, FB_ROW_MAJOR,
                        fb_json_object ("kind", fb_json_string ("uniform"), "low",
                                        fb_json_real (low), "high", fb_json_real (high), NULL));
}

static inline FbMade
listed (FbMaker *m, const gint64 *values, gint64 count)
{
  return fb_make_input (m, FB_TYPE (FB_PICK (m, FB_I32, FB_I32, FB_I64), count), FB_ROW_MAJOR,
                        fb_json_object ("kind", fb_json_string ("values"), "values",
                                        fb_json_ints (values, (int)count), NULL));
}

/* Something that broadcasts to @full, in a dtype of its own. */
static inline FbType
narrowed (FbMaker *m, const FbType *full)
{
  int dropped = fb_chance (m, 0.6) ? 0 : fb_roll (m, 0, full->rank - 1);
  FbType type = fb_type (fb_roll_dtype (m), full->rank - dropped, full->shape + dropped);

  for (int i = 0; i < type.rank; i++)
    if (fb_chance (m, 0.2))
      type.shape[i] = 1;
  return type;
}

/* model-recipes.c */
void fb_draw_bits (FbMaker *m, FbDraft *d);
void fb_draw_bitcast (FbMaker *m, FbDraft *d);
void fb_draw_quantize (FbMaker *m, FbDraft *d);
void fb_draw_dequantize (FbMaker *m, FbDraft *d);
void fb_draw_dropout (FbMaker *m, FbDraft *d);
void fb_draw_expand (FbMaker *m, FbDraft *d);
void fb_draw_pad (FbMaker *m, FbDraft *d);
void fb_draw_rope (FbMaker *m, FbDraft *d);
void fb_draw_group_norm (FbMaker *m, FbDraft *d);
void fb_draw_cross_entropy (FbMaker *m, FbDraft *d);
void fb_draw_sort (FbMaker *m, FbDraft *d);
void fb_draw_elements (FbMaker *m, FbDraft *d);
void fb_draw_scatter (FbMaker *m, FbDraft *d);
void fb_draw_grad (FbMaker *m, FbDraft *d);

/* backward-recipes.c */
void fb_draw_sdpa_backward (FbMaker *m, FbDraft *d);
void fb_draw_conv_backward (FbMaker *m, FbDraft *d);
void fb_draw_resample_backward (FbMaker *m, FbDraft *d);
void fb_draw_norm_backward (FbMaker *m, FbDraft *d);
void fb_draw_activation_backward (FbMaker *m, FbDraft *d);

#include "draw/theme.h"

typedef enum { BLUE, TEAL, GREEN, YELLOW, ORANGE, PINK, PURPLE, BROWN, SLATE, INDIGO, N_HUES } Hue;

/* On a light ground, and on a dark one. Red is kept for errors. */
static const FbColor hues[N_HUES][2] = {
  [BLUE] = { 0x1c71d8, 0x78aeed },   [TEAL] = { 0x0f8494, 0x5bc8d6 },
  [GREEN] = { 0x1f8a55, 0x6fd89b },  [YELLOW] = { 0xa67800, 0xf0cf5a },
  [ORANGE] = { 0xd35400, 0xffa85c }, [PINK] = { 0xc2408f, 0xf48fc6 },
  [PURPLE] = { 0x8a42b8, 0xc79bf0 }, [BROWN] = { 0x8a6040, 0xcdab8f },
  [SLATE] = { 0x62728a, 0xa3b1c6 },  [INDIGO] = { 0x4a4fd0, 0x9da2ff },
};

static const FbTheme themes[] = {
  { .canvas = 0xf4f4f5,
    .grid = 0xcfcfd4,
    .card = 0xffffff,
    .border = 0xc4c4ca,
    .text = 0x26262b,
    .dim = 0x696972,
    .accent = 0x3584e4,
    .error = 0xc01c28,
    .warning = 0x9c6e03,
    .note = 0xfdf3bf,
    .untyped = 0xa4a4ad },
  { .dark = TRUE,
    .canvas = 0x1c1c1f,
    .grid = 0x39393f,
    .card = 0x323237,
    .border = 0x4e4e56,
    .text = 0xf4f4f6,
    .dim = 0xadadb6,
    .accent = 0x78aeed,
    .error = 0xff7b63,
    .warning = 0xf8e45c,
    .note = 0x4a4324,
    .untyped = 0x6c6c76 },
};

const FbTheme *
fb_theme_get (gboolean dark)
{
  return &themes[!!dark];
}

static Hue
dtype_hue (FbDtype dtype)
{
  switch (dtype) {
  case FB_F64:
    return SLATE;
  case FB_F32:
    return BLUE;
  case FB_F16:
    return TEAL;
  case FB_BF16:
    return PURPLE;
  case FB_F8E4M3:
    return ORANGE;
  case FB_F8E5M2:
  case FB_F8E8M0:
    return YELLOW;
  case FB_F4E2M1:
    return INDIGO;
  case FB_I64:
  case FB_I32:
    return GREEN;
  case FB_I8:
  case FB_U8:
  case FB_I4:
  case FB_U4:
    return BROWN;
  case FB_BOOL:
    return PINK;
  }
  g_assert_not_reached ();
}

FbColor
fb_theme_type_color (const FbTheme *theme, const FbType *type)
{
  return type ? hues[dtype_hue (type->dtype)][theme->dark] : theme->untyped;
}

FbColor
fb_theme_op_color (const FbTheme *theme, const FbOp *op)
{
  static const Hue by_category[] = {
    SLATE, BLUE, ORANGE, GREEN, PURPLE, TEAL, PINK, YELLOW, BROWN
  };

  if (op && g_str_equal (op->name, fb_op_block.name))
    return hues[INDIGO][theme->dark];
  for (guint i = 0; op && fb_op_categories[i]; i++)
    if (g_str_equal (fb_op_categories[i], op->category))
      return hues[by_category[i % G_N_ELEMENTS (by_category)]][theme->dark];
  return theme->untyped;
}

FbColor
fb_theme_runner_color (const FbTheme *theme, const char *by)
{
  static const struct {
    const char *by;
    Hue hue;
  } runners[] = { { "cudnn", GREEN }, { "cublas", TEAL }, { "kernel", ORANGE }, { "cpu", BLUE } };

  for (guint i = 0; i < G_N_ELEMENTS (runners); i++)
    if (g_strcmp0 (runners[i].by, by) == 0)
      return hues[runners[i].hue][theme->dark];
  return hues[SLATE][theme->dark];
}

FbColor
fb_color_mix (FbColor base, FbColor over, double share)
{
  FbColor mixed = 0;

  for (int shift = 0; shift < 24; shift += 8)
    mixed |= (FbColor)((base >> shift & 0xff) * (1 - share) + (over >> shift & 0xff) * share)
             << shift;
  return mixed;
}

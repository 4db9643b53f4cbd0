#pragma once

#include "ops/op.h"

/* 0xRRGGBB. */
typedef guint32 FbColor;

typedef struct {
  gboolean dark;
  FbColor canvas, grid, card, border, text, dim, accent, error, warning, note;
  FbColor untyped; /* a wire that has no type just now */
} FbTheme;

const FbTheme *fb_theme_get (gboolean dark);
/* @type and @op may be NULL. */
FbColor fb_theme_type_color (const FbTheme *theme, const FbType *type);
FbColor fb_theme_op_color (const FbTheme *theme, const FbOp *op);
/* @by is a report's word for who ran a group. */
FbColor fb_theme_runner_color (const FbTheme *theme, const char *by);

/* @share of @over, and the rest of @base. */
FbColor fb_color_mix (FbColor base, FbColor over, double share);

/* Shapes and text in a theme, on any cairo context. */
#pragma once

#include "draw/rect.h"
#include "draw/theme.h"

#include <pango/pangocairo.h>

typedef struct {
  cairo_t *cr; /* not owned; set it before drawing. Measuring needs none */
  const FbTheme *theme;
  PangoLayout *layout;
  PangoFontDescription *font;
} FbPen;

typedef struct {
  double size;
  FbColor color;
  gboolean bold;
  PangoAlignment align;
  gboolean keep_end; /* shorten it in the middle, as suits a path such as layer1.conv.weight */
  int lines;         /* the most that it may wrap to; 0 is one */
} FbTextStyle;

/* @family is a Pango font description, whose size is ignored. */
FbPen *fb_pen_new (const FbTheme *theme, const char *family);
void fb_pen_free (FbPen *pen);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbPen, fb_pen_free)

void fb_pen_color (FbPen *pen, FbColor color, double alpha);
/* Adds to the path. */
void fb_pen_round_rect (FbPen *pen, FbRect rect, double radius);
void fb_pen_fill (FbPen *pen, FbRect rect, double radius, FbColor color, double alpha);
void fb_pen_stroke (FbPen *pen, FbRect rect, double radius, FbColor color, double width);

/* Sets @text as fb_pen_show will draw it, ellipsized to @width, and returns the size it takes. */
FbPoint fb_pen_measure (FbPen *pen, const char *text, FbTextStyle style, double width);
/* Draws what was measured last, from its top left corner. */
void fb_pen_show (FbPen *pen, FbPoint at, FbColor color);
/* Both at once, centred on the height of @rect. Returns the width taken. */
double fb_pen_text (FbPen *pen, const char *text, FbTextStyle style, FbRect rect);

/* Roughly how wide @text is at @size in a broad face. It needs no font, so that a graph has the
 * same geometry on each machine and 50,000 nodes are measured at once. */
double fb_text_estimate (const char *text, double size);

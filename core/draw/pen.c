#include "draw/pen.h"

#include <math.h>

/* More than any box shows, so that a huge label costs no more than a long one. */
#define MAX_TEXT_CHARS 2000

FbPen *
fb_pen_new (const FbTheme *theme, const char *family)
{
  FbPen *pen = g_new0 (FbPen, 1);
  PangoContext *context = pango_font_map_create_context (pango_cairo_font_map_get_default ());
  cairo_font_options_t *options = cairo_font_options_create ();

  /* Unhinted text keeps its width at every zoom. */
  cairo_font_options_set_hint_metrics (options, CAIRO_HINT_METRICS_OFF);
  cairo_font_options_set_hint_style (options, CAIRO_HINT_STYLE_NONE);
  cairo_font_options_set_antialias (options, CAIRO_ANTIALIAS_GRAY);
  pango_cairo_context_set_font_options (context, options);
  cairo_font_options_destroy (options);
  pango_context_set_round_glyph_positions (context, FALSE);

  pen->theme = theme;
  pen->font = pango_font_description_from_string (family);
  pen->layout = pango_layout_new (context);
  g_object_unref (context);

  pango_layout_set_wrap (pen->layout, PANGO_WRAP_WORD_CHAR);
  pango_layout_set_auto_dir (pen->layout, FALSE);
  return pen;
}

void
fb_pen_free (FbPen *pen)
{
  g_object_unref (pen->layout);
  pango_font_description_free (pen->font);
  g_free (pen);
}

void
fb_pen_color (FbPen *pen, FbColor color, double alpha)
{
  cairo_set_source_rgba (pen->cr, (color >> 16) / 255.0, (color >> 8 & 0xff) / 255.0,
                         (color & 0xff) / 255.0, alpha);
}

void
fb_pen_round_rect (FbPen *pen, FbRect rect, double radius)
{
  double r = MIN (radius, MIN (rect.width, rect.height) / 2);
  double right = rect.x + rect.width, bottom = rect.y + rect.height;

  cairo_new_sub_path (pen->cr);
  cairo_arc (pen->cr, right - r, rect.y + r, r, -G_PI_2, 0);
  cairo_arc (pen->cr, right - r, bottom - r, r, 0, G_PI_2);
  cairo_arc (pen->cr, rect.x + r, bottom - r, r, G_PI_2, G_PI);
  cairo_arc (pen->cr, rect.x + r, rect.y + r, r, G_PI, 3 * G_PI_2);
  cairo_close_path (pen->cr);
}

void
fb_pen_fill (FbPen *pen, FbRect rect, double radius, FbColor color, double alpha)
{
  fb_pen_round_rect (pen, rect, radius);
  fb_pen_color (pen, color, alpha);
  cairo_fill (pen->cr);
}

void
fb_pen_stroke (FbPen *pen, FbRect rect, double radius, FbColor color, double width)
{
  fb_pen_round_rect (pen, rect, radius);
  fb_pen_color (pen, color, 1);
  cairo_set_line_width (pen->cr, width);
  cairo_stroke (pen->cr);
}

FbPoint
fb_pen_measure (FbPen *pen, const char *text, FbTextStyle style, double width)
{
  const char *end = text;
  int w, h;

  for (int i = 0; *end && i < MAX_TEXT_CHARS; i++)
    end = g_utf8_next_char (end);
  pango_font_description_set_absolute_size (pen->font, style.size * PANGO_SCALE);
  pango_font_description_set_weight (pen->font,
                                     style.bold ? PANGO_WEIGHT_BOLD : PANGO_WEIGHT_NORMAL);
  pango_layout_set_font_description (pen->layout, pen->font);
  pango_layout_set_single_paragraph_mode (pen->layout, style.lines == 0);
  pango_layout_set_ellipsize (pen->layout,
                              style.keep_end ? PANGO_ELLIPSIZE_MIDDLE : PANGO_ELLIPSIZE_END);
  pango_layout_set_alignment (pen->layout, style.align);
  pango_layout_set_width (pen->layout, CLAMP (width, 1, 1e5) * PANGO_SCALE);
  pango_layout_set_height (pen->layout,
                           style.lines ? style.lines * style.size * 1.45 * PANGO_SCALE : -1);
  pango_layout_set_text (pen->layout, text, end - text);
  pango_layout_get_size (pen->layout, &w, &h);
  return (FbPoint){ (double)w / PANGO_SCALE, (double)h / PANGO_SCALE };
}

void
fb_pen_show (FbPen *pen, FbPoint at, FbColor color)
{
  fb_pen_color (pen, color, 1);
  cairo_move_to (pen->cr, at.x, at.y);
  pango_cairo_show_layout (pen->cr, pen->layout);
  cairo_new_path (pen->cr);
}

double
fb_pen_text (FbPen *pen, const char *text, FbTextStyle style, FbRect rect)
{
  FbPoint size = fb_pen_measure (pen, text, style, rect.width);

  fb_pen_show (pen, (FbPoint){ rect.x, rect.y + (rect.height - size.y) / 2 }, style.color);
  return size.x;
}

double
fb_text_estimate (const char *text, double size)
{
  double ems = 0;

  for (const char *c = text; *c && ems < 100; c = g_utf8_next_char (c))
    if (*c & 0x80)
      ems += g_unichar_iswide (g_utf8_get_char (c)) ? 1.05 : 0.7;
    else if (strchr ("ijl .,:;'|", *c))
      ems += 0.32;
    else if (strchr ("frt[]()-/*", *c))
      ems += 0.42;
    else if (strchr ("mwMW=+<>%", *c))
      ems += 0.94;
    else
      ems += g_ascii_isupper (*c) ? 0.7 : 0.62;
  return ceil (ems * size);
}

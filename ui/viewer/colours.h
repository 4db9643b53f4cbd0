/* The one colour map of all heat maps: negative is blue, zero dark, and positive orange. Those two
 * hues stay apart for the colour-blind, and leave magenta and green free for what is not finite.
 * A colour is 0xAARRGGBB. */
#pragma once

#include "tensor/summary.h"

#include <gtk/gtk.h>

#define FB_COLOUR_NAN 0xffff2ad4U
#define FB_COLOUR_INF 0xff35f070U

typedef struct {
  double low, high;
  gboolean logarithmic;
} FbColourScale;

/* Symmetric about zero if there are values of both signs. */
FbColourScale fb_colour_scale (const FbStats *stats, gboolean logarithmic);
guint32 fb_colour_of (const FbColourScale *scale, double value);
/* The value that stands @fraction of the way up a colour bar. */
double fb_colour_value_at (const FbColourScale *scale, double fraction);
GdkRGBA fb_colour_rgba (guint32 colour);

/* A colour for each cell, in row-major order. */
guint32 *fb_colour_tile (const FbColourScale *scale, const FbTensor *tile);
/* The same from red, green and blue planes of one shape. */
guint32 *fb_colour_picture (const FbColourScale *scale, FbTensor *const *planes);
/* Takes @pixels. */
GdkTexture *fb_colour_texture (guint32 *pixels, int width, int height);

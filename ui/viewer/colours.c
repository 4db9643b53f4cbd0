#include "viewer/colours.h"

#include "tensor/scalar.h"

/* How far below the largest magnitude a logarithmic scale reaches. */
#define OCTAVES 20
#define N_STOPS 6

static const guint32 negative[N_STOPS] = { 0x1c1b2e, 0x1f3f7a, 0x2368b8,
                                           0x3d97e0, 0x7fc6f2, 0xd2f0fb };
static const guint32 positive[N_STOPS] = { 0x1c1b2e, 0x6b2a35, 0xb8452a,
                                           0xe87a22, 0xf8b647, 0xfdf0b0 };

FbColourScale
fb_colour_scale (const FbStats *stats, gboolean logarithmic)
{
  FbColourScale scale = { stats->min, stats->max, logarithmic };

  if (isnan (stats->min))
    return (FbColourScale){ 0, 1 };
  if (stats->min < 0 && stats->max > 0) {
    scale.high = MAX (-stats->min, stats->max);
    scale.low = -scale.high;
  } else if (logarithmic || stats->min == stats->max) {
    scale.low = MIN (stats->min, 0);
    scale.high = MAX (stats->max, 0);
  }
  return scale;
}

static guint32
ramp (const guint32 *stops, double fraction)
{
  double at = (fraction > 0 ? MIN (fraction, 1) : 0) * (N_STOPS - 1);
  int stop = MIN ((int)at, N_STOPS - 2);
  guint32 colour = 0xff000000U;

  for (int shift = 0; shift < 24; shift += 8) {
    double from = stops[stop] >> shift & 0xff, to = stops[stop + 1] >> shift & 0xff;

    colour |= (guint32)(from + (to - from) * (at - stop) + 0.5) << shift;
  }
  return colour;
}

guint32
fb_colour_of (const FbColourScale *scale, double value)
{
  if (!isfinite (value))
    return isnan (value) ? FB_COLOUR_NAN : FB_COLOUR_INF;

  /* A wrong result shown in the reference's colours can pass either end. */
  if (value > MAX (scale->high, 0) || value < MIN (scale->low, 0))
    return ramp (value < 0 ? negative : positive, 1);

  double dark = CLAMP (0, scale->low, scale->high), bright = value < 0 ? scale->low : scale->high;
  double fraction = bright == dark ? 0 : (value - dark) / (bright - dark);

  if (scale->logarithmic && fraction > 0)
    fraction = 1 + log2 (fraction) / OCTAVES;
  return ramp (value < 0 ? negative : positive, fraction);
}

double
fb_colour_value_at (const FbColourScale *scale, double fraction)
{
  double value = scale->low * (1 - fraction) + scale->high * fraction;
  double bright = value < 0 ? scale->low : scale->high;

  return scale->logarithmic && value != 0 ? bright * exp2 ((value / bright - 1) * OCTAVES) : value;
}

GdkRGBA
fb_colour_rgba (guint32 colour)
{
  return (GdkRGBA){ (colour >> 16 & 0xff) / 255.0F, (colour >> 8 & 0xff) / 255.0F,
                    (colour & 0xff) / 255.0F, (colour >> 24) / 255.0F };
}

guint32 *
fb_colour_tile (const FbColourScale *scale, const FbTensor *tile)
{
  gint64 count = fb_type_count (&tile->type);
  guint32 *colours = g_new (guint32, count);

  for (gint64 i = 0; i < count; i++)
    colours[i] = fb_colour_of (scale, fb_load_f64 (tile->data, i, tile->type.dtype));
  return colours;
}

guint32 *
fb_colour_picture (const FbColourScale *scale, FbTensor *const *planes)
{
  gint64 count = fb_type_count (&planes[0]->type);
  guint32 *colours = g_new (guint32, count);
  double range = scale->high > scale->low ? scale->high - scale->low : 1;

  for (gint64 i = 0; i < count; i++) {
    colours[i] = 0xff;
    for (int channel = 0; channel < 3; channel++) {
      double value = fb_load_f64 (planes[channel]->data, i, planes[channel]->type.dtype);

      if (!isfinite (value)) {
        colours[i] = fb_colour_of (scale, value);
        break;
      }
      colours[i] = colours[i] << 8 | (guint32)CLAMP ((value - scale->low) / range * 255.5, 0, 255);
    }
  }
  return colours;
}

GdkTexture *
fb_colour_texture (guint32 *pixels, int width, int height)
{
  gsize stride = width * sizeof *pixels;
  g_autoptr (GBytes) bytes = g_bytes_new_take (pixels, stride * height);

  return gdk_memory_texture_new (width, height, GDK_MEMORY_DEFAULT, bytes, stride);
}

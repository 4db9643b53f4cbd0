/* A channels_last tensor as a list of pixels, each a dense run of channels. */
#pragma once

#include "cpu/step.h"

typedef struct {
  guint8 *data;
  int n_axes;
  gint64 shape[FB_MAX_SPATIAL]; /* 1 past @n_axes */
  gint64 channels, pixels, pixel_bytes;
} FbImage;

static inline FbImage
fb_image (const FbTensor *tensor)
{
  const FbType *type = &tensor->type;
  FbImage image = { tensor->data, type->rank - 2, { 1, 1, 1 }, type->shape[1] };

  memcpy (image.shape, type->shape + 2, image.n_axes * sizeof *image.shape);
  image.pixels = fb_type_count (type) / image.channels;
  image.pixel_bytes = image.channels * fb_dtype_size (type->dtype);
  return image;
}

/* With a bound that lets the compiler unroll loops over them. */
static inline int
fb_image_axes (const FbImage *image)
{
  return MIN (image->n_axes, FB_MAX_SPATIAL);
}

/* Finds the place of the pixel with the number @pixel, and returns its batch entry. */
static inline gint64
fb_image_locate (const FbImage *image, gint64 pixel, gint64 *place)
{
  for (int i = FB_MAX_SPATIAL - 1; i >= 0; i--) {
    place[i] = pixel % image->shape[i];
    pixel /= image->shape[i];
  }
  return pixel;
}

/* NULL for a place outside the image. */
static inline guint8 *
fb_image_pixel (const FbImage *image, gint64 entry, const gint64 *place)
{
  for (int i = 0; i < fb_image_axes (image); i++) {
    if (place[i] < 0 || place[i] >= image->shape[i])
      return NULL;
    entry = entry * image->shape[i] + place[i];
  }
  return image->data + entry * image->pixel_bytes;
}

/* Steps @tap through the window in row-major order. FALSE after the last. */
static inline gboolean
fb_window_next (const FbStencil *window, int n_axes, gint64 *tap)
{
  for (int i = n_axes - 1; i >= 0; i--) {
    if (++tap[i] < window->size[i])
      return TRUE;
    tap[i] = 0;
  }
  return FALSE;
}

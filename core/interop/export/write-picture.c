#include "base/error.h"
#include "draw/picture.h"
#include "graph/block.h"
#include "interop/common/exporter.h"

#include <cairo-svg.h>

/* Sharp on a dense screen, and smaller where cairo's images or the memory would not hold that. */
#define PNG_SCALE 2.0
#define PNG_MAX_SIDE 32000.0
#define PNG_MAX_PIXELS 128e6

static cairo_status_t
append (void *bytes, const unsigned char *data, unsigned int length)
{
  g_string_append_len (bytes, (const char *)data, length);
  return CAIRO_STATUS_SUCCESS;
}

static void
draw (FbPicture *picture, cairo_surface_t *surface, double scale)
{
  cairo_t *cr = cairo_create (surface);
  cairo_scale (cr, scale, scale);
  fb_picture_draw (picture, cr, FALSE);
  cairo_destroy (cr);
}

static cairo_status_t
write_svg (FbPicture *picture, double width, double height, GString *bytes)
{
  cairo_surface_t *surface = cairo_svg_surface_create_for_stream (append, bytes, width, height);
  cairo_svg_surface_set_document_unit (surface, CAIRO_SVG_UNIT_PX);
  draw (picture, surface, 1);
  cairo_surface_finish (surface);
  cairo_status_t status = cairo_surface_status (surface);
  cairo_surface_destroy (surface);
  return status;
}

static cairo_status_t
write_png (FbPicture *picture, double width, double height, double scale, GString *bytes)
{
  cairo_surface_t *surface = cairo_image_surface_create (
    CAIRO_FORMAT_RGB24, (int)MAX (width * scale, 1), (int)MAX (height * scale, 1));
  draw (picture, surface, scale);
  cairo_status_t status = cairo_surface_write_to_png_stream (surface, append, bytes);
  cairo_surface_destroy (surface);
  return status;
}

gboolean
fb_write_picture (FbExporter *self, GError **error)
{
  g_autoptr (FbPicture) picture = fb_block_get_name (self->request->graph)
                                    ? fb_picture_new (self->request->graph)
                                    : fb_picture_new_with_blocks (self->request->graph);
  g_autoptr (GString) bytes = g_string_new (NULL);
  double width, height;
  cairo_status_t status;

  fb_picture_get_size (picture, &width, &height);
  if (self->request->format == FB_EXPORT_SVG) {
    status = write_svg (picture, width, height, bytes);
  } else {
    double scale =
      fmin (PNG_MAX_SIDE / MAX (width, height), sqrt (PNG_MAX_PIXELS / width / height));
    if (scale < 1)
      fb_exporter_warn (
        self, NULL, "the picture is shrunk to %.0f%% to fit a PNG; SVG has no limit", scale * 100);
    status = write_png (picture, width, height, MIN (scale, PNG_SCALE), bytes);
  }

  if (status != CAIRO_STATUS_SUCCESS)
    return fb_fail (error, FB_ERROR_INVALID, "the picture cannot be drawn: %s",
                    cairo_status_to_string (status));
  fb_exporter_add_file (self, g_steal_pointer (&bytes));
  return TRUE;
}

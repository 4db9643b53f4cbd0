#include "viewer/heat-paint.h"

#include "base/text.h"
#include "tensor/scalar.h"

/* More than this many NaNs and infinities are plain to see without rings. */
#define MAX_RINGS 48

void
fb_tile_clear (FbTile *tile)
{
  for (int i = 0; i < 3; i++)
    fb_tensor_free (tile->planes[i]);
  g_free (tile->colours);
  *tile = (FbTile){ 0 };
}

static gint64
find_along (const FbTile *tile, FbDirection direction, double cell)
{
  const FbRegion *region = &tile->region;
  gint64 offset = (gint64)floor (cell) - (direction == FB_DOWN ? region->row : region->column);

  if (!tile->colours || offset < 0
      || offset >= (direction == FB_DOWN ? region->rows : region->columns))
    return -1;
  return offset / (direction == FB_DOWN ? region->block_rows : region->block_columns);
}

gint64
fb_tile_find (const FbTile *tile, const gint64 cell[2])
{
  gint64 row = find_along (tile, FB_DOWN, (double)cell[FB_DOWN]);
  gint64 column = find_along (tile, FB_ACROSS, (double)cell[FB_ACROSS]);

  return row < 0 || column < 0 ? -1 : row * tile->planes[0]->type.shape[1] + column;
}

char *
fb_format_element (const FbTensor *cells, gint64 position, int digits)
{
  double value = fb_tensor_get (cells, position);

  if (!fb_dtype_is_float (cells->type.dtype) && (digits > 8 || fabs (value) < 1e8))
    return g_strdup_printf ("%" G_GINT64_FORMAT, fb_tensor_get_int (cells, position));
  if (isnan (value))
    return g_strdup ("NaN");
  return fb_format_rounded (value, cells->type.dtype == FB_F64 ? digits : MIN (digits, 9));
}

char *
fb_format_bits (const FbTensor *cells, gint64 position)
{
  FbDtype dtype = cells->type.dtype;
  int width = fb_dtype_bits (dtype);
  gint64 offset = fb_type_offset (&cells->type, position);
  int mantissa = fb_dtype_is_float (dtype) ? -ilogb (fb_dtype_epsilon (dtype)) : 0;
  GString *text = g_string_new (NULL);
  guint64 bits = 0;

  if (fb_dtype_is_packed (dtype))
    bits = fb_load_nibble (cells->data, cells->first + offset);
  else
    memcpy (&bits, cells->data + fb_dtype_bytes (dtype, offset), width / 8);
  g_string_printf (text, "0x%0*" G_GINT64_MODIFIER "x", width / 4, bits);
  for (int bit = width - 1; mantissa && bit >= 0; bit--) {
    gboolean starts = bit >= width - 2 || bit == mantissa - 1;

    g_string_append (text, bit == width - 1 ? " = " : starts ? " " : "");
    g_string_append_c (text, bits >> bit & 1 ? '1' : '0');
  }
  return g_string_free (text, FALSE);
}

/* Cairo's coordinates cannot hold the scales of a large tensor, so each pixel is looked up. */
static void
paint_cells (const FbHeat *heat, cairo_t *cr, int scale)
{
  const FbViewport *view = &heat->view;
  int width = (int)view->room[FB_ACROSS] * scale, height = (int)view->room[FB_DOWN] * scale;
  cairo_surface_t *surface = cairo_image_surface_create (CAIRO_FORMAT_ARGB32, width, height);
  guint8 *pixels = cairo_image_surface_get_data (surface);
  g_autofree gint64 *columns = g_new (gint64, width);

  for (int layer = 0; pixels && layer < 2; layer++) {
    const FbTile *tile = layer ? &heat->detail : &heat->whole;

    for (int x = 0; x < width; x++)
      columns[x] =
        find_along (tile, FB_ACROSS, fb_viewport_find (view, FB_ACROSS, (x + 0.5) / scale));
    for (int y = 0; y < height; y++) {
      gint64 row = find_along (tile, FB_DOWN, fb_viewport_find (view, FB_DOWN, (y + 0.5) / scale));
      guint32 *line = (guint32 *)(pixels + y * cairo_image_surface_get_stride (surface));

      for (int x = 0; row >= 0 && x < width; x++)
        if (columns[x] >= 0)
          line[x] = tile->colours[row * tile->planes[0]->type.shape[1] + columns[x]];
    }
  }
  cairo_surface_mark_dirty (surface);
  cairo_surface_set_device_scale (surface, scale, scale);
  cairo_set_source_surface (cr, surface, 0, 0);
  cairo_paint (cr);
  cairo_surface_destroy (surface);
}

static void
set_colour (cairo_t *cr, guint32 colour)
{
  GdkRGBA rgba = fb_colour_rgba (colour);

  gdk_cairo_set_source_rgba (cr, &rgba);
}

/* The middle of the cells that a pixel of @tile stands for. */
static void
place_pixel (const FbViewport *view, const FbTile *tile, gint64 position, double *x, double *y)
{
  const FbRegion *r = &tile->region;
  gint64 width = tile->planes[0]->type.shape[1];
  gint64 row = position / width * r->block_rows, column = position % width * r->block_columns;

  *y = fb_viewport_place (view, FB_DOWN, r->row + row + MIN (r->block_rows, r->rows - row) / 2.0);
  *x = fb_viewport_place (view, FB_ACROSS,
                          r->column + column + MIN (r->block_columns, r->columns - column) / 2.0);
}

static void
paint_numbers (const FbHeat *heat, const FbTile *tile, const FbPlot *plot)
{
  double width = fb_viewport_cell (&heat->view, FB_ACROSS), x, y;

  if (tile->region.block_rows > 1 || tile->region.block_columns > 1 || tile->planes[1])
    return;
  for (gint64 i = 0, count = fb_type_count (&tile->planes[0]->type); i < count; i++) {
    GdkRGBA under = fb_colour_rgba (tile->colours[i]);

    place_pixel (&heat->view, tile, i, &x, &y);
    if (x < -width || y < -width || x > heat->view.room[FB_ACROSS] + width
        || y > heat->view.room[FB_DOWN] + width)
      continue;
    set_colour (plot->cr, 0.3 * under.red + 0.59 * under.green + 0.11 * under.blue > 0.5
                            ? 0xe0000000U
                            : 0xf0ffffffU);
    for (int digits = 4; digits > 0; digits--) {
      g_autofree char *text = fb_format_element (tile->planes[0], i, digits);

      if (fb_plot_measure (plot, text) <= width - 4) {
        fb_plot_text (plot, text, x, y, 0.5, 0.5);
        break;
      }
    }
  }
}

static void
stroke_with_halo (cairo_t *cr, guint32 colour, guint32 halo)
{
  cairo_set_line_width (cr, 5.5);
  set_colour (cr, halo);
  cairo_stroke_preserve (cr);
  cairo_set_line_width (cr, 2.5);
  set_colour (cr, colour);
  cairo_stroke (cr);
}

static void
paint_rings (const FbHeat *heat, const FbTile *tile, cairo_t *cr, guint32 colour)
{
  gint64 found[MAX_RINGS];
  int n = 0;

  for (gint64 i = 0, count = fb_type_count (&tile->planes[0]->type); i < count; i++)
    if (tile->colours[i] == colour) {
      if (n == MAX_RINGS)
        return;
      found[n++] = i;
    }
  for (int i = 0; i < n; i++) {
    double x, y;

    place_pixel (&heat->view, tile, found[i], &x, &y);
    cairo_new_sub_path (cr);
    cairo_arc (cr, CLAMP (x, -99, 1e5), CLAMP (y, -99, 1e5), 11, 0, 2 * G_PI);
  }
  stroke_with_halo (cr, colour, 0xffffffffU);
}

static void
paint_mark (const FbHeat *heat, cairo_t *cr)
{
  const FbViewport *view = &heat->view;
  double x = fb_viewport_place (view, FB_ACROSS, (double)heat->marked[FB_ACROSS]);
  double y = fb_viewport_place (view, FB_DOWN, (double)heat->marked[FB_DOWN]);

  cairo_rectangle (cr, CLAMP (x, -999, 1e5), CLAMP (y, -999, 1e5),
                   fb_viewport_cell (view, FB_ACROSS), fb_viewport_cell (view, FB_DOWN));
  stroke_with_halo (cr, 0xffffffffU, 0xd0000000U);
}

static void
paint_indices (const FbViewport *view, const FbPlot *plot, FbDirection d)
{
  double cell = fb_viewport_cell (view, d);
  gint64 step = 1;
  g_autofree char *widest = g_strdup_printf ("%" G_GINT64_FORMAT, view->extent[d] - 1);
  double gap = d == FB_DOWN ? 22 : fb_plot_measure (plot, widest) + 22;
  double edge = MAX (fb_viewport_place (view, !d, 0), 0);

  /* Powers of two, since that is where tiles and heads end. */
  while (step * cell < gap)
    step *= 2;
  fb_plot_ink (plot, 0.6);
  for (gint64 i = MAX ((gint64)view->origin[d], 0) / step * step; i < view->extent[d]; i += step) {
    g_autofree char *label = g_strdup_printf ("%" G_GINT64_FORMAT, i);
    double at = fb_viewport_place (view, d, i + 0.5);

    if (at > view->room[d] - (d == FB_DOWN ? 5 : 0))
      break;
    if (at >= 0 && d == FB_DOWN)
      fb_plot_text (plot, label, edge - 5, MAX (at, 6), 1, 0.5);
    else if (at >= 0)
      fb_plot_text (plot, label, at, edge - 1, 0.5, 1);
  }
}

static double
paint_key (const FbPlot *plot, double x, double bottom, guint32 colour, const char *name)
{
  set_colour (plot->cr, colour);
  cairo_rectangle (plot->cr, x, bottom - 10, 10, 10);
  cairo_fill (plot->cr);
  fb_plot_ink (plot, 0.7);
  fb_plot_text (plot, name, x + 14, bottom - 5, 0, 0.5);
  return bottom - 16;
}

static void
paint_colour_bar (const FbHeat *heat, const FbPlot *plot)
{
  double x = heat->view.room[FB_ACROSS] + 8, height = heat->view.room[FB_DOWN];

  if (heat->has_inf)
    height = paint_key (plot, x, height, FB_COLOUR_INF, "±inf");
  if (heat->has_nan)
    height = paint_key (plot, x, height, FB_COLOUR_NAN, "NaN");
  if (heat->view.square || height < 24)
    return;
  for (int y = 0; y < height; y++) {
    double value = fb_colour_value_at (&heat->scale, 1 - y / (height - 1));

    set_colour (plot->cr, fb_colour_of (&heat->scale, value));
    cairo_rectangle (plot->cr, x, y, 10, 1);
    cairo_fill (plot->cr);
  }
  fb_plot_ink (plot, 0.7);
  for (int i = 0, parts = height > 130 ? 4 : height > 50 ? 2 : 1; i <= parts; i++) {
    double fraction = (double)i / parts;
    g_autofree char *label = fb_format_rounded (fb_colour_value_at (&heat->scale, 1 - fraction), 3);

    fb_plot_text (plot, label, x + 14, fraction * height, 0, fraction);
  }
}

void
fb_heat_paint (const FbHeat *heat, const FbPlot *plot, int scale_factor)
{
  const FbViewport *view = &heat->view;
  const FbTile *tile = heat->detail.colours ? &heat->detail : &heat->whole;
  double down = fb_viewport_cell (view, FB_DOWN), across = fb_viewport_cell (view, FB_ACROSS);

  if (!tile->colours || view->room[FB_DOWN] < 1 || view->room[FB_ACROSS] < 1)
    return;
  cairo_translate (plot->cr, FB_HEAT_LEFT, FB_HEAT_TOP);
  paint_indices (view, plot, FB_DOWN);
  paint_indices (view, plot, FB_ACROSS);
  paint_colour_bar (heat, plot);

  cairo_rectangle (plot->cr, 0, 0, view->room[FB_ACROSS], view->room[FB_DOWN]);
  cairo_clip (plot->cr);
  paint_cells (heat, plot->cr, scale_factor);
  if (down >= 14 && across >= 36)
    paint_numbers (heat, tile, plot);
  if (down < 8 || across < 8) {
    paint_rings (heat, tile, plot->cr, FB_COLOUR_INF);
    paint_rings (heat, tile, plot->cr, FB_COLOUR_NAN);
  } else if (heat->marked[FB_DOWN] >= 0) {
    paint_mark (heat, plot->cr);
  }
}

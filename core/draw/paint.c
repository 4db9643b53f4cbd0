#include "draw/paint.h"

#include "draw/box.h"
#include "draw/caption.h"
#include "draw/raster.h"
#include "draw/wire-label.h"

#include <math.h>

#define GRID 20.0
#define WIRE_WIDTH 2.0
#define SPRITE_BUDGET_US 6000
#define ROUTE_BUDGET_US 4000
/* From further away a wire cannot be told from its plain curve. */
#define MIN_ROUTED_ZOOM 0.03
/* Past these counts in view, the plainer and faster way of drawing is taken. */
#define MAX_SMOOTH_WIRES 40
#define MAX_SMOOTH_OUTLINES 40
#define MAX_CAPTIONS 48
#define MAX_CALLOUTS 8

FbRect
fb_view_area (const FbView *view)
{
  return (FbRect){ view->origin.x, view->origin.y, view->width / view->zoom,
                   view->height / view->zoom };
}

FbPoint
fb_view_to_graph (const FbView *view, FbPoint pixel)
{
  return (FbPoint){ view->origin.x + pixel.x / view->zoom, view->origin.y + pixel.y / view->zoom };
}

FbPoint
fb_view_to_pixel (const FbView *view, FbPoint point)
{
  return (FbPoint){ (point.x - view->origin.x) * view->zoom,
                    (point.y - view->origin.y) * view->zoom };
}

void
fb_view_fit (FbView *view, FbRect rect, double margin, double max_zoom)
{
  FbPoint center = fb_rect_center (rect);

  view->zoom = fmin (max_zoom, fmin (fmax (view->width - 2 * margin, 1) / rect.width,
                                     fmax (view->height - 2 * margin, 1) / rect.height));
  view->origin =
    (FbPoint){ center.x - view->width / view->zoom / 2, center.y - view->height / view->zoom / 2 };
}

static FbRect
to_device (const FbView *view, FbRect rect)
{
  double scale = view->zoom * view->density;

  return (FbRect){ (rect.x - view->origin.x) * scale, (rect.y - view->origin.y) * scale,
                   rect.width * scale, rect.height * scale };
}

static void
paint_ground (FbPen *pen, const FbView *view)
{
  FbRaster raster;
  double step = GRID, scale = view->zoom * view->density;
  FbPoint first;

  fb_pen_color (pen, pen->theme->canvas, 1);
  cairo_paint (pen->cr);
  while (step * view->zoom < 14)
    step *= 2;
  first = (FbPoint){ (ceil (view->origin.x / step) * step - view->origin.x) * scale,
                     (ceil (view->origin.y / step) * step - view->origin.y) * scale };
  raster = fb_raster_begin (cairo_get_target (pen->cr));
  for (int row = 0; row <= raster.height / (step * scale); row++)
    for (int column = 0; column <= raster.width / (step * scale); column++)
      fb_raster_rect (&raster,
                      (FbRect){ first.x + column * step * scale, first.y + row * step * scale,
                                view->density, view->density },
                      pen->theme->grid);
  fb_raster_end (&raster);
}

static void
cull (FbPainter *painter, const FbView *view)
{
  FbRect area = fb_view_area (view);
  gboolean keep_sprites = fb_detail_for_zoom (view->zoom) != FB_DETAIL_BLOCKS;

  g_ptr_array_set_size (painter->visible, 0);
  FB_EACH (FbFigure, figure, painter->scene->figures) {
    gboolean visible = fb_rect_overlaps (fb_figure_ink (figure), area);

    if (visible)
      g_ptr_array_add (painter->visible, figure);
    if (figure->sprite && !(visible && keep_sprites))
      g_clear_pointer (&figure->sprite, cairo_surface_destroy);
  }
}

static void
raster_links (GPtrArray *links, const FbTheme *theme, const FbView *view, cairo_surface_t *image)
{
  FbRaster raster = fb_raster_begin (image);
  double scale = view->zoom * view->density, width = MAX (WIRE_WIDTH * scale, 0.4);

  FB_EACH (FbLink, link, links) {
    FbColor color = fb_link_color (link, theme);

    if (link->path) {
      for (FB_IN (FbCurve, curve, link->path))
        fb_raster_curve (&raster, curve, view->origin, scale, color, width);
    } else {
      FbCurve plain = fb_link_curve (link);

      fb_raster_curve (&raster, &plain, view->origin, scale, color, width);
    }
  }
  fb_raster_end (&raster);
}

static void
paint_links (FbPen *pen, GPtrArray *links, gboolean routed, const FbView *view)
{
  if (!routed || links->len > MAX_SMOOTH_WIRES) {
    raster_links (links, pen->theme, view, cairo_get_target (pen->cr));
    return;
  }
  FB_EACH (FbLink, link, links)
    fb_path_draw (link->path, pen, fb_link_color (link, pen->theme), 1, WIRE_WIDTH);
}

static void
raster_blocks (FbFigure *const *figures, guint count, const FbTheme *theme, const FbView *view,
               cairo_surface_t *image)
{
  FbRaster raster = fb_raster_begin (image);

  for (guint i = 0; i < count; i++) {
    const FbFigure *figure = figures[i];
    FbRect rect = to_device (view, figure->rect);

    if (figure->selected)
      fb_raster_rect (&raster, fb_rect_grow (rect, view->density), theme->text);
    if (figure->node->state == FB_NODE_ERROR)
      fb_raster_rect (&raster, fb_rect_grow (rect, figure->selected ? 0 : 1), theme->error);
    else
      fb_raster_rect (
        &raster, rect,
        fb_color_mix (theme->card, fb_figure_color (figure, theme), figure->unused ? 0.25 : 0.6));
  }
  fb_raster_end (&raster);
}

static void
make_sprite (FbPainter *painter, FbFigure *figure, const FbView *view)
{
  double scale = view->zoom * view->density;
  FbDetail detail = fb_detail_for_zoom (view->zoom);
  FbRect ink = fb_figure_ink (figure);
  FbPen pen = *painter->pen;

  if (figure->has_thumbnail && detail == FB_DETAIL_FULL && painter->fetch_thumbnail)
    painter->fetch_thumbnail (figure, painter->data);
  g_clear_pointer (&figure->sprite, cairo_surface_destroy);
  figure->sprite = cairo_image_surface_create (CAIRO_FORMAT_ARGB32, ceil (ink.width * scale),
                                               ceil (ink.height * scale));
  figure->sprite_scale = scale;
  figure->sprite_outdated = FALSE;
  pen.cr = cairo_create (figure->sprite);
  cairo_scale (pen.cr, scale, scale);
  cairo_translate (pen.cr, -ink.x, -ink.y);
  fb_figure_draw (figure, &pen, detail);
  cairo_destroy (pen.cr);
}

static void
show_sprite (cairo_t *cr, const FbFigure *figure, const FbView *view)
{
  FbRect at = to_device (view, fb_figure_ink (figure));
  double stretch = view->zoom * view->density / figure->sprite_scale;

  cairo_save (cr);
  cairo_identity_matrix (cr);
  cairo_translate (cr, round (at.x), round (at.y));
  cairo_scale (cr, stretch, stretch);
  cairo_set_source_surface (cr, figure->sprite, 0, 0);
  cairo_pattern_set_filter (cairo_get_source (cr), CAIRO_FILTER_BILINEAR);
  cairo_paint (cr);
  cairo_restore (cr);
}

static gboolean
is_current (const FbFigure *figure, const FbView *view)
{
  return figure->sprite && !figure->sprite_outdated
         && figure->sprite_scale == view->zoom * view->density;
}

/* Those without any sprite come first, so that a long zoom leaves no node blank. */
static gboolean
refresh_sprites (FbPainter *painter, const FbView *view)
{
  gint64 deadline = g_get_monotonic_time () + SPRITE_BUDGET_US;

  for (int pass = 0; pass < 2; pass++)
    FB_EACH (FbFigure, figure, painter->visible) {
      if (figure->inside || is_current (figure, view) || (pass == 0 && figure->sprite))
        continue;
      make_sprite (painter, figure, view);
      if (g_get_monotonic_time () > deadline)
        return FALSE;
    }
  return TRUE;
}

static gboolean
paint_figures (FbPainter *painter, const FbView *view)
{
  FbPen *pen = painter->pen;
  cairo_surface_t *image = cairo_get_target (pen->cr);
  gboolean complete;

  if (fb_detail_for_zoom (view->zoom) == FB_DETAIL_BLOCKS) {
    raster_blocks ((FbFigure **)painter->visible->pdata, painter->visible->len, pen->theme, view,
                   image);
    return TRUE;
  }
  complete = refresh_sprites (painter, view);
  for (int selected = 0; selected <= 1; selected++)
    FB_EACH (FbFigure, figure, painter->visible) {
      if (figure->selected != selected)
        continue;
      /* Its sprite could be larger than the screen. */
      if (figure->inside)
        fb_figure_draw (figure, pen, FB_DETAIL_FULL);
      else if (figure->sprite)
        show_sprite (pen->cr, figure, view);
      else
        raster_blocks (&figure, 1, pen->theme, view, image);
    }
  return complete;
}

static GPtrArray *
list_visible_outlines (FbPainter *painter, const FbView *view)
{
  GPtrArray *visible = g_ptr_array_new ();
  FbRect area = fb_rect_grow (fb_view_area (view), 60);

  FB_EACH (FbOutline, outline, painter->outlines) {
    if (outline->caption_rect.width > 0 || outline->cut_rect.width > 0)
      outline->caption_rect = outline->cut_rect = (FbRect){ 0 };
    if (fb_detail_for_zoom (view->zoom) != FB_DETAIL_BLOCKS
        && fb_rect_overlaps (fb_outline_bounds (outline), area))
      g_ptr_array_add (visible, outline);
  }
  return visible;
}

static void
paint_outline_shapes (FbPainter *painter, GPtrArray *outlines, const FbView *view)
{
  const FbTheme *theme = painter->pen->theme;
  FbRaster raster;

  if (outlines->len <= MAX_SMOOTH_OUTLINES) {
    FB_EACH (FbOutline, outline, outlines)
      fb_outline_draw_shape (outline, painter->scene, painter->pen);
    return;
  }
  raster = fb_raster_begin (cairo_get_target (painter->pen->cr));
  FB_EACH (FbOutline, outline, outlines) {
    FbColor color = fb_outline_color (outline, theme);

    FB_EACH (FbFigure, figure, outline->figures)
      fb_raster_rect (&raster, to_device (view, fb_rect_grow (figure->rect, FB_OUTLINE_MARGIN)),
                      fb_color_mix (theme->canvas, color, outline->selected ? 0.7 : 0.2));
  }
  fb_raster_end (&raster);
}

static void
paint_captions (FbPainter *painter, GPtrArray *outlines, GPtrArray *links)
{
  g_autoptr (GPtrArray) shown = g_ptr_array_new ();

  FB_EACH (FbOutline, outline, outlines)
    if (outlines->len <= MAX_CAPTIONS || outline->selected)
      g_ptr_array_add (shown, outline);
  fb_captions_draw (shown, painter->scene, links, painter->pen);
}

/* The selected node's comes last, so that it lies on top and is never the one left out. */
static void
measure_callouts (FbPainter *painter)
{
  FbCallout callout;

  for (int selected = 0; selected <= 1; selected++) {
    guint limit = painter->callouts->len + MAX_CALLOUTS;

    FB_EACH (FbFigure, figure, painter->visible)
      if (figure->selected == selected && painter->callouts->len < limit
          && fb_callout_measure (&callout, figure, painter->pen)) {
        fb_callout_dodge (&callout, painter->visible);
        g_array_append_val (painter->callouts, callout);
      }
  }
}

gboolean
fb_paint (FbPainter *painter, const FbView *view)
{
  FbPen *pen = painter->pen;
  FbDetail detail = fb_detail_for_zoom (view->zoom);
  g_autoptr (GPtrArray) outlines = list_visible_outlines (painter, view);
  g_autoptr (GPtrArray) links = fb_scene_list_links (painter->scene, fb_view_area (view));
  gboolean far = view->zoom < MIN_ROUTED_ZOOM;
  gboolean routed, complete;

  cull (painter, view);
  if (detail == FB_DETAIL_FULL)
    FB_EACH (FbFigure, figure, painter->visible)
      fb_scene_trim_label (painter->scene, figure);
  routed = !far && fb_scene_route (painter->scene, links, ROUTE_BUDGET_US);
  g_ptr_array_remove (links, fb_scene_lookup_link (painter->scene, painter->hidden_wire));
  paint_ground (pen, view);
  cairo_scale (pen->cr, view->zoom * view->density, view->zoom * view->density);
  cairo_translate (pen->cr, -view->origin.x, -view->origin.y);
  fb_boxes_draw (painter->scene->graph, pen, fb_view_area (view), detail);
  paint_outline_shapes (painter, outlines, view);
  paint_links (pen, links, routed, view);
  complete = paint_figures (painter, view) && (routed || far);

  g_array_set_size (painter->callouts, 0);
  if (detail == FB_DETAIL_FULL) {
    fb_wire_labels_draw (painter->scene, links, pen);
    paint_captions (painter, outlines, links);
    measure_callouts (painter);
  }
  return complete;
}

void
fb_paint_overview (FbScene *scene, const FbTheme *theme, const FbView *view, cairo_surface_t *image)
{
  g_autoptr (GPtrArray) links = fb_scene_list_links (scene, FB_RECT_EVERYWHERE);
  FbRaster raster = fb_raster_begin (image);

  fb_raster_rect (&raster, (FbRect){ 0, 0, raster.width, raster.height }, theme->card);
  fb_raster_end (&raster);
  raster_links (links, theme, view, image);
  raster_blocks ((FbFigure **)scene->figures->pdata, scene->figures->len, theme, view, image);
}

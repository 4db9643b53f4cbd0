#include "draw/picture.h"

#include "draw/box.h"
#include "draw/callout.h"
#include "draw/layout.h"
#include "draw/wire-label.h"

#include <math.h>

#define MARGIN 24.0

struct _FbPicture {
  FbScene *scene;
  FbPen *pen;
  FbRect bounds;
};

FbPicture *
fb_picture_new (FbGraph *graph)
{
  FbPicture *picture = g_new (FbPicture, 1);
  g_autoptr (GPtrArray) links = NULL;
  FbCallout callout;

  picture->scene = fb_scene_new (graph, 0);
  picture->pen = fb_pen_new (fb_theme_get (FALSE), "Cantarell, Sans");
  fb_layout_unplaced (picture->scene);
  links = fb_scene_list_links (picture->scene, FB_RECT_EVERYWHERE);
  FB_EACH (FbFigure, figure, picture->scene->figures)
    fb_scene_trim_label (picture->scene, figure);
  fb_scene_route (picture->scene, links, G_MAXINT64);
  picture->bounds = fb_scene_bounds (picture->scene);
  FB_EACH (FbFigure, figure, picture->scene->figures)
    if (fb_callout_measure (&callout, figure, picture->pen))
      picture->bounds = fb_rect_union (picture->bounds, callout.rect);
  picture->bounds = fb_rect_grow (picture->bounds, MARGIN);
  return picture;
}

void
fb_picture_free (FbPicture *picture)
{
  fb_scene_free (picture->scene);
  fb_pen_free (picture->pen);
  g_free (picture);
}

void
fb_picture_get_size (FbPicture *picture, double *width, double *height)
{
  *width = ceil (picture->bounds.width);
  *height = ceil (picture->bounds.height);
}

static void
draw (FbPicture *picture, cairo_t *cr, gboolean dark, FbDetail detail)
{
  g_autoptr (GPtrArray) all = fb_scene_list_links (picture->scene, FB_RECT_EVERYWHERE);
  FbPen *pen = picture->pen;
  FbCallout callout;

  pen->cr = cr;
  pen->theme = fb_theme_get (dark);
  cairo_save (cr);
  fb_pen_color (pen, pen->theme->canvas, 1);
  cairo_paint (cr);
  cairo_translate (cr, -picture->bounds.x, -picture->bounds.y);
  fb_boxes_draw (picture->scene->graph, pen, picture->bounds, detail);
  FB_EACH (FbLink, link, all)
    fb_path_draw (link->path, pen, fb_link_color (link, pen->theme), 1,
                  detail == FB_DETAIL_FULL ? 2 : 4);
  FB_EACH (FbFigure, figure, picture->scene->figures)
    fb_figure_draw (figure, pen, detail);
  if (detail == FB_DETAIL_FULL)
    fb_wire_labels_draw (picture->scene, all, pen);
  FB_EACH (FbFigure, figure, picture->scene->figures)
    if (fb_callout_measure (&callout, figure, pen)) {
      /* A picture's buttons could not be pressed. */
      callout.rect.height =
        callout.n_fixes ? callout.buttons[0].y - callout.rect.y : callout.rect.height;
      fb_callout_draw_message (&callout, pen);
    }
  cairo_restore (cr);
}

void
fb_picture_draw (FbPicture *picture, cairo_t *cr, gboolean dark)
{
  draw (picture, cr, dark, FB_DETAIL_FULL);
}

void
fb_picture_draw_sketch (FbPicture *picture, cairo_t *cr, gboolean dark)
{
  draw (picture, cr, dark, FB_DETAIL_TITLES);
}

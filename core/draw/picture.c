#include "draw/picture.h"

#include "draw/box.h"
#include "draw/callout.h"
#include "draw/layout.h"
#include "draw/wire-label.h"
#include "graph/block.h"

#include <math.h>

#define MARGIN 24.0
#define HEADING 44.0
/* More would make a picture that nobody reads; each can be exported by itself. */
#define MAX_BLOCKS 40

struct _FbPicture {
  FbScene *scene;
  FbPen *pen;
  FbRect bounds;
  GPtrArray *blocks; /* of FbPicture */
  guint n_left_out;
};

FbPicture *
fb_picture_new (FbGraph *graph)
{
  FbPicture *picture = g_new0 (FbPicture, 1);
  g_autoptr (GPtrArray) links = NULL;
  FbCallout callout;

  picture->blocks = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_picture_free);
  picture->scene = fb_scene_new (graph, FB_FIGURE_STILL);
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

FbPicture *
fb_picture_new_with_blocks (FbGraph *graph)
{
  FbPicture *picture = fb_picture_new (graph);
  g_autoptr (GPtrArray) used = g_ptr_array_new ();
  g_autoptr (GHashTable) seen = g_hash_table_new (NULL, NULL);

  g_ptr_array_add (used, graph);
  for (guint i = 0; i < used->len; i++)
    FB_EACH (FbNode, node, fb_graph_get_order (used->pdata[i]))
      if (node->block && node->block != graph && g_hash_table_add (seen, node->block))
        g_ptr_array_add (used, node->block);
  for (guint i = 1; i < MIN (used->len, MAX_BLOCKS + 1); i++)
    g_ptr_array_add (picture->blocks, fb_picture_new (used->pdata[i]));
  picture->n_left_out = used->len - 1 - picture->blocks->len;
  return picture;
}

void
fb_picture_free (FbPicture *picture)
{
  g_ptr_array_unref (picture->blocks);
  fb_scene_free (picture->scene);
  fb_pen_free (picture->pen);
  g_free (picture);
}

void
fb_picture_get_size (FbPicture *picture, double *width, double *height)
{
  *width = ceil (picture->bounds.width);
  *height = ceil (picture->bounds.height) + (picture->n_left_out ? HEADING : 0);
  FB_EACH (FbPicture, block, picture->blocks) {
    *width = fmax (*width, ceil (block->bounds.width));
    *height += HEADING + ceil (block->bounds.height);
  }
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

static char *
describe_block (FbGraph *block)
{
  const char *title = fb_json_get_string (fb_graph_get_header (block), "title", NULL);
  gint64 passes = fb_block_count_passes (block);
  GString *text = g_string_new (fb_block_get_name (block));

  if (title)
    g_string_append_printf (text, " · %s", title);
  if (passes > 1)
    g_string_append_printf (text, " · used %" G_GINT64_FORMAT " times, shown as %s", passes,
                            fb_graph_get_prefix (block));
  return g_string_free (text, FALSE);
}

/* Moves @cr down past it. */
static void
draw_heading (FbPen *pen, const char *text, double width)
{
  fb_pen_fill (pen, (FbRect){ MARGIN, 0, width - 2 * MARGIN, 1 }, 0, pen->theme->border, 1);
  fb_pen_text (pen, text, (FbTextStyle){ 15, pen->theme->text, .bold = TRUE },
               (FbRect){ MARGIN, 10, width - 2 * MARGIN, HEADING - 10 });
  cairo_translate (pen->cr, 0, HEADING);
}

static void
draw_all (FbPicture *picture, cairo_t *cr, gboolean dark, FbDetail detail)
{
  g_autofree char *rest = g_strdup_printf ("… and %u more blocks", picture->n_left_out);
  double width, height;

  fb_picture_get_size (picture, &width, &height);
  cairo_save (cr);
  fb_pen_color (&(FbPen){ cr }, fb_theme_get (dark)->canvas, 1);
  cairo_paint (cr);
  draw (picture, cr, dark, detail);
  cairo_translate (cr, 0, ceil (picture->bounds.height));
  FB_EACH (FbPicture, block, picture->blocks) {
    g_autofree char *heading = describe_block (block->scene->graph);

    draw_heading (picture->pen, heading, width);
    draw (block, cr, dark, detail);
    cairo_translate (cr, 0, ceil (block->bounds.height));
  }
  if (picture->n_left_out)
    draw_heading (picture->pen, rest, width);
  cairo_restore (cr);
}

void
fb_picture_draw (FbPicture *picture, cairo_t *cr, gboolean dark)
{
  draw_all (picture, cr, dark, FB_DETAIL_FULL);
}

void
fb_picture_draw_sketch (FbPicture *picture, cairo_t *cr, gboolean dark)
{
  draw_all (picture, cr, dark, FB_DETAIL_TITLES);
}

#include "draw/wire-label.h"

#include <math.h>

#define LONG_WIRE 560.0
#define MAX_WIDTH 170.0
#define HEIGHT 15.0
#define PADDING 12.0
/* Places are tried this far apart, back from the wire's end. */
#define STEP 12.0
#define MAX_STEPS 30
#define MAX_LABELS 200

static gboolean
is_free (FbScene *scene, GArray *taken, FbRect rect)
{
  g_autoptr (GPtrArray) near = fb_scene_list_figures (scene, rect);

  FB_EACH (FbFigure, figure, near) {
    FbRect labels = fb_figure_labels_rect (figure), caption = fb_figure_caption_room (figure);

    if (fb_rect_overlaps (rect, fb_rect_grow (figure->rect, FB_OUTLINE_MARGIN + 2))
        || (labels.width > 0 && fb_rect_overlaps (rect, labels))
        || (caption.width > 0 && fb_rect_overlaps (rect, caption)))
      return FALSE;
  }
  for (FB_IN (FbRect, other, taken))
    if (fb_rect_overlaps (rect, *other))
      return FALSE;
  return TRUE;
}

/* On a level stretch, so that it is plain which wire is meant. Empty if there is no room. */
static FbRect
find_place (FbScene *scene, const GArray *path, GArray *taken, double width)
{
  int steps = 0;

  for (guint i = path->len; i-- > 0;) {
    const FbCurve *curve = &g_array_index (path, FbCurve, i);
    FbRect rect = { curve->to.x - width, curve->to.y - HEIGHT / 2, width, HEIGHT };

    for (; curve->from.y == curve->to.y && rect.x >= curve->from.x && steps < MAX_STEPS; steps++) {
      if (is_free (scene, taken, rect))
        return rect;
      rect.x -= STEP;
    }
  }
  return (FbRect){ 0 };
}

static char *
describe_source (const FbLink *link)
{
  const FbNode *from = link->from->node;
  g_autofree char *shape =
    link->wire->from_slot < 0
      ? NULL
      : fb_axis_names_format (link->from->names, from, link->wire->from_slot);

  const char *name =
    link->wire->from_slot ? link->wire->source : fb_figure_title (from) + link->from->title_split;
  g_autofree char *both = g_strjoin (" ", name, shape, NULL);

  /* The name is what tells one wire from another. */
  return fb_text_estimate (both, FB_DETAIL_SIZE) + PADDING > MAX_WIDTH ? g_strdup (name)
                                                                       : g_steal_pointer (&both);
}

void
fb_wire_labels_draw (FbScene *scene, GPtrArray *links, FbPen *pen)
{
  g_autoptr (GArray) taken = g_array_new (FALSE, FALSE, sizeof (FbRect));

  FB_EACH (FbLink, link, links) {
    FbCurve ends = fb_link_curve (link);
    FbColor color = fb_link_color (link, pen->theme);
    g_autofree char *text = NULL;
    FbRect rect;

    if (!link->path || taken->len == MAX_LABELS
        || hypot (ends.to.x - ends.from.x, ends.to.y - ends.from.y) < LONG_WIRE)
      continue;
    text = describe_source (link);
    rect = find_place (scene, link->path, taken,
                       fmin (fb_text_estimate (text, FB_DETAIL_SIZE) + PADDING, MAX_WIDTH));
    if (rect.width <= 0)
      continue;
    g_array_append_val (taken, rect);
    fb_pen_fill (pen, rect, HEIGHT / 2, pen->theme->canvas, 1);
    fb_pen_stroke (pen, rect, HEIGHT / 2, color, 1);
    fb_pen_text (
      pen, text,
      (FbTextStyle){ FB_DETAIL_SIZE, color, .align = PANGO_ALIGN_CENTER, .keep_end = TRUE }, rect);
  }
}

/* Keeps the paths of a scene's wires. A path is found when it is first asked for, and lasts until
 * something near it moves. */
#include "draw/scene-private.h"

#include <math.h>

/* More than a wire, or the glow round it, sticks out from its path. */
#define STROKE 8.0
#define COSTLY_WIRE 5000.0
/* Wires are put in order this many at a time, so that a frame need not sort them all. */
#define MAX_BATCH 500

/* Puts the label of a lone output on the side that its wires do not take. */
static gboolean
turn_label (FbScene *scene, FbFigure *figure)
{
  double y = fb_figure_output_point (figure, 0).y;
  int lean = 0;

  for (int i = 0; figure->n_outputs == 1 && i < MIN (figure->node->n_uses, 8); i++) {
    const FbWire *wire = figure->node->uses[i];
    double rise = y - fb_figure_input_point (fb_scene_lookup (scene, wire->to), wire->slot).y;

    lean += (rise > 0) - (rise < 0);
  }
  if (figure->label_below == (lean > 0))
    return FALSE;
  figure->label_below = lean > 0;
  figure->sprite_outdated = TRUE;
  return TRUE;
}

/* A wire that is costly to route waits until it is hit, and does not follow what it went round. */
static gboolean
passes_through (const FbLink *link, FbRect area)
{
  if (link->path && link->bounds.width > COSTLY_WIRE)
    area = fb_rect_grow (area, 2 - FB_FIGURE_REACH);
  return fb_rect_overlaps (link->bounds, area)
         && (!link->path || fb_path_crosses (link->path, area));
}

void
fb_scene_settle_wires (FbScene *scene)
{
  FbRect area = scene->disturbed;
  guint kept = 0;

  for (FB_IN (FbLink, link, scene->links))
    if (fb_rect_overlaps (link->bounds, scene->disturbed) && turn_label (scene, link->from))
      area = fb_rect_union (area, fb_figure_reach (link->from));
  for (FB_IN (FbLink, link, scene->links))
    if (passes_through (link, area)) {
      FbCurve curve = fb_link_curve (link);

      g_clear_pointer (&link->path, g_array_unref);
      link->bounds = fb_rect_grow (fb_curve_bounds (&curve), FB_DETOUR);
    }
  for (FB_IN (FbClaim, claim, scene->claims))
    if (claim->link->path)
      g_array_index (scene->claims, FbClaim, kept++) = *claim;
  g_array_set_size (scene->claims, kept);
  scene->disturbed = (FbRect){ 0 };
}

const GArray *
fb_scene_get_path (FbScene *scene, FbLink *link)
{
  if (!link->path) {
    link->path = fb_scene_find_path (scene, link);
    link->bounds = fb_rect_grow (fb_path_bounds (link->path), STROKE);
  }
  return link->path;
}

GPtrArray *
fb_scene_list_links (FbScene *scene, FbRect area)
{
  GArray *links = fb_scene_get_links (scene);
  GPtrArray *found = g_ptr_array_new ();

  for (FB_IN (FbLink, link, links))
    if (fb_rect_overlaps (link->bounds, area))
      g_ptr_array_add (found, link);
  return found;
}

/* Level wires have the least choice. Of the others, the first to be routed lies innermost. */
static int
by_precedence (gconstpointer a, gconstpointer b)
{
  FbCurve p = fb_link_curve (*(FbLink *const *)a), q = fb_link_curve (*(FbLink *const *)b);
  double order = (q.from.y == q.to.y) - (p.from.y == p.to.y);

  if (order == 0)
    order = fabs (p.to.x - p.from.x) - fabs (q.to.x - q.from.x);
  if (order == 0)
    order = p.from.y - q.from.y;
  return (order > 0) - (order < 0);
}

gboolean
fb_scene_route (FbScene *scene, GPtrArray *links, gint64 budget_us)
{
  gint64 start = g_get_monotonic_time ();
  g_autoptr (GPtrArray) waiting = g_ptr_array_new ();

  for (guint i = 0; i < links->len;) {
    g_ptr_array_set_size (waiting, 0);
    for (; i < links->len && waiting->len < MAX_BATCH; i++)
      if (!((FbLink *)links->pdata[i])->path)
        g_ptr_array_add (waiting, links->pdata[i]);
    g_ptr_array_sort (waiting, by_precedence);
    FB_EACH (FbLink, link, waiting) {
      if (g_get_monotonic_time () - start > budget_us && link != waiting->pdata[0])
        return FALSE;
      fb_scene_get_path (scene, link);
    }
  }
  return TRUE;
}

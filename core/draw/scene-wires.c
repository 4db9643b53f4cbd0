/* Keeps the paths of a scene's wires. A path is found when it is first asked for, and lasts until
 * something near it moves. */
#include "draw/route.h"
#include "draw/scene-private.h"

#include <math.h>

/* How far from its plain curve a path is looked for, at first. */
#define DETOUR 320.0
/* Among more than this a search would hold up a frame, and the wire stays plain. */
#define MAX_NEIGHBOURS 1200
/* A wire keeps this far from a node, which leaves room for the outline of its group. */
#define CLEARANCE (FB_OUTLINE_MARGIN + 8)
#define TEXT_CLEARANCE 5.0
#define TIGHT_CLEARANCE 5.0
#define COSTLY_WIRE 5000.0
#define MAX_BATCH 500
#define MIN_LOOP 110.0
#define COLUMN 220.0

typedef struct {
  FbRect line; /* level or upright */
  const FbLink *link;
} Claim;

void
fb_scene_init_wires (FbScene *scene)
{
  scene->claims = g_array_new (FALSE, FALSE, sizeof (Claim));
}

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
      link->bounds = fb_rect_grow (fb_curve_bounds (&curve), DETOUR);
    }
  for (FB_IN (Claim, claim, scene->claims))
    if (claim->link->path)
      g_array_index (scene->claims, Claim, kept++) = *claim;
  g_array_set_size (scene->claims, kept);
  scene->disturbed = (FbRect){ 0 };
}

static FbRect
whole (FbRect rect)
{
  return fb_rect_between ((FbPoint){ floor (rect.x), floor (rect.y) },
                          (FbPoint){ ceil (rect.x + rect.width), ceil (rect.y + rect.height) });
}

static FbRect
body_obstacle (const FbFigure *figure, gboolean tight)
{
  FbRect rect = fb_rect_grow (figure->rect, tight ? TIGHT_CLEARANCE : CLEARANCE);

  if (!tight) {
    rect.x -= FB_INPUT_STUB - CLEARANCE;
    rect.width += FB_INPUT_STUB - CLEARANCE;
  }
  return whole (rect);
}

/* A lone label ends at its own wire, which may so bend away from it at once. */
static FbRect
label_obstacle (const FbFigure *figure)
{
  FbRect rect = fb_rect_grow (fb_figure_labels_rect (figure), TEXT_CLEARANCE);
  double port = fb_figure_output_point (figure, 0).y, top = rect.y, bottom = rect.y + rect.height;

  if (fb_figure_stacks_label (figure) && figure->label_below)
    top = ceil (port);
  else if (fb_figure_stacks_label (figure))
    bottom = floor (port);
  return whole ((FbRect){ rect.x, top, rect.width, bottom - top });
}

/* Text that lies on one of the wire's ends cannot be avoided. */
static void
add_text (FbTerrain *terrain, FbRect rect)
{
  FbRect inside = fb_rect_grow (rect, -0.01);

  if (!fb_rect_contains (inside, (FbPoint){ terrain->start.x + 0.5, terrain->start.y })
      && !fb_rect_contains (inside, (FbPoint){ terrain->goal.x - 0.5, terrain->goal.y }))
    g_array_append_val (terrain->obstacles, rect);
}

static void
add_obstacles (FbTerrain *terrain, const FbPlace *place, gboolean tight)
{
  const FbFigure *figure = place->figure;
  FbRect body, caption;

  if (!figure) {
    if (!tight)
      add_text (terrain, whole (fb_rect_grow (place->rect, TEXT_CLEARANCE)));
    return;
  }
  if (figure->afloat)
    return;
  body = body_obstacle (figure, tight);
  g_array_append_val (terrain->obstacles, body);
  if (tight)
    return;
  if (figure->label_width > figure->label_cut)
    add_text (terrain, label_obstacle (figure));
  caption = fb_figure_caption_room (figure);
  if (caption.width > 0) {
    caption = whole (fb_rect_grow (caption, TEXT_CLEARANCE));
    add_text (terrain,
              (FbRect){ body.x, caption.y, caption.x + caption.width - body.x, caption.height });
  }
}

static gboolean
ends_within (const FbLink *link, int columns)
{
  double run = link->to->rect.x - link->from->rect.x - link->from->rect.width;

  return run >= 0 && run <= link->from->label_width + columns * COLUMN;
}

/* One that leads to the next column has little choice of way. */
static gboolean
is_long (const FbLink *link)
{
  return !ends_within (link, 1);
}

/* Wires from one port may share their way. */
static gboolean
are_kindred (const FbLink *a, const FbLink *b)
{
  return a->from == b->from && a->from_y == b->from_y;
}

/* The short wires into @figure, roughly, whether or not they have been routed. */
static void
add_fences (FbTerrain *terrain, FbScene *scene, const FbFigure *figure, const FbLink *link)
{
  const FbLink *links = (FbLink *)scene->links->data;

  for (guint i = figure->first_link; i < scene->links->len && links[i].to == figure; i++) {
    FbCurve plain = fb_link_curve (&links[i]);
    FbFence fence = { plain.from, plain.to, plain.to.x - FB_INPUT_STUB - 2 };

    if (ends_within (&links[i], 2) && !are_kindred (&links[i], link))
      g_array_append_val (terrain->fences, fence);
  }
}

static void
add_claims (FbTerrain *terrain, FbScene *scene, const FbLink *link)
{
  for (FB_IN (Claim, claim, scene->claims)) {
    FbRect line = claim->line;
    FbTrack track = { line.x, line.x + line.width, line.y };
    FbRiser riser = { line.x, line.y, line.y + line.height };

    if (!fb_rect_overlaps (line, terrain->window))
      continue;
    riser.kindred = are_kindred (claim->link, link);
    if (line.width == 0)
      g_array_append_val (terrain->risers, riser);
    else if (!riser.kindred && is_long (link))
      g_array_append_val (terrain->tracks, track);
  }
}

static FbRouteEnds
describe_ends (const FbLink *link)
{
  FbCurve plain = fb_link_curve (link);
  FbRouteEnds ends = { plain.from, plain.to, .from_rows = 1, .to_rows = 1 };

  for (int slot = 0; slot < link->from->n_outputs; slot++)
    if (slot != link->wire->from_slot && fb_figure_labels_output (link->from, slot)) {
      ends.from_rows++;
      ends.from_row += slot < link->wire->from_slot;
    }
  ends.to_rows = link->to->node->n_wires;
  for (int i = 0; i < ends.to_rows; i++)
    ends.to_row += link->to->node->wires[i].slot < link->wire->slot;
  return ends;
}

/* If @tight, it minds the nodes alone, and passes close to them. */
static GArray *
find_path (FbScene *scene, const FbLink *link, double detour, gboolean tight)
{
  g_autoptr (GArray) obstacles = g_array_sized_new (FALSE, FALSE, sizeof (FbRect), 64);
  g_autoptr (GArray) tracks = g_array_new (FALSE, FALSE, sizeof (FbTrack));
  g_autoptr (GArray) risers = g_array_new (FALSE, FALSE, sizeof (FbRiser));
  g_autoptr (GArray) fences = g_array_new (FALSE, FALSE, sizeof (FbFence));
  FbRouteEnds ends = describe_ends (link);
  FbRect window = whole (fb_rect_grow (fb_rect_between (ends.from, ends.to), detour));
  FbRect source = body_obstacle (link->from, tight);
  FbTerrain terrain = { .goal = { body_obstacle (link->to, tight).x, ends.to.y },
                        .window = window,
                        .obstacles = obstacles,
                        .tracks = tracks,
                        .risers = risers,
                        .fences = fences };
  g_autoptr (GPtrArray) places = fb_scene_list_places (scene, window);

  if (!tight && !fb_figure_stacks_label (link->from) && link->from->label_cut == 0)
    source = label_obstacle (link->from);
  terrain.start = (FbPoint){ source.x + source.width, ends.from.y };
  /* Between close neighbours a way with all its clearances would be a loop. */
  if (places->len > MAX_NEIGHBOURS
      || (ends.from.x < ends.to.x && terrain.goal.x <= terrain.start.x
          && fabs (ends.to.y - ends.from.y) < MIN_LOOP))
    return NULL;
  FB_EACH (FbPlace, place, places) {
    add_obstacles (&terrain, place, tight);
    if (place->figure && is_long (link))
      add_fences (&terrain, scene, place->figure, link);
  }
  if (is_long (link) || fabs (ends.to.y - ends.from.y) > FB_FIGURE_ROW)
    add_claims (&terrain, scene, link);
  return fb_route (&terrain, &ends);
}

const GArray *
fb_scene_get_path (FbScene *scene, FbLink *link)
{
  FbCurve plain = fb_link_curve (link);

  if (link->path)
    return link->path;
  link->path = find_path (scene, link, DETOUR, FALSE);
  if (!link->path)
    link->path = find_path (scene, link, 6 * DETOUR, FALSE);
  if (!link->path)
    link->path = find_path (scene, link, DETOUR, TRUE);
  if (!link->path)
    link->path = g_array_append_val (g_array_new (FALSE, FALSE, sizeof (FbCurve)), plain);
  link->bounds = fb_rect_grow (fb_path_bounds (link->path), FB_TRACK_PITCH);
  for (FB_IN (FbCurve, curve, link->path)) {
    Claim claim = { fb_rect_between (curve->from, curve->to), link };

    if (claim.line.height > 0 ? claim.line.width == 0
                              : is_long (link) && claim.line.width > 2 * FB_INPUT_STUB)
      g_array_append_val (scene->claims, claim);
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

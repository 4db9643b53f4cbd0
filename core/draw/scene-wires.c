/* Keeps the paths of a scene's wires. A path is found when it is first asked for, and lasts until
 * something near it moves. */
#include "draw/scene-wires.h"

#include "draw/box.h"
#include "draw/route.h"

#include <math.h>

/* How far from its plain curve a path is looked for, at first. */
#define DETOUR 320.0
/* Among more than this a search would hold up a frame, and the wire stays plain. */
#define MAX_NEIGHBOURS 1200
/* A wire keeps this far from a node, which leaves room for the outline of its group. */
#define CLEARANCE (FB_OUTLINE_MARGIN + 8)
#define TEXT_CLEARANCE 5.0
#define TIGHT_CLEARANCE 5.0
#define MIN_LOOP 110.0
/* Shorter wires have no runs but those at their ports, which no other wire can take. */
#define LONG_WIRE 150.0

typedef struct {
  FbRect line; /* level or upright */
  const FbLink *link;
} Claim;

typedef struct {
  FbRect rect;
  FbFigure *figure; /* NULL for a note, or the title of a frame */
} Place;

static FbRect
reach_of (const FbFigure *figure)
{
  return fb_rect_grow (fb_rect_union (fb_figure_ink (figure), fb_figure_caption_room (figure)),
                       FB_INPUT_STUB);
}

void
fb_scene_init_wires (FbScene *scene)
{
  scene->places = g_array_new (FALSE, FALSE, sizeof (Place));
  scene->claims = g_array_new (FALSE, FALSE, sizeof (Claim));
}

void
fb_scene_move (FbScene *scene, FbFigure *figure, double x, double y)
{
  scene->disturbed = fb_rect_union (scene->disturbed, reach_of (figure));
  figure->rect.x = x;
  figure->rect.y = y;
  scene->disturbed = fb_rect_union (scene->disturbed, reach_of (figure));
  g_array_set_size (scene->places, 0);
}

static int
by_left (gconstpointer a, gconstpointer b)
{
  double p = ((const Place *)a)->rect.x, q = ((const Place *)b)->rect.x;

  return (p > q) - (p < q);
}

static void
add_place (FbScene *scene, FbRect rect, FbFigure *figure)
{
  Place place = { rect, figure };

  g_array_append_val (scene->places, place);
  scene->widest_place = MAX (scene->widest_place, rect.width);
}

static void
sort_places (FbScene *scene)
{
  scene->widest_place = 0;
  FB_EACH (FbFigure, figure, scene->figures)
    add_place (scene, reach_of (figure), figure);
  for (FbBoxKind kind = FB_BOX_FRAME; kind <= FB_BOX_NOTE; kind++)
    for (guint i = 0; i < fb_graph_count_boxes (scene->graph, kind); i++)
      add_place (scene, fb_box_text_rect (fb_graph_get_box (scene->graph, kind, i), kind), NULL);
  g_array_sort (scene->places, by_left);
}

/* Of Place. */
static GPtrArray *
list_places (FbScene *scene, FbRect area)
{
  GPtrArray *found = g_ptr_array_sized_new (32);
  Place *places;
  guint low = 0, high;

  if (!scene->places->len)
    sort_places (scene);
  places = (Place *)scene->places->data;
  for (high = scene->places->len; low < high;) {
    guint middle = (low + high) / 2;

    if (places[middle].rect.x < area.x - scene->widest_place)
      low = middle + 1;
    else
      high = middle;
  }
  for (guint i = low; i < scene->places->len && places[i].rect.x <= area.x + area.width; i++)
    if (fb_rect_overlaps (places[i].rect, area))
      g_ptr_array_add (found, &places[i]);
  return found;
}

GPtrArray *
fb_scene_list_figures (FbScene *scene, FbRect area)
{
  g_autoptr (GPtrArray) places = list_places (scene, area);
  GPtrArray *figures = g_ptr_array_sized_new (places->len);

  FB_EACH (Place, place, places)
    if (place->figure)
      g_ptr_array_add (figures, place->figure);
  return figures;
}

void
fb_scene_trim_label (FbScene *scene, FbFigure *figure)
{
  double old = figure->label_cut;
  g_autoptr (GPtrArray) near = NULL;
  FbRect label;

  figure->label_cut = 0;
  label = fb_figure_labels_rect (figure);
  near = fb_scene_list_figures (scene, label);
  label.width += TEXT_CLEARANCE + 3;
  FB_EACH (FbFigure, other, near)
    if (figure->labelled && other != figure && !other->afloat
        && fb_rect_overlaps (other->rect, label))
      figure->label_cut = MAX (figure->label_cut, label.x + label.width - other->rect.x);
  figure->sprite_outdated |= figure->label_cut != old;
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

void
fb_scene_settle_wires (FbScene *scene)
{
  FbRect area = scene->disturbed;
  guint kept = 0;

  for (FB_IN (FbLink, link, scene->links))
    if (fb_rect_overlaps (link->bounds, scene->disturbed) && turn_label (scene, link->from))
      area = fb_rect_union (area, reach_of (link->from));
  for (FB_IN (FbLink, link, scene->links))
    if (fb_rect_overlaps (link->bounds, area)) {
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
add_obstacles (FbTerrain *terrain, const Place *place, gboolean tight)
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
is_long (const FbLink *link)
{
  double run = link->to->rect.x - link->from->rect.x - link->from->rect.width;

  return run < 0 || run > LONG_WIRE;
}

/* Wires from one port may share their way. */
static void
add_claims (FbTerrain *terrain, FbScene *scene, const FbLink *link)
{
  for (FB_IN (Claim, claim, scene->claims)) {
    FbRect line = claim->line;
    FbTrack track = { line.x, line.x + line.width, line.y };
    FbRiser riser = { line.x, line.y, line.y + line.height };

    if (!fb_rect_overlaps (line, terrain->window))
      continue;
    riser.kindred = claim->link->from == link->from && claim->link->from_y == link->from_y;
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
  FbRouteEnds ends = describe_ends (link);
  FbRect window = whole (fb_rect_grow (fb_rect_between (ends.from, ends.to), detour));
  FbRect source = body_obstacle (link->from, tight);
  FbTerrain terrain = { .goal = { body_obstacle (link->to, tight).x, ends.to.y },
                        .window = window,
                        .obstacles = obstacles,
                        .tracks = tracks,
                        .risers = risers };
  g_autoptr (GPtrArray) places = list_places (scene, window);

  if (!tight && !fb_figure_stacks_label (link->from) && link->from->label_cut == 0)
    source = label_obstacle (link->from);
  terrain.start = (FbPoint){ source.x + source.width, ends.from.y };
  /* Between close neighbours a way with all its clearances would be a loop. */
  if (places->len > MAX_NEIGHBOURS
      || (ends.from.x < ends.to.x && terrain.goal.x <= terrain.start.x
          && fabs (ends.to.y - ends.from.y) < MIN_LOOP))
    return NULL;
  FB_EACH (Place, place, places)
    add_obstacles (&terrain, place, tight);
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

gboolean
fb_scene_route (FbScene *scene, GPtrArray *links, gint64 budget_us)
{
  gint64 start = g_get_monotonic_time ();

  /* Level wires go first, since they have the least choice. */
  for (int level = 1; level >= 0; level--)
    FB_EACH (FbLink, link, links) {
      if (link->path
          || (level && link->from->rect.y + link->from_y != link->to->rect.y + link->to_y))
        continue;
      if (g_get_monotonic_time () - start > budget_us)
        return FALSE;
      fb_scene_get_path (scene, link);
    }
  return TRUE;
}

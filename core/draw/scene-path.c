/* Finds the path of one wire: turns what lies around it into a terrain, and routes it there. */
#include "draw/route.h"
#include "draw/scene-private.h"

#include <math.h>

/* A wire keeps this far from a node, which leaves room for the outline of its group. */
#define CLEARANCE (FB_OUTLINE_MARGIN + 8)
#define TEXT_CLEARANCE 5.0
#define TIGHT_CLEARANCE 5.0
/* The most that a column of a layout takes up, about. */
#define COLUMN 220.0
/* Between ports less far above each other than this, a path with all its clearances but no room to
 * go forward would be a tight loop. */
#define MIN_LOOP 110.0
/* Past this a search would hold up a frame, and the wire stays plain. */
#define MAX_NEIGHBOURS 1200
/* So many wires into one node find no room for tracks, and each would search in vain. */
#define MAX_ROUTED_INPUTS 128
/* Any more are not avoided. */
#define MAX_RISERS 128

/* Each minds what those after it do. With nodes alone a wire also passes closer to them. */
typedef enum { MIND_WIRES, MIND_TEXT, MIND_NODES } Care;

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
  for (FB_IN (FbClaim, claim, scene->claims)) {
    FbRect line = claim->line;
    FbTrack track = { line.x, line.x + line.width, line.y };
    FbRiser riser = { line.x, line.y, line.y + line.height };

    if (!fb_rect_overlaps (line, terrain->window))
      continue;
    riser.kindred = are_kindred (claim->link, link);
    if (line.width == 0 && terrain->risers->len < MAX_RISERS)
      g_array_append_val (terrain->risers, riser);
    if (line.width > 0 && !riser.kindred && is_long (link))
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

static GArray *
find_path (FbScene *scene, const FbLink *link, double detour, Care care)
{
  gboolean tight = care == MIND_NODES;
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
  if (places->len > MAX_NEIGHBOURS
      || (ends.from.x < ends.to.x && terrain.goal.x <= terrain.start.x
          && fabs (ends.to.y - ends.from.y) < MIN_LOOP))
    return NULL;
  if (care == MIND_WIRES && (is_long (link) || fabs (ends.to.y - ends.from.y) > FB_FIGURE_ROW))
    add_claims (&terrain, scene, link);
  FB_EACH (FbPlace, place, places) {
    add_obstacles (&terrain, place, tight);
    if (care == MIND_WIRES && place->figure && is_long (link))
      add_fences (&terrain, scene, place->figure, link);
  }
  return fb_route (&terrain, &ends);
}

GArray *
fb_scene_find_path (FbScene *scene, const FbLink *link)
{
  static const struct {
    double detour;
    Care care;
  } attempts[] = { { FB_DETOUR, MIND_WIRES },
                   { FB_DETOUR, MIND_TEXT },
                   { 6 * FB_DETOUR, MIND_TEXT },
                   { FB_DETOUR, MIND_NODES } };
  FbCurve plain = fb_link_curve (link);
  GArray *path = NULL;
  gboolean is_crowded = link->to->node->n_wires > MAX_ROUTED_INPUTS;

  for (guint i = 0; i < G_N_ELEMENTS (attempts) && !path && !is_crowded; i++)
    path = find_path (scene, link, attempts[i].detour, attempts[i].care);
  if (!path)
    path = g_array_append_val (g_array_new (FALSE, FALSE, sizeof (FbCurve)), plain);
  for (FB_IN (FbCurve, curve, path)) {
    FbClaim claim = { fb_rect_between (curve->from, curve->to), link };

    if (claim.line.height > 0 ? claim.line.width == 0
                              : is_long (link) && claim.line.width > 2 * FB_INPUT_STUB)
      g_array_append_val (scene->claims, claim);
  }
  return path;
}

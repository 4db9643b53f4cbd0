#include "draw/corridor.h"

#include <math.h>

/* What these are worth in length of wire. */
#define STEP_COST 40.0
#define TURN_COST 120.0
#define CROWD_COST 400.0
/* Overrating what is left keeps the search from trying each of many ways that are equally good. */
#define EAGERNESS 1.02
#define MAX_VISITS 2000

typedef struct {
  FbGate gate;
  double y; /* where a wire that moves only when it must would pass it */
  double cost, estimate;
  int parent;
  gboolean done, is_goal;
} Visit;

typedef struct {
  const FbTerrain *terrain;
  GArray *visits; /* of Visit, one for each gate that has been seen */
  GArray *walls;  /* of FbRect; scratch */
} Search;

gboolean
fb_track_passes (const FbTrack *track, const FbGate *gate)
{
  return track->left <= gate->x && gate->x <= track->right && track->y > gate->top - FB_TRACK_PITCH
         && track->y < gate->bottom + FB_TRACK_PITCH;
}

/* The edge that one meets first with that heading. */
static double
front (const FbRect *rect, int heading)
{
  return heading > 0 ? rect->x : rect->x + rect->width;
}

static gboolean
covers (const FbRect *rect, double x)
{
  return rect->x < x && x < rect->x + rect->width;
}

static gboolean
is_beside (const FbRect *rect, FbRect cell)
{
  return rect->y < cell.y + cell.height && cell.y < rect->y + rect->height;
}

/* It is empty if an obstacle stands in the gate. */
static FbRect
cell_behind (const FbTerrain *terrain, FbGate gate)
{
  FbRect window = terrain->window, cell;
  double y = (gate.top + gate.bottom) / 2, top = window.y, bottom = window.y + window.height;
  double depth = (front (&window, -gate.heading) - gate.x) * gate.heading;

  for (FB_IN (FbRect, rect, terrain->obstacles)) {
    if (!covers (rect, gate.x + gate.heading / 2.0))
      continue;
    if (rect->y + rect->height <= y)
      top = MAX (top, rect->y + rect->height);
    else if (rect->y >= y)
      bottom = MIN (bottom, rect->y);
    else
      return (FbRect){ 0 };
  }
  cell = (FbRect){ gate.x, top, 0, bottom - top };
  for (FB_IN (FbRect, rect, terrain->obstacles)) {
    gboolean bounds_it = rect->y + rect->height == top || rect->y == bottom;
    double distance =
      (front (rect, bounds_it ? -gate.heading : gate.heading) - gate.x) * gate.heading;

    if (distance > 0 && (bounds_it || is_beside (rect, cell)))
      depth = MIN (depth, distance);
  }
  cell.width = depth;
  cell.x -= gate.heading < 0 ? depth : 0;
  return cell;
}

static gboolean
is_crowded (const FbTerrain *terrain, const FbGate *gate)
{
  int count = 0;

  for (FB_IN (FbTrack, track, terrain->tracks))
    count += fb_track_passes (track, gate);
  return count * FB_TRACK_PITCH > gate->bottom - gate->top;
}

static void
offer (Search *search, int parent, FbGate gate, gboolean is_goal)
{
  const Visit *from = &g_array_index (search->visits, Visit, parent);
  FbPoint goal = search->terrain->goal;
  Visit visit = { gate, CLAMP (from->y, gate.top, gate.bottom), .parent = parent,
                  .is_goal = is_goal };

  visit.cost = from->cost + fabs (gate.x - from->gate.x) + fabs (visit.y - from->y);
  if (gate.heading != from->gate.heading)
    visit.cost += TURN_COST;
  else if (visit.y != from->y)
    visit.cost += STEP_COST;
  if (!is_goal && is_crowded (search->terrain, &gate))
    visit.cost += CROWD_COST;
  visit.estimate = visit.cost + EAGERNESS * (fabs (goal.x - gate.x) + fabs (goal.y - visit.y));

  for (FB_IN (Visit, seen, search->visits))
    if (seen->gate.x == gate.x && seen->gate.top == gate.top && seen->is_goal == is_goal) {
      if (!seen->done && visit.estimate < seen->estimate)
        *seen = visit;
      return;
    }
  g_array_append_val (search->visits, visit);
}

static int
by_top (gconstpointer a, gconstpointer b)
{
  double p = ((const FbRect *)a)->y, q = ((const FbRect *)b)->y;

  return (p > q) - (p < q);
}

/* The gaps between the obstacles on one side of @cell. */
static void
offer_side (Search *search, int parent, FbRect cell, int heading)
{
  FbGate gate = { front (&cell, -heading), cell.y, .heading = heading, .depth = cell.width };
  FbRect floor = { .y = cell.y + cell.height };

  g_array_set_size (search->walls, 0);
  for (FB_IN (FbRect, rect, search->terrain->obstacles))
    if (covers (rect, gate.x + heading / 2.0) && is_beside (rect, cell))
      g_array_append_val (search->walls, *rect);
  g_array_sort (search->walls, by_top);
  g_array_append_val (search->walls, floor);
  for (FB_IN (FbRect, wall, search->walls)) {
    gate.bottom = wall->y;
    if (gate.bottom > gate.top)
      offer (search, parent, gate, FALSE);
    gate.top = MAX (gate.top, wall->y + wall->height);
  }
}

static void
expand (Search *search, int index)
{
  FbPoint goal = search->terrain->goal;
  FbRect cell = cell_behind (search->terrain, g_array_index (search->visits, Visit, index).gate);

  if (cell.width <= 0)
    return;
  if (fb_rect_contains (cell, goal))
    offer (search, index, (FbGate){ goal.x, goal.y, goal.y, 1, cell.width }, TRUE);
  offer_side (search, index, cell, 1);
  offer_side (search, index, cell, -1);
}

static Visit *
most_promising (GArray *visits)
{
  Visit *best = NULL;

  for (FB_IN (Visit, visit, visits))
    if (!visit->done && (!best || visit->estimate < best->estimate))
      best = visit;
  return best;
}

GArray *
fb_corridor_find (const FbTerrain *terrain)
{
  g_autoptr (GArray) visits = g_array_sized_new (FALSE, FALSE, sizeof (Visit), 16);
  g_autoptr (GArray) walls = g_array_sized_new (FALSE, FALSE, sizeof (FbRect), 8);
  Search search = { terrain, visits, walls };
  FbPoint start = terrain->start;
  Visit first = { { start.x, start.y, start.y, 1 }, start.y, .parent = -1 }, *visit;
  GArray *gates;

  g_array_append_val (visits, first);
  while ((visit = most_promising (visits)) && !visit->is_goal && visits->len < MAX_VISITS) {
    visit->done = TRUE;
    expand (&search, visit - (Visit *)visits->data);
  }
  if (!visit || !visit->is_goal)
    return NULL;
  gates = g_array_new (FALSE, FALSE, sizeof (FbGate));
  for (int i = visit - (Visit *)visits->data; i >= 0; i = g_array_index (visits, Visit, i).parent)
    g_array_prepend_val (gates, g_array_index (visits, Visit, i).gate);
  return gates;
}

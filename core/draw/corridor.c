#include "draw/corridor.h"

#include <math.h>

/* What these are worth in length of wire. */
#define STEP_COST 200.0
#define CROSSING_COST 400.0
#define CROWD_COST 2000.0
/* A chink between two nodes is no lane, and leads through the wires that join them. */
#define CHINK_COST 400.0
#define CHINK 12.0
/* Overrating what is left keeps the search from trying each of many ways that are about as good. It
 * is done the more, the more obstacles there are. */
#define EAGERNESS 1.02
#define EAGERNESS_PER_OBSTACLE 0.002
/* The search is given up when it has looked at this many things, which takes a few milliseconds. */
#define MAX_EFFORT 1000000
/* Cells also end at the edges of upright strips, so that each has few neighbours to look through.
 */
#define MIN_STRIP 1500.0
#define MAX_STRIPS 64

typedef struct {
  FbGate gate;
  double top, bottom; /* the heights at which the wire's last run can pass it */
  double y;           /* the nearest of those to the run before */
  double cost, estimate;
  int parent;
  gboolean beaten, is_goal;
} Visit;

/* What reaches into it. */
typedef struct {
  GArray *obstacles, *fences;
  GArray *visits; /* of int: those whose gates lead into it */
} Strip;

typedef struct {
  const FbTerrain *terrain;
  GArray *strips; /* of Strip */
  double strip_width;
  guint effort;
  GArray *visits; /* of Visit */
  GArray *queue;  /* of int: the visits still to be made, the most promising last */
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

static int
strip_at (const Search *search, double x)
{
  return CLAMP ((x - search->terrain->window.x) / search->strip_width, 0, search->strips->len - 1);
}

static Strip *
strip_of (const Search *search, int index)
{
  return &g_array_index (search->strips, Strip, index);
}

static const Strip *
strip_behind (const Search *search, FbGate gate)
{
  return strip_of (search, strip_at (search, gate.x + gate.heading / 2.0));
}

static Visit *
visit_at (const Search *search, int index)
{
  return &g_array_index (search->visits, Visit, index);
}

/* It is empty if an obstacle stands in the gate. */
static FbRect
cell_behind (const Search *search, FbGate gate)
{
  const Strip *strip = strip_behind (search, gate);
  FbRect window = search->terrain->window, cell;
  double y = (gate.top + gate.bottom) / 2, top = window.y, bottom = window.y + window.height;
  double edge = (strip - strip_of (search, 0) + (gate.heading > 0)) * search->strip_width;
  double depth = (MIN (edge, window.width) + window.x - gate.x) * gate.heading;

  for (FB_IN (FbRect, rect, strip->obstacles)) {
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
  for (FB_IN (FbRect, rect, strip->obstacles)) {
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

static gboolean
is_left_of (FbPoint a, FbPoint b, FbPoint p)
{
  return (b.x - a.x) * (p.y - a.y) > (b.y - a.y) * (p.x - a.x);
}

static gboolean
cross (FbPoint a, FbPoint b, FbPoint p, FbPoint q)
{
  return is_left_of (a, b, p) != is_left_of (a, b, q)
         && is_left_of (p, q, a) != is_left_of (p, q, b);
}

/* To cross one twice is not to cross it, since neither wire will have just this shape. */
static int
count_crossings (const Strip *strip, FbPoint from, FbPoint to)
{
  FbRect bounds = fb_rect_between (from, to);
  int count = 0;

  for (FB_IN (FbFence, fence, strip->fences)) {
    FbPoint first = { fence->x, fence->from.y }, second = { fence->x, fence->to.y };

    if (fb_rect_overlaps (bounds, fb_rect_between (fence->from, fence->to)))
      count += cross (from, to, fence->from, first) ^ cross (from, to, first, second)
               ^ cross (from, to, second, fence->to);
  }
  return count;
}

/* Whether a wire that has come by @a could go on as one by @b does, at no greater cost. */
static gboolean
dominates (const Search *search, const Visit *a, const Visit *b)
{
  double cost = a->estimate + (a->top <= b->top && a->bottom >= b->bottom ? 0 : STEP_COST);

  if (cost <= b->estimate && a->y != b->y)
    cost += CROSSING_COST
            * count_crossings (strip_behind (search, a->gate), (FbPoint){ a->gate.x, a->y },
                               (FbPoint){ b->gate.x, b->y });
  return cost <= b->estimate;
}

static void
enqueue (Search *search, Visit visit)
{
  const Strip *strip = strip_behind (search, visit.gate);
  GArray *rivals = strip->visits, *queue = search->queue;
  int index = search->visits->len;
  guint place = queue->len;

  search->effort +=
    rivals->len + search->terrain->tracks->len + 4 * (strip->obstacles->len + strip->fences->len);
  for (FB_IN (int, rival, rivals)) {
    Visit *seen = visit_at (search, *rival);

    if (seen->gate.x != visit.gate.x || seen->gate.top != visit.gate.top
        || seen->gate.heading != visit.gate.heading || seen->is_goal != visit.is_goal)
      continue;
    if (dominates (search, seen, &visit))
      return;
    seen->beaten |= dominates (search, &visit, seen);
  }
  while (place
         && visit_at (search, g_array_index (queue, int, place - 1))->estimate < visit.estimate)
    place--;
  search->effort += queue->len - place;
  g_array_append_val (search->visits, visit);
  g_array_append_val (rivals, index);
  g_array_insert_val (queue, place, index);
}

static void
offer (Search *search, int parent, FbGate gate, gboolean is_goal)
{
  const Visit *from = visit_at (search, parent);
  FbPoint goal = search->terrain->goal;
  double eagerness = EAGERNESS + EAGERNESS_PER_OBSTACLE * search->terrain->obstacles->len;
  Visit visit = { gate,
                  MAX (from->top, gate.top),
                  MIN (from->bottom, gate.bottom),
                  .cost = from->cost,
                  .parent = parent,
                  .is_goal = is_goal };

  /* Back through the gate that it came by. */
  if (gate.heading != from->gate.heading && gate.top < from->gate.bottom
      && from->gate.top < gate.bottom)
    return;
  if (gate.heading != from->gate.heading || visit.top > visit.bottom) {
    visit.top = gate.top;
    visit.bottom = gate.bottom;
    visit.cost += STEP_COST;
  }
  visit.y = CLAMP (from->y, visit.top, visit.bottom);
  visit.cost += fabs (gate.x - from->gate.x) + fabs (visit.y - from->y);
  visit.cost +=
    eagerness * CROSSING_COST
    * count_crossings (strip_behind (search, from->gate), (FbPoint){ from->gate.x, from->y },
                       (FbPoint){ gate.x, visit.y });
  if (!is_goal && is_crowded (search->terrain, &gate))
    visit.cost += eagerness * CROWD_COST;
  if (!is_goal && gate.bottom - gate.top < CHINK)
    visit.cost += eagerness * CHINK_COST;
  visit.estimate = visit.cost + eagerness * fabs (goal.x - gate.x) + fabs (goal.y - visit.y);
  enqueue (search, visit);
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
  for (FB_IN (FbRect, rect, strip_behind (search, gate)->obstacles))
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
  FbRect cell = cell_behind (search, visit_at (search, index)->gate);

  if (cell.width <= 0)
    return;
  if (fb_rect_contains (cell, goal))
    offer (search, index, (FbGate){ goal.x, goal.y, goal.y, 1, cell.width }, TRUE);
  offer_side (search, index, cell, 1);
  offer_side (search, index, cell, -1);
}

static void
clear_strip (gpointer data)
{
  Strip *strip = data;

  g_array_unref (strip->obstacles);
  g_array_unref (strip->fences);
  g_array_unref (strip->visits);
}

static void
cut_strips (Search *search)
{
  const FbTerrain *terrain = search->terrain;

  search->strip_width = MAX (MIN_STRIP, ceil (terrain->window.width / MAX_STRIPS));
  g_array_set_clear_func (search->strips, clear_strip);
  while (search->strips->len * search->strip_width < terrain->window.width) {
    Strip strip = { g_array_sized_new (FALSE, FALSE, sizeof (FbRect), 32),
                    g_array_new (FALSE, FALSE, sizeof (FbFence)),
                    g_array_new (FALSE, FALSE, sizeof (int)) };

    g_array_append_val (search->strips, strip);
  }
  for (FB_IN (FbRect, rect, terrain->obstacles))
    for (int i = strip_at (search, rect->x); i <= strip_at (search, rect->x + rect->width); i++)
      g_array_append_val (strip_of (search, i)->obstacles, *rect);
  for (FB_IN (FbFence, fence, terrain->fences))
    for (int i = strip_at (search, fence->from.x); i <= strip_at (search, fence->to.x); i++)
      g_array_append_val (strip_of (search, i)->fences, *fence);
}

/* The visit to the goal, or -1. */
static int
run (Search *search)
{
  FbPoint start = search->terrain->start, goal = search->terrain->goal;

  if (cell_behind (search, (FbGate){ goal.x, goal.y, goal.y, -1 }).width <= 0)
    return -1;
  enqueue (search,
           (Visit){ { start.x, start.y, start.y, 1 }, start.y, start.y, start.y, .parent = -1 });
  while (search->queue->len && search->effort < MAX_EFFORT) {
    int index = g_array_index (search->queue, int, search->queue->len - 1);

    g_array_set_size (search->queue, search->queue->len - 1);
    if (visit_at (search, index)->is_goal)
      return index;
    if (!visit_at (search, index)->beaten)
      expand (search, index);
  }
  return -1;
}

GArray *
fb_corridor_find (const FbTerrain *terrain)
{
  g_autoptr (GArray) visits = g_array_sized_new (FALSE, FALSE, sizeof (Visit), 16);
  g_autoptr (GArray) queue = g_array_new (FALSE, FALSE, sizeof (int));
  g_autoptr (GArray) walls = g_array_sized_new (FALSE, FALSE, sizeof (FbRect), 8);
  g_autoptr (GArray) strips = g_array_new (FALSE, FALSE, sizeof (Strip));
  Search search = { terrain, strips, .visits = visits, .queue = queue, .walls = walls };
  GArray *gates = NULL;
  int last;

  cut_strips (&search);
  last = run (&search);
  if (last >= 0)
    gates = g_array_new (FALSE, FALSE, sizeof (FbGate));
  for (int i = last; i >= 0; i = visit_at (&search, i)->parent)
    g_array_prepend_val (gates, visit_at (&search, i)->gate);
  return gates;
}

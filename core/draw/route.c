#include "draw/route.h"

#include <math.h>

/* A step is one smooth curve if it has this much room and is not this steep, or else a riser. */
#define MIN_SMOOTH_ROOM 18.0
#define MAX_SMOOTH_SLOPE 2.0
#define MAX_SMOOTH_EXCESS 50.0
#define MIN_RADIUS 6.0
#define MAX_RADIUS 26.0
#define TURN_RADIUS 14.0

typedef struct {
  double top, bottom;
} Span;

typedef struct {
  const FbTerrain *terrain;
  const FbRouteEnds *ends;
  const FbGate *gates;
  int last; /* the goal's gate */
  GArray *path;
  FbPoint pen; /* where the path has come to */
} Route;

/* Takes @spans, and returns what is left of them outside @taken. */
static GArray *
subtract (GArray *spans, Span taken)
{
  GArray *left = g_array_sized_new (FALSE, FALSE, sizeof (Span), spans->len + 1);

  for (FB_IN (Span, span, spans)) {
    Span above = { span->top, MIN (span->bottom, taken.top) };
    Span below = { MAX (span->top, taken.bottom), span->bottom };

    if (above.top <= above.bottom)
      g_array_append_val (left, above);
    if (below.top <= below.bottom)
      g_array_append_val (left, below);
  }
  g_array_unref (spans);
  return left;
}

/* The heights among @spans at which a run also passes gate @index, on a track of its own. */
static GArray *
narrow (const Route *route, GArray *spans, int index, double pitch)
{
  const FbGate *gate = &route->gates[index];
  GArray *left = subtract (g_array_copy (spans), (Span){ -INFINITY, gate->top });

  left = subtract (left, (Span){ gate->bottom, INFINITY });
  for (FB_IN (FbTrack, track, route->terrain->tracks))
    if (index < route->last && fb_track_passes (track, gate))
      left = subtract (left, (Span){ track->y - pitch, track->y + pitch });
  return left;
}

/* Of the heights that lead furthest from gate @first on, the one that is least out of the way. */
static double
choose_height (const Route *route, int first)
{
  const FbGate *gate = &route->gates[first];
  g_autoptr (GArray) spans = g_array_new (FALSE, FALSE, sizeof (Span));
  double goal = route->terrain->goal.y, best = goal, least = INFINITY, pitch = FB_TRACK_PITCH;

  g_array_append_val (spans, ((Span){ gate->top, gate->bottom }));
  for (int i = first; i <= route->last && route->gates[i].heading == gate->heading; i++) {
    g_autoptr (GArray) left = narrow (route, spans, i, pitch);

    /* Wires close ranks where a gate is full. */
    if (!left->len && i == first) {
      g_array_unref (left);
      left = narrow (route, spans, i, pitch /= 2);
    }
    if (!left->len)
      break;
    g_array_unref (spans);
    spans = g_steal_pointer (&left);
  }
  for (FB_IN (Span, span, spans)) {
    double y = CLAMP (goal, span->top, span->bottom);
    double cost = fabs (y - route->pen.y) + 1.01 * fabs (y - goal);

    if (cost < least) {
      least = cost;
      best = y;
    }
  }
  return best;
}

static gboolean
passes (const Route *route, int index, double y, int heading)
{
  const FbGate *gate = &route->gates[index];

  for (FB_IN (FbTrack, track, route->terrain->tracks))
    if (index < route->last && fb_track_passes (track, gate)
        && fabs (track->y - y) < FB_TRACK_PITCH - 0.01)
      return FALSE;
  return gate->heading == heading && gate->top <= y && y <= gate->bottom;
}

static void
add_curve (Route *route, FbCurve curve)
{
  FbCurve line = fb_curve_line (route->pen, curve.from);

  if (line.from.x != line.to.x || line.from.y != line.to.y)
    g_array_append_val (route->path, line);
  g_array_append_val (route->path, curve);
  route->pen = curve.to;
}

/* How many of its @rows neighbours turn before a wire that falls by @fall, if none are to cross. */
static int
rank (int row, int rows, double fall)
{
  return fall > 0 ? rows - 1 - row : row;
}

static double
riser_cost (const Route *route, FbRiser riser, double wanted)
{
  double cost = fabs (riser.x - wanted);
  gboolean joins = FALSE;

  for (FB_IN (FbRiser, other, route->terrain->risers)) {
    double distance = fabs (other->x - riser.x);

    /* Its corners count, or two in a line would look like one. */
    if (other->bottom + 2 * MAX_RADIUS < riser.top || riser.bottom + 2 * MAX_RADIUS < other->top)
      continue;
    if (other->kindred)
      joins |= distance == 0;
    else
      cost += 100 * MAX (FB_TRACK_PITCH - distance, 0) * (distance < FB_TRACK_PITCH / 2 ? 10 : 1);
  }
  return joins ? cost - 50 : cost;
}

/* The place between @a and @b for a riser to @y: clear of others, and near to @wanted. */
static double
choose_riser (const Route *route, double a, double b, double wanted, double y)
{
  FbRiser riser = { 0, MIN (route->pen.y, y), MAX (route->pen.y, y) };
  double best = riser.x = CLAMP (wanted, MIN (a, b), MAX (a, b));
  double least = riser_cost (route, riser, wanted);

  for (FB_IN (FbRiser, other, route->terrain->risers))
    for (int side = -2; side <= 2; side++) {
      double x = other->x + side * FB_TRACK_PITCH / 2;

      riser.x = CLAMP (x, MIN (a, b), MAX (a, b));

      double cost =
        fabs (riser.x - x) < FB_TRACK_PITCH ? riser_cost (route, riser, wanted) : INFINITY;
      if (cost < least) {
        least = cost;
        best = riser.x;
      }
    }
  return best;
}

static void
add_corner (Route *route, FbPoint from, FbPoint tip, FbPoint to)
{
  FbPoint out = { from.x + 0.6 * (tip.x - from.x), from.y + 0.6 * (tip.y - from.y) };
  FbPoint in = { to.x + 0.6 * (tip.x - to.x), to.y + 0.6 * (tip.y - to.y) };

  add_curve (route, (FbCurve){ from, out, in, to });
}

/* From the pen's height to that of @top, with corners that reach as far as @before and @after,
 * which have the signs of the headings. */
static void
add_riser (Route *route, FbPoint top, double before, double after)
{
  double y = route->pen.y, fall = top.y - y;
  double first = copysign (MIN (1.5 * fabs (before), fabs (fall) / 2), fall);
  double second = copysign (MIN (1.5 * fabs (after), fabs (fall) / 2), fall);

  /* The corner before this one may have reached too far. */
  if (before * (top.x - route->pen.x) < 0) {
    FbCurve *last = &g_array_index (route->path, FbCurve, route->path->len - 1);

    last->in.x = last->to.x = route->pen.x = top.x;
  }
  before = copysign (MIN (fabs (before), fabs (top.x - route->pen.x)), before);
  add_corner (route, (FbPoint){ top.x - before, y }, (FbPoint){ top.x, y },
              (FbPoint){ top.x, y + first });
  add_corner (route, (FbPoint){ top.x, top.y - second }, top, (FbPoint){ top.x + after, top.y });
}

/* A steep curve among risers would cross them at a slant. */
static gboolean
can_be_smooth (const Route *route, FbRect room)
{
  for (FB_IN (FbRiser, riser, route->terrain->risers))
    if (room.height > room.width / 2 && !riser->kindred
        && fb_rect_overlaps (room, (FbRect){ riser->x, riser->top, 0, riser->bottom - riser->top }))
      return FALSE;
  return room.width >= MIN_SMOOTH_ROOM
         && room.height <= MIN (MAX_SMOOTH_SLOPE * room.width, room.width + MAX_SMOOTH_EXCESS);
}

/* The runs at both heights are free from gate @first to gate @end, and so is all between them. */
static void
add_step (Route *route, int first, int end, double y)
{
  const FbRouteEnds *ends = route->ends;
  int heading = route->gates[end].heading;
  gboolean arrives = y == ends->to.y;
  int rows = arrives ? ends->to_rows : route->path->len ? 1 : ends->from_rows;
  double fall = y - route->pen.y;
  double limit = route->gates[end].x;
  double start =
    heading * MIN (MAX (heading * route->gates[first].x, heading * route->pen.x), heading * limit);
  double room = fabs (limit - start), middle = room / 2, half;
  double lag =
    rows > 1 ? rank (arrives ? ends->to_row : ends->from_row, rows, fall) - (rows - 1) / 2.0 : 0;

  if (!can_be_smooth (route,
                      fb_rect_between ((FbPoint){ start, route->pen.y }, (FbPoint){ limit, y }))) {
    /* Those into one node are measured from it, since they may differ in room. */
    double wanted = arrives ? MAX (middle, room - MAX_RADIUS - rows * FB_TRACK_PITCH / 2) : middle;
    double x =
      choose_riser (route, start, limit, start + heading * (wanted + lag * FB_TRACK_PITCH), y);
    double behind = fabs (x - start);

    add_riser (route, (FbPoint){ x, y }, heading * CLAMP (behind, MIN_RADIUS, MAX_RADIUS),
               heading * CLAMP (room - behind, MIN_RADIUS, MAX_RADIUS));
    return;
  }
  middle += lag * MIN (fabs (fall) / room * 3, middle / rows);
  half = MIN (MIN (middle, room - middle), 70 + 0.75 * fabs (fall));
  add_curve (route, fb_curve_step ((FbPoint){ start + heading * (middle - half), route->pen.y },
                                   (FbPoint){ start + heading * (middle + half), y }));
}

/* Turns about in the cell before @gate. */
static void
add_turn (Route *route, const FbGate *gate, double y)
{
  const FbRouteEnds *ends = route->ends;
  double fall = y - route->pen.y, out = -gate->heading;
  int inner = out > 0 ? rank (ends->from_row, ends->from_rows, fall)
                      : rank (ends->to_row, ends->to_rows, -fall);
  double x = choose_riser (route, gate->x, gate->x + out * gate->depth,
                           gate->x + out * (TURN_RADIUS + inner * FB_TRACK_PITCH), y);
  double radius = CLAMP (fabs (x - gate->x), MIN_RADIUS, TURN_RADIUS);

  add_riser (route, (FbPoint){ x, y }, out * radius, -out * radius);
}

GArray *
fb_route (const FbTerrain *terrain, const FbRouteEnds *ends)
{
  g_autoptr (GArray) gates = fb_corridor_find (terrain);
  Route route = { terrain, ends, .pen = ends->from };

  if (!gates)
    return NULL;
  route.gates = (FbGate *)gates->data;
  route.last = gates->len - 1;
  route.path = g_array_sized_new (FALSE, FALSE, sizeof (FbCurve), 3);
  for (int next = 1, begun = 0; next <= route.last; next++) {
    int heading = route.gates[next - 1].heading, first = next - 1;
    double y;

    if (passes (&route, next, route.pen.y, heading))
      continue;
    y = choose_height (&route, next);
    while (first > begun && passes (&route, first, y, heading))
      first--;
    if (route.gates[next].heading != heading)
      add_turn (&route, &route.gates[next], y);
    else if (y != route.pen.y)
      add_step (&route, first, next, y);
    begun = next;
  }
  add_curve (&route, fb_curve_line (route.pen, ends->to));
  return route.path;
}

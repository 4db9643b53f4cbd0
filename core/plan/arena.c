#include "plan/arena.h"

#include "base/each.h"

#define ALIGNMENT 256
/* Repacking takes quadratic time. */
#define MOST_REPACKED 8192

typedef struct {
  gint64 start, end;
} Gap;

struct FbArena {
  GArray *gaps; /* in order, and never touching */
  gint64 size;
};

FbArena *
fb_arena_new (void)
{
  FbArena *arena = g_new0 (FbArena, 1);

  arena->gaps = g_array_new (FALSE, FALSE, sizeof (Gap));
  return arena;
}

void
fb_arena_free (FbArena *arena)
{
  g_array_unref (arena->gaps);
  g_free (arena);
}

gint64
fb_arena_pad (gint64 size)
{
  return (MAX (size, 1) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

gint64
fb_arena_take (FbArena *arena, gint64 size)
{
  Gap *gaps = (Gap *)arena->gaps->data, *best = NULL;
  guint n = arena->gaps->len;
  gint64 offset;

  size = fb_arena_pad (size);
  for (guint i = 0; i < n; i++) {
    gint64 room = gaps[i].end - gaps[i].start;

    if (room >= size && (!best || room < best->end - best->start))
      best = &gaps[i];
  }
  if (!best && n && gaps[n - 1].end == arena->size)
    best = &gaps[n - 1];

  offset = best ? best->start : arena->size;
  arena->size = MAX (arena->size, offset + size);
  if (best && (best->start += size) >= best->end)
    g_array_remove_index (arena->gaps, best - gaps);
  return offset;
}

void
fb_arena_release (FbArena *arena, gint64 offset, gint64 size)
{
  Gap freed = { offset, offset + fb_arena_pad (size) };
  guint i = 0;

  while (i < arena->gaps->len && g_array_index (arena->gaps, Gap, i).start <= freed.end) {
    Gap gap = g_array_index (arena->gaps, Gap, i);

    if (gap.end < freed.start) {
      i++;
      continue;
    }
    freed = (Gap){ MIN (gap.start, freed.start), MAX (gap.end, freed.end) };
    g_array_remove_index (arena->gaps, i);
  }
  g_array_insert_val (arena->gaps, i, freed);
}

gint64
fb_arena_size (const FbArena *arena)
{
  return arena->size;
}

typedef struct {
  gint64 start, end;
  const FbLifetime *lifetime;
} Place;

static int
largest_first (gconstpointer a, gconstpointer b)
{
  gint64 x = ((const FbLifetime *)a)->size, y = ((const FbLifetime *)b)->size;

  return (x < y) - (x > y);
}

/* Takes the lowest offset that is free while @lifetime lasts, and returns the end of that place.
 * @places stays in the order of its offsets. */
static gint64
place_lowest (GArray *places, const FbLifetime *lifetime)
{
  gint64 size = fb_arena_pad (lifetime->size), start = 0;
  guint before = 0;

  for (FB_IN (Place, other, places)) {
    if (other->start >= start + size)
      break;
    if (other->lifetime->first <= lifetime->last && lifetime->first <= other->lifetime->last)
      start = MAX (start, other->end);
  }
  while (before < places->len && g_array_index (places, Place, before).start <= start)
    before++;
  g_array_insert_vals (places, before, &(Place){ start, start + size, lifetime }, 1);
  return start + size;
}

gint64
fb_arena_repack (GArray *lifetimes, gint64 size)
{
  g_autoptr (GArray) places = g_array_new (FALSE, FALSE, sizeof (Place));
  gint64 packed = 0;

  if (lifetimes->len > MOST_REPACKED)
    return size;
  g_array_sort (lifetimes, largest_first);
  for (FB_IN (FbLifetime, lifetime, lifetimes)) {
    gint64 end = place_lowest (places, lifetime);

    packed = MAX (packed, end);
    if (packed >= size)
      return size;
  }
  for (FB_IN (Place, place, places))
    *place->lifetime->offset = place->start;
  return packed;
}

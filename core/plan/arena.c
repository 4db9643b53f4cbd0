#include "plan/arena.h"

#define ALIGNMENT 256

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

static gint64
padded (gint64 size)
{
  return (MAX (size, 1) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

gint64
fb_arena_take (FbArena *arena, gint64 size)
{
  Gap *gaps = (Gap *)arena->gaps->data, *best = NULL;
  guint n = arena->gaps->len;
  gint64 offset;

  size = padded (size);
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
  Gap freed = { offset, offset + padded (size) };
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

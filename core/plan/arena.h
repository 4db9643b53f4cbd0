/* Places buffers in one block of memory, so that those which are never alive together share bytes.
 */
#pragma once

#include <glib.h>

typedef struct FbArena FbArena;

FbArena *fb_arena_new (void);
void fb_arena_free (FbArena *arena);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbArena, fb_arena_free)

/* The bytes that a buffer of @size takes, so that the next is aligned too. */
gint64 fb_arena_pad (gint64 size);
/* An offset, a multiple of 256, of @size bytes that are not in use. */
gint64 fb_arena_take (FbArena *arena, gint64 size);
void fb_arena_release (FbArena *arena, gint64 offset, gint64 size);
/* The size of the block that holds all that was ever taken. */
gint64 fb_arena_size (const FbArena *arena);

typedef struct {
  gint64 size;
  guint first, last; /* the steps in which it is alive, both included */
  gint64 *offset;
} FbLifetime;

/* An arena cannot foresee that a small buffer will split the room that a large one needs. This
 * places all at once, the largest first. If that takes less than @size, it sets each offset anew.
 * Returns the size of the block either way, and reorders @lifetimes. */
gint64 fb_arena_repack (GArray *lifetimes, gint64 size);

/* The work at the edges of a call: checking the caller's indices, and copying results out. Each
 * function does the positions from @first on, @step apart. Portable. */
#pragma once

#include "ir/band.h"
#include "tensor/scalar.h"

typedef struct {
  int rank;
  FbExtent count, shape[FB_MAX_RANK], strides[FB_MAX_RANK];
} FbCells;

FB_INLINE FbExtent
fb_cells_offset (const FbCells *cells, FbExtent position)
{
  FbExtent offset = 0;

  for (int axis = cells->rank - 1; axis > 0; axis--) {
    offset += position % cells->shape[axis] * cells->strides[axis];
    position /= cells->shape[axis];
  }
  return offset + position * cells->strides[0];
}

typedef struct {
  const void *from;
  void *to;
  FbCells source, target; /* of one shape */
  int size;               /* of a cell: 1, 2, 4 or 8 */
} FbCopyArgs;

FB_INLINE void
fb_copy_cells (const FbCopyArgs *args, FbExtent first, FbExtent step)
{
  for (FbExtent i = first; i < args->source.count; i += step) {
    FbExtent from = fb_cells_offset (&args->source, i), to = fb_cells_offset (&args->target, i);

    if (args->size == 8)
      ((long long *)args->to)[to] = ((const long long *)args->from)[from];
    else if (args->size == 4)
      ((int *)args->to)[to] = ((const int *)args->from)[from];
    else if (args->size == 2)
      ((short *)args->to)[to] = ((const short *)args->from)[from];
    else
      ((char *)args->to)[to] = ((const char *)args->from)[from];
  }
}

typedef struct {
  const void *from;
  void *to; /* gets the same cells in the same layout, each made harmless */
  FbCells cells;
  FbDtype dtype;
  long long low, high;
  int has_ignored;
  long long ignored; /* passes as it is */
  int are_offsets;   /* they start at 0, and never decrease */
  /* For a page table: each sequence's length. The entries past that are never read. */
  const void *lengths;
  FbDtype length_dtype;
  FbExtent length_stride, page_size;
  /* In the host's memory: the @number of a guard that has failed, and at each number its value. */
  volatile long long *faults;
  int number;
} FbGuardArgs;

FB_INLINE long long
fb_guard_read (const FbGuardArgs *args, FbExtent position)
{
  return fb_load_i64 (args->from, fb_cells_offset (&args->cells, position), args->dtype);
}

FB_INLINE int
fb_guard_is_unused (const FbGuardArgs *args, FbExtent position)
{
  FbExtent width = args->cells.count / args->cells.shape[0];

  return args->lengths
         && position % width * args->page_size >= fb_load_i64 (
              args->lengths, position / width * args->length_stride, args->length_dtype);
}

/* Clamps each. Returns whether one was wrong, after storing it among the faults. */
FB_INLINE int
fb_guard_clamp (const FbGuardArgs *args, FbExtent first, FbExtent step)
{
  int has_failed = 0;

  for (FbExtent i = first; i < args->cells.count; i += step) {
    long long value = fb_guard_read (args, i), safe = value;
    int is_disordered = args->are_offsets && (i ? value < fb_guard_read (args, i - 1) : value != 0);

    if (!args->has_ignored || value != args->ignored)
      safe = value < args->low ? args->low : value > args->high ? args->high : value;
    fb_store_i64 (args->to, fb_cells_offset (&args->cells, i), args->dtype, safe);
    if (!has_failed && (safe != value || is_disordered) && !fb_guard_is_unused (args, i)) {
      args->faults[args->number] = value;
      has_failed = 1;
    }
  }
  return has_failed;
}

/* For offsets of which any is wrong, since clamping does not put them in order. */
FB_INLINE void
fb_guard_clear (const FbGuardArgs *args, FbExtent first, FbExtent step)
{
  for (FbExtent i = first; i < args->cells.count; i += step)
    fb_store_i64 (args->to, fb_cells_offset (&args->cells, i), args->dtype, 0);
}

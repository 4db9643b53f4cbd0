/* How a generated kernel spreads a group over threads.
 *
 * The axes that the group's row primitives run along form a row; each position on the others is one
 * row, and a group without row primitives has rows of one cell. Rows and columns count vectors of
 * @width. */
#pragma once

#include "ir/program.h"

typedef struct {
  FbType space;
  int order[FB_MAX_RANK]; /* of its axes, slowest first, as threads take them */
  guint row_axes;
  int vector_axis, width;
  /* Between the cells of a vector. Where no width divides the axis they lie far apart, and the last
   * few vectors overlap the first, so that a thread still spreads its arithmetic on positions over
   * several. */
  gint64 lane_step;
  gint64 rows, columns;
  gboolean
    is_strided; /* neighbouring threads take neighbouring rows, since those lie side by side */

  int threads;
  int lanes;            /* threads that share a row */
  gint64 items;         /* columns for each of them */
  gboolean is_resident; /* a row stays in registers between passes */
  int unrolled;         /* columns in one turn of a loop, unless it is resident */
  int splits;           /* blocks that share a row; above 1, each pass is a launch of its own */
  int repeats;          /* rows that a thread takes in turn */
} FbSchedule;

/* The number of vectors along @axis. */
static inline gint64
fb_schedule_extent (const FbSchedule *s, int axis)
{
  gint64 extent = s->space.shape[axis];

  if (axis != s->vector_axis)
    return extent;
  return s->lane_step > 1 ? extent - (s->width - 1) * s->lane_step : extent / s->width;
}

/* The source of `fused (FbArgs args, void *partials, int phase)`. */
char *fb_schedule_emit (const FbSchedule *schedule, const FbProgram *program);
/* How often the kernel goes over a row to sum or compare it. */
int fb_count_passes (const FbProgram *program);

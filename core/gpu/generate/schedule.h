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
  gint64 rows, columns;
  gboolean
    is_strided; /* neighbouring threads take neighbouring rows, since those lie side by side */

  int threads;
  int lanes;            /* threads that share a row */
  gint64 items;         /* columns for each of them */
  gboolean is_resident; /* a row stays in registers between passes */
  int splits;           /* blocks that share a row; above 1, each pass is a launch of its own */
  int repeats;          /* rows that a thread takes in turn */
} FbSchedule;

/* The source of `fused (FbArgs args, void *partials, int phase)`. */
char *fb_schedule_emit (const FbSchedule *schedule, const FbProgram *program);
/* How often the kernel goes over a row to sum or compare it. */
int fb_count_passes (const FbProgram *program);

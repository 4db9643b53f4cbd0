/* How one generated kernel covers a group. Its blocks are shared out among sections, each of which
 * runs over a space of its own and stores some of the results.
 *
 * A section computes any value at any coordinates on demand, so views, concat, gather and windows
 * are no obstacle. Only reductions, softmax and the norms are: those of a section must fold the
 * same rows, and a cell may need only the totals of its own row. */
#pragma once

#include "plan/index/coordinates.h"

/* A tensor that a section loads or stores. */
typedef struct {
  int cell_bytes;
  double bytes;
  double strides[FB_MAX_RANK]; /* elements for a step along each axis of the space */
} FbAccess;

typedef struct {
  const FbProgram *program;
  const FbValue *anchor; /* the space is its shape */
  guint row_axes;
  GPtrArray *rows; /* of FbPrim: the row primitives, in order */
  GArray *results; /* of guint: places among the program's results */
  /* -1, or the slot in which a concat of many parts, the only result, has the anchor. */
  int part;

  GArray *accesses; /* of FbAccess: the stores, and then the loads */
  double work;      /* instructions, roughly */
  gint64 taps;      /* the cells of its largest window, or 1 */
} FbSection;

/* Of FbSection. NULL if no generated kernel can run @program. */
GPtrArray *fb_sections_new (const FbProgram *program);

/* Whether a generated kernel can compute @prim. Of the products, that is a depthwise convolution.
 */
gboolean fb_prim_is_generated (const FbPrim *prim);

/* For each value of the program, the cell that goes with the cell @c of the space: at[0] is NULL
 * where there is none. The section's results, and the operands of its rows, all have one. */
FbCoordinates *fb_section_place (const FbSection *section, const FbCoordinates *c);

/* The largest access, whose layout the threads of a section with rows follow. */
const FbAccess *fb_section_lead (const FbSection *section);
gint64 fb_section_row_length (const FbSection *section);

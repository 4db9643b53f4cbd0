/* Restates a group's program over other axes: merged, reordered or with unit axes added. The memory
 * stays as it is. */
#pragma once

#include "ir/program.h"

typedef struct {
  int old_rank, rank;
  int to[FB_MAX_RANK];    /* each old axis's new one, or -1 for a unit axis that is dropped */
  int order[FB_MAX_RANK]; /* the new axes, slowest first: it gives strides to what has none */
} FbAxisMap;

/* What the values of a program without products or windows broadcast to, in the axis order of its
 * first result of that shape, or else of its first such input. */
FbType fb_program_space (const FbProgram *program);
int fb_program_rank (const FbProgram *program);
/* The axes of @type's bits in @axes, as bits of a space of @rank to which it broadcasts. */
guint fb_axes_raise (guint axes, const FbType *type, int rank);

/* Adds unit axes in front. */
FbAxisMap fb_axis_map_raise (int old_rank, int rank);
/* Whether every tensor of @program, of rank @rank at most, can take two axes as one. */
gboolean fb_axes_can_merge (const FbProgram *program, int rank, int slow, int fast);
/* The fewest axes over which a program without products or windows runs, slowest first. */
FbAxisMap fb_axis_map_collapse (const FbProgram *program);

FbType fb_axis_map_apply (const FbAxisMap *map, const FbType *type);
/* A program with views or windows can only have unit axes added. */
FbProgram *fb_program_remap (const FbProgram *program, const FbAxisMap *map);

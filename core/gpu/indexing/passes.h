/* A candidate that is a few launches in a row, compiled for its shapes. Each is one call of a
 * function in a .cu file, which passes.cuh describes. */
#pragma once

#include "gpu/runtime/candidate.h"

#define FB_PASS_THREADS 512

typedef struct {
  FbCandidate candidate;
  const FbPrim *prim;
  const char *file; /* in this folder */
  GString *definitions, *kernels;
  GArray *passes;
  CUmodule module;
} FbPasses;

void fb_passes_define (FbPasses *self, const char *name, gint64 value);
/* Defines the function @name, from the number of a cell of @space, counted in the order of memory,
 * to the sum of its coordinates times @strides. */
void fb_passes_map (FbPasses *self, const char *name, const FbType *space, const gint64 *strides);
/* Defines `NAME_row` as such a map over @rows, and `NAME_step` as the stride of @type along the
 * primitive's axis. @type may be NULL. */
void fb_passes_map_rows (FbPasses *self, const char *name, const FbType *rows, const FbType *type);
/* Adds a launch of at least so many @threads. */
void fb_passes_add (FbPasses *self, gint64 threads, const char *call_format, ...)
  G_GNUC_PRINTF (3, 4);
/* Adds one that gives the result the cells of the first operand, unless it lies in their memory. */
void fb_passes_add_copy (FbPasses *self);
/* Returns the offset of so many more @bytes of the workspace. */
gint64 fb_passes_reserve (FbPasses *self, gint64 bytes);

void fb_plan_sort (FbPasses *self);
void fb_plan_scan (FbPasses *self);
void fb_plan_scatter (FbPasses *self);

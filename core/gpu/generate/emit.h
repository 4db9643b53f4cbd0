/* Writes CUDA source for the values of a group's program.
 *
 * The code runs over a space of @rank axes, to which each value broadcasts. The kernel defines the
 * coordinates i0, i1 and so on, and a constant V: each value is an array of V neighbouring cells
 * along @vector_axis. */
#pragma once

#include "ir/program.h"

typedef struct {
  const FbProgram *program;
  GString *declarations, *body;
  int rank, vector_axis;
  gint64 lane_step; /* between the cells of a vector; see FbSchedule */
  /* Values that vary along these axes are kept for each k below ITEMS. 0 keeps one at a time. */
  guint kept_axes;
  gboolean *is_ready; /* for each value */
  GStringChunk *texts;
} FbEmitter;

FbEmitter *fb_emitter_new (const FbProgram *program, int rank, int vector_axis);
void fb_emitter_free (FbEmitter *e);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbEmitter, fb_emitter_free)

/* Appends a line to the body. */
void fb_emit (FbEmitter *e, const char *format, ...) G_GNUC_PRINTF (2, 3);
/* Text that lasts as long as @e, like all that the functions below return. */
const char *fb_emit_text (FbEmitter *e, const char *format, ...) G_GNUC_PRINTF (2, 3);
const char *fb_emit_real (FbEmitter *e, double value);
/* "float", "double" or "i64". */
const char *fb_emit_type (FbDtype dtype);
/* The include, and struct FbArgs. */
void fb_emit_prologue (const FbProgram *program, GString *source);

gboolean fb_emit_varies (const FbEmitter *e, const FbValue *value, guint axes);
/* The array that holds @value. */
const char *fb_emit_name (FbEmitter *e, const FbValue *value);
/* Writes what computes @value, unless it is ready, and returns its cell j. What a product or a
 * reduction gives must be ready. */
const char *fb_emit_value (FbEmitter *e, const FbValue *value);
/* Sets cell j of @value to @cell, rounded if it must be. Does nothing for NULL. */
void fb_emit_assign (FbEmitter *e, const FbValue *value, const char *cell);
void fb_emit_store (FbEmitter *e, guint result, const char *condition);

/* Loads into the array @to from @input, at a coordinate for each of its axes, with the V cells
 * along its axis @lane_axis, which may be -1. */
void fb_emit_load (FbEmitter *e, const FbValue *input, const char *const *coordinates,
                   int lane_axis, const char *to);
/* Defines the coordinates of @axes, slowest first, from the number @position. */
void fb_emit_unravel (FbEmitter *e, const char *type, const char *position, const int *axes,
                      const gint64 *extents, int n);

/* picks.c: the outputs of a pool, an interpolation, a gather or a concat. */
void fb_emit_pick (FbEmitter *e, const FbPrim *prim);
/* The largest V up to @width that @prim allows along @axis. */
int fb_pick_width (const FbPrim *prim, int axis, int width);

/* rows.c: cell j of the y of a softmax or a norm, once its passes have been written. */
const char *fb_emit_row_output (FbEmitter *e, const FbPrim *prim);

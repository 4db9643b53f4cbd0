/* Writes CUDA source for the values of a group's program, each at whatever coordinates are asked
 * for.
 *
 * A thread has a tile of points, and the code is written out cell by cell. Nothing is computed
 * twice, and cells that lie side by side in memory move as one word, so vectors, register tiles and
 * the overlap of windows all follow from the choice of points. */
#pragma once

#include "gpu/generate/writer.h"
#include "plan/index/coordinates.h"

typedef struct {
  FbCoordinates c;
  /* Where this does not hold, @c may lie anywhere: nothing is loaded, and the cell is rubbish. */
  const char *guard;
  gintptr row; /* which of the thread's rows it belongs to */
} FbPoint;

/* The names of a value's cells, one for each point. */
typedef const char **FbCells;

typedef struct {
  const FbProgram *program;
  FbWriter *w;
  int n_points; /* in each tile */
  /* private */
  GPtrArray *packets;
  GHashTable *unrounded;
} FbEmitter;

FbEmitter *fb_emitter_new (const FbProgram *program);
void fb_emitter_free (FbEmitter *e);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbEmitter, fb_emitter_free)

/* Appends the include, and struct FbArgs. */
void fb_emit_prologue (const FbProgram *program, GString *source);
/* Appends all that has been written, in braces. It comes last. */
void fb_emit_body (FbEmitter *e, GString *source);

/* These two last as long as @e. A tile is a copy of @model, or zeroed. */
FbPoint *fb_emit_tile (FbEmitter *e, const FbPoint *model);
FbCells fb_emit_cells (FbEmitter *e);

/* What a product gives must have been assigned, and a row's totals must have been written. */
FbCells fb_emit_value (FbEmitter *e, const FbValue *value, const FbPoint *tile);
/* Of the operand in @slot, which broadcasts to the @type that @tile lies in. NULL if it is absent.
 */
FbCells fb_emit_operand (FbEmitter *e, const FbPrim *prim, int slot, const FbType *type,
                         const FbPoint *tile);
/* Makes the expressions @cells those of @value, rounded if it must be, and returns their names. */
FbCells fb_emit_assign (FbEmitter *e, const FbValue *value, const FbPoint *tile, FbCells cells);

/* memory.c */
FbCells fb_emit_load (FbEmitter *e, const FbValue *input, const FbPoint *tile);
/* Computes and stores a result. @condition may be NULL. */
void fb_emit_store (FbEmitter *e, guint result, const FbPoint *tile, const char *condition);
void fb_emit_packets (FbEmitter *e);
/* The place of @value among the program's inputs, or -1 if it is a constant. */
int fb_input_slot (const FbProgram *program, const FbValue *value);

/* These give expressions, to be assigned. */

/* windows.c */
FbCells fb_emit_pool (FbEmitter *e, const FbValue *value, const FbPoint *tile);
FbCells fb_emit_depthwise (FbEmitter *e, const FbPrim *conv, const FbPoint *tile);
FbCells fb_emit_interpolation (FbEmitter *e, const FbPrim *prim, const FbPoint *tile);
/* rows.c */
FbCells fb_emit_row_output (FbEmitter *e, const FbValue *value, const FbPoint *tile);

#define FB_EACH_POINT(i, e) for (int (i) = 0; (i) < (e)->n_points; (i)++)

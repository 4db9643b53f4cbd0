/* A tensor seen as rows: some axes run along a row, and the others count the rows. */
#pragma once

#include "cpu/step.h"

typedef struct {
  const FbTensor *tensor; /* NULL if it is absent */
  gint64 count, length;
  FbType across;
  FbWalk along; /* over a dense row, and over the tensor's */
} FbRows;

/* The rows of @tensor, which may be NULL, as broadcast to @full. @axes has a bit for each axis. */
FbRows fb_rows (const FbTensor *tensor, const FbType *full, guint axes);
/* The offset of the first element of @row. */
gint64 fb_rows_start (const FbRows *rows, gint64 row);
/* Move a row between the tensor and a dense array of @compute. */
void fb_rows_load (const FbRows *rows, gint64 row, void *to, FbDtype compute);
void fb_rows_store (const FbRows *rows, gint64 row, const void *from, FbDtype compute);
/* Claims memory for @bytes on each thread that may get one of @rows. */
gboolean fb_rows_claim (FbStep *step, const FbRows *rows, gint64 bytes);

/* A cell that holds any value without loss, in the dtype that fb_step_cell_dtype gives. */
typedef union {
  double real;
  gint64 whole;
} FbWideCell;

static inline FbDtype
fb_step_cell_dtype (const FbStep *step)
{
  return step->compute == FB_I64 ? FB_I64 : FB_F64;
}

static inline void
fb_step_add_cell (const FbStep *step, FbWideCell *total, FbWideCell term)
{
  if (step->compute == FB_I64)
    total->whole = fb_apply_i64 (FB_FN_ADD, total->whole, term.whole, 0, 0, 0);
  else
    total->real += term.real;
}

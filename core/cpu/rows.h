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

#include "gpu/indexing/passes.h"

/* How many cells a thread should have at least, and how many earlier chunks it may have to add. */
#define MIN_CELLS 8
#define MAX_CHUNKS 32

static gboolean
is_fastest (const FbType *type, int axis)
{
  for (int other = 0; other < type->rank; other++)
    if (type->shape[other] > 1 && type->strides[other] < type->strides[axis])
      return FALSE;
  return TRUE;
}

void
fb_plan_scan (FbPasses *self)
{
  const FbType *x = &self->prim->operands[0]->type;
  int axis = self->prim->params.axis;
  gint64 length = x->shape[axis], n_rows = fb_type_count (x) / length;
  gint64 lanes = length > 16 && (is_fastest (x, axis) || n_rows < 64) ? 32 : 1;
  gint64 wanted = (gint64)self->candidate.gpu->multiprocessors * 1024 / (n_rows * lanes);
  gint64 chunk =
    fb_round_up (fb_ceil_div (length, CLAMP (wanted, 1, MAX_CHUNKS * lanes)), MIN_CELLS * lanes);
  gint64 chunks = fb_ceil_div (length, chunk);
  FbType rows = *x;

  rows.shape[axis] = 1;
  fb_passes_define (self, "ROWS", n_rows);
  fb_passes_define (self, "LENGTH", length);
  fb_passes_define (self, "LANES", lanes);
  fb_passes_define (self, "CHUNK", chunk);
  fb_passes_map_rows (self, "x", &rows, x);
  fb_passes_map_rows (self, "y", &rows, &self->prim->outputs[0]->type);
  if (chunks > 1) {
    fb_passes_reserve (self, n_rows * chunks * fb_dtype_size (self->prim->compute));
    fb_passes_add (self, n_rows * chunks * lanes, "sum_chunks");
  }
  fb_passes_add (self, n_rows * chunks * lanes, "scan_chunks");
}

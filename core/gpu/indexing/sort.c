#include "gpu/indexing/passes.h"

#define WHOLE "%" G_GINT64_FORMAT
/* The most entries that a block sorts in shared memory, and the fewest that are worth one. */
#define MAX_TILE 2048
#define MIN_TILE 1024
/* For the operand or the results, in place of an offset in the workspace. */
#define TENSOR (-1)

static gint64
power_of_two (gint64 least)
{
  return (gint64)1 << g_bit_storage (MAX (least, 2) - 1);
}

void
fb_plan_sort (FbPasses *self)
{
  const FbPrim *prim = self->prim;
  FbType rows = prim->operands[0]->type;
  int axis = prim->params.axis, entry_bytes = fb_dtype_size (rows.dtype) == 8 ? 16 : 8;
  gint64 length = rows.shape[axis], count = fb_prim_output (prim)->type.shape[axis];
  gint64 n_rows = fb_type_count (&rows) / length, from = TENSOR, spare = TENSOR;
  /* Keeping more than a quarter of each tile would shorten a row too slowly. */
  gboolean merges = length > MAX_TILE && count > MAX_TILE / 4;
  gint64 kept = merges ? MAX_TILE : power_of_two (count);

  rows.shape[axis] = 1;
  fb_passes_define (self, "ROWS", n_rows);
  fb_passes_define (self, "COUNT", count);
  fb_passes_define (self, "DESCENDING", prim->params.descending);
  fb_passes_map_rows (self, "x", &rows, &prim->operands[0]->type);
  fb_passes_map_rows (self, "y", &rows, prim->outputs[0] ? &prim->outputs[0]->type : NULL);
  fb_passes_map_rows (self, "indices", &rows, prim->outputs[1] ? &prim->outputs[1]->type : NULL);

  for (;;) {
    gint64 width = MIN (power_of_two (length), MAX_TILE), parts = fb_ceil_div (length, width);
    gint64 tile = MAX (width, MIN_TILE), bytes = n_rows * parts * kept * entry_bytes;
    gint64 to = parts > 1 ? fb_passes_reserve (self, bytes) : TENSOR;

    fb_passes_add (self, fb_ceil_div (n_rows * parts * width, tile) * FB_PASS_THREADS,
                   "sort_tiles<" WHOLE ", " WHOLE ", " WHOLE ", " WHOLE ", " WHOLE ", " WHOLE ">",
                   length, tile, width, kept, from, to);
    from = to;
    if (merges)
      spare = fb_passes_reserve (self, bytes);
    if (merges || parts == 1)
      break;
    length = parts * kept;
  }

  for (gint64 run = kept; merges && run < length; run *= 2) {
    gint64 to = 2 * run < length ? spare : TENSOR;

    fb_passes_add (self, n_rows * length,
                   "merge_runs<" WHOLE ", " WHOLE ", " WHOLE ", " WHOLE ", " WHOLE ">", length,
                   fb_round_up (length, kept), run, from, to);
    spare = from;
    from = to;
  }
}

#include "cpu/rows.h"

FbRows
fb_rows (const FbTensor *tensor, const FbType *full, guint axes)
{
  if (!tensor)
    return (FbRows){ NULL };

  FbType across = fb_type_stretch (&tensor->type, full), along = across;
  for (int axis = 0; axis < full->rank; axis++)
    (axes >> axis & 1 ? &across : &along)->shape[axis] = 1;
  return (FbRows){
    tensor,
    fb_type_count (&across),
    fb_type_count (&along),
    across,
    fb_walk ((FbType[]){ fb_type (along.dtype, along.rank, along.shape), along }, 2),
  };
}

gint64
fb_rows_start (const FbRows *rows, gint64 row)
{
  return fb_type_offset (&rows->across, row);
}

void
fb_rows_load (const FbRows *rows, gint64 row, void *to, FbDtype compute)
{
  gint64 start = fb_rows_start (rows, row);

  for (FbWalk walk = rows->along; fb_walk_next (&walk);)
    fb_cpu_load ((guint8 *)to + fb_dtype_bytes (compute, walk.offset[0]), compute, rows->tensor,
                 start + walk.offset[1], walk.stride[1], walk.count);
}

void
fb_rows_store (const FbRows *rows, gint64 row, const void *from, FbDtype compute)
{
  if (!rows->tensor)
    return;

  gint64 start = fb_rows_start (rows, row);
  for (FbWalk walk = rows->along; fb_walk_next (&walk);)
    fb_cpu_store (rows->tensor, start + walk.offset[1], walk.stride[1], walk.count,
                  (const guint8 *)from + fb_dtype_bytes (compute, walk.offset[0]), compute);
}

gboolean
fb_rows_claim (FbStep *step, const FbRows *rows, gint64 bytes)
{
  return fb_step_claim (step, bytes * MIN (rows->count, fb_step_count_threads (step)));
}

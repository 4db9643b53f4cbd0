/* Primitives that move elements. */
#include "cpu/rows.h"

void
fb_cpu_concat (FbStep *step)
{
  int axis = step->prim->params.axis;
  gint64 start = 0;

  for (int i = 0; i < step->prim->n_operands; i++) {
    FbTensor part = fb_cpu_narrow (*step->out[0], axis, start, step->in[i]->type.shape[axis]);

    fb_step_copy (step, &part, step->in[i]);
    start += part.type.shape[axis];
  }
}

/* Only indices that are never used can be out of range here. */
static gint64
find_entry (gint64 index, gint64 extent)
{
  return CLAMP (index < 0 ? index + extent : index, 0, extent - 1);
}

static void
gather_entries (gint64 begin, gint64 end, gpointer data)
{
  const FbStep *step = data;
  const FbTensor *x = step->in[0], *indices = step->in[1], *y = step->out[0];
  int axis = step->prim->params.axis, added = indices->type.rank - 1;
  FbTensor to = fb_cpu_narrow (*x, axis, 0, 1);
  FbType places = indices->type;

  to.type.dtype = y->type.dtype;
  for (int i = 0; i < x->type.rank; i++)
    to.type.strides[i] = y->type.strides[i < axis ? i : i + added];
  memcpy (places.strides, y->type.strides + axis, places.rank * sizeof *places.strides);
  for (gint64 i = begin; i < end; i++) {
    gint64 index = find_entry (fb_tensor_get_int (indices, i), x->type.shape[axis]);
    FbTensor from = fb_cpu_narrow (*x, axis, index, 1);

    to.data = fb_cpu_at (y, fb_type_offset (&places, i));
    fb_tensor_assign (&to, &from);
  }
}

void
fb_cpu_gather (FbStep *step)
{
  gint64 count = fb_type_count (&step->in[1]->type);

  fb_step_parallel (step, count, fb_type_count (&step->out[0]->type) / count, gather_entries, step);
}

/* The rows of @tensor along @axis that those of @space lie over. It borrows @tensor. */
static FbRows
rows_under (FbTensor *tensor, const FbType *space, int axis)
{
  for (int i = 0; i < space->rank; i++)
    if (i != axis)
      tensor->type.shape[i] = space->shape[i];
  return fb_rows (tensor, &tensor->type, 1U << axis);
}

/* Gathers by element into the rows of y, or scatters the rows of updates. */
static void
move_elements (gint64 begin, gint64 end, gpointer data)
{
  const FbStep *step = data;
  gboolean scatters = step->prim->kind == FB_PRIM_SCATTER;
  int axis = step->prim->params.axis;
  const FbTensor *moved = scatters ? step->in[2] : step->out[0];
  FbTensor x_part = *step->in[0], y_part = *step->out[0];
  FbRows x = rows_under (&x_part, &moved->type, axis), y = rows_under (&y_part, &moved->type, axis);
  FbRows indices = fb_rows (step->in[1], &moved->type, 1U << axis);
  FbRows updates = fb_rows (moved, &moved->type, 1U << axis);
  FbDtype dtype = fb_step_cell_dtype (step);
  g_autofree FbWideCell *line = g_new (FbWideCell, x.length),
                        *cells = g_new (FbWideCell, indices.length);
  g_autofree gint64 *places = g_new (gint64, indices.length);

  for (gint64 row = begin; row < end; row++) {
    fb_rows_load (&x, row, line, dtype);
    fb_rows_load (&indices, row, places, FB_I64);
    if (scatters)
      fb_rows_load (&updates, row, cells, dtype);
    for (gint64 i = 0; i < indices.length; i++) {
      FbWideCell *cell = &line[find_entry (places[i], x.length)];

      if (!scatters)
        cells[i] = *cell;
      else if (step->prim->params.adds)
        fb_step_add_cell (step, cell, cells[i]);
      else
        *cell = cells[i];
    }
    fb_rows_store (&y, row, scatters ? line : cells, dtype);
  }
}

static void
move_all_elements (FbStep *step, const FbTensor *moved)
{
  int axis = step->prim->params.axis;
  FbRows rows = fb_rows (moved, &moved->type, 1U << axis);
  gint64 cells = step->in[0]->type.shape[axis] + 2 * rows.length;

  if (fb_rows_claim (step, &rows, cells * (gint64)sizeof (FbWideCell)))
    fb_step_parallel (step, rows.count, cells, move_elements, step);
}

void
fb_cpu_gather_elements (FbStep *step)
{
  move_all_elements (step, step->out[0]);
}

void
fb_cpu_scatter (FbStep *step)
{
  fb_step_copy (step, step->out[0], step->in[0]);
  move_all_elements (step, step->in[2]);
}

void
fb_cpu_bitcast (FbStep *step)
{
  const FbTensor *x =
    fb_step_stage (step, step->in[0], step->prim->operands[0]->type.dtype, FB_ROW_MAJOR);
  FbTensor *y = fb_step_draft (step, 0, step->prim->outputs[0]->type.dtype, FB_ROW_MAJOR);

  if (x && y)
    memcpy (y->data, x->data, fb_type_span (&y->type));
}

/* The primitives that read, write or order cells along one axis, as ops call them. */
#include "ir/builder.h"

static FbPrim *
append (FbBuilder *b, FbPrimKind kind, FbValue *const *operands, int n_operands, int axis)
{
  FbPrim *prim =
    fb_builder_append (b, kind, fb_dtype_compute (operands[0]->type.dtype), operands, n_operands);

  prim->params.axis = axis;
  return prim;
}

/* Dense, with the shape and the axis order of the first operand. */
static FbValue *
add_like_x (FbBuilder *b, FbPrim *prim)
{
  const FbType *x = &prim->operands[0]->type;
  FbType y = fb_type (prim->compute, x->rank, x->shape);

  fb_type_follow (&y, x);
  return fb_builder_add_output (b, prim, 0, &y);
}

FbValue *
fb_gather (FbBuilder *b, FbValue *x, FbValue *indices, int axis, FbIndexRule rule)
{
  FbPrim *prim = append (b, FB_PRIM_GATHER, (FbValue *[]){ x, indices }, 2, axis);
  FbType y = { prim->compute };

  prim->params.rule = rule;
  for (int i = 0; i < x->type.rank; i++)
    if (i != axis)
      y.shape[y.rank++] = x->type.shape[i];
    else
      for (int j = 0; j < indices->type.rank; j++)
        y.shape[y.rank++] = indices->type.shape[j];
  fb_type_set_layout (&y, FB_ROW_MAJOR);
  return fb_builder_add_output (b, prim, 0, &y);
}

FbValue *
fb_gather_elements (FbBuilder *b, FbValue *x, FbValue *indices, int axis)
{
  FbPrim *prim = append (b, FB_PRIM_GATHER_ELEMENTS, (FbValue *[]){ x, indices }, 2, axis);
  FbType y = fb_type (prim->compute, indices->type.rank, indices->type.shape);

  return fb_builder_add_output (b, prim, 0, &y);
}

FbValue *
fb_gather_classes (FbBuilder *b, FbValue *x, FbValue *targets, gint64 ignored)
{
  FbValue *y = fb_gather_elements (b, x, targets, x->type.rank - 1);

  y->prim->params.rule = FB_INDICES_CLASSES;
  y->prim->params.ignored = ignored;
  return y;
}

FbValue *
fb_scatter (FbBuilder *b, FbValue *x, FbValue *indices, FbValue *updates, int axis, gboolean adds,
            FbIndexRule rule)
{
  FbPrim *prim = append (b, FB_PRIM_SCATTER, (FbValue *[]){ x, indices, updates }, 3, axis);

  prim->params.adds = adds;
  prim->params.rule = rule;
  return add_like_x (b, prim);
}

FbValue *
fb_scan (FbBuilder *b, FbValue *x, int axis)
{
  return add_like_x (b, append (b, FB_PRIM_SCAN, &x, 1, axis));
}

FbPrim *
fb_sort (FbBuilder *b, FbValue *x, int axis, gint64 count, gboolean descending)
{
  FbPrim *prim = append (b, FB_PRIM_SORT, &x, 1, axis);
  FbType y = x->type;

  prim->params.descending = descending;
  y.shape[axis] = count;
  for (int slot = 0; slot < 2; slot++) {
    y = fb_type (slot ? FB_I64 : prim->compute, y.rank, y.shape);
    fb_builder_add_output (b, prim, slot, &y);
  }
  return prim;
}

FbValue *
fb_bitcast (FbBuilder *b, FbValue *x, const FbType *type)
{
  FbPrim *prim = fb_builder_append (b, FB_PRIM_BITCAST, fb_dtype_compute (type->dtype), &x, 1);
  FbValue *y = fb_builder_add_output (b, prim, 0, type);

  y->rounded = TRUE;
  return y;
}

FbValue *
fb_shaped (FbBuilder *b, FbValue *value, int rank, const gint64 *shape)
{
  if (!value
      || (value->type.rank == rank && !memcmp (value->type.shape, shape, rank * sizeof *shape)))
    return value;
  return fb_reshape (b, value, rank, shape);
}

FbValue *
fb_along (FbBuilder *b, FbValue *vector, int rank, int axis)
{
  gint64 shape[FB_MAX_RANK];

  if (!vector)
    return NULL;
  for (int i = 0; i < rank; i++)
    shape[i] = i == axis ? fb_type_count (&vector->type) : 1;
  return fb_shaped (b, vector, rank, shape);
}

FbValue *
fb_narrow (FbBuilder *b, FbValue *x, int axis, gint64 start, gint64 step, gint64 length)
{
  gint64 starts[FB_MAX_RANK] = { 0 }, steps[FB_MAX_RANK] = { 1, 1, 1, 1, 1, 1, 1, 1 };
  FbType y = x->type;

  starts[axis] = start;
  steps[axis] = step;
  y.shape[axis] = length;
  return fb_slice (b, x, starts, steps, y.shape);
}

FbValue *
fb_positions (FbBuilder *b, const FbType *like, int axis)
{
  gint64 shape[FB_MAX_RANK] = { 1, 1, 1, 1, 1, 1, 1, 1 };

  shape[axis] = like->shape[axis];
  FbType line = fb_type (FB_I32, like->rank, shape);
  return fb_index (b, &line, axis);
}

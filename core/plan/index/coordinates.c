#include "plan/index/coordinates.h"

static const FbIndex *
zero (const FbCoordinates *c)
{
  return fb_index_constant (c->at[0]->pool, 0);
}

FbCoordinates
fb_coordinates_align (const FbCoordinates *c, const FbType *from, const FbType *to)
{
  FbCoordinates aligned = { 0 };

  for (int axis = 0; axis < to->rank; axis++) {
    int other = axis + from->rank - to->rank;

    aligned.at[axis] = other >= 0 && to->shape[axis] > 1 ? c->at[other] : zero (c);
  }
  return aligned;
}

void
fb_coordinates_unravel (FbCoordinates *c, const FbType *type, const int *axes, int n,
                        const FbIndex *position)
{
  int slowest = 0;

  while (slowest < n - 1 && type->shape[axes[slowest]] == 1)
    slowest++;
  for (int i = n; i-- > 0;) {
    gint64 extent = type->shape[axes[i]];

    c->at[axes[i]] = i == slowest && extent > 1 ? position : fb_index_remainder (position, extent);
    position = fb_index_divide (position, extent);
  }
}

const FbIndex *
fb_coordinates_offset (const FbCoordinates *c, const FbType *type)
{
  const FbIndex *offset = zero (c);

  for (int axis = 0; axis < type->rank; axis++)
    offset = fb_index_add (offset, type->strides[axis], c->at[axis]);
  return offset;
}

/* Each run of axes that holds as many cells on both sides is worked out by itself. */
static FbCoordinates
reshape (const FbCoordinates *c, const FbType *from, const FbType *to)
{
  static const int axes[FB_MAX_RANK] = { 0, 1, 2, 3, 4, 5, 6, 7 };
  FbCoordinates reshaped = { 0 };

  for (int old = from->rank, end = to->rank; end > 0;) {
    const FbIndex *position = zero (c);
    int first = end - 1;

    for (gint64 taken = 1, wanted = to->shape[first]; taken != wanted;)
      if (taken > wanted) {
        wanted *= to->shape[--first];
      } else {
        position = fb_index_add (position, taken, c->at[--old]);
        taken *= from->shape[old];
      }
    fb_coordinates_unravel (&reshaped, to, axes + first, end - first, position);
    end = first;
  }
  return reshaped;
}

FbCoordinates
fb_coordinates_of_source (const FbPrim *view, const FbCoordinates *c)
{
  const FbType *x = &view->operands[0]->type, *y = &view->outputs[0]->type;
  FbCoordinates source = { 0 };

  switch (view->params.view.kind) {
  case FB_VIEW_SLICE:
    for (int axis = 0; axis < x->rank; axis++)
      source.at[axis] =
        fb_index_scale (c->at[axis], view->params.view.step[axis], view->params.view.start[axis]);
    break;
  case FB_VIEW_TRANSPOSE:
    for (int axis = 0; axis < x->rank; axis++)
      source.at[view->params.view.perm[axis]] = c->at[axis];
    break;
  case FB_VIEW_RESHAPE:
    return reshape (c, y, x);
  case FB_VIEW_EXPAND:
    return fb_coordinates_align (c, y, x);
  }
  return fb_coordinates_align (&source, x, x);
}

FbCoordinates
fb_coordinates_in_view (const FbPrim *view, const FbCoordinates *c)
{
  const FbType *y = &view->outputs[0]->type;
  FbCoordinates shown = { 0 };

  if (view->params.view.kind == FB_VIEW_RESHAPE)
    return reshape (c, &view->operands[0]->type, y);
  for (int axis = 0; axis < y->rank; axis++)
    shown.at[axis] = c->at[view->params.view.perm[axis]];
  return shown;
}

FbCoordinates
fb_coordinates_of_indices (const FbPrim *gather, const FbCoordinates *c)
{
  int first = gather->kind == FB_PRIM_GATHER ? gather->params.axis : 0;
  FbCoordinates own = { 0 };

  for (int axis = 0; axis < gather->operands[1]->type.rank; axis++)
    own.at[axis] = c->at[first + axis];
  return own;
}

FbCoordinates
fb_coordinates_of_gathered (const FbPrim *gather, const FbCoordinates *c, const FbIndex *index)
{
  int along = gather->params.axis,
      added = gather->outputs[0]->type.rank - gather->operands[0]->type.rank;
  FbCoordinates own = { 0 };

  for (int axis = 0; axis < gather->operands[0]->type.rank; axis++)
    own.at[axis] = axis == along ? index : c->at[axis < along ? axis : axis + added];
  return own;
}

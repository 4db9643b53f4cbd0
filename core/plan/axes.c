#include "plan/axes.h"

#include "plan/rewriter.h"

int
fb_program_rank (const FbProgram *program)
{
  int rank = 1;

  FB_EACH (FbValue, value, program->values)
    rank = MAX (rank, value->type.rank);
  return rank;
}

FbType
fb_program_space (const FbProgram *program)
{
  FbType space = FB_TYPE (FB_F32, 1);
  const FbType *model = NULL;

  FB_EACH (FbValue, value, program->values)
    fb_type_broadcast (&space, &value->type);
  FB_EACH (FbResult, result, program->results)
    if (!model && fb_type_same_shape (&result->value->type, &space))
      model = &result->value->type;
  FB_EACH (FbValue, input, program->inputs)
    if (!model && fb_type_same_shape (&input->type, &space))
      model = &input->type;
  if (model)
    fb_type_follow (&space, model);
  return space;
}

guint
fb_axes_raise (guint axes, const FbType *type, int rank)
{
  return axes << (rank - type->rank);
}

FbAxisMap
fb_axis_map_raise (int old_rank, int rank)
{
  FbAxisMap map = { old_rank, rank };

  for (int axis = 0; axis < old_rank; axis++)
    map.to[axis] = axis + rank - old_rank;
  for (int axis = 0; axis < rank; axis++)
    map.order[axis] = axis;
  return map;
}

static gboolean
is_in_memory (const FbValue *value)
{
  return value->is_result || value->prim->kind == FB_PRIM_INPUT;
}

/* The axes whose positions some primitive counts. */
static guint
indexed_axes (const FbProgram *program, int rank)
{
  guint axes = 0;

  FB_EACH (FbPrim, prim, program->prims)
    if (prim->kind == FB_PRIM_INDEX)
      axes |= fb_axes_raise (1U << prim->params.axis, &prim->outputs[0]->type, rank);
  return axes;
}

gboolean
fb_axes_can_merge (const FbProgram *program, int rank, int slow, int fast)
{
  if (indexed_axes (program, rank) & (1U << slow | 1U << fast))
    return FALSE;
  FB_EACH (FbValue, value, program->values) {
    const FbType *type = &value->type;
    int s = slow - (rank - type->rank), f = fast - (rank - type->rank);
    gboolean has_slow = s >= 0 && type->shape[s] > 1, has_fast = f >= 0 && type->shape[f] > 1;

    if (has_slow != has_fast)
      return FALSE;
    if (has_slow && is_in_memory (value) && type->strides[s] != type->strides[f] * type->shape[f])
      return FALSE;
    if (fb_prim_is_row (value->prim) || fb_prim_is_norm (value->prim)) {
      guint axes = fb_axes_raise (value->prim->params.row.axes, type, rank);

      if ((axes >> slow & 1) != (axes >> fast & 1))
        return FALSE;
    }
  }
  return TRUE;
}

FbAxisMap
fb_axis_map_collapse (const FbProgram *program)
{
  FbType space = fb_program_space (program);
  FbAxisMap map = fb_axis_map_raise (space.rank, space.rank);
  guint indexed = indexed_axes (program, space.rank);
  int order[FB_MAX_RANK], previous = -1;

  fb_type_axis_order (&space, order);
  map.rank = 0;
  for (int i = 0; i < space.rank; i++) {
    int axis = order[i];

    if (space.shape[axis] == 1 && !(indexed >> axis & 1)) {
      map.to[axis] = -1;
      continue;
    }
    if (previous < 0 || !fb_axes_can_merge (program, space.rank, previous, axis))
      map.rank++;
    map.to[axis] = map.rank - 1;
    previous = axis;
  }
  map.rank = MAX (map.rank, 1);
  return map;
}

/* Gives a stride to each unit axis, or with @all to every axis, as if it were packed in its place.
 */
static void
pack (FbType *type, const int *order, gboolean all)
{
  gint64 next = 1;

  for (int i = type->rank; i-- > 0;) {
    int axis = order[i];

    if (all || type->shape[axis] == 1)
      type->strides[axis] = next;
    next = MAX (next, type->strides[axis] * type->shape[axis]);
  }
}

FbType
fb_axis_map_apply (const FbAxisMap *map, const FbType *type)
{
  FbType mapped = { type->dtype, map->rank };

  for (int axis = 0; axis < map->rank; axis++) {
    mapped.shape[axis] = 1;
    mapped.strides[axis] = G_MAXINT64;
  }
  for (int axis = 0; axis < type->rank; axis++) {
    int to = map->to[axis + map->old_rank - type->rank];

    if (type->shape[axis] > 1) {
      mapped.shape[to] *= type->shape[axis];
      mapped.strides[to] = MIN (mapped.strides[to], type->strides[axis]);
    }
  }
  pack (&mapped, map->order, FALSE);
  return mapped;
}

static void
insert_spatial_axis (FbPrim *prim)
{
  FbStencil *window = (FbStencil *)fb_prim_window (prim);

  if (prim->kind == FB_PRIM_INTERPOLATE) {
    prim->params.interpolate.origin[1] = prim->params.interpolate.origin[0];
    prim->params.interpolate.step[1] = prim->params.interpolate.step[0];
    prim->params.interpolate.origin[0] = fb_fraction (0, 1);
    prim->params.interpolate.step[0] = fb_fraction (1, 1);
  } else {
    *window = (FbStencil){ { 1, window->size[0] },
                           { 1, window->stride[0] },
                           { 1, window->dilation[0] },
                           { 0, window->pre[0] },
                           { 0, window->post[0] } };
  }
}

static void
remap_view (FbPrim *prim, const FbPrim *old, int added)
{
  FbValue *y = prim->outputs[0];

  g_assert (old->outputs[0]);
  y->base = prim->operands[0]->base;
  y->offset = old->outputs[0]->offset;
  for (int axis = 0; axis < y->type.rank; axis++) {
    gboolean is_new = axis < added;

    prim->params.view.start[axis] = is_new ? 0 : old->params.view.start[axis - added];
    prim->params.view.step[axis] = is_new ? 1 : old->params.view.step[axis - added];
    prim->params.view.perm[axis] = is_new ? axis : old->params.view.perm[axis - added] + added;
  }
}

static void
remap_params (FbPrim *prim, const FbPrim *old, const FbAxisMap *map)
{
  int rank = fb_prim_output (old)->type.rank;
  const int *to = map->to + map->old_rank - rank;

  if (prim->kind == FB_PRIM_INDEX || prim->kind == FB_PRIM_CONCAT) {
    prim->params.axis = to[old->params.axis];
  } else if (fb_prim_is_row (prim) || fb_prim_is_norm (prim)) {
    prim->params.row.axes = 0;
    for (int axis = 0; axis < rank; axis++)
      if (old->params.row.axes >> axis & 1 && to[axis] >= 0)
        prim->params.row.axes |= 1U << to[axis];
  } else if (prim->kind == FB_PRIM_VIEW) {
    remap_view (prim, old, map->rank - rank);
  } else if (fb_prim_has_window (prim) && map->rank > rank) {
    insert_spatial_axis (prim);
  }
}

FbProgram *
fb_program_remap (const FbProgram *program, const FbAxisMap *map)
{
  g_autoptr (FbRewriter) r = fb_rewriter_new (program);

  FB_EACH (FbPrim, old, program->prims) {
    g_autofree FbValue **operands = fb_rewriter_operands (r, old);
    FbPrim *prim = fb_rewriter_repeat (r, old, operands);

    for (int slot = 0; slot < prim->n_outputs; slot++) {
      const FbValue *value = old->outputs[slot];

      if (!value)
        continue;
      prim->outputs[slot]->type = fb_axis_map_apply (map, &value->type);
      if (!is_in_memory (value) && value->base == value)
        pack (&prim->outputs[slot]->type, map->order, TRUE);
    }
    remap_params (prim, old, map);
  }
  return fb_rewriter_finish (r);
}

/* Chooses the ranks that cuDNN takes, and spells out what it has no single operation for. */
#include "base/error.h"
#include "plan/axes.h"
#include "plan/plan.h"
#include "plan/rewriter.h"

static const FbPrim *
find_kind (const FbProgram *program, FbPrimKind kind)
{
  FB_EACH (FbPrim, prim, program->prims)
    if (prim->kind == kind)
      return prim;
  return NULL;
}

static gboolean
comes_from_positions (const FbPrim *prim, int depth)
{
  for (int slot = 0; depth && prim->kind == FB_PRIM_POINTWISE && slot < prim->n_operands; slot++)
    if (comes_from_positions (prim->operands[slot]->prim, depth - 1))
      return TRUE;
  return prim->kind == FB_PRIM_INDEX;
}

static const char *
dtype_obstacle (const FbPrim *prim)
{
  if (prim->compute == FB_F64 && prim->kind != FB_PRIM_CONV && prim->kind != FB_PRIM_CONV_TRANSPOSE)
    return "cuDNN computes in f64 only for a plain convolution; use f32";
  if (prim->compute == FB_I64 && !fb_prim_is_product (prim) && !comes_from_positions (prim, 6)
      && !fb_function_is_test (prim->kind == FB_PRIM_POINTWISE ? prim->params.pointwise.fn : 0))
    return "cuDNN has no exact, wrapping integer arithmetic; cast to a float first";
  for (int slot = 0; slot < prim->n_operands; slot++) {
    const FbValue *x = prim->operands[slot];

    if (x && x->prim->kind == FB_PRIM_INPUT && x->type.dtype == FB_BOOL)
      return "cuDNN keeps a bool tensor in memory as bits, not bytes; compare a number in this "
             "group instead";
  }
  if (fb_prim_output (prim)->is_result && fb_prim_output (prim)->type.dtype == FB_BOOL)
    return "cuDNN keeps a bool tensor in memory as bits, not bytes; give it a numeric dtype";
  return NULL;
}

/* Why one operation graph cannot state @prim, or NULL. */
static const char *
obstacle (const FbPrim *prim)
{
  switch (prim->kind) {
  case FB_PRIM_INPUT:
  case FB_PRIM_CONSTANT:
  case FB_PRIM_VIEW:
    return NULL;
  case FB_PRIM_GATHER:
    return "cuDNN has no gather operation";
  case FB_PRIM_ROUTING:
    return "cuDNN has no operation that routes tokens";
  case FB_PRIM_NORM:
    if (!prim->operands[1])
      return "cuDNN's norms need a scale; wire one";
    break;
  case FB_PRIM_POOL:
    if (!prim->outputs[0])
      return "cuDNN cannot give a pooling's index without its values";
    break;
  case FB_PRIM_INTERPOLATE:
    if (prim->params.interpolate.mode == FB_SAMPLE_ROUND)
      return "cuDNN's resampling cannot round to the nearest cell; use align origin";
    break;
  case FB_PRIM_GROUPED_MATMUL:
    for (int slot = 2; slot < prim->n_operands; slot++)
      if (prim->operands[slot]
          && (prim->operands[slot]->prim->kind != FB_PRIM_INPUT
              || prim->operands[slot]->type.dtype != FB_I32))
        return "cuDNN takes offsets and indices only as i32 inputs";
    break;
  case FB_PRIM_POINTWISE:
  case FB_PRIM_INDEX:
  case FB_PRIM_REDUCE:
  case FB_PRIM_SOFTMAX:
  case FB_PRIM_MATMUL:
  case FB_PRIM_CONV:
  case FB_PRIM_CONV_TRANSPOSE:
  case FB_PRIM_CONCAT:
    break;
  }
  return dtype_obstacle (prim);
}

static gboolean
has_unit_stride (const FbType *type)
{
  for (int axis = 0; axis < type->rank; axis++)
    if (type->shape[axis] > 1 && type->strides[axis] == 1)
      return TRUE;
  return fb_type_count (type) == 1;
}

/* What cuDNN can be told and accepts, but means otherwise. Verifying would find each of these out,
 * after compiling every engine. */
static const char *
misreading (const FbPrim *prim)
{
  const FbValue *y = fb_prim_output (prim);
  FbDtype dtype = y->type.dtype;

  if ((y->is_result || prim->kind == FB_PRIM_INPUT) && !has_unit_stride (&y->type))
    return "cuDNN's engines misread a tensor that has stride 1 along none of its axes; pack it";
  if (prim->kind == FB_PRIM_POINTWISE && prim->compute != FB_I64 && !fb_dtype_is_float (dtype)
      && dtype != FB_BOOL)
    return "cuDNN rounds a float to the nearest integer, where a cast truncates";
  if (fb_prim_is_product (prim) && prim->compute == FB_I64
      && fb_dtype_size (prim->operands[0]->type.dtype) > 1)
    return "cuDNN multiplies integers only of 8 bits";
  return NULL;
}

/* Channels are cuDNN's axis 1, and the fastest. */
static void
order_channels_last (FbAxisMap *map)
{
  for (int i = 1; i < map->rank; i++)
    map->order[i] = i + 1 < map->rank ? i + 1 : 1;
}

static FbAxisMap
map_windows (int rank)
{
  FbAxisMap map = fb_axis_map_raise (rank, MAX (rank, 4));

  for (int axis = 0; axis < 2; axis++)
    map.to[axis] = axis;
  order_channels_last (&map);
  return map;
}

/* Rank 3, with the batch axes as one, if every tensor allows it. */
static FbAxisMap
map_matmul (const FbProgram *program, int rank)
{
  FbAxisMap map = fb_axis_map_raise (rank, 3), unmerged = fb_axis_map_raise (rank, MAX (rank, 3));
  int previous = -1;

  for (int axis = 0; axis < rank - 2; axis++) {
    gboolean is_unit = TRUE;

    FB_EACH (FbValue, value, program->values) {
      int own = axis - (rank - value->type.rank);

      is_unit &= own < 0 || value->type.shape[own] == 1;
    }
    map.to[axis] = 0;
    if (is_unit)
      continue;
    if (previous >= 0 && !fb_axes_can_merge (program, rank, previous, axis))
      return unmerged;
    previous = axis;
  }
  return map;
}

/* Moves the axes of a collapsed map, slowest first, to the last of @places. */
static FbAxisMap
place_axes (FbAxisMap map, int rank, const int *places)
{
  for (int axis = 0; axis < map.old_rank; axis++)
    if (map.to[axis] >= 0)
      map.to[axis] = places[map.to[axis] + rank - map.rank];
  map.rank = rank;
  memcpy (map.order, places, rank * sizeof *places);
  return map;
}

static FbAxisMap
map_elementwise (const FbProgram *program)
{
  FbAxisMap map = fb_axis_map_collapse (program);

  if (find_kind (program, FB_PRIM_NORM) && map.rank <= 2)
    return place_axes (map, 4, (int[]){ 2, 3, 0, 1 });
  if (map.rank <= 3 && !find_kind (program, FB_PRIM_REDUCE))
    return place_axes (map, 3, (int[]){ 0, 1, 2 });
  return map.rank <= 4 ? place_axes (map, 4, (int[]){ 0, 2, 3, 1 }) : map;
}

static gboolean
choose_map (const FbProgram *program, gboolean as_written, FbAxisMap *map, GError **error)
{
  int rank = fb_program_rank (program);
  gboolean has_matmul = find_kind (program, FB_PRIM_MATMUL) != NULL;
  gboolean has_grouped = find_kind (program, FB_PRIM_GROUPED_MATMUL) != NULL;
  gboolean is_elementwise = !has_matmul && !has_grouped, has_window = FALSE;
  gboolean keeps_axes = find_kind (program, FB_PRIM_VIEW) || find_kind (program, FB_PRIM_CONCAT);
  FbType space = FB_TYPE (FB_F32, 1);

  FB_EACH (FbValue, value, program->values) {
    is_elementwise &= fb_type_broadcast (&space, &value->type);
    if (fb_prim_has_window (value->prim) && value->type.rank != rank)
      return fb_fail (
        error, FB_ERROR_REFUSED,
        "%s: an operation graph has one rank, but this %s has %d and another tensor %d",
        value->prim->node, fb_prim_name (value->prim), value->type.rank, rank);
    has_window |= fb_prim_has_window (value->prim);
  }

  if (as_written)
    *map = fb_axis_map_raise (rank, has_grouped ? MAX (rank, 3) : rank);
  else if (has_window)
    *map =
      rank == 3 && (keeps_axes || has_matmul) ? fb_axis_map_raise (rank, rank) : map_windows (rank);
  else if (has_matmul && find_kind (program, FB_PRIM_SOFTMAX))
    *map = fb_axis_map_raise (rank, MAX (rank, 4));
  else if (keeps_axes || has_grouped || (!has_matmul && !is_elementwise))
    *map = fb_axis_map_raise (rank, MAX (rank, 3));
  else
    *map = has_matmul ? map_matmul (program, rank) : map_elementwise (program);
  return TRUE;
}

static FbValue *
stand_for (FbRewriter *r, const FbValue *old, FbValue *value)
{
  if (old) {
    value->type = old->type;
    value->rounded = old->rounded;
    fb_builder_set_port (r->b, value, old->port);
    fb_rewriter_set (r, old, value);
  }
  return value;
}

/* Fused attention is recognised by exactly these operations, those of the stats included even where
 * nothing reads them. Returns the stats. */
static FbValue *
spell_softmax (FbRewriter *r, const FbPrim *old, FbValue *x, FbValue *sink)
{
  FbBuilder *b = r->b;
  FbValue *top = fb_reduce (b, FB_REDUCE_MAX, x, old->params.row.axes), *e, *sum, *stats;

  top = stand_for (r, old->outputs[2], sink ? fb_binary (b, FB_FN_MAX, top, sink) : top);
  e = fb_unary (b, FB_FN_EXP, fb_binary (b, FB_FN_SUB, x, top));
  sum = fb_reduce (b, FB_REDUCE_SUM, e, old->params.row.axes);
  if (sink)
    sum =
      fb_binary (b, FB_FN_ADD, sum, fb_unary (b, FB_FN_EXP, fb_binary (b, FB_FN_SUB, sink, top)));
  stand_for (r, old->outputs[3], sum);
  stats =
    stand_for (r, old->outputs[1], fb_binary (b, FB_FN_ADD, top, fb_unary (b, FB_FN_LOG, sum)));
  stand_for (r, old->outputs[0], fb_binary (b, FB_FN_DIV, e, sum));
  return stats;
}

/* What feeds a product keeps its dtype, since the tensor cores round it. */
static void
widen_virtual (FbValue *value, const FbValue *old)
{
  if (old->is_result || old->prim->kind == FB_PRIM_INPUT || old->base != old)
    return;
  FB_EACH (FbPrim, user, old->users)
    if (fb_prim_is_product (user) || user->kind == FB_PRIM_VIEW || fb_prim_has_window (user))
      return;
  if (value->type.dtype == FB_I64)
    value->type.dtype = FB_I32;
  if (old->prim->kind == FB_PRIM_CONSTANT) {
    value->type.dtype = ((FbPrim *)old->users->pdata[0])->compute == FB_I64 ? FB_I32 : FB_F32;
    value->prim->compute = value->type.dtype == FB_I32 ? FB_I64 : FB_F32;
  } else if (!value->rounded && old->prim->compute == FB_F32) {
    value->type.dtype = FB_F32;
  }
}

/* cuDNN counts positions in the shape of a tensor that it is given. */
static FbValue *
find_counted (FbRewriter *r, const FbPrim *index, const FbValue *made)
{
  int axis = index->params.axis;

  FB_EACH (FbPrim, user, made->users) {
    FbValue *found = NULL;

    if (user->kind != FB_PRIM_POINTWISE)
      continue;
    for (int slot = 0; !found && slot < user->n_operands; slot++) {
      const FbValue *x = user->operands[slot];

      if (x->prim->compute != FB_I64 && fb_type_same_shape (&x->type, &user->outputs[0]->type)
          && x->type.shape[axis] == index->outputs[0]->type.shape[axis])
        found = fb_rewriter_get (r, x);
    }
    if (!found && user->compute == FB_I64 && comes_from_positions (user, 6))
      found = find_counted (r, index, user->outputs[0]);
    if (found)
      return found;
  }
  return NULL;
}

static gboolean
spell_index (FbRewriter *r, const FbPrim *old, GError **error)
{
  FbValue *like = find_counted (r, old, old->outputs[0]);
  FbPrim *prim;
  FbType type;

  if (!like)
    return fb_fail (
      error, FB_ERROR_REFUSED,
      "%s: cuDNN makes an index only for a float tensor that it is then combined with", old->node);
  prim = fb_builder_append (r->b, FB_PRIM_INDEX, FB_I64, &like, 1);
  prim->params = old->params;
  type = old->outputs[0]->is_result ? old->outputs[0]->type
                                    : fb_type (FB_I32, like->type.rank, like->type.shape);
  fb_rewriter_set (r, old->outputs[0], fb_builder_add_output (r->b, prim, 0, &type));
  return TRUE;
}

static void
spell_plain (FbRewriter *r, const FbPrim *old, FbValue **operands)
{
  FbPrim *prim = fb_rewriter_repeat (r, old, operands);
  FbValue *y = prim->outputs[0];

  /* An index has grown to the shape that it counts, and so must what is made from it. */
  for (int slot = 0; old->kind == FB_PRIM_POINTWISE && slot < old->n_operands; slot++)
    if (!old->outputs[0]->is_result
        && !fb_type_same_shape (&operands[slot]->type, &old->operands[slot]->type))
      fb_type_broadcast (&y->type, &operands[slot]->type);
  if (old->kind == FB_PRIM_VIEW) {
    y->base = operands[0]->base;
    y->offset = old->outputs[0]->offset;
  }
  for (int slot = 2; old->kind == FB_PRIM_GROUPED_MATMUL && slot < old->n_operands; slot++)
    if (operands[slot] && old->operands[slot]->type.rank == 3) {
      gint64 n = old->operands[slot]->type.shape[2], step = old->operands[slot]->type.strides[2];

      operands[slot]->type = slot == 2 ? (FbType){ FB_I32, 3, { n, 1, 1 }, { step, 1, 1 } }
                                       : (FbType){ FB_I32, 3, { 1, n, 1 }, { n * step, step, 1 } };
    }
}

/* Positions come just before their first use, when the tensor that they count exists. */
static gboolean
spell_prim (FbRewriter *r, const FbPrim *old, GPtrArray *unread, GError **error)
{
  g_autofree FbValue **operands = NULL;

  for (int slot = 0; slot < old->n_operands; slot++)
    if (old->operands[slot] && !fb_rewriter_get (r, old->operands[slot])
        && !spell_prim (r, old->operands[slot]->prim, unread, error))
      return FALSE;

  operands = fb_rewriter_operands (r, old);
  fb_builder_set_node (r->b, old->node);
  if (old->kind == FB_PRIM_INDEX)
    return spell_index (r, old, error);
  /* Once the ranks agree a reshape may change nothing, and cuDNN would refuse the graph for it. */
  if (old->kind == FB_PRIM_VIEW && old->params.view.kind == FB_VIEW_RESHAPE
      && !fb_prim_is_source (operands[0]->prim)
      && fb_type_equal (&operands[0]->type, &old->outputs[0]->type)) {
    fb_rewriter_set (r, old->outputs[0], operands[0]);
  } else if (old->kind != FB_PRIM_SOFTMAX) {
    spell_plain (r, old, operands);
  } else {
    FbValue *stats = spell_softmax (r, old, operands[0], operands[1]);

    if (!old->outputs[1] && !old->outputs[2] && !old->outputs[3])
      g_ptr_array_add (unread, stats);
  }
  if (old->outputs[0])
    widen_virtual (fb_rewriter_get (r, old->outputs[0]), old->outputs[0]);
  return TRUE;
}

FbProgram *
fb_cudnn_form (const FbProgram *program, gboolean as_written, GError **error)
{
  g_autoptr (FbProgram) ranked = NULL;
  g_autoptr (FbRewriter) r = NULL;
  g_autoptr (GPtrArray) unread = g_ptr_array_new ();
  FbProgram *form;
  FbAxisMap map;

  FB_EACH (FbPrim, prim, program->prims) {
    const char *why = obstacle (prim);

    if (!why && !as_written)
      why = misreading (prim);
    if (why) {
      fb_fail (error, FB_ERROR_REFUSED, "%s (in %s)", why, prim->node);
      return NULL;
    }
  }
  if (!choose_map (program, as_written, &map, error))
    return NULL;

  ranked = fb_program_remap (program, &map);
  r = fb_rewriter_new (ranked);
  FB_EACH (FbPrim, prim, ranked->prims) {
    const FbValue *y = fb_prim_output (prim);
    gboolean waits = prim->compute == FB_I64 && !y->is_result && comes_from_positions (prim, 6);

    if (!waits && !spell_prim (r, prim, unread, error))
      return NULL;
  }
  FB_EACH (FbValue, value, unread)
    value->is_result = TRUE;
  form = fb_rewriter_finish (r);
  FB_EACH (FbValue, value, unread)
    value->is_result = FALSE;
  return form;
}

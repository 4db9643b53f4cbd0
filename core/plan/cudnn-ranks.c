/* Chooses the ranks and axes that cuDNN's engines take. */
#include "base/error.h"
#include "plan/cudnn-form.h"

enum { N, C, H, W };
enum { BATCH, ROWS, COLUMNS };

/* cuDNN's axes, from the slowest in memory to the fastest. Its norms want rows as N and their cells
 * as C, its reductions a channels_last image, and its pointwise engine that or a batch of matrices.
 */
static const int norm_places[] = { H, W, N, C };
static const int image_places[] = { N, H, W, C };
static const int matrix_places[] = { BATCH, ROWS, COLUMNS };

static const FbPrim *
find_kind (const FbProgram *program, FbPrimKind kind)
{
  FB_EACH (FbPrim, prim, program->prims)
    if (prim->kind == kind)
      return prim;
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

/* Whether @type has all the axes of @y before its last as one run, or none of them. */
static gboolean
folds_like (const FbType *type, const FbType *y, gboolean is_in_memory)
{
  FbType leading = *type, flat;
  gint64 rows = fb_type_count (y) / y->shape[y->rank - 1];

  leading.shape[leading.rank - 1] = 1;
  return fb_type_count (&leading) == 1
         || (fb_type_count (&leading) == rows
             && (!is_in_memory || fb_type_reshape (&leading, 1, &rows, &flat)));
}

/* Whether the batch of @program's one matmul can count as more rows, since b is the same for all.
 * cuDNN takes many times as long over a batch of single rows. */
static gboolean
can_fold_batch (const FbProgram *program, const FbPrim *matmul)
{
  g_autofree gboolean *makes_b = g_new0 (gboolean, program->values->len);
  const FbType *b = &matmul->operands[1]->type, *y = &matmul->outputs[0]->type;

  if (fb_type_count (b) > b->shape[b->rank - 2] * b->shape[b->rank - 1]
      || matmul->operands[0] == matmul->operands[1])
    return FALSE;
  for (int slot = 2; slot < matmul->n_operands; slot++)
    if (matmul->operands[slot])
      return FALSE;
  for (guint i = program->values->len; i-- > 0;) {
    const FbValue *value = program->values->pdata[i];

    makes_b[i] = !value->is_result;
    FB_EACH (FbPrim, user, value->users)
      makes_b[i] &=
        user == matmul ? value == matmul->operands[1] : makes_b[fb_prim_output (user)->id];
    if (value->prim->kind == FB_PRIM_INDEX
        || (fb_prim_is_product (value->prim) && value->prim != matmul)
        || (!makes_b[i]
            && (value == matmul->operands[1]
                || !folds_like (&value->type, y,
                                value->is_result || value->prim->kind == FB_PRIM_INPUT))))
      return FALSE;
  }
  return TRUE;
}

/* Rank 3, with the batch axes as one, if every tensor allows it. */
static FbAxisMap
map_matmul (const FbProgram *program, int rank)
{
  FbAxisMap map = fb_axis_map_raise (rank, 3), unmerged = fb_axis_map_raise (rank, MAX (rank, 3));
  int previous = -1;

  if (can_fold_batch (program, find_kind (program, FB_PRIM_MATMUL))) {
    for (int axis = 0; axis < rank - 2; axis++)
      map.to[axis] = ROWS;
    return map;
  }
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

static const FbPrim *
find_norm (const FbProgram *program)
{
  FB_EACH (FbPrim, prim, program->prims)
    if (fb_prim_is_norm (prim))
      return prim;
  return NULL;
}

static FbAxisMap
map_elementwise (const FbProgram *program)
{
  FbAxisMap map = fb_axis_map_collapse (program);

  if (find_norm (program) && map.rank <= 2)
    return place_axes (map, 4, norm_places);
  if (map.rank <= 3 && !find_kind (program, FB_PRIM_REDUCE))
    return place_axes (map, 3, matrix_places);
  return map.rank <= 4 ? place_axes (map, 4, image_places) : map;
}

gboolean
fb_cudnn_choose_axes (const FbProgram *program, gboolean as_written, FbAxisMap *map, GError **error)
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
  else if (find_norm (program) && find_norm (program)->params.row.per_channel)
    *map = map_windows (rank);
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

#include "tensor/row.h"

#include <string.h>

/* The walk's axes run from the fastest, without those of extent 1, and with neighbours merged
 * where every type steps evenly across both. */
FbWalk
fb_walk (const FbType *types, int n_types)
{
  FbWalk walk = { .shape = { 1 } };
  int order[FB_MAX_RANK];

  g_assert (n_types <= FB_WALK_TYPES);
  fb_type_axis_order (types, order);
  for (int i = types->rank - 1; i >= 0; i--) {
    int axis = order[i], last = walk.rank - 1;
    gboolean merges = last >= 0;

    if (types->shape[axis] == 1)
      continue;
    for (int t = 0; t < n_types && merges; t++)
      merges = types[t].strides[axis] == walk.strides[last][t] * walk.shape[last];
    if (merges) {
      walk.shape[last] *= types->shape[axis];
      continue;
    }
    for (int t = 0; t < n_types; t++)
      walk.strides[walk.rank][t] = types[t].strides[axis];
    walk.shape[walk.rank++] = types->shape[axis];
  }
  walk.rank = MAX (walk.rank, 1);
  memcpy (walk.stride, walk.strides[0], sizeof walk.stride);
  return walk;
}

static void
move (FbWalk *walk, int axis, gint64 steps)
{
  walk->index[axis] += steps;
  for (int t = 0; t < FB_WALK_TYPES; t++)
    walk->offset[t] += steps * walk->strides[axis][t];
}

gboolean
fb_walk_next (FbWalk *walk)
{
  move (walk, 0, walk->count);
  for (int axis = 0; walk->index[axis] == walk->shape[axis]; axis++) {
    if (axis == walk->rank - 1)
      return FALSE;
    move (walk, axis, -walk->shape[axis]);
    move (walk, axis + 1, 1);
  }
  walk->count = MIN (walk->shape[0] - walk->index[0], FB_WALK_RUN);
  return TRUE;
}

#include "gpu/indexing/passes.h"

/* Up to so many updates along the axis, each compares its index with the later ones. */
#define MAX_COMPARED 16
/* With fewer updates, a thread takes one: most of the time then goes into fetching the code. */
#define MANY_UPDATES (1 << 18)

/* Defines PREFIX_index, PREFIX_place and PREFIX_winners over the cells of @space. */
static void
map_indices (FbPasses *self, const char *prefix, const FbType *space, const FbType *winners)
{
  const FbType *indices = &self->prim->operands[1]->type;
  const char *const names[] = { "index", "place", "winners" };
  int axis = self->prim->params.axis;
  gint64 strides[3][FB_MAX_RANK] = { 0 };

  for (int i = 0; i < space->rank; i++) {
    strides[0][i] = indices->shape[i] > 1 ? indices->strides[i] : 0;
    strides[1][i] = i == axis;
    strides[2][i] = indices->shape[i] > 1 && i != axis ? winners->strides[i] : 0;
  }
  for (int i = 0; i < 3; i++) {
    g_autofree char *name = g_strjoin ("_", prefix, names[i], NULL);

    fb_passes_map (self, name, space, strides[i]);
  }
}

void
fb_plan_scatter (FbPasses *self)
{
  const FbPrim *prim = self->prim;
  const FbType *indices = &prim->operands[1]->type, *updates = &prim->operands[2]->type;
  const FbType *y = &prim->outputs[0]->type;
  int axis = prim->params.axis;
  int per_thread = fb_type_count (updates) < MANY_UPDATES ? 1 : 4;
  gint64 threads = fb_ceil_div (fb_type_count (updates), per_thread);
  FbType winners = *indices, targets = *y;

  winners.shape[axis] = y->shape[axis];
  fb_type_follow (&winners, indices);
  targets.strides[axis] = 0;
  fb_passes_define (self, "V", per_thread);
  fb_passes_define (self, "CELLS", fb_type_count (y));
  fb_passes_define (self, "UPDATES", fb_type_count (updates));
  fb_passes_define (self, "INDICES", fb_type_count (indices));
  fb_passes_define (self, "EXTENT", y->shape[axis]);
  fb_passes_define (self, "LENGTH", updates->shape[axis]);
  fb_passes_define (self, "y_step", y->strides[axis]);
  fb_passes_define (self, "index_step", indices->strides[axis]);
  fb_passes_define (self, "winner_step", winners.strides[axis]);
  fb_passes_map (self, "cell_x", y, prim->operands[0]->type.strides);
  fb_passes_map (self, "cell_y", y, y->strides);
  fb_passes_map (self, "update_value", updates, updates->strides);
  fb_passes_map (self, "update_y", updates, targets.strides);
  map_indices (self, "update", updates, &winners);
  map_indices (self, "vote", indices, &winners);

  if (prim->params.adds && y->dtype != prim->compute) {
    targets = *y;
    targets.dtype = prim->compute;
    fb_passes_reserve (self, fb_type_span (&targets));
    fb_passes_add (self, fb_type_count (y), "widen_cells");
    fb_passes_add (self, threads, "write_updates<ADD_WIDE>");
    fb_passes_add (self, fb_type_count (y), "narrow_cells");
    return;
  }

  fb_passes_add_copy (self);
  if (prim->params.adds || updates->shape[axis] <= MAX_COMPARED) {
    fb_passes_add (self, threads, "write_updates<%s>", prim->params.adds ? "ADD" : "SET_IF_LAST");
    return;
  }
  fb_passes_reserve (self, 4 * fb_type_count (&winners));
  fb_passes_add (self, fb_type_count (indices), "vote<true>");
  fb_passes_add (self, fb_type_count (indices), "vote<false>");
  fb_passes_add (self, threads, "write_updates<SET_IF_WINNER>");
}

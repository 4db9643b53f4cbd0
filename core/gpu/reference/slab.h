/* A slab is the part of a value that lies in a range of one axis. The reference keeps 8 bytes for
 * each cell of each live value, so it computes a large result slab by slab. */
#pragma once

#include "ir/program.h"

#include <cuda.h>

typedef struct {
  /* The primitives that the slab needs, cut to its size. It is for the reference alone: its
   * results, and its values' users, are those of the whole program, since the bounds depend on
   * them. */
  FbProgram program;
  const FbValue *value;
  GArray *sources; /* where each of its inputs lies in one of the whole program's */
} FbSlab;

/* Whether @value is one cell that sums up a tensor, such as an amax. Its slabs are cut from that
 * tensor, each gives one cell, and the same reduction joins those. */
gboolean fb_slab_is_total (const FbValue *value);
/* The type whose axes the slabs of @value are cut along. */
const FbType *fb_slab_space (const FbValue *value);

/* For any @count positions along @axis. NULL if a primitive cannot be cut there. */
FbSlab *fb_slab_new (const FbProgram *program, const FbValue *value, int axis, gint64 count);
void fb_slab_free (FbSlab *slab);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbSlab, fb_slab_free)

/* The addresses of its inputs when it starts at position @first, given the whole program's. */
CUdeviceptr *fb_slab_locate (const FbSlab *slab, const CUdeviceptr *inputs, gint64 first);

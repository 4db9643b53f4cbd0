/* What a computation cannot do without, from which its floor follows. */
#pragma once

#include "plan/plan.h"

typedef struct {
  double bytes;              /* of its inputs that it needs, and of its results, each once */
  double flops[FB_N_DTYPES]; /* of its products, by the dtype of their operands */
  double other_flops;
} FbNeeded;

/* @shares is NULL, or has under the node of a gather or a grouped matmul a double: the share of the
 * rows or experts that its indices name. Where it has none they count as drawn at random. */
FbNeeded fb_group_needs (const FbGroup *group, GHashTable *shares);
/* The same for every plan of one program, since copies and intermediates do not count. */
FbNeeded fb_plan_needs (const FbPlan *plan, GHashTable *shares);
double fb_needed_flops (const FbNeeded *needed);

/* That share, where @operands has a host tensor for each of the checked indices of @prim. */
double fb_prim_used_share (const FbPrim *prim, FbTensor *const *operands);

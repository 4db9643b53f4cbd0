/* What one pass over a plan takes from the values of earlier runs, and leaves for later ones. */
#pragma once

#include "gpu/runtime/candidate.h"
#include "ir/value-cache.h"
#include "plan/plan.h"

typedef struct FbReuse FbReuse;

FbReuse *fb_reuse_new (FbGpu *gpu, FbValueCache *cache, const FbPlan *plan);
void fb_reuse_free (FbReuse *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbReuse, fb_reuse_free)

/* From now on only the groups are needed that lead from the cache's values to the results. Returns
 * how many are not. */
guint fb_reuse_skip_known (FbReuse *self);
gboolean fb_reuse_is_needed (const FbReuse *self, guint group);

/* In these, @results has an address for each of the group's outputs. */

/* In place of a group that is not needed: copies those of its outputs that are. */
gboolean fb_reuse_restore (FbReuse *self, const FbGroup *group, const CUdeviceptr *results,
                           GError **error);
/* Copies those that the cache has room for. */
gboolean fb_reuse_keep (FbReuse *self, const FbGroup *group, const CUdeviceptr *results,
                        GError **error);

/* Whether @candidate has agreed with the reference on the very values that @group reads. */
gboolean fb_reuse_is_checked (const FbReuse *self, const FbGroup *group,
                              const FbCandidate *candidate);
/* One that has not agreed may have left wrong values anywhere behind it, so all are dropped. */
void fb_reuse_set_checked (FbReuse *self, const FbGroup *group, const FbCandidate *candidate,
                           gboolean has_agreed);

/* These two carry the checks of a whole plan to later workers. @candidates has an entry for each
 * group, which is NULL where there is nothing to check. */

/* Whether all have been checked on these values before. They then count as checked here too. */
gboolean fb_reuse_load_checks (FbReuse *self, FbCandidate *const *candidates);
/* Does nothing unless all are checked. */
void fb_reuse_save_checks (const FbReuse *self, FbCandidate *const *candidates);

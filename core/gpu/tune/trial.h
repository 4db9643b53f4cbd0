/* Holds candidates against the reference, on seeded data at the group's real shapes, strides and
 * alignment. Results are poisoned before each try, and every buffer has a guard band at both ends.
 */
#pragma once

#include "gpu/reference/compare.h"
#include "gpu/reference/reference.h"
#include "gpu/runtime/timer.h"

typedef struct FbTrial FbTrial;

/* The bytes of a trial's own inputs and results. The reference makes do with what is left. */
gint64 fb_trial_size (const FbProgram *program);
FbTrial *fb_trial_new (FbGpu *gpu, const FbProgram *program, GError **error);
void fb_trial_free (FbTrial *t);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbTrial, fb_trial_free)

/* These take a built candidate, and fail only if it cannot be run. */
gboolean fb_trial_verify (FbTrial *t, FbCandidate *candidate, FbVerdict *verdict, GError **error);
gboolean fb_trial_time (FbTrial *t, FbCandidate *candidate, int runs, FbTime *time, GError **error);
/* What the last try left in a result, and what the reference gives. */
FbTensor *fb_trial_found (FbTrial *t, guint result);
FbTensor *fb_trial_expected (FbTrial *t, guint result, GError **error);

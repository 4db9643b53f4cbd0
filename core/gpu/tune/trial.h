/* Holds candidates against the reference, on seeded data at the group's real shapes, strides and
 * alignment. Results are poisoned before each try, and every buffer has a guard band at both ends.
 */
#pragma once

#include "gpu/reference/reference.h"
#include "gpu/runtime/timer.h"

typedef struct FbTrial FbTrial;

FbTrial *fb_trial_new (FbGpu *gpu, const FbProgram *program, GError **error);
void fb_trial_free (FbTrial *t);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbTrial, fb_trial_free)

typedef struct {
  char *fault;  /* NULL if the results are right, or else what is wrong with them */
  double error; /* the worst, as a share of its bound */
  guint result; /* the one that has it */
} FbVerdict;

void fb_verdict_clear (FbVerdict *verdict);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (FbVerdict, fb_verdict_clear)

/* These take a built candidate, and fail only if it cannot be run. */
gboolean fb_trial_verify (FbTrial *t, FbCandidate *candidate, FbVerdict *verdict, GError **error);
gboolean fb_trial_time (FbTrial *t, FbCandidate *candidate, int runs, FbTime *time, GError **error);
/* What the last try left in a result, and what the reference gives. */
FbTensor *fb_trial_found (FbTrial *t, guint result);
FbTensor *fb_trial_expected (FbTrial *t, guint result);

/* The comparison alone, for results that were computed from any data. */
gboolean fb_compare_results (FbGpu *gpu, const FbProgram *program, const CUdeviceptr *results,
                             const FbExpected *expected, FbVerdict *verdict, GError **error);

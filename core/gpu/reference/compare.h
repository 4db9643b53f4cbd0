/* Holds results on the GPU against the reference's, in every cell. */
#pragma once

#include "gpu/reference/expected.h"

typedef struct {
  char *fault;  /* NULL if the results are right, or else what is wrong with them */
  double error; /* the worst, as a share of its bound */
  guint result; /* the one that has it */
  char *quirk;  /* NULL, or how results that count as right differ */
} FbVerdict;

void fb_verdict_clear (FbVerdict *verdict);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (FbVerdict, fb_verdict_clear)

/* For results that were computed from a graph's own data. */
gboolean fb_compare_results (FbGpu *gpu, const FbProgram *program, const CUdeviceptr *results,
                             const FbExpected *expected, FbVerdict *verdict, GError **error);
/* For trial data, which may overflow FP8 where real data never does. A result that is not saturated
 * there is a quirk, and no fault. */
gboolean fb_compare_trial_results (FbGpu *gpu, const FbProgram *program, const CUdeviceptr *results,
                                   const FbExpected *expected, FbVerdict *verdict, GError **error);

/* Zeroed memory for a kernel's FbMismatch. */
GBytes *fb_mismatch_new (FbGpu *gpu, GError **error);
/* The type in which the reference stores @tensor. */
FbType fb_plain_type (const FbPlainTensor *tensor);

/* Where a plan's tensors lie in a call: in the caller's arguments, results and scratch memory, or
 * in memory that lasts from call to call. */
#pragma once

#include "gpu/call/guard.h"
#include "gpu/call/saved-plan.h"
#include "plan/runner.h"

/* A call has an address for each of these, then for each argument, and then for each result. */
enum { FB_BASE_ZERO, FB_BASE_SCRATCH, FB_BASE_ARGUMENTS };

typedef struct {
  guint base;
  CUdeviceptr offset;
} FbSpot;

typedef struct {
  FbCandidate *candidate;
  gboolean is_prepared;
  guint n_inputs;
  GArray *spots; /* of its inputs and then its results */
  FbSpot workspace;
  guint first_guard, end_guard;
} FbCallStep;

typedef struct {
  FbType source, target;
  FbSpot from, to;
} FbCallCopy;

typedef struct {
  GArray *steps;       /* of FbCallStep */
  GArray *guards;      /* of FbGuard */
  GArray *guard_spots; /* for each, the FbSpot of its copy */
  GArray *copies;      /* of FbCallCopy: the results that no step writes where the caller wants */
  GPtrArray *memories; /* of GBytes: the fills, and what is prepared */
  guint n_bases;
  gint64 scratch;
} FbCallLayout;

/* The candidates of @saved are built. @runner makes the fills. */
FbCallLayout *fb_call_layout_new (FbGpu *gpu, FbRunner *runner, const FbSignature *signature,
                                  const FbSavedPlan *saved, GError **error);
void fb_call_layout_free (FbCallLayout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbCallLayout, fb_call_layout_free)

/* A plan with its memory, and a candidate for each group. The memory of its results outlives it. */
#pragma once

#include "gpu/run/inputs.h"
#include "gpu/run/reuse.h"
#include "gpu/runtime/candidate.h"
#include "gpu/runtime/timer.h"
#include "plan/plan.h"

#include <gio/gio.h>

typedef struct {
  const FbGroup *group;
  FbCandidate *candidate; /* built; NULL for a group of views */
  double time_us;         /* of a step whose speed depends on its data, once it has been timed */
  char *mismatch;         /* what a checked run found wrong with it */
  /* execution.c's */
  CUdeviceptr *addresses;
  gint64 workspace;
} FbPlanStep;

typedef struct {
  FbGpu *gpu;
  const FbPlan *plan;
  FbPlanStep *steps;   /* one for each group */
  GPtrArray *memories; /* for each value of the plan's program that has memory of its own */
  GBytes *block;
  gint64 bytes;       /* all that it uses, inputs included */
  GHashTable *shares; /* of the rows and experts that are used, as plan/work.h has them */
} FbExecution;

/* The bytes that @plan needs besides its inputs and any workspace. */
gint64 fb_execution_size (const FbPlan *plan);

/* @candidates has an entry for each group. */
FbExecution *fb_execution_new (FbGpu *gpu, FbInputs *inputs, const FbPlan *plan,
                               FbCandidate *const *candidates, GError **error);
void fb_execution_free (FbExecution *x);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbExecution, fb_execution_free)

typedef enum {
  FB_PASS_PLAIN,
  FB_PASS_TIME,    /* times the steps whose speed depends on their data */
  FB_PASS_CHECK,   /* holds each step against the reference, on the graph's own data */
  FB_PASS_CORRECT, /* and goes on with the reference's results where they differ */
} FbPass;

/* Runs each step in turn, once its offsets and indices have been checked. With @reuse, which may be
 * NULL, it leaves out the steps and the checks that earlier runs have made, and keeps its own.
 * @request may cancel it, and hears the progress of checks. */
gboolean fb_execution_run (FbExecution *x, FbPass pass, FbReuse *reuse, const FbRequest *request,
                           GError **error);
/* The same in two halves, so that the host can work while the GPU does. */
gboolean fb_execution_start (FbExecution *x, FbPass pass, FbReuse *reuse, const FbRequest *request,
                             GError **error);
gboolean fb_execution_wait (FbExecution *x, GError **error);
/* Of all steps together but the prepared ones. Each must have run first. */
gboolean fb_execution_time (FbExecution *x, int runs, FbTime *time, GError **error);
/* An FbTensor for each of the program's results. */
GPtrArray *fb_execution_results (const FbExecution *x);

/* Evaluates a program whose results do not fit in memory together, a stage at a time. Only what a
 * later stage reads outlives its own, and waits on the host. */
#pragma once

#include "ir/builder.h"
#include "plan/backend.h"

typedef struct {
  FbBackend *backend;
  /* A tensor for each of the program's results. */
  GPtrArray *(*evaluate) (const FbProgram *program, gpointer data, GError **error);
  void (*progress) (const char *text, int done, int total, gpointer data);
  gpointer data;
} FbEvaluator;

typedef struct {
  const FbProgram *program;
  const char *text; /* for the progress */
  /* Every stage holds all the inputs, so that the device still has them for the next run. */
  gboolean keeps_inputs;
  /* Called once for each result, in no order. @tensor lies on the back end, and lasts for the call.
   */
  gboolean (*visit) (guint result, const FbTensor *tensor, gpointer data, GError **error);
  gpointer data;
  gboolean counts_results; /* in its progress, in place of primitives */
} FbStagedRun;

gboolean fb_run_in_stages (const FbEvaluator *evaluator, const FbStagedRun *run, GError **error);
/* Fills @stats, which has an entry for each result. */
gboolean fb_summarise_in_stages (const FbEvaluator *evaluator, FbStagedRun run, FbStats *stats,
                                 GError **error);

/* Appends a copy of @prim. @copies has the copy of each of its operands under the value's id, and
 * gets those of its outputs. */
FbPrim *fb_copy_prim (FbBuilder *b, const FbPrim *prim, FbValue **copies);
/* Rounds every result of @program to its dtype also for its readers, as if nothing were fused. */
void fb_round_results (FbProgram *program);

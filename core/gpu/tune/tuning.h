/* The candidates for one kind of group, and what is known of each. Verdicts last on disk. */
#pragma once

#include "gpu/cudnn/engines.h"
#include "plan/plan.h"

typedef struct {
  FbGpu *gpu;
  char *key;
  FbProgram *program;
  GPtrArray *candidates; /* cuDNN's, then our providers', then the reference */
  gboolean is_asked, has_kernels;
  char *refusal; /* cuDNN's reason for having no engine */
  /* Why its candidates cannot be verified in this run, which can only be a lack of memory. */
  char *unchecked;
  guint64 last_used;
} FbTuning;

/* Which candidates may run a group. A pinned one does whoever it is, unless it fails. */
typedef struct {
  gboolean cudnn, others;
  gboolean first_pick;      /* the first that runs is taken, right or wrong */
  gboolean first_built;     /* the first that is built, and passes, will do */
  gboolean reference_alone; /* for what is not timed */
  gboolean is_minor;        /* it is not worth cuDNN's compiling, if anything else can run it */
  const char *pin;
  /* How many of each provider's candidates are tried, or 0 for all. It counts those that are slow
   * to build, and three times as many of the others. */
  int quota, cudnn_quota;
} FbFilter;

FbTuning *fb_tuning_new (FbGpu *gpu, const char *key, const FbProgram *program);
void fb_tuning_free (FbTuning *tuning);

/* Takes cuDNN's answer: the candidates in @engines, and @refusal if there are none. */
void fb_tuning_admit (FbTuning *tuning, GPtrArray *engines, const GError *refusal);
/* Only for a group of a plan: providers do not expect a whole graph. */
void fb_tuning_add_kernels (FbTuning *tuning);
/* Whether cuDNN has an engine that has not failed. */
gboolean fb_tuning_has_cudnn (const FbTuning *tuning, GError **error);
void fb_tuning_save (const FbTuning *tuning);

FbCandidate *fb_tuning_find (const FbTuning *tuning, const char *id);
/* Those of @filter that have not failed, in order. The reference is among them only if it is alone.
 */
GPtrArray *fb_tuning_eligible (const FbTuning *tuning, const FbFilter *filter);
/* The fastest of them that is verified, or NULL. */
FbCandidate *fb_tuning_best (const FbTuning *tuning, const FbFilter *filter);

gboolean fb_candidate_is_cudnn (const FbCandidate *candidate);
const char *fb_candidate_state_name (FbCandidateState state);
/* Takes @why. */
void fb_candidate_reject (FbCandidate *candidate, FbCandidateState state, char *why);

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
} FbContest;

/* Who may win. A pinned candidate wins whoever it is, unless it fails. */
typedef struct {
  gboolean cudnn, others;
  gboolean first_pick; /* the first that runs wins, right or wrong */
  gboolean hasty;      /* the first that is built, and passes, will do */
  const char *pin;
} FbField;

FbContest *fb_contest_new (FbGpu *gpu, const char *key, const FbProgram *program);
void fb_contest_free (FbContest *contest);

/* Takes cuDNN's answer: the candidates in @engines, and @refusal if there are none. */
void fb_contest_admit (FbContest *contest, GPtrArray *engines, const GError *refusal);
/* Only for a group of a plan: providers do not expect a whole graph. */
void fb_contest_add_kernels (FbContest *contest);
/* Whether cuDNN has an engine that has not failed. */
gboolean fb_contest_has_cudnn (const FbContest *contest, GError **error);
void fb_contest_save (const FbContest *contest);

FbCandidate *fb_contest_find (const FbContest *contest, const char *id);
/* Those of @field that have not failed, in order. The reference is among them only if it is alone.
 */
GPtrArray *fb_contest_entrants (const FbContest *contest, const FbField *field);
/* The fastest of them that is verified, or NULL. */
FbCandidate *fb_contest_winner (const FbContest *contest, const FbField *field);

gboolean fb_candidate_is_cudnn (const FbCandidate *candidate);
const char *fb_candidate_state_name (FbCandidateState state);
/* Takes @why. */
void fb_candidate_reject (FbCandidate *candidate, FbCandidateState state, char *why);

/* Builds candidates on a pool of threads. All calls come from the one thread that runs requests. */
#pragma once

#include "gpu/tune/tuning.h"
#include "plan/backend.h"

typedef struct FbBuilders FbBuilders;

FbBuilders *fb_builders_new (FbGpu *gpu);
void fb_builders_free (FbBuilders *self);

/* Whose trials and progress are reported. After NULL, what has not begun is dropped; what has is
 * finished in the background, and serves a later request. */
void fb_builders_serve (FbBuilders *self, const FbRequest *request);
/* Unless it is built or queued. An urgent one goes ahead of the others. */
void fb_builders_add (FbBuilders *self, FbTuning *tuning, FbCandidate *candidate,
                      gboolean is_urgent);
/* Until the monotonic time @end, or the next request, only urgent builds start. */
void fb_builders_pause (FbBuilders *self, gint64 end);
/* Compiles the plain kernels that most graphs need, and starts the spare compilers. */
void fb_builders_warm_up (FbBuilders *self);
/* Waits for @candidate, or with NULL for all. A candidate that cannot be built is then refused.
 * Fails if the request is cancelled. */
gboolean fb_builders_wait (FbBuilders *self, FbCandidate *candidate, GError **error);
/* Waits for one of @candidates, and returns it. */
FbCandidate *fb_builders_wait_any (FbBuilders *self, const GPtrArray *candidates, GError **error);
/* Whether @candidate is queued or being built, and so must not be freed. */
gboolean fb_builders_hold (FbBuilders *self, const FbCandidate *candidate);

/* What the request's trials call a candidate. */
char *fb_trial_name (const FbTuning *tuning, const FbCandidate *candidate);

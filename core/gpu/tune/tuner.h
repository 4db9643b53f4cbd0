/* Finds for each group the fastest candidate that computes it rightly. */
#pragma once

#include "gpu/tune/builders.h"
#include "gpu/tune/choice.h"

typedef struct {
  FbGpu *gpu;
  FbCudnn *cudnn;
  FbBuilders *builders;
  GHashTable *tunings; /* by key */
  GHashTable *answers; /* to questions without a tuning: a refusal, or "" */
  const FbRequest *request;
  guint64 n_requests;
  /* Set when a candidate has been wrong, since it may have written anywhere. The caller clears it.
   */
  gboolean is_memory_suspect;
  /* Whether this request has met a form that crashes the heuristics. Those like it are apt to, too.
   */
  gboolean has_met_crash;
} FbTuner;

FbTuner *fb_tuner_new (FbGpu *gpu, FbCudnn *cudnn);
void fb_tuner_free (FbTuner *tuner);

/* The calls below come between these two. Tunings last at least until the end. */
void fb_tuner_begin (FbTuner *tuner, const FbRequest *request);
void fb_tuner_end (FbTuner *tuner);

/* As fb_cudnn_propose, and as a trial, since the heuristics crash on some graphs. */
gboolean fb_tuner_ask (FbTuner *tuner, const FbProgram *program, const FbProgram *form,
                       GPtrArray *candidates, GError **error);

#define FB_AS_WRITTEN " as written"
typedef enum { FB_INVITE_CUDNN, FB_INVITE_KERNELS } FbInvite;

/* Adds the candidates of those invited, the first time. @variant tells the forms of one group
 * apart. */
FbTuning *fb_tuner_tuning (FbTuner *tuner, const FbGroup *group, const char *variant,
                           FbInvite invite);

/* Starts building the first candidates of @choices at once, or with @race all of them in turn. */
void fb_tuner_prefetch (FbTuner *tuner, const GArray *choices, gboolean race);
/* Tries candidates until each of @choices has a best candidate that is built, or none is left.
 * With @race it times all that are within its quota. Fails only if the request is cancelled or the
 * GPU is lost. */
gboolean fb_tuner_settle (FbTuner *tuner, const GArray *choices, gboolean race, GError **error);

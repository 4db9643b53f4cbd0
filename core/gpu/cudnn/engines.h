/* Asks cuDNN for engines, and runs them as candidates. */
#pragma once

#include "gpu/runtime/candidate.h"

typedef struct FbCudnn FbCudnn;

/* @gpu may be a profile, and outlives the result. */
FbCudnn *fb_cudnn_new (FbGpu *gpu, GError **error);
void fb_cudnn_free (FbCudnn *cudnn);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbCudnn, fb_cudnn_free)

/* Appends a candidate for each engine configuration that the heuristics list for @form, best first.
 * @program is the group's own, which they are held against. If there is none, @error gives cuDNN's
 * reason. With NULL for @candidates it only answers. */
gboolean fb_cudnn_propose (FbCudnn *cudnn, const FbProgram *program, const FbProgram *form,
                           GPtrArray *candidates, GError **error);

/* "9.19.0". */
char *fb_cudnn_version (void);
/* cuDNN's JSON of this GPU's properties. */
char *fb_cudnn_read_profile (FbCudnn *cudnn, GError **error);

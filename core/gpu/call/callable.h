/* A tuned plan that is ready to be queued on a caller's tensors and stream. Each function here
 * wants the GPU's lock held. */
#pragma once

#include "gpu/call/saved-plan.h"
#include "plan/runner.h"

typedef struct FbGpuCallable FbGpuCallable;

/* The source of the kernels in edges.h. */
#define FB_EDGES_SOURCE "#include \"gpu/call/edges.cu\"\n"

/* Takes @saved, and builds its candidates. It starts with an FbCallable. */
FbGpuCallable *fb_gpu_callable_new (FbGpu *gpu, FbRunner *runner, const FbSignature *signature,
                                    FbSavedPlan *saved, GError **error);
/* Its calls must have finished. */
void fb_gpu_callable_free (FbGpuCallable *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbGpuCallable, fb_gpu_callable_free)

/* As FbRunner's call. It neither waits nor allocates memory, so the stream may be under capture. */
gboolean fb_gpu_callable_call (FbGpuCallable *self, const FbCallTensors *tensors, GError **error);
/* Fails, once, if a call that has finished had an index out of range. */
gboolean fb_gpu_callable_check (FbGpuCallable *self, GError **error);

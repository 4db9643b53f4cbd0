#include "gpu/run/runner.h"

#include "base/json.h"
#include "gpu/call/callable.h"
#include "gpu/run/inputs.h"

#include <dlfcn.h>
#include <unistd.h>

typedef struct {
  FbRunner parent;
  FbGpu *gpu;
  FbCudnn *cudnn;
  FbInputs *inputs;
} Runner;

/* Gives the thread its own context back at the end of the scope. It comes before FB_GPU_LOCK. */
typedef struct {
  CUcontext former;
} Visit;

static Visit
visit_begin (void)
{
  Visit visit = { NULL };

  cuCtxGetCurrent (&visit.former);
  return visit;
}

static void
visit_end (Visit *visit)
{
  cuCtxSetCurrent (visit->former);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Visit, visit_end)
#define VISIT g_auto (Visit) visit G_GNUC_UNUSED = visit_begin ()

static FbGpu *
gpu_of (const FbCallable *callable)
{
  return ((Runner *)callable->runner)->gpu;
}

static JsonObject *
describe (FbRunner *runner)
{
  static const char *const symbols[] = { "cudnnGetVersion", "nvrtcVersion", "cublasLtGetVersion" };
  JsonObject *json = fb_json_object ("kind", fb_json_string ("cuda"), "name",
                                     fb_json_string (((Runner *)runner)->gpu->name), NULL);
  Dl_info info;

  for (guint i = 0; i < G_N_ELEMENTS (symbols); i++)
    if (dladdr (dlsym (RTLD_DEFAULT, symbols[i]), &info))
      fb_json_push (json, "libraries", fb_json_string (info.dli_fname));
  return json;
}

static FbCallable *
load (FbRunner *runner, const FbSignature *signature, const FbRequest *tuned, GError **error)
{
  Runner *self = (Runner *)runner;
  FbRequest request = *tuned;
  VISIT;
  FB_GPU_LOCK (self->gpu);

  request.program = signature->program;

  FbSavedPlan *saved = fb_saved_plan_load (self->gpu, self->cudnn, &request, error);
  return saved ? (FbCallable *)fb_gpu_callable_new (self->gpu, runner, signature, saved, error)
               : NULL;
}

static gboolean
call (FbCallable *callable, const FbCallTensors *tensors, GError **error)
{
  VISIT;
  FB_GPU_LOCK (gpu_of (callable));

  return fb_gpu_callable_call ((FbGpuCallable *)callable, tensors, error);
}

/* The calls may be on any stream, or part of the caller's CUDA graphs. */
static gboolean
wait_for_calls (FbGpu *gpu, GError **error)
{
  fb_gpu_enter (gpu);
  return FB_CUDA (cuCtxSynchronize (), error);
}

static gboolean
check (FbCallable *callable, GError **error)
{
  VISIT;

  if (!wait_for_calls (gpu_of (callable), error))
    return FALSE;

  FB_GPU_LOCK (gpu_of (callable));
  return fb_gpu_callable_check ((FbGpuCallable *)callable, error);
}

static void
unload (FbCallable *callable)
{
  FbGpu *gpu = gpu_of (callable);
  VISIT;

  wait_for_calls (gpu, NULL);

  FB_GPU_LOCK (gpu);
  fb_gpu_callable_free ((FbGpuCallable *)callable);
  fb_gpu_wait (gpu, NULL);
  cuMemPoolTrimTo (gpu->pool, 0);
}

static GBytes *
fill (FbRunner *runner, const FbValue *source, GError **error)
{
  return fb_inputs_make (((Runner *)runner)->inputs, source, error);
}

static void
runner_free (FbRunner *runner)
{
  Runner *self = (Runner *)runner;
  VISIT;

  fb_gpu_enter (self->gpu);
  fb_inputs_free (self->inputs);
  fb_cudnn_free (self->cudnn);
  fb_gpu_free (self->gpu);
  g_free (self);
}

FbRunner *
fb_gpu_runner_new (int ordinal, GError **error)
{
  VISIT;
  g_autoptr (FbGpu) gpu = fb_gpu_open (ordinal, error);
  Runner self = { { describe, load, call, check, unload, fill, runner_free },
                  gpu,
                  gpu ? fb_cudnn_new (gpu, error) : NULL };

  if (!self.cudnn)
    return NULL;
  /* Taking turns with workers would make each call wait for the GPU. */
  if (gpu->lock_file >= 0)
    close (gpu->lock_file);
  gpu->lock_file = -1;
  self.inputs = fb_inputs_new (g_steal_pointer (&gpu));
  return g_memdup2 (&self, sizeof self);
}

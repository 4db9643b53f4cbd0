#include "gpu/call/callable.h"

#include "gpu/call/layout.h"
#include "gpu/call/replay.h"
#include "gpu/reference/plain.h"
#include "gpu/runtime/compiler.h"

#define THREADS 256

struct FbGpuCallable {
  FbCallable parent;
  FbGpu *gpu;
  FbSavedPlan *saved;
  FbCallLayout *layout;
  FbReplays *replays;
  CUdeviceptr *bases; /* of the present call */
  CUfunction copy, guard;
  volatile long long *faults; /* as FbGuardArgs has them, or NULL */
  CUdeviceptr device_faults;

  gboolean has_prepared_steps, is_prepared;
  CUevent preparation; /* its end */
  CUstream prepared_on;
};

static CUdeviceptr
resolve (const FbGpuCallable *self, FbSpot spot)
{
  return self->bases[spot.base] + spot.offset;
}

static gboolean
launch (CUfunction kernel, int blocks, gpointer args, CUstream stream, GError **error)
{
  return FB_CUDA (cuLaunchKernel (kernel, blocks, 1, 1, THREADS, 1, 1, 0, stream, &args, NULL),
                  error);
}

/* From here on the step reads the guard's copy. */
static gboolean
queue_guard (FbGpuCallable *self, guint number, CUdeviceptr *inputs, CUstream stream,
             GError **error)
{
  const FbGuard *guard = &g_array_index (self->layout->guards, FbGuard, number);
  FbGuardArgs args = guard->args;

  args.from = (const void *)inputs[guard->input];
  args.lengths = guard->lengths < 0 ? NULL : (const void *)inputs[guard->lengths];
  inputs[guard->input] = resolve (self, g_array_index (self->layout->guard_spots, FbSpot, number));
  args.to = (void *)inputs[guard->input];
  args.faults = (long long *)self->device_faults;
  args.number = (int)number + 1;
  return launch (self->guard, args.are_offsets ? 1 : fb_plain_blocks (self->gpu, args.cells.count),
                 &args, stream, error);
}

static gboolean
queue_step (FbGpuCallable *self, const FbCallStep *step, CUstream stream, GError **error)
{
  g_autofree CUdeviceptr *addresses = g_new (CUdeviceptr, step->spots->len);

  for (guint i = 0; i < step->spots->len; i++)
    addresses[i] = resolve (self, g_array_index (step->spots, FbSpot, i));
  for (guint i = step->first_guard; i < step->end_guard; i++)
    if (!queue_guard (self, i, addresses, stream, error))
      return FALSE;
  return step->candidate->klass->launch (
    step->candidate,
    &(FbLaunch){ addresses, addresses + step->n_inputs, resolve (self, step->workspace), stream },
    error);
}

static gboolean
queue_steps (FbGpuCallable *self, gboolean prepared, CUstream stream, GError **error)
{
  for (FB_IN (FbCallStep, step, self->layout->steps))
    if (step->is_prepared == prepared && !queue_step (self, step, stream, error))
      return FALSE;
  return TRUE;
}

static gboolean
queue_copy (FbGpuCallable *self, const FbCallCopy *copy, CUstream stream, GError **error)
{
  CUdeviceptr from = resolve (self, copy->from), to = resolve (self, copy->to);

  if (fb_type_equal (&copy->source, &copy->target) && fb_type_is_dense (&copy->target))
    return FB_CUDA (cuMemcpyDtoDAsync (to, from, fb_type_span (&copy->target), stream), error);

  FbCopyArgs args = { (const void *)from, (void *)to, fb_cells_of (&copy->source),
                      fb_cells_of (&copy->target), fb_dtype_size (copy->target.dtype) };
  return launch (self->copy, fb_plain_blocks (self->gpu, args.source.count), &args, stream, error);
}

static gboolean
queue_call (gpointer data, CUstream stream, GError **error)
{
  FbGpuCallable *self = data;

  if (!queue_steps (self, FALSE, stream, error))
    return FALSE;
  for (FB_IN (FbCallCopy, copy, self->layout->copies))
    if (!queue_copy (self, copy, stream, error))
      return FALSE;
  return TRUE;
}

/* What is only captured has not run, so the next call prepares again. */
static gboolean
prepare (FbGpuCallable *self, CUstream stream, gboolean is_captured, GError **error)
{
  if (self->is_prepared)
    return is_captured || stream == self->prepared_on
           || FB_CUDA (cuStreamWaitEvent (stream, self->preparation, 0), error);
  if (!queue_steps (self, TRUE, stream, error)
      || !(is_captured || FB_CUDA (cuEventRecord (self->preparation, stream), error)))
    return FALSE;
  self->is_prepared = !is_captured;
  self->prepared_on = stream;
  return TRUE;
}

static void
take_addresses (FbGpuCallable *self, const FbCallTensors *tensors)
{
  const FbSignature *signature = self->parent.signature;
  CUdeviceptr *next = self->bases + FB_BASE_ARGUMENTS;

  self->bases[FB_BASE_SCRATCH] = (CUdeviceptr)tensors->scratch;
  for (guint i = 0; i < signature->arguments->len; i++, next++)
    if (tensors->arguments[i]) {
      *next = (CUdeviceptr)tensors->arguments[i];
      self->is_prepared &= !((FbValue *)signature->arguments->pdata[i])->prim->is_weight;
    }
  for (guint i = 0; i < signature->results->len; i++)
    *next++ = (CUdeviceptr)tensors->results[i];
}

gboolean
fb_gpu_callable_call (FbGpuCallable *self, const FbCallTensors *tensors, GError **error)
{
  CUstream stream = tensors->stream;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  gboolean is_captured;

  take_addresses (self, tensors);
  if (!fb_gpu_callable_check (self, error)
      || !FB_CUDA (cuStreamIsCapturing (stream, &status), error))
    return FALSE;
  is_captured = status != CU_STREAM_CAPTURE_STATUS_NONE;
  if (self->has_prepared_steps && !prepare (self, stream, is_captured, error))
    return FALSE;
  return is_captured ? queue_call (self, stream, error)
                     : fb_replays_launch (self->replays, self->bases, stream, error);
}

gboolean
fb_gpu_callable_check (FbGpuCallable *self, GError **error)
{
  long long number = self->faults ? self->faults[0] : 0;

  if (!number)
    return TRUE;
  self->faults[0] = 0;
  return fb_guard_fail (&g_array_index (self->layout->guards, FbGuard, number - 1),
                        self->faults[number], error);
}

static gboolean
build_candidates (const FbSavedPlan *saved, GError **error)
{
  FB_EACH (FbCandidate, candidate, saved->candidates)
    if (!candidate->klass->build (candidate, error)) {
      g_prefix_error (error, "%s does not build in this process: ", candidate->id);
      return FALSE;
    }
  return TRUE;
}

static gboolean
map_faults (FbGpuCallable *self, GError **error)
{
  gsize size = (self->layout->guards->len + 1) * sizeof *self->faults;
  void *host = NULL;

  if (!FB_CUDA (cuMemHostAlloc (&host, size, CU_MEMHOSTALLOC_DEVICEMAP), error))
    return FALSE;
  self->faults = memset (host, 0, size);
  return FB_CUDA (cuMemHostGetDevicePointer (&self->device_faults, host, 0), error);
}

static gboolean
load_edges (FbGpuCallable *self, GError **error)
{
  if (self->layout->guards->len == 0 && self->layout->copies->len == 0)
    return TRUE;
  self->copy = fb_gpu_kernel (self->gpu, FB_EDGES_SOURCE, "copy_cells", NULL, error);
  if (self->copy)
    self->guard = fb_gpu_kernel (self->gpu, FB_EDGES_SOURCE, "guard_indices", NULL, error);
  return self->guard && (self->layout->guards->len == 0 || map_faults (self, error));
}

FbGpuCallable *
fb_gpu_callable_new (FbGpu *gpu, FbRunner *runner, const FbSignature *signature, FbSavedPlan *saved,
                     GError **error)
{
  g_autoptr (FbGpuCallable) self = g_new0 (FbGpuCallable, 1);

  *self = (FbGpuCallable){ { runner, signature }, gpu, saved };
  if (!build_candidates (saved, error))
    return NULL;
  self->layout = fb_call_layout_new (gpu, runner, signature, saved, error);
  /* After the wait any stream may use the memory and the fills, which came by ours. */
  if (!self->layout || !load_edges (self, error)
      || !FB_CUDA (cuEventCreate (&self->preparation, CU_EVENT_DISABLE_TIMING), error)
      || !fb_gpu_wait (gpu, error))
    return NULL;
  for (FB_IN (FbCallStep, step, self->layout->steps))
    self->has_prepared_steps |= step->is_prepared;
  self->parent.scratch = self->layout->scratch;
  self->bases = g_new0 (CUdeviceptr, self->layout->n_bases);
  self->replays = fb_replays_new (gpu, self->layout->n_bases, queue_call, self);
  return g_steal_pointer (&self);
}

void
fb_gpu_callable_free (FbGpuCallable *self)
{
  g_clear_pointer (&self->replays, fb_replays_free);
  g_clear_pointer (&self->layout, fb_call_layout_free);
  fb_saved_plan_free (self->saved);
  if (self->preparation)
    cuEventDestroy (self->preparation);
  if (self->faults)
    cuMemFreeHost ((void *)self->faults);
  g_free (self->bases);
  g_free (self);
}

#include "gpu/tune/trial.h"

#include "gpu/reference/tensors.h"
#include "gpu/reference/trial-data.h"

#define RACE_BUDGET_US 20000

typedef struct {
  GBytes *memory;
  CUdeviceptr start;
  gint64 size;
} Buffer;

/* An engine that strays by a row or two of its tensor is then found wrong, and does not fault. */
static gint64
guard_bytes (gint64 size)
{
  return CLAMP (fb_round_up (size / 16, 4096), 4096, 1 << 20);
}

struct FbTrial {
  FbGpu *gpu;
  const FbProgram *program;
  guint n_inputs, n_buffers;
  Buffer *buffers; /* the inputs, the results and the workspace */
  CUdeviceptr *addresses;
  FbExpected *expected;
  FbCandidate *candidate;
};

static gboolean
poison (FbTrial *t, const Buffer *buffer, GError **error)
{
  return FB_CUDA (cuMemsetD8Async (fb_address (buffer->memory), FB_POISON,
                                   g_bytes_get_size (buffer->memory), t->gpu->stream),
                  error);
}

/* The start is aligned to @alignment and, if that is under 16, to no more. */
static gboolean
allocate (FbTrial *t, guint i, gint64 size, int alignment, GError **error)
{
  Buffer *buffer = &t->buffers[i];

  g_bytes_unref (buffer->memory);
  buffer->memory = fb_gpu_alloc (t->gpu, size + 2 * guard_bytes (size), error);
  buffer->size = size;
  t->addresses[i] = buffer->start =
    fb_address (buffer->memory) + guard_bytes (size) + alignment % 16;
  return buffer->memory && poison (t, buffer, error);
}

gint64
fb_trial_size (const FbProgram *program)
{
  gint64 size = 0;

  FB_EACH (FbValue, input, program->inputs)
    size += fb_type_span (&input->type);
  FB_EACH (FbResult, result, program->results)
    size += fb_type_span (&result->value->type);
  return size;
}

FbTrial *
fb_trial_new (FbGpu *gpu, const FbProgram *program, GError **error)
{
  FB_GPU_LOCK (gpu);
  g_autoptr (FbTrial) t = g_new0 (FbTrial, 1);

  t->gpu = gpu;
  t->program = program;
  t->n_inputs = program->inputs->len;
  t->n_buffers = t->n_inputs + program->results->len + 1;
  t->buffers = g_new0 (Buffer, t->n_buffers);
  t->addresses = g_new0 (CUdeviceptr, t->n_buffers);
  for (guint i = 0; i < t->n_inputs; i++) {
    const FbValue *input = program->inputs->pdata[i];
    g_auto (FbFill) fill = { 0 };

    fb_trial_fill (program, input, &fill);
    if (!allocate (t, i, fb_type_span (&input->type), input->prim->alignment, error)
        || !fb_gpu_fill (gpu, &fill, &input->type, t->addresses[i], error))
      return NULL;
  }
  for (guint i = 0; i < program->results->len; i++)
    if (!allocate (t, t->n_inputs + i, fb_type_span (&fb_program_result (program, i)->type), 16,
                   error))
      return NULL;
  t->expected = fb_expected_new (gpu, program, t->addresses, error);
  return t->expected && fb_gpu_wait (gpu, error) ? g_steal_pointer (&t) : NULL;
}

void
fb_trial_free (FbTrial *t)
{
  for (guint i = 0; i < t->n_buffers; i++)
    g_bytes_unref (t->buffers[i].memory);
  g_clear_pointer (&t->expected, fb_expected_free);
  g_free (t->buffers);
  g_free (t->addresses);
  g_free (t);
}

static gboolean
check_guards (FbTrial *t, FbVerdict *verdict, GError **error)
{
  g_autoptr (GBytes) tally = fb_mismatch_new (t->gpu, error);
  CUdeviceptr address = fb_address (tally);
  FbMismatch mismatch;

  for (guint i = 0; tally && i < 2 * t->n_buffers; i++) {
    const Buffer *buffer = &t->buffers[i / 2];
    gint64 count = guard_bytes (buffer->size) - 16;
    CUdeviceptr band = i % 2 ? buffer->start + buffer->size : buffer->start - count;

    if (!fb_plain_launch (t->gpu, FB_PLAIN_DATA, "guard", count,
                          (void *[]){ &band, &count, &address }, error))
      return FALSE;
  }
  if (!tally || !fb_gpu_read (t->gpu, &mismatch, address, sizeof mismatch, error))
    return FALSE;
  if (mismatch.trampled) {
    fb_verdict_clear (verdict);
    verdict->fault = g_strdup_printf ("it wrote %llu bytes outside its buffers", mismatch.trampled);
    verdict->error = INFINITY;
  }
  return TRUE;
}

static gboolean
launch (gpointer data, GError **error)
{
  FbTrial *t = data;
  FbLaunch where = { t->addresses, t->addresses + t->n_inputs, t->addresses[t->n_buffers - 1],
                     t->gpu->stream };

  return t->candidate->klass->launch (t->candidate, &where, error);
}

static gboolean
prepare (FbTrial *t, FbCandidate *candidate, GError **error)
{
  t->candidate = candidate;
  return allocate (t, t->n_buffers - 1, candidate->workspace, 16, error);
}

gboolean
fb_trial_verify (FbTrial *t, FbCandidate *candidate, FbVerdict *verdict, GError **error)
{
  FB_GPU_LOCK (t->gpu);
  g_autoptr (GError) refusal = NULL;

  for (guint i = t->n_inputs; i < t->n_buffers - 1; i++)
    if (!poison (t, &t->buffers[i], error))
      return FALSE;
  if (!prepare (t, candidate, error))
    return FALSE;
  /* A library may report a fault of the GPU as its own failure, so the driver has the first word.
   */
  launch (t, &refusal);
  if (!fb_gpu_wait (t->gpu, error))
    return FALSE;
  if (refusal) {
    g_propagate_error (error, g_steal_pointer (&refusal));
    return FALSE;
  }
  return fb_compare_trial_results (t->gpu, t->program, t->addresses + t->n_inputs, t->expected,
                                   verdict, error)
         && check_guards (t, verdict, error);
}

gboolean
fb_trial_time (FbTrial *t, FbCandidate *candidate, int runs, FbTime *time, GError **error)
{
  FB_GPU_LOCK (t->gpu);

  return prepare (t, candidate, error)
         && fb_time (t->gpu, launch, t, runs, RACE_BUDGET_US, time, error);
}

FbTensor *
fb_trial_found (FbTrial *t, guint result)
{
  const Buffer *buffer = &t->buffers[t->n_inputs + result];

  return fb_tensor_wrap (&fb_program_result (t->program, result)->type,
                         (gconstpointer)buffer->start, buffer->memory);
}

static gboolean
keep_whole (const FbPlainTensor *part, int axis, gint64 first, GBytes *memory, gpointer data,
            GError **error)
{
  FbTensor **kept = data;
  FbType type = fb_plain_type (part);

  if (*kept)
    return fb_fail (error, FB_ERROR_NO_MEMORY,
                    "the reference's result is too large to be shown. Make a dimension smaller");
  *kept = fb_tensor_wrap (&type, part->data, memory);
  return TRUE;
}

FbTensor *
fb_trial_expected (FbTrial *t, guint result, GError **error)
{
  g_autoptr (FbTensor) whole = NULL;

  return fb_expected_visit (t->expected, result, keep_whole, &whole, error)
           ? g_steal_pointer (&whole)
           : NULL;
}

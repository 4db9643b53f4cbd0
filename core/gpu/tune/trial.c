#include "gpu/tune/trial.h"

#include "base/text.h"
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

void
fb_verdict_clear (FbVerdict *verdict)
{
  g_clear_pointer (&verdict->fault, g_free);
}

static FbType
stored_type (const FbPlainTensor *t)
{
  FbType type = { t->dtype, t->rank };

  memcpy (type.shape, t->shape, sizeof type.shape);
  memcpy (type.strides, t->strides, sizeof type.strides);
  return type;
}

static char *
format_cell (FbGpu *gpu, const FbType *type, CUdeviceptr data, gint64 position)
{
  FbType one = FB_TYPE (type->dtype, 1);
  g_autoptr (FbTensor) cell = fb_gpu_download (
    gpu, &one, data + fb_type_offset (type, position) * fb_dtype_size (type->dtype), NULL);

  return cell ? fb_format_real (fb_tensor_get (cell, 0), type->dtype == FB_F64 ? 15 : 7)
              : g_strdup ("?");
}

static char *
describe (FbGpu *gpu, const FbType *type, CUdeviceptr data, const FbPlainTensor *expected,
          const FbMismatch *mismatch)
{
  gint64 position = (gint64)(mismatch->worst & ((1ULL << 40) - 1));
  FbType wide = stored_type (expected), place = { .rank = type->rank };
  gboolean is_unwritten = mismatch->unwritten * 2 > mismatch->wrong;
  g_autofree char *wrong = fb_format_count ((gint64)mismatch->wrong),
                  *all = fb_format_count (fb_type_count (type));
  g_autofree char *found = format_cell (gpu, type, data, position), *index = NULL;
  g_autofree char *right = format_cell (gpu, &wide, (CUdeviceptr)expected->data, position);

  fb_type_unravel (type, position, place.shape);
  index = fb_type_format_shape (&place);
  if (is_unwritten)
    return g_strdup_printf ("%s of %s cells were never written, such as %s", wrong, all, index);
  return g_strdup_printf ("%s of %s cells are wrong: %s is %s, and should be %s", wrong, all, index,
                          found, right);
}

static GBytes *
new_tally (FbGpu *gpu, GError **error)
{
  g_autoptr (GBytes) tally = fb_gpu_alloc (gpu, sizeof (FbMismatch), error);

  return tally
             && FB_CUDA (cuMemsetD8Async (fb_address (tally), 0, sizeof (FbMismatch), gpu->stream),
                         error)
           ? g_steal_pointer (&tally)
           : NULL;
}

gboolean
fb_compare_results (FbGpu *gpu, const FbProgram *program, const CUdeviceptr *results,
                    const FbExpected *expected, FbVerdict *verdict, GError **error)
{
  FB_GPU_LOCK (gpu);

  for (guint i = 0; i < program->results->len; i++) {
    const FbType *type = &fb_program_result (program, i)->type;
    FbPlainTensor found = fb_plain_tensor (type, results[i]), right = expected->results[i];
    g_autoptr (GBytes) tally = new_tally (gpu, error);
    CUdeviceptr address = fb_address (tally);
    gint64 count = fb_type_count (type);
    int size = fb_dtype_size (type->dtype);
    FbMismatch mismatch;
    double worst;

    fb_plain_merge ((FbPlainTensor *[]){ &found, &right }, 2);
    if (!tally
        || !fb_plain_launch (gpu, FB_PLAIN_DATA, "compare", count,
                             (void *[]){ &found, &right, &count, &size, &address }, error)
        || !fb_gpu_read (gpu, &mismatch, address, sizeof mismatch, error))
      return FALSE;
    worst = fb_f32_from_bits (mismatch.worst >> 40 << 7);
    if (worst > verdict->error || (mismatch.wrong && !verdict->fault)) {
      verdict->error = worst;
      verdict->result = i;
      fb_verdict_clear (verdict);
      verdict->fault =
        mismatch.wrong ? describe (gpu, type, results[i], &expected->results[i], &mismatch) : NULL;
    }
  }
  return TRUE;
}

static gboolean
check_guards (FbTrial *t, FbVerdict *verdict, GError **error)
{
  g_autoptr (GBytes) tally = new_tally (t->gpu, error);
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
  return fb_compare_results (t->gpu, t->program, t->addresses + t->n_inputs, t->expected, verdict,
                             error)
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

FbTensor *
fb_trial_expected (FbTrial *t, guint result)
{
  FbType wide = stored_type (&t->expected->results[result]);

  return fb_tensor_wrap (&wide, t->expected->results[result].data, t->expected->memory);
}

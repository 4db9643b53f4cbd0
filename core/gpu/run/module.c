/* The GPU back end as the worker sees it. */
#include "base/json.h"
#include "gpu/reference/tensors.h"
#include "gpu/run/run.h"
#include "gpu/run/runner.h"
#include "gpu/tune/peaks.h"
#include "gpu/tune/trial.h"

#include <nvrtc.h>

typedef struct {
  FbBackend backend;
  FbGpu *gpu;
  FbCudnn *cudnn;
  FbTuner *tuner;
  FbInputs *inputs; /* NULL for a profile */
  FbValueCache *cache;
} Backend;

static JsonObject *
describe_gpu (const FbGpu *gpu)
{
  JsonObject *json = fb_json_object (
    "kind", fb_json_string ("cuda"), "name", fb_json_string (gpu->name), "cudnn",
    fb_json_take_string (fb_cudnn_version ()), "arch",
    fb_json_take_string (g_strdup_printf ("sm_%d", gpu->arch)), "memory", fb_json_int (gpu->memory),
    "profile", gpu->profile ? fb_json_bool (TRUE) : NULL, NULL);
  CUuuid uuid;

  fb_gpu_write_rates (gpu, json);
  if (!gpu->profile && cuDeviceGetUuid_v2 (&uuid, gpu->device) == CUDA_SUCCESS)
    fb_json_set (json, "uuid",
                 fb_json_take_string (g_base64_encode ((guchar *)uuid.bytes, sizeof uuid.bytes)));
  return json;
}

static JsonObject *
describe (FbBackend *backend)
{
  return describe_gpu (((Backend *)backend)->gpu);
}

static gboolean
run (FbBackend *backend, const FbRequest *request, GError **error)
{
  Backend *self = (Backend *)backend;
  g_autoptr (GError) failure = NULL;

  fb_gpu_enter (self->gpu);
  fb_tuner_begin (self->tuner, request);
  fb_gpu_run (self->tuner, self->inputs, self->cache, &failure);
  if (self->inputs) {
    FB_GPU_LOCK (self->gpu);

    /* Whatever else was reported, a lost context is what the worker must hear. Trials stay open. */
    if (!fb_gpu_wait (self->gpu, error))
      return FALSE;
    fb_gpu_give_back (self->gpu);
  }
  fb_tuner_end (self->tuner);
  if (!failure)
    return TRUE;
  g_propagate_error (error, g_steal_pointer (&failure));
  return FALSE;
}

static gboolean
reproduce (FbBackend *backend, const FbRequest *request, const char *group, const char *id,
           FbTensor **found, FbTensor **expected, GError **error)
{
  Backend *self = (Backend *)backend;
  g_autofree char *written = g_strconcat (group, FB_AS_WRITTEN, NULL);
  FbTuning *tuning = request->engines == FB_ENGINES_AS_WRITTEN
                       ? g_hash_table_lookup (self->tuner->tunings, written)
                       : NULL;
  g_autoptr (FbTrial) trial = NULL, fresh = NULL;
  g_auto (FbVerdict) verdict = { 0 };
  FbCandidate *candidate;

  tuning = tuning ? tuning : g_hash_table_lookup (self->tuner->tunings, group);
  candidate = tuning ? fb_tuning_find (tuning, id) : NULL;
  if (!candidate || !self->inputs
      || (candidate->state != FB_CANDIDATE_OK && candidate->state != FB_CANDIDATE_WRONG))
    return fb_fail (error, FB_ERROR_INVALID,
                    "%s has not run on this worker; run the graph again first", id);

  fb_gpu_enter (self->gpu);
  fb_tuner_begin (self->tuner, request);
  tuning->last_used = self->tuner->n_requests;
  fb_builders_add (self->tuner->builders, tuning, candidate, TRUE);
  if (fb_builders_wait (self->tuner->builders, candidate, error)
      && (candidate->is_built
          || fb_fail (error, FB_ERROR_INVALID, "%s no longer builds: %s", id, candidate->why)))
    trial = fb_trial_new (self->gpu, tuning->program, error);
  fb_tuner_end (self->tuner);
  if (!trial || !fb_trial_verify (trial, candidate, &verdict, error))
    return FALSE;
  self->tuner->is_memory_suspect |= verdict.fault != NULL;
  /* A wrong candidate may have written over its trial's reference, so that comes from a new one. */
  fresh = fb_trial_new (self->gpu, tuning->program, error);
  if (!fresh || !(*expected = fb_trial_expected (fresh, verdict.result, error)))
    return FALSE;
  *found = fb_trial_found (trial, verdict.result);
  return TRUE;
}

static FbTensor *
download (FbBackend *backend, const FbTensor *tensor, GError **error)
{
  return fb_gpu_download_view (((Backend *)backend)->gpu, tensor, error);
}

static gboolean
summarise (FbBackend *backend, const FbTensor *tensor, FbStats *stats, FbHistogram *histogram,
           GError **error)
{
  return fb_gpu_summarise (((Backend *)backend)->gpu, tensor, stats, histogram, error);
}

static gboolean
shrink (FbBackend *backend, const FbTensor *tensor, gint64 block_rows, gint64 block_columns,
        float *pixels, GError **error)
{
  return fb_gpu_shrink (((Backend *)backend)->gpu, tensor, block_rows, block_columns, pixels,
                        error);
}

static void
backend_free (FbBackend *backend)
{
  Backend *self = (Backend *)backend;

  fb_gpu_enter (self->gpu);
  fb_tuner_free (self->tuner);
  g_clear_pointer (&self->inputs, fb_inputs_free);
  fb_value_cache_free (self->cache);
  fb_cudnn_free (self->cudnn);
  fb_gpu_free (self->gpu);
  g_free (self);
}

/* Takes @gpu, which is NULL if @error is set. */
static FbBackend *
backend_new (FbGpu *gpu, GError **error)
{
  FbCudnn *cudnn = gpu ? fb_cudnn_new (gpu, error) : NULL;
  Backend self = { { describe, run, reproduce, download, summarise, shrink, backend_free },
                   gpu,
                   cudnn };

  if (!cudnn) {
    g_clear_pointer (&gpu, fb_gpu_free);
    if (error && *error && (*error)->code != FB_ERROR_INVALID)
      (*error)->code = FB_ERROR_DEVICE;
    return NULL;
  }
  self.tuner = fb_tuner_new (gpu, cudnn);
  self.cache = fb_value_cache_new ();
  if (!gpu->profile) {
    self.inputs = fb_inputs_new (gpu);
    fb_measure_peaks (gpu);
  }
  return g_memdup2 (&self, sizeof self);
}

static FbBackend *
open_gpu (int ordinal, GError **error)
{
  return backend_new (fb_gpu_open (ordinal, error), error);
}

static FbBackend *
open_profile (const char *profile, GError **error)
{
  return backend_new (fb_gpu_open_profile (profile, error), error);
}

static char *
read_profile (int ordinal, GError **error)
{
  Backend *self = (Backend *)open_gpu (ordinal, error);
  g_autofree char *text = self ? fb_cudnn_read_profile (self->cudnn, error) : NULL;
  g_autoptr (JsonObject) json = text ? fb_json_parse_object (text, -1, error) : NULL;

  if (json)
    fb_gpu_write_rates (self->gpu, json);
  if (self)
    backend_free (&self->backend);
  return json ? fb_json_format_object (json, FB_JSON_PRETTY) : NULL;
}

static JsonArray *
list_devices (GError **error)
{
  JsonArray *devices;
  int count = 0;

  if (!FB_CUDA (cuInit (0), error) || !FB_CUDA (cuDeviceGetCount (&count), error))
    return NULL;
  devices = json_array_new ();
  for (int ordinal = 0; ordinal < count; ordinal++) {
    g_autoptr (FbGpu) gpu = fb_gpu_inspect (ordinal, NULL);

    if (gpu)
      json_array_add_object_element (devices, describe_gpu (gpu));
  }
  return devices;
}

static JsonObject *
versions (void)
{
  int driver = 0, major = 0, minor = 0;

  cuDriverGetVersion (&driver);
  nvrtcVersion (&major, &minor);
  return fb_json_object (
    "driver",
    driver ? fb_json_take_string (g_strdup_printf ("%d.%d", driver / 1000, driver % 1000 / 10))
           : NULL,
    "cudnn", fb_json_take_string (fb_cudnn_version ()), "nvrtc",
    fb_json_take_string (g_strdup_printf ("%d.%d", major, minor)), NULL);
}

const FbGpuModule fb_gpu_module = { list_devices, versions,     open_gpu,
                                    open_profile, read_profile, fb_gpu_runner_new };

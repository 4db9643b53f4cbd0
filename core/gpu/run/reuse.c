#include "gpu/run/reuse.h"

struct FbReuse {
  FbGpu *gpu;
  FbValueCache *cache;
  const FbPlan *plan;
  FbDigest *digests;
  gboolean *is_skipped; /* by group */
  GPtrArray *known;     /* by value: the FbTensor to restore it from, or NULL */
};

static void
free_if_known (gpointer tensor)
{
  if (tensor)
    fb_tensor_free (tensor);
}

FbReuse *
fb_reuse_new (FbGpu *gpu, FbValueCache *cache, const FbPlan *plan)
{
  FbReuse self = { gpu,
                   cache,
                   plan,
                   fb_value_cache_open (cache, plan->program),
                   g_new0 (gboolean, plan->groups->len + 1),
                   g_ptr_array_new_with_free_func (free_if_known) };

  g_ptr_array_set_size (self.known, (int)plan->program->values->len);
  return g_memdup2 (&self, sizeof self);
}

void
fb_reuse_free (FbReuse *self)
{
  g_free (self->digests);
  g_free (self->is_skipped);
  g_ptr_array_unref (self->known);
  g_free (self);
}

/* Holds on to the outputs that it finds, since the cache may drop them before their turn. */
static gboolean
find_outputs (FbReuse *self, const FbGroup *group, const gboolean *is_wanted)
{
  FB_EACH (FbValue, output, group->outputs) {
    if (!is_wanted[output->base->id])
      continue;
    self->known->pdata[output->id] =
      fb_value_cache_find (self->cache, self->digests[output->id], NULL);
    if (!self->known->pdata[output->id])
      return FALSE;
  }
  return TRUE;
}

guint
fb_reuse_skip_known (FbReuse *self)
{
  const FbPlan *plan = self->plan;
  g_autofree gboolean *is_wanted = g_new0 (gboolean, plan->program->values->len + 1);
  guint n_skipped = 0;

  FB_EACH (FbResult, result, plan->program->results)
    is_wanted[result->value->base->id] = TRUE;
  for (guint i = plan->groups->len; i-- > 0;) {
    const FbGroup *group = plan->groups->pdata[i];

    self->is_skipped[i] = !group->program || find_outputs (self, group, is_wanted);
    n_skipped += group->program && self->is_skipped[i];
    if (!self->is_skipped[i])
      FB_EACH (FbValue, input, group->inputs)
        is_wanted[input->base->id] = TRUE;
  }
  return n_skipped;
}

gboolean
fb_reuse_is_needed (const FbReuse *self, guint group)
{
  return !self->is_skipped[group];
}

static gboolean
copy (FbGpu *gpu, CUdeviceptr to, CUdeviceptr from, const FbType *type, GError **error)
{
  FB_GPU_LOCK (gpu);

  return FB_CUDA (cuMemcpyDtoDAsync (to, from, fb_type_span (type), gpu->stream), error);
}

gboolean
fb_reuse_restore (FbReuse *self, const FbGroup *group, const CUdeviceptr *results, GError **error)
{
  for (guint i = 0; i < group->outputs->len; i++) {
    const FbTensor *known = self->known->pdata[((FbValue *)group->outputs->pdata[i])->id];

    if (known && !copy (self->gpu, results[i], (CUdeviceptr)known->data, &known->type, error))
      return FALSE;
  }
  return TRUE;
}

gboolean
fb_reuse_keep (FbReuse *self, const FbGroup *group, const CUdeviceptr *results, GError **error)
{
  /* Prepared weights are as quick to make again as to copy, and would crowd out all else. */
  for (guint i = 0; !group->is_prepared && i < group->outputs->len; i++) {
    const FbValue *output = group->outputs->pdata[i];
    FbDigest digest = self->digests[output->id];
    FbTensor *kept = fb_value_cache_admit (self->cache, digest, &output->type)
                       ? fb_gpu_tensor_new (self->gpu, &output->type, NULL)
                       : NULL;

    if (!kept)
      continue;
    fb_value_cache_add (self->cache, digest, kept, 0);
    if (!copy (self->gpu, (CUdeviceptr)kept->data, results[i], &output->type, error))
      return FALSE;
  }
  return TRUE;
}

static FbDigest
name_check (const FbReuse *self, const FbGroup *group, const FbCandidate *candidate)
{
  FbDigest digest = { 0 };

  FB_EACH (FbValue, output, group->outputs)
    for (gsize i = 0; i < sizeof digest.bytes; i++)
      digest.bytes[i] += self->digests[output->id].bytes[i];
  return fb_digest_extend (fb_digest_extend (digest, group->key), candidate->id);
}

gboolean
fb_reuse_is_checked (const FbReuse *self, const FbGroup *group, const FbCandidate *candidate)
{
  return fb_value_cache_is_marked (self->cache, name_check (self, group, candidate));
}

void
fb_reuse_set_checked (FbReuse *self, const FbGroup *group, const FbCandidate *candidate,
                      gboolean has_agreed)
{
  if (has_agreed)
    fb_value_cache_mark (self->cache, name_check (self, group, candidate));
  else
    fb_value_cache_clear (self->cache);
}

static char *
name_all_checks (const FbReuse *self, FbCandidate *const *candidates)
{
  g_autoptr (GChecksum) sum = g_checksum_new (G_CHECKSUM_SHA256);

  for (guint i = 0; i < self->plan->groups->len; i++)
    if (candidates[i]) {
      FbDigest name = name_check (self, self->plan->groups->pdata[i], candidates[i]);

      g_checksum_update (sum, name.bytes, sizeof name.bytes);
    }
  return g_strdup (g_checksum_get_string (sum));
}

gboolean
fb_reuse_load_checks (FbReuse *self, FbCandidate *const *candidates)
{
  g_autofree char *name = name_all_checks (self, candidates);
  g_autoptr (GBytes) entry = fb_cache_get (self->gpu->cache, "checks", name);

  for (guint i = 0; entry && i < self->plan->groups->len; i++)
    if (candidates[i])
      fb_reuse_set_checked (self, self->plan->groups->pdata[i], candidates[i], TRUE);
  return entry != NULL;
}

void
fb_reuse_save_checks (const FbReuse *self, FbCandidate *const *candidates)
{
  g_autofree char *name = name_all_checks (self, candidates);

  for (guint i = 0; i < self->plan->groups->len; i++)
    if (candidates[i] && !fb_reuse_is_checked (self, self->plan->groups->pdata[i], candidates[i]))
      return;
  fb_cache_put (self->gpu->cache, "checks", name, "", 0);
}

#include "gpu/tune/tuning.h"
#include "gpu/tune/providers.h"

#include "base/json.h"
#include "gpu/reference/reference.h"

static const char *const state_names[] = {
  [FB_CANDIDATE_UNTRIED] = "untried", [FB_CANDIDATE_OK] = "ok",
  [FB_CANDIDATE_WRONG] = "wrong",     [FB_CANDIDATE_REFUSED] = "refused",
  [FB_CANDIDATE_CRASHED] = "crashed",
};

const char *
fb_candidate_state_name (FbCandidateState state)
{
  return state_names[state];
}

gboolean
fb_candidate_is_cudnn (const FbCandidate *candidate)
{
  return candidate->engine >= 0;
}

void
fb_candidate_reject (FbCandidate *candidate, FbCandidateState state, char *why)
{
  g_free (candidate->why);
  candidate->why = why;
  candidate->state = state;
}

static JsonObject *
load_verdicts (const FbTuning *tuning)
{
  JsonObject *verdicts = fb_cache_get_json (tuning->gpu->cache, "verdicts", tuning->key);

  return verdicts ? verdicts : json_object_new ();
}

static void
recall (const FbTuning *tuning, GPtrArray *candidates)
{
  g_autoptr (JsonObject) verdicts = load_verdicts (tuning);

  FB_EACH (FbCandidate, candidate, candidates) {
    JsonObject *verdict = fb_json_get_object (verdicts, candidate->id);

    for (guint state = 0; verdict && state < G_N_ELEMENTS (state_names); state++)
      if (g_str_equal (state_names[state], fb_json_get_string (verdict, "state", "")))
        fb_candidate_reject (candidate, state,
                             g_strdup (fb_json_get_string (verdict, "why", NULL)));
    candidate->time_us = fb_json_get_real (verdict, "time_us", 0);
    candidate->error = fb_json_get_real (verdict, "error", 0);
    candidate->is_raced = fb_json_get_bool (verdict, "raced", FALSE);
    candidate->workspace = fb_json_get_int (verdict, "workspace", candidate->workspace);
  }
}

void
fb_tuning_save (const FbTuning *tuning)
{
  g_autoptr (JsonObject) verdicts = load_verdicts (tuning);

  /* A refusal may come from what this process lacks, a library or memory, so the next one asks
   * again. */
  FB_EACH (FbCandidate, c, tuning->candidates)
    if (c->state != FB_CANDIDATE_UNTRIED && c->state != FB_CANDIDATE_REFUSED)
      json_object_set_object_member (
        verdicts, c->id,
        fb_json_object ("state", fb_json_string (state_names[c->state]), "why",
                        fb_json_string (c->why), "time_us", fb_json_real (c->time_us), "error",
                        fb_json_real (c->error), "raced", fb_json_bool (c->is_raced), "workspace",
                        fb_json_int (c->workspace), NULL));
  fb_cache_put_json (tuning->gpu->cache, "verdicts", tuning->key, verdicts);
}

FbTuning *
fb_tuning_new (FbGpu *gpu, const char *key, const FbProgram *program)
{
  FbTuning *tuning = g_new0 (FbTuning, 1);

  tuning->gpu = gpu;
  tuning->key = g_strdup (key);
  tuning->program = fb_program_ref (program);
  tuning->candidates = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_candidate_free);
  fb_propose_reference (gpu, program, tuning->candidates);
  recall (tuning, tuning->candidates);
  return tuning;
}

void
fb_tuning_free (FbTuning *tuning)
{
  g_ptr_array_unref (tuning->candidates);
  fb_program_free (tuning->program);
  g_free (tuning->key);
  g_free (tuning->refusal);
  g_free (tuning->unchecked);
  g_free (tuning);
}

void
fb_tuning_admit (FbTuning *tuning, GPtrArray *engines, const GError *refusal)
{
  tuning->is_asked = TRUE;
  tuning->refusal = refusal ? g_strdup (refusal->message) : NULL;
  recall (tuning, engines);
  for (guint i = 0; i < engines->len; i++)
    g_ptr_array_insert (tuning->candidates, (int)i, engines->pdata[i]);
}

void
fb_tuning_add_kernels (FbTuning *tuning)
{
  g_autoptr (GPtrArray) kernels = g_ptr_array_new ();

  if (tuning->has_kernels)
    return;
  tuning->has_kernels = TRUE;
  fb_propose_kernels (tuning->gpu, tuning->program, kernels);
  recall (tuning, kernels);
  FB_EACH (FbCandidate, candidate, kernels)
    if (fb_tuning_find (tuning, candidate->id))
      fb_candidate_free (candidate);
    else
      g_ptr_array_insert (tuning->candidates, (int)tuning->candidates->len - 1, candidate);
}

static gboolean
has_failed (const FbCandidate *candidate)
{
  return candidate->state > FB_CANDIDATE_OK;
}

gboolean
fb_tuning_has_cudnn (const FbTuning *tuning, GError **error)
{
  const FbCandidate *worst = NULL;

  FB_EACH (FbCandidate, candidate, tuning->candidates) {
    if (!fb_candidate_is_cudnn (candidate))
      continue;
    if (!has_failed (candidate) && !candidate->is_unsafe)
      return TRUE;
    if (!worst
        || (worst->state == FB_CANDIDATE_REFUSED && candidate->state != FB_CANDIDATE_REFUSED))
      worst = candidate;
  }
  if (!worst)
    return fb_fail (error, FB_ERROR_REFUSED, "%s",
                    tuning->refusal ? tuning->refusal : "cuDNN has no engine for it");
  return fb_fail (error, FB_ERROR_REFUSED, "cuDNN accepts it, but %s. With %s, %s",
                  worst->state == FB_CANDIDATE_REFUSED ? "none of its engines can be used"
                                                       : "none of its engines computes it rightly",
                  worst->id, worst->why);
}

FbCandidate *
fb_tuning_find (const FbTuning *tuning, const char *id)
{
  FB_EACH (FbCandidate, candidate, tuning->candidates)
    if (g_strcmp0 (candidate->id, id) == 0)
      return candidate;
  return NULL;
}

GPtrArray *
fb_tuning_eligible (const FbTuning *tuning, const FbFilter *filter)
{
  GPtrArray *eligible = g_ptr_array_new ();
  FbCandidate *pinned = fb_tuning_find (tuning, filter->pin);

  if (pinned && !has_failed (pinned)) {
    g_ptr_array_add (eligible, pinned);
    return eligible;
  }
  FB_EACH (FbCandidate, candidate, tuning->candidates) {
    if (!(fb_candidate_is_cudnn (candidate) ? filter->cudnn : filter->others)
        || (filter->reference_alone && !g_str_equal (candidate->id, FB_REFERENCE_ID)))
      continue;
    if (filter->first_pick && candidate->state != FB_CANDIDATE_REFUSED) {
      if (candidate->state != FB_CANDIDATE_CRASHED)
        g_ptr_array_add (eligible, candidate);
      break;
    }
    if (!has_failed (candidate) && !candidate->is_unsafe
        && (!eligible->len || !g_str_equal (candidate->id, FB_REFERENCE_ID)))
      g_ptr_array_add (eligible, candidate);
  }
  return eligible;
}

FbCandidate *
fb_tuning_best (const FbTuning *tuning, const FbFilter *filter)
{
  g_autoptr (GPtrArray) eligible = fb_tuning_eligible (tuning, filter);
  FbCandidate *best = NULL;

  FB_EACH (FbCandidate, candidate, eligible)
    if (candidate->state != FB_CANDIDATE_UNTRIED && (!best || candidate->time_us < best->time_us))
      best = candidate;
  return best || !tuning->unchecked || !eligible->len ? best : eligible->pdata[0];
}

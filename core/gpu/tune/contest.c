#include "gpu/tune/contest.h"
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
load_verdicts (const FbContest *contest)
{
  g_autoptr (GBytes) text = fb_cache_get (contest->gpu->cache, "verdicts", contest->key);
  JsonObject *verdicts =
    text ? fb_json_parse_object (g_bytes_get_data (text, NULL), -1, NULL) : NULL;

  return verdicts ? verdicts : json_object_new ();
}

static void
recall (const FbContest *contest, GPtrArray *candidates)
{
  g_autoptr (JsonObject) verdicts = load_verdicts (contest);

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
fb_contest_save (const FbContest *contest)
{
  g_autoptr (JsonObject) verdicts = load_verdicts (contest);
  g_autofree char *text = NULL;

  /* A refusal may come from what this process lacks, a library or memory, so the next one asks
   * again. */
  FB_EACH (FbCandidate, c, contest->candidates)
    if (c->state != FB_CANDIDATE_UNTRIED && c->state != FB_CANDIDATE_REFUSED)
      json_object_set_object_member (
        verdicts, c->id,
        fb_json_object ("state", fb_json_string (state_names[c->state]), "why",
                        fb_json_string (c->why), "time_us", fb_json_real (c->time_us), "error",
                        fb_json_real (c->error), "raced", fb_json_bool (c->is_raced), "workspace",
                        fb_json_int (c->workspace), NULL));
  text = fb_json_format_object (verdicts, FB_JSON_LINE);
  fb_cache_put (contest->gpu->cache, "verdicts", contest->key, text, strlen (text));
}

FbContest *
fb_contest_new (FbGpu *gpu, const char *key, const FbProgram *program)
{
  FbContest *contest = g_new0 (FbContest, 1);

  contest->gpu = gpu;
  contest->key = g_strdup (key);
  contest->program = fb_program_ref (program);
  contest->candidates = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_candidate_free);
  fb_propose_reference (gpu, program, contest->candidates);
  recall (contest, contest->candidates);
  return contest;
}

void
fb_contest_free (FbContest *contest)
{
  g_ptr_array_unref (contest->candidates);
  fb_program_free (contest->program);
  g_free (contest->key);
  g_free (contest->refusal);
  g_free (contest->unchecked);
  g_free (contest);
}

void
fb_contest_admit (FbContest *contest, GPtrArray *engines, const GError *refusal)
{
  contest->is_asked = TRUE;
  contest->refusal = refusal ? g_strdup (refusal->message) : NULL;
  recall (contest, engines);
  for (guint i = 0; i < engines->len; i++)
    g_ptr_array_insert (contest->candidates, (int)i, engines->pdata[i]);
}

void
fb_contest_add_kernels (FbContest *contest)
{
  g_autoptr (GPtrArray) kernels = g_ptr_array_new ();

  if (contest->has_kernels)
    return;
  contest->has_kernels = TRUE;
  fb_propose_kernels (contest->gpu, contest->program, kernels);
  recall (contest, kernels);
  FB_EACH (FbCandidate, candidate, kernels)
    if (fb_contest_find (contest, candidate->id))
      fb_candidate_free (candidate);
    else
      g_ptr_array_insert (contest->candidates, (int)contest->candidates->len - 1, candidate);
}

static gboolean
has_failed (const FbCandidate *candidate)
{
  return candidate->state > FB_CANDIDATE_OK;
}

gboolean
fb_contest_has_cudnn (const FbContest *contest, GError **error)
{
  const FbCandidate *worst = NULL;

  FB_EACH (FbCandidate, candidate, contest->candidates) {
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
                    contest->refusal ? contest->refusal : "cuDNN has no engine for it");
  return fb_fail (error, FB_ERROR_REFUSED, "cuDNN accepts it, but %s. With %s, %s",
                  worst->state == FB_CANDIDATE_REFUSED ? "none of its engines can be used"
                                                       : "none of its engines computes it rightly",
                  worst->id, worst->why);
}

FbCandidate *
fb_contest_find (const FbContest *contest, const char *id)
{
  FB_EACH (FbCandidate, candidate, contest->candidates)
    if (g_strcmp0 (candidate->id, id) == 0)
      return candidate;
  return NULL;
}

GPtrArray *
fb_contest_entrants (const FbContest *contest, const FbField *field)
{
  GPtrArray *entrants = g_ptr_array_new ();
  FbCandidate *pinned = fb_contest_find (contest, field->pin);

  if (pinned && !has_failed (pinned)) {
    g_ptr_array_add (entrants, pinned);
    return entrants;
  }
  FB_EACH (FbCandidate, candidate, contest->candidates) {
    if (!(fb_candidate_is_cudnn (candidate) ? field->cudnn : field->others))
      continue;
    if (field->first_pick && candidate->state != FB_CANDIDATE_REFUSED) {
      if (candidate->state != FB_CANDIDATE_CRASHED)
        g_ptr_array_add (entrants, candidate);
      break;
    }
    if (!has_failed (candidate) && !candidate->is_unsafe
        && (!entrants->len || !g_str_equal (candidate->id, FB_REFERENCE_ID)))
      g_ptr_array_add (entrants, candidate);
  }
  return entrants;
}

FbCandidate *
fb_contest_winner (const FbContest *contest, const FbField *field)
{
  g_autoptr (GPtrArray) entrants = fb_contest_entrants (contest, field);
  FbCandidate *best = NULL;

  FB_EACH (FbCandidate, candidate, entrants)
    if (candidate->state != FB_CANDIDATE_UNTRIED && (!best || candidate->time_us < best->time_us))
      best = candidate;
  return best || !contest->unchecked || !entrants->len ? best : entrants->pdata[0];
}

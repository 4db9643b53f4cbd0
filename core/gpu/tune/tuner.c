#include "gpu/tune/tuner.h"

#include "gpu/tune/trial.h"

#define MAX_TUNINGS 512
#define MAX_ANSWERS 4096
#define FIRST_RUNS 5
#define FINAL_RUNS 25
/* What takes longer than this is timed once only. Finalists would reach the card's power limit, and
 * each be timed at a lower clock than the one before. */
#define LONGEST_FINALIST_US 500

FbTuner *
fb_tuner_new (FbGpu *gpu, FbCudnn *cudnn)
{
  FbTuner *tuner = g_new0 (FbTuner, 1);

  tuner->gpu = gpu;
  tuner->cudnn = cudnn;
  tuner->builders = fb_builders_new (gpu);
  tuner->tunings =
    g_hash_table_new_full (g_str_hash, g_str_equal, NULL, (GDestroyNotify)fb_tuning_free);
  tuner->answers = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  if (!gpu->profile)
    fb_builders_warm_up (tuner->builders);
  return tuner;
}

void
fb_tuner_free (FbTuner *tuner)
{
  fb_builders_free (tuner->builders);
  g_hash_table_unref (tuner->tunings);
  g_hash_table_unref (tuner->answers);
  g_free (tuner);
}

void
fb_tuner_begin (FbTuner *tuner, const FbRequest *request)
{
  tuner->request = request;
  tuner->n_requests++;
  tuner->has_met_crash = FALSE;
  fb_builders_serve (tuner->builders, request);
}

static int
oldest_first (gconstpointer a, gconstpointer b)
{
  guint64 x = ((const FbTuning *)a)->last_used, y = ((const FbTuning *)b)->last_used;

  return (x > y) - (x < y);
}

void
fb_tuner_end (FbTuner *tuner)
{
  g_autoptr (GList) tunings = g_list_sort (g_hash_table_get_values (tuner->tunings), oldest_first);

  fb_builders_serve (tuner->builders, NULL);
  tuner->request = NULL;
  if (g_hash_table_size (tuner->answers) > MAX_ANSWERS)
    g_hash_table_remove_all (tuner->answers);
  for (GList *item = tunings; item; item = item->next) {
    FbTuning *tuning = item->data;
    gboolean is_needed =
      tuning->last_used == tuner->n_requests || g_hash_table_size (tuner->tunings) <= MAX_TUNINGS;

    g_clear_pointer (&tuning->unchecked, g_free);
    FB_EACH (FbCandidate, candidate, tuning->candidates)
      is_needed = is_needed || fb_builders_hold (tuner->builders, candidate);
    if (!is_needed)
      g_hash_table_remove (tuner->tunings, tuning->key);
  }
}

static gboolean
is_listed (const char *const *trials, const FbTuning *tuning, const FbCandidate *candidate)
{
  g_autofree char *name = trials && *trials ? fb_trial_name (tuning, candidate) : NULL;

  return name && g_strv_contains (trials, name);
}

static void
mark_trial (const FbTuner *tuner, const char *name, gboolean is_open)
{
  if (tuner->request->trial)
    tuner->request->trial (name, is_open, tuner->request->data);
}

gboolean
fb_tuner_ask (FbTuner *tuner, const FbProgram *program, const FbProgram *form,
              GPtrArray *candidates, GError **error)
{
  const char *const *banned = tuner->request->banned, *const *suspects = tuner->request->suspects;
  g_autofree char *text = fb_program_format (form);
  g_autofree char *digest = g_compute_checksum_for_string (G_CHECKSUM_MD5, text, -1);
  g_autofree char *name = g_strconcat (digest, "/heuristics", NULL);
  g_autoptr (GBytes) crash = NULL;
  gboolean is_banned = banned && g_strv_contains (banned, name);
  char *answer = candidates ? NULL : g_hash_table_lookup (tuner->answers, name);

  if (is_banned)
    fb_cache_put (tuner->gpu->cache, "crash", name, "", 0);
  if (is_banned || (crash = fb_cache_get (tuner->gpu->cache, "crash", name))) {
    tuner->has_met_crash = TRUE;
    return fb_fail (error, FB_ERROR_REFUSED,
                    "cuDNN crashes when it is asked for an engine for this");
  }
  if (!answer) {
    g_autoptr (GError) refusal = NULL;

    if (suspects && g_strv_contains (suspects, name))
      fb_builders_wait (tuner->builders, NULL, NULL);
    mark_trial (tuner, name, TRUE);
    fb_cudnn_propose (tuner->cudnn, program, form, candidates, &refusal);
    mark_trial (tuner, name, FALSE);
    answer = g_strdup (refusal ? refusal->message : "");
    g_hash_table_insert (tuner->answers, g_strdup (name), answer);
  }
  return !*answer || fb_fail (error, FB_ERROR_REFUSED, "%s", answer);
}

/* Gives the untried settings of @culprit's engine its state. */
static void
reject_other_knobs (FbTuning *tuning, const FbCandidate *culprit, const char *deed)
{
  FB_EACH (FbCandidate, other, tuning->candidates)
    if (fb_candidate_is_cudnn (other) && other->engine == culprit->engine
        && other->state == FB_CANDIDATE_UNTRIED)
      fb_candidate_reject (
        other, culprit->state,
        g_strdup_printf ("it was not tried, since its engine %s as %s", deed, culprit->id));
}

/* An engine that faults with one setting of its knobs does with the others too, and each would cost
 * two restarts to find out. */
static void
ban (FbTuning *tuning, FbCandidate *culprit)
{
  fb_candidate_reject (culprit, FB_CANDIDATE_CRASHED,
                       g_strdup ("the worker crashed twice, the second time with this alone"));
  reject_other_knobs (tuning, culprit, "crashed");
  fb_tuning_save (tuning);
}

FbTuning *
fb_tuner_tuning (FbTuner *tuner, const FbGroup *group, const char *variant, FbInvite invite)
{
  g_autofree char *key = g_strconcat (group->key, variant, NULL);
  FbTuning *tuning = g_hash_table_lookup (tuner->tunings, key);

  if (!tuning) {
    tuning = fb_tuning_new (tuner->gpu, key, group->program);
    g_hash_table_insert (tuner->tunings, tuning->key, tuning);
  }
  tuning->last_used = tuner->n_requests;
  if (invite == FB_INVITE_KERNELS) {
    fb_tuning_add_kernels (tuning);
  } else if (!tuning->is_asked) {
    g_autoptr (GPtrArray) engines = g_ptr_array_new ();
    g_autoptr (GError) refusal = NULL;

    fb_tuner_ask (tuner, tuning->program, group->cudnn, engines, &refusal);
    fb_tuning_admit (tuning, engines, refusal);
  }
  FB_EACH (FbCandidate, candidate, tuning->candidates)
    if (candidate->state != FB_CANDIDATE_CRASHED
        && is_listed (tuner->request->banned, tuning, candidate))
      ban (tuning, candidate);
  return tuning;
}

static void
queue (FbTuner *tuner, const GArray *choices, gboolean race, guint batch, gboolean is_urgent)
{
  for (guint i = 0; i < choices->len; i++) {
    const FbChoice *choice = &g_array_index (choices, FbChoice, i);
    g_autoptr (GPtrArray) wanted = fb_choice_list_untried (choice, race, batch);
    FbCandidate *best = fb_tuning_best (choice->tuning, &choice->filter);

    if (best)
      g_ptr_array_add (wanted, best);
    FB_EACH (FbCandidate, candidate, wanted)
      if (!is_listed (tuner->request->suspects, choice->tuning, candidate))
        fb_builders_add (tuner->builders, choice->tuning, candidate, is_urgent);
  }
}

void
fb_tuner_prefetch (FbTuner *tuner, const GArray *choices, gboolean race)
{
  queue (tuner, choices, race, 1, !race);
}

/* A suspect is built with nothing else going on, so that a second crash is its own. */
static gboolean
build (FbTuner *tuner, FbTuning *tuning, FbCandidate *candidate, GError **error)
{
  if (is_listed (tuner->request->suspects, tuning, candidate)
      && !fb_builders_wait (tuner->builders, NULL, error))
    return FALSE;
  fb_builders_add (tuner->builders, tuning, candidate, TRUE);
  return fb_builders_wait (tuner->builders, candidate, error);
}

static gboolean
is_pointwise (const FbProgram *program)
{
  FB_EACH (FbPrim, prim, program->prims)
    if (!fb_prim_is_source (prim) && !fb_prim_is_map (prim))
      return FALSE;
  return TRUE;
}

/* A wrong result counts once it has come twice, the second time on fresh data that no other
 * candidate can have damaged. */
static gboolean
judge (FbTuner *tuner, FbTrial **trial, FbTuning *tuning, FbCandidate *candidate, GError **error)
{
  gboolean is_final = candidate->state == FB_CANDIDATE_OK;
  g_auto (FbVerdict) verdict = { 0 };
  FbTime time;

  for (int attempt = 0; attempt < 2 && (!attempt || verdict.fault); attempt++) {
    fb_verdict_clear (&verdict);
    verdict.error = 0;
    if (!*trial)
      *trial = fb_trial_new (tuning->gpu, tuning->program, error);
    if (!*trial || !fb_trial_verify (*trial, candidate, &verdict, error))
      return FALSE;
    tuner->is_memory_suspect |= verdict.fault != NULL;
    if (verdict.fault && !attempt)
      g_clear_pointer (trial, fb_trial_free);
  }
  if (!fb_trial_time (*trial, candidate, is_final ? FINAL_RUNS : FIRST_RUNS, &time, error))
    return FALSE;
  fb_candidate_reject (candidate, verdict.fault ? FB_CANDIDATE_WRONG : FB_CANDIDATE_OK,
                       g_strdup (verdict.fault ? verdict.fault : verdict.quirk));
  /* Where cuDNN's pointwise engine was seen to be wrong, it was so with all its knobs. */
  if (verdict.fault && is_pointwise (tuning->program))
    reject_other_knobs (tuning, candidate, "was wrong");
  candidate->error = verdict.error;
  candidate->time_us = time.median;
  candidate->is_raced = is_final || time.median > LONGEST_FINALIST_US;
  return TRUE;
}

static gboolean
try_candidate (FbTuner *tuner, FbTrial **trial, FbTuning *tuning, FbCandidate *candidate,
               GError **error)
{
  g_autofree char *name = fb_trial_name (tuning, candidate);
  g_autoptr (GError) failure = NULL;

  if (!build (tuner, tuning, candidate, error))
    return FALSE;
  if (!candidate->is_built || tuning->unchecked)
    return TRUE;
  mark_trial (tuner, name, TRUE);
  if (!judge (tuner, trial, tuning, candidate, &failure)) {
    /* The trial stays open, so that the fault is laid at this candidate's door. */
    if (!fb_gpu_wait (tuner->gpu, error))
      return FALSE;
    if (*trial)
      fb_candidate_reject (candidate, FB_CANDIDATE_REFUSED, g_strdup (failure->message));
    else
      tuning->unchecked = g_strdup (failure->message);
  }
  mark_trial (tuner, name, FALSE);
  return TRUE;
}

/* What lost gives back its memory. cuDNN's best and our own stay, since the mode may change. */
static void
retire_losers (const FbChoice *choice)
{
  const FbCandidate *kept[] = { fb_tuning_best (choice->tuning, &choice->filter),
                                fb_tuning_best (choice->tuning, &(FbFilter){ .cudnn = TRUE }),
                                fb_tuning_best (choice->tuning, &(FbFilter){ .others = TRUE }) };

  FB_EACH (FbCandidate, c, choice->tuning->candidates)
    if (c->is_built && c->state != FB_CANDIDATE_UNTRIED && c->klass->unbuild && c != kept[0]
        && c != kept[1] && c != kept[2]) {
      c->klass->unbuild (c);
      c->is_built = FALSE;
    }
}

static gboolean
try_choice (FbTuner *tuner, const FbChoice *choice, gboolean race, guint batch, GError **error)
{
  g_autoptr (GPtrArray) untried = fb_choice_list_untried (choice, race, batch), finalists = NULL;
  g_autoptr (FbTrial) trial = NULL;
  gboolean ok = TRUE, has_news = untried->len > 0;

  /* The GPU makes the reference while the builders work. If it fails, judge learns why. */
  if (has_news && !race)
    trial = fb_trial_new (tuner->gpu, choice->tuning->program, NULL);
  while (ok && untried->len && (race || !fb_tuning_best (choice->tuning, &choice->filter))) {
    FbCandidate *next = choice->filter.first_built
                          ? fb_builders_wait_any (tuner->builders, untried, error)
                          : untried->pdata[0];

    ok = next
         && (next->state != FB_CANDIDATE_UNTRIED
             || try_candidate (tuner, &trial, choice->tuning, next, error));
    g_ptr_array_remove (untried, next);
  }
  finalists = race ? fb_choice_list_finalists (choice) : g_ptr_array_new ();
  FB_EACH (FbCandidate, candidate, finalists)
    ok = ok && try_candidate (tuner, &trial, choice->tuning, candidate, error);
  if (has_news || finalists->len)
    fb_tuning_save (choice->tuning);
  return ok;
}

gboolean
fb_tuner_settle (FbTuner *tuner, const GArray *choices, gboolean race, GError **error)
{
  const FbRequest *request = tuner->request;
  gboolean is_done = FALSE;

  for (guint batch = 1; !is_done; batch = MIN (4 * batch, 64)) {
    queue (tuner, choices, race, batch, !race);
    /* Loading a module disturbs a timing, so a race begins when all is built. */
    if (race && !fb_choices_are_settled (choices, TRUE)
        && !fb_builders_wait (tuner->builders, NULL, error))
      return FALSE;
    is_done = TRUE;
    for (guint i = 0; i < choices->len; i++) {
      const FbChoice *choice = &g_array_index (choices, FbChoice, i);
      FbCandidate *best;

      if (request->progress)
        request->progress (race ? "Tuning groups" : "Verifying groups", (int)i, (int)choices->len,
                           request->data);
      if (!try_choice (tuner, choice, race, batch, error))
        return FALSE;
      best = fb_tuning_best (choice->tuning, &choice->filter);
      if (best && !best->is_built && !build (tuner, choice->tuning, best, error))
        return FALSE;
      is_done &= !best || best->is_built;
    }
    is_done &= fb_choices_are_settled (choices, race);
  }
  for (guint i = 0; race && i < choices->len; i++)
    retire_losers (&g_array_index (choices, FbChoice, i));
  return TRUE;
}

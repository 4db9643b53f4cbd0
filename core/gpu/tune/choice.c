#include "gpu/tune/choice.h"

#include "base/each.h"

/* Those within this factor of the best are timed again, at more length. */
#define FINALIST 1.1

/* To the engines that cuDNN must compile, which it does one at a time. */
static gboolean
has_alternative (const GPtrArray *eligible)
{
  FB_EACH (FbCandidate, candidate, eligible)
    if (!fb_candidate_is_cudnn (candidate) || !candidate->is_slow_to_build)
      return TRUE;
  return FALSE;
}

/* An engine that fails leaves its place to the next, which is compiled only then. With an
 * alternative at hand, that is not worth a second for each. */
static gboolean
is_within_quota (const FbChoice *choice, const GPtrArray *eligible, const FbCandidate *candidate)
{
  gboolean is_cudnn = fb_candidate_is_cudnn (candidate);
  gboolean is_optional = is_cudnn && candidate->is_slow_to_build && has_alternative (eligible);
  const GPtrArray *counted = is_optional ? choice->tuning->candidates : eligible;
  int quota = is_cudnn ? choice->filter.cudnn_quota : choice->filter.quota, before = 0;

  if (is_optional && choice->filter.is_minor)
    return FALSE;
  for (FbCandidate **other = (FbCandidate **)counted->pdata; *other != candidate; other++)
    before += (*other)->klass == candidate->klass && !(*other)->is_unsafe
              && (*other)->is_slow_to_build == candidate->is_slow_to_build;
  return !quota || before < (candidate->is_slow_to_build ? quota : 3 * quota);
}

GPtrArray *
fb_choice_list_untried (const FbChoice *choice, gboolean race, guint batch)
{
  g_autoptr (GPtrArray) eligible = fb_tuning_eligible (choice->tuning, &choice->filter);
  GPtrArray *untried = g_ptr_array_new ();
  gboolean skips_slow = FALSE;

  if (choice->tuning->unchecked || (!race && fb_tuning_best (choice->tuning, &choice->filter)))
    return untried;
  FB_EACH (FbCandidate, candidate, eligible)
    skips_slow |= choice->filter.first_built && !candidate->is_slow_to_build;
  FB_EACH (FbCandidate, candidate, eligible) {
    const FbCandidate *last = untried->len ? untried->pdata[untried->len - 1] : NULL;
    /* Each provider's first has its chance. */
    gboolean is_first = choice->filter.first_built && last && last->klass != candidate->klass;

    if ((skips_slow && candidate->is_slow_to_build)
        || (race && !is_within_quota (choice, eligible, candidate)))
      continue;
    if (candidate->state == FB_CANDIDATE_UNTRIED && (race || untried->len < batch || is_first))
      g_ptr_array_add (untried, candidate);
  }
  return untried;
}

GPtrArray *
fb_choice_list_finalists (const FbChoice *choice)
{
  g_autoptr (GPtrArray) eligible = fb_tuning_eligible (choice->tuning, &choice->filter);
  const FbCandidate *best = fb_tuning_best (choice->tuning, &choice->filter);
  GPtrArray *finalists = g_ptr_array_new ();

  FB_EACH (FbCandidate, candidate, eligible)
    if (candidate->state == FB_CANDIDATE_OK && !candidate->is_raced && !choice->tuning->unchecked
        && candidate->time_us <= FINALIST * best->time_us)
      g_ptr_array_add (finalists, candidate);
  return finalists;
}

gboolean
fb_choices_are_settled (const GArray *choices, gboolean race)
{
  for (guint i = 0; i < choices->len; i++) {
    const FbChoice *choice = &g_array_index (choices, FbChoice, i);
    g_autoptr (GPtrArray) untried = fb_choice_list_untried (choice, race, 1),
                          finalists = fb_choice_list_finalists (choice);

    if (untried->len || (race && finalists->len))
      return FALSE;
  }
  return TRUE;
}

#include "gpu/run/autotune.h"

#include "plan/regions.h"

/* A group that is timed by itself pays this much that it does not pay among others. */
#define TIMING_US 3.0
#define LAUNCH_US 2.0
/* How much faster another grouping must be to replace the mode's own. */
#define MARGIN 0.02
/* A group is tuned on while its distance from its floor is this share of the whole time. */
#define WORTH_TUNING 0.06
/* Outweighs any time. */
#define DECISIVE_US 1e9

struct FbAutotune {
  FbTuner *tuner;
  GPtrArray *plans; /* of FbTunedPlan: first the one with the mode's own grouping */
};

typedef double (*Cost) (const FbTuner *tuner, const FbTunedPlan *plan, guint group);

static double
floor_of (const FbTuner *tuner, const FbGroup *group)
{
  FbNeeded needed = fb_group_needs (group, NULL);

  return fb_floor_us (tuner->gpu, &needed, group->program->tf32);
}

static double
estimated (const FbTuner *tuner, const FbTunedPlan *plan, guint i)
{
  const FbGroup *group = plan->plan->groups->pdata[i];

  return group->program && !group->is_prepared ? LAUNCH_US + floor_of (tuner, group) : 0;
}

static double
measured (const FbTuner *tuner, const FbTunedPlan *plan, guint i)
{
  const FbGroup *group = plan->plan->groups->pdata[i];
  const FbCandidate *best = fb_tuned_plan_best (plan, i);

  if (!group->program || group->is_prepared)
    return 0;
  /* One that there was no memory to time keeps its place, unless nothing else can be timed. */
  return best && best->time_us > 0 ? MAX (best->time_us - TIMING_US, 1) : DECISIVE_US / 1e3;
}

double
fb_tuned_plan_time (const FbTunedPlan *plan)
{
  double total = TIMING_US;

  for (guint i = 0; i < plan->plan->groups->len; i++)
    total += measured (NULL, plan, i);
  return total;
}

static gboolean
is_cudnn_op (const FbGroup *group)
{
  FB_EACH (FbPrim, prim, group->prims)
    if (fb_prim_is_product (prim) || fb_prim_has_window (prim) || fb_prim_is_norm (prim)
        || prim->kind == FB_PRIM_REDUCE)
      return TRUE;
  return FALSE;
}

/* Pins come first, then what the mode asks for, and then the time. */
static double *
list_costs (const FbTuner *tuner, const FbTunedPlan *plan, Cost cost, double *total)
{
  double *costs = g_new0 (double, plan->plan->groups->len + 1);

  *total = 0;
  for (guint i = 0; i < plan->plan->groups->len; i++) {
    const FbGroup *group = plan->plan->groups->pdata[i];
    const FbChoice *choice = fb_tuned_plan_choice (plan, i);

    costs[i] = cost (tuner, plan, i);
    if (choice && fb_tuning_find (choice->tuning, choice->filter.pin))
      costs[i] -= 1e3 * DECISIVE_US;
    if (choice && !group->cudnn && !group->is_prepared && plan->engines != FB_ENGINES_FASTEST
        && (plan->engines == FB_ENGINES_CUDNN_ONLY || is_cudnn_op (group)))
      costs[i] += DECISIVE_US;
    *total += costs[i];
  }
  return costs;
}

static FbTunedPlan *
plan_with (FbTuner *tuner, FbEngines engines, FbGrouping grouping, gint64 ask_us, GError **error)
{
  return fb_tuned_plan_new (tuner, engines, &(FbGroupings){ grouping }, ask_us, error);
}

/* Sets *@mixed to @held with the regions in which @rival is better, or to NULL if there are none.
 */
static gboolean
mix (FbTuner *tuner, const FbTunedPlan *held, const FbTunedPlan *rival, Cost cost, gint64 ask_us,
     FbTunedPlan **mixed, GError **error)
{
  double total;
  g_autofree double *held_costs = list_costs (tuner, held, cost, &total),
                    *rival_costs = list_costs (tuner, rival, cost, &total);
  g_autoptr (GHashTable) exceptions =
    fb_choose_regions (held->plan, held_costs, rival->plan, rival_costs, MARGIN);

  *mixed =
    exceptions
      ? fb_tuned_plan_new (tuner, held->engines,
                           &(FbGroupings){ held->plan->groupings.usual, exceptions }, ask_us, error)
      : NULL;
  return !exceptions || *mixed;
}

/* Regions that were chosen apart may need copies where they meet, so the whole is compared too. */
static void
keep_better (const FbTuner *tuner, FbTunedPlan **held, FbTunedPlan **other, Cost cost)
{
  double held_total, other_total;
  FbTunedPlan *former = *held;

  if (!*other)
    return;
  g_free (list_costs (tuner, *held, cost, &held_total));
  g_free (list_costs (tuner, *other, cost, &other_total));
  if (other_total < held_total) {
    *held = *other;
    *other = former;
  }
}

static gboolean
copies_images (const FbPlan *plan)
{
  FB_EACH (FbGroup, group, plan->groups)
    FB_EACH (FbPrim, prim, group->prims)
      if (prim->inserted && !group->is_prepared && prim->outputs[0]->users->len
          && fb_prim_has_window (prim->outputs[0]->users->pdata[0]))
        return TRUE;
  return FALSE;
}

FbTunedPlan *
fb_plan_by_estimate (FbTuner *tuner, gint64 ask_us, GError **error)
{
  const FbRequest *request = tuner->request;
  FbEngines engines = request->effort == FB_EFFORT_VALUES ? FB_ENGINES_CUDNN : request->engines;
  /* A tuned run shows its first time with cuDNN's groups, whose engines are the quickest to build.
   */
  gboolean is_widest = engines == FB_ENGINES_FASTEST && request->effort != FB_EFFORT_TUNED;
  g_autoptr (FbTunedPlan) held =
    plan_with (tuner, engines, is_widest ? FB_GROUPING_WIDEST : FB_GROUPING_CUDNN, ask_us, error);
  g_autoptr (FbTunedPlan) plain = NULL, mixed = NULL;

  if (held && ask_us == FB_ASK_ALL && !is_widest && copies_images (held->plan)) {
    plain = plan_with (tuner, engines, FB_GROUPING_PLAIN, ask_us, error);
    if (!plain || !mix (tuner, held, plain, estimated, ask_us, &mixed, error))
      return NULL;
    keep_better (tuner, &held, &mixed, estimated);
  }
  return held && (ask_us != FB_ASK_ALL || fb_tuned_plan_check (held, error))
           ? g_steal_pointer (&held)
           : NULL;
}

/* cuDNN's attention is often the fastest. Its other engines that must be compiled seldom are. */
static gboolean
has_attention (const FbProgram *program)
{
  FB_EACH (FbPrim, prim, program->prims)
    if (fb_prim_is_attention (prim))
      return TRUE;
  return FALSE;
}

/* How many candidates that are slow to build each group may try, by its share of the time. */
static void
set_quotas (const FbTuner *tuner, FbTunedPlan *plan)
{
  g_autofree double *times = g_new0 (double, plan->choices->len + 1);
  double total = 0;

  for (guint i = 0; i < plan->plan->groups->len; i++)
    if (plan->choice_of[i] >= 0) {
      double time = estimated (tuner, plan, i);

      times[plan->choice_of[i]] += time;
      total += time;
    }
  for (guint i = 0; i < plan->choices->len; i++) {
    FbChoice *choice = &g_array_index (plan->choices, FbChoice, i);
    FbFilter *filter = &choice->filter;
    double share = times[i] / total;

    filter->quota = share > 0.6 ? 5 : share > 0.1 ? 3 : share > 0.02 ? 2 : 1;
    filter->cudnn_quota = filter->others ? (filter->quota + 1) / 2 : filter->quota;
    filter->is_minor = share <= 0.1 && !has_attention (choice->tuning->program);
  }
}

/* Lifts the quotas of the groups that are far from their floors, where that matters to the whole.
 */
static void
raise_quotas (const FbTuner *tuner, FbTunedPlan *plan)
{
  g_autofree double *gains = g_new0 (double, plan->choices->len + 1);
  double total = fb_tuned_plan_time (plan);

  for (guint i = 0; i < plan->plan->groups->len; i++)
    if (plan->choice_of[i] >= 0)
      gains[plan->choice_of[i]] += measured (tuner, plan, i) - estimated (tuner, plan, i);
  for (guint i = 0; i < plan->choices->len; i++) {
    FbChoice *choice = &g_array_index (plan->choices, FbChoice, i);
    const FbCandidate *best = fb_tuning_best (choice->tuning, &choice->filter),
                      *cudnn = fb_tuning_best (choice->tuning, &(FbFilter){ .cudnn = TRUE });

    if (!best || gains[i] < WORTH_TUNING * total)
      continue;
    choice->filter.quota = gains[i] > 3 * WORTH_TUNING * total ? 0 : 2 * choice->filter.quota;
    choice->filter.is_minor = FALSE;
    if (!cudnn || cudnn->time_us < 1.15 * best->time_us)
      choice->filter.cudnn_quota = choice->filter.quota;
  }
}

/* Plans anew whenever all of cuDNN's engines for a group have failed, since a smaller group may do.
 */
static gboolean
settle (FbTuner *tuner, FbTunedPlan **plan, gboolean times_all, GError **error)
{
  for (;;) {
    FbTunedPlan *next;

    if (!fb_tuned_plan_is_stale (*plan)
        && !fb_tuner_settle (tuner, (*plan)->choices, times_all, error))
      return FALSE;
    if (!fb_tuned_plan_is_stale (*plan))
      return TRUE;
    next =
      fb_tuned_plan_new (tuner, (*plan)->engines, &(*plan)->plan->groupings, FB_ASK_ALL, error);
    if (!next)
      return FALSE;
    fb_tuned_plan_free (*plan);
    set_quotas (tuner, *plan = next);
  }
}

gboolean
fb_verify_first (FbTuner *tuner, FbTunedPlan **plan, GError **error)
{
  return settle (tuner, plan, FALSE, error) && fb_tuned_plan_check (*plan, error);
}

/* With few candidates for each group. */
static FbTunedPlan *
plan_other_providers (FbTuner *tuner, GError **error)
{
  FbTunedPlan *widest =
    plan_with (tuner, FB_ENGINES_FASTEST, FB_GROUPING_WIDEST, FB_ASK_NOTHING, error);

  if (!widest)
    return NULL;
  set_quotas (tuner, widest);
  for (FB_IN (FbChoice, choice, widest->choices)) {
    choice->filter.quota = MIN (choice->filter.quota, 2);
    choice->filter.cudnn_quota = 1;
  }
  return widest;
}

FbAutotune *
fb_autotune_new (FbTuner *tuner, FbEngines engines, GError **error)
{
  static const FbGrouping groupings[] = { FB_GROUPING_WIDEST, FB_GROUPING_CUDNN,
                                          FB_GROUPING_PLAIN };
  g_autoptr (FbAutotune) self = g_new0 (FbAutotune, 1);

  *self =
    (FbAutotune){ tuner, g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tuned_plan_free) };
  for (int i = engines != FB_ENGINES_FASTEST; i < (engines == FB_ENGINES_AS_WRITTEN ? 2 : 3); i++) {
    FbTunedPlan *plan = plan_with (tuner, engines, groupings[i], FB_ASK_ALL, error);

    if (!plan)
      return NULL;
    g_ptr_array_add (self->plans, plan);
    set_quotas (tuner, plan);
    fb_tuner_prefetch (tuner, plan->choices, TRUE);
  }
  /* cuDNN's compiling leaves most cores idle. */
  if (engines == FB_ENGINES_CUDNN) {
    g_autoptr (FbTunedPlan) others = plan_other_providers (tuner, error);

    if (!others)
      return NULL;
    fb_tuner_prefetch (tuner, others->choices, TRUE);
  }
  return g_steal_pointer (&self);
}

void
fb_autotune_free (FbAutotune *self)
{
  g_ptr_array_unref (self->plans);
  g_free (self);
}

static gboolean
choose (FbAutotune *self, FbTunedPlan **held, GError **error)
{
  for (FbTunedPlan **rival = held + 1; rival < held + self->plans->len; rival++) {
    g_autoptr (FbTunedPlan) mixed = NULL;

    if (!mix (self->tuner, *held, *rival, measured, FB_ASK_ALL, &mixed, error))
      return FALSE;
    if (!mixed)
      continue;
    set_quotas (self->tuner, mixed);
    if (!settle (self->tuner, &mixed, TRUE, error))
      return FALSE;
    keep_better (self->tuner, held, &mixed, measured);
    keep_better (self->tuner, held, rival, measured);
  }
  return TRUE;
}

static gboolean
tune_further (FbTuner *tuner, FbTunedPlan **plan, GError **error)
{
  raise_quotas (tuner, *plan);
  return settle (tuner, plan, TRUE, error) && fb_tuned_plan_check (*plan, error);
}

FbTunedPlan *
fb_autotune_finish (FbAutotune *self, GError **error)
{
  FbTunedPlan **plans = (FbTunedPlan **)self->plans->pdata;

  for (guint i = 0; i < self->plans->len; i++)
    if (!settle (self->tuner, &plans[i], TRUE, error))
      return NULL;
  return choose (self, plans, error) && tune_further (self->tuner, plans, error)
           ? g_ptr_array_steal_index (self->plans, 0)
           : NULL;
}

gboolean
fb_tune_alone (FbTuner *tuner, FbTunedPlan **plan, GError **error)
{
  set_quotas (tuner, *plan);
  return settle (tuner, plan, TRUE, error) && tune_further (tuner, plan, error);
}

gboolean
fb_try_other_providers (FbTuner *tuner, const FbTunedPlan *plan, double *share, GError **error)
{
  g_autoptr (FbTunedPlan) widest = plan_other_providers (tuner, error);

  if (!widest || !fb_tuner_settle (tuner, widest->choices, TRUE, error))
    return FALSE;
  *share = fb_tuned_plan_time (widest) / fb_tuned_plan_time (plan);
  return TRUE;
}

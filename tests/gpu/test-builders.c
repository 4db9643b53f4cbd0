/* What is built when, with candidates that only say so. */
#include "gpu/tune/tuner.h"
#include "graphs.h"

typedef struct {
  FbCandidate candidate;
  GAsyncQueue *gate; /* if set, its build ends when it gets something from here */
} Idle;

static gboolean
idle_build (FbCandidate *candidate, GError **error)
{
  Idle *self = (Idle *)candidate;

  return !self->gate || g_async_queue_timeout_pop (self->gate, 60 * G_USEC_PER_SEC)
         || fb_fail (error, FB_ERROR_REFUSED, "the gate never opened");
}

typedef struct {
  FbProgram *program;
  FbPlan *plan;
  FbTuner *tuner;
  FbRequest request;
  FbTuning *tuning;
  GArray *choices;
} Rig;

static void
set_up (Rig *rig, gconstpointer data)
{
  FbGpu *gpu = fb_test_gpu (FALSE);

  if (!gpu)
    return;
  rig->program = fb_test_program (INPUT ("x", "f32", "8") UNARY ("y", "neg", "x"));
  rig->plan = fb_test_plan_without_cudnn (rig->program);
  rig->tuner = fb_tuner_new (gpu, NULL);
  rig->request = (FbRequest){ rig->program };
  rig->tuning = fb_tuning_new (gpu, "group", ((FbGroup *)rig->plan->groups->pdata[0])->program);
  rig->choices = g_array_new (FALSE, FALSE, sizeof (FbChoice));
  g_ptr_array_set_size (rig->tuning->candidates, 0);
  g_array_append_vals (rig->choices, &(FbChoice){ rig->tuning, { .others = TRUE } }, 1);
  fb_tuner_begin (rig->tuner, &rig->request);
}

static void
tear_down (Rig *rig, gconstpointer data)
{
  if (!rig->tuner)
    return;
  fb_tuner_end (rig->tuner);
  fb_tuner_free (rig->tuner);
  fb_tuning_free (rig->tuning);
  g_array_unref (rig->choices);
  fb_plan_free (rig->plan);
  fb_program_free (rig->program);
}

static FbCandidate *
add (Rig *rig, GAsyncQueue *gate)
{
  static const FbCandidateClass klass = { .by = "kernel", .build = idle_build };
  Idle *idle = fb_candidate_add (rig->tuning->candidates, &klass, sizeof *idle, rig->tuner->gpu,
                                 rig->tuning->program, "%u", rig->tuning->candidates->len);

  idle->gate = gate;
  return &idle->candidate;
}

/* "101" if the first and the third are built, once the builders are idle. */
static void
assert_prefetched (Rig *rig, gboolean race, const char *expected)
{
  g_autoptr (GString) built = g_string_new (NULL);

  fb_tuner_prefetch (rig->tuner, rig->choices, race);
  g_assert_true (fb_builders_wait (rig->tuner->builders, NULL, NULL));
  FB_EACH (FbCandidate, candidate, rig->tuning->candidates)
    g_string_append_c (built, candidate->is_built ? '1' : '0');
  g_assert_cmpstr (built->str, ==, expected);
}

static void
test_only_suspects_wait (Rig *rig, gconstpointer data)
{
  static const char *const suspects[] = { "group/2", "elsewhere/0", NULL };

  if (!rig->tuner)
    return;
  rig->request.suspects = suspects;
  for (int i = 0; i < 4; i++)
    add (rig, NULL);
  assert_prefetched (rig, TRUE, "1101");
}

static void
test_haste_skips_slow (Rig *rig, gconstpointer data)
{
  FbCandidate *quick;

  if (!rig->tuner)
    return;
  g_array_index (rig->choices, FbChoice, 0).filter.first_built = TRUE;
  add (rig, NULL)->is_slow_to_build = TRUE;
  quick = add (rig, NULL);
  assert_prefetched (rig, FALSE, "01");
  fb_candidate_reject (quick, FB_CANDIDATE_WRONG, NULL);
  assert_prefetched (rig, FALSE, "11");
}

/* Three engines that cuDNN must compile, of which one may be tried, and a kernel of ours. */
static void
test_cudnn_quota (Rig *rig, gconstpointer data)
{
  if (!rig->tuner)
    return;

  FbFilter *filter = &g_array_index (rig->choices, FbChoice, 0).filter;

  *filter = (FbFilter){ .cudnn = TRUE, .others = TRUE, .is_minor = TRUE, .cudnn_quota = 1 };
  for (int i = 0; i < 3; i++) {
    FbCandidate *engine = add (rig, NULL);

    engine->engine = i;
    engine->is_slow_to_build = TRUE;
  }

  FbCandidate *own = add (rig, NULL);

  assert_prefetched (rig, TRUE, "0001");
  filter->is_minor = FALSE;
  assert_prefetched (rig, TRUE, "1001");
  fb_candidate_reject (rig->tuning->candidates->pdata[0], FB_CANDIDATE_WRONG, NULL);
  assert_prefetched (rig, TRUE, "1001");
  fb_candidate_reject (own, FB_CANDIDATE_WRONG, NULL);
  filter->is_minor = TRUE;
  assert_prefetched (rig, TRUE, "1101");
}

static void
test_pause (Rig *rig, gconstpointer data)
{
  FbCandidate *later, *urgent;

  if (!rig->tuner)
    return;
  later = add (rig, NULL);
  urgent = add (rig, NULL);
  add (rig, NULL)->is_unsafe = TRUE;
  fb_builders_pause (rig->tuner->builders, g_get_monotonic_time () + 600 * G_TIME_SPAN_SECOND);
  fb_builders_add (rig->tuner->builders, rig->tuning, later, FALSE);
  fb_builders_add (rig->tuner->builders, rig->tuning, urgent, TRUE);
  g_assert_true (fb_builders_wait (rig->tuner->builders, urgent, NULL));
  g_assert_true (urgent->is_built);
  g_assert_false (later->is_built);
  fb_builders_pause (rig->tuner->builders, 0);
  assert_prefetched (rig, TRUE, "110");
}

static void
test_urgent_overtakes (Rig *rig, gconstpointer data)
{
  g_autoptr (GAsyncQueue) gate = g_async_queue_new ();
  const int n_stuck = 40;
  FbCandidate *urgent;

  if (!rig->tuner)
    return;
  for (int i = 0; i < n_stuck; i++)
    fb_builders_add (rig->tuner->builders, rig->tuning, add (rig, gate), FALSE);
  /* Time for them to take every thread that they may. */
  g_usleep (50000);
  urgent = add (rig, NULL);
  fb_builders_add (rig->tuner->builders, rig->tuning, urgent, TRUE);
  g_assert_true (fb_builders_wait (rig->tuner->builders, urgent, NULL));
  for (int i = 0; i < n_stuck; i++)
    g_async_queue_push (gate, gate);
  g_assert_true (fb_builders_wait (rig->tuner->builders, NULL, NULL));
  FB_EACH (FbCandidate, candidate, rig->tuning->candidates)
    g_assert_cmpstr (candidate->why, ==, NULL);
}

void
fb_add_builder_tests (void)
{
  g_test_add ("/gpu/builders/only-suspects-wait", Rig, NULL, set_up, test_only_suspects_wait,
              tear_down);
  g_test_add ("/gpu/builders/haste-skips-slow", Rig, NULL, set_up, test_haste_skips_slow,
              tear_down);
  g_test_add ("/gpu/builders/cudnn-quota", Rig, NULL, set_up, test_cudnn_quota, tear_down);
  g_test_add ("/gpu/builders/pause", Rig, NULL, set_up, test_pause, tear_down);
  g_test_add ("/gpu/builders/urgent-overtakes", Rig, NULL, set_up, test_urgent_overtakes,
              tear_down);
}

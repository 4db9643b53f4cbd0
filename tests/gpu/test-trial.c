/* Puts faulty candidates first in a tuning. Each must be rejected, and another must win. */
#include "gpu/reference/reference.h"
#include "gpu/run/tuned-plan.h"
#include "graphs.h"

#include <dlfcn.h>

/* The driver is loaded at run time, so a test cannot link to it. */
#define DRIVER(name) ((__typeof__ (name) *)dlsym (RTLD_DEFAULT, G_STRINGIFY (name)))

typedef enum { HONEST, SKIP_TILE, FIRST_EXPERT, CORRUPT, OVERRUN } Fault;

typedef struct {
  const char *name, *finding;
  Fault fault;
  const char *why;
} Case;

static const Case cases[] = {
  { "honest", "matmul-rank-2", HONEST },
  { "skips-a-tile", "matmul-rank-2", SKIP_TILE, "256 of 12,288 cells were never written" },
  { "first-expert-only", "grouped-n-contiguous", FIRST_EXPERT, "cells are wrong" },
  { "corrupts-a-thousandth", "matmul-rank-2", CORRUPT, "12 of 12,288 cells are wrong" },
  { "overruns", "matmul-rank-2", OVERRUN, "wrote 2 bytes outside" },
};

typedef struct {
  FbCandidate candidate;
  FbCandidate *inner;
  Fault fault;
} Faulty;

static gboolean
faulty_build (FbCandidate *candidate, GError **error)
{
  const FbType *weight = &((FbValue *)candidate->program->inputs->pdata[1])->type;

  candidate->workspace =
    fb_type_span (weight) + fb_type_span (&fb_program_result (candidate->program, 0)->type);
  return TRUE;
}

static gboolean
faulty_launch (FbCandidate *candidate, const FbLaunch *launch, GError **error)
{
  const Faulty *self = (Faulty *)candidate;
  const FbType *y = &fb_program_result (candidate->program, 0)->type,
               *weight = &((FbValue *)candidate->program->inputs->pdata[1])->type;
  CUdeviceptr inputs[3] = { 0 }, result = launch->results[0];
  gint64 pitch = 2 * y->strides[0], expert = 2 * weight->strides[0];
  FbLaunch changed = { inputs, &result, 0, launch->stream };

  memcpy (inputs, launch->inputs, candidate->program->inputs->len * sizeof *inputs);
  if (self->fault == FIRST_EXPERT) {
    inputs[1] = launch->workspace;
    for (gint64 e = 0; e < weight->shape[0]; e++)
      DRIVER (cuMemcpyDtoDAsync)
    (inputs[1] + e * expert, launch->inputs[1], expert, launch->stream);
  } else if (self->fault == SKIP_TILE) {
    result = launch->workspace;
  }
  if (!self->inner->klass->launch (self->inner, &changed, error))
    return FALSE;

  for (gint64 row = 0; self->fault == SKIP_TILE && row < y->shape[0]; row++)
    DRIVER (cuMemcpyDtoDAsync)
  (launch->results[0] + row * pitch, result + row * pitch, pitch - (row / 16 == 5 ? 32 : 0),
   launch->stream);
  if (self->fault == CORRUPT)
    DRIVER (cuMemsetD2D16Async)
  (result + 1000, 2048, 0x3e99, 1, fb_type_count (y) / 1024, launch->stream);
  if (self->fault == OVERRUN)
    DRIVER (cuMemsetD16Async) (result + fb_type_span (y), 0, 1, launch->stream);
  return TRUE;
}

static void
test_fault (gconstpointer data)
{
  static const FbCandidateClass klass = { .by = "kernel",
                                          .build = faulty_build,
                                          .launch = faulty_launch };
  const Case *c = data;
  FbGpu *gpu = fb_test_gpu (TRUE);
  g_autoptr (FbProgram) program = fb_test_program (fb_test_finding (c->finding));
  g_autoptr (FbPlan) plan = fb_test_plan_without_cudnn (program);
  g_autoptr (GArray) choices = g_array_new (FALSE, FALSE, sizeof (FbChoice));
  FbChoice choice = { .filter = { .others = TRUE, .pin = c->name } };
  FbRequest request = { program };
  FbTuner *tuner;
  Faulty *faulty;

  if (!gpu)
    return;
  tuner = fb_tuner_new (gpu, NULL);
  fb_tuner_begin (tuner, &request);
  choice.tuning = fb_tuner_tuning (tuner, plan->groups->pdata[0], c->name, FB_INVITE_KERNELS);
  faulty = fb_candidate_add (choice.tuning->candidates, &klass, sizeof *faulty, gpu,
                             choice.tuning->program, "%s", c->name);
  faulty->inner = fb_tuning_find (choice.tuning, FB_REFERENCE_ID);
  faulty->fault = c->fault;
  g_array_append_val (choices, choice);

  g_assert_true (fb_tuner_settle (tuner, choices, FALSE, NULL));
  g_assert_cmpint (faulty->candidate.state, ==, c->why ? FB_CANDIDATE_WRONG : FB_CANDIDATE_OK);
  g_assert_nonnull (fb_tuning_best (choice.tuning, &choice.filter));
  g_assert_true ((fb_tuning_best (choice.tuning, &choice.filter) == &faulty->candidate) == !c->why);
  if (c->why)
    fb_assert_contains (faulty->candidate.why, c->why);
  fb_tuner_end (tuner);
  fb_tuner_free (tuner);
}

void
fb_add_trial_tests (void)
{
  for (gsize i = 0; i < G_N_ELEMENTS (cases) && fb_test_in_shard (2); i++) {
    g_autofree char *path = g_strconcat ("/gpu/trial/", cases[i].name, NULL);

    g_test_add_data_func (path, &cases[i], test_fault);
  }
}

/* Every candidate of ours, not only the winner, against the reference and within guard bands; and
 * the reference against the CPU. */
#include "cpu/compare.h"
#include "cpu/cpu.h"
#include "fusions.h"
#include "gpu/tune/providers.h"
#include "gpu/tune/trial.h"
#include "graphs.h"

static void
verify_all (FbGpu *gpu, const FbProgram *program, gboolean needs_kernel)
{
  g_autoptr (GPtrArray) candidates =
    g_ptr_array_new_with_free_func ((GDestroyNotify)fb_candidate_free);
  g_autoptr (GError) error = NULL;
  g_autoptr (FbTrial) trial = fb_trial_new (gpu, program, &error);

  g_assert_no_error (error);
  fb_propose_kernels (gpu, program, candidates);
  /* The reference is always among them, so it proves nothing. */
  if (needs_kernel)
    g_assert_cmpstr (((FbCandidate *)candidates->pdata[0])->id, !=, FB_REFERENCE_ID);
  FB_EACH (FbCandidate, candidate, candidates) {
    g_auto (FbVerdict) verdict = { 0 };
    g_autoptr (GError) failure = NULL;

    if (!trial || !g_str_equal (candidate->klass->by, "kernel")
        || candidate->state == FB_CANDIDATE_REFUSED)
      continue;
    if (candidate->klass->build (candidate, &failure))
      fb_trial_verify (trial, candidate, &verdict, &failure);
    g_test_message ("%s: %.2f of the bound", candidate->id, verdict.error);
    g_assert_no_error (failure);
    g_assert_cmpstr (verdict.fault, ==, NULL);
  }
}

static void
verify_graph (const char *nodes, gboolean needs_kernels)
{
  g_autoptr (FbProgram) program = fb_test_program (nodes);
  g_autoptr (FbPlan) plan = fb_test_plan_without_cudnn (program);
  FbGpu *gpu = fb_test_gpu (TRUE);

  FB_EACH (FbGroup, group, plan->groups)
    if (gpu && group->program)
      verify_all (gpu, group->program, needs_kernels);
}

static void
test_generated (gconstpointer data)
{
  verify_graph (((const FbGraphCase *)data)->nodes, TRUE);
}

static void
test_fusion (gconstpointer data)
{
  verify_graph (((const FbFusionCase *)data)->nodes, TRUE);
}

/* Where cuDNN has no engine for it, FP8 attention must not fall to the reference. */
static void
test_fp8_attention (void)
{
  verify_graph (fb_test_finding ("sdpa-fp8"), TRUE);
}

/* Some of these are left to cuDNN and the reference. */
static void
test_finding (gconstpointer data)
{
  verify_graph (((const FbGraphCase *)data)->nodes, FALSE);
}

/* A probe of a graph that has never run is computed by the reference alone. */
static void
test_reference (gconstpointer data)
{
  g_autoptr (FbProgram) program = fb_test_program (((const FbGraphCase *)data)->nodes);
  FbBackend *backend = fb_test_backend ("cuda");
  g_autoptr (GError) error = NULL;
  g_autoptr (GPtrArray) found =
    backend ? fb_test_run_on (backend, program, FB_ENGINES_CUDNN, FB_EFFORT_VALUES, NULL, &error)
            : NULL;
  g_autoptr (GPtrArray) expected = found ? fb_cpu_run (program, FB_CPU_WIDE, NULL, NULL) : NULL;

  g_assert_no_error (error);
  for (guint i = 0; found && i < found->len; i++) {
    double tolerance = fb_tolerance (program, fb_program_result (program, i), FALSE);
    g_autofree char *miss =
      fb_test_disagreement (found->pdata[i], expected->pdata[i], 2 * tolerance);

    g_assert_cmpstr (miss, ==, NULL);
  }
}

void
fb_add_kernel_tests (void)
{
  fb_test_add_cases ("/gpu/reference/generated", fb_generated_cases, test_reference);
  fb_test_add_cases ("/gpu/reference/findings", fb_findings, test_reference);
  fb_test_add_cases ("/gpu/reference/indexing", fb_indexing_cases, test_reference);
  fb_test_add_cases ("/gpu/kernels/indexing", fb_indexing_cases, test_generated);
  fb_test_add_cases ("/gpu/kernels/generated", fb_generated_cases, test_generated);
  fb_test_add_cases ("/gpu/kernels/findings", fb_findings, test_finding);
  g_test_add_func ("/gpu/kernels/fp8-attention", test_fp8_attention);
  for (const FbFusionCase *c = fb_fusion_cases; c->name; c++) {
    g_autofree char *path = g_strconcat ("/gpu/kernels/fusions/", c->name, NULL);

    g_test_add_data_func (path, c, test_fusion);
  }
}

#include "gpu/reference/compare.h"
#include "gpu/reference/reference.h"
#include "gpu/reference/tensors.h"
#include "gpu/reference/trial-data.h"
#include "graphs.h"

static CUdeviceptr
allocate (FbGpu *gpu, GPtrArray *owner, gint64 size)
{
  GBytes *memory = fb_gpu_alloc (gpu, size, NULL);

  g_ptr_array_add (owner, memory);
  return fb_address (memory);
}

static char *
find_fault (FbGpu *gpu, const FbProgram *program, const CUdeviceptr *results, FbExpected *taken)
{
  g_autoptr (FbExpected) expected = taken;
  g_autoptr (GError) error = NULL;
  g_auto (FbVerdict) verdict = { 0 };

  fb_compare_results (gpu, program, results, expected, &verdict, &error);
  g_assert_no_error (error);
  return g_steal_pointer (&verdict.fault);
}

/* In slabs of any size, the verdict on @results is the one that the whole reference gives. */
static void
assert_same_verdict (FbGpu *gpu, const FbProgram *program, const FbLaunch *launch)
{
  g_autofree char *whole = find_fault (gpu, program, launch->results,
                                       fb_expected_new (gpu, program, launch->inputs, NULL));

  for (int share = 2; share <= 8; share *= 4) {
    g_autofree char *cut = find_fault (
      gpu, program, launch->results,
      fb_expected_new_in_slabs (gpu, program, launch->inputs, fb_reference_size (program) / share));

    /* Up to the cell that is named, since several may be the worst. */
    if (whole && cut)
      g_assert_cmpmem (cut, strcspn (cut, "["), whole, strcspn (whole, "["));
    else
      g_assert_cmpstr (cut, ==, whole);
  }
}

static void
check_group (FbGpu *gpu, const FbProgram *program)
{
  FB_GPU_LOCK (gpu);
  g_autoptr (GPtrArray) owner = g_ptr_array_new_with_free_func ((GDestroyNotify)g_bytes_unref);
  g_autoptr (GPtrArray) list = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_candidate_free);
  g_autofree CUdeviceptr *inputs =
    g_new (CUdeviceptr, program->inputs->len + program->results->len);
  CUdeviceptr *results = inputs + program->inputs->len;
  FbCandidate *reference;

  for (guint i = 0; i < program->inputs->len; i++) {
    const FbValue *input = program->inputs->pdata[i];
    g_auto (FbFill) fill = { 0 };

    fb_trial_fill (program, input, &fill);
    inputs[i] = allocate (gpu, owner, fb_type_span (&input->type));
    g_assert_true (fb_gpu_fill (gpu, &fill, &input->type, inputs[i], NULL));
  }
  for (guint i = 0; i < program->results->len; i++) {
    const FbType *type = &fb_program_result (program, i)->type;

    results[i] = allocate (gpu, owner, fb_type_span (type));
    g_assert_true (
      fb_gpu_fill (gpu, &(FbFill){ FB_FILL_UNIFORM, 100, 120 }, type, results[i], NULL));
  }
  fb_propose_reference (gpu, program, list);
  reference = list->pdata[0];

  FbLaunch launch = { inputs, results, allocate (gpu, owner, reference->workspace), gpu->stream };
  assert_same_verdict (gpu, program, &launch);
  g_assert_true (reference->klass->launch (reference, &launch, NULL));
  assert_same_verdict (gpu, program, &launch);
}

void
fb_test_check_slabs (const FbProgram *program)
{
  g_autoptr (FbPlan) plan = fb_test_plan_without_cudnn (program);
  FbGpu *gpu = fb_test_gpu (TRUE);

  FB_EACH (FbGroup, group, plan->groups)
    if (gpu && group->program)
      check_group (gpu, group->program);
}

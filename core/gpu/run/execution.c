#include "gpu/run/execution.h"

#include "gpu/reference/tensors.h"
#include "gpu/tune/trial.h"
#include "plan/memory.h"
#include "plan/work.h"

#define BUDGET_US_PER_RUN 5000
#define PROGRESS_STEPS 50

gint64
fb_execution_size (const FbPlan *plan)
{
  g_auto (FbMemoryMap) map = fb_memory_map (plan, NULL);

  return map.block + map.results;
}

/* The next run must start from the fill again, so such an input cannot be one that is kept. */
static gboolean
is_overwritten (const FbValue *value, const FbPrim *user)
{
  return fb_prim_is_in_place (user) && user->operands[0] == value;
}

/* Allocates it on first use. */
static GBytes *
own_memory (FbExecution *x, FbInputs *inputs, const FbValue *value, GError **error)
{
  GBytes **own = (GBytes **)&x->memories->pdata[value->id];

  if (*own)
    return *own;
  if (value->users->len == 1 && is_overwritten (value, value->users->pdata[0])) {
    *own = fb_inputs_make (inputs, value, error);
  } else if (fb_prim_is_source (value->prim)) {
    GBytes *kept = fb_inputs_get (inputs, value, error);

    *own = kept ? g_bytes_ref (kept) : NULL;
  } else {
    *own = fb_gpu_alloc (x->gpu, fb_type_span (&value->type), error);
  }
  x->bytes += *own ? (gint64)g_bytes_get_size (*own) : 0;
  return *own;
}

static gboolean
find_address (FbExecution *x, FbInputs *inputs, const FbMemoryMap *map, const FbValue *value,
              CUdeviceptr *address, GError **error)
{
  const FbHome *home = &map->homes[value->base->id];
  GBytes *memory = home->owner ? own_memory (x, inputs, home->owner, error) : x->block;

  *address = fb_address (memory) + home->offset + fb_dtype_bytes (value->type.dtype, value->offset);
  return memory != NULL;
}

static FbMemoryMap
map_memory (const FbPlan *plan, FbCandidate *const *candidates)
{
  g_autofree gint64 *workspaces = g_new0 (gint64, plan->groups->len + 1);

  for (guint i = 0; i < plan->groups->len; i++)
    workspaces[i] = candidates[i] ? candidates[i]->workspace : 0;
  return fb_memory_map (plan, workspaces);
}

FbExecution *
fb_execution_new (FbGpu *gpu, FbInputs *inputs, const FbPlan *plan, FbCandidate *const *candidates,
                  GError **error)
{
  g_auto (FbMemoryMap) map = map_memory (plan, candidates);
  g_autoptr (FbExecution) x = g_new0 (FbExecution, 1);
  CUdeviceptr unused;

  *x = (FbExecution){ gpu,
                      plan,
                      g_new0 (FbPlanStep, plan->groups->len),
                      g_ptr_array_new_with_free_func ((GDestroyNotify)g_bytes_unref),
                      fb_gpu_alloc (gpu, map.block, error),
                      map.block,
                      g_hash_table_new_full (g_str_hash, g_str_equal, NULL, g_free) };
  g_ptr_array_set_size (x->memories, (int)plan->program->values->len);
  if (!x->block)
    return NULL;
  for (guint i = 0; i < plan->groups->len; i++) {
    const FbGroup *group = plan->groups->pdata[i];
    CUdeviceptr *next = g_new (CUdeviceptr, group->inputs->len + group->outputs->len);

    x->steps[i] =
      (FbPlanStep){ group, candidates[i], .addresses = next, .workspace = map.workspaces[i] };
    for (int side = 0; side < 2; side++)
      FB_EACH (FbValue, value, side ? group->outputs : group->inputs)
        if (!find_address (x, inputs, &map, value, next++, error))
          return NULL;
  }
  FB_EACH (FbResult, result, plan->program->results)
    if (!find_address (x, inputs, &map, result->value, &unused, error))
      return NULL;
  return g_steal_pointer (&x);
}

void
fb_execution_free (FbExecution *x)
{
  for (guint i = 0; i < x->plan->groups->len; i++) {
    g_free (x->steps[i].addresses);
    g_free (x->steps[i].mismatch);
  }
  g_free (x->steps);
  g_ptr_array_unref (x->memories);
  g_bytes_unref (x->block);
  g_hash_table_unref (x->shares);
  g_free (x);
}

/* Some steps of an execution. */
typedef struct {
  FbExecution *x;
  FbPlanStep *first, *end;
  gboolean skips_prepared;
} Stretch;

static FbLaunch
launch_of (const FbExecution *x, const FbPlanStep *step)
{
  return (FbLaunch){ step->addresses, step->addresses + step->group->inputs->len,
                     fb_address (x->block) + step->workspace, x->gpu->stream };
}

static gboolean
launch_stretch (gpointer data, GError **error)
{
  const Stretch *stretch = data;

  for (FbPlanStep *step = stretch->first; step < stretch->end; step++) {
    FbLaunch launch = launch_of (stretch->x, step);

    if (step->candidate && !(stretch->skips_prepared && step->group->is_prepared)
        && !step->candidate->klass->launch (step->candidate, &launch, error))
      return FALSE;
  }
  return TRUE;
}

/* Sets *@has_any if the step reads offsets or indices. However deep in a group their reader lies,
 * the planner has them come from memory. */
static gboolean
check_indices (FbExecution *x, const FbPlanStep *step, gboolean *has_any, GError **error)
{
  const FbProgram *program = step->group->program;

  FB_EACH (FbPrim, prim, program->prims) {
    g_autoptr (GPtrArray) owner = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free);
    g_autofree FbTensor **operands = g_new0 (FbTensor *, prim->n_operands + 1);
    guint input;

    for (int slot = 0; slot < prim->n_operands; slot++) {
      if (!fb_prim_is_address (prim, slot))
        continue;
      if (!g_ptr_array_find (program->inputs, prim->operands[slot], &input))
        return fb_fail (
          error, FB_ERROR_INVALID,
          "%s: its indices are computed in the same kernel, so they cannot be checked", prim->node);
      operands[slot] =
        fb_gpu_download (x->gpu, &prim->operands[slot]->type, step->addresses[input], error);
      if (!operands[slot])
        return FALSE;
      g_ptr_array_add (owner, operands[slot]);
    }
    if (!owner->len)
      continue;
    if (!fb_prim_check_indices (prim, operands, error))
      return FALSE;
    *has_any = TRUE;
    g_hash_table_insert (
      x->shares, (gpointer)prim->node,
      g_memdup2 (&(double){ fb_prim_used_share (prim, operands) }, sizeof (double)));
  }
  return TRUE;
}

static gboolean
run_reference (FbExecution *x, const FbPlanStep *step, GError **error)
{
  g_autoptr (GPtrArray) list = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_candidate_free);
  g_autoptr (GBytes) workspace = NULL;
  FbLaunch launch = launch_of (x, step);
  FbCandidate *reference;

  fb_propose_reference (x->gpu, step->group->program, list);
  reference = list->pdata[0];
  workspace = fb_gpu_alloc (x->gpu, reference->workspace, error);
  launch.workspace = fb_address (workspace);
  return workspace && reference->klass->launch (reference, &launch, error);
}

static gboolean
needs_check (const FbPlanStep *step)
{
  return step->candidate && !g_str_equal (step->candidate->id, FB_REFERENCE_ID);
}

/* A check that there is no memory for is left out. */
static gboolean
check_step (FbExecution *x, FbPlanStep *step, gboolean correct, FbReuse *reuse, GError **error)
{
  const FbProgram *program = step->group->program;
  FbLaunch launch = launch_of (x, step);
  g_autoptr (FbExpected) expected = fb_expected_new (x->gpu, program, launch.inputs, NULL);
  g_auto (FbVerdict) verdict = { 0 };

  if (!expected)
    return fb_gpu_wait (x->gpu, error);
  if (!fb_compare_results (x->gpu, program, launch.results, expected, &verdict, error))
    return FALSE;
  g_clear_pointer (&expected, fb_expected_free);
  step->mismatch = g_steal_pointer (&verdict.fault);
  if (reuse)
    fb_reuse_set_checked (reuse, step->group, step->candidate, !step->mismatch);
  return !step->mismatch || !correct || run_reference (x, step, error);
}

static gboolean
run_step (FbExecution *x, FbPlanStep *step, FbPass pass, FbReuse *reuse, GError **error)
{
  FB_GPU_LOCK (x->gpu);
  Stretch alone = { x, step, step + 1 };
  gboolean has_indices = FALSE;
  FbTime time;

  if (!check_indices (x, step, &has_indices, error) || !launch_stretch (&alone, error))
    return FALSE;
  if (pass == FB_PASS_TIME && has_indices) {
    if (!fb_time (x->gpu, launch_stretch, &alone, 10, 10 * BUDGET_US_PER_RUN, &time, error))
      return FALSE;
    step->time_us = time.median;
  }
  return pass < FB_PASS_CHECK || !needs_check (step)
         || (reuse && fb_reuse_is_checked (reuse, step->group, step->candidate))
         || check_step (x, step, pass == FB_PASS_CORRECT, reuse, error);
}

static gboolean
take_step (FbExecution *x, FbPlanStep *step, FbPass pass, FbReuse *reuse, GError **error)
{
  const CUdeviceptr *results = launch_of (x, step).results;

  if (reuse && !fb_reuse_is_needed (reuse, step - x->steps))
    return fb_reuse_restore (reuse, step->group, results, error);
  return run_step (x, step, pass, reuse, error)
         && (!reuse || fb_reuse_keep (reuse, step->group, results, error));
}

gboolean
fb_execution_start (FbExecution *x, FbPass pass, FbReuse *reuse, const FbRequest *request,
                    GError **error)
{
  int count = (int)x->plan->groups->len;
  g_autofree FbCandidate **checked = g_new0 (FbCandidate *, count + 1);

  for (int i = 0; i < count; i++)
    checked[i] = needs_check (&x->steps[i]) ? x->steps[i].candidate : NULL;
  if (reuse && pass >= FB_PASS_CHECK && fb_reuse_load_checks (reuse, checked))
    pass = FB_PASS_PLAIN;
  for (int i = 0; i < count; i++) {
    FbPlanStep *step = &x->steps[i];

    /* A message takes longer than a small group's check. */
    if (pass >= FB_PASS_CHECK && request->progress && i % (count / PROGRESS_STEPS + 1) == 0)
      request->progress ("Checking the groups' results", i, count, request->data);
    if (g_cancellable_set_error_if_cancelled (request->cancellable, error)
        || (step->candidate && !take_step (x, step, pass, reuse, error)))
      return FALSE;
  }
  if (reuse && pass >= FB_PASS_CHECK)
    fb_reuse_save_checks (reuse, checked);
  return TRUE;
}

gboolean
fb_execution_wait (FbExecution *x, GError **error)
{
  FB_GPU_LOCK (x->gpu);

  return fb_gpu_wait (x->gpu, error);
}

gboolean
fb_execution_run (FbExecution *x, FbPass pass, FbReuse *reuse, const FbRequest *request,
                  GError **error)
{
  return fb_execution_start (x, pass, reuse, request, error) && fb_execution_wait (x, error);
}

gboolean
fb_execution_time (FbExecution *x, int runs, FbTime *time, GError **error)
{
  Stretch all = { x, x->steps, x->steps + x->plan->groups->len, TRUE };

  for (FbPlanStep *step = all.first; step < all.end; step++)
    if (step->candidate && !step->group->is_prepared)
      return fb_time (x->gpu, launch_stretch, &all, runs, runs * BUDGET_US_PER_RUN, time, error);
  *time = (FbTime){ 0 };
  return TRUE;
}

GPtrArray *
fb_execution_results (const FbExecution *x)
{
  GPtrArray *tensors = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free);

  FB_EACH (FbResult, result, x->plan->program->results) {
    const FbValue *value = result->value;
    const FbPrim *maker = value->base->prim;
    GBytes *memory =
      x->memories->pdata[(fb_prim_is_in_place (maker) ? maker->operands[0] : value->base)->id];

    g_ptr_array_add (
      tensors, fb_tensor_wrap (&value->type,
                               (gconstpointer)(fb_address (memory)
                                               + fb_dtype_bytes (value->type.dtype, value->offset)),
                               memory));
  }
  return tensors;
}

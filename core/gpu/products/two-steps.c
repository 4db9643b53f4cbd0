/* A product and its epilogue as two launches, with the sums in memory between them. That is slower
 * than one kernel, but only the epilogue has to be compiled for a new shape or a new node. */

#include "gpu/generate/generate.h"
#include "gpu/products/kernel.h"
#include "plan/group.h"
#include "plan/rewriter.h"

typedef struct {
  FbGroup *group;
  GPtrArray *candidates;
  FbCandidate *chosen; /* the first of them that could be built */
} Step;

typedef struct {
  FbCandidate parent;
  FbProgram *wide; /* the group's program, with sums that are kept as they would be in registers */
  const FbValue *sums;
  Step steps[2];
} TwoSteps;

/* The workspace starts with the sums, unless they are a result. */
static gint64
sums_bytes (const TwoSteps *self)
{
  return self->sums->is_result ? 0 : fb_round_up (fb_type_span (&self->sums->type), 256);
}

static void
unbuild (FbCandidate *candidate)
{
  TwoSteps *self = (TwoSteps *)candidate;

  for (Step *step = self->steps; step < self->steps + 2; step++) {
    if (step->chosen)
      step->chosen->klass->unbuild (step->chosen);
    step->chosen = NULL;
  }
}

static gboolean
build_step (Step *step, FbGpu *gpu, GError **error)
{
  FB_EACH (FbCandidate, candidate, step->candidates) {
    gboolean is_last = candidate == step->candidates->pdata[step->candidates->len - 1];

    candidate->gpu = gpu;
    if (!step->chosen && candidate->klass->build (candidate, is_last ? error : NULL))
      step->chosen = candidate;
  }
  return step->chosen != NULL;
}

static gboolean
build (FbCandidate *candidate, GError **error)
{
  TwoSteps *self = (TwoSteps *)candidate;

  unbuild (candidate);
  if (!build_step (&self->steps[0], candidate->gpu, error)
      || !build_step (&self->steps[1], candidate->gpu, error))
    return FALSE;
  candidate->workspace =
    sums_bytes (self) + MAX (self->steps[0].chosen->workspace, self->steps[1].chosen->workspace);
  return TRUE;
}

static CUdeviceptr
address_of (const TwoSteps *self, const FbLaunch *launch, const FbValue *value)
{
  if (value->prim->kind == FB_PRIM_INPUT)
    return launch->inputs[fb_input_slot (self->wide, value)];
  for (guint i = 0; i < self->wide->results->len; i++)
    if (fb_program_result (self->wide, i) == value)
      return launch->results[i];
  return launch->workspace;
}

static gboolean
launch_steps (FbCandidate *candidate, const FbLaunch *launch, GError **error)
{
  TwoSteps *self = (TwoSteps *)candidate;

  for (const Step *step = self->steps; step < self->steps + 2; step++) {
    const FbGroup *group = step->group;
    g_autofree CUdeviceptr *addresses =
      g_new (CUdeviceptr, group->inputs->len + group->outputs->len);
    FbLaunch own = { addresses, addresses + group->inputs->len,
                     launch->workspace + sums_bytes (self), launch->stream };
    guint n = 0;

    for (int side = 0; side < 2; side++)
      FB_EACH (FbValue, value, side ? group->outputs : group->inputs)
        addresses[n++] = address_of (self, launch, value);
    if (!step->chosen->klass->launch (step->chosen, &own, error))
      return FALSE;
  }
  return TRUE;
}

static void
finalize (FbCandidate *candidate)
{
  TwoSteps *self = (TwoSteps *)candidate;

  for (Step *step = self->steps; step < self->steps + 2; step++) {
    g_ptr_array_unref (step->candidates);
    fb_group_free (step->group);
  }
  fb_program_free (self->wide);
}

static char *
epilogue_source (FbCandidate *candidate)
{
  FbCandidate *epilogue = ((TwoSteps *)candidate)->steps[1].candidates->pdata[0];

  return epilogue->klass->source (epilogue);
}

static const FbCandidateClass two_steps_class = {
  .by = "kernel",
  .build = build,
  .launch = launch_steps,
  .unbuild = unbuild,
  .finalize = finalize,
  .source = epilogue_source,
};

static void
widen (TwoSteps *self, const FbPrim *product)
{
  const FbProgram *program = self->parent.program;
  g_autoptr (FbRewriter) r = fb_rewriter_new (program);

  FB_EACH (FbPrim, prim, program->prims) {
    g_autofree FbValue **operands = fb_rewriter_operands (r, prim);
    FbValue *value = fb_rewriter_repeat (r, prim, operands)->outputs[0];

    if (prim != product)
      continue;
    self->sums = value;
    if (!prim->outputs[0]->rounded && !prim->outputs[0]->is_result)
      value->type.dtype = FB_F32;
  }
  self->wide = fb_rewriter_finish (r);
}

/* The group of the product, or else that of all the rest. */
static Step
cut (const TwoSteps *self, gboolean is_product)
{
  GPtrArray *prims = g_ptr_array_new (), *outputs = g_ptr_array_new ();
  FbGroup *group;

  FB_EACH (FbPrim, prim, self->wide->prims) {
    FbValue *value = prim->outputs[0];

    if (fb_prim_is_source (prim) || (value == self->sums) != is_product)
      continue;
    g_ptr_array_add (prims, prim);
    if (is_product || value->is_result)
      g_ptr_array_add (outputs, value);
  }
  group = fb_group_new (self->wide, prims, outputs);
  for (guint i = 0; i < group->inputs->len; i++) {
    const FbPrim *source = ((FbValue *)group->inputs->pdata[i])->prim;

    if (source->kind == FB_PRIM_INPUT)
      ((FbValue *)group->program->inputs->pdata[i])->prim->alignment = source->alignment;
  }
  return (Step){ group, g_ptr_array_new_with_free_func ((GDestroyNotify)fb_candidate_free) };
}

void
fb_propose_two_steps (FbGpu *gpu, const FbProblem *problem, GPtrArray *candidates)
{
  TwoSteps *self = fb_candidate_add (candidates, &two_steps_class, sizeof *self, gpu,
                                     problem->program, "two-steps");
  Step *product = &self->steps[0], *epilogue = &self->steps[1];
  FbProblem bare;

  widen (self, problem->prim);
  *product = cut (self, TRUE);
  *epilogue = cut (self, FALSE);
  if (fb_problem_init (&bare, gpu, product->group->program)) {
    fb_propose_cublas (gpu, &bare, product->candidates);
    fb_propose_any_shape (gpu, &bare, product->candidates);
  }
  fb_propose_generated (gpu, epilogue->group->program, epilogue->candidates);
  g_ptr_array_add (self->parent.notes, "runs the epilogue apart");
  if (!product->candidates->len || !epilogue->candidates->len)
    fb_candidate_free (g_ptr_array_steal_index (candidates, candidates->len - 1));
}

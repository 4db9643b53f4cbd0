/* A product and its epilogue as two launches, with the sums in memory between them; a gate has one
 * more. That is slower than one kernel, but only the epilogue has to be compiled for a new shape or
 * a new node. */

#include "gpu/generate/generate.h"
#include "gpu/products/kernel.h"

typedef struct {
  FbCandidate parent;
  int n_products;
  const FbValue *sums[2];
  FbPart *parts[3]; /* the products, and then the epilogue */
  gint64 sums_bytes;
} TwoSteps;

/* The sums are kept as they would be in registers. */
static FbType
kept_type (const FbValue *sums)
{
  FbType type = sums->type;

  type.dtype = sums->rounded ? type.dtype : FB_F32;
  fb_type_follow (&type, &sums->type);
  return type;
}

static void
unbuild (FbCandidate *candidate)
{
  TwoSteps *self = (TwoSteps *)candidate;

  for (int i = 0; i <= self->n_products; i++)
    fb_part_unbuild (self->parts[i]);
}

static gboolean
build (FbCandidate *candidate, GError **error)
{
  TwoSteps *self = (TwoSteps *)candidate;
  gint64 most = 0;

  for (int i = 0; i <= self->n_products; i++) {
    if (!fb_part_build (self->parts[i], candidate->gpu, error))
      return FALSE;
    most = MAX (most, self->parts[i]->chosen->workspace);
  }
  candidate->workspace = self->n_products * self->sums_bytes + most;
  return TRUE;
}

static gboolean
launch_steps (FbCandidate *candidate, const FbLaunch *launch, GError **error)
{
  TwoSteps *self = (TwoSteps *)candidate;
  g_autofree CUdeviceptr *addresses = fb_launch_addresses (candidate->program, launch);
  CUdeviceptr rest = launch->workspace + self->n_products * self->sums_bytes;

  for (int i = 0; i < self->n_products; i++) {
    CUdeviceptr *sums = &addresses[self->sums[i]->id];

    *sums = launch->workspace + i * self->sums_bytes;
    if (!fb_part_launch (self->parts[i], addresses, sums, rest, launch->stream, error))
      return FALSE;
  }
  return fb_part_launch (self->parts[self->n_products], addresses, launch->results, rest,
                         launch->stream, error);
}

static void
finalize (FbCandidate *candidate)
{
  TwoSteps *self = (TwoSteps *)candidate;

  for (int i = 0; i <= self->n_products; i++)
    fb_part_free (self->parts[i]);
}

static char *
epilogue_source (FbCandidate *candidate)
{
  TwoSteps *self = (TwoSteps *)candidate;
  FbCandidate *epilogue = self->parts[self->n_products]->candidates->pdata[0];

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

static FbPart *
cut_product (FbGpu *gpu, const FbProgram *program, const FbValue *sums)
{
  FbPart *part = fb_part_new (program);
  FbValue *copy = fb_part_repeat (part, sums);
  FbProblem bare;

  copy->type = kept_type (sums);
  fb_builder_add_result (part->b, "sums", copy);
  fb_part_finish (part);
  if (fb_problem_init (&bare, gpu, part->program)) {
    fb_propose_cublas (gpu, &bare, part->candidates);
    fb_propose_any_shape (gpu, &bare, part->candidates);
  }
  return part;
}

static FbPart *
cut_epilogue (const TwoSteps *self)
{
  const FbProgram *program = self->parent.program;
  FbPart *part = fb_part_new (program);

  for (int i = 0; i < self->n_products; i++) {
    FbType kept = kept_type (self->sums[i]);

    fb_part_take (part, self->sums[i], &kept);
  }
  FB_EACH (FbResult, result, program->results) {
    FbValue *copy = fb_part_repeat (part, result->value);

    if (fb_prim_multiplies (result->value->prim))
      copy = fb_copy (part->b, copy, &result->value->type);
    fb_builder_add_result (part->b, result->name, copy);
  }
  fb_part_finish (part);
  fb_propose_generated (self->parent.gpu, part->program, part->candidates);
  return part;
}

void
fb_propose_two_steps (FbGpu *gpu, const FbProblem *problem, GPtrArray *candidates)
{
  TwoSteps *self = fb_candidate_add (candidates, &two_steps_class, sizeof *self, gpu,
                                     problem->program, "two-steps");
  gboolean is_whole = TRUE;

  self->n_products = problem->products;
  for (int i = 0; i < self->n_products; i++) {
    self->sums[i] = (i ? problem->epilogue.partner : problem->prim)->outputs[0];
    self->parts[i] = cut_product (gpu, problem->program, self->sums[i]);
  }
  self->parts[self->n_products] = cut_epilogue (self);
  self->sums_bytes = fb_round_up (fb_type_count (&problem->result) * 4, 256);
  g_ptr_array_add (self->parent.notes, "runs the epilogue apart");
  for (int i = 0; i <= self->n_products; i++)
    is_whole &= self->parts[i]->candidates->len > 0;
  if (!is_whole)
    fb_candidate_free (g_ptr_array_steal_index (candidates, candidates->len - 1));
}

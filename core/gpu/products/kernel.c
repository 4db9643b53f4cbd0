#include "gpu/products/kernel.h"

#include "gpu/generate/generate.h"
#include "gpu/products/tensor-map.h"
#include "gpu/reference/reference.h"
#include "gpu/runtime/compiler.h"
#include "gpu/runtime/launch.h"

/* More blocks start more slowly if the kernel may overlap the one before it. */
#define MOST_OVERLAPPING_BLOCKS 8192

/* a, and then each b. */
static const FbProductOperand *
operand_of (const FbProductKernel *self, int which)
{
  return which ? &self->problem.b[which - 1] : &self->problem.a;
}

static FbPart *
describe_repack (FbGpu *gpu, const FbProblem *problem, const FbProductOperand *operand)
{
  FbPart *part = fb_part_new (problem->program);
  FbValue *x = fb_part_repeat (part, operand->value);
  FbType to = fb_operand_restore (operand);

  fb_builder_set_node (part->b, problem->prim->node);

  FbPrim *copy = fb_builder_append (part->b, FB_PRIM_POINTWISE, FB_F32, &x, 1);
  copy->params.pointwise.fn = FB_FN_IDENTITY;
  fb_builder_add_result (part->b, "repacked", fb_builder_add_output (part->b, copy, 0, &to));
  fb_part_finish (part);
  fb_propose_generated (gpu, part->program, part->candidates);
  fb_propose_reference (gpu, part->program, part->candidates);
  return part;
}

/* With the gap behind the last line, which a padded operand reads. */
static gint64
repacked_bytes (const FbProductOperand *operand)
{
  return fb_round_up (fb_type_span (&operand->type), 256);
}

/* The copies' own workspace comes first, and is free again when the partial sums need it. */
static gboolean
build_repacks (FbProductKernel *self, GError **error)
{
  FbCandidate *candidate = &self->parent;

  candidate->workspace = self->partials_bytes;
  for (int i = 0; i <= self->problem.products; i++) {
    if (!operand_of (self, i)->repacked)
      continue;
    self->repacks[i] = describe_repack (candidate->gpu, &self->problem, operand_of (self, i));
    if (!fb_part_build (self->repacks[i], candidate->gpu, error))
      return FALSE;
    candidate->workspace = MAX (candidate->workspace, self->repacks[i]->chosen->workspace);
  }
  for (int i = 0; i <= self->problem.products; i++) {
    if (!self->repacks[i])
      continue;
    self->repack_offsets[i] = fb_round_up (candidate->workspace, 256);
    candidate->workspace = self->repack_offsets[i] + repacked_bytes (operand_of (self, i));
  }
  return TRUE;
}

static gboolean
limit_to_resident (FbProductKernel *self, GError **error)
{
  int count;

  if (self->cluster > 1) {
    CUlaunchConfig config = { self->cluster, 1, 1, self->threads, 1, 1, self->shared_bytes };

    if (!FB_CUDA (cuOccupancyMaxActiveClusters (&count, self->function, &config), error))
      return FALSE;
    count *= self->cluster;
  } else {
    if (!FB_CUDA (cuOccupancyMaxActiveBlocksPerMultiprocessor (&count, self->function,
                                                               self->threads, self->shared_bytes),
                  error))
      return FALSE;
    count = (int)fb_ceil_div (count * self->parent.gpu->multiprocessors, self->blocks_y);
  }
  if (count == 0)
    return fb_fail (error, FB_ERROR_REFUSED, "a block does not fit on a multiprocessor");
  self->blocks = MIN (self->blocks, count);
  return TRUE;
}

static void
unbuild (FbCandidate *candidate)
{
  FbProductKernel *self = (FbProductKernel *)candidate;

  g_clear_pointer (&self->module, fb_module_free);
  for (guint i = 0; i < G_N_ELEMENTS (self->repacks); i++)
    g_clear_pointer (&self->repacks[i], fb_part_free);
}

/* Each candidate loads a module of its own, even where they share the code. */
static gboolean
upload_numbers (FbProductKernel *self, GError **error)
{
  CUdeviceptr address;

  return FB_CUDA (cuModuleGetGlobal (&address, NULL, self->module, "NUMBERS"), error)
         && FB_CUDA (
           cuMemcpyHtoD (address, self->numbers->data, self->numbers->len * sizeof (gint64)), error)
         && FB_CUDA (cuStreamSynchronize (NULL), error);
}

static gboolean
build (FbCandidate *candidate, GError **error)
{
  FbProductKernel *self = (FbProductKernel *)candidate;

  unbuild (candidate);
  self->function =
    fb_gpu_kernel (candidate->gpu, self->source->str, "product", &self->module, error);
  return self->function && (!self->numbers || upload_numbers (self, error))
         && FB_CUDA (cuFuncSetAttribute (self->function,
                                         CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                         self->shared_bytes),
                     error)
         && (!self->partials_bytes
             || FB_CUDA (cuModuleGetFunction (&self->finish, self->module, "finish"), error))
         && (!self->persistent || limit_to_resident (self, error)) && build_repacks (self, error);
}

static gboolean
place_operand (FbProductKernel *self, int which, const FbLaunch *launch,
               const CUdeviceptr *addresses, CUdeviceptr *address, GError **error)
{
  const FbProductOperand *operand = operand_of (self, which);

  if (!operand->repacked) {
    *address = addresses[operand->input->id];
    return TRUE;
  }
  *address = launch->workspace + self->repack_offsets[which];
  if (operand->padded
      && !FB_CUDA (cuMemsetD8Async (*address, 0, repacked_bytes (operand), launch->stream), error))
    return FALSE;
  return fb_part_launch (self->repacks[which], addresses, address, launch->workspace,
                         launch->stream, error);
}

/* As tiles.cu has them. */
typedef struct {
  CUdeviceptr matrices[3], lists[3], partials;
} Operands;

static gboolean
launch_kernel (FbCandidate *candidate, const FbLaunch *launch, GError **error)
{
  FbProductKernel *self = (FbProductKernel *)candidate;
  const FbProblem *problem = &self->problem;
  guint inputs = candidate->program->inputs->len, results = candidate->program->results->len;
  CUdeviceptr *args = g_newa (CUdeviceptr, inputs + results);
  g_autofree CUdeviceptr *addresses = fb_launch_addresses (problem->program, launch);
  Operands operands = { .partials = launch->workspace };
  CUtensorMap maps[3] = { 0 };

  memcpy (args, launch->inputs, inputs * sizeof *args);
  memcpy (args + inputs, launch->results, results * sizeof *args);
  for (int slot = 2; slot < problem->prim->n_operands; slot++)
    if (problem->prim->operands[slot])
      operands.lists[slot - 2] = addresses[problem->prim->operands[slot]->id];

  for (int i = 0; i <= problem->products; i++) {
    if (!place_operand (self, i, launch, addresses, &operands.matrices[i], error))
      return FALSE;
    if (self->b_box_lines && (i > 0 || !fb_problem_goes_by_rows (problem))
        && !fb_encode_tensor_map (problem, operand_of (self, i),
                                  i ? self->b_box_lines : self->a_box_lines, self->fetches_ahead,
                                  operands.matrices[i], &maps[i], error))
      return FALSE;
  }

  int amax = problem->epilogue.amax;
  if (amax >= 0 && !FB_CUDA (cuMemsetD32Async (launch->results[amax], 0, 1, launch->stream), error))
    return FALSE;

  void *parameters[] = { &operands, args, maps };
  FbGrid product = { { self->blocks, self->blocks_y },
                     self->threads,
                     self->shared_bytes,
                     { self->cluster },
                     self->blocks <= MOST_OVERLAPPING_BLOCKS };
  FbGrid finish = { { self->finish_blocks[0], self->finish_blocks[1] }, 256, .overlaps = TRUE };
  return fb_launch_grid (candidate->gpu, self->function, &product, launch->stream, parameters,
                         error)
         && (!self->partials_bytes
             || fb_launch_grid (candidate->gpu, self->finish, &finish, launch->stream, parameters,
                                error));
}

static void
finalize (FbCandidate *candidate)
{
  FbProductKernel *self = (FbProductKernel *)candidate;

  g_string_free (self->source, TRUE);
  g_clear_pointer (&self->numbers, g_array_unref);
  g_clear_pointer (&self->owned_program, fb_program_free);
}

static char *
copy_source (FbCandidate *candidate)
{
  return g_strdup (((FbProductKernel *)candidate)->source->str);
}

static const FbCandidateClass product_kernel_class = {
  .by = "kernel",
  .build = build,
  .launch = launch_kernel,
  .unbuild = unbuild,
  .finalize = finalize,
  .source = copy_source,
};

static const char *
name_variant (const FbProblem *problem)
{
  if (problem->transposed)
    return "-transposed";
  return problem->a.scaled || problem->b[0].prologue.has_blocks ? "-blocks" : "";
}

FbProductKernel *
fb_product_kernel_add (GPtrArray *candidates, FbGpu *gpu, const FbProgram *program,
                       const FbProblem *problem, const char *id, const FbConstant *knobs)
{
  FbProductKernel *self =
    fb_candidate_add (candidates, &product_kernel_class, sizeof *self, gpu, program, "%s%s%s", id,
                      name_variant (problem), problem->any_shape ? "-any" : "");

  self->problem = *problem;
  self->blocks_y = 1;
  self->source = g_string_new (NULL);
  self->numbers = fb_emit_problem (self->source, problem);
  self->parent.is_slow_to_build = !problem->any_shape;
  fb_emit_constants (self->source, "int", knobs);

  for (; knobs->name; knobs++) {
    g_autofree char *name = g_ascii_strdown (knobs->name, -1);

    json_object_set_int_member (self->parent.knobs, name, knobs->value);
  }
  g_ptr_array_add (self->parent.notes, "tensor cores");
  if (problem->dtype == FB_F32)
    g_ptr_array_add (self->parent.notes, "TF32");
  if (problem->a.repacked || problem->b[0].repacked)
    g_ptr_array_add (self->parent.notes, "repacks an operand");
  if (problem->a.scaled)
    g_ptr_array_add (self->parent.notes, "applies block scales to its sums");
  if (problem->b[0].prologue.narrow)
    g_ptr_array_add (self->parent.notes, "widens an operand in its loads");
  return self;
}

#include "gpu/products/kernel.h"

#include "gpu/generate/generate.h"
#include "gpu/reference/reference.h"

#include "gpu/runtime/compiler.h"
#include "ir/builder.h"

static const FbProductOperand *
operand_of (const FbProductKernel *self, int which)
{
  return which ? &self->problem.b : &self->problem.a;
}

static FbProgram *
describe_copy (const FbProblem *problem, const FbProductOperand *operand)
{
  g_autoptr (FbBuilder) b = fb_builder_new ();
  const FbValue *input = problem->program->inputs->pdata[operand->slot];
  FbType from = input->type;

  /* Folding has changed the shape. */
  fb_type_reshape (&input->type, operand->type.rank, operand->type.shape, &from);
  fb_builder_set_node (b, problem->prim->node);

  FbValue *x = fb_input (b, &from, &(FbFill){ 0 });
  x->prim->alignment = input->prim->alignment;

  FbPrim *copy = fb_builder_append (b, FB_PRIM_POINTWISE, FB_F32, &x, 1);
  copy->params.pointwise.fn = FB_FN_IDENTITY;
  fb_builder_add_result (b, "repacked", fb_builder_add_output (b, copy, 0, &operand->type));
  return fb_builder_finish (b, FALSE);
}

/* With the gap behind the last line, which a padded operand reads. */
static gint64
repacked_bytes (const FbProductOperand *operand)
{
  return fb_round_up (fb_type_span (&operand->type), 256);
}

static gboolean
build_repacks (FbProductKernel *self, GError **error)
{
  self->parent.workspace = self->claims_tiles ? 256 : 0;
  for (int i = 0; i < 2; i++) {
    const FbProductOperand *operand = operand_of (self, i);
    FbRepack *repack = &self->repacks[i];

    if (!operand->repacked)
      continue;
    repack->program = describe_copy (&self->problem, operand);
    repack->candidates = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_candidate_free);
    repack->offset = self->parent.workspace;
    self->parent.workspace += repacked_bytes (operand);
    fb_propose_generated (self->parent.gpu, repack->program, repack->candidates);
    fb_propose_reference (self->parent.gpu, repack->program, repack->candidates);

    FbCandidate *copy = repack->candidates->pdata[0];
    if (!copy->klass->build (copy, error))
      return FALSE;
    g_assert (copy->workspace == 0);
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
  for (int i = 0; i < 2; i++) {
    g_clear_pointer (&self->repacks[i].candidates, g_ptr_array_unref);
    g_clear_pointer (&self->repacks[i].program, fb_program_free);
  }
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
         && (!self->persistent || limit_to_resident (self, error)) && build_repacks (self, error);
}

static gboolean
place_operand (FbProductKernel *self, int which, const FbLaunch *launch, CUdeviceptr *address,
               GError **error)
{
  const FbProductOperand *operand = operand_of (self, which);

  *address = launch->inputs[operand->slot];
  if (!operand->repacked)
    return TRUE;

  FbCandidate *copy = self->repacks[which].candidates->pdata[0];
  *address = launch->workspace + self->repacks[which].offset;
  if (operand->padded
      && !FB_CUDA (cuMemsetD8Async (*address, 0, repacked_bytes (operand), launch->stream), error))
    return FALSE;
  return copy->klass->launch (
    copy, &(FbLaunch){ launch->inputs + operand->slot, address, 0, launch->stream }, error);
}

/* Boxes of 64 lines by 128 bytes, with zeros for what lies outside the matrix. */
static gboolean
encode_map (const FbProblem *problem, const FbProductOperand *operand, CUdeviceptr address,
            CUtensorMap *map, GError **error)
{
  int size = fb_dtype_size (problem->dtype);
  gint64 extent = operand == &problem->a ? problem->m : problem->n;
  cuuint64_t shape[] = { operand->along_k ? problem->k : extent,
                         operand->along_k ? extent : problem->k, operand->batch_units };
  cuuint64_t strides[] = { operand->pitch * size, operand->batch_unit * size };
  cuuint32_t box[] = { 128 / size, 64, 1 }, steps[] = { 1, 1, 1 };
  CUtensorMapDataType type = size == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                             : size == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                         : CU_TENSOR_MAP_DATA_TYPE_TFLOAT32;
  /* Fetching more than was asked for costs a fifth of the time where lines straddle cache lines. */
  CUtensorMapL2promotion promotion =
    strides[0] % 128 ? CU_TENSOR_MAP_L2_PROMOTION_L2_128B : CU_TENSOR_MAP_L2_PROMOTION_L2_256B;

  return FB_CUDA (cuTensorMapEncodeTiled (map, type, 3, (void *)address, shape, strides, box, steps,
                                          CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                          promotion, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
                  error);
}

static gboolean
launch_kernel (FbCandidate *candidate, const FbLaunch *launch, GError **error)
{
  FbProductKernel *self = (FbProductKernel *)candidate;
  const FbProblem *problem = &self->problem;
  guint inputs = candidate->program->inputs->len, results = candidate->program->results->len;
  CUdeviceptr *args = g_newa (CUdeviceptr, inputs + results);
  CUdeviceptr operands[6] = { [5] = launch->workspace };
  CUtensorMap maps[2] = { 0 };

  memcpy (args, launch->inputs, inputs * sizeof *args);
  memcpy (args + inputs, launch->results, results * sizeof *args);
  for (int slot = 2; slot < problem->prim->n_operands; slot++)
    if (problem->prim->operands[slot])
      operands[slot] = args[fb_input_slot (problem->program, problem->prim->operands[slot])];

  gboolean by_rows =
    fb_problem_is_convolution (problem) || fb_problem_has_mode (problem, FB_GROUPED_GATHER);
  for (int i = 0; i < 2; i++) {
    if (!place_operand (self, i, launch, &operands[i], error))
      return FALSE;
    if (self->takes_maps && (i == 1 || !by_rows)
        && !encode_map (problem, operand_of (self, i), operands[i], &maps[i], error))
      return FALSE;
  }

  int amax = problem->epilogue.amax;
  if (amax >= 0 && !FB_CUDA (cuMemsetD32Async (launch->results[amax], 0, 1, launch->stream), error))
    return FALSE;

  if (self->claims_tiles
      && !FB_CUDA (cuMemsetD32Async (launch->workspace, 0, 1, launch->stream), error))
    return FALSE;

  void *parameters[] = { operands, args, &maps[0], &maps[1] };
  return FB_CUDA (cuLaunchKernel (self->function, self->blocks, self->blocks_y, 1, self->threads, 1,
                                  1, self->shared_bytes, launch->stream, parameters, NULL),
                  error);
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

FbProductKernel *
fb_product_kernel_add (GPtrArray *candidates, FbGpu *gpu, const FbProgram *program,
                       const FbProblem *problem, const char *id, const FbConstant *knobs)
{
  FbProductKernel *self = fb_candidate_add (candidates, &product_kernel_class, sizeof *self, gpu,
                                            program, "%s%s", id, problem->any_shape ? "-any" : "");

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
  if (problem->a.repacked || problem->b.repacked)
    g_ptr_array_add (self->parent.notes, "repacks an operand");
  return self;
}

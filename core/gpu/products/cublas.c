/* cuBLASLt's candidates: the first few of its heuristics' picks. Its matrices are column-major, so
 * a row-major result is computed as b's transpose times a's. */

#include "gpu/products/block-scales.h"
#include "gpu/products/kernel.h"
#include "gpu/products/recipe.h"

#include <cublasLt.h>

#define PICKS 3
#define MOST_WORKSPACE (32 << 20)
#define HAS_BLOCK_SCALES (CUBLAS_VERSION >= 120900)

enum { FIRST, SECOND, ADDEND, RESULT, N_MATRICES };

typedef struct {
  FbCandidate parent;
  FbProblem problem;
  FbRecipe recipe;
  gboolean row_major;
  int pick;
  FbBlockScales scales[2]; /* of a and of b */

  /* For each of those, its copy if it needs one, and where that lies behind the library's own
   * workspace. */
  FbPart *copies[2];
  gint64 copy_offsets[2], own_workspace;
  cublasLtHandle_t handle;
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t layouts[N_MATRICES];
  cublasLtMatmulAlgo_t algorithm;
} Cublas;

static gboolean
check (cublasStatus_t status, GError **error)
{
  if (status == CUBLAS_STATUS_SUCCESS)
    return TRUE;
  return fb_fail (error,
                  status == CUBLAS_STATUS_ALLOC_FAILED ? FB_ERROR_NO_MEMORY : FB_ERROR_REFUSED,
                  "cuBLASLt: %s", cublasLtGetStatusString (status));
}

/* Calls one of the library's setters with a value of @Type. */
#define SET(setter, object, attribute, Type, value)                                                \
  check (setter (object, attribute, &(Type){ value }, sizeof (Type)), error)
#define SET_OPERATION(attribute, Type, value)                                                      \
  SET (cublasLtMatmulDescSetAttribute, self->operation, CUBLASLT_MATMUL_DESC_##attribute, Type,    \
       value)

static cudaDataType
library_type (FbDtype dtype)
{
  switch (dtype) {
  case FB_F64:
    return CUDA_R_64F;
  case FB_F32:
    return CUDA_R_32F;
  case FB_F16:
    return CUDA_R_16F;
  case FB_BF16:
    return CUDA_R_16BF;
  case FB_F8E4M3:
    return CUDA_R_8F_E4M3;
  case FB_F8E5M2:
    return CUDA_R_8F_E5M2;
  case FB_I64:
    return CUDA_R_64I;
  case FB_I32:
    return CUDA_R_32I;
  case FB_I8:
    return CUDA_R_8I;
  case FB_U8:
  case FB_BOOL:
    return CUDA_R_8U;
  /* No product has such an operand or result. */
  case FB_F4E2M1:
  case FB_F8E8M0:
  case FB_I4:
  case FB_U4:
    break;
  }
  g_assert_not_reached ();
}

/* The stride from batch to batch of @type among the result's batches, or -1 if it varies. */
static gint64
batch_stride (const FbProblem *problem, const FbType *type)
{
  gint64 stride = -1, inner = 1;

  for (int axis = problem->result.rank - 3; axis >= 0 && problem->batches > 1; axis--) {
    gint64 extent = problem->result.shape[axis];
    gint64 own = type->shape[axis] == 1 ? 0 : type->strides[axis];

    if (extent == 1)
      continue;
    if ((type->shape[axis] != 1 && type->shape[axis] != extent)
        || (stride >= 0 && own != stride * inner))
      return -1;
    stride = stride < 0 ? own : stride;
    inner *= extent;
  }
  return MAX (stride, 0);
}

/* The elements from column to column of @type, which has the result's shape, as the library sees
 * it; 0 if it does not lie so. */
static gint64
leading_dimension (const FbProblem *problem, const FbType *type, gboolean row_major)
{
  FbType seen = *type;

  if (problem->folded && !fb_type_reshape (type, 2, (gint64[]){ problem->m, problem->n }, &seen))
    return 0;

  int inner = seen.rank - (row_major ? 1 : 2), outer = seen.rank - (row_major ? 2 : 1);
  if ((seen.shape[inner] > 1 && seen.strides[inner] != 1) || batch_stride (problem, type) < 0)
    return 0;
  return seen.shape[outer] > 1 ? seen.strides[outer] : fb_round_up (seen.shape[inner], 16);
}

static const FbProductOperand *
operand_at (const Cublas *self, int matrix)
{
  return (matrix == FIRST) == self->row_major ? &self->problem.b[0] : &self->problem.a;
}

static gboolean
describe_matrix (Cublas *self, int matrix, GError **error)
{
  const FbProblem *problem = &self->problem;
  gint64 rows = self->row_major ? problem->n : problem->m;
  gint64 columns = self->row_major ? problem->m : problem->n, leading;
  FbType type =
    matrix == ADDEND && self->recipe.addend ? self->recipe.addend->type : problem->result;

  if (matrix == FIRST || matrix == SECOND) {
    const FbProductOperand *operand = operand_at (self, matrix);
    gint64 extent = matrix == FIRST ? rows : columns;

    type = operand->type;
    rows = operand->along_k ? problem->k : extent;
    columns = operand->along_k ? extent : problem->k;
    leading = operand->pitch;
  } else {
    leading = leading_dimension (problem, &type, self->row_major);
    /* Even an addend that is never read may not be FP8. */
    if (matrix == ADDEND && fb_dtype_is_fp8 (type.dtype))
      type.dtype = self->recipe.bias ? self->recipe.bias->type.dtype : FB_BF16;
  }

  cublasLtMatrixLayout_t *layout = &self->layouts[matrix];
  return check (
           cublasLtMatrixLayoutCreate (layout, library_type (type.dtype), rows, columns, leading),
           error)
         && SET (cublasLtMatrixLayoutSetAttribute, *layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                 gint32, problem->batches)
         && SET (cublasLtMatrixLayoutSetAttribute, *layout,
                 CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, gint64,
                 batch_stride (problem, &type));
}

/* Without @launch, an address that is aligned as the real one will be. */
static CUdeviceptr
address_of (const Cublas *self, const FbLaunch *launch, const FbValue *input)
{
  if (!input)
    return 0;
  return launch ? launch->inputs[fb_input_slot (self->parent.program, input)]
                : 256 + (CUdeviceptr)input->prim->alignment;
}

/* Which of @scales are those of @matrix, FIRST or SECOND. */
static int
side_of (const Cublas *self, int matrix)
{
  return operand_at (self, matrix) != &self->problem.a;
}

static CUdeviceptr
scale_address (const Cublas *self, const FbLaunch *launch, int matrix)
{
  int side = side_of (self, matrix);

  if (!self->scales[0].input)
    return address_of (self, launch, self->recipe.descales[matrix]);
  if (!self->copies[side])
    return address_of (self, launch, self->scales[side].input);
  return launch ? launch->workspace + self->copy_offsets[side] : 256;
}

static gboolean
set_scale_modes (Cublas *self, GError **error)
{
#if HAS_BLOCK_SCALES
  static const gint32 modes[] = { CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F,
                                  CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F };

  if (cublasLtGetVersion () >= 120900)
    return SET_OPERATION (A_SCALE_MODE, gint32,
                          modes[self->scales[side_of (self, FIRST)].is_square])
           && SET_OPERATION (B_SCALE_MODE, gint32,
                             modes[self->scales[side_of (self, SECOND)].is_square]);
#endif
  return fb_fail (
    error, FB_ERROR_REFUSED,
    "block scales need cuBLASLt 12.9 or later, both when Fuseboard is built and when it runs");
}

static gboolean
set_addresses (Cublas *self, const FbLaunch *launch, GError **error)
{
  const FbRecipe *recipe = &self->recipe;
  int amax = self->problem.epilogue.amax;

  return SET_OPERATION (BIAS_POINTER, CUdeviceptr, address_of (self, launch, recipe->bias))
         && SET_OPERATION (A_SCALE_POINTER, CUdeviceptr, scale_address (self, launch, FIRST))
         && SET_OPERATION (B_SCALE_POINTER, CUdeviceptr, scale_address (self, launch, SECOND))
         && SET_OPERATION (D_SCALE_POINTER, CUdeviceptr, address_of (self, launch, recipe->scale))
         && (amax < 0
             || SET_OPERATION (AMAX_D_POINTER, CUdeviceptr, launch ? launch->results[amax] : 256));
}

static gboolean
describe_operation (Cublas *self, GError **error)
{
  const FbRecipe *recipe = &self->recipe;
  gboolean tf32 = self->problem.dtype == FB_F32 && self->parent.program->tf32;
  guint32 epilogue = (recipe->bias ? CUBLASLT_EPILOGUE_BIAS : 0)
                     | (recipe->activation != FB_FN_IDENTITY ? CUBLASLT_EPILOGUE_GELU : 0);

  return check (cublasLtMatmulDescCreate (&self->operation,
                                          tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
                                          CUDA_R_32F),
                error)
         && SET_OPERATION (TRANSA, gint32,
                           operand_at (self, FIRST)->along_k ? CUBLAS_OP_T : CUBLAS_OP_N)
         && SET_OPERATION (TRANSB, gint32,
                           operand_at (self, SECOND)->along_k ? CUBLAS_OP_N : CUBLAS_OP_T)
         && SET_OPERATION (EPILOGUE, guint32, epilogue ? epilogue : CUBLASLT_EPILOGUE_DEFAULT)
         && SET_OPERATION (FAST_ACCUM, gint8,
                           fb_dtype_is_fp8 (self->problem.dtype) && !self->scales[0].input)
         && (!self->scales[0].input || set_scale_modes (self, error))
         && set_addresses (self, NULL, error);
}

static gboolean
choose_algorithm (Cublas *self, cublasLtMatmulPreference_t preference, GError **error)
{
  cublasLtMatmulHeuristicResult_t picks[PICKS];
  const FbValue *addend = self->recipe.addend;
  int count = 0;

#define PREFER(attribute, Type, value)                                                             \
  SET (cublasLtMatmulPreferenceSetAttribute, preference, CUBLASLT_MATMUL_PREF_##attribute, Type,   \
       value)
  /* Partial sums of a split product stay in f32. */
  if (!PREFER (MAX_WORKSPACE_BYTES, guint64, MOST_WORKSPACE)
      || !PREFER (REDUCTION_SCHEME_MASK, guint32, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE)
      || !PREFER (MIN_ALIGNMENT_A_BYTES, guint32, operand_at (self, FIRST)->alignment)
      || !PREFER (MIN_ALIGNMENT_B_BYTES, guint32, operand_at (self, SECOND)->alignment)
      || !PREFER (MIN_ALIGNMENT_C_BYTES, guint32, addend ? addend->prim->alignment : 16)
      || !check (cublasLtMatmulAlgoGetHeuristic (
                   self->handle, self->operation, self->layouts[FIRST], self->layouts[SECOND],
                   self->layouts[ADDEND], self->layouts[RESULT], preference, PICKS, picks, &count),
                 error))
    return FALSE;
#undef PREFER
  if (self->pick >= count)
    return fb_fail (error, FB_ERROR_REFUSED, "cuBLASLt has %d algorithms for it", count);
  self->algorithm = picks[self->pick].algo;
  self->parent.workspace = self->own_workspace = (gint64)picks[self->pick].workspaceSize;
  return TRUE;
}

static void
unbuild (FbCandidate *candidate)
{
  Cublas *self = (Cublas *)candidate;

  for (int matrix = 0; matrix < N_MATRICES; matrix++)
    g_clear_pointer (&self->layouts[matrix], cublasLtMatrixLayoutDestroy);
  g_clear_pointer (&self->operation, cublasLtMatmulDescDestroy);
  g_clear_pointer (&self->handle, cublasLtDestroy);
  for (int side = 0; side < 2; side++)
    g_clear_pointer (&self->copies[side], fb_part_free);
}

static gboolean
build_copies (Cublas *self, GError **error)
{
  FbCandidate *candidate = &self->parent;

  for (int side = 0; side < 2 && self->scales[side].input; side++) {
    if (fb_type_equal (&self->scales[side].given, &self->scales[side].wanted)
        && self->scales[side].input->prim->alignment >= 16)
      continue;
    self->copies[side] =
      fb_block_scales_arrange (candidate->gpu, candidate->program, &self->scales[side]);
    self->copy_offsets[side] = fb_round_up (candidate->workspace, 256);
    candidate->workspace =
      self->copy_offsets[side] + fb_round_up (fb_type_span (&self->scales[side].wanted), 256);
    if (!fb_part_build (self->copies[side], candidate->gpu, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean
copy_scales (const Cublas *self, const FbLaunch *launch, GError **error)
{
  g_autofree CUdeviceptr *addresses =
    self->scales[0].input ? fb_launch_addresses (self->parent.program, launch) : NULL;

  for (int side = 0; side < 2 && addresses; side++)
    if (self->copies[side]
        && !fb_part_launch (self->copies[side], addresses,
                            &(CUdeviceptr){ launch->workspace + self->copy_offsets[side] }, 0,
                            launch->stream, error))
      return FALSE;
  return TRUE;
}

static gboolean
build (FbCandidate *candidate, GError **error)
{
  Cublas *self = (Cublas *)candidate;
  cublasLtMatmulPreference_t preference;

  unbuild (candidate);
  if (!check (cublasLtCreate (&self->handle), error) || !describe_operation (self, error))
    return FALSE;
  for (int matrix = 0; matrix < N_MATRICES; matrix++)
    if (!describe_matrix (self, matrix, error))
      return FALSE;
  if (!check (cublasLtMatmulPreferenceCreate (&preference), error))
    return FALSE;

  gboolean chosen = choose_algorithm (self, preference, error);
  cublasLtMatmulPreferenceDestroy (preference);
  return chosen && build_copies (self, error);
}

static gboolean
launch_matmul (FbCandidate *candidate, const FbLaunch *launch, GError **error)
{
  Cublas *self = (Cublas *)candidate;
  const FbValue *addend = self->recipe.addend;
  float alpha = 1, beta = addend ? 1 : 0;

  return copy_scales (self, launch, error) && set_addresses (self, launch, error)
         && check (cublasLtMatmul (
                     self->handle, self->operation, &alpha,
                     (void *)address_of (self, launch, operand_at (self, FIRST)->input),
                     self->layouts[FIRST],
                     (void *)address_of (self, launch, operand_at (self, SECOND)->input),
                     self->layouts[SECOND], &beta, (void *)address_of (self, launch, addend),
                     self->layouts[ADDEND], (void *)launch->results[self->problem.epilogue.result],
                     self->layouts[RESULT], &self->algorithm, (void *)launch->workspace,
                     self->own_workspace, launch->stream),
                   error);
}

static const FbCandidateClass cublas_class = {
  .by = "cublas",
  .build = build,
  .launch = launch_matmul,
  .unbuild = unbuild,
};

static gboolean
suits_operands (const FbProblem *problem)
{
  const FbProductOperand *a = &problem->a, *b = &problem->b[0];
  gboolean fp8 = fb_dtype_is_fp8 (a->type.dtype) && fb_dtype_is_fp8 (b->type.dtype);

  return problem->prim->kind == FB_PRIM_MATMUL && problem->products == 1
         && !problem->epilogue.has_more_results && a->input == a->value && b->input == b->value
         && a->pitch && b->pitch
         && (fp8 ? a->along_k && b->along_k : a->type.dtype == b->type.dtype)
         && batch_stride (problem, &a->type) >= 0 && batch_stride (problem, &b->type) >= 0;
}

static gboolean
suits_recipe (const FbProblem *problem, const FbRecipe *recipe, gboolean row_major)
{
  FbDtype dtype = problem->result.dtype;
  gboolean to_fp8 = fb_dtype_is_fp8 (dtype), from_fp8 = fb_dtype_is_fp8 (problem->a.type.dtype);
  const FbValue *bias = recipe->bias, *addend = recipe->addend;

  if (!fb_dtype_is_float (dtype) || !leading_dimension (problem, &problem->result, row_major))
    return FALSE;
  if ((!from_fp8 && (recipe->descales[0] || to_fp8)) || (recipe->measured && !to_fp8))
    return FALSE;
  if (bias
      && (!row_major || bias->prim->alignment < 16
          || bias->type.dtype != (to_fp8 || (from_fp8 && dtype == FB_F32) ? FB_BF16 : dtype)))
    return FALSE;
  if (addend
      && (to_fp8 || addend->type.dtype != dtype
          || !leading_dimension (problem, &addend->type, row_major)))
    return FALSE;
  /* Its kernels for misaligned matrices round the sum with the addend before they add the bias. */
  if (bias && addend
      && (fb_problem_result_run (problem) * fb_dtype_size (dtype) < 16
          || addend->prim->alignment < 16
          || MIN (problem->a.alignment, problem->b[0].alignment) < 16))
    return FALSE;
  /* The library's GELU is the one with tanh, which is off by up to 5e-4. */
  return recipe->activation != FB_FN_GELU;
}

void
fb_propose_cublas (FbGpu *gpu, const FbProblem *given, GPtrArray *candidates)
{
  FbProblem taken = *given;
  const FbProblem *problem = &taken;
  FbBlockScales scales[2] = { 0 };
  gboolean has_blocks = gpu->arch == 90 && fb_problem_take_block_scales (&taken, scales);
  FbRecipe recipe;

  if (problem->has_ragged_terms || !suits_operands (problem)
      || !fb_recipe_match (problem->program, &problem->epilogue, &recipe)
      || (has_blocks && (recipe.descales[0] || fb_dtype_is_fp8 (problem->result.dtype))))
    return;

  gboolean row_major = leading_dimension (problem, &problem->result, TRUE) > 0;
  if (!suits_recipe (problem, &recipe, row_major))
    return;

  for (int pick = 0; pick < PICKS; pick++) {
    Cublas *self = fb_candidate_add (candidates, &cublas_class, sizeof *self, gpu, problem->program,
                                     "cublaslt-%d", pick);

    self->problem = *problem;
    self->recipe = recipe;
    self->row_major = row_major;
    self->pick = pick;
    memcpy (self->scales, scales, sizeof scales);
    json_object_set_int_member (self->parent.knobs, "pick", pick);
  }
}

#include "gpu/products/problem.h"

#include "gpu/products/convolution.h"

gboolean
fb_problem_has_mode (const FbProblem *problem, FbGroupedMode mode)
{
  return problem->groups && problem->prim->params.grouped.mode == mode;
}

gboolean
fb_problem_goes_by_rows (const FbProblem *problem)
{
  return problem->form == FB_FORM_WINDOWS || fb_problem_has_mode (problem, FB_GROUPED_GATHER);
}

gint64
fb_problem_count_tiles (const FbProblem *problem, int rows, int columns)
{
  gint64 down = problem->groups ? MIN (problem->m, problem->m / rows + problem->groups)
                                : fb_ceil_div (problem->m, rows) * problem->batches;

  return down * fb_ceil_div (problem->n, columns);
}

gint64
fb_problem_typical_rows (const FbProblem *problem)
{
  return fb_ceil_div (problem->m, MAX (problem->groups, 1));
}

gint64
fb_problem_count_steps (const FbProblem *problem)
{
  gint64 terms = fb_ceil_div (problem->k, problem->has_ragged_terms ? problem->batches : 1);
  gint64 steps = fb_ceil_div (terms * fb_dtype_bits (problem->b[0].type.dtype), 1024);

  return problem->form == FB_FORM_TAPS ? fb_ceil_div (steps * problem->taps, problem->batches)
                                       : steps;
}

int
fb_problem_grain (const FbProblem *problem)
{
  int grain = 256;

  for (int i = 0; i < problem->products; i++)
    grain = fb_prologue_grain (&problem->b[i].prologue, problem->b[i].terms_from_end, grain);
  return grain;
}

int
fb_problem_count_maps (const FbProblem *problem)
{
  int count = 0;

  FB_EACH (FbPrim, prim, problem->program->prims)
    count += prim->id > problem->prim->id && fb_prim_is_map (prim);
  return count;
}

int
fb_problem_result_run (const FbProblem *problem)
{
  const FbType *type = &problem->arranged;
  int size = fb_dtype_size (type->dtype), axis = type->rank - 1, alignment = 16;
  gint64 cells = 1;

  for (; axis >= problem->batch_axes + problem->row_axes; axis--) {
    if (type->shape[axis] > 1 && type->strides[axis] != cells)
      break;
    cells *= type->shape[axis];
  }
  for (; axis >= 0; axis--)
    if (type->shape[axis] > 1)
      alignment = fb_alignment_of (type->strides[axis] * size, alignment);
  return fb_alignment_of (cells, alignment == 16 ? 8 : MIN (alignment / size, 8));
}

/* Wider integers would be rounded. */
static gboolean
fits_floats (FbDtype dtype)
{
  return fb_dtype_is_float (dtype) || dtype == FB_I8 || dtype == FB_U8;
}

static gboolean
choose_dtype (FbProblem *problem, const FbGpu *gpu)
{
  FbDtype a = problem->prim->operands[0]->type.dtype, b = problem->prim->operands[1]->type.dtype;

  if ((!fb_dtype_is_float (a) && !fb_dtype_is_float (b)) || !fits_floats (a) || !fits_floats (b))
    return FALSE;
  if (fb_dtype_is_fp8 (a) && fb_dtype_is_fp8 (b))
    problem->dtype = gpu->arch >= 89 ? a : FB_F16;
  else
    problem->dtype = fb_dtype_promote (a, b);
  return problem->dtype != FB_F64;
}

static gboolean
describe_matmul (FbProblem *problem)
{
  const FbType *result = &problem->result;
  const FbType *a = &problem->a.type;

  for (int slot = 2; slot < problem->prim->n_operands; slot++)
    if (problem->prim->operands[slot])
      return FALSE;
  problem->m = result->shape[result->rank - 2];
  problem->n = result->shape[result->rank - 1];
  problem->k = a->shape[a->rank - 1];
  problem->batches = fb_type_count (result) / (problem->m * problem->n);

  gint64 all[] = { problem->batches * problem->m, problem->k };
  problem->folded =
    problem->batches > 1 && fb_type_count (&problem->b[0].type) == problem->k * problem->n
    && fb_type_count (a) == all[0] * all[1] && fb_operand_reshape (&problem->a, 2, all);
  problem->batch_axes = problem->folded ? 0 : result->rank - 2;
  problem->row_axes = result->rank - 1 - problem->batch_axes;
  if (problem->folded) {
    /* Its zero points and scales would have to be found by the unfolded rows. */
    if (problem->a.prologue.zero || problem->a.prologue.factors[0])
      problem->a.input = NULL;
    problem->m = all[0];
    problem->batches = 1;
  }
  return TRUE;
}

static gboolean
describe_grouped (FbProblem *problem)
{
  const FbPrim *prim = problem->prim;

  problem->row_axes = 1;
  problem->m = problem->result.shape[0];
  problem->n = problem->result.shape[1];
  problem->k = problem->a.type.shape[1];
  problem->batches = problem->b[0].type.shape[0];
  problem->groups = prim->operands[2]->type.shape[0];
  return problem->a.type.shape[0] <= FB_LARGEST_EXTENT && problem->groups <= FB_LARGEST_EXTENT;
}

static gboolean
describe_grouped_weights (FbProblem *problem)
{
  problem->batch_axes = problem->row_axes = 1;
  problem->batches = problem->result.shape[0];
  problem->m = problem->result.shape[1];
  problem->n = problem->result.shape[2];
  problem->k = problem->a.type.shape[1];
  problem->has_ragged_terms = TRUE;
  /* A single term lies along K whatever its stride, and the tensor cores take FP8 no other way. */
  return problem->k > 1 && fb_dtype_size (problem->dtype) > 1;
}

static gboolean
describe (FbProblem *problem)
{
  problem->arranged = problem->result;
  if (problem->prim->kind == FB_PRIM_MATMUL)
    return describe_matmul (problem);
  if (problem->prim->kind == FB_PRIM_GROUPED_MATMUL)
    return describe_grouped (problem);
  if (problem->prim->kind == FB_PRIM_GROUPED_WEIGHTS)
    return describe_grouped_weights (problem);
  return (problem->prim->kind == FB_PRIM_CONV || problem->prim->kind == FB_PRIM_CONV_TRANSPOSE)
         && fb_convolution_describe (problem);
}

static FbProductOperand
describe_operand (const FbProblem *problem, const FbPrim *product, int slot, gboolean takes_blocks)
{
  const FbValue *value = product->operands[slot];
  FbProductOperand operand = { value, .terms_from_end = slot + 1 };
  FbPrologue prologue;

  if (fb_dtype_size (problem->dtype) == 2 && !fb_prim_has_window (product)
      && fb_prologue_match (value, problem->dtype, &prologue)
      && (takes_blocks || !prologue.has_blocks))
    operand.prologue = prologue;
  if (operand.prologue.narrow)
    operand.input = operand.prologue.narrow;
  else if (value->prim->kind == FB_PRIM_INPUT)
    operand.input = value;
  operand.type = (operand.input ? operand.input : value)->type;
  for (int axis = 0; axis < FB_MAX_RANK; axis++)
    operand.order[axis] = axis;
  return operand;
}

gboolean
fb_problem_init (FbProblem *problem, const FbGpu *gpu, const FbProgram *program)
{
  *problem = (FbProblem){ .program = program };
  if (!fb_epilogue_find (program, &problem->epilogue))
    return FALSE;

  const FbPrim *prim = problem->prim = problem->epilogue.product;
  if (!choose_dtype (problem, gpu))
    return FALSE;
  problem->result = fb_program_result (program, problem->epilogue.result)->type;
  problem->products = problem->epilogue.partner ? 2 : 1;
  problem->a = describe_operand (problem, prim, 0, FALSE);
  for (int i = 0; i < problem->products; i++)
    problem->b[i] = describe_operand (problem, i ? problem->epilogue.partner : prim, 1, FALSE);

  if (!describe (problem) || MAX (problem->m, MAX (problem->n, problem->k)) > FB_LARGEST_EXTENT
      || fb_problem_count_tiles (problem, 16, 8) > FB_LARGEST_EXTENT)
    return FALSE;
  fb_problem_measure (problem);
  return TRUE;
}

gboolean
fb_problem_take_blocks (FbProblem *problem)
{
  FbProblem taken = *problem;

  for (int i = 0; i < problem->products; i++) {
    if (problem->transposed || fb_prim_has_window (problem->prim))
      return FALSE;
    taken.b[i] = describe_operand (problem, i ? problem->epilogue.partner : problem->prim, 1, TRUE);
    if (!taken.b[i].prologue.has_blocks)
      return FALSE;
  }
  *problem = taken;
  fb_problem_measure (problem);
  return TRUE;
}

gboolean
fb_problem_transpose (FbProblem *problem)
{
  FbProblem given = *problem;
  int batch_axes = problem->batch_axes, others = problem->arranged.rank - batch_axes;
  int order[FB_MAX_RANK];

  if (problem->groups || problem->has_ragged_terms || problem->products > 1
      || problem->form == FB_FORM_WINDOWS
      || (problem->form == FB_FORM_TAPS && problem->batches > 1))
    return FALSE;
  for (int axis = 0; axis < problem->arranged.rank; axis++)
    order[axis] =
      axis < batch_axes ? axis : batch_axes + (axis - batch_axes + given.row_axes) % others;
  problem->arranged = fb_type_permuted (&given.arranged, order);
  problem->row_axes = others - given.row_axes;
  problem->a = given.b[0];
  problem->b[0] = given.a;
  problem->m = given.n;
  problem->n = given.m;
  problem->transposed = problem->epilogue.runs_down = !given.transposed;
  return TRUE;
}

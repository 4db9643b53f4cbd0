#include "gpu/products/problem.h"

/* Kernels count rows, terms and tiles in 32 bits, with room to round up. */
#define LARGEST_EXTENT (G_MAXINT32 / 8)

int
fb_alignment_of (gint64 bytes, int limit)
{
  gint64 bits = bytes | limit;

  return (int)(bits & -bits);
}

gboolean
fb_problem_is_convolution (const FbProblem *problem)
{
  return problem->prim->kind == FB_PRIM_CONV;
}

gboolean
fb_problem_has_mode (const FbProblem *problem, FbGroupedMode mode)
{
  return problem->groups && problem->prim->params.grouped.mode == mode;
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

static gint64
common_divisor (gint64 a, gint64 b)
{
  return b ? common_divisor (b, a % b) : a;
}

/* The axis along which a matrix's terms run, or a convolution's channels. */
static int
term_axis (const FbProblem *problem, const FbProductOperand *operand)
{
  if (fb_problem_is_convolution (problem))
    return 1;
  return operand->type.rank - (operand == &problem->a ? 1 : 2);
}

static void
measure_matrix (FbProductOperand *operand, int terms)
{
  const FbType *type = &operand->type;
  int other = 2 * type->rank - 3 - terms;

  operand->along_k = type->shape[terms] == 1 || type->strides[terms] == 1;
  if (operand->along_k)
    operand->pitch =
      type->shape[other] > 1 ? type->strides[other] : fb_round_up (type->shape[terms], 16);
  else
    operand->pitch =
      type->shape[other] == 1 || type->strides[other] == 1 ? type->strides[terms] : 0;

  gint64 unit = 0, last = 0;
  for (int axis = 0; axis < type->rank - 2; axis++) {
    if (type->shape[axis] > 1)
      unit = common_divisor (type->strides[axis], unit);
    last += (type->shape[axis] - 1) * type->strides[axis];
  }
  operand->batch_unit = unit ? unit : fb_round_up (fb_type_span (type), 16);
  operand->batch_units = last / operand->batch_unit + 1;
}

/* Channels last, with room for @channels of them. */
static FbType
channels_last (const FbType *type, gint64 channels)
{
  FbType padded = *type;

  padded.shape[1] = channels;
  fb_type_set_layout (&padded, FB_CHANNELS_LAST);
  padded.shape[1] = type->shape[1];
  return padded;
}

/* An image needs only whole taps to be runs; a filter must be one run. */
static void
measure_convolution (const FbProblem *problem, FbProductOperand *operand)
{
  const FbType *type = &operand->type;
  FbType dense = channels_last (type, problem->channels);

  operand->along_k = type->shape[1] == 1 || type->strides[1] == 1;
  if (operand == &problem->b)
    operand->along_k = fb_type_equal (type, &dense);
  if (type->shape[1] != problem->channels && !operand->padded)
    operand->along_k = FALSE;
  operand->pitch = operand->along_k ? problem->k : 0;
  operand->batch_unit = problem->k * problem->n;
  operand->batch_units = 1;
}

static void
measure (const FbProblem *problem, FbProductOperand *operand, int address_alignment)
{
  const FbType *type = &operand->type;
  int terms = term_axis (problem, operand), size = fb_dtype_size (type->dtype);

  if (fb_problem_is_convolution (problem))
    measure_convolution (problem, operand);
  else
    measure_matrix (operand, terms);

  int contiguous = operand->along_k ? terms : 2 * type->rank - 3 - terms;
  operand->alignment = address_alignment;
  for (int axis = 0; axis < type->rank; axis++)
    if (axis != contiguous && type->shape[axis] > 1)
      operand->alignment = fb_alignment_of (type->strides[axis] * size, operand->alignment);
}

static void
repack (FbProblem *problem, FbProductOperand *operand, gboolean along_k)
{
  FbType *type = &operand->type;

  if (!fb_dtype_is_fp8 (problem->dtype))
    type->dtype = problem->dtype;
  if (fb_problem_is_convolution (problem)) {
    *type = channels_last (type, problem->channels);
    operand->padded = type->shape[1] != problem->channels;
  } else {
    int terms = term_axis (problem, operand), inner = along_k ? terms : 2 * type->rank - 3 - terms;
    gint64 extent = type->shape[inner];

    /* Lines that start on a cache line are read in the fewest requests. */
    type->shape[inner] = fb_round_up (extent, extent < 64 ? 16 : 64);
    fb_type_set_layout (type, inner == type->rank - 1 ? FB_ROW_MAJOR : FB_COL_MAJOR);
    type->shape[inner] = extent;
  }
  operand->repacked = TRUE;
  measure (problem, operand, 16);
}

void
fb_problem_require (FbProblem *problem, FbProductOperand *operand, int alignment,
                    gboolean either_axis)
{
  gboolean across =
    either_axis && fb_dtype_size (problem->dtype) == 2 && !operand->along_k && operand->pitch > 0;
  gboolean typed = fb_dtype_is_fp8 (problem->dtype) || operand->type.dtype == problem->dtype;

  if (!typed || !(operand->along_k || across) || operand->alignment < alignment
      || operand->batch_units > LARGEST_EXTENT)
    repack (problem, operand, !across);
}

static gboolean
choose_dtype (FbProblem *problem, const FbGpu *gpu)
{
  FbDtype a = problem->a.type.dtype, b = problem->b.type.dtype;

  if (!fb_dtype_is_float (a) || !fb_dtype_is_float (b))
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
  FbType *a = &problem->a.type, rows;

  for (int slot = 2; slot < problem->prim->n_operands; slot++)
    if (problem->prim->operands[slot])
      return FALSE;
  problem->m = result->shape[result->rank - 2];
  problem->n = result->shape[result->rank - 1];
  problem->k = a->shape[a->rank - 1];
  problem->batches = fb_type_count (result) / (problem->m * problem->n);

  gint64 all[] = { problem->batches * problem->m, problem->k };
  problem->folded = problem->batches > 1
                    && fb_type_count (&problem->b.type) == problem->k * problem->n
                    && fb_type_count (a) == all[0] * all[1] && fb_type_reshape (a, 2, all, &rows);
  if (problem->folded) {
    *a = rows;
    problem->m = all[0];
    problem->batches = 1;
  }
  return TRUE;
}

static gboolean
describe_grouped (FbProblem *problem)
{
  const FbPrim *prim = problem->prim;

  problem->m = problem->result.shape[0];
  problem->n = problem->result.shape[1];
  problem->k = problem->a.type.shape[1];
  problem->batches = problem->b.type.shape[0];
  problem->groups = prim->operands[2]->type.shape[0];
  return problem->a.type.shape[0] <= LARGEST_EXTENT && problem->groups <= LARGEST_EXTENT;
}

static gboolean
describe_convolution (FbProblem *problem)
{
  const FbType *filters = &problem->b.type;
  const FbStencil *window = &problem->prim->params.conv.window;

  problem->n = filters->shape[0];
  problem->m = fb_type_count (&problem->result) / problem->n;
  problem->channels = fb_round_up (filters->shape[1], 16 / fb_dtype_size (problem->dtype));
  problem->k = fb_type_count (filters) / (problem->n * filters->shape[1]) * problem->channels;
  problem->batches = 1;
  for (int axis = 0; axis < filters->rank - 2; axis++)
    if (window->pre[axis] + problem->a.type.shape[axis + 2] + window->post[axis] > LARGEST_EXTENT
        || window->stride[axis] > LARGEST_EXTENT || window->dilation[axis] > LARGEST_EXTENT)
      return FALSE;
  return problem->prim->params.conv.groups == 1;
}

gboolean
fb_problem_init (FbProblem *problem, const FbGpu *gpu, const FbProgram *program)
{
  *problem = (FbProblem){ .program = program };
  if (!fb_epilogue_find (program, &problem->epilogue))
    return FALSE;

  const FbPrim *prim = problem->prim = problem->epilogue.product;
  const FbValue *a = prim->operands[0], *b = prim->operands[1];
  const FbResult *result = program->results->pdata[problem->epilogue.result];
  problem->result = result->value->type;
  problem->a = (FbProductOperand){ fb_input_slot (program, a), a->type };
  problem->b = (FbProductOperand){ fb_input_slot (program, b), b->type };

  gboolean described = choose_dtype (problem, gpu)
                       && (prim->kind == FB_PRIM_MATMUL           ? describe_matmul (problem)
                           : prim->kind == FB_PRIM_GROUPED_MATMUL ? describe_grouped (problem)
                           : prim->kind == FB_PRIM_CONV           ? describe_convolution (problem)
                                                                  : FALSE);
  if (!described || MAX (problem->m, MAX (problem->n, problem->k)) > LARGEST_EXTENT
      || fb_problem_count_tiles (problem, 16, 8) > LARGEST_EXTENT)
    return FALSE;

  measure (problem, &problem->a, a->prim->alignment);
  measure (problem, &problem->b, b->prim->alignment);
  return TRUE;
}

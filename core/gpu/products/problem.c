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
  return operand->type.rank - operand->terms_from_end;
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
  if (operand != &problem->a)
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

  type->dtype = fb_dtype_is_fp8 (problem->dtype) ? operand->value->type.dtype : problem->dtype;
  operand->prologue = (FbPrologue){ 0 };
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

gboolean
fb_problem_is_direct (const FbProblem *problem, const FbProductOperand *operand)
{
  return operand->input == operand->value
         && (fb_dtype_is_fp8 (problem->dtype) || operand->type.dtype == problem->dtype);
}

static gboolean
can_lie_across (const FbProblem *problem, const FbProductOperand *operand, FbReads reads)
{
  return !operand->along_k && operand->pitch > 0
         && (reads == FB_READS_ANYTHING
             || (reads == FB_READS_ACROSS && fb_dtype_size (problem->dtype) == 2));
}

static gboolean
can_read (const FbProblem *problem, const FbProductOperand *operand, int alignment, FbReads reads)
{
  gboolean is_typed = operand->repacked || fb_problem_is_direct (problem, operand)
                      || (reads == FB_READS_ANYTHING && operand->input && operand->prologue.narrow);

  return is_typed && (operand->along_k || can_lie_across (problem, operand, reads))
         && operand->alignment >= alignment && operand->batch_units <= LARGEST_EXTENT;
}

void
fb_problem_require_a (FbProblem *problem, int alignment, FbReads reads)
{
  if (!can_read (problem, &problem->a, alignment, reads))
    repack (problem, &problem->a, !can_lie_across (problem, &problem->a, reads));
}

void
fb_problem_require_b (FbProblem *problem, int alignment, FbReads reads)
{
  FbProductOperand *first = &problem->b[0], *last = &problem->b[problem->products - 1];
  gboolean along_k = !can_lie_across (problem, first, MIN (reads, FB_READS_ACROSS));

  if (can_read (problem, first, alignment, reads) && can_read (problem, last, alignment, reads)
      && fb_type_equal (&first->type, &last->type)) {
    first->alignment = last->alignment = MIN (first->alignment, last->alignment);
    return;
  }
  for (int i = 0; i < problem->products; i++)
    repack (problem, &problem->b[i], along_k);
}

/* The rows of a folded product must be one axis to become columns. */
static gboolean
fold_result (const FbProblem *problem, FbType *folded)
{
  const FbType *result = &problem->result;
  gint64 columns = result->shape[result->rank - 1];

  return fb_type_reshape (result, 2, (gint64[]){ fb_type_count (result) / columns, columns },
                          folded);
}

gboolean
fb_problem_transpose (FbProblem *problem)
{
  FbProblem given = *problem;
  FbType folded;

  if (problem->prim->kind != FB_PRIM_MATMUL || problem->products > 1
      || (problem->folded && !fold_result (problem, &folded)))
    return FALSE;
  problem->a = given.b[0];
  problem->b[0] = given.a;
  problem->m = given.n;
  problem->n = given.m;
  problem->transposed = !given.transposed;
  return TRUE;
}

static void
move_axis_to_end (FbType *type, int axis)
{
  gint64 extent = type->shape[axis], stride = type->strides[axis];

  for (; axis + 1 < type->rank; axis++) {
    type->shape[axis] = type->shape[axis + 1];
    type->strides[axis] = type->strides[axis + 1];
  }
  type->shape[axis] = extent;
  type->strides[axis] = stride;
}

FbType
fb_problem_arrange_result (const FbProblem *problem)
{
  FbType type = problem->result;

  if (problem->transposed && problem->folded)
    fold_result (problem, &type);
  if (problem->transposed)
    move_axis_to_end (&type, type.rank - 2);
  else if (fb_problem_is_convolution (problem))
    move_axis_to_end (&type, 1);
  return type;
}

static gboolean
choose_dtype (FbProblem *problem, const FbGpu *gpu)
{
  FbDtype a = problem->prim->operands[0]->type.dtype, b = problem->prim->operands[1]->type.dtype;

  if (!fb_dtype_is_float (a) && !fb_dtype_is_float (b))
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
                    && fb_type_count (&problem->b[0].type) == problem->k * problem->n
                    && fb_type_count (a) == all[0] * all[1] && fb_type_reshape (a, 2, all, &rows);
  if (problem->folded) {
    *a = rows;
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

  problem->m = problem->result.shape[0];
  problem->n = problem->result.shape[1];
  problem->k = problem->a.type.shape[1];
  problem->batches = problem->b[0].type.shape[0];
  problem->groups = prim->operands[2]->type.shape[0];
  return problem->a.type.shape[0] <= LARGEST_EXTENT && problem->groups <= LARGEST_EXTENT;
}

static gboolean
describe_convolution (FbProblem *problem)
{
  const FbType *filters = &problem->b[0].type;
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

static FbProductOperand
describe_operand (const FbProblem *problem, const FbPrim *product, int slot)
{
  const FbValue *value = product->operands[slot];
  FbProductOperand operand = { value, .terms_from_end = slot + 1 };

  if (fb_dtype_size (problem->dtype) == 2 && !fb_problem_is_convolution (problem)
      && fb_prologue_match (value, problem->dtype, &operand.prologue))
    operand.input = operand.prologue.narrow;
  else if (value->prim->kind == FB_PRIM_INPUT)
    operand.input = value;
  operand.type = (operand.input ? operand.input : value)->type;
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
  problem->a = describe_operand (problem, prim, 0);
  for (int i = 0; i < problem->products; i++)
    problem->b[i] = describe_operand (problem, i ? problem->epilogue.partner : prim, 1);

  gboolean described = prim->kind == FB_PRIM_MATMUL           ? describe_matmul (problem)
                       : prim->kind == FB_PRIM_GROUPED_MATMUL ? describe_grouped (problem)
                       : prim->kind == FB_PRIM_CONV           ? describe_convolution (problem)
                                                              : FALSE;
  if (!described || MAX (problem->m, MAX (problem->n, problem->k)) > LARGEST_EXTENT
      || fb_problem_count_tiles (problem, 16, 8) > LARGEST_EXTENT)
    return FALSE;

  for (int i = -1; i < problem->products; i++) {
    FbProductOperand *operand = i < 0 ? &problem->a : &problem->b[i];

    measure (problem, operand, operand->input ? operand->input->prim->alignment : 16);
  }
  return TRUE;
}

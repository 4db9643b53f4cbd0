/* How a product's operands lie, and how they are repacked for a kernel that cannot read them. */

#include "gpu/products/problem.h"

int
fb_alignment_of (gint64 bytes, int limit)
{
  gint64 bits = bytes | limit;

  return (int)(bits & -bits);
}

FbType
fb_type_permuted (const FbType *type, const int *order)
{
  FbType permuted = *type;

  for (int axis = 0; axis < type->rank; axis++) {
    permuted.shape[axis] = type->shape[order[axis]];
    permuted.strides[axis] = type->strides[order[axis]];
  }
  return permuted;
}

void
fb_operand_permute (FbProductOperand *operand, const int *order)
{
  memcpy (operand->order, order, operand->type.rank * sizeof *order);
  operand->type = fb_type_permuted (&operand->type, order);
}

gboolean
fb_operand_reshape (FbProductOperand *operand, int rank, const gint64 *shape)
{
  FbType view;

  if (!fb_type_reshape (&operand->type, rank, shape, &view))
    return FALSE;
  operand->type = view;
  return TRUE;
}

FbType
fb_operand_restore (const FbProductOperand *operand)
{
  FbType permuted = fb_type_permuted (&operand->value->type, operand->order), split;
  int inverse[FB_MAX_RANK] = { 0 };

  /* Reshaping has only merged axes, and they can always be split again. */
  fb_type_reshape (&operand->type, permuted.rank, permuted.shape, &split);
  for (int axis = 0; axis < permuted.rank; axis++)
    inverse[operand->order[axis]] = axis;
  return fb_type_permuted (&split, inverse);
}

static gint64
common_divisor (gint64 a, gint64 b)
{
  return b ? common_divisor (b, a % b) : a;
}

/* Whether it still has the axes of a convolution's image or filters. */
static gboolean
has_channels (const FbProblem *problem, const FbProductOperand *operand)
{
  return operand->is_image || problem->form == FB_FORM_WINDOWS;
}

/* The axis along which a matrix's terms run, or a convolution's channels. */
static int
term_axis (const FbProblem *problem, const FbProductOperand *operand)
{
  if (has_channels (problem, operand))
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
  if (!operand->is_image)
    operand->along_k = fb_type_equal (type, &dense);
  if (problem->form == FB_FORM_WINDOWS && type->shape[1] != problem->channels && !operand->padded)
    operand->along_k = FALSE;
  operand->pitch = operand->along_k ? MAX (problem->k, problem->channels) : 0;
  operand->batch_unit = problem->k * problem->n;
  operand->batch_units = 1;
}

static void
measure (const FbProblem *problem, FbProductOperand *operand, int address_alignment)
{
  const FbType *type = &operand->type;
  int terms = term_axis (problem, operand), bits = fb_dtype_bits (type->dtype);

  if (has_channels (problem, operand))
    measure_convolution (problem, operand);
  else
    measure_matrix (operand, terms);

  int contiguous = operand->along_k ? terms : 2 * type->rank - 3 - terms;
  operand->alignment = address_alignment;
  for (int axis = 0; axis < type->rank; axis++)
    if (axis != contiguous && type->shape[axis] > 1)
      operand->alignment =
        type->strides[axis] * bits % 8
          ? 0
          : MIN (fb_alignment_of (type->strides[axis] * bits / 8, 16), operand->alignment);
}

void
fb_problem_measure (FbProblem *problem)
{
  for (int i = -1; i < problem->products; i++) {
    FbProductOperand *operand = i < 0 ? &problem->a : &problem->b[i];

    measure (problem, operand, operand->input ? operand->input->prim->alignment : 16);
  }
}

static void
repack (FbProblem *problem, FbProductOperand *operand, gboolean along_k)
{
  FbType *type = &operand->type;

  along_k &= !problem->has_ragged_terms;
  type->dtype = fb_dtype_is_fp8 (problem->dtype) ? operand->value->type.dtype : problem->dtype;
  operand->prologue = (FbPrologue){ 0 };
  if (has_channels (problem, operand)) {
    *type = channels_last (type, problem->channels);
    operand->padded = problem->form == FB_FORM_WINDOWS && type->shape[1] != problem->channels;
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

/* Whether the tensor cores can take the input as it is. */
static gboolean
is_direct (const FbProblem *problem, const FbProductOperand *operand)
{
  return operand->input == operand->value
         && (fb_dtype_is_fp8 (problem->dtype) || operand->type.dtype == problem->dtype);
}

static gboolean
can_lie_across (const FbProblem *problem, const FbProductOperand *operand, FbReads reads)
{
  int size = fb_dtype_size (problem->dtype);
  FbReads needed = size == 2   ? FB_READS_ACROSS
                   : size == 4 ? FB_READS_WORDS_ACROSS
                               : FB_READS_ANYTHING;

  return !operand->along_k && operand->pitch > 0 && reads >= needed;
}

static gboolean
can_read (const FbProblem *problem, const FbProductOperand *operand, int alignment, FbReads reads)
{
  gboolean is_typed = operand->repacked || is_direct (problem, operand)
                      || (reads == FB_READS_ANYTHING && operand->input && operand->prologue.narrow);

  return is_typed && operand->pitch > 0
         && (operand->along_k ? !problem->has_ragged_terms
                              : can_lie_across (problem, operand, reads))
         && operand->alignment >= alignment && operand->batch_units <= FB_LARGEST_EXTENT;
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
  gboolean along_k = !can_lie_across (problem, first, MIN (reads, FB_READS_WORDS_ACROSS));

  if (can_read (problem, first, alignment, reads) && can_read (problem, last, alignment, reads)
      && fb_type_equal (&first->type, &last->type)) {
    first->alignment = last->alignment = MIN (first->alignment, last->alignment);
    return;
  }
  for (int i = 0; i < problem->products; i++)
    repack (problem, &problem->b[i], along_k);
}

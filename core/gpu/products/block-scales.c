#include "gpu/products/block-scales.h"

#include "gpu/generate/generate.h"
#include "plan/conversion.h"

#define BLOCK 128

static gboolean
take_narrow (FbProductOperand *operand)
{
  const FbValue *value = operand->value;
  FbPrologue *scaling = &operand->scaling;

  /* The wide operand never exists, so it cannot be rounded. */
  if ((value->rounded && value->type.dtype != FB_F32)
      || !fb_prologue_match (value, value->type.dtype, scaling)
      || !fb_dtype_is_fp8 (scaling->narrow->type.dtype) || scaling->zero
      || fb_prologue_grain (scaling, operand->terms_from_end, BLOCK) < BLOCK)
    return FALSE;
  operand->scaled = value;
  operand->prologue = (FbPrologue){ 0 };
  operand->value = operand->input = scaling->narrow;
  return fb_type_reshape (&scaling->narrow->type, operand->type.rank, operand->type.shape,
                          &operand->type);
}

gboolean
fb_problem_scale_sums (FbProblem *problem)
{
  FbProblem taken = *problem;
  const FbProductOperand *last = &taken.b[problem->products - 1];

  if (!problem->groups && (problem->prim->kind != FB_PRIM_MATMUL || problem->batches > 1))
    return FALSE;
  for (int i = -1; i < problem->products; i++)
    if (!take_narrow (i < 0 ? &taken.a : &taken.b[i]))
      return FALSE;
  if (last->type.dtype != taken.b[0].type.dtype
      || (!taken.a.scaling.has_blocks && !last->scaling.has_blocks))
    return FALSE;
  taken.dtype = taken.a.type.dtype;
  *problem = taken;
  fb_problem_measure (problem);
  return TRUE;
}

int
fb_problem_column_grain (const FbProblem *problem)
{
  int grain = BLOCK;

  for (int i = 0; i < problem->products; i++)
    grain = fb_prologue_grain (&problem->b[i].scaling, 1, grain);
  return grain;
}

/* @type with its terms as the second of two axes. */
static gboolean
as_lines (const FbType *type, int terms_from_end, FbType *lines)
{
  gint64 columns = type->shape[type->rank - 1],
         shape[] = { fb_type_count (type) / columns, columns };

  if (!fb_type_reshape (type, 2, shape, lines))
    return FALSE;
  if (terms_from_end == 2)
    *lines = fb_type_permuted (lines, (int[]){ 1, 0 });
  return TRUE;
}

static gboolean
describe_scales (const FbProductOperand *operand, FbBlockScales *scales)
{
  const FbValue *value = operand->scaled, *const *factors = operand->scaling.factors;
  int terms = value->type.rank - operand->terms_from_end, other = 2 * value->type.rank - 3 - terms;
  FbSpread spread;

  if (!factors[0] || factors[1] || !fb_spread_match (factors[0], &spread)
      || spread.entries.rank != value->type.rank)
    return FALSE;

  scales->input = spread.copy->operands[0];
  scales->is_square = spread.block[other] == BLOCK;
  if (scales->input->prim->kind != FB_PRIM_INPUT || spread.offset != 0
      || spread.block[terms] != BLOCK
      || !as_lines (&spread.entries, operand->terms_from_end, &scales->given)
      || scales->given.shape[0]
           != fb_ceil_div (fb_type_count (&value->type) / value->type.shape[terms],
                           scales->is_square ? BLOCK : 1)
      || (scales->is_square
          && fb_type_count (&value->type) != value->type.shape[terms] * value->type.shape[other]))
    return FALSE;

  const gint64 *shape = scales->given.shape;
  scales->wanted =
    scales->is_square
      ? (FbType){ FB_F32, 2, { shape[0], shape[1] }, { fb_round_up (shape[1], 4), 1 } }
      : (FbType){ FB_F32, 2, { shape[0], shape[1] }, { 1, shape[0] } };
  return TRUE;
}

gboolean
fb_problem_take_block_scales (FbProblem *problem, FbBlockScales *scales)
{
  FbProblem taken = *problem;
  FbBlockScales found[2];

  if (problem->groups || problem->m % 4 || problem->n % 4 || !fb_problem_scale_sums (&taken)
      || !describe_scales (&taken.a, &found[0]) || !describe_scales (&taken.b[0], &found[1])
      || (found[0].is_square && found[1].is_square))
    return FALSE;
  *problem = taken;
  memcpy (scales, found, sizeof found);
  return TRUE;
}

FbPart *
fb_block_scales_arrange (FbGpu *gpu, const FbProgram *program, const FbBlockScales *scales)
{
  FbPart *part = fb_part_new (program);

  fb_part_take (part, scales->input, &scales->given);
  fb_builder_add_result (part->b, "scales",
                         fb_copy (part->b, fb_part_repeat (part, scales->input), &scales->wanted));
  fb_part_finish (part);
  fb_propose_generated (gpu, part->program, part->candidates);
  return part;
}

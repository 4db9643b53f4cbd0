#include "gpu/products/block-scales.h"

#include "gpu/generate/generate.h"
#include "plan/conversion.h"

#define BLOCK 128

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
take_operand (FbProductOperand *operand, FbBlockScales *scales)
{
  const FbValue *value = operand->value;
  int terms = value->type.rank - operand->terms_from_end, other = 2 * value->type.rank - 3 - terms;
  FbPrologue prologue;
  FbSpread spread;

  /* The scales are applied to sums, so the wide operand is never rounded. */
  if ((value->rounded && value->type.dtype != FB_F32)
      || !fb_prologue_match (value, value->type.dtype, &prologue)
      || !fb_dtype_is_fp8 (prologue.narrow->type.dtype) || prologue.zero || !prologue.factors[0]
      || prologue.factors[1] || !fb_spread_match (prologue.factors[0], &spread)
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
  operand->value = operand->input = prologue.narrow;
  return fb_type_reshape (&prologue.narrow->type, operand->type.rank, operand->type.shape,
                          &operand->type);
}

gboolean
fb_problem_take_block_scales (FbProblem *problem, FbBlockScales *scales)
{
  FbProblem taken = *problem;
  FbBlockScales found[2];

  if (problem->prim->kind != FB_PRIM_MATMUL || problem->batches > 1 || problem->m % 4
      || problem->n % 4 || !take_operand (&taken.a, &found[0])
      || !take_operand (&taken.b[0], &found[1]) || (found[0].is_square && found[1].is_square))
    return FALSE;
  taken.dtype = taken.a.type.dtype;
  *problem = taken;
  fb_problem_measure (problem);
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

#include "gpu/attention/problem.h"

#include "plan/attention.h"

const FbValue *
fb_attention_tensor (const FbPrim *prim, int i)
{
  return i < prim->n_operands ? prim->operands[i] : fb_prim_output_at (prim, i - prim->n_operands);
}

FbType
fb_attention_seen_type (const FbPrim *prim, int i)
{
  const FbType *given = &fb_attention_tensor (prim, i)->type;
  FbType type = *given;

  for (int axis = 0; axis < 4; axis++) {
    int own = i == FB_ATTENTION_KT && axis >= 2 ? 5 - axis : axis;

    type.shape[axis] = given->shape[own];
    type.strides[axis] = given->shape[own] > 1 ? given->strides[own] : 0;
  }
  return type;
}

int
fb_attention_alignment (const FbPrim *prim, int i)
{
  FbType type = fb_attention_seen_type (prim, i);
  gint64 size = fb_dtype_size (type.dtype), bytes = fb_attention_tensor (prim, i)->prim->alignment;

  for (int axis = 0; axis < 3; axis++)
    bytes |= type.strides[axis] * size;
  /* A sequence's own part of a bias may start anywhere. */
  if (prim->operands[FB_ATTENTION_OFFSETS_KV] && fb_attention_is_per_score (i))
    bytes |= size;
  return (int)(bytes & -bytes);
}

gboolean
fb_attention_problem_init (FbAttentionProblem *p, FbGpu *gpu, const FbProgram *program)
{
  const FbPrim *prim = fb_program_result (program, 0)->prim;

  if (!fb_prim_is_attention (prim) || program->prims->len != program->inputs->len + 1)
    return FALSE;
  *p = (FbAttentionProblem){
    gpu, program, prim, fb_attention_shape (prim), prim->params.attention.weights, .alignment = 16
  };
  p->depth = (int)fb_round_up (MIN (p->shape.depth, G_MAXINT16), 16);
  p->width = (int)fb_round_up (MIN (p->shape.value_depth, G_MAXINT16), 16);
  p->rows = p->shape.queries * p->shape.group;
  if (prim->operands[FB_ATTENTION_OFFSETS_Q])
    p->rows = fb_ceil_div (p->rows, p->shape.sequences);

  for (int slot = 0; slot < prim->n_operands; slot++) {
    const FbType *type = prim->operands[slot] ? &prim->operands[slot]->type : NULL;

    if (type && fb_attention_is_matrix (slot)) {
      if (type->dtype != p->dtype
          || fb_attention_seen_type (prim, slot).strides[3]
               != (fb_attention_seen_type (prim, slot).shape[3] > 1))
        return FALSE;
      p->alignment = MIN (p->alignment, fb_attention_alignment (prim, slot));
    } else if (type && fb_attention_is_per_score (slot)) {
      if (fb_dtype_size (type->dtype) > 4)
        return FALSE;
      p->score_bytes += fb_dtype_size (type->dtype);
    }
  }
  /* The kernels count in 32 bits. */
  return (p->dtype == FB_F32 || p->dtype == FB_F16 || p->dtype == FB_BF16)
         && MAX (p->depth, p->width) <= FB_MAX_FUSED_DEPTH && p->shape.keys < 1 << 29
         && p->shape.sequences * p->shape.heads * p->shape.queries < 1 << 29;
}

gint64
fb_attention_count_tiles (const FbAttentionProblem *p, int rows)
{
  gint64 tiles = fb_ceil_div (p->shape.queries * p->shape.group, rows);

  return p->prim->operands[FB_ATTENTION_OFFSETS_Q] ? tiles + p->shape.sequences - 1 : tiles;
}

gint64
fb_attention_count_groups (const FbAttentionProblem *p)
{
  return p->prim->operands[FB_ATTENTION_Q]->type.shape[0] * p->shape.heads / p->shape.group;
}

gint64
fb_attention_count_pieces (const FbAttentionProblem *p, int rows)
{
  return fb_attention_count_groups (p) * fb_attention_count_tiles (p, rows);
}

gint64
fb_attention_count_keys (const FbAttentionProblem *p, int rows)
{
  const FbBand *band = &p->prim->params.attention.band;
  gint64 queries =
    MIN (fb_ceil_div (rows, p->shape.group) + (rows % p->shape.group > 0), p->shape.queries);

  return CLAMP (band->last - band->first + queries, 1, p->shape.keys);
}

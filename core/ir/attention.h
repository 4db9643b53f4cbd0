/* FB_PRIM_ATTENTION: how to make one, and what its back ends and the planner ask of it. ir/band.h
 * has its operands and its meaning. */
#pragma once

#include "ir/builder.h"

/* With no scale, cap or mask. */
#define FB_PLAIN_ATTENTION                                                                         \
  ((FbAttention){ 1, 0, -INFINITY, { -FB_UNLIMITED, FB_UNLIMITED, FALSE }, FB_F32 })

/* @operands has every slot. Those that broadcast may have a lower rank. The outputs are those of a
 * softmax, but for y, which is [B, H, S, Dv] in the axis order of q. */
FbPrim *fb_attention (FbBuilder *b, FbValue *const *operands, const FbAttention *how);

/* Either pass, with no outputs yet. */
FbPrim *fb_attention_append (FbBuilder *b, FbPrimKind kind, FbValue *const *operands,
                             const FbAttention *how);

/* These serve both passes. */

FbAttentionShape fb_attention_shape (const FbPrim *prim);
/* The axis of q, kᵀ or v along which D runs. */
int fb_attention_depth_axis (int slot);
/* Whether it is that of q, kᵀ, v, y or dy; whether it is of something that broadcasts to the
 * scores. */
gboolean fb_attention_is_matrix (int slot);
gboolean fb_attention_is_per_score (int slot);
/* The type in which fused kernels take an operand, which is @given if that will do. q, kᵀ and v
 * have one dtype, and stride 1 along D. A bias or mask for each query and key has rows that start
 * at multiples of 16 bytes, with gaps between them if need be. */
FbType fb_attention_wants (const FbPrim *prim, int slot, const FbType *given);
/* Whether it has only q, k and v, not as FP8, and no cap and no mask but the causal one. */
gboolean fb_attention_is_plain (const FbPrim *prim);

/* Where one sequence lies. */
typedef struct {
  FbSequence seen;
  gint64 batch;             /* its entry of the scores' batch */
  gint64 query_start, rows; /* the last sequence's rows run to the end, and give zeros there */
  gint64 key_start;
} FbSequencePlace;

/* @operands has a host tensor for each length and offset; one that is NULL counts as absent. */
FbSequencePlace fb_attention_place (const FbPrim *prim, FbTensor *const *operands, gint64 sequence);

/* What it cannot do without. Hidden keys count for nothing. */
typedef struct {
  double flops;
  double bytes[FB_ATTENTION_N_BACKWARD_OPERANDS]; /* that it reads of each operand */
} FbAttentionWork;

/* Lengths and offsets are taken from their fills, where they are inputs that have one. */
FbAttentionWork fb_attention_work (const FbPrim *prim);

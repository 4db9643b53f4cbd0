/* Which keys a query of attention sees. Portable; see tensor/portable.h. */
#pragma once

#include "ir/modes.h"

/* The operands of FB_PRIM_ATTENTION. All have rank 4, and any but the first three may be absent. */
typedef enum {
  FB_ATTENTION_Q,  /* [B, H, S, D] */
  FB_ATTENTION_KT, /* [B or 1, Hk, D, Skv]: the keys, transposed. Hk divides H */
  FB_ATTENTION_V,  /* [B or 1, Hv, Skv, Dv] */
  /* These four broadcast to the scores, [B, H, S, Skv]. */
  FB_ATTENTION_SCORE_SCALE,
  FB_ATTENTION_BIAS,
  FB_ATTENTION_MASK,
  FB_ATTENTION_WEIGHT_SCALE,
  FB_ATTENTION_SINK, /* broadcasts to [B, H, S, 1] */
  /* [sequences, 1, 1, 1]: queries and keys from there on are hidden, and those keys never read. */
  FB_ATTENTION_LEN_Q,
  FB_ATTENTION_LEN_KV,
  /* [sequences, 1, n, 1], both or neither. The keys and values then have a page for each batch
   * entry, and key s of sequence b is in page [b, 0, s / page size, 0]. */
  FB_ATTENTION_PAGES_K,
  FB_ATTENTION_PAGES_V,
  /* [sequences + 1, 1, 1, 1]: where each sequence starts, in tensors with a batch of 1. */
  FB_ATTENTION_OFFSETS_Q,
  FB_ATTENTION_OFFSETS_KV,
  /* One number each: o = weights · v · VALUE_SCALE, and y = o · RESULT_SCALE. */
  FB_ATTENTION_VALUE_SCALE,
  FB_ATTENTION_RESULT_SCALE,
  FB_ATTENTION_N_OPERANDS,
} FbAttentionSlot;

/* FB_PRIM_ATTENTION_BACKWARD has those but for the sink, which the stats hold, and then these. */
enum {
  FB_ATTENTION_SAVED_Y = FB_ATTENTION_N_OPERANDS,
  FB_ATTENTION_DY,
  FB_ATTENTION_SAVED_STATS,
  FB_ATTENTION_DSTATS, /* may be absent */
  FB_ATTENTION_N_BACKWARD_OPERANDS,
};
/* Its outputs, in the shapes of q, k (not transposed), v and the bias. */
enum { FB_ATTENTION_DQ, FB_ATTENTION_DK, FB_ATTENTION_DV, FB_ATTENTION_DBIAS };

/* Its outputs. The last two exist only where they are added. */
typedef enum {
  FB_ATTENTION_Y,
  FB_ATTENTION_STATS, /* these three as in a softmax */
  FB_ATTENTION_MAX,
  FB_ATTENTION_SUM_EXP,
  FB_ATTENTION_AMAX_S, /* f32 [1, 1, 1, 1]: the largest weight before WEIGHT_SCALE, with no sink */
  FB_ATTENTION_AMAX_O, /* likewise: the largest |o| */
  FB_ATTENTION_N_OUTPUTS,
} FbAttentionOutput;

/* Further than any two positions lie apart. */
#define FB_UNLIMITED ((FbExtent)1 << 44)

/* Query i sees the keys from d + first to d + last. The diagonal d is i, or with @from_end,
 * i + keys - queries in the sequence's own lengths. */
typedef struct {
  FbExtent first, last;
  int from_end;
} FbBand;

/* One sequence. Query i below @queries sees those from i + first to i + last of its @keys. */
typedef struct {
  FbExtent queries, keys, first, last;
} FbSequence;

FB_INLINE FbExtent
fb_within (FbExtent x, FbExtent low, FbExtent high)
{
  return x < low ? low : x > high ? high : x;
}

/* A length is as written, and may exceed the room that the tensors have for the sequence. */
FB_INLINE FbSequence
fb_sequence (FbBand band, FbExtent query_length, FbExtent query_room, FbExtent key_length,
             FbExtent key_room)
{
  FbExtent shift = band.from_end ? fb_within (key_length, 0, FB_UNLIMITED / 4)
                                     - fb_within (query_length, 0, FB_UNLIMITED / 4)
                                 : 0;
  FbSequence s = { fb_within (query_length, 0, query_room), fb_within (key_length, 0, key_room) };

  s.first = fb_within (band.first + shift, -s.queries, s.keys);
  s.last = fb_within (band.last + shift, -s.queries, s.keys);
  return s;
}

/* A query sees the keys from the first of these to before the second. */
FB_INLINE FbExtent
fb_first_key (FbSequence s, FbExtent query)
{
  return fb_within (query + s.first, 0, s.keys);
}

FB_INLINE FbExtent
fb_end_key (FbSequence s, FbExtent query)
{
  return query < s.queries ? fb_within (query + s.last + 1, 0, s.keys) : 0;
}

/* The scores are scale · q·k · SCORE_SCALE. They are then capped, BIAS is added, MASK replaces
 * those where it is 0, and the band and the lengths hide theirs. The softmax of the scores, times
 * WEIGHT_SCALE, weighs the values. */
typedef struct {
  double scale;
  double softcap; /* scores become softcap · tanh (scores / softcap), unless it is 0 */
  double masked_score;
  FbBand band;
  FbDtype
    weights; /* that a back end may round them to, and the dtype of q, k and v in its kernels */
  double value_scale; /* backward: VALUE_SCALE where that is a constant, and then absent; else 1 */
} FbAttention;

typedef struct {
  FbExtent sequences, heads;
  FbExtent group; /* this many heads in a row share both their keys and their values */
  FbExtent queries,
    keys; /* of the scores: a sequence's room, or all sequences' if it has offsets */
  FbExtent depth, value_depth;
} FbAttentionShape;

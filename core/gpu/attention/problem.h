/* A group's attention, forward or backward, as the kernels see it. */
#pragma once

#include "gpu/runtime/device.h"
#include "ir/attention.h"

typedef struct {
  FbGpu *gpu;
  const FbProgram *program;
  const FbPrim *prim;
  FbAttentionShape shape;
  FbDtype dtype;    /* of q, k and v */
  int alignment;    /* of their rows, in bytes */
  int depth, width; /* of k and of v, filled up to multiples of 16 */
  int score_bytes;  /* of the bias, the mask and the scales together, for each score */
  gint64 rows;      /* of a typical sequence, with the heads of a group packed */
} FbAttentionProblem;

/* FALSE if no kernel of ours takes @program. */
gboolean fb_attention_problem_init (FbAttentionProblem *problem, FbGpu *gpu,
                                    const FbProgram *program);

/* Tensor @i is the operand in that slot or, after the last, an output. NULL if it is absent. */
const FbValue *fb_attention_tensor (const FbPrim *prim, int i);
/* With stride 0 along unit axes, and with the keys as rows. */
FbType fb_attention_seen_type (const FbPrim *prim, int i);
/* Every row starts at a multiple of this many bytes. */
int fb_attention_alignment (const FbPrim *prim, int i);

/* The groups of heads that share their keys, in all batch entries. */
gint64 fb_attention_count_groups (const FbAttentionProblem *problem);
/* The tiles of @rows rows in each group. Where sequences lie end to end, at most so many. */
gint64 fb_attention_count_tiles (const FbAttentionProblem *problem, int rows);
/* The pieces of @rows rows that there are, before any splitting of their keys. */
gint64 fb_attention_count_pieces (const FbAttentionProblem *problem, int rows);
/* The most keys that such a piece sees. */
gint64 fb_attention_count_keys (const FbAttentionProblem *problem, int rows);

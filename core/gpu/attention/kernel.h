/* What the attention kernels share: the preamble that states a problem, and the launch. */
#pragma once

#include "gpu/attention/problem.h"
#include "gpu/runtime/candidate.h"

/* See work.cuh. */
typedef struct {
  int rows, keys; /* of a tile */
  int warp_keys;  /* those of its keys that one warp takes */
  int splits;
} FbAttentionTiling;

typedef struct {
  FbCandidate parent;
  GString *source; /* the preamble, to which the proposer adds the kernel */
  gint64 blocks;   /* one for each piece, unless the proposer makes them fewer */
  int threads, shared_bytes;

  /* private */
  const FbPrim *prim;
  CUmodule module;
  CUfunction attend, merge;
  gint64 merge_blocks;
  int merge_threads;
} FbAttentionKernel;

/* Its id is @name and the tiling. */
FbAttentionKernel *fb_attention_kernel_add (GPtrArray *candidates,
                                            const FbAttentionProblem *problem, const char *name,
                                            FbAttentionTiling tiling);
void fb_attention_kernel_define (FbAttentionKernel *self, const char *name, gint64 value);

/* The proposers. */
void fb_propose_attention_mma (const FbAttentionProblem *problem, GPtrArray *candidates);
void fb_propose_attention_wgmma (const FbAttentionProblem *problem, GPtrArray *candidates);

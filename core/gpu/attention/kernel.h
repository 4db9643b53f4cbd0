/* What the attention kernels share: the preamble that states a problem, and the launches. */
#pragma once

#include "gpu/attention/problem.h"
#include "gpu/runtime/candidate.h"
#include "gpu/runtime/launch.h"

typedef struct {
  const char *name;
  FbGrid grid;
  CUfunction function;
} FbAttentionLaunch;

typedef struct {
  FbCandidate parent;
  const FbPrim *prim;
  GString *source; /* the preamble, to which the proposer adds the kernels */
  FbAttentionLaunch launches[4];
  int n_launches;
  gint64 cleared_bytes; /* at the end of the workspace, before the first launch */
  CUmodule module;
} FbAttentionKernel;

/* A candidate whose blocks take @rows lines of one side, and @others of the other at a time. Its id
 * is made of those, @name and @suffix. */
FbAttentionKernel *fb_attention_kernel_add (GPtrArray *candidates,
                                            const FbAttentionProblem *problem, const char *name,
                                            int rows, int others, const char *suffix);
void fb_attention_kernel_define (FbAttentionKernel *self, const char *name, gint64 value);
/* Appends a launch of the kernel @name. */
void fb_attention_kernel_launch (FbAttentionKernel *self, const char *name, gint64 blocks,
                                 int threads, int shared_bytes);

/* See work.cuh. */
typedef struct {
  int rows, keys; /* of a tile */
  int warp_keys;  /* those of its keys that one warp takes */
  int splits;
} FbAttentionTiling;

/* A forward pass. Its first launch has a block for each piece, unless the proposer makes them
 * fewer. */
FbAttentionKernel *fb_attention_forward_add (GPtrArray *candidates,
                                             const FbAttentionProblem *problem, const char *name,
                                             FbAttentionTiling tiling, int threads,
                                             int shared_bytes);

/* The proposers. */
void fb_propose_attention_mma (const FbAttentionProblem *problem, GPtrArray *candidates);
void fb_propose_attention_wgmma (const FbAttentionProblem *problem, GPtrArray *candidates);
void fb_propose_attention_backward (const FbAttentionProblem *problem, GPtrArray *candidates);

/* The candidate that all of our product kernels share. It repacks the operands that need it, clears
 * the amax, and launches the kernel "product" of a .cu file with the arguments Operands and FbArgs.
 */
#pragma once

#include "gpu/products/preamble.h"
#include "gpu/runtime/candidate.h"

typedef struct {
  FbProgram *program; /* a copy from the operand as it is to how the kernel wants it */
  GPtrArray *candidates;
  gint64 offset; /* in the workspace */
} FbRepack;

typedef struct {
  FbCandidate parent;

  /* The proposer's. */
  FbProblem problem;
  GString *source;
  gint64 blocks; /* with @persistent, only as many as fit on the GPU at once are launched */
  int blocks_y, threads, shared_bytes;
  int cluster; /* the blocks in one, if the kernel has clusters */
  gboolean persistent;
  gboolean claims_tiles;    /* it needs a counter, which starts the workspace */
  gboolean takes_maps;      /* a tensor map of a and one of b follow the arguments */
  FbProgram *owned_program; /* freed with the candidate */

  GArray *numbers; /* as fb_emit_problem gives them */
  CUmodule module;
  CUfunction function;
  FbRepack repacks[2];
} FbProductKernel;

/* Appends a candidate for @program whose source starts with @problem and @knobs, to be continued by
 * the caller. The knobs also go into the report. */
FbProductKernel *fb_product_kernel_add (GPtrArray *candidates, FbGpu *gpu, const FbProgram *program,
                                        const FbProblem *problem, const char *id,
                                        const FbConstant *knobs);

/* Each appends its candidates, if the problem suits it. */
void fb_propose_cublas (FbGpu *gpu, const FbProblem *problem, GPtrArray *candidates);
void fb_propose_hopper (FbGpu *gpu, const FbProblem *given, GPtrArray *candidates);
void fb_propose_ampere (FbGpu *gpu, const FbProblem *given, GPtrArray *candidates);
void fb_propose_stream (FbGpu *gpu, const FbProblem *given, GPtrArray *candidates);
void fb_propose_patch (FbGpu *gpu, const FbProblem *problem, GPtrArray *candidates);
/* For a problem with an empty epilogue: a kernel that is compiled once for all shapes. */
void fb_propose_any_shape (FbGpu *gpu, const FbProblem *given, GPtrArray *candidates);
/* For one with an epilogue: the product by cuBLASLt or that kernel, and then a generated one. */
void fb_propose_two_steps (FbGpu *gpu, const FbProblem *problem, GPtrArray *candidates);
/* For a convolution, an epilogue and then max pooling. */
void fb_propose_pooled_patch (FbGpu *gpu, const FbProgram *program, GPtrArray *candidates);

/* Shared memory through which a warp passes its sums; see result.cu. */
#define FB_STAGING_BYTES (8 * 72 * 4)

/* The candidate that all of our product kernels share. It repacks the operands that need it, clears
 * the amax, and launches the kernel "product" of a .cu file with the arguments Operands and FbArgs.
 * Each kernel calls fb_await_previous, since it may start before the one in front of it has ended.
 */
#pragma once

#include "gpu/products/part.h"
#include "gpu/products/preamble.h"

typedef struct {
  FbCandidate parent;

  /* The proposer's. */
  FbProblem problem;
  GString *source;
  gint64 blocks; /* with @persistent, only as many as fit on the GPU at once are launched */
  int blocks_y, threads, shared_bytes;
  int cluster; /* the blocks in one, if the kernel has clusters */
  gboolean persistent;
  /* If set, TensorMaps follow the arguments, with boxes of so many lines of 128 bytes. */
  int a_box_lines, b_box_lines;
  gboolean fetches_ahead; /* see fb_encode_tensor_map */
  /* If set, the workspace starts with room for partial sums, and the kernel "finish" follows, in
   * blocks of 256 threads. */
  gint64 partials_bytes, finish_blocks[2];
  FbProgram *owned_program; /* freed with the candidate */

  GArray *numbers; /* as fb_emit_problem gives them */
  CUmodule module;
  CUfunction function, finish;
  /* For a and each b: the copy to how the kernel wants it, and where that lies in the workspace. */
  FbPart *repacks[3];
  gint64 repack_offsets[3];
} FbProductKernel;

/* Appends a candidate for @program whose source starts with @problem and @knobs, to be continued by
 * the caller. The knobs also go into the report. */
FbProductKernel *fb_product_kernel_add (GPtrArray *candidates, FbGpu *gpu, const FbProgram *program,
                                        const FbProblem *problem, const char *id,
                                        const FbConstant *knobs);

/* Each appends its candidates, if the problem suits it. */
void fb_propose_cublas (FbGpu *gpu, const FbProblem *given, GPtrArray *candidates);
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

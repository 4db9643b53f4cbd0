/* The ways in which hopper.cu and swap-ab.cu can tile a problem, ranked by an estimate of their
 * times.
 *
 * The estimates are in µs on an H200, without the launch. Their constants were fitted to the times
 * that tests/gpu/products/time-products.c gives. Only their order matters, and it holds well enough
 * on other cards, where the best few race anyway. */
#pragma once

#include "gpu/products/kernel.h"

/* The ways to state one product. */
typedef enum {
  FB_TILES_AS_GIVEN,
  FB_TILES_TRANSPOSED,
  FB_TILES_WIDENING,     /* see fb_problem_take_blocks */
  FB_TILES_SCALING_SUMS, /* see fb_problem_scale_sums */
  FB_N_TILING_VARIANTS
} FbTilingVariant;

typedef struct {
  gboolean is_swapped; /* swap-ab.cu, or else hopper.cu */
  FbTilingVariant variant;
  int rows, columns; /* in a gate, of each product */
  double time;

  /* hopper.cu */
  gboolean take_turns;
  int cluster_m, cluster_n;

  /* swap-ab.cu */
  int splits;
  gboolean is_clustered;
  int resident, stages; /* the blocks on a multiprocessor, and the stages of each */
} FbTiling;

/* A new array of FbTiling for each variant of the problem, the likeliest first. Of those that
 * differ in little but a few columns, it has the best alone. */
GArray *fb_rank_tilings (const FbGpu *gpu, const FbProblem *problem);
/* Appends the candidate for one of those. */
FbProductKernel *fb_add_tiling (FbGpu *gpu, const FbProblem *given, const FbTiling *tiling,
                                GPtrArray *candidates);
/* Appends the likeliest few. */
void fb_propose_tilings (FbGpu *gpu, const FbProblem *problem, GPtrArray *candidates);

gboolean fb_hopper_takes (const FbGpu *gpu, const FbProblem *problem);
/* Each kernel's own part of that, for a problem that is already the tiling's variant. */
void fb_list_hopper_tilings (const FbGpu *gpu, const FbProblem *given, GArray *tilings);
void fb_list_swapped_tilings (const FbGpu *gpu, const FbProblem *given, GArray *tilings);
FbProductKernel *fb_add_hopper (FbGpu *gpu, const FbProblem *given, const FbTiling *tiling,
                                GPtrArray *candidates);
FbProductKernel *fb_add_swapped (FbGpu *gpu, const FbProblem *given, const FbTiling *tiling,
                                 GPtrArray *candidates);

/* The tiles that there will be, if rows are routed to groups at random. */
double fb_expect_tiles (const FbProblem *problem, int rows, int columns);
/* The bytes of b that are read. */
double fb_expect_b_bytes (const FbProblem *problem);
/* The time of a step that multiplies @cells sums by 128 bytes of terms, and loads @lines of 128
 * bytes. It can be no shorter than @least. */
double fb_estimate_step (double cells, double lines, double least);
/* How many times as long the epilogue takes as one that only stores whole runs. */
double fb_epilogue_weight (const FbProblem *problem, gboolean overlaps_loads);
/* The whole time, from that of the busiest multiprocessor and the @lines that come from the L2
 * cache.
 */
double fb_estimate_total (const FbProblem *problem, double busiest, double lines);

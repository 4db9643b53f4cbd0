/* Proposes stream.cu, for products with few rows. */

#include "gpu/products/kernel.h"

#define MOST_ROWS 64

static void
propose (FbGpu *gpu, const FbProblem *problem, int rows, int columns, int most_warps,
         GPtrArray *candidates)
{
  /* A warp keeps @depth loads of 64 bytes in flight for each line, in registers. */
  int depth = rows + columns <= 32 ? 4 : 2;

  gint64 runs = fb_ceil_div (problem->k * fb_dtype_size (problem->dtype), depth * 64);
  int warp_bytes = rows * (columns + 8) * 4;
  int warps = (int)MIN (runs, MIN (most_warps, gpu->shared_bytes / warp_bytes));
  g_autofree char *id = g_strdup_printf ("stream-%dx%d", rows, columns);
  FbProductKernel *kernel =
    fb_product_kernel_add (candidates, gpu, problem->program, problem, id,
                           FB_CONSTANTS ({ "TILE_M", rows }, { "TILE_N", columns },
                                         { "WARPS", warps }, { "DEPTH", depth }));

  fb_emit_mma (kernel->source, problem, FB_FIRST_IS_A);
  g_string_append (kernel->source, "#include \"gpu/products/stream.cu\"\n");
  kernel->blocks = fb_problem_count_tiles (problem, rows, columns / problem->products);
  kernel->threads = warps * 32;
  kernel->shared_bytes = warps * warp_bytes;
}

void
fb_propose_stream (FbGpu *gpu, const FbProblem *given, GPtrArray *candidates)
{
  FbProblem problem = *given;
  gint64 typical = fb_problem_typical_rows (&problem);

  if (fb_problem_is_convolution (&problem) || typical > MOST_ROWS)
    return;
  /* Repacking b would take longer than the product, and the few rows of a cost little. */
  fb_problem_require_b (&problem, 1, FB_READS_ALONG_K);
  fb_problem_require_a (&problem, 1, FB_READS_ALONG_K);
  if (problem.b[0].repacked)
    return;

  int rows = (int)fb_round_up (typical, 16);
  propose (gpu, &problem, rows, 32, rows > 16 ? 8 : 16, candidates);
  propose (gpu, &problem, rows, 16, 8, candidates);
}

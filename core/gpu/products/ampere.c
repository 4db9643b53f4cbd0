/* Proposes ampere.cu, which takes any product on any GPU. */

#include "gpu/products/kernel.h"

#define STAGES 3

static void
propose (FbGpu *gpu, const FbProblem *problem, int rows, int columns, GPtrArray *candidates)
{
  g_autofree char *id = g_strdup_printf ("mma-%dx%d", rows, columns);
  FbProductKernel *kernel = fb_product_kernel_add (
    candidates, gpu, problem->program, problem, id,
    FB_CONSTANTS ({ "TILE_M", rows }, { "TILE_N", columns }, { "STAGES", STAGES }));

  fb_emit_mma (kernel->source, problem, FB_FIRST_IS_A);
  g_string_append (kernel->source, "#include \"gpu/products/ampere.cu\"\n");
  kernel->blocks = fb_problem_count_tiles (problem, rows, columns / problem->products);
  kernel->threads = rows * columns / 64;
  kernel->shared_bytes = STAGES * (rows + columns) * 128;
}

void
fb_propose_ampere (FbGpu *gpu, const FbProblem *given, GPtrArray *candidates)
{
  FbProblem problem = *given;

  fb_problem_require_a (&problem, 16, FB_READS_ALONG_K);
  fb_problem_require_b (&problem, 16, FB_READS_ACROSS);
  if (problem.any_shape) {
    propose (gpu, &problem, 128, 128, candidates);
    return;
  }

  int rows = fb_problem_typical_rows (&problem) > 64 ? 128 : 64,
      columns = problem.n * problem.products > 64 ? 128 : 64;
  gboolean fills =
    fb_problem_count_tiles (&problem, rows, columns / problem.products) >= 2 * gpu->multiprocessors;
  /* On Hopper it can only win where a tile is over before a pipeline has paid for itself. */
  gboolean contends = gpu->arch != 90 || problem.k <= 512;

  if (fills && contends)
    propose (gpu, &problem, rows, columns, candidates);
  if (!fills ? contends : gpu->arch != 90 && rows * columns > 64 * 64)
    propose (gpu, &problem, 64, 64, candidates);
}

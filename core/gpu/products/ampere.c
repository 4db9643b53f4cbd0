/* Proposes ampere.cu, which takes any product on any GPU. */

#include "gpu/products/tiling.h"

#define STAGES 3
/* An operand that more tiles than this read is worth aligning first. */
#define FEW_READERS 4

static void
propose (FbGpu *gpu, const FbProblem *problem, int rows, int columns, GPtrArray *candidates)
{
  gint64 most_steps = problem->has_ragged_terms ? STAGES : fb_problem_count_steps (problem);
  g_autofree char *id = g_strdup_printf ("mma-%dx%d", rows, columns);
  FbProductKernel *kernel = fb_product_kernel_add (
    candidates, gpu, problem->program, problem, id,
    FB_CONSTANTS ({ "TILE_M", rows }, { "TILE_N", columns }, { "STAGES", STAGES }));

  fb_emit_constants (
    kernel->source, "int",
    FB_CONSTANTS ({ "A_WORD", problem->a.alignment }, { "B_WORD", problem->b[0].alignment }));
  fb_emit_mma (kernel->source, problem, FB_FIRST_IS_A);
  g_string_append (kernel->source, "#include \"gpu/products/ampere.cu\"\n");
  kernel->blocks = fb_problem_count_tiles (problem, rows, columns / problem->products);
  kernel->threads = rows * columns / 64;
  kernel->shared_bytes = (int)MIN (STAGES, most_steps) * (rows + columns) * 128;
}

static void
require_operands (FbProblem *problem)
{
  gboolean is_plain = problem->form == FB_FORM_MATRICES && !problem->any_shape;
  gboolean is_narrow = problem->n <= 64 * FEW_READERS;
  gboolean is_low = fb_problem_typical_rows (problem) <= 64 * FEW_READERS;

  /* A group may start at any row, so its rows could not be copied in chunks. */
  fb_problem_require_a (problem, is_plain && is_narrow ? 1 : 16,
                        problem->groups ? FB_READS_ALONG_K : FB_READS_WORDS_ACROSS);
  fb_problem_require_b (problem, is_plain && is_low ? 1 : 16, FB_READS_WORDS_ACROSS);
}

/* It wins where a tile is over before a pipeline has paid for itself, or the others need a copy. */
static gboolean
contends_on_hopper (const FbProblem *problem)
{
  if (MIN (problem->a.alignment, problem->b[0].alignment) < 16)
    return problem->k <= 2048;
  return problem->k <= 128 && (problem->batches > 1 || problem->form == FB_FORM_WINDOWS);
}

void
fb_propose_ampere (FbGpu *gpu, const FbProblem *given, GPtrArray *candidates)
{
  FbProblem problem = *given;

  if (problem.form == FB_FORM_TAPS)
    return;
  require_operands (&problem);
  if (problem.any_shape) {
    propose (gpu, &problem, 128, 128, candidates);
    return;
  }

  gint64 typical = fb_problem_typical_rows (&problem);
  int least_rows = typical > 32 ? 64 : 32, rows = typical > 64 ? 128 : least_rows;
  int columns = problem.n * problem.products > 64 ? 128 : 64;
  gboolean fills =
    fb_problem_count_tiles (&problem, rows, columns / problem.products) >= 2 * gpu->multiprocessors;
  gboolean is_large = fills && rows * columns > least_rows * 64;

  if (!fb_hopper_takes (gpu, &problem) && is_large)
    propose (gpu, &problem, rows, columns, candidates);
  if (!fb_hopper_takes (gpu, &problem) || contends_on_hopper (&problem))
    propose (gpu, &problem, least_rows, 64, candidates);
}

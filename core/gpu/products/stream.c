/* Proposes stream.cu, for products with few rows. It starts sooner than swap-ab.cu, and reads a b
 * that is not aligned, but keeps fewer loads in flight. */

#include "gpu/products/tiling.h"

#define MOST_ROWS 64
/* Where swap-ab.cu can read b too, this kernel only has a chance within these. */
#define FEW_ROWS 32
#define FEW_BYTES (40 << 20)

static void
propose (FbGpu *gpu, const FbProblem *problem, int rows, int columns, int most_warps,
         GPtrArray *candidates)
{
  gint64 tiles = fb_problem_count_tiles (problem, rows, columns / problem->products);
  int bits = fb_dtype_bits (problem->b[0].type.dtype);
  /* A warp keeps @depth loads of 64 bytes in flight for each line, in registers. */
  int lines = rows * fb_dtype_bits (problem->dtype) / bits + columns;
  int depth = lines <= 32 ? 4 : lines <= 128 || !problem->b[0].prologue.has_blocks ? 2 : 1;
  gint64 spans = fb_ceil_div (problem->k * bits, depth * 64 * 8);
  int warp_bytes = rows * (columns + 8) * 4;
  int warps = (int)MIN (spans, MIN (most_warps, gpu->shared_bytes / warp_bytes));
  g_autofree char *id = g_strdup_printf ("stream-%dx%d", rows, columns);
  FbProductKernel *kernel =
    fb_product_kernel_add (candidates, gpu, problem->program, problem, id,
                           FB_CONSTANTS ({ "TILE_M", rows }, { "TILE_N", columns },
                                         { "WARPS", warps }, { "DEPTH", depth }));

  fb_emit_conversion (kernel->source, problem);
  fb_emit_mma (kernel->source, problem, FB_FIRST_IS_A);
  g_string_append (kernel->source, "#include \"gpu/products/stream.cu\"\n");
  kernel->blocks = tiles;
  kernel->threads = warps * 32;
  kernel->shared_bytes = warps * warp_bytes;
}

/* A row of a has up to four times the bytes of a column of b, so wide tiles share it. */
static void
propose_for_blocks (FbGpu *gpu, const FbProblem *problem, GPtrArray *candidates)
{
  int rows = fb_problem_typical_rows (problem) > 16 ? 32 : 16;

  if (problem->b[0].repacked
      || (fb_dtype_is_packed (problem->b[0].type.dtype)
          && (problem->k % 2 || fb_problem_grain (problem) < 8)))
    return;
  for (int columns = 64; columns >= 16; columns /= 2) {
    gint64 tiles = fb_problem_count_tiles (problem, rows, columns / problem->products);

    if (columns == 16 || tiles >= gpu->multiprocessors * 3 / 4)
      propose (gpu, problem, rows, columns, tiles >= 2 * gpu->multiprocessors ? 4 : 8, candidates);
  }
}

void
fb_propose_stream (FbGpu *gpu, const FbProblem *given, GPtrArray *candidates)
{
  FbProblem problem = *given;
  gint64 typical = fb_problem_typical_rows (&problem);
  gboolean has_blocks = fb_problem_take_blocks (&problem);

  if (problem.form != FB_FORM_MATRICES || problem.has_ragged_terms
      || typical > MOST_ROWS * (1 + has_blocks) || !problem.b[0].along_k)
    return;
  /* Repacking b would take longer than the product, and the few rows of a cost little. */
  fb_problem_require_b (&problem, 1, FB_READS_ANYTHING);
  fb_problem_require_a (&problem, 1, FB_READS_ALONG_K);
  if (has_blocks) {
    propose_for_blocks (gpu, &problem, candidates);
    return;
  }
  if (problem.b[0].repacked
      || (gpu->arch == 90 && problem.b[0].alignment == 16
          && (typical > FEW_ROWS || fb_expect_b_bytes (&problem) > FEW_BYTES)))
    return;

  int rows = (int)fb_round_up (typical, 16);
  gboolean fills = fb_problem_count_tiles (&problem, rows, 16) >= gpu->multiprocessors * 3 / 4;
  int columns = fills ? 16 : 8;
  gboolean has_room =
    rows <= 16 && fb_problem_count_tiles (&problem, rows, columns) <= gpu->multiprocessors;
  propose (gpu, &problem, rows, columns * problem.products, has_room ? 16 : 8, candidates);
}

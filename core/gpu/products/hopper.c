/* The tilings of hopper.cu, and their candidates. */

#include "gpu/products/block-scales.h"
#include "gpu/products/tiling.h"

#define MOST_STAGES 8
/* Beside the stages: their alignment, eight warps' staging, the barriers and the posts. */
#define OTHER_BYTES (1024 + 8 * FB_STAGING_BYTES + 512)

#define SHORTEST_STEP_US 0.14
#define EPILOGUE_CELL_US 6e-5
#define TALL_COST 1.03
/* Of scaling each stage's sums, where another warpgroup multiplies meanwhile and where none does.
 * These two are guesses. */
#define SCALING_COST 1.15
#define LONE_SCALING_COST 1.6
#define CLUSTER_US 1.5

/* Those of a thread. */
static int
count_sums (const FbProblem *problem, const FbTiling *tiling)
{
  return tiling->rows * tiling->columns * problem->products / (tiling->take_turns ? 128 : 256);
}

/* Unrolled, the epilogue overlaps its loads, which needs registers and takes longer to compile. */
static gboolean
unrolls_epilogue (const FbProblem *problem, const FbTiling *tiling)
{
  return !problem->any_shape && fb_problem_count_maps (problem) <= 10
         && fb_problem_result_run (problem) >= 4 && count_sums (problem, tiling) <= 160;
}

static double
estimate (const FbGpu *gpu, const FbProblem *problem, const FbTiling *tiling)
{
  int cluster = tiling->cluster_m * tiling->cluster_n;
  double rows = tiling->rows, columns = tiling->columns * problem->products;
  double tiles = cluster
                 * fb_expect_tiles (problem, tiling->rows * tiling->cluster_m,
                                    tiling->columns * tiling->cluster_n);
  double waves = ceil (tiles / gpu->multiprocessors);
  double steps = (double)fb_problem_count_steps (problem);

  /* The slabs of 64 rows behind a group's end are skipped. */
  if (problem->groups)
    rows *= MAX (0.7, 64 * fb_expect_tiles (problem, 64, tiling->columns) / (rows * tiles));

  double sums = steps * fb_estimate_step (rows * columns, rows + columns, SHORTEST_STEP_US);
  if (tiling->rows * (problem->groups ? tiling->cluster_m : 1) >= 256)
    sums *= TALL_COST;
  if (problem->a.scaled)
    sums *= tiling->take_turns ? LONE_SCALING_COST : SCALING_COST;

  double epilogue = EPILOGUE_CELL_US * rows * columns
                    * fb_epilogue_weight (problem, unrolls_epilogue (problem, tiling));
  /* Taking turns hides all epilogues but the last, which has half the threads. */
  double busiest =
    tiling->take_turns ? waves * MAX (sums, epilogue) + 2 * epilogue : waves * (sums + epilogue);
  double lines = tiles * steps * (rows / tiling->cluster_n + columns / tiling->cluster_m);

  return fb_estimate_total (problem, busiest, lines) + (cluster > 1 ? CLUSTER_US : 0);
}

static gboolean
suits (const FbProblem *problem, const FbTiling *tiling)
{
  /* Rows that threads copy cannot be shared, and a window's take registers from the sums. */
  if (fb_problem_goes_by_rows (problem) && (tiling->cluster_n > 1 || tiling->rows > 128))
    return FALSE;
  if (count_sums (problem, tiling) > (problem->form == FB_FORM_WINDOWS ? 128 : 192))
    return FALSE;
  /* A tile's columns must share their scale, and a stage's own sums need registers too. */
  if (problem->a.scaled
      && (fb_problem_column_grain (problem) % tiling->columns
          || count_sums (problem, tiling) + tiling->columns * problem->products / 2 > 192))
    return FALSE;
  /* Each block of a cluster loads half of the boxes that they share. */
  if (tiling->cluster_n > 1 && tiling->rows == 64)
    return FALSE;
  return problem->b[0].along_k || tiling->columns % 64 == 0;
}

static void
require_operands (FbProblem *problem)
{
  /* A group may start at any row, but a box only at a multiple of 16 bytes. */
  fb_problem_require_a (problem, 16, problem->groups ? FB_READS_ALONG_K : FB_READS_ACROSS);
  fb_problem_require_b (problem, 16, FB_READS_ACROSS);
}

gboolean
fb_hopper_takes (const FbGpu *gpu, const FbProblem *problem)
{
  /* wgmma takes only 16-bit operands that lie across their terms. */
  return gpu->arch == 90 && (!problem->has_ragged_terms || fb_dtype_size (problem->dtype) == 2);
}

void
fb_list_hopper_tilings (const FbGpu *gpu, const FbProblem *given, GArray *tilings)
{
  static const FbTiling kinds[] = {
    { .rows = 128 },
    { .rows = 128, .take_turns = TRUE },
    { .rows = 256 },
    { .rows = 64, .take_turns = TRUE },
  };
  FbProblem problem = *given;

  if (!fb_hopper_takes (gpu, given))
    return;
  require_operands (&problem);
  for (guint i = 0; i < 3 * G_N_ELEMENTS (kinds); i++) {
    FbTiling tiling = kinds[i / 3];

    tiling.cluster_m = i % 3 == 1 ? 2 : 1;
    tiling.cluster_n = i % 3 == 2 ? 2 : 1;
    for (int columns = 256; columns >= 32; columns -= 16) {
      tiling.columns = columns / problem.products;
      if (!suits (&problem, &tiling))
        continue;
      tiling.time = estimate (gpu, &problem, &tiling);
      g_array_append_val (tilings, tiling);
    }
  }
}

FbProductKernel *
fb_add_hopper (FbGpu *gpu, const FbProblem *given, const FbTiling *tiling, GPtrArray *candidates)
{
  FbProblem problem = *given;
  int columns = tiling->columns * problem.products, stage = (tiling->rows + columns) * 128;
  int stages = MIN (MOST_STAGES, (gpu->shared_bytes - OTHER_BYTES) / stage);
  g_autofree char *id =
    g_strdup_printf ("wgmma-%dx%d%s%s", tiling->rows, columns, tiling->take_turns ? "-turns" : "",
                     tiling->cluster_m > 1   ? "-2x1"
                     : tiling->cluster_n > 1 ? "-1x2"
                                             : "");

  require_operands (&problem);

  FbProductKernel *kernel = fb_product_kernel_add (
    candidates, gpu, problem.program, &problem, id,
    FB_CONSTANTS ({ "TILE_M", tiling->rows }, { "TILE_N", columns }, { "STAGES", stages },
                  { "TAKE_TURNS", tiling->take_turns }, { "CLUSTER_M", tiling->cluster_m },
                  { "CLUSTER_N", tiling->cluster_n },
                  { "UNROLLED", unrolls_epilogue (&problem, tiling) ? 16 : 1 }));

  kernel->a_box_lines = 64;
  kernel->b_box_lines = problem.b[0].along_k ? columns / 2 : 64;
  fb_emit_constants (kernel->source, "int", FB_CONSTANTS ({ "B_BOX", kernel->b_box_lines }));
  fb_emit_sum_scales (kernel->source, &problem);
  fb_emit_wgmma (kernel->source, &problem, columns, FB_FIRST_IS_A);
  g_string_append (kernel->source, "#include \"gpu/products/hopper.cu\"\n");
  kernel->cluster = tiling->cluster_m * tiling->cluster_n;
  kernel->blocks = kernel->cluster
                   * fb_problem_count_tiles (&problem, tiling->rows * tiling->cluster_m,
                                             tiling->columns * tiling->cluster_n);
  kernel->threads = 384;
  kernel->shared_bytes = stages * stage + OTHER_BYTES;
  kernel->persistent = kernel->fetches_ahead = TRUE;
  return kernel;
}

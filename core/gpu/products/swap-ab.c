/* Proposes swap-ab.cu: for few rows, few tiles, and a b that the other kernels would have to copy.
 */

#include "gpu/products/kernel.h"

#define MOST_STAGES 8
#define LARGEST_CLUSTER 2
/* Beside the ring: its alignment and the barriers. The driver keeps as much again for each block.
 */
#define OTHER_BYTES (1024 + 16 * MOST_STAGES)
#define RESERVED_BYTES 1024

static int
element_size (const FbProblem *problem)
{
  return fb_dtype_size (problem->b[0].type.dtype);
}

static gint64
count_steps (const FbProblem *problem)
{
  return fb_ceil_div (problem->k * element_size (problem), 128);
}

static int
stage_bytes (const FbProblem *problem, const FbSwappedTile *tile)
{
  int a_lines = fb_dtype_size (problem->dtype) / element_size (problem);

  return (problem->products * tile->columns + a_lines * tile->rows) * 128;
}

static int
sums_bytes (const FbProblem *problem, const FbSwappedTile *tile)
{
  return problem->products * tile->rows * (tile->columns + 4) * 4;
}

static int
count_registers (const FbProblem *problem, const FbSwappedTile *tile)
{
  int fragments = element_size (problem) < fb_dtype_size (problem->dtype) ? 40 : 16;

  return (int)fb_round_up (problem->products * (tile->rows / 2 + fragments) + 32, 8);
}

/* As many blocks as the registers allow. Each quarter of a multiprocessor has 512 for a lane. */
static int
most_resident (const FbProblem *problem, const FbSwappedTile *tile)
{
  return MAX (1, 4 * (512 / count_registers (problem, tile)) / (tile->columns / 16 + 1));
}

static void
add_finish (FbProductKernel *kernel, const FbSwappedTile *tile, gint64 tiles)
{
  int lanes = tile->splits >= 64 ? 16 : tile->splits >= 16 ? 4 : 1;

  g_string_append_printf (kernel->source, "#define FINISH_LANES %d\n", lanes);
  kernel->partials_bytes =
    tiles * tile->splits * kernel->problem.products * tile->rows * tile->columns * 4;
  kernel->finish_blocks[0] = tiles;
  kernel->finish_blocks[1] = fb_ceil_div (tile->rows * tile->columns / 8 * lanes, 256);
}

FbProductKernel *
fb_add_swapped (FbGpu *gpu, const FbProblem *given, const FbSwappedTile *tile,
                GPtrArray *candidates)
{
  FbProblem problem = *given;
  gboolean has_wgmma = gpu->arch == 90;
  gboolean a_may_lie_across =
    has_wgmma && tile->rows % 64 == 0 && !fb_problem_has_mode (&problem, FB_GROUPED_GATHER);

  fb_problem_require_a (&problem, 16, a_may_lie_across ? FB_READS_ACROSS : FB_READS_ALONG_K);
  fb_problem_require_b (&problem, 16, FB_READS_ANYTHING);

  gint64 tiles = fb_problem_count_tiles (&problem, tile->rows, tile->columns);
  gboolean is_clustered = tile->splits > 1 && tile->is_clustered;
  int stage = stage_bytes (&problem, tile);
  int room = (gpu->shared_bytes + RESERVED_BYTES) / tile->resident - RESERVED_BYTES - OTHER_BYTES;
  int stages = (int)MIN (MIN (room / stage, tile->most_stages),
                         fb_ceil_div (count_steps (&problem), tile->splits));
  stages = CLAMP (stages, count_steps (&problem) > 1 ? 2 : 1, MOST_STAGES);
  int ring =
    MAX (stages * stage, tile->splits == 1 || is_clustered ? sums_bytes (&problem, tile) : 0);

  g_autofree char *split =
    g_strdup_printf ("-%s%d", is_clustered ? "cluster" : "split", tile->splits);
  g_autofree char *id =
    g_strdup_printf ("swapab-%dx%d%s", tile->rows, tile->columns, tile->splits > 1 ? split : "");
  FbProductKernel *kernel = fb_product_kernel_add (
    candidates, gpu, problem.program, &problem, id,
    FB_CONSTANTS ({ "TILE_M", tile->rows }, { "TILE_N", tile->columns }, { "STAGES", stages },
                  { "SPLITS", tile->splits }, { "CLUSTERED", is_clustered }));

  /* Nine warps may have 168 registers each. For more, the producer must be a warpgroup. */
  gboolean lends = has_wgmma && tile->columns == 128 && count_registers (&problem, tile) > 168;
  kernel->threads = tile->columns * 2 + (lends ? 128 : 32);
  fb_emit_constants (
    kernel->source, "int",
    FB_CONSTANTS ({ "THREADS", kernel->threads }, { "RING_BYTES", ring },
                  { "RESIDENT", MIN (tile->resident, most_resident (&problem, tile)) },
                  { "B_IS_READ_ONCE", fb_problem_typical_rows (&problem) <= tile->rows
                                        && problem.b[0].batch_units >= problem.batches }));
  fb_emit_conversion (kernel->source, &problem);
  g_string_append_printf (kernel->source, "#define WGMMA %d\n", has_wgmma);
  if (has_wgmma)
    fb_emit_wgmma (kernel->source, &problem, tile->rows, FB_FIRST_IS_B_IN_REGISTERS);
  else
    fb_emit_mma (kernel->source, &problem, FB_FIRST_IS_B_IN_REGISTERS);
  if (tile->splits > 1 && !is_clustered)
    add_finish (kernel, tile, tiles);
  g_string_append (kernel->source, "#include \"gpu/products/swap-ab.cu\"\n");

  kernel->blocks = tiles * tile->splits;
  kernel->cluster = is_clustered ? tile->splits : 1;
  kernel->shared_bytes = ring + OTHER_BYTES;
  kernel->a_box_lines = problem.a.along_k ? tile->rows : 64;
  kernel->b_box_lines = problem.b[0].along_k ? tile->columns : 128 / element_size (&problem);
  return kernel;
}

static int
choose_rows (const FbProblem *problem)
{
  gint64 typical = fb_problem_typical_rows (problem),
         most = fb_problem_has_mode (problem, FB_GROUPED_GATHER) ? 128 : 256 / problem->products;
  /* A group that spills into a second tile reads its weights twice. */
  gint64 rows = problem->groups ? MIN (2 * typical, problem->m) : typical;

  rows = fb_ceil_div (rows, fb_ceil_div (rows, most));
  if (!problem->a.along_k && rows > 32)
    return (int)fb_round_up (rows, 64);
  return (int)fb_round_up (rows, rows > 64 ? 16 : 8);
}

void
fb_propose_swapped (FbGpu *gpu, const FbProblem *given, GPtrArray *candidates)
{
  FbProblem problem = *given;

  if (gpu->arch < 90 || fb_problem_is_convolution (&problem))
    return;
  fb_problem_require_b (&problem, 16, FB_READS_ANYTHING);

  FbSwappedTile tile = { choose_rows (&problem), .most_stages = MOST_STAGES };
  gboolean needs_wide = !problem.b[0].along_k && element_size (&problem) == 1;
  tile.columns = needs_wide || (tile.rows > 32 && problem.n > 64) ? 128 : 64;

  gint64 tiles = fb_problem_count_tiles (&problem, tile.rows, tile.columns);
  tile.splits = (int)CLAMP (gpu->multiprocessors / tiles, 1, MAX (count_steps (&problem) / 4, 1));
  tile.is_clustered = gpu->arch == 90 && tile.splits <= LARGEST_CLUSTER;
  tile.resident =
    (int)MIN (fb_ceil_div (tiles * tile.splits, gpu->multiprocessors),
              MIN (most_resident (&problem, &tile),
                   MAX (1, gpu->shared_bytes / (3 * stage_bytes (&problem, &tile) + 3072))));
  fb_add_swapped (gpu, &problem, &tile, candidates);
}

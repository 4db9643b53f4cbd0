/* Proposes hopper.cu, in the tile shapes that an estimate of their times puts first. */

#include "gpu/products/kernel.h"

#define PROPOSALS 4
#define MOST_STAGES 8
/* Beside the stages: their alignment, eight warps' staging, the barriers and the posts. */
#define OTHER_BYTES (1024 + 8 * FB_STAGING_BYTES + 512)

typedef struct {
  FbHopperTile tile;
  double cost; /* of a multiplication, against the best shape's on a large product */
} Shape;

static const Shape shapes[] = {
  { { 128, 256, FALSE, 2, 1 }, 1.00 }, { { 128, 256, FALSE, 1, 2 }, 1.02 },
  { { 128, 256, FALSE, 1, 1 }, 1.03 }, { { 128, 192, TRUE, 1, 2 }, 1.04 },
  { { 128, 192, TRUE, 1, 1 }, 1.07 },  { { 128, 128, TRUE, 2, 1 }, 1.03 },
  { { 128, 128, TRUE, 1, 1 }, 1.15 },  { { 128, 128, FALSE, 1, 1 }, 1.15 },
  { { 64, 256, TRUE, 1, 1 }, 1.35 },   { { 64, 128, TRUE, 1, 1 }, 1.55 },
  { { 128, 64, TRUE, 1, 1 }, 1.55 },   { { 64, 64, TRUE, 1, 1 }, 2.10 },
};

/* Lines that straddle cache lines take twice the requests, and then the loads set the pace. */
static double
step_cost (const FbProblem *problem, const Shape *shape)
{
  const FbHopperTile *tile = &shape->tile;
  int lines = tile->rows / tile->cluster_n + tile->columns / tile->cluster_m;
  gboolean straddles = problem->b[0].pitch * fb_dtype_size (problem->dtype) % 128 != 0;

  return MAX (shape->cost, straddles ? 145.0 * lines / (tile->rows * tile->columns) : 0);
}

/* Those of whole clusters. */
static gint64
count_tiles (const FbProblem *problem, const FbHopperTile *tile)
{
  return fb_problem_count_tiles (problem, tile->rows * tile->cluster_m,
                                 tile->columns / problem->products * tile->cluster_n);
}

static double
estimate (const FbGpu *gpu, const FbProblem *problem, const Shape *shape)
{
  const FbHopperTile *tile = &shape->tile;
  int columns = tile->columns / problem->products * tile->cluster_n;
  int places = gpu->multiprocessors / (tile->cluster_m * tile->cluster_n);
  double tiles = (double)count_tiles (problem, tile);

  /* A group leaves half of its last tile empty, on average. */
  if (problem->groups)
    tiles = MAX (tiles - 0.5 * problem->groups * fb_ceil_div (problem->n, columns), 0.5 * tiles);

  double waves = ceil (tiles / places);
  double steps = (double)fb_ceil_div (problem->k * fb_dtype_size (problem->dtype), 128);
  /* An epilogue takes about as long as three steps. Taking turns hides all but the last. */
  double epilogues = tile->take_turns ? 6 : 3 * waves;
  return tile->rows * tile->columns * (waves * steps * step_cost (problem, shape) + epilogues);
}

static gboolean
suits (const FbProblem *problem, const FbHopperTile *tile)
{
  gboolean convolution = fb_problem_is_convolution (problem);
  int sums = tile->rows * tile->columns / (tile->take_turns ? 128 : 256);

  /* Rows that threads copy cannot be shared, and a convolution's take registers from the sums. */
  if (tile->cluster_n > 1 && (convolution || fb_problem_has_mode (problem, FB_GROUPED_GATHER)))
    return FALSE;
  if (!problem->b[0].along_k && tile->columns / problem->products % 64 != 0)
    return FALSE;
  return !convolution || sums <= 128;
}

/* Unrolling gains a few percent where tiles are many, and compiles the epilogue eight times. */
static gboolean
unrolls_epilogue (const FbProblem *problem, const FbHopperTile *tile)
{
  guint steps = problem->program->prims->len - problem->program->inputs->len;
  gint64 tiles = count_tiles (problem, tile) * tile->cluster_m * tile->cluster_n;

  return !problem->any_shape && steps <= 8 && problem->n % 8 == 0 && tiles >= 256
         && tile->rows * tile->columns <= (tile->take_turns ? 128 * 128 : 128 * 256);
}

static void
require_operands (FbProblem *problem)
{
  gboolean gathers = fb_problem_has_mode (problem, FB_GROUPED_GATHER);

  fb_problem_require_a (problem, 16, gathers ? FB_READS_ALONG_K : FB_READS_ACROSS);
  fb_problem_require_b (problem, 16, FB_READS_ACROSS);
}

FbProductKernel *
fb_add_hopper (FbGpu *gpu, const FbProblem *given, const FbHopperTile *tile, GPtrArray *candidates)
{
  FbProblem problem = *given;
  int stage = (tile->rows + tile->columns) * 128;
  int stages = MIN (MOST_STAGES, (gpu->shared_bytes - OTHER_BYTES) / stage);
  g_autofree char *id =
    g_strdup_printf ("wgmma-%dx%d%s%s", tile->rows, tile->columns, tile->take_turns ? "-turns" : "",
                     tile->cluster_m > 1   ? "-2x1"
                     : tile->cluster_n > 1 ? "-1x2"
                                           : "");

  require_operands (&problem);

  FbProductKernel *kernel = fb_product_kernel_add (
    candidates, gpu, problem.program, &problem, id,
    FB_CONSTANTS ({ "TILE_M", tile->rows }, { "TILE_N", tile->columns }, { "STAGES", stages },
                  { "TAKE_TURNS", tile->take_turns }, { "CLUSTER_M", tile->cluster_m },
                  { "CLUSTER_N", tile->cluster_n },
                  { "UNROLLED", unrolls_epilogue (&problem, tile) ? 8 : 1 }));

  kernel->a_box_lines = 64;
  kernel->b_box_lines = problem.b[0].along_k ? tile->columns / 2 : 64;
  fb_emit_constants (kernel->source, "int", FB_CONSTANTS ({ "B_BOX", kernel->b_box_lines }));
  fb_emit_wgmma (kernel->source, &problem, tile->columns, FB_FIRST_IS_A);
  g_string_append (kernel->source, "#include \"gpu/products/hopper.cu\"\n");
  kernel->cluster = tile->cluster_m * tile->cluster_n;
  kernel->blocks = kernel->cluster * count_tiles (&problem, tile);
  kernel->threads = 384;
  kernel->shared_bytes = stages * stage + OTHER_BYTES;
  kernel->persistent = TRUE;
  return kernel;
}

void
fb_propose_hopper (FbGpu *gpu, const FbProblem *given, GPtrArray *candidates)
{
  FbProblem problem = *given;
  double times[G_N_ELEMENTS (shapes)];

  if (gpu->arch != 90)
    return;
  require_operands (&problem);
  /* One tile shape, so that no change of extents has it compiled again. */
  if (problem.any_shape) {
    FbHopperTile tile = { 128, fb_problem_is_convolution (&problem) ? 128 : 256, FALSE, 1, 1 };

    fb_add_hopper (gpu, &problem, &tile, candidates);
    return;
  }

  for (guint i = 0; i < G_N_ELEMENTS (shapes); i++)
    times[i] = suits (&problem, &shapes[i].tile) ? estimate (gpu, &problem, &shapes[i]) : INFINITY;

  double limit = INFINITY;
  for (int count = 0; count < PROPOSALS; count++) {
    guint best = 0;

    for (guint i = 1; i < G_N_ELEMENTS (shapes); i++)
      best = times[i] < times[best] ? i : best;
    if (times[best] >= limit)
      break;
    fb_add_hopper (gpu, &problem, &shapes[best].tile, candidates);
    limit = MIN (limit, 1.5 * times[best]);
    times[best] = INFINITY;
  }
}

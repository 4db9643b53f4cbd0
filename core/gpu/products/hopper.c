/* Proposes hopper.cu, in the tile shapes that an estimate of their times puts first. */

#include "gpu/products/kernel.h"

#define PROPOSALS 4
#define MOST_STAGES 8
/* Beside the stages: their alignment, eight warps' staging, the barriers and the posts. */
#define OTHER_BYTES (1024 + 8 * FB_STAGING_BYTES + 512)

typedef struct {
  int rows, columns;
  gboolean take_turns;
  int cluster_m, cluster_n;
  double cost; /* of a multiplication, against the best shape's on a large product */
} Shape;

static const Shape shapes[] = {
  { 128, 256, FALSE, 2, 1, 1.00 }, { 128, 256, FALSE, 1, 2, 1.02 }, { 128, 256, FALSE, 1, 1, 1.03 },
  { 128, 192, TRUE, 1, 2, 1.04 },  { 128, 192, TRUE, 1, 1, 1.07 },  { 128, 128, TRUE, 2, 1, 1.03 },
  { 128, 128, TRUE, 1, 1, 1.15 },  { 128, 128, FALSE, 1, 1, 1.15 }, { 64, 256, TRUE, 1, 1, 1.35 },
  { 64, 128, TRUE, 1, 1, 1.55 },   { 128, 64, TRUE, 1, 1, 1.55 },   { 64, 64, TRUE, 1, 1, 2.10 },
};

/* Lines that straddle cache lines take twice the requests, and then the loads set the pace. */
static double
step_cost (const FbProblem *problem, const Shape *shape)
{
  int lines = shape->rows / shape->cluster_n + shape->columns / shape->cluster_m;
  gboolean straddles = problem->b.pitch * fb_dtype_size (problem->dtype) % 128 != 0;

  return MAX (shape->cost, straddles ? 145.0 * lines / (shape->rows * shape->columns) : 0);
}

static double
estimate (const FbGpu *gpu, const FbProblem *problem, const Shape *shape)
{
  int rows = shape->rows * shape->cluster_m, columns = shape->columns * shape->cluster_n;
  int places = gpu->multiprocessors / (shape->cluster_m * shape->cluster_n);
  double tiles = (double)fb_problem_count_tiles (problem, rows, columns);

  /* A group leaves half of its last tile empty, on average. */
  if (problem->groups)
    tiles = MAX (tiles - 0.5 * problem->groups * fb_ceil_div (problem->n, columns), 0.5 * tiles);

  double waves = ceil (tiles / places);
  double steps = (double)fb_ceil_div (problem->k * fb_dtype_size (problem->dtype), 128);
  /* An epilogue takes about as long as three steps. Taking turns hides all but the last. */
  double epilogues = shape->take_turns ? 6 : 3 * waves;
  return shape->rows * shape->columns * (waves * steps * step_cost (problem, shape) + epilogues);
}

static gboolean
suits (const FbProblem *problem, const Shape *shape)
{
  gboolean convolution = fb_problem_is_convolution (problem);
  int sums = shape->rows * shape->columns / (shape->take_turns ? 128 : 256);

  /* Rows that threads copy cannot be shared, and a convolution's take registers from the sums. */
  if (shape->cluster_n > 1 && (convolution || fb_problem_has_mode (problem, FB_GROUPED_GATHER)))
    return FALSE;
  return !convolution || sums <= 128;
}

/* Unrolling gains a few percent where tiles are many, and compiles the epilogue eight times. */
static gboolean
unrolls_epilogue (const FbProblem *problem, const Shape *shape)
{
  guint steps = problem->program->prims->len - problem->program->inputs->len;

  return !problem->any_shape && steps <= 8 && problem->n % 8 == 0 && shape->columns != 192
         && fb_problem_count_tiles (problem, shape->rows, shape->columns) >= 256;
}

static void
propose (FbGpu *gpu, const FbProblem *problem, const Shape *shape, GPtrArray *candidates)
{
  int stage = (shape->rows + shape->columns) * 128;
  int stages = MIN (MOST_STAGES, (gpu->shared_bytes - OTHER_BYTES) / stage);
  g_autofree char *id = g_strdup_printf ("wgmma-%dx%d%s%s", shape->rows, shape->columns,
                                         shape->take_turns ? "-turns" : "",
                                         shape->cluster_m > 1   ? "-2x1"
                                         : shape->cluster_n > 1 ? "-1x2"
                                                                : "");
  FbProductKernel *kernel = fb_product_kernel_add (
    candidates, gpu, problem->program, problem, id,
    FB_CONSTANTS ({ "TILE_M", shape->rows }, { "TILE_N", shape->columns }, { "STAGES", stages },
                  { "TAKE_TURNS", shape->take_turns }, { "CLUSTER_M", shape->cluster_m },
                  { "CLUSTER_N", shape->cluster_n },
                  { "UNROLLED", unrolls_epilogue (problem, shape) ? 8 : 1 }));

  fb_emit_wgmma (kernel->source, problem, shape->columns, FALSE);
  g_string_append (kernel->source, "#include \"gpu/products/hopper.cu\"\n");
  kernel->cluster = shape->cluster_m * shape->cluster_n;
  kernel->blocks = kernel->cluster
                   * fb_problem_count_tiles (problem, shape->rows * shape->cluster_m,
                                             shape->columns * shape->cluster_n);
  kernel->threads = 384;
  kernel->shared_bytes = stages * stage + OTHER_BYTES;
  kernel->persistent = kernel->takes_maps = TRUE;
  kernel->claims_tiles = problem->groups > 0;
}

void
fb_propose_hopper (FbGpu *gpu, const FbProblem *given, GPtrArray *candidates)
{
  FbProblem problem = *given;
  double times[G_N_ELEMENTS (shapes)];

  if (gpu->arch != 90)
    return;
  fb_problem_require (&problem, &problem.a, 16, !fb_problem_has_mode (&problem, FB_GROUPED_GATHER));
  fb_problem_require (&problem, &problem.b, 16, TRUE);
  /* One tile shape, so that no change of extents has it compiled again. */
  if (problem.any_shape) {
    propose (gpu, &problem,
             &(Shape){ 128, fb_problem_is_convolution (&problem) ? 128 : 256, FALSE, 1, 1 },
             candidates);
    return;
  }

  for (guint i = 0; i < G_N_ELEMENTS (shapes); i++)
    times[i] = suits (&problem, &shapes[i]) ? estimate (gpu, &problem, &shapes[i]) : INFINITY;

  double limit = INFINITY;
  for (int count = 0; count < PROPOSALS; count++) {
    guint best = 0;

    for (guint i = 1; i < G_N_ELEMENTS (shapes); i++)
      best = times[i] < times[best] ? i : best;
    if (times[best] >= limit)
      break;
    propose (gpu, &problem, &shapes[best], candidates);
    limit = MIN (limit, 1.5 * times[best]);
    times[best] = INFINITY;
  }
}

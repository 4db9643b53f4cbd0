#include "gpu/products/tiling.h"

#include "gpu/products/block-scales.h"

#define PROPOSALS 3
/* What is estimated to take this many times the best's time is not worth compiling. */
#define HOPELESS 1.2
/* Only so that a tiling does not race against its own mirror image. */
#define TRANSPOSED_COST 1.05
#define LAUNCH_US 5.0

#define MEMORY_BYTES_PER_US 4.0e6
#define L2_BYTES_PER_US 13.8e6
#define INTAKE_BYTES_PER_US 170e3 /* of one multiprocessor */
#define CELL_STEP_US 1.64e-5

/* Limits that are close together hinder each other, so the time is a little over the largest. */
static double
soft_max (double power, double a, double b, double c)
{
  return pow (pow (a, power) + pow (b, power) + pow (c, power), 1 / power);
}

static double
expect_groups (const FbProblem *problem)
{
  return (double)problem->groups * -expm1 (-(double)problem->m / (double)problem->groups);
}

double
fb_expect_tiles (const FbProblem *problem, int rows, int columns)
{
  if (!problem->groups)
    return (double)fb_problem_count_tiles (problem, rows, columns);

  /* A group leaves half of its last tile empty, on average. */
  double groups = expect_groups (problem), share = (double)problem->m / groups / rows;
  return groups * MAX (1, share + MIN (share * 0.6, 0.5))
         * (double)fb_ceil_div (problem->n, columns);
}

static double
count_bytes (const FbType *type)
{
  return (double)fb_type_count (type) * fb_dtype_bits (type->dtype) / 8;
}

double
fb_expect_b_bytes (const FbProblem *problem)
{
  double share = problem->groups ? MIN (1, expect_groups (problem) / (double)problem->batches) : 1;

  return share * problem->products * count_bytes (&problem->b[0].type);
}

double
fb_estimate_step (double cells, double lines, double least)
{
  return soft_max (3.7, cells * CELL_STEP_US, lines * 128 / INTAKE_BYTES_PER_US, least);
}

double
fb_epilogue_weight (const FbProblem *problem, gboolean overlaps_loads)
{
  const FbType *type = &problem->arranged;
  int run = fb_problem_result_run (problem);
  double weight = fb_problem_count_maps (problem) > problem->products ? 2.5 : 1;

  weight *=
    MAX (1, fb_dtype_size (type->dtype) / 2.0 / problem->products) * (overlaps_loads ? 1 : 1.5);
  return weight + (run > 1 || type->strides[type->rank - 1] == 1 ? 1.6 / run - 0.2 : 3);
}

static double
estimate_repack (const FbProductOperand *operand)
{
  return operand->repacked ? 2 + 2.5 * count_bytes (&operand->type) / MEMORY_BYTES_PER_US : 0;
}

double
fb_estimate_total (const FbProblem *problem, double busiest, double lines)
{
  double bytes =
    count_bytes (&problem->a.type) + fb_expect_b_bytes (problem) + count_bytes (&problem->result);

  /* Lines that straddle cache lines take twice the requests. */
  if (fb_dtype_bytes (problem->b[0].type.dtype, problem->b[0].pitch) % 128 != 0)
    lines *= 2;
  return soft_max (2.75, busiest, lines * 128 / L2_BYTES_PER_US, bytes / MEMORY_BYTES_PER_US)
         + estimate_repack (&problem->a) + problem->products * estimate_repack (&problem->b[0]);
}

static int
soonest_first (gconstpointer a, gconstpointer b)
{
  double x = ((const FbTiling *)a)->time, y = ((const FbTiling *)b)->time;

  return (x > y) - (x < y);
}

/* The estimates rank such tilings well, so racing both would gain little. */
static gboolean
are_alike (const FbTiling *a, const FbTiling *b)
{
  if (a->is_swapped != b->is_swapped || a->variant != b->variant || a->rows != b->rows)
    return FALSE;
  if (a->is_swapped)
    return (a->columns > 64) == (b->columns > 64) && (a->columns > 128) == (b->columns > 128)
           && a->is_clustered == b->is_clustered
           && MAX (a->splits, b->splits) < 2 * MIN (a->splits, b->splits);
  return a->take_turns == b->take_turns
         && a->cluster_m * a->cluster_n == b->cluster_m * b->cluster_n;
}

/* FALSE if @problem cannot be stated so. */
static gboolean
restate (FbProblem *problem, FbTilingVariant variant)
{
  switch (variant) {
  case FB_TILES_TRANSPOSED:
    return fb_problem_transpose (problem);
  case FB_TILES_WIDENING:
    return fb_problem_take_blocks (problem);
  case FB_TILES_SCALING_SUMS:
    return fb_problem_scale_sums (problem);
  case FB_TILES_AS_GIVEN:
  case FB_N_TILING_VARIANTS:
    break;
  }
  return TRUE;
}

static void
list_tilings (const FbGpu *gpu, const FbProblem *given, FbTilingVariant variant, GArray *tilings)
{
  FbProblem problem = *given;
  guint first = tilings->len;

  if (!restate (&problem, variant))
    return;
  fb_list_swapped_tilings (gpu, &problem, tilings);
  if (variant != FB_TILES_WIDENING)
    fb_list_hopper_tilings (gpu, &problem, tilings);
  for (guint i = first; i < tilings->len; i++) {
    g_array_index (tilings, FbTiling, i).variant = variant;
    g_array_index (tilings, FbTiling, i).time *= problem.transposed ? TRANSPOSED_COST : 1;
  }
}

GArray *
fb_rank_tilings (const FbGpu *gpu, const FbProblem *problem)
{
  g_autoptr (GArray) all = g_array_new (FALSE, FALSE, sizeof (FbTiling));
  GArray *ranked = g_array_new (FALSE, FALSE, sizeof (FbTiling));

  for (int variant = 0; variant < FB_N_TILING_VARIANTS; variant++)
    list_tilings (gpu, problem, variant, all);
  g_array_sort (all, soonest_first);

  for (guint i = 0; i < all->len; i++) {
    const FbTiling *tiling = &g_array_index (all, FbTiling, i);
    gboolean is_new = TRUE;

    for (guint j = 0; is_new && j < ranked->len; j++)
      is_new = !are_alike (tiling, &g_array_index (ranked, FbTiling, j));
    if (is_new)
      g_array_append_vals (ranked, tiling, 1);
  }
  return ranked;
}

FbProductKernel *
fb_add_tiling (FbGpu *gpu, const FbProblem *given, const FbTiling *tiling, GPtrArray *candidates)
{
  FbProblem problem = *given;

  restate (&problem, tiling->variant);
  return (tiling->is_swapped ? fb_add_swapped : fb_add_hopper) (gpu, &problem, tiling, candidates);
}

void
fb_propose_tilings (FbGpu *gpu, const FbProblem *problem, GPtrArray *candidates)
{
  g_autoptr (GArray) ranked = fb_rank_tilings (gpu, problem);
  const FbTiling *tilings = (const FbTiling *)ranked->data;
  /* Other GPUs have ampere.cu in the race too. */
  guint most = MIN (ranked->len, gpu->arch == 90 ? PROPOSALS : 2);

  for (guint i = 0;
       i < most && tilings[i].time + LAUNCH_US <= HOPELESS * (tilings[0].time + LAUNCH_US); i++)
    fb_add_tiling (gpu, problem, &tilings[i], candidates);
}

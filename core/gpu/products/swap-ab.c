/* The tilings of swap-ab.cu, and their candidates. */

#include "gpu/products/tiling.h"

#define MOST_STAGES 12
#define LARGEST_CLUSTER 8
/* Beside the ring: its alignment and the barriers. The driver keeps some for each block too. */
#define OTHER_BYTES (1024 + 24 * MOST_STAGES)
#define RESERVED_BYTES 1024
/* So many bytes of b on their way to each multiprocessor keep the memory busy. More are slower. */
#define BYTES_IN_FLIGHT (56 << 10)
/* A b of up to this many times the L2 cache is read faster if it displaces nothing there. */
#define LARGEST_EVICTED_FIRST 4.5

/* reorder.cu's work grows with the rows, and what it saves does not. */
#define MOST_REORDERED_ROWS 32

#define STEP_LATENCY_US 0.185
#define WIDENING_LATENCY_US 0.24
#define WIDENING_COLUMN_US 2.9e-3
#define EPILOGUE_CELL_US 1.75e-4
#define BLOCK_START_US 0.8
#define CLUSTER_BLOCK_US 0.35
#define FINISH_US 1.9
#define PARTIAL_BYTES_PER_US 3.5e6

/* The cells of b in a line of 128 bytes. */
static int
line_cells (const FbProblem *problem)
{
  return 1024 / fb_dtype_bits (problem->b[0].type.dtype);
}

/* The lines of a row of a in a stage. */
static int
widening (const FbProblem *problem)
{
  return line_cells (problem) * fb_dtype_size (problem->dtype) / 128;
}

/* The tensor cores take 64 columns at a time, though a tile may have fewer. */
static int
padded_columns (const FbTiling *tiling)
{
  return (int)fb_round_up (tiling->columns, 64);
}

static int
stage_lines (const FbProblem *problem, const FbTiling *tiling)
{
  return problem->products * tiling->columns + widening (problem) * tiling->rows;
}

static gboolean
reorders_a (const FbGpu *gpu, const FbProblem *problem, const FbTiling *tiling)
{
  return gpu->arch == 90 && fb_dtype_is_packed (problem->b[0].type.dtype) && problem->a.along_k
         && tiling->rows <= MOST_REORDERED_ROWS && fb_problem_grain (problem) >= 32;
}

/* Beside those that multiply. */
static int
count_helping_warps (const FbGpu *gpu, const FbProblem *problem, const FbTiling *tiling)
{
  return 1 + reorders_a (gpu, problem, tiling);
}

static gboolean
ends_in_block (const FbTiling *tiling)
{
  return tiling->splits == 1 || tiling->is_clustered;
}

/* The padding columns read what follows their stage, and the sums take the ring's place at the end.
 */
static int
ring_bytes (const FbProblem *problem, const FbTiling *tiling)
{
  int lines =
    tiling->stages * stage_lines (problem, tiling) + padded_columns (tiling) - tiling->columns;
  int sums = problem->products * tiling->rows * (padded_columns (tiling) + 4) * 4;

  return MAX (lines * 128, ends_in_block (tiling) ? sums : 0);
}

static int
count_registers (const FbProblem *problem, const FbTiling *tiling)
{
  int fragments = problem->b[0].prologue.has_blocks ? 56 : widening (problem) > 1 ? 40 : 16;

  return (int)fb_round_up (problem->products * (tiling->rows / 2 + fragments) + 32, 8);
}

/* The blocks that fit on a multiprocessor, each quarter of which has 512 registers for a lane. */
static int
count_fitting (const FbGpu *gpu, const FbProblem *problem, const FbTiling *tiling)
{
  int warps = 4 * (512 / count_registers (problem, tiling));
  int own_warps = padded_columns (tiling) / 16 + count_helping_warps (gpu, problem, tiling);
  int bytes = ring_bytes (problem, tiling) + OTHER_BYTES + RESERVED_BYTES;

  return MIN (MAX (1, warps / own_warps), (gpu->shared_bytes + RESERVED_BYTES) / bytes);
}

/* Sets @resident and @stages. FALSE if the blocks do not fit. */
static gboolean
fit (const FbGpu *gpu, const FbProblem *problem, double blocks, FbTiling *tiling)
{
  int steps =
    (int)MIN (fb_ceil_div (fb_problem_count_steps (problem), tiling->splits), MOST_STAGES);

  /* Phases differ in their steps, and a stage may be released only when the next has come. */
  steps += problem->form == FB_FORM_TAPS;
  tiling->stages = MIN (steps, tiling->rows <= 64 ? 3 : widening (problem) > 2 ? 2 : 4);
  tiling->resident =
    (int)MIN (ceil (blocks / gpu->multiprocessors), count_fitting (gpu, problem, tiling));
  if (tiling->resident == 0)
    return FALSE;

  /* Tiles that share their columns wait for the same bytes. */
  double readers = (double)fb_ceil_div (fb_problem_typical_rows (problem), tiling->rows);
  double at_once = MIN (blocks / gpu->multiprocessors, tiling->resident) / readers;
  double wanted = ceil (BYTES_IN_FLIGHT / (at_once * problem->products * tiling->columns * 128));
  tiling->stages = (int)MIN (MIN (steps, MOST_STAGES), MAX (wanted, tiling->rows > 64 ? 6 : 3));
  while (count_fitting (gpu, problem, tiling) < tiling->resident)
    tiling->stages--;

  /* Splitting is for filling the chip once: a second wave would leave much of it idle. */
  if (tiling->splits > 1 && blocks > gpu->multiprocessors * tiling->resident)
    return FALSE;
  /* Larger clusters cannot fill every place, since each must lie within one part of the chip. */
  return tiling->splits <= 2 || !tiling->is_clustered
         || blocks <= 0.7 * gpu->multiprocessors * count_fitting (gpu, problem, tiling);
}

static double
estimate (const FbGpu *gpu, const FbProblem *problem, double blocks, const FbTiling *tiling)
{
  /* The costs of widening are those of 128 terms. */
  double widened = floor (widening (problem) / 2.0);
  double each = ceil (blocks / gpu->multiprocessors), waves = ceil (each / tiling->resident);
  double steps = (double)fb_ceil_div (fb_problem_count_steps (problem), tiling->splits);
  double columns = problem->products * padded_columns (tiling), cells = tiling->rows * columns;
  double step = fb_estimate_step (cells * widening (problem), stage_lines (problem, tiling),
                                  widened * WIDENING_COLUMN_US * columns);
  double epilogue = EPILOGUE_CELL_US * cells * fb_epilogue_weight (problem, TRUE);
  double latency =
    waves * (steps * MAX (widened * WIDENING_LATENCY_US, STEP_LATENCY_US) + epilogue);
  double busiest = MAX (each * (steps * step + epilogue / MIN (tiling->resident, 2)), latency)
                   + BLOCK_START_US * (waves - 1);
  double joining = tiling->splits == 1    ? 0
                   : tiling->is_clustered ? CLUSTER_BLOCK_US * tiling->splits
                                          : FINISH_US + blocks * cells * 4 / PARTIAL_BYTES_PER_US;

  return fb_estimate_total (problem, busiest, blocks * steps * stage_lines (problem, tiling))
         + joining;
}

static void
require_operands (const FbGpu *gpu, FbProblem *problem, int rows)
{
  gboolean may_lie_across = gpu->arch == 90 && rows % 64 == 0 && !problem->groups;

  fb_problem_require_a (problem, 16, may_lie_across ? FB_READS_ACROSS : FB_READS_ALONG_K);
  fb_problem_require_b (problem, 16, FB_READS_ANYTHING);
}

static void
list_splits (const FbGpu *gpu, const FbProblem *problem, FbTiling tiling, GArray *tilings)
{
  double tiles = fb_expect_tiles (problem, tiling.rows, tiling.columns);
  int filling = (int)(gpu->multiprocessors / tiles);
  int most = (int)MAX (fb_problem_count_steps (problem) / 2, 1);
  const int choices[] = { 1, 2, MIN (filling, LARGEST_CLUSTER), filling / 2, filling, 2 * filling };

  for (guint i = 0; i < 2 * G_N_ELEMENTS (choices); i++) {
    tiling.splits = CLAMP (choices[i / 2], 1, most);
    tiling.is_clustered = i % 2 == 1;
    if (tiling.is_clustered
        && (gpu->arch != 90 || tiling.splits == 1 || tiling.splits > LARGEST_CLUSTER))
      continue;
    if (!fit (gpu, problem, tiles * tiling.splits, &tiling))
      continue;
    tiling.time = estimate (gpu, problem, tiles * tiling.splits, &tiling);
    g_array_append_val (tilings, tiling);
  }
}

/* For 4 bits, the 16 terms of a fragment must share their scale. */
static gboolean
reads_blocks (const FbProblem *problem)
{
  const FbProductOperand *b = &problem->b[0];

  return !b->repacked
         && (!fb_dtype_is_packed (b->type.dtype)
             || (b->along_k && fb_problem_grain (problem) >= 16));
}

static void
list_columns (const FbGpu *gpu, const FbProblem *given, int rows, GArray *tilings)
{
  FbProblem problem = *given;

  require_operands (gpu, &problem, rows);
  if (given->b[0].prologue.has_blocks && !reads_blocks (&problem))
    return;

  /* Boxes that run along N have 128 bytes. */
  int unit = problem.b[0].along_k ? 8 : MAX (64, line_cells (&problem));
  /* Beside 4 bits, even a few rows of a are much of what a narrower tile loads. */
  int most =
    problem.products == 1 && reorders_a (gpu, &problem, &(FbTiling){ .rows = rows }) ? 256 : 128;
  for (int columns = most; columns >= MAX (unit, 16); columns -= unit)
    list_splits (gpu, &problem, (FbTiling){ TRUE, .rows = rows, .columns = columns }, tilings);
}

void
fb_list_swapped_tilings (const FbGpu *gpu, const FbProblem *given, GArray *tilings)
{
  gint64 typical = fb_problem_typical_rows (given), previous = 0;
  /* A group that spills into a second tile reads its weights twice. */
  gint64 wanted = given->groups ? MIN (2 * typical + 4, given->m) : typical;
  int largest = gpu->arch != 90                   ? 64
                : fb_problem_goes_by_rows (given) ? 128
                                                  : 256 / given->products;

  if (given->form == FB_FORM_WINDOWS || given->has_ragged_terms || given->a.scaled
      || (given->form == FB_FORM_TAPS && gpu->arch < 90))
    return;
  for (int most = largest; most >= 32; most /= 2) {
    gint64 even = fb_ceil_div (wanted, fb_ceil_div (wanted, most));
    gint64 rows = fb_round_up (even, given->a.along_k ? 8 : MIN (most, 64));

    if (rows != previous)
      list_columns (gpu, given, (int)rows, tilings);
    previous = rows;
  }
}

static void
add_finish (FbProductKernel *kernel, const FbTiling *tiling, gint64 tiles)
{
  gint64 cells = tiling->rows * padded_columns (tiling);
  int lanes = 1;

  /* A thread has the sums of eight splits in flight at once. */
  while (lanes * 8 < tiling->splits && lanes < 32)
    lanes *= 2;
  g_string_append_printf (kernel->source, "#define FINISH_LANES %d\n", lanes);
  kernel->partials_bytes = tiles * tiling->splits * kernel->problem.products * cells * 4;
  kernel->finish_blocks[0] = tiles;
  kernel->finish_blocks[1] = fb_ceil_div (tiling->rows * tiling->columns / 8 * lanes, 256);
}

static gboolean
evicts_b_first (const FbGpu *gpu, const FbProblem *problem, const FbTiling *tiling)
{
  return fb_problem_typical_rows (problem) <= tiling->rows && !problem->b[0].is_image
         && problem->b[0].batch_units >= problem->batches
         && fb_expect_b_bytes (problem) <= LARGEST_EVICTED_FIRST * (double)gpu->l2_bytes;
}

/* A kernel that starts while another ends gets the multiprocessors one by one, and would pile its
 * blocks on the first. So a block asks for enough shared memory to keep out all but the planned
 * ones, and one more where their number or their places are uncertain. */
static int
claim_shared_bytes (const FbGpu *gpu, const FbProblem *problem, const FbTiling *tiling)
{
  gboolean is_uncertain = problem->groups || (tiling->is_clustered && tiling->splits > 2);
  int too_many = tiling->resident + is_uncertain + 1;

  return MAX (ring_bytes (problem, tiling) + OTHER_BYTES,
              (gpu->shared_bytes + RESERVED_BYTES) / too_many - RESERVED_BYTES + 128);
}

FbProductKernel *
fb_add_swapped (FbGpu *gpu, const FbProblem *given, const FbTiling *tiling, GPtrArray *candidates)
{
  FbProblem problem = *given;
  gboolean has_wgmma = gpu->arch == 90, has_tma = gpu->arch >= 90;
  gint64 tiles = fb_problem_count_tiles (&problem, tiling->rows, tiling->columns);
  g_autofree char *split =
    g_strdup_printf ("-%s%d", tiling->is_clustered ? "cluster" : "split", tiling->splits);
  g_autofree char *id = g_strdup_printf ("swapab-%dx%d%s", tiling->rows, tiling->columns,
                                         tiling->splits > 1 ? split : "");

  require_operands (gpu, &problem, tiling->rows);

  FbProductKernel *kernel =
    fb_product_kernel_add (candidates, gpu, problem.program, &problem, id,
                           FB_CONSTANTS ({ "TILE_M", tiling->rows }, { "TILE_N", tiling->columns },
                                         { "STAGES", tiling->stages }, { "SPLITS", tiling->splits },
                                         { "CLUSTERED", tiling->is_clustered }));
  /* Nine warps may have 168 registers each. For more, the producer must be a warpgroup. */
  gboolean lends = has_wgmma && tiling->columns > 64 && count_registers (&problem, tiling) > 168;

  kernel->blocks = tiles * tiling->splits;
  kernel->cluster = tiling->is_clustered ? tiling->splits : 1;
  kernel->threads =
    padded_columns (tiling) * 2 + (lends ? 128 : 32 * count_helping_warps (gpu, &problem, tiling));
  kernel->shared_bytes = claim_shared_bytes (gpu, &problem, tiling);
  if (has_tma) {
    kernel->a_box_lines = problem.a.along_k ? tiling->rows : 64;
    kernel->b_box_lines = problem.b[0].along_k ? tiling->columns : line_cells (&problem);
  }
  fb_emit_constants (kernel->source, "int",
                     FB_CONSTANTS ({ "HAS_TMA", has_tma }, { "THREADS", kernel->threads },
                                   { "RING_BYTES", ring_bytes (&problem, tiling) },
                                   { "RESIDENT", tiling->resident },
                                   { "EVICTS_B_FIRST", evicts_b_first (gpu, &problem, tiling) }));
  fb_emit_conversion (kernel->source, &problem);
  g_string_append_printf (kernel->source, "#define WGMMA %d\n#define REORDERS_A %d\n", has_wgmma,
                          reorders_a (gpu, &problem, tiling));
  if (has_wgmma)
    fb_emit_wgmma (kernel->source, &problem, tiling->rows, FB_FIRST_IS_B_IN_REGISTERS);
  else
    fb_emit_mma (kernel->source, &problem, FB_FIRST_IS_B_IN_REGISTERS);
  if (!ends_in_block (tiling))
    add_finish (kernel, tiling, tiles);
  g_string_append (kernel->source, "#include \"gpu/products/swap-ab.cu\"\n");
  return kernel;
}

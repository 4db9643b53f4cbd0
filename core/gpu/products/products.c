#include "gpu/products/products.h"

#include "gpu/products/convolution.h"
#include "gpu/products/tiling.h"

/* Our kernels need cp.async and the mma shapes that came with Ampere. */
#define OLDEST_ARCH 80
#define FEW_ROWS 128
#define SMALL_CELLS (256 * 256)
#define TINY_BYTES (16 << 20)

static gboolean
takes_tensor_cores (const FbGpu *gpu, const FbProblem *problem)
{
  return gpu->arch >= OLDEST_ARCH && (problem->dtype != FB_F32 || problem->program->tf32);
}

void
fb_propose_any_shape (FbGpu *gpu, const FbProblem *given, GPtrArray *candidates)
{
  FbProblem problem = *given;
  FbDtype dtype = problem.result.dtype;

  problem.any_shape = TRUE;
  if (!takes_tensor_cores (gpu, &problem) || problem.form == FB_FORM_TAPS
      || (dtype != FB_F32 && dtype != FB_BF16 && dtype != FB_F16))
    return;
  /* One tile shape, so that no change of extents has it compiled again. */
  FbTiling tiling = { .rows = 128,
                      .columns = problem.form == FB_FORM_WINDOWS ? 128 : 256,
                      .cluster_m = 1,
                      .cluster_n = 1 };
  if (fb_hopper_takes (gpu, &problem))
    fb_add_hopper (gpu, &problem, &tiling, candidates);
  else
    fb_propose_ampere (gpu, &problem, candidates);
}

static void
propose_kernels (FbGpu *gpu, const FbProblem *given, GPtrArray *candidates)
{
  FbProblem boxed = *given;

  /* Only the copy engine loads taps. */
  if (!fb_convolution_take_boxes (&boxed) || (gpu->arch != 90 && boxed.form == FB_FORM_TAPS))
    boxed = *given;

  /* Where starting takes longer than loading, the simpler kernels are the likelier. */
  FbProblem narrow = *given;
  fb_problem_take_blocks (&narrow);

  gboolean streams_first =
    fb_expect_b_bytes (&narrow)
    <= (fb_dtype_is_packed (narrow.b[0].type.dtype) ? TINY_BYTES / 2 : TINY_BYTES);
  gboolean has_small_batches = boxed.batches > 1 && !boxed.groups && !boxed.has_ragged_terms
                               && boxed.m * boxed.n <= SMALL_CELLS;
  fb_propose_patch (gpu, given, candidates);
  if (has_small_batches)
    fb_propose_ampere (gpu, &boxed, candidates);
  if (streams_first)
    fb_propose_stream (gpu, &boxed, candidates);
  fb_propose_tilings (gpu, &boxed, candidates);
  if (!streams_first)
    fb_propose_stream (gpu, &boxed, candidates);
  if (!has_small_batches)
    fb_propose_ampere (gpu, &boxed, candidates);
}

void
fb_propose_products (FbGpu *gpu, const FbProgram *program, GPtrArray *candidates)
{
  g_autoptr (GPtrArray) library = g_ptr_array_new ();
  FbProblem problem;

  if (!fb_problem_init (&problem, gpu, program)) {
    if (gpu->arch >= OLDEST_ARCH)
      fb_propose_pooled_patch (gpu, program, candidates);
    return;
  }
  fb_propose_cublas (gpu, &problem, library);

  /* cuBLASLt needs no compiling and is hard to beat, but for few rows. */
  gboolean has_cublas = library->len > 0;
  if (problem.m > FEW_ROWS)
    g_ptr_array_extend_and_steal (candidates, g_steal_pointer (&library));
  if (takes_tensor_cores (gpu, &problem))
    propose_kernels (gpu, &problem, candidates);
  if (library)
    g_ptr_array_extend (candidates, library, NULL, NULL);

  /* Ours take most of a second to compile, so something else must give the first time. */
  if (!has_cublas && problem.epilogue.is_empty)
    fb_propose_any_shape (gpu, &problem, candidates);
  else if (!has_cublas)
    fb_propose_two_steps (gpu, &problem, candidates);
}

#include "gpu/products/products.h"

#include "gpu/products/kernel.h"

/* Our kernels need cp.async and the mma shapes that came with Ampere. */
#define OLDEST_ARCH 80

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
  if (!takes_tensor_cores (gpu, &problem)
      || (dtype != FB_F32 && dtype != FB_BF16 && dtype != FB_F16))
    return;
  if (gpu->arch == 90)
    fb_propose_hopper (gpu, &problem, candidates);
  else
    fb_propose_ampere (gpu, &problem, candidates);
}

void
fb_propose_products (FbGpu *gpu, const FbProgram *program, GPtrArray *candidates)
{
  guint before = candidates->len;
  FbProblem problem;

  if (!fb_problem_init (&problem, gpu, program)) {
    if (gpu->arch >= OLDEST_ARCH)
      fb_propose_pooled_patch (gpu, program, candidates);
    return;
  }
  /* It comes first because it needs no compiling. */
  fb_propose_cublas (gpu, &problem, candidates);

  gboolean has_cublas = candidates->len > before;
  if (takes_tensor_cores (gpu, &problem)) {
    fb_propose_patch (gpu, &problem, candidates);
    fb_propose_swapped (gpu, &problem, candidates);
    fb_propose_stream (gpu, &problem, candidates);
    fb_propose_hopper (gpu, &problem, candidates);
    fb_propose_ampere (gpu, &problem, candidates);
  }
  /* Those take most of a second to compile, so something else must give the first time. */
  if (!has_cublas && problem.epilogue.is_empty)
    fb_propose_any_shape (gpu, &problem, candidates);
  else if (!has_cublas)
    fb_propose_two_steps (gpu, &problem, candidates);
}

#include "gpu/products/products.h"

#include "gpu/products/kernel.h"

void
fb_propose_products (FbGpu *gpu, const FbProgram *program, GPtrArray *candidates)
{
  FbProblem problem;

  if (!fb_problem_init (&problem, gpu, program)) {
    fb_propose_pooled_patch (gpu, program, candidates);
    return;
  }
  /* It comes first because it needs no compiling. */
  fb_propose_cublas (gpu, &problem, candidates);
  if (problem.dtype == FB_F32 && !program->tf32)
    return;
  fb_propose_patch (gpu, &problem, candidates);
  fb_propose_stream (gpu, &problem, candidates);
  fb_propose_hopper (gpu, &problem, candidates);
  fb_propose_ampere (gpu, &problem, candidates);
}
